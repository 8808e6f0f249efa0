//! The units of coordinates.

use geomatern_data::units::plain;
pub(crate) use geomatern_data::units::{DAY, metres};

/// A unit of time, in seconds. Months and years have the mean lengths that UDUNITS gives them.
pub(crate) fn seconds(units: &str) -> Option<f64> {
    let units = plain(units);
    Some(match units.strip_suffix('s').filter(|singular| singular.len() > 1).unwrap_or(&units) {
        "ns" | "nanosecond" => 1e-9,
        "us" | "µ" | "microsecond" => 1e-6,
        "ms" | "msec" | "millisec" | "millisecond" => 1e-3,
        "s" | "sec" | "second" => 1.0,
        "min" | "minute" => 60.0,
        "h" | "hr" | "hour" => 3600.0,
        "d" | "day" => DAY,
        "week" => 7.0 * DAY,
        "month" => YEAR / 12.0,
        "yr" | "year" => YEAR,
        _ => return None,
    })
}

pub(crate) const YEAR: f64 = 365.242_198_781 * DAY;

/// The compass point of units such as `degrees_east`, `degreeN` or `°W`, as a lower-case initial.
pub(crate) fn compass_point(units: &str) -> Option<char> {
    let units = plain(units);
    let point = ["degrees", "degree", "deg", "°"].iter().find_map(|degrees| units.strip_prefix(degrees))?;
    let point = point.trim_start_matches('_');
    let is_point = ["east", "west", "north", "south", "e", "w", "n", "s"].contains(&point);
    point.chars().next().filter(|_| is_point)
}

/// What a longitude or latitude in these units is multiplied by to give degrees east or north.
pub(crate) fn degrees(units: &str) -> f64 {
    match (compass_point(units), plain(units).as_str()) {
        (Some('w' | 's'), _) => -1.0,
        (_, "rad" | "radian" | "radians") => 1.0_f64.to_degrees(),
        _ => 1.0,
    }
}
