//! The candidates for a set of loci, and the weight of adding each to a set.

use crate::stats::evidence::{default_line, has_enough_rows};
use crate::stats::genome::haley_knott::LEAST_UNEXPLAINED;
use crate::stats::genome::loci::Loci;
use crate::stats::genome::products::Genotypes;
use crate::stats::genome::scan;
use crate::stats::genome::traits::Traits;
use crate::stats::genome::whiten::{MOST_EFFECTS, Small, Whitener};
use crate::stats::linalg::kernels::{self, inline_add_scaled, inline_ln};
use crate::stats::linalg::{self, Columns, Matrix};
use crate::stats::{Context, Result, describe, memory, require};
use multiversion::multiversion;
use rayon::prelude::*;
use std::collections::HashMap;
use std::f64::consts::LN_10;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// A column with less than this share of its squares left by the others depends on them.
pub(super) const DEPENDENT: f64 = 1e-9;

/// Dense products are made for this many neighbours at once, since reading the genotypes is what costs.
const NEIGHBOURS: usize = 8;
const CACHED_BYTES: usize = 200 << 20;

/// The genotypes, and the trait with the null regressed out.
pub struct Data {
    /// Every candidate's columns, side by side.
    values: Matrix,
    spans: Vec<Range<usize>>,
    traits: Traits,
}

/// What a member of a set shares with every candidate.
pub(super) struct Relations {
    /// For each of the member's columns, its products with all columns, once the null is regressed out.
    pub products: Vec<Vec<f64>>,
    /// The candidates that differ from it in fewer than three individuals.
    pub twins: Vec<usize>,
}

pub struct Candidates<'a> {
    data: &'a Data,
    genotypes: Genotypes<'a>,
    /// Each column's product with the trait.
    pub(super) with_trait: Vec<f64>,
    /// Each column's product with itself, and with the next two.
    bands: [Vec<f64>; MOST_EFFECTS],
    ranges: Vec<(f64, f64)>,
    ln_prior_odds: f64,
    /// For each number of effects, ln BF = slope · ln(1 − R²) + offset; none where too few rows are left.
    lines: Vec<(f64, f64)>,
    cache: Mutex<HashMap<usize, Arc<Relations>>>,
}

impl Data {
    /// `rows` must have the trait and every genotype.
    pub fn new(loci: &dyn Loci, y: &[f64], covariates: &Columns, rows: &[usize], context: &Context) -> Result<Data> {
        require!(!rows.is_empty() && !y.iter().any(|y| y.abs() > 1e100), "the trait needs finite values");
        let (blocks, nulls) = (loci.blocks(rows), scan::null_covariates(loci, covariates, rows));
        let traits = Traits::new(&[y], rows, &nulls[nulls.len() - 1], 1);
        require!(traits.pattern_of[0].is_some(), "the trait is constant, or has too few values");
        let (mut values, mut spans) =
            (memory::reserve(rows.len(), blocks.iter().map(|block| block.k * block.span.len()).sum())?, Vec::new());
        for (index, block) in blocks.iter().enumerate() {
            let columns = loci.columns(index, rows, context)?.values;
            for j in 0..block.span.len() {
                let start = values.len() / rows.len();
                let own = (0..block.k).map(|a| linalg::column(&columns, a * block.span.len() + j));
                own.filter(|column| column.iter().any(|x| *x != 0.0))
                    .for_each(|column| values.extend_from_slice(column));
                spans.push(start..values.len() / rows.len());
            }
        }
        Ok(Data { values: Matrix::from_vec(rows.len(), values.len() / rows.len(), values), spans, traits })
    }

    fn residualised(&self, column: usize) -> Vec<f64> {
        let mut x = linalg::column(&self.values, column).to_vec();
        let before = kernels::norm(&x);
        linalg::columns(&self.traits.nulls).into_iter().for_each(|unit| _ = kernels::project_out(&mut x, unit));
        if kernels::norm(&x) <= 1e-6 * before {
            x.fill(0.0);
        }
        x
    }
}

