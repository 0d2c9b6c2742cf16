//! `glm`.

use super::{Model, View, families, lm, mixed, summary};
use crate::builtins::formula;
use crate::error::{Result, bail, listed};
use crate::formula::Frame;
use crate::lang::{Builtin, Call, Derivation, Fields, Value, declare};
use crate::models::glm::{Generalised, GeneralisedFit, Solution};
use crate::numeric::family::{Family, Link, Outcome};
use crate::numeric::{describe, linalg};
use crate::render::Block;
use crate::runtime::Context;
use crate::table::{Column, Matrix, Table};

pub const BUILTINS: &[Builtin] = &[declare(
    "glm(formula, d?, family?, link?, weights?, kinship?)",
    "A generalised linear model: family \"binomial\", \"multinomial\", \"poisson\", \"negbin\", \"gamma\", \
     \"quasipoisson\", \"quasibinomial\" or \"gaussian\". By default the response decides. With two classes, the \
     second is the event; `cbind(successes, failures)` gives counts of trials. `link` is \"logit\", \"probit\", \
     \"cloglog\", \"log\", \"identity\" or \"inverse\". The formula may hold `offset(log(t))`, and random terms as in \
     `lm`.",
    "logistic LogisticRegression multinom logit probit glmer glmmTMB negbin",
    "glm(Species ~ Sepal.Length, dataset(\"iris\"))",
    glm,
)];

struct GeneralisedView;

/// The `family` and `link` options.
fn family(call: &Call, frame: &Frame) -> Result<Family> {
    let usual = match call.has("family") {
        true => call.choice("family", &Family::NAMED)?,
        false if frame.has_two_counts() => Family::BINOMIAL,
        false => frame.natural_family(),
    };
    if !call.has("link") {
        return Ok(usual);
    }
    let link = call.choice("link", &Link::NAMED)?;
    let is_possible = match usual.outcome {
        Outcome::Multinomial => link == Link::Logit,
        Outcome::Binomial => link != Link::Inverse,
        _ => !link.is_for_probabilities(),
    };
    if !is_possible {
        return Err(call.fault("link", format!("the {} family does not take the {} link", usual.name(), link.name())));
    }
    Ok(Family { link, ..usual })
}

fn glm(call: &mut Call) -> Result<Value> {
    let mut specification = formula::specify_in_full(call)?;
    let family = family(call, &specification.frame)?;
    if family == Family::GAUSSIAN {
        return lm::fit(call, specification);
    }
    if family.is_binomial() && specification.frame.has_two_counts() {
        specification.frame = specification.frame.with_trials()?;
    }
    if mixed::is_asked_for(call, &specification)? {
        return mixed::fit(call, specification, family);
    }
    if specification.terms.list.is_empty() && !specification.terms.intercept {
        bail!("the formula leaves nothing to fit");
    }
    let recipe = Generalised { terms: specification.terms.clone(), family };
    Model::fit(call, specification, recipe, &GeneralisedView).map(Value::object)
}

/// The predictors that move the linear predictor most, which are the ones that run away under separation.
fn separators(model: &Model, context: &Context) -> Result<String> {
    let design = lm::design_matrix(model, context)?;
    let coef = model.any_fit().coefficients().map(|(_, coef)| coef).unwrap_or_default();
    let sizes: Vec<f64> = coef.row_iter().filter(|row| !row[0].is_nan()).map(|row| row.amax()).collect();
    let swings: Vec<f64> = design
        .columns()
        .iter()
        .zip(sizes)
        .map(|(x, size)| size * (describe::range(x).1 - describe::range(x).0))
        .collect();
    let strongest = describe::range(&swings).1;
    let names = design.colnames_or("");
    Ok(listed(
        &(0..swings.len()).filter(|&j| swings[j] >= 0.25 * strongest).map(|j| names[j].clone()).collect::<Vec<_>>(),
        5,
    ))
}

impl View for GeneralisedView {
    fn fields(&self, model: &Model, fields: &mut Fields) {
        let Ok(fit) = model.fit_as::<GeneralisedFit>() else { return };
        fields.add("separated", || fit.separated);
        families::offer(fields, model.any_fit().family());
        if model.any_fit().family().has_dispersion() {
            fields.try_add("dispersion", |_| Ok(model.any_fit().require_likelihood()?.dispersion()));
        }
    }

    fn summary(&self, model: &Model, context: &Context) -> Result<Vec<Block>> {
        let family = model.any_fit().family();
        let is_separated = model.fit_as::<GeneralisedFit>()?.separated;
        let mut blocks = vec![summary::title(&format!("{} regression", families::title(family)), model)];
        blocks.extend(families::coefficients(model, !is_separated, context)?);
        blocks.push(Block::Text(format!("{} {}", families::meaning(model), summary::closeness(model, context)?)));
        if is_separated {
            blocks.push(summary::separation(&separators(model, context)?));
        } else {
            let dispersion = model.any_fit().require_likelihood()?.dispersion();
            blocks.extend(families::spread(family, dispersion).or(families::overdispersion(model)?).map(Block::Text));
        }
        Ok(blocks)
    }

    fn plots(&self, model: &Model) -> (Vec<&'static str>, usize) {
        families::plots(model)
    }

    fn derivation(&self, model: &Model, call: &mut Call) -> Result<Derivation> {
        let history = |deviances: Vec<f64>| {
            Table::of([
                ("iteration", Column::numbers_from((0..deviances.len()).map(|i| i as f64))),
                ("deviance", deviances.into()),
            ])
        };
        let derivation = match &model.fit_as::<GeneralisedFit>()?.solution {
            Solution::Single(fit) => {
                let first = describe::present(&fit.trace[0].0);
                let last = describe::present(&fit.coef);
                let family = model.any_fit().family();
                let is_plain = family.is_canonical() && !family.is_quasi && model.frame.weights.is_none();
                let is_plain = is_plain && model.any_fit().terms().offsets.is_empty();
                Derivation::new(if is_plain { "glm" } else { "glm_scoring" })
                    .with("_event", families::event(model))
                    .with("start", first)
                    .with("final", last)
                    .with("history", history(fit.trace.iter().map(|(_, deviance)| *deviance).collect()))
            }
            Solution::Classes(fit) => {
                let kept: Vec<Vec<f64>> = linalg::columns(&fit.coef).into_iter().map(describe::present).collect();
                Derivation::new("multinomial")
                    .with("final", Matrix::from(linalg::from_columns(fit.rank, &kept)))
                    .with("history", history(fit.trace.clone()))
            }
        };
        lm::with_data(derivation, model, call)
    }
}
