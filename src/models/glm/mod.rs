//! Generalised linear models.

pub mod multinomial;
pub mod negative_binomial;
pub mod newton;
mod pilot;
mod submodels;

use super::lm::require_enough_rows;
use super::response_scale::ResponseScale;
use super::{Adjustable, Coefficients, Fit, Fitted, Likelihood, Recipe, StandardErrors, Uncertainty, one_column};
use super::{Scorer, Screen};
use crate::error::{Result, bail};
use crate::formula::{Encoding, Frame, Terms};
use crate::numeric::family::{Family, Outcome};
use crate::numeric::linalg::Matrix;
use crate::runtime::Context;
use crate::table::Names;
use multinomial::Multinomial;
use newton::{Glm, Observed};
use std::sync::Arc;
use submodels::Submodels;

pub struct Generalised {
    pub terms: Terms,
    pub family: Family,
}

pub enum Solution {
    Single(Glm),
    Classes(Multinomial),
}

pub struct GeneralisedFit {
    pub encoding: Encoding,
    pub solution: Solution,
    pub separated: bool,
    scale: ResponseScale,
    likelihood: Likelihood,
}

/// The dispersion, as the mean square of Pearson's residuals.
pub fn pearson_dispersion(frame: &Frame, y: &[f64], means: &[f64], family: Family, df_resid: f64) -> f64 {
    let square = |row: usize| {
        let variance = family.variance(means[row]);
        if variance > 0.0 { frame.weight(row) * (y[row] - means[row]).powi(2) / variance } else { 0.0 }
    };
    if df_resid > 0.0 { (0..frame.rows).map(square).sum::<f64>() / df_resid } else { f64::NAN }
}

impl GeneralisedFit {
    pub fn new(recipe: &Generalised, frame: &Frame, context: &Context) -> Result<GeneralisedFit> {
        let encoding = Encoding::learn(frame, &recipe.terms)?;
        require_enough_rows(&encoding, frame.rows, frame.rows)?;
        if recipe.family == Family::MULTINOMIAL {
            return GeneralisedFit::of_classes(encoding, frame, context);
        }
        let design = encoding.sparse_design(frame, context)?;
        let x = design.predictors();
        let y = frame.response_for(recipe.family)?;
        let offset = recipe.terms.offset(frame)?;
        let weights = frame.weights.as_ref().map(|weights| &weights[..]);
        let observed = Observed { y: &y, weights, offset: offset.as_deref(), family: recipe.family };
        let (fit, family) = match recipe.family.theta() {
            Some(_) => negative_binomial::solve(&x, observed, context)?,
            None => (newton::solve(&x, observed, None, context)?, recipe.family),
        };

        let rank = fit.coef.iter().filter(|coef| !coef.is_nan()).count() as f64;
        // As in R, the gamma's likelihood takes the mean deviance for its dispersion, and its tests take Pearson's.
        let dispersion = match family.outcome {
            Outcome::Gaussian => fit.deviance / frame.rows as f64,
            Outcome::Gamma => fit.deviance / (0..frame.rows).map(|row| frame.weight(row)).sum::<f64>(),
            _ => 1.0,
        };
        let loglik = frame.saturated_loglik(&y, family, dispersion) - fit.deviance / (2.0 * dispersion);
        let mut likelihood = Likelihood::of_counts(frame, rank, fit.deviance, loglik);
        likelihood.observations = frame.observations(family);
        likelihood.variance_parameters = usize::from(family.theta().is_some());
        if family.has_dispersion() {
            let mut means = x.combine(&fit.coef);
            recipe.terms.add_offset(frame, 1.0, &mut means)?;
            means.iter_mut().for_each(|eta| *eta = family.mean(*eta));
            likelihood.estimates_scale = true;
            likelihood.pearson = Some(pearson_dispersion(frame, &y, &means, family, likelihood.df_resid()));
        }
        let scale = ResponseScale::new(family, frame);
        Ok(GeneralisedFit { encoding, separated: fit.separated, solution: Solution::Single(fit), scale, likelihood })
    }

