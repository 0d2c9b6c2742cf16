//! Turns one sheet of an .xlsx workbook into tab-separated text, so that one reader serves both.

use super::bytes::{expand, expansion_limit};
use crate::data::{Names, Text, number};
use crate::error::{Error, Result, bail, listed};
use crate::stats::Context;
use calamine::{DataRef, ExcelDateTime, Reader, Xlsx};
use std::collections::BTreeMap;
use std::io::{self, Cursor};

pub enum Sheet {
    Named(Text),
    /// Counted from 1.
    Numbered(usize),
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("this is not a readable .xlsx workbook ({cause})"))
        .hint("unpack a .zip first; an R/qtl2 .zip is read by `load_cross`")
}

pub fn as_text(bytes: &[u8], sheet: Option<Sheet>, remarks: &mut Vec<String>, context: &Context) -> Result<String> {
    // calamine has no limit of its own, and an archive's stated sizes can be false.
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    let mut allowance = expansion_limit(bytes.len());
    for i in 0..archive.len() {
        allowance -= expand(archive.by_index(i).map_err(broken)?, allowance, &mut io::sink())?;
    }
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(broken)?;
    let sheets: Names = book.sheet_names().into_iter().collect();
    let candidates = match &sheet {
        None => &sheets[..],
        Some(Sheet::Named(name)) => std::slice::from_ref(&sheets[sheets.find(name, "sheet")?]),
        Some(Sheet::Numbered(n)) if (1..=sheets.len()).contains(n) => &sheets[n - 1..*n],
        Some(Sheet::Numbered(n)) => bail!("there is no sheet {n}"; "the sheets are {}", listed(&sheets, 30)),
    };
    for name in candidates {
        let mut reader = book.worksheet_cells_reader(name).map_err(broken)?;
        let mut cells = BTreeMap::new();
        while let Some(cell) = reader.next_cell().map_err(broken)? {
            context.check()?;
            cells.extend(written(cell.get_value()).map(|text| (cell.get_position(), text)));
        }
        if !cells.is_empty() {
            if sheet.is_none() && sheets.len() > 1 {
                remarks.push(format!("read sheet `{name}` of {}; choose another with sheet =", listed(&sheets, 6)));
            }
            return lay_out(&cells, expansion_limit(bytes.len()));
        }
    }
    bail!("the sheet is empty")
}

fn lay_out(cells: &BTreeMap<(u32, u32), String>, limit: u64) -> Result<String> {
    let columns = || cells.keys().map(|&(_, column)| column);
    let (left, right) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
    let bottom = cells.keys().next_back().map_or(0, |&(row, _)| row);
    if (u64::from(bottom) + 1) * (u64::from(right - left) + 1) > limit {
        bail!("the sheet is too large: it has a cell at row {bottom}, column {right}"; "delete any stray cells far from the table");
    }
    let (mut text, mut cells) = (String::new(), cells.iter().peekable());
    for row in 0..=bottom {
        for column in left..=right {
            text += cells.next_if(|(at, _)| **at == (row, column)).map_or("", |(_, cell)| cell);
            text.push(if column == right { '\n' } else { '\t' });
        }
    }
    Ok(text)
}

fn written(cell: &DataRef) -> Option<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::Int(n) => n.to_string(),
        DataRef::Float(x) => number::exact(*x),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => quoted(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => quoted(text),
        DataRef::DateTime(moment) => date(moment),
        DataRef::Error(_) => "NA".into(),
    })
}

/// ISO 8601, which sorts as text.
fn date(moment: &ExcelDateTime) -> String {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64() * 86_400.0).round() as i64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
