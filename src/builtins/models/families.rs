//! How each family and link is put into words, and which checks suit it.

use super::{Model, summary};
use crate::error::Result;
use crate::lang::Fields;
use crate::models::glm::negative_binomial::LARGEST_THETA;
use crate::numeric::distribution::Distribution;
use crate::numeric::family::{Family, Link, Outcome};
use crate::render::Block;
use crate::runtime::Context;
use crate::table::number::brief;

pub fn offer(fields: &mut Fields, family: Family) {
    fields.add("family", || family.name());
    fields.add("link", || family.link.name());
    if let Some(theta) = family.theta() {
        fields.add("theta", || theta);
    }
}

/// What goes before "regression" or "mixed model".
pub fn title(family: Family) -> &'static str {
    match (family.outcome, family.link) {
        (Outcome::Binomial, _) if family.is_quasi => "Quasi-binomial",
        (Outcome::Poisson, _) if family.is_quasi => "Quasi-Poisson",
        (Outcome::Binomial, Link::Logit) => "Logistic",
        (Outcome::Binomial, Link::Probit) => "Probit",
        (Outcome::Binomial, _) => "Binomial",
        (Outcome::Poisson, _) => "Poisson",
        (Outcome::NegativeBinomial { .. }, _) => "Negative binomial",
        (Outcome::Gamma, _) => "Gamma",
        (Outcome::Multinomial, _) => "Multinomial",
        (Outcome::Gaussian, Link::Identity) => "Linear",
        (Outcome::Gaussian, _) => "Gaussian",
    }
}

/// What e to the power of a coefficient is, where it means something.
pub fn ratio_name(family: Family) -> Option<&'static str> {
    match (family.link, family.outcome) {
        (Link::Logit, Outcome::Binomial) => Some("odds ratio"),
        (Link::Cloglog, _) => Some("hazard ratio"),
        (Link::Log, Outcome::Binomial) => Some("risk ratio"),
        (Link::Log, Outcome::Poisson | Outcome::NegativeBinomial { .. }) => Some("rate ratio"),
        (Link::Log, _) => Some("ratio"),
        _ => None,
    }
}

/// The table of estimates, with their ratios if they `are_finite`.
pub fn coefficients(model: &Model, are_finite: bool, context: &Context) -> Result<Vec<Block>> {
    let estimates = model.require_estimates(context)?;
    let ratios = || estimates.coef.iter().map(|coef| coef.exp()).collect();
    let name = ratio_name(model.any_fit().family()).filter(|_| are_finite);
    Ok(summary::coefficients_beside(&estimates, name.map(|name| (name, ratios()))))
}

pub fn meaning(model: &Model) -> String {
    let family = model.any_fit().family();
    let classes = model.frame.class_factor();
    let event = event(model);
    let mean = match family.outcome {
        Outcome::Binomial => format!("the probability of {event}"),
        Outcome::Poisson | Outcome::NegativeBinomial { .. } => "the mean count".into(),
        _ => "the mean".into(),
    };
    let scale = match (family.link, classes) {
        (_, Some(classes)) if family == Family::MULTINOMIAL => {
            format!("each class's log odds against {}", classes.levels[0])
        }
        (Link::Logit, _) => format!("the log odds of {event}"),
        (Link::Cloglog, _) => format!("the complementary log-log of {mean}"),
        (Link::Identity, _) => mean,
        (link, _) => format!("the {} of {mean}", link.name()),
    };
    format!("The estimates are changes in {scale}.")
}

/// What a family that estimates its own spread found.
pub fn spread(family: Family, dispersion: f64) -> Option<String> {
    Some(match family.outcome {
        Outcome::NegativeBinomial { theta } if theta > LARGEST_THETA / 100.0 => {
            "θ has no finite estimate: the counts vary no more than Poisson counts, and this is the Poisson fit.".into()
        }
        Outcome::NegativeBinomial { theta } => {
            format!("θ = {}: a count of mean μ has variance μ + μ²/θ.", brief(theta))
        }
        Outcome::Gamma => format!("The noise has a coefficient of variation of {}.", brief(dispersion.sqrt())),
        Outcome::Gaussian => format!("The noise has σ = {}.", brief(dispersion.sqrt())),
        _ if family.is_quasi => {
            let plain = if family.is_binomial() { "binomial" } else { "Poisson" };
            format!("The variance is {} times the {plain}'s, and the errors allow for that.", brief(dispersion))
        }
        _ => return None,
    })
}

/// Counts that vary more than a family of fixed spread allows.
pub fn overdispersion(model: &Model) -> Result<Option<String>> {
    let family = model.any_fit().family();
    let remedy = match family.outcome {
        Outcome::Poisson => "\"negbin\" or \"quasipoisson\"",
        Outcome::Binomial if !model.frame.is_binary(family) => "\"quasibinomial\"",
        _ => return Ok(None),
    };
    let likelihood = model.any_fit().require_likelihood()?;
    let df = likelihood.df_resid();
    let is_high = df > 0.0
        && likelihood.deviance > 1.5 * df
        && Distribution::chi_squared(df).survival(likelihood.deviance) < 0.01;
    Ok(is_high.then(|| {
        format!(
            "The deviance is well above its degrees of freedom: the counts vary more than this family allows, so these \
             errors are too small. Try family = {remedy}."
        )
    }))
}

/// The kinds of panel that suit the response, and how many are drawn by default.
pub fn plots(model: &Model) -> (Vec<&'static str>, usize) {
    let family = model.any_fit().family();
    if family == Family::MULTINOMIAL || model.frame.is_binary(family) {
        (vec!["fit", "confusion"], 2)
    } else {
        (vec!["fit", "residuals", "quantiles", "spread"], 4)
    }
}

/// What a binomial model gives the probability of.
pub fn event(model: &Model) -> &str {
    let unnamed = if model.frame.is_binary(model.any_fit().family()) { "a 1" } else { "a success" };
    model.frame.class_factor().map_or(unnamed, |classes| &classes.levels[1])
}
