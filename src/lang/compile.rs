//! Resolves names to slots, before the walk.

use super::floats::Floats;
use super::node::{Argument, Code, Function, Node, Quoted, Step, Store, Variable};
use super::{Interp, Scope, Value};
use crate::error::{Error, Result, bail};
use crate::syntax::source::Span;
use crate::syntax::{self, Expr, Kind, Name, Op, Parameter, Piece};
use crate::table::{Names, Text};
use std::rc::Rc;

struct Compiler<'a> {
    interp: &'a mut Interp,
    scope: Scope,
    /// The slots of the function being compiled; none at the top level.
    locals: Option<Names>,
    in_loop: bool,
}

pub fn statement(interp: &mut Interp, statement: &Expr, scope: Scope) -> Result<Node> {
    Compiler { interp, scope, locals: None, in_loop: false }.node(statement)
}

pub fn function_of(interp: &mut Interp, body: &Expr, names: &[Text], scope: Scope) -> Result<Function> {
    let parameter = |name: &Text| Parameter { name: Name { text: name.clone(), span: body.span }, default: None };
    let parameters: Vec<Parameter> = names.iter().map(parameter).collect();
    Ok(Compiler { interp, scope, locals: None, in_loop: false }.function(None, &parameters, body, body.span, false)?.0)
}

/// A `Scalar` inside another would only repeat the attempt.
fn unwrap(node: &mut Node) {
    if let Code::Scalar(_, inner) = &mut node.code {
        node.code = std::mem::replace(&mut inner.code, Code::Break);
    }
}

/// Marks arithmetic on numbers, variables and elements as worth trying on bare floats first.
fn specialised(mut code: Code, span: Span) -> Code {
    let Some(floats) = Floats::of_arithmetic(&code, Floats::of_simple) else { return code };
    match &mut code {
        Code::Binary(_, left, right) => [left, right].into_iter().for_each(|part| unwrap(part)),
        Code::Negate(inner) => unwrap(inner),
        Code::Index(_, indexes) => indexes.iter_mut().for_each(unwrap),
        _ => {}
    }
    Code::Scalar(floats, Box::new(Node { code, span }))
}

fn assignment(target: Variable, steps: Vec<Step>, value: Box<Node>, span: Span) -> Code {
    let index = match &steps[..] {
        [Step::Index(indexes)] if let [index] = &indexes[..] => Floats::of_simple(index),
        _ => None,
    };
    let store = index.zip(Floats::of_simple(&value)).map(|(index, value)| Store { target, index, value });
    let code = Code::Assign(target, steps, value);
    match store {
        Some(store) => Code::Store(store, Box::new(Node { code, span })),
        None => code,
    }
}

