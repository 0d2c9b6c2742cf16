//! One line of working: the formula, the formula with the numbers in it, and the result.

use super::rounding::{DIGITS, digits_needed, is_small};
use crate::error::Result;
use crate::lang::{FromValue, Interp, Numbers, Scope, Value, show};
use crate::render::math::tex::{self, Binding, Tex};
use crate::syntax::{Expr, Kind};
use crate::table::{Column, Text};

const DIGITS_IN_ARRAYS: usize = 4;

/// Longer expressions are given by their result alone.
const LONGEST: u32 = 1500;

fn shows_formula(is_assigned: bool, expr: &Expr, result: &Value) -> bool {
    let is_given = matches!(expr.kind, Kind::Field(..))
        || expr.as_name().is_some_and(|name| name.starts_with('_'))
        || matches!(expr.as_call(), Some(("len" | "nrow" | "ncol", _)));
    result.cells().is_some()
        && expr.span.end - expr.span.start <= LONGEST
        && !(is_given && is_assigned)
        && !matches!(expr.kind, Kind::If(..))
}

pub struct Working {
    pub result: Value,
    /// The sides of the equation that shows how the result came about.
    pub sides: Vec<String>,
    /// Whether they hold a formula, and not only the result.
    pub has_formula: bool,
    /// Whether the numbers that are put in give the result again, rounded as they are.
    pub can_be_repeated: bool,
}

struct Worker<'a> {
    interp: &'a mut Interp,
    bindings: &'a [(Text, Value)],
    scope: Scope,
    digits: usize,
}

fn typeset(value: &Value, digits: usize, interp: &Interp) -> Result<Tex> {
    let digits = if is_small(value) { digits } else { DIGITS_IN_ARRAYS };
    Ok(match (value, value.cells()) {
        (Value::Number(x), _) => tex::number(*x, digits),
        (Value::Matrix(matrix), _) if !matrix.values.is_empty() => tex::matrix(matrix, digits),
        (_, Some(Column::Numbers(values))) if values.len() == 1 => tex::number(values[0], digits),
        (_, Some(Column::Numbers(values))) => tex::vector(&values, digits),
        _ => Tex::new(Binding::Atom, tex::words(&show::inline(value, None, interp)?)),
    })
}

/// A name, a field of one, or an element: something that is looked up rather than computed.
fn is_lookup(expr: &Expr) -> bool {
    matches!(expr.kind, Kind::Name(_) | Kind::Field(..) | Kind::Index(..))
}

impl Worker<'_> {
    fn value(&mut self, expr: &Expr) -> Option<Value> {
        self.interp.evaluate(expr, self.bindings, self.scope).ok()
    }

    fn numbers(&mut self, expr: &Expr) -> Option<Numbers> {
        Numbers::from_value(&self.value(expr)?)
    }

    /// Element `i` of each vector of `length`, and the value of each single number.
    fn element(&mut self, expr: &Expr, i: usize, length: usize) -> Option<Tex> {
        let is_opaque = is_lookup(expr)
            || matches!(expr.kind, Kind::Binary(crate::syntax::Op::MatrixProduct, ..))
            || self.is_summary(expr);
        let values = self.numbers(expr).filter(|values| is_opaque && (values.len() == 1 || values.len() == length))?;
        let is_pi = expr.as_name().is_some_and(|name| name == "pi");
        (!is_pi).then(|| tex::number(values[i.min(values.len() - 1)], self.digits - 1))
    }

    /// Whether this is a call that turns many numbers into one.
    fn is_summary(&mut self, expr: &Expr) -> bool {
        let mut has_many =
            |argument: &crate::syntax::Argument| self.numbers(&argument.value).is_some_and(|values| values.len() > 1);
        expr.as_call().is_some_and(|(_, arguments)| arguments.iter().any(&mut has_many))
            && self.value(expr).is_some_and(|value| value.single_number().is_some())
    }

    /// A sum or mean written out: its first terms, and its last.
    fn written_out(&mut self, expr: &Expr) -> Option<Tex> {
        let (function @ ("sum" | "mean"), [only]) = expr.as_call()? else { return None };
        let length = self.numbers(&only.value)?.len();
        let mut term =
            |i: usize| tex::draw(&only.value, &mut |part| self.element(part, i, length)).at_least(Binding::Product);
        let terms = match length {
            0 => return None,
            1..=3 => (0..length).map(term).collect(),
            _ if term(0).len() > 24 => vec![term(0), "\\cdots".into(), term(length - 1)],
            _ => vec![term(0), term(1), "\\cdots".into(), term(length - 1)],
        };
        let total = terms.join(" + ");
        Some(if function == "sum" {
            Tex::new(Binding::Sum, total)
        } else {
            Tex::new(Binding::Stacked, format!("\\frac{{{total}}}{{{length}}}"))
        })
    }

    fn with_numbers(&mut self, whole: &Expr) -> Tex {
        tex::draw(whole, &mut |part| {
            if std::ptr::eq(part, whole) && !is_lookup(part) {
                return self.written_out(part);
            }
            if part.as_name().is_some_and(|name| name == "pi") || !(is_lookup(part) || self.is_summary(part)) {
                return None;
            }
            typeset(&self.value(part).filter(is_small)?, self.digits, self.interp).ok()
        })
    }
}

pub fn work_out(
    interp: &mut Interp,
    name: Option<&str>,
    expr: &Expr,
    bindings: &[(Text, Value)],
    scope: Scope,
) -> Result<Working> {
    let before = interp.random.clone();
    let result = interp.evaluate(expr, bindings, scope)?;
    let mut sides: Vec<String> = name.map(|name| tex::name(name).text).into_iter().collect();
    let has_formula = shows_formula(name.is_some(), expr, &result);
    let mut can_be_repeated = true;
    if has_formula {
        sides.push(tex::draw(expr, &mut |_| None).text);
    }
    // Working the parts out again would draw other random numbers than the whole did.
    if has_formula && interp.random == before {
        interp.probe(|interp| {
            let needed = interp.unseen(|interp| digits_needed(interp, expr, bindings, scope, &result));
            can_be_repeated = needed.is_some();
            let mut worker = Worker { interp, bindings, scope, digits: needed.unwrap_or(DIGITS) };
            sides.push(worker.with_numbers(expr.without_parens()).text);
        });
    }
    sides.push(typeset(&result, DIGITS, interp)?.text);
    sides.dedup();
    Ok(Working { result, sides, has_formula, can_be_repeated })
}
