//! The normal equations of one batch, built from its correlations and solved in double.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch};
use num_complex::Complex64;

use super::Model;
use super::measure::Tables;
use crate::array::{Precision, zeros};
use crate::base::error::Result;
use crate::dsp::Table;

/// A diagonal load just above the correlations' rounding keeps a narrowband reference solvable.
/// Much more would leave clutter behind.
pub(super) fn least_load(precision: Precision) -> f64 {
    match precision {
        Precision::Single => 3e-7,
        Precision::Double => 1e-13,
    }
}

/// `R · weights = p`, with `R[u, v] = Σ conj(x_u) · x_v` and `p[u] = Σ conj(x_u) · surveillance`.
///
/// The upper triangle is stored by rows, with `p` as a last column. Split parts let the loops use
/// vectors.
pub(super) struct Equations {
    model: Model,
    re: Vec<f64>,
    im: Vec<f64>,
    /// The batches that this fit includes, by the numbers of their own fits, with their weights.
    near: Vec<(usize, f64)>,
    /// Each shifted copy at each boundary where the samples' weight changes.
    edges: Vec<Complex64>,
    /// The drop in the weight at each of those boundaries.
    falls: Vec<f64>,
    pub weights: Vec<Complex64>,
}

impl Equations {
    pub fn new(model: Model) -> Result<Self> {
        let weights = model.weights();
        let cells = weights * (weights + 1);
        Ok(Self {
            model,
            re: zeros(cells)?,
            im: zeros(cells)?,
            near: Vec::new(),
            edges: Vec::new(),
            falls: Vec::new(),
            weights: zeros(weights)?,
        })
    }

    /// Leaves the weights of one of the tables' fits in `self.weights`.
    pub fn solve(&mut self, tables: &Tables<'_>, fit: usize, precision: Precision) {
        self.gather_edges(tables, fit);
        let loads = std::iter::successors(Some(least_load(precision)), |load| Some(load * 4.0));
        for load in loads.take_while(|&load| load < 1.0) {
            let energy = self.fill(tables, load);
            if energy == 0.0 {
                return self.weights.fill(Complex64::ZERO);
            }
            if dispatch!(Level::new(), _ => self.factor()) {
                return self.substitute();
            }
        }
        // Only samples that are not finite get here.
        self.weights.fill(Complex64::new(f64::NAN, f64::NAN));
    }

    /// After a solve: the energy that each weight removes, in addition to the weights before it.
    pub fn gains(&self) -> impl Iterator<Item = f64> {
        let count = self.weights.len();
        (0..count).map(move |row| self.cell(row, count).norm_sqr())
    }

    fn cell(&self, row: usize, column: usize) -> Complex64 {
        let index = row * (self.weights.len() + 1) + column;
        Complex64::new(self.re[index], self.im[index])
    }

    fn set(&mut self, row: usize, column: usize, value: Complex64) {
        let index = row * (self.weights.len() + 1) + column;
        self.re[index] = value.re;
        self.im[index] = value.im;
    }

    fn gather_edges(&mut self, tables: &Tables<'_>, fit: usize) {
        let Self { model, near, edges, falls, .. } = self;
        let own = fit % model.batches;
        near.clear();
        near.extend(model.neighbours(own).map(|(batch, weight)| (fit - own + batch, weight)));
        let starts = near.iter().map(|&(fit, weight)| (Table::Start, fit, weight));
        let end = near.last().map(|&(fit, _)| (Table::End, fit, 0.0));

        edges.clear();
        falls.clear();
        let mut before = 0.0;
        for (edge, fit, weight) in starts.chain(end) {
            falls.push(before - weight);
            before = weight;
            edges.extend(model.shifts().flat_map(|shift| tables.get(edge, shift, fit)));
        }
    }

