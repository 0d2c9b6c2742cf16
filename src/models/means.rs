//! Adjusted means of a factor's levels, and their comparisons.
//!
//! Each is a weighted sum of the coefficients: the design's row, averaged over the other factors' levels alike.

use super::Fit;
use super::estimable::estimable_rows;
use crate::error::{Result, bail};
use crate::formula::Frame;
use crate::numeric::distribution::Distribution;
use crate::numeric::distribution::largest::Largest;
use crate::numeric::family::Link;
use crate::numeric::linalg::{self, Matrix};
use crate::numeric::predictors::Predictors;
use crate::runtime::Context;
use crate::table::Names;
use nalgebra::DVector;
use rayon::prelude::*;

const MOST_ROWS: usize = 5000;

/// The cells of one factor, within each combination of some others.
pub struct Grid<'a> {
    fit: &'a dyn Fit,
    frame: &'a Frame,
    /// The levels of the factor, then of each of the others.
    pub levels: Vec<Names>,
    /// Each cell's level of each of those. The first varies fastest.
    pub cells: Vec<Vec<usize>>,
    /// A row for each cell.
    pub contrasts: Matrix,
    pub coef_names: Names,
    pub offset: f64,
    /// With 0 for what had no estimate.
    pub coef: DVector<f64>,
    pub covariance: Matrix,
}

/// On the link's scale. All NaN if the design cannot estimate it.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub se: f64,
    pub reference: Distribution,
}

pub struct Difference {
    /// The second cell less the first.
    pub cells: [usize; 2],
    pub estimate: Estimate,
    pub p: f64,
    /// Half the width of its interval. All those in one combination hold together.
    pub margin: f64,
}

impl Estimate {
    pub fn df(&self) -> f64 {
        match self.reference {
            _ if self.se.is_nan() => f64::NAN,
            Distribution::Student { df } => df,
            _ => f64::INFINITY,
        }
    }

    /// On the response's scale: the mean, its standard error, and the ends of its interval.
    pub fn as_mean(&self, link: Link, level: f64) -> [f64; 4] {
        let margin = self.reference.quantile(0.5 + level / 2.0) * self.se;
        let [a, b] = [-margin, margin].map(|shift| link.mean(self.value + shift));
        [link.mean(self.value), self.se * link.at(self.value).slope.abs(), a.min(b), a.max(b)]
    }
}

