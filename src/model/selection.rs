//! Choosing terms: step by step, or the best subset of each size.

use super::linear::{self, Linear};
use super::{Adjustable, Encoding, Fitted, Frame, Quality, Recipe, Term, Terms};
use crate::error::{Result, bail};
use crate::stats::Context;
use crate::stats::describe::{argmax, take};
use crate::stats::regression::{least_squares, subsets};
use rayon::prelude::*;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Both,
    Backward,
    Forward,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Criterion {
    Aic,
    Bic,
}

pub struct Stepwise {
    pub inner: Arc<dyn Recipe>,
    pub direction: Direction,
    pub criterion: Criterion,
    pub most_steps: usize,
}

/// Each move that was taken, from the start on, and the model after it.
pub struct Steps {
    pub criterion: Criterion,
    pub taken: Vec<(String, Quality)>,
}

/// In order of flexibility.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum State {
    Absent,
    Straight,
    Whole,
}

impl Criterion {
    pub fn name(self) -> &'static str {
        if self == Criterion::Aic { "AIC" } else { "BIC" }
    }

    pub fn of(self, quality: &Quality) -> f64 {
        if self == Criterion::Aic { quality.aic() } else { quality.bic() }
    }
}

fn in_states(all: &Terms, states: &[State]) -> Terms {
    let term = |(term, state): (&Term, &State)| match state {
        State::Absent => None,
        State::Straight => Some(term.straightened()),
        State::Whole => Some(term.clone()),
    };
    all.with_list(all.list.iter().zip(states).filter_map(term).collect())
}

impl Stepwise {
    /// An interaction may be in only while its parts are.
    fn moves(&self, all: &Terms, states: &[State], frame: &Frame) -> Vec<(usize, State)> {
        let others = || all.list.iter().zip(states);
        let is_allowed = |&(i, to): &(usize, State)| {
            let (term, grows) = (&all.list[i], to > states[i]);
            let keeps_hierarchy = match to {
                State::Absent => !others().any(|(other, state)| *state != State::Absent && other.contains(term)),
                _ => !others().any(|(other, state)| *state == State::Absent && term.contains(other)),
            };
            let is_wanted = self.direction == Direction::Both || grows == (self.direction == Direction::Forward);
            to != states[i] && is_wanted && (to != State::Straight || term.is_smooth(frame)) && keeps_hierarchy
        };
        (all.in_null..all.list.len())
            .flat_map(|i| [State::Absent, State::Straight, State::Whole].map(|to| (i, to)))
            .filter(is_allowed)
            .collect()
    }
}

impl Recipe for Stepwise {
    fn fit(&self, frame: &Frame, context: &Context) -> Result<Fitted> {
        let Some(inner) = self.inner.adjustable() else {
            bail!("`step` chooses among the terms of a model straight from `lm`, `glm` or `gam`, and this is not one");
        };
        let (all, score) = (inner.terms(), inner.scorer(frame, context)?);
        let starts_in = |i: usize| self.direction != Direction::Forward || i < all.in_null;
        let mut states: Vec<State> =
            (0..all.list.len()).map(|i| if starts_in(i) { State::Whole } else { State::Absent }).collect();
        let mut taken = vec![("start".to_string(), score(&in_states(all, &states), context)?)];
        if !self.criterion.of(&taken[0].1).is_finite() {
            bail!("the starting model is a perfect fit, so its {} has no finite value", self.criterion.name(); "try direction = \"forward\"");
        }
        let progress = context.task("selecting", all.list.len());
        while taken.len() <= self.most_steps {
            progress.tick()?;
            let moves = self.moves(all, &states, frame);
            let after = |&(i, to): &(usize, State)| {
                context.check()?;
                let mut states = states.clone();
                states[i] = to;
                score(&in_states(all, &states), &context.part())
            };
            let qualities =
                moves.par_iter().map(after).collect::<Vec<_>>().into_iter().collect::<Result<Vec<Quality>>>()?;
            let now = taken[taken.len() - 1].1;
            // Dropping a term that adds no parameter costs nothing, and counts as a gain.
            let gain = |(quality, (i, to)): (&Quality, &(usize, State))| match self.criterion.of(&now)
                - self.criterion.of(quality)
            {
                _ if *to < states[*i] && quality.df == now.df && !all.list[*i].is_smooth(frame) => f64::MAX,
                _ if quality.df_resid() < 1.0 => f64::NAN,
                gain => gain,
            };
            let gains: Vec<f64> = qualities.iter().zip(&moves).map(gain).collect();
            let Some(best) = argmax(gains.iter().copied()).filter(|&best| gains[best] > 1e-7) else { break };
            let (i, to) = moves[best];
            let change = match (states[i], to) {
                (State::Straight, State::Absent) => format!("drop {}", all.list[i].straightened().label(frame)),
                (_, State::Absent) => format!("drop {}", all.list[i].label(frame)),
                (State::Absent, State::Straight) => format!("add {}", all.list[i].straightened().label(frame)),
                (_, State::Straight) => format!("straighten {}", all.list[i].label(frame)),
                (_, State::Whole) => format!("add {}", all.list[i].label(frame)),
            };
            states[i] = to;
            taken.push((change, qualities[best]));
        }
        let fitted = inner.with_terms(in_states(all, &states)).fit(frame, context)?;
        Ok(Fitted { steps: Some(Arc::new(Steps { criterion: self.criterion, taken })), ..fitted })
    }

