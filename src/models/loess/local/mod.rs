//! Loess, exact at every point, in time that is linear once the data are sorted.
//!
//! The tricube weight is a polynomial on each side of the target, so a local fit needs only the sums
//! of powers of x over its window, and those can be kept running. Where running sums would lose digits
//! (tight clusters far apart), a tree of local sums takes over; where even that would, the fit is direct.

mod direct;
mod sums;

use crate::numeric::describe;
use crate::runtime::{Context, Result, require};
use direct::Polynomials;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::OnceLock;
use sums::{Moments, Running, Tree};

/// Distances within this share of the window's reach count as equal to it, and get no weight.
const TIED: f64 = 1e-9;

/// Windows with no more distinct values than this are fitted directly.
const FEW: usize = 12;

/// The predictor, sorted, with ties merged into sites.
#[derive(Debug)]
pub struct Sites {
    /// The distinct values, rising.
    pub x: Vec<f64>,
    /// Each row's site.
    pub of_row: Vec<u32>,
    /// Every row's value, rising.
    sorted: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// How many rows a window holds.
    pub neighbours: usize,
    pub degree: usize,
}

/// For each site, its rows' total weight, and their weighted total of y less `centre`.
#[derive(Clone, Debug)]
pub struct Totals {
    sums: Vec<[f64; 2]>,
    centre: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Local {
    pub value: f64,
    /// What a row at the target itself counts for, for each unit of its weight.
    pub leverage: f64,
    /// The value's variance over σ², if that was asked for.
    pub variance: f64,
}

/// The sites that have weight for one target.
#[derive(Clone, Debug, Default)]
struct Window {
    target: f64,
    reach: f64,
    inside: Range<usize>,
    /// The first site at or after the target.
    middle: usize,
    /// The first of the nearest rows.
    first_row: usize,
}

impl Shape {
    pub fn new(rows: usize, span: f64, degree: usize) -> Result<Shape> {
        require!(span > 0.0 && span <= 1.0, "span must be above 0 and at most 1, not {span}");
        require!(degree <= 2, "degree must be 0, 1 or 2");
        let neighbours = (rows as f64 * span + 1e-9) as usize;
        require!(neighbours >= 1, "span = {span} is too small: it holds none of the {rows} rows");
        Ok(Shape { neighbours, degree })
    }
}

impl Sites {
    pub fn new(x: &[f64]) -> Sites {
        let mut distinct = Vec::with_capacity(x.len());
        let mut sorted = Vec::with_capacity(x.len());
        let mut of_row = vec![0; x.len()];
        for (x, row) in describe::in_order(x) {
            if distinct.last() != Some(&x) {
                distinct.push(x);
            }
            sorted.push(x);
            of_row[row] = distinct.len() as u32 - 1;
        }
        distinct.shrink_to_fit();
        Sites { x: distinct, of_row, sorted }
    }

    pub fn totals(&self, y: &[f64], weights: Option<&[f64]>) -> Totals {
        let (mut sums, centre) = (vec![[0.0; 2]; self.x.len()], describe::mean(y));
        for (row, (&site, y)) in self.of_row.iter().zip(y).enumerate() {
            let sums = &mut sums[site as usize];
            let weight = weights.map_or(1.0, |weights| weights[row]);
            *sums = [sums[0] + weight, sums[1] + weight * (y - centre)];
        }
        Totals { sums, centre }
    }

    /// Each row's value, from one for each site.
    pub fn spread(&self, at_sites: &[Local], part: impl Fn(&Local) -> f64) -> Vec<f64> {
        self.of_row.iter().map(|&site| part(&at_sites[site as usize])).collect()
    }

    /// How many sites' windows hold too few distinct values for the degree, which is then lower there.
    pub fn short_windows(&self, shape: Shape) -> usize {
        let mut window = self.window_at(self.x[0], shape.neighbours);
        let is_short = |&&target: &&f64| {
            self.advance(&mut window, target, shape.neighbours);
            window.inside.len().max(1) <= shape.degree
        };
        self.x.iter().filter(is_short).count()
    }

    fn window_at(&self, target: f64, neighbours: usize) -> Window {
        let middle = self.x.partition_point(|x| *x < target);
        let rows = self.sorted.partition_point(|x| *x < target);
        let mut window =
            Window { inside: middle..middle, middle, first_row: rows.saturating_sub(neighbours), ..Window::default() };
        self.advance(&mut window, target, neighbours);
        window
    }

    /// Moves a window on to a later target.
    #[inline(always)]
    fn advance(&self, window: &mut Window, target: f64, neighbours: usize) {
        let (x, sorted, Window { inside, middle, first_row, .. }) = (&self.x, &self.sorted, &mut *window);
        while sorted.get(*first_row + neighbours).is_some_and(|next| next - target < target - sorted[*first_row]) {
            *first_row += 1;
        }
        while x.get(*middle).is_some_and(|x| *x < target) {
            *middle += 1;
        }
        let reach = (target - sorted[*first_row]).max(sorted[*first_row + neighbours - 1] - target);
        let is_inside = |site: usize| (x[site] - target).abs() < reach * (1.0 - TIED);
        inside.end = inside.end.max(*middle);
        while inside.start < *middle && !is_inside(inside.start) {
            inside.start += 1;
        }
        while inside.start > 0 && is_inside(inside.start - 1) {
            inside.start -= 1;
        }
        while inside.end > *middle && !is_inside(inside.end - 1) {
            inside.end -= 1;
        }
        while inside.end < x.len() && is_inside(inside.end) {
            inside.end += 1;
        }
        (window.target, window.reach) = (target, reach);
    }

