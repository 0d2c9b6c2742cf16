//! Splits delimited text into records and fields. Positions are byte offsets into the whole text.

use crate::error::{Error, Result, bail};
use crate::text::line_number;
use memchr::{memchr, memchr2};
use rayon::prelude::*;
use std::borrow::Cow;
use wide::u8x32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Byte(u8),
    /// Runs of spaces and tabs.
    Spaces,
}

/// The cursor of a record that has no more fields.
pub const ENDED: usize = usize::MAX;

pub struct Record<'a> {
    pub start: usize,
    pub end: usize,
    pub cells: Vec<Cow<'a, str>>,
}

impl Record<'_> {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    pub fn cell(&self, j: usize) -> &str {
        self.cells.get(j).map_or("", |cell| cell.trim())
    }
}

/// The start of the line after the one that holds `at`.
pub fn next_line(text: &str, at: usize) -> usize {
    let rest = &text.as_bytes()[at..];
    memchr2(b'\n', b'\r', rest).map_or(text.len(), |i| at + i + 1 + usize::from(rest[i..].starts_with(b"\r\n")))
}

/// The position of the first of the `wanted` bytes from `at` on, or else the end.
/// Cells and lines are so short that a call to `memchr` would cost more than the search.
#[inline(always)]
fn find<const N: usize>(bytes: &[u8], mut at: usize, wanted: [u8; N]) -> usize {
    while let Some(&block) = bytes[at..].first_chunk::<32>() {
        let matches = |byte: u8| u8x32::from(block).simd_eq(u8x32::splat(byte));
        let found = wanted.iter().fold(u8x32::ZERO, |found, &byte| found | matches(byte)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += block.len();
    }
    bytes[at..].iter().position(|byte| wanted.contains(byte)).map_or(bytes.len(), |found| at + found)
}

/// The position of the quote that closes the one at `open`.
fn closing_quote(text: &str, open: usize) -> Result<usize> {
    let bytes = text.as_bytes();
    let mut at = open + 1;
    while let Some(found) = memchr(b'"', &bytes[at..]) {
        if bytes.get(at + found + 1) != Some(&b'"') {
            return Ok(at + found);
        }
        at += found + 2;
    }
    Err(unclosed(text, open))
}

fn unclosed(text: &str, open: usize) -> Error {
    Error::new(format!("line {} opens a quote that is not closed at the end of its cell", line_number(text, open)))
        .hint("close it, or double a quote that belongs to the text: \"5\"\" nail\"")
}

impl Separator {
    fn pads(self, byte: u8) -> bool {
        byte == b' ' || (byte == b'\t' && self != Separator::Byte(b'\t'))
    }

    #[inline]
    pub fn splits(self, byte: u8) -> bool {
        match self {
            Separator::Byte(separator) => byte == separator,
            Separator::Spaces => self.pads(byte),
        }
    }

    #[inline]
    pub fn skip_padding(self, bytes: &[u8], mut at: usize) -> usize {
        while bytes.get(at).is_some_and(|&byte| self.pads(byte)) {
            at += 1;
        }
        at
    }

    /// Given where a field's text stops: the next field's cursor, or `None` if no field can stop there.
    #[inline(always)]
    pub fn after_field(self, bytes: &[u8], stop: usize) -> Option<usize> {
        if bytes.get(stop).is_some_and(|&byte| self == Separator::Byte(byte)) {
            return Some(stop + 1);
        }
        let at = self.skip_padding(bytes, stop);
        match bytes.get(at) {
            None | Some(b'\n' | b'\r') => Some(ENDED),
            Some(&byte) if self == Separator::Byte(byte) => Some(at + 1),
            Some(_) => (self == Separator::Spaces && at > stop).then_some(at),
        }
    }

    /// Where a field that is not in quotes stops.
    #[inline(always)]
    fn stop(self, bytes: &[u8], start: usize) -> usize {
        match self {
            Separator::Byte(separator) => find(bytes, start, [separator, b'\n', b'\r']),
            Separator::Spaces => find(bytes, start, *b" \t\n\r"),
        }
    }

    /// As `field`, for one that has no quotes around it and nothing to trim.
    #[inline(always)]
    pub fn plain_field(self, text: &str, cursor: usize) -> Option<(&str, usize)> {
        let bytes = text.as_bytes();
        bytes.get(cursor).filter(|first| matches!(first, b'#'..=b'~'))?;
        let stop = self.stop(bytes, cursor);
        let cell = &text[cursor..stop];
        cell.as_bytes().last().filter(|last| last.is_ascii_graphic())?;
        Some((cell, self.after_field(bytes, stop)?))
    }

    /// The field at `cursor` without its quotes, where its text stops, and the next field's cursor.
    #[inline]
    pub fn field(self, text: &str, cursor: usize) -> Result<(Cow<'_, str>, usize, usize)> {
        let bytes = text.as_bytes();
        let start = self.skip_padding(bytes, cursor);
        let (cell, stop) = if bytes.get(start) == Some(&b'"') {
            let close = closing_quote(text, start)?;
            let inside = &text[start + 1..close];
            (if inside.contains('"') { inside.replace("\"\"", "\"").into() } else { inside.into() }, close + 1)
        } else {
            let stop = self.stop(bytes, start);
            (text[start..stop].trim_ascii_end().into(), stop)
        };
        Ok((cell, stop, self.after_field(bytes, stop).ok_or_else(|| unclosed(text, start))?))
    }

    pub fn record(self, text: &str, start: usize) -> Result<Record<'_>> {
        let mut cells = Vec::new();
        let mut cursor = start;
        loop {
            let (cell, stop, next) = self.field(text, cursor)?;
            cells.push(cell);
            if next == ENDED {
                return Ok(Record { start, end: next_line(text, stop), cells });
            }
            cursor = next;
        }
    }

    /// Every record from `start` on, empty ones too. It stops after an error.
    pub fn records(self, text: &str, mut start: usize) -> impl Iterator<Item = Result<Record<'_>>> {
        std::iter::from_fn(move || {
            let record = (start < text.len()).then(|| self.record(text, start))?;
            start = record.as_ref().map_or(text.len(), |record| record.end);
            Some(record)
        })
    }

    /// Whether the line at `start` holds nothing but separators, padding and empty quotes.
    fn is_blank(self, bytes: &[u8], start: usize) -> bool {
        let mut rest = &bytes[start..];
        loop {
            rest = match rest {
                [] | [b'\n' | b'\r' | 0x1a, ..] => return true,
                [b'"', b'"', tail @ ..] if tail.first() != Some(&b'"') => tail,
                [byte, tail @ ..] if self.splits(*byte) || self.pads(*byte) => tail,
                _ => return false,
            }
        }
    }
}

