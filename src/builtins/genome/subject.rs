//! What a scan is given: a cross or a plain genotype matrix, traits, and covariates.

use crate::builtins::formula::to_data;
use crate::builtins::models::qtl::{self, Named};
use crate::data::cross::Cross;
use crate::data::read::refuse_stray_word;
use crate::data::{Column, Factor, Matrix, Names, Table, Text, number};
use crate::error::{Error, Result, bail, counted};
use crate::interp::{Call, FromValue, Numbers, Value};
use crate::model::Data;
use crate::stats::genome::loci::{Loci, Mapped, Plain};
use crate::stats::genome::peaks::Map;
use crate::stats::genome::{MapFunction, chain};
use crate::stats::linalg;
use rayon::prelude::*;

/// Columns of numbers that stay shared with the matrix or table that they came from.
#[derive(Clone)]
pub enum Measures {
    Matrix(Matrix),
    Columns(Names, Vec<Numbers>),
}

/// What is scanned.
#[derive(Clone)]
pub enum Subject {
    Cross(Cross, Mapped),
    Plain(Measures),
}

impl Measures {
    fn from_table(table: &Table) -> Result<Measures> {
        let numbers = |(name, column): (&Text, &Column)| {
            match column.numbers() {
            Some(values) => Ok(values.clone()),
            None => refuse_stray_word(name, column).and_then(
                |()| bail!("`{name}` holds text, and a trait must be numbers"; "leave it out; for two classes, `glm` fits one marker at a time"),
            ),
        }
        };
        Ok(Measures::Columns(table.names.clone(), table.iter().map(numbers).collect::<Result<_>>()?))
    }

    pub fn names(&self, prefix: &str) -> Names {
        match self {
            Measures::Matrix(matrix) => matrix.colnames_or(prefix),
            Measures::Columns(names, _) => names.clone(),
        }
    }

    pub fn columns(&self) -> Vec<&[f64]> {
        match self {
            Measures::Matrix(matrix) => matrix.columns(),
            Measures::Columns(_, columns) => columns.iter().map(|column| &column[..]).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.columns().first().map_or(0, |column| column.len())
    }
}

/// Traits: numbers in any shape or, given a cross, the names of its phenotypes.
pub fn traits(call: &Call, name: &str, cross: Option<&Cross>) -> Result<Measures> {
    let measures = match (call.value(name), cross, Names::from_value(&call.value(name))) {
        (Value::Matrix(matrix), ..) => Ok(Measures::Matrix((*matrix).clone())),
        (Value::Table(table), ..) => Measures::from_table(&table),
        (_, Some(cross), Some(names)) => {
            let columns =
                names.iter().map(|name| cross.pheno.names.find(name, "trait")).collect::<Result<Vec<usize>>>();
            columns.and_then(|columns| Measures::from_table(&cross.pheno.take_columns(&columns)?))
        }
        _ => call.get(name).map(|values| Measures::Columns([call.label(name)].into_iter().collect(), vec![values])),
    };
    let measures = measures.map_err(|error| call.point_at(name, error))?;
    match cross.map(|cross| cross.ids.len()) {
        _ if measures.rows() == 0 => Err(call.fault(name, "there is no trait here")),
        Some(n) if n != measures.rows() => Err(call.fault(
            name,
            format!("the trait has {}, but the cross has {n} individuals", counted(measures.rows(), "value")),
        )),
        _ => Ok(measures),
    }
}

/// A plain genotype matrix or table. Two classes of text are coded 0 and 1; A, H and B are 0, 1 and 2.
fn genotypes(call: &Call, name: &str, rows: usize) -> Result<Measures> {
    let additive = |scores: &'static [f64]| {
        call.interp.context.note("three genotypes count as 0, 1 and 2 copies here, so the effect is additive; a scan of a cross, or `qtl`, also fits dominance");
        scores
    };
    let coded = |(name, column): (&Text, &Column)| {
        let factor = match (column.numbers(), qtl::without_dashes(column.clone().into()).cells()) {
            (None, Some(cells)) => Factor::of(&cells),
            (numbers, _) => return Ok(numbers.cloned().unwrap_or_default()),
        };
        let scores: &[f64] = match factor.levels.iter().map(Text::as_str).collect::<Vec<_>>()[..] {
            ["A", "B", "H"] => additive(&[0.0, 2.0, 1.0]),
            ["AA", "AB", "BB"] => additive(&[0.0, 1.0, 2.0]),
            [] | [_] | [_, _] => &[0.0, 1.0],
            _ => {
                bail!("`{name}` holds text that is not genotypes of two or three classes"; "code the genotypes as numbers, or leave this column out")
            }
        };
        Ok(factor
            .codes
            .iter()
            .map(|code| code.map_or(f64::NAN, |code| scores[code as usize]))
            .collect::<Vec<f64>>()
            .into())
    };
    let measures = match call.value(name) {
        Value::Table(table) => Measures::Columns(table.names.clone(), table.iter().map(coded).collect::<Result<_>>()?),
        _ => Measures::Matrix(call.get(name)?),
    };
    if measures.rows() != rows {
        return Err(call.fault(
            name,
            format!(
                "the trait has {}, but the genotypes have {}",
                counted(rows, "value"),
                counted(measures.rows(), "row")
            ),
        ));
    }
    Ok(measures)
}

