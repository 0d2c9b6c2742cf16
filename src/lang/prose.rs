//! Values in prose.

use super::{Interp, Scope, Value, show};
use crate::error::{Error, Result};
use crate::render::markdown_escaped;
use crate::syntax::source::{Origin, Span};
use crate::syntax::{self, lexer};
use crate::table::number::brief;

impl Interp {
    /// Fills in each `{expr}` outside the maths and the code. What it gives stays text.
    /// `on_error` gets the braces as written, and says what to put in their place.
    pub fn fill_prose(
        &mut self,
        span: Span,
        scope: Scope,
        mut on_error: impl FnMut(&str, Error) -> Result<String>,
    ) -> Result<String> {
        let source = self.sources.text(span).to_string();
        let mut line = String::new();
        let mut at = 0;
        let mut closer = None;
        while let Some(c) = source[at..].chars().next() {
            let length = match c {
                '{' if closer.is_none() => lexer::interpolation_length(&source[at..]).unwrap_or(1),
                '\\' | '$' if source[at + 1..].starts_with(['$', '{', '}']) && !source[at..].starts_with("${") => 2,
                _ => c.len_utf8(),
            };
            let piece = &source[at..at + length];
            if c == '{' && length > 1 {
                let opening = span.start as usize + at;
                let code = Span::new(span.source, opening + 1..opening + length - 1);
                line += &self
                    .inserted(code, scope)
                    .map(|text| markdown_escaped(&text))
                    .or_else(|error| on_error(piece, error))?;
            } else {
                line += piece;
                if "$`".contains(c) && closer.is_none_or(|open| open == c) {
                    closer = closer.xor(Some(c));
                }
            }
            at += length;
        }
        Ok(line)
    }

    fn inserted(&mut self, code: Span, scope: Scope) -> Result<String> {
        let (length, decimals) = syntax::split_decimals(self.sources.text(code));
        let mut value = Value::Nothing;
        for statement in self.parse(Span { end: code.start + length as u32, ..code })? {
            value = self.execute(&statement, scope)?;
        }
        if let Some(words) = value.cells().filter(|cells| cells.is_text()) {
            return Ok(words.labels().into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(", "));
        }
        match value.single_number().filter(|_| decimals.is_none() && !matches!(value, Value::Bool(_))) {
            // A derivation's words sit beside its formulas, which have a true minus sign.
            Some(x) if x < 0.0 && self.sources.of(code).origin == Origin::Library => Ok(format!("−{}", brief(-x))),
            Some(x) => Ok(brief(x)),
            None => show::inline(&value, decimals, self),
        }
    }
}
