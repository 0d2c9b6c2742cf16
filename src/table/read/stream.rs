//! Reads a long, regular file through a few small buffers, so that its text is never in memory at once.
//!
//! Whatever needs the whole text (totals, comments, a stray word, another encoding, any error) makes it give up.
//! The file is then read whole, so this decides nothing differently.

use super::body::Body;
use super::delimited::{Rows, assemble};
use super::options::Options;
use super::{bytes, records, totals};
use crate::runtime::Context;
use crate::table::Table;
use rayon::prelude::*;
use std::cell::Cell;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

const WINDOW: usize = 1 << 20;
/// Read past each window's end, to finish its last line.
const OVERLAP: usize = 1 << 14;
const LEAST_WINDOWS: usize = 8;
/// The first window must hold more rows than the layout is judged by.
const LEAST_ROWS: usize = 256;

/// The lines that start in window `index`, which begins just after a line's end.
fn window<'a>(path: &Path, size: usize, index: usize, buffer: &'a mut Vec<u8>) -> Option<&'a str> {
    let from = index * WINDOW;
    buffer.resize((WINDOW + OVERLAP).min(size - from), 0);
    let mut file = std::fs::File::open(path).ok()?;
    file.seek(SeekFrom::Start(from as u64)).and_then(|_| file.read_exact(buffer)).ok()?;
    let at_end = (from + buffer.len() == size).then_some(buffer.len());
    let line_end =
        |at: usize| buffer.get(at..).and_then(|rest| memchr::memchr(b'\n', rest)).map(|found| at + found + 1);
    let start = if index == 0 { 0 } else { line_end(0).or(at_end)? };
    let lines = &buffer[start..line_end(WINDOW).or(at_end)?];
    match bytes::decode(lines, None).ok()? {
        // Only the file's own start may have a byte-order mark.
        std::borrow::Cow::Borrowed(text) if index == 0 || text.len() == lines.len() => Some(text),
        _ => None,
    }
}

pub fn load(path: &Path, options: &Options, context: &Context) -> Option<(Table, Vec<String>)> {
    let size = path.metadata().ok()?.len() as usize;
    if size < LEAST_WINDOWS * WINDOW || options.encoding.is_some() || options.sheet.is_some() {
        return None;
    }
    let mut remarks = Vec::new();
    let mut first = Vec::new();
    let head = window(path, size, 0, &mut first)?;
    // Judging a wide file's layout is slow, and would have to be done again.
    memchr::memchr_iter(b'\n', head.as_bytes()).nth(LEAST_ROWS)?;
    let Rows { layout, format, starts } = Rows::find(head, options, &mut remarks).ok()?;
    if starts.len() < LEAST_ROWS || layout.names.len() == 1 {
        return None;
    }
    let separator = format.separator;
    let likely_rows = (starts.len() as f64 * size as f64 / (head.len() - layout.body_start) as f64) as usize;
    let mut body = Body::new(&layout, &format, likely_rows + likely_rows / 50).ok()?;
    let mut buffers = vec![Vec::new(); rayon::current_num_threads().min(8)];
    let indexes = Vec::from_iter(0..size.div_ceil(WINDOW));
    let progress = context.task("loading", indexes.len().div_ceil(buffers.len()));
    let mut may_end_in_totals = false;
    for batch in indexes.chunks(buffers.len()) {
        progress.tick().ok()?;
        let windows = batch.par_iter().zip(&mut buffers).map(|(&index, buffer)| {
            let text = window(path, size, index, buffer)?;
            // A window that ends inside quotes fails here, so the next never starts inside them.
            let starts =
                records::starts(text, if index == 0 { layout.body_start } else { 0 }, separator, false).ok()?;
            (!starts.iter().any(|&at| layout.is_comment(text, at, separator))).then_some((text, starts))
        });
        let windows: Vec<(&str, Vec<usize>)> = windows.collect::<Option<_>>()?;
        let pieces = Vec::from_iter(windows.iter().map(|(text, starts)| (*text, &starts[..])));
        for (text, starts) in pieces.iter().filter(|(_, starts)| !starts.is_empty()) {
            may_end_in_totals = totals::may_end(text, starts, &format);
        }
        if body.append(&pieces, &context.part()).ok()?.contains(&true) {
            return None;
        }
    }
    let needs_a_line = Cell::new(may_end_in_totals);
    let line_of = |row: usize, _| {
        needs_a_line.set(true);
        row
    };
    let columns = body.finish(&line_of, &mut remarks).ok().filter(|_| !needs_a_line.get())?;
    Some((assemble(&layout, columns, &mut remarks).ok()?, remarks))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows that grow shorter, so that the first window underestimates their number.
    fn rows(ending: &str) -> String {
        let row =
            |i: usize| format!("{i},\"a,{}\",{}{ending}", "é".repeat(if i < 9000 { 60 } else { 20 }), i as f64 / 7.0);
        format!("\u{feff}A title{ending}id,name,x{ending}") + &String::from_iter((0..125_000).map(row))
    }

    fn streamed(text: &str) -> Option<(Table, Vec<String>)> {
        assert!(text.len() > LEAST_WINDOWS * WINDOW);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        load(file.path(), &Options::default(), &Context::default())
    }

    #[test]
    fn the_table_is_that_of_the_whole_text() {
        for text in [rows("\n"), rows("\r\n").trim_end().into()] {
            let mut remarks = Vec::new();
            let whole =
                super::super::parse(&text[3..], &Options::default(), &mut remarks, &Context::default()).unwrap();
            let (table, found) = streamed(&text).unwrap();
            assert_eq!((table.rows, &*table.names, found), (125_000, &*whole.names, remarks));
            assert!(table.columns.iter().zip(&whole.columns).all(|(a, b)| a.equals(b)));
        }
    }

    #[test]
    fn anything_irregular_is_left_to_the_whole_text() {
        let long_quote = format!("1,\"{}\",2\n", "3,a,4\n".repeat(WINDOW / 3));
        for foot in ["1,Total,2\n", "1,a,n.d.\n", "1,a\n", "# note\n", "1,\0,2\n", &long_quote] {
            assert!(streamed(&(rows("\n") + foot)).is_none(), "{}", &foot[..4]);
        }
    }
}
