//! A file's cells, with each distinct text stored once: genotype files hold millions of a few codes.

use crate::data::read::cells::{Format, unprotect};
use crate::data::read::records::{self, ENDED};
use crate::data::read::{Options, separator};
use crate::data::{Names, Table, Text};
use crate::error::{Result, bail};
use crate::stats::{Context, memory};
use std::collections::HashMap;
use std::ops::Range;

pub struct Sheet {
    pub words: Vec<Text>,
    /// Row after row, as positions among the words.
    cells: Vec<u32>,
    width: usize,
    /// Each row's line in the file.
    lines: Vec<usize>,
    pub is_transposed: bool,
    separator: records::Separator,
}

impl Sheet {
    /// A line that starts with `#` is skipped, unless it could be a row: its first cell may be `#N/A`, or an id.
    pub fn read(text: &str, options: &Options, context: &Context) -> Result<Sheet> {
        let (separator, start) = separator::choose(text, 0, options)?;
        let mut starts = records::starts(text, separator::after_comments(text, start), separator, false)?;
        let Some(&first) = starts.first() else { bail!("the file is empty") };
        let width = separator.record(text, first)?.cells.len();
        let is_short = |at: usize| !separator.record(text, at).is_ok_and(|record| record.cells.len() >= width);
        starts.retain(|&at| !(text[at..].starts_with('#') && is_short(at)));
        let mut sheet = Sheet {
            words: Vec::new(),
            cells: memory::reserve(text.len().min(starts.len() * width), 1)?,
            width,
            lines: Vec::new(),
            is_transposed: false,
            separator,
        };
        // Codes of one or two bytes, which are nearly all, skip the hashing.
        let (mut short, mut long) = (vec![u32::MAX; 1 << 16], HashMap::<Text, u32>::new());
        let (progress, mut counted) = (context.task("loading", starts.len()), (0, 1));
        for &start in &starts {
            progress.tick()?;
            counted = (start, counted.1 + crate::text::line_number(&text[counted.0..], start - counted.0) - 1);
            sheet.lines.push(counted.1);
            let (mut cursor, row_start) = (start, sheet.cells.len());
            while cursor != ENDED {
                let (cell, _, next) = separator.field(text, cursor)?;
                let (cell, fresh) = (cell.trim(), sheet.words.len() as u32);
                let known = match *cell.as_bytes() {
                    [only] => &mut short[usize::from(only)],
                    [first, second] => &mut short[usize::from(first) << 8 | usize::from(second)],
                    _ => long.entry(cell.into()).or_insert(u32::MAX),
                };
                if *known == u32::MAX {
                    *known = fresh;
                    sheet.words.push(cell.into());
                }
                sheet.cells.push(*known);
                cursor = next;
            }
            let found = &sheet.cells[row_start..];
            if found.len() < width || found[width..].iter().any(|&word| !sheet.words[word as usize].is_empty()) {
                let place = if found.len() < width {
                    format!("it stops before `{}`", sheet.text(0, found.len()))
                } else {
                    format!("it runs on past `{}`", sheet.text(0, width - 1))
                };
                bail!("line {} has {} cells, where the first line has {width}: {place}", counted.1, found.len());
            }
            sheet.cells.truncate(row_start + width);
        }
        Ok(sheet)
    }

    pub fn shape(&self) -> (usize, usize) {
        if self.is_transposed { (self.width, self.lines.len()) } else { (self.lines.len(), self.width) }
    }

    #[inline]
    pub fn word(&self, row: usize, column: usize) -> usize {
        self.cells[if self.is_transposed { column * self.width + row } else { row * self.width + column }] as usize
    }

    pub fn text(&self, row: usize, column: usize) -> &Text {
        &self.words[self.word(row, column)]
    }

    /// The text, without any apostrophe that `save` put before it.
    pub fn label(&self, row: usize, column: usize) -> Text {
        unprotect(self.text(row, column)).into()
    }

    /// One column's labels, from `first_row` down.
    pub fn labels(&self, first_row: usize, column: usize) -> Names {
        (first_row..self.shape().0).map(|row| self.label(row, column)).collect()
    }

    /// Some columns, from `first_row` down, under the names in the first row.
    pub fn table(
        &self,
        first_row: usize,
        columns: Range<usize>,
        missing: &[Text],
        remarks: &mut Vec<String>,
    ) -> Result<Table> {
        let format = Format::new(self.separator, &Options { missing: Some(missing.to_vec()), ..Options::default() });
        let column = |j: usize| {
            let texts = (first_row..self.shape().0).map(|row| self.text(row, j));
            let cells = texts.map(|cell| (!format.is_missing(cell)).then(|| cell.clone())).collect();
            format.interpret(self.text(0, j), cells, &|row| self.line(first_row + row, j), remarks)
        };
        let table = Table::new(
            columns.clone().map(|j| self.label(0, j)).collect(),
            columns.map(column).collect::<Result<_>>()?,
        )?;
        Ok(Table { rows: self.shape().0 - first_row, ..table })
    }

    pub fn line(&self, row: usize, column: usize) -> usize {
        self.lines[if self.is_transposed { column } else { row }]
    }
}
