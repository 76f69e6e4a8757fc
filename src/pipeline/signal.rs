//! A long signal that frames are picked out of: a channel of a recording, or an array.

use num_complex::Complex32;
use num_traits::Zero;

use super::reader::for_each_piece;
use super::screen::{Provenance, refuse_non_finite};
use crate::array::{Input, Place, zeros};
use crate::base::error::{Error, Result};
use crate::base::setting_name::ALIGN;
use crate::io::Channel;

/// What becomes of samples that are NaN or infinite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NonFinite {
    Refused,
    /// For a radar, which skips only their own frames.
    Zeroed,
}

impl NonFinite {
    /// Converts a `piece`, whose first sample has this number, into `samples`.
    fn convert(
        self,
        (name, provenance): (&str, Provenance),
        piece: Input<'_>,
        first: u64,
        samples: &mut [Complex32],
    ) -> Result<()> {
        piece.read_run([0; 3], samples);
        if self == Self::Refused {
            return refuse_non_finite(name, piece, first, provenance);
        }
        samples.iter_mut().filter(|sample| !sample.is_finite()).for_each(Complex32::set_zero);
        Ok(())
    }
}

pub(super) trait Signal: Clone {
    fn name(&self) -> &str;

    /// `None` for a pipe.
    fn samples(&self) -> Option<u64>;

    /// The samples from `start` on, up to `limit`. A pipe is read that far, and keeps what it read.
    fn available(&self, start: u64, limit: usize) -> Result<usize>;

    /// Up to `len` samples from `start` on, which are finite.
    fn read_converted(&self, start: u64, len: usize, rule: NonFinite) -> Result<Vec<Complex32>>;

    fn is_on_host(&self) -> bool {
        true
    }

    /// The channel, if it is one, which knows more about itself than an array does.
    fn channel(&self) -> Option<&Channel> {
        None
    }
}

fn remaining(samples: u64, start: u64, limit: usize) -> usize {
    samples.saturating_sub(start).min(limit as u64) as usize
}

impl Signal for Channel {
    fn name(&self) -> &str {
        self.name()
    }

    fn samples(&self) -> Option<u64> {
        self.samples()
    }

    fn available(&self, start: u64, limit: usize) -> Result<usize> {
        match self.samples() {
            Some(samples) => Ok(remaining(samples, start, limit)),
            None => for_each_piece(self, start..start.saturating_add(limit as u64), |_, _| Ok(())),
        }
    }

    fn read_converted(&self, start: u64, len: usize, rule: NonFinite) -> Result<Vec<Complex32>> {
        let mut samples = zeros(len)?;
        let count = for_each_piece(self, start..start + len as u64, |done, piece| {
            let samples = &mut samples[done..][..piece.view().shape[0]];
            rule.convert((self.name(), Provenance::Recording), piece, start + done as u64, samples)
        })?;
        samples.truncate(count);
        Ok(samples)
    }

    fn channel(&self) -> Option<&Channel> {
        Some(self)
    }
}

/// The first page of an array of samples × 1 × pages.
#[derive(Clone, Copy)]
pub(super) struct ArraySignal<'a> {
    pub name: &'static str,
    pub array: Input<'a>,
}

impl Signal for ArraySignal<'_> {
    fn name(&self) -> &str {
        self.name
    }

    fn samples(&self) -> Option<u64> {
        Some(self.array.view().shape[0] as u64)
    }

    fn available(&self, start: u64, limit: usize) -> Result<usize> {
        Ok(remaining(self.array.view().shape[0] as u64, start, limit))
    }

    fn is_on_host(&self) -> bool {
        self.array.view().place == Place::Host
    }

    fn read_converted(&self, start: u64, len: usize, rule: NonFinite) -> Result<Vec<Complex32>> {
        if !self.is_on_host() {
            return Err(Error::invalid(format!("{ALIGN} needs signals on the host")));
        }
        let mut samples = zeros(self.available(start, len)?)?;
        if !samples.is_empty() {
            let stretch = self.array.slice(0, start as usize..start as usize + samples.len());
            rule.convert((self.name, Provenance::Arrays), stretch, start, &mut samples)?;
        }
        Ok(samples)
    }
}
