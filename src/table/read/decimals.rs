//! Plain decimals, such as `-12.5`, read many at a time.
//!
//! Eight characters are handled as one word, and nothing branches, so the loop over the cells vectorises.

use multiversion::multiversion;

pub const AT_ONCE: usize = 64;

const ONES: u64 = 0x0101_0101_0101_0101;

/// What stands at each of some positions.
pub struct Decimals {
    pub values: [f64; AT_ONCE],
    /// In bytes, up to seven decimal places. It is 0 unless the number starts with one to seven digits.
    pub lengths: [usize; AT_ONCE],
}

/// The number of bits before the first character that is not a digit.
#[inline(always)]
fn digit_bits(word: u64) -> u64 {
    let digits = word ^ (0x30 * ONES);
    let others = ((digits & (0x7f * ONES)).wrapping_add(0x76 * ONES) | digits) & (0x80 * ONES);
    u64::from(others.trailing_zeros()) & !7
}

/// Eight digits as a number, by joining neighbours three times. A zero byte counts as the digit 0.
#[inline(always)]
fn eight_digits(word: u64) -> f64 {
    let digits = word & (0x0f * ONES);
    let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    f64::from((fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as i32)
}

/// The decimal at the start of sixteen characters, its length, and the character after it.
#[inline(always)]
fn decimal(low: u64, high: u64, point: u8) -> (f64, usize, u64) {
    let is_negative = low & 0xff == u64::from(b'-');
    let (low, high) = if is_negative { (low >> 8 | high << 56, high >> 8) } else { (low, high) };
    let whole_bits = digit_bits(low);
    let spare_bits = (64 - whole_bits) & 63;
    let whole = eight_digits(low << spare_bits);

    let rest = low >> (whole_bits & 63) | high << spare_bits;
    let has_point = rest & 0xff == u64::from(point);
    let places = if has_point { rest >> 8 } else { 0 };
    let place_bits = digit_bits(places);
    let fraction = eight_digits(places & !(u64::MAX << (place_bits & 63)));

    // The numerator is an integer below 2⁵³, so only the division rounds.
    let size = (whole * 1e8 + fraction) / 1e8;
    // A label such as 007 is not a number.
    let most_bits = if low & 0xff == u64::from(b'0') { 8 } else { 56 };
    let is_plain = (whole_bits > 0) & (whole_bits <= most_bits);
    let length = u64::from(is_negative) + u64::from(has_point) + (whole_bits + place_bits) / 8;
    let follower = 0xff & if has_point { places >> (place_bits & 63) } else { rest };
    let value = if is_negative { -size } else { size };
    (value, if is_plain { length as usize } else { 0 }, follower)
}

/// `positions` holds up to `AT_ONCE`. One within sixteen bytes of the end, or past it, gets a length of 0.
/// Says whether all `AT_ONCE` are plain decimals with the `separator` straight after.
#[multiversion(targets = "simd")]
pub fn read(bytes: &[u8], positions: &[usize], point: u8, separator: Option<u8>, found: &mut Decimals) -> bool {
    let mut windows = [[0; 16]; AT_ONCE];
    if let Some(last) = bytes.len().checked_sub(16) {
        for (window, &at) in windows.iter_mut().zip(positions).filter(|(_, at)| **at <= last) {
            window.copy_from_slice(&bytes[at..][..16]);
        }
    }
    let words = windows.as_flattened().as_chunks::<8>().0;
    let separator = separator.map_or(u64::MAX, u64::from);
    let mut strays = 0;
    for i in 0..AT_ONCE {
        let low = u64::from_le_bytes(words[2 * i]);
        let high = u64::from_le_bytes(words[2 * i + 1]);
        let (value, length, follower) = decimal(low, high, point);
        found.values[i] = value;
        found.lengths[i] = length;
        strays |= u64::from(length == 0) | (follower ^ separator);
    }
    strays == 0
}

impl Default for Decimals {
    fn default() -> Decimals {
        Decimals { values: [0.0; AT_ONCE], lengths: [0; AT_ONCE] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    fn first(text: &str) -> (f64, usize) {
        let mut found = Decimals::default();
        read(format!("{text:16}").as_bytes(), &[0], b'.', Some(b','), &mut found);
        (found.values[0], found.lengths[0])
    }

    #[test]
    fn every_length_rounds_as_the_standard_library_does() {
        let mut random = rand_pcg::Pcg64::seed_from_u64(1);
        for _ in 0..20_000 {
            let size = random.random_range(0.0..9.0) * 10f64.powi(random.random_range(-3..7));
            let places = random.random_range(0..8);
            let text = format!("{:.places$}", if random.random() { size } else { -size });
            let (value, length) = first(&format!("{text},12"));
            assert_eq!((value.to_bits(), length), (text.parse::<f64>().unwrap().to_bits(), text.len()), "{text}");
        }
    }

    #[test]
    fn one_stray_cell_is_noticed() {
        let is_regular = |last: &str| {
            let text = format!("{}{last:16}", "-1.5,".repeat(AT_ONCE - 1));
            let positions: Vec<usize> = (0..AT_ONCE).map(|i| 5 * i).collect();
            read(text.as_bytes(), &positions, b'.', Some(b','), &mut Decimals::default())
        };
        assert!(is_regular("7,") && is_regular("-1234567.123456,"));
        assert!(![",", "7 ,", "7\n", "1e3,", "07,", "0.12345678,"].into_iter().any(is_regular));
    }

    #[test]
    fn anything_else_is_left_unread() {
        for text in ["", "-", ".5", "007", "-01.5", "12345678", "é1", "NA"] {
            assert_eq!(first(text).1, 0, "{text}");
        }
        assert_eq!(["0.123456789", "1e5", "2.é"].map(|text| first(text).1), [9, 1, 2]);
    }
}
