//! Threads that read a job's frames ahead, and bring them to its GPU.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use rayon::ThreadPoolBuilder;

use super::framing::{Framing, Next};
use super::reader::FrameBuffer;
use crate::base::error::Result;
use crate::device::{Device, HostTransfer};
use crate::io::Channel;

/// This many read a cached file as fast as PCIe takes it.
const MOST_READERS: usize = 12;
/// A shorter frame is read sooner than another thread wakes.
const SAMPLES_FOR_A_READER: usize = 1 << 16;

/// The buffer holds the frame, if there is one.
pub(in crate::pipeline) type Prefetched = Result<(Next, FrameBuffer)>;

/// Dropping it does not wait for its threads: one may be waiting on a pipe, and ends when that
/// returns.
pub(in crate::pipeline) struct FramePrefetcher {
    threads: Vec<JoinHandle<()>>,
    deliveries: Receiver<Prefetched>,
    recycle: SyncSender<FrameBuffer>,
}

impl FramePrefetcher {
    pub fn start(framing: Framing<Channel>, device: &Device) -> Result<Self> {
        // One frame is read while another is computed, and on a GPU a third is uploaded.
        let most_buffers = if device.is_gpu() { 3 } else { 2 };
        let buffers = framing.most_frames().min(most_buffers) as usize;
        let (recycle, spare_buffers) = sync_channel(buffers);
        for _ in 0..buffers {
            let _ = recycle.send(FrameBuffer::new(&framing, device)?);
        }

        // They wait for the disk, so they are not the threads that compute.
        let useful = framing.cut().lens[1].div_ceil(SAMPLES_FOR_A_READER);
        let count = rayon::current_num_threads().min(useful).min(MOST_READERS);
        let readers = ThreadPoolBuilder::new().num_threads(count).build();
        let readers = readers.map_err(std::io::Error::other)?;
        let (deliver, mut deliveries) = sync_channel(buffers);
        let reading = move || read_all(framing, &spare_buffers, &deliver);
        let mut threads = vec![spawn(move || readers.install(reading))?];

        if device.is_gpu() {
            let transfer = HostTransfer::beside_the_work(device)?;
            let (deliver, uploaded) = sync_channel(buffers);
            let read = std::mem::replace(&mut deliveries, uploaded);
            threads.push(spawn(move || upload_all(transfer, &read, &deliver))?);
        }
        Ok(Self { threads, deliveries, recycle })
    }

    /// `None` if nothing has come in this time.
    pub fn next(&self, patience: Duration) -> Option<Prefetched> {
        match self.deliveries.recv_timeout(patience) {
            Ok(delivery) => Some(delivery),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => unreachable!("reading ends with a delivery"),
        }
    }

    /// The device must be done with it.
    pub fn give_back(&self, buffer: FrameBuffer) {
        let _ = self.recycle.send(buffer);
    }

    /// Waits until its threads have let go of the device.
    pub fn close(self) {
        let Self { threads, deliveries, recycle } = self;
        drop((deliveries, recycle));
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    Ok(std::thread::Builder::new().spawn(work)?)
}

fn read_all(
    mut framing: Framing<Channel>,
    spare_buffers: &Receiver<FrameBuffer>,
    deliver: &SyncSender<Prefetched>,
) {
    for mut buffer in spare_buffers {
        let next = framing.next(|all, origin| buffer.fill(all.signals(), origin));
        let is_last = !matches!(next, Ok(Next::Frame(_)));
        if deliver.send(next.map(|next| (next, buffer))).is_err() || is_last {
            return;
        }
    }
}

fn upload_all(
    mut transfer: HostTransfer,
    read: &Receiver<Prefetched>,
    deliver: &SyncSender<Prefetched>,
) {
    for delivery in read {
        let uploaded = delivery.and_then(|(next, mut buffer)| {
            if matches!(next, Next::Frame(_)) {
                buffer.upload(&mut transfer)?;
            }
            Ok((next, buffer))
        });
        if deliver.send(uploaded).is_err() {
            return;
        }
    }
}
