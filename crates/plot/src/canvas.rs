//! Pixels to draw on, and their way out as a PNG file.

use geomatern_data::Result;
use rayon::prelude::*;
use tiny_skia::{Color, FillRule, LineJoin, Paint, Path, PathBuilder, Pixmap, Point, Stroke, Transform};

use crate::colour::{PAPER, Rgb};
use crate::text::Text;
use crate::view::View;

/// The direction to the right on the page.
pub const RIGHT: Point = Point { x: 1.0, y: 0.0 };
/// The direction down the page.
pub const DOWN: Point = Point { x: 0.0, y: 1.0 };

/// How a line is drawn.
#[derive(Clone, Copy)]
pub struct Pen {
    /// Its colour.
    pub colour: Rgb,
    /// How opaque it is, out of 255.
    pub opacity: u8,
    /// Its width in pixels.
    pub width: f32,
}

/// An opaque picture, whose coordinates count from the top left corner of the map on it.
pub struct Canvas {
    pixmap: Pixmap,
    origin: [usize; 2],
}

impl Canvas {
    /// A blank page, with its origin at the given pixel.
    pub fn new([width, height]: [usize; 2], origin: [usize; 2]) -> Self {
        let mut pixmap = Pixmap::new(width as u32, height as u32).expect("a page has an area");
        pixmap.fill(Color::WHITE);
        Self { pixmap, origin }
    }

    /// Colours each pixel of the map by the place that it shows.
    pub fn paint(&mut self, view: &View, colour_at: impl Fn([f64; 2]) -> Rgb + Sync) {
        let ([left, top], stride) = (self.origin, self.pixmap.width() as usize);
        let [width, height] = view.size.map(|side| side.ceil() as usize);
        let (pixels, _) = self.pixmap.data_mut().as_chunks_mut::<4>();
        pixels.par_chunks_mut(stride).skip(top).take(height).enumerate().for_each(|(row, pixels)| {
            let place_in = view.places_in_row(row);
            for (column, pixel) in pixels[left..left + width].iter_mut().enumerate() {
                if let Some(place) = place_in(column) {
                    pixel[..3].copy_from_slice(&colour_at(place));
                }
            }
        });
    }

    /// Mixes a colour into one pixel, with a weight out of 256.
    pub fn blend(&mut self, [column, row]: [isize; 2], colour: Rgb, weight: u16) {
        let [x, y] = [self.origin[0].wrapping_add_signed(column), self.origin[1].wrapping_add_signed(row)];
        let start = (y * self.pixmap.width() as usize + x) * 4;
        for (old, new) in self.pixmap.data_mut()[start..start + 3].iter_mut().zip(colour) {
            *old = ((u16::from(*old) * (256 - weight) + u16::from(new) * weight) >> 8) as u8;
        }
    }

    /// Fills a shape.
    pub fn fill(&mut self, path: &Path, colour: Rgb) {
        self.pixmap.fill_path(path, &paint(colour, 255), FillRule::Winding, self.shift(), None);
    }

    /// Draws along a path.
    pub fn stroke(&mut self, path: &Path, pen: Pen) {
        let stroke = Stroke { width: pen.width, line_join: LineJoin::Round, ..Stroke::default() };
        self.pixmap.stroke_path(path, &paint(pen.colour, pen.opacity), &stroke, self.shift(), None);
    }

    /// Draws a line through some points.
    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, pen: Pen) {
        if let Some(path) = polyline(points) {
            self.stroke(&path, pen);
        }
    }

    /// Writes text, with a halo that keeps it legible on top of a map.
    pub fn write(&mut self, text: &Text) {
        if let Some(outline) = text.outline() {
            self.stroke(&outline, Pen { colour: PAPER, opacity: 220, width: 5.0 });
            self.fill(&outline, text.style.colour);
        }
    }

    fn shift(&self) -> Transform {
        Transform::from_translate(self.origin[0] as f32, self.origin[1] as f32)
    }
}

/// The path through some points, if there are at least two.
pub fn polyline(points: impl IntoIterator<Item = Point>) -> Option<Path> {
    let (mut points, mut path) = (points.into_iter(), PathBuilder::new());
    let first = points.next()?;
    path.move_to(first.x, first.y);
    points.for_each(|point| path.line_to(point.x, point.y));
    path.finish()
}

/// A PNG file of equally sized canvases, in rows of `columns`.
pub fn encode(canvases: &[Canvas], columns: usize) -> Result<Vec<u8>> {
    let (width, height) = (canvases[0].pixmap.width() as usize, canvases[0].pixmap.height() as usize);
    let mut pixels = vec![[0; 3]; width * height * canvases.len()];
    pixels.par_chunks_mut(width).enumerate().for_each(|(strip, pixels)| {
        let (row, column) = (strip / columns, strip % columns);
        let (source, _) = canvases[row / height * columns + column].pixmap.data().as_chunks();
        for (pixel, &[red, green, blue, _]) in pixels.iter_mut().zip(&source[row % height * width..]) {
            *pixel = [red, green, blue];
        }
    });
    let mut file = Vec::new();
    let mut encoder =
        png::Encoder::new(&mut file, (width * columns) as u32, (height * canvases.len() / columns) as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let written =
        encoder.write_header().and_then(|mut writer| writer.write_image_data(pixels.as_flattened()));
    written.map_err(std::io::Error::from)?;
    Ok(file)
}

fn paint([red, green, blue]: Rgb, opacity: u8) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, opacity);
    paint
}
