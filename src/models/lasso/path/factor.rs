//! A Cholesky factor that variables can join and leave in quadratic time.

use crate::numeric::linalg::kernels::inline_dot;
use crate::numeric::linalg::{Cholesky, Matrix};
use crate::runtime::Result;
use multiversion::multiversion;
use std::array::{from_fn, from_ref};

/// The upper triangle R, by row, each from its diagonal on.
#[derive(Default)]
pub struct Factor {
    rows: Vec<Vec<f64>>,
}

impl Factor {
    pub fn of(matrix: &Matrix) -> Result<Factor> {
        Ok(Factor { rows: Cholesky::of(matrix)?.upper_rows() })
    }

    pub fn solve(&self, b: &mut [f64]) {
        forward(&self.rows, &mut [b]);
        backward(&self.rows, b);
    }

    /// Adds variables. Each comes with its products with all those before it, the new ones too, and then with itself.
    /// A pivot is held above `floor`.
    pub fn extend(&mut self, mut products: Vec<Vec<f64>>, floor: f64) {
        let old = self.rows.len();
        forward(&self.rows, &mut products.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>());
        for mut column in products {
            let own = column.pop().unwrap_or_default();
            let (known, fresh) = column.split_at_mut(old);
            fresh.iter_mut().enumerate().for_each(|(i, entry)| {
                *entry -=
                    known.iter().zip(&self.rows).enumerate().map(|(k, (x, row))| x * row[old + i - k]).sum::<f64>()
            });
            forward(&self.rows[old..], &mut [fresh]);
            let pivot = (own - crate::numeric::linalg::kernels::dot(&column, &column)).max(floor).sqrt();
            self.rows.iter_mut().zip(column).for_each(|(row, entry)| row.push(entry));
            self.rows.push(vec![pivot]);
        }
    }

    pub fn remove(&mut self, variable: usize) {
        self.rows[..variable].iter_mut().enumerate().for_each(|(i, row)| _ = row.remove(variable - i));
        let mut spare = self.rows.remove(variable);
        absorb(&mut self.rows[variable..], &mut spare[1..]);
    }
}

/// Solves Rᵀx = b in place, for the start of each of the vectors, reading R once.
#[multiversion(targets = "simd")]
fn forward(rows: &[Vec<f64>], columns: &mut [&mut [f64]]) {
    // Rows that are taken four at a time share one pass over what is left of b.
    let (fours, others) = rows.as_chunks::<4>();

    for (four, first) in fours.iter().zip((0..).step_by(4)) {
        for b in columns.iter_mut() {
            eliminate(four, &mut b[first..rows.len()]);
        }
    }
    for (row, first) in others.iter().zip(4 * fours.len()..) {
        for b in columns.iter_mut() {
            eliminate(from_ref(row), &mut b[first..rows.len()]);
        }
    }
}

/// Solves for the first N unknowns, and takes their share from the rest.
#[inline(always)]
fn eliminate<const N: usize>(rows: &[Vec<f64>; N], b: &mut [f64]) {
    let mut x = [0.0; N];
    for i in 0..N {
        x[i] = (0..i).fold(b[i], |left, k| left - x[k] * rows[k][i - k]) / rows[i][0];
    }
    let (solved, rest) = b.split_at_mut(N);
    solved.copy_from_slice(&x);
    let rows: [&[f64]; N] = from_fn(|k| &rows[k][N - k..][..rest.len()]);
    for j in 0..rest.len() {
        rest[j] = (0..N).fold(rest[j], |left, k| (-x[k]).mul_add(rows[k][j], left));
    }
}

#[multiversion(targets = "simd")]
fn backward(rows: &[Vec<f64>], b: &mut [f64]) {
    for (i, row) in rows.iter().enumerate().rev() {
        b[i] = (b[i] - inline_dot(&row[1..], &b[i + 1..])) / row[0];
    }
}

/// Rotates one more row into a triangle.
#[multiversion(targets = "simd")]
fn absorb(rows: &mut [Vec<f64>], spare: &mut [f64]) {
    for (i, row) in rows.iter_mut().enumerate() {
        let length = (row[0] * row[0] + spare[i] * spare[i]).sqrt();
        let cos = row[0] / length;
        let sin = spare[i] / length;
        for (a, b) in row.iter_mut().zip(&mut spare[i..]) {
            (*a, *b) = (cos.mul_add(*a, sin * *b), cos.mul_add(*b, -sin * *a));
        }
    }
}
