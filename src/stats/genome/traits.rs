//! Traits made ready for a scan: the null regressed out of each, on its own rows.

use crate::stats::evidence::has_enough_rows;
use crate::stats::linalg::{self, Columns, Matrix, kernels};
use std::collections::HashMap;
use std::ops::Range;

/// The traits that miss the same rows share one of these.
#[derive(Clone)]
pub struct Pattern {
    pub n: usize,
    /// Its orthonormal basis of the null, among `Traits::nulls`.
    pub null: Range<usize>,
}

/// Every column here is zero in the rows that its trait misses.
pub struct Traits {
    /// Of unit length; all zero for a trait that cannot be scanned.
    pub residuals: Matrix,
    /// Each trait's pattern; none if it is constant or has too few rows.
    pub pattern_of: Vec<Option<usize>>,
    pub patterns: Vec<Pattern>,
    /// For each pattern, 1 in its rows.
    pub masks: Matrix,
    pub nulls: Matrix,
}

/// An orthonormal basis for the intercept and covariates, on the rows where `mask` is 1.
pub fn null_basis(mask: &[f64], covariates: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let masked = |source: &[f64]| {
        let column: Vec<f64> = source.iter().zip(mask).map(|(x, mask)| x * mask).collect();
        let floor = 1e-10 * kernels::norm(&column);
        (column, floor)
    };
    linalg::orthonormal_basis([mask].into_iter().chain(linalg::slices(covariates)).map(masked))
}

impl Traits {
    /// `covariates` are already cut down to `rows`. `k` is the most effects that a position has.
    pub fn new(traits: &Columns, rows: &[usize], covariates: &[Vec<f64>], k: usize) -> Traits {
        let (mut residuals, mut pattern_of) = (Matrix::zeros(rows.len(), traits.len()), Vec::new());
        let (mut patterns, mut masks, mut nulls) = (Vec::<Pattern>::new(), Vec::new(), Vec::<Vec<f64>>::new());
        let mut known: HashMap<Vec<usize>, usize> = HashMap::new();
        for (source, y) in traits.iter().zip(residuals.as_mut_slice().chunks_mut(rows.len())) {
            y.iter_mut().zip(rows).for_each(|(y, &row)| *y = source[row]);
            let gaps: Vec<usize> =
                if kernels::sum(y).is_nan() { (0..y.len()).filter(|&i| y[i].is_nan()).collect() } else { Vec::new() };
            gaps.iter().for_each(|&i| y[i] = 0.0);
            let index = *known.entry(gaps).or_insert_with_key(|gaps| {
                let (mut mask, start) = (vec![1.0; rows.len()], nulls.len());
                gaps.iter().for_each(|&i| mask[i] = 0.0);
                nulls.extend(null_basis(&mask, covariates));
                patterns.push(Pattern { n: rows.len() - gaps.len(), null: start..nulls.len() });
                masks.push(mask);
                patterns.len() - 1
            });
            let Pattern { n, null } = &patterns[index];
            let floor = if has_enough_rows(*n, null.len(), k) { 1e-13 * kernels::norm(y) } else { f64::INFINITY };
            pattern_of.push(
                (linalg::orthonormalise(y, nulls[null.clone()].iter().map(Vec::as_slice), floor) > 0.0)
                    .then_some(index),
            );
        }
        Traits {
            residuals,
            pattern_of,
            patterns,
            masks: linalg::from_columns(rows.len(), &masks),
            nulls: linalg::from_columns(rows.len(), &nulls),
        }
    }
}
