//! Curves in one variable: loess and regression splines, each tuned by PRESS.

use super::folds::Plan;
use super::frame::Transform;
use super::linear::LinearFit;
use super::tuning::{Score, Tunable, assess_by_refitting};
use super::{Fit, Frame, Quality, Terms, one_column};
use crate::error::{Result, bail};
use crate::stats::linalg::Matrix;
use crate::stats::smooth::bspline;
use crate::stats::smooth::loess::{Shape, Sites, Totals};
use crate::stats::{Context, describe, memory};
use std::sync::Arc;

/// PRESS over the rows: each residual stretched by 1/(1 − Sᵢᵢ). It is infinite if some row is fitted by itself.
pub fn press(y: &[f64], fitted: &[f64], leverages: &[f64]) -> Score {
    let loss = |((y, fitted), leverage): ((&f64, &f64), &f64)| {
        if *leverage < 1.0 - 1e-9 { ((y - fitted) / (1.0 - leverage)).powi(2) } else { f64::INFINITY }
    };
    Score::from_rows(&y.iter().zip(fitted).zip(leverages).map(loss).collect::<Vec<f64>>())
}

fn predictor(frame: &Frame) -> Result<&Arc<Vec<f64>>> {
    frame.variables[0].single()
}

pub struct Loess {
    pub terms: Terms,
    pub degree: usize,
}

pub struct LoessFit {
    terms: Terms,
    pub span: f64,
    pub shape: Shape,
    sites: Arc<Sites>,
    totals: Totals,
    pub fitted: Vec<f64>,
    pub leverages: Vec<f64>,
    quality: Quality,
}

impl Loess {
    fn fit_sorted(&self, sites: Arc<Sites>, frame: &Frame, span: f64, context: &Context) -> Result<LoessFit> {
        let (y, shape) = (frame.y()?, Shape::new(frame.rows, span, self.degree)?);
        let totals = sites.totals(y, None);
        let local = sites.fit(&totals, shape, &sites.x, false, context)?;
        let (fitted, leverages) =
            (sites.spread(&local, |local| local.value), sites.spread(&local, |local| local.leverage));
        let rss = y.iter().zip(&fitted).map(|(y, fitted)| (y - fitted).powi(2)).sum();
        let quality = Quality::gaussian(frame, describe::sum(&leverages), rss);
        Ok(LoessFit { terms: self.terms.clone(), span, shape, sites, totals, fitted, leverages, quality })
    }
}

impl Tunable for Loess {
    fn setting(&self) -> &'static str {
        "span"
    }

    fn larger_is_simpler(&self) -> bool {
        true
    }

    fn candidates(&self, frame: &Frame, _: &Context) -> Result<Vec<f64>> {
        Ok(describe::geomspace(1.0, 0.05, 20)
            .into_iter()
            .filter(|span| *span == 1.0 || span * frame.rows as f64 >= 1.0)
            .collect())
    }

    /// Five more steps, as long as a window keeps a few rows more than the polynomial needs.
    fn widened(&self, frame: &Frame, tried: &[f64]) -> Vec<f64> {
        let next = (1..=5).map(|step| tried[tried.len() - 1] * 0.05f64.powf(f64::from(step) / 19.0));
        next.filter(|span| span * frame.rows as f64 >= (self.degree + 4) as f64).collect()
    }

    fn fit_at(&self, frame: &Frame, span: f64, _: &[f64], context: &Context) -> Result<Arc<dyn Fit>> {
        let fit = self.fit_sorted(Arc::new(Sites::new(predictor(frame)?)), frame, span, context)?;
        if fit.sites.x.len() < 2 {
            bail!("`{}` is constant, so there is no curve to draw", frame.variables[0].name);
        }
        if fit.quality.df_resid() < 1e-6 {
            bail!("the span is too small: with {} in a window, the curve just joins the points", crate::error::counted(fit.shape.neighbours, "row"); "use a larger span, or a lower degree");
        }
        Ok(Arc::new(fit))
    }

    fn assess(&self, frame: &Frame, spans: &[f64], plan: &Plan, context: &Context) -> Result<Vec<Score>> {
        if !matches!(plan, Plan::LeaveOneOut) {
            return assess_by_refitting(self, frame, spans, &plan.split(frame, context)?, context);
        }
        let (sites, progress) =
            (Arc::new(Sites::new(predictor(frame)?)), context.task("choosing the span", spans.len()));
        let score = |&span: &f64| {
            progress.tick()?;
            let fit = self.fit_sorted(sites.clone(), frame, span, context)?;
            Ok(press(frame.y()?, &fit.fitted, &fit.leverages))
        };
        spans.iter().map(score).collect()
    }
}

