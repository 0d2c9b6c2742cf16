//! What a cell means: a number, a missing value or a label.

use super::options::Options;
use super::records::{Record, Separator};
use super::words::{is_unit, marks_summary};
use crate::error::{Result, bail};
use crate::table::{Column, Text};
use rayon::prelude::*;
use std::sync::Arc;

const MISSING: [&str; 4] = ["", "NA", "N/A", "NaN"];
const MISSING_NUMBER: [&str; 13] =
    ["", "NA", "N/A", "NaN", "-", ".", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// The spaces that set off thousands in French and Nordic spreadsheets. A plain space may part two numbers.
const UNBREAKABLE: [char; 2] = ['\u{a0}', '\u{202f}'];
const LOCAL_MARKS: [char; 4] = [',', '−', UNBREAKABLE[0], UNBREAKABLE[1]];
pub const DECORATIONS: [char; 5] = ['%', '$', '€', '£', ' '];

pub struct Format {
    pub separator: Separator,
    /// The decimal mark that the quick reader tries. Columns that it fails on go to `interpret`.
    pub decimal: u8,
    decimal_given: bool,
    missing: Option<Vec<Text>>,
}

pub fn is_missing_number(cell: &str) -> bool {
    MISSING_NUMBER.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// A number with a decimal point. Labels with leading zeros, or too long for a float, are not numbers.
pub fn number(cell: &str) -> Option<f64> {
    let x: f64 = fast_float2::parse(cell).ok()?;
    let digits = cell.trim_start_matches(['-', '+']).as_bytes();
    let padded = matches!(digits, [b'0', b'0'..=b'9', ..]);
    let too_long = x.abs() >= 9_007_199_254_740_992.0 && digits.iter().all(u8::is_ascii_digit);
    let overflows = x.is_infinite() && !digits[0].is_ascii_alphabetic();
    (!padded && !too_long && !overflows && !x.is_nan()).then_some(x)
}

/// A number under any convention for its marks.
pub fn looks_numeric(cell: &str) -> bool {
    let plain = |cell: &str| fast_float2::parse::<f64, _>(cell).is_ok_and(f64::is_finite);
    plain(cell)
        || (cell.contains(LOCAL_MARKS)
            && plain(&cell.replace('−', "-").replace(['.', ','], "").replace(UNBREAKABLE, ""))
            && !cell.starts_with(','))
}

fn truth(cell: &str) -> Option<f64> {
    match cell {
        "true" | "TRUE" | "True" => Some(1.0),
        "false" | "FALSE" | "False" => Some(0.0),
        _ => None,
    }
}

/// Whether text would be run by a spreadsheet, or changed by `load`, without a leading apostrophe.
pub fn needs_protection(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['=', '+', '-', '@'])
        || bare.trim() != bare
        || MISSING.contains(&bare)
        || (bare != text && may_be_protected(bare))
}

/// Whether `save` protects such text in some places: a column of them, the head of the file, or the last row.
fn may_be_protected(text: &str) -> bool {
    reads_as_value(text) || marks_summary(text) || could_mislead(text)
}

/// Whether such text, among the names or in the first row, could hide which line is the header.
pub fn could_mislead(text: &str) -> bool {
    looks_numeric(text) || is_missing_number(text) || is_unit(text) || text.starts_with("sep=")
}

/// Whether a column of such cells would not load as text.
pub fn reads_as_value(text: &str) -> bool {
    number(text).is_some()
        || (text.contains(LOCAL_MARKS) && looks_numeric(text))
        || truth(text).is_some()
        || is_missing_number(text)
}

/// Trims a cell, or takes off the apostrophe that `save` put on.
pub fn unprotect(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_protection(rest) || may_be_protected(rest)).unwrap_or(cell.trim())
}

/// Whether `mark` stands only between groups of three digits, as in `1,234,567`.
fn groups_thousands(whole: &str, mark: char) -> bool {
    let mut groups = whole.trim_start_matches(['-', '+']).split(mark);
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && digits(group))
}

