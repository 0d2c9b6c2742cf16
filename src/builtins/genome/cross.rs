//! A cross as a value: loading, narrowing and simulating one.

use crate::builtins::random::fresh_context;
use crate::data::cross::{self, Cross, Options};
use crate::data::number::percent;
use crate::data::{Column, Matrix, Names, Table, Text, number};
use crate::error::{Result, bail, counted, listed};
use crate::interp::{Builtin, Call, Fields, Numbers, Object, Value, declare, index};
use crate::output::Block;
use crate::plot::{Figure, Layer, Mark, Panel, colour};
use crate::stats::genome::simulate::{self, Plan, Qtl};
use crate::stats::genome::{Kind, Lineage, call};
use crate::stats::{Context, describe, memory};
use std::sync::Arc;

pub const BUILTINS: &[Builtin] = &[
    declare(
        "load_cross(path, phenotypes?, type?, genotypes?, encoding?)",
        "Reads R/qtl's csv (also rotated, or with `phenotypes` in a second file), or R/qtl2's yaml, json or zip. `type` is \"backcross\", \"f2\", \"riself\", \"risib\" or \"dh\". `genotypes` lists unusual codes for AA, AB, BB. Fields: type, n, pheno, map, geno, ids.",
        "read.cross read_cross2",
        "cross = try(() => load_cross(\"mice.csv\"), dataset(\"iron\"))\ncross",
        load_cross,
    ),
    declare(
        "subset(cross, individuals?, markers?, chr?, without?)",
        "A cross with only some individuals, markers or chromosomes: each by name, by position, or by a mask. `without` leaves out the individuals or markers of those names.",
        "drop.markers pull.markers",
        "iron = dataset(\"iron\")\nsubset(iron, individuals = iron.pheno.sex == \"f\", chr = [2, 16])",
        subset,
    ),
    declare(
        "simulate_cross(n, type = \"backcross\", chromosomes = 5, length = 100, spacing = 10, qtl?)",
        "A cross with known QTL, and the trait `y`, whose noise has an sd of 1. `qtl` is a table of chr, pos, effect (for each copy of B) and, if wanted, dominance.",
        "sim.cross sim.map",
        "simulate_cross(200, type = \"f2\", qtl = table(chr = 2, pos = 40, effect = 0.5))",
        simulate_cross,
    ),
];

pub fn argument(call: &Call) -> Result<Cross> {
    call.value("cross")
        .downcast::<Cross>()
        .cloned()
        .ok_or_else(|| call.mismatch("cross", "a cross, as from `load_cross`"))
}

fn kind(call: &Call) -> Result<Kind> {
    if call.get::<Text>("type")? == "bc" { Ok(Kind::Backcross) } else { call.choice("type", &Kind::NAMED) }
}

fn load_cross(call: &mut Call) -> Result<Value> {
    let options = Options {
        kind: call.has("type").then(|| kind(call)).transpose()?,
        genotypes: call.optional::<Column>("genotypes")?.map(|codes| codes.labels().into_iter().flatten().collect()),
        phenotypes: call.optional::<Text>("phenotypes")?.map(|path| call.interp.path(&path)),
        encoding: call.optional("encoding")?,
    };
    let (cross, files) = cross::load(&call.interp.path(&call.get::<Text>("path")?), &options, &call.interp.context)?;
    call.interp.loaded.extend(files.iter().filter_map(|file| file.canonicalize().ok()));
    Ok(Value::object(cross))
}

/// The chromosomes that the `chr` option names, as text or numbers; all by default.
pub fn chosen_chromosomes(call: &Call, cross: &Cross) -> Result<Vec<usize>> {
    let names: Names = cross.genotypes.chromosomes.iter().map(|chromosome| &chromosome.name).collect();
    let Some(wanted) = call.optional::<Column>("chr")? else { return Ok((0..names.len()).collect()) };
    let found = wanted
        .labels()
        .into_iter()
        .map(|name| names.find(&name.unwrap_or("NA".into()), "chromosome"))
        .collect::<Result<Vec<usize>>>();
    let found = found.map_err(|error| call.point_at("chr", error))?;
    Ok((0..names.len()).filter(|index| found.contains(index)).collect())
}

