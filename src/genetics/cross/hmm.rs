//! Genotype probabilities along a chromosome, by the forward–backward algorithm.
//!
//! The genotypes are a Markov chain that the calls observe with error. Probabilities are rescaled at
//! each position, so no logs are needed, and a batch of individuals advances together in vector lanes.

use super::calls::{Cross, call};
use super::chain::Chain;
use crate::error::Result;
use crate::genetics::map::{Chromosome, MapFunction, Place};
use crate::numeric::linalg::Matrix;
use crate::runtime::{Context, memory};
use multiversion::multiversion;
use std::array::from_fn;
use std::hint::select_unpredictable;

const BATCH: usize = 64;

/// One number for each state and each individual of a batch.
type Lanes<const S: usize> = [[f64; BATCH]; S];
/// From each state to each.
type Transitions<const S: usize> = [[f64; S]; S];

#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The chance that a call is wrong.
    pub error: f64,
    pub map: MapFunction,
}

impl Default for Model {
    fn default() -> Model {
        Model { error: 1e-4, map: MapFunction::Haldane }
    }
}

impl Model {
    /// Between each place and the next. It is never 0, or two calls that disagree could be impossible.
    pub fn fractions(self, places: &[Place]) -> Vec<f64> {
        places.windows(2).map(|pair| self.map.recombination(pair[1].at - pair[0].at).max(1e-14)).collect()
    }
}

/// What some individuals' calls say at each place of one chromosome.
pub struct Observations {
    chain: Chain,
    individuals: usize,
    /// For each batch and place, the states that each call allows.
    batches: Vec<Vec<[u8; BATCH]>>,
    /// The likelihood of a state that a call rules out, relative to one that it allows: complete calls, then partial.
    mismatch: [f64; 2],
}

impl Observations {
    pub fn new(cross: &Cross, chromosome: &Chromosome, places: &[Place], rows: &[usize], error: f64) -> Observations {
        let chain = cross.chain(chromosome);
        let allowed = cross.allowed_by_individual(chromosome);
        let of_batch = |members: &[usize]| {
            // An F2's states are its genotypes, so the calls of consecutive rows are copied as they are.
            let is_copy = chain == Chain::TwoMeioses && members.windows(2).all(|pair| pair[0] + 1 == pair[1]);
            let at_place = |place: &Place| {
                let mut seen = [call::MISSING; BATCH];
                match place.marker.map(|marker| cross.calls_at(marker)) {
                    Some(calls) if is_copy => {
                        seen[..members.len()].copy_from_slice(&calls[members[0]..][..members.len()])
                    }
                    Some(calls) => seen
                        .iter_mut()
                        .zip(members)
                        .for_each(|(seen, &row)| *seen = allowed[row][calls[row] as usize & 7]),
                    None => {}
                }
                seen
            };
            places.iter().map(at_place).collect()
        };
        let error = error.max(1e-50);
        let mismatch = [error / (chain.states() - 1) as f64 / (1.0 - error), error / (1.0 - error / 2.0)];
        Observations { chain, individuals: rows.len(), batches: rows.chunks(BATCH).map(of_batch).collect(), mismatch }
    }

    /// The chance of each state but the first. State s at place j is in column (s − 1)·places + j.
    pub fn probabilities(&self, fractions: &[f64], context: &Context) -> Result<Matrix> {
        let mut out = memory::zeros(self.individuals, (self.chain.states() - 1) * (fractions.len() + 1))?;
        match self.chain.states() {
            3 => posterior::<3>(self, fractions, out.as_mut_slice(), context),
            _ => posterior::<2>(self, fractions, out.as_mut_slice(), context),
        }?;
        Ok(out)
    }

    /// For each interval, the mean number of changes of allele that an individual has there, given its calls.
    pub fn mean_changes(&self, fractions: &[f64]) -> Vec<f64> {
        match self.chain.states() {
            3 => mean_changes::<3>(self, fractions),
            _ => mean_changes::<2>(self, fractions),
        }
    }

    fn transitions<const S: usize>(&self, fractions: &[f64]) -> Vec<Transitions<S>> {
        fractions.iter().map(|&r| from_fn(|from| from_fn(|to| self.chain.transition(r, from, to)))).collect()
    }

