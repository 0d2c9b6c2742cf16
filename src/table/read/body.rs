//! Reads the rows straight into columns, in parallel.
//!
//! Each task walks a tile of rows column by column, with a cursor for each row. That keeps the writes
//! contiguous however wide the file is, and lets the processor overlap the parsing of several cells.

use super::cells::{Format, first_few, unprotected};
use super::decimals::{self, Decimals};
use super::header::Layout;
use super::records::{ENDED, Separator, ragged};
use crate::error::Result;
use crate::runtime::{Context, memory};
use crate::table::{Column, Text};
use crate::text::line_number;
use rayon::prelude::*;

const TILE_ROWS: usize = decimals::AT_ONCE;
const AHEAD_CELLS: usize = 64;
const CELLS_PER_TASK: usize = 1 << 18;

enum Cells {
    Numbers(Vec<f64>),
    Texts(Vec<Option<Text>>),
    Skipped,
}

/// One task's rows of one column.
enum Part<'a> {
    Numbers(&'a mut [f64]),
    Texts(&'a mut [Option<Text>]),
    Skipped,
}

/// What a task keeps from one tile to the next.
struct Task<'a> {
    parts: Vec<Part<'a>>,
    /// Which numeric columns held something else.
    failed: Vec<bool>,
    plain: Decimals,
}

/// Some text, and where rows start in it.
pub type Piece<'a> = (&'a str, &'a [usize]);

/// Columns that are being filled.
pub struct Body<'a> {
    layout: &'a Layout<'a>,
    format: &'a Format,
    columns: Vec<Cells>,
    filled: usize,
    room: usize,
}

impl Cells {
    fn resize(&mut self, rows: usize) {
        match self {
            Cells::Numbers(values) => values.resize(rows, 0.0),
            Cells::Texts(texts) => texts.resize_with(rows, || None),
            Cells::Skipped => {}
        }
    }
}

fn holds_rownames(layout: &Layout, j: usize) -> bool {
    j == 0 && layout.names[0].is_empty()
}

impl<'a> Body<'a> {
    /// Room for this many rows, in the types that the first rows suggest.
    pub fn new(layout: &'a Layout, format: &'a Format, room: usize) -> Result<Body<'a>> {
        memory::check(room, layout.names.len())?;
        let sample = &layout.sample[..layout.sample.len().min(room)];
        let is_numeric = |j: usize| sample.iter().all(|row| format.quick_number(row.cell(j)).is_some());
        let guess = |j| match is_numeric(j) && !holds_rownames(layout, j) {
            true => Cells::Numbers(Vec::with_capacity(room)),
            false => Cells::Texts(Vec::with_capacity(room)),
        };
        // A few long columns are allocated on this thread, where the memory of earlier tables is reused.
        let columns = (0..layout.names.len()).into_par_iter().with_min_len(64).map(guess).collect();
        Ok(Body { layout, format, columns, filled: 0, room })
    }

    /// Adds the rows, and says which numeric columns held something else.
    pub fn append(&mut self, pieces: &[Piece], context: &Context) -> Result<Vec<bool>> {
        let first_row = self.filled;
        self.filled += pieces.iter().map(|(_, starts)| starts.len()).sum::<usize>();
        if self.filled > self.room {
            memory::check(self.filled, self.columns.len())?;
        }
        fill(pieces, first_row, self.layout, self.format, &mut self.columns, context)
    }

    /// `line_of` turns a row into its line, and is told whether that will be shown.
    pub fn finish(self, line_of: &dyn Fn(usize, bool) -> usize, remarks: &mut Vec<String>) -> Result<Vec<Column>> {
        let Body { layout, format, columns, .. } = self;
        let missing = format.missing_numbers();
        let mut notes = Vec::new();
        let finish = |(j, cells)| match cells {
            Cells::Texts(cells) if holds_rownames(layout, j) => Ok(unprotected(cells)),
            Cells::Texts(cells) => {
                let is_shown = notes.len() < 3;
                format.interpret(&layout.names[j], cells, &|row| line_of(row, is_shown), &mut notes)
            }
            Cells::Numbers(mut values) => {
                if !missing.is_empty() {
                    values.iter_mut().filter(|x| missing.contains(x)).for_each(|x| *x = f64::NAN);
                }
                Ok(values.into())
            }
            Cells::Skipped => Ok(Vec::new().into()),
        };
        let columns = columns.into_iter().enumerate().map(finish).collect::<Result<_>>()?;
        remarks.extend(first_few(notes));
        Ok(columns)
    }
}

