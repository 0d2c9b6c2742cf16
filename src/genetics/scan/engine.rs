//! Runs a scan: fits each null model, and hands it its blocks.

use super::logistic::LogisticNull;
use super::mixture::MixtureNull;
use super::model::{Method, Model, Response, is_binary};
use super::null::{Cells, Null, Sizes};
use super::regression::LeastSquaresNull;
use super::related::{RelatedNull, Whitened};
use super::rotated::RotatedNull;
use crate::error::{Result, bail};
use crate::genetics::source::{Block, Source};
use crate::numeric::describe;
use crate::numeric::linalg::{Columns, Matrix, kernels, slices};
use crate::runtime::{Context, Task, memory};
use rayon::prelude::*;
use std::collections::HashMap;

/// Up to this many traits of relatives each get a factorisation of their own. More share the eigenvectors.
const FEW_TRAITS: usize = 2;
/// The nulls of relatives are fitted side by side only while their kinships together hold no more numbers than this.
const KINSHIP_AT_ONCE: usize = 1 << 25;

/// Positions run down the rows of each matrix, and traits across.
pub struct Lods {
    pub lod: Matrix,
    /// Each test's number of rows; no columns unless the source has gaps.
    pub rows: Matrix,
    /// Each effect and its standard error; no columns unless they were asked for.
    pub estimates: [Matrix; 2],
    pub blocks: Vec<Block>,
    /// For each trait, one for each block.
    pub sizes: Vec<Vec<Sizes>>,
}

/// Traits that are fitted together.
struct Group {
    response: Response,
    members: Vec<usize>,
}

/// One block, and where each trait of a group puts its results there.
struct Job<'a> {
    block: &'a Block,
    cells: Vec<Cells<'a>>,
}

/// Least squares masks each trait's missing rows. Other nulls take together only the traits that have the same rows,
/// and a binary trait of relatives is fitted alone.
fn groups(model: &Model, traits: &Columns) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut known: HashMap<(Response, Vec<usize>, Option<usize>), usize> = HashMap::new();
    for (t, y) in traits.iter().enumerate() {
        let response = model.response_of(y);
        let is_masked = response == Response::Gaussian && model.kinship.is_none() && !model.source.depends_on_rows();
        let rows = if is_masked { Vec::new() } else { model.rows_for(&[y]) };
        let alone = (response == Response::Binary && model.kinship.is_some()).then_some(t);
        let index = *known.entry((response, rows, alone)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Group { response, members: Vec::new() });
        }
        groups[index].members.push(t);
    }
    groups
}

fn fit_null<'a>(
    model: &Model,
    source: &'a dyn Source,
    block: &Block,
    response: Response,
    traits: &Columns,
    rows: &'a [usize],
    context: &Context,
) -> Result<Box<dyn Null + 'a>> {
    let covariates = model.null_columns(block, rows);
    if let Some(kinship) = &model.kinship {
        let kinship = kinship.on(rows, model.left_out(block).as_slice(), context)?;
        if traits.len() > FEW_TRAITS {
            return Ok(Box::new(RotatedNull::new(source, traits, rows, &covariates, kinship, context)?));
        }
        let values: Vec<Vec<f64>> = traits.iter().map(|y| describe::take(y, rows)).collect();
        let traits = match response {
            Response::Gaussian => Whitened::measured(&slices(&values), &covariates, kinship, model.h2, context)?,
            Response::Binary => vec![Whitened::binary(&values[0], &covariates, &kinship, model.h2, context)?],
        };
        return Ok(Box::new(RelatedNull { source, rows, traits }));
    }
    let least_squares = || LeastSquaresNull::new(source, block, traits, rows, &covariates);
    Ok(match (response, model.method) {
        (Response::Gaussian, Method::Regression) => Box::new(least_squares()),
        (Response::Gaussian, Method::Mixture) => Box::new(MixtureNull(least_squares())),
        (Response::Binary, method) => Box::new(LogisticNull::new(source, traits, rows, covariates.clone(), method)?),
    })
}

fn check_values(model: &Model, traits: &Columns) -> Result<()> {
    let is_extreme = |x: &[f64]| x.iter().any(|x| x.abs() > 1e100);
    if traits.par_iter().with_min_len(64).any(|y| is_extreme(y)) || model.covariates.iter().any(|x| is_extreme(x)) {
        bail!("a trait or covariate is infinite, or beyond 1e100");
    }
    if model.response == Some(Response::Binary) && !traits.iter().all(|y| is_binary(y)) {
        bail!("in the binomial family a trait must be 0 or 1, or two classes"; "for measurements, leave `family` out");
    }
    if model.rows_for(traits).is_empty() {
        bail!("no individual has the trait and every covariate");
    }
    // A trait with gaps may need a mask and a basis of the null of its own.
    let with_gaps = traits.par_iter().with_min_len(64).filter(|y| kernels::sum(y).is_nan()).count();
    Ok(memory::check_room(traits[0].len(), traits.len() + with_gaps * (model.covariates.len() + 2))?)
}

