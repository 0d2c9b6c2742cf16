//! Code that only works out a number, specialised to run on bare floats.
//!
//! It has no side effects, so it can simply be tried. NaN means that something was not a plain number, and the caller
//! then evaluates the node in full.

use super::index::offset;
use super::node::{Code, Node, Variable};
use super::operators::arithmetic;
use super::{Interp, Value};
use crate::syntax::Op;
use crate::table::Column;
use std::mem::ManuallyDrop;
use std::rc::Rc;

/// From the interpreter, the call's own slots, and how deep that call is.
type Run = Rc<dyn Fn(&Interp, &[Value], usize) -> f64>;

#[derive(Clone)]
pub enum Floats {
    Number(f64),
    Variable(Shifted),
    Compound(Run),
}

/// A variable plus a number. `i - 1` is common enough to be spared a call.
#[derive(Clone, Copy)]
pub struct Shifted(Variable, f64);

/// One kind of `Floats`. Code that is made for each kind need not ask which it has.
trait Operand: 'static {
    fn get(&self, interp: &Interp, slots: &[Value], depth: usize) -> f64;
}

impl Operand for f64 {
    #[inline(always)]
    fn get(&self, _: &Interp, _: &[Value], _: usize) -> f64 {
        *self
    }
}

impl Operand for Shifted {
    #[inline(always)]
    fn get(&self, interp: &Interp, slots: &[Value], _: usize) -> f64 {
        let Shifted(variable, shift) = *self;
        if let Some(Value::Number(x)) = variable.local.and_then(|slot| slots.get(slot as usize)) {
            return x + shift;
        }
        if let Value::Number(x) = held(interp, slots, variable) { x + shift } else { f64::NAN }
    }
}

impl Operand for Run {
    #[inline(always)]
    fn get(&self, interp: &Interp, slots: &[Value], depth: usize) -> f64 {
        self(interp, slots, depth)
    }
}

#[inline(always)]
fn held<'a>(interp: &'a Interp, slots: &'a [Value], variable: Variable) -> &'a Value {
    match variable.local.map(|slot| &slots[slot as usize]) {
        Some(value) if !value.is_nothing() => value,
        _ => &interp.globals.values[variable.global as usize],
    }
}

fn compound(run: impl Fn(&Interp, &[Value], usize) -> f64 + 'static) -> Floats {
    Floats::Compound(Rc::new(run))
}

fn binary(a: Floats, b: Floats, apply: impl Fn(f64, f64) -> f64 + 'static) -> Floats {
    match a {
        Floats::Number(a) => with_left(a, b, apply),
        Floats::Variable(a) => with_left(a, b, apply),
        Floats::Compound(a) => with_left(a, b, apply),
    }
}

fn with_left(a: impl Operand, b: Floats, apply: impl Fn(f64, f64) -> f64 + 'static) -> Floats {
    match b {
        Floats::Number(b) => with_both(a, b, apply),
        Floats::Variable(b) => with_both(a, b, apply),
        Floats::Compound(b) => with_both(a, b, apply),
    }
}

fn with_both(a: impl Operand, b: impl Operand, apply: impl Fn(f64, f64) -> f64 + 'static) -> Floats {
    compound(move |interp, slots, depth| apply(a.get(interp, slots, depth), b.get(interp, slots, depth)))
}

fn element<const N: usize>(variable: Variable, indexes: [Floats; N]) -> Floats {
    let find = move |interp: &Interp, slots: &[Value], depth: usize| {
        let at = |index: &Floats, length: usize| offset(index.run(interp, slots, depth), length);
        match (held(interp, slots, variable), &indexes[..]) {
            (Value::Vector(vector), [i]) if let Column::Numbers(values) = &vector.cells => {
                Some(values[at(i, values.len())?])
            }
            (Value::Matrix(m), [i, j]) if !m.is_logical => Some(m.values[at(i, m.rows)? + m.rows * at(j, m.cols)?]),
            _ => None,
        }
    };
    compound(move |interp, slots, depth| find(interp, slots, depth).unwrap_or(f64::NAN))
}

/// `if a < b`, or another comparison that `holds`.
fn choice([a, b, then, otherwise]: [Floats; 4], holds: impl Fn(f64, f64) -> bool + 'static) -> Floats {
    compound(move |interp, slots, depth| match (a.run(interp, slots, depth), b.run(interp, slots, depth)) {
        (a, b) if a.is_nan() || b.is_nan() => f64::NAN,
        (a, b) if holds(a, b) => then.run(interp, slots, depth),
        _ => otherwise.run(interp, slots, depth),
    })
}

