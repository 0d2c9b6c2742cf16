//! The greatest LOD in the genome, for shuffled copies of a trait.
//!
//! What is shuffled is the residual from the null (Freedman and Lane), so covariates stay in place.

use super::haley_knott::{Tester, lod_of};
use super::loci::{Block, Loci};
use super::scan::{self, Method};
use super::traits::Traits;
use super::whiten::{MOST_EFFECTS, Whitener};
use crate::stats::describe;
use crate::stats::linalg::{self, Columns, Matrix, Operand, kernels};
use crate::stats::{Context, Result, require};
use multiversion::multiversion;
use rand::seq::SliceRandom;
use rayon::prelude::*;

/// Shuffles are made and scanned at most this many at a time, and fewer where they would hold more values than this.
const ROUND: usize = 2048;
const VALUES_IN_A_ROUND: usize = 1 << 24;
const BATCH: usize = 252;

pub struct Scheme<'a> {
    pub loci: &'a dyn Loci,
    pub covariates: &'a Columns<'a>,
    pub method: Method,
    pub has_gaps: bool,
    /// A label for each individual.
    pub strata: &'a [usize],
}

/// Shuffle number i comes from the context's stream i, so the result does not depend on the threads.
pub fn max_lods(scheme: &Scheme, y: &[f64], count: usize, context: &Context) -> Result<Vec<f64>> {
    let rows = scan::usable_rows(&[y], scheme.covariates);
    let nulls = scan::null_covariates(scheme.loci, scheme.covariates, &rows);
    let observed = Traits::new(&[y], &rows, &nulls[0], 1);
    require!(observed.pattern_of[0].is_some(), "a trait that is constant, or has too few values, cannot be permuted");
    let mut places: Vec<usize> = (0..rows.len()).collect();
    places.sort_by_key(|&i| scheme.strata[rows[i]]);
    let shuffled = |number: usize| {
        let (mut random, mut values) = (context.random(number as u64), vec![f64::NAN; y.len()]);
        for stratum in places.chunk_by(|&a, &b| scheme.strata[rows[a]] == scheme.strata[rows[b]]) {
            let mut own = describe::take(observed.residuals.as_slice(), stratum);
            own.shuffle(&mut random);
            stratum.iter().zip(own).for_each(|(&i, value)| values[rows[i]] = value);
        }
        values
    };
    let (blocks, is_quick) = (scheme.loci.blocks(&rows), scheme.method == Method::HaleyKnott && !scheme.has_gaps);
    let round = (VALUES_IN_A_ROUND / y.len()).clamp(1, if is_quick { ROUND } else { 32 });
    let (progress, mut maxima) =
        (context.task("permuting", count.div_ceil(round) * if is_quick { blocks.len() } else { 1 }), Vec::new());
    for first in (0..count).step_by(round) {
        let copies: Vec<Vec<f64>> = (first..count.min(first + round)).into_par_iter().map(shuffled).collect();
        let copies: Vec<&[f64]> = copies.iter().map(Vec::as_slice).collect();
        if !is_quick {
            progress.tick()?;
            let found =
                scan::scan(scheme.loci, &copies, scheme.covariates, scheme.method, scheme.has_gaps, &context.part())?;
            maxima.extend(linalg::columns(&found.lod).into_iter().map(|lod| describe::range(lod).1.max(0.0)));
            continue;
        }
        let mut batches: Vec<Batch> =
            copies.par_chunks(BATCH).map(|copies| Batch::new(copies, &rows, &nulls)).collect();
        for (group, some) in blocks.chunks(rayon::current_num_threads()).enumerate() {
            let prepare = |(i, block): (usize, &Block)| {
                progress.tick()?;
                Screen::new(
                    scheme.loci,
                    group * rayon::current_num_threads() + i,
                    block,
                    &rows,
                    &batches[0].traits[usize::from(block.is_x)].0,
                    context,
                )
            };
            let screens: Vec<Screen> = some.par_iter().enumerate().map(prepare).collect::<Result<_>>()?;
            batches
                .par_iter_mut()
                .with_max_len(1)
                .for_each(|batch| screens.iter().for_each(|screen| batch.meet(screen)));
        }
        maxima.extend(batches.iter().flat_map(|batch| &batch.best).map(|&explained| lod_of(explained, rows.len())));
    }
    Ok(maxima)
}

