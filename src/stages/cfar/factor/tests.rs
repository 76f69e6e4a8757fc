use approx::assert_relative_eq;

use super::Estimator::{GreatestOf, Mean, OrderStatistic, SmallestOf};
use super::*;

const ESTIMATORS: [Estimator; 7] = [
    Mean(416),
    Mean(2),
    GreatestOf([8, 200]),
    SmallestOf([8, 200]),
    SmallestOf([1, 1]),
    OrderStatistic { cells: 416, rank: 312 },
    OrderStatistic { cells: 16, rank: 1 },
];

#[test]
fn factors_of_single_cells_have_their_closed_forms_at_any_probability() {
    for pfa in [1e-100f64, 1e-30, 1e-6, 0.3, 0.99] {
        // The smaller of two cells has Pfa = 2/(2+α), and the larger 2/((1+α)(2+α)).
        let smaller = 2.0 / pfa - 2.0;
        let larger = (0.25 + 2.0 / pfa).sqrt() - 1.5;
        for (estimator, want) in [
            (SmallestOf([1, 1]), smaller),
            (OrderStatistic { cells: 2, rank: 1 }, smaller),
            (GreatestOf([1, 1]), larger),
            (OrderStatistic { cells: 2, rank: 2 }, larger),
        ] {
            assert_relative_eq!(estimator.factor(pfa, 1), want, max_relative = 1e-6);
        }
    }
}

#[test]
fn the_quadrature_agrees_with_the_closed_forms_for_one_look() {
    for pfa in [1e-100, 1e-6, 0.3] {
        for estimator in ESTIMATORS {
            let want = one_look::factor(estimator, pfa);
            assert_relative_eq!(many_looks::factor(estimator, pfa, 1), want, max_relative = 1e-5);
        }
    }
}

/// The means' are SciPy's `f.isf(pfa, 2K, 2KN)`. The others are from a sum over 20,001 values of
/// the cell under test, with the estimate's distribution from SciPy's `gammainc` and `betainc`.
#[test]
fn factors_for_summed_powers_are_scipys() {
    for (looks, pfa, want) in [
        (2, 1e-6, [8.423355, 92.16986, 8.198434, 14.06291, 2448.155, 6.302229, 6926.864]),
        (4, 1e-3, [3.275449, 6.194982, 3.158504, 3.852136, 14.63252, 2.572956, 25.71637]),
        (150, 1e-12, [1.687631, 1.978826, 1.680286, 1.759250, 2.306525, 1.603041, 2.386056]),
        (5000, 1e-6, [1.068757, 1.085386, 1.067584, 1.073394, 1.102796, 1.058833, 1.111505]),
    ] {
        for (estimator, want) in ESTIMATORS.into_iter().zip(want) {
            assert_relative_eq!(estimator.factor(pfa, looks), want, max_relative = 1e-5);
        }
    }
}

#[test]
fn factors_are_ordered_for_any_counts() {
    for looks in [1, 3, 1 << 24] {
        for pfa in [1e-100, 1e-6, 0.5, 1.0 - f64::EPSILON] {
            for (n, m) in [(1, 2), (1, 100_000), (40, 41), (500, 500), (131_000, 131_000)] {
                let [low, high] = [GreatestOf, SmallestOf].map(|of| of([n, m]).factor(pfa, looks));
                // So near to 1, the solver's tolerance leaves the factor open.
                let is_ordered = low <= high || pfa > 0.5;
                assert!(0.0 < low && is_ordered && high.is_finite(), "{n} {m} {pfa} {looks}");
                assert!(OrderStatistic { cells: n + m, rank: m }.factor(pfa, looks).is_normal());
            }
        }
    }
}
