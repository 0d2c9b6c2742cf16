//! Named loci of a cross as the terms of a model.

use super::subject::{Measures, chain_model, covariates, traits};
use crate::builtins::models::Model;
use crate::builtins::models::qtl::{self, Named};
use crate::data::cross::Cross;
use crate::data::{Column, Factor, Matrix, Names, Text};
use crate::error::{Error, Result, bail};
use crate::interp::{Call, Value};
use crate::stats::genome::chain::{self, SAME_PLACE};
use crate::stats::genome::loci::effect_columns;
use crate::stats::genome::{Kind, Lineage};
use crate::stats::{Context, linalg};

/// The names of loci: markers, places such as `5@28`, or the rows of `peaks(s)`.
pub fn locus_names(call: &Call, name: &str, trait_name: Option<&str>) -> Result<Names> {
    let Value::Table(table) = call.value(name) else { return call.get(name) };
    let is_for_trait = |row: &usize| match (table.column("trait"), trait_name) {
        (Ok(traits), Some(wanted)) if Factor::of(traits).levels.len() > 1 => {
            traits.text(*row).is_some_and(|own| own == wanted)
        }
        _ => true,
    };
    let written = |row: usize| match table.column("marker").ok().and_then(|markers| markers.text(row)) {
        Some(marker) => Ok(marker.clone()),
        None => Ok(format!(
            "{}@{}",
            table.column("chr")?.label(row).unwrap_or_default(),
            table.column("pos")?.label(row).unwrap_or_default()
        )
        .into()),
    };
    (0..table.rows).filter(is_for_trait).map(written).collect()
}

/// A locus's effects as a matrix of genotype probabilities, without its empty classes; and whether it is on the X.
fn locus_effects(cross: &Cross, name: &str, model: chain::Model, context: &Context) -> Result<(Matrix, bool)> {
    let (genotypes, marker) = (&cross.genotypes, cross.markers.position(name));
    let between = || {
        name.rsplit_once('@').and_then(|(chr, at)| {
            Some((
                genotypes.chromosomes.iter().find(|own| own.name == chr)?,
                at.parse().ok().filter(|at: &f64| at.is_finite())?,
            ))
        })
    };
    let at_marker = marker.and_then(|marker| {
        Some((genotypes.chromosomes.iter().find(|own| own.markers.contains(&marker))?, genotypes.positions[marker]))
    });
    let Some((chromosome, at)) = at_marker.or_else(between) else {
        return Err(Error::new(format!("there is no marker `{name}`"))
            .suggest(name, "", &cross.markers)
            .hint("a place between markers is written as \"5@28\""));
    };
    let (positions, rows): (_, Vec<usize>) =
        (chain::with_markers(genotypes, chromosome, [at].into_iter()), (0..cross.ids.len()).collect());
    let j = positions
        .iter()
        .position(|own| if marker.is_some() { own.marker == marker } else { (own.at - at).abs() <= SAME_PLACE })
        .unwrap_or(0);
    let all = effect_columns(genotypes, chromosome, &positions, &rows, model, context)?;
    let written = |group: &Lineage| match (genotypes.kind, group) {
        (Kind::Backcross | Kind::F2, Lineage::Male) => "BY",
        (Kind::Backcross | Kind::F2, Lineage::Forward) => "AB",
        (Kind::Backcross | Kind::F2, Lineage::Reverse) => "BA",
        _ => "BB",
    };
    let classes: Vec<&str> = match genotypes.kind {
        _ if chromosome.is_x => genotypes.x_groups(&rows).iter().map(written).collect(),
        Kind::F2 => vec!["AB", "BB"],
        _ => vec![written(&Lineage::Forward)],
    };
    let filled = classes
        .iter()
        .enumerate()
        .map(|(a, class)| (class, linalg::column(&all, a * positions.len() + j)))
        .filter(|(_, column)| column.iter().any(|x| *x != 0.0));
    let (names, columns): (Vec<String>, Vec<&[f64]>) =
        filled.map(|(class, column)| (format!("{name}[{class}]"), column)).unzip();
    if columns.is_empty() {
        bail!("`{name}` has only one genotype among these individuals, so it cannot show an effect");
    }
    Ok((
        Matrix::from(linalg::from_columns(rows.len(), &columns)).named(None, names.into_iter().collect::<Names>()),
        chromosome.is_x,
    ))
}

/// The loci's effects, and the covariate that they need if one is on an X with several groups.
pub fn loci_effects(cross: &Cross, names: &[Text], model: chain::Model, context: &Context) -> Result<(Named, Named)> {
    let found = names.iter().map(|name| locus_effects(cross, name, model, context)).collect::<Result<Vec<_>>>()?;
    let has_groups = found.iter().any(|(_, is_x)| *is_x)
        && cross.genotypes.x_groups(&(0..cross.ids.len()).collect::<Vec<_>>()).len() > 1;
    let group = |lineage: &Lineage| ["female", "female, reverse", "male"][*lineage as usize];
    let groups =
        has_groups.then(|| ("X group".into(), Column::texts_from(cross.genotypes.lineages.iter().map(group)).into()));
    Ok((
        names.iter().cloned().zip(found.into_iter().map(|(effects, _)| effects.into())).collect(),
        groups.into_iter().collect(),
    ))
}

/// The only trait of those given.
pub fn single(traits: &Measures, function: &str) -> Result<(Text, Value)> {
    match traits.columns()[..] {
        [values] => Ok((traits.names("trait")[0].clone(), values.into())),
        _ => bail!("`{function}` takes one trait at a time"),
    }
}

/// `qtl(cross, trait, loci)`, whose arguments arrive under the names of the plain form.
pub fn joint_model(call: &Call, cross: &Cross) -> Result<Model> {
    let response = single(&traits(call, "geno", Some(cross))?, "qtl")?;
    let names = if call.has("loci") { locus_names(call, "loci", Some(&response.0))? } else { Names::default() };
    if names.is_empty() {
        bail!("there are no loci to fit"; "write `qtl(cross, trait, loci)`, with marker names or a `peaks` table that has rows");
    }
    let (loci, groups) = loci_effects(cross, &names, chain_model(call)?, &call.interp.context)
        .map_err(|error| call.point_at("loci", error))?;
    qtl::fit(call, response, [covariates(call, Some(cross), cross.ids.len())?, groups].concat(), loci)
}
