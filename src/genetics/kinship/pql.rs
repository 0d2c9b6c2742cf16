//! The logistic mixed model, by penalised quasi-likelihood (Breslow and Clayton 1993; Chen et al. 2016).
//!
//! The log odds are Xβ + g, with var g = τ·K. Each step fits a linear mixed model to the working response, whose noise
//! has the variance 1/(μ(1 − μ)).

use super::reml::{self, Form};
use super::whitening::{Projected, Whitening};
use crate::error::{Result, bail};
use crate::genetics::scan::traits::null_basis;
use crate::numeric::linalg::Matrix;
use crate::runtime::{Context, memory};
use std::f64::consts::PI;

/// The variance of the logistic distribution. With it, τ is stated as a share of the liability, like h².
const LIABILITY_NOISE: f64 = PI * PI / 3.0;
const HIGHEST: f64 = 0.95;
const MOST_STEPS: usize = 200;
/// A covariate that separates the classes would drive the log odds on for ever.
const MOST_LOG_ODDS: f64 = 20.0;

pub struct BinaryNull {
    pub h2: f64,
    /// Each individual's chance of being a 1.
    pub chances: Vec<f64>,
    /// Its noise has a variance of exactly 1.
    pub whitening: Whitening,
    pub working_response: Vec<f64>,
}

fn genetic_variance(h2: f64) -> f64 {
    LIABILITY_NOISE * h2 / (1.0 - h2)
}

/// One step from the log odds `eta`. With no `h2`, it is estimated.
fn step(
    y: &[f64],
    covariates: &[Vec<f64>],
    kinship: &Matrix,
    eta: &[f64],
    h2: Option<f64>,
    context: &Context,
) -> Result<BinaryNull> {
    let chances: Vec<f64> = eta.iter().map(|eta| 1.0 / (1.0 + (-eta).exp())).collect();
    let scales: Vec<f64> = chances.iter().map(|chance| (chance * (1.0 - chance)).sqrt()).collect();
    let working_response: Vec<f64> = (0..y.len()).map(|i| eta[i] + (y[i] - chances[i]) / scales[i].powi(2)).collect();
    let mut scaled = memory::copy(kinship)?;
    for (column, own) in scaled.as_mut_slice().chunks_mut(y.len()).zip(&scales) {
        column.iter_mut().zip(&scales).for_each(|(value, scale)| *value = scale * *value * own);
    }
    let projected = Projected::new(scaled, null_basis(&scales, covariates));
    let estimate = || {
        let independent = Whitening::independent(projected.basis.clone()).scaled_by(scales.clone());
        let mut residuals = Matrix::from_vec(y.len(), 1, independent.whitened(&working_response));
        let form = Form::banded(&projected, &mut residuals, context)?;
        let ln_likelihood = |h2: f64| {
            let (ln_determinant, rss) = form.determinant_and_form(genetic_variance(h2), 1.0, residuals.as_slice());
            -0.5 * (ln_determinant + rss)
        };
        reml::best_share(ln_likelihood, HIGHEST)
    };
    let h2 = h2.map_or_else(estimate, Ok)?;
    let whitening = projected.whitening(genetic_variance(h2), 1.0, context)?.scaled_by(scales);
    Ok(BinaryNull { h2, chances, whitening, working_response })
}

impl BinaryNull {
    /// `y` must have both classes. A `fixed` h² is not estimated.
    pub fn fit(
        y: &[f64],
        covariates: &[Vec<f64>],
        kinship: &Matrix,
        fixed: Option<f64>,
        context: &Context,
    ) -> Result<BinaryNull> {
        let mut eta = vec![0.0; y.len()];
        // The log odds settle at one h² before it is estimated again, since estimating is what costs.
        let mut h2 = fixed.unwrap_or(0.0);
        let mut is_settled = false;
        for count in 0..MOST_STEPS {
            let null = step(y, covariates, kinship, &eta, fixed.or((!is_settled).then_some(h2)), context)?;
            let weighed = null.whitening.weighed(&null.working_response);
            let mut moved: f64 = 0.0;
            for (i, eta) in eta.iter_mut().enumerate() {
                let weight = null.chances[i] * (1.0 - null.chances[i]);
                let next = (null.working_response[i] - weighed[i] / weight).clamp(-MOST_LOG_ODDS, MOST_LOG_ODDS);
                let change = (next - *eta).clamp(-2.0, 2.0);
                moved = moved.max(change.abs() * weight);
                *eta += change;
            }
            if is_settled && moved < 1e-6 {
                return Ok(null);
            }
            // Late on, a change in h² is halved, which ends any swinging between two values.
            h2 = if count > 40 { h2.midpoint(null.h2) } else { null.h2 };
            is_settled = moved < 1e-3;
        }
        bail!("the fit did not converge: the logistic mixed model was still moving after {MOST_STEPS} steps";
            "look for extreme covariates, or use family = \"gaussian\"")
    }
}
