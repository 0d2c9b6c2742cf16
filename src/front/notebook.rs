//! The notebook: an interpreter, the cells that it has run, and a record of what they showed.

use super::replay::{self, Replay};
use crate::builtins::LIBRARY;
use crate::error::{Error, Kind as Fault, Result};
use crate::lang::{Interp, Scope, Sink, Value};
use crate::render::{Block, diagnostic};
use crate::runtime::Context;
use crate::syntax::source::{Origin, Span};
use crate::syntax::{Expr, Kind};
use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

pub use crate::lang::Silence;

/// Beyond this much output from one statement, the record keeps only a note.
const MOST_RECORDED: usize = 5000;

#[derive(Clone)]
pub enum Entry {
    Prose(String),
    Code(String),
    Shown(Vec<Block>),
    Note(String),
    Error(String),
}

#[derive(Default)]
pub struct Transcript {
    pub entries: Vec<Entry>,
    from_statement: usize,
}

/// Keeps what is shown for a report, and passes it on.
struct Recorder {
    transcript: Rc<RefCell<Transcript>>,
    next: Box<dyn Sink>,
}

pub struct Notebook {
    pub interp: Interp,
    pub seed: u64,
    /// Everything that was typed, cell by cell.
    pub cells: Vec<String>,
    pub(super) replay: Replay,
    /// The scripts that `:save` has written, which it may write again.
    pub saved: HashSet<PathBuf>,
    pub transcript: Rc<RefCell<Transcript>>,
    is_recording: bool,
}

impl Transcript {
    fn add_output(&mut self, entry: Entry) {
        self.from_statement += 1;
        if self.from_statement <= MOST_RECORDED {
            self.entries.push(entry);
        } else if self.from_statement == MOST_RECORDED + 1 {
            self.entries.push(Entry::Note(format!("the output after the first {MOST_RECORDED} pieces is left out")));
        }
    }
}

impl Sink for Recorder {
    fn show(&mut self, blocks: Vec<Block>) -> Result<()> {
        self.transcript.borrow_mut().add_output(Entry::Shown(blocks.clone()));
        self.next.show(blocks)
    }

    fn note(&mut self, note: &str) {
        self.transcript.borrow_mut().add_output(Entry::Note(note.into()));
        self.next.note(note);
    }
}

/// A stretch of a script, as a reader meets it.
pub enum Passage {
    Prose(String),
    /// Statements that share lines, and their text with its comments. An exercise shows no code.
    Code(String, Vec<Expr>),
    Unreadable(String, Error),
}

impl Passage {
    fn has_solution(&self) -> bool {
        match self {
            Passage::Prose(_) => false,
            Passage::Code(_, statements) => statements.iter().any(|statement| !exercises_in(statement).is_empty()),
            Passage::Unreadable(text, _) => text.contains("exercise("),
        }
    }
}

/// Where the outermost calls of `exercise` are, in order.
fn exercises_in(expr: &Expr) -> Vec<Range<usize>> {
    match expr.as_call() {
        Some(("exercise", _)) => std::iter::once(expr.span.start as usize..expr.span.end as usize).collect(),
        _ => expr.children().into_iter().flat_map(exercises_in).collect(),
    }
}

/// A part of the text, with each exercise's question, solution and hints left out.
fn without_exercises(text: &str, part: Range<usize>, exercises: &[Range<usize>]) -> String {
    let mut shown = String::new();
    let mut at = part.start;
    for exercise in exercises.iter().filter(|exercise| exercise.end > part.start && exercise.start < part.end) {
        if exercise.start >= at {
            shown += &text[at..exercise.start];
            shown += "exercise(…)";
        }
        at = exercise.end;
    }
    shown + text.get(at..part.end).unwrap_or_default()
}

impl Notebook {
    pub fn new(sink: Box<dyn Sink>, seed: u64) -> Notebook {
        let interp = Interp::new(&LIBRARY, sink, Context::default().with_seed(seed));
        Notebook {
            interp,
            seed,
            cells: Vec::new(),
            replay: Replay::default(),
            saved: HashSet::new(),
            transcript: Rc::default(),
            is_recording: false,
        }
    }

    /// Starts keeping what `:save` and a report need.
    pub fn recording(mut self) -> Notebook {
        let next = std::mem::replace(&mut self.interp.sink, Box::new(Silence));
        self.interp.sink = Box::new(Recorder { transcript: self.transcript.clone(), next });
        Notebook { is_recording: true, ..self }
    }

    pub fn record(&self, entry: Entry) {
        let mut transcript = self.transcript.borrow_mut();
        transcript.from_statement = 0;
        transcript.entries.push(entry);
    }

    /// Runs a script to its end or its first error, and gives the last statement's value.
    pub fn run(&mut self, source: Span) -> Result<Value> {
        let statements = self.interp.parse(source)?;
        if !self.is_recording {
            return statements.iter().try_fold(Value::Nothing, |_, statement| self.interp.run(statement));
        }
        self.group(source, statements).into_iter().try_fold(Value::Nothing, |_, passage| self.run_passage(passage))
    }

