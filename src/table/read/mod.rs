//! Reads a table from a file as people save it.
//!
//! The separator, the header, the decimal mark and the columns' types are inferred from the content, by rules of thumb
//! that an odd file can mislead. Rows that are set aside (titles, units, totals) are told in a note. The ambiguities
//! that the rules recognise are errors, and `Options` overrides what would be inferred.

mod body;
pub mod bytes;
pub mod cells;
mod decimals;
mod delimited;
mod header;
mod json;
mod options;
pub mod records;
pub mod separator;
mod stream;
pub mod totals;
pub(super) mod words;
mod workbook;
mod worksheet;

pub use cells::refuse_stray_word;
pub(super) use delimited::body_start;
pub use delimited::parse;
pub use options::{Options, Sheet};

use super::Table;
use crate::error::{Result, bail};
use crate::runtime::Context;
use std::path::Path;

pub fn load(path: &Path, options: Options, context: &Context) -> Result<Table> {
    let streamed = if is_json(path) { None } else { stream::load(path, &options, context) };
    context.check()?;
    let (table, mut remarks) = streamed.map_or_else(|| load_whole(path, options, context), Ok)?;
    remarks.extend(
        looks_like_cross(&table)
            .then(|| "its first two rows look like a genetic map; `load_cross` reads a cross".into()),
    );
    if !remarks.is_empty() {
        context.note(format!("{}: {}", path.display(), remarks.join("; ")));
    }
    Ok(table)
}

fn is_json(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().trim_end_matches(".gz").ends_with(".json")
}

fn load_whole(path: &Path, options: Options, context: &Context) -> Result<(Table, Vec<String>)> {
    let slow_size = if path.extension().is_some_and(|end| end == "gz") { 5 << 20 } else { 200 << 20 };
    let is_slow = path.metadata().is_ok_and(|file| file.len() > slow_size);
    let owned = path.to_path_buf();
    let bytes = context.abandonable(is_slow, move || bytes::read(&owned))??;
    let mut remarks = Vec::new();
    let table =
        from_bytes(bytes, path, options, &mut remarks, context).map_err(|error| error.within(path.display()))?;
    Ok((table, remarks))
}

fn from_bytes(
    bytes: Vec<u8>,
    path: &Path,
    options: Options,
    remarks: &mut Vec<String>,
    context: &Context,
) -> Result<Table> {
    if bytes::is_zip(&bytes) {
        let sheet = workbook::open(&bytes, options.sheet.as_ref(), remarks, context)?;
        return sheet.into_table(options, remarks, context);
    }
    if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        bail!("this is an old Excel workbook, or one with a password"; "save it as .xlsx or .csv");
    }
    if options.sheet.is_some() {
        bail!("`sheet` is for .xlsx workbooks, and this is a text file");
    }
    let text = bytes::decode(&bytes, options.encoding.as_deref())?;
    if is_json(path) {
        // Parsed JSON takes about ten times the room of its text.
        crate::runtime::memory::check_room(text.len(), 1)?;
        context.check()?;
        let text = text.into_owned();
        let (table, notes) = context.abandonable(text.len() > 20 << 20, move || json::parse(&text))??;
        remarks.extend(notes);
        return Ok(table);
    }
    parse(&text, &options, remarks, context)
}

/// R/qtl's layout has each marker's chromosome and position under its name, and nothing under a phenotype's.
fn looks_like_cross(table: &Table) -> bool {
    let [first, .., last] = &table.columns[..] else { return false };
    if table.rows <= 4 {
        return false;
    }
    let is_number = |row: usize| last.text(row).map(|text| cells::looks_numeric(text));
    first.is_missing(0)
        && first.is_missing(1)
        && is_number(1) == Some(true)
        && !(2..5).any(|row| is_number(row) == Some(true))
}
