//! Branch and bound over subsets, by dropping candidates from the full model.
//!
//! Let wⱼ be row j of R⁻¹, and z = Qᵀy. Dropping a set of columns raises the RSS by the squared
//! length of z's projection on their w's. So once the dropped w's are projected out of the others,
//! each candidate's cost is a dot product, which both orders the search and bounds it.
//! Dropping several costs at least z's projection on any one mix of their w's.

use crate::numeric::linalg::kernels::{LANES, add_lanes};
use crate::runtime::{Context, Error, Result};
use multiversion::multiversion;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// For each size from 1, the chosen candidates.
pub type Subsets = Vec<Vec<usize>>;

/// The search stops after this many multiplications: some tens of seconds.
const BUDGET: u64 = 50_000_000_000;

/// Subtrees this near the root are shared between threads.
const SHARED_DEPTH: usize = 3;

type Chunk = [f64; LANES];

#[derive(Clone, Copy)]
struct Candidate {
    cost: f64,
    /// The least that it can cost to drop this one and all the cheaper ones.
    least_with_the_rest: f64,
    number: u32,
    first_row: u32,
}

/// A model, and the candidates that may still be dropped from it, the dearest first.
#[derive(Clone, Default)]
struct Node {
    free: Vec<Candidate>,
    /// One candidate's rows are at right angles to each other.
    rows: Vec<Chunk>,
    measures: Vec<Measure>,
    /// Scratch space for a mix of rows.
    mix: Vec<Chunk>,
}

/// What is known of a row w: 1/(w·w), and w·z.
#[derive(Clone, Copy, Default)]
struct Measure {
    inverse_square: f64,
    along_z: f64,
}

struct Search<'a> {
    widths: Vec<usize>,
    /// The chunks in a row.
    length: usize,
    /// The least RSS found for each size, as bits, and its candidates.
    bounds: Vec<AtomicU64>,
    best: Mutex<Vec<(f64, Vec<usize>)>>,
    work: AtomicU64,
    context: &'a Context,
}

/// One thread's place in the tree.
struct Walk {
    fixed: Vec<usize>,
    spare: Vec<Node>,
    work: u64,
}

#[inline(always)]
fn dot(a: &[Chunk], b: &[Chunk]) -> f64 {
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|i| a[i].mul_add(b[i], lanes[i]));
    }
    add_lanes(std::hint::black_box(lanes))
}

#[inline(always)]
fn subtracted(row: &Chunk, factor: f64, other: &Chunk) -> Chunk {
    std::array::from_fn(|i| (-factor).mul_add(other[i], row[i]))
}

/// Takes from the row its part along the other, and gives what that takes from its product with z.
#[inline(always)]
fn project_out(row: &mut [Chunk], other: &[Chunk], measure: Measure) -> f64 {
    let factor = dot(row, other) * measure.inverse_square;
    row.iter_mut().zip(other).for_each(|(row, other)| *row = subtracted(row, factor, other));
    factor * measure.along_z
}

/// Fills `child` with the `kept` candidates of a node, once the rows that are `gone` are projected out of them.
#[multiversion(targets = "simd")]
fn descend(node: &Node, kept: &[Candidate], gone: Range<usize>, search: &Search, child: &mut Node) {
    let length = search.length;
    let row_of = |i: usize| &node.rows[i * length..][..length];
    child.free.clear();
    child.rows.resize(node.rows.len(), [0.0; LANES]);
    child.measures.resize(node.measures.len(), Measure::default());
    // The first projection also makes the copy. Separate passes let the processor overlap the rows.
    let first = row_of(gone.start);
    let measure = if gone.is_empty() { Measure::default() } else { node.measures[gone.start] };
    for &candidate in kept {
        for i in search.rows_of(candidate) {
            let row = &mut child.rows[i * length..][..length];
            let factor = dot(row_of(i), first) * measure.inverse_square;
            for ((new, old), first) in row.iter_mut().zip(row_of(i)).zip(first) {
                *new = subtracted(old, factor, first);
            }
            child.measures[i].along_z = node.measures[i].along_z - factor * measure.along_z;
            for (other, &measure) in gone.clone().zip(&node.measures[gone.clone()]).skip(1) {
                child.measures[i].along_z -= project_out(row, row_of(other), measure);
            }
        }
    }
    for &candidate in kept {
        let mut cost = 0.0;
        for i in search.rows_of(candidate) {
            let (earlier, row) = child.rows[..(i + 1) * length].split_at_mut(i * length);
            for other in candidate.first_row as usize..i {
                child.measures[i].along_z -=
                    project_out(row, &earlier[other * length..][..length], child.measures[other]);
            }
            child.measures[i].inverse_square = 1.0 / dot(row, row);
            cost += child.measures[i].along_z.powi(2) * child.measures[i].inverse_square;
        }
        child.free.push(Candidate { cost, ..candidate });
    }
    // The parent's order is nearly right, which suits insertion.
    for next in 1..child.free.len() {
        let moved = child.free[next];
        let mut at = next;
        while at > 0 && child.free[at - 1].cost < moved.cost {
            child.free[at] = child.free[at - 1];
            at -= 1;
        }
        child.free[at] = moved;
    }
    bound_the_tails(child, search);
}

/// The mix is the sum of z's projections on each row. Its product with z is then the sum of the costs.
#[inline(always)]
fn bound_the_tails(node: &mut Node, search: &Search) {
    node.mix.clear();
    node.mix.resize(search.length, [0.0; LANES]);
    let mut costs = 0.0;
    for candidate in node.free.iter_mut().rev() {
        for i in search.rows_of(*candidate) {
            let factor = node.measures[i].along_z * node.measures[i].inverse_square;
            let row = &node.rows[i * search.length..];
            node.mix.iter_mut().zip(row).for_each(|(mix, row)| *mix = subtracted(mix, -factor, row));
        }
        costs += candidate.cost;
        let square = dot(&node.mix, &node.mix).max(f64::MIN_POSITIVE);
        // The margin keeps rounding from cutting off a tie.
        candidate.least_with_the_rest = 0.999 * costs * (costs / square);
    }
}

