//! Genotype probabilities along a chromosome, by the forward–backward algorithm.
//!
//! The genotypes are a Markov chain that the calls observe with error. Probabilities are rescaled at
//! each position, so no logs are needed, and a batch of individuals advances together in vector lanes.

use super::{Chromosome, Cross, MapFunction, call};
use crate::stats::linalg::Matrix;
use crate::stats::{Context, Result, memory};
use multiversion::multiversion;

const BATCH: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The chance that a call is wrong.
    pub error: f64,
    pub map: MapFunction,
}

/// A place on a chromosome, and the marker there if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub at: f64,
    pub marker: Option<usize>,
}

/// Points closer than this many cM are the same place.
pub const SAME_PLACE: f64 = 1e-6;

/// The chromosome's markers, with the `extra` places (rising) that are not at a marker.
pub fn with_markers(cross: &Cross, chromosome: &Chromosome, extra: impl Iterator<Item = f64>) -> Vec<Position> {
    let places = &cross.positions[chromosome.markers.clone()];
    let is_apart = |at: &f64| {
        places.get(places.partition_point(|place| *place < at - SAME_PLACE)).is_none_or(|next| *next > at + SAME_PLACE)
    };
    let markers =
        chromosome.markers.clone().map(|marker| Position { at: cross.positions[marker], marker: Some(marker) });
    let mut positions: Vec<Position> =
        markers.chain(extra.filter(is_apart).map(|at| Position { at, marker: None })).collect();
    positions.sort_by(|a, b| a.at.total_cmp(&b.at));
    positions
}

/// Every marker, and every `step` cM from the first to the last.
pub fn grid(cross: &Cross, chromosome: &Chromosome, step: f64) -> Result<Vec<Position>> {
    let (first, last) = (cross.positions[chromosome.markers.start], cross.positions[chromosome.markers.end - 1]);
    let count = if step > 0.0 { ((last - first) / step) as usize } else { 0 };
    memory::check(count, 8 * cross.individuals()).map_err(|_| {
        crate::stats::Error::TooLarge(format!(
            "a step of {step} cM makes {count} positions on chromosome {}; check that the map is in cM",
            chromosome.name
        ))
    })?;
    Ok(with_markers(cross, chromosome, (1..=count).map(|i| first + i as f64 * step)))
}

/// The chance of each state but the first, for the individuals `rows`.
/// State s at position j is in column (s − 1)·positions + j.
pub fn probabilities(
    cross: &Cross,
    chromosome: &Chromosome,
    positions: &[Position],
    rows: &[usize],
    model: Model,
    context: &Context,
) -> Result<Matrix> {
    let (kind, is_x) = (cross.kind, chromosome.is_x);
    // With no error and no recombination, two calls that disagree would be impossible.
    let (error, fraction) =
        (model.error.max(1e-50), |pair: &[Position]| model.map.recombination(pair[1].at - pair[0].at).max(1e-14));
    let transitions: Vec<[[f64; 3]; 3]> =
        positions.windows(2).map(|pair| kind.transitions(is_x, fraction(pair))).collect();
    let states = kind.states(is_x);
    let doubts = [error / (states - 1) as f64 / (1.0 - error), error / (1.0 - error / 2.0)];
    let mut out = memory::zeros(rows.len(), (states - 1) * positions.len())?;
    let (mut seen, mut forward) =
        (vec![[call::MISSING; BATCH]; positions.len()], vec![[0.0; BATCH]; states * positions.len()]);
    for (batch, members) in rows.chunks(BATCH).enumerate() {
        context.check()?;
        let allowed: Vec<[u8; 8]> =
            members.iter().map(|&row| cross.allowed_states(is_x, cross.lineages[row])).collect();
        let is_run = kind.states(is_x) == 3
            && members[members.len() - 1].wrapping_sub(members[0]) == members.len() - 1
            && members.is_sorted();
        for (seen, calls) in
            seen.iter_mut().zip(positions).filter_map(|(seen, position)| Some((seen, cross.calls_at(position.marker?))))
        {
            if is_run {
                // An F2's states are its genotypes, so the calls need no translation.
                seen[..members.len()].copy_from_slice(&calls[members[0]..][..members.len()]);
            } else {
                seen.iter_mut()
                    .zip(members)
                    .zip(&allowed)
                    .for_each(|((seen, &row), allowed)| *seen = allowed[calls[row] as usize & 7]);
            }
        }
        let pass = Pass {
            start: kind.start(is_x),
            transitions: &transitions,
            seen: &seen,
            doubts,
            first_row: batch * BATCH,
            rows: rows.len(),
        };
        if states == 3 {
            run::<3>(&pass, &mut forward, out.as_mut_slice())
        } else {
            run::<2>(&pass, &mut forward, out.as_mut_slice())
        }
    }
    Ok(out)
}

