//! GᵀY, for genotypes G.
//!
//! Linked markers differ in only a few individuals. Where that holds, each marker's products follow
//! from the last one's by adding those few rows of Y, which is exact and far cheaper than a matrix product.
//! Otherwise many traits are left to `Copies` or `Rounded`, if either can take the genotypes.

use super::copies::Copies;
use super::rounded::Rounded;
use crate::numeric::linalg::kernels::LANES;
use crate::numeric::linalg::{self, Matrix, Operand};
use multiversion::multiversion;
use std::sync::OnceLock;

/// A row added costs about this many multiplications inside a matrix product.
const COST_OF_A_CHANGE: usize = 12;
/// With fewer columns of Y, finding the `Copies` costs more than they save.
const MANY_TRAITS: usize = 64;

pub struct Genotypes<'a> {
    values: &'a Matrix,
    changes: Option<Changes>,
    copies: OnceLock<Option<Copies>>,
    rounded: OnceLock<Option<Rounded>>,
}

/// Columns, each as its differences from the one before.
pub struct Changes {
    rows: usize,
    /// Each row that differs from the column before, and by how much.
    entries: Vec<(u32, f64)>,
    /// Where each column's entries end.
    ends: Vec<usize>,
}

impl Changes {
    /// None if there are too many for this to pay.
    pub fn of(values: &Matrix) -> Option<Changes> {
        let mut changes = Changes { rows: values.nrows(), entries: Vec::new(), ends: Vec::new() };
        let zeros = vec![0.0; values.nrows()];
        let mut before = &zeros[..];
        for (j, column) in linalg::columns(values).into_iter().enumerate() {
            let runs = column.chunks(LANES).zip(before.chunks(LANES)).enumerate();
            for (run, (now, then)) in runs.filter(|(_, (now, then))| now != then) {
                let differing = now.iter().zip(then).enumerate().filter(|(_, (now, then))| now != then);
                changes.entries.extend(differing.map(|(i, (now, then))| ((run * LANES + i) as u32, now - then)));
            }
            changes.ends.push(changes.entries.len());
            if changes.entries.len() * COST_OF_A_CHANGE > values.nrows() * (j + 48) {
                return None;
            }
            before = column;
        }
        Some(changes)
    }

    /// Writes GᵀY to `out`, by column.
    pub fn times(&self, y: &[f64], out: &mut [f64]) {
        let mut by_row = vec![[0.0; LANES]; self.rows];
        for (y, out) in y.chunks(LANES * self.rows).zip(out.chunks_mut(LANES * self.ends.len())) {
            transpose(y, &mut by_row);
            accumulate(self, &by_row, y.len() / self.rows, out);
        }
    }
}

impl<'a> Genotypes<'a> {
    pub fn new(values: &'a Matrix) -> Genotypes<'a> {
        Genotypes { values, changes: Changes::of(values), copies: OnceLock::new(), rounded: OnceLock::new() }
    }

    pub fn are_linked(&self) -> bool {
        self.changes.is_some()
    }

    fn copies(&self, traits: usize) -> Option<&Copies> {
        if traits < MANY_TRAITS { None } else { self.copies.get_or_init(|| Copies::of(self.values)).as_ref() }
    }

    /// Writes GᵀY to `out`, by column.
    pub fn times(&self, y: &[f64], out: &mut [f64]) {
        let rows = self.values.nrows();
        let traits = y.len() / rows;
        if let Some(changes) = &self.changes {
            changes.times(y, out)
        } else if let Some(copies) = self.copies(traits) {
            copies.times::<f64, 8>(y, out)
        } else {
            linalg::multiply_into(out, Operand::from(self.values).t(), Operand::new(y, rows, traits))
        }
    }

    /// The same for traits of unit length. It may lose the last few digits, which a sum of squares cannot spare.
    pub fn times_traits(&self, y: &[f64], out: &mut [f64]) {
        let traits = y.len() / self.values.nrows();
        if traits >= 2 * MANY_TRAITS
            && !self.are_linked()
            && self.copies(traits).is_none()
            && let Some(rounded) = self.rounded.get_or_init(|| Rounded::of(self.values))
        {
            return rounded.times(y, out);
        }
        self.times(y, out)
    }

    /// The same in single precision, where running sums of the changes would drift.
    pub fn roughly_times(&self, y: &[f32], out: &mut [f32]) {
        let (rows, markers) = self.values.shape();
        let traits = y.len() / rows;
        if let Some(copies) = self.copies(traits) {
            return copies.times::<f32, 16>(y, out);
        }
        let rough: Vec<f32> = self.values.as_slice().iter().map(|&x| x as f32).collect();
        linalg::multiply_into(out, Operand::new(&rough, rows, markers).t(), Operand::new(y, rows, traits));
    }
}

/// Spare lanes repeat a column, so that each row is written whole.
#[multiversion(targets = "simd")]
fn transpose(y: &[f64], by_row: &mut [[f64; LANES]]) {
    let rows = by_row.len();
    let columns: [&[f64]; LANES] = std::array::from_fn(|lane| &y[lane * rows % y.len()..][..rows]);
    for i in 0..rows {
        for lane in 0..LANES {
            by_row[i][lane] = columns[lane][i];
        }
    }
}

#[multiversion(targets = "simd")]
fn accumulate(changes: &Changes, y: &[[f64; LANES]], width: usize, out: &mut [f64]) {
    let markers = changes.ends.len();
    let mut totals = [0.0; LANES];
    let mut start = 0;
    let mut tile = [[0.0; LANES]; 64];
    for (piece, ends) in changes.ends.chunks(tile.len()).enumerate() {
        for (saved, &end) in tile.iter_mut().zip(ends) {
            for &(row, change) in &changes.entries[start..end] {
                linalg::kernels::inline_add_scaled(&mut totals, change, &y[row as usize]);
            }
            *saved = totals;
            start = end;
        }
        for lane in 0..width.min(LANES) {
            let target = &mut out[lane * markers + piece * tile.len()..][..ends.len()];
            target.iter_mut().zip(&tile).for_each(|(out, saved)| *out = saved[lane]);
        }
    }
}
