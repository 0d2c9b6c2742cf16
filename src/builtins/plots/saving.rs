//! A plot as the bytes of a file, at the size that `save` was given.

use crate::error::Result;
use crate::lang::{Call, Value};
use crate::render::plot::Figure;
use crate::render::plot::export::Drawing;
use crate::render::plot::svg::{self, PIXELS_PER_INCH, PIXELS_PER_MM, Page, SCREEN_FONT_SIZE};

const UNITS: [(&str, f64); 5] = [
    ("mm", PIXELS_PER_MM),
    ("cm", 10.0 * PIXELS_PER_MM),
    ("in", PIXELS_PER_INCH),
    ("pt", PIXELS_PER_INCH / 72.0),
    ("px", 1.0),
];
/// In points: what most journals ask for.
const PRINT_FONT_SIZE: f64 = 8.0;
/// Where only a width is given, a panel is at least this share of its natural height, so that its labels fit.
const LEAST_HEIGHT: f64 = 0.55;

/// In pixels.
fn length(call: &Call, name: &str) -> Result<Option<f64>> {
    let in_unit =
        |text: &str, (unit, pixels): (&str, f64)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * pixels);
    let pixels = match call.value(name) {
        Value::Nothing => return Ok(None),
        Value::Text(text) => UNITS.into_iter().find_map(|unit| in_unit(text.trim(), unit)),
        other => other.single_number(),
    };
    let expected = "from 100 to 20000 pixels, or as much in mm, cm or in, such as \"85mm\"";
    pixels.filter(|pixels| (100.0..=20_000.0).contains(pixels)).map(Some).ok_or_else(|| call.mismatch(name, expected))
}

fn within(call: &Call, name: &str, least: f64, most: f64) -> Result<Option<f64>> {
    match call.optional::<f64>(name)? {
        Some(x) if !(least..=most).contains(&x) => Err(call.mismatch(name, &format!("from {least} to {most}"))),
        given => Ok(given),
    }
}

fn page(call: &Call, figure: &Figure) -> Result<Page> {
    let has_unit = |name: &str| matches!(call.value(name), Value::Text(text) if !text.ends_with("px"));
    let is_for_print = has_unit("width") || has_unit("height");
    let usual = if is_for_print { PRINT_FONT_SIZE } else { SCREEN_FONT_SIZE };
    let font_size = within(call, "font_size", 4.0, 36.0)?.unwrap_or(usual);
    let (natural_width, natural_height) = figure.natural_size();
    let width = length(call, "width")?.unwrap_or(natural_width.into());
    let shrunk = (width / f64::from(natural_width)).max(LEAST_HEIGHT * font_size / SCREEN_FONT_SIZE);
    let height = length(call, "height")?.unwrap_or(f64::from(natural_height) * if is_for_print { shrunk } else { 1.0 });
    Ok(Page { width, height, font_size, is_for_print })
}

/// `extension` is `svg`, `pdf` or `png`.
pub fn file_bytes(call: &Call, figure: &Figure, extension: &str) -> Result<Vec<u8>> {
    let context = &call.interp.context;
    let page = page(call, figure)?;
    let dpi = within(call, "dpi", 30.0, 2400.0)?;
    let is_png = extension == "png";
    if dpi.is_some() && !is_png {
        context.note(format!("`dpi` has no effect on a .{extension}, which is sharp at any size"));
    }
    if extension == "svg" {
        return Ok(context.interruptible(|| svg::render_page(figure, page))?.into_bytes());
    }
    // A size in pixels means just those pixels, unless a resolution is asked for.
    let is_in_pixels = !page.is_for_print && (call.has("width") || call.has("height"));
    let dpi = dpi.unwrap_or(if is_in_pixels { PIXELS_PER_INCH } else { 300.0 });
    let figure = figure.clone();
    let draw = move || {
        let drawing = Drawing::of(&figure, page);
        if is_png { drawing.png(dpi) } else { drawing.pdf() }.map(|bytes| (bytes, drawing.lacking()))
    };
    let (bytes, lacking) = context.abandonable(true, draw)??;
    if let Some(character) = lacking {
        context
            .note(format!("the built-in font has no `{character}`, which shows as a box; an .svg can use other fonts"));
    }
    Ok(bytes)
}
