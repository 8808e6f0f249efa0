//! Dates as people, spreadsheets and CF epochs spell them.

use geomatern_data::time::iso_instant;

use crate::cf::Calendar;

/// Which comes first in a date such as 03/04/2020.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    Day,
    Month,
    /// Whichever gives a date, if only one does.
    Unknown,
    /// The year, however short, as in the epoch `1-1-1`.
    Year,
}

/// A date in any calendar, and the UTC seconds since its midnight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub seconds: f64,
}

/// A date, with or without a time, as seconds since 1970.
pub(crate) fn instant(text: &[u8], order: Order) -> Option<f64> {
    iso_instant(text).or_else(|| Calendar::Proleptic.seconds(stamp(str::from_utf8(text).ok()?, order)?))
}

pub(crate) fn stamp(text: &str, order: Order) -> Option<Stamp> {
    const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    let text = text.trim().to_ascii_lowercase();
    let (date, mut seconds) = match text.find(':') {
        Some(colon) => {
            let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
            let seconds = time_of_day(&text[date.len()..])?;
            (
                date.strip_suffix('t').filter(|d| d.ends_with(|c: char| c.is_ascii_digit())).unwrap_or(date),
                seconds,
            )
        }
        None => (text.trim_end_matches("utc").trim_end_matches('z'), 0.0),
    };
    let mut words: Vec<_> = date
        .split(['-', '/', '.', ',', ' '])
        .filter(|word| !word.is_empty() && !WEEKDAYS.iter().any(|day| word.starts_with(day)))
        .collect();
    if order == Order::Year && words.len() == 4 && !text.contains(':') {
        seconds = 3600.0 * digits(words.pop()?).filter(|&hour| hour < 24)? as f64;
    }
    let (year, month, day) = match words[..] {
        [year, month, day] if year.len() == 4 && digits(year).is_some() || order == Order::Year => {
            (year, month, day)
        }
        [year, month] if year.len() == 4 && month.len() == 2 && date.contains('-') => (year, month, "1"),
        [month, year] if year.len() == 4 && month_by_name(month).is_some() => (year, month, "1"),
        [a, b, year] if year.len() == 4 => match day_comes_first(a, b, date.contains('.'), order)? {
            true => (year, b, a),
            false => (year, a, b),
        },
        _ => return None,
    };
    let sign = if date.starts_with('-') { -1 } else { 1 };
    let month = digits(month).or_else(|| month_by_name(month))?;
    Some(Stamp { year: sign * digits(year)?, month, day: digits(day)?, seconds })
}

fn day_comes_first(first: &str, second: &str, dotted: bool, order: Order) -> Option<bool> {
    match (digits(first), digits(second), order) {
        (None, ..) => Some(false),
        (_, None, _) | (.., Order::Day) => Some(true),
        _ if dotted => Some(true),
        (.., Order::Month) => Some(false),
        (Some(a), Some(b), _) => (a > 12 || b > 12 || a == b).then_some(a > 12),
    }
}

/// `12:30`, `1:30:05.5 pm` or `12:30:00 +01:00`, as seconds after midnight UTC.
pub(crate) fn time_of_day(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (clock, rest) =
        text.split_at(text.find(|c| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(text.len()));
    let mut parts = clock.splitn(3, ':');
    let hour = digits(parts.next()?).filter(|&hour| hour <= 24)?;
    let minute = digits(parts.next()?).filter(|&minute| minute < 60)?;
    let second =
        parts.next().map_or(Some(0.0), |second| second.parse().ok()).filter(|&second| second < 61.0)?;
    let (hour, zone) = match rest.trim_start().split_at_checked(2) {
        Some(("am", zone)) if hour <= 12 => (hour % 12, zone),
        Some(("pm", zone)) if hour <= 12 => (hour % 12 + 12, zone),
        _ => (hour, rest),
    };
    Some(((hour * 60 + minute - offset_minutes(zone)?) * 60) as f64 + second)
}

fn offset_minutes(zone: &str) -> Option<i64> {
    let zone = zone.trim();
    let offset = ["utc", "gmt", "z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone).trim();
    let size = offset.strip_prefix(['+', '-']).unwrap_or(offset);
    let (hours, minutes) = match size.split_once(':') {
        Some(parts) => parts,
        None if offset.is_empty() => return Some(0),
        None if size.len() <= 2 => (size, "0"),
        None => size.split_at_checked(size.len() - 2)?,
    };
    let minutes = digits(hours).filter(|&h| h < 24)? * 60 + digits(minutes).filter(|&m| m < 60)?;
    Some(if offset.starts_with('-') { -minutes } else { minutes })
}

fn digits(word: &str) -> Option<i64> {
    word.parse().ok().filter(|_| word.len() <= 6 && word.bytes().all(|byte| byte.is_ascii_digit()))
}

fn month_by_name(word: &str) -> Option<i64> {
    let months = "january february march april may june july august september october november december";
    (1..).zip(months.split(' ')).find(|(_, name)| word.len() >= 3 && name.starts_with(word)).map(|(n, _)| n)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        let expected = iso_instant(b"2020-08-25T13:05:00");
        for text in [
            "2020/8/25 13:05",
            "2020-8-25T13:05:00Z",
            "25/08/2020 13:05",
            "8/25/2020 1:05:00 PM",
            "25.08.2020 13:05",
            "25-Aug-2020 13:05:00",
            "August 25, 2020 13:05",
            "Tue, 25 Aug 2020 13:05:00 GMT",
            "2020-08-25 15:35:00 +02:30",
            "2020-08-25 08:05:00 UTC-5",
        ] {
            assert_eq!(instant(text.as_bytes(), Order::Unknown), expected, "{text}");
        }
    }

    #[test]
    fn doubtful_dates_are_not_guessed() {
        for text in ["03/04/2020", "03/04/20", "2020-02-30", "2020-08-25 13:05 CET", "1.5", "2020.10"] {
            assert_eq!(instant(text.as_bytes(), Order::Unknown), None, "{text}");
        }
        assert_eq!(instant(b"03/04/2020", Order::Day), iso_instant(b"2020-04-03"));
        assert_eq!(instant(b"03/04/2020", Order::Month), iso_instant(b"2020-03-04"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_text_panics(text in "([0-9]{1,7}|[-/.:+ TZé]|pm|utc|aug){0,14}") {
            for order in [Order::Unknown, Order::Year] {
                prop_assert!(instant(text.as_bytes(), order).is_none_or(f64::is_finite));
            }
        }
    }
}
