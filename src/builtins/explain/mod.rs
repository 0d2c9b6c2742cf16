//! Derivations: scripts whose prose and assignments are shown as they run.

mod audit;
mod plain;
mod rounding;
mod working;

use crate::error::{Error, Result, bail};
use crate::lang::{Builtin, Call, Derivation, Fields, FromValue, Interp, Object, Scope, Value, declare, show};
use crate::render::Block;
use crate::runtime::Context;
use crate::syntax::source::{Origin, Span};
use crate::syntax::{Expr, Kind};
use crate::table::{Column, Table, Text};
use audit::Audit;
use working::Working;

pub const BUILTINS: &[Builtin] = &[
    declare(
        "explain(x, at?)",
        "Derives a model, evidence, scan or test step by step, with its own numbers. `at` chooses the point for a \
         local method. `:explain EXPR` also works on a plain expression. The result's `steps` is a table.",
        "derivation why",
        "explain(ml_binomial(3, 10)).steps",
        explain,
    ),
    declare(
        "derive(path, ...named)",
        "Runs a derivation of your own, with the named values as its variables: its `##` prose and its assignments \
         are shown step by step. The result's `gaps` lists what a reader could not follow.",
        "",
        "try(() => derive(\"heritability.stat\", v_g = 2, v_e = 6), \"write heritability.stat first\")",
        derive,
    ),
];

macro_rules! derivations {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../stdlib/explain/", $name, ".stat")))),*] };
}

const DERIVATIONS: &[(&str, &str)] = derivations! {
    "qtl" "line" "null_fit" "two_models" "verdict" "normal_equations" "lm" "evidence" "evidence_ratio"
    "mixed" "shrinkage" "glm_scoring" "evidence_test" "means" "compare" "one_way" "peak_inside" "odds_ratio"
    "glm" "multinomial" "anova" "anova_table" "cv" "tuning"
    "subsets" "stepwise" "ml_exponential" "ml_binomial" "ml_normal" "mle" "posterior" "nls"
    "scan" "scan_regression" "scan_binary" "genotype_chain" "mixture" "permute" "find_loci" "scan_pairs" "estimate_map"
    "relatives" "scan_score" "founder_chain" "founder_evidence" "founder_locus" "polygenic" "genomic_accuracy"
    "structure" "hardy_weinberg" "segregation"
    "loess" "linear_smoother" "spline" "gam" "lasso" "pls" "pca" "pcr" "lda"
    "t_test" "rank_test" "table_test" "cor_test" "p_value" "adjust"
};

/// The derivations that work at one point, which `at` chooses.
const LOCAL: [&str; 6] = ["scan", "estimate_map", "hardy_weinberg", "segregation", "loess", "spline"];

#[derive(Default)]
pub struct Explanation {
    blocks: Vec<Block>,
    /// Each formula's step, its code, and its result if that is one number.
    steps: Vec<(Text, String, f64)>,
    values: Vec<(Text, Value)>,
    audit: Audit,
}

impl Object for Explanation {
    fn type_name(&self) -> &'static str {
        "explanation"
    }

    fn fields(&self, fields: &mut Fields) {
        fields.try_add("steps", |context| self.table(context));
        fields.add("values", || Value::record(self.values.iter().cloned()));
        fields.add("gaps", || self.audit.gaps());
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        Ok(self.blocks.clone())
    }

    fn table(&self, _: &Context) -> Result<Table> {
        Ok(Table::of([
            ("title", Column::texts_from(self.steps.iter().map(|step| step.0.clone()))),
            ("formula", Column::texts_from(self.steps.iter().map(|step| &step.1))),
            ("value", Column::numbers_from(self.steps.iter().map(|step| step.2))),
        ]))
    }
}

struct Runner<'a> {
    interp: &'a mut Interp,
    scope: Scope,
    explanation: Explanation,
    /// The current step's number and title. Until the first, assignments only set things up.
    step: Option<(usize, Text)>,
    /// Where the last line of prose ended, to tell whether the next one continues it.
    prose_end: Span,
}

pub fn derivation_source(name: &str) -> Option<&'static str> {
    DERIVATIONS.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

fn library_source(interp: &mut Interp, name: &str) -> Result<Span> {
    let text = derivation_source(name).ok_or_else(|| Error::new(format!("there is no derivation `{name}`")))?;
    Ok(interp.sources.add(name, text, Origin::Library))
}

