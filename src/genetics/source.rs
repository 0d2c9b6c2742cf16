//! Where a scan gets its columns: the genotypes at each position, a block of positions at a time.

use super::columns::SharedColumns;
use super::positions::Positions;
use super::scan::whiten::{entry, pairs};
use crate::error::{Result, bail};
use crate::numeric::describe;
use crate::numeric::linalg::{self, Columns, Matrix, kernels, symmetric};
use crate::runtime::{Context, memory};
use crate::table::Names;
use rayon::prelude::*;
use std::ops::Range;

const PLAIN_BLOCK_CELLS: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Block {
    /// Its positions, among all the scan's.
    pub span: Range<usize>,
    /// The chromosome of its first position.
    pub chromosome: usize,
    /// Whether the null needs the source's `groups` here, as it does on the X.
    pub needs_groups: bool,
}

pub struct BlockColumns {
    /// Effect a at position j is in column a·positions + j.
    pub values: Matrix,
    pub effects: usize,
    /// For each position of a plain matrix, the rows where it is missing; empty if none is.
    pub gaps: Vec<Vec<usize>>,
    /// For each position of a plain matrix, what its column was divided by; empty for 1.
    pub units: Vec<f64>,
}

/// What a regression needs of a block with one effect.
pub struct Sums {
    /// Each position's sum of squares about its mean.
    pub squares: Vec<f64>,
    /// A row for each position, and a column for each vector.
    pub products: Matrix,
}

/// `rows` are always the individuals in use.
pub trait Source: Send + Sync {
    fn positions(&self) -> &Positions;

    fn individuals(&self) -> usize;

    /// In order, and covering every position.
    fn blocks(&self) -> Vec<Block>;

    /// How many effects each of the block's positions has.
    fn effects(&self, block: &Block, rows: &[usize]) -> usize;

    fn columns(&self, block: &Block, rows: &[usize], context: &Context) -> Result<BlockColumns>;

    /// The products with some vectors that each add up to zero, if they can be had faster than the columns.
    fn sums(&self, _block: &Block, _rows: &[usize], _vectors: &Columns) -> Option<Sums> {
        None
    }

    /// The block's positions that get no LOD. Their columns are zero.
    fn untested(&self, _block: &Block, _rows: &[usize]) -> Vec<usize> {
        Vec::new()
    }

    /// In a panel, the frequency of each marker's allele.
    fn frequencies(&self, _rows: &[usize]) -> Vec<f64> {
        Vec::new()
    }

    /// Whether an individual's values depend on who else is in use, as a missing call's do in a panel.
    fn depends_on_rows(&self) -> bool {
        false
    }

    /// Whether the columns are the shares of founders, whose evidence has a prior of its own.
    fn has_founders(&self) -> bool {
        false
    }

    /// The columns that kinship is made from, for everyone.
    fn shares(&self, block: &Block, context: &Context) -> Result<Matrix>;

    fn share_names(&self, block: &Block) -> Names {
        block.span.clone().map(|position| self.positions().name(position)).collect()
    }

    /// ZZᵀ for the shares of some blocks, but for terms that centring removes.
    fn products(&self, blocks: &[Block], context: &Context) -> Result<Matrix> {
        let mut total = memory::zeros(self.individuals(), self.individuals())?;
        let rounds = blocks.chunks(rayon::current_num_threads());
        let progress = context.task("working out kinship", rounds.len());
        for blocks in rounds {
            progress.tick()?;
            for shares in blocks.par_iter().map(|block| self.shares(block, context)).collect::<Vec<_>>() {
                let shares = shares?;
                symmetric::add_outer(&mut total, 1.0, (&shares).into(), (&shares).into());
            }
        }
        symmetric::mirror(&mut total);
        Ok(total)
    }

    /// An indicator for each of the X's groups after the first.
    fn groups(&self, _rows: &[usize]) -> Vec<Vec<f64>> {
        Vec::new()
    }

    /// Whether the columns are the probabilities of classes, so that a mixture can be fitted.
    fn has_classes(&self) -> bool {
        false
    }

    /// Whether some positions are missing in some rows.
    fn has_gaps(&self) -> bool {
        false
    }

    /// The share of each individual's markers that were typed, where the rest are inferred from those.
    fn typed_shares(&self) -> Option<&[f64]> {
        None
    }
}

/// Each chromosome in blocks of at most `size` positions.
pub fn blocks_along(positions: &Positions, size: usize, needs_groups: impl Fn(usize) -> bool) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (chromosome, whole) in positions.chromosomes.iter().enumerate() {
        let needs_groups = needs_groups(chromosome);
        let block = |start: usize| Block { span: start..whole.end.min(start + size), chromosome, needs_groups };
        blocks.extend(whole.clone().step_by(size).map(block));
    }
    blocks
}