fn subset(call: &mut Call) -> Result<Value> {
    if matches!(call.value("cross"), Value::Table(_)) {
        bail!("`subset` narrows a cross"; "pick a table's rows with `d[d.x > 1, :]`");
    }
    let cross = argument(call)?;
    let picked = |name: &str, names: &Names, noun: &str| {
        index::select(&call.value(name), names.len(), Some(names), noun).map_err(|error| call.point_at(name, error))
    };
    let (mut rows, mut markers) = (
        picked("individuals", &cross.ids, "individual")?.positions,
        picked("markers", &cross.markers, "marker")?.positions,
    );
    let chromosomes = chosen_chromosomes(call, &cross)?;
    markers
        .retain(|marker| chromosomes.iter().any(|&index| cross.genotypes.chromosomes[index].markers.contains(marker)));
    let unwanted: Names = call.optional::<Column>("without")?.iter().flat_map(Column::labels).flatten().collect();
    if let Some(name) =
        unwanted.iter().find(|name| cross.ids.position(name).is_some() == cross.markers.position(name).is_some())
    {
        let error = call.fault("without", format!("`{name}` must be the name of either one individual or one marker"));
        return Err(error.suggest(name, "", &[&cross.ids[..], &cross.markers].concat()));
    }
    rows.retain(|&row| unwanted.position(&cross.ids[row]).is_none());
    markers.retain(|&marker| unwanted.position(&cross.markers[marker]).is_none());
    markers.sort_unstable();
    markers.dedup();
    if rows.is_empty() || markers.is_empty() {
        bail!("that leaves no individuals, or no markers");
    }
    memory::check(rows.len(), markers.len() / 8)?;
    Ok(Value::object(cross.subset(&rows, &markers)))
}

fn planted(call: &Call) -> Result<Vec<Qtl>> {
    let Some(given) = call.value("qtl").given() else { return Ok(Vec::new()) };
    let table = match &given {
        Value::Matrix(matrix) if (3..=4).contains(&matrix.cols) => Table::from_matrix(
            &(**matrix)
                .clone()
                .named(None, ["chr", "pos", "effect", "dominance"][..matrix.cols].iter().copied().collect::<Names>()),
        )?,
        Value::Table(_) | Value::Record(_) | Value::List(_) => {
            crate::builtins::tables::as_table(&given, "qtl", &call.interp.context)?
        }
        _ => return Err(call.mismatch("qtl", "a table of chr, pos and effect")),
    };
    let number = |name: &str, row: usize| {
        Ok::<f64, crate::error::Error>(
            table.column(name)?.label(row).and_then(|text| text.parse().ok()).unwrap_or(f64::NAN),
        )
    };
    let one = |row: usize| {
        let dominance = if table.names.position("dominance").is_some() { number("dominance", row)? } else { 0.0 };
        Ok(Qtl {
            chromosome: (number("chr", row)? as usize).wrapping_sub(1),
            at: number("pos", row)?,
            effect: number("effect", row)?,
            dominance,
        })
    };
    (0..table.rows).map(one).collect()
}

fn simulate_cross(call: &mut Call) -> Result<Value> {
    let (given, count): (Numbers, usize) = (call.get("length")?, call.get("chromosomes")?);
    memory::check(count, 100)?;
    let lengths = if let [length] = given[..] { vec![length; count] } else { given.to_vec() };
    let plan = Plan {
        kind: kind(call)?,
        individuals: call.get("n")?,
        lengths,
        spacing: call.get("spacing")?,
        qtl: planted(call)?,
    };
    let (genotypes, y) = simulate::simulate(&plan, &fresh_context(call))?;
    let markers = genotypes
        .chromosomes
        .iter()
        .flat_map(|chromosome| (1..=chromosome.markers.len()).map(|i| format!("D{}M{i}", chromosome.name)))
        .collect();
    Ok(Value::object(Cross {
        markers,
        ids: Names::numbered("", plan.individuals),
        pheno: Table::of([("y", y.into())]),
        genotypes: Arc::new(genotypes),
        codes: cross::spellings(&[]),
    }))
}