    fn of_classes(encoding: Encoding, frame: &Frame, context: &Context) -> Result<GeneralisedFit> {
        if frame.weights.is_some() || !encoding.terms.offsets.is_empty() {
            bail!("the multinomial family takes no weights or offsets");
        }
        let (classes, levels) = frame.classes()?;
        let fit = multinomial::fit(&encoding.design(frame, context)?.columns(), &classes, levels.len(), context)?;
        let df = (fit.rank * (levels.len() - 1)) as f64;
        let likelihood = Likelihood::of_counts(frame, df, fit.deviance, -fit.deviance / 2.0);
        let scale = ResponseScale::new(Family::MULTINOMIAL, frame);
        Ok(GeneralisedFit { encoding, separated: fit.separated, solution: Solution::Classes(fit), scale, likelihood })
    }
}

impl Recipe for Generalised {
    fn fit(&self, frame: &Frame, context: &Context) -> Result<Fitted> {
        GeneralisedFit::new(self, frame, context).map(Fitted::new)
    }

    fn adjustable(&self) -> Option<&dyn Adjustable> {
        Some(self)
    }
}

impl Adjustable for Generalised {
    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn with_terms(&self, terms: Terms) -> Arc<dyn Recipe> {
        Arc::new(Generalised { terms, family: self.family })
    }

    fn scorer<'a>(&'a self, frame: &'a Frame, context: &Context) -> Result<Scorer<'a>> {
        let submodels = Submodels::new(self, frame, context)?;
        Ok(Box::new(move |terms, context| {
            let quick = submodels.as_ref().map_or(Ok(None), |submodels| submodels.likelihood(terms, context))?;
            quick.map_or_else(|| self.with_terms(terms.clone()).fit(frame, context)?.fit.require_likelihood(), Ok)
        }))
    }

    fn screen<'a>(&'a self, frame: &'a Frame, context: &Context) -> Result<Screen<'a>> {
        let submodels = Submodels::new(self, frame, context)?;
        Ok(Box::new(move |terms, context| submodels.as_ref().map_or(Ok(None), |all| all.changes(terms, context))))
    }
}

impl GeneralisedFit {
    pub fn coef(&self) -> Matrix {
        match &self.solution {
            Solution::Single(fit) => one_column(fit.coef.clone()),
            Solution::Classes(fit) => fit.coef.clone(),
        }
    }
}

impl Fit for GeneralisedFit {
    fn terms(&self) -> &Terms {
        &self.encoding.terms
    }

    fn family(&self) -> Family {
        self.scale.family
    }

    fn predict(&self, frame: &Frame, context: &Context) -> Result<Matrix> {
        let eta = self.encoding.linear_predictors(frame, &self.coef(), context)?;
        Ok(self.scale.predict(if self.scale.family == Family::MULTINOMIAL { eta.insert_column(0, 0.0) } else { eta }))
    }

    fn likelihood(&self) -> Option<Likelihood> {
        Some(self.likelihood)
    }

    fn as_coefficients(&self) -> Option<&dyn Coefficients> {
        Some(self)
    }

    fn as_uncertainty(&self) -> Option<&dyn Uncertainty> {
        Some(self)
    }

    fn as_standard_errors(&self) -> Option<&dyn StandardErrors> {
        Some(self)
    }
}

impl Coefficients for GeneralisedFit {
    fn coefficients(&self) -> (&Names, Matrix) {
        (&self.encoding.names, self.coef())
    }
}

impl Uncertainty for GeneralisedFit {
    fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    fn covariance(&self, _: &Context) -> Result<Matrix> {
        let size = self.coef().len();
        Ok(match &self.solution {
            _ if self.separated => Matrix::from_element(size, size, f64::NAN),
            Solution::Single(fit) => fit.weighted.unscaled_covariance() * self.likelihood.dispersion(),
            Solution::Classes(fit) => fit.covariance.clone(),
        })
    }
}

impl StandardErrors for GeneralisedFit {
    fn prediction_errors(&self, frame: &Frame, context: &Context) -> Result<Vec<f64>> {
        let (Solution::Single(fit), false) = (&self.solution, self.separated) else {
            bail!("standard errors of predictions need a fit without separation, and not a multinomial one");
        };
        let variances = self.encoding.sparse_design(frame, context)?.predictors().leverages(&fit.weighted, context)?;
        let eta = self.encoding.linear_predictors(frame, &self.coef(), context)?;
        Ok(self.scale.errors(eta.as_slice(), &variances, self.likelihood.dispersion()))
    }
}
