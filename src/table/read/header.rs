//! Finds the row of names among titles and comments, and a row of units beneath it.

use super::cells::{Format, is_missing_number, looks_numeric, unprotect};
use super::options::Options;
use super::records::{Record, Separator, next_line};
use super::separator::{after_comments, sample, usual_width};
use super::words::is_unit;
use crate::error::{Result, bail};
use crate::table::{Names, Text};
use crate::text::line_number;

pub struct Layout<'a> {
    /// One for each column; empty where the file gives none.
    pub names: Vec<Text>,
    /// The cells that every row must have: unnamed columns at the end may be left off.
    pub required: usize,
    pub line: usize,
    pub body_start: usize,
    /// The first rows of data.
    pub sample: Vec<Record<'a>>,
}

impl Layout<'_> {
    /// A line that starts with `#` is a comment only if it could not be a row.
    #[inline(always)]
    pub fn is_comment(&self, text: &str, start: usize, separator: Separator) -> bool {
        text.as_bytes()[start] == b'#'
            && (text[start..].starts_with("# ") && self.required > 1 && separator == Separator::Spaces
                || separator.record(text, start).is_ok_and(|record| record.cells.len() < self.required))
    }
}

/// What the data rows look like, judged from the later half of the sample.
struct Shape {
    width: usize,
    used: usize,
    numeric: Vec<usize>,
    textual: Vec<usize>,
}

impl Shape {
    fn of(records: &[Record]) -> Shape {
        let rows = &records[records.len() / 2..];
        let width = usual_width(records);
        let mut numeric = Vec::new();
        let mut textual = Vec::new();
        let mut used = 0;
        for j in 0..width {
            let numbers = rows.iter().filter(|row| looks_numeric(row.cell(j))).count();
            let present = rows.iter().filter(|row| !is_missing_number(row.cell(j))).count();
            used += usize::from(rows.iter().any(|row| !row.cell(j).is_empty()));
            if 2 * numbers > present {
                numeric.push(j);
            } else if present > 0 {
                textual.push(j);
            }
        }
        Shape { width, used, numeric, textual }
    }

    /// The row's cells above the numeric columns; a row one cell short sits over the last ones.
    fn over_numbers<'r>(&self, row: &'r Record) -> impl Iterator<Item = &'r str> {
        let shift = usize::from(row.cells.len() + 1 == self.width);
        self.numeric.iter().filter_map(move |j| Some(row.cell(j.checked_sub(shift)?)))
    }

    /// Words, and no numbers, where the data has numbers.
    fn is_wordy(&self, row: &Record) -> bool {
        !self.over_numbers(row).any(looks_numeric) && !self.over_numbers(row).all(is_missing_number)
    }

    fn is_units(&self, row: &Record) -> bool {
        let is_blank = |cell: &str| is_missing_number(cell) || is_dash(cell);
        let words = || self.over_numbers(row).filter(|cell| !is_blank(cell));
        let unlabelled = !self.textual.is_empty() && self.textual.iter().all(|&j| is_blank(row.cell(j)));
        let censored = words().any(|word| word.starts_with(['<', '>']));
        let is_dashes = unlabelled && self.over_numbers(row).all(is_dash) && !self.numeric.is_empty();
        let has_units = words().any(is_unit) && (unlabelled || words().all(is_unit));
        is_dashes || is_rule(row) || (self.is_wordy(row) && !censored && has_units)
    }

    /// The row that names the columns.
    fn header(&self, records: &[Record]) -> usize {
        let nearly_full = |row: &Record| row.filled() + 1 >= self.used;
        let mut best: Option<usize> = None;
        for (i, row) in records.iter().enumerate().take(50) {
            let set_apart = i > 0 && records[i - 1].end < row.start;
            if self.is_wordy(row) && nearly_full(row) {
                let rivals = |best: usize| {
                    let fits = |row: &Record| row.filled().min(self.width);
                    let too_long = records[best].filled() > self.width;
                    too_long
                        || fits(row) > fits(&records[best])
                        || (set_apart && self.width > 1 && fits(row) == fits(&records[best]))
                };
                if best.is_none_or(|best| rivals(best) && !self.is_units(row) && i + 1 < records.len()) {
                    best = Some(i);
                }
            } else if row.cells.len() >= self.width && self.over_numbers(row).any(looks_numeric) {
                // Above a gap and a row of words, this is a line such as `Plate,3`, not data.
                let gap = (i + 1..records.len().min(12)).find(|&k| records[k - 1].end < records[k].start);
                let precedes_header = gap.is_some_and(|k| self.is_wordy(&records[k]) && nearly_full(&records[k]));
                let is_title = best.is_none()
                    && records.get(i + 1).is_some_and(|next| self.is_wordy(next) && !self.is_units(next));
                if (best.is_some() || 2 * row.filled() > self.used)
                    && !(self.used <= 3 && (precedes_header || is_title))
                {
                    break;
                }
            }
        }
        // With no words over numbers to go by, it is the first row that is not a mere title.
        let fuller = |row: &Record| row.filled() >= self.used || (row.filled() > 1 && 2 * row.filled() > self.used);
        let names_one = |row: &Record| self.width == 2 && row.cells.len() == 2 && row.cell(0).is_empty();
        let plain = || records.iter().position(|row| fuller(row) || names_one(row)).unwrap_or(0);
        best.unwrap_or_else(plain)
    }
}

