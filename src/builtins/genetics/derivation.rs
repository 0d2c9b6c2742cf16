//! The inputs of a scan's derivation: one position, worked through.

use super::arguments::Genotypes;
use super::scanned::Scanned;
use crate::error::{Error, Result};
use crate::genetics::cross::{Chain, Cross, Lineage, hmm};
use crate::genetics::founders::Founders;
use crate::genetics::founders::chain::X_SHARE;
use crate::genetics::kinship::Whitening;
use crate::genetics::locus::founder_shares;
use crate::genetics::locus::state_chances;
use crate::genetics::map::{MapFunction, Place};
use crate::genetics::population::{self, Population};
use crate::genetics::scan::mixture::OneLocus;
use crate::genetics::scan::traits::null_basis;
use crate::genetics::scan::{self, BinaryTrait, Method, Response, Scan};
use crate::lang::{Call, Derivation, Value};
use crate::numeric::{describe, linalg};
use crate::runtime::Context;
use crate::table::{Column, Matrix, Names, Text};

/// The position that `at` names; by default, the trait's best.
fn chosen_position(scan: &Scan, log10_bf: &[f64], call: &Call) -> Result<usize> {
    let Some(wanted) = call.optional::<Text>("at")? else {
        return Ok(describe::argmax(log10_bf.iter().copied()).unwrap_or(0));
    };
    let positions = scan.positions();
    let names = positions.all_names();
    let nearest = || {
        let (chromosome, place) = positions.map()?.find(&wanted).ok()?;
        let closeness = positions.on(chromosome).iter().map(|other| -(other.at - place.at).abs());
        Some(positions.chromosomes[chromosome].start + describe::argmax(closeness)?)
    };
    let error = match names.position(&wanted).or_else(nearest) {
        Some(position) if log10_bf[position].is_finite() => return Ok(position),
        Some(_) => Error::new(format!("`{wanted}` was not tested, so there is nothing to work through")),
        None => Error::new(format!("there is no position `{wanted}`")).suggest(&wanted, "", &names),
    };
    Err(call.point_at("at", error.hint("give a marker, or a place such as \"5@28\"")))
}

