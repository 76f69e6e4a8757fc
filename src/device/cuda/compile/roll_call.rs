//! Which of the kernels in `kernels/` a GPU has launched.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::compiler::SOURCES;

/// They are read from the source, so that no new kernel is left out.
static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let declarations = SOURCES.iter().flat_map(|(_, text)| text.split("__global__").skip(1));
    let name = |declaration: &'static str| declaration.split_once("void ")?.1.split('(').next();
    declarations.map(|declaration| name(declaration).expect("a kernel returns void")).collect()
});

/// A kernel template's bit in a [`RollCall`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark(u64);

impl Mark {
    /// `instance` has template arguments after the name.
    pub fn of(instance: &str) -> Self {
        let position = NAMES.iter().position(|&name| instance.split('<').next() == Some(name));
        Self(1 << position.expect("every kernel is in the source"))
    }
}

#[derive(Default)]
pub(crate) struct RollCall(AtomicU64);

impl RollCall {
    pub(crate) fn note(&self, Mark(bit): Mark) {
        self.0.fetch_or(bit, Relaxed);
    }

    /// The kernels of which no instance has been launched.
    pub fn absent(&self) -> Vec<&'static str> {
        let launched = self.0.load(Relaxed);
        NAMES.iter().copied().filter(|name| launched & Mark::of(name).0 == 0).collect()
    }
}

#[test]
fn a_kernel_is_absent_until_it_is_launched() {
    let roll_call = RollCall::default();
    let all = roll_call.absent();
    assert!(all.len() <= u64::BITS as usize);
    assert!(all.iter().all(|name| name.chars().all(|c| c == '_' || c.is_ascii_lowercase())));
    assert!(["correlate", "test_cells", "sum_rows"].iter().all(|name| all.contains(name)));

    roll_call.note(Mark::of("correlate<Fft<float, 1024, 32, true>>"));
    let absent = roll_call.absent();
    assert_eq!(absent.len(), all.len() - 1);
    assert!(!absent.contains(&"correlate") && absent.contains(&"correlate_in_pairs"));
}
