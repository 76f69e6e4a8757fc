//! CFAR by its definition: each cell's training cells are listed, and each factor is bisected on a
//! finite sum.

use std::collections::HashMap;

use ambfunc::CfarMethod::{self, CellAveraging, GreatestOf, OrderStatistic, SmallestOf};
use ambfunc::ndarray::{Array, Array2, ArrayRef2, ShapeBuilder};
use ambfunc::{Cfar, CfarEdges, Detection};

pub const METHODS: [CfarMethod; 4] = [CellAveraging, GreatestOf, SmallestOf, OrderStatistic];

/// Powers of complex Gaussian noise, with a mean of 1. They are exact in single precision.
pub fn exponential<Shape: ShapeBuilder>(shape: Shape, seed: u64) -> Array<f64, Shape::Dim> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape, || f64::from(-(1.0 - random.f64()).ln() as f32))
}

/// The sum of `looks` exponential powers, by Marsaglia and Tsang's rejection method.
pub fn gamma(looks: usize, random: &mut fastrand::Rng) -> f64 {
    let mode = looks as f64 - 1.0 / 3.0;
    loop {
        let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
        let normal = radius * (std::f64::consts::TAU * random.f64()).cos();
        let cube = (1.0 + normal / (9.0 * mode).sqrt()).powi(3);
        if random.f64().ln() < 0.5 * normal * normal + mode * (1.0 - cube + cube.ln()) {
            return mode * cube;
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Definition {
    pub method: CfarMethod,
    pub pfa: f64,
    pub guard: [usize; 2],
    pub train: [usize; 2],
}

/// The choices that a script may make beside a [`Definition`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    pub factor: Option<f64>,
    pub rank: Option<usize>,
    pub edges: CfarEdges,
    pub circular: [bool; 2],
}

impl Choices {
    pub fn apply(&self, mut settings: Cfar) -> Cfar {
        if let Some(factor) = self.factor {
            settings = settings.factor(factor);
        }
        if let Some(rank) = self.rank {
            settings = settings.rank(rank);
        }
        settings.edges(self.edges).circular(self.circular)
    }
}

impl Definition {
    pub fn settings(&self, (rows, columns): (usize, usize)) -> Cfar {
        Cfar::new(rows, columns)
            .method(self.method)
            .pfa(self.pfa)
            .guard(self.guard)
            .train(self.train)
    }

    /// The factor for so many training cells left of, in and right of a cell's column.
    pub fn factor(&self, counts: [usize; 3]) -> f64 {
        self.factor_at_rank(counts, usual_rank(counts.iter().sum()))
    }

    fn factor_at_rank(&self, [left, own, right]: [usize; 3], rank: usize) -> f64 {
        let cells = left + own + right;
        let mean = |n: usize, factor: f64| (1.0 + factor / n as f64).powi(-(n as i32));
        // Σ over j < m of C(n-1+j, j) · n^n · m^j / (n+m+α)^(n+j).
        let smaller = |n: usize, m: usize, factor: f64| {
            let total = (n + m) as f64 + factor;
            let mut term = (n as f64 / total).powi(n as i32);
            let mut sum = 0.0;
            for j in 0..m {
                sum += term;
                term *= (n + j) as f64 / (j + 1) as f64 * m as f64 / total;
            }
            sum
        };
        let smallest = |factor| smaller(left, right, factor) + smaller(right, left, factor);
        let pfa = |factor: f64| match self.method {
            OrderStatistic => {
                (0..rank).map(|i| (cells - i) as f64).map(|n| n / (n + factor)).product()
            }
            GreatestOf if left * right > 0 => {
                mean(left, factor) + mean(right, factor) - smallest(factor)
            }
            SmallestOf if left * right > 0 => smallest(factor),
            _ => mean(cells, factor),
        };
        let mut low = 0.0;
        let mut high = 1e8;
        for _ in 0..70 {
            let middle = (low + high) / 2.0;
            if pfa(middle) > self.pfa {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }

    /// Each hit's SNR in dB.
    pub fn hits(&self, power: &ArrayRef2<f64>) -> Array2<Option<f64>> {
        let tests = self.factors_and_estimates(power, Choices::default());
        Array2::from_shape_fn(power.dim(), |index| {
            let (factor, noise) = tests[index].expect("every cell is tested");
            let cell = power[index];
            (cell.is_finite() && cell > factor * noise).then(|| 10.0 * (cell / noise).log10())
        })
    }

    /// Each cell's threshold as a power.
    pub fn thresholds(&self, power: &ArrayRef2<f64>, choices: Choices) -> Array2<f64> {
        let tests = self.factors_and_estimates(power, choices);
        tests.mapv(|test| test.map_or(f64::INFINITY, |(factor, noise)| factor * noise))
    }

    fn factors_and_estimates(
        &self,
        power: &ArrayRef2<f64>,
        choices: Choices,
    ) -> Array2<Option<(f64, f64)>> {
        let window = [0, 1].map(|axis| 2 * (self.guard[axis] + self.train[axis]) + 1);
        let whole = window[0] * window[1] - (2 * self.guard[0] + 1) * (2 * self.guard[1] + 1);
        let mut factors = HashMap::new();
        Array2::from_shape_fn(power.dim(), |(row, column)| {
            let around = |axis: usize, index: usize| {
                let reach = (self.guard[axis] + self.train[axis]) as isize;
                let len = power.shape()[axis] as isize;
                let wraps = choices.edges == CfarEdges::Wrap && choices.circular[axis];
                (-reach..=reach)
                    .map(|step| (step, index as isize + step))
                    .filter(|(_, other)| wraps || (0..len).contains(other))
                    .map(|(step, other)| (step, other.rem_euclid(len) as usize))
                    .collect::<Vec<_>>()
            };
            let [rows, columns] = [around(0, row), around(1, column)];
            let is_whole = [rows.len(), columns.len()] == window;
            if choices.edges == CfarEdges::Skip && !is_whole {
                return None;
            }
            let mut parts = [const { Vec::new() }; 3];
            for &(down, r) in &rows {
                for &(across, c) in &columns {
                    if down.unsigned_abs() > self.guard[0] || across.unsigned_abs() > self.guard[1]
                    {
                        parts[(across.signum() + 1) as usize].push(power[(r, c)]);
                    }
                }
            }
            let counts = parts.each_ref().map(Vec::len);
            let mut all = parts.concat();
            let in_proportion = |rank| ((rank * all.len()) as f64 / whole as f64).ceil() as usize;
            let rank = choices.rank.map_or(usual_rank(all.len()), in_proportion);
            let mean = |cells: &[f64]| cells.iter().sum::<f64>() / cells.len() as f64;
            let noise = match self.method {
                OrderStatistic => *all.select_nth_unstable_by(rank - 1, f64::total_cmp).1,
                GreatestOf if counts[0] * counts[2] > 0 => mean(&parts[0]).max(mean(&parts[2])),
                SmallestOf if counts[0] * counts[2] > 0 => mean(&parts[0]).min(mean(&parts[2])),
                _ => mean(&all),
            };
            let factor = factors.entry(counts).or_insert_with(|| self.factor_at_rank(counts, rank));
            Some((choices.factor.unwrap_or(*factor), noise))
        })
    }
}

fn usual_rank(cells: usize) -> usize {
    (0.75 * cells as f64).ceil() as usize
}

/// Checks that `found` has one detection for each group of touching `hits`, at its strongest cell.
#[track_caller]
pub fn assert_describes(
    found: &[Detection],
    hits: &ArrayRef2<Option<f64>>,
    power: &ArrayRef2<f64>,
) {
    let mut left = hits.to_owned();
    for detection in found {
        let peak = (detection.row, detection.col);
        assert!(
            hits[peak].is_some_and(|snr_db| (snr_db - detection.snr_db).abs() < 1e-9),
            "{detection:?}"
        );
        let mut waiting = vec![peak];
        let mut cells = 0;
        while let Some((row, column)) = waiting.pop() {
            if left.get_mut((row, column)).and_then(Option::take).is_some() {
                assert!(power[(row, column)] <= power[peak], "{detection:?}");
                waiting
                    .extend((0..9).map(|n| {
                        ((row + n % 3).wrapping_sub(1), (column + n / 3).wrapping_sub(1))
                    }));
                cells += 1;
            }
        }
        assert_eq!(detection.cells, cells, "{detection:?}");
    }
    assert!(left.iter().all(Option::is_none), "some hits were not reported");
    assert!(found.is_sorted_by(|a, b| a.snr_db >= b.snr_db));
}
