//! The buffer between the thread that reads a pipe and the threads that take its records.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::array::Bytes;
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::recordings::anomalies::Anomalies;
use crate::io::recordings::segments::StreamInfo;

/// The most of a pipe that is held in memory at once.
const MAX_HELD_BYTES: u64 = 4 << 30;
/// How far a pipe is read ahead at first. It grows if the pipe's writer also buffers another pipe.
const LEAST_AHEAD_BYTES: u64 = 1 << 20;
/// The most that a pipe is read ahead of another pipe whose samples are awaited.
const MAX_LEAD_BYTES: u64 = 256 << 20;
/// After this long a silent pipe's writer may be stuck at another pipe.
const STALL: Duration = Duration::from_millis(10);
/// After this long the writer is taken to be stuck, which is an error.
const DEADLOCK: Duration = Duration::from_secs(30);
const REMEDY: &str = "take less of it at a time, or save it as a file";

/// Every open pipe. A full one may block the writer of any other, since writers may be shared.
static BUFFERS: Mutex<Vec<Weak<PipeBuffer>>> = Mutex::new(Vec::new());

/// Refuses to hold more of a pipe, which may have no end.
pub(in crate::io::recordings) fn check_held(bytes: u64) -> Result<()> {
    if bytes <= MAX_HELD_BYTES {
        return Ok(());
    }
    let limit = Bytes(MAX_HELD_BYTES);
    let message = format!("more than the limit of {limit} of the pipe would be held: {REMEDY}");
    Err(Error::new(ErrorKind::OutOfMemory, message))
}

pub(super) struct PipeBuffer {
    name: String,
    /// Never held while the pipe is waited for.
    state: Mutex<State>,
    changed: Condvar,
}

/// Positions are counted in records.
#[derive(Default)]
struct State {
    info: Option<StreamInfo>,
    /// The records from `released` up to `arrived`.
    kept: VecDeque<u8>,
    released: u64,
    arrived: u64,
    /// The end of the furthest read.
    wanted: u64,
    ahead_bytes: u64,
    anomalies: Anomalies,
    /// How the pipe ended.
    outcome: Option<Result<()>>,
    is_closed: bool,
}

impl State {
    fn record_size(&self) -> u64 {
        self.info.as_ref().map_or(1, StreamInfo::record_size) as u64
    }

    fn needed(&self) -> u64 {
        self.wanted.max(self.released)
    }

    fn is_full(&self) -> bool {
        let ahead = self.arrived.saturating_sub(self.needed()) * self.record_size();
        ahead >= self.ahead_bytes || self.kept.len() as u64 > MAX_HELD_BYTES
    }

