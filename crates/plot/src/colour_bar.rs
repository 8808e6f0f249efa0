//! The key to a panel's colours.

use geomatern_data::Variable;
use tiny_skia::Point;

use crate::canvas::{Canvas, DOWN, RIGHT, polyline};
use crate::colour::Scale;
use crate::graticule::{Mark, RULE};
use crate::text::{AXIS, TICK, Text};
use crate::ticks::Ticks;

const THICKNESS: f32 = 32.0;
/// The length of a pointed end.
const POINT: f32 = 30.0;

/// Which side of the map a bar is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// Upright, with its labels to the right.
    Right,
    /// Lying down, with its labels below.
    Below,
}

/// A labelled bar of colours, pointed at an end where values go beyond it.
pub struct ColourBar<'a> {
    scale: &'a Scale,
    side: Side,
    length: f32,
    ticks: Ticks,
    title: Text,
    /// The room that the ticks' labels take, out from the bar.
    label_depth: f32,
}

impl<'a> ColourBar<'a> {
    /// A bar that is `span` pixels long, pointed ends included.
    pub fn new(scale: &'a Scale, variable: &Variable, side: Side, span: f32) -> Self {
        let length = (span - 2.0 * POINT).round();
        let ticks_every = |pixels: f32| {
            Ticks::decimal(scale.limits[0], scale.limits[1], f64::from(length / pixels).clamp(3.0, 9.0))
        };
        let widest = |ticks: &Ticks| {
            ticks
                .values
                .iter()
                .map(|&value| Text::new(&ticks.label(value), TICK).size()[0])
                .fold(0.0, f32::max)
        };
        let close = ticks_every(2.0 * TICK.size);
        let (label_depth, ticks) = match side {
            Side::Right => (widest(&close), close),
            Side::Below => (TICK.size, ticks_every(widest(&close) + TICK.size)),
        };
        let title = Text::new(&ticks.title(&variable.name, variable.units.as_deref()), AXIS).within(span);
        let title = if side == Side::Right { title.upright() } else { title };
        Self { scale, side, length, ticks, title, label_depth }
    }

    /// The room that the bar and its labels take, out from the map.
    pub fn depth(&self) -> f32 {
        self.title_offset() + AXIS.size
    }

    /// Draws the bar with the middle of its inner edge at `anchor`.
    pub fn draw(self, canvas: &mut Canvas, anchor: Point) {
        let (forward, outward) = if self.side == Side::Right { (-DOWN, RIGHT) } else { (RIGHT, DOWN) };
        let (length, Scale { colours, clipped, .. }) = (self.length, self.scale);
        let at = |[along, out]: [f32; 2]| {
            let along = along - (length / 2.0).round();
            let x = anchor.x.round() + forward.x * along + outward.x * out;
            Point::from_xy(x, anchor.y.round() + forward.y * along + outward.y * out)
        };
        let mut fill = |corners: &[[f32; 2]], colour| {
            polyline(corners.iter().copied().map(at)).inspect(|shape| canvas.fill(shape, colour));
        };
        for start in (0..length as u16).map(f32::from) {
            let stripe = [[start, 0.0], [start + 1.0, 0.0], [start + 1.0, THICKNESS], [start, THICKNESS]];
            fill(&stripe, colours[((start + 0.5) / length * 256.0) as usize]);
        }
        let [low_tip, high_tip] = clipped.map(|clipped| if clipped { POINT } else { 0.0 });
        let low_end = [[0.0, THICKNESS], [-low_tip, THICKNESS / 2.0], [0.0, 0.0]];
        let high_end = [[length, 0.0], [length + high_tip, THICKNESS / 2.0], [length, THICKNESS]];
        fill(&low_end, colours[0]);
        fill(&high_end, colours[255]);
        canvas.line(low_end.into_iter().chain(high_end).cycle().take(8).map(at), RULE);

        for &value in &self.ticks.values {
            let foot = at([(self.scale.fraction(value) as f32 * length).round(), THICKNESS]);
            Mark::new(&self.ticks.label(value), foot, outward).draw(canvas);
        }
        let foot = at([length / 2.0, self.title_offset()]);
        canvas.write(&self.title.beside(foot, outward, 0.0));
    }

    fn title_offset(&self) -> f32 {
        THICKNESS + self.label_depth + 28.0
    }
}
