//! Plain decimals, such as `-12.5`, read many at a time.
//!
//! Eight characters are handled as one word, and nothing branches, so the loops over the cells vectorise. They are
//! several short loops, since a processor overlaps those better than a long one.

use multiversion::multiversion;

pub const AT_ONCE: usize = 64;

/// A sign and two words.
const WINDOW: usize = 17;
const ONES: u64 = 0x0101_0101_0101_0101;

/// What stands at each of some positions.
pub struct Decimals {
    pub values: [f64; AT_ONCE],
    /// In bytes, up to seven decimal places. It is 0 unless the number starts with one to seven digits.
    pub lengths: [usize; AT_ONCE],
    /// Working space: 1 for a minus sign; the whole parts and the fractions, as characters and then as numbers.
    minuses: [u64; AT_ONCE],
    words: [[u64; AT_ONCE]; 2],
    numbers: [[i32; AT_ONCE]; 2],
}

/// The number of bits before the first character that is not a digit.
#[inline(always)]
fn digit_bits(word: u64) -> u64 {
    let digits = word ^ (0x30 * ONES);
    let others = ((digits & (0x7f * ONES)).wrapping_add(0x76 * ONES) | digits) & (0x80 * ONES);
    u64::from(others.trailing_zeros()) & !7
}

/// Four digits as a number, by joining neighbours twice. A zero byte counts as the digit 0.
#[inline(always)]
fn four_digits(half: u32) -> u32 {
    let digits = half & 0x0f0f_0f0f;
    let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff;
    pairs.wrapping_mul(1 + (100 << 16)) >> 16
}

#[inline(always)]
fn eight_digits(word: u64) -> i32 {
    (10_000 * four_digits(word as u32) + four_digits((word >> 32) as u32)) as i32
}

#[inline(always)]
fn starts_with(word: u64, character: u64) -> bool {
    word & 0xff == character
}

/// From sixteen characters: the whole part's digits, the eight characters after them, and how many digits there are.
/// That is 0 if they are too many, or make a label such as 007.
#[inline(always)]
fn whole_part(low: u64, high: u64) -> (u64, u64, u64) {
    let bits = digit_bits(low);
    let spare_bits = (64 - bits) & 63;
    let most_bits = if starts_with(low, b'0'.into()) { 8 } else { 56 };
    (low << spare_bits, low >> (bits & 63) | high << spare_bits, if bits <= most_bits { bits / 8 } else { 0 })
}

/// From what follows the whole part: the fraction's digits, its length with the point, and what follows that.
#[inline(always)]
fn fractional_part(rest: u64, point: u64) -> (u64, u64, u64) {
    let places = rest >> 8;
    let bits = digit_bits(places) & 63;
    if starts_with(rest, point) { (places & !(u64::MAX << bits), 1 + bits / 8, places >> bits) } else { (0, 0, rest) }
}

/// A position within `WINDOW` bytes of the end, or past it, gets a length of 0.
/// If all `AT_ONCE` are plain decimals with one of the `stops` straight after, it says so and moves past those.
#[multiversion(targets = "simd")]
pub fn read(bytes: &[u8], positions: &mut [usize; AT_ONCE], point: u8, stops: [u8; 2], found: &mut Decimals) -> bool {
    let Decimals { values, lengths, minuses, words, numbers } = found;
    let [wholes, fractions] = words;
    let windows = bytes.len().saturating_sub(WINDOW - 1);
    for (i, &at) in positions.iter().enumerate() {
        let text = if at < windows { &bytes[at..][..WINDOW] } else { &[0; WINDOW] };
        minuses[i] = u64::from(text[0] == b'-');
        let words = text[minuses[i] as usize..].as_chunks().0;
        wholes[i] = u64::from_le_bytes(words[0]);
        fractions[i] = u64::from_le_bytes(words[1]);
    }
    for i in 0..AT_ONCE {
        let length;
        (wholes[i], fractions[i], length) = whole_part(wholes[i], fractions[i]);
        lengths[i] = length as usize;
    }
    // Seen to be bytes, they would be compared as bytes, which takes the words apart.
    let [point, stop, other_stop] = std::hint::black_box([point, stops[0], stops[1]].map(u64::from));
    let mut strays = 0;
    for i in 0..AT_ONCE {
        let (digits, length, after) = fractional_part(fractions[i], point);
        let is_plain = lengths[i] > 0;
        fractions[i] = digits;
        lengths[i] += if is_plain { (minuses[i] + length) as usize } else { 0 };
        strays += u64::from(!(is_plain & (starts_with(after, stop) | starts_with(after, other_stop))));
    }
    for (number, &word) in numbers.as_flattened_mut().iter_mut().zip(words.as_flattened()) {
        *number = eight_digits(word);
    }
    for i in 0..AT_ONCE {
        // The numerator is an integer below 2⁵³, so only the division rounds.
        let size = (f64::from(numbers[0][i]) * 1e8 + f64::from(numbers[1][i])) / 1e8;
        values[i] = if minuses[i] > 0 { -size } else { size };
    }
    if strays == 0 {
        positions.iter_mut().zip(lengths).for_each(|(at, length)| *at += *length + 1);
    }
    strays == 0
}

impl Default for Decimals {
    fn default() -> Decimals {
        Decimals {
            values: [0.0; AT_ONCE],
            lengths: [0; AT_ONCE],
            minuses: [0; AT_ONCE],
            words: [[0; AT_ONCE]; 2],
            numbers: [[0; AT_ONCE]; 2],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    fn first(text: &str) -> (f64, usize) {
        let mut found = Decimals::default();
        read(format!("{text:WINDOW$}").as_bytes(), &mut [0; AT_ONCE], b'.', *b",,", &mut found);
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
            let text = format!("{}{last:WINDOW$}", "-1.5,".repeat(AT_ONCE - 1));
            let mut positions = std::array::from_fn(|i| 5 * i);
            read(text.as_bytes(), &mut positions, b'.', *b",,", &mut Decimals::default())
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
