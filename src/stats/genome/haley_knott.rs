//! Haley–Knott regression at each position of a block.
//!
//! It needs only two things at a position: the products u of its columns with the
//! trait's residuals, and their cross-product S once the null is regressed out. Then R² = uᵀS⁻¹u.
//! Both come from matrix products over a block of positions and a batch of traits, also where each
//! trait has its own missing rows.

use super::loci::BlockColumns;
use super::products::Genotypes;
use super::traits::{Pattern, Traits};
use super::whiten::{Small, Whitener};
use crate::stats::evidence::has_enough_rows;
use crate::stats::linalg::kernels::{self, inline_ln};
use crate::stats::linalg::{self, Cholesky, Matrix, Operand};
use multiversion::multiversion;
use nalgebra::DMatrixViewMut;
use std::f64::consts::LN_10;

/// The share of a trait's variation that counts as left by a perfect fit; below it is rounding.
pub(super) const LEAST_UNEXPLAINED: f64 = 1e-13;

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

    /// For each pattern, S = XᵀX − (QᵀX)ᵀ(QᵀX) at each position, over the pattern's rows, with Q its basis of the null.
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
    pub fn write_lods(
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
                lods_from(self.k, &planes, linalg::column(&products, t), pattern.n, lod.column_mut(t).as_mut_slice());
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
fn lods_from(k: usize, planes: &[f64], u: &[f64], n: usize, out: &mut [f64]) {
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
