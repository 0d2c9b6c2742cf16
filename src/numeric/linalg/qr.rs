//! Compresses a tall matrix A to the triangle R with RᵀR = AᵀA, without forming AᵀA.
//!
//! Rows arrive in blocks that fit in cache, and Householder reflections fold each block into R.
//! That is as accurate as a QR of the whole, and reads the data once.

use super::grouped::{Group, Grouped};
use super::kernels::{LANES, add_lanes};
use super::{Columns, Matrix};
use crate::numeric::describe::take;
use crate::runtime::{Context, Result, memory};
use multiversion::multiversion;
use rayon::prelude::*;
use std::array::{from_fn, from_ref};
use std::ops::Range;

pub const HEIGHT: usize = 128;
/// The reflections that are applied in one pass.
const PANEL: usize = 4;

/// One column's rows within a block.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Strip(pub [f64; HEIGHT]);

/// R for the rows that `fill` writes, with the sum of what it returns.
/// `fill` is given a range of rows and must set that many leading entries of each strip.
pub fn compress_with(
    rows: usize,
    cols: usize,
    context: &Context,
    fill: impl Fn(Range<usize>, &mut [Strip]) -> f64 + Sync,
) -> Result<(Matrix, f64)> {
    let task_rows = (16 * cols).max(1024).max(rows.div_ceil(if cols > 500 { 4 } else { 32 })).next_multiple_of(HEIGHT);
    memory::check(cols * rows.div_ceil(task_rows).max(2), cols)?;
    let progress = context.task("fitting", rows.div_ceil(HEIGHT));
    let run = |task: usize| {
        let mut upper = Matrix::zeros(cols, cols);
        let mut block = vec![Strip([0.0; HEIGHT]); cols];
        let mut total = 0.0;
        for start in (task * task_rows..rows.min((task + 1) * task_rows)).step_by(HEIGHT) {
            if cols > 200 { progress.tick() } else { context.check() }?;
            let range = start..rows.min(start + HEIGHT);
            total += fill(range.clone(), &mut block);
            block.iter_mut().for_each(|strip| strip.0[range.len()..].fill(0.0));
            fold(upper.as_mut_slice(), &mut block);
        }
        Ok((upper, total))
    };
    let parts: Vec<(Matrix, f64)> =
        (0..rows.div_ceil(task_rows).max(1)).into_par_iter().map(run).collect::<Result<_>>()?;
    let mut parts = parts.into_iter();
    let (mut upper, mut total) = parts.next().unwrap_or_default();
    for (other, sum) in parts {
        total += sum;
        for start in (0..cols).step_by(HEIGHT) {
            context.check()?;
            let strip = |j| Strip(from_fn(|i| if start + i < cols { other[(start + i, j)] } else { 0.0 }));
            fold(upper.as_mut_slice(), &mut (0..cols).map(strip).collect::<Vec<_>>());
        }
    }
    Ok((upper, total))
}

/// A matrix with the columns' cross-products and no more rows than columns; each row is first multiplied by its
/// `scale`.
pub fn compress(columns: &Columns, scale: Option<&[f64]>, context: &Context) -> Result<Matrix> {
    match Grouped::of(columns) {
        Some(grouped) => grouped.compress(scale, context),
        None => compress_dense(columns, scale, context),
    }
}

impl Grouped<'_> {
    /// As `compress` does for dense columns.
    pub fn compress(&self, scale: Option<&[f64]>, context: &Context) -> Result<Matrix> {
        let compress = |group: &Group, context: &Context| {
            let scale = scale.map(|scale| take(scale, &group.rows));
            Ok((compress_dense(&super::slices(&group.columns()), scale.as_deref(), context)?, 0.0))
        };
        Ok(self.compress_with(0, context, compress)?.0)
    }

    /// Joins what `compress` makes of each group, with the sum of what else it returns.
    /// It gives the group's used columns, then `extra` more.
    pub fn compress_with(
        &self,
        extra: usize,
        context: &Context,
        compress: impl Fn(&Group, &Context) -> Result<(Matrix, f64)> + Sync,
    ) -> Result<(Matrix, f64)> {
        let parts = self.groups.par_iter().map(|group| compress(group, &context.part())).collect::<Result<Vec<_>>>()?;
        let mut stacked = memory::zeros(parts.iter().map(|(part, _)| part.nrows()).sum(), self.cols + extra)?;
        let mut top = 0;
        for (group, (part, _)) in self.groups.iter().zip(&parts) {
            for (column, j) in part.column_iter().zip(group.used.iter().copied().chain(self.cols..)) {
                stacked.view_mut((top, j), column.shape()).copy_from(&column);
            }
            top += part.nrows();
        }
        let columns = super::columns(&stacked);
        let fill = |rows, block: &mut [Strip]| {
            load(block, &columns, rows);
            0.0
        };
        Ok((compress_with(top, columns.len(), context, fill)?.0, parts.iter().map(|(_, sum)| sum).sum()))
    }
}

fn compress_dense(columns: &Columns, scale: Option<&[f64]>, context: &Context) -> Result<Matrix> {
    let rows = columns.first().map_or(0, |column| column.len());
    if rows <= columns.len() {
        return Ok(Matrix::from_fn(rows, columns.len(), |i, j| columns[j][i] * scale.map_or(1.0, |scale| scale[i])));
    }
    let fill = |range: Range<usize>, block: &mut [Strip]| {
        load(block, columns, range.clone());
        if let Some(scale) = scale {
            scale_rows(block, &scale[range]);
        }
        0.0
    };
    Ok(compress_with(rows, columns.len(), context, fill)?.0)
}

pub fn load(block: &mut [Strip], columns: &Columns, range: Range<usize>) {
    for (strip, column) in block.iter_mut().zip(columns) {
        strip.0[..range.len()].copy_from_slice(&column[range.clone()]);
    }
}