impl Runner<'_> {
    fn file(&mut self, source: Span) -> Result<()> {
        self.interp.parse(source)?.iter().try_for_each(|statement| self.statement(statement))
    }

    fn run(&mut self, expr: &Expr) -> Result<Value> {
        self.interp.execute(expr, self.scope)
    }

    fn statement(&mut self, statement: &Expr) -> Result<()> {
        self.interp.context.check()?;
        match &statement.kind {
            Kind::Prose => self.prose(statement.span),
            Kind::Block(statements) => statements.iter().try_for_each(|statement| self.statement(statement)),
            Kind::If(test, then, otherwise) => match (bool::from_value(&self.run(test)?), otherwise) {
                (Some(true), _) => self.statement(then),
                (Some(false), Some(otherwise)) => self.statement(otherwise),
                (Some(false), None) => Ok(()),
                (None, _) => Err(Error::new("a condition must be true or false").at(test.span)),
            },
            Kind::For(name, items, body) if !name.text.starts_with('_') => {
                let elements = self
                    .run(items)?
                    .items()
                    .ok_or_else(|| Error::new("a loop needs a vector or a list").at(items.span))?;
                elements.into_iter().try_for_each(|element| {
                    self.interp.set_variable(&name.text, element, self.scope);
                    self.statement(body)
                })
            }
            Kind::Use(name) => {
                let name = Text::from_value(&self.run(name)?).unwrap_or_default();
                if self.interp.sources.of(statement.span).origin != Origin::Library {
                    return self.run(statement).map(drop);
                }
                library_source(self.interp, &name).and_then(|source| self.file(source))
            }
            Kind::Assign(target, value)
                if let Some(name) = target.as_name().filter(|name| self.step.is_some() && !name.starts_with('_')) =>
            {
                let working = working::work_out(self.interp, Some(name), value, &[], self.scope)?;
                self.explanation.audit.assignment(name, value, &working, self.interp, self.scope);
                let Working { result, sides, .. } = working;
                let title = self.step.clone().unwrap_or_default().1;
                self.explanation.steps.push((
                    title,
                    self.interp.sources.text(statement.span).into(),
                    result.single_number().unwrap_or(f64::NAN),
                ));
                self.explanation.blocks.push(Block::Formula(sides));
                self.interp.set_variable(name, result, self.scope);
                Ok(())
            }
            _ => {
                let blocks = match self.run(statement)? {
                    Value::Table(table) => vec![Block::Grid(show::table_grid(&table, 12, 5))],
                    Value::Matrix(matrix) => vec![Block::Grid(show::matrix_grid(&matrix, 12, 4))],
                    other => show::blocks(&other, None, self.interp)?,
                };
                self.explanation.blocks.extend(blocks);
                Ok(())
            }
        }
    }

    fn prose(&mut self, span: Span) -> Result<()> {
        let mut line = self.interp.fill_prose(span, self.scope, |_, error| Err(error))?;
        if let Some(title) = line.strip_prefix("# ") {
            let number = self.step.as_ref().map_or(1, |(number, _)| number + 1);
            let plain: Text = title.replace('\\', "").into();
            self.explanation.audit.title(&plain);
            self.step = Some((number, plain));
            line = format!("## {number}\\. {title}");
        } else {
            self.explanation.audit.prose(&line);
        }
        let follows = span.source == self.prose_end.source && span.start > self.prose_end.end;
        let gap = Span { start: self.prose_end.end, end: span.start, ..span };
        let is_adjacent = follows && self.interp.sources.text(gap).matches('\n').count() == 1;
        match self.explanation.blocks.last_mut() {
            Some(Block::Prose(text)) => *text += &format!("{}{line}", if is_adjacent { "\n" } else { "\n\n" }),
            _ => self.explanation.blocks.push(Block::Prose(line)),
        }
        self.prose_end = span;
        Ok(())
    }
}

fn run(interp: &mut Interp, source: Span, inputs: Vec<(Text, Value)>) -> Result<Value> {
    interp.in_fresh_scope(|interp, scope| {
        inputs.into_iter().for_each(|(name, value)| interp.set_variable(&name, value, scope));
        interp.deeper(|interp| {
            let mut runner =
                Runner { interp, scope, explanation: Explanation::default(), step: None, prose_end: Span::default() };
            runner.file(source)?;
            let values = runner
                .interp
                .variables(scope)
                .into_iter()
                .filter(|(name, value)| !name.starts_with('_') && value.cells().is_some())
                .collect();
            Ok(Value::object(Explanation { values, ..runner.explanation }))
        })
    })
}

fn explain(call: &mut Call) -> Result<Value> {
    let mut subject = call.value("x");
    if let Value::Formula(quoted) = subject.clone()
        && quoted.response.is_none()
    {
        if let Some(derivation) = plain::of_quoted(&quoted, call.interp)? {
            return work_through(derivation, subject, call);
        }
        let Working { result, sides, .. } =
            working::work_out(call.interp, None, &quoted.terms, &quoted.captured, quoted.scope)?;
        if result.cells().is_some() {
            let step = (
                "The expression".into(),
                call.interp.sources.text(quoted.terms.span).into(),
                result.single_number().unwrap_or(f64::NAN),
            );
            return Ok(Value::object(Explanation {
                blocks: vec![Block::Formula(sides)],
                steps: vec![step],
                ..Explanation::default()
            }));
        }
        subject = result;
    }
    let derivation = match &subject {
        _ if subject.downcast::<Explanation>().is_some() => return Ok(subject),
        Value::Object(object) => Some(object.derivation(call)?),
        Value::Table(table) => super::models::term_tests::derivation(table),
        _ => None,
    };
    let Some(derivation) = derivation else {
        let written = call.span("x").map_or("", |span| call.interp.sources.text(span));
        let error = format!("`explain` derives a model, evidence, scan or test, and this is {}", subject.describe());
        return Err(Error::new(error).hint(plain::hint(written)));
    };
    work_through(derivation, subject, call)
}

fn work_through(derivation: Derivation, subject: Value, call: &mut Call) -> Result<Value> {
    if !call.value("at").is_nothing() && !LOCAL.contains(&derivation.file) {
        let note = "`at` is not used here: it chooses the point for a scan, a map, a check, a loess or a spline";
        call.interp.context.note(note);
    }
    let inputs = [("m", subject.clone())]
        .into_iter()
        .chain(derivation.inputs)
        .map(|(name, value)| (name.into(), value))
        .collect();
    let source = library_source(call.interp, derivation.file)?;
    run(call.interp, source, inputs)
        .map_err(|error| error.within("this cannot be worked through by the textbook formulas"))
}

fn derive(call: &mut Call) -> Result<Value> {
    let Some(inputs) = call.rest.iter().map(|given| Some((given.name.clone()?, given.value.clone()))).collect() else {
        bail!("each value needs a name, as in `derive(\"file.stat\", x = d.freq)`");
    };
    let source = call.interp.open(&call.interp.path(&call.get::<Text>("path")?))?;
    run(call.interp, source, inputs)
}
