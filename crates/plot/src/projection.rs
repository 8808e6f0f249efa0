//! Map projections, and the choice of one for an extent.

use geomatern_data::Region;

/// A way to flatten places. Its input is an offset east of the middle of the map, and a latitude or y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Projection {
    /// Straight, evenly spaced axes: the plane itself, or an equirectangular map.
    Rectangular {
        /// The length of a unit east, in units north.
        squeeze: f64,
    },
    /// The equal-area world map of Šavrič, Patterson and Jenny.
    EqualEarth,
    /// Albers' equal-area conic. With both standard parallels at a pole it is Lambert's azimuthal.
    Conic {
        /// The angle between two meridians on the map over that on the globe; negative in the south.
        cone: f64,
        /// One plus the product of the sines of the standard parallels.
        constant: f64,
    },
}

/// The sine of Equal Earth's parametric latitude at the pole: √3 / 2.
const POLE_SINE: f64 = 0.866_025_403_784_438_6;

impl Projection {
    /// The projection that suits an extent on the globe, and the box to show with it.
    pub fn choose(extent: Region) -> (Self, Region) {
        /// How much the east-west scale may vary over a map that is drawn as a rectangle.
        const MOST_STRETCH: f64 = 1.35;
        let Region { south, north, .. } = extent;
        let width = extent.east - extent.west;
        let middle = south.midpoint(north);
        let pole = 90.0_f64.copysign(middle);
        // Latitudes are counted towards the nearer pole, so `near` is negative across the equator.
        let (near, far) = if middle < 0.0 { (-north, -south) } else { (south, north) };
        let cosine = |lat: f64| lat.to_radians().cos();
        let girdles = width >= 300.0;
        let all_round = Region { west: -180.0, east: 180.0, ..extent };
        let shown = if girdles { all_round } else { extent };

        if (girdles && near > -5.0 && far > 55.0) || (width > 180.0 && near > 45.0) {
            let cap = Region { south: south.min(pole), north: north.max(pole), ..all_round };
            (Self::conic(pole, pole), cap)
        } else if cosine(near.max(0.0)) < MOST_STRETCH * cosine(far) {
            (Self::Rectangular { squeeze: cosine(middle) }, shown)
        } else if girdles && north - south > 100.0 {
            (Self::EqualEarth, Region { south: -90.0, north: 90.0, ..all_round })
        } else if width > 180.0 || near < -5.0 {
            (Self::EqualEarth, shown)
        } else if far > 85.0 {
            (Self::conic(pole, pole), shown)
        } else {
            let inset = (north - south) / 6.0;
            (Self::conic(south + inset, north - inset), shown)
        }
    }

    fn conic(first_parallel: f64, second_parallel: f64) -> Self {
        let (a, b) = (first_parallel.to_radians().sin(), second_parallel.to_radians().sin());
        Self::Conic { cone: a.midpoint(b), constant: 1.0 + a * b }
    }

    /// Where a place lies on the flat map, whose y points up.
    pub fn forward(self, [east, north]: [f64; 2]) -> [f64; 2] {
        match self {
            Self::Rectangular { squeeze } => [east * squeeze, north],
            Self::EqualEarth => {
                let sine = POLE_SINE * north.to_radians().sin();
                let (y, slope) = equal_earth_height(sine.asin());
                [east.to_radians() * (1.0 - sine * sine).sqrt() / (POLE_SINE * slope), y]
            }
            Self::Conic { cone, constant } => {
                let radius = (constant - 2.0 * cone * north.to_radians().sin()).max(0.0).sqrt() / cone;
                let (sin, cos) = (cone * east.to_radians()).sin_cos();
                [radius * sin, -radius * cos]
            }
        }
    }

