//! Lengths and durations as users write them: `100km`, `0.25`, `10d`.

use std::fmt;
use std::str::FromStr;

use geomatern_data::units::{DAY, metres};
use geomatern_data::{Clock, EARTH_RADIUS_KM, Error, Result, refuse};
use serde::{Deserialize, Serialize};

pub(crate) const DEGREE_KM: f64 = EARTH_RADIUS_KM * std::f64::consts::PI / 180.0;

const DEGREES: [&str; 4] = ["deg", "°", "degree", "degrees"];
const SECONDS: [(&[&str], f64); 6] = [
    (&["d", "day", "days"], DAY),
    (&["h", "hr", "hour", "hours"], 3600.0),
    (&["min", "minute", "minutes"], 60.0),
    (&["s", "sec", "second", "seconds"], 1.0),
    (&["w", "week", "weeks"], 7.0 * DAY),
    (&["y", "yr", "year", "years"], 365.25 * DAY),
];

fn seconds_in(unit: &str) -> Option<f64> {
    SECONDS.iter().find(|(names, _)| is_among(names, unit)).map(|entry| entry.1)
}

/// The kilometres in a unit of length.
pub(crate) fn kilometres_in(unit: &str) -> Option<f64> {
    if is_among(&DEGREES, unit) { Some(DEGREE_KM) } else { metres(unit).map(|metres| metres / 1e3) }
}

fn is_among(names: &[&str], unit: &str) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(unit))
}

/// A positive number, perhaps with a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "NumberOrText")]
pub struct Quantity {
    number: f64,
    unit: String,
}

impl Quantity {
    /// The number, if it has no unit.
    pub(crate) fn bare(&self) -> Option<f64> {
        self.unit.is_empty().then_some(self.number)
    }

    /// As a length in coordinates whose unit is `unit_km` long, if that is known. A bare number is in that unit.
    pub(crate) fn length(&self, unit_km: Option<f64>) -> Result<f64> {
        match (self.bare(), kilometres_in(&self.unit), unit_km) {
            (Some(number), ..) => Ok(number),
            (_, Some(own), Some(unit)) => Ok(self.number * (own / unit)),
            (_, Some(_), None) => refuse!(
                "the data do not state the unit of x and y, so give a plain number in that unit, not {self}"
            ),
            (_, None, _) => refuse!("{self} is not a length: use km, m or deg"),
        }
    }

    /// As a duration on a clock.
    pub(crate) fn duration(&self, clock: Clock) -> Result<f64> {
        match (self.bare(), seconds_in(&self.unit), clock) {
            (Some(number), _, Clock::Number) => Ok(number),
            (None, _, Clock::Number) => refuse!(
                "the data do not state the unit of time, so give a plain number in that unit, not {self}"
            ),
            (_, Some(seconds), _) => Ok(self.number * seconds),
            _ => refuse!("{self} is not a duration: write its unit, as in 10d, 6h, 30min or 90s"),
        }
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().trim_end_matches(|letter: char| letter.is_alphabetic() || letter == '°');
        match number.trim().parse::<f64>() {
            Ok(value) if value > 0.0 && value.is_finite() => {
                Ok(Self { number: value, unit: text.trim()[number.len()..].to_owned() })
            }
            _ => {
                refuse!("{text:?} is not a positive number with an optional unit, such as 0.25, 100km or 10d")
            }
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, self.unit)
    }
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> Self {
        quantity.to_string()
    }
}

/// A setting that TOML, JSON or Python may give either way.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a number or a text")]
pub(crate) enum NumberOrText {
    Number(f64),
    Text(String),
}

impl NumberOrText {
    pub fn parse<T: FromStr>(self) -> Result<T, T::Err> {
        match self {
            Self::Number(number) => number.to_string().parse(),
            Self::Text(text) => text.parse(),
        }
    }
}

impl TryFrom<NumberOrText> for Quantity {
    type Error = Error;

    fn try_from(setting: NumberOrText) -> Result<Self> {
        setting.parse()
    }
}
