//! Matrix products.

use super::{Columns, Matrix, View, kernels};
use crate::runtime::{Context, Result, memory};
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

/// A matrix, a part of one or its transpose, as one side of a product.
#[derive(Clone, Copy)]
pub struct Operand<'a, T = f64>(pub(super) MatRef<'a, T>);

impl<'a, T> Operand<'a, T> {
    /// `values` holds the columns one after another.
    pub fn new(values: &'a [T], rows: usize, cols: usize) -> Self {
        Operand(MatRef::from_column_major_slice(&values[..rows * cols], rows, cols))
    }

    pub fn t(self) -> Self {
        Operand(self.0.transpose())
    }

    pub fn columns(self, start: usize, count: usize) -> Self {
        Operand(self.0.subcols(start, count))
    }
}

impl<'a> From<&'a Matrix> for Operand<'a> {
    fn from(matrix: &'a Matrix) -> Self {
        Operand::new(matrix.as_slice(), matrix.nrows(), matrix.ncols())
    }
}

impl<'a> From<View<'a>> for Operand<'a> {
    fn from(view: View<'a>) -> Self {
        let rows = view.nrows();
        let cols = view.ncols();
        let stride = view.strides().1;
        // SAFETY: the view borrows these very elements for 'a, with unit row stride and this column stride.
        Operand(unsafe { MatRef::from_raw_parts(view.as_ptr(), rows, cols, 1, stride as isize) })
    }
}

/// faer packs b again and again when the product is tall, which takes up to a quarter of the time. Bands are spared it.
fn multiply<T: faer::traits::RealField>(mut target: MatMut<T>, accum: Accum, a: MatRef<T>, b: MatRef<T>) {
    let (rows, cols) = target.shape();
    let band = if cols >= 64 && 2 * rows >= 3 * cols { 192 } else { rows.max(1) };
    for start in (0..rows).step_by(band) {
        let rows = start..rows.min(start + band);
        let part = target.as_mut().get_mut(rows.clone(), ..);
        faer::linalg::matmul::matmul(part, accum, a.get(rows, ..), b, T::one_impl(), Par::Seq);
    }
}

/// Writes a·b to the start of `out`, by column, on this thread.
pub fn multiply_into<T: faer::traits::RealField>(out: &mut [T], a: Operand<T>, b: Operand<T>) {
    let rows = a.0.nrows();
    let cols = b.0.ncols();
    let target = MatMut::from_column_major_slice_mut(&mut out[..rows * cols], rows, cols);
    multiply(target, Accum::Replace, a.0, b.0);
}

/// a·b, split along its longest side, with a check for cancellation between the pieces.
pub fn try_product(a: Operand, b: Operand, context: &Context) -> Result<Matrix> {
    let rows = a.0.nrows();
    let inner = a.0.ncols();
    let cols = b.0.ncols();
    let mut out = memory::zeros(rows, cols)?;
    let work = rows as f64 * inner as f64 * cols as f64;
    let longest = rows.max(inner).max(cols);
    if work < 2e6 {
        multiply_into(out.as_mut_slice(), a, b);
        return Ok(out);
    }
    let piece = longest.div_ceil((work / 2e9).max(4.0) as usize).next_multiple_of(48);
    let whole = MatMut::from_column_major_slice_mut(out.as_mut_slice(), rows, cols);
    let run = |(target, a, b): (MatMut<f64>, MatRef<f64>, MatRef<f64>)| {
        context.check().map(|()| multiply(target, Accum::Add, a, b))
    };
    let cuts = (0..longest).step_by(piece).map(|start| (start, piece.min(longest - start)));
    if longest == inner && rows * cols < 1 << 18 {
        let part = |(start, count)| {
            let mut part = Matrix::zeros(rows, cols);
            context.check()?;
            multiply_into(part.as_mut_slice(), a.columns(start, count), b.t().columns(start, count).t());
            Ok(part)
        };
        let parts: Vec<Matrix> = cuts.collect::<Vec<_>>().into_par_iter().map(part).collect::<Result<_>>()?;
        return Ok(parts.into_iter().fold(out, |total, part| total + part));
    }
    // Splitting the rows of a·b is splitting the columns of its transpose.
    let (mut rest, a, b) = if cols >= rows { (whole, a, b) } else { (whole.transpose_mut(), b.t(), a.t()) };
    let side = b.0.ncols();
    let piece = (piece * side).div_ceil(longest).next_multiple_of(48);
    let mut pieces = Vec::new();
    for start in (0..side).step_by(piece) {
        let count = piece.min(side - start);
        let (target, tail) = rest.split_at_col_mut(count);
        let part = b.0.subcols(start, count);
        pieces.push(if cols >= rows {
            (target, a.0, part)
        } else {
            (target.transpose_mut(), part.transpose(), a.0.transpose())
        });
        rest = tail;
    }
    pieces.into_par_iter().try_for_each(run)?;
    Ok(out)
}

