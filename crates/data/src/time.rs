//! Instants as seconds since 1970, to and from text.

use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, Timestamp, civil};

use crate::{Error, Result};

/// Reads an ISO 8601 date, with or without a time and an offset, as seconds since 1970-01-01 UTC.
/// A time without an offset is UTC.
///
/// ```
/// # use geomatern_data::time::parse_instant;
/// assert_eq!(parse_instant("1970-01-02")?, 86_400.0);
/// assert_eq!(parse_instant("1970-01-01T01:00:00.5+01:00")?, 0.5);
/// # Ok::<(), geomatern_data::Error>(())
/// ```
pub fn parse_instant(text: &str) -> Result<f64> {
    iso_instant(text.trim().as_bytes()).ok_or_else(|| {
        Error::invalid(format!("'{text}' is not a date; write it as 2022-01-05 or 2022-01-05T12:30:00Z"))
    })
}

/// [`parse_instant`] for the cells of a file: it takes bytes, and spends nothing on a message.
pub fn iso_instant(text: &[u8]) -> Option<f64> {
    const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
    let pieces = Pieces::parse(text).ok()?;
    let offset = match pieces.to_numeric_offset() {
        Some(offset) => offset.seconds(),
        // A zone's name alone would need the time zone database.
        None if pieces.time_zone_annotation().is_some() => return None,
        None => 0,
    };
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some((local.duration_since(EPOCH) - SignedDuration::from_secs(offset.into())).as_secs_f64())
}

/// Writes seconds since 1970 as ISO 8601 in UTC, to the microsecond: `2022-01-05T12:30:00Z`.
/// What lies outside the years ±9999 is written as a number of seconds.
pub fn format_instant(seconds: f64) -> String {
    let whole = seconds.floor();
    let fraction = SignedDuration::from_micros(((seconds - whole) * 1e6).round() as i64);
    match Timestamp::from_second(whole as i64).and_then(|instant| instant.checked_add(fraction)) {
        Ok(instant) if seconds.is_finite() => instant.to_string(),
        _ => format!("{seconds:e} s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2022-01-05",
            " 2022-01-05 00:00 ",
            "2022-01-05T00:00:00Z",
            "2022-01-05T05:30:00+05:30",
            "2022-01-04T19:00:00-0500",
        ] {
            assert_eq!(parse_instant(text).unwrap(), 1_641_340_800.0, "{text}");
        }
    }

    #[test]
    fn what_is_no_date_is_refused() {
        for text in ["", "03/04/2020", "2021-02-29", "12.5", "2022-01-05T12:00[Europe/Paris]"] {
            assert!(parse_instant(text).unwrap_err().to_string().contains("2022-01-05"), "{text}");
        }
    }

    #[test]
    fn instants_survive_being_written() {
        for text in ["2022-01-05T12:30:00Z", "1969-12-31T23:59:59.75Z", "0001-01-01T00:00:00Z"] {
            assert_eq!(format_instant(parse_instant(text).unwrap()), text);
        }
        assert_eq!(format_instant(1_641_340_800.1), "2022-01-05T00:00:00.1Z");
        assert_eq!(format_instant(59.999_999_9), "1970-01-01T00:01:00Z");
    }

    #[test]
    fn any_number_can_be_written() {
        assert_eq!(format_instant(1e300), "1e300 s");
        assert_eq!(format_instant(f64::NAN), "NaN s");
        assert_eq!(format_instant(f64::NEG_INFINITY), "-inf s");
    }
}