impl<'a> Grid<'a> {
    /// `factors` are variables of the frame. The one row of `typical` holds the numbers to adjust to.
    pub fn new(
        fit: &'a dyn Fit,
        frame: &'a Frame,
        factors: &[usize],
        typical: &Frame,
        context: &Context,
    ) -> Result<Grid<'a>> {
        let single = fit.coefficients().filter(|(_, coef)| coef.ncols() == 1);
        let (Some(encoding), Some(uncertainty), Some((names, coef))) = (fit.encoding(), fit.as_uncertainty(), single)
        else {
            bail!("adjusted means need a model from `lm` or `glm`, and not a multinomial one");
        };
        let mut levels = Vec::new();
        let mut cells = vec![Vec::new()];
        for &factor in factors {
            let Some(names) = encoding.levels(factor) else {
                bail!("`{}` is not a factor among the model's fixed terms", frame.variables[factor].label);
            };
            if cells.len() * names.len() > MOST_ROWS {
                bail!("these factors make more than {MOST_ROWS} means, which is the limit");
            }
            let with_level = |level: usize| cells.iter().map(move |cell: &Vec<usize>| [&cell[..], &[level]].concat());
            cells = (0..names.len()).flat_map(with_level).collect();
            levels.push(names.clone());
        }
        let row = |cell: &Vec<usize>| {
            let held: Vec<(usize, usize)> = factors.iter().copied().zip(cell.iter().copied()).collect();
            encoding.average_row(typical, &held, context)
        };
        let rows = cells.iter().map(row).collect::<Result<Vec<_>>>()?;
        let is_estimated = |j: usize| !coef[j].is_nan();
        let covariance = uncertainty.covariance(context)?;
        Ok(Grid {
            fit,
            frame,
            levels,
            cells,
            contrasts: linalg::from_columns(coef.nrows(), &rows).transpose(),
            offset: encoding.terms.offset(typical)?.map_or(0.0, |offset| offset[0]),
            coef_names: names.clone(),
            coef: DVector::from_fn(coef.nrows(), |j, _| if is_estimated(j) { coef[j] } else { 0.0 }),
            covariance: covariance
                .map_with_location(|i, j, x| if is_estimated(i) && is_estimated(j) { x } else { 0.0 }),
        })
    }

    fn estimates(&self, contrasts: &Matrix, offset: f64, context: &Context) -> Result<Vec<Estimate>> {
        let asked = Predictors::of(contrasts.nrows(), &linalg::columns(contrasts));
        let unknown = Estimate { value: f64::NAN, se: f64::NAN, reference: Distribution::STANDARD_NORMAL };
        let mut estimates = vec![unknown; contrasts.nrows()];
        for row in estimable_rows(self.fit, self.frame, &asked, context)?.0 {
            context.check()?;
            let contrast = contrasts.row(row).transpose();
            estimates[row] = Estimate {
                value: contrast.dot(&self.coef) + offset,
                se: contrast.dot(&(&self.covariance * &contrast)).sqrt(),
                reference: self.fit.reference(contrast.as_slice())?,
            };
        }
        if estimates.iter().any(|estimate| !estimate.value.is_nan() && (estimate.se.is_nan() || estimate.se == 0.0)) {
            context.note("the fit leaves no noise to measure, so its intervals and tests say nothing");
        }
        Ok(estimates)
    }

    pub fn means(&self, context: &Context) -> Result<Vec<Estimate>> {
        self.estimates(&self.contrasts, self.offset, context)
    }

    /// A row for each pair of cells.
    pub fn differences(&self, pairs: &[[usize; 2]]) -> Matrix {
        let entry = |i: usize, j: usize| self.contrasts[(pairs[i][1], j)] - self.contrasts[(pairs[i][0], j)];
        Matrix::from_fn(pairs.len(), self.coef.len(), entry)
    }

    /// Within each combination of the other factors: all pairs by Tukey's method, or each level against a `control` by
    /// Dunnett's.
    pub fn compare(&self, control: Option<usize>, level: f64, context: &Context) -> Result<Vec<Difference>> {
        let count = self.levels[0].len();
        let each = if control.is_some() { count - 1 } else { count * (count - 1) / 2 };
        if each == 0 || each * (self.cells.len() / count) > MOST_ROWS {
            bail!("there must be from 1 to {MOST_ROWS} comparisons, and {count} levels make {each} in each set";
                "with many levels, compare each with a `control`");
        }
        let all_pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b]));
        let within: Vec<[usize; 2]> = match control {
            Some(control) => (0..count).filter(|&other| other != control).map(|other| [control, other]).collect(),
            None => all_pairs.collect(),
        };
        let firsts = (0..self.cells.len()).step_by(count);
        let pairs: Vec<[usize; 2]> =
            firsts.flat_map(|first| within.iter().map(move |pair| pair.map(|i| first + i))).collect();
        let estimates = self.estimates(&self.differences(&pairs), 0.0, context)?;
        let mut differences = Vec::new();
        for (pairs, estimates) in pairs.chunks(each).zip(estimates.chunks(each)) {
            let tested: Vec<usize> = (0..each).filter(|&i| estimates[i].se > 0.0).collect();
            let largest = self.largest(&crate::numeric::describe::take(pairs, &tested), control.is_some());
            let usual =
                tested.first().map(|&i| (estimates[i].reference, largest.critical(level, estimates[i].reference)));
            let adjust = |(&cells, &estimate): (&[usize; 2], &Estimate)| {
                context.check()?;
                let Some((reference, critical)) = usual.filter(|_| estimate.se > 0.0) else {
                    return Ok(Difference { cells, estimate, p: f64::NAN, margin: f64::NAN });
                };
                let critical = if estimate.reference == reference {
                    critical
                } else {
                    largest.critical(level, estimate.reference)
                };
                let p = largest.survival(estimate.value / estimate.se, estimate.reference);
                Ok(Difference { cells, estimate, p, margin: critical * estimate.se })
            };
            differences.extend(pairs.par_iter().zip(estimates).map(adjust).collect::<Result<Vec<_>>>()?);
        }
        Ok(differences)
    }

    /// What the largest |t| of these pairs follows.
    fn largest(&self, pairs: &[[usize; 2]], has_control: bool) -> Largest {
        if !has_control {
            return Largest::Tukey(pairs.iter().flatten().collect::<std::collections::BTreeSet<_>>().len());
        }
        let contrasts = self.differences(pairs);
        let covariance = &contrasts * &self.covariance * contrasts.transpose();
        Largest::dunnett(&covariance.map_with_location(|i, j, x| x / (covariance[(i, i)] * covariance[(j, j)]).sqrt()))
    }
}
