//! Units that readers and models must agree on.

/// The seconds in a day.
pub const DAY: f64 = 86_400.0;

/// The name of a unit in lower case, with `_` for each run of spaces.
pub fn plain(units: &str) -> String {
    units.to_lowercase().split_whitespace().collect::<Vec<_>>().join("_")
}

/// A unit of length, in metres.
pub fn metres(units: &str) -> Option<f64> {
    Some(match plain(units).replace("meter", "metre").trim_end_matches('s') {
        _ if units.eq_ignore_ascii_case("ms") => return None,
        "mm" | "millimetre" => 1e-3,
        "cm" | "centimetre" => 1e-2,
        "m" | "metre" => 1.0,
        "km" | "kilometre" => 1e3,
        "ft" | "foot" | "feet" => 0.3048,
        "mi" | "mile" => 1609.344,
        "nmi" | "nautical_mile" => 1852.0,
        _ => return None,
    })
}
