//! A scan of every pair of positions, by regression on both loci's probabilities and their products.
//!
//! Each entry of a pair's normal equations is Σ f·g, with f a function of the first locus and g of the second. So a few
//! matrix products give the entries for all the pairs at once.

use super::evidence::{confirmed_shares, is_selective, normal_scores_of};
use super::model::Model;
use super::null::to_lods;
use super::null::{Sizes, lod_of};
use super::traits::{null_basis, to_unit_residuals};
use super::whiten::{Whitener, entry, pairs, subtract_products};
use crate::error::{Result, bail};
use crate::genetics::covariates::at_rows;
use crate::genetics::peaks::Rule;
use crate::genetics::positions::Positions;
use crate::models::evidence::{has_enough_rows, probability};
use crate::numeric::describe;
use crate::numeric::linalg::{self, Operand, kernels};
use crate::runtime::{Context, memory};
use crate::table::{Column, Matrix, Table, Text};
use rayon::prelude::*;
use std::f64::consts::{LN_2, LN_10};
use std::ops::Range;
use std::sync::OnceLock;

/// Pairs are taken in squares of this many positions a side.
const TILE: usize = 48;
const MOST_POSITIONS: usize = 10_000;

pub struct PairScan {
    pub model: Model,
    pub name: Text,
    pub y: Vec<f64>,
    /// Of both loci with their interaction. On the diagonal, that of the one locus.
    pub lod: Matrix,
    /// The gain over the two loci without it.
    pub lod_interaction: Matrix,
    /// Of the test of the interaction, which has both loci in its null.
    pub sizes: Sizes,
    /// Sentences on what the null holds.
    pub remarks: Vec<String>,
    log10_bf: OnceLock<Matrix>,
}

#[derive(Clone, Debug)]
pub struct PairPeak {
    pub positions: [usize; 2],
    pub log10_odds: f64,
}

/// A column of a pair's model: the product of one effect of each locus, where `None` is the constant 1.
type Term = [Option<usize>; 2];

/// The columns that come from some positions' probabilities.
struct Tile {
    span: Range<usize>,
    effects: usize,
    /// A plane of columns for each effect, then for each product of two effects.
    powers: linalg::Matrix,
    /// The effects' planes times the residuals, then times each column of the null's basis after the intercept.
    weighted: linalg::Matrix,
    power_sums: Vec<f64>,
    weighted_sums: Vec<f64>,
}

impl Tile {
    /// `columns` has each effect's probabilities at every position.
    fn new(span: Range<usize>, columns: &[Vec<Vec<f64>>], weights: &[&[f64]]) -> Tile {
        let rows = weights[0].len();
        let effects = columns.len();
        let times = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<f64>>();
        let single = || columns.iter().flat_map(|effect| &effect[span.clone()]);
        let products =
            pairs(effects).flat_map(|(a, b)| span.clone().map(move |j| times(&columns[a][j], &columns[b][j])));
        let powers: Vec<Vec<f64>> = single().cloned().chain(products).collect();
        let weighted: Vec<Vec<f64>> = weights.iter().flat_map(|weights| single().map(|x| times(x, weights))).collect();
        let sums = |columns: &[Vec<f64>]| columns.iter().map(|column| kernels::sum(column)).collect();
        Tile {
            power_sums: sums(&powers),
            weighted_sums: sums(&weighted),
            powers: linalg::from_columns(rows, &powers),
            weighted: linalg::from_columns(rows, &weighted),
            span,
            effects,
        }
    }

    /// The plane among `powers` of the product of two factors; none if both are 1.
    fn power(&self, a: Option<usize>, b: Option<usize>) -> Option<usize> {
        match a.zip(b) {
            Some((a, b)) => Some(self.effects + entry(a.max(b), a.min(b))),
            None => a.or(b),
        }
    }
}