    /// Runs a passage for its variables and for the record, and shows nothing.
    pub fn run_unseen(&mut self, passage: Passage) -> Result<Value> {
        let recorder = Recorder { transcript: self.transcript.clone(), next: Box::new(Silence) };
        let sink = std::mem::replace(&mut self.interp.sink, Box::new(recorder));
        let outcome = self.run_passage(passage);
        self.interp.sink = sink;
        outcome
    }

    /// The prose that was recorded after the first `entries`, with its values filled in.
    pub fn prose_since(&self, entries: usize) -> String {
        let prose = |entry: &Entry| if let Entry::Prose(text) = entry { Some(text.clone()) } else { None };
        self.transcript.borrow().entries.iter().skip(entries).filter_map(prose).collect()
    }

    pub fn run_passage(&mut self, passage: Passage) -> Result<Value> {
        let has_solution = passage.has_solution();
        let outcome = match passage {
            Passage::Prose(text) => {
                for line in text.lines() {
                    self.replay.add(format!("## {line}").trim_end().into(), self.interp.folders.current());
                }
                self.record_prose(text)?;
                Ok(Value::Nothing)
            }
            Passage::Code(text, statements) => {
                self.record(Entry::Code(text));
                statements.iter().try_fold(Value::Nothing, |_, statement| {
                    let folder = self.interp.folders.current().to_path_buf();
                    let value = self.interp.run(statement)?;
                    if !replay::is_superseded(statement, &self.interp) {
                        self.replay.add(self.interp.sources.text(statement.span).into(), &folder);
                    }
                    Ok(value)
                })
            }
            Passage::Unreadable(text, error) => {
                self.record(Entry::Code(if has_solution { String::new() } else { text }));
                Err(error)
            }
        };
        // An error quotes its code, which would put the solution in a handout.
        let described = |error: &Error| match has_solution {
            true => "Error: an exercise here could not be set. The terminal says why.".into(),
            false => diagnostic::render(error, &self.interp.sources, false),
        };
        outcome.inspect_err(|error| self.record(Entry::Error(described(error))))
    }

    /// Fills in each `{expr}`. Braces that give no value are plain punctuation, and stay.
    fn record_prose(&mut self, text: String) -> Result<()> {
        let source = self.interp.sources.add("prose", &text, Origin::Library);
        let mut notes = Vec::new();
        let as_written = |braces: &str, error: Error| {
            if error.kind == Fault::Cancelled {
                return Err(error);
            }
            notes.push(Entry::Note(format!("{braces} was left as written: {}", error.message)));
            Ok(braces.into())
        };
        let filled = self.interp.fill_prose(source, Scope::USER, as_written)?;
        [Entry::Prose(filled)].into_iter().chain(notes).for_each(|entry| self.record(entry));
        Ok(())
    }

    /// A whole script as passages. If it does not parse, each stretch between its prose is tried alone.
    pub fn passages(&self, source: Span) -> Vec<Passage> {
        if let Ok(statements) = self.interp.parse(source) {
            return self.group(source, statements);
        }
        let lines: Vec<&str> = self.interp.sources.text(source).split_inclusive('\n').collect();
        let mut at = source.start;
        let stretch = |lines: &[&str]| {
            let span = Span { start: at, end: at + lines.concat().len() as u32, ..source };
            at = span.end;
            self.interp.parse(span).map_or_else(
                |error| vec![Passage::Unreadable(lines.concat().trim().into(), error)],
                |statements| self.group(span, statements),
            )
        };
        lines.chunk_by(|a, b| a.starts_with("##") == b.starts_with("##")).flat_map(stretch).collect()
    }

    fn group(&self, source: Span, statements: Vec<Expr>) -> Vec<Passage> {
        let text = &self.interp.sources.of(source).text[..source.end as usize];
        let mut passages = Vec::new();
        let mut done = source.start as usize;
        let exercises: Vec<_> = statements.iter().flat_map(exercises_in).collect();
        for statement in statements {
            let start = statement.span.start as usize;
            let end = statement.span.end as usize;
            let line_end = text[end..].find('\n').map_or(text.len(), |length| end + length);
            let stretch = without_exercises(text, done..line_end, &exercises).replace('\r', "");
            match (passages.last_mut(), &statement.kind) {
                (Some(Passage::Prose(prose)), Kind::Prose) => {
                    *prose += if text[done..start].matches('\n').count() > 1 { "\n\n" } else { "\n" };
                    *prose += &text[start..end];
                }
                (_, Kind::Prose) => passages.push(Passage::Prose(text[start..end].into())),
                (Some(Passage::Code(code, earlier)), _) if start < done => {
                    *code += &stretch;
                    earlier.push(statement);
                }
                _ if matches!(statement.as_call(), Some(("exercise", _))) => {
                    passages.push(Passage::Code(String::new(), vec![statement]))
                }
                _ => passages.push(Passage::Code(stretch.trim_prefix('\n').into(), vec![statement])),
            }
            done = line_end;
        }
        passages
    }
}

/// Whether more lines could complete the code.
pub fn is_unfinished(text: &str) -> bool {
    let is_command = text.trim_start().starts_with(':') && !text.contains(['(', '[', '{']);
    !is_command
        && crate::syntax::parse(text, Span::new(0, 0..text.len())).is_err_and(|error| error.kind == Fault::Unfinished)
}
