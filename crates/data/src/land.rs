//! The built-in coastline: Natural Earth at 1:50 million, good to a few kilometres. Lakes count as land,
//! but the Caspian is a sea.

use std::sync::LazyLock;

/// `assets/README.md` describes the format.
const COASTLINE: &[u8] = include_bytes!("../assets/coastline.bin");
/// Longitude is a 16-bit fraction of a turn, so wrapping arithmetic does away with the dateline.
const STEPS_PER_DEGREE_EAST: f64 = 65536.0 / 360.0;
const STEPS_PER_DEGREE_NORTH: f64 = 360.0;
/// The width in steps of the strips of longitude that index the edges.
const STRIP_WIDTH: usize = 16;
const STRIP_COUNT: usize = 65536 / STRIP_WIDTH;

/// For each strip of longitude, the edges that enter it.
static STRIPS: LazyLock<Vec<Vec<Edge>>> = LazyLock::new(|| {
    let mut strips = vec![Vec::new(); STRIP_COUNT];
    let edges = lines().flat_map(<[_]>::array_windows).map(|&[a, b]| Edge::between(steps(a), steps(b)));
    for edge in edges.filter(|edge| edge.width > 0) {
        let west = usize::from(edge.west);
        for strip in west / STRIP_WIDTH..(west + usize::from(edge.width)).div_ceil(STRIP_WIDTH) {
            strips[strip % STRIP_COUNT].push(edge);
        }
    }
    strips
});

/// Whether a place is on land. The longitude may be in any turn; a place that is not finite is not land.
///
/// ```
/// use geomatern_data::land;
///
/// assert!(land::contains(2.35, 48.86));
/// assert!(!land::contains(330.0, 45.0));
/// ```
pub fn contains(lon: f64, lat: f64) -> bool {
    if !(lon.is_finite() && lat.is_finite()) {
        return false;
    }
    let east = lon.rem_euclid(360.0) * STEPS_PER_DEGREE_EAST;
    let whole = east as u32;
    let (step, fraction) = (whole as u16, (east - f64::from(whole)) as f32);
    let north = (lat * STEPS_PER_DEGREE_NORTH) as f32;
    // The North Pole is at sea, so the way there from land crosses an odd number of shores.
    let strip = &STRIPS[usize::from(step) / STRIP_WIDTH];
    strip.iter().fold(false, |odd, edge| odd ^ edge.passes_north_of(step, fraction, north))
}

/// The shores, as lines of longitude (−180..180) and latitude in degrees. Each edge runs the short way
/// round, so it may cross the dateline.
pub fn coastlines() -> impl Iterator<Item = impl Iterator<Item = [f64; 2]>> {
    let degrees =
        |[x, y]: [i16; 2]| [f64::from(x) / STEPS_PER_DEGREE_EAST, f64::from(y) / STEPS_PER_DEGREE_NORTH];
    lines().map(move |line| line.iter().copied().map(steps).map(degrees))
}

/// The packed vertices of each line.
fn lines() -> impl Iterator<Item = &'static [[u8; 4]]> {
    let (mut words, _) = COASTLINE.as_chunks();
    std::iter::from_fn(move || {
        let count = u32::from_le_bytes(*words.split_off_first()?);
        words.split_off(..count as usize)
    })
}

fn steps([a, b, c, d]: [u8; 4]) -> [i16; 2] {
    [i16::from_le_bytes([a, b]), i16::from_le_bytes([c, d])]
}

/// A straight piece of shore, in steps from its western end.
#[derive(Clone, Copy)]
struct Edge {
    west: u16,
    width: u16,
    north: i16,
    rise: i16,
}

impl Edge {
    fn between(a: [i16; 2], b: [i16; 2]) -> Self {
        let (from, to) = if b[0].wrapping_sub(a[0]) < 0 { (b, a) } else { (a, b) };
        Self {
            west: from[0].cast_unsigned(),
            width: to[0].wrapping_sub(from[0]).cast_unsigned(),
            north: from[1],
            rise: to[1] - from[1],
        }
    }

    /// An edge owns its western end but not its eastern one, so a meridian through a vertex counts once.
    fn passes_north_of(self, step: u16, fraction: f32, north: f32) -> bool {
        let along = step.wrapping_sub(self.west);
        let rise_there = f32::from(self.rise) * (f32::from(along) + fraction);
        (along < self.width) & (rise_there > (north - f32::from(self.north)) * f32::from(self.width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_places_are_on_land_or_at_sea_in_every_turn() {
        let places = [
            ("Greenwich", 0.0, 51.48, true),
            ("Sahara", 10.0, 23.0, true),
            ("Hawaii", -155.5, 19.6, true),
            ("Lake Victoria", 33.0, -1.0, true),
            ("Chukotka", 180.0, 67.0, true),
            ("Wrangel Island", -179.99, 71.2, true),
            ("Vanua Levu", 179.3, -16.6, true),
            ("Vostok", 106.8, -78.5, true),
            ("Antarctica at the dateline", 180.0, -87.0, true),
            ("Gulf of Guinea", 0.0, 0.0, false),
            ("Caspian Sea", 50.5, 42.0, false),
            ("Black Sea", 34.0, 43.0, false),
            ("Strait of Gibraltar", -5.6, 35.95, false),
            ("Bering Sea", 180.0, 58.0, false),
            ("Ross Sea", 180.0, -74.0, false),
        ];
        for (name, lon, lat, is_land) in places {
            for turn in [-720.0, -360.0, 0.0, 360.0] {
                assert_eq!(contains(lon + turn, lat), is_land, "{name} at {}", lon + turn);
            }
        }
    }

    #[test]
    fn every_meridian_runs_from_land_at_the_south_pole_to_sea_at_the_north() {
        for lon in (0..=65536).map(|step| f64::from(step) / STEPS_PER_DEGREE_EAST - 1e-14) {
            assert!(contains(lon, -90.0) && !contains(lon, 90.0), "{lon}");
        }
    }

    #[test]
    fn land_covers_its_known_share_of_the_globe() {
        // A Fibonacci lattice gives every point the same area.
        let count = 100_000;
        let latitude = |i: f64| (2.0 * (i + 0.5) / f64::from(count) - 1.0).asin().to_degrees();
        let on_land = (0..count).map(f64::from).filter(|&i| contains(i * 137.507_764, latitude(i))).count();
        assert!((28_500..29_300).contains(&on_land), "{on_land}");
    }

    #[test]
    fn a_place_that_is_not_finite_is_not_land() {
        assert!(!contains(f64::NAN, 23.0) && !contains(10.0, f64::NAN));
        assert!(!contains(f64::INFINITY, 23.0) && !contains(10.0, f64::NEG_INFINITY));
    }

    #[test]
    fn coastlines_part_land_from_sea() {
        let longest: Vec<[f64; 2]> = coastlines().map(Vec::from_iter).max_by_key(Vec::len).unwrap();
        let edges = || longest.array_windows().filter(|[a, b]| (0.01..10.0).contains(&(a[0] - b[0]).abs()));
        let parting = edges().filter(|[a, b]| {
            let (lon, lat) = (a[0].midpoint(b[0]), a[1].midpoint(b[1]));
            contains(lon, lat - 1e-3) != contains(lon, lat + 1e-3)
        });
        assert!(parting.count() > edges().count() * 99 / 100);
    }
}
