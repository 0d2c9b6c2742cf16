//! `lasso` and `ridge`.

use super::{Model, View, charts, options, summary};
use crate::builtins::formula;
use crate::error::{Result, counted};
use crate::lang::{Builtin, Call, Derivation, Fields, Value, declare};
use crate::models::folds::loss;
use crate::models::lasso::{Penalised, PenalisedFit};
use crate::numeric::family::Family;
use crate::numeric::{describe, linalg};
use crate::render::plot::{Colour, Layer, Panel};
use crate::render::{Block, Grid};
use crate::runtime::{Context, memory};
use crate::table::number::{brief, significant};
use crate::table::{Column, Matrix, Names};

pub const BUILTINS: &[Builtin] = &[
    declare(
        "lasso(formula, d?, lambda?, alpha = 1, family?, folds = 10, rule = \"min\")",
        "Penalised regression or classification that sets weak coefficients to zero; an alpha below 1 gives the \
         elastic net. With no lambda, or several, cross-validation chooses; rule = \"1se\" prefers a simpler model, \
         and folds = \"none\" fits the path alone. The family is gaussian, binomial, poisson or multinomial. \
         Fields: lambda, lambdas, path, nonzero, tuning.",
        "glmnet cv.glmnet Lasso LassoCV ElasticNet elastic",
        "lasso(protein ~ . - variety, dataset(\"spectra\"), rule = \"1se\").nonzero",
        |call| call.get("alpha").and_then(|alpha| penalised(call, alpha)),
    ),
    declare(
        "ridge(formula, d?, lambda?, family?, folds = 10, rule = \"min\")",
        "Penalised regression or classification that shrinks every coefficient: `lasso` with alpha = 0.",
        "Ridge RidgeCV lm.ridge",
        "ridge(Ozone ~ ., dataset(\"airquality\"))",
        |call| penalised(call, 0.0),
    ),
];

const LISTED: usize = 12;
const MOST_PATHS: usize = 150;

struct PenalisedView;

fn penalised(call: &mut Call, alpha: f64) -> Result<Value> {
    if alpha != 0.0 && !(1e-3..=1.0).contains(&alpha) {
        return Err(call.mismatch("alpha", "0, or from 0.001 to 1"));
    }
    let specification = formula::specify(call)?;
    let model = Penalised {
        terms: specification.terms.clone(),
        family: options::family(call, &specification.frame, |_| true)?,
        alpha,
    };
    let recipe = options::tuned(
        call,
        model,
        &specification.frame,
        ("finite, and 0 or more", &|lambda| (0.0..1e100).contains(&lambda)),
    )?;
    Model::fit(call, specification, recipe, &PenalisedView).map(Value::object)
}

/// The coefficients at one λ as (predictor, class, value), largest first on the standardised scale.
fn ranked(fit: &PenalisedFit, index: usize) -> Vec<(usize, usize, f64)> {
    let mut entries = fit.path[index].entries.clone();
    entries.sort_by(|a, b| (b.2 / fit.factors[b.0]).abs().total_cmp(&(a.2 / fit.factors[a.0]).abs()));
    entries
}

fn coefficient_name(model: &Model, fit: &PenalisedFit, predictor: usize, class: usize) -> String {
    let name = &fit.encoding.names[predictor + 1];
    model
        .frame
        .class_factor()
        .filter(|_| model.any_fit().family() == Family::MULTINOMIAL)
        .map_or(name.to_string(), |classes| format!("{}: {name}", classes.levels[class]))
}

fn path_panel(model: &Model, fit: &PenalisedFit) -> Panel {
    let order = Column::from(fit.lambdas.clone()).order(true);
    let (label, x) = charts::setting_axis("lambda", &describe::take(&fit.lambdas, &order));
    let mut shown: Vec<(usize, usize)> = Vec::new();
    for entry in [fit.chosen, order[order.len() - 1]]
        .into_iter()
        .flat_map(|index| ranked(fit, index).into_iter().take(MOST_PATHS))
    {
        if shown.len() < MOST_PATHS && !shown.contains(&(entry.0, entry.1)) {
            shown.push((entry.0, entry.1));
        }
    }
    let values: Vec<Vec<f64>> = order
        .iter()
        .map(|&index| fit.coefficients_at(index))
        .map(|coef| shown.iter().map(|&(j, class)| coef[(j + 1, class)] / fit.factors[j]).collect())
        .collect();
    let line = |rank: usize| Layer::line(x.clone(), values.iter().map(|at| at[rank]).collect::<Vec<f64>>());
    let pale = (6..shown.len()).map(|rank| line(rank).coloured(Colour(190, 196, 202)));
    let named = shown.iter().take(6).enumerate().map(|(rank, &(j, class))| {
        line(rank).coloured(Colour::nth(rank)).labelled(coefficient_name(model, fit, j, class))
    });
    Panel::new(label, "standardised coefficient")
        .titled("The path")
        .with_all(pale)
        .with_all(named)
        .with(Layer::vline(fit.lambdas[fit.chosen].log10()))
}