    /// The chances, scaled to add up to 1, times the likelihoods of a call.
    #[inline(always)]
    fn observe<const S: usize>(&self, chances: [f64; S], seen: u8) -> [f64; S] {
        let seen = u64::from(seen);
        let is_complete = seen & seen.wrapping_sub(1) == 0;
        let [complete, partial] = self.mismatch;
        // An `if` would load one or the other, lane by lane.
        let mismatch = select_unpredictable(is_complete, complete, partial);
        let chances = normalised(chances);
        from_fn(|state| chances[state] * if seen >> state & 1 == 1 { 1.0 } else { mismatch })
    }

    /// αⱼ ∝ (αⱼ₋₁·T) ∘ eⱼ, with eⱼ the call's likelihoods.
    #[inline(always)]
    fn forward<const S: usize>(&self, seen: &[[u8; BATCH]], steps: &[Transitions<S>], alpha: &mut [Lanes<S>]) {
        let mut carried: Lanes<S> = from_fn(|state| [self.chain.start()[state]; BATCH]);
        for (j, (here, &seen)) in alpha.iter_mut().zip(seen).enumerate() {
            let step = steps.get(j).copied().unwrap_or([[0.0; S]; S]);
            for i in 0..BATCH {
                let now = self.observe::<S>(from_fn(|state| carried[state][i]), seen[i]);
                for to in 0..S {
                    here[to][i] = now[to];
                    carried[to][i] = dot(now, from_fn(|from| step[from][to]));
                }
            }
        }
    }

    /// One step back: βⱼ₋₁ ∝ T·(βⱼ ∘ eⱼ). Gives βⱼ ∘ eⱼ.
    #[inline(always)]
    fn back<const S: usize>(&self, beta: &mut Lanes<S>, seen: [u8; BATCH], step: Transitions<S>) -> Lanes<S> {
        let mut observed = [[0.0; BATCH]; S];
        for i in 0..BATCH {
            let later = self.observe::<S>(from_fn(|state| beta[state][i]), seen[i]);
            for from in 0..S {
                observed[from][i] = later[from];
                beta[from][i] = dot(later, step[from]);
            }
        }
        observed
    }
}

#[inline(always)]
fn dot<const S: usize>(a: [f64; S], b: [f64; S]) -> f64 {
    (1..S).fold(a[0] * b[0], |total, state| a[state].mul_add(b[state], total))
}

#[inline(always)]
fn normalised<const S: usize>(chances: [f64; S]) -> [f64; S] {
    let scale = 1.0 / chances[1..].iter().fold(chances[0], |total, chance| total + chance);
    from_fn(|state| chances[state] * scale)
}

/// The chances at place j are αⱼ ∘ βⱼ, normalised.
#[multiversion(targets = "simd")]
fn posterior<const S: usize>(data: &Observations, fractions: &[f64], out: &mut [f64], context: &Context) -> Result<()> {
    let steps = data.transitions::<S>(fractions);
    let places = fractions.len() + 1;
    let mut alpha = vec![[[0.0; BATCH]; S]; places];
    for (batch, seen) in data.batches.iter().enumerate() {
        context.check()?;
        data.forward(seen, &steps, &mut alpha);
        let first_row = batch * BATCH;
        let width = BATCH.min(data.individuals - first_row);
        let mut beta = [[1.0; BATCH]; S];
        let mut chances = [[0.0; BATCH]; S];
        for (j, here) in alpha.iter().enumerate().rev() {
            for i in 0..BATCH {
                let both = normalised::<S>(from_fn(|state| here[state][i] * beta[state][i]));
                for state in 1..S {
                    chances[state][i] = both[state];
                }
            }
            for (later, chances) in chances[1..].iter().enumerate() {
                out[(later * places + j) * data.individuals + first_row..][..width].copy_from_slice(&chances[..width]);
            }
            if j > 0 {
                data.back(&mut beta, seen[j], steps[j - 1]);
            }
        }
    }
    Ok(())
}