/// A number whose decimal mark is `point`, and whose thousands may be set off by `thousands`.
pub fn marked_number(cell: &str, point: char, thousands: char) -> Option<f64> {
    let cell = cell.replace('−', "-").replace(UNBREAKABLE, thousands.encode_utf8(&mut [0; 4]));
    let (whole, fraction) = cell.split_once(point).unwrap_or((&cell, ""));
    if fraction.contains(thousands) || (whole.contains(thousands) && !groups_thousands(whole, thousands)) {
        return None;
    }
    number(&cell.replace(thousands, "").replace(point, "."))
}

/// The first cell that keeps a column of mostly numbers from being numeric.
fn stray_word<'a>(cells: impl Iterator<Item = Option<&'a str>> + Clone) -> Option<(usize, &'a str)> {
    let present =
        cells.enumerate().filter_map(|(row, cell)| Some((row, cell?))).filter(|(_, cell)| !is_missing_number(cell));
    // A column that opens with a hundred words is text, and need not be read to its end.
    present.clone().take(100).find(|(_, cell)| looks_numeric(cell))?;
    let words = present.clone().filter(|(_, cell)| !looks_numeric(cell));
    (2 * words.clone().count() <= present.count()).then(|| words.clone().next())?
}

/// A cell of a column that would be numbers but for signs such as `%` and `$`, or spaces.
fn decorated_number(cells: &[Option<Text>]) -> Option<&Text> {
    let mut present = cells.iter().flatten().take(100);
    let is_numeric = present.clone().all(|cell| looks_numeric(&cell.replace(DECORATIONS, "")));
    present.find(|cell| is_numeric && cell.contains(DECORATIONS))
}

/// Stops a model from taking a column of numbers with a stray word as categories.
pub fn refuse_stray_word(name: &str, column: &Column) -> Result<()> {
    if let Column::Texts(texts) = column
        && let Some((row, word)) = stray_word(texts.iter().map(Option::as_deref))
    {
        bail!("`{name}` holds numbers, but row {} is `{word}`", row + 1;
            "correct that cell, or load with `na = \"{word}\"`; if these really are categories, write \
             `factor({name})`");
    }
    Ok(())
}

impl Column {
    /// Fails if one column holds text and the other numbers.
    pub fn require_comparable(&self, other: &Column) -> Result<()> {
        if self.is_text() != other.is_text() && !self.is_all_missing() && !other.is_all_missing() {
            refuse_stray_word("this column", if self.is_text() { self } else { other })?;
            bail!("text cannot be compared with a number";
                "put the number in quotes, or convert the text with `number(x)`");
        }
        Ok(())
    }
}

impl Format {
    pub fn new(separator: Separator, options: &Options) -> Format {
        let decimal = options.decimal.unwrap_or(b'.');
        let decimal_given = options.decimal.is_some();
        Format { separator, decimal, decimal_given, missing: options.missing.clone() }
    }

    /// In a semicolon file, a comma inside a number can only be its decimal mark.
    pub fn expect_decimal_commas(&mut self, sample: &[Record]) {
        let mut cells = sample.iter().flat_map(|record| &record.cells);
        if !self.decimal_given
            && self.separator == Separator::Byte(b';')
            && cells.any(|cell| cell.contains(',') && marked_number(cell, ',', '.').is_some())
        {
            self.decimal = b',';
        }
    }

    #[inline(always)]
    pub fn is_missing(&self, cell: &str) -> bool {
        match &self.missing {
            Some(markers) => cell.is_empty() || markers.iter().any(|marker| marker == cell),
            None => cell.len() <= 3 && MISSING.contains(&cell),
        }
    }

    /// The numbers that `na` declares to be missing, such as -999.
    pub fn missing_numbers(&self) -> Vec<f64> {
        self.missing.iter().flatten().filter_map(|marker| marked_number(marker, self.decimal as char, '_')).collect()
    }

    /// A cell of a numeric column, if it is a number in the expected form or a missing value.
    pub fn quick_number(&self, cell: &str) -> Option<f64> {
        let x = if self.decimal == b'.' {
            number(cell)
        } else {
            marked_number(cell, ',', '.').filter(|_| !cell.contains('.'))
        };
        x.or_else(|| (self.is_missing(cell) || is_missing_number(cell)).then_some(f64::NAN))
    }

