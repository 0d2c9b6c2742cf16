//! PDF and PNG, both made from the SVG with the built-in font alone, so that every machine gives the same picture.

use super::svg::{self, PIXELS_PER_INCH, Page};
use super::{Figure, font};
use crate::error::{Error, Result, bail};
use resvg::{tiny_skia, usvg};

const FACES: [&[u8]; 2] = [font::REGULAR, font::BOLD];
const MOST_PIXELS: f64 = 1e8;

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the figure could not be drawn: {cause}"))
}

/// A figure as SVG. The PDF writer reads it with its own, older release of `usvg`.
pub struct Drawing(String);

impl Drawing {
    pub fn of(figure: &Figure, page: Page) -> Drawing {
        Drawing(svg::render_page(figure, page))
    }

    /// A character of its text that the font lacks.
    pub fn lacking(&self) -> Option<char> {
        self.0.chars().find(|c| !c.is_ascii() && !font::has(*c))
    }

    pub fn pdf(&self) -> Result<Vec<u8>> {
        let mut options = svg2pdf::usvg::Options::default();
        for face in FACES {
            options.fontdb_mut().load_font_data(face.to_vec());
        }
        let tree = svg2pdf::usvg::Tree::from_str(&self.0, &options).map_err(failed)?;
        let page = svg2pdf::PageOptions { dpi: PIXELS_PER_INCH as f32 };
        svg2pdf::to_pdf(&tree, svg2pdf::ConversionOptions::default(), page).map_err(failed)
    }

    /// It has no transparency, and records its resolution, so that it prints at its size.
    pub fn png(&self, dpi: f64) -> Result<Vec<u8>> {
        let mut fonts = usvg::fontdb::Database::new();
        for face in FACES {
            fonts.load_font_data(face.to_vec());
        }
        let fonts = usvg::FontdbResolver::new(|| fonts);
        let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
        let tree = usvg::Tree::from_str(&self.0, &usvg::Options::default(), &resolvers).map_err(failed)?;
        let size = tree.size();
        let [width, height] =
            [size.width(), size.height()].map(|side| (f64::from(side) * dpi / PIXELS_PER_INCH).round());
        if width * height > MOST_PIXELS {
            bail!("a PNG of {width} × {height} pixels is too large: the limit is 100 million";
                "lower `dpi` or the size, or save a .pdf");
        }
        crate::runtime::memory::check_room(width as usize, height as usize)?;
        let mut canvas = tiny_skia::Pixmap::new(width as u32, height as u32).ok_or_else(|| failed("it has no size"))?;
        canvas.fill(tiny_skia::Color::WHITE);
        let stretch = tiny_skia::Transform::from_scale(width as f32 / size.width(), height as f32 / size.height());
        resvg::render(&tree, stretch, &mut canvas.as_mut());
        let colours: Vec<u8> = canvas.pixels().iter().flat_map(|dot| [dot.red(), dot.green(), dot.blue()]).collect();

        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, canvas.width(), canvas.height());
        let per_metre = (dpi / 0.0254).round() as u32;
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Balanced);
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
        let mut writer = encoder.write_header().map_err(failed)?;
        writer.write_image_data(&colours).and_then(|()| writer.finish()).map_err(failed)?;
        Ok(bytes)
    }
}
