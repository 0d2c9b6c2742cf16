//! `scan`, and the scan as a value.

use super::subject::{self, Measures, Subject};
use super::{charts, joint, peaks};
use crate::data::number::decimals;
use crate::data::{Column, Matrix, Names, Table};
use crate::error::{Result, bail, counted, listed};
use crate::interp::show::table_grid;
use crate::interp::{Builtin, Call, Derivation, Fields, Object, Value, declare};
use crate::output::Block;
use crate::plot::Figure;
use crate::stats::evidence::probability;
use crate::stats::genome::peaks::{Map, Peak, Rule};
use crate::stats::genome::scan::{self, Evidence, Method};
use crate::stats::{Context, describe, memory};
use rayon::prelude::*;
use std::cell::OnceCell;
use std::f64::consts::LN_10;
use std::ops::Range;
use std::rc::Rc;

pub const BUILTINS: &[Builtin] = &[declare(
    "scan(x, trait, step = 1, method = \"em\", error = 0.0001, map = \"haldane\", covariates?, given?, keep = \"all\")",
    "A genome scan: `scan(cross, trait)` by interval mapping (\"em\" or \"hk\") every `step` cM, or `scan(trait, G)` on a plain genotype matrix. Several traits are scanned at once. `given` puts loci in the null. keep = \"peaks\" gives only the table of peaks, in bounded memory. Fields: chr, pos, marker, lod, log10_bf, posterior, log10_bf_genome.",
    "scanone scan1 calc.genoprob calc_genoprob addqtl gwas",
    "scan(dataset(\"iron\"), \"liver\")",
    scan,
)];

/// With keep = "peaks", traits are scanned in groups that hold about this many LODs.
const LODS_AT_ONCE: usize = 1 << 24;

/// Everything that a scan is made from.
pub struct Setup {
    pub subject: Subject,
    pub map: Map,
    pub traits: Measures,
    pub names: Names,
    /// The null's columns besides the intercept.
    pub covariates: Vec<Vec<f64>>,
    pub method: Method,
    pub has_gaps: bool,
}

pub struct Scan {
    pub setup: Rc<Setup>,
    /// Which of the traits these columns are.
    pub traits: Range<usize>,
    pub lod: Matrix,
    evidence: Evidence,
    log10_bf: OnceCell<Matrix>,
    posterior: OnceCell<Matrix>,
}

fn given_loci(call: &Call, subject: &Subject, traits: &Names) -> Result<Vec<Vec<f64>>> {
    match subject {
        _ if !call.has("given") => Ok(Vec::new()),
        Subject::Cross(cross, mapped) => {
            let names =
                joint::locus_names(call, "given", if let [only] = &traits[..] { Some((cross, only)) } else { None })?;
            let loci = joint::Loci::new(cross, &names, mapped.model, &call.interp.context)?;
            subject::numeric_columns(&[loci.effects(), loci.groups].concat())
        }
        Subject::Plain(genotypes) => {
            let (columns, names) = (genotypes.columns(), genotypes.names("locus"));
            let wanted = if let Value::Table(_) = call.value("given") {
                (&joint::locus_names(call, "given", None)?).into()
            } else {
                call.value("given")
            };
            Ok(crate::interp::index::select(&wanted, names.len(), Some(&names), "marker")?
                .positions
                .iter()
                .map(|&j| columns[j].to_vec())
                .collect())
        }
    }
}

fn scan(call: &mut Call) -> Result<Value> {
    let step =
        Some(call.get::<f64>("step")?).filter(|step| *step >= 0.0).ok_or_else(|| call.mismatch("step", "0 or more"))?;
    let (subject, traits) = Subject::with_traits(call, step)?;
    let mut covariates = subject::numeric_columns(&subject::covariates(call, subject.cross(), traits.rows())?)?;
    covariates
        .extend(given_loci(call, &subject, &traits.names("trait")).map_err(|error| call.point_at("given", error))?);
    let method = call.choice("method", &[("em", Method::Em), ("hk", Method::HaleyKnott)])?;
    let method = if subject.cross().is_some() { method } else { Method::HaleyKnott };
    let setup = Rc::new(Setup {
        map: subject.map(),
        has_gaps: subject.has_gaps(),
        names: traits.names("trait"),
        subject,
        traits,
        covariates,
        method,
    });
    let (count, context) = (setup.names.len(), &call.interp.context);
    if call.choice("keep", &[("all", true), ("peaks", false)])? {
        memory::check(setup.map.places.len(), count)
            .map_err(|error| crate::error::Error::from(error).hint("keep = \"peaks\" keeps only each trait's peaks"))?;
        return Scan::run(&setup, 0..count, context).map(Value::object);
    }
    let group = (LODS_AT_ONCE / setup.map.places.len()).max(1).next_multiple_of(64);
    let (progress, mut found) = (context.task("scanning", count.div_ceil(group)), Vec::new());
    for first in (0..count).step_by(group) {
        progress.tick()?;
        let quiet = context.part();
        found.extend(Scan::run(&setup, first..count.min(first + group), &quiet)?.peaks());
        quiet.take_notes().into_iter().for_each(|note| context.note(note));
    }
    Ok(peaks::table(&setup, &found).into())
}

