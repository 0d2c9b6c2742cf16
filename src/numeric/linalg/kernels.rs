//! Loops over slices, compiled for several instruction sets and chosen at run time.
//!
//! Sums run in a fixed number of lanes, so they round alike on every processor. The `inline_` forms
//! are for use inside other multiversioned functions.

use multiversion::multiversion;

pub const LANES: usize = 8;

#[inline(always)]
pub fn add_lanes(lanes: [f64; LANES]) -> f64 {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

/// For a loop whose body already works on whole vectors. The compiler would otherwise vectorise across its turns, with
/// gathers that are several times slower.
#[inline(always)]
pub fn keep_lanes_together() {
    std::hint::black_box(());
}

/// Folds `step(total, a[i], b[i])` over two slices in parallel lanes, and adds the lanes.
#[inline(always)]
pub fn inline_fold(a: &[f64], b: &[f64], step: impl Fn(f64, f64, f64) -> f64) -> f64 {
    let (wide_a, rest_a) = a.as_chunks::<{ 4 * LANES }>();
    let (wide_b, rest_b) = b[..a.len()].as_chunks::<{ 4 * LANES }>();
    let mut wide = [0.0; 4 * LANES];
    for (a, b) in wide_a.iter().zip(wide_b) {
        for i in 0..4 * LANES {
            wide[i] = step(wide[i], a[i], b[i]);
        }
    }
    let mut lanes = [0.0; LANES];
    for i in 0..LANES {
        lanes[i] = (wide[i] + wide[i + LANES]) + (wide[i + 2 * LANES] + wide[i + 3 * LANES]);
    }
    let (narrow_a, rest_a) = rest_a.as_chunks::<LANES>();
    let (narrow_b, rest_b) = rest_b.as_chunks::<LANES>();
    for (a, b) in narrow_a.iter().zip(narrow_b) {
        for i in 0..LANES {
            lanes[i] = step(lanes[i], a[i], b[i]);
        }
    }
    // Hiding the lanes from the optimiser keeps it from splitting the loops above into pairs.
    let mut total = add_lanes(std::hint::black_box(lanes));
    for (&a, &b) in rest_a.iter().zip(rest_b) {
        total = step(total, a, b);
    }
    total
}

#[inline(always)]
pub fn inline_dot(a: &[f64], b: &[f64]) -> f64 {
    inline_fold(
        a,
        b,
        #[inline(always)]
        |total, a, b| a.mul_add(b, total),
    )
}

#[inline(always)]
pub fn inline_add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y = factor.mul_add(*x, *y);
    }
}

#[multiversion(targets = "simd")]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    inline_dot(a, b)
}

/// One column against several, while it is in cache.
#[multiversion(targets = "simd")]
pub fn dots(x: &[f64], others: &[Vec<f64>], out: &mut [f64]) {
    for (out, other) in out.iter_mut().zip(others) {
        *out = inline_dot(x, other);
    }
}

/// y += factor · x
#[multiversion(targets = "simd")]
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    inline_add_scaled(y, factor, x)
}

#[multiversion(targets = "simd")]
pub fn sum(x: &[f64]) -> f64 {
    inline_fold(x, x, |total, x, _| total + x)
}

/// Σ(x − centre) and Σ(x − centre)².
#[multiversion(targets = "simd")]
pub fn deviations(x: &[f64], centre: f64) -> (f64, f64) {
    (
        inline_fold(x, x, |total, x, _| total + (x - centre)),
        inline_fold(x, x, |total, x, _| (x - centre).mul_add(x - centre, total)),
    )
}

pub fn norm(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}

#[multiversion(targets = "simd")]
pub fn scale(x: &mut [f64], factor: f64) {
    x.iter_mut().for_each(|x| *x *= factor);
}

/// Removes from `x` its part along the unit vector, and gives that part's size.
pub fn project_out(x: &mut [f64], unit: &[f64]) -> f64 {
    let along = dot(x, unit);
    add_scaled(x, -along, unit);
    along
}

/// eˣ within two units in the last place, with no branch, so that loops over it vectorise.
/// x is held to ±708, which keeps the result finite and above zero.
#[inline(always)]
pub fn inline_exp(x: f64) -> f64 {
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;
    const FACTORIALS: [[f64; 2]; 5] =
        [[3628800.0, 39916800.0], [40320.0, 362880.0], [720.0, 5040.0], [24.0, 120.0], [2.0, 6.0]];
    let x = x.clamp(-708.0, 708.0);
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUNDER);
    let twos = shifted - ROUNDER;
    let r = twos.mul_add(-LN_2_LOW, twos.mul_add(-std::f64::consts::LN_2, x));
    // The even and the odd powers are summed apart, so that neither waits for the other.
    let mut even: f64 = 1.0 / 479_001_600.0;
    let mut odd: f64 = 0.0;
    for [of_even, of_odd] in FACTORIALS {
        even = even.mul_add(r * r, 1.0 / of_even);
        odd = odd.mul_add(r * r, 1.0 / of_odd);
    }
    let series = 1.0 + odd.mul_add(r, even).mul_add(r * r, r);
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// ln x for a positive, finite, normal x, with no branch: 2·atanh of the mantissa, by its series.
#[inline(always)]
pub fn inline_ln(x: f64) -> f64 {
    let bits = x.to_bits();
    let twos = (bits.wrapping_sub(std::f64::consts::FRAC_1_SQRT_2.to_bits()) as i64) >> 52;
    let mantissa = f64::from_bits(bits.wrapping_sub((twos << 52) as u64));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series: f64 = 2.0 / 19.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(s * s, 2.0 / odd);
    }
    f64::from(twos as i32).mul_add(std::f64::consts::LN_2, s * series)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Closed forms for Σi and Σi², at lengths that leave every remainder of the lanes.
    #[test]
    fn sums_cover_every_element() {
        for count in 0..100 {
            let x: Vec<f64> = (1..=count).map(f64::from).collect();
            let n = f64::from(count);
            assert_eq!(sum(&x), n * (n + 1.0) / 2.0);
            assert_eq!(dot(&x, &x), n * (n + 1.0) * (2.0 * n + 1.0) / 6.0);
        }
    }

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for x in (-1000..=1000).map(|i| f64::from(i) * 0.7) {
            assert!((inline_exp(x) / x.exp() - 1.0).abs() < 1e-14, "{x}");
            assert!((inline_ln(x.exp()) - x.exp().ln()).abs() <= 1e-14 * x.abs(), "{x}");
        }
    }
}
