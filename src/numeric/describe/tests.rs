use super::association::{Association, associations};
use super::*;
use crate::runtime::Context;

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-12 * expected.abs(), "{found} is not {expected}");
}

/// Closed form: 1, ..., n has mean (n + 1)/2 and variance n(n + 1)/12. The sizes take each path through `mean`.
#[test]
fn moments_of_the_first_integers() {
    for count in [2, 100, 5000, 300_001] {
        let x = counting(count);
        let n = count as f64;
        assert_eq!(sum(&x), n * (n + 1.0) / 2.0);
        assert_close(mean(&x), (n + 1.0) / 2.0);
        assert_close(variance(&x), n * (n + 1.0) / 12.0);
    }
}

/// Closed form: a, 2a, 3a has sd a, even where a² is not a float.
#[test]
fn sd_at_the_ends_of_the_range() {
    for a in [1e-200, 1e200] {
        assert_close(sd(&[a, 2.0 * a, 3.0 * a]), a);
    }
}

/// By hand, from type 7's definition: the value at place p(n − 1) of 1, 2, 4, 8.
#[test]
fn quantiles_interpolate() {
    let x = [8.0, 1.0, 4.0, 2.0];
    assert_eq!(quantiles(&x, &[0.0, 0.25, 0.5, 0.75, 1.0]), [1.0, 1.75, 3.0, 5.0, 8.0]);
    assert_eq!(quantiles(&x, &[0.25; 9]), [1.75; 9]);
    assert!(quantiles(&[1.0, f64::NAN], &[0.5])[0].is_nan());
}

#[test]
fn sorting_follows_the_order_of_the_numbers() {
    let rising = [f64::NEG_INFINITY, -2.0, -1e-300, 0.0, 1e-300, 3.0, f64::INFINITY];
    assert_eq!(sorted(&take(&rising, &[3, 6, 1, 4, 0, 5, 2])), rising);
}

/// Closed form: ln(eᵃ + eᵃ) = a + ln 2, where eᵃ overflows or vanishes.
#[test]
fn log_sum_exp_keeps_its_range() {
    for a in [-1000.0, 1000.0] {
        assert_close(log_sum_exp(&[a, a]), a + 2f64.ln());
    }
}

/// By hand: for these, Sxx = 2, Sxy = 5 and Syy = 38/3.
#[test]
fn covariance_and_correlation() {
    let x = [1.0, 2.0, 3.0];
    let y = [2.0, 4.0, 7.0];
    let with = |y: &[f64], kind| associations(&[&x], &[y], 3, kind, &Context::default()).unwrap();
    assert_close(with(&y, Association::Covariance).0[0], 2.5);
    assert_close(with(&y, Association::Correlation).0[0], 5.0 / (76f64 / 3.0).sqrt());
    let (constant, is_degenerate) = with(&[1.0; 3], Association::Correlation);
    assert!(constant[0].is_nan() && is_degenerate);
}

/// By hand: 2, 4, 6 has mean 4 and sd 2.
#[test]
fn z_scores_pass_over_missing_values() {
    let mut scores = Vec::new();
    assert!(append_z_scores(&[2.0, 4.0, 6.0, f64::NAN], &mut scores));
    assert_eq!(scores[..3], [-1.0, 0.0, 1.0]);
    assert!(scores[3].is_nan());
    assert!(!append_z_scores(&[1.0, 1.0], &mut scores));
}

#[test]
fn a_long_sort_and_its_range_match_the_standard_library() {
    let mut x: Vec<f64> = (0..70_001).map(|i| f64::from(i % 5000).tan()).collect();
    x.extend([f64::INFINITY, -0.0, f64::NEG_INFINITY]);
    let mut expected = x.clone();
    expected.sort_by(f64::total_cmp);
    assert!(sorted(&x).iter().zip(&expected).all(|(a, b)| a.to_bits() == b.to_bits()));
    assert_eq!(range(&x[..70_001]), (expected[1], expected[70_002]));
}
