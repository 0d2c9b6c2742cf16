//! The covariance of relatives at a known h², for fitting a few loci by generalised least squares.

use super::{Kinship, Projected, reml};
use crate::error::{Result, bail};
use crate::formula::{Encoding, Frame, Terms};
use crate::models::lm::{LinearFit, require_enough_rows};
use crate::models::{Fitted, Likelihood, Recipe};
use crate::numeric::least_squares;
use std::sync::Arc;

use crate::genetics::scan::Whitened;
use crate::genetics::scan::traits::null_basis;

use crate::numeric::linalg::symmetric::Lower;
use crate::numeric::linalg::{self, Matrix};
use crate::runtime::{Context, memory};

pub struct Covariance {
    /// That of the null model.
    pub h2: f64,
    /// In words that follow "the kinship".
    pub origin: &'static str,
    /// The individuals in use, rising, and their kinship.
    pub rows: Vec<usize>,
    pub kinship: Matrix,
}

impl Covariance {
    /// `y` and the `null` columns have a value for each of the `rows`.
    pub fn of_null(
        kinship: &Kinship,
        y: &[f64],
        null: &[Vec<f64>],
        rows: &[usize],
        context: &Context,
    ) -> Result<Covariance> {
        let Some(plain) = Whitened::independent(y, null) else {
            bail!("the trait does not vary beyond its covariates, so there is nothing to explain");
        };
        let matrix = kinship.on(rows, &[], context)?;
        let projected = Projected::new(memory::copy(&matrix)?, null_basis(&vec![1.0; rows.len()], null));
        let h2 = reml::heritabilities(&projected, Matrix::from_vec(rows.len(), 1, plain.residuals), context)?[0];
        Ok(Covariance { h2, origin: kinship.description(), rows: rows.to_vec(), kinship: matrix })
    }

    /// The Cholesky factor of h²·K + (1 − h²)·I, for some of the individuals in use.
    pub fn factor(&self, individuals: &[usize], context: &Context) -> Result<Lower> {
        let places: Vec<usize> = individuals.iter().map(|each| self.rows.partition_point(|row| row < each)).collect();
        let entry =
            |i: usize, j: usize| self.h2 * self.kinship[(places[i], places[j])] + (1.0 - self.h2) * f64::from(i == j);
        Ok(Lower::of(Matrix::from_fn(places.len(), places.len(), entry), context)?)
    }

    /// The null of a trait beside some columns, all on the rows in use.
    pub fn whitened(&self, y: &[f64], null: &[Vec<f64>], context: &Context) -> Result<Option<Whitened>> {
        Ok(Whitened::measured(&[y], null, memory::copy(&self.kinship)?, Some(self.h2), context)?.remove(0))
    }
}

/// Least squares on whitened rows. Its coefficients multiply the columns as they are, so it predicts as any line does.
pub struct Generalised {
    pub terms: Terms,
    pub covariance: Arc<Covariance>,
}

impl Covariance {
    /// The design with the response after it, whitened; and ln det of the covariance.
    pub fn whitened_data(&self, encoding: &Encoding, frame: &Frame, context: &Context) -> Result<(Matrix, f64)> {
        let design = encoding.design(frame, context)?;
        let mut all = linalg::from_columns(frame.rows, &[&design.columns()[..], &[frame.y()?]].concat());
        let factor = self.factor(&frame.origins(), context)?;
        factor.solve(&mut all);
        Ok((all, factor.ln_determinant()))
    }
}

impl Recipe for Generalised {
    fn fit(&self, frame: &Frame, context: &Context) -> Result<Fitted> {
        let encoding = Encoding::learn(frame, &self.terms)?;
        let (all, ln_determinant) = self.covariance.whitened_data(&encoding, frame, context)?;
        let mut columns = linalg::columns(&all);
        let y = columns.pop().unwrap_or_default();
        let solution = least_squares::fit(&columns, y, None, context)?;
        require_enough_rows(&encoding, solution.rank(), frame.rows)?;
        let mut likelihood = Likelihood::gaussian(frame, solution.rank() as f64, solution.rss);
        likelihood.loglik -= ln_determinant / 2.0;
        Ok(Fitted::new(LinearFit { encoding, solution, likelihood }))
    }
}
