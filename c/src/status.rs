//! Turns errors and panics into a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ambfunc::internal;
use ambfunc::pipeline::TaskKind;
use ambfunc::{Device, Error, ErrorKind, Result};

use crate::arguments::spell;
use crate::value::c_string;

const OK: c_int = 0;
const INTERNAL: c_int = 8;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub fn last_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Does the `work` of one of the header's functions.
pub fn guarded(work: impl FnOnce() -> Result<()>) -> c_int {
    internal::open_gpus_by(open_in_default_stream);
    let (status, text) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return OK,
        Ok(Err(error)) => (status_of(error.kind()), error.spelled(spell(TaskKind::Caf))),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            (INTERNAL, format!("a fault in ambfunc: {cause}"))
        }
    };
    // A thread that is ending has no place for it.
    MESSAGE.try_with(|message| message.replace(c_string(&text))).ok();
    status
}

fn status_of(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::InvalidInput => 1,
        ErrorKind::TooLarge => 2,
        ErrorKind::OutOfMemory => 3,
        ErrorKind::Io => 4,
        ErrorKind::Format => 5,
        ErrorKind::Unavailable => 6,
        ErrorKind::Cuda => 7,
        _ => INTERNAL,
    }
}

/// The caller's kernels and `cudaMemcpy` are then in order with ours, with no call for it.
fn open_in_default_stream(ordinal: usize) -> Result<Device> {
    // SAFETY: the default stream is the primary context's, and lasts as long as that.
    unsafe { Device::cuda_with_stream(ordinal, std::ptr::null_mut()) }
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    let cell = 7;
    assert_eq!(guarded(|| panic!("cell {cell} is\0 odd")), INTERNAL);
    // SAFETY: the message lasts until this thread's next failure.
    let message = unsafe { std::ffi::CStr::from_ptr(last_message()) };
    assert_eq!(message, c"a fault in ambfunc: cell 7 is odd");
}