impl Compiler<'_> {
    fn variable(&mut self, name: &Text) -> Variable {
        let local = self.locals.as_ref().and_then(|locals| locals.position(name)).map(|slot| slot as u32);
        Variable { local, global: self.interp.globals.slot(name, self.scope, self.interp.library) }
    }

    fn boxed(&mut self, expr: &Expr) -> Result<Box<Node>> {
        self.node(expr).map(Box::new)
    }

    fn nodes<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Node>> {
        exprs.into_iter().map(|expr| self.node(expr)).collect()
    }

    fn node(&mut self, expr: &Expr) -> Result<Node> {
        Ok(Node { code: self.code(expr).map_err(|error| error.at(expr.span))?, span: expr.span })
    }

    fn code(&mut self, expr: &Expr) -> Result<Code> {
        let scalar = |code| specialised(code, expr.span);
        Ok(match &expr.kind {
            Kind::Number(x) => Code::Number(*x),
            Kind::Bool(truth) => Code::Constant(Value::Bool(*truth)),
            Kind::All | Kind::Prose => Code::Constant(Value::Nothing),
            Kind::Rest => bail!("a lone `.` has a meaning only in a formula, as in `y ~ .`"),
            Kind::Name(name) => Code::Variable(self.variable(name)),
            Kind::Text(pieces) => self.text(pieces, expr.span)?,
            Kind::Vector(items) => Code::Vector(self.nodes(items)?),
            Kind::Record(fields) => {
                let names: Names = fields.iter().map(|(name, _)| name.text.clone()).collect();
                if let Some(name) = names.first_repeated() {
                    bail!("this record has two fields named `{name}`");
                }
                Code::Record(names, self.nodes(fields.iter().map(|(_, value)| value))?)
            }
            Kind::Paren(inner) => self.node(inner)?.code,
            Kind::Negate(inner) => match self.node(inner)? {
                Node { code: Code::Number(x), .. } => Code::Number(-x),
                inner => scalar(Code::Negate(inner.into())),
            },
            Kind::Not(inner) => Code::Not(self.boxed(inner)?),
            Kind::Binary(Op::Pipe, first, stage) => match &stage.kind {
                Kind::Call(callee, arguments) => self.call(callee, Some(first), arguments)?,
                _ => self.call(stage, Some(first), &[])?,
            },
            Kind::Binary(op @ (Op::Equal | Op::NotEqual), left, right) if is_na(left) || is_na(right) => {
                let tested = self.interp.sources.text(if is_na(left) { right.span } else { left.span });
                let negation = if *op == Op::NotEqual { "not " } else { "" };
                bail!("a comparison with NA is always NA"; "write `{negation}is_na({tested})`")
            }
            Kind::Binary(op, left, right) => scalar(Code::Binary(*op, self.boxed(left)?, self.boxed(right)?)),
            Kind::Field(..) => {
                let (base, names) = expr.as_path();
                Code::Path(self.boxed(base)?, names)
            }
            Kind::Index(base, indexes) => scalar(Code::Index(self.boxed(base)?, self.nodes(indexes)?)),
            Kind::Call(callee, arguments) => self.call(callee, None, arguments)?,
            Kind::Function(name, parameters, body) => {
                let (function, captures) = self.function(name.as_ref(), parameters, body, expr.span, name.is_none())?;
                let code = Code::Function(Rc::new(function), captures);
                match name {
                    Some(name) => {
                        Code::Assign(self.variable(&name.text), Vec::new(), Node { code, span: expr.span }.into())
                    }
                    None => code,
                }
            }
            Kind::Formula(response, terms) => self.quote(expr, response.as_deref(), terms),
            Kind::If(test, then, otherwise) => {
                Code::If(self.boxed(test)?, self.boxed(then)?, otherwise.as_deref().map(|e| self.boxed(e)).transpose()?)
            }
            Kind::Block(statements) => self.block(statements, true)?,
            Kind::Assign(target, value) => {
                let joins = is_concat(value);
                let value = self.boxed(value)?;
                let mut steps = Vec::new();
                let variable = self.target(target, &mut steps)?;
                if joins { Code::Append(variable, steps, value) } else { assignment(variable, steps, value, expr.span) }
            }
            Kind::For(name, items, body) => {
                Code::For(self.variable(&name.text), self.boxed(items)?, self.loop_body(body)?)
            }
            Kind::While(test, body) => Code::While(self.boxed(test)?, self.loop_body(body)?),
            Kind::Break | Kind::Continue if !self.in_loop => bail!("`break` and `continue` work only inside a loop"),
            Kind::Break => Code::Break,
            Kind::Continue => Code::Continue,
            Kind::Return(_) if self.locals.is_none() => bail!("`return` works only inside a function"),
            Kind::Return(Some(value)) => Code::Return(self.boxed(value)?),
            Kind::Return(None) => Code::Return(Node { code: Code::Constant(Value::Nothing), span: expr.span }.into()),
            Kind::Use(_) if self.locals.is_some() => bail!("`use` works only outside functions"),
            Kind::Use(path) => Code::Use(self.boxed(path)?, self.scope),
            Kind::Command(name, arguments) => self.command(name, arguments, expr.span)?,
        })
    }

    fn text(&mut self, pieces: &[Piece], span: Span) -> Result<Code> {
        let literal = |piece: &Piece| if let Piece::Literal(text) = piece { Some(text.clone()) } else { None };
        if let Some(text) = pieces.iter().map(literal).collect::<Option<String>>() {
            return Ok(Code::Constant(text.into()));
        }
        let part = |piece: &Piece| match piece {
            Piece::Literal(text) => Ok((Node { code: Code::Constant(text.as_str().into()), span }, None)),
            Piece::Value { expr, decimals } => Ok((self.node(expr)?, *decimals)),
        };
        pieces.iter().map(part).collect::<Result<_>>().map(Code::Text)
    }

    fn block(&mut self, statements: &[Expr], gives_value: bool) -> Result<Code> {
        let mut nodes = self.nodes(statements.iter().filter(|statement| !matches!(statement.kind, Kind::Prose)))?;
        let last = if gives_value { nodes.pop() } else { None };
        let checked = |node: Node| match node.code {
            Code::Assign(..) | Code::Store(..) | Code::Append(..) | Code::For(..) | Code::While(..) => node,
            _ => Node { span: node.span, code: Code::Discard(node.into()) },
        };
        let mut nodes: Vec<Node> = nodes.into_iter().map(checked).chain(last).collect();
        Ok(if nodes.len() == 1 { nodes.remove(0).code } else { Code::Block(nodes) })
    }

    fn loop_body(&mut self, body: &Expr) -> Result<Box<Node>> {
        let outer = std::mem::replace(&mut self.in_loop, true);
        let code =
            if let Kind::Block(statements) = &body.kind { self.block(statements, false) } else { self.code(body) };
        self.in_loop = outer;
        Ok(Box::new(Node { code: code?, span: body.span }))
    }

    fn target(&mut self, target: &Expr, steps: &mut Vec<Step>) -> Result<Variable> {
        let (base, step) = match &target.kind {
            Kind::Name(name) => return Ok(self.variable(name)),
            Kind::Index(base, indexes) => (&**base, Step::Index(self.nodes(indexes)?)),
            Kind::Field(..) => (target.as_path().0, Step::Path(target.as_path().1)),
            _ => {
                let error = Error::new("only a name, an element or a field can be assigned to");
                return Err(error
                    .hint("to compare, write `==`; to define a function, write `fn f(x) { ... }`")
                    .at(target.span));
            }
        };
        let variable = self.target(base, steps)?;
        steps.push(step);
        Ok(variable)
    }

    fn call(&mut self, callee: &Expr, piped: Option<&Expr>, given: &[syntax::Argument]) -> Result<Code> {
        let named =
            given.iter().map(|argument| (argument.name.as_ref().map(|name| name.text.clone()), &argument.value));
        let argument = |(name, value)| Ok(Argument { name, value: self.node(value)? });
        let arguments =
            piped.map(|first| (None, first)).into_iter().chain(named).map(argument).collect::<Result<_>>()?;
        Ok(Code::Call(self.boxed(callee)?, arguments))
    }

    fn quote(&mut self, whole: &Expr, response: Option<&Expr>, terms: &Expr) -> Code {
        let mut names = Vec::new();
        whole.mentioned_names(&mut names);
        let local =
            |name: Text| Some((self.locals.as_ref()?.position(&name)? as u32, name)).map(|(slot, name)| (name, slot));
        let locals = names.into_iter().filter_map(local).collect();
        Code::Formula(Box::new(Quoted { response: response.cloned(), terms: terms.clone(), locals, scope: self.scope }))
    }

    /// The commands that scripts share with the REPL are calls of builtins.
    fn command(&mut self, name: &Name, arguments: &[Expr], span: Span) -> Result<Code> {
        let library = self.interp.library;
        let call = |function: &str, values: Vec<Node>| {
            let callee =
                Node { code: Code::Constant(library.get(function).map_or(Value::Nothing, Value::Builtin)), span };
            Node {
                code: Code::Call(
                    callee.into(),
                    values.into_iter().map(|value| Argument { name: None, value }).collect(),
                ),
                span,
            }
        };
        let shown = match (name.text.as_str(), arguments) {
            ("plot", [subject]) => call("plot", vec![self.node(subject)?]),
            ("plot", [subject, file]) => {
                call("preview", vec![call("plot", vec![self.node(subject)?]), self.node(file)?])
            }
            ("explain", [subject]) => {
                call("explain", vec![Node { code: self.quote(subject, None, subject), span: subject.span }])
            }
            ("help", []) => call("help", Vec::new()),
            ("help", [topic]) => {
                let word = self.interp.sources.text(topic.span).trim_matches(['"', '\'']).trim_end_matches("()");
                call("help", vec![Node { code: Code::Constant(word.into()), span: topic.span }])
            }
            ("plot" | "explain" | "help", _) => bail!("`:{}` cannot take these arguments", name.text;
                "write `:plot EXPR`, `:plot EXPR, \"FILE.svg\"`, `:explain EXPR` or `:help NAME`"),
            (other, _) => bail!("`:{other}` is not a command here";
                "scripts have `:plot`, `:explain` and `:help`; the REPL's other commands stand alone on their line"),
        };
        Ok(if name.text == "plot" && arguments.len() == 2 { shown } else { call("show", vec![shown]) }.code)
    }

    /// A closure captures every name that it mentions; an `fn` only the locals of a function around it.
    fn function(
        &mut self,
        name: Option<&Name>,
        parameters: &[Parameter],
        body: &Expr,
        span: Span,
        captures_all: bool,
    ) -> Result<(Function, Vec<Variable>)> {
        let mut slots: Names = parameters.iter().map(|parameter| parameter.name.text.clone()).collect();
        if let Some(repeated) = slots.first_repeated() {
            bail!("this function has two parameters named `{repeated}`");
        }
        let mut mentioned = Vec::new();
        let mut assigned = Vec::new();
        let mut captures = Vec::new();
        parameters
            .iter()
            .flat_map(|parameter| &parameter.default)
            .chain([body])
            .for_each(|expr| expr.mentioned_names(&mut mentioned));
        for free in mentioned {
            let variable = self.variable(&free);
            if slots.position(&free).is_none() && (captures_all || variable.local.is_some()) {
                slots.push(free);
                captures.push(variable);
            }
        }
        let self_slot = name.and_then(|name| slots.position(&name.text)).filter(|&slot| slot >= parameters.len());
        body.assigned_names(&mut assigned);
        for local in assigned {
            if slots.position(&local).is_none() {
                slots.push(local);
            }
        }
        let count = slots.len();
        let mut inner = Compiler { interp: self.interp, scope: self.scope, locals: Some(slots), in_loop: false };
        let parameter = |p: &Parameter| {
            Ok((p.name.text.clone(), p.default.as_ref().map(|default| inner.node(default)).transpose()?))
        };
        let parameters: Vec<_> = parameters.iter().map(parameter).collect::<Result<_>>()?;
        let name = name.map(|name| name.text.clone());
        let self_slot = self_slot.map(|slot| slot as u32);
        let body = inner.node(body)?;
        let floats = Floats::of_body(&body).filter(|_| count == parameters.len());
        let has_failed_on_floats = false.into();
        Ok((Function { name, parameters, slots: count, self_slot, body, floats, has_failed_on_floats, span }, captures))
    }
}

/// `NA` as it is typed, or `[NA]`.
fn is_na(expr: &Expr) -> bool {
    match &expr.without_parens().kind {
        Kind::Number(x) => x.is_nan(),
        Kind::Vector(items) => !items.is_empty() && items.iter().all(is_na),
        _ => false,
    }
}

fn is_concat(expr: &Expr) -> bool {
    let call = if let Kind::Binary(Op::Pipe, _, stage) = &expr.kind { stage } else { expr };
    matches!(call.as_call(), Some(("concat", _)))
}
