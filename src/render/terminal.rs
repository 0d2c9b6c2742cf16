//! Blocks as text for a terminal of a given width.

use super::math::layout;
use super::{Block, Grid, highlight, markdown};
use crate::runtime::interrupt::checkpoint;
use crate::text::{harmless, shortened};
use pulldown_cmark::{Event, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

const BOLD: &str = "1";
const DIM: &str = "2";
const HEADING: &str = "1;36";

/// Paragraphs stay readable on a wide screen.
const WIDEST_TEXT: usize = 88;

#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub colour: bool,
}

fn padded(text: &str, width: usize, is_right_aligned: bool) -> String {
    let gap = " ".repeat(width.saturating_sub(text.width()));
    if is_right_aligned { gap + text } else { format!("{text}{gap}") }
}

impl Screen {
    pub fn paint(&self, style: &str, text: &str) -> String {
        if self.colour && !text.is_empty() { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
    }

    pub fn wrap(&self, text: &str, first: &str, later: &str) -> String {
        let options =
            textwrap::Options::new(self.width.min(WIDEST_TEXT)).initial_indent(first).subsequent_indent(later);
        let options = options
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(text, options.break_words(false)).replace('\u{a0}', " ")
    }

    /// The blocks with a blank line between them. Figures are left to the caller, which has a file to write.
    pub fn render(&self, blocks: &[Block]) -> String {
        let mut text = String::new();
        for (i, block) in blocks.iter().enumerate() {
            let follows_closely = matches!(
                (i.checked_sub(1).map(|i| &blocks[i]), block),
                (None | Some(Block::Heading(_)), _) | (_, Block::Printed(_))
            );
            text += if follows_closely { "" } else { "\n" };
            text += &self.block(block);
            text.push('\n');
        }
        text
    }

    fn block(&self, block: &Block) -> String {
        match block {
            Block::Heading(text) => self.paint(HEADING, &self.wrap(&harmless(text, false), "", "")),
            Block::Answer(text) => self.paint(BOLD, &self.wrap(&harmless(text, false), "", "")),
            Block::Text(text) => self.wrap(&harmless(text, false), "", ""),
            Block::Printed(text) => harmless(text, true),
            Block::Code(code) if self.colour => highlight::ansi(&harmless(code, true)),
            Block::Code(code) => harmless(code, true),
            Block::Prose(text) => self.prose(text),
            Block::Formula(sides) => self.formula(sides),
            Block::Values { cells, names, left_out } => self.values(cells, names.as_deref(), *left_out),
            Block::Grid(grid) => self.grid(grid),
            Block::Figure(_, path) => {
                format!("[plot{}]", path.as_ref().map_or(String::new(), |path| format!(": {}", path.display())))
            }
        }
    }

    fn formula(&self, sides: &[String]) -> String {
        let lines = layout::equation(sides, self.width.min(100).saturating_sub(4));
        lines.iter().map(|line| format!("    {line}").trim_end().to_string()).collect::<Vec<_>>().join("\n")
    }

    fn values(&self, cells: &[String], names: Option<&[String]>, left_out: usize) -> String {
        let Some(names) = names.filter(|names| !names.is_empty()) else {
            let more = (left_out > 0).then(|| format!("… {left_out} more"));
            let unbroken = |cell: &String| harmless(cell, false).replace(' ', "\u{a0}");
            let items: Vec<String> = cells.iter().chain(&more).inspect(|_| checkpoint()).map(unbroken).collect();
            return self.bracketed(&items);
        };
        let mut rows = vec![(String::new(), String::new())];
        for (name, cell) in names.iter().zip(cells) {
            checkpoint();
            let [name, cell] = [name, cell].map(|text| shortened(&harmless(text, false), 40));
            let width = name.width().max(cell.width());
            if rows.last().is_some_and(|(top, _)| !top.is_empty() && top.width() + width > self.width) {
                rows.push(Default::default());
            }
            let (top, bottom) = rows.last_mut().expect("there is always a row");
            *top += &(padded(&name, width, true) + "  ");
            *bottom += &(padded(&cell, width, true) + "  ");
        }
        let lines = rows.iter().flat_map(|(top, bottom)| [self.paint(BOLD, top.trim_end()), bottom.trim_end().into()]);
        lines
            .chain((left_out > 0).then(|| self.paint(DIM, &format!("… {left_out} more"))))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// `[a, b, c]`. A long list is wrapped in pieces, so that Ctrl-C is heard between them.
    fn bracketed(&self, items: &[String]) -> String {
        const PIECE: usize = 10_000;
        let count = items.len().div_ceil(PIECE).max(1);
        let piece = |i: usize| {
            checkpoint();
            let piece = items[i * PIECE..items.len().min((i + 1) * PIECE)].join(", ");
            let end = if i + 1 == count { "]" } else { "," };
            self.wrap(&(piece + end), if i == 0 { "[" } else { " " }, " ")
        };
        (0..count).map(piece).collect::<Vec<_>>().join("\n")
    }

    fn grid(&self, grid: &Grid) -> String {
        let mut lines = vec![String::new(); grid.rows() + 1];
        let mut used = 0;
        let mut shown = 0;
        for (j, column) in grid.columns.iter().enumerate() {
            // The last column may take whatever room is left.
            let room = if j + 1 == grid.columns.len() {
                self.width.saturating_sub(used).max(24)
            } else {
                (self.width / 2).clamp(12, 44)
            };
            let cells: Vec<String> = [&column.header]
                .into_iter()
                .chain(&column.cells)
                .inspect(|_| checkpoint())
                .map(|cell| shortened(&harmless(cell, false), room))
                .collect();
            let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
            if shown > 0 && used + width > self.width {
                break;
            }
            lines.iter_mut().zip(&cells).for_each(|(line, cell)| {
                checkpoint();
                *line += &(padded(cell, width, column.is_right_aligned) + "  ");
            });
            used += width + 2;
            shown += 1;
        }
        let header = Some(self.paint(BOLD, lines[0].trim_end())).filter(|header| !header.is_empty());
        let hidden: Vec<&str> = grid.columns[shown..].iter().map(|column| column.header.as_str()).collect();
        let named = if hidden.is_empty() { String::new() } else { format!(": {}", hidden.join(", ")) };
        let footnote = grid
            .footnote(hidden.len())
            .map(|note| self.paint(DIM, &shortened(&harmless(&(note + &named), false), self.width)));
        header
            .into_iter()
            .chain(lines[1..].iter().map(|line| line.trim_end().into()))
            .chain(footnote)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn prose(&self, source: &str) -> String {
        let mut paragraphs = Vec::<String>::new();
        let mut text = String::new();
        let mut marker = String::new();
        let mut numbers = Vec::<Option<u64>>::new();
        let mut table = Vec::<Vec<String>>::new();
        let mut in_list = false;
        let mut flush = |text: &mut String, marker: &mut String, ready: Option<String>| {
            let text = std::mem::take(text);
            let marker = std::mem::take(marker);
            let wrapped =
                (!text.trim().is_empty()).then(|| self.wrap(text.trim(), &marker, &" ".repeat(marker.width())));
            match (wrapped, paragraphs.last_mut()) {
                (Some(item), Some(list)) if in_list && !marker.is_empty() => *list += &format!("\n{item}"),
                (None, _) => {}
                (Some(wrapped), _) => {
                    in_list = !marker.is_empty();
                    paragraphs.push(wrapped);
                }
            }
            in_list &= ready.is_none();
            paragraphs.extend(ready);
        };
        for event in markdown(source) {
            match event {
                Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => text += &harmless(&words, true),
                Event::Code(code) => {
                    let code = harmless(&code, false);
                    // Short code stays on one line, to be typed as it stands.
                    let code = if code.len() <= self.width / 2 { code.replace(' ', "\u{a0}") } else { code };
                    text += &if self.colour { self.paint("36", &code) } else { format!("`{code}`") };
                }
                Event::InlineMath(tex) => text += &layout::one_line(&tex).replace(' ', "\u{a0}"),
                Event::DisplayMath(tex) => flush(&mut text, &mut marker, Some(self.formula(&[tex.to_string()]))),
                Event::SoftBreak => text.push(' '),
                Event::HardBreak => text.push('\n'),
                Event::Start(Tag::Strong) if self.colour => text += "\x1b[1m",
                Event::Start(Tag::Emphasis) if self.colour => text += "\x1b[3m",
                Event::End(TagEnd::Strong | TagEnd::Emphasis) if self.colour => text += "\x1b[0m",
                Event::Start(Tag::List(first)) => {
                    flush(&mut text, &mut marker, None);
                    numbers.push(first);
                }
                Event::End(TagEnd::List(_)) => drop(numbers.pop()),
                Event::Start(Tag::Item) => {
                    let number =
                        numbers.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                    marker = "  ".repeat(numbers.len()) + &number.map_or("• ".into(), |number| format!("{number}. "));
                }
                Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock) => flush(&mut text, &mut marker, None),
                Event::End(TagEnd::Heading(_)) => {
                    let title = self.wrap(&std::mem::take(&mut text), "", "");
                    let rule = "─".repeat(title.lines().map(textwrap::core::display_width).max().unwrap_or(0));
                    flush(
                        &mut text,
                        &mut marker,
                        Some(format!("{}\n{}", self.paint(HEADING, &title), self.paint(DIM, &rule))),
                    );
                }
                Event::End(TagEnd::CodeBlock) => {
                    let code = self.block(&Block::Code(textwrap::indent(std::mem::take(&mut text).trim_end(), "    ")));
                    flush(&mut text, &mut marker, Some(code));
                }
                Event::Start(Tag::TableHead | Tag::TableRow) => table.push(Vec::new()),
                Event::End(TagEnd::TableCell) => {
                    table.last_mut().into_iter().for_each(|row| row.push(without_colour(&std::mem::take(&mut text))))
                }
                Event::End(TagEnd::Table) => {
                    let rows = std::mem::take(&mut table);
                    let grid = (0..rows[0].len())
                        .fold(Grid::default(), |grid, j| grid.left(&rows[0][j], rows[1..].iter().map(|row| &row[j])));
                    flush(&mut text, &mut marker, Some(self.grid(&grid)));
                }
                _ => {}
            }
        }
        paragraphs.join("\n\n")
    }
}

pub(super) fn without_colour(text: &str) -> String {
    let mut parts = text.split('\x1b');
    parts
        .next()
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once('m')?.1)))
        .collect::<String>()
        .replace('\u{a0}', " ")
}
