//! Lines of text as outlines, in an embedded font.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, OutlineCurve};
use tiny_skia::{Path, PathBuilder, Point, Rect, Transform};

use crate::colour::{INK, Rgb, SOFT_INK};

static REGULAR: LazyLock<FontRef> = LazyLock::new(|| embedded(dejavu::sans::regular()));
static BOLD: LazyLock<FontRef> = LazyLock::new(|| embedded(dejavu::sans::bold()));

fn embedded(font: &'static [u8]) -> FontRef<'static> {
    FontRef::try_from_slice(font).expect("the embedded font is valid")
}

/// How text looks.
#[derive(Clone, Copy)]
pub struct Style {
    font: &'static LazyLock<FontRef<'static>>,
    /// The height of a line in pixels.
    pub size: f32,
    /// The colour of the letters.
    pub colour: Rgb,
}

/// The title of a panel.
pub const TITLE: Style = Style { font: &BOLD, size: 38.0, colour: INK };
/// The line under a title.
pub const CAPTION: Style = Style { font: &REGULAR, size: 28.0, colour: SOFT_INK };
/// The title of an axis.
pub const AXIS: Style = Style { font: &REGULAR, size: 28.0, colour: INK };
/// The label of a tick.
pub const TICK: Style = Style { font: &REGULAR, size: 25.0, colour: INK };

/// One line of text, and where it goes.
pub struct Text {
    /// How it looks.
    pub style: Style,
    letters: Vec<char>,
    centre: Point,
    upright: bool,
}

impl Text {
    /// A horizontal line, centred on the origin.
    pub fn new(text: &str, style: Style) -> Self {
        let letters = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self { style, letters, centre: Point::zero(), upright: false }
    }

    /// Makes the line fit a length: by shrinking it a little, then by cutting out its middle, since it is
    /// the ends that tell related names apart and carry the units.
    pub fn within(mut self, length: f32) -> Self {
        self.style.size = (self.style.size * length / self.length()).max(TICK.size).min(self.style.size);
        while self.length() > length + 0.5 && self.letters.len() > 2 {
            let (middle, reach) = (self.letters.len() / 2, (self.letters.len() / 50).max(1));
            self.letters.splice(middle - reach..middle + reach, ['…']);
        }
        self
    }

    /// Turns the line to read from the bottom up.
    pub fn upright(self) -> Self {
        Self { upright: true, ..self }
    }

    /// Centres the line on a point.
    pub fn at(self, centre: Point) -> Self {
        Self { centre, ..self }
    }

    /// Puts the line `gap` pixels clear of a point, in the direction of a unit vector.
    pub fn beside(self, point: Point, direction: Point, gap: f32) -> Self {
        let [width, height] = self.size();
        let reach = gap + (direction.x.abs() * width + direction.y.abs() * height) / 2.0;
        self.at(Point::from_xy(point.x + direction.x * reach, point.y + direction.y * reach))
    }

    /// The box that the line takes up.
    pub fn bounds(&self) -> Option<Rect> {
        let [width, height] = self.size();
        Rect::from_xywh(self.centre.x - width / 2.0, self.centre.y - height / 2.0, width, height)
    }

    /// The width and height of that box.
    pub fn size(&self) -> [f32; 2] {
        if self.upright { [self.style.size, self.length()] } else { [self.length(), self.style.size] }
    }

    /// The outlines of the letters, unless all are blank.
    pub fn outline(&self) -> Option<Path> {
        /// Half the height of a capital, in ems: the eye takes this for the middle of a line.
        const MIDDLE: f32 = 0.365;
        let (font, mut path, mut advance) = (&**self.style.font, PathBuilder::new(), 0.0);
        for glyph in self.letters.iter().map(|&letter| font.glyph_id(letter)) {
            for curve in font.outline(glyph).iter().flat_map(|outline| &outline.curves) {
                append(&mut path, curve, advance);
            }
            advance += font.h_advance_unscaled(glyph);
        }
        let place = Transform::from_scale(self.pixels_per_unit(), -self.pixels_per_unit())
            .post_translate(-self.length() / 2.0, MIDDLE * self.style.size)
            .post_rotate(if self.upright { -90.0 } else { 0.0 })
            .post_translate(self.centre.x, self.centre.y);
        path.finish()?.transform(place)
    }

    fn length(&self) -> f32 {
        let font = &**self.style.font;
        let advances = self.letters.iter().map(|&letter| font.h_advance_unscaled(font.glyph_id(letter)));
        advances.fold(0.0, |sum, advance| sum + advance) * self.pixels_per_unit()
    }

    fn pixels_per_unit(&self) -> f32 {
        self.style.size / self.style.font.units_per_em().expect("the embedded font is valid")
    }
}

/// Adds a piece of a glyph to a path, `shift` to the right.
fn append(path: &mut PathBuilder, curve: &OutlineCurve, shift: f32) {
    let (OutlineCurve::Line(start, ..) | OutlineCurve::Quad(start, ..) | OutlineCurve::Cubic(start, ..)) =
        curve;
    if path.last_point() != Some(Point::from_xy(start.x + shift, start.y)) {
        path.move_to(start.x + shift, start.y);
    }
    match curve {
        OutlineCurve::Line(_, a) => path.line_to(a.x + shift, a.y),
        OutlineCurve::Quad(_, a, b) => path.quad_to(a.x + shift, a.y, b.x + shift, b.y),
        OutlineCurve::Cubic(_, a, b, c) => {
            path.cubic_to(a.x + shift, a.y, b.x + shift, b.y, c.x + shift, c.y)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_keeps_its_ends_and_fits() {
        let text = Text::new(&format!("Höhe {} (µm)", "über ".repeat(400)), TITLE).within(600.0);
        let kept: String = text.letters.iter().collect();
        assert!(
            kept.starts_with("Höhe") && kept.ends_with("(µm)") && kept.matches('…').count() == 1,
            "{kept}"
        );
        assert!((550.0..=601.0).contains(&text.outline().unwrap().bounds().width()));
    }
}
