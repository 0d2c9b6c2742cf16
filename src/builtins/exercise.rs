//! A lesson's exercise: a question, its solution, and hints.

use crate::error::Result;
use crate::lang::{Builtin, Call, Fields, Object, Value, declare, show};
use crate::render::{Block, markdown_escaped};
use crate::runtime::Context;
use crate::table::{Column, Text};

pub const BUILTINS: &[Builtin] = &[declare(
    "exercise(question, solution, hint, tolerance = 0.005)",
    "Poses a question in a lesson. `lodestat learn` checks the learner's answer against the solution's value, within \
     a relative tolerance. Several hints are given one at a time. Elsewhere only the question shows.",
    "quiz",
    "exercise(\"What is the mean of 1, 2 and 6?\", () => mean([1, 2, 6]), hint = \"Try mean(...).\")",
    exercise,
)];

/// A wrong answer this near could be the right one, rounded.
const ROUNDING: f64 = 0.03;

pub struct Exercise {
    question: Text,
    /// At least one, the gentlest first.
    pub hints: Vec<Text>,
    /// The solution as code, and its value.
    pub code: String,
    answer: Value,
    answer_in_words: String,
    tolerance: f64,
}

/// How an answer stands, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Right,
    Close,
    /// A hundred times a share.
    Percentage,
    Sign,
    /// The code gave `NA`.
    Missing,
    Wrong,
}

fn exercise(call: &mut Call) -> Result<Value> {
    let solution = call.function("solution")?;
    let answer = call.interp.unseen(|interp| interp.call(&solution, []))?;
    if answer.cells().is_none_or(|cells| cells.is_all_missing()) {
        return Err(call.fault("solution", format!("a solution must give numbers or text, not {}", answer.describe())));
    }
    let hints = call.value("hint").cells().filter(|cells| cells.is_text() && !cells.is_all_missing());
    let hints = hints.ok_or_else(|| call.mismatch("hint", "text, or a vector of texts"))?;
    let tolerance: f64 = call.get("tolerance")?;
    if !(0.0..f64::INFINITY).contains(&tolerance) {
        return Err(call.mismatch("tolerance", "a finite number, 0 or more"));
    }
    Ok(Value::object(Exercise {
        question: call.get("question")?,
        hints: hints.labels().into_iter().flatten().collect(),
        code: show::inline(&solution, None, call.interp)?.trim_start_matches("() =>").trim().into(),
        answer_in_words: match answer.single_number().filter(|_| !matches!(answer, Value::Bool(_))) {
            Some(x) if x.fract() != 0.0 => crate::table::number::brief(x),
            _ => show::inline(&answer, None, call.interp)?,
        },
        answer,
        tolerance,
    }))
}

impl Exercise {
    pub fn wants_text(&self) -> bool {
        self.answer.cells().is_some_and(|cells| cells.is_text())
    }

    /// `None` if the value is not even of the answer's kind, and so is taken as exploring.
    pub fn mark(&self, given: &Value) -> Option<Mark> {
        let wanted = self.answer.cells()?;
        let given = given.cells().filter(|given| given.len() == wanted.len() && given.is_text() == wanted.is_text())?;
        let Some((wanted, given)) = wanted.numbers().zip(given.numbers()) else {
            let lower = |cells: &Column, row| cells.text(row).map(|text| text.to_lowercase());
            let is_same = (0..wanted.len()).all(|row| lower(&wanted, row) == lower(&given, row));
            return Some(if is_same { Mark::Right } else { Mark::Wrong });
        };
        let agrees = |factor: f64, tolerance: f64| {
            wanted.iter().zip(given.iter()).all(|(a, b)| (a - factor * b).abs() <= tolerance * a.abs() + 1e-12)
        };
        let is_count = wanted.iter().all(|x| x.fract() == 0.0);
        let is_share = wanted.iter().all(|x| (0.0..=1.0).contains(x));
        let marks = [
            (Mark::Right, agrees(1.0, self.tolerance)),
            (Mark::Close, !is_count && agrees(1.0, ROUNDING)),
            (Mark::Percentage, is_share && agrees(0.01, ROUNDING)),
            (Mark::Sign, agrees(-1.0, self.tolerance)),
            (Mark::Missing, given.iter().any(|x| x.is_nan())),
        ];
        Some(marks.iter().find(|(_, applies)| *applies).map_or(Mark::Wrong, |(mark, _)| *mark))
    }

    /// What a page with the answers adds to the question.
    pub fn key(&self) -> Vec<Block> {
        vec![
            Block::Prose(format!("**Answer:** {}", markdown_escaped(&self.answer_in_words))),
            Block::Prose(self.hints.join(" ")),
            Block::Code(self.code.clone()),
        ]
    }
}

impl Object for Exercise {
    fn type_name(&self) -> &'static str {
        "exercise"
    }

    fn fields(&self, fields: &mut Fields) {
        fields.add("answer", || self.answer.clone());
        fields.add("hint", || Value::gather(self.hints.iter().cloned().map(Value::from).collect()));
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        Ok(vec![Block::Prose(format!("**Exercise.** {}", self.question))])
    }
}
