//! A genome scan: the LOD of each trait at each position.
//!
//! Haley–Knott regression needs only two things at a position: the products u of its columns with the
//! trait's residuals, and their cross-product S once the null is regressed out. Then R² = uᵀS⁻¹u.
//! Both come from matrix products over a block of positions and a batch of traits, also where each
//! trait has its own missing rows.

use super::em;
use super::loci::{Block, BlockColumns, Loci};
use super::products::Genotypes;
use super::traits::{Pattern, Traits};
use super::whiten::{MOST_EFFECTS, Small, Whitener};
use crate::stats::evidence::{default_line, has_enough_rows};
use crate::stats::linalg::kernels::{self, inline_ln};
use crate::stats::linalg::{self, Cholesky, Columns, Matrix, Operand};
use crate::stats::{Context, Result, describe, memory, require};
use multiversion::multiversion;
use nalgebra::DMatrixViewMut;
use rayon::prelude::*;
use std::f64::consts::LN_10;

type Views<'a> = Vec<DMatrixViewMut<'a, f64>>;

const TRAIT_BATCH: usize = 256;

/// The share of a trait's variation that counts as left by a perfect fit; below it is rounding.
const LEAST_UNEXPLAINED: f64 = 1e-13;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    HaleyKnott,
    Em,
}

/// Positions run down the rows of each matrix, and traits across.
pub struct Scan {
    pub lod: Matrix,
    pub evidence: Evidence,
    /// The traits that are constant or have too few rows. Their LODs are NaN.
    pub unusable: Vec<usize>,
}

pub enum Evidence {
    /// For each block and trait, the slope and offset that turn a LOD into log10 of the Bayes factor.
    Lines(Vec<(Block, Vec<(f64, f64)>)>),
    Stored(Matrix),
}

impl Evidence {
    /// log10 of the Bayes factor at each position, given that trait's LODs.
    pub fn of_trait(&self, index: usize, lod: &[f64]) -> Vec<f64> {
        match self {
            Evidence::Stored(all) => linalg::column(all, index).to_vec(),
            Evidence::Lines(blocks) => {
                let mut values = Vec::with_capacity(lod.len());
                blocks.iter().for_each(|(block, lines)| {
                    values.extend(lod[block.span.clone()].iter().map(|lod| lines[index].0 * lod + lines[index].1))
                });
                values
            }
        }
    }
}

/// The individuals that have every covariate and at least one trait.
pub fn usable_rows(traits: &Columns, covariates: &Columns) -> Vec<usize> {
    let is_usable =
        |&row: &usize| covariates.iter().all(|x| !x[row].is_nan()) && traits.iter().any(|y| !y[row].is_nan());
    (0..traits.first().map_or(0, |y| y.len())).filter(is_usable).collect()
}

/// The null's covariates at `rows`: for the autosomes, then for the X if it has groups.
pub(super) fn null_covariates(loci: &dyn Loci, covariates: &Columns, rows: &[usize]) -> Vec<Vec<Vec<f64>>> {
    let own: Vec<Vec<f64>> = covariates.iter().map(|x| describe::take(x, rows)).collect();
    let with_groups =
        loci.blocks(rows).iter().any(|block| block.is_x).then(|| [own.clone(), loci.x_indicators(rows)].concat());
    [own].into_iter().chain(with_groups).collect()
}

pub fn lod_of(explained: f64, n: usize) -> f64 {
    -(n as f64) / 2.0 * (1.0 - explained).max(LEAST_UNEXPLAINED).log10() + 0.0
}

/// One block's columns, with what does not depend on the trait.
pub(super) struct Tester<'a> {
    pub k: usize,
    pub count: usize,
    columns: &'a BlockColumns,
    genotypes: Genotypes<'a>,
    /// The product of each pair of a position's columns, summed over all rows.
    squares: Vec<Small>,
}

/// A block's S at each position, for one pattern of missing rows.
pub(super) struct Spread {
    pub whiteners: Vec<Whitener>,
    /// The columns' products with the pattern's null basis.
    along_null: Matrix,
    squares: Vec<Small>,
}

impl<'a> Tester<'a> {
    pub fn new(columns: &'a BlockColumns, k: usize) -> Tester<'a> {
        let count = columns.values.ncols() / k;
        let column = |a: usize, j: usize| linalg::column(&columns.values, a * count + j);
        let squares = |j| {
            std::array::from_fn(|a| {
                std::array::from_fn(|b| if b <= a && a < k { kernels::dot(column(a, j), column(b, j)) } else { 0.0 })
            })
        };
        Tester {
            k,
            count,
            columns,
            genotypes: Genotypes::new(&columns.values),
            squares: (0..count).map(squares).collect(),
        }
    }

    pub fn column(&self, effect: usize, position: usize) -> &'a [f64] {
        linalg::column(&self.columns.values, effect * self.count + position)
    }