fn call<const N: usize>(callee: Variable, arguments: [Floats; N]) -> Floats {
    compound(move |interp, slots, depth| {
        let Value::Function(closure) = held(interp, slots, callee) else { return f64::NAN };
        let mut own = ManuallyDrop::new([const { Value::Nothing }; N]);
        for (slot, argument) in own.iter_mut().zip(&arguments) {
            let x = argument.run(interp, slots, depth);
            if x.is_nan() {
                return x;
            }
            slot.overwrite(Value::Number(x));
        }
        interp.try_on_floats(&closure.code, &own[..], depth)
    })
}

impl Floats {
    #[inline(always)]
    pub fn run(&self, interp: &Interp, slots: &[Value], depth: usize) -> f64 {
        match self {
            Floats::Number(x) => *x,
            Floats::Variable(variable) => variable.get(interp, slots, depth),
            Floats::Compound(run) => run(interp, slots, depth),
        }
    }

    /// For a number, a variable, or code that has been specialised already.
    pub fn of_simple(node: &Node) -> Option<Floats> {
        match &node.code {
            Code::Number(x) => Some(Floats::Number(*x)),
            // Adding −0 changes no number, not even the sign of a zero.
            Code::Variable(variable) => Some(Floats::Variable(Shifted(*variable, -0.0))),
            Code::Scalar(floats, _) => Some(floats.clone()),
            _ => None,
        }
    }

    /// For arithmetic, or an element of a variable, whose parts are specialised by `part`.
    pub fn of_arithmetic(code: &Code, part: fn(&Node) -> Option<Floats>) -> Option<Floats> {
        Some(match code {
            Code::Binary(op @ (Op::Add | Op::Subtract), a, b)
                if let (&Code::Variable(variable), &Code::Number(x)) = (&a.code, &b.code) =>
            {
                Floats::Variable(Shifted(variable, if *op == Op::Add { x } else { -x }))
            }
            Code::Binary(Op::Add, a, b) => binary(part(a)?, part(b)?, |a, b| a + b),
            Code::Binary(Op::Subtract, a, b) => binary(part(a)?, part(b)?, |a, b| a - b),
            Code::Binary(Op::Multiply, a, b) => binary(part(a)?, part(b)?, |a, b| a * b),
            Code::Binary(Op::Divide, a, b) => binary(part(a)?, part(b)?, |a, b| a / b),
            &Code::Binary(op, ref a, ref b) if op.is_arithmetic() => {
                binary(part(a)?, part(b)?, move |a, b| arithmetic(op, a, b))
            }
            Code::Negate(inner) => binary(part(inner)?, Floats::Number(0.0), |x, _| -x),
            Code::Index(base, indexes) => match (&base.code, &indexes[..]) {
                (&Code::Variable(variable), [i]) => element(variable, [part(i)?]),
                (&Code::Variable(variable), [i, j]) => element(variable, [part(i)?, part(j)?]),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// For a function's body, which may also choose, and call other such functions.
    pub fn of_body(node: &Node) -> Option<Floats> {
        let part = Floats::of_body;
        match &node.code {
            Code::If(test, then, Some(otherwise)) => {
                let Code::Binary(op, a, b) = &test.code else { return None };
                let parts = [part(a)?, part(b)?, part(then)?, part(otherwise)?];
                Some(match op {
                    Op::Equal => choice(parts, |a, b| a == b),
                    Op::NotEqual => choice(parts, |a, b| a != b),
                    Op::Less => choice(parts, |a, b| a < b),
                    Op::LessOrEqual => choice(parts, |a, b| a <= b),
                    Op::Greater => choice(parts, |a, b| a > b),
                    Op::GreaterOrEqual => choice(parts, |a, b| a >= b),
                    _ => return None,
                })
            }
            Code::Call(callee, arguments) if arguments.iter().all(|argument| argument.name.is_none()) => {
                let Code::Variable(callee) = callee.code else { return None };
                match &arguments[..] {
                    [a] => Some(call(callee, [part(&a.value)?])),
                    [a, b] => Some(call(callee, [part(&a.value)?, part(&b.value)?])),
                    [a, b, c] => Some(call(callee, [part(&a.value)?, part(&b.value)?, part(&c.value)?])),
                    _ => None,
                }
            }
            code => Floats::of_simple(node).or_else(|| Floats::of_arithmetic(code, part)),
        }
    }
}
