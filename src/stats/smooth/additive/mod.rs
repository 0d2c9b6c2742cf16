//! Additive models: linear columns, splines and loess terms, for Gaussian, binomial or Poisson responses.

mod backfit;
mod bands;
mod block;
mod fitting;
mod reml;

pub use fitting::fit;

use super::natural::Natural;
use crate::stats::linalg::{self, Columns, Matrix, kernels};
use crate::stats::regression::least_squares::LeastSquares;
use crate::stats::{Context, Result, describe, memory};
use backfit::State;
use bands::Bands;
use block::Block;
use rayon::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Smoother {
    Local {
        span: f64,
        degree: usize,
    },
    /// A smoothing spline whose trace(S) − 1 is `df`.
    FixedDf {
        df: f64,
    },
    /// A regression spline tuned by REML. With no count of knots, it takes as many as it turns out to need.
    Penalised {
        knots: Option<usize>,
    },
}

/// A model's inputs at some rows. The first linear column is the intercept.
pub struct Rows<'a> {
    pub linear: &'a Columns<'a>,
    /// The variable of each smooth term.
    pub smooth: &'a Columns<'a>,
}

/// Where a smooth term is kept.
#[derive(Clone, Copy)]
enum Slot {
    Spline(usize),
    Local(usize),
}

pub struct Additive {
    /// Makes the linear columns orthonormal, and knows which of them are dependent.
    linear: LeastSquares,
    slots: Vec<Slot>,
    splines: Vec<Natural>,
    block: Block,
    state: State,
    /// The constant that was taken off a Gaussian response.
    centre: f64,
    /// The linear predictor of each fitted row.
    pub eta: Vec<f64>,
    pub deviance: f64,
    /// For each smooth term, its degrees of freedom; and if REML chose them, those that its tests use.
    pub term_dfs: Vec<(f64, Option<f64>)>,
}

fn whitened(linear: &LeastSquares, columns: &Columns) -> Matrix {
    linear.whitened(columns, 0..columns[0].len(), &linalg::invert_upper(&linear.r))
}

/// Pairs each spline with its variable.
fn paired<'a>(slots: &[Slot], splines: &'a [Natural], smooth: &Columns<'a>) -> Vec<(&'a Natural, &'a [f64])> {
    slots
        .iter()
        .zip(smooth)
        .filter_map(|(slot, x)| if let Slot::Spline(j) = slot { Some((&splines[*j], *x)) } else { None })
        .collect()
}

impl Additive {
    pub fn df(&self) -> f64 {
        self.linear.rank() as f64 + self.term_dfs.iter().map(|(df, _)| df).sum::<f64>()
    }

    /// The number of knots of a spline term.
    pub fn knots(&self, term: usize) -> Option<usize> {
        if let Slot::Spline(j) = self.slots[term] { Some(self.splines[j].knots.len()) } else { None }
    }

    fn with_bands<T>(&self, rows: &Rows, work: impl FnOnce(&Bands) -> T) -> T {
        work(&Bands {
            linear: &whitened(&self.linear, rows.linear),
            splines: &paired(&self.slots, &self.splines, rows.smooth),
        })
    }

    /// The linear columns' coefficients, and their covariance over σ²; NaN for those that are dependent.
    pub fn linear_coefficients(&self) -> (Vec<f64>, Matrix) {
        let (rank, inverse) = (self.linear.rank(), linalg::invert_upper(&self.linear.r));
        let mut back = Matrix::from_element(self.linear.coef.len(), rank, f64::NAN);
        self.linear.kept.iter().enumerate().for_each(|(i, &j)| back.set_row(j, &inverse.row(i)));
        let mut coef = linalg::combine(back.nrows(), &linalg::columns(&back), &self.state.coef[..rank]);
        coef[0] += self.centre;
        (coef, &back * self.block.factor.inverse().view((0, 0), (rank, rank)) * back.transpose())
    }

