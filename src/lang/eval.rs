//! The walk itself: expressions, conditions and loops.

use super::index;
use super::node::{Closure, Code, Node, Quoted, Variable};
use super::operators::{self, arithmetic, compare};
use super::{Formula, FromValue, Interp, List, Record, Value, show};
use crate::error::{Error, Result, bail};
use crate::syntax::Op;
use crate::syntax::source::Span;
use crate::table::Text;
use std::rc::Rc;

/// Why evaluation left a node early: an error or, if there is none, the jump in `Interp::jump`.
pub struct Unwind(pub Option<Error>);

pub type Flow<T> = std::result::Result<T, Unwind>;

pub enum Jump {
    Break,
    Continue,
    Return(Value),
}

impl From<Error> for Unwind {
    fn from(error: Error) -> Unwind {
        Unwind(Some(error))
    }
}

impl Unwind {
    pub fn at(self, span: Span) -> Unwind {
        Unwind(self.0.map(|error| error.at(span)))
    }
}

impl Interp {
    pub(super) fn eval_to_end(&mut self, node: &Node) -> Result<Value> {
        self.eval(node).or_else(|unwind| self.land(unwind))
    }

    /// Turns a `return` into the function's value.
    pub(super) fn land(&mut self, unwind: Unwind) -> Result<Value> {
        match (unwind.0, std::mem::replace(&mut self.jump, Jump::Break)) {
            (Some(error), _) => Err(error),
            (None, Jump::Return(value)) => Ok(value),
            (None, _) => Ok(Value::Nothing),
        }
    }

    #[inline(always)]
    pub(super) fn peek(&self, variable: Variable) -> &Value {
        match variable.local.map(|slot| &self.stack[self.base + slot as usize]) {
            Some(value) if !value.is_nothing() => value,
            _ => &self.globals.values[variable.global as usize],
        }
    }

    #[inline(always)]
    pub(super) fn place(&mut self, variable: Variable) -> &mut Value {
        match variable.local {
            Some(slot) => &mut self.stack[self.base + slot as usize],
            None => &mut self.globals.values[variable.global as usize],
        }
    }

    /// The node's value if it is a plain number that takes no side effect to find; otherwise NaN,
    /// and the caller evaluates it in full.
    #[inline(always)]
    pub(super) fn scalar(&self, node: &Node) -> f64 {
        match &node.code {
            Code::Number(x) => *x,
            Code::Variable(variable) => {
                if let Value::Number(x) = self.peek(*variable) {
                    *x
                } else {
                    f64::NAN
                }
            }
            Code::Scalar(floats, _) => floats.run(self, &self.stack[self.base..], self.depth),
            _ => f64::NAN,
        }
    }

    /// As `eval`, without a call for plain numbers.
    #[inline(always)]
    pub(super) fn operand(&mut self, node: &Node) -> Flow<Value> {
        match self.scalar(node) {
            x if x.is_nan() => match &node.code {
                Code::Scalar(_, inner) => self.eval(inner),
                Code::Call(callee, arguments) => self.eval_call(callee, arguments, node.span),
                _ => self.eval(node),
            },
            x => Ok(Value::Number(x)),
        }
    }

    /// As `operand`, where something must come of it.
    #[inline(always)]
    pub(super) fn value_of(&mut self, node: &Node) -> Flow<Value> {
        match self.operand(node)? {
            Value::Nothing => Err(no_value(node.span).into()),
            value => Ok(value),
        }
    }

    /// The common constructs come first and stay small; each of the others has a function of its own.
    pub(super) fn eval(&mut self, node: &Node) -> Flow<Value> {
        match &node.code {
            Code::Number(x) => Ok(Value::Number(*x)),
            Code::Scalar(..) => self.operand(node),
            Code::If(test, then, otherwise) => match (self.condition(test)?, otherwise) {
                (true, _) => self.operand(then),
                (false, Some(otherwise)) => self.operand(otherwise),
                (false, None) => Ok(Value::Nothing),
            },
            Code::Binary(op, left, right) => self.binary(*op, left, right, node.span),
            Code::Call(callee, arguments) => self.eval_call(callee, arguments, node.span),
            Code::Assign(variable, steps, value) => self.assign(*variable, steps, value, node.span),
            Code::Store(_, assignment) => self.eval(assignment),
            Code::Block(statements) => self.block(statements),
            _ => self.eval_other(node).map_err(|unwind| unwind.at(node.span)),
        }
    }