#[multiversion(targets = "simd")]
pub fn scale_rows(block: &mut [Strip], scale: &[f64]) {
    for strip in block {
        strip.0.iter_mut().zip(scale).for_each(|(x, scale)| *x *= scale);
    }
}

/// The strip's product with each of the others.
#[inline(always)]
fn strip_dots<const N: usize>(strip: &Strip, others: &[Strip; N]) -> [f64; N] {
    let mut wide = [[0.0; 2 * LANES]; N];
    for start in (0..HEIGHT).step_by(2 * LANES) {
        for (wide, other) in wide.iter_mut().zip(others) {
            for i in 0..2 * LANES {
                wide[i] = strip.0[start + i].mul_add(other.0[start + i], wide[i]);
            }
        }
    }
    let mut lanes = [[0.0; LANES]; N];
    for k in 0..N {
        lanes[k] = from_fn(|i| wide[k][i] + wide[k][i + LANES]);
    }
    let lanes = std::hint::black_box(lanes);
    from_fn(|k| add_lanes(lanes[k]))
}

/// I + factor·vvᵀ, where v is `head` in one row of R, and a strip beneath.
#[derive(Clone, Copy, Default)]
struct Reflection {
    head: f64,
    factor: f64,
    /// The strip's products with those of its panel.
    overlaps: [f64; PANEL],
}

impl Reflection {
    /// The one that folds a column's strip into its diagonal entry.
    #[inline(always)]
    fn of(diagonal: &mut f64, strip: &mut Strip) -> Reflection {
        let [below] = strip_dots(strip, from_ref(strip));
        // Repeated reflections shrink a dependent column towards the subnormal numbers, which are slow.
        if below < 1e-280 {
            strip.0.fill(0.0);
            return Reflection::default();
        }
        let length = -(*diagonal * *diagonal + below).sqrt().copysign(*diagonal);
        let head = std::mem::replace(diagonal, length) - length;
        Reflection { head, factor: 1.0 / (length * head), ..Reflection::default() }
    }
}

/// Applies N reflections in turn to a column: to its next N `entries` of R, and to its strip, which is written once.
#[inline(always)]
fn reflect<const N: usize>(reflections: &[Reflection], tails: &[Strip; N], entries: &mut [f64], strip: &mut Strip) {
    let entries = &mut entries[..N];
    let mut steps = strip_dots(strip, tails);
    for k in 0..N {
        let Reflection { head, factor, overlaps } = reflections[k];
        let along = (0..k).fold(head.mul_add(entries[k], steps[k]), |along, i| steps[i].mul_add(overlaps[i], along));
        steps[k] = factor * along;
        entries[k] += steps[k] * head;
    }
    for i in 0..HEIGHT {
        strip.0[i] = (0..N).fold(strip.0[i], |x, k| steps[k].mul_add(tails[k].0[i], x));
    }
}

/// Folds a block into R, a panel of columns at a time.
#[multiversion(targets = "simd")]
fn fold(r: &mut [f64], block: &mut [Strip]) {
    let cols = block.len();
    for first in (0..cols).step_by(PANEL) {
        let end = cols.min(first + PANEL);
        let mut reflections = [Reflection::default(); PANEL];
        for k in first..end {
            let (pivot, rest) = block[k..end].split_first_mut().expect("k is below the end");
            reflections[k - first] = Reflection::of(&mut r[k * cols + k], pivot);
            for (strip, j) in rest.iter_mut().zip(k + 1..) {
                reflect(&reflections[k - first..], from_ref(pivot), &mut r[j * cols + k..], strip);
            }
        }
        let Some((panel, rest @ [_, ..])) = block[first..].split_first_chunk_mut::<PANEL>() else { return };
        for (reflection, strip) in reflections.iter_mut().zip(&*panel).skip(1) {
            reflection.overlaps = strip_dots(strip, panel);
        }
        for (strip, j) in rest.iter_mut().zip(end..) {
            reflect(&reflections, panel, &mut r[j * cols + first..], strip);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition: RᵀR is the cross-product of the scaled rows.
    fn assert_keeps_cross_products(a: &Matrix) {
        let scale: Vec<f64> = (0..a.nrows()).map(|i| 1.0 + (i % 3) as f64).collect();
        let r = compress(&crate::numeric::linalg::columns(a), Some(&scale), &Context::default()).unwrap();
        let scaled = Matrix::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * scale[i]);
        let expected = scaled.transpose() * scaled;
        assert!(r.nrows() <= a.ncols());
        assert!((r.transpose() * r - &expected).norm() < 1e-13 * expected.norm());
    }

    #[test]
    fn dense_columns_of_any_height() {
        for rows in [3, 6, HEIGHT, HEIGHT + 1, 5000] {
            assert_keeps_cross_products(&Matrix::from_fn(rows, 5, |i, j| (((i + 1) * (j + 2)) as f64).sin()));
        }
    }

    #[test]
    fn any_width_with_an_empty_column_and_a_repeated_one() {
        for cols in 1..=3 * PANEL + 1 {
            let entry = |i: usize, j: usize| if j == 2 { 0.0 } else { (((i + 1) * (j % 9 + 2)) as f64).sin() };
            assert_keeps_cross_products(&Matrix::from_fn(300, cols, entry));
        }
    }

    #[test]
    fn a_factor_of_many_levels() {
        let a = Matrix::from_fn(4000, 101, |i, j| if j == 100 { (i as f64).sin() } else { f64::from(i % 100 == j) });
        assert!(Grouped::of(&crate::numeric::linalg::columns(&a)).is_some());
        assert_keeps_cross_products(&a);
    }
}
