//! The subset of each size with the least RSS.
//!
//! A candidate is a group of columns that enters whole. Each function takes the columns, compressed
//! or not, with the response last, and first regresses out the `forced` leading ones.

use super::branch::{self, Subsets, too_long};
use crate::numeric::describe::argmax;
use crate::numeric::least_squares::DEPENDENT;
use crate::numeric::linalg::{self, Matrix, kernels, qr};
use crate::runtime::{Context, Result};
use rayon::prelude::*;
use std::ops::Range;

const MOST_COLUMNS: usize = 300;

/// An orthonormal basis for the group's columns, leaving out those with nothing new.
fn basis(work: &Matrix, group: &Range<usize>, lengths: &[f64]) -> Vec<Vec<f64>> {
    linalg::orthonormal_basis(group.clone().map(|j| (linalg::column(work, j).to_vec(), DEPENDENT * lengths[j])))
}

fn regress_out(work: &mut Matrix, units: &[Vec<f64>]) {
    let rows = work.nrows();
    let clean = |column: &mut [f64]| units.iter().for_each(|unit| _ = kernels::project_out(column, unit));
    work.as_mut_slice().par_chunks_mut(rows).with_min_len(1 + 50_000 / rows).for_each(clean);
}

/// The columns without the forced ones' share, and their lengths before.
fn residualised(data: &Matrix, forced: usize) -> (Matrix, Vec<f64>) {
    let lengths: Vec<f64> = linalg::columns(data).iter().map(|column| kernels::norm(column)).collect();
    let mut work = data.clone();
    regress_out(&mut work, &basis(data, &(0..forced), &lengths));
    (work, lengths)
}

/// Adds the most useful candidate at each step. It ends early when none has anything new.
pub fn forward(
    data: &Matrix,
    forced: usize,
    groups: &[Range<usize>],
    most: usize,
    context: &Context,
) -> Result<Subsets> {
    let (mut work, lengths) = residualised(data, forced);
    let mut chosen = Vec::new();
    let mut subsets = Vec::new();
    let progress = context.task("selecting", most);
    while chosen.len() < most {
        progress.tick()?;
        let y = linalg::column(&work, work.ncols() - 1);
        let gain = |group| {
            let units = basis(&work, group, &lengths);
            if units.is_empty() { f64::NAN } else { units.iter().map(|unit| kernels::dot(unit, y).powi(2)).sum() }
        };
        let Some(best) = argmax(groups.par_iter().with_min_len(64).map(gain).collect::<Vec<f64>>()) else { break };
        let units = basis(&work, &groups[best], &lengths);
        regress_out(&mut work, &units);
        work.columns_range_mut(groups[best].clone()).fill(0.0);
        chosen.push(best);
        subsets.push(chosen.clone());
    }
    Ok(subsets)
}

/// Branch and bound over all subsets.
pub fn exact(data: &Matrix, forced: usize, groups: &[Range<usize>], most: usize, context: &Context) -> Result<Subsets> {
    let count = data.ncols() - forced - 1;
    let greedy = forward(data, forced, groups, most, context)?;
    if greedy.len() <= 1 {
        return Ok(greedy);
    }
    if count > MOST_COLUMNS {
        return Err(too_long());
    }
    let (work, lengths) = residualised(data, forced);
    let mut scaled = work.remove_columns(0, forced);
    for (mut column, length) in scaled.column_iter_mut().zip(&lengths[forced..]) {
        let left = column.norm();
        column *= if left > DEPENDENT * length { 1.0 / left } else { 0.0 };
    }
    let triangle = |ridge: f64| {
        let stacked =
            Matrix::from_fn(scaled.nrows() + count + 2, count + 1, |i, j| match i.checked_sub(scaled.nrows()) {
                None => scaled[(i, j)],
                Some(extra) => ridge * f64::from(extra == j && j < count),
            });
        qr::compress(&linalg::columns(&stacked), None, context)
    };
    let mut r = triangle(0.0)?;
    if (0..count).any(|j| r[(j, j)].abs() < 1e-9) {
        // A trace of ridge makes dependent columns invertible, and moves each RSS by about 1e-14.
        r = triangle(1e-7)?;
    }
    let padded = count.next_multiple_of(kernels::LANES);
    let rows =
        linalg::invert_upper(&r.view((0, 0), (count, count)).into_owned()).transpose().resize_vertically(padded, 0.0);
    let mut z = linalg::column(&r, count)[..count].to_vec();
    z.resize(padded, 0.0);

    let rss_of = |subset: &[usize]| {
        let columns: Vec<usize> = subset.iter().flat_map(|&g| groups[g].clone()).map(|j| j - forced).collect();
        crate::numeric::least_squares::solve(&r, &columns, context).map(|fit| fit.rss)
    };
    let to_beat = |subset: Vec<usize>| Ok((rss_of(&subset)? * (1.0 - 1e-12), subset));
    let best = [Vec::new()].into_iter().chain(greedy).map(to_beat).collect::<Result<_>>()?;
    let widths = groups.iter().map(Range::len).collect();
    branch::search(rows.as_slice(), &z, widths, r[(count, count)].powi(2), best, context)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::least_squares;
    use crate::numeric::linalg::symmetric::tests::random;

    /// Against fitting every subset. The response is the last column.
    fn assert_finds_the_best(data: &Matrix, groups: &[Range<usize>], most: usize) {
        let context = Context::default();
        let rss = |subset: &[usize]| {
            let columns = Vec::from_iter(subset.iter().flat_map(|&g| groups[g].clone()));
            least_squares::solve(data, &columns, &context).unwrap().rss
        };
        let mut least = vec![f64::INFINITY; groups.len() + 1];
        for members in 1..1u32 << groups.len() {
            let subset = Vec::from_iter((0..groups.len()).filter(|g| members >> g & 1 == 1));
            least[subset.len()] = least[subset.len()].min(rss(&subset));
        }
        for subset in exact(data, 0, groups, most, &context).unwrap() {
            assert!(rss(&subset) <= least[subset.len()] * (1.0 + 1e-9), "{subset:?}");
        }
    }

    #[test]
    fn no_subset_beats_the_one_found() {
        let singles = Vec::from_iter((0..9).map(|j| j..j + 1));
        for seed in 0..24 {
            let mut data = random(14, 10, seed) * (random(10, 10, seed + 100).add_scalar(seed as f64 / 24.0));
            if seed % 3 == 0 {
                data.set_column(4, &(data.column(1) - data.column(7)));
            }
            assert_finds_the_best(&data, &singles, if seed % 2 == 0 { 9 } else { 3 });
            assert_finds_the_best(&data, &[0..2, 2..3, 3..6, 6..7, 7..8, 8..9], 6);
        }
    }
}
