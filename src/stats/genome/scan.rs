//! A genome scan: the LOD and the evidence of each trait at each position.

use super::em;
use super::haley_knott::Tester;
use super::loci::{Block, Loci};
use super::traits::Traits;
use super::whiten::MOST_EFFECTS;
use crate::stats::evidence::{default_line, has_enough_rows};
use crate::stats::linalg::kernels::{self};
use crate::stats::linalg::{self, Columns, Matrix};
use crate::stats::{Context, Result, describe, memory, require};
use nalgebra::DMatrixViewMut;
use rayon::prelude::*;
use std::collections::HashMap;

type Views<'a> = Vec<DMatrixViewMut<'a, f64>>;

const TRAIT_BATCH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    HaleyKnott,
    Em,
}

/// Positions run down the rows of each matrix, and traits across.
pub struct Scan {
    pub lod: Matrix,
    pub evidence: Evidence,
    /// The traits that are constant or have too few rows. Their LODs are NaN.
    pub unusable: Vec<usize>,
}

pub enum Evidence {
    /// For each block and trait, the slope and offset that turn a LOD into log10 of the Bayes factor.
    Lines(Vec<(Block, Vec<(f64, f64)>)>),
    Stored(Matrix),
}

impl Evidence {
    /// log10 of the Bayes factor at each position, given that trait's LODs.
    pub fn of_trait(&self, index: usize, lod: &[f64]) -> Vec<f64> {
        match self {
            Evidence::Stored(all) => linalg::column(all, index).to_vec(),
            Evidence::Lines(blocks) => {
                let mut values = Vec::with_capacity(lod.len());
                blocks.iter().for_each(|(block, lines)| {
                    values.extend(lod[block.span.clone()].iter().map(|lod| lines[index].0 * lod + lines[index].1))
                });
                values
            }
        }
    }
}

/// The individuals that have every covariate and at least one trait.
pub fn usable_rows(traits: &Columns, covariates: &Columns) -> Vec<usize> {
    let is_usable =
        |&row: &usize| covariates.iter().all(|x| !x[row].is_nan()) && traits.iter().any(|y| !y[row].is_nan());
    (0..traits.first().map_or(0, |y| y.len())).filter(is_usable).collect()
}

/// The null's covariates at `rows`: for the autosomes, then for the X if it has groups.
pub(super) fn null_covariates(loci: &dyn Loci, covariates: &Columns, rows: &[usize]) -> Vec<Vec<Vec<f64>>> {
    let own: Vec<Vec<f64>> = covariates.iter().map(|x| describe::take(x, rows)).collect();
    let with_groups =
        loci.blocks(rows).iter().any(|block| block.is_x).then(|| [own.clone(), loci.x_indicators(rows)].concat());
    [own].into_iter().chain(with_groups).collect()
}

/// Cuts a matrix into one part for each block of rows and batch of columns.
fn tiles<'m>(matrix: &'m mut Matrix, blocks: &[Block]) -> Vec<Vec<DMatrixViewMut<'m, f64>>> {
    assert!(
        blocks.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start)
            && blocks.iter().all(|block| block.span.end <= matrix.nrows())
    );
    let (height, mut tiles): (usize, Vec<Vec<_>>) = (matrix.nrows(), blocks.iter().map(|_| Vec::new()).collect());
    for batch in matrix.as_mut_slice().chunks_mut((TRAIT_BATCH * height).max(1)) {
        let (width, start) = (batch.len() / height, batch.as_mut_ptr());
        for (block, tiles) in blocks.iter().zip(&mut tiles) {
            let shape = (nalgebra::Dyn(block.span.len()), nalgebra::Dyn(width));
            // SAFETY: the blocks' rows are disjoint and lie within the batch, which stays borrowed for 'm.
            let storage = unsafe {
                nalgebra::ViewStorageMut::from_raw_parts(
                    start.add(block.span.start),
                    shape,
                    (nalgebra::Const::<1>, nalgebra::Dyn(height)),
                )
            };
            tiles.push(nalgebra::Matrix::from_data(storage));
        }
    }
    tiles
}

