//! The tree that is walked: the syntax tree with every name resolved to a slot.

use super::floats::Floats;
use super::{List, Scope, Value};
use crate::syntax::source::Span;
use crate::syntax::{Expr, Name, Op};
use crate::table::{Names, Text};
use std::cell::Cell;
use std::rc::Rc;

pub struct Node {
    pub code: Code,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Variable {
    /// A local that has not been assigned yet reads as the top-level variable.
    pub local: Option<u32>,
    pub global: u32,
}

#[repr(u8)]
pub enum Code {
    Number(f64),
    Variable(Variable),
    /// Arithmetic on numbers, variables and elements: worth trying on bare floats first.
    Scalar(Floats, Box<Node>),
    Binary(Op, Box<Node>, Box<Node>),
    Index(Box<Node>, Vec<Node>),
    Call(Box<Node>, Vec<Argument>),
    If(Box<Node>, Box<Node>, Option<Box<Node>>),
    Block(Vec<Node>),
    Assign(Variable, Vec<Step>, Box<Node>),
    /// Such arithmetic assigned to an element, with the assignment in full.
    Store(Store, Box<Node>),
    /// An assignment of a call of `concat`, which may be able to extend its target in place.
    Append(Variable, Vec<Step>, Box<Node>),
    Constant(Value),
    Text(Vec<(Node, Option<usize>)>),
    Vector(Vec<Node>),
    Record(Names, Vec<Node>),
    Negate(Box<Node>),
    Not(Box<Node>),
    Path(Box<Node>, Vec<Name>),
    /// A function, and the variables that it captures.
    Function(Rc<Function>, Vec<Variable>),
    Formula(Box<Quoted>),
    For(Variable, Box<Node>, Box<Node>),
    While(Box<Node>, Box<Node>),
    /// A statement whose value would be lost.
    Discard(Box<Node>),
    Break,
    Continue,
    Return(Box<Node>),
    Use(Box<Node>, Scope),
}

/// `target[index] = value`, held in the node itself: each pointer to follow would delay the next turn of a loop.
pub struct Store {
    pub target: Variable,
    pub index: Floats,
    pub value: Floats,
}

pub struct Argument {
    pub name: Option<Text>,
    pub value: Node,
}

/// One level of an assignment's target. The bare `:` is an index of `Value::Nothing`.
pub enum Step {
    Path(Vec<Name>),
    Index(Vec<Node>),
}

pub struct Quoted {
    pub response: Option<Expr>,
    pub terms: Expr,
    pub locals: Vec<(Text, u32)>,
    pub scope: Scope,
}

/// A call's slots hold the parameters, then the captured variables, then the other locals.
pub struct Function {
    pub name: Option<Text>,
    pub parameters: Vec<(Text, Option<Node>)>,
    pub slots: usize,
    /// Where a function defined inside another finds itself.
    pub self_slot: Option<u32>,
    pub body: Node,
    /// The body on bare floats, if it can be, and whether that has ever failed. One failure ends the attempts.
    pub floats: Option<Floats>,
    pub has_failed_on_floats: Cell<bool>,
    pub span: Span,
}

pub struct Closure {
    pub code: Rc<Function>,
    pub captured: List,
}