    fn times(&self, y: &Matrix) -> Matrix {
        let mut out = Matrix::zeros(self.k * self.count, y.ncols());
        self.genotypes.times(y.as_slice(), out.as_mut_slice());
        out
    }

    /// The spread for each pattern.
    pub fn spreads(&self, traits: &Traits) -> impl Iterator<Item = Spread> {
        let (k, count, rows) = (self.k, self.count, self.columns.values.nrows());
        let pairs: Vec<(usize, usize)> = (0..k).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
        let masked = |&(a, b): &(usize, usize)| {
            let products: Vec<f64> =
                (0..count).flat_map(|j| self.column(a, j).iter().zip(self.column(b, j)).map(|(a, b)| a * b)).collect();
            let mut sums = Matrix::zeros(count, traits.patterns.len());
            linalg::multiply_into(
                sums.as_mut_slice(),
                Operand::new(&products, rows, count).t(),
                (&traits.masks).into(),
            );
            sums
        };
        let sums: Vec<Matrix> = if traits.patterns.iter().all(|pattern| pattern.n == rows) {
            Vec::new()
        } else {
            pairs.iter().map(masked).collect()
        };
        let along_all = self.times(&traits.nulls);
        traits.patterns.iter().enumerate().map(move |(index, Pattern { null, .. })| {
            let (mut squares, along_null) = (self.squares.clone(), along_all.columns_range(null.clone()).into_owned());
            for (&(a, b), sums) in pairs.iter().zip(&sums) {
                squares.iter_mut().zip(linalg::column(sums, index)).for_each(|(squares, sum)| squares[a][b] = *sum);
            }
            let whitener = |j: usize| {
                let mut s = squares[j];
                for along in along_null.as_slice().chunks(k * count) {
                    pairs.iter().for_each(|&(a, b)| s[a][b] -= along[a * count + j] * along[b * count + j]);
                }
                // A class whose few members all miss this trait is as good as empty.
                let floor = |a: usize| {
                    if squares[j][a][a] < 1e-3 * self.squares[j][a][a].min(1.0) {
                        f64::INFINITY
                    } else {
                        1e-10 * self.squares[j][a][a]
                    }
                };
                Whitener::new(k, &s, std::array::from_fn(floor))
            };
            Spread { whiteners: (0..count).map(whitener).collect(), along_null, squares }
        })
    }

    /// Writes the LODs of a batch of traits. For a plain matrix with gaps, it also writes each test's number of rows.
    fn haley_knott(
        &self,
        traits: &Traits,
        lod: &mut DMatrixViewMut<f64>,
        mut counts: Option<&mut DMatrixViewMut<f64>>,
    ) {
        let products = self.times(&traits.residuals);
        for (index, spread) in self.spreads(traits).enumerate() {
            let pattern = &traits.patterns[index];
            let planes: Vec<f64> = (0..self.k * self.k)
                .flat_map(|entry| spread.whiteners.iter().map(move |w| w.0[entry / self.k][entry % self.k]))
                .collect();
            let members: Vec<usize> =
                (0..traits.pattern_of.len()).filter(|&t| traits.pattern_of[t] == Some(index)).collect();
            for &t in &members {
                write_lods(self.k, &planes, linalg::column(&products, t), pattern.n, lod.column_mut(t).as_mut_slice());
                counts.iter_mut().for_each(|counts| counts.column_mut(t).fill(pattern.n as f64));
            }
            for (j, gaps) in self.columns.gaps.iter().enumerate().filter(|(_, gaps)| !gaps.is_empty()) {
                let gaps: Vec<usize> = gaps.iter().copied().filter(|&i| traits.masks[(i, index)] == 1.0).collect();
                let test = GappedTest::new(traits, pattern, &spread, j, &gaps);
                for &t in &members {
                    lod[(j, t)] = test.as_ref().map_or(0.0, |test| {
                        lod_of(
                            test.explained(products[(j, t)], linalg::column(&traits.residuals, t), &gaps),
                            pattern.n - gaps.len(),
                        )
                    });
                    counts.iter_mut().for_each(|counts| counts[(j, t)] = (pattern.n - gaps.len()) as f64);
                }
            }
        }
    }
}

/// The regression at a column with missing genotypes: the null is refitted without those rows, by downdating.
struct GappedTest {
    /// The gaps' rows of the null basis, in coordinates where it is orthonormal on the other rows.
    null_at_gaps: Matrix,
    along_null: nalgebra::DVector<f64>,
    spread: f64,
}

