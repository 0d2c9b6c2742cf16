//! Follows a path of λ without looking at every predictor at every step.
//!
//! The solver sees only the candidates near the penalty. A wider working set is checked after each λ,
//! and all the predictors after several λ at once, since reading them is what costs. A λ that fails that
//! check is solved again, so every solution meets the optimality conditions for every predictor.
//!
//! A large problem is screened with rough scores, and any that could be over the penalty is worked out exactly.

use super::rough::{MOST_ROWS, Rough};
use super::solver::{Penalty, Solver};
use super::{Response, Solution};
use crate::models::standardise::Standardised;
use crate::numeric::describe;
use crate::numeric::linalg::{self, Matrix, kernels};
use crate::runtime::{Context, Result};
use rayon::prelude::*;

/// With no more cells than this, the working set is everything.
const SMALL: usize = 400_000;

/// All the predictors are checked each time λ has fallen by this factor.
const STRIDE: f64 = 0.62;

/// The shares of the penalty above which a predictor is in the working set, and a candidate.
const WORKING: f64 = 0.66;
const NEAR: f64 = 0.9;

/// The score of each of the `columns` on each column of `residuals`, a predictor after another.
pub fn scores(x: &Standardised, columns: &[usize], residuals: &[&[f64]], in_parallel: bool) -> Vec<f64> {
    let spread = |own: &&[f64]| {
        let mut all = vec![0.0; x.columns[0].len()];
        own.iter().enumerate().for_each(|(i, value)| all[x.rows.map_or(i, |rows| rows[i])] = *value);
        all
    };
    let (totals, residuals): (Vec<f64>, Vec<Vec<f64>>) =
        residuals.iter().map(|own| (kernels::sum(own), spread(own))).unzip();
    let mut out = vec![0.0; columns.len() * residuals.len()];
    out.par_chunks_mut(residuals.len()).zip(columns).with_min_len(if in_parallel { 256 } else { usize::MAX }).for_each(
        |(out, &j)| {
            kernels::dots(x.columns[j], &residuals, out);
            out.iter_mut().zip(&totals).for_each(|(out, total)| *out = (*out - x.means[j] * total) * x.factors[j]);
        },
    );
    out
}

/// The distance of a point from the nearest one between `a` and `b`.
fn from_chord(point: &Matrix, a: &Matrix, b: &Matrix) -> f64 {
    let chord = b - a;
    let offset = point - a;
    let along = (offset.dot(&chord) / chord.norm_squared().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    (offset - chord * along).norm()
}

struct Path<'a> {
    x: &'a Standardised<'a>,
    rough: Option<Rough>,
    solver: Solver<'a>,
    alpha: f64,
    /// The score that the data have on a coefficient at the start, which sets the tolerance.
    strongest: f64,
    working: Vec<usize>,
    /// The latest scores on the working set, and the penalty that they go with.
    known: (Vec<f64>, f64),
}

