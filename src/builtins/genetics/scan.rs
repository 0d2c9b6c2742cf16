//! `scan`, and the scan as a value.

use super::arguments::{self, Genotypes};
use super::scanned::{Scanned, by_position, by_trait};
use super::{charts, derivation, kinship, manhattan, summary};
use crate::error::{Error, Result, bail, listed};
use crate::genetics::columns::SharedColumns;
use crate::genetics::covariates;
use crate::genetics::joint::Loci;
use crate::genetics::peaks::Rule;
use crate::genetics::scan::{self, Method, Model, Response, Scan};
use crate::lang::{Builtin, Call, Derivation, Fields, Object, Value, declare, index};
use crate::render::Block;
use crate::render::plot::Figure;
use crate::runtime::{Context, memory};
use crate::table::{Column, Names, Table};
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[declare(
    "scan(x, trait, step = 1, method?, error?, map?, covariates?, given?, keep = \"all\", family?, interact?, \
     kinship?, maf?, chr?)",
    "A genome scan: `scan(x, trait)` of a cross every `step` cM or of a panel, or `scan(trait, G)` on a plain genotype \
     matrix. For two founders `method` is \"em\", the default, or \"hk\". `error` is the chance of a wrong call \
     (0.0001; with many founders 0.002), and `map` is \"haldane\" or \"kosambi\". Several traits are scanned at once. \
     `given` puts loci in the null. `family` is \"binomial\" for a trait of two classes or of 0 and 1, \
     else \"gaussian\". `interact` names covariates at whose values the locus has effects of its own. `kinship` \
     allows for relatives: \"loco\" (from the other chromosomes; the default for panels and many founders), \"all\", \
     a matrix, or \"none\". A panel's markers with an allele rarer than `maf`, 0.01, are not tested. `chr` scans only \
     those chromosomes, with the whole genome's kinship and prior. keep = \"peaks\" gives only the table of peaks, in \
     bounded memory. Fields: chr, pos, marker, lod, log10_bf, posterior, log10_bf_genome, h2; with one effect also \
     effect, se, p, and a panel's frequency.",
    "scanone scan1 calc.genoprob calc_genoprob addqtl gwas GWAS association.test gemma",
    "scan(dataset(\"iron\"), \"liver\")",
    scan,
)];

/// The names and the columns of the loci in the null.
fn given_loci(
    call: &Call,
    genotypes: &Genotypes,
    traits: &SharedColumns,
    rows: &[usize],
) -> Result<(Names, Vec<Vec<f64>>)> {
    match genotypes {
        Genotypes::Population(population, reading) => {
            let trait_names = traits.names("trait");
            let for_trait = if let [only] = &trait_names[..] { Some((population, only.as_str())) } else { None };
            let names = arguments::locus_names(call, "given", for_trait)?;
            let loci = Loci::new(population, &names, rows, reading.chain, &call.interp.context)?;
            Ok((names, covariates::columns(&[loci.variables(), Vec::from_iter(loci.groups(&[], rows))].concat())))
        }
        Genotypes::Plain(genotypes) => {
            let names = genotypes.names("locus");
            let wanted = match call.value("given") {
                Value::Table(_) => (&arguments::locus_names(call, "given", None)?).into(),
                other => other,
            };
            let chosen = index::select(&wanted, names.len(), Some(&names), "marker")?.positions;
            Ok((names.take(&chosen), chosen.iter().map(|&j| genotypes.column(j).to_vec()).collect()))
        }
    }
}

fn method(call: &Call, model: &Model) -> Result<Method> {
    let methods = [("em", Method::Mixture), ("hk", Method::Regression)];
    let asked = call.has("method").then(|| call.choice("method", &methods)).transpose()?;
    match asked {
        Some(Method::Mixture) if call.has("interact") => {
            bail!("with `interact` the method is regression"; "leave `method` out")
        }
        Some(Method::Mixture) if model.kinship.is_some() => {
            bail!("with kinship the method is regression"; "leave `method` out")
        }
        Some(Method::Mixture) if model.source.has_founders() || model.source.positions().are_physical() => {
            bail!("EM is for crosses of two founders"; "leave `method` out")
        }
        _ if call.has("interact") || model.kinship.is_some() || !model.source.has_classes() => Ok(Method::Regression),
        _ => Ok(asked.unwrap_or(Method::Mixture)),
    }
}

