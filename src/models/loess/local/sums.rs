//! Tricube-weighted moments of a window, from plain sums of powers.

use super::Window;
use crate::numeric::linalg::kernels::keep_lanes_together;
use multiversion::multiversion;
use std::array::from_fn;
use std::hint::black_box;
use std::ops::Range;

/// Σ tricube · uᵐ for m = 0..4, of the weights and of the weighted y, where u = (x − target)/reach.
pub type Moments = [[f64; 2]; 5];

/// Sums of the powers 0..N of (x − centre)/unit. With N = 14 they give the moments; with 23, those of the squared
/// tricube. The L lanes hold pairs, as `Moments` does, each for some sites on one side of the target.
#[derive(Clone, Copy)]
struct Powers<const N: usize, const L: usize = 2> {
    centre: f64,
    unit: f64,
    sums: [[f64; L]; N],
}

/// Adds total·tᵏ to the kth sum, lane by lane.
#[inline(always)]
fn add_powers<const N: usize, const L: usize>(sums: &mut [[f64; L]; N], t: [f64; L], total: [f64; L]) {
    // Two chains of products, for the even and the odd powers, halve the wait for each.
    let mut terms = [total, from_fn(|lane| total[lane] * t[lane])];
    for (power, sum) in sums.iter_mut().enumerate() {
        let term = &mut terms[power % 2];
        for lane in 0..L {
            sum[lane] += term[lane];
            term[lane] *= t[lane] * t[lane];
        }
    }
}

impl<const N: usize, const L: usize> Powers<N, L> {
    fn empty(centre: f64, unit: f64) -> Self {
        Powers { centre, unit, sums: [[0.0; L]; N] }
    }

    /// Each lane gains the sites times its sign.
    #[inline(always)]
    fn add(&mut self, x: &[f64], totals: &[[f64; 2]], mut sites: Range<usize>, signs: [f64; L]) {
        if sites.len() >= 16 {
            let whole = sites.start..sites.end - sites.len() % 4;
            let mut lanes = [[0.0; 8]; N];
            for (x, totals) in x[whole.clone()].as_chunks::<4>().0.iter().zip(totals[whole.clone()].as_chunks::<4>().0)
            {
                let t = from_fn(|lane| (x[lane / 2] - self.centre) / self.unit);
                add_powers(&mut lanes, t, from_fn(|lane| totals[lane / 2][lane % 2]));
                keep_lanes_together();
            }
            for (sum, lanes) in self.sums.iter_mut().zip(black_box(lanes)) {
                (0..L).for_each(|lane| sum[lane] += signs[lane] * lanes[lane % 2..].iter().step_by(2).sum::<f64>());
            }
            sites.start = whole.end;
        }
        for site in sites {
            let t = (x[site] - self.centre) / self.unit;
            add_powers(&mut self.sums, [t; L], from_fn(|lane| signs[lane] * totals[site][lane % 2]));
            keep_lanes_together();
        }
    }

    /// Adds these sites' share of the moments; a lane's side is −1 left of the target and 1 right of it.
    ///
    /// With u = a + b·t, the factor 1 − |u|³ is a cubic in t. Multiplying it in one factor at a time keeps
    /// tiny weights accurate, where the expanded polynomial would cancel.
    #[inline(always)]
    fn contribute(&self, window: &Window, sides: [f64; L], moments: &mut Moments) {
        let a = (self.centre - window.target) / window.reach;
        let b = self.unit / window.reach;
        let cube = [a * a * a, 3.0 * a * a * b, 3.0 * a * b * b, b * b * b];
        let cubic: [[f64; L]; 4] = from_fn(|k| from_fn(|lane| f64::from(k == 0) - sides[lane] * cube[k]));
        let mut sums = self.sums;
        for _ in 0..(N - 5) / 3 {
            for j in 0..N - 3 {
                let of = |lane: usize| {
                    (1..4).fold(sums[j][lane] * cubic[0][lane], |sum, k| sums[j + k][lane].mul_add(cubic[k][lane], sum))
                };
                sums[j] = from_fn(of);
            }
        }
        // From powers of t to powers of u.
        for power in 1..5 {
            for j in (power..5).rev() {
                sums[j] = from_fn(|lane| sums[j][lane].mul_add(b, a * sums[j - 1][lane]));
            }
        }
        let found: [[f64; L]; 5] = black_box(from_fn(|power| sums[power]));
        for (moment, lanes) in moments.iter_mut().zip(&found) {
            (0..L).for_each(|lane| moment[lane % 2] += lanes[lane]);
        }
    }
}

