//! Turns the numbers of a time column into seconds.

use geomatern_data::{Clock, Result, refuse};

use super::{Calendar, units};
use crate::dataset::{Column, Kind};
use crate::dates::{self, Order, Stamp};

/// 15 October 1582, before which the standard calendar is Julian.
const REFORM: f64 = -141_427.0 * units::DAY;

/// Whether a column holds instants, as dates or as steps since an epoch.
pub(crate) fn is_dated(column: &Column) -> bool {
    column.kind == Kind::Date
        || column.text("units").is_some_and(|units| units.to_lowercase().contains(" since "))
}

/// Converts the loaded numbers of `column` to seconds, as far as its units allow, and says what they mean.
pub(crate) fn decode_time(column: &Column, times: &mut [f64]) -> Result<Clock> {
    let stated = column.text("units").unwrap_or_default();
    let lower = stated.to_lowercase();
    match (column.kind, lower.split_once(" since ")) {
        (Kind::Date, _) => Ok(Clock::Calendar),
        (Kind::TimeOfDay, _) => Ok(Clock::Elapsed),
        (_, Some((unit, epoch))) => {
            let Some(axis) = Axis::new(unit, epoch, column.text("calendar").unwrap_or("standard")) else {
                refuse!(
                    "'{}' has the units '{stated}' in the calendar '{}', which is no CF time such as \
                     'days since 1950-01-01'; correct that, or pass --time none",
                    column.name,
                    column.text("calendar").unwrap_or("standard")
                )
            };
            times.iter_mut().for_each(|time| *time = axis.instant(*time));
            Ok(Clock::Calendar)
        }
        (_, None) => Ok(units::seconds(stated).map_or(Clock::Number, |unit| {
            times.iter_mut().for_each(|time| *time *= unit);
            Clock::Elapsed
        })),
    }
}

/// Steps since an epoch.
struct Axis {
    /// The step, in seconds.
    unit: f64,
    epoch: Stamp,
    /// The epoch, in seconds of `calendar`.
    start: f64,
    calendar: Calendar,
    /// Whether the calendar is Julian until the reform, and Gregorian after it.
    mixed: bool,
}

impl Axis {
    fn new(unit: &str, epoch: &str, calendar: &str) -> Option<Self> {
        let epoch = dates::stamp(epoch, Order::Year)?;
        let (calendar, mixed) = match calendar.to_lowercase().as_str() {
            "standard" | "gregorian" if (epoch.year, epoch.month, epoch.day) < (1582, 10, 15) => {
                (Calendar::Julian, true)
            }
            "standard" | "gregorian" => (Calendar::Proleptic, true),
            "proleptic_gregorian" | "utc" | "tai" | "none" => (Calendar::Proleptic, false),
            "julian" => (Calendar::Julian, false),
            "noleap" | "no_leap" | "365_day" => (Calendar::NoLeap, false),
            "all_leap" | "366_day" => (Calendar::AllLeap, false),
            "360_day" | "360" => (Calendar::Days360, false),
            _ => return None,
        };
        Some(Self { unit: units::seconds(unit)?, epoch, start: calendar.seconds(epoch)?, calendar, mixed })
    }

    fn instant(&self, steps: f64) -> f64 {
        const FURTHEST: f64 = 1e8 * units::YEAR;
        let elapsed = steps * self.unit;
        if elapsed.is_nan() || elapsed.abs() > FURTHEST {
            return f64::NAN;
        }
        let seconds = self.start + if self.unit > 7.0 * units::DAY { self.months(steps) } else { elapsed };
        match self.mixed {
            true if seconds >= REFORM => seconds,
            true => Calendar::Julian.to_gregorian(seconds),
            false => self.calendar.to_gregorian(seconds),
        }
    }

    /// Those who count in months or years mean the calendar's own, not mean ones.
    fn months(&self, steps: f64) -> f64 {
        let months = steps * (12.0 * self.unit / units::YEAR).round();
        let start = |later: f64| self.calendar.month_start(self.epoch.year, self.epoch.month + later as i64);
        let whole = months.floor();
        start(whole) - start(0.0) + (months - whole) * (start(whole + 1.0) - start(whole))
    }
}

#[cfg(test)]
mod tests {
    use geomatern_data::time::format_instant;
    use proptest::prelude::*;

    use super::*;

    fn decode(steps: f64, units: &str, calendar: &str) -> Result<f64> {
        let column = crate::cf::column("t", &[], &[("units", Some(units)), ("calendar", Some(calendar))]);
        let mut times = [steps];
        decode_time(&column, &mut times).map(|_| times[0])
    }

    #[test]
    fn every_calendar_gives_its_own_dates() {
        for (steps, units, calendar, expected) in [
            (1.5, "days since 1950-01-01 00:00:00 UTC", "Gregorian", "1950-01-02T12:00:00Z"),
            (6.0, "hours since 1900-01-01 00:00:0.0", "", "1900-01-01T06:00:00Z"),
            (0.0, "seconds since 1992-10-8 15:15:42.5 -6:00", "", "1992-10-08T21:15:42.5Z"),
            (500.0, "ms since 2000-01-01T00:00:00Z", "", "2000-01-01T00:00:00.5Z"),
            (17_067_072.0, "hours since 1-1-1 00:00:0.0", "standard", "1948-01-01T00:00:00Z"),
            (31.0, "days since 1-1-1", "standard", "0001-02-01T00:00:00Z"),
            (-1.0, "days since 1582-10-15", "standard", "1582-10-04T00:00:00Z"),
            (-1.0, "days since 1582-10-15", "proleptic_gregorian", "1582-10-14T00:00:00Z"),
            (60.0, "days since 1900-01-01", "julian", "1900-03-01T00:00:00Z"),
            (59.0, "days since 2000-01-01", "noleap", "2000-03-01T00:00:00Z"),
            (366.0, "days since 2001-01-01", "all_leap", "2002-01-01T00:00:00Z"),
            (390.0, "days since 2000-01-01", "360_day", "2001-02-01T00:00:00Z"),
            (0.0, "days since 2001-02-30", "360_day", "2001-02-28T16:00:00Z"),
            (13.5, "months since 1960-01-01", "", "1961-02-15T00:00:00Z"),
        ] {
            assert_eq!(
                format_instant(decode(steps, units, calendar).unwrap()),
                expected,
                "{units} {calendar}"
            );
        }
    }

    #[test]
    fn units_that_mean_nothing_are_refused() {
        assert!(decode(0.0, "days since launch", "").unwrap_err().to_string().contains("--time none"));
        assert!(decode(0.0, "days since 2000-01-01", "lunar").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn later_stays_later(
            steps in -1e6..1e6,
            wild: f64,
            unit in "days|months",
            calendar in "standard|julian|noleap|all_leap|360_day",
        ) {
            let at = |steps| decode(steps, &format!("{unit} since 2000-01-01"), &calendar).unwrap();
            prop_assert!(at(steps) < at(steps + 0.25));
            prop_assert!(!at(wild).is_infinite());
        }
    }
}