/// a·b, where the work is too little to need cancelling and the caller has checked the size.
pub fn product<'a>(a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>) -> Matrix {
    try_product(a.into(), b.into(), &Context::default()).expect("the caller checked the size")
}

/// aᵀ·b
pub fn cross<'a>(a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>) -> Matrix {
    product(a.into().t(), b)
}

/// a·b·aᵀ: how a covariance b changes under the map a.
pub fn sandwich<'a>(a: impl Into<Operand<'a>>, b: impl Into<Operand<'a>>, context: &Context) -> Result<Matrix> {
    let a = a.into();
    try_product((&try_product(a, b.into(), context)?).into(), a.t(), context)
}

/// aᵀ·a, computed for one triangle, on this thread.
pub fn gram<'a>(a: impl Into<Operand<'a>>) -> Matrix {
    use faer::linalg::matmul::triangular::{BlockStructure::*, matmul};
    let a = a.into().0;
    let mut out = Matrix::zeros(a.ncols(), a.ncols());
    let target = MatMut::from_column_major_slice_mut(out.as_mut_slice(), a.ncols(), a.ncols());
    matmul(target, TriangularLower, Accum::Replace, a.transpose(), Rectangular, a, Rectangular, 1.0, Par::Seq);
    out.fill_upper_triangle_with_lower_triangle();
    out
}

pub fn transpose(a: View) -> Matrix {
    let mut out = Matrix::zeros(a.ncols(), a.nrows());
    MatMut::from_column_major_slice_mut(out.as_mut_slice(), a.ncols(), a.nrows()).copy_from(Operand::from(a).t().0);
    out
}

/// Σ coef[j] · columns[j], passing over the coefficients that are zero or missing.
pub fn combine(rows: usize, columns: &Columns, coef: &[f64]) -> Vec<f64> {
    const PIECE: usize = 2048;
    let mut out = vec![0.0; rows];
    let fill = |(i, part): (usize, &mut [f64])| {
        for (column, &factor) in columns.iter().zip(coef).filter(|(_, factor)| factor.abs() > 0.0) {
            kernels::add_scaled(part, factor, &column[i * PIECE..]);
        }
    };
    out.par_chunks_mut(PIECE).enumerate().with_min_len(8).for_each(fill);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small whole numbers, so that products are exact in any order.
    fn whole_numbers(rows: usize, cols: usize) -> Matrix {
        Matrix::from_fn(rows, cols, |i, j| ((7 * i + 3 * j + i * j) % 11) as f64 - 5.0)
    }

    fn by_definition(a: &Matrix, b: &Matrix) -> Matrix {
        Matrix::from_fn(a.nrows(), b.ncols(), |i, j| (0..a.ncols()).map(|k| a[(i, k)] * b[(k, j)]).sum())
    }

    #[test]
    fn products_match_the_definition_whichever_side_is_longest() {
        for (rows, inner, cols) in
            [(1, 1, 1), (3000, 40, 30), (400, 20, 70), (3000, 20, 70), (30, 3000, 40), (40, 30, 3000)]
        {
            let a = whole_numbers(rows, inner);
            let b = whole_numbers(inner, cols);
            let expected = by_definition(&a, &b);
            assert!(try_product((&a).into(), (&b).into(), &Context::default()).unwrap() == expected);
            assert!(cross(&a.transpose(), &b) == expected);
        }
        let a = whole_numbers(50, 7);
        assert_eq!(gram(&a), by_definition(&a.transpose(), &a));
    }
}