impl GappedTest {
    fn new(traits: &Traits, pattern: &Pattern, spread: &Spread, position: usize, gaps: &[usize]) -> Option<GappedTest> {
        let q = pattern.null.len();
        let at_gaps = Matrix::from_fn(gaps.len(), q, |i, c| traits.nulls[(gaps[i], pattern.null.start + c)]);
        let change = linalg::invert_upper(
            &Cholesky::of(&(Matrix::identity(q, q) * (1.0 + 1e-13) - at_gaps.tr_mul(&at_gaps))).ok()?.upper(),
        );
        let (along_null, squares) =
            (change.tr_mul(&spread.along_null.row(position).transpose()), spread.squares[position][0][0]);
        let spread = squares - along_null.norm_squared();
        (spread > 1e-9 * squares && has_enough_rows(pattern.n - gaps.len(), q, 1)).then(|| GappedTest {
            null_at_gaps: at_gaps * change,
            along_null,
            spread,
        })
    }

    fn explained(&self, mut product: f64, y: &[f64], gaps: &[usize]) -> f64 {
        let mut total = 1.0 - gaps.iter().map(|&i| y[i] * y[i]).sum::<f64>();
        for (c, along) in self.along_null.iter().enumerate() {
            let share: f64 =
                -linalg::column(&self.null_at_gaps, c).iter().zip(gaps).map(|(q, &i)| q * y[i]).sum::<f64>();
            (product, total) = (product - along * share, total - share * share);
        }
        if total > 1e-10 { product * product / (self.spread * total) } else { 0.0 }
    }
}

/// `planes` holds each entry of the whiteners for all positions, and `u` each effect's products.
#[multiversion(targets = "simd")]
fn write_lods(k: usize, planes: &[f64], u: &[f64], n: usize, out: &mut [f64]) {
    let (count, scale) = (out.len(), -(n as f64) / 2.0 / LN_10);
    let (w, u) = (|a: usize, b: usize| &planes[(a * k + b) * count..][..count], |a: usize| &u[a * count..][..count]);
    let lod = |explained: f64| scale * inline_ln((1.0 - explained).max(LEAST_UNEXPLAINED)) + 0.0;
    match k {
        1 => out.iter_mut().zip(w(0, 0)).zip(u(0)).for_each(|((out, w), u)| *out = lod((w * u).powi(2))),
        2 => {
            let (w00, w10, w11, u0, u1) = (w(0, 0), w(1, 0), w(1, 1), u(0), u(1));
            for j in 0..count {
                out[j] = lod((w00[j] * u0[j]).powi(2) + (w10[j] * u0[j] + w11[j] * u1[j]).powi(2));
            }
        }
        _ => (0..count).for_each(|j| {
            out[j] = lod((0..k).map(|a| (0..=a).map(|b| w(a, b)[j] * u(b)[j]).sum::<f64>().powi(2)).sum())
        }),
    }
}

/// Cuts a matrix into one part for each block of rows and batch of columns.
fn tiles<'m>(matrix: &'m mut Matrix, blocks: &[Block]) -> Vec<Vec<DMatrixViewMut<'m, f64>>> {
    let (height, mut tiles): (usize, Vec<Vec<_>>) = (matrix.nrows(), blocks.iter().map(|_| Vec::new()).collect());
    for batch in matrix.as_mut_slice().chunks_mut((TRAIT_BATCH * height).max(1)) {
        let (width, start) = (batch.len() / height, batch.as_mut_ptr());
        for (block, tiles) in blocks.iter().zip(&mut tiles) {
            let shape = (nalgebra::Dyn(block.span.len()), nalgebra::Dyn(width));
            // SAFETY: the blocks' rows are disjoint and lie within the batch, which stays borrowed for 'm.
            let storage = unsafe {
                nalgebra::ViewStorageMut::from_raw_parts(
                    start.add(block.span.start),
                    shape,
                    (nalgebra::Const::<1>, nalgebra::Dyn(height)),
                )
            };
            tiles.push(nalgebra::Matrix::from_data(storage));
        }
    }
    tiles
}