impl View for PenalisedView {
    fn fields(&self, model: &Model, fields: &mut Fields) {
        let Ok(fit) = model.fit_as::<PenalisedFit>() else { return };
        fields.add("lambda", || fit.lambdas[fit.chosen]);
        fields.add("lambdas", || fit.lambdas.clone());
        fields.add("alpha", || fit.alpha);
        fields.add("nonzero", || fit.kept(fit.chosen).len());
        fields
            .add("kept", || Column::texts_from(fit.kept(fit.chosen).iter().map(|j| fit.encoding.names[j + 1].clone())));
        fields.add("family", || model.any_fit().family().name());
        fields.try_add("deviance", |context| {
            Ok(loss(model.any_fit().family(), &model.frame, &*model.predictions(context)?))
        });
        fields.try_add("path", |_| {
            let rows = fit.encoding.names.len();
            let classes = fit.path[0].intercepts.len();
            let mut values = memory::reserve(rows * classes, fit.path.len())?;
            (0..fit.path.len()).for_each(|index| values.extend_from_slice(fit.coefficients_at(index).as_slice()));
            Ok(Matrix::new(values, rows * classes, fit.path.len())
                .named(model.stacked_names(&fit.encoding.names, classes), None))
        });
    }

    fn summary(&self, model: &Model, context: &Context) -> Result<Vec<Block>> {
        let fit: &PenalisedFit = model.fit_as()?;
        let method = match fit.alpha {
            0.0 => "Ridge",
            1.0 => "Lasso",
            _ => "Elastic net",
        };
        let entries = ranked(fit, fit.chosen);
        let lambda = brief(fit.lambdas[fit.chosen]);
        let predictors = counted(fit.factors.len(), "predictor");
        let top = &entries[..entries.len().min(LISTED)];
        let grid = Grid::default()
            .left("", top.iter().map(|&(j, class, _)| coefficient_name(model, fit, j, class)))
            .right("estimate", top.iter().map(|entry| significant(entry.2, 5)));
        let grid = grid
            .right("for one sd", top.iter().map(|entry| significant(entry.2 / fit.factors[entry.0], 3)))
            .leaving_out(entries.len() - top.len(), 0);
        let keeps = if fit.alpha == 0.0 {
            format!("shrinks all {predictors}")
        } else {
            format!("keeps {} of {predictors}", fit.kept(fit.chosen).len())
        };
        let mut blocks = vec![summary::title(method, model)];
        blocks.extend((!top.is_empty()).then_some(Block::Grid(grid)));
        blocks.push(Block::Text(format!("At lambda = {lambda} it {keeps}. {}", summary::closeness(model, context)?)));
        Ok(blocks)
    }

    fn plots(&self, model: &Model) -> (Vec<&'static str>, usize) {
        let own = if model.fit_as::<PenalisedFit>().is_ok_and(|fit| fit.lambdas.len() > 1) {
            ["path", "coefficients"]
        } else {
            ["coefficients", "path"]
        };
        (
            [
                &own[..],
                if matches!(model.any_fit().family(), Family::GAUSSIAN | Family::POISSON) {
                    &["fit", "residuals", "quantiles"]
                } else {
                    &["fit", "confusion"]
                },
            ]
            .concat(),
            1,
        )
    }

    fn panels(&self, model: &Model, kind: &str, call: &mut Call) -> Result<Vec<Panel>> {
        let fit: &PenalisedFit = model.fit_as()?;
        match kind {
            "path" => Ok(vec![path_panel(model, fit)]),
            "coefficients" => {
                let coef = fit
                    .coefficients_at(fit.chosen)
                    .remove_row(0)
                    .map_with_location(|j, _, value| if value == 0.0 { 0.0 } else { value / fit.factors[j] });
                let names: Names = fit.encoding.predictor_names();
                let classes =
                    model.frame.class_factor().filter(|_| coef.ncols() > 1).map(|classes| classes.levels.clone());
                Ok(vec![charts::along_predictors(
                    &Matrix::from(coef).named(names, classes),
                    "standardised coefficient",
                )])
            }
            _ => charts::shared(model, kind, call),
        }
    }

    fn derivation(&self, model: &Model, call: &mut Call) -> Result<Derivation> {
        let fit: &PenalisedFit = model.fit_as()?;
        let design = fit.encoding.design(&model.frame, &call.interp.context)?;
        let entries = ranked(fit, fit.chosen);
        let (predictor, class) = entries
            .first()
            .map_or((describe::argmax(fit.factors.iter().map(|factor| factor.min(1e-300))).unwrap_or(0), 0), |entry| {
                (entry.0, entry.1)
            });
        let residuals = model.residuals(&call.interp.context)?;
        let residuals = linalg::column(
            &residuals,
            if model.any_fit().family() == Family::BINOMIAL { residuals.ncols() - 1 } else { class },
        );
        let pull = |(x, factor): (&[f64], &f64)| {
            factor * linalg::kernels::dot(&describe::centred(x), residuals) / design.rows as f64
        };
        let coef = fit.coefficients_at(fit.chosen);
        let outside: Vec<f64> = design
            .predictors()
            .into_iter()
            .zip(&fit.factors)
            .map(pull)
            .enumerate()
            .filter(|(j, _)| coef[(j + 1, class)] == 0.0)
            .map(|(_, pull)| pull)
            .collect();
        Ok(Derivation::new("lasso")
            .with("x", design.predictors()[predictor])
            .with("_r", residuals)
            .with("predictor", coefficient_name(model, fit, predictor, class))
            .with("_beta", Column::numbers_from(entries.iter().map(|entry| entry.2 / fit.factors[entry.0])))
            .with(
                "_leading",
                Column::texts_from(entries.iter().take(4).map(|entry| coefficient_name(model, fit, entry.0, entry.1))),
            )
            .with("outside", outside))
    }
}