    /// The inverse along one line of the flat map, so that a row of pixels shares the costly part. Off the
    /// globe it gives NaN or an offset beyond ±180°.
    pub fn inverse_along(self, y: f64) -> impl Fn(f64) -> [f64; 2] {
        let (east_per_x, north) = match self {
            Self::Rectangular { squeeze } => (squeeze.recip(), y),
            Self::EqualEarth => {
                let newton = |angle: f64, _| {
                    let (height, slope) = equal_earth_height(angle);
                    angle - (height - y) / slope
                };
                let north = ((0..8).fold(y, newton).sin() / POLE_SINE).asin().to_degrees();
                (self.forward([1.0, north])[0].recip(), north)
            }
            Self::Conic { .. } => (f64::NAN, f64::NAN),
        };
        move |x| match self {
            Self::Conic { cone, constant } => {
                let sine = (constant - (x * x + y * y) * cone * cone) / (2.0 * cone);
                [((x * cone).atan2(-y * cone) / cone).to_degrees(), sine.asin().to_degrees()]
            }
            _ => [x * east_per_x, north],
        }
    }
}

/// Equal Earth's y at a parametric latitude, and its derivative.
fn equal_earth_height(angle: f64) -> (f64, f64) {
    const A: [f64; 4] = [1.340_264, -0.081_106, 0.000_893, 0.003_796];
    let (square, sixth) = (angle.powi(2), angle.powi(6));
    (
        angle * (A[0] + A[1] * square + sixth * (A[2] + A[3] * square)),
        A[0] + 3.0 * A[1] * square + sixth * (7.0 * A[2] + 9.0 * A[3] * square),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curved() -> [Projection; 5] {
        let conic = Projection::conic;
        [
            Projection::EqualEarth,
            conic(30.0, 60.0),
            conic(-50.0, -20.0),
            conic(90.0, 90.0),
            conic(-90.0, -90.0),
        ]
    }

    fn places() -> impl Iterator<Item = [f64; 2]> {
        (-7..=7).flat_map(|i| (-5..=5).map(move |j| [f64::from(i) * 25.0, f64::from(j) * 17.0]))
    }

    #[test]
    fn the_inverse_undoes_the_projection() {
        for projection in curved().into_iter().chain([Projection::Rectangular { squeeze: 0.7 }]) {
            for place in places() {
                let [x, y] = projection.forward(place);
                let [east, north] = projection.inverse_along(y)(x);
                assert!((east - place[0]).hypot(north - place[1]) < 1e-9, "{projection:?} at {place:?}");
            }
        }
    }

    #[test]
    fn curved_projections_keep_areas_and_are_not_mirrored() {
        let step = 1e-5;
        for (projection, [lon, lat]) in curved().into_iter().flat_map(|p| places().map(move |at| (p, at))) {
            let [o, e, n] =
                [[lon, lat], [lon + step, lat], [lon, lat + step]].map(|at| projection.forward(at));
            let area = (e[0] - o[0]) * (n[1] - o[1]) - (e[1] - o[1]) * (n[0] - o[0]);
            let on_globe = step.to_radians().powi(2) * lat.to_radians().cos();
            assert!((area / on_globe - 1.0).abs() < 1e-3, "{projection:?} at {lon}, {lat}");
        }
    }

    #[test]
    fn the_extent_decides_the_projection() {
        let choose = |west, east, south, north| Projection::choose(Region { west, east, south, north });
        let round = |south, north| Region { west: -180.0, east: 180.0, south, north };
        assert_eq!(choose(0.0, 360.0, -66.0, 66.0), (Projection::EqualEarth, round(-90.0, 90.0)));
        assert_eq!(choose(0.0, 360.0, 60.0, 82.0), (Projection::conic(90.0, 90.0), round(60.0, 90.0)));
        assert_eq!(choose(0.0, 360.0, -78.0, -40.0), (Projection::conic(-90.0, -90.0), round(-90.0, -40.0)));
        assert_eq!(choose(-80.0, 0.0, 10.0, 70.0).0, Projection::conic(20.0, 60.0));
        assert_eq!(choose(120.0, 290.0, -60.0, 60.0).0, Projection::EqualEarth);
        assert_eq!(choose(150.0, 210.0, -20.0, 20.0).0, Projection::Rectangular { squeeze: 1.0 });
        let Projection::Rectangular { squeeze } = choose(0.0, 4.0, 59.0, 61.0).0 else { panic!() };
        assert!((squeeze - 0.5).abs() < 1e-12);
    }
}
