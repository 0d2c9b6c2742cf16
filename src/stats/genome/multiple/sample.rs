//! The posterior over sets, by Gibbs sampling.
//!
//! A step first forms a base: half the time the set itself, otherwise the set less one member. It then
//! scores the base with every candidate added, and draws the next set from those and the base. The
//! estimates average the scores, not the draws, which makes them far less noisy.

use super::{Candidates, Posterior};
use crate::stats::describe::{self, argmax};
use crate::stats::linalg::kernels::{self, inline_exp};
use crate::stats::{Context, Error, Random, Result};
use multiversion::multiversion;
use rand::RngExt;
use rayon::prelude::*;

const CHAINS: u64 = 4;
const WARM_UP: usize = 150;
const FIRST_STEPS: usize = 600;
const MOST_STEPS: usize = 80_000;

/// The search ends when no inclusion probability has a larger standard error, judged between the chains.
const WANTED_ERROR: f64 = 0.01;
const TOLERATED_ERROR: f64 = 0.04;

struct Chain {
    set: Vec<usize>,
    random: Random,
    /// In proportion to each candidate's probability of being in, and of being out.
    with: Vec<f64>,
    without: Vec<f64>,
    count: Vec<f64>,
    best: (f64, Vec<usize>),
}

/// Replaces logs by e^(log − top), with exactly 0 for −∞.
#[multiversion(targets = "simd")]
fn exponentiate(logs: &mut [f64], top: f64) {
    logs.iter_mut().for_each(|x| *x = if *x - top < -600.0 { 0.0 } else { inline_exp(*x - top) });
}

impl Chain {
    fn forget(&mut self, candidates: usize) {
        (self.with, self.without, self.count) = (vec![0.0; candidates], vec![0.0; candidates], Vec::new());
    }

    fn step(&mut self, candidates: &Candidates) {
        if !self.set.is_empty() && self.random.random() {
            self.set.swap_remove(self.random.random_range(0..self.set.len()));
        }
        let ((own, mut weights), size) = (candidates.additions(&self.set), self.set.len());
        let highest = describe::range(&weights).1;
        if own.max(highest) > self.best.0 {
            let added = weights.iter().position(|weight| *weight == highest).filter(|_| highest > own);
            self.best = (own.max(highest), self.set.iter().copied().chain(added).collect());
        }
        exponentiate(&mut weights, own.max(highest));
        let own = (own - own.max(highest)).exp();
        // Each next set is weighed by its chance of leading to this base: ½ if it is the base, which the empty set always
        // is, and ½/(size + 1) if it has one member more.
        let (stay, grow) = (if size == 0 { 2.0 * own } else { own }, kernels::sum(&weights) / (size + 1) as f64);
        let total = stay + grow;
        kernels::add_scaled(&mut self.with, 1.0 / total, &weights);
        let held: Vec<f64> = describe::take(&self.without, &self.set);
        self.without.iter_mut().for_each(|without| *without += own / total);
        self.set.iter().zip(held).for_each(|(&member, before)| self.without[member] = before);
        self.count.resize(self.count.len().max(size + 2), 0.0);
        self.count[size] += stay / total;
        self.count[size + 1] += grow / total;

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
fn polish(candidates: &Candidates, (mut weight, mut set): (f64, Vec<usize>)) -> Vec<usize> {
    loop {
        let neighbour = |dropped: usize| {
            let base: Vec<usize> =
                set.iter().enumerate().filter(|(i, _)| *i != dropped).map(|(_, &member)| member).collect();
            let (own, weights) = candidates.additions(&base);
            let added = argmax(weights.iter().copied()).filter(|&added| weights[added] > own);
            (added.map_or(own, |added| weights[added]), base.into_iter().chain(added).collect::<Vec<usize>>())
        };
        match (0..=set.len()).map(neighbour).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some(better) if better.0 > weight + 1e-9 => (weight, set) = better,
            _ => return set,
        }
    }
}

pub fn search(candidates: &Candidates, context: &Context) -> Result<Posterior> {
    let start = |stream| Chain {
        set: Vec::new(),
        random: context.random(stream),
        with: Vec::new(),
        without: Vec::new(),
        count: Vec::new(),
        best: (0.0, Vec::new()),
    };
    let (mut chains, mut steps): (Vec<Chain>, usize) = ((0..CHAINS).map(start).collect(), 0);
    let error = loop {
        let more = steps.max(FIRST_STEPS);
        let progress = context.task("searching", CHAINS as usize * more);
        chains.par_iter_mut().with_max_len(1).try_for_each(|chain| {
            for stretch in if steps == 0 { vec![WARM_UP, more] } else { vec![more] } {
                if steps == 0 {
                    chain.forget(candidates.len());
                }
                (0..stretch).try_for_each(|_| progress.tick().map(|()| chain.step(candidates)))?;
            }
            Ok(())
        })?;
        steps += more;
        let spread = |j: usize| {
            describe::sd(&chains.iter().map(|chain| share(chain.with[j], chain.without[j])).collect::<Vec<f64>>())
        };
        let error = (0..candidates.len()).map(spread).fold(0.0, f64::max) / (CHAINS as f64).sqrt();
        if error <= WANTED_ERROR || (2 * steps > MOST_STEPS && error <= TOLERATED_ERROR) {
            break error;
        } else if 2 * steps > MOST_STEPS {
            return Err(Error::NotConverged(format!(
                "the search's chains still disagree after {steps} steps each; thin the markers, or lower expected"
            )));
        }
    };
    let pooled =
        |part: fn(&Chain) -> &Vec<f64>, j: usize| chains.iter().filter_map(|chain| part(chain).get(j)).sum::<f64>();
    let longest = chains.iter().map(|chain| chain.count.len()).max().unwrap_or(1);
    let best = chains.iter().map(|chain| chain.best.clone()).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    Ok(Posterior {
        inclusion: (0..candidates.len())
            .map(|j| share(pooled(|chain| &chain.with, j), pooled(|chain| &chain.without, j)))
            .collect(),
        count: (0..longest).map(|size| pooled(|chain| &chain.count, size)).collect(),
        best: polish(candidates, best),
        sets: Vec::new(),
        search: Some((steps * CHAINS as usize, error)),
    })
}
