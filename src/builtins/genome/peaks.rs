//! `peaks`.

use super::permute::thresholds;
use super::scan::{Scan, Setup};
use crate::data::{Column, Table};
use crate::error::Result;
use crate::interp::{Builtin, Call, Value, declare};
use crate::stats::evidence::probability;
use crate::stats::genome::peaks::{Peak, Rule};

pub const BUILTINS: &[Builtin] = &[declare(
    "peaks(s, lod?, drop?)",
    "The chromosomes with odds above 1 of carrying a QTL, each with its best position and 95% interval. `lod` selects by a LOD threshold, or by the result of `permute`, instead; `drop` gives LOD intervals.",
    "find_peaks summary.scanone lodint bayesint lod_int",
    "peaks(scan(dataset(\"iron\"), [\"liver\", \"spleen\"], method = \"hk\"), lod = 4, drop = 1.5)",
    peaks,
)];

fn peaks(call: &mut Call) -> Result<Value> {
    let (value, drop) = (call.value("s"), call.optional::<f64>("drop")?);
    if drop.is_some_and(|drop| drop < 0.0) {
        return Err(call.mismatch("drop", "0 or more"));
    }
    let scan = Scan::argument(call, &value)?;
    let lods = thresholds(call, "lod", &scan.setup.names)?;
    if call.has("lod") && (![1, scan.lod.cols].contains(&lods.len()) || lods.iter().any(|lod| lod.is_nan())) {
        return Err(call.mismatch("lod", "one number, one for each trait, or the result of `permute`"));
    }
    let rule = |t: usize| Rule { lod: lods.get(t).or(lods.first()).copied(), drop };
    Ok(table(&scan.setup, &scan.peaks_by(rule)).into())
}

/// Each peak comes with its trait's number.
pub fn table(setup: &Setup, found: &[(usize, Peak)]) -> Table {
    let positions: Vec<usize> = found.iter().map(|(_, peak)| peak.position).collect();
    let numbers = |part: &dyn Fn(&Peak) -> f64| Column::numbers_from(found.iter().map(|(_, peak)| part(peak)));
    Table::of([
        ("trait", Column::texts_from(found.iter().map(|(index, _)| setup.names[*index].clone()))),
        ("chr", setup.subject.chromosome_column().take(&positions)),
        ("marker", Column::texts_from(setup.subject.position_names().take(&positions).iter().cloned())),
        ("pos", numbers(&|peak| setup.map.places[peak.position])),
        ("lod", numbers(&|peak| peak.lod)),
        ("probability", numbers(&|peak| probability(peak.log10_odds))),
        ("lo", numbers(&|peak| peak.interval.0)),
        ("hi", numbers(&|peak| peak.interval.1)),
    ])
}