impl BlockColumns {
    pub fn new(values: Matrix, effects: usize) -> BlockColumns {
        BlockColumns { values, effects, gaps: Vec::new(), units: Vec::new() }
    }

    pub fn positions(&self) -> usize {
        self.values.ncols() / self.effects
    }

    pub fn column(&self, effect: usize, position: usize) -> &[f64] {
        linalg::column(&self.values, effect * self.positions() + position)
    }

    pub fn at(&self, position: usize) -> Vec<&[f64]> {
        (0..self.effects).map(|effect| self.column(effect, position)).collect()
    }

    /// For each pair of effects (a, b) with b ≤ a, their product at each position.
    pub fn squares(&self) -> Vec<Vec<f64>> {
        let mut planes = vec![Vec::with_capacity(self.positions()); entry(self.effects, 0)];
        for j in 0..self.positions() {
            pairs(self.effects)
                .for_each(|(a, b)| planes[entry(a, b)].push(kernels::dot(self.column(a, j), self.column(b, j))));
        }
        planes
    }

    /// With each gap at the mean of its column.
    pub fn filled(mut self) -> BlockColumns {
        let rows = self.values.nrows();
        let gaps = std::mem::take(&mut self.gaps);
        for (column, gaps) in self.values.as_mut_slice().chunks_mut(rows).zip(gaps.iter().cycle()) {
            let mean = kernels::sum(column) / (rows - gaps.len()).max(1) as f64;
            gaps.iter().for_each(|&row| column[row] = mean);
        }
        self
    }

    pub fn gaps_at(&self, position: usize) -> &[usize] {
        self.gaps.get(position).map_or(&[], Vec::as_slice)
    }
}

/// A genotype matrix with no map: one effect for each column.
pub struct Plain {
    pub genotypes: SharedColumns,
    positions: Positions,
    has_gaps: bool,
}

impl Plain {
    pub fn new(genotypes: SharedColumns) -> Plain {
        let has_gaps = genotypes.columns().par_iter().with_min_len(256).any(|column| kernels::sum(column).is_nan());
        Plain { positions: Positions::unmapped(genotypes.names("locus")), genotypes, has_gaps }
    }
}

/// A missing genotype becomes 0. A column far from zero is moved there, so that its squares keep their digits.
/// Gives the gaps, and what the column was divided by.
fn condition(column: &mut [f64]) -> Result<(Vec<usize>, f64)> {
    let mean_square = kernels::dot(column, column) / column.len() as f64;
    if (1e-6..16.0).contains(&mean_square) {
        return Ok((Vec::new(), 1.0));
    }
    let (low, high) = describe::range(column);
    if low <= high && !(high - low).is_finite() {
        bail!("a genotype is infinite");
    }
    let gaps = (0..column.len()).filter(|&i| column[i].is_nan()).collect();
    for x in column {
        *x = if x.is_nan() || high == low { 0.0 } else { (*x - low) / (high - low) };
    }
    Ok((gaps, high - low))
}

impl Source for Plain {
    fn positions(&self) -> &Positions {
        &self.positions
    }

    fn blocks(&self) -> Vec<Block> {
        let count = self.positions.len();
        let size = (PLAIN_BLOCK_CELLS / self.individuals().max(1)).clamp(512, 2048);
        let block = |start| Block { span: start..count.min(start + size), chromosome: start, needs_groups: false };
        (0..count).step_by(size).map(block).collect()
    }

    fn effects(&self, _: &Block, _: &[usize]) -> usize {
        1
    }

    fn columns(&self, block: &Block, rows: &[usize], _: &Context) -> Result<BlockColumns> {
        let mut values = Vec::with_capacity(rows.len() * block.span.len());
        let mut changes = Vec::new();
        for column in block.span.clone().map(|j| self.genotypes.column(j)) {
            let start = values.len();
            if rows.len() == column.len() {
                values.extend_from_slice(column);
            } else {
                values.extend(rows.iter().map(|&row| column[row]));
            }
            changes.push(condition(&mut values[start..])?);
        }
        let (gaps, units) = changes.into_iter().unzip();
        Ok(BlockColumns { gaps, units, ..BlockColumns::new(Matrix::from_vec(rows.len(), block.span.len(), values), 1) })
    }

    fn individuals(&self) -> usize {
        self.genotypes.rows()
    }

    fn shares(&self, block: &Block, context: &Context) -> Result<Matrix> {
        let BlockColumns { mut values, units, .. } =
            self.columns(block, &Vec::from_iter(0..self.individuals()), context)?.filled();
        // Its own units weigh each marker, and a column of only gaps has none.
        values.column_iter_mut().zip(units).for_each(|(mut column, unit)| column *= unit.max(0.0));
        Ok(values)
    }

    fn has_gaps(&self) -> bool {
        self.has_gaps
    }
}