/// The LODs of the additive and of the full model, for each pair from two tiles.
/// The first tile's position varies fastest.
fn test_tiles(first: &Tile, second: &Tile) -> [Vec<f64>; 2] {
    let k = first.effects;
    let rows = first.powers.nrows();
    let [height, width] = [first.span.len(), second.span.len()];
    let product = |a: Operand, b: Operand, shape: [usize; 2]| {
        let mut out = linalg::Matrix::zeros(shape[0], shape[1]);
        linalg::multiply_into(out.as_mut_slice(), a.t(), b);
        out
    };
    let powers =
        product((&first.powers).into(), (&second.powers).into(), [first.powers.ncols(), second.powers.ncols()]);
    let second_effects = Operand::from(&second.powers).columns(0, k * width);
    let weighted = product((&first.weighted).into(), second_effects, [first.weighted.ncols(), k * width]);
    // Σ f·g for every pair, with f and g given by their planes, or `None` for 1.
    let plane = |products: &linalg::Matrix, sums: [&[f64]; 2], f: Option<usize>, g: [Option<usize>; 2]| {
        let mut plane = Vec::with_capacity(height * width);
        for j in 0..width {
            match (f, g) {
                (Some(f), [Some(g), _]) => {
                    plane.extend(&linalg::column(products, g * width + j)[f * height..][..height])
                }
                (Some(f), _) => plane.extend(&sums[0][f * height..][..height]),
                (None, [_, g]) => plane.resize((j + 1) * height, g.map_or(0.0, |g| sums[1][g * width + j])),
            }
        }
        plane
    };
    let between = |a: Term, b: Term| {
        let g = second.power(a[1], b[1]);
        plane(&powers, [&first.power_sums, &second.power_sums], first.power(a[0], b[0]), [g, g])
    };
    let with_weight = |term: Term, weight: usize| {
        let [f, g] = term.map(|effect| effect.map(|effect| weight * k + effect));
        plane(&weighted, [&first.weighted_sums, &second.weighted_sums], f, [term[1], g])
    };
    let mut terms: Vec<Term> = (0..k).map(|a| [Some(a), None]).chain((0..k).map(|b| [None, Some(b)])).collect();
    terms.extend((0..k * k).map(|both| [Some(both / k), Some(both % k)]));

    let mut squares: Vec<Vec<f64>> = pairs(terms.len()).map(|(a, b)| between(terms[a], terms[b])).collect();
    let floor = |a: usize| squares[entry(a, a)].iter().map(|square| 1e-9 * square + 1e-12).collect();
    let floors: Vec<Vec<f64>> = (0..terms.len()).map(floor).collect();
    for weight in 0..first.weighted.ncols() / (k * height) {
        // The first weight is the residuals', so its turn is given to the intercept.
        let along_intercept =
            |term: Term| between(term, [None; 2]).iter().map(|sum| sum / (rows as f64).sqrt()).collect();
        let along: Vec<Vec<f64>> = terms
            .iter()
            .map(|&term| if weight == 0 { along_intercept(term) } else { with_weight(term, weight) })
            .collect();
        pairs(terms.len()).for_each(|(a, b)| subtract_products(&mut squares[entry(a, b)], &along[a], &along[b]));
    }
    let mut with_trait: Vec<f64> = terms.iter().flat_map(|&term| with_weight(term, 0)).collect();
    let mut full = vec![0.0; height * width];
    Whitener::new(squares, &floors).explain(&mut with_trait, &mut full);
    let mut additive = vec![0.0; height * width];
    for z in with_trait.chunks(height * width).take(2 * k) {
        additive.iter_mut().zip(z).for_each(|(total, z)| *total += z * z);
    }
    [additive, full].map(|explained| {
        let mut lods = vec![0.0; explained.len()];
        to_lods(&explained, rows, &mut lods);
        lods
    })
}

