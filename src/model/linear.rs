//! The linear model: least squares, with weights or known errors.

use super::{Adjustable, Encoding, Fit, Fitted, Frame, Quality, Recipe, Scorer, Terms, one_column};
use crate::data::{Names, Text};
use crate::error::{Result, bail};
use crate::stats::Context;
use crate::stats::evidence::Comparison;
use crate::stats::linalg::{self, Matrix, Operand, qr};
use crate::stats::regression::least_squares::{self, LeastSquares};
use std::sync::Arc;

pub struct Linear(pub Terms);

pub struct LinearFit {
    pub encoding: Encoding,
    pub solution: LeastSquares,
    pub quality: Quality,
}

/// The design with the response as its last column, compressed.
pub fn compress(encoding: &Encoding, frame: &Frame, context: &Context) -> Result<Matrix> {
    let design = encoding.design(frame)?;
    Ok(qr::compress(&[&design.columns()[..], &[frame.y()?]].concat(), frame.row_scales().as_deref(), context)?)
}

pub fn require_enough_rows(encoding: &Encoding, rank: usize, rows: usize) -> Result<()> {
    if encoding.names.len() > rows && rank >= rows {
        bail!("the model has more coefficients ({}) than rows ({rows}), so many fits are perfect", encoding.names.len();
            "use `lasso`, `ridge` or `pls`, or choose a few predictors with `subsets(..., method = \"forward\")`");
    }
    Ok(())
}

/// The columns that depend on earlier ones.
pub fn dependent_columns(names: &Names, coef: &[f64]) -> Vec<Text> {
    names.iter().zip(coef).filter(|(_, coef)| coef.is_nan()).map(|(name, _)| name.clone()).collect()
}

impl LinearFit {
    pub fn new(terms: &Terms, frame: &Frame, context: &Context) -> Result<LinearFit> {
        let encoding = Encoding::learn(frame, terms)?;
        let solution =
            least_squares::solve(&compress(&encoding, frame, context)?, &(0..encoding.names.len()).collect::<Vec<_>>());
        require_enough_rows(&encoding, solution.rank(), frame.rows)?;
        let quality = Quality::gaussian(frame, solution.rank() as f64, solution.rss);
        Ok(LinearFit { encoding, solution, quality })
    }

    /// This model beside its null: the intercept and any covariates.
    pub fn comparison(&self) -> Comparison {
        Comparison::of(&self.solution, self.encoding.null_columns(), self.quality.n)
    }

    /// The diagonal of the smoother matrix.
    pub fn leverages(&self, frame: &Frame) -> Result<Vec<f64>> {
        let mut leverages = self.solution.leverages(&self.encoding.design(frame)?.columns(), frame.rows);
        leverages
            .iter_mut()
            .zip(frame.row_scales().unwrap_or_default())
            .for_each(|(leverage, scale)| *leverage *= scale * scale);
        Ok(leverages)
    }
}

impl Recipe for Linear {
    fn fit(&self, frame: &Frame, context: &Context) -> Result<Fitted> {
        LinearFit::new(&self.0, frame, context).map(Fitted::new)
    }

    /// Leaving a row out stretches its residual by 1/(1 − leverage), as long as the knots stay put.
    fn leave_one_out(&self, fit: &dyn Fit, frame: &Frame) -> Option<Matrix> {
        use super::frame::Transform;
        let keeps_its_span = |transform: &Transform| match transform {
            Transform::None => true,
            Transform::Scale => self.0.intercept && self.0.list.iter().all(|term| term.parts.len() == 1),
            _ => false,
        };
        if !frame.variables.iter().all(|variable| keeps_its_span(&variable.transform)) {
            return None;
        }
        let (leverages, fitted) =
            (fit.downcast::<LinearFit>()?.leverages(frame).ok()?, fit.predict(frame, &Context::default()).ok()?);
        let held_out = |((y, fitted), leverage): ((&f64, &f64), &f64)| {
            (*leverage < 1.0 - 1e-7).then(|| y - (y - fitted) / (1.0 - leverage))
        };
        frame.y().ok()?.iter().zip(&fitted).zip(&leverages).map(held_out).collect::<Option<_>>().map(one_column)
    }

    fn adjustable(&self) -> Option<&dyn Adjustable> {
        Some(self)
    }
}

impl Adjustable for Linear {
    fn terms(&self) -> &Terms {
        &self.0
    }

    fn with_terms(&self, terms: Terms) -> Arc<dyn Recipe> {
        Arc::new(Linear(terms))
    }

    /// The rows are compressed once; every smaller model is then a problem in p dimensions.
    fn scorer<'a>(&'a self, frame: &'a Frame, context: &Context) -> Result<Scorer<'a>> {
        let encoding = Encoding::learn(frame, &self.0)?;
        let compressed = compress(&encoding, frame, context)?;
        Ok(Box::new(move |terms, _| {
            let mut spans = self.0.list.iter().zip(&encoding.spans);
            let own = terms
                .list
                .iter()
                .filter_map(|term| spans.find(|(known, _)| *known == term))
                .flat_map(|(_, span)| span.clone());
            let solution =
                least_squares::solve(&compressed, &(0..usize::from(terms.intercept)).chain(own).collect::<Vec<_>>());
            Ok(Quality::gaussian(frame, solution.rank() as f64, solution.rss))
        }))
    }
}

impl Fit for LinearFit {
    fn terms(&self) -> &Terms {
        &self.encoding.terms
    }

    fn predict(&self, frame: &Frame, _: &Context) -> Result<Matrix> {
        Ok(one_column(linalg::combine(frame.rows, &self.encoding.design(frame)?.columns(), &self.solution.coef)))
    }

    fn prediction_errors(&self, frame: &Frame, _: &Context) -> Result<Vec<f64>> {
        let variances = self.solution.leverages(&self.encoding.design(frame)?.columns(), frame.rows);
        Ok(variances.iter().map(|variance| (variance * self.quality.dispersion()).sqrt()).collect())
    }

    fn quality(&self) -> Option<Quality> {
        Some(self.quality)
    }

    fn coefficients(&self) -> Option<(&Names, Matrix)> {
        Some((&self.encoding.names, one_column(self.solution.coef.clone())))
    }

    fn covariance(&self) -> Option<Matrix> {
        Some(self.solution.unscaled_covariance() * self.quality.dispersion())
    }

    fn encoding(&self) -> Option<&Encoding> {
        Some(&self.encoding)
    }

    fn smoother(&self, frame: &Frame, context: &Context) -> Result<Matrix> {
        let basis = self.solution.whitened(
            &self.encoding.design(frame)?.columns(),
            0..frame.rows,
            &linalg::invert_upper(&self.solution.r),
        );
        let mut smoother = linalg::product_by((&basis).into(), Operand::from(&basis).t(), context)?;
        smoother
            .column_iter_mut()
            .zip(frame.row_scales().unwrap_or_default())
            .for_each(|(mut column, scale)| column *= scale * scale);
        Ok(smoother)
    }
}
