//! `evidence`: the Bayes factor of a linear model, and how it is put to the user.

use super::qtl::{QtlView, tested_and_held};
use super::{Model, linear};
use crate::data::Table;
use crate::data::number::{self, brief, from_log10};
use crate::error::{Result, bail, counted, listed};
use crate::interp::{Builtin, Call, Derivation, Fields, Numbers, Object, Value, declare};
use crate::model::inference;
use crate::model::linear::LinearFit;
use crate::output::{Block, Grid};
use crate::plot::{Figure, Layer, Mark, Panel, colour};
use crate::stats::evidence::{self, Comparison, Noise, Prior};
use crate::stats::{Context, describe};
use std::any::Any;

pub const BUILTINS: &[Builtin] = &[declare(
    "evidence(m, other?, prior = 0.5, sigma?, width_a?, width_b?, width_c?)",
    "The Bayes factor of a QTL or linear model against its null, or against `other`, as data fit times Occam factor. `sigma` is a number, \"ml\", or left out to integrate over it. `width_b` is each effect's prior width; `width_a` and `width_c` are the intercepts'. Fields: log10_bf, log10_fit, log10_occam, probability.",
    "BayesFactor lmBF bayes",
    "d = dataset(\"song\")\nevidence(qtl(d.freq, d.geno))",
    evidence,
)];

/// One model against its null.
#[derive(Clone)]
struct Side {
    model: Model,
    comparison: Comparison,
    prior: Prior,
    found: evidence::Evidence,
}

#[derive(Clone)]
pub struct Evidence {
    first: Side,
    /// What the first is weighed against, if not its null.
    second: Option<Side>,
    noise: Noise,
    prior_probability: f64,
}

fn positive(call: &Call, name: &str) -> Result<Option<Numbers>> {
    match call.optional::<Numbers>(name)? {
        Some(values) if values.is_empty() || !values.iter().all(|x| *x > 0.0 && x.is_finite()) => {
            Err(call.mismatch(name, "above 0"))
        }
        values => Ok(values),
    }
}

fn side(call: &Call, name: &str, noise: Noise) -> Result<Side> {
    let model = Model::argument(call, name)?;
    let Some(fit) = model.any_fit().downcast::<LinearFit>().filter(|fit| fit.encoding.terms.intercept) else {
        bail!("`evidence` needs a model from `qtl`, `lm` or `spline`, with an intercept"; "compare other models by their `aic`, or by `cv`");
    };
    let comparison = fit.comparison();
    if comparison.k == 0 && !call.has("other") {
        bail!("this model is the null model itself: it has no effect to weigh");
    }
    let widths = match positive(call, "width_b")?.as_deref().map(Vec::as_slice) {
        None => None,
        Some(&[width]) => Some(vec![width; comparison.k]),
        Some(widths) if widths.len() == comparison.k => Some(widths.to_vec()),
        Some(widths) => {
            bail!("`width_b` has {} values, but the model has {}", widths.len(), counted(comparison.k, "effect"))
        }
    };
    let [with, without] =
        ["width_a", "width_c"].map(|name| positive(call, name).and_then(|_| call.optional::<f64>(name)));
    let prior = Prior { widths, ln_intercept_ratio: with?.zip(without?).map_or(0.0, |(a, c)| a.ln() - c.ln()) };
    Ok(Side { found: comparison.evidence(noise, &prior)?, model, comparison, prior })
}

