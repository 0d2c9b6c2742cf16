//! The restricted likelihood of the heritability, where the covariance is σ²·(h²·K + (1 − h²)·I).

use super::whitening::Projected;
use crate::error::{Error, Result};
use crate::numeric::describe;
use crate::numeric::linalg::band::Band;
use crate::numeric::linalg::kernels::{inline_fold, inline_ln};
use crate::numeric::linalg::{self, Matrix};
use crate::numeric::optimise::{integrate, scalar};
use crate::runtime::{Context, memory};
use multiversion::multiversion;
use std::f64::consts::LN_10;

pub const HIGHEST: f64 = 0.9999;
/// Half of χ² on one degree of freedom at 95%.
const INTERVAL_DROP: f64 = 1.920_729_410_347_062;

/// A projected kinship, in coordinates where it is cheap to factorise.
pub enum Form {
    Band(Band),
    Eigenvalues(Vec<f64>),
}

pub struct Likelihood<'a> {
    pub form: &'a Form,
    /// The trait less the null, in the form's coordinates.
    pub residuals: &'a [f64],
    pub null_columns: usize,
}

#[multiversion(targets = "simd")]
fn on_diagonal(values: &[f64], genetic: f64, noise: f64, x: &[f64]) -> (f64, f64) {
    let ln_determinant = inline_fold(values, values, |total, value, _| total + inline_ln(genetic * value + noise));
    (ln_determinant, inline_fold(values, x, |total, value, x| total + x * x / (genetic * value + noise)))
}

impl Form {
    /// Turns `residuals` into its coordinates.
    pub fn banded(kinship: &Projected, residuals: &mut Matrix, context: &Context) -> Result<Form> {
        Ok(Form::Band(Band::of(memory::copy(&kinship.matrix)?, residuals, context)?))
    }

    /// For V = genetic·K + noise·I: ln det V and xᵀV⁻¹x.
    pub fn determinant_and_form(&self, genetic: f64, noise: f64, x: &[f64]) -> (f64, f64) {
        match self {
            Form::Band(band) => band.determinant_and_form(genetic, noise, x),
            Form::Eigenvalues(values) => on_diagonal(values, genetic, noise, x),
        }
    }
}

/// The share from 0 to `highest` where `ln_likelihood` is greatest: 0, if it is no worse there.
///
/// It can have two peaks, and narrow ones near either end, so the search is over a grid of log odds.
pub fn best_share(ln_likelihood: impl Fn(f64) -> f64, highest: f64) -> Result<f64> {
    const REACH: f64 = 4.5;
    let share = |x: f64| highest * (0.5 + 0.5 * x.tanh() / REACH.tanh());
    let (best, loss) = scalar::minimise::<Error>(&mut |x| Ok(-ln_likelihood(share(x))), -REACH, REACH)?;
    Ok(if ln_likelihood(0.0) >= -loss - 1e-9 { 0.0 } else { share(best) })
}

/// h² for each column of `residuals`, which the null has been taken out of.
pub fn heritabilities(kinship: &Projected, mut residuals: Matrix, context: &Context) -> Result<Vec<f64>> {
    let form = Form::banded(kinship, &mut residuals, context)?;
    let best = |residuals| Likelihood { form: &form, residuals, null_columns: kinship.basis.len() }.best();
    linalg::columns(&residuals).into_iter().map(best).collect()
}

impl Likelihood<'_> {
    /// Its log but for a constant, with σ² at its best.
    pub fn at(&self, h2: f64) -> f64 {
        let (ln_determinant, rss) = self.form.determinant_and_form(h2, 1.0 - h2, self.residuals);
        // Along the null's own directions the projected kinship is zero, and they are not part of the likelihood.
        let of_null = self.null_columns as f64 * (-h2).ln_1p();
        -0.5 * (ln_determinant - of_null + (self.residuals.len() - self.null_columns) as f64 * rss.ln())
    }

    pub fn best(&self) -> Result<f64> {
        best_share(|h2| self.at(h2), HIGHEST)
    }

    /// The 95% profile interval: from the least to the greatest h² that is not rejected.
    pub fn interval(&self, best: f64) -> [f64; 2] {
        let floor = self.at(best) - INTERVAL_DROP;
        [0.0, HIGHEST].map(|end| {
            let grid = describe::linspace(end, best, 100);
            let first = grid.iter().position(|&h2| self.at(h2) >= floor).unwrap_or(0);
            let mut outside = grid[first.saturating_sub(1)];
            let mut inside = grid[first];
            for _ in 0..30 {
                let middle = outside.midpoint(inside);
                if self.at(middle) >= floor { inside = middle } else { outside = middle }
            }
            inside
        })
    }

    /// The likelihood's mean over h², against its value at 0.
    pub fn log10_bayes_factor(&self) -> Result<f64> {
        let none = self.at(0.0);
        let ln_area = integrate::integrate::<Error>(&mut |h2| Ok(self.at(h2) - none), 0.0, HIGHEST, true)?;
        Ok((ln_area - HIGHEST.ln()) / LN_10)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_higher_of_two_peaks_is_found_even_if_it_is_narrow() {
        let bump = |x: f64, at: f64, width: f64| (-((x - at) / width).powi(2)).exp();
        let found = best_share(|h2| bump(h2, 0.3, 0.2) + 1.2 * bump(h2, 0.995, 0.004), HIGHEST).unwrap();
        assert!((found - 0.995).abs() < 1e-6);
    }

    #[test]
    fn both_ends_are_reached_and_a_flat_likelihood_gives_zero() {
        assert_eq!(best_share(|h2| -h2, HIGHEST).unwrap(), 0.0);
        assert_eq!(best_share(|_| 3.0, HIGHEST).unwrap(), 0.0);
        assert!((best_share(|h2| h2, HIGHEST).unwrap() - HIGHEST).abs() < 1e-12);
    }
}
