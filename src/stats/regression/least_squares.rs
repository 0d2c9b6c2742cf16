//! Least squares by QR. A column that depends on earlier ones is set aside.

use crate::stats::linalg::{self, Columns, Matrix, Operand, kernels, qr};
use crate::stats::{Context, Result};
use rayon::prelude::*;

/// A column is dependent when less than this share of its length is new. NIST's Filip needs 5e-8 kept.
pub const DEPENDENT: f64 = 1e-11;

#[derive(Clone, Debug)]
pub struct LeastSquares {
    /// One for each column; NaN for those set aside.
    pub coef: Vec<f64>,
    /// The columns that were fitted.
    pub kept: Vec<usize>,
    /// The triangle of the kept columns.
    pub r: Matrix,
    /// Qᵀy: each entry's square is what its column takes off the RSS, given those before it.
    pub effects: Vec<f64>,
    /// Exactly 0 if what is left is only rounding.
    pub rss: f64,
}

/// Minimises Σ (scaleᵢ · (yᵢ − xᵢ·β))².
pub fn fit(x: &Columns, y: &[f64], scale: Option<&[f64]>, context: &Context) -> Result<LeastSquares> {
    let compressed = qr::compress(&[x, &[y]].concat(), scale, context)?;
    Ok(solve(&compressed, &(0..x.len()).collect::<Vec<_>>()))
}

/// Regresses the last column of `compressed` on the chosen ones.
///
/// Each reflection reaches only as far down as its column has entries, so a triangle costs p², not p³.
pub fn solve(compressed: &Matrix, chosen: &[usize]) -> LeastSquares {
    let height = compressed.nrows();
    let mut work: Vec<Vec<f64>> =
        chosen.iter().chain([&(compressed.ncols() - 1)]).map(|&j| linalg::column(compressed, j).to_vec()).collect();
    let lengths: Vec<f64> = work.iter().map(|column| kernels::norm(column)).collect();
    let mut kept = Vec::new();
    for j in 0..chosen.len() {
        let (rank, (done, rest)) = (kept.len(), work.split_at_mut(j + 1));
        let end = done[j].iter().rposition(|&x| x != 0.0).map_or(0, |last| last + 1).max(rank);
        let v = &mut done[j][rank..end];
        let new = kernels::norm(v);
        if new <= DEPENDENT * lengths[j] {
            continue;
        }
        if v.len() > 1 {
            let length = -new.copysign(v[0]);
            v[0] -= length;
            let (factor, v_shared) = (1.0 / (length * v[0]), &*v);
            let reflect = |column: &mut Vec<f64>| {
                let part = &mut column[rank..end];
                kernels::add_scaled(part, factor * kernels::dot(part, v_shared), v_shared);
            };
            rest.par_iter_mut().with_min_len(100_000 / v.len()).for_each(reflect);
            v[0] = length;
        }
        kept.push(j);
    }
    let rank = kept.len();
    let r = Matrix::from_fn(rank, rank, |i, k| if i <= k { work[kept[k]][i] } else { 0.0 });
    let (effects, left) = work[chosen.len()].split_at(rank.min(height));
    let mut solution = nalgebra::DVector::from_column_slice(effects);
    r.solve_upper_triangular_mut(&mut solution);
    let mut coef = vec![f64::NAN; chosen.len()];
    kept.iter().zip(&solution).for_each(|(&j, &value)| coef[j] = value);
    let magnitude = lengths[chosen.len()] + kept.iter().map(|&j| (coef[j] * lengths[j]).abs()).sum::<f64>();
    let rss = if kernels::norm(left) <= 32.0 * f64::EPSILON * magnitude { 0.0 } else { kernels::dot(left, left) };
    LeastSquares { coef, kept, r, effects: effects.to_vec(), rss }
}

impl LeastSquares {
    pub fn rank(&self) -> usize {
        self.kept.len()
    }

    /// How many of the first `columns` were fitted.
    pub fn rank_of_first(&self, columns: usize) -> usize {
        self.kept.partition_point(|&j| j < columns)
    }

    /// The RSS of the model with only the first `columns`.
    pub fn rss_of_first(&self, columns: usize) -> f64 {
        let (inside, outside) = self.effects.split_at(self.rank_of_first(columns));
        let rss = self.rss + kernels::dot(outside, outside);
        if rss.sqrt() <= 64.0 * f64::EPSILON * kernels::norm(inside) { 0.0 } else { rss }
    }

    /// (XᵀX)⁻¹, with NaN for the columns set aside.
    pub fn unscaled_covariance(&self) -> Matrix {
        let inner = linalg::gram(Operand::from(&linalg::invert_upper(&self.r)).t());
        let place = |j: usize| self.kept.binary_search(&j).ok();
        Matrix::from_fn(self.coef.len(), self.coef.len(), |i, j| {
            place(i).zip(place(j)).map_or(f64::NAN, |at| inner[at])
        })
    }

    /// X·R⁻¹ for the given rows: on the fitted ones, an orthonormal basis of the model.
    pub fn whitened(&self, x: &Columns, rows: std::ops::Range<usize>, inverse: &Matrix) -> Matrix {
        let part: Vec<&[f64]> = self.kept.iter().map(|&j| &x[j][rows.clone()]).collect();
        linalg::product(&linalg::from_columns(rows.len(), &part), inverse)
    }

    /// xᵢᵀ(XᵀX)⁻¹xᵢ for each row: the leverage, and the variance of a fitted mean over σ².
    pub fn leverages(&self, x: &Columns, rows: usize) -> Vec<f64> {
        const PIECE: usize = 512;
        let (inverse, mut out) = (linalg::invert_upper(&self.r), vec![0.0; rows]);
        out.par_chunks_mut(PIECE).enumerate().for_each(|(i, part)| {
            for column in linalg::columns(&self.whitened(x, i * PIECE..i * PIECE + part.len(), &inverse)) {
                part.iter_mut().zip(column).for_each(|(total, q)| *total += q * q);
            }
        });
        out
    }
}
