//! `qtl`: a linear model of a trait on genotypes, beside its null of the covariates.

use super::linear::{self, LinearView};
use super::{Model, View, charts, summary};
use crate::builtins::formula::{self, Computed, Source, Specification};
use crate::data::number::percent;
use crate::data::number::{self, brief};
use crate::data::{Column, Factor, Text};
use crate::error::{Result, bail, counted, listed};
use crate::interp::{Call, Derivation, Fields, Value};
use crate::model::linear::{Linear, LinearFit};
use crate::model::{Data, Frame, Terms, Variable};
use crate::output::Block;
use crate::plot::Panel;
use crate::stats::{Context, evidence};
use std::rc::Rc;

const MOST_PANELS: usize = 12;

pub struct QtlView;

/// Values with the name that each goes by.
pub type Named = Vec<(Text, Value)>;

/// A vector as it is, or each column of a matrix, table or list.
pub fn columns_of(call: &Call, name: &str, prefix: &str) -> Result<Named> {
    let numbered = |j: usize| Text::from(format!("{prefix}{}", j + 1));
    match call.value(name) {
        Value::Nothing => Ok(Vec::new()),
        Value::Table(table) => Ok(table.iter().map(|(name, column)| (name.clone(), column.clone().into())).collect()),
        Value::Matrix(matrix) => {
            Ok(matrix.colnames_or(prefix).iter().cloned().zip(matrix.columns().into_iter().map(Value::from)).collect())
        }
        Value::List(items) => Ok(items.iter().enumerate().map(|(j, item)| (numbered(j), item.clone())).collect()),
        vector @ Value::Vector(_) => Ok(vec![(
            Some(call.label(name)).filter(|label| !label.contains(['(', ' '])).unwrap_or(prefix.into()),
            vector,
        )]),
        _ => Err(call.mismatch(name, "a vector, a matrix or a table")),
    }
}

/// Genotypes as text, with `-` as missing.
pub fn without_dashes(value: Value) -> Value {
    let Some(cells) = value.cells().filter(Column::is_text) else { return value };
    let kept = cells.gather((0..cells.len()).map(|row| cells.text(row).filter(|text| *text != "-").map(|_| row)));
    let is_numeric = |text: &Text| crate::data::read::cells::number(text).is_some();
    if matches!(kept, Column::Texts(_)) && kept.labels().iter().flatten().all(is_numeric) {
        Column::Factor(Factor::of(&kept))
    } else {
        kept
    }
    .into()
}

/// `qtl(trait, geno)`
pub fn plain_model(call: &Call) -> Result<Model> {
    if call.has("loci") {
        bail!("a third argument is for a cross's loci"; "name the covariates: `qtl(trait, geno, covariates = x)`");
    }
    let response = (call.label("trait"), call.get::<Column>("trait")?.into());
    let loci =
        columns_of(call, "geno", "locus")?.into_iter().map(|(name, value)| (name, without_dashes(value))).collect();
    fit(call, specification(response, columns_of(call, "covariates", "covariate")?, loci, Vec::new())?)
}

/// `first_genotypes` is empty unless the loci are a cross's genotype probabilities.
pub fn specification(
    response: (Text, Value),
    covariates: Named,
    loci: Named,
    first_genotypes: Vec<Text>,
) -> Result<Specification> {
    let variable = |(name, value): &(Text, Value)| Ok(Variable::new(name.clone(), formula::to_data(name, value)?));
    let (in_null, given) = (covariates.len(), [covariates, loci].concat());
    let (response, variables) = (variable(&response)?, given.iter().map(variable).collect::<Result<Vec<Variable>>>()?);
    let rows = response.data.rows();
    if let Some(odd) = variables.iter().find(|variable| variable.data.rows() != rows) {
        bail!("the trait has {}, but `{}` has {}", counted(rows, "value"), odd.name, odd.data.rows(); "each individual needs one of each");
    }
    let frame = Frame::new(rows, variables, Some(response)).complete()?;
    frame.variables.iter().try_for_each(|variable| formula::refuse_identifier(variable, frame.rows))?;
    let names: Vec<Text> = given.iter().map(|(name, _)| name.clone()).collect();
    let written = format!("{} ~ {}", frame.response.name, listed(&names, 6).replace(", ", " + "));
    let source = Source {
        formula: written,
        first_genotypes,
        variables: given.into_iter().map(|(name, value)| Computed::given(name, value)).collect(),
    };
    Ok(Specification { terms: Terms { in_null, ..Terms::main_effects(&frame) }, frame, source: Rc::new(source) })
}

