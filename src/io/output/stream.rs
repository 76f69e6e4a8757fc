//! Writes to a stream on a thread of its own, so that a reader who stalls cannot hold up a stop.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// How long a reader is waited for after a stop.
const WAIT_AFTER_STOP: Duration = Duration::from_millis(250);

pub(crate) type Opener = Box<dyn FnOnce() -> io::Result<Box<dyn Write>> + Send>;

/// A stream that still blocks after a stop is reported as a broken pipe.
pub(crate) struct Stream {
    texts: Sender<String>,
    outcomes: Receiver<io::Result<()>>,
    stop: Arc<AtomicBool>,
}

impl Stream {
    pub fn open(open: Opener, stop: &Arc<AtomicBool>) -> io::Result<Self> {
        let (texts, to_write) = channel::<String>();
        let (report, outcomes) = channel();
        std::thread::Builder::new().spawn(move || match open() {
            Ok(mut writer) => {
                let _ = report.send(Ok(()));
                for text in to_write {
                    let written = writer.write_all(text.as_bytes());
                    let _ = report.send(written.and_then(|()| writer.flush()));
                }
            }
            Err(error) => _ = report.send(Err(error)),
        })?;
        let stream = Self { texts, outcomes, stop: stop.clone() };
        stream.outcome().map(|()| stream)
    }

    /// Returns when the `text` has been flushed.
    pub fn write(&self, text: &str) -> io::Result<()> {
        let _ = self.texts.send(text.into());
        self.outcome()
    }

    fn outcome(&self) -> io::Result<()> {
        loop {
            let has_stopped = self.stop.load(Ordering::Relaxed);
            match self.outcomes.recv_timeout(WAIT_AFTER_STOP) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if !has_stopped => {}
                Err(_) => return Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
    }
}