impl Path<'_> {
    fn tolerance(&self, lambda: f64) -> f64 {
        1e-8 * (lambda * self.alpha).max(1e-3 * self.strongest)
    }

    fn exceeding(&self, floor: f64) -> impl Iterator<Item = (usize, usize)> {
        let classes = self.solver.residuals.ncols();
        self.known
            .0
            .iter()
            .enumerate()
            .filter(move |(_, score)| score.abs() > floor)
            .map(move |(i, _)| (self.working[i / classes], i % classes))
    }

    fn scores(&self, columns: &[usize], residuals: &[&[f64]]) -> Vec<f64> {
        match &self.rough {
            Some(rough) => rough.scores(columns, residuals, 2048),
            None => scores(self.x, columns, residuals, columns.len() > 4096),
        }
    }

    /// The most that one of those scores can be off by.
    fn error(&self, residuals: &Matrix) -> f64 {
        let of_class = |residuals| self.rough.as_ref().map_or(0.0, |rough| rough.error(residuals));
        linalg::columns(residuals).into_iter().map(of_class).fold(0.0, f64::max)
    }

    /// Those of `all` that could be over the penalty at any of some points, each a penalty and its residuals; and the
    /// scores of all at the last point.
    ///
    /// Residuals over their penalty change smoothly along the path. So a score at any point is bounded by those at a few
    /// landmarks, plus the column's length times the point's distance from the chords between them.
    fn suspects(&self, all: &[usize], points: &[(f64, &Matrix)], column_length: f64) -> (Vec<usize>, Vec<f64>) {
        let mut places = vec![0, points.len() / 2, points.len() - 1];
        places.dedup();
        let scaled: Vec<Matrix> = points.iter().map(|&(penalty, residuals)| residuals / penalty).collect();
        let distances = places.windows(2).flat_map(|ends| {
            (ends[0] + 1..ends[1]).map(|k| from_chord(&scaled[k], &scaled[ends[0]], &scaled[ends[1]]))
        });
        let slack = column_length * distances.max_by(f64::total_cmp).unwrap_or(0.0);
        // With no penalty there is no bound.
        let share = if points.iter().all(|point| point.0 > 0.0) && slack < 1.0 { 1.0 - slack } else { -1.0 };

        let landmarks = describe::take(points, &places);
        let classes = self.solver.residuals.ncols();
        let floor = |&(penalty, residuals): &(f64, &Matrix)| vec![share * penalty - self.error(residuals); classes];
        let floors: Vec<f64> = landmarks.iter().flat_map(floor).collect();
        let residuals: Vec<&[f64]> = landmarks.iter().flat_map(|landmark| linalg::columns(landmark.1)).collect();
        let found = self.scores(all, &residuals);
        let by_predictor = || found.chunks(floors.len());
        let is_suspect = |scores: &[f64]| scores.iter().zip(&floors).any(|(score, floor)| score.abs() >= *floor);
        let suspects = all.iter().zip(by_predictor()).filter(|(_, scores)| is_suspect(scores)).map(|(&j, _)| j);
        (suspects.collect(), by_predictor().flat_map(|scores| &scores[floors.len() - classes..]).copied().collect())
    }

    fn truly_exceeds(&self, (j, class): (usize, usize), residuals: &Matrix, limit: f64) -> bool {
        self.rough.is_none() || kernels::dot(&self.x.column(j), linalg::column(residuals, class)).abs() > limit
    }

    fn refresh(&mut self, lasso: f64) {
        self.known = (self.scores(&self.working, &linalg::columns(&self.solver.residuals)), lasso);
    }

    fn solve(&mut self, lambda: f64, context: &Context) -> Result<()> {
        let penalty = Penalty { lasso: lambda * self.alpha, ridge: lambda * (1.0 - self.alpha) };
        let tolerance = self.tolerance(lambda);
        // Far from the start, scores shrink along with the penalty; near it they do not.
        let mut candidates: Vec<(usize, usize)> = self.exceeding((NEAR * self.known.1).min(penalty.lasso)).collect();
        loop {
            self.solver.solve(penalty, &mut candidates, tolerance, context)?;
            self.refresh(penalty.lasso);
            let limit = penalty.lasso + tolerance;
            let residuals = &self.solver.residuals;
            let missed: Vec<(usize, usize)> = self
                .exceeding(limit - self.error(residuals))
                .filter(|found| {
                    candidates.binary_search(found).is_err() && self.truly_exceeds(*found, residuals, limit)
                })
                .collect();
            if missed.is_empty() {
                return Ok(());
            }
            candidates.extend(missed);
        }
    }
}

