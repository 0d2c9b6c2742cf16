//! Sets aside rows of totals at the foot of a table, once the numbers confirm what they are.

use super::cells::{Format, looks_numeric};
use super::records::Record;
use crate::data::Column;
use crate::error::{Result, bail};
use crate::text::line_number;

const SUMS: [&str; 8] = ["total", "totals", "grand total", "sum", "totaux", "somme", "summe", "gesamt"];
const SUMMARIES: [&str; 12] =
    ["mean", "average", "avg", "moyenne", "median", "sd", "stdev", "se", "sem", "min", "max", "count"];

fn plain(word: &str) -> String {
    word.trim_end_matches([':', '.', ' ']).to_lowercase()
}

/// Whether the text, in a table's last row, would make it a row of totals.
pub fn marks_summary(text: &str) -> bool {
    let word = plain(text);
    SUMS.contains(&&*word) || SUMMARIES.contains(&&*word)
}

/// The position and lower-case text of the word that marks a row as a summary.
fn label(record: &Record) -> Option<(usize, String)> {
    let j = record.cells.iter().position(|cell| !cell.is_empty())?;
    marks_summary(record.cell(j)).then(|| (j, plain(record.cell(j))))
}

/// For each number in the record: whether it is the sum or the mean of its column, as far as its digits go.
fn agreements(record: &Record, columns: &[Column]) -> Vec<bool> {
    let agrees = |(cell, column): (&str, &Column)| {
        let stated: f64 = cell.replace(',', ".").parse().ok()?;
        let present = || column.numbers().into_iter().flat_map(|values| values.iter()).filter(|x| !x.is_nan());
        let (sum, places) = (present().sum::<f64>(), cell.split_once(['.', ',']).map_or(0, |(_, tail)| tail.len()));
        let near = |x: f64| (x - stated).abs() <= 0.51 * 0.1f64.powi(places as i32) + 1e-9 * x.abs();
        Some(near(sum) || (label(record).is_some() && near(sum / present().count() as f64)))
    };
    record.cells.iter().map(|cell| cell.trim()).zip(columns).filter_map(agrees).collect()
}

/// Whether the word in column j also labels rows above.
fn is_category(record: &Record, j: usize, columns: &[Column]) -> bool {
    columns.get(j).is_some_and(|c| (0..c.len()).any(|row| c.text(row).is_some_and(|t| t == record.cell(j))))
}

fn is_summary(record: &Record, columns: &[Column]) -> bool {
    let agreed = agreements(record, columns);
    match label(record) {
        Some((j, _)) if columns.get(j).is_some_and(|column| !column.is_text()) => true,
        Some((j, _)) => !is_category(record, j, columns) && agreed.contains(&true),
        None => {
            let has_labels =
                columns.iter().any(|column| column.is_text() && column.present_rows().len() == column.len());
            has_labels && columns[0].len() > 2 && !agreed.contains(&false)
        }
    }
}

pub fn read_above_totals(
    text: &str,
    starts: &[usize],
    format: &Format,
    remarks: &mut Vec<String>,
    read: impl Fn(&[usize], &mut Vec<String>) -> Result<Vec<Column>>,
) -> Result<Vec<Column>> {
    let last_records =
        starts.iter().skip(2).rev().take(6).map_while(|&start| format.separator.record(text, start).ok());
    let is_unlabelled = |record: &Record| {
        record.cell(0).is_empty()
            && record.filled() > 0
            && record.cells.iter().all(|c| c.is_empty() || looks_numeric(c))
    };
    let foot: Vec<Record> = last_records
        .enumerate()
        .take_while(|(i, r)| label(r).is_some() || (*i == 0 && is_unlabelled(r)))
        .map(|(_, r)| r)
        .collect();
    let Some(top) = foot.last() else { return read(starts, remarks) };
    let (line, mut provisional) = (line_number(text, top.start), Vec::new());
    let columns = read(&starts[..starts.len() - foot.len()], &mut provisional)?;
    if is_summary(top, &columns) {
        remarks.extend(provisional);
        let lines = if foot.len() == 1 { format!("line {line}, a row") } else { format!("line {line} on, rows") };
        remarks.push(format!("set aside {lines} of totals"));
        return Ok(columns);
    }
    if let Some((j, word)) = label(top)
        && SUMS.contains(&&*word)
        && !is_category(top, j, &columns)
        && !agreements(top, &columns).is_empty()
    {
        bail!("line {line} is labelled as a total, but the rows above do not add up to it";
            "if it is an old total, delete it; if it is data, write its label as '{}", top.cell(j));
    }
    read(starts, remarks)
}
