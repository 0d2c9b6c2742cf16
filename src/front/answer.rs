//! A learner's answer, written as on paper: `N = 270`, `270 flies`, `−5.33`, `±0,051`, `6%` or `1.5, 0, -0.7`.

use crate::lang::Value;
use crate::table::read::cells::marked_number;
use regex::Regex;
use std::sync::LazyLock;

static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"(?:\p{L}[\w*²]*\s*[=≈]\s*|about\s+|[=≈~]\s*)?(?:(?:±|\+/?-)\s*)?";
    let number = r"[-+−–]?[0-9.,]*[0-9](?:[eE][-+−]?[0-9]+)?";
    let unit = r"%|[\p{L}°×][\p{L}°²³/ ]*";
    Regex::new(&format!(r"^{lead}({number})\s*({unit})?\.?$")).expect("the pattern is fixed")
});

/// What one written number could mean. `1,024` and `6%` each have two readings.
fn numbers(text: &str) -> Vec<f64> {
    const WORDS: [&str; 11] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
    let Some(parts) = WRITTEN.captures(text.trim()) else {
        return Vec::from_iter(WORDS.iter().position(|word| word.eq_ignore_ascii_case(text.trim())).map(|x| x as f64));
    };
    let digits = parts[1].replace('–', "-");
    let marks = [('.', ','), (',', '.')];
    // A point is always a decimal point here, as it is in everything that the lesson prints.
    let marks = &marks[..if digits.contains(',') { 2 } else { 1 }];
    let values = marks.iter().filter_map(|&(point, thousands)| marked_number(&digits, point, thousands));
    match parts.get(2).map(|unit| unit.as_str().trim()) {
        Some("%" | "percent" | "per cent") => values.flat_map(|x| [x / 100.0, x]).collect(),
        _ => values.collect(),
    }
}

/// The values that the text could mean; none if it is not written as a plain answer, and so is code.
pub fn readings(text: &str) -> Vec<Value> {
    let is_bare_list = text.split(' ').all(|item| item.replace('−', "-").parse::<f64>().is_ok());
    let between = [";", ", "].into_iter().find(|mark| text.contains(mark));
    let items: Vec<&str> = text.split(between.unwrap_or(if is_bare_list { " " } else { ";" })).collect();
    if items.len() == 1 {
        return numbers(text).into_iter().map(Value::Number).collect();
    }
    // `a = 1; b = 2` is code.
    let first_reading = |item: &&str| numbers(item).first().copied().filter(|_| !item.contains('='));
    items.iter().map(first_reading).collect::<Option<Vec<f64>>>().map(Value::from).into_iter().collect()
}

/// Whether the text is only words, as the answer to a question that asks for a name is.
pub fn is_words(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == ' ')
}
