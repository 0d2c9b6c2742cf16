//! GᵀY, where nearly every genotype is 0, 1 or 2 copies of an allele.
//!
//! Four individuals have only 81 patterns of copies. With each pattern's sum of their rows of Y in a table, a marker
//! takes one addition for all four (the "Four Russians" method), at about twice the speed of a matrix product.

use crate::numeric::linalg::{self, Matrix, kernels};
use multiversion::multiversion;
use std::array::from_fn;
use std::ops::{Add, Mul};

const GROUP: usize = 4;
const PATTERNS: usize = 3usize.pow(GROUP as u32);
/// As many tables as fit in the nearest cache.
const TABLES: usize = 4;
const RUN: usize = GROUP * TABLES;
/// With fewer markers, making the tables costs more than they save.
const LEAST_MARKERS: usize = 128;
/// So do the values that are not whole copies, if they are more than one in this many.
const CELLS_PER_EXCEPTION: usize = 8;

pub trait Float: Copy + Default + Add<Output = Self> + Mul<Output = Self> {
    fn nearest(x: f64) -> Self;
}

impl Float for f32 {
    fn nearest(x: f64) -> f32 {
        x as f32
    }
}

impl Float for f64 {
    fn nearest(x: f64) -> f64 {
        x
    }
}

pub struct Copies {
    rows: usize,
    markers: usize,
    /// For each run of rows, each marker's patterns there, as numbers in base 3. An exception counts as 0.
    patterns: Vec<[u8; TABLES]>,
    /// Every other value, such as a missing call's mean: its marker, its row and itself.
    exceptions: Vec<(u32, u32, f64)>,
}

/// Some columns' values in one row. They should fill a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line<T, const WIDTH: usize>([T; WIDTH]);

impl<T: Float, const WIDTH: usize> Add for Line<T, WIDTH> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Line(from_fn(|lane| self.0[lane] + other.0[lane]))
    }
}

/// Writes each value as a digit, and says whether all were whole copies.
#[multiversion(targets = "simd")]
fn to_digits(column: &[f64], digits: &mut [u8]) -> bool {
    let mut are_whole = true;
    for (digit, &x) in digits.iter_mut().zip(column) {
        *digit = u8::from(x == 1.0) + 2 * u8::from(x == 2.0);
        are_whole &= (x == 0.0) | (*digit > 0);
    }
    are_whole
}

impl Copies {
    /// None if this would not pay.
    pub fn of(values: &Matrix) -> Option<Copies> {
        let (rows, markers) = values.shape();
        if markers < LEAST_MARKERS {
            return None;
        }
        let mut patterns = vec![[0; TABLES]; rows.div_ceil(RUN) * markers];
        let mut exceptions = Vec::new();
        let mut digits = vec![0; rows.next_multiple_of(RUN)];
        for (marker, column) in linalg::columns(values).into_iter().enumerate() {
            if !to_digits(column, &mut digits) {
                let others = (0..rows).filter(|&row| column[row] != f64::from(digits[row]));
                exceptions.extend(others.map(|row| (marker as u32, row as u32, column[row])));
            }
            if exceptions.len() * CELLS_PER_EXCEPTION > rows * markers.min(marker + LEAST_MARKERS) {
                return None;
            }
            for (run, digits) in digits.as_chunks::<RUN>().0.iter().enumerate() {
                let groups = digits.as_chunks::<GROUP>().0;
                patterns[run * markers + marker] = from_fn(|g| groups[g].iter().rfold(0, |sum, digit| 3 * sum + digit));
            }
        }
        Some(Copies { rows, markers, patterns, exceptions })
    }

    /// Writes GᵀY to `out`, by column, `WIDTH` columns at a time.
    pub fn times<T: Float, const WIDTH: usize>(&self, y: &[T], out: &mut [T]) {
        let zero = Line([T::default(); WIDTH]);
        let mut by_row = vec![zero; self.rows];
        let mut totals = vec![zero; self.markers];
        for (y, out) in y.chunks(WIDTH * self.rows).zip(out.chunks_mut(WIDTH * self.markers)) {
            // Spare lanes repeat a column.
            let columns: [&[T]; WIDTH] = from_fn(|lane| &y[lane * self.rows % y.len()..][..self.rows]);
            by_row.iter_mut().enumerate().for_each(|(row, line)| *line = Line(from_fn(|lane| columns[lane][row])));
            totals.fill(zero);
            accumulate(self, &by_row, &mut totals);
            for (lane, out) in out.chunks_mut(self.markers).take(y.len() / self.rows).enumerate() {
                out.iter_mut().zip(&totals).for_each(|(out, total)| *out = total.0[lane]);
            }
        }
    }
}

#[multiversion(targets = "simd")]
fn accumulate<T: Float, const WIDTH: usize>(copies: &Copies, y: &[Line<T, WIDTH>], totals: &mut [Line<T, WIDTH>]) {
    let mut tables = [[Line([T::default(); WIDTH]); PATTERNS]; TABLES];
    for (patterns, y) in copies.patterns.chunks(copies.markers).zip(y.chunks(RUN)) {
        for (table, group) in tables.iter_mut().zip(y.chunks(GROUP)) {
            let mut known = 1;
            for &row in group {
                for pattern in 0..known {
                    let with_one = table[pattern] + row;
                    table[known + pattern] = with_one;
                    table[2 * known + pattern] = with_one + row;
                    kernels::keep_lanes_together();
                }
                known *= 3;
            }
        }
        for (total, patterns) in totals.iter_mut().zip(patterns) {
            let sum = |table: usize| tables[table][usize::from(patterns[table])];
            *total = *total + ((sum(0) + sum(1)) + (sum(2) + sum(3)));
            kernels::keep_lanes_together();
        }
    }
    for &(marker, row, value) in &copies.exceptions {
        let total = &mut totals[marker as usize];
        *total = *total + Line(from_fn(|lane| T::nearest(value) * y[row as usize].0[lane]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::linalg::symmetric::tests::random;

    /// The expected values are nalgebra's product. The sizes leave every kind of remainder.
    #[test]
    fn the_products_are_those_of_the_matrices() {
        for (rows, markers, traits) in [(1, 128, 1), (15, 130, 9), (64, 200, 16), (101, 129, 37)] {
            let genotypes = random(rows, markers, 1).map(|x| if x > 0.45 { x } else { (3.0 * x + 1.5).floor() });
            let y = random(rows, traits, 2);
            let expected = genotypes.tr_mul(&y);
            let copies = Copies::of(&genotypes).unwrap();

            let mut exact = Matrix::zeros(markers, traits);
            copies.times::<f64, 8>(y.as_slice(), exact.as_mut_slice());
            assert!((exact - &expected).amax() < 1e-13);

            let mut rough = nalgebra::DMatrix::<f32>::zeros(markers, traits);
            copies.times::<f32, 16>(y.cast::<f32>().as_slice(), rough.as_mut_slice());
            assert!((rough.cast::<f64>() - expected).amax() < 1e-5);
        }
    }

    #[test]
    fn dosages_are_left_to_a_matrix_product() {
        assert!(Copies::of(&random(50, 300, 1)).is_none());
    }
}