impl Setup {
    pub fn covariate_columns(&self) -> Vec<&[f64]> {
        self.covariates.iter().map(Vec::as_slice).collect()
    }
}

impl Scan {
    fn run(setup: &Rc<Setup>, traits: Range<usize>, context: &Context) -> Result<Scan> {
        let (columns, covariates) = (&setup.traits.columns()[traits.clone()], setup.covariate_columns());
        let found = setup
            .subject
            .with_loci(|loci| scan::scan(loci, columns, &covariates, setup.method, setup.has_gaps, context))?;
        let names: Names = setup.names[traits.clone()].iter().cloned().collect();
        let unusable = listed(&describe::take(&names, &found.unusable), 5);
        if found.unusable.len() == setup.names.len() {
            bail!("{unusable} cannot be scanned: a trait must vary beyond its covariates, and have enough individuals");
        } else if !found.unusable.is_empty() {
            context.note(format!("the LODs are NA for traits that are constant or have too few values: {unusable}"));
        }
        let lod = Matrix::from(found.lod).named(None, names);
        Ok(Scan {
            setup: setup.clone(),
            traits,
            lod,
            evidence: found.evidence,
            log10_bf: OnceCell::new(),
            posterior: OnceCell::new(),
        })
    }

    pub fn argument<'a>(call: &Call, value: &'a Value) -> Result<&'a Scan> {
        value.downcast().ok_or_else(|| call.mismatch("s", "the result of `scan`"))
    }

    pub fn log10_bf_of(&self, index: usize) -> Vec<f64> {
        self.evidence.of_trait(index, self.lod.column(index))
    }

    /// `work` on each trait's column, LODs and log10 Bayes factors.
    fn by_trait<T: Send>(&self, work: impl Fn(&Map, usize, &[f64], Vec<f64>) -> T + Sync) -> Vec<T> {
        let (map, lod, evidence) = (&self.setup.map, &self.lod, &self.evidence);
        (0..lod.cols)
            .into_par_iter()
            .map(|t| work(map, t, lod.column(t), evidence.of_trait(t, lod.column(t))))
            .collect()
    }

    /// Each peak, with its trait's number.
    pub fn peaks(&self) -> Vec<(usize, Peak)> {
        self.peaks_by(|_| Rule::default())
    }

    /// As `peaks`, under each column's own rule.
    pub fn peaks_by(&self, rule: impl Fn(usize) -> Rule + Sync) -> Vec<(usize, Peak)> {
        let found = self.by_trait(|map, t, lod, log10_bf| map.peaks(lod, &log10_bf, rule(t)));
        self.traits
            .clone()
            .zip(found)
            .flat_map(|(index, peaks)| peaks.into_iter().map(move |peak| (index, peak)))
            .collect()
    }

    fn filled(&self, derive: impl Fn(&Map, Vec<f64>) -> Vec<f64> + Sync) -> Matrix {
        let (map, lod, evidence, mut values) =
            (&self.setup.map, &self.lod, &self.evidence, vec![0.0; self.lod.values.len()]);
        values
            .par_chunks_mut(lod.rows)
            .enumerate()
            .for_each(|(t, column)| column.copy_from_slice(&derive(map, evidence.of_trait(t, lod.column(t)))));
        Matrix { values: values.into(), ..self.lod.clone() }
    }

    fn log10_bf(&self) -> &Matrix {
        self.log10_bf.get_or_init(|| self.filled(|_, log10_bf| log10_bf))
    }

    pub fn posterior(&self) -> &Matrix {
        self.posterior.get_or_init(|| {
            self.filled(|map, log10_bf| {
                let mut weights = map.ln_weights(&log10_bf);
                describe::softmax(&mut weights);
                weights
            })
        })
    }

    fn log10_bf_genome(&self) -> Vec<f64> {
        self.by_trait(|map, _, _, log10_bf| describe::log_sum_exp(&map.ln_weights(&log10_bf)) / LN_10)
    }

    fn verdict(&self, found: &[(usize, Peak)]) -> String {
        let (setup, name) = (&self.setup, &self.setup.names[0]);
        let (unit, names) = match setup.subject.cross() {
            Some(cross) => ("chromosome", cross.genotypes.chromosomes.iter().map(|own| &own.name).collect()),
            None => ("marker", setup.subject.position_names()),
        };
        let odds = setup.map.log10_odds(&setup.map.ln_weights(&self.log10_bf_of(0)));
        match (found.len(), describe::argmax(odds.iter().copied())) {
            _ if self.lod.cols > 1 => format!(
                "{} of the {} traits probably have a QTL.",
                found.chunk_by(|a, b| a.0 == b.0).count(),
                self.lod.cols
            ),
            (0, Some(best)) => format!(
                "No {unit} is likely to carry a QTL for {name}. The likeliest is {}, with a probability of {}.",
                names[best],
                crate::data::number::probability(probability(odds[best]))
            ),
            (count, _) => {
                let places = listed(&found.iter().map(|(_, peak)| &names[peak.chromosome]).collect::<Vec<_>>(), 10);
                format!(
                    "There is probably a QTL for {name} {} {unit}{} {places}.",
                    if unit == "marker" { "at" } else { "on" },
                    if count > 1 { "s" } else { "" }
                )
            }
        }
    }
}

