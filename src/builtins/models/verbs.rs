//! `predict` and `confint`.

use super::components::Components;
use super::predictions::{as_classes, response_value};
use super::{Estimates, Model};
use crate::builtins::formula::NewRows;
use crate::builtins::likelihood::{Curve, Estimate};
use crate::data::{Matrix, Names, number};
use crate::error::{Result, bail, listed};
use crate::interp::{Builtin, Call, Value, declare};
use crate::model::frame::Transform;
use crate::model::linear::dependent_columns;
use crate::model::{Data, Frame};
use crate::stats::describe;

pub const BUILTINS: &[Builtin] = &[
    declare(
        "predict(m, new?, type = \"response\")",
        "The mean response or the class of each new row; by default, of the fitted rows. type = \"prob\" gives each class's probability, \"se\" the standard error of the mean, \"scores\" the places on the components. `new` is a table, or a record for matrix predictors.",
        "predict_proba transform fitted",
        "m = lm(Ozone ~ Temp, dataset(\"airquality\"))\npredict(m, table(Temp = [70, 90]))",
        predict,
    ),
    declare(
        "confint(m, level = 0.95)",
        "Confidence intervals for the coefficients: by t where σ is estimated, else by the Gaussian.",
        "conf_int",
        "confint(lm(Ozone ~ Temp, dataset(\"airquality\")))",
        confint,
    ),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Response,
    Probabilities,
    Errors,
    Scores,
}

fn predict(call: &mut Call) -> Result<Value> {
    let wanted = call.choice(
        "type",
        &[
            ("response", Wanted::Response),
            ("class", Wanted::Response),
            ("prob", Wanted::Probabilities),
            ("se", Wanted::Errors),
            ("scores", Wanted::Scores),
        ],
    )?;
    if let Some(curve) = call.value("m").downcast::<Curve>() {
        return curve.predict(call, wanted);
    }
    if let Some(components) = call.value("m").downcast::<Components>() {
        return components.predict(call);
    }
    let model = Model::argument(call, "m")?;
    let (fit, used) = (model.any_fit(), model.any_fit().terms().variables());
    let new =
        call.value("new").given().map(|value| NewRows { value, has_one_input: model.source.inputs(&used).len() == 1 });
    let own = new
        .map(|new| model.source.frame_for(call.interp, &new, &model.frame, &used))
        .transpose()
        .map_err(|error| call.point_at("new", error))?;
    own.iter().for_each(|rows| note_hazards(&model, rows, &used, call));
    let (rows, context) = (own.as_ref().unwrap_or(&model.frame), &call.interp.context);
    let predictions =
        || if own.is_some() { fit.predict(rows, context).map(Into::into) } else { model.predictions(context) };
    Ok(match wanted {
        Wanted::Response => response_value(&*predictions()?, &model.frame, rows),
        Wanted::Errors => rows.spread(fit.prediction_errors(rows, context)?.into()).into(),
        Wanted::Scores => rows.spread_matrix(fit.scores(rows)?).into(),
        Wanted::Probabilities => match as_classes(&*predictions()?, &model.frame, fit.family()) {
            Some((classes, chances)) => rows.spread_matrix(Matrix::from(chances).named(None, classes.levels)).into(),
            None => bail!("this model predicts numbers, not classes, so it has no probabilities"),
        },
    })
}

/// Says where the new rows ask for something that the fitted ones cannot tell.
fn note_hazards(model: &Model, rows: &Frame, used: &[usize], call: &Call) {
    for (fitted, new) in used.iter().map(|&j| (&model.frame.variables[j], &rows.variables[j])) {
        if let (Transform::Basis(_) | Transform::Smooth(_), Data::Numbers(seen), Data::Numbers(asked)) =
            (&fitted.transform, &fitted.data, &new.data)
        {
            let (low, high) = describe::range(&seen.values);
            if asked.values.iter().any(|x| !(low..=high).contains(x)) {
                let (name, low, high) = (&fitted.name, number::brief(low), number::brief(high));
                call.interp.context.note(format!("some values of `{name}` lie outside the fitted range, {low} to {high}, where a smoother has no data to go by"));
            }
        }
    }
    let dependent = model
        .any_fit()
        .coefficients()
        .map(|(names, coef)| dependent_columns(names, coef.as_slice()))
        .unwrap_or_default();
    if !dependent.is_empty() {
        call.interp.context.note(format!(
            "{} had no estimate, so the predictions assume that it follows the other columns as it did in the fit",
            listed(&dependent, 3)
        ));
    }
}

fn confint(call: &mut Call) -> Result<Value> {
    let (subject, level): (_, f64) = (call.value("m"), call.get("level")?);
    if level <= 0.0 || level >= 1.0 {
        return Err(call.mismatch("level", "between 0 and 1"));
    }
    let own = subject
        .downcast::<Curve>()
        .map(Curve::estimates)
        .or_else(|| subject.downcast::<Estimate>().map(Estimate::estimates));
    let Some(estimates): Option<Estimates> =
        (if own.is_some() { own } else { Model::argument(call, "m")?.estimates() })
    else {
        bail!("this model has no standard errors, so no intervals"; "penalised and latent-variable fits are judged by `cv(m)`");
    };
    let (reach, errors) = (estimates.reference.quantile(0.5 + level / 2.0), estimates.se());
    let ends: Vec<f64> = [-reach, reach]
        .iter()
        .flat_map(|reach| estimates.coef.iter().zip(&errors).map(move |(coef, se)| coef + reach * se))
        .collect();
    Ok(Matrix::new(ends, errors.len(), 2)
        .named(estimates.names, ["lower", "upper"].into_iter().collect::<Names>())
        .into())
}