    fn base(&self) -> Option<&dyn Adjustable> {
        self.inner.base()
    }
}

#[derive(Clone)]
pub struct BestSubset {
    /// Every candidate.
    pub all: Arc<Linear>,
    pub most: Option<usize>,
    pub is_forward: bool,
    /// Fit the best of this size; by default, the size with the least BIC.
    pub size: Option<usize>,
}

/// The best terms of each size from 1, and how they fit.
pub type Ladder = Vec<(Terms, Quality)>;

pub fn least_bic(ladder: &Ladder) -> usize {
    argmax(ladder.iter().map(|(_, quality)| -quality.bic())).unwrap_or(0)
}

impl BestSubset {
    pub fn search(&self, frame: &Frame, context: &Context) -> Result<Ladder> {
        let all = &self.all.0;
        let (encoding, forced) = (Encoding::learn(frame, all)?, usize::from(all.intercept));
        let data = linear::compress(&encoding, frame, context)?;
        // Near one term a row, any response is fitted and the BIC falls without limit.
        let room = frame.rows.saturating_sub(forced + 1);
        let most = self
            .size
            .or(self.most)
            .unwrap_or(if encoding.names.len() + 5 > frame.rows { room / 3 } else { room }.max(1))
            .min(room);
        let search = if self.is_forward { subsets::forward } else { subsets::exact };
        let mut ladder = Ladder::new();
        for mut chosen in search(&data, forced, &encoding.spans, most, context)? {
            context.check()?;
            chosen.sort_unstable();
            let columns = (0..forced).chain(chosen.iter().flat_map(|&term| encoding.spans[term].clone()));
            let solution = least_squares::solve(&data, &columns.collect::<Vec<_>>());
            if solution.rank() < frame.rows {
                ladder.push((
                    all.with_list(take(&all.list, &chosen)),
                    Quality::gaussian(frame, solution.rank() as f64, solution.rss),
                ));
            }
        }
        if ladder.is_empty() {
            bail!("there is nothing to choose from: `subsets` needs a predictor that varies, and at least 3 rows");
        }
        Ok(ladder)
    }
}

impl Recipe for BestSubset {
    fn fit(&self, frame: &Frame, context: &Context) -> Result<Fitted> {
        let mut ladder = self.search(frame, context)?;
        let rung = if self.size.is_some() { ladder.len() - 1 } else { least_bic(&ladder) };
        Linear(ladder.swap_remove(rung).0).fit(frame, context)
    }

    fn base(&self) -> Option<&dyn Adjustable> {
        Some(&*self.all)
    }
}
