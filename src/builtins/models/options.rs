//! The options that several models take, and how a tuned setting is reported.

use crate::error::Result;
use crate::formula::Frame;
use crate::lang::{Call, Numbers, Value};
use crate::models::folds::Plan;
use crate::models::tuning::{Tunable, Tuned, Tuning};
use crate::numeric::family::Family;
use crate::render::Block;
use crate::table::number::brief;
use crate::table::{Column, Factor, Table};

const MOST_CANDIDATES: usize = 2000;

/// The `family` option of a method that takes only the canonical ones.
/// The `family` option, among those that the method `allows`.
pub fn family(call: &Call, frame: &Frame, allows: impl Fn(Family) -> bool) -> Result<Family> {
    let choices: Vec<_> = Family::NAMED[..4].iter().copied().filter(|&(_, family)| allows(family)).collect();
    if call.has("family") { call.choice("family", &choices) } else { Ok(frame.natural_family()) }
}

/// The `level` of an interval.
pub fn level(call: &Call) -> Result<f64> {
    let level: f64 = call.get("level")?;
    if 0.0 < level && level < 1.0 { Ok(level) } else { Err(call.mismatch("level", "between 0 and 1")) }
}

/// The `folds` option; `None` for "none".
pub fn plan(call: &Call, frame: &Frame) -> Result<Option<Plan>> {
    let expected = format!("a count of 2 or more, \"loo\", or a label for each of the {} rows", frame.table_rows);
    match (call.value("folds"), call.get::<Column>("folds")?) {
        (Value::Text(_), _) => {
            call.choice("folds", &[("loo", true), ("none", false)]).map(|wanted| wanted.then_some(Plan::LeaveOneOut))
        }
        (Value::Number(count), _) if count >= 2.0 && count.fract() == 0.0 => Ok(Some(Plan::Count(count as usize))),
        (_, labels) if labels.len() == frame.table_rows && labels.len() > 1 => {
            Ok(Some(Plan::Labels(Factor::of(&labels))))
        }
        _ => Err(call.mismatch("folds", &expected)),
    }
}

/// Wraps a model in its tuning, from its own option, `folds` and `rule`. Each candidate must meet `rule`'s test.
pub fn tuned<T: Tunable>(
    call: &Call,
    model: T,
    frame: &Frame,
    (expected, is_valid): (&str, &dyn Fn(f64) -> bool),
) -> Result<Tuned<T>> {
    let setting = model.setting();
    let given = call.optional::<Numbers>(model.setting())?;
    if let Some(values) = &given {
        if let Some(bad) = values.iter().find(|value| !is_valid(**value)) {
            return Err(call.fault(setting, format!("`{setting}` must be {expected}, not {}", brief(*bad))));
        }
        if !(1..=MOST_CANDIDATES).contains(&values.len()) {
            return Err(call.mismatch(setting, &format!("from 1 to {MOST_CANDIDATES} values")));
        }
    }
    let within_one_se = call.choice("rule", &[("min", false), ("1se", true)])?;
    Ok(Tuned { model, given: given.map(|values| values.to_vec()), plan: plan(call, frame)?, within_one_se })
}

pub fn tuning_table(tuning: &Tuning) -> Table {
    Table::of([
        ("value", tuning.values.clone().into()),
        ("error", Column::numbers_from(tuning.scores.iter().map(|score| score.error))),
        ("se", Column::numbers_from(tuning.scores.iter().map(|score| score.se))),
    ])
}

/// What a candidate's score measures.
pub fn error_name(family: Family) -> &'static str {
    if family == Family::GAUSSIAN { "held-out mean squared error" } else { "held-out deviance a row" }
}

pub fn tuning_summary(tuning: &Tuning, family: Family) -> Block {
    let (Tuning { setting, values, chosen, .. }, score) = (tuning, tuning.scores[tuning.chosen]);
    let rule = if *chosen == tuning.least {
        "has the least"
    } else {
        "is the simplest within one standard error of the best in"
    };
    Block::Text(format!(
        "Of {} candidates, {setting} = {} {rule} {}: {} ± {}.",
        values.len(),
        brief(values[*chosen]),
        error_name(family),
        brief(score.error),
        brief(score.se)
    ))
}