/// The LODs of the full model and of the interaction, and the sizes of the latter's test.
fn scan(model: &Model, y: &[f64], context: &Context) -> Result<([Matrix; 2], Sizes)> {
    let count = model.source.positions().len();
    if count > MOST_POSITIONS {
        bail!("too large: {count} positions make too many pairs; the most is {MOST_POSITIONS}";
            "use a larger `step`, or thin the markers with `subset`");
    }
    let rows = model.rows_for(&[y]);
    let blocks = model.source.blocks();
    let k = model.source.effects(&blocks[0], &rows);
    let basis = null_basis(&vec![1.0; rows.len()], &at_rows(&model.covariates, &rows));
    let sizes = Sizes::new(rows.len(), basis.len() + 2 * k, k * k);
    let mut residuals = describe::take(y, &rows);
    if y.iter().any(|y| y.abs() > 1e100)
        || !has_enough_rows(sizes.n, sizes.q, sizes.k)
        || to_unit_residuals(&mut residuals, &basis) == 0.0
    {
        bail!(
            "this trait cannot be scanned: it must be finite, vary beyond its covariates, and have enough individuals"
        );
    }
    memory::check_room(count, 4 * count + rows.len() * k * (k + 3 + basis.len()))?;
    let by_block =
        blocks.par_iter().map(|block| model.source.columns(block, &rows, context)).collect::<Result<Vec<_>>>()?;
    let of_effect = |a: usize| {
        by_block.iter().flat_map(|block| (0..block.positions()).map(move |j| block.column(a, j).to_vec())).collect()
    };
    let columns: Vec<Vec<Vec<f64>>> = (0..k).map(of_effect).collect();
    let weights = [&[&residuals[..]], &linalg::slices(&basis[1..])[..]].concat();
    let starts: Vec<usize> = (0..count).step_by(TILE).collect();
    let tiles: Vec<Tile> =
        starts.par_iter().map(|&start| Tile::new(start..count.min(start + TILE), &columns, &weights)).collect();

    let tile_pairs: Vec<(usize, usize)> = pairs(tiles.len()).collect();
    let progress = context.task("scanning pairs", tile_pairs.len());
    let test = |&(b, a): &(usize, usize)| progress.tick().map(|()| test_tiles(&tiles[a], &tiles[b]));
    let results = tile_pairs.par_iter().map(test).collect::<crate::runtime::Result<Vec<_>>>()?;
    let mut lod = memory::zeros(count, count)?;
    let mut interaction = memory::zeros(count, count)?;
    for (&(b, a), [additive, full]) in tile_pairs.iter().zip(results) {
        let places = tiles[b].span.clone().flat_map(|j| tiles[a].span.clone().map(move |i| (i, j)));
        for (((i, j), additive), full) in places.zip(additive).zip(full) {
            lod[(i, j)] = if i == j { additive } else { full };
            interaction[(i, j)] = if i == j { 0.0 } else { (full - additive).max(0.0) };
        }
    }
    if lod.max() >= lod_of(1.0, sizes.n) - 1e-6 {
        context.note(
            "a pair fits the trait perfectly, so its LOD has no finite value; the one given is the limit of rounding",
        );
    }
    let symmetric = |mut matrix: linalg::Matrix| {
        matrix.fill_lower_triangle_with_upper_triangle();
        Matrix::from(matrix)
    };
    Ok(([lod, interaction].map(symmetric), sizes))
}

impl PairScan {
    /// The model's source must have no X.
    pub fn run(model: Model, name: Text, y: Vec<f64>, context: &Context) -> Result<PairScan> {
        let (lods, sizes) = scan(&model, &y, context)?;
        let names = model.source.positions().all_names();
        let [lod, lod_interaction] = lods.map(|matrix| matrix.named(names.clone(), names.clone()));
        Ok(PairScan { model, name, y, lod, lod_interaction, sizes, remarks: Vec::new(), log10_bf: OnceLock::new() })
    }

    pub fn positions(&self) -> &Positions {
        self.model.source.positions()
    }

