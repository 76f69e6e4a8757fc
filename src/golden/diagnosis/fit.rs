//! Whether predicted cells reproduce observed ones, apart from a common factor.

use num_complex::Complex64;

/// How many times its energy must exceed the residual's for something to count as more than noise.
const SIGNIFICANT: f64 = 100.0;
/// How many of the strongest cells, and then of scattered ones, are tried before all are.
const PROBES: usize = 8;

/// The cells that a hypothesis has to reproduce.
pub struct Observed<F> {
    cell: F,
    len: usize,
    /// The most squared error that is within tolerance.
    allowed: f64,
    /// The cells that are tried first. They reject nearly every wrong hypothesis.
    probes: Vec<(usize, Complex64)>,
}

impl<F: Fn(usize) -> Complex64> Observed<F> {
    pub fn new(len: usize, tolerance: f64, cell: F) -> Self {
        let mut energy = 0.0;
        let mut strongest = [(0.0, 0); PROBES];
        for position in 0..len {
            let power = cell(position).norm_sqr();
            energy += power;
            if power > strongest[PROBES - 1].0 {
                strongest[PROBES - 1] = (power, position);
                strongest.sort_by(|a, b| b.0.total_cmp(&a.0));
            }
        }
        // Multiples of the golden ratio fall evenly, and in step with no row or column.
        let scattered =
            (1..=4 * PROBES).map(|i| ((i as f64 * 0.618_033_988_7).fract() * len as f64) as usize);
        let mut probes: Vec<(usize, Complex64)> = Vec::new();
        for position in strongest.into_iter().map(|(_, position)| position).chain(scattered) {
            if probes.iter().all(|probe| probe.0 != position) {
                probes.push((position, cell(position)));
            }
        }
        Self { cell, len, allowed: energy * tolerance * tolerance, probes }
    }

    /// Some of the same array's cells, which may hold all of the error that it is allowed.
    pub fn part<G: Fn(usize) -> Complex64>(&self, len: usize, cell: G) -> Observed<G> {
        Observed { allowed: self.allowed, ..Observed::new(len, 0.0, cell) }
    }

    /// Fits `predicted`, where NaN stands for any value. Returns `None` as soon as no factor can
    /// fit. Each cell that is looked at takes 1 from `effort`.
    pub fn fit(
        &self,
        predicted: impl Fn(usize) -> Complex64,
        effort: &mut usize,
    ) -> Option<FactorFit> {
        let mut fit_cells = |cells: &mut dyn Iterator<Item = (usize, Complex64)>| {
            let mut fit = FactorFit { allowed: self.allowed, ..FactorFit::default() };
            for (position, observed) in cells {
                *effort = effort.checked_sub(1)?;
                fit.add(observed, predicted(position));
                if fit.residual > self.allowed {
                    return None;
                }
            }
            Some(fit)
        };
        // The best fit to some cells leaves no more than the best fit to all, so no right one is
        // lost here.
        fit_cells(&mut self.probes.iter().copied())?;
        fit_cells(&mut (0..self.len).map(|position| (position, (self.cell)(position))))
    }
}

/// The least-squares fit of `observed = factor·predicted`.
#[derive(Default)]
pub struct FactorFit {
    factor: Complex64,
    residual: f64,
    allowed: f64,
    /// The count and the energy of the predicted cells, and the power of the strongest.
    known_cells: usize,
    energy: f64,
    peak: f64,
    /// The count of the cells that may hold anything, and the energy observed in them.
    free_cells: usize,
    garbage: f64,
}

/// What a fit within tolerance shows.
pub enum Verdict {
    Reproduces,
    /// It reproduces the observed cells once it is multiplied by this.
    Scaled(Complex64),
    /// The free cells are so large that the others are lost in their rounding.
    Swamped,
}

impl FactorFit {
    /// A recursive update. Subtracting sums at the end would lose errors below 1e-8.
    fn add(&mut self, observed: Complex64, predicted: Complex64) {
        if predicted.is_nan() {
            self.free_cells += 1;
            self.garbage += observed.norm_sqr();
            return;
        }
        let innovation = observed - self.factor * predicted;
        let power = predicted.norm_sqr();
        self.known_cells += 1;
        if power > 0.0 {
            let energy = self.energy + power;
            self.residual += innovation.norm_sqr() * (self.energy / energy);
            self.factor += innovation * predicted.conj() / energy;
            self.energy = energy;
            self.peak = self.peak.max(power);
        } else {
            self.residual += innovation.norm_sqr();
        }
    }

    /// Whether so much was left free that an elaborate hypothesis could fit the rest by chance.
    pub fn has_little_evidence(&self) -> bool {
        self.free_cells > 0 && (self.known_cells < 8 || self.free_cells > 16 * self.known_cells)
    }

    /// Whether the free cells outweigh all the others but one, which some factor fits anyway.
    pub fn is_outweighed(&self) -> bool {
        self.free_cells > 0 && self.has_one_cell()
    }

    /// Whether nothing but its strongest cell stands above the tolerance.
    pub fn has_one_cell(&self) -> bool {
        self.factor.norm_sqr() * (self.energy - self.peak) <= SIGNIFICANT * self.allowed
    }

    /// Whether the cells besides the strongest show too that the factor is not `unit`.
    pub fn confirms_factor(&self, unit: f64) -> bool {
        (self.factor - unit).norm_sqr() * (self.energy - self.peak) > SIGNIFICANT * self.residual
    }

    /// The verdict, or `None` if only the free cells or the free factor made the fit. `unit` is
    /// the factor that means no scaling. `only_scaled` says that the hypothesis has no other fault.
    pub fn verdict(&self, unit: f64, only_scaled: bool) -> Option<Verdict> {
        let stands_out = |energy: f64| energy > SIGNIFICANT * self.residual;
        // Free cells also soak up their share of plain noise. Garbage is denser than that.
        if self.free_cells > 0
            && !stands_out(self.garbage * self.known_cells as f64 / self.free_cells as f64)
        {
            return None;
        }
        let gain = self.factor.norm_sqr();
        let cost_of_unit = (self.factor - unit).norm_sqr() * self.energy;
        if self.residual + cost_of_unit <= self.allowed {
            return Some(if stands_out(gain * self.energy) {
                Verdict::Reproduces
            } else {
                Verdict::Swamped
            });
        }
        // Some factor fits any one cell, so the evidence has to come from the others.
        let others = if only_scaled { self.energy } else { self.energy - self.peak };
        let is_evident =
            self.known_cells > 1 && stands_out(gain * others) && gain * others > self.allowed;
        (is_evident && stands_out(cost_of_unit)).then_some(Verdict::Scaled(self.factor / unit))
    }
}