/// The front of a slice, which keeps the rest. An empty slice gives empty parts.
fn split_front<'a>(values: &mut &'a mut [f64], count: usize) -> &'a mut [f64] {
    values.split_off_mut(..count).unwrap_or_default()
}

impl Lods {
    /// For each trait, its cells at each block.
    fn cells(&mut self) -> Vec<Vec<Cells<'_>>> {
        let mut lod = self.lod.as_mut_slice();
        let mut rows = self.rows.as_mut_slice();
        let [mut effect, mut se] = self.estimates.each_mut().map(|values| values.as_mut_slice());
        let mut by_trait = Vec::new();
        for sizes in &mut self.sizes {
            let mut by_block = Vec::with_capacity(sizes.len());
            for (block, sizes) in self.blocks.iter().zip(sizes) {
                let count = block.span.len();
                let [lod, rows, effect, se] =
                    [&mut lod, &mut rows, &mut effect, &mut se].map(|all| split_front(all, count));
                by_block.push(Cells { lod, rows, effect, se, sizes });
            }
            by_trait.push(by_block);
        }
        by_trait
    }
}

pub fn nulls_at_once(model: &Model) -> usize {
    if model.kinship.is_none() {
        return usize::MAX;
    }
    let n = model.source.individuals();
    let has_room = memory::check_room(n, 4 * n * rayon::current_num_threads()).is_ok();
    if has_room { (KINSHIP_AT_ONCE / (n * n)).max(1) } else { 1 }
}

fn run_group(
    model: &Model,
    response: Response,
    traits: &Columns,
    jobs: &mut [Job],
    progress: &Task,
    context: &Context,
) -> Result<()> {
    let rows = model.rows_for(traits);
    if rows.is_empty() {
        jobs.iter_mut().flat_map(|job| &mut job.cells).for_each(Cells::leave_untested);
        return Ok(());
    }
    let source = model.tested();
    let test = |null: &dyn Null, job: &mut Job| {
        progress.tick()?;
        null.test(job.block, &mut job.cells, context)?;
        let untested = source.untested(job.block, &rows);
        for cells in &mut job.cells {
            untested.iter().for_each(|&j| cells.lod[j] = f64::NAN);
            cells.sizes.has_founders = model.source.has_founders();
        }
        Ok(())
    };
    let run_stage = |stage: &mut &mut [Job]| {
        let null = fit_null(model, &*source, stage[0].block, response, traits, &rows, context)?;
        stage.par_iter_mut().with_max_len(1).try_for_each(|job| test(&*null, job))
    };
    let mut stages: Vec<&mut [Job]> = jobs.chunk_by_mut(|a, b| model.shares_null(a.block, b.block)).collect();

    stages
        .chunks_mut(nulls_at_once(model))
        .try_for_each(|stages| stages.par_iter_mut().with_max_len(1).try_for_each(run_stage))
}

/// Scans each trait on its own rows, at the blocks that are wanted. The others keep a LOD of 0.
pub fn run(model: &Model, traits: &Columns, is_wanted: &dyn Fn(&Block) -> bool, context: &Context) -> Result<Lods> {
    run_keeping(model, traits, is_wanted, false, context)
}

/// As `run`, and with the estimates if it `keeps_estimates`.
pub fn run_keeping(
    model: &Model,
    traits: &Columns,
    is_wanted: &dyn Fn(&Block) -> bool,
    keeps_estimates: bool,
    context: &Context,
) -> Result<Lods> {
    check_values(model, traits)?;
    let is_wanted = |block: &Block| model.covers(block.chromosome) && is_wanted(block);
    let blocks = model.source.blocks();
    let positions = model.source.positions().len();
    let filled = |is_kept: bool, value: f64| memory::filled(positions, if is_kept { traits.len() } else { 0 }, value);
    let mut lods = Lods {
        lod: filled(true, 0.0)?,
        rows: filled(model.source.has_gaps(), 0.0)?,
        estimates: [filled(keeps_estimates, f64::NAN)?, filled(keeps_estimates, f64::NAN)?],
        sizes: vec![vec![Sizes::default(); blocks.len()]; traits.len()],
        blocks: blocks.clone(),
    };

    let groups = groups(model, traits);
    let progress = context.task("scanning", groups.len() * blocks.iter().filter(|block| is_wanted(block)).count());
    let mut cells = lods.cells();
    for group in groups {
        let mut jobs: Vec<Job> = blocks.iter().map(|block| Job { block, cells: Vec::new() }).collect();
        for &t in &group.members {
            jobs.iter_mut().zip(cells[t].drain(..)).for_each(|(job, cells)| job.cells.push(cells));
        }
        jobs.retain(|job| is_wanted(job.block));
        let members = describe::take(traits, &group.members);
        run_group(model, group.response, &members, &mut jobs, &progress, &context.part())?;
    }
    drop(cells);
    Ok(lods)
}