impl Object for Scan {
    fn type_name(&self) -> &'static str {
        "scan"
    }

    fn fields(&self, fields: &mut Fields) {
        let (setup, is_single) = (&self.setup, self.lod.cols == 1);
        let shaped = |matrix: &Matrix| if is_single { Value::from(matrix.cells()) } else { matrix.clone().into() };
        fields.add("chr", || setup.subject.chromosome_column());
        fields.add("pos", || setup.map.places.clone());
        fields.add("marker", || Value::from(&setup.subject.position_names()));
        fields.add("lod", || shaped(&self.lod));
        fields.add("log10_bf", || shaped(self.log10_bf()));
        fields.add("posterior", || shaped(self.posterior()));
        fields.add("prior", || Column::numbers_from(setup.map.ln_prior.iter().map(|ln| ln.exp())));
        fields.add("log10_bf_genome", || {
            if is_single {
                self.log10_bf_genome()[0].into()
            } else {
                Value::named(self.log10_bf_genome(), self.lod.colnames.clone())
            }
        });
        fields.add("traits", || &setup.names);
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let (setup, found) = (&self.setup, self.peaks());
        let method = match (setup.subject.cross(), setup.method) {
            (None, _) => "by regression",
            (_, Method::Em) => "by EM",
            (_, Method::HaleyKnott) => "by Haley–Knott",
        };
        let individuals =
            counted(scan::usable_rows(&setup.traits.columns(), &setup.covariate_columns()).len(), "individual");
        let mut blocks = vec![
            Block::Heading(format!(
                "Scan of {} {method} ({individuals}, {})",
                listed(&setup.names, 3),
                counted(self.lod.rows, "position")
            )),
            Block::Answer(self.verdict(&found)),
        ];
        // With no map, a peak has no chromosome and no interval.
        let columns: &[usize] = if setup.subject.cross().is_some() { &[0, 1, 2, 3, 4, 5, 6, 7] } else { &[0, 2, 4, 5] };
        let shown = peaks::table(setup, &found).take_columns(columns)?;
        blocks.extend((!found.is_empty()).then(|| Block::Grid(table_grid(&shown, 15, 4))));
        let overall = if self.lod.cols == 1 {
            format!(" For a QTL anywhere, log₁₀ BF = {}.", decimals(self.log10_bf_genome()[0], 2))
        } else {
            String::new()
        };
        let interval = if found.is_empty() || setup.subject.cross().is_none() {
            ""
        } else {
            " From lo to hi is the 95% interval, in cM."
        };
        blocks.push(Block::Text(format!(
            "The prior expects one QTL somewhere, so no threshold is needed.{overall}{interval}"
        )));
        Ok(blocks)
    }

    fn plot(&self, call: &mut Call) -> Result<Figure> {
        charts::scan(self, call)
    }

    fn derivation(&self, call: &mut Call) -> Result<Derivation> {
        super::derivation::scan(self, call)
    }

    /// With several traits, they are stacked under a `trait` column.
    fn table(&self, _: &Context) -> Result<Table> {
        memory::check(self.lod.values.len(), 16)?;
        let (subject, rows): (_, Vec<usize>) =
            (&self.setup.subject, (0..self.lod.values.len()).map(|i| i % self.lod.rows).collect());
        let places = [
            ("chr", subject.chromosome_column()),
            ("pos", self.setup.map.places.clone().into()),
            ("marker", Column::texts_from(subject.position_names().iter().cloned())),
        ];
        let names = (self.lod.cols > 1).then(|| {
            ("trait", Column::texts_from((0..rows.len()).map(|i| self.setup.names[i / self.lod.rows].clone())))
        });
        let figures =
            [("lod", self.lod.cells()), ("log10_bf", self.log10_bf().cells()), ("posterior", self.posterior().cells())];
        Ok(Table::of(names.into_iter().chain(places.map(|(name, column)| (name, column.take(&rows)))).chain(figures)))
    }
}
