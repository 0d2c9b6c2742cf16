//! The one place where a large allocation is checked before it is made.

mod meter;

pub use meter::Metered;

use super::{Error, Result};
use nalgebra::DMatrix;
use rayon::prelude::*;
use std::sync::LazyLock;

/// Smaller requests are not worth checking one by one: `check_in_use` catches their total.
const SMALL: f64 = 1e7;

static AVAILABLE: LazyLock<usize> = LazyLock::new(super::platform::memory);

/// The most bytes that one value may take, which leaves room for the inputs it is computed from.
pub fn limit() -> usize {
    *AVAILABLE / 3
}

/// The most bytes that everything together may take. The rest is for working copies that are not checked.
fn ceiling() -> usize {
    *AVAILABLE / 3 * 2
}

/// From now on `Context::check` fails while too much is in use. It needs `Metered` as the global allocator.
pub fn enforce_ceiling() {
    meter::set_ceiling(ceiling());
}

fn gigabytes(bytes: f64) -> String {
    format!("{:.*} GB", if bytes < 1e9 { 2 } else { 1 }, bytes / 1e9)
}

/// Refuses a value of `rows` × `cols` numbers if it cannot fit.
pub fn check(rows: usize, cols: usize) -> Result<()> {
    let bytes = 8.0 * rows as f64 * cols as f64;
    if bytes >= SMALL && bytes > limit() as f64 {
        let needed = gigabytes(bytes);
        let allowed = gigabytes(limit() as f64);
        return Err(Error::TooLarge(format!("this needs {needed}, and one value may take {allowed} on this computer")));
    }
    check_room(rows, cols)
}

/// Refuses working space for `rows` × `cols` numbers if it cannot fit beside what is in use.
pub fn check_room(rows: usize, cols: usize) -> Result<()> {
    let bytes = 8.0 * rows as f64 * cols as f64;
    if bytes < SMALL {
        return Ok(());
    }
    if bytes + meter::in_use() as f64 > ceiling() as f64 {
        return Err(full(bytes));
    }
    // Under a cap on addresses, what is free may lie in pieces that are too small. Asking for it touches no page.
    room_for::<u8>(bytes as usize).map(|room| drop(std::hint::black_box(room)))
}

fn room_for<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let bytes = count as f64 * size_of::<T>() as f64;
    let refused = |_| Error::MemoryFull(format!("the system refused another {}", gigabytes(bytes)));
    values.try_reserve_exact(count).map_err(refused)?;
    Ok(values)
}

#[inline]
pub(super) fn check_in_use() -> Result<()> {
    if meter::is_full() { Err(full(0.0)) } else { Ok(()) }
}

#[cold]
fn full(more: f64) -> Error {
    let needed = gigabytes(more + meter::in_use() as f64);
    let allowed = gigabytes(ceiling() as f64);
    Error::MemoryFull(format!("this needs {needed} in all, and {allowed} is allowed on this computer"))
}

/// An empty vector with room for `rows` × `cols` items.
pub fn reserve<T>(rows: usize, cols: usize) -> Result<Vec<T>> {
    check(rows, cols.saturating_mul(size_of::<T>().div_ceil(8)))?;
    room_for(rows * cols)
}

/// As `Matrix::map`, for a matrix so large that a copy may not fit.
pub fn mapped(matrix: &DMatrix<f64>, change: impl Fn(f64) -> f64) -> Result<DMatrix<f64>> {
    let mut values = reserve(matrix.nrows(), matrix.ncols())?;
    values.extend(matrix.as_slice().iter().map(|&x| change(x)));
    Ok(DMatrix::from_vec(matrix.nrows(), matrix.ncols(), values))
}

pub fn copy(matrix: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    mapped(matrix, |x| x)
}

pub fn zeros(rows: usize, cols: usize) -> Result<DMatrix<f64>> {
    check(rows, cols)?;
    Ok(DMatrix::from_vec(rows, cols, vec![0.0; rows * cols]))
}

/// For a matrix whose every page will be used: all the threads write it, where `zeros` leaves that to one or to later.
pub fn filled(rows: usize, cols: usize, value: f64) -> Result<DMatrix<f64>> {
    let mut values = reserve(rows, cols)?;
    values.par_extend(rayon::iter::repeat_n(value, rows * cols).with_min_len(1 << 18));
    Ok(DMatrix::from_vec(rows, cols, values))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_overflows_is_refused() {
        assert!(matches!(reserve::<f64>(usize::MAX, usize::MAX), Err(Error::TooLarge(_))));
        assert_eq!(zeros(3, 2).unwrap().as_slice(), [0.0; 6]);
    }
}
