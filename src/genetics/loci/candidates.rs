//! The candidates for a set of loci, and the weight of adding each to a set.
//!
//! Every candidate has the same number of columns, some of which may be zero.
//! Effect a of candidate j is column a·L + j.

use crate::error::{Error, Result, bail};
use crate::genetics::founders::evidence::{self, FEW_EFFECTS};
use crate::genetics::scan::products::Genotypes;
use crate::genetics::scan::whiten::{Whitener, entry, pairs, subtract_products};
use crate::genetics::scan::{LEAST_UNEXPLAINED, Model, Whitened};
use crate::genetics::source::BlockColumns;
use crate::models::evidence::{default_line, has_enough_rows};
use crate::numeric::describe;
use crate::numeric::linalg::kernels::{self, inline_ln};
use crate::numeric::linalg::{self};
use crate::runtime::{Context, memory};
use multiversion::multiversion;
use rayon::prelude::*;
use std::collections::HashMap;
use std::f64::consts::LN_10;
use std::sync::{Arc, Mutex, PoisonError};

/// A column with less than this share of its squares left by the others depends on them.
const DEPENDENT: f64 = 1e-9;

/// Dense products are made for this many neighbours at once, since reading the genotypes is what costs.
const NEIGHBOURS: usize = 8;
const CACHED_BYTES: usize = 200 << 20;

/// The genotypes, and the trait's null.
pub struct Data {
    columns: BlockColumns,
    null: Whitened,
    /// The planes of each candidate's products with itself, once the null is regressed out.
    squares: Vec<Vec<f64>>,
    has_founders: bool,
}

/// What a member of a set shares with every candidate.
pub struct Relations {
    /// For each of the member's columns, its products with all columns, once the null is regressed out.
    pub products: Vec<Vec<f64>>,
    /// The candidates that differ from it in fewer than three individuals.
    pub twins: Vec<usize>,
}

/// ln(prior × Bayes factor), relative to the empty set's.
pub struct Additions {
    pub alone: f64,
    pub with_each: Vec<f64>,
}

pub struct Candidates<'a> {
    data: &'a Data,
    genotypes: Genotypes<'a>,
    /// Each candidate's columns that are not zero.
    columns: Vec<Vec<usize>>,
    /// How many each has.
    widths: Vec<usize>,
    /// Each column's product with the trait.
    pub with_trait: Vec<f64>,
    squares: &'a [Vec<f64>],
    floors: Vec<Vec<f64>>,
    ranges: Vec<(f64, f64)>,
    ln_prior_odds: Vec<f64>,
    /// For each number of effects, ln BF = slope · ln(1 − R²) + offset; none where too few rows are left.
    lines: Vec<(f64, f64)>,
    cache: Mutex<HashMap<usize, Arc<Relations>>>,
}

impl Data {
    pub fn new(model: &Model, y: &[f64], context: &Context) -> Result<Data> {
        let rows = model.rows_for(&[y]);
        if rows.is_empty() || y.iter().any(|y| y.abs() > 1e100) {
            bail!("the trait needs finite values");
        }
        let blocks = model.source.blocks();
        let widest = blocks.iter().find(|block| block.needs_groups).unwrap_or(&blocks[0]);
        let null = model.whitened(y, &rows, &model.null_columns(widest, &rows), &[], context)?;
        let Some(null) = null.filter(|null| has_enough_rows(rows.len(), null.whitening.null_columns(), 1)) else {
            bail!("the trait is constant, or has too few values");
        };
        let count = model.source.positions().len();
        let effects = blocks.iter().map(|block| model.source.effects(block, &rows)).max().unwrap_or(1);
        let too_many = |error| Error::from(error).hint("weigh one region, with `chr =`, `from =` and `to =`");
        let mut values = memory::zeros(rows.len(), effects * count).map_err(too_many)?;
        let mut squares = vec![vec![0.0; count]; entry(effects, 0)];
        for blocks in blocks.chunks(rayon::current_num_threads()) {
            let with_squares = |block| {
                context.check()?;
                let part = model.source.columns(block, &rows, context)?.filled();
                let mut whitened = BlockColumns::new(part.values.clone(), part.effects);
                null.whitening.whiten(&mut whitened.values);
                Ok((part, whitened.squares()))
            };
            for (block, (part, planes)) in
                blocks.iter().zip(blocks.par_iter().map(with_squares).collect::<Result<Vec<_>>>()?)
            {
                for (a, plane) in part.values.as_slice().chunks(rows.len() * block.span.len()).enumerate() {
                    values.as_mut_slice()[(a * count + block.span.start) * rows.len()..][..plane.len()]
                        .copy_from_slice(plane);
                }
                squares.iter_mut().zip(planes).for_each(|(all, plane)| all[block.span.clone()].copy_from_slice(&plane));
            }
        }
        Ok(Data {
            columns: BlockColumns::new(values, effects),
            null,
            squares,
            has_founders: model.source.has_founders(),
        })
    }

