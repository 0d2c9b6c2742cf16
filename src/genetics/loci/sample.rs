//! The posterior over sets, by Gibbs sampling.
//!
//! A step first forms a base: half the time the set itself, otherwise the set less one member. It then
//! scores the base with every candidate added, and draws the next set from those and the base. The
//! estimates average the scores, not the draws, which makes them far less noisy.

use super::candidates::{Additions, Candidates};
use super::posterior::Posterior;
use crate::error::{Result, bail};
use crate::numeric::describe::{self, argmax};
use crate::numeric::linalg::kernels::{self, inline_exp};
use crate::runtime::{Context, Random};
use multiversion::multiversion;
use rand::RngExt;
use rayon::prelude::*;
use std::collections::VecDeque;

const CHAINS: usize = 4;
const WARM_UP: usize = 150;
const FIRST_STEPS: usize = 600;
const MOST_STEPS: usize = 80_000;

/// A chain often returns to a base that it has just scored.
const REMEMBERED: usize = 6;

/// The search ends when no inclusion probability has a larger standard error, judged between the chains.
const WANTED_ERROR: f64 = 0.01;
const TOLERATED_ERROR: f64 = 0.04;

#[derive(Clone, Default)]
struct Scored {
    set: Vec<usize>,
    ln_weight: f64,
}

/// In proportion to each candidate's probability of being in and of being out, and to that of each number of loci.
struct Tally {
    with: Vec<f64>,
    without: Vec<f64>,
    count: Vec<f64>,
}

/// The weights of a base and of each addition to it, in proportion.
struct Base {
    members: Vec<usize>,
    alone: f64,
    with_each: Vec<f64>,
    with_any: f64,
}

struct Chain {
    set: Vec<usize>,
    random: Random,
    tally: Tally,
    best: Scored,
    /// The latest first.
    recent: VecDeque<Base>,
}

/// Replaces logs by e^(log − top), with exactly 0 for −∞.
#[multiversion(targets = "simd")]
fn exponentiate(logs: &mut [f64], top: f64) {
    logs.iter_mut().for_each(|x| *x = if *x - top < -600.0 { 0.0 } else { inline_exp(*x - top) });
}

/// The base, with its best addition if that is a gain.
fn best_of(base: &[usize], additions: &Additions) -> Scored {
    let added = argmax(additions.with_each.iter().copied()).filter(|&j| additions.with_each[j] > additions.alone);
    let ln_weight = added.map_or(additions.alone, |j| additions.with_each[j]);
    Scored { set: base.iter().copied().chain(added).collect(), ln_weight }
}

fn heavier(a: Scored, b: Scored) -> Scored {
    if b.ln_weight >= a.ln_weight { b } else { a }
}

impl Tally {
    fn new(candidates: usize) -> Tally {
        Tally { with: vec![0.0; candidates], without: vec![0.0; candidates], count: Vec::new() }
    }
}

impl Chain {
    fn score(&mut self, candidates: &Candidates) -> Base {
        let additions = candidates.additions(&self.set);
        let top = describe::range(&additions.with_each).1.max(additions.alone);
        if top > self.best.ln_weight {
            self.best = best_of(&self.set, &additions);
        }
        let mut with_each = additions.with_each;
        exponentiate(&mut with_each, top);
        let alone = (additions.alone - top).exp();
        Base { members: self.set.clone(), alone, with_any: kernels::sum(&with_each), with_each }
    }

