//! A figure in Braille characters, each of which holds two by four dots.

use super::plot::marks::Canvas;
use super::plot::{Colour, Figure, Mark, Panel, axis, colour, scale};
use super::terminal::Screen;
use crate::text::{harmless, shortened};
use plotters::prelude::IntoDrawingArea;
use plotters_backend::{BackendColor, BackendCoord, DrawingBackend, DrawingErrorKind};
use unicode_width::UnicodeWidthStr;

const MOST_PANELS: usize = 4;

/// For each character, its dots and its colour.
struct Dots<'a> {
    cells: &'a mut [(u8, Colour)],
    columns: usize,
    /// A heat map's shades become the density of the dots.
    dithers: bool,
}

impl DrawingBackend for Dots<'_> {
    type ErrorType = !;

    fn get_size(&self) -> (u32, u32) {
        (2 * self.columns as u32, 4 * (self.cells.len() / self.columns) as u32)
    }

    fn ensure_prepared(&mut self) -> Result<(), DrawingErrorKind<!>> {
        Ok(())
    }

    fn present(&mut self) -> Result<(), DrawingErrorKind<!>> {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Result<(), DrawingErrorKind<!>> {
        const BITS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
        const THRESHOLDS: [[u8; 2]; 4] = [[225, 115], [85, 170], [140, 60], [40, 200]];
        let (width, height) = self.get_size();
        if (0..width as i32).contains(&x) && (0..height as i32).contains(&y) {
            let x = x as usize;
            let y = y as usize;
            let (red, green, blue) = colour.rgb;
            if !self.dithers || green < THRESHOLDS[y % 4][x % 2] {
                let cell = &mut self.cells[y / 4 * self.columns + x / 2];
                *cell = (cell.0 | BITS[y % 4][x % 2], Colour(red, green, blue));
            }
        }
        Ok(())
    }
}

/// Black and grey take the terminal's own text colour, which shows on any background.
fn tinted(screen: Screen, text: &str, tint: Colour) -> String {
    let level = |value: u8| (u32::from(value) * 5 + 127) / 255;
    match tint {
        colour::BLACK => text.into(),
        colour::GREY => screen.paint("2", text),
        Colour(red, green, blue) => {
            screen.paint(&format!("38;5;{}", 16 + 36 * level(red) + 6 * level(green) + level(blue)), text)
        }
    }
}

pub fn render(figure: &Figure, screen: Screen) -> String {
    let rows = if figure.panels.len() == 1 { 14 } else { 8 };
    let panels: Vec<String> =
        figure.panels.iter().take(MOST_PANELS).map(|panel| draw_panel(panel, rows, screen)).collect();
    let more =
        figure.panels.len().checked_sub(MOST_PANELS + 1).map(|more| format!("… and {} more in the file\n", more + 1));
    panels.join("\n") + &more.unwrap_or_default()
}

fn draw_panel(panel: &Panel, rows: usize, screen: Screen) -> String {
    let panel = &*scale::flattened(panel);
    let (x, y) = axis::ranges(panel);
    let y_ticks = y.ticks_for(panel, true, rows / 2 + 1);
    let margin = y_ticks.iter().map(|(_, label)| label.width()).max().unwrap_or(0);
    let columns = screen.width.min(if panel.is_wide { 120 } else { 80 }).saturating_sub(margin + 3).max(10);
    let mut cells = vec![(0, colour::BLACK); rows * columns];
    let dithers = panel.layers.iter().any(|layer| matches!(layer.mark, Mark::Cells { .. }));
    Canvas { area: &Dots { cells: &mut cells, columns, dithers }.into_drawing_area(), x, y, pixel: 1.0 }
        .draw_marks(panel);

    let plain = |text: &str| shortened(&harmless(text, false), screen.width);
    let mut lines = vec![screen.paint("1", &plain(&panel.title)), plain(&panel.y.label)];
    lines.retain(|line| !line.is_empty());
    for (row, cells) in cells.chunks(columns).enumerate() {
        let tick =
            y_ticks.iter().find(|(at, _)| ((1.0 - y.share(*at)) * (4 * rows - 1) as f64).round() as usize / 4 == row);
        let label = tick.map_or("", |(_, label)| label);
        let glyph = |&(dots, _): &(u8, Colour)| {
            if dots == 0 { ' ' } else { char::from_u32(0x2800 + u32::from(dots)).unwrap_or(' ') }
        };
        let run = |run: &[(u8, Colour)]| tinted(screen, &run.iter().map(glyph).collect::<String>(), run[0].1);
        let picture: String = cells.chunk_by(|a, b| a.1 == b.1).map(run).collect();
        lines.push(format!(
            "{}{label} {}{}",
            " ".repeat(margin - label.width()),
            if tick.is_some() { '┤' } else { '│' },
            picture.trim_end()
        ));
    }
    let mut baseline = vec!['─'; columns];
    let mut labels = String::new();
    for (at, label) in x.ticks_for(panel, false, columns / 9) {
        let column = (x.share(at) * (2 * columns - 1) as f64).round() as usize / 2;
        let start = (margin + 2 + column).saturating_sub(label.width() / 2);
        if (labels.is_empty() || start > labels.width()) && start + label.width() <= screen.width {
            labels += &format!("{}{label}", " ".repeat(start - labels.width()));
            baseline[column.min(columns - 1)] = '┬';
        }
    }
    lines.extend([format!("{} └{}", " ".repeat(margin), String::from_iter(baseline)), labels]);
    let label = plain(&panel.x.label);
    lines.push(format!("{}{label}", " ".repeat((margin + 2 + columns / 2).saturating_sub(label.width() / 2))));
    let keyed = panel.coloured_layers().filter(|(layer, _)| screen.colour && !matches!(layer.mark, Mark::Band { .. }));
    let entry = |(layer, colour): (&crate::render::plot::Layer, Colour)| {
        Some(format!("{}\u{a0}{}", tinted(screen, "■", colour), plain(layer.label.as_ref()?)))
    };
    lines.push(screen.wrap(&keyed.filter_map(entry).take(10).collect::<Vec<_>>().join("   "), "  ", "  "));
    lines.retain(|line| !line.trim().is_empty());
    lines.join("\n") + "\n"
}