    /// What gives any column's product with this one, once the null is regressed out of both.
    fn residualised(&self, column: usize) -> Vec<f64> {
        self.null.whitening.weighed(linalg::column(&self.columns.values, column))
    }
}

impl<'a> Candidates<'a> {
    /// Each candidate's prior odds are cut by its discount, a log10.
    pub fn new(data: &'a Data, expected: f64, discounts: &[f64]) -> Candidates<'a> {
        let BlockColumns { values, effects, .. } = &data.columns;
        let count = data.columns.positions();
        let squares = &data.squares;
        let floor = |&square: &f64| if square > 0.0 { DEPENDENT * square } else { f64::INFINITY };
        let genotypes = Genotypes::new(values);
        let mut with_trait = vec![0.0; values.ncols()];
        genotypes.times(&data.null.whitening.weighed_from(data.null.residuals.clone()), &mut with_trait);
        let ranges: Vec<(f64, f64)> = linalg::columns(values).into_par_iter().map(describe::range).collect();
        let filled =
            |j: usize| (j..values.ncols()).step_by(count).filter(|&column| ranges[column] != (0.0, 0.0)).collect();
        let n = values.nrows();
        let q = data.null.whitening.null_columns();
        let line = |k: usize| {
            let (slope, offset) = default_line(n, q, k);
            (-slope * n as f64 / 2.0, offset * LN_10)
        };
        let ln_odds = (expected / (count as f64 - expected)).ln();
        let columns: Vec<Vec<usize>> = (0..count).map(filled).collect();
        Candidates {
            data,
            genotypes,
            widths: columns.iter().map(Vec::len).collect(),
            columns,
            with_trait,
            floors: (0..*effects).map(|a| squares[entry(a, a)].iter().map(floor).collect()).collect(),
            squares,
            ranges,
            ln_prior_odds: discounts.iter().map(|discount| ln_odds - LN_10 * discount).collect(),
            lines: (0..).take_while(|&k| has_enough_rows(n, q, k)).map(line).collect(),
            cache: Mutex::default(),
        }
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn columns_of(&self, candidate: usize) -> &[usize] {
        &self.columns[candidate]
    }

    fn square(&self, column: usize) -> f64 {
        let effect = column / self.count();
        self.squares[entry(effect, effect)][column % self.count()]
    }

    pub fn floor(&self, column: usize) -> f64 {
        self.floors[column / self.count()][column % self.count()]
    }

    pub fn ln_prior(&self, set: impl IntoIterator<Item = usize>) -> f64 {
        set.into_iter().map(|member| self.ln_prior_odds[member]).sum()
    }

    /// For a set of so many `loci` that has this many effects, and leaves this share of the trait.
    pub fn ln_bayes_factor(&self, loci: usize, effects: usize, unexplained: f64) -> f64 {
        self.ln_bayes_factor_from_log(loci, effects, unexplained.max(LEAST_UNEXPLAINED).ln())
    }

    /// The slope and offset of ln BF in ln of what is unexplained. A lone locus of many founders follows a curve instead.
    fn line(&self, loci: usize, effects: usize) -> Option<(f64, f64)> {
        let is_curve = loci == 1 && self.data.has_founders && effects > FEW_EFFECTS;
        self.lines.get(effects).map_or(Some((0.0, f64::NEG_INFINITY)), |&line| (!is_curve).then_some(line))
    }

    fn ln_bayes_factor_from_log(&self, loci: usize, effects: usize, ln_unexplained: f64) -> f64 {
        if let Some((slope, offset)) = self.line(loci, effects) {
            return slope * ln_unexplained + offset;
        }
        let n = self.data.null.residuals.len();
        let lod = -(n as f64) / 2.0 * ln_unexplained / LN_10;
        LN_10 * evidence::log10_bf(n, self.data.null.whitening.null_columns(), effects)(lod)
    }

    /// A lone column may count the other allele.
    fn are_twins(&self, a: usize, b: usize) -> bool {
        let values = &self.data.columns.values;
        let differs = |i: usize, x: usize, y: usize, is_flipped: bool| {
            let (low, high) = self.ranges[x];
            let (other_low, other_high) = self.ranges[y];
            let other = if is_flipped { low + other_high - values[(i, y)] } else { values[(i, y)] };
            (values[(i, x)] - other).abs() > 0.25 * (high - low).min(other_high - other_low)
        };
        let [a, b] = [a, b].map(|candidate| self.columns_of(candidate));
        let nearly_agree = |is_flipped: bool| {
            let differs = |&i: &usize| a.iter().zip(b).any(|(&x, &y)| differs(i, x, y, is_flipped));
            (0..values.nrows()).filter(differs).nth(2).is_none()
        };
        a.len() == b.len() && (nearly_agree(false) || (a.len() == 1 && nearly_agree(true)))
    }

    /// Twins have nearly the same columns, so the products of the member's first column rule most candidates out.
    fn twins(&self, member: usize, products: &[Vec<f64>]) -> Vec<usize> {
        let Some(products) = products.first() else { return Vec::new() };
        let square = self.square(self.columns[member][0]);
        let is_thin = self.data.columns.values.nrows() < 60 || square < 8.0;
        let is_close = |&column: &usize| is_thin || products[column].abs() > 0.1 * square.min(self.square(column));
        let is_twin =
            |&other: &usize| self.columns[other].first().is_some_and(is_close) && self.are_twins(member, other);
        (0..self.count()).filter(is_twin).collect()
    }

    pub fn relations(&self, member: usize) -> Arc<Relations> {
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(&member) {
            return known.clone();
        }
        let together = if self.genotypes.are_linked() { 1 } else { NEIGHBOURS.div_ceil(self.floors.len()) };
        let first = member / together * together;
        let group = first..self.count().min(first + together);
        let columns = self.columns[group.clone()].concat();
        let residualised: Vec<f64> = columns.iter().flat_map(|&column| self.data.residualised(column)).collect();
        let width = self.with_trait.len();
        let mut products = vec![0.0; width * columns.len()];
        self.genotypes.times(&residualised, &mut products);
        let mut rows = products.chunks(width).map(<[f64]>::to_vec);
        let relate = |candidate: usize| {
            let products: Vec<Vec<f64>> = rows.by_ref().take(self.columns[candidate].len()).collect();
            (candidate, Arc::new(Relations { twins: self.twins(candidate, &products), products }))
        };
        let found: Vec<(usize, Arc<Relations>)> = group.map(relate).collect();
        let mut cache = cache();
        if cache.len() * width * 8 * self.floors.len() > CACHED_BYTES {
            cache.clear();
        }
        cache.extend(found);
        cache[&member].clone()
    }

    /// Each candidate's likeness to one: their squared correlation or, with several effects, the RV coefficient.
    pub fn similarities(&self, member: usize) -> Vec<f64> {
        let relations = self.relations(member);
        let size = |j: usize| {
            let term = |(a, b): (usize, usize)| self.squares[entry(a, b)][j].powi(2) * if a == b { 1.0 } else { 2.0 };
            pairs(self.floors.len()).map(term).sum::<f64>().sqrt()
        };
        let shared = |j: usize| {
            relations
                .products
                .iter()
                .flat_map(|row| self.columns[j].iter().map(|&column| row[column].powi(2)))
                .sum::<f64>()
        };
        let own_size = size(member);
        (0..self.count()).map(|j| shared(j) / (own_size * size(j))).collect()
    }

    pub fn additions(&self, set: &[usize]) -> Additions {
        let members: Vec<Arc<Relations>> = set.iter().map(|&member| self.relations(member)).collect();
        let mut with_trait = self.with_trait.clone();
        let mut squares = self.squares.to_vec();
        let mut unexplained = 1.0;
        // Each row is one step of a Cholesky factorisation, carried across all the columns.
        let mut rows: Vec<Vec<f64>> = Vec::new();
        let columns = set.iter().flat_map(|&member| self.columns_of(member));
        for (&column, products) in columns.zip(members.iter().flat_map(|member| &member.products)) {
            let mut row = products.clone();
            rows.iter().for_each(|earlier| kernels::add_scaled(&mut row, -earlier[column], earlier));
            let scale = 1.0 / row[column].max(f64::MIN_POSITIVE).sqrt();
            kernels::scale(&mut row, scale);
            let share = scale * with_trait[column];
            kernels::add_scaled(&mut with_trait, -share, &row);
            let planes: Vec<&[f64]> = row.chunks(self.count()).collect();
            pairs(planes.len()).for_each(|(a, b)| subtract_products(&mut squares[entry(a, b)], planes[a], planes[b]));
            unexplained -= share * share;
            rows.push(row);
        }
        let whitener = Whitener::new(squares, &self.floors);
        let mut weights = vec![0.0; self.count()];
        whitener.explain(&mut with_trait, &mut weights);
        to_ln_unexplained(&mut weights, unexplained);
        let ln_prior = self.ln_prior(set.iter().copied());

        let ranks = whitener.ranks();
        let ln_unexplained = std::mem::replace(&mut weights, vec![f64::NEG_INFINITY; self.count()]);
        for rank in 1..=self.floors.len() {
            let effects = rows.len() + rank;
            match self.line(set.len() + 1, effects) {
                Some((slope, offset)) => {
                    weigh(self, &mut weights, &ln_unexplained, &ranks, rank, [slope, offset + ln_prior])
                }
                None => {
                    for j in (0..self.count()).filter(|&j| ranks[j] == rank && self.widths[j] == rank) {
                        let ln_bayes_factor = self.ln_bayes_factor_from_log(set.len() + 1, effects, ln_unexplained[j]);
                        weights[j] = ln_bayes_factor + ln_prior + self.ln_prior_odds[j];
                    }
                }
            }
        }
        let barred = set.iter().chain(members.iter().flat_map(|member| &member.twins));
        barred.for_each(|&candidate| weights[candidate] = f64::NEG_INFINITY);
        Additions { alone: ln_prior + self.ln_bayes_factor(set.len(), rows.len(), unexplained), with_each: weights }
    }
}

/// Replaces each share explained by ln of what it leaves of `unexplained`.
#[multiversion(targets = "simd")]
fn to_ln_unexplained(explained: &mut [f64], unexplained: f64) {
    explained.iter_mut().for_each(|x| *x = inline_ln((unexplained - *x).max(LEAST_UNEXPLAINED)));
}

/// Sets the weight of each candidate that has `rank` columns, and all of them new to the set.
#[multiversion(targets = "simd")]
fn weigh(all: &Candidates, weights: &mut [f64], ln_unexplained: &[f64], ranks: &[usize], rank: usize, line: [f64; 2]) {
    let [slope, offset] = line;
    let is_new = ranks.iter().zip(&all.widths).map(|(&new, &width)| (new == rank) & (width == rank));
    for (((weight, is_new), left), odds) in weights.iter_mut().zip(is_new).zip(ln_unexplained).zip(&all.ln_prior_odds) {
        *weight = if is_new { slope * left + offset + odds } else { *weight };
    }
}