pub fn map_table(cross: &Cross) -> Table {
    let markers = Column::texts_from(cross.markers.iter().cloned());
    Table::of([
        ("marker", markers),
        ("chr", cross.marker_chromosomes()),
        ("pos", cross.genotypes.positions.clone().into()),
    ])
}

impl Object for Cross {
    fn type_name(&self) -> &'static str {
        "cross"
    }

    fn fields(&self, fields: &mut Fields) {
        fields.add("type", || self.genotypes.kind.name());
        fields.add("n", || self.ids.len());
        fields.add("pheno", || self.pheno.clone());
        fields.add("map", || map_table(self));
        fields.try_add("geno", |_| {
            let mut copies = memory::reserve(self.ids.len(), self.markers.len())?;
            copies.extend(self.genotypes.calls.iter().map(|&own| call::copies(own)));
            Ok(Matrix::new(copies, self.ids.len(), self.markers.len()).named(self.ids.clone(), self.markers.clone()))
        });
        fields.add("ids", || &self.ids);
    }

    fn with_field(&self, name: &str, value: &Value) -> Result<Box<dyn Object>> {
        let pheno = match (name, value) {
            ("pheno", Value::Table(table)) if table.rows == self.ids.len() => Table::clone(table),
            ("pheno", _) => bail!(
                "`pheno` must be a table with a row for each of the {} individuals, in their order",
                self.ids.len()
            ),
            _ => bail!("only the `pheno` of a cross can be changed"; "`subset` leaves out individuals or markers"),
        };
        self.check_replacement(&pheno)?;
        Ok(Box::new(Cross { pheno, ..self.clone() }))
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let (genotypes, places) = (&self.genotypes, &self.genotypes.positions);
        let length: f64 =
            genotypes.chromosomes.iter().map(|own| places[own.markers.end - 1] - places[own.markers.start]).sum();
        let written: Vec<&Text> = genotypes.state_calls(false, Lineage::Forward)[..genotypes.kind.states(false)]
            .iter()
            .map(|calls| self.code_of(calls[0]))
            .collect();
        let with_x = if self.has_x() { ", the X among them" } else { "" };
        let markers = format!(
            "{} on {}{with_x}, over {} cM",
            counted(places.len(), "marker"),
            counted(genotypes.chromosomes.len(), "chromosome"),
            number::decimals(length, 0)
        );
        Ok(vec![
            Block::Heading(format!("Cross: {}, {}", genotypes.kind.name(), counted(self.ids.len(), "individual"))),
            Block::Text(format!(
                "{markers}; {} of the genotypes are called, as {}. Phenotypes: {}.",
                percent(describe::mean(&genotypes.typed_shares())),
                listed(&written, 3),
                listed(&self.pheno.names, 10)
            )),
        ])
    }

    fn plot(&self, _: &mut Call) -> Result<Figure> {
        let (chromosomes, places) = (&self.genotypes.chromosomes, &self.genotypes.positions);
        let numbered = || chromosomes.iter().zip((1..).map(f64::from));
        let backbones = numbered().map(|(own, x)| [x, places[own.markers.start], x, places[own.markers.end - 1]]);
        let ticks = numbered()
            .flat_map(|(own, x)| places[own.markers.clone()].iter().map(move |&at| [x - 0.25, at, x + 0.25, at]));
        let panel = Panel::new("chromosome", "position (cM)")
            .titled("Genetic map")
            .over_groups(&chromosomes.iter().map(|own| &own.name).collect::<Vec<_>>());
        Ok(panel
            .with(Layer::from(Mark::Segments(backbones.collect())).coloured(colour::GREY))
            .with(Mark::Segments(ticks.collect()).into())
            .into())
    }
}