pub fn read(
    text: &str,
    starts: &[usize],
    layout: &Layout,
    format: &Format,
    remarks: &mut Vec<String>,
    context: &Context,
) -> Result<Vec<Column>> {
    let rows = starts.len();
    if rows.saturating_mul(layout.required) > text.len() {
        for &start in starts {
            check_width(text, start, layout, format.separator)?;
        }
    }
    let task_rows = (CELLS_PER_TASK / layout.names.len().max(1)).max(TILE_ROWS);
    let pieces: Vec<Piece> = starts.chunks(task_rows).map(|starts| (text, starts)).collect();
    let mut body = Body::new(layout, format, rows)?;
    let failed = body.append(&pieces, context)?;
    if failed.contains(&true) {
        let mut again =
            Vec::from_iter(failed.iter().map(|&failed| if failed { Cells::Texts(Vec::new()) } else { Cells::Skipped }));
        fill(&pieces, 0, layout, format, &mut again, context)?;
        let replaced = body.columns.iter_mut().zip(again).filter(|(_, new)| !matches!(new, Cells::Skipped));
        replaced.for_each(|(old, new)| *old = new);
    }
    // A true line number costs a pass over the file.
    let line_of = |row: usize, is_shown| if is_shown { line_number(text, starts[row]) } else { row + layout.line + 1 };
    body.finish(&line_of, remarks)
}

/// The cells of each piece's rows in turn.
fn shares<'a, T>(mut cells: &'a mut [T], pieces: &[Piece]) -> impl Iterator<Item = &'a mut [T]> {
    pieces.iter().map_while(move |(_, starts)| cells.split_off_mut(..starts.len()))
}

/// Fills the columns from `first_row` on, a task for each piece, and says which numeric ones held something else.
fn fill(
    pieces: &[Piece],
    first_row: usize,
    layout: &Layout,
    format: &Format,
    columns: &mut [Cells],
    context: &Context,
) -> Result<Vec<bool>> {
    let width = columns.len();
    let rows = first_row + pieces.iter().map(|(_, starts)| starts.len()).sum::<usize>();
    // Growing just before each batch leaves the new cells in cache.
    columns.par_iter_mut().for_each(|column| column.resize(rows));
    let mut tasks: Vec<Vec<Part>> = pieces.iter().map(|_| Vec::with_capacity(width)).collect();
    for column in columns {
        let each = tasks.iter_mut();
        match column {
            Cells::Numbers(all) => {
                each.zip(shares(&mut all[first_row..], pieces)).for_each(|(task, part)| task.push(Part::Numbers(part)))
            }
            Cells::Texts(all) => {
                each.zip(shares(&mut all[first_row..], pieces)).for_each(|(task, part)| task.push(Part::Texts(part)))
            }
            Cells::Skipped => each.for_each(|task| task.push(Part::Skipped)),
        }
    }
    let progress = context.task("loading", tasks.len());
    let run = |(parts, &(text, starts)): (Vec<Part>, &Piece)| {
        progress.tick()?;
        let mut task = Task { parts, failed: vec![false; width], plain: Decimals::default() };
        for (tile, starts) in starts.chunks(TILE_ROWS).enumerate() {
            let is_sound = fill_tile(text, starts, tile * TILE_ROWS, layout.required, format, &mut task);
            // The slow reading finds the first fault in file order, and words the error.
            if !matches!(is_sound, Ok(true)) {
                starts.iter().try_for_each(|&start| check_width(text, start, layout, format.separator))?;
            }
        }
        Ok(task.failed)
    };
    let results: Vec<Result<Vec<bool>>> = tasks.into_par_iter().zip(pieces).map(run).collect();
    results.into_iter().try_fold(vec![false; width], |all, one| Ok(all.iter().zip(one?).map(|(a, b)| a | b).collect()))
}

fn check_width(text: &str, start: usize, layout: &Layout, separator: Separator) -> Result<()> {
    let record = separator.record(text, start)?;
    let overflows = record.cells.iter().skip(layout.names.len()).any(|cell| !cell.is_empty());
    if overflows || record.cells.len() < layout.required { ragged(text, &record, layout.names.len()) } else { Ok(()) }
}

