//! Writes tables so that they load back unchanged, and replaces files atomically.

use super::read::cells::{looks_numeric, needs_protection, reads_as_value};
use super::read::totals::marks_summary;
use super::{Column, Table, number};
use crate::error::{Error, Result, bail};
use crate::stats::Context;
use atomic_write_file::AtomicWriteFile;
use rayon::prelude::*;
use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

/// Writes to a file with no name and then puts it in place, so a failure or a kill leaves only the old file, whole.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        bail!("cannot write {}: there is no folder {}", path.display(), folder.display(); "create the folder first");
    }
    let attempt = || {
        if target.metadata().is_ok_and(|old| old.permissions().readonly() || !old.is_file()) {
            return Err(io::Error::other("it is read-only, or not an ordinary file"));
        }
        let mut file = io::BufWriter::new(AtomicWriteFile::open(&target)?);
        write(&mut file)?;
        file.into_inner()?.commit()
    };
    attempt().map_err(|cause| match cause.downcast::<crate::stats::Error>() {
        Ok(cancelled) => cancelled.into(),
        Err(cause) => Error::new(format!("cannot write {}: {cause}", path.display())),
    })
}

pub fn replace_with_text(path: &Path, text: &str) -> Result<()> {
    replace_file(path, |file| file.write_all(text.as_bytes()))
}

/// Text is always quoted, so that no separator is mistaken for another on the way back in.
fn quote(text: &str, protect: bool, line: &mut String) {
    line.push('"');
    if protect || needs_protection(text) {
        line.push('\'');
    }
    *line += &if text.contains('"') { Cow::Owned(text.replace('"', "\"\"")) } else { text.into() };
    line.push('"');
}

pub fn delimited(table: &Table, separator: char, file: &mut dyn Write, context: &Context) -> io::Result<()> {
    let rownames = table.rownames.as_ref().map(|names| Column::texts_from(names.iter().cloned()));
    let columns: Vec<&Column> = rownames.iter().chain(&table.columns).collect();
    let texts = |column: &'_ Column| (0..column.len()).filter_map(|row| column.text(row).cloned()).collect::<Vec<_>>();
    let mut disguised: Vec<bool> =
        columns.iter().map(|c| c.is_text() && texts(c).iter().all(|t| reads_as_value(t))).collect();
    disguised.iter_mut().take(rownames.iter().count()).for_each(|flag| *flag = false);

    let mut header = if rownames.is_some() { format!("\"\"{separator}") } else { String::new() };
    let numeric_names = table.iter().all(|(name, column)| looks_numeric(name) || column.is_text());
    for name in table.names.iter() {
        quote(name, numeric_names && looks_numeric(name), &mut header);
        header.push(separator);
    }
    header.pop();
    writeln!(file, "{header}")?;

    let write_row = |row: usize, line: &mut String| {
        for (column, &disguised) in columns.iter().zip(&disguised) {
            match column {
                Column::Numbers(values) => *line += &number::exact(values[row]),
                _ => match column.label(row) {
                    Some(text) if column.is_text() => {
                        quote(&text, disguised || (row + 1 == table.rows && marks_summary(&text)), line)
                    }
                    other => *line += other.as_deref().unwrap_or("NA"),
                },
            }
            line.push(separator);
        }
        line.pop();
        line.push('\n');
    };
    let rows: Vec<usize> = (0..table.rows).collect();
    let piece = (20_000 / columns.len().max(1)).max(1);
    for batch in rows.chunks(16 * piece) {
        context.check().map_err(io::Error::other)?;
        let render = |rows: &[usize]| {
            let mut lines = String::new();
            rows.iter().for_each(|&row| write_row(row, &mut lines));
            lines
        };
        let pieces: Vec<String> = batch.par_chunks(piece).map(render).collect();
        pieces.iter().try_for_each(|lines| file.write_all(lines.as_bytes()))?;
    }
    Ok(())
}
