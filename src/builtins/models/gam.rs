//! `gam`.

use super::{Model, View, charts, curves, options, summary};
use crate::builtins::formula;
use crate::error::{Result, bail};
use crate::formula::frame::Smoother;
use crate::formula::frame::Transform;
use crate::formula::{Data, Term};
use crate::lang::{Builtin, Call, Derivation, Fields, Value, declare};
use crate::models::gam::{Gam, GamFit};
use crate::numeric::family::Family;
use crate::numeric::linalg::{self, kernels};
use crate::numeric::{describe, least_squares};
use crate::render::plot::{Layer, Panel, colour, parts};
use crate::render::{Block, Grid};
use crate::runtime::Context;
use crate::table::number::decimals;
use crate::table::{Column, Matrix, Names};

pub const BUILTINS: &[Builtin] = &[declare(
    "gam(formula, d?, family?)",
    "An additive model. Beside linear terms and factors it takes s(x), a spline whose smoothness REML chooses (`k` \
     sets its knots); s(x, df = 4), a smoothing spline; and lo(x, span = 0.5, degree = 1), a loess. The family is \
     gaussian, binomial or poisson. Fields: edf, effects, and those of any model.",
    "bam mgcv s lo additive backfitting",
    "gam(log(Ozone) ~ s(Temp) + lo(Wind) + Solar.R, dataset(\"airquality\"))",
    gam,
)];

const MOST_PANELS: usize = 16;

struct GamView;

fn gam(call: &mut Call) -> Result<Value> {
    let specification = formula::specify(call)?;
    let family = options::family(call, &specification.frame, |family| family != Family::MULTINOMIAL)?;
    let recipe = Gam { terms: specification.terms.clone(), family };
    Model::fit(call, specification, recipe, &GamView).map(Value::object)
}

fn smooth_labels(model: &Model) -> Names {
    model.fit_as::<GamFit>().iter().flat_map(|fit| &fit.smooth).map(|term| term.label(&model.frame)).collect()
}

/// A term's centred effect at each fitted row.
fn effect(model: &Model, term: &Term, context: &Context) -> Result<Vec<f64>> {
    let fit: &GamFit = model.fit_as()?;
    let frame = &model.frame;
    if let Some(index) = fit.smooth.iter().position(|smooth| smooth == term) {
        return Ok(describe::centred(&fit.model.effect(
            index,
            frame.variables[term.parts[0].variable].single()?,
            context,
        )?));
    }
    let span = fit.encoding.span_of(term).unwrap_or_default();
    Ok(describe::centred(&linalg::combine(
        frame.rows,
        &fit.encoding.design(frame, context)?.columns()[span.clone()],
        &fit.model.linear_coefficients()[span],
    )))
}

fn effect_panel(model: &Model, term: &Term, residuals: &[f64], context: &Context) -> Result<Option<Panel>> {
    let fit: &GamFit = model.fit_as()?;
    let variable = &model.frame.variables[term.parts[0].variable];
    let likelihood = model.any_fit().require_likelihood()?;
    let own = effect(model, term, context)?;
    let partial: Vec<f64> = own.iter().zip(residuals).map(|(own, residual)| own + residual).collect();
    let panel = Panel::new(&variable.name, format!("effect on {}", model.frame.response.name));
    let multiple = likelihood.reference().quantile(0.975);
    if let ([_], Data::Categories(factor)) = (&term.parts[..], &variable.data) {
        let factor = factor.without_unused_levels();
        return Ok(Some(panel.over_groups(&factor.levels).with_all(parts::boxplot(
            &partial,
            &factor.groups(),
            colour::BLUE,
        ))));
    }
    let Some(x) = variable.single().ok().filter(|_| term.parts.len() == 1) else { return Ok(None) };
    let (grid, curve, variances) = match fit.smooth.iter().position(|smooth| smooth == term) {
        Some(index) => {
            let grid = describe::linspace(describe::range(x).0, describe::range(x).1, 300);
            let curve = fit.model.effect(index, &grid, context)?;
            let variances = fit.model.effect_variances(index, &grid, context)?;
            let shift = describe::mean(&fit.model.effect(index, x, context)?);
            (grid, curve.iter().map(|value| value - shift).collect(), variances)
        }
        None => {
            let order = Column::Numbers(x.clone()).order(false);
            let span = fit.encoding.span_of(term).unwrap_or_default();
            let design = fit.encoding.design(&model.frame, context)?;
            let covariance = fit.model.linear_covariance(context)?;
            let centred: Vec<Vec<f64>> =
                design.columns()[span.clone()].iter().map(|column| describe::centred(column)).collect();
            let variance = |&row: &usize| {
                (0..span.len().pow(2))
                    .map(|pair| (pair / span.len(), pair % span.len()))
                    .map(|(a, b)| centred[a][row] * centred[b][row] * covariance[(span.start + a, span.start + b)])
                    .sum()
            };
            (describe::take(x, &order), describe::take(&own, &order), order.iter().map(variance).collect())
        }
    };
    let reach: Vec<f64> =
        variances.iter().map(|variance| multiple * (variance * likelihood.dispersion()).sqrt()).collect();
    let mut panel =
        panel.titled(term.label(&model.frame)).with(Layer::points(x.clone(), partial).coloured(colour::BLUE));
    if model.any_fit().family() != Family::GAUSSIAN {
        // A few working residuals are huge, and would flatten the curve.
        let (low, high) = describe::range(&curve);
        panel.y.limits = Some((low - 4.0, high + 4.0));
    }
    Ok(Some(panel.with_all(curves::banded(
        &grid,
        &curve,
        (!fit.model.separated).then_some(&reach),
        Family::GAUSSIAN,
        colour::RED,
    ))))
}