impl Subject {
    /// Reads `(cross, trait)` or `(trait, genotypes)` from the arguments `x` and `trait`.
    pub fn with_traits(call: &Call, step: f64) -> Result<(Subject, Measures)> {
        if let Some(cross) = call.value("x").downcast::<Cross>() {
            let mapped = Mapped::new(cross.genotypes.clone(), step, chain_model(call)?)?;
            return Ok((Subject::Cross(cross.clone(), mapped), traits(call, "trait", Some(cross))?));
        }
        let traits = traits(call, "x", None)?;
        Ok((Subject::Plain(genotypes(call, "trait", traits.rows())?), traits))
    }

    pub fn cross(&self) -> Option<&Cross> {
        if let Subject::Cross(cross, _) = self { Some(cross) } else { None }
    }

    pub fn with_loci<T>(&self, work: impl FnOnce(&dyn Loci) -> T) -> T {
        match self {
            Subject::Cross(_, mapped) => work(mapped),
            Subject::Plain(measures) => work(&Plain(&measures.columns())),
        }
    }

    pub fn has_gaps(&self) -> bool {
        matches!(self, Subject::Plain(measures) if measures.columns().par_iter().with_min_len(256).any(|column| linalg::kernels::sum(column).is_nan()))
    }

    pub fn map(&self) -> Map {
        let mapped = match self {
            Subject::Cross(_, mapped) => mapped,
            Subject::Plain(measures) => return Map::unmapped(measures.columns().len()),
        };
        Map::new(
            mapped.blocks(&[]).into_iter().map(|block| block.span).collect(),
            mapped.positions.iter().flatten().map(|position| position.at).collect(),
        )
    }

    /// Each position's chromosome; missing with no map.
    pub fn chromosome_column(&self) -> Column {
        match self {
            Subject::Cross(_, mapped) => Column::texts_from(
                mapped
                    .cross
                    .chromosomes
                    .iter()
                    .zip(&mapped.positions)
                    .flat_map(|(chromosome, positions)| positions.iter().map(|_| &chromosome.name)),
            ),
            Subject::Plain(measures) => Column::Texts(vec![None; measures.columns().len()].into()),
        }
    }

    /// Each position's marker or, between markers, its place, as in `5@28`.
    pub fn position_names(&self) -> Names {
        let (cross, mapped) = match self {
            Subject::Cross(cross, mapped) => (cross, mapped),
            Subject::Plain(measures) => return measures.names("locus"),
        };
        let all = mapped
            .cross
            .chromosomes
            .iter()
            .zip(&mapped.positions)
            .flat_map(|(chromosome, positions)| positions.iter().map(move |position| (chromosome, position)));
        all.map(|(chromosome, position)| {
            position
                .marker
                .map_or_else(|| place_name(&chromosome.name, position.at), |marker| cross.markers[marker].clone())
        })
        .collect()
    }
}

fn place_name(chromosome: &str, at: f64) -> Text {
    format!("{chromosome}@{}", number::shown(at)).into()
}

/// The `error` and `map` options, where the builtin has them.
pub fn chain_model(call: &Call) -> Result<chain::Model> {
    if !call.declares("error") {
        return Ok(chain::Model { error: 1e-4, map: MapFunction::Haldane });
    }
    let error = Some(call.get::<f64>("error")?)
        .filter(|error| (0.0..0.5).contains(error))
        .ok_or_else(|| call.mismatch("error", "from 0 to below 0.5"))?;
    Ok(chain::Model {
        error,
        map: call.choice("map", &[("haldane", MapFunction::Haldane), ("kosambi", MapFunction::Kosambi)])?,
    })
}

/// The `covariates` option: values or, given a cross, the names of its phenotypes.
pub fn covariates(call: &Call, cross: Option<&Cross>, rows: usize) -> Result<Named> {
    let given = match (cross, Names::from_value(&call.value("covariates")).filter(|names| names.len() != rows)) {
        (Some(cross), Some(names)) => {
            names.iter().map(|name| Ok((name.clone(), cross.pheno.column(name)?.clone().into()))).collect()
        }
        _ => qtl::columns_of(call, "covariates", "covariate"),
    };
    let given: Named = given.map_err(|error: Error| call.point_at("covariates", error))?;
    match given.iter().find(|(_, value)| value.cells().is_none_or(|cells| cells.len() != rows)) {
        Some((name, value)) => Err(call.fault(
            "covariates",
            format!("the covariate `{name}` is {}, but there are {rows} individuals", value.describe()),
        )),
        None => Ok(given),
    }
}

/// Covariates as columns of numbers, with an indicator for each category after the first.
pub fn numeric_columns(variables: &Named) -> Result<Vec<Vec<f64>>> {
    let mut columns = Vec::new();
    for (name, value) in variables {
        match to_data(name, value)? {
            Data::Numbers(matrix) => columns.extend(matrix.columns().into_iter().map(<[f64]>::to_vec)),
            Data::Categories(factor) => columns.extend(
                (usize::from(factor.levels.len() > 1)..factor.levels.len()).map(|level| factor.indicator(level)),
            ),
            Data::Absent => {}
        }
    }
    Ok(columns)
}