    /// The interaction's LOD that the evidence rests on. As in a scan of one locus, it is held to that of the normal
    /// scores and, under selective genotyping, to the share that EM confirms at the less well typed locus.
    pub fn guarded_lod(&self, context: &Context) -> Result<Matrix> {
        let scores = normal_scores_of(&self.model, &[&self.y]).remove(0);
        let ([_, on_scores], _) = scan(&self.model, &scores, &context.part())?;
        let count = self.lod.rows;
        let shares = match is_selective(&self.model, &self.y) {
            true => confirmed_shares(&self.model, &[&scores], &|_| true, context)?.remove(0),
            false => vec![1.0; count],
        };
        let smallest = |cell: usize| {
            shares[cell % count].min(shares[cell / count])
                * self.lod_interaction.values[cell].min(on_scores.values[cell])
        };
        Ok(Matrix { values: (0..count * count).map(smallest).collect::<Vec<f64>>().into(), ..self.lod.clone() })
    }

    /// For an interaction, with both loci in the null.
    pub fn log10_bf(&self, context: &Context) -> Result<&Matrix> {
        if let Some(known) = self.log10_bf.get() {
            return Ok(known);
        }
        let values: Vec<f64> = self.guarded_lod(context)?.values.iter().copied().map(self.sizes.evidence()).collect();
        Ok(self.log10_bf.get_or_init(|| Matrix { values: values.into(), ..self.lod.clone() }))
    }

    /// The pairs of chromosomes that pass the rule, each at its best pair of positions.
    /// Their odds of an interaction are Σ 2·wᵢ·wⱼ·BF; a rule's LOD is for the interaction.
    pub fn peaks(&self, rule: Rule, context: &Context) -> Result<Vec<PairPeak>> {
        let log10_bf = self.log10_bf(context)?.view();
        let heights = if rule.lod.is_some() { self.lod_interaction.view() } else { log10_bf };
        let Positions { chromosomes, ln_prior, .. } = self.positions();
        let best_of = |a: usize, b: usize| {
            let cells = chromosomes[a].clone().flat_map(|i| chromosomes[b].clone().map(move |j| (i, j)));
            let cells: Vec<(usize, usize)> = cells.filter(|(i, j)| i < j).collect();
            let ln_weight = |&(i, j): &(usize, usize)| LN_2 + ln_prior[i] + ln_prior[j] + LN_10 * log10_bf[(i, j)];
            let ln_odds =
                describe::log_sum_exp(&cells.iter().map(ln_weight).collect::<Vec<f64>>()) + rule.expected.ln();
            let top = cells[describe::argmax(cells.iter().map(|&cell| heights[cell]))?];
            let passes = rule.lod.map_or(ln_odds > rule.least_odds.ln(), |threshold| heights[top] >= threshold);
            passes.then_some(PairPeak { positions: top.into(), log10_odds: ln_odds / LN_10 })
        };
        Ok((0..chromosomes.len()).flat_map(|a| (a..chromosomes.len()).filter_map(move |b| best_of(a, b))).collect())
    }

    /// The places and the LODs of some pairs of positions.
    pub fn pair_table(&self, pairs: &[[usize; 2]]) -> Table {
        let positions = self.positions();
        let side = |side: usize| pairs.iter().map(move |pair| pair[side]);
        let at_pairs = |matrix: &Matrix| Column::numbers_from(pairs.iter().map(|&[i, j]| matrix.column(i)[j]));
        Table::of([
            ("trait", Column::texts_from(pairs.iter().map(|_| self.name.clone()))),
            ("chr1", positions.chr_column(side(0))),
            ("marker1", positions.marker_column(side(0))),
            ("pos1", positions.pos_column(side(0))),
            ("chr2", positions.chr_column(side(1))),
            ("marker2", positions.marker_column(side(1))),
            ("pos2", positions.pos_column(side(1))),
            ("lod", at_pairs(&self.lod)),
            ("lod_interaction", at_pairs(&self.lod_interaction)),
        ])
    }

    pub fn peak_table(&self, peaks: &[PairPeak]) -> Table {
        let mut table = self.pair_table(&peaks.iter().map(|peak| peak.positions).collect::<Vec<_>>());
        table.names.push("probability".into());
        table.columns.push(Column::numbers_from(peaks.iter().map(|peak| probability(peak.log10_odds))));
        table
    }
}