    /// A smooth term's effect at each x, and its variance over σ² if that is wanted.
    pub fn effect(
        &self,
        term: usize,
        x: &[f64],
        wants_variance: bool,
        context: &Context,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        match self.slots[term] {
            Slot::Local(j) => {
                let term = &self.state.locals[j];
                let (local, of_mean) = (
                    term.sites.predict(&term.totals, term.shape, x, wants_variance, context)?,
                    1.0 / term.totals.weight(),
                );
                Ok(local.iter().map(|local| (local.value - term.mean, (local.variance - of_mean).max(0.0))).unzip())
            }
            Slot::Spline(j) => {
                let start = self.linear.rank() + self.splines[..j].iter().map(Natural::width).sum::<usize>();
                let (span, alone) = (
                    start..start + self.splines[j].width(),
                    Bands { linear: &Matrix::zeros(x.len(), 0), splines: &[(&self.splines[j], x)] },
                );
                let variances = wants_variance.then(|| {
                    alone.quadratic(&self.block.raw_covariance().view_range(span.clone(), span.clone()).into_owned())
                });
                Ok((alone.apply(&self.block.raw(&self.state.coef)[span]), variances.unwrap_or_default()))
            }
        }
    }

    /// The linear predictor, and its variance over σ² if that is wanted. Loess terms count as independent of the rest.
    pub fn predict(&self, rows: &Rows, wants_variance: bool, context: &Context) -> Result<(Vec<f64>, Vec<f64>)> {
        let from_block = |bands: &Bands| {
            (
                bands.apply(&self.block.raw(&self.state.coef)),
                if wants_variance { bands.quadratic(&self.block.raw_covariance()) } else { Vec::new() },
            )
        };
        let (mut eta, mut variances) = self.with_bands(rows, from_block);
        eta.iter_mut().for_each(|eta| *eta += self.centre);
        for term in (0..self.slots.len()).filter(|&term| matches!(self.slots[term], Slot::Local(_))) {
            let (effect, own) = self.effect(term, rows.smooth[term], wants_variance, context)?;
            kernels::add_scaled(&mut eta, 1.0, &effect);
            kernels::add_scaled(&mut variances, 1.0, &own);
        }
        Ok((eta, variances))
    }

    /// The matrix that turns a Gaussian response into the fit, at the smoothness that was chosen.
    pub fn smoother(&self, rows: &Rows, context: &Context) -> Result<Matrix> {
        let count = self.eta.len();
        let (mut matrix, progress) = (memory::zeros(count, count)?, context.task("smoothing", count));
        self.with_bands(rows, |bands| {
            matrix.as_mut_slice().par_chunks_mut(count).enumerate().try_for_each(|(row, column)| {
                progress.tick()?;
                column[row] = 1.0;
                let residuals = State { effects: vec![0.0; self.state.effects.len()], ..self.state.clone() }.solve(
                    bands,
                    &self.block,
                    column,
                    None,
                    context,
                )?;
                kernels::add_scaled(column, -1.0, &residuals);
                Ok(())
            })
        })?;
        Ok(matrix)
    }

    /// One smooth term's fit to a Gaussian `partial` residual, by itself: a step of textbook backfitting.
    pub fn smooth_alone(&self, term: usize, rows: &Rows, partial: &[f64], context: &Context) -> Result<Vec<f64>> {
        let j = match self.slots[term] {
            Slot::Local(j) => return self.state.locals[j].clone().smooth(partial, None, context),
            Slot::Spline(j) => j,
        };
        Ok(self.with_bands(rows, |bands| {
            let (mut coef, penalties) =
                (self.block.projected(&bands.project(&describe::centred(partial))), self.block.penalties());
            coef.iter_mut().enumerate().for_each(|(i, coef)| {
                *coef *= f64::from(self.block.spans[j].contains(&i)) / (self.block.gram[(i, i)] + penalties[i])
            });
            bands.apply(&self.block.raw(&coef))
        }))
    }
}