/// Gives false if some row has too few cells, or may have too many.
fn fill_tile(
    text: &str,
    starts: &[usize],
    first_row: usize,
    required: usize,
    format: &Format,
    Task { parts, failed, plain }: &mut Task,
) -> Result<bool> {
    let bytes = text.as_bytes();
    let separator = format.separator;
    let mut cursors = [ENDED; TILE_ROWS];
    cursors.iter_mut().zip(starts).for_each(|(cursor, &start)| *cursor = separator.skip_padding(bytes, start));
    // Spaces come in runs, so no one byte ends their cells: this one is never in UTF-8.
    let mark = if let Separator::Byte(mark) = separator { mark } else { 0xff };
    let width = parts.len();
    let mut is_sound = true;
    for (j, part) in parts.iter_mut().enumerate() {
        if j % AHEAD_CELLS == AHEAD_CELLS - 1 {
            fetch_ahead(bytes, &cursors);
        }
        let mut next_cell = |cursor: &mut usize| -> Result<_> {
            if *cursor == ENDED {
                is_sound &= j >= required;
                return Ok("".into());
            }
            let (cell, _, next) = separator.field(text, *cursor)?;
            *cursor = next;
            Ok(cell)
        };
        match part {
            Part::Numbers(values) => {
                let is_last = j + 1 == width;
                let stops = if is_last { *b"\n\r" } else { [mark; 2] };
                if decimals::read(bytes, &mut cursors, format.decimal, stops, plain) {
                    values[first_row..][..TILE_ROWS].copy_from_slice(&plain.values);
                    if is_last {
                        cursors.fill(ENDED);
                    }
                    continue;
                }
                for (i, (value, cursor)) in values[first_row..].iter_mut().zip(cursors.iter_mut()).enumerate() {
                    if let Some((x, next)) = whole_field(bytes, *cursor, plain.values[i], plain.lengths[i], format) {
                        *value = x;
                        *cursor = next;
                    } else if let Some(x) = format.quick_number(next_cell(cursor)?.trim()) {
                        *value = x;
                    } else {
                        failed[j] = true;
                    }
                }
            }
            Part::Texts(texts) => {
                for (slot, cursor) in texts[first_row..].iter_mut().zip(cursors.iter_mut()) {
                    let plain = separator.plain_field(text, *cursor).filter(|(cell, _)| cell.len() <= Text::INLINE_CAP);
                    if let Some((cell, next)) = plain {
                        *cursor = next;
                        if !format.is_missing(cell) {
                            slot.get_or_insert_with(|| Text::new_inline(cell));
                        }
                        continue;
                    }
                    let cell = next_cell(cursor)?;
                    let cell = if cell.starts_with('\'') { &cell } else { cell.trim() };
                    *slot = (!format.is_missing(cell)).then(|| Text::new(cell));
                }
            }
            Part::Skipped => cursors[..starts.len()].iter_mut().try_for_each(|cursor| next_cell(cursor).map(drop))?,
        }
    }
    Ok(is_sound && cursors.iter().all(|&cursor| cursor == ENDED))
}

/// Long rows lie too far apart for the processor to follow, so their next cells are brought into cache in one go.
fn fetch_ahead(bytes: &[u8], cursors: &[usize]) {
    for rest in cursors.iter().filter_map(|&cursor| bytes.get(cursor..)) {
        std::hint::black_box(rest.iter().take(12 * AHEAD_CELLS).step_by(64).fold(0, |all, byte| all | byte));
    }
}

/// The number in the field at `at`, and the next field's cursor, given the `length` of the plain decimal that starts it.
/// Anything unusual is left to `Format::quick_number`.
#[inline(always)]
fn whole_field(bytes: &[u8], at: usize, plain: f64, length: usize, format: &Format) -> Option<(f64, usize)> {
    if length == 0 {
        return None;
    }
    if let Some(next) = format.separator.after_field(bytes, at + length) {
        return Some((plain, next));
    }
    // More places, or an exponent.
    let (x, length) = fast_float2::parse_partial::<f64, _>(&bytes[at..]).ok()?;
    let next = format.separator.after_field(bytes, at + length)?;
    (format.decimal == b'.' && x.is_finite()).then_some((x, next))
}
