//! Draws an expression as TeX, from its syntax tree, so that what is shown is what is run.

use crate::syntax::{Argument, Expr, Kind, Op, Piece};
use crate::table::{Matrix, number};

const GREEK: [&str; 30] = [
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda", "mu", "nu", "xi", "pi",
    "rho", "sigma", "tau", "phi", "chi", "psi", "omega", "Gamma", "Delta", "Theta", "Lambda", "Sigma", "Phi", "Psi",
    "Omega", "ell",
];

/// How tightly a piece holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Binding {
    Relation,
    Sum,
    Product,
    /// A fraction or a power: safe in a product, but not as the base of a power.
    Stacked,
    Atom,
}

#[derive(Clone)]
pub struct Tex {
    pub text: String,
    pub binding: Binding,
}

impl Tex {
    pub fn new(binding: Binding, text: impl Into<String>) -> Tex {
        Tex { text: text.into(), binding }
    }

    /// The text, in brackets if it holds together less than `needed`.
    pub fn at_least(&self, needed: Binding) -> String {
        if self.binding < needed { format!("\\left({}\\right)", self.text) } else { self.text.clone() }
    }
}

/// Words as they are, whatever characters they hold.
pub fn words(text: &str) -> String {
    let safe = |c: char| match c {
        '\\' => '∖',
        '{' => '(',
        '}' => ')',
        '%' => '％',
        '<' => '‹',
        '>' => '›',
        '&' | '$' | '#' => ' ',
        _ => c,
    };
    format!(
        "\\text{{{}}}",
        crate::text::harmless(&crate::text::shortened(text, 60), false).chars().map(safe).collect::<String>()
    )
}

pub fn number(x: f64, digits: usize) -> Tex {
    let text = number::significant(x, digits);
    let (binding, text) = match text.split_once('e') {
        Some((mantissa, exponent)) => (Binding::Product, format!("{mantissa} \\times 10^{{{exponent}}}")),
        None => (Binding::Atom, text.replace("inf", "\\infty").replace("NA", "\\text{NA}")),
    };
    Tex::new(if x < 0.0 { Binding::Sum } else { binding }, text)
}

/// The first few values of a vector.
pub fn vector(values: &[f64], digits: usize) -> Tex {
    let shown = if values.len() <= 6 { values.len() } else { 4 };
    let items =
        values[..shown].iter().map(|&x| number(x, digits).text).chain((shown < values.len()).then(|| "\\ldots".into()));
    Tex::new(Binding::Atom, format!("\\left({}\\right)", items.collect::<Vec<_>>().join(", ")))
}

/// The top left corner of a matrix.
pub fn matrix(matrix: &Matrix, digits: usize) -> Tex {
    let places = |count: usize| (0..count.min(4)).map(move |i| (count <= 4 || i < 3).then_some(i));
    let cell = |i: Option<usize>, j: Option<usize>| match (i, j) {
        (Some(i), Some(j)) => number(matrix.column(j)[i], digits).text,
        (Some(_), None) => "\\cdots".into(),
        (None, Some(_)) => "\\vdots".into(),
        (None, None) => "\\ddots".into(),
    };
    let rows: Vec<String> =
        places(matrix.rows).map(|i| places(matrix.cols).map(|j| cell(i, j)).collect::<Vec<_>>().join(" & ")).collect();
    Tex::new(Binding::Atom, format!("\\begin{{pmatrix}} {} \\end{{pmatrix}}", rows.join(" \\\\ ")))
}

fn symbol(word: &str) -> String {
    match word {
        "inf" => "\\infty".into(),
        _ if GREEK.contains(&word) => format!("\\{word} "),
        _ if word.chars().count() == 1 && word.chars().all(char::is_alphanumeric) => word.into(),
        _ => words(word),
    }
}