fn evidence(call: &mut Call) -> Result<Value> {
    let has_known_errors = Model::argument(call, "m")?.frame.sigma.is_some();
    let noise = match call.value("sigma") {
        Value::Nothing if has_known_errors => Noise::Known(1.0),
        Value::Nothing => Noise::Integrated,
        _ if has_known_errors => bail!("this model was fitted with its `sigma` known, so leave `sigma` out here"),
        Value::Text(_) => call.choice("sigma", &[("ml", Noise::MaximumLikelihood)])?,
        _ => positive(call, "sigma").and_then(|_| call.get("sigma")).map(Noise::Known)?,
    };
    let prior_probability: f64 = call.get("prior")?;
    if prior_probability <= 0.0 || prior_probability >= 1.0 {
        return Err(call.mismatch("prior", "a probability between 0 and 1"));
    }
    let (first, second) = (side(call, "m", noise)?, call.has("other").then(|| side(call, "other", noise)).transpose()?);
    if let Some(second) = &second {
        inference::require_same_data(&first.model.frame, &second.model.frame)?;
        let [a, b] = [&first, second].map(|side| {
            (side.model.any_fit(), &*side.model.frame, side.model.own_fit::<LinearFit>().encoding.null_columns())
        });
        if first.comparison.q != second.comparison.q || !inference::lies_within(a, b, &call.interp.context)? {
            bail!("the two models have different covariates, so they do not share one null"; "give both the same `covariates`");
        }
    }
    Ok(Value::object(Evidence { first, second, noise, prior_probability }))
}

/// Jeffreys' grades, by the size of log10 of the Bayes factor.
pub fn strength(log10_bf: f64) -> &'static str {
    match log10_bf.abs() {
        ..0.5 => "weak",
        ..1.0 => "moderate",
        ..2.0 => "strong",
        _ => "decisive",
    }
}

pub fn probability_text(log10_odds: f64) -> String {
    match evidence::probability(log10_odds) {
        p if p > 0.9999 => "above 0.9999".into(),
        p if p < 0.0001 => "below 0.0001".into(),
        p => number::significant(p, if p > 0.99 { 4 } else { 3 }),
    }
}

impl Side {
    fn effects(&self) -> String {
        Some(listed(&tested_and_held(&self.model).0, 4)).filter(|names| !names.is_empty()).unwrap_or("no effect".into())
    }

    fn prior_text(&self) -> String {
        let (k, width) = (self.comparison.k, brief(self.found.ln_volume.exp()));
        match &self.prior.widths {
            Some(widths) => format!(
                "flat over a width of {}",
                listed(&widths.iter().map(|&width| brief(width)).collect::<Vec<_>>(), 6)
            ),
            None if k == 1 => format!(
                "flat over a width of {width}, which holds every effect that the variation in {} allows",
                self.model.frame.response.name
            ),
            None => format!(
                "flat over every set of {k} effects that the variation in {} allows",
                self.model.frame.response.name
            ),
        }
    }

    /// The smallest multiple of the prior's widths that still holds the estimates' uncertainty.
    fn narrowest(&self, noise: Noise) -> f64 {
        let Comparison { k, unit_errors, ln_root_det, .. } = &self.comparison;
        let unit = std::f64::consts::TAU.sqrt() * self.comparison.sigma(noise);
        match &self.prior.widths {
            Some(widths) => {
                widths.iter().zip(unit_errors).map(|(width, error)| unit * error / width).fold(0.0, f64::max)
            }
            None if *k == 0 => 0.0,
            None => unit * (-(ln_root_det + self.found.ln_volume) / *k as f64).exp(),
        }
    }
}

impl Evidence {
    fn difference(&self, part: impl Fn(&Side) -> f64) -> f64 {
        part(&self.first) - self.second.as_ref().map_or(0.0, part)
    }

    fn log10_fit(&self) -> f64 {
        self.difference(|side| side.found.log10_fit)
    }

    fn log10_occam(&self) -> f64 {
        self.difference(|side| side.found.log10_occam)
    }

    fn log10_bf(&self) -> f64 {
        self.log10_fit() + self.log10_occam()
    }

    fn log10_odds(&self) -> f64 {
        self.log10_bf() + (self.prior_probability / (1.0 - self.prior_probability)).log10()
    }

    /// With every prior width multiplied by 10^`log10_factor`; NaN where that is too narrow for the formula.
    fn log10_bf_at(&self, log10_factor: f64) -> f64 {
        let narrowest =
            [&self.first].into_iter().chain(&self.second).map(|side| side.narrowest(self.noise)).fold(0.0, f64::max);
        if log10_factor < narrowest.log10().min(0.0) {
            f64::NAN
        } else {
            self.log10_bf() - log10_factor * self.difference(|side| side.comparison.k as f64)
        }
    }