    #[inline(never)]
    fn block(&mut self, statements: &[Node]) -> Flow<Value> {
        let mut last = Value::Nothing;
        for statement in statements {
            let is_done = self.assign_quickly(statement).is_some();
            last.overwrite(if is_done { Value::Nothing } else { self.eval(statement)? });
        }
        Ok(last)
    }

    #[inline(never)]
    fn binary(&mut self, op: Op, left: &Node, right: &Node, span: Span) -> Flow<Value> {
        let a = self.value_of(left)?;
        if matches!((op, &a), (Op::And, Value::Bool(false)) | (Op::Or, Value::Bool(true))) {
            return Ok(a);
        }
        let b = self.value_of(right)?;
        if let (&Value::Number(x), &Value::Number(y)) = (&a, &b) {
            let result = arithmetic(op, x, y);
            if !result.is_nan() {
                std::mem::forget((a, b));
                return Ok(Value::Number(result));
            }
        }
        operators::binary(self, op, a, b).map_err(|error| error.at(span).into())
    }

    #[inline(always)]
    fn condition(&mut self, test: &Node) -> Flow<bool> {
        if let Code::Binary(op, left, right) = &test.code
            && op.is_comparison()
            && let Some(order) = self.scalar(left).partial_cmp(&self.scalar(right))
        {
            return Ok(compare(*op, order));
        }
        self.general_condition(test)
    }

    #[inline(never)]
    fn general_condition(&mut self, test: &Node) -> Flow<bool> {
        let value = self.eval(test)?;
        if let Some(truth) = if let Value::Bool(truth) = value { Some(truth) } else { bool::from_value(&value) } {
            return Ok(truth);
        }
        let (found, hint) = match value.single_number() {
            Some(x) if x.is_nan() => ("NA".into(), "test for a missing value first, with `is_na(x)`"),
            None if value.cells().is_some_and(|cells| cells.len() != 1) => {
                (value.describe(), "use `any(...)` or `all(...)`, or `ifelse(test, yes, no)` to choose by element")
            }
            _ => (value.describe(), "compare it with something, as in `x > 0`"),
        };
        Err(Error::new(format!("a condition must be true or false, but this is {found}"))
            .hint(hint)
            .at(test.span)
            .into())
    }

    fn values(&mut self, nodes: &[Node]) -> Flow<Vec<Value>> {
        nodes.iter().map(|node| self.value_of(node)).collect()
    }

    /// A bare `:` gives `Value::Nothing`.
    pub(super) fn indexes(&mut self, nodes: &[Node]) -> Flow<Vec<Value>> {
        nodes
            .iter()
            .map(|node| if let Code::Constant(value) = &node.code { Ok(value.clone()) } else { self.value_of(node) })
            .collect()
    }

    fn leave(&mut self, jump: Jump) -> Flow<Value> {
        self.jump = jump;
        Err(Unwind(None))
    }