/// Scans each trait on its own rows. `has_gaps` says that a plain matrix has missing genotypes.
pub fn scan(
    loci: &dyn Loci,
    traits: &Columns,
    covariates: &Columns,
    method: Method,
    has_gaps: bool,
    context: &Context,
) -> Result<Scan> {
    let rows = usable_rows(traits, covariates);
    require!(!rows.is_empty(), "no individual has the trait and every covariate");
    require!(
        traits.par_iter().chain(covariates).with_min_len(64).all(|x| !x.iter().any(|x| x.abs() > 1e100)),
        "a trait or covariate is infinite, or beyond 1e100"
    );
    // A trait with gaps may need a mask and a basis of the null of its own.
    let with_gaps = traits.par_iter().with_min_len(64).filter(|y| kernels::sum(y).is_nan()).count();
    memory::check_room(rows.len(), traits.len() + with_gaps * (covariates.len() + 2))?;
    let blocks = loci.blocks(&rows);
    let (positions, most_effects) = (
        blocks.last().map_or(0, |block| block.span.end),
        blocks.iter().map(|block| block.k).max().unwrap_or(1).min(MOST_EFFECTS),
    );
    let prepare = |null: &Vec<Vec<f64>>| {
        traits.par_chunks(TRAIT_BATCH).map(|batch| Traits::new(batch, &rows, null, most_effects)).collect()
    };
    let prepared: Vec<Vec<Traits>> = null_covariates(loci, covariates, &rows).iter().map(prepare).collect();
    // On the X, a trait has an effect for each group that has some of its own rows.
    let indicators = loci.x_indicators(&rows);
    let effects = |block: &Block, traits: &Traits, pattern: usize| {
        let members = || indicators.iter().map(|group| kernels::dot(group, linalg::column(&traits.masks, pattern)));
        let has_first = || members().sum::<f64>() < traits.patterns[pattern].n as f64;
        if block.is_x { members().filter(|count| *count > 0.0).count() + usize::from(has_first()) } else { block.k }
    };
    let stores_evidence = method == Method::Em || has_gaps;
    let (mut lod, mut stored) = (
        memory::zeros(positions, traits.len())?,
        memory::zeros(positions, if stores_evidence { traits.len() } else { 0 })?,
    );
    let progress =
        context.task("scanning", blocks.len() * if method == Method::Em { traits.len() } else { prepared[0].len() });

    let run_block = |((index, lods), mut evidences): ((usize, Views), Views)| {
        let (block, columns): (&Block, _) = (&blocks[index], loci.columns(index, &rows, context)?);
        let tester = Tester::new(&columns, block.k);
        let evidences: Vec<Option<DMatrixViewMut<f64>>> =
            if stores_evidence { evidences.drain(..).map(Some).collect() } else { lods.iter().map(|_| None).collect() };
        lods.into_par_iter().zip(evidences).zip(&prepared[usize::from(block.is_x)]).try_for_each(
            |((mut lod, mut evidence), traits)| {
                if method == Method::Em { context.check() } else { progress.tick() }?;
                tester.write_lods(traits, &mut lod, evidence.as_mut());
                for (t, pattern) in traits.pattern_of.iter().enumerate() {
                    let Some((index, pattern)) = pattern.map(|index| (index, &traits.patterns[index])) else {
                        lod.column_mut(t).fill(f64::NAN);
                        evidence.iter_mut().for_each(|evidence| evidence.column_mut(t).fill(f64::NAN));
                        continue;
                    };
                    let Some(evidence) = &mut evidence else { continue };
                    let mixture = (method == Method::Em)
                        .then(|| progress.tick().and_then(|()| em::scan_block(&tester, traits, t, context)))
                        .transpose()?;
                    let (q, k) = (pattern.null.len(), effects(block, traits, index));
                    let mut line = (0, (0.0, 0.0));
                    for (j, (lod, evidence)) in
                        lod.column_mut(t).iter_mut().zip(evidence.column_mut(t).iter_mut()).enumerate()
                    {
                        // So far `evidence` holds the test's rows. With too few, the marker counts as one that does not vary.
                        let (n, regression) =
                            (Some(*evidence as usize).filter(|&n| has_enough_rows(n, q, k)).unwrap_or(pattern.n), *lod);
                        line = if line.0 == n { line } else { (n, default_line(n, q, k)) };
                        *lod = mixture.as_ref().map_or(regression, |lods| lods[j]);
                        // EM mistakes skew for a QTL, and selective genotyping inflates regression, so neither counts alone.
                        *evidence = line.1.0 * lod.min(regression) + line.1.1;
                    }
                }
                Ok(())
            },
        )
    };
    tiles(&mut lod, &blocks)
        .into_par_iter()
        .enumerate()
        .zip(tiles(&mut stored, &blocks))
        .with_max_len(1)
        .try_for_each(run_block)?;

    let mut known: HashMap<(usize, bool), Vec<(f64, f64)>> = HashMap::new();
    let lines = |block: &Block| {
        let of_batch = |traits: &Traits| {
            let line = |index: usize| {
                default_line(traits.patterns[index].n, traits.patterns[index].null.len(), effects(block, traits, index))
            };
            traits.pattern_of.iter().map(|index| index.map_or((f64::NAN, f64::NAN), line)).collect::<Vec<_>>()
        };
        let all = || prepared[usize::from(block.is_x)].iter().flat_map(of_batch).collect();
        (block.clone(), known.entry((block.k, block.is_x)).or_insert_with(all).clone())
    };
    let evidence =
        if stores_evidence { Evidence::Stored(stored) } else { Evidence::Lines(blocks.iter().map(lines).collect()) };
    let patterns = prepared[prepared.len() - 1].iter().flat_map(|batch| &batch.pattern_of);
    Ok(Scan {
        lod,
        evidence,
        unusable: patterns.enumerate().filter(|(_, pattern)| pattern.is_none()).map(|(t, _)| t).collect(),
    })
}