pub fn fit(call: &Call, specification: Specification) -> Result<Model> {
    let (frame, in_null) = (&specification.frame, specification.terms.in_null);
    let is_constant = |variable: &&Variable| match &variable.data {
        Data::Categories(factor) => factor.without_unused_levels().levels.len() < 2,
        Data::Numbers(matrix) => matrix.columns().iter().all(|x| x.iter().all(|other| *other == x[0])),
        Data::Absent => false,
    };
    if let Some(locus) = frame.variables[in_null..].iter().find(is_constant) {
        bail!("`{}` has only one genotype among these individuals, so it cannot show an effect", locus.name; "leave this marker out");
    }
    if is_constant(&&frame.response) {
        bail!("the trait `{}` is the same in every individual, so there is nothing to explain", frame.response.name);
    }
    let recipe = Linear(specification.terms.clone());
    let model = Model::fit(call, specification, recipe, &QtlView)?;
    if model.own_fit::<LinearFit>().comparison().k == 0 {
        bail!("no genotype adds anything to the covariates, so no effect can be told from theirs");
    }
    Ok(model)
}

/// The labels of the terms outside the null, and of those in it.
pub fn tested_and_held(model: &Model) -> (Vec<Text>, Vec<Text>) {
    let terms = model.any_fit().terms();
    let mut held = terms.labels(&model.frame);
    (held.split_off(terms.in_null), held)
}

impl View for QtlView {
    fn fields(&self, model: &Model, fields: &mut Fields) {
        let (fit, null): (&LinearFit, _) = (model.own_fit(), model.own_fit::<LinearFit>().encoding.null_columns());
        fields.add("lod", || evidence::lod(model.frame.rows, fit.solution.rss_of_first(null), fit.solution.rss));
        fields.add("rss0", || fit.solution.rss_of_first(null));
        LinearView.fields(model, fields);
    }

    fn summary(&self, model: &Model, context: &Context) -> Result<Vec<Block>> {
        let found = model.own_fit::<LinearFit>().comparison();
        let mut blocks = vec![summary::title("QTL model", model)];
        blocks.extend(model.estimates(context)?.iter().flat_map(summary::coefficients));
        let (tested, held) = tested_and_held(model);
        blocks.push(Block::Text(if found.rss1 == 0.0 || tested.is_empty() {
            summary::closeness(model, context)?
        } else {
            format!(
                "LOD {}. The {} {} of the variation in {}{}, and the noise has σ = {}. To weigh this against no QTL, use evidence(m).",
                number::decimals(evidence::lod(found.n, found.rss0, found.rss1), 2),
                if tested.len() == 1 { "locus explains" } else { "loci explain" },
                percent(1.0 - found.rss1 / found.rss0),
                model.frame.response.name,
                if held.is_empty() { "" } else { " that the covariates leave" },
                brief(found.sigma(evidence::Noise::Integrated)),
            )
        }));
        Ok(blocks)
    }

    fn plots(&self, _: &Model) -> (Vec<&'static str>, usize) {
        (vec!["effects", "residuals", "quantiles", "spread"], 1)
    }

    fn panels(&self, model: &Model, kind: &str, call: &mut Call) -> Result<Vec<Panel>> {
        let terms = model.any_fit().terms();
        if kind != "effects" || terms.list.len() == terms.in_null {
            return charts::shared(model, if kind == "effects" { "fit" } else { kind }, call);
        }
        if terms.list.len() - terms.in_null > MOST_PANELS {
            call.interp.context.note(format!("the plot shows the first {MOST_PANELS} loci"));
        }
        (terms.in_null..terms.list.len())
            .take(MOST_PANELS)
            .map(|term| super::effects::locus_panel(model, term, &call.interp.context))
            .collect()
    }

    fn derivation(&self, model: &Model, call: &mut Call) -> Result<Derivation> {
        Ok(linear::with_data(Derivation::new("qtl"), model, call)?
            .with("q", model.own_fit::<LinearFit>().comparison().q))
    }
}
