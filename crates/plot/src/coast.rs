//! Land, sea and the line between them.

use geomatern_data::{Region, land};
use tiny_skia::{Path, PathBuilder};

use crate::canvas::{Canvas, Pen};
use crate::colour::{BLANK, INK, LAND, Rgb};
use crate::view::{View, part_way};

/// The colour of a place that has no data.
pub fn backdrop(view: &View, [x, y]: [f64; 2]) -> Rgb {
    if view.on_globe && land::contains(x, y) { LAND } else { BLANK }
}

/// The shores in a view.
pub struct Coast {
    path: Option<Path>,
    pen: Pen,
}

impl Coast {
    /// Projects the shores. A plane has none.
    pub fn new(view: &View) -> Self {
        /// Vertices nearer than this many pixels would only blot the line.
        const FINEST: f32 = 1.2;
        let mut path = PathBuilder::new();
        for line in land::coastlines().filter(|_| view.on_globe) {
            let places: Vec<_> = line.map(|place| view.nearest_turn(place)).collect();
            let pieces = places.array_windows().flat_map(|&[from, to]| cut_at_far_side(from, to));
            let mut reached = None;
            for [from, to] in pieces.filter_map(|piece| clip(piece, view.region)) {
                if reached.replace(to) != Some(from) {
                    let start = view.pixel(from);
                    path.move_to(start.x, start.y);
                }
                let end = view.pixel(to);
                if path.last_point().is_some_and(|last| last.distance(end) > FINEST) {
                    path.line_to(end.x, end.y);
                }
            }
        }
        // Shores crowd together at a small scale and call for a hairline, which is also far quicker to draw.
        let pixels_per_degree = view.size[0].min(view.size[1]) / (view.region.north - view.region.south);
        let width = if pixels_per_degree < 28.0 { 1.0 } else { 1.6 };
        Self { path: path.finish(), pen: Pen { colour: INK, opacity: 255, width } }
    }

    /// Draws land, sea and shores, with no data.
    pub fn draw_base_map(&self, canvas: &mut Canvas, view: &View) {
        canvas.paint(view, |place| backdrop(view, place));
        self.draw(canvas);
    }

    /// Draws the shores.
    pub fn draw(&self, canvas: &mut Canvas) {
        if let Some(path) = &self.path {
            canvas.stroke(path, self.pen);
        }
    }
}

/// An edge, or its two copies a turn apart if it crosses the meridian opposite the middle of the map.
fn cut_at_far_side(from: [f64; 2], to: [f64; 2]) -> impl Iterator<Item = [[f64; 2]; 2]> {
    let jump = if (to[0] - from[0]).abs() > 180.0 { 360.0_f64.copysign(to[0] - from[0]) } else { 0.0 };
    let copies = [[from, [to[0] - jump, to[1]]], [[from[0] + jump, from[1]], to]];
    copies.into_iter().take(if jump == 0.0 { 1 } else { 2 })
}

/// The part of an edge that is in a box. An end that is inside comes back exactly as it was.
fn clip([from, to]: [[f64; 2]; 2], region: Region) -> Option<[[f64; 2]; 2]> {
    let (mut enters, mut leaves) = (0.0_f64, 1.0_f64);
    for (axis, limits) in [[region.west, region.east], [region.south, region.north]].into_iter().enumerate() {
        let [a, b] = limits.map(|limit| (limit - from[axis]) / (to[axis] - from[axis]));
        (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
    }
    (enters < leaves).then(|| [part_way(from, to, enters), part_way(to, from, 1.0 - leaves)])
}

#[cfg(test)]
mod tests {
    use geomatern_data::Frame;
    use tiny_skia::PathSegment;

    use super::*;

    #[test]
    fn shores_stay_inside_the_map_and_never_leap_across_it() {
        for (west, east, south, north) in [(-180.0, 180.0, -90.0, 90.0), (160.0, 200.0, 60.0, 75.0)] {
            let view = View::new(&Frame::Geographic, Region { west, east, south, north }).fit([1000.0; 2]);
            let path = Coast::new(&view).path.unwrap();
            let bounds = path.bounds();
            assert!(bounds.left() > -0.01 && bounds.right() < 1000.01 && bounds.width() > 800.0);
            let steps = path.segments().skip(1).zip(path.points().array_windows());
            let mut drawn = steps.filter(|(step, _)| matches!(step, PathSegment::LineTo(_)));
            assert!(drawn.all(|(_, [from, to])| from.distance(*to) < 60.0));
        }
    }
}
