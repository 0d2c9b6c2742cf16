//! The one place where a large allocation is checked before it is made.

use super::{Error, Result};
use std::sync::LazyLock;

/// The most bytes that one value may take: a third of the memory that this process can have,
/// which leaves room for the inputs it is computed from.
pub fn limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| available() / 3);
    *LIMIT
}

#[cfg(unix)]
fn available() -> usize {
    let mut cap = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: both calls only read settings, and `cap` is a valid place to write to.
    let (pages, page_size) = unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut cap);
        (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE))
    };
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    (pages as usize).saturating_mul(page_size as usize).min(cap.rlim_cur as usize).min(container.unwrap_or(usize::MAX))
}

#[cfg(not(unix))]
fn available() -> usize {
    16 << 30
}

/// Refuses `rows` × `cols` numbers if they cannot fit.
pub fn check(rows: usize, cols: usize) -> Result<()> {
    let bytes = 8.0 * rows as f64 * cols as f64;
    if bytes < 1e7 || bytes <= limit() as f64 { Ok(()) } else { Err(too_large(bytes)) }
}

fn too_large(bytes: f64) -> Error {
    let (needed, allowed) = (bytes / 1e9, limit() as f64 / 1e9);
    Error::TooLarge(format!("this needs {needed:.1} GB, and one value may take {allowed:.1} GB on this computer"))
}

/// An empty vector with room for `rows` × `cols` items.
pub fn reserve<T>(rows: usize, cols: usize) -> Result<Vec<T>> {
    check(rows, cols.saturating_mul(size_of::<T>().div_ceil(8)))?;
    let mut values = Vec::new();
    values.try_reserve_exact(rows * cols).map_err(|_| too_large((rows * cols * size_of::<T>()) as f64))?;
    Ok(values)
}

pub fn zeros(rows: usize, cols: usize) -> Result<nalgebra::DMatrix<f64>> {
    check(rows, cols)?;
    Ok(nalgebra::DMatrix::from_vec(rows, cols, vec![0.0; rows * cols]))
}
