//! Cuts the shifts into bands, each with the nodes that its shifts are interpolated from.
//!
//! At `u` samples from a block's centre, `exp(-j2π·f·u)` is nearly a polynomial in `f` across a
//! band. So it is `Σ ℓ_j(f)·exp(-j2π·f_j·u)`, with Lagrange's `ℓ_j` for Chebyshev's nodes `f_j`.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use crate::array::{Precision, push};
use crate::base::error::Result;

/// The most that a band's edge turns against its middle over half a block, in radians. Wider bands
/// would need fewer nodes in all, but more terms for each shift.
const WIDEST_SWING: f64 = TAU;

pub(super) struct Band {
    /// Its places among the ascending shifts.
    pub shifts: Range<usize>,
    /// In cycles for each sample.
    pub nodes: Vec<f64>,
}

/// `shifts` are ascending and distinct.
pub(super) fn cut(shifts: &[f64], block_len: usize, precision: Precision) -> Result<Vec<Band>> {
    let swing = |width: f64| PI * width * (block_len / 2) as f64;
    let mut bands = Vec::new();
    let mut start = 0;
    while let Some(&low) = shifts.get(start) {
        let len = shifts[start..].partition_point(|&shift| swing(shift - low) <= WIDEST_SWING);
        let end = start + len;
        let width = shifts[end - 1] - low;
        let count = count_nodes(swing(width), precision);
        if len <= count {
            for (place, &shift) in (start..end).zip(&shifts[start..]) {
                push(&mut bands, Band { shifts: place..place + 1, nodes: vec![shift] })?;
            }
        } else {
            let angle = |index: usize| PI * (index as f64 + 0.5) / count as f64;
            let node = |index| low + width * (1.0 - angle(index).cos()) / 2.0;
            push(&mut bands, Band { shifts: start..end, nodes: (0..count).map(node).collect() })?;
        }
        start = end;
    }
    Ok(bands)
}

/// With J nodes, no sample's phasor is further off than `2·(swing/2)^J / J!`.
fn count_nodes(swing: f64, precision: Precision) -> usize {
    let mut count = 1;
    let mut bound = swing;
    while bound > precision.tolerance() / 10.0 {
        count += 1;
        bound *= swing / 2.0 / count as f64;
    }
    count
}

impl Band {
    /// `ℓ_node(shift)`. It is taken from the nodes as they were rounded, so that costs nothing.
    pub fn share(&self, node: usize, shift: f64) -> f64 {
        let own = self.nodes[node];
        let others = self.nodes.iter().enumerate().filter(|&(index, _)| index != node);
        others.map(|(_, other)| (shift - other) / (own - other)).product()
    }
}
