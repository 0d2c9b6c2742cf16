//! What a null model does for a scan: it turns a block of columns into LODs.

use super::model::Response;
use super::whiten::Whitener;
use crate::error::Result;
use crate::genetics::founders::evidence::{self, FEW_EFFECTS};
use crate::genetics::source::Block;
use crate::models::evidence::{default_line, has_enough_rows};
use crate::numeric::distribution::Distribution;
use crate::numeric::distribution::special::beta_tails;
use crate::numeric::linalg::kernels::inline_ln;
use crate::runtime::Context;
use multiversion::multiversion;
use std::f64::consts::LN_10;

/// The share of a trait's variation that counts as left by a perfect fit; below it is rounding.
pub const LEAST_UNEXPLAINED: f64 = 1e-13;

/// The size of one trait's test at one block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sizes {
    /// The rows; 0 if the trait was not tested.
    pub n: usize,
    /// The columns of the null.
    pub q: usize,
    /// The effects.
    pub k: usize,
    /// Some position leaves no noise at all.
    pub is_perfect: bool,
    /// The share of the null's variance that goes with kinship.
    pub h2: f64,
    /// The effects are those of founders.
    pub has_founders: bool,
}

/// Where one trait's results at one block go. A slice that is not wanted is empty.
pub struct Cells<'a> {
    pub lod: &'a mut [f64],
    /// Each position's own number of rows.
    pub rows: &'a mut [f64],
    /// Where there is one effect: its estimate, and the standard error of that.
    pub effect: &'a mut [f64],
    pub se: &'a mut [f64],
    pub sizes: &'a mut Sizes,
}

/// A null model, fitted to some traits.
pub trait Null: Sync {
    /// `cells` has an entry for each of those traits.
    fn test(&self, block: &Block, cells: &mut [Cells], context: &Context) -> Result<()>;
}

pub fn lod_of(explained: f64, n: usize) -> f64 {
    -(n as f64) / 2.0 * (1.0 - explained).max(LEAST_UNEXPLAINED).log10() + 0.0
}

/// Writes the LOD of each R², and says whether any is a perfect fit.
#[multiversion(targets = "simd")]
pub fn to_lods(explained: &[f64], n: usize, lods: &mut [f64]) -> bool {
    let scale = -(n as f64) / 2.0 / LN_10;
    let mut is_perfect = false;
    for (lod, explained) in lods.iter_mut().zip(explained) {
        is_perfect |= 1.0 - explained <= LEAST_UNEXPLAINED;
        *lod = scale * inline_ln((1.0 - explained).max(LEAST_UNEXPLAINED)) + 0.0;
    }
    is_perfect
}

impl Sizes {
    pub fn new(n: usize, q: usize, k: usize) -> Sizes {
        Sizes { n, q, k, ..Sizes::default() }
    }

    /// At a position that has only `n` rows. With too few, it counts as one that does not vary.
    pub fn with_rows(self, n: usize) -> Sizes {
        if has_enough_rows(n, self.q, self.k) { Sizes { n, ..self } } else { self }
    }

    pub fn ln_p(self, lod: f64, response: Response) -> f64 {
        let [n, q, k] = [self.n, self.q, self.k].map(|size| size as f64);
        let deviance = 2.0 * LN_10 * lod;
        match response {
            _ if self.n == 0 || lod.is_nan() => f64::NAN,
            Response::Binary => Distribution::chi_squared(k).tails(deviance).upper,
            Response::Gaussian => {
                beta_tails(k / 2.0, (n - q - k) / 2.0, -(-deviance / n).exp_m1(), (-deviance / n).exp()).upper
            }
        }
    }

    /// From a LOD to log10 of its Bayes factor.
    pub fn evidence(self) -> impl Fn(f64) -> f64 {
        let (slope, offset) = default_line(self.n, self.q, self.k);
        let of_founders =
            (self.has_founders && self.k > FEW_EFFECTS).then(|| evidence::log10_bf(self.n, self.q, self.k));
        move |lod| of_founders.as_ref().map_or(slope * lod + offset, |log10_bf| log10_bf(lod))
    }
}

impl Cells<'_> {
    /// For a trait that is constant, or has too few rows.
    pub fn leave_untested(&mut self) {
        self.lod.fill(f64::NAN);
    }

    /// One position's estimate, for a column that was divided by its unit. With no standard error there is none.
    pub fn estimate(&mut self, j: usize, effect: f64, se: f64, units: &[f64]) {
        if j < self.effect.len() {
            let unit = if se > 0.0 { *units.get(j).unwrap_or(&1.0) } else { f64::NAN };
            self.effect[j] = effect / unit;
            self.se[j] = se / unit;
        }
    }

    /// From the columns' `products` with the trait's residuals, which had this `length` before they were scaled to 1.
    pub fn regress(&mut self, whitener: &Whitener, products: &mut [f64], length: f64, units: &[f64]) {
        // The LODs are far from cache, so they are written once and never read.
        let mut explained = vec![0.0; self.lod.len()];
        whitener.explain(products, &mut explained);
        let df = (self.sizes.n - self.sizes.q - 1) as f64;
        for j in (0..self.effect.len()).filter(|_| products.len() == whitener.positions()) {
            let slope = length * whitener.factor(j, 0, 0);
            let unexplained = (1.0 - explained[j]).max(LEAST_UNEXPLAINED);
            self.estimate(j, slope * products[j], slope * (unexplained / df).sqrt(), units);
        }
        self.sizes.is_perfect = to_lods(&explained, self.sizes.n, self.lod);
    }

    pub fn start(&mut self, sizes: Sizes) {
        *self.sizes = sizes;
        self.rows.fill(sizes.n as f64);
    }
}
