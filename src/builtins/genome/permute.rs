//! `permute`: the classical genome-wide threshold.

use super::scan::Scan;
use crate::builtins::random::fresh_context;
use crate::data::number::decimals;
use crate::data::{Column, Matrix, Names, Table, Text};
use crate::error::{Result, counted};
use crate::interp::{Builtin, Call, Derivation, Fields, Numbers, Object, Value, declare};
use crate::output::{Block, Grid};
use crate::plot::{Figure, Layer, Panel, colour, parts};
use crate::stats::genome::permute::{self, Scheme};
use crate::stats::genome::strata::natural_strata;
use crate::stats::{Context, describe, linalg, memory};

pub const BUILTINS: &[Builtin] = &[declare(
    "permute(s, n = 1000, strata?)",
    "Rescans n shuffles of the trait, by the scan's own method. Fields: max_lod, and threshold (5%, genome-wide). It shuffles within `strata`, the X's groups and, if genotyping depended on the trait, the well and the poorly typed.",
    "scan1perm n.perm permutation",
    "permute(scan(dataset(\"iron\"), \"liver\", step = 0, method = \"hk\"), 200)",
    permute,
)];

pub struct Permutations {
    /// A row for each shuffle, and a column for each trait.
    max_lod: Matrix,
    names: Names,
    observed: Vec<f64>,
    /// How the shuffles were restricted, in words.
    restriction: String,
}

fn permute(call: &mut Call) -> Result<Value> {
    let (value, count): (_, usize) = (call.value("s"), call.get("n")?);
    let (scan, context) = (Scan::argument(call, &value)?, fresh_context(call));
    let (setup, covariates) = (&scan.setup, scan.setup.covariate_columns());
    if !(20..=10_000_000).contains(&count) {
        return Err(call.mismatch("n", "from 20, the fewest that give a 5% threshold, to 10 million"));
    }
    let given = call.optional::<Column>("strata")?;
    if given.as_ref().is_some_and(|strata| strata.len() != setup.traits.rows()) {
        return Err(call.mismatch("strata", &format!("a label for each of the {} individuals", setup.traits.rows())));
    }
    memory::check(count, setup.names.len())?;
    let (mut maxima, mut within) = (Vec::new(), Vec::new());
    for y in setup.traits.columns() {
        let (mut strata, is_selective) =
            setup.subject.cross().map_or((vec![0; y.len()], false), |cross| natural_strata(&cross.genotypes, y));
        let reasons = [
            (strata.iter().any(|label| label / 2 != strata[0] / 2), "the X chromosome's groups"),
            (is_selective, "the well and the poorly typed"),
            (given.is_some(), "your strata"),
        ];
        within.extend(
            reasons
                .iter()
                .filter(|(applies, reason)| *applies && !within.contains(reason))
                .map(|(_, reason)| *reason)
                .collect::<Vec<_>>(),
        );
        strata
            .iter_mut()
            .zip(given.iter().flat_map(|labels| labels.distinct().1))
            .for_each(|(label, own)| *label += 6 * own);
        let shuffle = |loci: &dyn crate::stats::genome::loci::Loci| {
            permute::max_lods(
                &Scheme {
                    loci,
                    covariates: &covariates,
                    method: setup.method,
                    has_gaps: setup.has_gaps,
                    strata: &strata,
                },
                y,
                count,
                &context,
            )
        };
        maxima.push(setup.subject.with_loci(shuffle)?);
    }
    let restriction = if within.is_empty() {
        "across all individuals".into()
    } else {
        format!("within {}", within.join(", and within "))
    };
    let observed = scan.lod.columns().into_iter().map(|lod| describe::range(lod).1).collect();
    Ok(Value::object(Permutations {
        max_lod: Matrix::from(linalg::from_columns(count, &maxima)).named(None, setup.names.clone()),
        names: setup.names.clone(),
        observed,
        restriction,
    }))
}

