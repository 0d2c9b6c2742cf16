//! The learner's turn in a lesson: exploring, asking for help, and answering.

use super::notebook::{Entry, Notebook};
use super::prompt::Prompt;
use super::{answer, commands, console};
use crate::builtins::exercise::{Exercise, Mark};
use crate::error::Result;
use crate::lang::{Scope, Value};
use crate::render::Block;
use crate::syntax::source::Span;
use crate::syntax::{self, Kind};
use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

pub const HOW_TO_LEARN: &str = "Press Enter for the next step, or type any code to try it. `:quit` leaves.";
pub const HOW_TO_ANSWER: &str =
    "Type your answer, or code that gives it. `:hint`, `:solution` and `:skip` are there if you want them.";

#[derive(PartialEq)]
pub enum Outcome {
    Solved,
    WentOn,
    Left,
}

pub fn say(block: Block) -> Result<()> {
    console::write(&format!("\n{}", console::screen().render(&[block])))
}

fn tell(words: &str) -> Result<()> {
    say(Block::Prose(words.into()))
}

/// Afterwards the lesson has its own variables and random numbers back.
pub fn take(
    notebook: &RefCell<Notebook>,
    prompt: &mut Prompt,
    label: &str,
    exercise: Option<&Exercise>,
) -> Result<Outcome> {
    let variables = notebook.borrow().interp.variables(Scope::USER);
    let random = notebook.borrow().interp.random.clone();
    let seed = notebook.borrow().interp.context.seed;
    console::write("\n")?;
    let mut hints_given = 0;
    let outcome = loop {
        let Some(text) = prompt.read(label)? else { break Outcome::Left };
        let notebook = &mut *notebook.borrow_mut();
        match (with_colon(text.trim(), notebook).as_str(), exercise) {
            (word, _) if commands::is_quit(word) => break Outcome::Left,
            ("", None) | (":skip", _) => break Outcome::WentOn,
            ("", Some(_)) => tell(HOW_TO_ANSWER)?,
            (":hint", Some(exercise)) => {
                tell(&hint(exercise, hints_given))?;
                hints_given += 1;
            }
            (":solution", Some(exercise)) => {
                say(Block::Code(format!("> {}", exercise.code)))?;
                attempt(notebook, &exercise.code);
                break Outcome::WentOn;
            }
            (":hint" | ":solution", None) => tell(&format!("No exercise is open. {HOW_TO_LEARN}"))?,
            (":help", _) => {
                attempt(notebook, ":help");
                tell(if exercise.is_some() { HOW_TO_ANSWER } else { HOW_TO_LEARN })?
            }
            (code, None) => drop(attempt(notebook, code)),
            (reply, Some(exercise)) => match mark(notebook, reply, exercise) {
                Some(Mark::Right) => break say(Block::Answer("Right!".into())).map(|()| Outcome::Solved)?,
                Some(Mark::Wrong) if assigned_name(reply).is_some() => {
                    tell("That is stored. It is not the answer yet.")?
                }
                Some(Mark::Wrong) if answer::readings(reply).is_empty() && !exercise.wants_text() => {
                    tell("Not yet. If that was a step on the way, go on; if you are stuck, ask for a `:hint`.")?
                }
                Some(Mark::Wrong) if hints_given == 0 => {
                    tell(&format!("Not yet. {}", hint(exercise, 0)))?;
                    hints_given = 1;
                }
                Some(Mark::Wrong) => tell("Not yet. Try again, or ask for a `:hint` or the `:solution`.")?,
                Some(Mark::Close) => tell("Close. If you rounded, give three figures; if not, try `:hint`.")?,
                Some(Mark::Percentage) => tell("Is that a percentage? Add `%`, or give it as a share of 1.")?,
                Some(Mark::Sign) => tell("The size is right. Look at the sign.")?,
                Some(Mark::Missing) => tell("That is NA: a missing value went in. `drop_na(x)` leaves them out.")?,
                None => {}
            },
        }
    };
    let interp = &mut notebook.borrow_mut().interp;
    variables.into_iter().for_each(|(name, value)| interp.set_variable(&name, value, Scope::USER));
    interp.random = random;
    interp.context.seed = seed;
    interp.context.cancelled.store(false, Relaxed);
    Ok(outcome)
}

/// A command may be typed without its colon, unless a variable has that name.
fn with_colon(text: &str, notebook: &Notebook) -> String {
    let word = text.to_lowercase();
    let is_command = ["hint", "solution", "skip", "help", "quit", "exit"].contains(&word.as_str());
    if is_command && notebook.interp.variable(text, Scope::USER).is_none() { format!(":{word}") } else { text.into() }
}

/// The next hint, or the last one again.
fn hint(exercise: &Exercise, given: usize) -> String {
    let last = exercise.hints.len() - 1;
    let more = if given < last { " (`:hint` says more.)" } else { "" };
    format!("{}{more}", exercise.hints[given.min(last)])
}

fn attempt(notebook: &mut Notebook, code: &str) -> Option<Value> {
    notebook.run_cell(code).inspect_err(|error| _ = console::fail(error, &notebook.interp.sources)).ok()
}

/// The variable that the code's last statement sets.
fn assigned_name(code: &str) -> Option<String> {
    match &syntax::parse(code, Span::new(0, 0..code.len())).ok()?.last()?.kind {
        Kind::Assign(target, _) => target.as_name().map(|name| name.to_string()),
        _ => None,
    }
}

/// `None` if the reply is only exploring.
fn mark(notebook: &mut Notebook, reply: &str, exercise: &Exercise) -> Option<Mark> {
    let is_variable = notebook.interp.variable(reply, Scope::USER).is_some();
    if exercise.wants_text() && answer::is_words(reply) {
        let mark = exercise.mark(&reply.into());
        if mark == Some(Mark::Right) || !is_variable {
            return Some(mark.unwrap_or(Mark::Wrong));
        }
    }
    let readings = answer::readings(reply);
    let name = assigned_name(reply);
    if name.is_none() && !is_variable && !readings.is_empty() {
        // So that a report of the learner's work has the answer too.
        notebook.record(Entry::Code(reply.into()));
        return readings.iter().filter_map(|reading| exercise.mark(reading)).min().or(Some(Mark::Wrong));
    }
    // Results are printed with a true minus sign, and get copied into code.
    let value = attempt(notebook, &reply.replace('−', "-"))?;
    exercise.mark(&name.and_then(|name| notebook.interp.variable(&name, Scope::USER)).unwrap_or(value))
}