impl<'a> Candidates<'a> {
    pub fn new(data: &'a Data, expected: f64) -> Result<Candidates<'a>> {
        let (count, (n, width), q) = (data.spans.len(), data.values.shape(), data.traits.nulls.ncols());
        require!(
            expected > 0.0 && expected < count as f64,
            "expected must be above 0 and below the number of candidates, {count}"
        );
        let own_products = |span: &Range<usize>| {
            let columns: Vec<Vec<f64>> = span.clone().map(|column| data.residualised(column)).collect();
            let band = |a: usize| {
                std::array::from_fn(|gap| columns.get(a + gap).map_or(0.0, |other| kernels::dot(&columns[a], other)))
            };
            (0..columns.len()).map(band).collect::<Vec<[f64; MOST_EFFECTS]>>()
        };
        let products: Vec<[f64; MOST_EFFECTS]> =
            data.spans.par_iter().with_min_len(64).flat_map_iter(own_products).collect();
        let (genotypes, mut with_trait) = (Genotypes::new(&data.values), vec![0.0; width]);
        genotypes.times(data.traits.residuals.as_slice(), &mut with_trait);
        let line = |k: usize| (-default_line(n, q, k).0 * n as f64 / 2.0, default_line(n, q, k).1 * LN_10);
        Ok(Candidates {
            data,
            genotypes,
            with_trait,
            bands: std::array::from_fn(|gap| products.iter().map(|band| band[gap]).collect()),
            ranges: linalg::columns(&data.values).into_iter().map(describe::range).collect(),
            ln_prior_odds: (expected / (count as f64 - expected)).ln(),
            lines: (0..).take_while(|&k| has_enough_rows(n, q, k)).map(line).collect(),
            cache: Mutex::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.data.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn span(&self, candidate: usize) -> Range<usize> {
        self.data.spans[candidate].clone()
    }

    pub(super) fn floor(&self, column: usize) -> f64 {
        if self.bands[0][column] > 0.0 { DEPENDENT * self.bands[0][column] } else { f64::INFINITY }
    }

    /// ln(prior × Bayes factor) of a set, relative to the empty one.
    pub(super) fn ln_weight(&self, loci: usize, effects: usize, unexplained: f64) -> f64 {
        self.lines.get(effects).map_or(f64::NEG_INFINITY, |(slope, offset)| {
            slope * unexplained.max(LEAST_UNEXPLAINED).ln() + offset + loci as f64 * self.ln_prior_odds
        })
    }

    /// A lone column may count the other allele.
    fn are_twins(&self, a: usize, b: usize) -> bool {
        let nearly_agree = |is_flipped: bool| {
            let differs = |&i: &usize| {
                self.span(a).zip(self.span(b)).any(|(x, y)| {
                    let ((low, high), (other_low, other_high), values) =
                        (self.ranges[x], self.ranges[y], &self.data.values);
                    let other = if is_flipped { low + other_high - values[(i, y)] } else { values[(i, y)] };
                    (values[(i, x)] - other).abs() > 0.25 * (high - low).min(other_high - other_low)
                })
            };
            (0..self.data.values.nrows()).filter(differs).nth(2).is_none()
        };
        self.span(a).len() == self.span(b).len()
            && (nearly_agree(false) || (self.span(a).len() == 1 && nearly_agree(true)))
    }

    pub(super) fn relations(&self, member: usize) -> Arc<Relations> {
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(&member) {
            return known.clone();
        }
        let together = if self.genotypes.are_linked() { 1 } else { NEIGHBOURS };
        let group = member / together * together..self.len().min((member / together + 1) * together);
        let columns: Vec<f64> = group
            .clone()
            .flat_map(|candidate| self.span(candidate))
            .flat_map(|column| self.data.residualised(column))
            .collect();
        let width = self.with_trait.len();
        let mut all = vec![0.0; width * (columns.len() / self.data.values.nrows())];
        self.genotypes.times(&columns, &mut all);
        let mut rows = all.chunks(width.max(1)).map(<[f64]>::to_vec);
        let relate = |candidate: usize| {
            let products: Vec<Vec<f64>> = rows.by_ref().take(self.span(candidate).len()).collect();
            // Twins have nearly the same columns, so most candidates are ruled out by one product.
            let (own, first) = (self.span(candidate).start, products.first());
            let is_close = |other: usize| {
                first.is_some_and(|first| {
                    self.data.values.nrows() < 60
                        || first[other].abs() > 0.1 * self.bands[0][own].min(self.bands[0][other])
                        || self.bands[0][own] < 8.0
                })
            };
            let twins = (0..self.len())
                .filter(|&other| {
                    !self.span(other).is_empty() && is_close(self.span(other).start) && self.are_twins(candidate, other)
                })
                .collect();
            (candidate, Arc::new(Relations { products, twins }))
        };
        let (found, mut cache): (HashMap<usize, Arc<Relations>>, _) = (group.map(relate).collect(), cache());
        if cache.len() * width * 8 * self.span(member).len() > CACHED_BYTES {
            cache.clear();
        }
        cache.extend(found);
        cache[&member].clone()
    }

    /// The ln weight of a set, and of that set with each candidate added.
    pub(super) fn additions(&self, set: &[usize]) -> (f64, Vec<f64>) {
        let members: Vec<Arc<Relations>> = set.iter().map(|&member| self.relations(member)).collect();
        let (mut with_trait, mut bands, mut unexplained) = (self.with_trait.clone(), vec![self.bands[0].clone()], 1.0);
        bands.extend(
            self.bands[1..]
                .iter()
                .filter(|band| self.with_trait.len() != self.len() || band.iter().any(|x| *x != 0.0))
                .cloned(),
        );
        // Each row is one step of a Cholesky factorisation, carried across all the columns.
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for (column, products) in
            set.iter().flat_map(|&member| self.span(member)).zip(members.iter().flat_map(|member| &member.products))
        {
            let mut row = products.clone();
            unexplained -= eliminate(&mut row, &rows, column, &mut with_trait, &mut bands).powi(2);
            rows.push(row);
        }
        let mut left = vec![1.0; self.len()];
        for (left, span) in left.iter_mut().zip(&self.data.spans) {
            let (at, k) = (span.start, span.len());
            *left = if k == 1 {
                if bands[0][at] > self.floor(at) {
                    unexplained - with_trait[at].powi(2) / bands[0][at]
                } else {
                    f64::NAN
                }
            } else {
                let (mut s, mut u, mut floors) = (Small::default(), [0.0; MOST_EFFECTS], [0.0; MOST_EFFECTS]);
                for a in 0..k {
                    (u[a], floors[a]) = (with_trait[at + a], self.floor(at + a));
                    (0..=a).for_each(|b| s[a][b] = bands[a - b][at + b]);
                }
                let whitener = Whitener::new(k, &s, floors);
                if k > 0 && whitener.is_full_rank(k) { unexplained - whitener.explained(u) } else { f64::NAN }
            };
        }
        take_logs(&mut left);
        let (prior, lines) =
            ((set.len() + 1) as f64 * self.ln_prior_odds, self.lines.get(rows.len()..).unwrap_or_default());
        for (weight, span) in left.iter_mut().zip(&self.data.spans) {
            *weight = lines
                .get(span.len())
                .filter(|_| !weight.is_nan())
                .map_or(f64::NEG_INFINITY, |(slope, offset)| slope * *weight + offset + prior);
        }
        set.iter()
            .chain(members.iter().flat_map(|member| &member.twins))
            .for_each(|&barred| left[barred] = f64::NEG_INFINITY);
        (self.ln_weight(set.len(), rows.len(), unexplained), left)
    }
}

/// Regresses one more column out of all the others. Gives its share of the trait.
#[multiversion(targets = "simd")]
fn eliminate(
    row: &mut [f64],
    earlier: &[Vec<f64>],
    column: usize,
    with_trait: &mut [f64],
    bands: &mut [Vec<f64>],
) -> f64 {
    earlier.iter().for_each(|earlier| inline_add_scaled(row, -earlier[column], earlier));
    let scale = 1.0 / row[column].max(f64::MIN_POSITIVE).sqrt();
    let share = scale * with_trait[column];
    row.iter_mut().for_each(|x| *x *= scale);
    inline_add_scaled(with_trait, -share, row);
    for (gap, band) in bands.iter_mut().enumerate() {
        band.iter_mut().zip(&*row).zip(row.get(gap..).unwrap_or_default()).for_each(|((entry, a), b)| *entry -= a * b);
    }
    share
}

#[multiversion(targets = "simd")]
fn take_logs(values: &mut [f64]) {
    values.iter_mut().for_each(|x| *x = if x.is_nan() { *x } else { inline_ln(x.max(LEAST_UNEXPLAINED)) });
}