    #[inline(never)]
    fn eval_other(&mut self, node: &Node) -> Flow<Value> {
        Ok(match &node.code {
            Code::Constant(value) => value.clone(),
            Code::Variable(variable) => match self.peek(*variable) {
                Value::Nothing => self.unassigned(*variable)?,
                value => value.clone(),
            },
            Code::Text(parts) => self.interpolate(parts)?,
            Code::Vector(items) => Value::gather(self.values(items)?),
            Code::Record(names, values) => {
                Value::Record(Rc::new(Record { names: names.clone(), values: List(self.values(values)?) }))
            }
            Code::Negate(inner) => operators::negate(&self.value_of(inner)?)?,
            Code::Not(inner) => operators::not(&self.value_of(inner)?)?,
            Code::Index(base, indexes) => index::get(&self.value_of(base)?, &self.indexes(indexes)?)?,
            Code::Path(base, names) => {
                let base = self.value_of(base).map_err(|unwind| self.dotted_habit(unwind, node.span))?;
                index::follow(base, names, &self.context).map_err(|error| self.dotted_habit(error.into(), node.span))?
            }
            Code::Function(code, captures) => {
                let captured = List(captures.iter().map(|variable| self.peek(*variable).clone()).collect());
                Value::Function(Rc::new(Closure { code: code.clone(), captured }))
            }
            Code::Append(variable, steps, call) => self.append(*variable, steps, call).map(|()| Value::Nothing)?,
            Code::Formula(quoted) => self.formula(quoted, node.span),
            Code::For(variable, items, body) => self.for_loop(*variable, items, body)?,
            Code::While(test, body) => {
                while self.condition(test)? && self.turn(body)? {}
                Value::Nothing
            }
            Code::Discard(inner) => match self.eval(inner)? {
                Value::Nothing => Value::Nothing,
                lost => bail!("this gives {}, which would be lost", lost.describe();
                    "wrap it in `show(...)` to see it, or assign it; to continue the line before, end that line with \
                     its operator"),
            },
            Code::Break => self.leave(Jump::Break)?,
            Code::Continue => self.leave(Jump::Continue)?,
            Code::Return(value) => self.operand(value).and_then(|value| self.leave(Jump::Return(value)))?,
            Code::Use(path, scope) => {
                let Some(path) = Text::from_value(&self.eval(path)?) else {
                    bail!("`use` needs a file's name in quotes")
                };
                self.use_file(&path, node.span, *scope).map(|()| Value::Nothing)?
            }
            _ => self.eval(node)?,
        })
    }

    fn interpolate(&mut self, parts: &[(Node, Option<usize>)]) -> Flow<Value> {
        let mut text = String::new();
        for (part, decimals) in parts {
            let piece = show::inline(&self.value_of(part)?, *decimals, self).map_err(|error| error.at(part.span))?;
            show::check_length(text.len() + piece.len())?;
            text += &piece;
        }
        Ok(text.into())
    }

    fn formula(&self, quoted: &Quoted, span: Span) -> Value {
        let held =
            |(name, slot): &(Text, u32)| Some((name.clone(), self.stack[self.base + *slot as usize].clone().given()?));
        let response = quoted.response.clone();
        let terms = quoted.terms.clone();
        let captured = quoted.locals.iter().filter_map(held).collect();
        Value::Formula(Rc::new(Formula { response, terms, captured, scope: quoted.scope, span }))
    }

    /// Runs a loop's body once, and says whether to go on.
    #[inline(always)]
    fn turn(&mut self, body: &Node) -> Flow<bool> {
        self.context.check().map_err(Error::from)?;
        if self.assign_quickly(body).is_some() {
            return Ok(true);
        }
        match self.eval(body).map(Value::discard) {
            Ok(()) => Ok(true),
            Err(Unwind(None)) if !matches!(self.jump, Jump::Return(_)) => Ok(matches!(self.jump, Jump::Continue)),
            Err(unwind) => Err(unwind),
        }
    }

    #[inline(never)]
    fn for_loop(&mut self, variable: Variable, items: &Node, body: &Node) -> Flow<Value> {
        if let Code::Binary(Op::Range, from, to) = &items.code {
            let (first, count) =
                operators::range(&self.value_of(from)?, &self.value_of(to)?).map_err(|error| error.at(items.span))?;
            for i in 0..count as i64 {
                self.place(variable).set_number(first + i as f64);
                if !self.turn(body)? {
                    break;
                }
            }
            return Ok(Value::Nothing);
        }
        let value = self.value_of(items)?;
        let Some(elements) = value.items() else {
            let error = Error::new(format!("a loop cannot run over {}", value.describe()));
            return Err(error
                .hint("loop over `1:nrow(d)` for rows, or `names(d)` for columns and fields")
                .at(items.span)
                .into());
        };
        for element in elements {
            self.place(variable).overwrite(element);
            if !self.turn(body)? {
                break;
            }
        }
        Ok(Value::Nothing)
    }
}

#[cold]
fn no_value(span: Span) -> Error {
    Error::new("this gives no value")
        .hint("an `if` needs its `else` here, and a function must end with a value")
        .at(span)
}