/// `-`, `---`, `—` and the like, which stand for "no unit".
fn is_dash(cell: &str) -> bool {
    !cell.is_empty() && cell.chars().all(|c| "-‐‑‒–—―−".contains(c))
}

/// A row of nothing but dashes. In a single column that is a missing value.
fn is_rule(row: &Record) -> bool {
    let mut cells = row.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
    row.cells.len() > 1 && row.filled() > 0 && cells.all(is_dash)
}

/// Whether the first of the rows beneath the header holds units, and is unlike those that follow.
fn starts_with_units(text: &str, rows: &[Record], names: &[Text], shape: &Shape) -> bool {
    let [first, rest @ ..] = rows else { return false };
    // A name that is merged down over this row is not a label.
    let mut candidate = Record { cells: first.cells.clone(), ..*first };
    candidate
        .cells
        .iter_mut()
        .zip(names)
        .filter(|(cell, name)| cell.trim() == *name)
        .for_each(|(cell, _)| *cell = "".into());
    // `save` quotes all text, and protects a hyphen but not the longer dashes.
    let line = &text[first.start..first.end];
    let is_saved_dash = |cell: &str| is_dash(cell) && !cell.starts_with('-') && line.contains(&format!("\"{cell}\""));
    let is_data =
        candidate.cells.iter().any(|cell| is_saved_dash(cell)) && !shape.over_numbers(&candidate).any(is_unit);
    let dashes_recur = is_rule(first) && shape.textual.is_empty() && rest.iter().any(is_rule);
    let is_unique = !dashes_recur && !rest.iter().any(|row| shape.is_wordy(row));
    !rest.is_empty() && shape.is_units(&candidate) && is_unique && !is_data
}

