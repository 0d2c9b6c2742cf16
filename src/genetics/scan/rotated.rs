//! Many traits of related individuals, each with its own h².
//!
//! Along the kinship's eigenvectors, any h² only weights the rows, so the genotypes are rotated once for all the
//! traits.
//! Their weighted squares are all that the rotation is needed for. The weights are smooth in h², so a few vectors
//! span those of every trait.

use super::null::{Cells, Null, Sizes};
use super::products::Genotypes;
use super::traits::{null_basis, to_unit_residuals};
use super::whiten::{Whitener, pairs};
use crate::error::Result;
use crate::genetics::kinship::reml::{Form, Likelihood};
use crate::genetics::kinship::{Projected, Whitening};
use crate::genetics::source::{Block, BlockColumns, Source};
use crate::models::evidence::has_enough_rows;
use crate::numeric::describe;
use crate::numeric::linalg::{self, Columns, Matrix, Operand, kernels, symmetric};
use crate::runtime::Context;
use rayon::prelude::*;

/// The share of a trait's smallest weight that the few vectors may miss.
const MISSED: f64 = 1e-9;
/// A column is used as it is while the null leaves this share of its squares. With less, rounding would show.
const LEFT_BY_NULL: f64 = 0.01;

pub struct RotatedNull<'a> {
    source: &'a dyn Source,
    rows: &'a [usize],
    covariates: Whitening,
    /// The eigenvectors less their part in the null, so that a genotype's product with them leaves that out too.
    rotation: Matrix,
    /// Single precision takes half the time. It leaves a sum of squares good to 1e-7, as h² itself is.
    rough_rotation: Vec<f32>,
    /// For each trait, P·y over the whitened length of y. A genotype's product with it needs no rotation.
    weighed: Matrix,
    /// Each trait's weights are `weight_basis` times its column of `weight_mixes`.
    weight_basis: Matrix,
    weight_mixes: Matrix,
    fits: Vec<Option<Fit>>,
}

struct Fit {
    h2: f64,
    length: f64,
}

impl<'a> RotatedNull<'a> {
    pub fn new(
        source: &'a dyn Source,
        traits: &Columns,
        rows: &'a [usize],
        covariates: &[Vec<f64>],
        kinship: Matrix,
        context: &Context,
    ) -> Result<Self> {
        let n = rows.len();
        let Projected { basis, mut matrix } = Projected::new(kinship, null_basis(&vec![1.0; n], covariates));
        symmetric::mirror(&mut matrix);
        let is_slow = linalg::is_slow(matrix.as_view());
        let (mut values, mut rotation) = context.abandonable(is_slow, move || linalg::eigen(matrix.as_view()))??;
        values.iter_mut().for_each(|value| *value = value.max(0.0));
        let covariates = Whitening::independent(basis.clone());
        covariates.whiten(&mut rotation);

        let mut residuals =
            linalg::from_columns(n, &traits.iter().map(|y| describe::take(y, rows)).collect::<Vec<_>>());
        let lengths: Vec<f64> = residuals.as_mut_slice().chunks_mut(n).map(|y| to_unit_residuals(y, &basis)).collect();
        let mut rotated = linalg::try_product(Operand::from(&rotation).t(), (&residuals).into(), context)?;
        let form = Form::Eigenvalues(values.clone());
        let weights_at = |h2: f64| values.iter().map(|value| 1.0 / (h2 * value + 1.0 - h2)).collect::<Vec<f64>>();
        let fit = |(y, &length): (&mut [f64], &f64)| {
            context.check()?;
            if length == 0.0 {
                return Ok(None);
            }
            let h2 = Likelihood { form: &form, residuals: y, null_columns: basis.len() }.best()?;
            let whitened_length = form.determinant_and_form(h2, 1.0 - h2, y).1.sqrt();
            y.iter_mut().zip(weights_at(h2)).for_each(|(y, weight)| *y *= weight / whitened_length);
            Ok(Some(Fit { h2, length: length * whitened_length }))
        };
        let fits = rotated.as_mut_slice().par_chunks_mut(n).zip(&lengths).map(fit).collect::<Result<Vec<_>>>()?;

        let weights: Vec<Vec<f64>> =
            fits.iter().map(|fit| weights_at(fit.as_ref().map_or(0.0, |fit| fit.h2))).collect();
        let with_floor =
            |weights: &Vec<f64>| (weights.clone(), (MISSED * weights[0]).max(1e-14 * kernels::norm(weights)));
        let weight_basis = linalg::from_columns(n, &linalg::orthonormal_basis(weights.iter().map(with_floor)));
        Ok(RotatedNull {
            source,
            rows,
            covariates,
            rough_rotation: rotation.as_slice().iter().map(|&x| x as f32).collect(),
            weighed: linalg::try_product((&rotation).into(), (&rotated).into(), context)?,
            rotation,
            weight_mixes: linalg::cross(&weight_basis, &linalg::from_columns(n, &weights)),
            weight_basis,
            fits,
        })
    }