/// `sigma_a` is σ with a subscript, `f_bar` and `y_hat` take accents, `b_star` a star, `sigma_sq` a square,
/// `RSS0` a subscript, and `log10_BF` a logarithm.
pub fn name(name: &str) -> Tex {
    for (prefix, function) in [("log10_", "\\log_{10}"), ("ln_", "\\ln"), ("det_", "\\det")] {
        if let Some(rest) = name.strip_prefix(prefix).filter(|rest| !rest.is_empty()) {
            return Tex::new(Binding::Stacked, format!("{function} {}", self::name(rest).text));
        }
    }
    let mut parts = name.trim_start_matches('_').split('_');
    let first = parts.next().unwrap_or_default();
    let stem =
        Some(first.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|stem| !stem.is_empty()).unwrap_or(first);
    let mut text = symbol(stem);
    let mut above = "";
    let mut below: Vec<String> =
        Some(&first[stem.len()..]).filter(|digits| !digits.is_empty()).map(String::from).into_iter().collect();
    for part in parts {
        match part {
            "bar" => text = format!("\\overline{{{text}}}"),
            "hat" | "tilde" => text = format!("\\{part}{{{text}}}"),
            "star" => above = "^{*}",
            "sq" => above = "^{2}",
            _ => below.push(symbol(part)),
        }
    }
    let below = if below.is_empty() { String::new() } else { format!("_{{{}}}", below.join("\\text{,}")) };
    Tex::new(if above.is_empty() { Binding::Atom } else { Binding::Stacked }, format!("{{{text}}}{below}{above}"))
}

/// Gives the numbers that stand in for a part of the expression, or `None` to draw it in symbols.
pub type Substitute<'a> = dyn FnMut(&Expr) -> Option<Tex> + 'a;

pub fn draw(expr: &Expr, substitute: &mut Substitute) -> Tex {
    use Binding::*;
    if let Some(numbers) = substitute(expr) {
        return numbers;
    }
    let mut listed = |items: &mut dyn Iterator<Item = &Expr>| {
        items.map(|item| draw(item, substitute).text).collect::<Vec<_>>().join(", ")
    };
    match &expr.kind {
        Kind::Number(x) => number(*x, number::SHOWN),
        Kind::Bool(truth) => Tex::new(Atom, words(&truth.to_string())),
        Kind::Name(text) => name(text),
        Kind::All => Tex::new(Atom, "{\\cdot}"),
        Kind::Text(pieces) => Tex::new(
            Atom,
            words(&pieces.iter().map(|p| if let Piece::Literal(text) = p { text } else { "…" }).collect::<String>()),
        ),
        Kind::Paren(inner) => draw(inner, substitute),
        Kind::Field(_, field) => name(&field.text),
        Kind::Vector(items) => Tex::new(Atom, format!("\\left({}\\right)", listed(&mut items.iter()))),
        Kind::Index(base, indexes) => {
            let below = listed(&mut indexes.iter());
            Tex::new(Atom, format!("{{{}}}_{{{below}}}", draw(base, substitute).at_least(Atom)))
        }
        Kind::Negate(inner) => match substitute(inner).as_ref().and_then(|number| number.text.strip_prefix('-')) {
            Some(size) if !size.contains(' ') => Tex::new(Atom, size),
            _ => Tex::new(Sum, format!("-{}", draw(inner, substitute).at_least(Product))),
        },
        Kind::Not(inner) => Tex::new(Relation, format!("\\text{{not}}\\; {}", draw(inner, substitute).at_least(Sum))),
        Kind::Binary(op, left, right) => binary(*op, draw(left, substitute), draw(right, substitute)),
        Kind::Call(callee, arguments) => call(callee, arguments, substitute),
        Kind::Function(_, parameters, body) => {
            let names: Vec<String> = parameters.iter().map(|parameter| name(&parameter.name.text).text).collect();
            Tex::new(Relation, format!("{} \\mapsto {}", names.join(", "), draw(body, &mut |_| None).text))
        }
        _ => Tex::new(Atom, "\\ldots"),
    }
}

/// Whether this starts with a vector's numbers.
fn is_listed(text: &str) -> bool {
    let first = text.strip_prefix("\\left(").and_then(|rest| rest.split_once(", "));
    first.is_some_and(|(first, _)| first.parse::<f64>().is_ok())
}