/// The model, and sentences on what its null holds.
fn model(call: &Call, genotypes: &Genotypes, traits: &SharedColumns) -> Result<(Model, Vec<String>)> {
    let [held, interacting] = ["covariates", "interact"]
        .map(|option| arguments::covariates(call, option, genotypes.population(), traits.rows()));
    let [held, interacting] = [held?, interacting?];
    let step = arguments::step(call)?;
    let mut model = Model::new(genotypes.source(step, &call.interp.context)?);
    let positions = model.source.positions();
    if call.span("step").is_some() && step > 0.0 && (positions.are_physical() || positions.map().is_none()) {
        call.interp.context.note("`step` is for a cross; here only the markers themselves are tested");
    }
    if call.has("chr") {
        let Some(population) = genotypes.population() else { bail!("a plain genotype matrix has no chromosomes") };
        model.chromosomes = Some(arguments::chromosomes(call, &population.map)?);
    }
    model.interacting = covariates::columns(&interacting);
    model.covariates = [covariates::columns(&held), model.interacting.clone()].concat();
    let mut sentences = Vec::from_iter(covariates::described("Covariates", &held));
    sentences.extend(covariates::described("The locus has its own effects at each value of", &interacting));
    if call.has("given") {
        let rows = model.rows_for(&traits.columns());
        let (names, columns) =
            given_loci(call, genotypes, traits, &rows).map_err(|error| call.point_at("given", error))?;
        model.covariates.extend(columns);
        sentences.extend((!names.is_empty()).then(|| format!("Loci in the null: {}.", listed(&names, 8))));
    }
    let families = [("gaussian", Response::Gaussian), ("binomial", Response::Binary)];
    model.response = call.has("family").then(|| call.choice("family", &families)).transpose()?;
    model.kinship = kinship::option(call, genotypes)?.map(Arc::new);
    sentences.extend(kinship::described(model.kinship.as_deref(), genotypes));
    model.method = method(call, &model)?;
    Ok((model, sentences))
}

fn scan(call: &mut Call) -> Result<Value> {
    let context = &call.interp.context;
    let (genotypes, traits) = Genotypes::with_traits(call)?;
    let (model, null) = model(call, &genotypes, &traits)?;
    if call.choice("keep", &[("all", false), ("peaks", true)])? {
        let found = scan::peaks_only(&model, &traits, context)?;
        return Ok(
            scan::table::of_peaks(model.source.positions(), &traits.names("trait"), &found, Rule::default()).into()
        );
    }
    memory::check(model.source.positions().len(), traits.count())
        .map_err(|error| Error::from(error).hint("keep = \"peaks\" keeps only each trait's peaks"))?;
    Ok(Value::object(Scanned {
        scan: Scan::run(model, traits, context)?,
        genotypes,
        step: arguments::step(call)?,
        null,
    }))
}

impl Object for Scanned {
    fn type_name(&self) -> &'static str {
        "scan"
    }

    fn fields(&self, fields: &mut Fields) {
        let scan = &self.scan;
        let positions = scan.positions();
        fields.add("chr", || positions.chr_column(scan.scanned()));
        fields.add("pos", || positions.pos_column(scan.scanned()));
        fields.add("marker", || positions.marker_column(scan.scanned()));
        for name in scan.statistics() {
            fields.try_add(name, |context| Ok(by_position(&scan.statistic(name, context)?)));
        }
        if scan.model.kinship.is_some() {
            fields.add("h2", || super::scanned::heritabilities(scan));
        }
        fields.add("prior", || Column::numbers_from(scan.scanned().into_iter().map(|j| positions.ln_prior[j].exp())));
        fields.try_add("log10_bf_genome", |context| Ok(by_trait(scan.log10_bf_genome(context)?, &scan.names)));
        fields.add("traits", || &scan.names);
    }

    fn show(&self, context: &Context) -> Result<Vec<Block>> {
        summary::of_scan(self, context)
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        match self.genotypes.population() {
            Some(population) if call.optional("effects")?.unwrap_or(false) => {
                super::founders::effects_along(self, population, call)
            }
            Some(population) if population.map.is_physical() => manhattan::of_scan(&self.scan, call),
            _ => charts::of_scan(&self.scan, call),
        }
    }

    fn derivation(&self, call: &mut Call) -> Result<Derivation> {
        derivation::of_scan(self, call)
    }

    fn table(&self, context: &Context) -> Result<Table> {
        self.scan.table(context)
    }
}
