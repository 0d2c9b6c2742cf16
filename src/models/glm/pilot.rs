//! A start for the fit to long data, which saves most of its passes.
//!
//! A sample of the rows gives rough coefficients and their curvature. With that curvature held, a step needs only the
//! gradient on all the rows, which costs p for each row where a full step costs p².

use super::newton::{Glm, Observed, solve};
use crate::numeric::linalg::{self, Columns, kernels};
use crate::numeric::predictors::Predictors;
use crate::runtime::Context;
use nalgebra::DVector;
use rayon::prelude::*;

/// The sample takes one run of rows in this many. Runs fill cache lines, and a prime falls in step with no design.
const ONE_IN: usize = 23;
const RUN: usize = 8;
/// With fewer columns, a full step costs little more than a gradient.
const LEAST_COLUMNS: usize = 16;
const BLOCK_ROWS: usize = 1024;

pub fn start(x: &Predictors, observed: Observed, context: &Context) -> Option<Vec<f64>> {
    let x = x.dense().filter(|x| observed.y.len() >= 50_000.max(2000 * x.len()))?;
    let sample = |column: &[f64]| {
        let runs: Vec<&[f64]> = column.chunks(RUN * ONE_IN).map(|rows| &rows[..rows.len().min(RUN)]).collect();
        runs.concat()
    };
    let columns: Vec<Vec<f64>> = x.par_iter().map(|column| sample(column)).collect();
    let fit_part =
        |part: Observed| solve(&Predictors::of(part.y.len(), &linalg::slices(&columns)), part, None, context);
    let fit = observed.with_part(sample, fit_part).ok()?;
    if fit.separated || fit.weighted.rank() < x.len() {
        return None;
    }
    if x.len() < LEAST_COLUMNS { Some(fit.coef) } else { refined(&fit, &x, observed, context) }
}

/// Steps for as long as the fall in deviance that each promises is well under the last one's.
fn refined(sample: &Glm, x: &Columns, observed: Observed, context: &Context) -> Option<Vec<f64>> {
    let root = &sample.weighted.r * (ONE_IN as f64).sqrt();
    let negligible = observed.negligible(sample.deviance * ONE_IN as f64);
    let mut best = sample.coef.clone();
    let mut least = f64::INFINITY;
    let mut coef = best.clone();
    loop {
        context.check().ok()?;
        let effects = root.tr_solve_upper_triangular(&gradient(x, observed, &coef))?;
        let promise = effects.norm_squared();
        if promise.is_nan() || promise >= least / 4.0 {
            return Some(if promise < least { coef } else { best });
        }
        least = promise;
        best.clone_from(&coef);
        kernels::add_scaled(&mut coef, 1.0, root.solve_upper_triangular(&effects)?.as_slice());
        if promise < 10.0 * negligible {
            return Some(coef);
        }
    }
}

/// Of the log-likelihood. A block's columns are still in cache when they are read again.
fn gradient(x: &Columns, observed: Observed, coef: &[f64]) -> DVector<f64> {
    let of_block = |(block, y): (usize, &[f64])| {
        let rows = block * BLOCK_ROWS..block * BLOCK_ROWS + y.len();
        let mut eta = observed.offset.map_or_else(|| vec![0.0; y.len()], |offset| offset[rows.clone()].to_vec());
        x.iter().zip(coef).for_each(|(column, &b)| kernels::add_scaled(&mut eta, b, &column[rows.clone()]));
        let weights = observed.weights.map(|weights| &weights[rows.clone()]);
        let mut scores = vec![0.0; y.len()];
        observed.family.linearise_weighted(y, weights, &eta, &mut vec![0.0; y.len()], &mut scores);
        DVector::from_iterator(x.len(), x.iter().map(|column| kernels::dot(&column[rows.clone()], &scores)))
    };
    let blocks: Vec<DVector<f64>> = observed.y.par_chunks(BLOCK_ROWS).enumerate().map(of_block).collect();
    blocks.iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::family::Family;
    use crate::numeric::linalg::symmetric::tests::random;

    /// Against full steps from zero, which take no sample.
    #[test]
    fn the_start_is_all_but_the_answer() {
        let rows = 50_000;
        let values = random(rows, LEAST_COLUMNS + 2, 1);
        let columns = linalg::columns(&values);
        let x = Predictors::of(rows, &columns[2..]);
        let y: Vec<f64> = (0..rows).map(|i| (2.0 * (columns[0][i] + columns[2][i]).exp()).floor()).collect();
        let weights: Vec<f64> = (0..rows).map(|i| 1.0 + (i % 3) as f64).collect();
        let observed = Observed { y: &y, weights: Some(&weights), offset: Some(columns[1]), family: Family::POISSON };
        let context = Context::default();
        let exact = solve(&x, observed, Some(&[0.0; LEAST_COLUMNS]), &context).unwrap().coef;
        let near = start(&x, observed, &context).unwrap();
        assert!(near.iter().zip(&exact).all(|(near, exact)| (near - exact).abs() < 1e-6), "{near:?}\n{exact:?}");
    }
}
