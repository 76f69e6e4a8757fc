//! What Ctrl-C, SIGTERM and SIGHUP do to a command.
//!
//! A signal only raises a flag. A thread watches it, removes the unfinished outputs and ends the
//! process, unless a job has asked to stop by itself.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use ambfunc::internal::{cancel_commits_on, discard_unfinished_outputs};
use ambfunc::{Error, ErrorKind, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::output::print;

const INTERRUPTED: &str = "interrupted, so nothing was written";
/// The time for a job to reach the end of a frame. Two signals within it count as one.
const GRACE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);

static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Set by a job of many frames.
static STOPPING: OnceLock<Stopping> = OnceLock::new();
/// Whether that job has started its files, and watches the flag itself.
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stopping {
    /// The run fails, and leaves no file.
    Discards,
    /// The run ends well, with the frames that it has finished.
    Keeps,
}

/// Makes every command tidy up when it is interrupted. It is called once, before any work.
pub fn install() -> Result<()> {
    let last_signal = Arc::new(AtomicUsize::new(0));
    let is_overdue = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 2, is_overdue.clone())?;
    }
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup()) {
        flag::register_usize(signal, last_signal.clone(), signal as usize)?;
        flag::register(signal, HAS_COME.clone())?;
    }
    // With a handler, a write past `ulimit -f` fails as on a full disk, and does not kill the run.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    cancel_commits_on(Some(HAS_COME.clone()));
    std::thread::Builder::new().spawn(move || watch(&last_signal, &is_overdue))?;
    Ok(())
}

/// SIGHUP, unless it is ignored, as under `nohup`.
fn hangup() -> Option<c_int> {
    #[cfg(unix)]
    {
        // SAFETY: zeros are a valid `sigaction`. With no new action, the call only fills it in.
        let current = unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current);
            current
        };
        (current.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
    }
    #[cfg(not(unix))]
    None
}

fn watch(last_signal: &AtomicUsize, is_overdue: &AtomicBool) {
    while !HAS_COME.load(Ordering::SeqCst) {
        std::thread::sleep(POLL);
    }
    let is_deferred = IS_DEFERRED.load(Ordering::SeqCst);
    if is_deferred {
        std::thread::sleep(GRACE);
    }
    let stopping = STOPPING.get().copied();
    if stopping == Some(Stopping::Keeps) && is_deferred {
        // Completing large files takes time, so only another signal cuts that short.
        return is_overdue.store(true, Ordering::SeqCst);
    }
    let has_written = discard_unfinished_outputs();
    match stopping {
        Some(Stopping::Keeps) => low_level::exit(0),
        Some(Stopping::Discards) if !has_written => print::error(INTERRUPTED),
        Some(Stopping::Discards) => {}
        // A shell ends its loop only if the command has died of the signal.
        None => _ = low_level::emulate_default_handler(last_signal.load(Ordering::SeqCst) as c_int),
    }
    low_level::exit(2)
}

/// Lets a job of many frames stop between two of them.
pub struct Interruption {
    stopping: Stopping,
}

impl Interruption {
    pub fn listen(stopping: Stopping) -> Result<Self> {
        let stopping = *STOPPING.get_or_init(|| stopping);
        if stopping == Stopping::Keeps {
            cancel_commits_on(None);
        }
        Ok(Self { stopping })
    }

    /// From now on a signal only raises the flag that this returns.
    pub fn defer(&self) -> Arc<AtomicBool> {
        IS_DEFERRED.store(true, Ordering::SeqCst);
        HAS_COME.clone()
    }

    pub fn keeps_frames(&self) -> bool {
        self.stopping == Stopping::Keeps
    }

    /// An error if the run was interrupted, and its files are to be discarded.
    pub fn verdict(&self) -> Result<()> {
        if HAS_COME.load(Ordering::SeqCst) && !self.keeps_frames() {
            return Err(Error::new(ErrorKind::Io, INTERRUPTED));
        }
        Ok(())
    }
}
