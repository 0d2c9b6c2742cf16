//! Descriptive statistics. A missing value (NaN) makes the result missing.

pub mod association;
#[cfg(test)]
mod tests;

use super::linalg::kernels;
use rayon::prelude::*;

/// Pairwise, so that the rounding error grows with log n, not n.
pub fn sum(x: &[f64]) -> f64 {
    if x.len() <= 4096 {
        return kernels::sum(x);
    }
    let (left, right) = x.split_at(x.len() / 2);
    sum(left) + sum(right)
}

/// A figure in the units of `x`, for finite values so large or small that their sums or squares leave a float's range.
fn at_unit_scale(x: &[f64], figure: fn(&[f64]) -> f64) -> Option<f64> {
    let size = x.iter().fold(0.0, |size, x| x.abs().max(size));
    let is_extreme = size.is_finite() && size > 0.0 && !(1e-100..1e100).contains(&size);
    is_extreme.then(|| size * figure(&x.iter().map(|x| x / size).collect::<Vec<f64>>()))
}

/// A second pass removes the first one's rounding, so the mean of equal values is that value.
pub fn mean(x: &[f64]) -> f64 {
    const PIECE: usize = 4096;
    if x.len() > 64 * PIECE {
        // Both passes over a piece run in cache.
        let means: Vec<f64> = x.par_chunks(PIECE).with_min_len(16).map(mean).collect();
        let rough = mean(&means);
        let excess: f64 =
            means.iter().zip(x.chunks(PIECE)).map(|(mean, piece)| (mean - rough) * piece.len() as f64).sum();
        return if rough.is_finite() { rough + excess / x.len() as f64 } else { rough };
    }
    let rough = sum(x) / x.len() as f64;
    let refined = rough + kernels::deviations(x, rough).0 / x.len() as f64;
    if refined.is_finite() { refined } else { at_unit_scale(x, mean).unwrap_or(rough) }
}

/// The mean, and the sum of squares about it.
pub fn moments(x: &[f64]) -> (f64, f64) {
    let mean = mean(x);
    (mean, kernels::deviations(x, mean).1)
}

pub fn variance(x: &[f64]) -> f64 {
    if x.len() < 2 { f64::NAN } else { moments(x).1 / (x.len() - 1) as f64 }
}

/// The standard error of the mean.
pub fn sem(x: &[f64]) -> f64 {
    sd(x) / (x.len() as f64).sqrt()
}

pub fn sd(x: &[f64]) -> f64 {
    let plain = variance(x).sqrt();
    if (1e-140..1e140).contains(&plain) { plain } else { at_unit_scale(x, sd).unwrap_or(plain) }
}

pub fn centred(x: &[f64]) -> Vec<f64> {
    let mean = mean(x);
    x.iter().map(|x| x - mean).collect()
}

/// Appends (x − mean) / sd, where the mean and sd are those of the values that are present.
/// Says whether the sd was finite and above zero; if not, the scores are missing.
pub fn append_z_scores(x: &[f64], scores: &mut Vec<f64>) -> bool {
    let present = present(x);
    let mean = mean(&present);
    let sd = sd(&present);
    scores.extend(x.iter().map(|x| if sd.is_finite() { (x - mean) / sd } else { f64::NAN }));
    sd > 0.0 && sd.is_finite()
}

pub fn present(x: &[f64]) -> Vec<f64> {
    kept(x, |x| !x.is_nan())
}

/// The values that pass, in no more room than `x` takes: a vector that grew could take three times that.
pub fn kept(x: &[f64], passes: impl Fn(&f64) -> bool) -> Vec<f64> {
    let mut copy = x.to_vec();
    copy.retain(passes);
    copy
}

/// An integer that sorts as the number does, and compares faster.
pub fn sort_key(x: f64) -> u64 {
    let bits = x.to_bits();
    bits ^ (((bits as i64) >> 63) as u64 | 1 << 63)
}

pub fn sorted(x: &[f64]) -> Vec<f64> {
    let mut sorted = x.to_vec();
    // Checkpoints slow a sort, so only one that takes long has them.
    if x.len() > 20_000_000 {
        sorted.par_sort_unstable_by_key(|x| {
            crate::runtime::interrupt::checkpoint_for(x.to_bits());
            sort_key(*x)
        });
        return sorted;
    }
    let mut keys: Vec<u64> = sorted.into_iter().map(sort_key).collect();
    sort_in_parts(&mut keys, |key| *key, rayon::current_num_threads());
    keys.into_iter().map(from_sort_key).collect()
}

fn from_sort_key(key: u64) -> f64 {
    f64::from_bits(key ^ (((!key as i64) >> 63) as u64 | 1 << 63))
}

/// The standard library sorts at twice rayon's speed for each thread, so the threads each give it a part.
fn sort_in_parts<T: Send>(items: &mut [T], key: impl Fn(&T) -> u64 + Copy + Sync, parts: usize) {
    if parts < 2 || items.len() < 1 << 14 {
        return items.sort_unstable_by_key(key);
    }
    let (lower, _, upper) = items.select_nth_unstable_by_key(items.len() / 2, key);
    rayon::join(|| sort_in_parts(lower, key, parts.div_ceil(2)), || sort_in_parts(upper, key, parts.div_ceil(2)));
}