impl Fit for LoessFit {
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn predict(&self, frame: &Frame, context: &Context) -> Result<Matrix> {
        Ok(one_column(
            self.sites
                .predict(&self.totals, self.shape, predictor(frame)?, false, context)?
                .iter()
                .map(|local| local.value)
                .collect(),
        ))
    }

    fn fitted(&self) -> Option<&[f64]> {
        Some(&self.fitted)
    }

    fn prediction_errors(&self, frame: &Frame, context: &Context) -> Result<Vec<f64>> {
        let local = self.sites.predict(&self.totals, self.shape, predictor(frame)?, true, context)?;
        Ok(local.iter().map(|local| (local.variance * self.quality.dispersion()).sqrt()).collect())
    }

    fn quality(&self) -> Option<Quality> {
        Some(self.quality)
    }

    fn smoother(&self, frame: &Frame, context: &Context) -> Result<Matrix> {
        let mut matrix = memory::zeros(frame.rows, frame.rows)?;
        for (mut row, &x) in matrix.column_iter_mut().zip(predictor(frame)?.iter()) {
            context.check()?;
            let influence = self.sites.influence(&self.totals, self.shape, x);
            row.iter_mut().zip(&self.sites.of_row).for_each(|(entry, &site)| *entry = influence[site as usize]);
        }
        Ok(crate::stats::linalg::transpose(matrix.as_view()))
    }
}

/// Least squares on B-splines. The setting is the number of coefficients: interior knots + degree + 1.
pub struct Spline {
    pub terms: Terms,
    pub degree: usize,
    pub knots: Option<Vec<f64>>,
}

const MOST_DF: usize = 200;

impl Spline {
    fn fit_with(&self, frame: &Frame, df: f64, context: &Context) -> Result<LinearFit> {
        let (mut frame, df) = (frame.clone(), self.knots.is_none().then_some(df as usize - 1));
        frame.variables[0].transform = Transform::Basis(Box::new(bspline::Options {
            degree: self.degree,
            df,
            knots: self.knots.clone(),
            boundary: None,
            intercept: false,
        }));
        LinearFit::new(&self.terms, &frame, context)
    }

    /// The most coefficients that the distinct values can support.
    fn room(frame: &Frame) -> usize {
        predictor(frame).map_or(0, |x| describe::distinct(x).len()).min(frame.rows - 1)
    }
}

impl Tunable for Spline {
    fn setting(&self) -> &'static str {
        "df"
    }

    fn larger_is_simpler(&self) -> bool {
        false
    }

    fn candidates(&self, frame: &Frame, _: &Context) -> Result<Vec<f64>> {
        let least = (self.degree + 1).max(2);
        Ok(match &self.knots {
            Some(knots) => vec![(knots.len() + self.degree + 1) as f64],
            None => (least..=Spline::room(frame).clamp(least, 20)).map(|df| df as f64).collect(),
        })
    }

    fn widened(&self, frame: &Frame, tried: &[f64]) -> Vec<f64> {
        let room = Spline::room(frame).min(MOST_DF) as f64;
        (1..=5)
            .map(|step| (tried[tried.len() - 1] * 1.15f64.powi(step)).round())
            .filter(|df| *df <= room && *df > tried[tried.len() - 1])
            .collect()
    }

    fn fit_at(&self, frame: &Frame, df: f64, _: &[f64], context: &Context) -> Result<Arc<dyn Fit>> {
        predictor(frame)?;
        if df > Spline::room(frame) as f64 {
            bail!("df = {df} needs more distinct values of `{}`, and more rows, than there are", frame.variables[0].name; "these data allow a df of {} at most", Spline::room(frame));
        }
        Ok(Arc::new(self.fit_with(frame, df, context)?))
    }

    fn assess(&self, frame: &Frame, dfs: &[f64], plan: &Plan, context: &Context) -> Result<Vec<Score>> {
        if !matches!(plan, Plan::LeaveOneOut) {
            return assess_by_refitting(self, frame, dfs, &plan.split(frame, context)?, context);
        }
        let (room, progress) = (Spline::room(frame) as f64, context.task("choosing df", dfs.len()));
        let score = |&df: &f64| {
            progress.tick()?;
            if df > room {
                return Ok(Score { error: f64::INFINITY, se: f64::NAN });
            }
            let fit = self.fit_with(frame, df, &context.part())?;
            Ok(press(frame.y()?, fit.predict(frame, context)?.as_slice(), &fit.leverages(frame)?))
        };
        dfs.iter().map(score).collect()
    }
}