struct Pass<'a> {
    start: [f64; 3],
    transitions: &'a [[[f64; 3]; 3]],
    /// The states that each call allows.
    seen: &'a [[u8; BATCH]],
    /// The likelihood of a state that a complete call, or a partial one, rules out, relative to one that it allows.
    doubts: [f64; 2],
    first_row: usize,
    rows: usize,
}

#[inline(always)]
fn weigh<const S: usize>(mut chances: [f64; S], seen: u8, doubts: [f64; 2]) -> [f64; S] {
    let seen = u64::from(seen);
    let doubt = if seen & seen.wrapping_sub(1) == 0 { doubts[0] } else { doubts[1] };
    for (state, chance) in chances.iter_mut().enumerate() {
        *chance *= if seen >> state & 1 == 1 { 1.0 } else { doubt };
    }
    chances
}

#[inline(always)]
fn normalised<const S: usize>(mut chances: [f64; S]) -> [f64; S] {
    let scale = 1.0 / chances[1..].iter().fold(chances[0], |total, chance| total + chance);
    chances.iter_mut().for_each(|chance| *chance *= scale);
    chances
}

/// Forward, αⱼ ∝ (αⱼ₋₁·T) ∘ eⱼ, with eⱼ the call's likelihoods; backward, βⱼ₋₁ ∝ T·(βⱼ ∘ eⱼ). The chances are αⱼ ∘ βⱼ, normalised.
#[multiversion(targets = "simd")]
fn run<const S: usize>(pass: &Pass, forward: &mut [[f64; BATCH]], out: &mut [f64]) {
    let (count, doubts, forward) = (pass.seen.len(), pass.doubts, forward.as_chunks_mut::<S>().0);
    let mut carried: [[f64; BATCH]; S] = std::array::from_fn(|state| [pass.start[state]; BATCH]);
    for (j, here) in forward[..count].iter_mut().enumerate() {
        let (step, seen) = (pass.transitions.get(j).copied().unwrap_or_default(), pass.seen[j]);
        for i in 0..BATCH {
            let now = normalised(weigh::<S>(std::array::from_fn(|state| carried[state][i]), seen[i], doubts));
            for to in 0..S {
                here[to][i] = now[to];
                carried[to][i] =
                    (1..S).fold(now[0] * step[0][to], |total, from| now[from].mul_add(step[from][to], total));
            }
        }
    }
    let width = BATCH.min(pass.rows - pass.first_row);
    let (mut behind, mut joint) = ([[1.0; BATCH]; S], [[0.0; BATCH]; S]);
    for j in (0..count).rev() {
        let (step, seen, here) =
            (pass.transitions.get(j.wrapping_sub(1)).copied().unwrap_or_default(), pass.seen[j], &forward[j]);
        for i in 0..BATCH {
            let both = normalised::<S>(std::array::from_fn(|state| here[state][i] * behind[state][i]));
            let later = normalised(weigh::<S>(std::array::from_fn(|state| behind[state][i]), seen[i], doubts));
            for from in 0..S {
                joint[from][i] = both[from];
                behind[from][i] =
                    (1..S).fold(later[0] * step[from][0], |total, to| later[to].mul_add(step[from][to], total));
            }
        }
        for state in 1..S {
            out[((state - 1) * count + j) * pass.rows + pass.first_row..][..width]
                .copy_from_slice(&joint[state][..width]);
        }
    }
}