/// The values, rising, each with its row.
pub fn in_order(x: &[f64]) -> impl Iterator<Item = (f64, usize)> {
    let mut keys: Vec<(u64, usize)> = x.iter().map(|x| sort_key(x + 0.0)).zip(0..).collect();

    sort_in_parts(&mut keys, |(key, _)| *key, rayon::current_num_threads());
    keys.into_iter().map(|(key, row)| (from_sort_key(key), row))
}

/// The distinct values, rising.
pub fn distinct(x: &[f64]) -> Vec<f64> {
    let mut values = sorted(x);
    values.dedup();
    values
}

/// Interpolates between order statistics: type 7 of Hyndman and Fan, as in R.
pub fn quantile_of_sorted(sorted: &[f64], p: f64) -> f64 {
    if sorted.is_empty() || p.is_nan() {
        return f64::NAN;
    }
    let place = p * (sorted.len() - 1) as f64;
    let low = sorted[place.floor() as usize];
    let high = sorted[place.ceil() as usize];
    if low == high { low } else { (1.0 - place.fract()) * low + place.fract() * high }
}

/// Type 7 quantiles, in linear time if there are few: each is found by partitioning, with no sort.
pub fn quantiles(x: &[f64], shares: &[f64]) -> Vec<f64> {
    if x.is_empty() || x.iter().any(|x| x.is_nan()) {
        return vec![f64::NAN; shares.len()];
    }
    if shares.len() > 8 {
        let sorted = sorted(x);
        return shares.iter().map(|&p| quantile_of_sorted(&sorted, p)).collect();
    }
    let mut x = x.to_vec();
    let quantile = |&p: &f64| {
        let place = p * (x.len() - 1) as f64;
        let (_, &mut low, above) = x.select_nth_unstable_by_key(place as usize, |x| sort_key(*x));
        quantile_of_sorted(&[low, range(above).0], place.fract())
    };
    shares.iter().map(quantile).collect()
}

/// The least and the greatest of the values that are present.
#[multiversion::multiversion(targets = "simd")]
pub fn range(x: &[f64]) -> (f64, f64) {
    let lower = |low: f64, x: f64| if x < low { x } else { low };
    let higher = |high: f64, x: f64| if x > high { x } else { high };
    let mut lows = [f64::INFINITY; 16];
    let mut highs = [f64::NEG_INFINITY; 16];
    let (runs, rest) = x.as_chunks::<16>();
    for run in runs {
        for lane in 0..16 {
            lows[lane] = lower(lows[lane], run[lane]);
            highs[lane] = higher(highs[lane], run[lane]);
        }
        kernels::keep_lanes_together();
    }
    let (lows, highs) = std::hint::black_box((lows, highs));
    let low = lows.iter().chain(rest).copied().fold(f64::INFINITY, lower);
    (low, highs.iter().chain(rest).copied().fold(f64::NEG_INFINITY, higher))
}

/// The position of the first greatest value that is present.
pub fn argmax(x: impl IntoIterator<Item = f64>) -> Option<usize> {
    let present = x.into_iter().enumerate().filter(|(_, x)| !x.is_nan());
    present.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(i, _)| i)
}

pub fn log_sum_exp(x: &[f64]) -> f64 {
    let top = range(x).1;
    if top.is_finite() {
        top + x.iter().map(|x| (x - top).exp()).sum::<f64>().ln()
    } else if x.iter().any(|x| x.is_nan()) {
        f64::NAN
    } else {
        top
    }
}

/// Turns logs of weights into shares that sum to 1, and gives the log of their total.
pub fn softmax(logs: &mut [f64]) -> f64 {
    let total = log_sum_exp(logs);
    logs.iter_mut().for_each(|x| *x = (*x - total).exp());
    total
}

/// `count` values from `from` to `to`, both exactly.
pub fn linspace(from: f64, to: f64, count: usize) -> Vec<f64> {
    let at =
        |i: usize| if i > 0 && i + 1 == count { to } else { from + (to - from) * i as f64 / (count.max(2) - 1) as f64 };
    (0..count).map(at).collect()
}

pub fn geomspace(from: f64, to: f64, count: usize) -> Vec<f64> {
    linspace(0.0, (to / from).ln(), count).iter().map(|step| from * step.exp()).collect()
}

pub fn take<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row].clone()).collect()
}

/// The rows below `count` that are not among `left_out`, which must be rising.
pub fn complement(count: usize, left_out: &[usize]) -> Vec<usize> {
    (0..count).filter(|row| left_out.binary_search(row).is_err()).collect()
}

/// 1, 2, 3, ..., `count`
pub fn counting(count: usize) -> Vec<f64> {
    (1..=count).map(|i| i as f64).collect()
}

/// Each value's place in order, from 1. Values within `tolerance` of the next share their mean place. NaN has none.
pub fn ranks(x: &[f64], tolerance: f64) -> Vec<f64> {
    let order: Vec<(f64, usize)> = in_order(x).filter(|(x, _)| !x.is_nan()).collect();
    let mut ranks = vec![f64::NAN; x.len()];
    let mut below = 0;
    for tied in order.chunk_by(|a, b| a.0 == b.0 || b.0 - a.0 <= tolerance) {
        tied.iter().for_each(|&(_, row)| ranks[row] = below as f64 + (tied.len() + 1) as f64 / 2.0);
        below += tied.len();
    }
    ranks
}