    /// What the first model claims, and what it is weighed against.
    fn claims(&self) -> (String, String) {
        let (tested, held) = tested_and_held(&self.first.model);
        let is_qtl = (self.first.model.view as &dyn Any).is::<QtlView>();
        match &self.second {
            Some(second) => {
                (format!("the model with {}", self.first.effects()), format!("the one with {}", second.effects()))
            }
            None if is_qtl => {
                let beyond = if held.is_empty() { String::new() } else { format!(", beyond {}", listed(&held, 3)) };
                (
                    format!("{} at {}{beyond}", if tested.len() == 1 { "a QTL" } else { "QTL" }, self.first.effects()),
                    "none".into(),
                )
            }
            None => (format!("an effect of {}", self.first.effects()), "none".into()),
        }
    }

    fn verdict(&self) -> String {
        let ((claim, rival), log10_bf, response) =
            (self.claims(), self.log10_bf(), &self.first.model.frame.response.name);
        let grade = strength(log10_bf);
        match (&self.second, log10_bf > 0.0) {
            (None, _) if grade == "weak" => {
                format!("The data do not settle whether {response} has {claim}: the evidence is weak either way.")
            }
            (Some(_), _) if grade == "weak" => {
                format!("The data do not choose between {claim} and {rival}: the evidence is weak either way.")
            }
            (None, true) => format!("There is {grade} evidence that {response} has {claim}."),
            (None, false) => format!("There is {grade} evidence against {response} having {claim}."),
            (Some(_), true) => format!("There is {grade} evidence for {claim}, over {rival}."),
            (Some(_), false) => format!("There is {grade} evidence against {claim}, and for {rival}."),
        }
    }

    fn sensitivity(&self) -> String {
        let moved = |log10_factor: f64| match self.log10_bf_at(log10_factor) {
            value if value.is_nan() => "would be too narrow for the estimate".into(),
            value => format!(
                "gives log₁₀ BF = {} ({}, {})",
                number::decimals(value, 2),
                strength(value),
                if value > 0.0 { "for" } else { "against" }
            ),
        };
        format!("A prior 10 times wider {}; one 10 times narrower {}.", moved(1.0), moved(-1.0))
    }
}

