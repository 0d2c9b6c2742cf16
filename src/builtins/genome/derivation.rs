//! The inputs of a scan's derivation: one position, worked through.

use super::scan::Scan;
use super::subject::Subject;
use crate::data::cross::Cross;
use crate::data::{Column, Matrix, Names, Text};
use crate::error::{Error, Result};
use crate::interp::{Call, Derivation, Value};
use crate::stats::genome::chain::{self, Position};
use crate::stats::genome::loci::{Loci, Mapped};
use crate::stats::genome::scan::{Method, usable_rows};
use crate::stats::genome::{MapFunction, em};
use crate::stats::linalg;
use crate::stats::{Context, describe};

/// The position that `at` names; by default, the trait's best.
fn chosen_position(scan: &Scan, names: &Names, log10_bf: &[f64], call: &Call) -> Result<usize> {
    let Some(wanted) = call.optional::<Text>("at")? else {
        return Ok(describe::argmax(log10_bf.iter().copied()).unwrap_or(0));
    };
    let nearest = || {
        let ((chromosome, at), chromosomes) = (wanted.rsplit_once('@')?, scan.setup.subject.chromosome_column());
        let (at, places): (f64, _) = (at.parse().ok()?, &scan.setup.map.places);
        describe::argmax((0..places.len()).map(|j| {
            if chromosomes.text(j).is_some_and(|own| own == chromosome) { -(places[j] - at).abs() } else { f64::NAN }
        }))
    };
    let unknown = || {
        call.point_at(
            "at",
            Error::new(format!("there is no position `{wanted}`"))
                .suggest(&wanted, "", names)
                .hint("give a marker, or a place such as \"5@28\""),
        )
    };
    names.position(&wanted).or_else(nearest).ok_or_else(unknown)
}

pub fn scan(scan: &Scan, call: &Call) -> Result<Derivation> {
    let (setup, context, names) = (&scan.setup, &call.interp.context, scan.setup.subject.position_names());
    let index = describe::argmax(scan.lod.columns().into_iter().map(|lod| describe::range(lod).1)).unwrap_or(0);
    let (log10_bf, mut y) = (scan.log10_bf_of(index), setup.traits.columns()[index].to_vec());
    let position = chosen_position(scan, &names, &log10_bf, call)?;
    if let Subject::Plain(genotypes) = &setup.subject {
        y.iter_mut().zip(genotypes.columns()[position]).filter(|(_, x)| x.is_nan()).for_each(|(y, _)| *y = f64::NAN);
    }
    let rows = usable_rows(&[&y], &setup.covariate_columns());
    let (y, chromosome) =
        (describe::take(&y, &rows), setup.map.chromosomes.partition_point(|span| span.end <= position));
    let mut null: Vec<Vec<f64>> =
        [vec![1.0; rows.len()]].into_iter().chain(setup.covariates.iter().map(|x| describe::take(x, &rows))).collect();
    let span = setup.map.chromosomes[chromosome].clone();
    let mut derivation = Derivation::new("scan")
        .with("response", setup.names[index].clone())
        .with("place", names[position].clone())
        .with("is_em", setup.method == Method::Em);
    let effects: Vec<Vec<f64>> = match &setup.subject {
        Subject::Plain(genotypes) => vec![describe::take(genotypes.columns()[position], &rows)],
        Subject::Cross(cross, mapped) => {
            let (block, columns) =
                (&mapped.blocks(&rows)[chromosome], mapped.columns(chromosome, &rows, context)?.values);
            null.extend(mapped.x_indicators(&rows).into_iter().filter(|_| block.is_x));
            derivation =
                with_one_individual(derivation, mapped, (chromosome, position - span.start), &rows, cross, context)?
                    .with("chromosome", mapped.cross.chromosomes[chromosome].name.as_str());
            (0..block.k).map(|a| linalg::column(&columns, a * span.len() + position - span.start).to_vec()).collect()
        }
    };
    let (basis, lods) = em::trace(&y, &null, &effects, setup.method == Method::Em)?;
    let shares: Vec<f64> = setup.map.ln_prior[span.clone()].iter().map(|ln| ln.exp()).collect();
    Ok(derivation
        .with("has_map", setup.subject.cross().is_some())
        .with("y", y)
        .with("Q", linalg::from_columns(rows.len(), &basis))
        .with("_P", Matrix::from(linalg::from_columns(rows.len(), &effects)))
        .with("lods", lods)
        .with("_shares", shares)
        .with("_bf", &log10_bf[span.clone()])
        .with("_here", position - span.start + 1)
        .with("positions", log10_bf.len()))
}

/// Adds the chain for the individual whose genotype here is least certain, among those typed on both sides.
fn with_one_individual(
    derivation: Derivation,
    mapped: &Mapped,
    (index, j): (usize, usize),
    rows: &[usize],
    named: &Cross,
    context: &Context,
) -> Result<Derivation> {
    let (cross, chromosome, positions) = (&mapped.cross, &mapped.cross.chromosomes[index], &mapped.positions[index]);
    let (chances, states) = (
        chain::probabilities(cross, chromosome, positions, rows, mapped.model, context)?,
        cross.kind.states(chromosome.is_x),
    );
    let of_individual = |i: usize| {
        let later: Vec<f64> = (1..states).map(|state| chances[(i, (state - 1) * positions.len() + j)]).collect();
        [vec![(1.0 - describe::sum(&later)).max(0.0)], later].concat()
    };
    // An individual's state at a position, if its call there is complete.
    let state_at = |row: usize, position: &Position| {
        let allowed =
            cross.allowed_states(chromosome.is_x, cross.lineages[row])[cross.calls_at(position.marker?)[row] as usize];
        allowed.is_power_of_two().then(|| (position.at, allowed.trailing_zeros() as usize))
    };
    let flanks = |row: usize| {
        [
            positions[..=j].iter().rev().find_map(|own| state_at(row, own)),
            positions[j + 1..].iter().find_map(|own| state_at(row, own)),
        ]
    };
    let doubt = |i: usize| flanks(rows[i]).iter().flatten().count() as f64 - describe::range(&of_individual(i)).1 / 2.0;
    let i = describe::argmax((0..rows.len()).map(doubt)).unwrap_or(0);
    let written =
        cross.state_calls(chromosome.is_x, cross.lineages[rows[i]]).map(|calls| named.code_of(calls[0]).as_str());
    let flank = |side: Option<(f64, usize)>| {
        side.map_or(Value::NA, |(at, state)| vec![(at - positions[j].at).abs(), (state + 1) as f64].into())
    };
    let [left, right] = flanks(rows[i]).map(flank);
    Ok(derivation
        .with("id", named.ids[rows[i]].clone())
        .with("genotypes", Column::texts_from(written[..states].iter().copied()))
        .with("left", left)
        .with("right", right)
        .with("exact", of_individual(i))
        .with("_start", &cross.kind.start(chromosome.is_x)[..states])
        .with("kind", cross.kind.name())
        .with("is_x", chromosome.is_x)
        .with("is_kosambi", mapped.model.map == MapFunction::Kosambi))
}