pub fn of_scan(scanned: &Scanned, call: &Call) -> Result<Derivation> {
    let context = &call.interp.context;
    let scan = &scanned.scan;
    let model = &scan.model;
    let positions = scan.positions();
    let t = describe::argmax(scan.highest()).unwrap_or(0);
    let log10_bf = scan.log10_bf(context)?.column(t);
    let position = chosen_position(scan, log10_bf, call)?;
    let chromosome = positions.chromosome_of(position);
    let block = scan.block_of(position);

    let all_y = scan.traits.column(t);
    let mut rows = model.rows_for(&[all_y]);
    let source = model.tested();
    let mut gaps = source.columns(block, &rows, context)?.gaps_at(position - block.span.start).to_vec();
    gaps.retain(|_| model.kinship.is_none());
    rows = describe::take(&rows, &describe::complement(rows.len(), &gaps));
    let columns = source.columns(block, &rows, context)?.filled();
    let locus = columns.at(position - block.span.start);
    let y = describe::take(all_y, &rows);
    let null = model.null_columns(block, &rows);
    let test = OneLocus::new(&y, &null);
    let rivals = scan.rivals(&[t], &|other| other.span == block.span, context)?.remove(0);
    let is_em = model.method == Method::Mixture;

    let span = positions.chromosomes[chromosome].clone();
    let ln_weights =
        positions.ln_weights(&log10_bf.iter().map(|&bf| if bf.is_nan() { bf } else { 0.0 }).collect::<Vec<f64>>());
    let tested: Vec<usize> = span.clone().filter(|&j| !log10_bf[j].is_nan()).collect();
    let mut derivation = Derivation::new("scan")
        .with("response", scan.names[t].clone())
        .with("place", positions.name(position))
        .with("chromosome", positions.chromosome_name(chromosome).clone())
        .with("is_em", is_em)
        .with("is_binary", model.response_of(all_y) == Response::Binary)
        .with("has_map", positions.map().is_some())
        .with("has_chain", model.source.has_classes())
        .with("has_founders", model.source.has_founders())
        .with("has_kinship", model.kinship.is_some())
        .with("is_panel", positions.are_physical())
        .with("Q", linalg::from_columns(rows.len(), &test.basis))
        .with("_P", linalg::from_columns(rows.len(), &locus))
        .with("_plain", locus.len() / (1 + model.interacting.len()))
        .with("_k", scan.sizes_at(t, position).k)
        .with("_scores_lod", rivals.scores.map_or(f64::NAN, |lods| lods[position]))
        .with("_other", rivals.other_method.map_or(f64::NAN, |lods| lods[position]))
        .with("_shares", tested.iter().map(|&j| ln_weights[j].exp()).collect::<Vec<f64>>())
        .with("_bf", describe::take(log10_bf, &tested))
        .with("_share", ln_weights[position].exp())
        .with("positions", log10_bf.iter().filter(|bf| !bf.is_nan()).count());
    if let Genotypes::Population(population, reading) = &scanned.genotypes {
        let place = (chromosome, positions.places[position]);
        derivation = match &population.genotypes {
            population::Genotypes::Cross(cross) => {
                with_one_individual(derivation, population, cross, reading.chain, place, &rows, context)?
            }
            population::Genotypes::Founders(founders) => {
                with_founder_chain(derivation, population, founders, reading.chain, place, &rows)
            }
            population::Genotypes::Panel(_) => derivation,
        };
    }
    if let Some(kinship) = &model.kinship {
        let null_fit = model.whitened_at(block, all_y, &rows, context)?;
        let null_fit = null_fit.ok_or_else(|| Error::new("the trait does not vary on these rows"))?;
        let kinship = kinship.on(&rows, model.left_out(block).as_slice(), context)?;
        let ids = scanned.genotypes.population().map(|population| &population.ids);
        let mut whitened = linalg::from_columns(rows.len(), &locus);
        null_fit.whitening.whiten(&mut whitened);
        return Ok(Relatives { kinship, h2: null_fit.h2, ids, rows: &rows }
            .explain(derivation, &y, &null, &locus)
            .with("_cases", y)
            .with("_chances", null_fit.chances.clone().unwrap_or_default())
            .with("_lod", scan.lod.column(t)[position])
            .with("_raw_P", linalg::from_columns(rows.len(), &locus))
            .with("Q", linalg::from_columns(rows.len(), &null_fit.whitening.whitened_null()))
            .with("_P", whitened)
            .with("y", linalg::combine(rows.len(), &[&null_fit.residuals], &[null_fit.length])));
    }
    if model.response_of(all_y) == Response::Gaussian {
        let lods = if is_em { test.mixture_lod(&locus)?.1 } else { Vec::new() };
        let scores = describe::take(&scan::normal_scores_of(model, &[all_y])[0], &rows);
        return Ok(derivation.with("y", y).with("lods", lods).with("_scores", scores));
    }
    let binary =
        BinaryTrait::new(y.clone(), &null)?.ok_or_else(|| Error::new("the trait does not vary on these rows"))?;
    Ok(derivation
        .with("y", y)
        .with("_null", binary.null().coef.clone())
        .with("_coef", binary.fit(&locus, model.method)?.coef))
}

/// Adds the chain for one individual: an ordinary one, typed on both sides and with at most one crossover between.
fn with_one_individual(
    derivation: Derivation,
    population: &Population,
    cross: &Cross,
    model: hmm::Model,
    (index, place): (usize, Place),
    rows: &[usize],
    context: &Context,
) -> Result<Derivation> {
    let map = &population.map;
    let chromosome = &map.chromosomes[index];
    let chances = state_chances(cross, map, index, place, model, context)?;
    let allowed = cross.allowed_by_individual(chromosome);
    let is_on_left = |marker: usize| place.marker.map_or(map.positions[marker] <= place.at, |here| marker <= here);
    // The distance to the nearest complete call on each side, and its state.
    let flanks = |row: usize| {
        let call = |marker: usize| {
            let states = allowed[row][cross.calls_at(marker)[row] as usize];
            states.is_power_of_two().then(|| ((map.positions[marker] - place.at).abs(), states.trailing_zeros()))
        };
        let markers = || chromosome.markers.clone();
        [
            markers().rev().filter(|&m| is_on_left(m)).find_map(call),
            markers().filter(|&m| !is_on_left(m)).find_map(call),
        ]
    };
    let merit = |&row: &usize| {
        let doubt = 1.0 - describe::range(&chances[row]).1;
        match flanks(row) {
            // Doubt about a call at this very place means that it is probably wrong, which is no ordinary case.
            [Some((0.0, _)), _] => 2.0 - doubt,
            [Some((_, left)), Some((_, right))] if left.abs_diff(right) <= 1 => 2.0 + doubt,
            [None, None] => 0.0,
            _ => 1.0 + doubt,
        }
    };
    let row = rows[describe::argmax(rows.iter().map(merit)).unwrap_or(0)];
    let as_value = |side: Option<(f64, u32)>| {
        side.map_or(Value::NA, |(distance, state)| vec![distance, f64::from(state + 1)].into())
    };
    let [left, right] = flanks(row).map(as_value);
    Ok(derivation
        .with("id", population.ids[row].clone())
        .with("genotypes", Column::texts_from(cross.state_names(chromosome.is_x, cross.lineages[row])))
        .with("left", left)
        .with("right", right)
        .with("exact", chances[row].clone())
        .with("_example", rows.partition_point(|&other| other < row) + 1)
        .with("_start", cross.chain(chromosome).start())
        .with("kind", cross.kind.name())
        .with("_is_reversed", cross.chain(chromosome) == Chain::SibMatedX && cross.lineages[row] == Lineage::Reverse)
        .with("is_x", chromosome.is_x)
        .with("is_kosambi", model.map == MapFunction::Kosambi))
}