/// The chance of the step from → to over interval j is in proportion to αⱼ(from)·T(from, to)·(βⱼ₊₁ ∘ eⱼ₊₁)(to).
#[multiversion(targets = "simd")]
fn mean_changes<const S: usize>(data: &Observations, fractions: &[f64]) -> Vec<f64> {
    let steps = data.transitions::<S>(fractions);
    let mut alpha = vec![[[0.0; BATCH]; S]; fractions.len() + 1];
    let mut means = vec![0.0; fractions.len()];
    for (batch, seen) in data.batches.iter().enumerate() {
        data.forward(seen, &steps, &mut alpha);
        let width = BATCH.min(data.individuals - batch * BATCH);
        let mut beta = [[1.0; BATCH]; S];
        for j in (0..fractions.len()).rev() {
            let later = data.back(&mut beta, seen[j + 1], steps[j]);
            let weighted: Transitions<S> =
                from_fn(|from| from_fn(|to| steps[j][from][to] * data.chain.changes(fractions[j], from, to)));
            let mut changes = [0.0; BATCH];
            for i in 0..BATCH {
                let before: [f64; S] = from_fn(|state| alpha[j][state][i]);
                let after: [f64; S] = from_fn(|state| later[state][i]);
                let total = dot(before, from_fn(|state| beta[state][i]));
                changes[i] = dot(before, from_fn(|from| dot(after, weighted[from]))) / total;
            }
            means[j] += changes[..width].iter().sum::<f64>() / data.individuals as f64;
        }
    }
    means
}

/// `Observations::probabilities` for the individuals `rows`.
pub fn probabilities(
    cross: &Cross,
    chromosome: &Chromosome,
    places: &[Place],
    rows: &[usize],
    model: Model,
    context: &Context,
) -> Result<Matrix> {
    Observations::new(cross, chromosome, places, rows, model.error).probabilities(&model.fractions(places), context)
}

/// Every state's chance for individual i at place j, from the matrix that leaves out the first.
pub fn chances_at(probabilities: &Matrix, places: usize, i: usize, j: usize) -> Vec<f64> {
    let mut chances = vec![0.0];
    chances.extend((j..probabilities.ncols()).step_by(places).map(|column| probabilities[(i, column)]));
    chances[0] = (1.0 - chances.iter().sum::<f64>()).max(0.0);
    chances
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genetics::cross::{Kind, Lineage};

    /// The reference adds up every path of states, one by one.
    #[test]
    fn the_chances_are_those_of_all_the_paths() {
        let calls = [call::AA, call::MISSING, call::NOT_AA, call::BB];
        let cross = Cross {
            kind: Kind::F2,
            recurrent: call::AA,
            lineages: vec![Lineage::Forward],
            calls: calls.to_vec(),
            codes: Default::default(),
            alleles: Default::default(),
        };
        let places: Vec<Place> = (0..4).map(|j| Place { at: [0.0, 7.0, 9.0, 30.0][j], marker: Some(j) }).collect();
        let model = Model { error: 0.02, ..Model::default() };
        let chromosome = Chromosome { name: "1".into(), is_x: false, markers: 0..4 };
        let found = probabilities(&cross, &chromosome, &places, &[0], model, &Context::default()).unwrap();

        let emission = [[0.98, 0.01, 0.01], [1.0; 3], [0.02, 0.99, 0.99], [0.01, 0.01, 0.98]];
        let fractions = model.fractions(&places);
        let mut totals = [[0.0; 3]; 4];
        for path in 0..81 {
            let states: [usize; 4] = from_fn(|j| path / 3usize.pow(j as u32) % 3);
            let steps = (0..3).map(|j| Chain::TwoMeioses.transition(fractions[j], states[j], states[j + 1]));
            let likelihood: f64 = (0..4).map(|j| emission[j][states[j]]).chain(steps).product();
            (0..4).for_each(|j| totals[j][states[j]] += Chain::TwoMeioses.start()[states[0]] * likelihood);
        }
        for (j, totals) in totals.into_iter().enumerate() {
            let wanted = normalised(totals);
            assert!(chances_at(&found, 4, 0, j).iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-13));
        }
    }
}
