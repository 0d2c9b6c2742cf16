//! Predictors that are centred and scaled on some of their rows, without being copied.

use crate::numeric::describe;
use crate::numeric::linalg::qr::{self, Strip};
use crate::numeric::linalg::{Columns, Matrix};
use crate::runtime::{Context, Result, memory};
use rayon::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Scaling {
    None,
    /// To a variance of 1, dividing by n.
    Population,
    /// To a variance of 1, dividing by n − 1.
    Sample,
}

pub struct Standardised<'a> {
    pub columns: &'a Columns<'a>,
    /// The rows in use, if not all.
    pub rows: Option<&'a [usize]>,
    pub means: Vec<f64>,
    /// What each centred column is multiplied by; 0 for a constant one.
    pub factors: Vec<f64>,
}

/// A column's factor, from its mean and its sum of squares about that. A spread of mere rounding counts as none.
pub fn factor(scaling: Scaling, mean: f64, squares: f64, n: usize) -> f64 {
    match scaling {
        _ if squares <= n as f64 * (4.0 * f64::EPSILON * mean).powi(2) => 0.0,
        Scaling::None => 1.0,
        Scaling::Population => (n as f64 / squares).sqrt(),
        Scaling::Sample => ((n - 1) as f64 / squares).sqrt(),
    }
}

/// A column whose squares would underflow or overflow is measured in units of its largest value.
fn mean_and_factor(column: &[f64], scaling: Scaling) -> (f64, f64) {
    let (mean, squares) = describe::moments(column);
    if (1e-250..1e250).contains(&squares) {
        return (mean, factor(scaling, mean, squares, column.len()));
    }
    let unit = column.iter().fold(1e-290, |largest, x| x.abs().max(largest));
    let (unit_mean, squares) = describe::moments(&column.iter().map(|x| x / unit).collect::<Vec<f64>>());
    let in_units = factor(scaling, unit_mean, squares, column.len());
    (mean, if scaling == Scaling::None { in_units } else { (in_units / unit).min(f64::MAX) })
}

#[multiversion::multiversion(targets = "simd")]
fn centre_and_scale(x: &[f64], mean: f64, factor: f64, out: &mut [f64]) {
    out.iter_mut().zip(x).for_each(|(out, x)| *out = (x - mean) * factor);
}

impl<'a> Standardised<'a> {
    pub fn new(columns: &'a Columns<'a>, rows: Option<&'a [usize]>, scaling: Scaling) -> Standardised<'a> {
        let n = rows.map_or(columns[0].len(), <[usize]>::len);
        let describe = |column: &&[f64]| match rows {
            Some(rows) => mean_and_factor(&describe::take(column, rows), scaling),
            None => mean_and_factor(column, scaling),
        };
        let (means, factors) = columns.par_iter().with_min_len(1 + 50_000 / n).map(describe).unzip();
        Standardised { columns, rows, means, factors }
    }

    /// Columns that need no change.
    pub fn as_they_are(columns: &'a Columns<'a>) -> Standardised<'a> {
        Standardised { columns, rows: None, means: vec![0.0; columns.len()], factors: vec![1.0; columns.len()] }
    }

    pub fn n(&self) -> usize {
        self.rows.map_or(self.columns[0].len(), <[usize]>::len)
    }

    /// Writes part of a column, from its `first` row in use.
    pub fn write(&self, j: usize, first: usize, out: &mut [f64]) {
        let column = self.columns[j];
        let mean = self.means[j];
        let factor = self.factors[j];
        match self.rows {
            Some(rows) => {
                out.iter_mut().zip(&rows[first..]).for_each(|(out, &row)| *out = (column[row] - mean) * factor)
            }
            None => centre_and_scale(&column[first..], mean, factor, out),
        }
    }

    pub fn column(&self, j: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.n()];
        self.write(j, 0, &mut values);
        values
    }

    pub fn matrix(&self) -> Result<Matrix> {
        let mut matrix = memory::zeros(self.n(), self.columns.len())?;
        matrix
            .as_mut_slice()
            .par_chunks_mut(self.n())
            .with_min_len(1 + 50_000 / self.n())
            .enumerate()
            .for_each(|(j, out)| self.write(j, 0, out));
        Ok(matrix)
    }

    /// A triangle with the cross-products of the columns and, after them, of `extra`.
    pub fn compressed(&self, extra: &Columns, context: &Context) -> Result<Matrix> {
        let fill = |rows: std::ops::Range<usize>, block: &mut [Strip]| {
            let (own, others) = block.split_at_mut(self.columns.len());
            own.iter_mut().enumerate().for_each(|(j, strip)| self.write(j, rows.start, &mut strip.0[..rows.len()]));
            qr::load(others, extra, rows);
            0.0
        };
        Ok(qr::compress_with(self.n(), self.columns.len() + extra.len(), context, fill)?.0)
    }

    /// From coefficients of the standardised columns to the columns' own, with the intercept first.
    pub fn in_own_units(&self, coef: &Matrix, intercepts: &[f64]) -> Matrix {
        let mut own = coef.map_with_location(|j, _, value| value * self.factors[j]).insert_row(0, 0.0);
        for (mut column, intercept) in own.column_iter_mut().zip(intercepts) {
            column[0] = intercept - crate::numeric::linalg::kernels::dot(&column.as_slice()[1..], &self.means);
        }
        own
    }
}
