//! A Kalman filter of range, rate and acceleration, which measures the first two.

use std::array::from_fn;

type Square = [[f64; 3]; 3];

#[derive(Clone, Debug)]
pub(super) struct Kalman {
    pub state: [f64; 3],
    covariance: Square,
}

impl Kalman {
    /// From a first measurement with these `variances`, and an acceleration of about this size.
    pub fn new([range, rate]: [f64; 2], variances: [f64; 2], acceleration: f64) -> Self {
        let diagonal = [variances[0], variances[1], acceleration * acceleration];
        let covariance = from_fn(|i| from_fn(|j| if i == j { diagonal[i] } else { 0.0 }));
        Self { state: [range, rate, 0.0], covariance }
    }

    /// Moves on by these `seconds`. The jerk is white noise of this spectral `density`.
    pub fn predict(&mut self, seconds: f64, density: f64) {
        let motion =
            [[1.0, seconds, seconds * seconds / 2.0], [0.0, 1.0, seconds], [0.0, 0.0, 1.0]];
        let moved = |vector: [f64; 3]| motion.map(|row| (0..3).map(|k| row[k] * vector[k]).sum());
        self.state = moved(self.state);
        let half_moved: Square = self.covariance.map(moved);
        let spread: Square = from_fn(|i| moved(half_moved.map(|row| row[i])));
        // The integral of the outer product of the motion's last column with itself.
        let noise = |i: usize, j: usize| {
            let power = (5 - i - j) as i32;
            motion[i][2] * motion[j][2] * seconds / f64::from(power)
        };
        self.covariance = from_fn(|i| from_fn(|j| spread[i][j] + density * noise(i, j)));
    }

    /// The squared Mahalanobis distance of a `measurement` from the prediction.
    pub fn distance(&self, measurement: [f64; 2], variances: [f64; 2]) -> f64 {
        let [range, rate] = [0, 1].map(|axis| measurement[axis] - self.state[axis]);
        let ([of_range, both, _], [_, of_rate, _]) = (self.covariance[0], self.covariance[1]);
        let [of_range, of_rate] = [of_range + variances[0], of_rate + variances[1]];
        let quadratic =
            range * range * of_rate - 2.0 * range * rate * both + rate * rate * of_range;
        quadratic / (of_range * of_rate - both * both)
    }

    /// The errors of range and rate are independent, so each corrects the state by itself.
    pub fn correct(&mut self, measurement: [f64; 2], variances: [f64; 2]) {
        for axis in 0..2 {
            let column = self.covariance[axis];
            let gain = column.map(|each| each / (column[axis] + variances[axis]));
            let innovation = measurement[axis] - self.state[axis];
            self.state = from_fn(|i| self.state[i] + gain[i] * innovation);
            self.covariance = from_fn(|i| from_fn(|j| self.covariance[i][j] - gain[i] * column[j]));
        }
    }
}

#[test]
fn two_short_predictions_are_one_long_one() {
    let mut once = Kalman::new([1e3, -20.0], [25.0, 4.0], 3.0);
    once.correct([1004.0, -21.0], [25.0, 4.0]);
    assert_eq!(once.state, [1002.0, -20.5, 0.0]);
    let mut twice = once.clone();
    once.predict(2.0, 0.7);
    [0.5, 1.5].into_iter().for_each(|seconds| twice.predict(seconds, 0.7));
    assert_eq!(once.state, [961.0, -20.5, 0.0]);
    // The first variances, moved by hand, and the jerk's 0.7·t⁵/20.
    assert!((once.covariance[0][0] - (12.5 + 2.0 * 4.0 + 9.0 * 4.0 + 1.12)).abs() < 1e-9);
    let pairs = once.covariance.as_flattened().iter().zip(twice.covariance.as_flattened());
    assert!(pairs.into_iter().all(|(a, b)| (a - b).abs() < 1e-9));
}
