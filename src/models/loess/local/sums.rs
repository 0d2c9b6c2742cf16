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
/// tricube.
#[derive(Clone, Copy)]
struct Powers<const N: usize> {
    centre: f64,
    unit: f64,
    sums: [[f64; 2]; N],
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

impl<const N: usize> Powers<N> {
    fn empty(centre: f64, unit: f64) -> Self {
        Powers { centre, unit, sums: [[0.0; 2]; N] }
    }

    #[inline(always)]
    fn add(&mut self, x: &[f64], totals: &[[f64; 2]], mut sites: Range<usize>, sign: f64) {
        if sites.len() >= 16 {
            let whole = sites.start..sites.end - sites.len() % 4;
            let mut lanes = [[0.0; 8]; N];
            for (x, totals) in x[whole.clone()].chunks_exact(4).zip(totals[whole.clone()].chunks_exact(4)) {
                let t = from_fn(|lane| (x[lane / 2] - self.centre) / self.unit);
                add_powers(&mut lanes, t, from_fn(|lane| sign * totals[lane / 2][lane % 2]));
                keep_lanes_together();
            }
            for (sum, lanes) in self.sums.iter_mut().zip(black_box(lanes)) {
                lanes.iter().enumerate().for_each(|(lane, part)| sum[lane % 2] += part);
            }
            sites.start = whole.end;
        }
        for site in sites {
            let t = (x[site] - self.centre) / self.unit;
            add_powers(&mut self.sums, [t; 2], totals[site].map(|total| sign * total));
        }
    }

    /// Adds these sites' share of the moments; `side` is −1 left of the target and 1 right of it.
    ///
    /// With u = a + b·t, the factor 1 − |u|³ is a cubic in t. Multiplying it in one factor at a time keeps
    /// tiny weights accurate, where the expanded polynomial would cancel.
    #[inline(always)]
    fn contribute(&self, window: &Window, side: f64, moments: &mut Moments) {
        let a = (self.centre - window.target) / window.reach;
        let b = self.unit / window.reach;
        let cubic = [1.0 - side * a * a * a, -3.0 * side * a * a * b, -3.0 * side * a * b * b, -side * b * b * b];
        let mut sums = self.sums;
        for round in 1..=(N - 5) / 3 {
            for j in 0..N - 3 * round {
                let of = |lane: usize| {
                    sums[j + 3][lane].mul_add(
                        cubic[3],
                        sums[j + 2][lane]
                            .mul_add(cubic[2], sums[j + 1][lane].mul_add(cubic[1], sums[j][lane] * cubic[0])),
                    )
                };
                sums[j] = [of(0), of(1)];
            }
        }
        for (power, moment) in moments.iter_mut().enumerate() {
            *moment = [moment[0] + sums[0][0], moment[1] + sums[0][1]];
            for j in 0..4 - power {
                sums[j] = [0, 1].map(|lane| sums[j + 1][lane].mul_add(b, a * sums[j][lane]));
            }
        }
    }
}

/// The sums on each side of a moving target. They start afresh once it has moved a quarter of a window.
#[derive(Default)]
pub struct Running {
    sides: Option<[(Powers<14>, Range<usize>); 2]>,
}

impl Running {
    pub fn moments(&mut self, x: &[f64], totals: &[[f64; 2]], window: &Window) -> Moments {
        slide(self, x, totals, window)
    }

    /// The window's total weight before the tricube, which sets the size of the rounding error.
    pub fn weight(&self) -> f64 {
        self.sides.iter().flatten().map(|(powers, _)| powers.sums[0][0]).sum()
    }
}

#[multiversion(targets = "simd")]
fn slide(running: &mut Running, x: &[f64], totals: &[[f64; 2]], window: &Window) -> Moments {
    let wanted = [window.inside.start..window.middle, window.middle..window.inside.end];
    if running.sides.as_ref().is_none_or(|[(powers, _), _]| window.target - powers.centre > 0.2 * window.reach) {
        running.sides =
            Some(wanted.clone().map(|sites| {
                (Powers::empty(window.target + 0.15 * window.reach, window.reach), sites.start..sites.start)
            }));
    }
    let mut moments = Moments::default();
    for (((powers, held), wanted), side) in running.sides.iter_mut().flatten().zip(wanted).zip([-1.0, 1.0]) {
        powers.add(x, totals, held.end..wanted.end, 1.0);
        powers.add(x, totals, wanted.start..held.start, 1.0);
        powers.add(x, totals, held.start..wanted.start, -1.0);
        powers.add(x, totals, wanted.end..held.end, -1.0);
        *held = wanted;
        powers.contribute(window, side, &mut moments);
    }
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
    powers.add(x, totals, sites, 1.0);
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
            powers.contribute(window, side, &mut moments);
            at = next;
        }
    }
    moments
}