/// The sums on the left and the right of a moving target. They start afresh once it has moved a third of a window.
#[derive(Default)]
pub struct Running {
    /// With the sites at which the left side starts, the right side starts, and that ends.
    held: Option<(Powers<14, 4>, [usize; 3])>,
}

/// What each side gains as each of those three edges passes over a site.
const GAINS: [[f64; 4]; 3] = [[-1.0, -1.0, 0.0, 0.0], [1.0, 1.0, -1.0, -1.0], [0.0, 0.0, 1.0, 1.0]];

impl Running {
    pub fn moments(&mut self, x: &[f64], totals: &[[f64; 2]], window: &Window) -> Moments {
        slide(self, x, totals, window)
    }

    /// The window's total weight before the tricube, which sets the size of the rounding error.
    pub fn weight(&self) -> f64 {
        self.held.as_ref().map_or(0.0, |(powers, _)| powers.sums[0][0] + powers.sums[0][2])
    }
}

#[multiversion(targets = "simd")]
fn slide(running: &mut Running, x: &[f64], totals: &[[f64; 2]], window: &Window) -> Moments {
    running.held.take_if(|(powers, _)| window.target - powers.centre > 0.2 * window.reach);
    let afresh = || (Powers::empty(window.target + 0.15 * window.reach, window.reach), [window.middle; 3]);
    let (powers, edges) = running.held.get_or_insert_with(afresh);
    let wanted = [window.inside.start, window.middle, window.inside.end];
    for ((&from, &to), gains) in edges.iter().zip(&wanted).zip(&GAINS) {
        let direction = if to < from { -1.0 } else { 1.0 };
        powers.add(x, totals, from.min(to)..from.max(to), from_fn(|lane| direction * gains[lane]));
    }
    *edges = wanted;
    let mut moments = Moments::default();
    powers.contribute(window, [-1.0, -1.0, 1.0, 1.0], &mut moments);
    moments
}

const LEAF: usize = 16;

/// Sums over aligned runs of 16, 32, 64, ... sites, each about its own centre.
pub struct Tree<const N: usize> {
    levels: Vec<Vec<Powers<N>>>,
}

impl<const N: usize> Tree<N> {
    pub fn new(x: &[f64], totals: &[[f64; 2]]) -> Self {
        let level =
            |size: usize| (0..x.len() / size).map(|run| sums_over(x, totals, run * size..(run + 1) * size)).collect();
        Tree { levels: (0..).map(|level| LEAF << level).take_while(|&size| size <= x.len()).map(level).collect() }
    }

    pub fn moments(&self, x: &[f64], totals: &[[f64; 2]], window: &Window) -> Moments {
        gather(self, x, totals, window)
    }
}

#[inline(always)]
fn sums_over<const N: usize>(x: &[f64], totals: &[[f64; 2]], sites: Range<usize>) -> Powers<N> {
    let first = x[sites.start];
    let last = x[sites.end - 1];
    let mut powers = Powers::empty(first.midpoint(last), (last - first).max(f64::MIN_POSITIVE));
    powers.add(x, totals, sites, [1.0; 2]);
    powers
}

#[multiversion(targets = "simd")]
fn gather<const N: usize>(tree: &Tree<N>, x: &[f64], totals: &[[f64; 2]], window: &Window) -> Moments {
    let mut moments = Moments::default();
    for (mut at, end, side) in [(window.inside.start, window.middle, -1.0), (window.middle, window.inside.end, 1.0)] {
        while at < end {
            let level = (0..tree.levels.len())
                .take_while(|level| at % (LEAF << level) == 0 && at + (LEAF << level) <= end)
                .last();
            let next = level.map_or(end.min((at / LEAF + 1) * LEAF), |level| at + (LEAF << level));
            let powers =
                level.map_or_else(|| sums_over(x, totals, at..next), |level| tree.levels[level][at / (LEAF << level)]);
            powers.contribute(window, [side; 2], &mut moments);
            at = next;
        }
    }
    moments
}
