//! The standardised predictors as 16-bit integers: a quarter of the memory to read, for scores with a known error.

use crate::models::standardise::Standardised;
use crate::numeric::linalg::kernels;
use multiversion::multiversion;
use rayon::prelude::*;

/// Every vector is scaled to this length. No entry then overflows 16 bits, and no sum of products 32.
const LENGTH: f64 = 32_000.0;
/// Columns are padded with zeros to a multiple of this, so that their loops have no remainder.
const CHUNK: usize = 64;
/// With more rows than this, the error would be over 1% of a residual's size.
pub const MOST_ROWS: usize = 100_000;

pub struct Rough {
    values: Vec<i16>,
    rows: usize,
    column_length: f64,
}

#[multiversion(targets = "simd")]
fn round_into(x: &[f64], scale: f64, out: &mut [i16]) {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    out.iter_mut().zip(x).for_each(|(out, x)| *out = (x * scale + ROUNDER).to_bits() as i16);
}

#[multiversion(targets = "simd")]
fn dots(x: &[i16], others: &[(Vec<i16>, f64)], out: &mut [f64]) {
    for (out, (other, unit)) in out.iter_mut().zip(others) {
        let mut total = 0i32;
        for (&a, &b) in x.iter().zip(other) {
            total = total.wrapping_add(i32::from(a) * i32::from(b));
        }
        *out = unit * f64::from(total);
    }
}

impl Rough {
    /// No column of `x` may be longer than `column_length`.
    pub fn new(x: &Standardised, column_length: f64) -> Rough {
        let rows = x.n();
        let stride = rows.next_multiple_of(CHUNK);
        let mut values = vec![0; stride * x.columns.len()];
        let fill = |column: &mut Vec<f64>, (j, out): (usize, &mut [i16])| {
            x.write(j, 0, column);
            round_into(column, LENGTH / column_length, out);
        };
        values.par_chunks_mut(stride).enumerate().with_min_len(256).for_each_init(|| vec![0.0; rows], fill);
        Rough { values, rows, column_length }
    }

    /// The most that a score on these residuals can be off by. Each entry of both vectors is off by at most a half.
    pub fn error(&self, residuals: &[f64]) -> f64 {
        1.01 * (self.rows as f64).sqrt() * self.column_length * kernels::norm(residuals) / LENGTH
    }

    /// The score of each of the `columns` on each of the `residuals`, a predictor after another.
    pub fn scores(&self, columns: &[usize], residuals: &[&[f64]], least_together: usize) -> Vec<f64> {
        let stride = self.rows.next_multiple_of(CHUNK);
        let rounded = |residuals: &&[f64]| {
            let length = kernels::norm(residuals).max(1e-300);
            let mut values = vec![0; stride];
            round_into(residuals, LENGTH / length, &mut values);
            (values, length * self.column_length / (LENGTH * LENGTH))
        };
        let residuals: Vec<(Vec<i16>, f64)> = residuals.iter().map(rounded).collect();
        let mut out = vec![0.0; columns.len() * residuals.len()];
        let parts = out.par_chunks_mut(residuals.len()).zip(columns).with_min_len(least_together);
        parts.for_each(|(out, &j)| dots(&self.values[j * stride..][..stride], &residuals, out));
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::standardise::Scaling;
    use crate::numeric::linalg::{self, symmetric::tests::random};

    #[test]
    fn every_score_is_within_its_stated_error() {
        let mut values = random(77, 30, 1).map(|x| (9.0 * x).exp());
        values[(3, 0)] = 1e9;
        let columns = linalg::columns(&values);
        let x = Standardised::new(&columns, None, Scaling::Population);
        let rough = Rough::new(&x, 77f64.sqrt());
        for residuals in [x.column(0), random(77, 1, 2).as_slice().to_vec(), vec![0.0; 77]] {
            for (j, score) in rough.scores(&Vec::from_iter(0..30), &[&residuals], 1).into_iter().enumerate() {
                assert!((score - kernels::dot(&x.column(j), &residuals)).abs() <= rough.error(&residuals) + 1e-290);
            }
        }
    }
}