/// Textbook backfitting from zero, one term at a time: the RSS after each cycle, and the first term's first effect.
fn cycles(model: &Model, z: &[f64], context: &Context) -> Result<(Vec<f64>, Vec<f64>)> {
    let fit: &GamFit = model.fit_as()?;
    fit.with_rows(&model.frame, context, |rows| {
        let (mut effects, mut left, mut history, mut first) =
            (vec![vec![0.0; z.len()]; fit.smooth.len() + 1], describe::centred(z), Vec::new(), None);
        while history.len() < 60 && !matches!(history[..], [.., a, b] if f64::abs(a - b) <= 1e-8 * b) {
            for (term, effect) in effects.iter_mut().enumerate() {
                kernels::add_scaled(&mut left, 1.0, effect);
                *effect = match term < fit.smooth.len() {
                    true => fit.model.smooth_alone(term, rows, &left, context)?,
                    false => linalg::combine(
                        z.len(),
                        rows.linear,
                        &least_squares::fit(rows.linear, &left, None, context)?.coef,
                    ),
                };
                kernels::add_scaled(&mut left, -1.0, effect);
                first.get_or_insert_with(|| effect.clone());
            }
            history.push(kernels::dot(&left, &left));
        }
        Ok((history, first.unwrap_or_default()))
    })
}

impl View for GamView {
    fn fields(&self, model: &Model, fields: &mut Fields) {
        let Ok(fit) = model.fit_as::<GamFit>() else { return };
        let terms = model.any_fit().terms();
        fields.add("edf", || {
            Value::named(Column::numbers_from(fit.model.term_dfs.iter().map(|(df, _)| *df)), smooth_labels(model))
        });
        fields.add("separated", || fit.model.separated);
        fields.add("family", || model.any_fit().family().name());
        fields.try_add("effects", |context| {
            let each = terms.list.iter().map(|term| effect(model, term, context)).collect::<Result<Vec<_>>>()?;
            Ok(model.frame.spread_matrix(
                Matrix::from(linalg::from_columns(model.frame.rows, &each))
                    .named(None, Names::from_iter(terms.labels(&model.frame))),
            ))
        });
    }

    fn summary(&self, model: &Model, context: &Context) -> Result<Vec<Block>> {
        let fit: &GamFit = model.fit_as()?;
        let how = |(index, term): (usize, &Term)| match model.frame.variables[term.parts[0].variable].transform {
            Transform::Smooth(Smoother::Local { span, degree }) => format!("loess of degree {degree}, span {span}"),
            Transform::Smooth(Smoother::FixedDf { .. }) => "smoothing spline".into(),
            _ => format!("spline with {} knots, smoothed by REML", fit.model.knots(index).unwrap_or(0)),
        };
        let grid = Grid::default()
            .left("smooth term", smooth_labels(model).iter())
            .right("df", fit.model.term_dfs.iter().map(|(df, _)| decimals(*df, 2)));
        let mut blocks = vec![summary::title("Additive model", model)];
        blocks.extend(model.estimates(context)?.iter().flat_map(summary::coefficients));
        blocks.extend(
            (!fit.smooth.is_empty()).then(|| Block::Grid(grid.left("", fit.smooth.iter().enumerate().map(how)))),
        );
        blocks.push(Block::Text(format!(
            "{} A term with 1 df is a straight line; anova(m) tests each term and its bend.",
            summary::closeness(model, context)?
        )));
        for (index, label) in smooth_labels(model).iter().enumerate() {
            if fit.model.line_is_aliased(index) {
                blocks.push(Block::Text(format!(
                    "The straight line in {label} depends on other terms, so the curve holds only the bend."
                )));
            }
        }
        blocks.extend(fit.model.separated.then(|| summary::separation("some term")));
        Ok(blocks)
    }

    fn plots(&self, model: &Model) -> (Vec<&'static str>, usize) {
        (
            if model.any_fit().family() == Family::BINOMIAL {
                vec!["effects", "fit", "confusion"]
            } else {
                vec!["effects", "fit", "residuals", "quantiles", "spread"]
            },
            1,
        )
    }

    fn panels(&self, model: &Model, kind: &str, call: &mut Call) -> Result<Vec<Panel>> {
        if kind != "effects" {
            return charts::shared(model, kind, call);
        }
        let family = model.any_fit().family();
        let eta = &model.fit_as::<GamFit>()?.model.eta;
        let working: Vec<f64> = model
            .frame
            .response_for(family)?
            .iter()
            .zip(eta)
            .map(|(y, &eta)| (y - family.mean(eta)) / family.variance(family.mean(eta)))
            .collect();
        let panels = model
            .any_fit()
            .terms()
            .list
            .iter()
            .take(MOST_PANELS)
            .filter_map(|term| effect_panel(model, term, &working, &call.interp.context).transpose());
        match panels.collect::<Result<Vec<Panel>>>()? {
            panels if panels.is_empty() => bail!("this model has no term of one variable to draw"),
            panels => Ok(panels),
        }
    }

    fn derivation(&self, model: &Model, call: &mut Call) -> Result<Derivation> {
        let fit: &GamFit = model.fit_as()?;
        let context = &call.interp.context;
        let y = model.frame.response_for(model.any_fit().family())?;
        let (history, first) =
            if model.any_fit().family() == Family::GAUSSIAN { cycles(model, &y, context)? } else { Default::default() };
        let derivation = Derivation::new("gam")
            .with("y", y)
            .with("_eta", &fit.model.eta[..])
            .with("history", history)
            .with("_first", first);
        Ok(derivation.with("uses_reml", fit.model.term_dfs.iter().any(|(_, for_tests)| for_tests.is_some())))
    }
}
