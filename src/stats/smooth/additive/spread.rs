//! The joint covariance of an additive model's terms, which shows what correlated terms cost each other.
//!
//! A loess term has no coefficients, so a spline with many knots stands in for it. In that spline's basis Q, the loess
//! is the small matrix M = QᵀWSQ. With D holding M for a loess term and I for the rest, and G the cross-product, the
//! backfitting equations become A·β = D·XᵀWz, and β has the covariance A⁻¹(DGDᵀ + P)A⁻ᵀ, where P is the true splines'
//! penalty. With no loess term that is H⁻¹.

use super::backfit::{LocalTerm, weighted};
use super::bands::Bands;
use super::block::Block;
use crate::stats::linalg::{self, Matrix, Operand};
use crate::stats::smooth::natural::Natural;
use crate::stats::{Context, Result};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub struct Spread {
    /// One for every smooth term.
    pub splines: Vec<Natural>,
    block: Arc<Block>,
    /// Each loess term, with its place among the smooth terms.
    locals: Vec<(usize, LocalTerm)>,
    weights: Option<Vec<f64>>,
    /// It takes a pass of loess for each knot, so it waits until it is wanted.
    covariance: OnceLock<Matrix>,
}

/// One spline by itself at each x, and where its raw coefficients lie among those of a model with `linear` columns.
pub fn alone<T>(
    splines: &[Natural],
    linear: usize,
    j: usize,
    x: &[f64],
    work: impl FnOnce(&Bands, Range<usize>) -> T,
) -> T {
    let start = linear + splines[..j].iter().map(Natural::width).sum::<usize>();
    work(&Bands { linear: &Matrix::zeros(x.len(), 0), splines: &[(&splines[j], x)] }, start..start + splines[j].width())
}

/// A spline that can follow a loess of `df` on these rising values. Its knots are at quantiles, and crowd towards each
/// end, where a skewed variable's few values lie far apart.
pub fn stand_in(distinct: &[f64], df: f64) -> Result<Natural> {
    let last = distinct.len() - 1;
    let step = (last / (5.0 * df).clamp(30.0, 600.0) as usize).max(1);
    let from_end = (0..).map(|power| 1 << power).take_while(|&rank| rank < step).flat_map(|rank| [rank, last - rank]);
    let ranks: BTreeSet<usize> = (0..last).step_by(step).chain(from_end).chain([last]).collect();
    Natural::new(&ranks.iter().map(|&rank| distinct[rank]).collect::<Vec<f64>>(), ranks.len())
}

impl Spread {
    pub fn new(
        splines: Vec<Natural>,
        block: Arc<Block>,
        locals: Vec<(usize, LocalTerm)>,
        weights: Option<Vec<f64>>,
    ) -> Spread {
        Spread { splines, block, locals, weights, covariance: OnceLock::new() }
    }

    /// M for one loess term.
    fn in_basis(&self, j: usize, term: &LocalTerm, context: &Context) -> Result<Matrix> {
        let x: Vec<f64> = term.sites.of_row.iter().map(|&site| term.sites.x[site as usize]).collect();
        let (span, weights) = (self.block.spans[j].clone(), self.weights.as_deref());
        alone(&self.splines, self.block.spans[0].start, j, &x, |bands, raw| {
            let basis = self.block.change.view_range(raw, span.clone()).into_owned();
            let smoothed = |column: &[f64]| {
                let effect = term.clone().smooth(&bands.apply(column), weights, context)?;
                Ok(bands.project(&weighted(&effect, weights)))
            };
            let raw: Vec<Vec<f64>> = linalg::columns(&basis).into_par_iter().map(smoothed).collect::<Result<_>>()?;
            Ok(linalg::cross(&basis, &linalg::from_columns(basis.nrows(), &raw)))
        })
    }

    fn backfitted(&self, context: &Context) -> Result<Matrix> {
        let (gram, size) = (&self.block.gram, self.block.gram.nrows());
        let (mut passes, mut penalties) = (Matrix::identity(size, size), self.block.penalties());
        for (j, term) in &self.locals {
            let span = self.block.spans[*j].clone();
            passes.view_range_mut(span.clone(), span.clone()).copy_from(&self.in_basis(*j, term, context)?);
            penalties[span].fill(0.0);
        }
        let penalty = Matrix::from_diagonal(&penalties.into());
        let mut equations = linalg::try_product((&passes).into(), gram.into(), context)? + &penalty;
        for (j, _) in &self.locals {
            equations.view_range_mut(self.block.spans[*j].clone(), self.block.spans[*j].clone()).fill_with_identity();
        }
        let inverse = linalg::solve(equations.as_view(), Matrix::identity(size, size).as_view())?;
        linalg::sandwich(Operand::from(&inverse), &(linalg::sandwich(&passes, gram, context)? + penalty), context)
    }

    /// Over σ², with the linear columns first.
    pub fn covariance(&self, context: &Context) -> Result<&Matrix> {
        match self.covariance.get() {
            _ if self.locals.is_empty() => Ok(self.block.covariance()),
            Some(known) => Ok(known),
            None => self.backfitted(context).map(|found| self.covariance.get_or_init(|| found)),
        }
    }

    /// The same, for the B-splines' own coefficients.
    pub fn raw_covariance(&self, context: &Context) -> Result<Matrix> {
        linalg::sandwich(&self.block.change, self.covariance(context)?, context)
    }
}
