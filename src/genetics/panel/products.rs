//! The products of every two individuals' calls, summed over markers, by counting bits.
//!
//! Take a call as its copies less 1. Then a product is +1 for the same homozygote, −1 for opposite ones, and else 0.
//! The shift changes nothing once the matrix is centred.

use super::calls::{Calls, LOW_BITS, PER_WORD};
use crate::error::Result;
use crate::numeric::linalg::{self, Matrix, kernels, symmetric};
use crate::runtime::{Context, memory};
use multiversion::multiversion;
use rayon::prelude::*;

/// So many markers are turned into bits at a time, and so many into numbers.
const AS_BITS: usize = 8192;
const AS_NUMBERS: usize = 256;
/// The columns that one thread takes, whose bits stay in its nearest cache.
const PANEL: usize = 16;

/// For each individual, a bit for each marker that is homozygous, then a bit for each that has two copies.
struct Bits {
    words: Vec<u64>,
    /// How many words each of those two parts takes.
    length: usize,
}

/// Writes the bits of the individuals whose calls are in word `index` of each marker.
#[multiversion(targets = "simd")]
fn transpose(markers: &[&[u32]], index: usize, target: &mut [u64]) {
    let length = target.len() / (2 * PER_WORD);
    for (at, markers) in markers.chunks(64).enumerate() {
        let mut is_homozygous = [0u64; PER_WORD];
        let mut has_two = [0u64; PER_WORD];
        for (bit, words) in markers.iter().enumerate() {
            let even = u64::from(!words[index] & LOW_BITS);
            let upper = u64::from(words[index] >> 1);
            for place in 0..PER_WORD {
                is_homozygous[place] |= (even >> (2 * place) & 1) << bit;
                has_two[place] |= (upper >> (2 * place) & 1) << bit;
            }
        }
        for (place, bits) in target.chunks_mut(2 * length).enumerate() {
            bits[at] = is_homozygous[place];
            bits[length + at] = has_two[place];
        }
    }
}

impl Bits {
    fn new(calls: &Calls, markers: &[usize]) -> Bits {
        let markers: Vec<&[u32]> = markers.iter().map(|&marker| calls.words(marker)).collect();
        let length = markers.len().div_ceil(64).next_multiple_of(8);
        let mut words = vec![0; 2 * length * calls.individuals().next_multiple_of(PER_WORD)];
        let parts = words.par_chunks_mut(2 * length * PER_WORD).enumerate();
        parts.for_each(|(index, target)| transpose(&markers, index, target));
        Bits { words, length }
    }

    fn of(&self, individual: usize) -> (&[u64], &[u64]) {
        self.words[2 * self.length * individual..][..2 * self.length].split_at(self.length)
    }
}

/// Adds to some columns of `n` rows, from the row of the `first` of them down.
#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn add_panel(bits: &Bits, first: usize, n: usize, panel: &mut [f64]) {
    for row in first..n {
        let (homozygous, two) = bits.of(row);
        for (offset, column) in panel.chunks_mut(n).enumerate() {
            let (other_homozygous, other_two) = bits.of(first + offset);
            let mut total = 0;
            for ((a, b), (c, d)) in homozygous.iter().zip(other_homozygous).zip(two.iter().zip(other_two)) {
                total += i64::from((a & b).count_ones()) - 2 * i64::from((a & b & (c ^ d)).count_ones());
            }
            column[row] += total as f64;
        }
    }
}

/// The bits took a missing call as 0, and it should be the mean.
/// Adds half of what that changes; its transpose is the rest.
fn add_missing(calls: &Calls, markers: &[(usize, f64)], halves: &mut Matrix) {
    let n = calls.individuals();
    let everyone = Vec::from_iter(0..n);
    let rows = calls.rows(&everyone);
    let mut values = Matrix::zeros(n, markers.len());
    let mut missed = vec![Vec::new(); n];
    for (j, &(marker, mean)) in markers.iter().enumerate() {
        let column = linalg::column_mut(&mut values, j);
        calls.write_values(marker, mean.midpoint(1.0), column);
        column.iter_mut().for_each(|x| *x = (*x - 1.0) * (mean - 1.0));
        calls.for_each_missing(marker, &rows, |row| missed[row].push(j));
    }
    halves.as_mut_slice().par_chunks_mut(n).zip(missed).for_each(|(target, missed)| {
        missed.into_iter().for_each(|j| kernels::add_scaled(target, 1.0, linalg::column(&values, j)));
    });
}

/// ZZᵀ over some markers, but for terms that centring removes.
pub fn products(calls: &Calls, markers: &[usize], context: &Context) -> Result<Matrix> {
    let n = calls.individuals();
    let everyone = Vec::from_iter(0..n);
    let rows = calls.rows(&everyone);
    let mut total = memory::zeros(n, n)?;
    let mut halves = None;
    let progress = context.task("working out kinship", markers.len().div_ceil(AS_BITS));
    for markers in markers.chunks(AS_BITS) {
        progress.tick()?;
        let counts = markers.iter().map(|&marker| (marker, calls.counts(marker, &rows)));
        let varying = counts.filter(|(_, counts)| counts.is_common(0.0));
        let (whole, fractional): (Vec<_>, Vec<_>) = varying.partition(|(marker, _)| calls.dosages(*marker).is_none());
        if !whole.is_empty() {
            let bits = Bits::new(calls, &whole.iter().map(|(marker, _)| *marker).collect::<Vec<_>>());
            let panels = total.as_mut_slice().par_chunks_mut(n * PANEL).enumerate().with_max_len(1);
            panels
                .try_for_each(|(index, panel)| context.check().map(|()| add_panel(&bits, index * PANEL, n, panel)))?;
        }
        let gapped = whole.iter().filter(|(_, counts)| counts.missing > 0);
        for gapped in gapped.map(|(marker, counts)| (*marker, counts.mean)).collect::<Vec<_>>().chunks(AS_NUMBERS) {
            context.check()?;
            let sums = halves.take().map_or_else(|| memory::zeros(n, n), Ok)?;
            add_missing(calls, gapped, halves.insert(sums));
        }
        for markers in fractional.chunks(AS_NUMBERS) {
            context.check()?;
            let mut values = Matrix::zeros(n, markers.len());
            let columns = values.as_mut_slice().chunks_mut(n).zip(markers);
            columns.for_each(|(column, (marker, counts))| calls.write_values(*marker, counts.mean, column));
            symmetric::add_outer(&mut total, 1.0, (&values).into(), (&values).into());
        }
    }
    if let Some(halves) = halves {
        total += linalg::transpose(halves.as_view()) + halves;
    }
    symmetric::mirror(&mut total);
    Ok(total)
}

#[cfg(test)]
mod tests {
    use super::super::calls::tests::random_calls;
    use super::*;
    use crate::genetics::kinship::centred_on;
    use crate::numeric::describe;

    #[test]
    fn counted_bits_give_the_products_of_the_centred_columns() {
        let (calls, values) = random_calls(150, 700);
        let centred = |values: &Vec<f64>| -> Vec<f64> {
            let mean = describe::mean(&describe::present(values));
            values.iter().map(|x| if x.is_nan() { 0.0 } else { x - mean }).collect()
        };
        let z = linalg::from_columns(150, &values.iter().map(centred).collect::<Vec<_>>());
        let found = products(&calls, &Vec::from_iter(0..700), &Context::default()).unwrap();
        assert!((centred_on(&found, &Vec::from_iter(0..150)).unwrap().0 - &z * z.transpose()).amax() < 1e-9);
    }
}
