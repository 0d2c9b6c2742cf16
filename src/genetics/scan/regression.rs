//! Regression at each position of a block.
//!
//! It needs only two things at a position: the products u of its columns with the trait's residuals, and their
//! cross-product S once the null is regressed out. Then R² = uᵀS⁻¹u. Both come from matrix products over a block of
//! positions and a batch of traits, also where each trait has its own missing rows.

use super::null::{Cells, LEAST_UNEXPLAINED, Null, lod_of};
use super::products::Genotypes;
use super::traits::{Traits, basis_of};
use super::whiten::{Whitener, entry, pairs, subtract_products};
use crate::error::Result;
use crate::genetics::source::{Block, BlockColumns, Source, Sums};
use crate::models::evidence::has_enough_rows;
use crate::numeric::linalg::kernels;
use crate::numeric::linalg::{self, Cholesky, Columns, Matrix, Operand, small};
use crate::runtime::Context;

use rayon::prelude::*;

pub const TRAIT_BATCH: usize = 256;
/// With more traits and covariates than this, one matrix product is faster than a source's own sums.
const FEW_VECTORS: usize = 12;

/// Independent individuals with Gaussian noise.
pub struct LeastSquaresNull<'a> {
    pub source: &'a dyn Source,
    pub rows: &'a [usize],
    /// `TRAIT_BATCH` traits in each.
    pub batches: Vec<Traits>,
}

impl<'a> LeastSquaresNull<'a> {
    pub fn new(source: &'a dyn Source, block: &Block, traits: &Columns, rows: &'a [usize], null: &[Vec<f64>]) -> Self {
        let prepare = |batch: &Columns| Traits::new(batch, rows, null, |rows| source.effects(block, rows));
        LeastSquaresNull { source, rows, batches: traits.par_chunks(TRAIT_BATCH).map(prepare).collect() }
    }

    /// Tests a block without its columns. None if the source or the traits do not allow that.
    fn test_by_sums(&self, block: &Block, cells: &mut [Cells]) -> Option<()> {
        let [traits] = &self.batches[..] else { return None };
        let [pattern] = &traits.patterns[..] else { return None };
        // The first of the null's columns is the intercept, and the others are at right angles to it.
        let covariates = &traits.null_of(0)[1..];
        let vectors = [&linalg::columns(&traits.residuals), covariates].concat();
        if vectors.len() > FEW_VECTORS || pattern.members.len() < cells.len() {
            return None;
        }
        let Sums { mut squares, mut products } = self.source.sums(block, self.rows, &vectors)?;
        let floors = squares.iter().map(|square| 1e-10 * square).collect();
        linalg::columns(&products)[cells.len()..]
            .iter()
            .for_each(|along| subtract_products(&mut squares, along, along));
        let whitener = Whitener::new(vec![squares], &[floors]);
        for (t, cells) in cells.iter_mut().enumerate() {
            cells.start(pattern.sizes);
            cells.regress(&whitener, linalg::column_mut(&mut products, t), traits.lengths[t], &[]);
        }
        Some(())
    }
}

impl Null for LeastSquaresNull<'_> {
    fn test(&self, block: &Block, cells: &mut [Cells], context: &Context) -> Result<()> {
        if self.test_by_sums(block, cells).is_some() {
            return Ok(());
        }
        let columns = self.source.columns(block, self.rows, context)?;
        let tester = Tester::new(&columns);
        cells.par_chunks_mut(TRAIT_BATCH).zip(&self.batches).try_for_each(|(cells, traits)| {
            context.check()?;
            tester.write_lods(traits, cells);
            Ok(())
        })
    }
}

/// One block's columns, with what does not depend on the trait.
pub struct Tester<'a> {
    columns: &'a BlockColumns,
    genotypes: Genotypes<'a>,
    /// The planes of XᵀX, over all the rows.
    squares: Vec<Vec<f64>>,
}

/// A block's sums of squares and products, over the rows of one pattern.
pub struct Moments {
    /// The planes of XᵀX.
    pub squares: Vec<Vec<f64>>,
    /// XᵀQ, with Q the pattern's basis of the null.
    pub along_null: Matrix,
}

impl Moments {
    /// The planes of S = XᵀX − (XᵀQ)(XᵀQ)ᵀ.
    pub fn residual_squares(&self, effects: usize) -> Vec<Vec<f64>> {
        let mut planes = self.squares.clone();
        for along in linalg::columns(&self.along_null) {
            let by_effect: Vec<&[f64]> = along.chunks(along.len() / effects).collect();
            pairs(effects).for_each(|(a, b)| subtract_products(&mut planes[entry(a, b)], by_effect[a], by_effect[b]));
        }
        planes
    }
}