    /// The fit at each of the `targets`, which must be rising.
    pub fn fit(
        &self,
        totals: &Totals,
        shape: Shape,
        targets: &[f64],
        wants_variance: bool,
        context: &Context,
    ) -> Result<Vec<Local>> {
        let (tree, squared_tree, mut out) =
            (OnceLock::<Tree<14>>::new(), OnceLock::<Tree<23>>::new(), vec![Local::default(); targets.len()]);
        let piece = targets.len().div_ceil(8).max(4096);
        out.par_chunks_mut(piece).zip(targets.par_chunks(piece)).try_for_each(|(out, targets)| {
            let mut window = self.window_at(targets[0], shape.neighbours);
            let mut running = Running::default();
            for (out, &target) in out.iter_mut().zip(targets) {
                context.check()?;
                self.advance(&mut window, target, shape.neighbours);
                let from_sums = || {
                    let quick = running.moments(&self.x, &totals.sums, &window);
                    solve(&quick, shape.degree, |_| 1e-5 * running.weight()).or_else(|| {
                        let careful = tree.get_or_init(|| Tree::new(&self.x, &totals.sums)).moments(
                            &self.x,
                            &totals.sums,
                            &window,
                        );
                        solve(&careful, shape.degree, |power| 1e-6 * careful[2 * power][0])
                    })
                };
                *out = match (window.inside.len() > FEW).then(from_sums).flatten() {
                    Some((local, _)) if !wants_variance => local,
                    Some((local, row)) => {
                        let squared = squared_tree.get_or_init(|| Tree::new(&self.x, &totals.sums)).moments(
                            &self.x,
                            &totals.sums,
                            &window,
                        );
                        Local {
                            variance: (0..9)
                                .map(|entry| row[entry / 3] * row[entry % 3] * squared[entry / 3 + entry % 3][0])
                                .sum(),
                            ..local
                        }
                    }
                    None => Polynomials::new(&self.x, &totals.sums, &window, shape.degree).local(&totals.sums),
                };
                out.value += totals.centre;
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// As `fit`, for targets in any order.
    pub fn predict(
        &self,
        totals: &Totals,
        shape: Shape,
        targets: &[f64],
        wants_variance: bool,
        context: &Context,
    ) -> Result<Vec<Local>> {
        let wanted = Sites::new(targets);
        let found = self.fit(totals, shape, &wanted.x, wants_variance, context)?;
        Ok(wanted.of_row.iter().map(|&site| found[site as usize]).collect())
    }

    /// What a row at each site counts for in the fit at `target`, for each unit of its weight.
    pub fn influence(&self, totals: &Totals, shape: Shape, target: f64) -> Vec<f64> {
        let (fit, mut all) = (
            Polynomials::new(&self.x, &totals.sums, &self.window_at(target, shape.neighbours), shape.degree),
            vec![0.0; self.x.len()],
        );
        all[fit.sites.clone()].copy_from_slice(&fit.influence);
        all
    }
}

/// The local polynomial's value at the target, and the first row of its inverted normal matrix.
/// `None` if the pivot of some power is not above that power's `floor`.
#[inline(always)]
fn solve(moments: &Moments, degree: usize, floor: impl Fn(usize) -> f64) -> Option<(Local, [f64; 3])> {
    let [m0, m1, m2, m3, m4] = moments.map(|moment| moment[0]);
    let mean = m1 / m0;
    let bend = m2 / m0;
    let first = m2 - mean * m1;
    let shared = m3 - mean * m2;
    let slope = shared / first;
    let second = m4 - bend * m2 - slope * shared;
    let at_target = slope * mean - bend;
    // The sum over the orthogonal polynomials p of p(0)·p(u)/‖p‖².
    let linear = if degree >= 1 { -mean / first } else { 0.0 };
    let quadratic = if degree >= 2 { at_target / second } else { 0.0 };
    let row = [1.0 / m0 - linear * mean, linear, quadratic];
    let row = if degree >= 2 { [row[0] + quadratic * at_target, linear - quadratic * slope, quadratic] } else { row };
    let is_sound = [m0, first, second][..=degree].iter().enumerate().all(|(power, pivot)| *pivot > floor(power));
    is_sound.then(|| {
        (
            Local {
                value: (0..3).map(|power| row[power] * moments[power][1]).sum(),
                leverage: row[0],
                variance: f64::NAN,
            },
            row,
        )
    })
}

impl Totals {
    pub fn weight(&self) -> f64 {
        self.sums.iter().map(|sums| sums[0]).sum()
    }
}