    /// Whole copies of an allele multiply faster, so the null is taken out of a column only where it must be.
    fn condition(&self, columns: &mut BlockColumns) {
        let mut left = vec![0.0; self.rows.len()];
        for column in columns.values.as_mut_slice().chunks_mut(self.rows.len()) {
            left.copy_from_slice(column);
            self.covariates.residualise(&mut left);
            if kernels::dot(&left, &left) < LEFT_BY_NULL * kernels::dot(column, column) {
                column.copy_from_slice(&left);
            }
        }
    }

    /// For each pair of effects, their weighted products: a row for each position and a column for each trait.
    fn squares(&self, columns: &BlockColumns, genotypes: &Genotypes) -> Vec<Matrix> {
        let n = self.rows.len();
        let positions = columns.positions();
        let weighted =
            |products: &Matrix| linalg::product(&linalg::product(products, &self.weight_basis), &self.weight_mixes);
        if columns.effects == 1 {
            let mut rotated = vec![0.0; positions * n];
            genotypes.roughly_times(&self.rough_rotation, &mut rotated);
            let squares = rotated.iter().map(|&x| f64::from(x).powi(2)).collect();
            return vec![weighted(&Matrix::from_vec(positions, n, squares))];
        }
        // Several effects can be nearly collinear, and telling them apart needs every digit.
        let rotated = linalg::cross(&columns.values, &self.rotation);
        let plane = |effect: usize| rotated.rows(effect * positions, positions);
        pairs(columns.effects).map(|(a, b)| weighted(&plane(a).component_mul(&plane(b)))).collect()
    }
}

impl Null for RotatedNull<'_> {
    fn test(&self, block: &Block, cells: &mut [Cells], context: &Context) -> Result<()> {
        let mut columns = self.source.columns(block, self.rows, context)?.filled();
        self.condition(&mut columns);
        let genotypes = Genotypes::new(&columns.values);
        let squares = self.squares(&columns, &genotypes);
        let mut products = Matrix::zeros(columns.values.ncols(), self.fits.len());
        genotypes.times(self.weighed.as_slice(), products.as_mut_slice());
        let sizes = Sizes::new(self.rows.len(), self.covariates.null_columns(), self.source.effects(block, self.rows));
        for (t, (cells, fit)) in cells.iter_mut().zip(&self.fits).enumerate() {
            let Some(fit) = fit.as_ref().filter(|_| has_enough_rows(sizes.n, sizes.q, sizes.k)) else {
                cells.leave_untested();
                continue;
            };
            cells.start(Sizes { h2: fit.h2, ..sizes });
            let planes = squares.iter().map(|squares| linalg::column(squares, t).to_vec()).collect();
            cells.regress(
                &Whitener::of_residuals(planes),
                linalg::column_mut(&mut products, t),
                fit.length,
                &columns.units,
            );
        }
        Ok(())
    }
}