/// Where each record starts. Blank ones are left out, unless `keep_gaps` and a value follows them.
pub fn starts(text: &str, from: usize, separator: Separator, keep_gaps: bool) -> Result<Vec<usize>> {
    const PIECE: usize = 1 << 21;
    let bytes = text.as_bytes();
    let body = &bytes[from.min(bytes.len())..];
    if keep_gaps || body.len() <= PIECE || body.par_chunks(PIECE).any(|piece| memchr::memchr(b'"', piece).is_some()) {
        return starts_in_order(text, from, separator, keep_gaps);
    }
    // With no quotes, every line is a record, so the pieces can be searched apart.
    let mut ends = vec![from];
    while let Some(&last) = ends.last().filter(|&&last| last < bytes.len()) {
        let rest = bytes.get(last + PIECE..).unwrap_or_default();
        ends.push(memchr::memchr(b'\n', rest).map_or(bytes.len(), |found| last + PIECE + found + 1));
    }
    let pieces = ends.par_windows(2).map(|ends| starts_in_order(&text[..ends[1]], ends[0], separator, false));
    Ok(pieces.collect::<Result<Vec<_>>>()?.concat())
}

fn starts_in_order(text: &str, from: usize, separator: Separator, keep_gaps: bool) -> Result<Vec<usize>> {
    let bytes = text.as_bytes();
    let mut starts = Vec::new();
    let mut filled = 0;
    let mut at = from;
    while at < bytes.len() {
        let start = at;
        let blank = separator.is_blank(bytes, at);
        if !blank || (keep_gaps && filled > 0) {
            starts.push(start);
        }
        if !blank {
            filled = starts.len();
        }
        loop {
            at = find(bytes, at, *b"\n\r\"");
            if bytes.get(at) != Some(&b'"') {
                break;
            }
            let before = bytes[start..at].iter().rfind(|&&byte| separator.splits(byte) || !separator.pads(byte));
            at = 1 + if before.is_none_or(|&byte| separator.splits(byte)) { closing_quote(text, at)? } else { at };
        }
        at += 1 + usize::from(bytes[at..].starts_with(b"\r\n"));
    }
    starts.truncate(filled);
    Ok(starts)
}

/// The error for a record with too few or too many cells.
pub fn ragged(text: &str, record: &Record, expected: usize) -> Result<()> {
    let line = line_number(text, record.start);
    let found = crate::error::counted(record.cells.len(), "cell");
    bail!("line {line} has {found}, where the other rows have {expected}";
        "look for a missing cell, or for a separator inside a cell that is not in quotes")
}