impl Search<'_> {
    #[inline(always)]
    fn rows_of(&self, candidate: Candidate) -> Range<usize> {
        let first = candidate.first_row as usize;
        first..first + self.widths[candidate.number as usize]
    }

    fn could_win(&self, size: usize, rss: f64) -> bool {
        rss <= f64::from_bits(self.bounds[size].load(Relaxed))
    }

    /// Ties go to the first subset in order, so that timing does not decide them.
    fn offer(&self, rss: f64, mut subset: Vec<usize>) {
        subset.sort_unstable();
        let mut best = self.best.lock().expect("no thread panics");
        let size = subset.len();
        if (rss, &subset) < (best[size].0, &best[size].1) {
            self.bounds[size].store(rss.to_bits(), Relaxed);
            best[size] = (rss, subset);
        }
    }

    /// Tries every subset of the node's model that keeps the walk's fixed candidates and has at most `largest`.
    fn visit(&self, node: &Node, rss: f64, walk: &mut Walk, largest: usize, depth: usize) -> Result<()> {
        if depth >= SHARED_DEPTH {
            return (0..node.free.len()).rev().try_for_each(|j| self.try_dropping(node, j, rss, walk, largest, depth));
        }
        (0..node.free.len()).into_par_iter().rev().with_max_len(1).try_for_each(|j| {
            let mut own = Walk { fixed: walk.fixed.clone(), spare: Vec::new(), work: 0 };
            self.try_dropping(node, j, rss, &mut own, largest, depth)?;
            self.account(&mut own)
        })
    }

    /// Child j drops the j-th free candidate and fixes the dearer ones, so the largest subtrees have the highest
    /// bounds.
    #[inline(always)]
    fn try_dropping(&self, node: &Node, j: usize, rss: f64, walk: &mut Walk, most: usize, depth: usize) -> Result<()> {
        let held = walk.fixed.len();
        let bound = rss + node.free[j].cost;
        let kept = &node.free[j + 1..];
        let size = held + node.free.len() - 1;
        let number = |candidate: &Candidate| candidate.number as usize;
        if size <= most && self.could_win(size, bound) {
            self.offer(
                bound,
                walk.fixed.iter().copied().chain(node.free[..j].iter().chain(kept).map(number)).collect(),
            );
        }
        // Most of the tree is there only to reach each child's smallest subset, which has a bound of its own.
        let smallest = held + j;
        let is_hopeless = !self.could_win(smallest.min(most), rss + node.free[j].least_with_the_rest);
        let sizes = (smallest + usize::from(is_hopeless)).max(1)..size.min(most + 1);
        let Some(largest) = sizes.rev().find(|&smaller| self.could_win(smaller, bound)) else { return Ok(()) };
        let mut child = walk.spare.pop().unwrap_or_default();
        descend(node, kept, self.rows_of(node.free[j]), self, &mut child);
        let rows: usize = kept.iter().map(|candidate| self.widths[number(candidate)]).sum();
        walk.work += (rows * self.length * LANES * (3 + 2 * self.widths[number(&node.free[j])])) as u64;
        if walk.work > 1 << 22 {
            self.account(walk)?;
        }
        walk.fixed.extend(node.free[..j].iter().map(number));
        self.visit(&child, bound, walk, largest, depth + 1)?;
        walk.fixed.truncate(held);
        walk.spare.push(child);
        Ok(())
    }

    fn account(&self, walk: &mut Walk) -> Result<()> {
        self.context.check()?;
        if self.work.fetch_add(std::mem::take(&mut walk.work), Relaxed) > BUDGET { Err(too_long()) } else { Ok(()) }
    }
}

pub fn too_long() -> Error {
    Error::TooLarge(
        "an exact search of these subsets is past its budget; use method = \"forward\", or a smaller max".into(),
    )
}

/// Improves on `best`, a subset of each size from 0 with its RSS. `z` and each of the `rows` fill whole chunks.
pub fn search(
    rows: &[f64],
    z: &[f64],
    widths: Vec<usize>,
    full_rss: f64,
    best: Vec<(f64, Vec<usize>)>,
    context: &Context,
) -> Result<Subsets> {
    let bounds = best.iter().map(|(rss, _)| rss.to_bits().into()).collect();
    let largest = best.len() - 1;
    let candidate = |g: usize| Candidate {
        cost: 0.0,
        least_with_the_rest: 0.0,
        number: g as u32,
        first_row: widths[..g].iter().sum::<usize>() as u32,
    };
    let rows = rows.as_chunks().0;
    let z = z.as_chunks().0;
    let all = Node {
        free: (0..widths.len()).map(candidate).collect(),
        rows: rows.to_vec(),
        measures: rows.chunks(z.len()).map(|row| Measure { inverse_square: 0.0, along_z: dot(row, z) }).collect(),
        mix: Vec::new(),
    };
    let search = Search { widths, length: z.len(), bounds, best: best.into(), work: 0.into(), context };
    let mut root = Node::default();
    descend(&all, &all.free, 0..0, &search, &mut root);
    search.visit(&root, full_rss, &mut Walk { fixed: Vec::new(), spare: Vec::new(), work: 0 }, largest, 0)?;
    Ok(search.best.into_inner().expect("no thread panics").into_iter().skip(1).map(|(_, subset)| subset).collect())
}