impl Object for Evidence {
    fn type_name(&self) -> &'static str {
        "evidence"
    }

    fn fields(&self, fields: &mut Fields) {
        fields.add("log10_bf", || self.log10_bf());
        fields.add("log10_fit", || self.log10_fit());
        fields.add("log10_occam", || self.log10_occam());
        fields.add("probability", || evidence::probability(self.log10_odds()));
        fields.add("prior", || self.prior_probability);
        fields.add("verdict", || self.verdict());
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let parts = [self.log10_fit(), self.log10_occam(), self.log10_bf()];
        let fit_meaning = if matches!(self.noise, Noise::Known(_)) {
            "the gain in likelihood"
        } else {
            "the gain in likelihood: the LOD"
        };
        let grid = Grid::default()
            .left("", ["  data fit", "× Occam factor", "= Bayes factor"])
            .right("factor", parts.map(from_log10))
            .right("log₁₀", parts.map(|part| number::decimals(part, 2)))
            .left(
                "",
                [
                    fit_meaning,
                    if self.second.is_some() {
                        "the ratio of what their parameters cost"
                    } else {
                        "the price of the extra parameters"
                    },
                    "how the data shift the odds",
                ],
            );
        let noise = match self.noise {
            Noise::Known(_) if self.first.model.frame.sigma.is_some() => "Each row's σ is known".into(),
            Noise::Known(sigma) => format!("σ is known to be {}", brief(sigma)),
            Noise::MaximumLikelihood => "Each model uses its own best σ".into(),
            Noise::Integrated => "σ is unknown, and integrated out".into(),
        };
        let ratio = self.first.prior.ln_intercept_ratio;
        let intercepts = if ratio == 0.0 {
            String::new()
        } else {
            format!(" The intercept's prior is {} times as wide as the null's.", brief(ratio.exp()))
        };
        let priors = match &self.second {
            None => format!("The prior on the effect is {}.", self.first.prior_text()),
            Some(second) => {
                format!("The first prior is {}; the second is {}.", self.first.prior_text(), second.prior_text())
            }
        };
        Ok(vec![
            Block::Answer(self.verdict()),
            Block::Grid(grid),
            Block::Text(format!(
                "From a prior probability of {}, the probability is now {}.",
                brief(self.prior_probability),
                probability_text(self.log10_odds())
            )),
            Block::Text(format!("{priors}{intercepts} {noise}. {}", self.sensitivity())),
        ])
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        crate::builtins::plots::chosen_panels(call, &["split", "sensitivity"], 2, |kind, _| {
            let (fit, total) = (self.log10_fit(), self.log10_bf());
            if kind == "split" {
                let steps = [(0.0, fit, colour::BLUE), (fit, total, colour::RED), (0.0, total, colour::GREEN)];
                let bar = |(&(from, to, colour), x): (&(f64, f64, _), f64)| {
                    Layer::from(Mark::Boxes(vec![[x - 0.33, from, x + 0.33, to]])).coloured(colour)
                };
                let figures = steps
                    .iter()
                    .zip([1.0, 2.0, 3.0])
                    .map(|((from, to, _), x)| (x, from.max(*to), number::decimals(to - from, 2).replace('-', "−")));
                let panel = Panel::new("", "log₁₀ of the factor").titled("The evidence and its parts").over_groups(&[
                    "data fit",
                    "Occam factor",
                    "Bayes factor",
                ]);
                return Ok(vec![
                    panel
                        .with(Layer::hline(0.0))
                        .with_all(steps.iter().zip([1.0, 2.0, 3.0]).map(bar))
                        .with(Layer::notes(figures)),
                ]);
            }
            let x = describe::linspace(-2.0, 3.0, 251);
            let curve = Layer::line(x.clone(), x.iter().map(|&x| self.log10_bf_at(x)).collect::<Vec<f64>>());
            let mut panel = Panel::new("prior width, relative to the one used", "log₁₀ Bayes factor")
                .titled("How much the prior matters");
            panel.x.ticks = Some((-2..=3).map(|power| (f64::from(power), format!("×{}", 10f64.powi(power)))).collect());
            Ok(vec![panel.with(Layer::hline(0.0)).with(curve).with(Layer::points(vec![0.0], vec![total]))])
        })
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        let alone = |side: &Side| Value::object(Evidence { first: side.clone(), second: None, ..*self });
        if let Some(second) = &self.second {
            return Ok(Derivation::new("evidence_ratio")
                .with("first", alone(&self.first))
                .with("second", alone(second))
                .with("names", Value::gather(vec![self.first.effects().into(), second.effects().into()])));
        }
        let Side { model, comparison, prior, .. } = &self.first;
        let (noise, sigma) = match self.noise {
            Noise::Known(sigma) => ("known", sigma),
            Noise::MaximumLikelihood => ("ml", f64::NAN),
            Noise::Integrated => ("integrated", f64::NAN),
        };
        Ok(linear::with_data(Derivation::new("evidence"), model)?
            .with("response", model.frame.response.name.clone())
            .with("is_qtl", (model.view as &dyn Any).is::<QtlView>())
            .with("q", comparison.q)
            .with("noise", noise)
            .with("_sigma", sigma)
            .with("widths", prior.widths.clone().unwrap_or_default())
            .with("intercept_ratio", prior.ln_intercept_ratio.exp()))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        let figures = [
            ("log10_fit", self.log10_fit()),
            ("log10_occam", self.log10_occam()),
            ("log10_bf", self.log10_bf()),
            ("probability", evidence::probability(self.log10_odds())),
        ];
        Ok(Table::of(figures.map(|(name, value)| (name, vec![value].into()))))
    }
}
