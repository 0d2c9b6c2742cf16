//! `qtl` on a cross: its named loci as the terms of a model.

use super::subject::{Measures, chain_model, covariates, traits};
use crate::builtins::formula::Specification;
use crate::builtins::models::Model;
use crate::builtins::models::qtl::{self, Named};
use crate::data::cross::Cross;
use crate::data::{Column, Matrix, Names, Text};
use crate::error::{Error, Result, bail};
use crate::interp::{Builtin, Call, Value, declare};
use crate::stats::genome::Lineage;
use crate::stats::genome::chain::{self, SAME_PLACE};
use crate::stats::genome::loci::effect_columns;
use crate::stats::{Context, linalg};

pub const BUILTINS: &[Builtin] = &[declare(
    "qtl(trait, geno, loci?, covariates?)",
    "Fits trait = a + b·genotype. `geno` is numbers, text (\"-\" is missing), or a matrix or table of loci. For a cross, write `qtl(cross, trait, loci)` with marker names or `peaks(s)`. It is a linear model with a `lod`.",
    "fitqtl fit1 makeqtl",
    "d = dataset(\"song\")\nqtl(d.freq, d.geno)",
    |call| match call.value("trait").downcast() {
        Some(cross) => joint_model(call, cross).map(Value::object),
        None => qtl::plain_model(call).map(Value::object),
    },
)];

/// The names of loci: markers, places such as `5@28`, or the rows of `peaks(s)`. For one of a cross's phenotypes,
/// the peaks of its other phenotypes do not count.
pub fn locus_names(call: &Call, name: &str, own: Option<(&Cross, &str)>) -> Result<Names> {
    let Value::Table(table) = call.value(name) else { return call.get(name) };
    let is_for_trait = |&row: &usize| match (table.column("trait").ok().and_then(|traits| traits.text(row)), own) {
        (Some(found), Some((cross, wanted))) if found != wanted => {
            let is_phenotype = |name: &str| cross.pheno.names.position(name).is_some();
            let has_own = || table.column("trait").is_ok_and(|traits| traits.labels().contains(&Some(wanted.into())));
            !(has_own() || is_phenotype(found) && is_phenotype(wanted))
        }
        _ => true,
    };
    if let Some((_, wanted)) = own.filter(|_| table.rows > 0 && !(0..table.rows).any(|row| is_for_trait(&row))) {
        return Err(call
            .fault(name, format!("none of these peaks is for {wanted}"))
            .hint("to use another trait's, give their names, as in `peaks(s).marker`"));
    }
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

const GROUPS: [&str; 3] = ["female", "reverse female", "male"];

struct Locus {
    name: Text,
    /// The probability of each genotype that occurs, after the first.
    effects: Matrix,
    /// How that first one is written.
    first: Text,
    is_x: bool,
}

fn locus(cross: &Cross, name: &str, model: chain::Model, context: &Context) -> Result<Locus> {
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
    let state =
        |lineage: Lineage, state: usize| cross.code_of(genotypes.state_calls(chromosome.is_x, lineage)[state][0]);
    let on_x = |&group: &Lineage| format!("{} {}", GROUPS[group as usize], state(group, 1));
    let (first, classes): (Text, Vec<String>) = match &genotypes.x_groups(&rows)[..] {
        _ if genotypes.kind.is_inbred() || !chromosome.is_x => {
            let others =
                (1..genotypes.kind.states(chromosome.is_x)).map(|other| state(Lineage::Forward, other).to_string());
            (state(Lineage::Forward, 0).clone(), others.collect())
        }
        &[only] => (state(only, 0).clone(), vec![state(only, 1).to_string()]),
        groups => ("the others".into(), groups.iter().map(on_x).collect()),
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
    let effects = Matrix::from(linalg::from_columns(rows.len(), &columns)).named(None, Names::from_iter(names));
    Ok(Locus { name: name.into(), effects, first, is_x: chromosome.is_x })
}

/// Some loci, and the covariate that they need if one is on an X with several groups.
pub struct Loci {
    found: Vec<Locus>,
    pub groups: Named,
}

impl Loci {
    pub fn new(cross: &Cross, names: &[Text], model: chain::Model, context: &Context) -> Result<Loci> {
        let found = names.iter().map(|name| locus(cross, name, model, context)).collect::<Result<Vec<_>>>()?;
        let lineages = &cross.genotypes.lineages;
        let has_groups = found.iter().any(|locus| locus.is_x)
            && cross.genotypes.x_groups(&Vec::from_iter(0..lineages.len())).len() > 1;
        let groups =
            || ("X group".into(), Column::texts_from(lineages.iter().map(|&lineage| GROUPS[lineage as usize])).into());
        Ok(Loci { found, groups: has_groups.then(groups).into_iter().collect() })
    }

    pub fn effects(&self) -> Named {
        self.found.iter().map(|locus| (locus.name.clone(), locus.effects.clone().into())).collect()
    }

    pub fn specification(&self, response: (Text, Value), covariates: Named) -> Result<Specification> {
        let firsts = self.found.iter().map(|locus| locus.first.clone()).collect();
        qtl::specification(response, [covariates, self.groups.clone()].concat(), self.effects(), firsts)
    }
}

/// The only trait of those given.
pub fn single(traits: &Measures, function: &str) -> Result<(Text, Value)> {
    match traits.columns()[..] {
        [values] => Ok((traits.names("trait")[0].clone(), values.into())),
        _ => bail!("`{function}` takes one trait at a time"),
    }
}

/// `qtl(cross, trait, loci)`, whose arguments arrive under the names of the plain form.
fn joint_model(call: &Call, cross: &Cross) -> Result<Model> {
    let response = single(&traits(call, "geno", Some(cross))?, "qtl")?;
    let names =
        if call.has("loci") { locus_names(call, "loci", Some((cross, &response.0)))? } else { Names::default() };
    if names.is_empty() {
        bail!("there are no loci to fit"; "write `qtl(cross, trait, loci)`, with marker names or a `peaks` table that has rows");
    }
    let loci = Loci::new(cross, &names, chain_model(call)?, &call.interp.context)
        .map_err(|error| call.point_at("loci", error))?;
    qtl::fit(call, loci.specification(response, covariates(call, Some(cross), cross.ids.len())?)?)
}