/// The λs, which `steps` gives from the strongest score so that they fall gently, and the standardised solution at
/// each.
pub fn follow(
    x: &Standardised,
    response: &Response,
    steps: impl Fn(f64) -> Vec<f64>,
    alpha: f64,
    context: &Context,
) -> Result<(Vec<f64>, Vec<Solution>)> {
    let solver = Solver::new(x, response);
    let all: Vec<usize> = (0..x.columns.len()).filter(|&j| x.factors[j] > 0.0).collect();
    let classes = response.y.ncols();
    let is_small = all.len() * x.n() <= SMALL || all.len() <= 200 || alpha == 0.0;
    // Columns keep the length that all the rows gave them, even where a triangle stands in for those.
    let column_length = response.n.sqrt();
    let rough = (!is_small && x.n() <= MOST_ROWS).then(|| Rough::new(x, column_length));
    let mut path = Path { x, rough, solver, alpha, strongest: 0.0, working: all.clone(), known: Default::default() };
    path.refresh(0.0);
    path.strongest = path.known.0.iter().fold(0.0, |most, score| score.abs().max(most));
    path.known.1 = path.strongest;
    let lambdas = steps(path.strongest);
    let mut solutions: Vec<Solution> = Vec::new();
    let mut pending: Vec<(usize, Matrix)> = Vec::new();
    let mut outlook = path.known.0.clone();
    let progress = context.task("fitting the path", lambdas.len());
    while solutions.len() < lambdas.len() || !pending.is_empty() {
        let start = solutions.len();
        let level = path.known.1;
        let end = if is_small {
            lambdas.len()
        } else {
            lambdas
                .len()
                .min(start + 1)
                .max(lambdas.partition_point(|lambda| lambda * alpha >= STRIDE * level))
                .min(start + 16)
        };
        if !is_small && start < end {
            // While few predictors are in, the others' scores stay as they are when λ falls.
            let floor = level * if path.solver.active.len() < x.n() / 10 { 0.8 * STRIDE } else { WORKING };
            let kept = std::mem::take(&mut path.working);
            let retried = !pending.is_empty();
            let is_wanted = |(i, j): &(usize, &usize)| {
                outlook[i * classes..][..classes].iter().any(|score| score.abs() > floor)
                    || (retried && kept.binary_search(j).is_ok())
            };
            path.working = all.iter().enumerate().filter(is_wanted).map(|(_, &j)| j).collect();
            path.refresh(level);
        }
        for (index, &lambda) in lambdas.iter().enumerate().take(end).skip(start) {
            progress.tick()?;
            path.solve(lambda, context)?;
            solutions.push(Solution::of(&path.solver, response));
            pending.extend((!is_small).then(|| (index, path.solver.residuals.clone())));
        }
        if pending.is_empty() {
            continue;
        }
        let points: Vec<(f64, &Matrix)> = pending.iter().map(|(index, left)| (lambdas[*index] * alpha, left)).collect();
        let suspects;
        (suspects, outlook) = path.suspects(&all, &points, column_length);
        let residuals: Vec<&[f64]> = pending.iter().flat_map(|(_, residuals)| linalg::columns(residuals)).collect();
        let found = path.scores(&suspects, &residuals);
        let width = residuals.len();
        // One pass finds the few predictors that are near any of the penalties.
        let lowest =
            |(index, residuals): &(usize, Matrix)| vec![lambdas[*index] * alpha - path.error(residuals); classes];
        let lowest: Vec<f64> = pending.iter().flat_map(lowest).collect();
        let is_near = |(_, scores): &(&usize, &[f64])| {
            scores.iter().zip(&lowest).fold(false, |any, (x, low)| any | (x.abs() > *low))
        };
        let near: Vec<(&usize, &[f64])> = suspects.iter().zip(found.chunks(width)).filter(is_near).collect();
        let mut failed = Vec::new();
        for (place, (index, residuals)) in std::mem::take(&mut pending).into_iter().enumerate() {
            let limit = lambdas[index] * alpha + 2.0 * path.tolerance(lambdas[index]);
            let rough_limit = limit - path.error(&residuals);
            let own = &solutions[index];
            let is_in: foldhash::HashSet<(usize, usize)> = own.entries.iter().map(|entry| (entry.0, entry.1)).collect();
            let exceeds = |(j, scores): &(&usize, &[f64])| {
                (0..classes).any(|class| {
                    scores[place * classes + class].abs() > rough_limit
                        && !is_in.contains(&(**j, class))
                        && path.truly_exceeds((**j, class), &residuals, limit)
                })
            };
            let missed: Vec<usize> = near
                .iter()
                .copied()
                .filter(exceeds)
                .map(|(&j, _)| j)
                .filter(|j| !own.checked_against.contains(j))
                .collect();
            failed.extend((!missed.is_empty()).then_some((index, missed)));
        }
        for (index, missed) in failed {
            path.working.extend(&missed);
            path.working.sort_unstable();
            path.working.dedup();
            path.refresh(path.known.1);
            path.solve(lambdas[index], context)?;
            let checked_against = [std::mem::take(&mut solutions[index].checked_against), missed].concat();
            solutions[index] = Solution { checked_against, ..Solution::of(&path.solver, response) };
            pending.push((index, path.solver.residuals.clone()));
        }
    }
    Ok((lambdas, solutions))
}