pub fn find<'a>(
    text: &'a str,
    start: usize,
    format: &Format,
    options: &Options,
    remarks: &mut Vec<String>,
) -> Result<Layout<'a>> {
    let separator = format.separator;
    let first = after_comments(text, start);
    let mut records = sample(text, first, separator);
    if records.is_empty() {
        separator.record(text, first)?;
        bail!("the file is empty, apart from comments and skipped lines");
    }
    let shape = Shape::of(&records);
    // `save` and R's write.csv put `""` above the row names, and name every other column.
    let is_written = text[records[0].start..].starts_with("\"\"")
        && records[0].cells.len() == shape.width
        && records[0].filled() + 1 == shape.width;
    let mut at =
        if options.skip.is_some() || options.header == Some(false) || is_written { 0 } else { shape.header(&records) };
    let is_bare = |row: &Record| {
        row.cells.iter().all(|cell| looks_numeric(cell) || is_missing_number(cell))
            && row.cells.iter().any(|c| looks_numeric(c))
    };
    if options.header != Some(false)
        && records[at].cells.iter().any(|cell| looks_numeric(cell))
        && !shape.is_wordy(&records[at])
        && let Some(commented) = commented_header(text, start, first, separator, &shape)
    {
        records.insert(0, commented);
        at = 0;
    }
    let row = &records[at];
    let line = line_number(text, records[at].start);
    if text[start..row.start].contains(|c: char| c.is_alphanumeric()) {
        remarks.push(format!("skipped what stands above line {line}"));
    }
    let names_rows = is_written
        || row.cells.len() + 1 == shape.width
        || (row.cell(0).is_empty() && shape.textual.first() == Some(&0));
    if options.header == Some(false) || (options.header.is_none() && is_bare(row) && !names_rows) {
        if options.header.is_none() {
            remarks.push(format!("line {line} holds only numbers, so it is data and the columns are col1, col2, ..."));
        }
        let width = if row.cells.len() == shape.width { filled_width(&records) } else { row.cells.len() };
        let names = Names::numbered("col", width).to_vec();
        let body_start = row.start;
        return Ok(Layout { names, required: width, line, body_start, sample: records.split_off(at) });
    }
    if options.header.is_none() && !names_rows && could_be_data(&records[at..], &shape) {
        bail!("line {line} could be the column names or the first row of data";
            "say which with `header = true` or `header = false`");
    }
    let mut names: Vec<Text> = row.cells.iter().map(|cell| unprotect(cell).into()).collect();
    let mut body_start = row.end;
    let mut sample = records.split_off(at + 1);
    let all_longer = sample.iter().take(2).all(|row| row.cells.len() == names.len() + 1);
    if names.len() + 1 == shape.width && all_longer && filled_width(&sample) > names.len() {
        names.insert(0, Text::default());
    }
    if starts_with_units(text, &sample, &names, &shape) {
        let units = sample.remove(0);
        remarks.push(format!("set aside line {}, a row of units", line_number(text, units.start)));
        body_start = units.end;
    }
    let required = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    Ok(Layout { names, required, line, body_start, sample })
}

/// The number of columns, not counting empty ones at the end.
fn filled_width(records: &[Record]) -> usize {
    records
        .iter()
        .filter_map(|row| row.cells.iter().rposition(|cell| !cell.is_empty()))
        .max()
        .map_or(0, |last| last + 1)
}

/// Names written as the last comment, as in `#chr,pos` or NumPy's `# x y`.
fn commented_header<'a>(
    text: &'a str,
    start: usize,
    first: usize,
    separator: Separator,
    shape: &Shape,
) -> Option<Record<'a>> {
    let lines = std::iter::successors(Some(start), |&at| Some(next_line(text, at)));
    let last = lines.take_while(|&at| at < first).last().filter(|&at| text[at..].starts_with('#'))?;
    let record = separator.record(text, last + 1).ok()?;
    let is_sentence = record.cells.iter().any(|cell| cell.ends_with(':'));
    (shape.width > 1 && record.cells.len() == shape.width && shape.is_wordy(&record) && !is_sentence).then_some(record)
}

/// Numbers can be names (years, wavelengths, doses), but then they run in order under a label of their own.
fn could_be_data(records: &[Record], shape: &Shape) -> bool {
    let [row, below @ ..] = records else { return false };
    if below.is_empty() || !shape.over_numbers(row).any(looks_numeric) {
        return false;
    }
    if shape.over_numbers(row).any(|cell| !looks_numeric(cell) && !is_missing_number(cell)) {
        return false;
    }
    let numbers: Vec<f64> = shape.over_numbers(row).filter_map(|cell| cell.replace(',', ".").parse().ok()).collect();
    let in_order = numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
    let series = in_order && (numbers.len() >= 4 || (numbers.len() >= 2 && numbers.iter().all(|x| x.fract() == 0.0)));
    let letters = |cell: &str| cell.replace(|c: char| c.is_ascii_digit(), "");
    !series || shape.textual.iter().any(|&j| below.iter().any(|other| letters(other.cell(j)) == letters(row.cell(j))))
}