impl<'a> Tester<'a> {
    pub fn new(columns: &'a BlockColumns) -> Tester<'a> {
        Tester { columns, genotypes: Genotypes::new(&columns.values), squares: columns.squares() }
    }

    /// XᵀY
    pub fn times(&self, y: &Matrix) -> Matrix {
        let mut out = Matrix::zeros(self.columns.values.ncols(), y.ncols());
        self.genotypes.times(y.as_slice(), out.as_mut_slice());
        out
    }

    /// Entry (a, b) of XᵀX at each position, with the rows weighted by each column of `weights` in turn.
    fn weighted_squares(&self, a: usize, b: usize, weights: &Matrix) -> Matrix {
        let positions = self.columns.positions();
        let size = positions * weights.nrows();
        let plane = |effect: usize| &self.columns.values.as_slice()[effect * size..][..size];
        let products: Vec<f64> = plane(a).iter().zip(plane(b)).map(|(a, b)| a * b).collect();
        let mut sums = Matrix::zeros(positions, weights.ncols());
        linalg::multiply_into(
            sums.as_mut_slice(),
            Operand::new(&products, weights.nrows(), positions).t(),
            weights.into(),
        );
        sums
    }

    /// For each pattern in turn.
    pub fn moments(&self, traits: &Traits) -> impl Iterator<Item = Moments> {
        let is_whole = traits.masks.iter().all(|&mask| mask == 1.0);
        let weighted = pairs(if is_whole { 0 } else { self.columns.effects });
        let weighted: Vec<Matrix> = weighted.map(|(a, b)| self.weighted_squares(a, b, &traits.masks)).collect();
        let along_nulls = self.times(&traits.nulls);
        traits.patterns.iter().enumerate().map(move |(index, pattern)| Moments {
            squares: match is_whole {
                true => self.squares.clone(),
                false => weighted.iter().map(|sums| linalg::column(sums, index).to_vec()).collect(),
            },
            along_null: along_nulls.columns_range(pattern.null.clone()).into_owned(),
        })
    }

    pub fn whitener(&self, moments: &Moments) -> Whitener {
        // A class whose few members all miss this trait is as good as empty.
        let floor =
            |(present, all): (&f64, &f64)| if *present < 1e-3 * all.min(1.0) { f64::INFINITY } else { 1e-10 * all };
        let floors =
            |a: usize| moments.squares[entry(a, a)].iter().zip(&self.squares[entry(a, a)]).map(floor).collect();
        let floors: Vec<Vec<f64>> = (0..self.columns.effects).map(floors).collect();
        Whitener::new(moments.residual_squares(self.columns.effects), &floors)
    }

    pub fn write_lods(&self, traits: &Traits, cells: &mut [Cells]) {
        let mut products = Matrix::zeros(self.columns.values.ncols(), traits.residuals.ncols());
        self.genotypes.times_traits(traits.residuals.as_slice(), products.as_mut_slice());
        for (index, moments) in self.moments(traits).enumerate() {
            let pattern = &traits.patterns[index];
            let whitener = self.whitener(&moments);
            let gapped = (0..self.columns.gaps.len()).filter(|&j| !self.columns.gaps[j].is_empty());
            let gapped: Vec<GappedTest> =
                gapped.map(|j| GappedTest::new(self.columns, j, traits, index, &moments)).collect();
            for &t in &pattern.members {
                let products = linalg::column_mut(&mut products, t);
                let residuals = linalg::column(&traits.residuals, t);
                let with_gaps: Vec<[f64; 2]> = gapped.iter().map(|test| test.explained(products, residuals)).collect();
                let cells = &mut cells[t];
                cells.start(pattern.sizes);
                cells.regress(&whitener, products, traits.lengths[t], &self.columns.units);
                for (test, [explained, slope]) in gapped.iter().zip(with_gaps) {
                    let n = pattern.sizes.n - test.gaps.len();
                    cells.lod[test.position] = lod_of(explained, n);
                    cells.rows[test.position] = n as f64;
                    let spread =
                        ((1.0 - explained).max(LEAST_UNEXPLAINED) / (n as f64 - pattern.sizes.q as f64 - 1.0)).sqrt();
                    let slope = if self.columns.effects == 1 { slope * traits.lengths[t] } else { f64::NAN };
                    cells.estimate(test.position, slope * explained.sqrt(), slope.abs() * spread, &self.columns.units);
                    cells.sizes.is_perfect |= 1.0 - explained <= LEAST_UNEXPLAINED;
                }
            }
        }
        let unusable = cells.iter_mut().zip(&traits.pattern_of).filter(|(_, pattern)| pattern.is_none());
        unusable.for_each(|(cells, _)| cells.leave_untested());
    }
}

/// The regression at a position with missing genotypes: the null is refitted without those rows, by downdating.
struct GappedTest {
    position: usize,
    gaps: Vec<usize>,
    /// None where too few rows are left.
    refit: Option<Refit>,
}

/// In coordinates where the null's basis is orthonormal on the rows that are left.
struct Refit {
    null_at_gaps: Matrix,
    /// A column for each effect.
    along_null: Matrix,
    squares: Matrix,
    floors: Vec<f64>,
}

impl GappedTest {
    fn new(columns: &BlockColumns, position: usize, traits: &Traits, pattern: usize, moments: &Moments) -> GappedTest {
        let mut gaps = columns.gaps[position].clone();
        gaps.retain(|&i| traits.masks[(i, pattern)] == 1.0);
        let sizes = traits.patterns[pattern].sizes;
        let null = traits.null_of(pattern);
        let at_gaps = Matrix::from_fn(gaps.len(), sizes.q, |i, c| null[c][gaps[i]]);
        let on_the_rest = Matrix::identity(sizes.q, sizes.q) * (1.0 + 1e-13) - at_gaps.tr_mul(&at_gaps);
        let refit = |factor: Cholesky| {
            let change = linalg::invert_upper(&factor.upper());
            let k = columns.effects;
            let along = Matrix::from_fn(sizes.q, k, |c, a| moments.along_null[(a * columns.positions() + position, c)]);
            let along_null = change.tr_mul(&along);
            let plain = Matrix::from_fn(k, k, |a, b| moments.squares[entry(a.max(b), a.min(b))][position]);
            let floors = plain.diagonal().iter().map(|square| 1e-9 * square).collect();
            Refit {
                null_at_gaps: &at_gaps * change,
                squares: plain - along_null.tr_mul(&along_null),
                along_null,
                floors,
            }
        };
        let has_enough = has_enough_rows(sizes.n - gaps.len(), sizes.q, sizes.k);
        GappedTest { position, refit: Cholesky::of(&on_the_rest).ok().filter(|_| has_enough).map(refit), gaps }
    }