fn binary(op: Op, a: Tex, b: Tex) -> Tex {
    use Binding::*;
    // A leading minus would collide with the operator.
    let right = |needed| b.at_least(if b.text.starts_with('-') { Atom } else { needed });
    let relation = |sign: &str| Tex::new(Relation, format!("{} {sign} {}", a.at_least(Sum), b.at_least(Sum)));
    match op {
        Op::Add => Tex::new(Sum, format!("{} + {}", a.at_least(Sum), right(Sum))),
        Op::Subtract => Tex::new(Sum, format!("{} - {}", a.at_least(Sum), right(Product))),
        Op::Multiply | Op::MatrixProduct => {
            let left = if a.text.starts_with('-') && !a.text[1..].contains([' ', '+']) {
                a.text.clone()
            } else {
                a.at_least(Product)
            };
            let second = right(Product);
            let is_figure = |text: &str| {
                text.trim_start_matches(['{']).starts_with(|c: char| c.is_ascii_digit())
                    || text.starts_with("\\frac")
                    || text.starts_with("\\left(-")
                    || is_listed(text)
            };
            let sign = if is_figure(&second) || a.text.contains("\\text") || second.starts_with("{\\text") {
                "\\cdot"
            } else {
                "\\,"
            };
            Tex::new(if left.starts_with('-') { Sum } else { Product }, format!("{left} {sign} {second}"))
        }
        Op::Divide => Tex::new(Stacked, format!("\\frac{{{}}}{{{}}}", a.text, b.text)),
        Op::Power => Tex::new(Stacked, format!("{{{}}}^{{{}}}", a.at_least(Atom), b.text)),
        Op::Range => Tex::new(Relation, format!("{} \\ldots {}", a.at_least(Product), b.at_least(Product))),
        Op::Remainder => relation("\\;\\text{mod}\\;"),
        Op::Pipe => relation("\\rightarrow"),
        Op::Equal => relation("="),
        Op::NotEqual => relation("\\neq"),
        Op::Less => relation("\\lt"),
        Op::Greater => relation("\\gt"),
        Op::LessOrEqual => relation("\\leq"),
        Op::GreaterOrEqual => relation("\\geq"),
        Op::And | Op::Or => Tex::new(Relation, format!("{} \\;\\text{{{}}}\\; {}", a.text, op.symbol(), b.text)),
    }
}

fn call(callee: &Expr, arguments: &[Argument], substitute: &mut Substitute) -> Tex {
    use Binding::*;
    let given: Vec<Tex> = arguments.iter().map(|argument| draw(&argument.value, substitute)).collect();
    let inside = given.iter().map(|tex| tex.text.as_str()).collect::<Vec<_>>().join(", ");
    let applied = |function: &str| Tex::new(Stacked, format!("{function}\\left({inside}\\right)"));
    let function = callee.as_name().map_or("f", |name| name);
    match (function, &given[..]) {
        ("sqrt", [x]) => Tex::new(Stacked, format!("\\sqrt{{{}}}", x.text)),
        ("abs", [x]) => Tex::new(Atom, format!("\\left|{}\\right|", x.text)),
        ("floor", [x]) => Tex::new(Atom, format!("\\left\\lfloor {}\\right\\rfloor", x.text)),
        ("sum", [x]) => Tex::new(Product, format!("\\sum {}", x.at_least(Product))),
        ("prod", [x]) => Tex::new(Product, format!("\\prod {}", x.at_least(Product))),
        ("transpose", [x]) => Tex::new(Stacked, format!("{{{}}}^{{\\top}}", x.at_least(Atom))),
        ("inv", [x]) => Tex::new(Stacked, format!("{{{}}}^{{-1}}", x.at_least(Atom))),
        ("solve", [a, b]) => Tex::new(Product, format!("{{{}}}^{{-1}} \\, {}", a.at_least(Atom), b.at_least(Product))),
        ("det", [x]) => Tex::new(Stacked, format!("\\det {}", x.at_least(Atom))),
        ("identity", _) => Tex::new(Atom, "I"),
        ("sf", [variable, x]) => Tex::new(Atom, format!("P\\left({} \\gt {}\\right)", variable.text, x.text)),
        ("cdf", [variable, x]) => Tex::new(Atom, format!("P\\left({} \\leq {}\\right)", variable.text, x.text)),
        ("student", _) => applied("t"),
        ("fisher", _) => applied("F"),
        ("normal", _) => applied("\\operatorname{Gaussian}"),
        ("min" | "max", [x]) if matches!(arguments[0].value.kind, Kind::Vector(_)) => {
            Tex::new(Stacked, format!("\\operatorname{{{function}}}{}", x.text))
        }
        ("chisq", _) => applied("\\chi^2"),
        ("log", _) => applied("\\ln"),
        ("log10", _) => applied("\\log_{10}"),
        ("lgamma", _) => applied("\\ln\\Gamma"),
        ("trace", _) => applied("\\operatorname{tr}"),
        _ if function.chars().all(|c| c.is_ascii_alphabetic()) && function.len() > 1 => {
            applied(&format!("\\operatorname{{{function}}}"))
        }
        _ => applied(&name(function).text),
    }
}