impl Permutations {
    pub fn thresholds(&self) -> Vec<f64> {
        self.max_lod
            .columns()
            .into_iter()
            .map(|maxima| describe::quantile_of_sorted(&describe::sorted(maxima), 0.95))
            .collect()
    }

    /// The genome-wide p-value of each trait's highest peak, counting the real data as one of the shuffles.
    fn p_values(&self) -> Vec<f64> {
        let p = |(maxima, observed): (&[f64], &f64)| {
            (1 + maxima.iter().filter(|lod| *lod >= observed).count()) as f64 / (1 + maxima.len()) as f64
        };
        self.max_lod.columns().into_iter().zip(&self.observed).map(p).collect()
    }
}

impl Object for Permutations {
    fn type_name(&self) -> &'static str {
        "permutation test"
    }

    fn fields(&self, fields: &mut Fields) {
        let by_trait = |values: Vec<f64>| {
            if let [only] = values[..] { only.into() } else { Value::named(values, self.names.clone()) }
        };
        fields.add("max_lod", || {
            if self.max_lod.cols == 1 { Value::from(self.max_lod.cells()) } else { self.max_lod.clone().into() }
        });
        fields.add("threshold", || by_trait(self.thresholds()));
        fields.add("p", || by_trait(self.p_values()));
    }

    fn show(&self, _: &Context) -> Result<Vec<Block>> {
        let two_places = |values: &[f64]| values.iter().map(|&x| decimals(x, 2)).collect::<Vec<_>>();
        let grid = Grid::default()
            .left("trait", self.names.iter())
            .right("5% threshold", two_places(&self.thresholds()))
            .right("highest LOD", two_places(&self.observed));
        Ok(vec![
            Block::Heading(format!("{}, {}", counted(self.max_lod.rows, "permutation"), self.restriction)),
            Block::Grid(grid.right("p", self.p_values().into_iter().map(crate::data::number::p_value)).at_most(20)),
        ])
    }

    fn plot(&self, _: &mut Call) -> Result<Figure> {
        let panel = |((maxima, threshold), (name, observed)): ((&[f64], f64), (_, &f64))| {
            let panel = Panel::new("highest LOD in the genome", "permutations")
                .titled(name)
                .with(parts::histogram(maxima, &parts::bin_edges(maxima, None)));
            panel
                .with(Layer::vline(threshold).labelled("5% threshold"))
                .with(Layer::vline(*observed).coloured(colour::RED).labelled("observed"))
        };
        Ok(Figure::tiled(
            self.max_lod
                .columns()
                .into_iter()
                .zip(self.thresholds())
                .zip(self.names.iter().zip(&self.observed))
                .take(6)
                .map(panel)
                .collect(),
        ))
    }

    fn derivation(&self, _: &mut Call) -> Result<Derivation> {
        let derivation =
            Derivation::new("permute").with("_maxima", self.max_lod.column(0)).with("_observed", self.observed[0]);
        Ok(derivation.with("response", self.names[0].clone()).with("restriction", self.restriction.as_str()))
    }

    fn table(&self, _: &Context) -> Result<Table> {
        Table::from_matrix(&self.max_lod)
    }
}

/// An option that is LOD thresholds for these traits, or the permutations that give them.
pub fn thresholds(call: &Call, name: &str, traits: &Names) -> Result<Vec<f64>> {
    match call.value(name).downcast::<Permutations>() {
        Some(permutations) if permutations.names.len() == 1 => Ok(permutations.thresholds()),
        Some(permutations) => {
            let all = permutations.thresholds();
            let own = |wanted: &Text| match permutations.names.position(wanted) {
                Some(column) => Ok(all[column]),
                None => Err(call.fault(name, format!("these permutations do not include the trait `{wanted}`"))),
            };
            traits.iter().map(own).collect()
        }
        None => Ok(call.optional::<Numbers>(name)?.unwrap_or_default().to_vec()),
    }
}