    /// Gives a column of raw cells its type. `line_of` turns a row into its line, for messages.
    pub fn interpret(
        &self,
        name: &str,
        cells: Vec<Option<Text>>,
        line_of: &dyn Fn(usize) -> usize,
        remarks: &mut Vec<String>,
    ) -> Result<Column> {
        let all = |read: &dyn Fn(&str) -> Option<f64>| -> Option<Vec<f64>> {
            let value = |cell: &str| if is_missing_number(cell) { Some(f64::NAN) } else { read(cell) };
            cells.iter().map(|cell| cell.as_deref().map_or(Some(f64::NAN), |cell| value(cell.trim()))).collect()
        };
        let marked = |mark: char| {
            cells.iter().enumerate().find_map(|(row, cell)| Some((row, cell.as_ref().filter(|c| c.contains(mark))?)))
        };
        let by_point =
            all(&|cell| marked_number(cell, '.', ',')).filter(|_| !self.decimal_given || self.decimal == b'.');
        let comma_allowed = if self.decimal_given { self.decimal == b',' } else { true };
        let by_comma = all(&|cell| marked_number(cell, ',', '.')).filter(|_| comma_allowed);
        let numbers = match (by_point, by_comma) {
            (Some(by_point), Some(by_comma)) => match marked(',').or(marked('.').filter(|_| self.decimal == b',')) {
                None => Some(by_point),
                Some((_, cell)) if cell.contains(',') && self.separator == Separator::Byte(b';') => Some(by_comma),
                Some((row, cell)) => {
                    bail!("line {}: in column `{name}`, `{cell}` could have a decimal mark or a thousands mark",
                        line_of(row);
                    "say which is the decimal mark, with `decimal = \",\"` or `decimal = \".\"`")
                }
            },
            (None, Some(_)) if !self.decimal_given && self.separator == Separator::Byte(b',') => {
                remarks.push(format!("`{name}` is text; if its commas are decimal marks, add decimal = \",\""));
                None
            }
            (by_point, by_comma) => by_point.or(by_comma),
        };
        if let Some(numbers) = numbers {
            return Ok(numbers.into());
        }
        if let Some(truths) = all(&truth) {
            return Ok(Column::Truths(Arc::new(truths)));
        }
        Ok(text_column(name, cells, line_of, remarks))
    }
}

/// A column of text, with a remark if it looks meant as numbers.
pub fn text_column(
    name: &str,
    cells: Vec<Option<Text>>,
    line_of: &dyn Fn(usize) -> usize,
    remarks: &mut Vec<String>,
) -> Column {
    if let Some((row, word)) = stray_word(cells.iter().map(Option::as_deref)) {
        remarks.push(format!("`{name}` is text because line {} has `{word}`", line_of(row)));
    } else if let Some(example) = decorated_number(&cells) {
        remarks.push(format!("`{name}` is text, since a cell such as `{example}` is not a plain number"));
    }
    unprotected(cells)
}

/// The cells as text, without the apostrophes that `save` put on.
pub fn unprotected(mut cells: Vec<Option<Text>>) -> Column {
    let all = cells.par_iter_mut().with_min_len(50_000).filter_map(Option::as_mut);
    all.filter(|cell| cell.starts_with('\'')).for_each(|cell| *cell = unprotect(cell).into());
    Column::Texts(Arc::new(cells))
}

/// Remarks on columns, cut short for a wide table.
pub fn first_few(mut remarks: Vec<String>) -> Vec<String> {
    if remarks.len() > 3 {
        remarks[3] = format!("{} more columns have such remarks", remarks.len() - 3);
        remarks.truncate(4);
    }
    remarks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_a_float_would_change_are_not_numbers() {
        assert_eq!(["0.5", "-1e3"].map(number), [Some(0.5), Some(-1000.0)]);
        assert_eq!(["007", "9007199254740993", "1e999"].map(number), [None; 3]);
    }

    #[test]
    fn thousands_come_in_threes() {
        assert_eq!(marked_number("1.234.567,5", ',', '.'), Some(1_234_567.5));
        assert_eq!(marked_number("12.34,5", ',', '.'), None);
    }

    #[test]
    fn only_an_apostrophe_that_protects_is_taken_off() {
        assert_eq!(["'=1+1", "'Total", "'kg", "'tis"].map(unprotect), ["=1+1", "Total", "kg", "'tis"]);
    }
}