/// A block's columns, whitened and in single precision: enough to find the best position, at twice the speed.
struct Screen {
    is_x: bool,
    k: usize,
    exact: Matrix,
    whiteners: Vec<Whitener>,
    rough: Vec<f32>,
}

struct Batch {
    /// The shuffles under each null, in both precisions.
    traits: Vec<(Traits, Vec<f32>)>,
    /// The greatest R² so far, in double precision.
    best: Vec<f64>,
    products: Vec<f32>,
}

impl Screen {
    fn new(
        loci: &dyn Loci,
        index: usize,
        block: &Block,
        rows: &[usize],
        traits: &Traits,
        context: &Context,
    ) -> Result<Screen> {
        let columns = loci.columns(index, rows, context)?;
        let tester = Tester::new(&columns, block.k);
        let whiteners = tester.spreads(traits).next().map(|spread| spread.whiteners).unwrap_or_default();
        let (mut rough, mut mixed) = (Vec::with_capacity(columns.values.len()), vec![0.0; rows.len()]);
        for (a, j) in (0..block.k).flat_map(|a| (0..tester.count).map(move |j| (a, j))) {
            mixed.fill(0.0);
            (0..=a).for_each(|b| kernels::add_scaled(&mut mixed, whiteners[j].0[a][b], tester.column(b, j)));
            let centre = kernels::sum(&mixed) / rows.len() as f64;
            rough.extend(mixed.iter().map(|x| (x - centre) as f32));
        }
        Ok(Screen { is_x: block.is_x, k: block.k, exact: columns.values, whiteners, rough })
    }
}

impl Batch {
    fn new(copies: &Columns, rows: &[usize], nulls: &[Vec<Vec<f64>>]) -> Batch {
        let both = |traits: Traits| {
            let rough = traits.residuals.as_slice().iter().map(|&x| x as f32).collect();
            (traits, rough)
        };
        Batch {
            traits: nulls.iter().map(|null| both(Traits::new(copies, rows, null, 1))).collect(),
            best: vec![0.0; copies.len()],
            products: Vec::new(),
        }
    }

    fn meet(&mut self, screen: &Screen) {
        let ((traits, rough), (rows, width)) = (&self.traits[usize::from(screen.is_x)], screen.exact.shape());
        self.products.resize(width * self.best.len(), 0.0);
        linalg::multiply_into(
            &mut self.products,
            Operand::new(&screen.rough, rows, width).t(),
            Operand::new(rough, rows, self.best.len()),
        );
        let count = width / screen.k;
        for (t, (products, best)) in self.products.chunks_mut(width).zip(&mut self.best).enumerate() {
            // Any position within single precision's error of the best is worked out again.
            let floor = (*best as f32).max(sum_squares(products, count)) * (1.0 - 1e-4);
            for j in (0..count).filter(|&j| products[j] > floor) {
                let product = |a: usize| {
                    if a < screen.k {
                        kernels::dot(linalg::column(&screen.exact, a * count + j), linalg::column(&traits.residuals, t))
                    } else {
                        0.0
                    }
                };
                *best = best.max(screen.whiteners[j].explained(std::array::from_fn::<_, MOST_EFFECTS, _>(product)));
            }
        }
    }
}

/// Replaces the first `count` products by each position's sum of squares, and gives the greatest.
#[multiversion(targets = "simd")]
fn sum_squares(products: &mut [f32], count: usize) -> f32 {
    let (first, others) = products.split_at_mut(count);
    first.iter_mut().for_each(|z| *z *= *z);
    for other in others.chunks(count) {
        first.iter_mut().zip(other).for_each(|(total, z)| *total += z * z);
    }
    // Squares are not negative, so their bits are in the same order, and an integer maximum vectorises.
    f32::from_bits(first.iter().map(|total| total.to_bits()).max().unwrap_or(0))
}