    /// Doubles the read-ahead, because another pipe is awaited at the record `awaited`. Returns
    /// whether this buffer is full and at its limit.
    fn make_room(&mut self, awaited: u64) -> bool {
        if !self.is_full() || self.outcome.is_some() || self.is_closed {
            return false;
        }
        let behind = awaited.saturating_sub(self.needed()).saturating_mul(self.record_size());
        let most = behind.saturating_add(MAX_LEAD_BYTES).min(MAX_HELD_BYTES);
        let before = self.ahead_bytes;
        self.ahead_bytes = before.max(most.min(2 * before));
        self.ahead_bytes == before
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PipeBuffer {
    pub fn new(name: &str) -> Arc<Self> {
        let state = Mutex::new(State { ahead_bytes: LEAST_AHEAD_BYTES, ..State::default() });
        let buffer = Arc::new(Self { name: name.into(), state, changed: Condvar::new() });
        let mut buffers = lock(&BUFFERS);
        buffers.retain(|buffer| buffer.strong_count() > 0);
        buffers.push(Arc::downgrade(&buffer));
        buffer
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_all();
        result
    }

    /// Runs the pipe's thread, and tells the readers how it ended.
    pub fn fill_by(&self, decode: impl FnOnce() -> Result<()>) {
        let outcome = catch_unwind(AssertUnwindSafe(decode))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Io, "its reader has panicked")));
        self.change(|state| state.outcome = Some(outcome));
    }

    pub fn publish(&self, info: &StreamInfo) {
        self.change(|state| state.info = Some(info.clone()));
    }

    /// Adds whole records, and waits until there is room for more.
    pub fn push(&self, records: &[u8], anomalies: &Anomalies) -> Result<()> {
        let mut state = lock(&self.state);
        let size = state.record_size();
        let count = records.len() as u64 / size;
        let stale = state.released.saturating_sub(state.arrived).min(count) * size;
        let fresh = &records[stale as usize..];
        if state.kept.try_reserve(fresh.len()).is_err() {
            let kept = Bytes(state.kept.len() as u64);
            let message = format!("out of memory, with {kept} of the pipe held: {REMEDY}");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        state.kept.extend(fresh);
        state.arrived += count;
        state.anomalies.clone_from(anomalies);
        self.changed.notify_all();
        let state = self.changed.wait_while(state, |state| state.is_full() && !state.is_closed);
        match state.unwrap_or_else(PoisonError::into_inner).is_closed {
            true => Err(Error::new(ErrorKind::Io, "it is closed")),
            false => Ok(()),
        }
    }

    pub fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            state.kept = VecDeque::new();
        });
    }

    pub fn info(&self) -> Result<StreamInfo> {
        let state = self.wait_until(|state| state.info.is_some())?;
        Ok(state.info.clone().expect("a pipe that ends well has been described"))
    }

    /// Fills `buffer` with records of `size` bytes from `start` on, and returns how many.
    pub fn read(&self, start: u64, size: usize, buffer: &mut [u8]) -> Result<usize> {
        let end = start.saturating_add((buffer.len() / size) as u64);
        self.change(|state| state.wanted = state.wanted.max(end));
        let state = self.wait_until(|state| state.arrived >= end)?;
        let Some(skipped) = start.checked_sub(state.released) else {
            return Err(Error::invalid(format!(
                "a pipe cannot go back to sample {start}: save it as a file"
            )));
        };
        let count = state.arrived.min(end).saturating_sub(start) as usize;
        if count > 0 {
            copy_from(&state.kept, skipped as usize * size, &mut buffer[..count * size]);
        }
        Ok(count)
    }

    pub fn release_before(&self, record: u64) {
        self.change(|state| {
            let stale = record.min(state.arrived).saturating_sub(state.released);
            state.kept.drain(..(stale * state.record_size()) as usize);
            state.released = state.released.max(record);
        });
    }

    /// The warnings about the records that have been asked for.
    pub fn warnings(&self) -> Vec<String> {
        let state = lock(&self.state);
        state.anomalies.warnings_before(state.wanted)
    }

    /// Waits for `is_ready`, or for the pipe's end.
    fn wait_until(&self, is_ready: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        let mut silent_since = Instant::now();
        while !is_ready(&state) {
            if let Some(outcome) = state.outcome.clone() {
                return outcome.map(|()| state);
            }
            check_held(state.kept.len() as u64)?;
            let State { arrived, wanted, .. } = *state;
            state =
                self.changed.wait_timeout(state, STALL).unwrap_or_else(PoisonError::into_inner).0;
            if state.arrived > arrived {
                silent_since = Instant::now();
            } else if silent_since.elapsed() >= STALL {
                drop(state);
                self.unblock_others(wanted, silent_since.elapsed())?;
                state = lock(&self.state);
            }
        }
        Ok(state)
    }

    /// Lets the other pipes read further ahead, in case one of them blocks the writer of this one.
    fn unblock_others(&self, awaited: u64, silence: Duration) -> Result<()> {
        let buffers: Vec<_> = lock(&BUFFERS).iter().filter_map(Weak::upgrade).collect();
        for other in buffers.iter().filter(|other| !std::ptr::eq(Arc::as_ptr(other), self)) {
            let mut state = lock(&other.state);
            let was_full = state.is_full();
            let is_stuck = state.make_room(awaited);
            if is_stuck && silence >= DEADLOCK {
                return Err(Error::invalid(format!(
                    "nothing has come for {} s, while {} of {} wait to be read: write to the two \
                     pipes in turn, in pieces of up to {}",
                    DEADLOCK.as_secs(),
                    Bytes(state.kept.len() as u64),
                    other.name,
                    Bytes(MAX_LEAD_BYTES)
                )));
            }
            if was_full && !state.is_full() {
                other.changed.notify_all();
            }
        }
        Ok(())
    }
}

fn copy_from(ring: &VecDeque<u8>, first: usize, buffer: &mut [u8]) {
    let (front, back) = ring.as_slices();
    let in_front = front.get(first..).unwrap_or_default();
    let (head, tail) = buffer.split_at_mut(in_front.len().min(buffer.len()));
    head.copy_from_slice(&in_front[..head.len()]);
    tail.copy_from_slice(&back[first.saturating_sub(front.len())..][..tail.len()]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::recordings::tests::endless_pipe;

    #[test]
    fn a_pipe_is_not_held_past_the_limit() {
        check_held(4 << 30).unwrap();
        assert_eq!(check_held((4 << 30) + 1).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }

    #[test]
    fn a_pipe_runs_only_so_far_ahead_of_one_that_is_waited_for() {
        let mut state = State { ahead_bytes: LEAST_AHEAD_BYTES, wanted: 100, ..State::default() };
        assert!(!state.make_room(5000), "it is not what holds the writer up");
        assert_eq!(state.ahead_bytes, LEAST_AHEAD_BYTES);
        loop {
            state.arrived = state.wanted + state.ahead_bytes;
            if state.make_room(5000) {
                break;
            }
        }
        assert_eq!(state.arrived, 5000 + (256 << 20));
    }

    #[test]
    fn memory_follows_what_is_not_released() {
        for hop in [10, 100_000] {
            let pipe = endless_pipe();
            for start in (0..500).map(|frame| frame * hop) {
                pipe.0.release_before(start);
                assert_eq!(pipe.0.read(start, 4, &mut [0; 4000]).unwrap(), 1000);
                let state = lock(&pipe.0.state);
                assert!(state.kept.len() as u64 <= 4000 + state.ahead_bytes + (256 << 10));
            }
        }
    }
}