    fn step(&mut self, candidates: &Candidates) {
        if !self.set.is_empty() && self.random.random() {
            self.set.swap_remove(self.random.random_range(0..self.set.len()));
        }
        let is_same =
            |base: &Base| base.members.len() == self.set.len() && self.set.iter().all(|j| base.members.contains(j));
        let known = self.recent.iter().position(is_same);
        let scored = known.and_then(|place| self.recent.remove(place)).unwrap_or_else(|| self.score(candidates));
        self.recent.truncate(REMEMBERED - 1);
        self.recent.push_front(scored);
        let &Base { alone: base, with_each: ref weights, with_any, .. } = &self.recent[0];
        // Each next set is weighed by its chance of leading to this base: ½ if it is the base, which the empty set
        // always is, and ½/(size + 1) if it has one member more.
        let size = self.set.len();
        let stay = if size == 0 { 2.0 * base } else { base };
        let grow = with_any / (size + 1) as f64;
        let total = stay + grow;

        let Tally { with, without, count } = &mut self.tally;
        kernels::add_scaled(with, 1.0 / total, weights);
        let of_members = describe::take(without, &self.set);
        without.iter_mut().for_each(|without| *without += base / total);
        self.set.iter().zip(of_members).for_each(|(&member, before)| without[member] = before);
        count.resize(count.len().max(size + 2), 0.0);
        count[size] += stay / total;
        count[size + 1] += grow / total;

        let mut target = (self.random.random::<f64>() * total - stay) * (size + 1) as f64;
        if target >= 0.0 {
            let is_reached = |weight: &f64| {
                target -= weight;
                target < 0.0
            };
            self.set.extend(weights.iter().position(is_reached));
        }
    }
}

fn share(with: f64, without: f64) -> f64 {
    if with + without > 0.0 { with / (with + without) } else { 0.0 }
}

/// Drops, adds or swaps one locus for as long as that raises the weight.
fn polish(candidates: &Candidates, mut best: Scored) -> Vec<usize> {
    loop {
        let neighbour = |dropped: usize| {
            let base = describe::take(&best.set, &describe::complement(best.set.len(), &[dropped]));
            best_of(&base, &candidates.additions(&base))
        };
        match (0..=best.set.len()).map(neighbour).reduce(heavier) {
            Some(better) if better.ln_weight > best.ln_weight + 1e-9 => best = better,
            _ => return best.set,
        }
    }
}

fn advance(chains: &mut [Chain], steps: usize, candidates: &Candidates, context: &Context) -> Result<()> {
    let progress = context.task("searching", CHAINS * steps);
    let run = |chain: &mut Chain| (0..steps).try_for_each(|_| progress.tick().map(|()| chain.step(candidates)));
    Ok(chains.par_iter_mut().with_max_len(1).try_for_each(run)?)
}

/// The greatest standard error of an inclusion probability.
fn disagreement(chains: &[Chain], candidates: usize) -> f64 {
    let spread = |j: usize| {
        describe::sd(
            &chains.iter().map(|chain| share(chain.tally.with[j], chain.tally.without[j])).collect::<Vec<f64>>(),
        )
    };
    (0..candidates).map(spread).fold(0.0, f64::max) / (CHAINS as f64).sqrt()
}

pub fn search(candidates: &Candidates, context: &Context) -> Result<Posterior> {
    let count = candidates.count();
    let start = |stream| Chain {
        set: Vec::new(),
        random: context.random(stream),
        tally: Tally::new(count),
        best: Scored::default(),
        recent: VecDeque::new(),
    };
    let mut chains: Vec<Chain> = (0..CHAINS as u64).map(start).collect();
    advance(&mut chains, WARM_UP, candidates, context)?;
    chains.iter_mut().for_each(|chain| chain.tally = Tally::new(count));
    let mut steps = 0;
    let mut error = f64::INFINITY;
    while error > WANTED_ERROR && 2 * steps <= MOST_STEPS {
        let more = steps.max(FIRST_STEPS);
        advance(&mut chains, more, candidates, context)?;
        steps += more;
        error = disagreement(&chains, count);
    }
    if error > TOLERATED_ERROR {
        bail!("the search did not converge: its chains still disagree after {steps} steps each";
            "thin the markers, or lower `expected`");
    }
    let pooled =
        |part: fn(&Tally) -> &Vec<f64>, j: usize| chains.iter().filter_map(|chain| part(&chain.tally).get(j)).sum();
    let longest = chains.iter().map(|chain| chain.tally.count.len()).max().unwrap_or(1);
    let best = chains.iter().map(|chain| chain.best.clone()).reduce(heavier).unwrap_or_default();
    Ok(Posterior {
        inclusion: (0..count)
            .map(|j| share(pooled(|tally| &tally.with, j), pooled(|tally| &tally.without, j)))
            .collect(),
        count: (0..longest).map(|size| pooled(|tally| &tally.count, size)).collect(),
        best: polish(candidates, best),
        search: Some((steps * CHAINS, error)),
        ..Posterior::default()
    })
}