/// Adds the chain for one individual of a cross of many founders, over the last few markers up to the place.
/// It is an ordinary one: of middling certainty among those with a call at each.
fn with_founder_chain(
    derivation: Derivation,
    population: &Population,
    founders: &Founders,
    model: hmm::Model,
    (index, place): (usize, Place),
    rows: &[usize],
) -> Derivation {
    const SHOWN: usize = 4;
    let map = &population.map;
    let chromosome = &map.chromosomes[index];
    let shares = founder_shares(founders, map, index, place, model);
    let end = place.marker.unwrap_or_else(|| map.flanking(index, place.at, place.at)[0]) + 1;
    let start = end.saturating_sub(SHOWN).max(chromosome.markers.start);
    let markers = Vec::from_iter(start..(start + SHOWN).min(chromosome.markers.end));
    let calls_of =
        |row: usize| markers.iter().map(|&marker| f64::from(founders.calls.code(marker, row))).collect::<Vec<f64>>();
    let mut candidates: Vec<usize> =
        rows.iter().copied().filter(|&row| calls_of(row).iter().all(|&call| call < 3.0)).collect();
    candidates.sort_by(|&a, &b| shares.row(a).norm().total_cmp(&shares.row(b).norm()));
    let row = *candidates.get(candidates.len() / 2).unwrap_or(&rows[0]);
    let alleles: Vec<f64> = markers.iter().flat_map(|&marker| founders.founder_calls.values(marker)).collect();
    let has_two = founders.design.is_outbred && !(chromosome.is_x && founders.is_male[row]);
    let fractions =
        map.positions[start..][..markers.len()].windows(2).map(|pair| model.map.recombination(pair[1] - pair[0]));
    derivation
        .with("id", population.ids[row].clone())
        .with(
            "_alleles",
            Matrix::new(alleles, founders.names.len(), markers.len())
                .named(founders.names.clone(), map.names.take(&markers)),
        )
        .with("_markers", &map.names.take(&markers))
        .with("_founders", &founders.names)
        .with("_calls", calls_of(row))
        .with("_fractions", fractions.collect::<Vec<f64>>())
        .with("_generations", founders.generations(row) * if chromosome.is_x { X_SHARE } else { 1.0 })
        .with("_weights", (0..founders.names.len()).map(|founder| founders.weight(row, founder)).collect::<Vec<f64>>())
        .with("_error", model.error.max(1e-12))
        .with("has_two", has_two)
        .with("is_outbred", founders.design.is_outbred)
        .with("exact", shares.row(row).iter().copied().collect::<Vec<f64>>())
}

/// The individuals of a model that allows for their kinship.
pub struct Relatives<'a> {
    pub kinship: linalg::Matrix,
    pub h2: f64,
    pub ids: Option<&'a Names>,
    pub rows: &'a [usize],
}

impl Relatives<'_> {
    /// Adds what shows the false peak that they would make at a locus, beside a null of the intercept and `covariates`.
    pub fn explain(self, derivation: Derivation, y: &[f64], covariates: &[Vec<f64>], locus: &[&[f64]]) -> Derivation {
        let null = Whitening::independent(null_basis(&vec![1.0; y.len()], covariates));
        let mut genotypes = linalg::from_columns(y.len(), locus);
        null.whiten(&mut genotypes);
        let id = |&row: &usize| self.ids.map_or_else(|| Text::from(format!("{}", row + 1)), |ids| ids[row].clone());
        derivation
            .with("_ids", Column::texts_from(self.rows.iter().map(id)))
            .with("_K", self.kinship)
            .with("_h2", self.h2)
            .with("_plain_r", null.whitened(&describe::centred(y)))
            .with("_plain_G", genotypes)
    }
}
