//! The places that a scan tests, as columns of numbers, a block at a time.

use super::chain::{self, Model, Position};
use super::{Chromosome, Cross, Kind, Lineage};
use crate::stats::linalg::{self, Columns, Matrix};
use crate::stats::{Context, Result, describe};
use std::ops::Range;
use std::sync::Arc;

/// A class that no individual has this chance of being in gets no effect: it would be fitted to rounding.
const EMPTY_CLASS: f64 = 0.1;
const PLAIN_BLOCK: usize = 256;

#[derive(Clone, Debug)]
pub struct Block {
    /// Its positions, among all the scan's.
    pub span: Range<usize>,
    /// The effects at each position.
    pub k: usize,
    /// Whether the null has a mean for each of the X's groups.
    pub is_x: bool,
}

pub struct BlockColumns {
    /// Effect c at position j is in column c·positions + j.
    pub values: Matrix,
    /// For each position of a plain matrix, the rows where it is missing; empty if none is.
    pub gaps: Vec<Vec<usize>>,
}

/// `rows` are the individuals in use.
pub trait Loci: Sync {
    fn blocks(&self, rows: &[usize]) -> Vec<Block>;

    fn columns(&self, block: usize, rows: &[usize], context: &Context) -> Result<BlockColumns>;

    /// An indicator for each of the X's groups after the first.
    fn x_indicators(&self, _rows: &[usize]) -> Vec<Vec<f64>> {
        Vec::new()
    }
}

/// A cross, with the positions of each chromosome.
#[derive(Clone)]
pub struct Mapped {
    pub cross: Arc<Cross>,
    pub positions: Vec<Vec<Position>>,
    pub model: Model,
}

/// A genotype matrix: one effect for each column.
pub struct Plain<'a>(pub &'a Columns<'a>);

impl Mapped {
    pub fn new(cross: Arc<Cross>, step: f64, model: Model) -> Result<Mapped> {
        let positions =
            cross.chromosomes.iter().map(|chromosome| chain::grid(&cross, chromosome, step)).collect::<Result<_>>()?;
        Ok(Mapped { cross, positions, model })
    }
}

/// The effects' columns at some positions: on the X of a backcross or F2, one for each group.
pub fn effect_columns(
    cross: &Cross,
    chromosome: &Chromosome,
    positions: &[Position],
    rows: &[usize],
    model: Model,
    context: &Context,
) -> Result<Matrix> {
    let (mut chances, count) =
        (chain::probabilities(cross, chromosome, positions, rows, model, context)?, positions.len());
    let (groups, lineage) = (cross.x_groups(rows), |i: usize| cross.lineages[rows[i]]);
    if chromosome.is_x && cross.kind == Kind::RiSib {
        chances = chances
            .map_with_location(|i, _, chance| if lineage(i) == Lineage::Reverse { 1.0 - chance } else { chance });
    }
    if chromosome.is_x && groups.len() > 1 {
        let within = |i: usize, column: usize| {
            if lineage(i) == groups[column / count] { chances[(i, column % count)] } else { 0.0 }
        };
        let mut split = Matrix::from_fn(rows.len(), groups.len() * count, within);
        for column in 0..split.ncols() {
            let members = || {
                (0..rows.len()).filter(|&i| lineage(i) == groups[column / count]).map(|i| chances[(i, column % count)])
            };
            if members().all(|chance| chance < EMPTY_CLASS) || members().all(|chance| chance > 1.0 - EMPTY_CLASS) {
                split.column_mut(column).fill(0.0);
            }
        }
        return Ok(split);
    }
    for j in 0..count {
        let own: Vec<usize> = (j..chances.ncols()).step_by(count).collect();
        // If the first class is the empty one, the others add up to the intercept, and the last must go instead.
        let lacks_first =
            (0..rows.len()).all(|i| own.iter().map(|&column| chances[(i, column)]).sum::<f64>() > 1.0 - EMPTY_CLASS);
        let (filled, empty): (Vec<usize>, Vec<usize>) = own
            .iter()
            .partition(|&&column| linalg::column(&chances, column).iter().any(|&chance| chance >= EMPTY_CLASS));
        empty
            .iter()
            .chain(filled.last().filter(|_| lacks_first))
            .for_each(|&column| chances.column_mut(column).fill(0.0));
    }
    Ok(chances)
}

impl Loci for Mapped {
    fn blocks(&self, rows: &[usize]) -> Vec<Block> {
        let (groups, mut start) = (self.cross.x_groups(rows).len(), 0);
        let block = |(chromosome, positions): (&Chromosome, &Vec<Position>)| {
            start += positions.len();
            let k = if chromosome.is_x { groups } else { self.cross.kind.states(false) - 1 };
            Block { span: start - positions.len()..start, k, is_x: chromosome.is_x && groups > 1 }
        };
        self.cross.chromosomes.iter().zip(&self.positions).map(block).collect()
    }

    fn columns(&self, block: usize, rows: &[usize], context: &Context) -> Result<BlockColumns> {
        let values = effect_columns(
            &self.cross,
            &self.cross.chromosomes[block],
            &self.positions[block],
            rows,
            self.model,
            context,
        )?;
        Ok(BlockColumns { values, gaps: Vec::new() })
    }

    fn x_indicators(&self, rows: &[usize]) -> Vec<Vec<f64>> {
        let indicator =
            |group: &Lineage| rows.iter().map(|&row| f64::from(self.cross.lineages[row] == *group)).collect();
        self.cross.x_groups(rows).iter().skip(1).map(indicator).collect()
    }
}

impl Loci for Plain<'_> {
    fn blocks(&self, _: &[usize]) -> Vec<Block> {
        (0..self.0.len())
            .step_by(PLAIN_BLOCK)
            .map(|start| Block { span: start..self.0.len().min(start + PLAIN_BLOCK), k: 1, is_x: false })
            .collect()
    }

    /// A missing genotype becomes 0. A column far from zero is moved there, so that its squares keep their digits.
    fn columns(&self, block: usize, rows: &[usize], _: &Context) -> Result<BlockColumns> {
        let sources = &self.0[block * PLAIN_BLOCK..self.0.len().min((block + 1) * PLAIN_BLOCK)];
        let (mut values, mut gaps) = (Vec::with_capacity(rows.len() * sources.len()), vec![Vec::new(); sources.len()]);
        for (source, gaps) in sources.iter().zip(&mut gaps) {
            let start = values.len();
            if rows.len() == source.len() {
                values.extend_from_slice(source)
            } else {
                values.extend(rows.iter().map(|&row| source[row]))
            }
            let column = &mut values[start..];
            if !(1e-6..16.0).contains(&(linalg::kernels::dot(column, column) / rows.len() as f64)) {
                let (low, high) = describe::range(column);
                crate::stats::require!(low > high || (high - low).is_finite(), "a genotype is infinite");
                gaps.extend((0..column.len()).filter(|&i| column[i].is_nan()));
                column
                    .iter_mut()
                    .for_each(|x| *x = if x.is_nan() || high == low { 0.0 } else { (*x - low) / (high - low) });
            }
        }
        gaps.truncate(if gaps.iter().all(Vec::is_empty) { 0 } else { sources.len() });
        Ok(BlockColumns { values: Matrix::from_vec(rows.len(), sources.len(), values), gaps })
    }
}