    /// R², from the products of the whole block with the residuals `y`; and the first effect of a perfect fit of its
    /// sign.
    fn explained(&self, products: &[f64], y: &[f64]) -> [f64; 2] {
        let Some(refit) = &self.refit else { return [0.0; 2] };
        let positions = products.len() / refit.floors.len();
        let mut u: Vec<f64> = products.iter().copied().skip(self.position).step_by(positions).collect();
        let mut total = 1.0 - self.gaps.iter().map(|&i| y[i] * y[i]).sum::<f64>();
        for (c, null) in linalg::columns(&refit.null_at_gaps).into_iter().enumerate() {
            // The residuals are at right angles to the null, so their product on the rest is minus that on the gaps.
            let share: f64 = -null.iter().zip(&self.gaps).map(|(q, &i)| q * y[i]).sum::<f64>();
            u.iter_mut().zip(&refit.along_null.row(c)).for_each(|(u, along)| *u -= along * share);
            total -= share * share;
        }
        if total <= 1e-10 {
            return [0.0; 2];
        }
        let explained = small::solve(refit.squares.clone().as_mut_slice(), &refit.floors, &mut u) / total;
        let varies = refit.squares[0] > refit.floors[0];
        [explained, if varies { (total / refit.squares[0]).sqrt().copysign(u[0]) } else { 0.0 }]
    }
}

/// The LOD for adding some columns to a null, given by its orthonormal basis, whose unit residuals are `residuals`.
pub fn lod_of_columns(columns: &Columns, basis: &[Vec<f64>], residuals: &[f64]) -> f64 {
    let whole = basis_of(basis.iter().cloned().chain(columns.iter().map(|column| column.to_vec())));
    lod_of(whole[basis.len()..].iter().map(|unit| kernels::dot(unit, residuals).powi(2)).sum(), residuals.len())
}
