//! The subset of each size with the least RSS.
//!
//! A candidate is a group of columns that enters whole. Each function takes the columns, compressed
//! or not, with the response last, and first regresses out the `forced` leading ones.

use super::least_squares::DEPENDENT;
use crate::stats::describe::argmax;
use crate::stats::linalg::kernels::{self, inline_add_scaled, inline_dot};
use crate::stats::linalg::{self, Matrix, qr};
use crate::stats::{Context, Error, Result};
use multiversion::multiversion;
use rayon::prelude::*;
use std::ops::Range;

/// The exact search stops after this many multiplications: some tens of seconds.
const BUDGET: f64 = 5e10;
const MOST_COLUMNS: usize = 300;

/// For each size from 1, the chosen candidates.
pub type Subsets = Vec<Vec<usize>>;

/// An orthonormal basis for the group's columns, leaving out those with nothing new.
fn basis(work: &Matrix, group: &Range<usize>, lengths: &[f64]) -> Vec<Vec<f64>> {
    let mut units: Vec<Vec<f64>> = Vec::new();
    for j in group.clone() {
        let mut unit = linalg::column(work, j).to_vec();
        if linalg::orthonormalise(&mut unit, units.iter().map(Vec::as_slice), DEPENDENT * lengths[j]) > 0.0 {
            units.push(unit);
        }
    }
    units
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
    let (mut chosen, mut subsets) = (Vec::new(), Vec::new());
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

/// A model, and the candidates that may still be dropped from it.
///
/// Let wⱼ be row j of R⁻¹, and z = Qᵀy. Dropping a set of columns raises the RSS by the squared
/// length of z's projection on their w's. So once the dropped w's are projected out of the others,
/// each candidate's cost is a dot product, which both orders the search and bounds it.
#[derive(Clone, Default)]
struct Node {
    /// Each free candidate's cost, its number, and where its orthonormal rows start. The dearest is first.
    free: Vec<(f64, usize, usize)>,
    rows: Vec<f64>,
}

struct Search<'a> {
    widths: Vec<usize>,
    z: Vec<f64>,
    /// The least RSS found for each size, and its candidates.
    best: Vec<(f64, Vec<usize>)>,
    work: f64,
    context: &'a Context,
}

/// Fills `child` with the `kept` candidates of a node, once the rows `dropped` are projected out of them.
#[multiversion(targets = "simd")]
fn descend(kept: &[(f64, usize, usize)], rows: &[f64], dropped: &[f64], widths: &[usize], z: &[f64], child: &mut Node) {
    let length = z.len();
    child.free.clear();
    child.rows.clear();
    for &(_, candidate, from) in kept {
        let (start, mut cost) = (child.rows.len(), 0.0);
        child.rows.extend_from_slice(&rows[from..from + widths[candidate] * length]);
        for i in 0..widths[candidate] {
            let (earlier, row) = child.rows[start..start + (i + 1) * length].split_at_mut(i * length);
            for unit in dropped.chunks_exact(length).chain(earlier.chunks_exact(length)) {
                inline_add_scaled(row, -inline_dot(row, unit), unit);
            }
            let scale = 1.0 / inline_dot(row, row).sqrt();
            cost += (scale * inline_dot(row, z)).powi(2);
            row.iter_mut().for_each(|x| *x *= scale);
        }
        child.free.push((cost, candidate, start));
    }
    child.free.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
}

impl Search<'_> {
    /// Tries every subset of the node's model that keeps `fixed` and has at most `largest` candidates.
    /// Child j drops the j-th free candidate and fixes the dearer ones, so the largest subtrees have the highest bounds.
    fn visit(&mut self, levels: &mut [Node], rss: f64, fixed: &mut Vec<usize>, largest: usize) -> Result<()> {
        self.context.check()?;
        if self.work > BUDGET {
            return Err(too_long());
        }
        let Some((node, deeper)) = levels.split_first_mut() else { return Ok(()) };
        let (held, free) = (fixed.len(), node.free.len());
        let size = held + free - 1;
        fixed.extend(node.free.iter().map(|&(_, candidate, _)| candidate));
        for j in (0..free).rev() {
            fixed.truncate(held + j);
            let (cost, dropped, from) = node.free[j];
            let (bound, kept) = (rss + cost, &node.free[j + 1..]);
            if size <= largest && bound < self.best[size].0 {
                self.best[size] =
                    (bound, fixed.iter().copied().chain(kept.iter().map(|&(_, candidate, _)| candidate)).collect());
            }
            let hopeful =
                ((held + j).max(1)..size.min(largest + 1)).rev().find(|&smaller| bound < self.best[smaller].0);
            if let Some(largest) = hopeful {
                let dropped = &node.rows[from..from + self.widths[dropped] * self.z.len()];
                descend(kept, &node.rows, dropped, &self.widths, &self.z, &mut deeper[0]);
                self.work += (deeper[0].rows.len() * (3 + 2 * dropped.len() / self.z.len())) as f64;
                self.visit(deeper, bound, fixed, largest)?;
            }
        }
        Ok(())
    }
}

fn too_long() -> Error {
    Error::TooLarge(
        "an exact search of these subsets is past its budget; use method = \"forward\", or a smaller max".into(),
    )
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

    let largest = greedy.len();
    let rss_of = |subset: &[usize]| {
        let columns: Vec<usize> = subset.iter().flat_map(|&g| groups[g].clone()).map(|j| j - forced).collect();
        super::least_squares::solve(&r, &columns).rss
    };
    let best = [Vec::new()].into_iter().chain(greedy).map(|subset| (rss_of(&subset) * (1.0 - 1e-12), subset)).collect();
    let mut search = Search { widths: groups.iter().map(Range::len).collect(), z, best, work: 0.0, context };
    let all: Vec<(f64, usize, usize)> =
        groups.iter().enumerate().map(|(g, group)| (0.0, g, (group.start - forced) * padded)).collect();
    let mut levels = vec![Node::default(); groups.len() + 1];
    descend(&all, rows.as_slice(), &[], &search.widths, &search.z, &mut levels[0]);
    search.visit(&mut levels, r[(count, count)].powi(2), &mut Vec::new(), largest)?;
    Ok(search.best.into_iter().skip(1).map(|(_, subset)| subset).collect())
}