    /// Builds the exact covariance, and returns its largest diagonal entry.
    ///
    /// One step down a diagonal moves the sum's window by a sample: the batch's first product
    /// leaves, and the one after its last enters. A Toeplitz matrix would ignore those, which costs
    /// decibels on short batches.
    fn fill(&mut self, tables: &Tables<'_>, load: f64) -> f64 {
        let model = self.model;
        let count = self.weights.len();
        let phase = |shift, index: usize| {
            if shift == 0 {
                Complex64::ONE
            } else {
                Complex64::cis(TAU * model.turns(shift) * index as f64)
            }
        };
        let unknowns = |from: usize| {
            (from..count).map(move |unknown| {
                (unknown, (unknown / model.taps) as i64 - model.max_shift, unknown % model.taps)
            })
        };

        let summed = |near: &[(usize, f64)], table, shift, tap: usize| -> Complex64 {
            near.iter().map(|&(fit, weight)| tables.get(table, shift, fit)[tap] * weight).sum()
        };

        for (unknown, shift, tap) in unknowns(0) {
            self.set(unknown, count, summed(&self.near, Table::Cross, shift, tap).conj());
        }
        // Σ conj(copy_a[n]) · copy_b[n + tap], from the table of the two shifts' difference.
        let first_row = |near: &[_], a: i64, b: i64, tap: usize| {
            summed(near, Table::Auto, b - a, tap) * phase(a, tap)
        };
        for (row, row_shift, row_tap) in unknowns(0) {
            for (block, shift) in model.shifts().enumerate().skip(row / model.taps) {
                for column in (block * model.taps).max(row)..(block + 1) * model.taps {
                    let value = match (row_tap, column - block * model.taps) {
                        (0, tap) => first_row(&self.near, row_shift, shift, tap),
                        (tap, 0) => first_row(&self.near, shift, row_shift, tap).conj(),
                        _ => {
                            let edges = self.edges.chunks_exact(count).zip(&self.falls);
                            edges.fold(self.cell(row - 1, column - 1), |sum, (edge, fall)| {
                                sum + edge[row - 1].conj() * edge[column - 1] * fall
                            })
                        }
                    };
                    self.set(row, column, value);
                }
            }
        }

        let energy = (0..count)
            .map(|row| self.cell(row, row).re)
            .fold(0.0, |most: f64, entry| if entry <= most { most } else { entry });
        for row in 0..count {
            self.set(row, row, (self.cell(row, row).re + load * energy).into());
        }
        energy
    }

    /// Cholesky's `R = Uᴴ·U`, in place. The last column becomes `U⁻ᴴ·p`. False if `R` is not
    /// positive definite.
    #[inline(always)]
    fn factor(&mut self) -> bool {
        let count = self.weights.len();
        let pitch = count + 1;
        for row in 0..count {
            let (done_re, re) = self.re.split_at_mut(row * pitch);
            let (done_im, im) = self.im.split_at_mut(row * pitch);
            let re = &mut re[row..pitch];
            let im = &mut im[row..pitch];
            for (above_re, above_im) in done_re.chunks_exact(pitch).zip(done_im.chunks_exact(pitch))
            {
                let above_re = &above_re[row..];
                let above_im = &above_im[row..];
                let factor = Complex64::new(above_re[0], -above_im[0]);
                for (((re, im), above_re), above_im) in
                    re.iter_mut().zip(im.iter_mut()).zip(above_re).zip(above_im)
                {
                    *re -= factor.re * above_re - factor.im * above_im;
                    *im -= factor.re * above_im + factor.im * above_re;
                }
            }
            let scale = re[0].sqrt().recip();
            if !scale.is_normal() {
                return false;
            }
            re.iter_mut().chain(im).for_each(|part| *part *= scale);
        }
        true
    }

    fn substitute(&mut self) {
        let count = self.weights.len();
        for row in (0..count).rev() {
            let known: Complex64 =
                (row + 1..count).map(|column| self.cell(row, column) * self.weights[column]).sum();
            self.weights[row] = (self.cell(row, count) - known) / self.cell(row, row).re;
        }
    }
}
