//! The posterior over sets of loci.
//!
//! Each candidate is in with the same prior probability, and a set has the default evidence of its
//! joint model. Few candidates are enumerated; many are sampled.

mod candidates;
mod enumerate;
mod sample;

pub use candidates::{Candidates, Data};

use crate::stats::describe::{self, softmax};
use crate::stats::{Context, Result, require};

pub const MOST_ENUMERATED: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Posterior {
    /// Each candidate's probability of being in the set.
    pub inclusion: Vec<f64>,
    /// The probability of 0, 1, 2, ... loci.
    pub count: Vec<f64>,
    /// The most probable set, in rising order.
    pub best: Vec<usize>,
    /// For each locus of `best`, the fewest stand-ins that hold 95%, with their probabilities, likeliest first.
    pub sets: Vec<Vec<(usize, f64)>>,
    /// For a search: its steps, and the greatest standard error of an inclusion probability.
    pub search: Option<(usize, f64)>,
}

pub fn posterior(candidates: &Candidates, is_exact: bool, context: &Context) -> Result<Posterior> {
    require!(
        !is_exact || candidates.len() <= MOST_ENUMERATED,
        "the exact method takes at most {MOST_ENUMERATED} candidates"
    );
    let mut posterior =
        if is_exact { enumerate::all_sets(candidates, context)? } else { sample::search(candidates, context)? };
    posterior.best.sort_unstable();
    let stand_ins = |&locus: &usize| {
        let others: Vec<usize> = posterior.best.iter().copied().filter(|&other| other != locus).collect();
        let mut chances = candidates.additions(&others).1;
        softmax(&mut chances);
        let mut ranked: Vec<(usize, f64)> = chances.into_iter().enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut held, mut last) = (0.0, 0.0);
        let is_needed = |&(_, chance): &(usize, f64)| {
            let needed = held < 0.95 || chance >= last * (1.0 - 1e-7);
            (held, last) = (held + chance, chance);
            needed
        };
        ranked.into_iter().take_while(is_needed).collect()
    };
    posterior.sets = posterior.best.iter().map(stand_ins).collect();
    let total = describe::sum(&posterior.count);
    posterior.count.iter_mut().for_each(|chance| *chance /= total);
    Ok(posterior)
}
