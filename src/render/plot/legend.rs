//! A panel's legend. plotters' own is one column that lies over the data, and has no colour ramp.

use super::axis::{self, Range};
use super::colour::{Colour, Ramp};
use super::marks::rgb;
use super::sheet::{Look, Sheet, TICK_SIZE, ZOOM, small_width, zoomed};
use super::{Mark, Panel};
use crate::text::shortened;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

pub const ROW: f64 = 18.0;
/// An SVG may be shown in a wider font than it was measured with.
const SLACK: f64 = 1.12;
const MOST_ENTRIES: usize = 14;

/// It stands beside or above the panel, where it cannot cover the data.
pub struct Legend<'a> {
    entries: Vec<(String, &'a Mark, Colour)>,
    left_out: usize,
    ramp: Option<Ramp>,
}

impl<'a> Legend<'a> {
    pub fn of(panel: &'a Panel) -> Legend<'a> {
        let mut legend = Legend { entries: Vec::new(), left_out: 0, ramp: None };
        for (layer, colour) in panel.coloured_layers() {
            match (&layer.mark, &layer.label) {
                (Mark::Cells { values, .. }, _) => legend.ramp = Some(Ramp::over(values)),
                (_, Some(label)) if legend.entries.iter().any(|entry| entry.0 == *label && entry.2 == colour) => {}
                (_, Some(_)) if legend.entries.len() == MOST_ENTRIES => legend.left_out += 1,
                (mark, Some(label)) => legend.entries.push((shortened(label, 26), mark, colour)),
                _ => {}
            }
        }
        legend
    }

    pub fn width(&self) -> f64 {
        let entries = self.entries.iter().map(|(label, ..)| 30.0 + SLACK * small_width(label));
        entries.chain(self.ramp.map(|_| 62.0)).fold(0.0, f64::max)
    }

    /// Each entry's offset when they are set in rows; `None` if that takes more than three.
    pub fn in_rows(&self, room: f64) -> Option<Vec<(f64, f64)>> {
        let mut places = Vec::new();
        let mut along = 0.0;
        let mut down = 0.0;
        for (label, ..) in &self.entries {
            let width = 33.0 + small_width(label);
            if along > 0.0 && along + width - 11.0 > room {
                along = 0.0;
                down += ROW;
            }
            places.push((along, down));
            along += width;
        }
        (down <= 2.0 * ROW && self.ramp.is_none() && self.left_out == 0).then_some(places)
    }

    pub fn draw_in_rows(&self, sheet: &Sheet, (left, top): (f64, f64), places: &[(f64, f64)]) {
        for (entry, (along, down)) in self.entries.iter().zip(places) {
            draw_entry(sheet, entry, left + along, top + down);
        }
    }

    pub fn draw(&self, sheet: &Sheet, left: f64, mut top: f64, bottom: f64) {
        for entry in &self.entries {
            draw_entry(sheet, entry, left, top + 8.0);
            top += ROW;
        }
        if self.left_out > 0 {
            sheet.write(&format!("+ {} more", self.left_out), (left, top + 8.0), TICK_SIZE, HPos::Left, Look::Plain);
        }
        let Some(ramp) = self.ramp.filter(|ramp| {
            ramp.high - ramp.low > 1e-12 * ramp.high.abs().max(1e-270) && ramp.high - ramp.low < axis::LARGEST
        }) else {
            return;
        };
        let range = Range { low: ramp.low, high: ramp.high };
        let height = (bottom - top).min(180.0);
        // A band for each shade, centred on that shade's value.
        let steps = f64::from(Ramp::STEPS);
        let down = |step: f64| top + (step / steps).clamp(0.0, 1.0) * height;
        for step in (0..=Ramp::STEPS).map(f64::from) {
            let colour = ramp.colour(ramp.high - step / steps * (ramp.high - ramp.low));
            sheet.fill((left, down(step - 0.5)), (left + 12.0, down(step + 0.7)), rgb(colour).into());
        }
        for (at, label) in range.round_ticks(6) {
            sheet.write(
                &label,
                (left + 17.0, top + (1.0 - range.share(at)) * height),
                TICK_SIZE,
                HPos::Left,
                Look::Plain,
            );
        }
    }
}

fn draw_entry(sheet: &Sheet, (label, mark, colour): &(String, &Mark, Colour), left: f64, middle: f64) {
    match mark {
        Mark::Points { .. } => {
            drop(sheet.0.draw(&Circle::new(zoomed((left + 8.0, middle)), (3.5 * ZOOM) as i32, rgb(*colour).filled())))
        }
        Mark::Band { .. } => sheet.fill((left, middle - 5.0), (left + 16.0, middle + 5.0), rgb(*colour).mix(0.2)),
        Mark::Boxes(_) => sheet.fill((left, middle - 5.0), (left + 16.0, middle + 5.0), rgb(*colour).mix(0.6)),
        Mark::Errors(_) => {
            let at = |across: f64, down: f64| (left + 8.0 + across, middle + down);
            let ends = [at(-3.0, -5.0), at(3.0, -5.0), at(0.0, -5.0), at(0.0, 5.0), at(-3.0, 5.0), at(3.0, 5.0)];
            sheet.stroke(&ends, *colour, 1.1);
        }
        Mark::Rule { .. } => [0.0, 10.0]
            .into_iter()
            .for_each(|dash| sheet.stroke(&[(left + dash, middle), (left + dash + 6.0, middle)], *colour, 1.2)),
        _ => sheet.stroke(&[(left, middle), (left + 16.0, middle)], *colour, 2.0),
    }
    sheet.write(label, (left + 22.0, middle), TICK_SIZE, HPos::Left, Look::Plain);
}