/// Scans each trait on its own rows. `has_gaps` says that a plain matrix has missing genotypes.
pub fn scan(
    loci: &dyn Loci,
    traits: &Columns,
    covariates: &Columns,
    method: Method,
    has_gaps: bool,
    context: &Context,
) -> Result<Scan> {
    let rows = usable_rows(traits, covariates);
    require!(!rows.is_empty(), "no individual has the trait and every covariate");
    require!(
        traits.par_iter().chain(covariates).with_min_len(64).all(|x| !x.iter().any(|x| x.abs() > 1e100)),
        "a trait or covariate is infinite, or beyond 1e100"
    );
    let blocks = loci.blocks(&rows);
    let (positions, most_effects) = (
        blocks.last().map_or(0, |block| block.span.end),
        blocks.iter().map(|block| block.k).max().unwrap_or(1).min(MOST_EFFECTS),
    );
    let prepare = |null: &Vec<Vec<f64>>| {
        traits.par_chunks(TRAIT_BATCH).map(|batch| Traits::new(batch, &rows, null, most_effects)).collect()
    };
    let prepared: Vec<Vec<Traits>> = null_covariates(loci, covariates, &rows).iter().map(prepare).collect();
    let stores_evidence = method == Method::Em || has_gaps;
    let (mut lod, mut stored) = (
        memory::zeros(positions, traits.len())?,
        memory::zeros(positions, if stores_evidence { traits.len() } else { 0 })?,
    );
    let progress =
        context.task("scanning", blocks.len() * if method == Method::Em { traits.len() } else { prepared[0].len() });

    let run_block = |((index, lods), mut evidences): ((usize, Views), Views)| {
        let (block, columns): (&Block, _) = (&blocks[index], loci.columns(index, &rows, context)?);
        let tester = Tester::new(&columns, block.k);
        let evidences: Vec<Option<DMatrixViewMut<f64>>> =
            if stores_evidence { evidences.drain(..).map(Some).collect() } else { lods.iter().map(|_| None).collect() };
        lods.into_par_iter().zip(evidences).zip(&prepared[usize::from(block.is_x)]).try_for_each(
            |((mut lod, mut evidence), traits)| {
                if method == Method::Em { context.check() } else { progress.tick() }?;
                tester.haley_knott(traits, &mut lod, evidence.as_mut());
                for (t, pattern) in traits.pattern_of.iter().enumerate() {
                    let Some(pattern) = pattern.map(|index| &traits.patterns[index]) else {
                        lod.column_mut(t).fill(f64::NAN);
                        evidence.iter_mut().for_each(|evidence| evidence.column_mut(t).fill(f64::NAN));
                        continue;
                    };
                    let Some(evidence) = &mut evidence else { continue };
                    let mixture = (method == Method::Em)
                        .then(|| progress.tick().and_then(|()| em::scan_block(&tester, traits, t, context)))
                        .transpose()?;
                    let (q, mut line) = (pattern.null.len(), (0, (0.0, 0.0)));
                    for (j, (lod, evidence)) in
                        lod.column_mut(t).iter_mut().zip(evidence.column_mut(t).iter_mut()).enumerate()
                    {
                        let (n, regression) = ((*evidence as usize).max(q + block.k + 3), *lod);
                        line = if line.0 == n { line } else { (n, default_line(n, q, block.k)) };
                        *lod = mixture.as_ref().map_or(regression, |lods| lods[j]);
                        *evidence = line.1.0 * lod.min(regression) + line.1.1;
                    }
                }
                Ok(())
            },
        )
    };
    tiles(&mut lod, &blocks)
        .into_par_iter()
        .enumerate()
        .zip(tiles(&mut stored, &blocks))
        .with_max_len(1)
        .try_for_each(run_block)?;

    let patterns = |is_x: bool| {
        prepared[usize::from(is_x)]
            .iter()
            .flat_map(|batch| batch.pattern_of.iter().map(|index| index.map(|index| &batch.patterns[index])))
    };
    let mut known: Vec<((usize, bool), Vec<_>)> = Vec::new();
    let lines = |block: &Block| {
        if !known.iter().any(|(key, _)| *key == (block.k, block.is_x)) {
            let line = |pattern: Option<&Pattern>| {
                pattern.map_or((f64::NAN, f64::NAN), |pattern| default_line(pattern.n, pattern.null.len(), block.k))
            };
            known.push(((block.k, block.is_x), patterns(block.is_x).map(line).collect()));
        }
        (
            block.clone(),
            known
                .iter()
                .find(|(key, _)| *key == (block.k, block.is_x))
                .map(|(_, lines)| lines.clone())
                .unwrap_or_default(),
        )
    };
    let evidence =
        if stores_evidence { Evidence::Stored(stored) } else { Evidence::Lines(blocks.iter().map(lines).collect()) };
    Ok(Scan {
        lod,
        evidence,
        unusable: patterns(prepared.len() > 1)
            .enumerate()
            .filter(|(_, pattern)| pattern.is_none())
            .map(|(t, _)| t)
            .collect(),
    })
}
