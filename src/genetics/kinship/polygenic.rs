//! The polygenic model y = Xβ + g + e: heritability, and genomic prediction (GBLUP).

use super::reml::{Form, Likelihood};
use super::{Kinship, Projected, Whitening, autosomal_blocks, centred_on};
use crate::error::{Result, bail};
use crate::genetics::covariates::{at_rows, usable_rows};
use crate::genetics::scan::traits::{null_basis, to_unit_residuals};
use crate::genetics::source::Source;
use crate::models::evidence::has_enough_rows;
use crate::numeric::linalg::{self, Matrix, kernels};
use crate::numeric::{describe, least_squares};
use crate::runtime::Context;
use crate::table::Names;
use rayon::prelude::*;
use std::sync::Arc;

/// Everything here is for every individual, measured or not.
pub struct Data {
    pub y: Vec<f64>,
    pub covariates: Vec<Vec<f64>>,
    /// ZZᵀ, or the user's matrix centred.
    pub products: Matrix,
    pub source: Option<Arc<dyn Source>>,
}

pub struct Polygenic {
    pub rows: Vec<usize>,
    pub h2: f64,
    /// σ², of g and e together.
    pub variance: f64,
    /// The kinship is the products over this.
    pub size: f64,
    /// For each of the rows, what its column of the products is multiplied by.
    pub weights: Vec<f64>,
    /// Everyone's predicted g.
    pub values: Vec<f64>,
    /// For the intercept and the covariates.
    pub coef: Vec<f64>,
    whitening: Whitening,
    form: Form,
    rotated: Matrix,
}

/// The columns of Z.
pub struct MarkerEffects {
    pub names: Names,
    pub effects: Vec<f64>,
    /// What each was centred by.
    pub means: Vec<f64>,
}

impl Data {
    pub fn new(y: Vec<f64>, covariates: Vec<Vec<f64>>, kinship: &Kinship) -> Result<Data> {
        if y.iter().chain(covariates.iter().flatten()).any(|x| x.abs() > 1e100) {
            bail!("a trait or covariate is infinite, or beyond 1e100");
        }
        Ok(Data { y, covariates, products: kinship.products()?, source: kinship.source().cloned() })
    }

    pub fn rows(&self) -> Vec<usize> {
        usable_rows(&[&self.y], &self.covariates)
    }

    fn design(&self) -> Vec<Vec<f64>> {
        [vec![vec![1.0; self.y.len()]], self.covariates.clone()].concat()
    }

    pub fn fit(&self, rows: &[usize], context: &Context) -> Result<Polygenic> {
        let n = rows.len();
        let basis = null_basis(&vec![1.0; n], &at_rows(&self.covariates, rows));
        let y = describe::take(&self.y, rows);
        let mut residuals = y.clone();
        if !has_enough_rows(n, basis.len(), 1) {
            bail!("{n} individuals have the trait and every covariate, which is too few");
        }
        let length = to_unit_residuals(&mut residuals, &basis);
        let (kinship, size) = centred_on(&self.products, rows)?;
        if length == 0.0 || size <= 0.0 {
            bail!("both the trait, beyond its covariates, and the genotypes must vary among these individuals");
        }
        let kinship = Projected::new(kinship / size, basis);
        let mut rotated = Matrix::from_column_slice(n, 1, &residuals);
        let form = Form::banded(&kinship, &mut rotated, context)?;
        let h2 = Likelihood { form: &form, residuals: rotated.as_slice(), null_columns: kinship.basis.len() }.best()?;
        let whitening = kinship.whitening(h2, 1.0 - h2, context)?;
        let weighed = whitening.weighed(&residuals);
        let variance = length * length * kernels::dot(&weighed, &residuals) / (n - kinship.basis.len()) as f64;
        let weights: Vec<f64> = weighed.iter().map(|weighed| length * weighed * h2 / size).collect();
        let values = linalg::combine(self.y.len(), &describe::take(&linalg::columns(&self.products), rows), &weights);
        // What g and e leave of the trait is exactly Xβ.
        let fixed: Vec<f64> = (0..n).map(|i| y[i] - values[rows[i]] - (1.0 - h2) * length * weighed[i]).collect();
        let coef = least_squares::fit(&linalg::slices(&at_rows(&self.design(), rows)), &fixed, None, context)?.coef;
        Ok(Polygenic { rows: rows.to_vec(), h2, variance, size, weights, values, coef, whitening, form, rotated })
    }
}

impl Polygenic {
    pub fn likelihood(&self) -> Likelihood<'_> {
        Likelihood { form: &self.form, residuals: self.rotated.as_slice(), null_columns: self.whitening.null_columns() }
    }

    /// Xβ, for everyone.
    pub fn fixed_part(&self, data: &Data) -> Vec<f64> {
        linalg::combine(data.y.len(), &linalg::slices(&data.design()), &self.coef)
    }

    /// For everyone, the squared correlation that is expected between g and its prediction.
    pub fn reliability(&self, data: &Data, context: &Context) -> Result<Vec<f64>> {
        let of_some = |individuals: &[usize]| {
            context.check()?;
            let entry = |i: usize, j: usize| data.products[(self.rows[i], individuals[j])];
            let mut shared = Matrix::from_fn(self.rows.len(), individuals.len(), entry);
            self.whitening.whiten(&mut shared);
            let share = |(column, &each): (&[f64], &usize)| {
                self.h2 * kernels::dot(column, column)
                    / (self.size * data.products[(each, each)]).max(f64::MIN_POSITIVE)
            };
            Ok(linalg::columns(&shared).into_iter().zip(individuals).map(share).collect())
        };
        Ok(Vec::from_iter(0..data.y.len()).par_chunks(256).map(of_some).collect::<Result<Vec<Vec<f64>>>>()?.concat())
    }

    /// Zᵀ·weights, so that the values are Z·effects.
    pub fn marker_effects(&self, data: &Data, context: &Context) -> Result<MarkerEffects> {
        let Some(source) = &data.source else {
            bail!("this model has a kinship that you gave, so it has no markers"; "leave `kinship` out");
        };
        let mut weights = vec![0.0; data.y.len()];
        self.rows.iter().zip(&self.weights).for_each(|(&row, &weight)| weights[row] = weight);
        let blocks = autosomal_blocks(&**source);
        let of_block = |block| {
            context.check()?;
            let shares = source.shares(block, context)?;
            Ok(linalg::columns(&shares).into_iter().map(|x| (kernels::dot(x, &weights), describe::mean(x))).collect())
        };
        let found: Vec<Vec<(f64, f64)>> = blocks.par_iter().map(of_block).collect::<Result<_>>()?;
        let (effects, means) = found.into_iter().flatten().unzip();
        let names = blocks.iter().flat_map(|block| source.share_names(block).to_vec()).collect();
        Ok(MarkerEffects { names, effects, means })
    }
}
