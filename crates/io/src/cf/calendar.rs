//! The calendars of CF, and how their dates fall on ours.

use super::units::DAY;
use crate::dates::Stamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Calendar {
    /// Gregorian, also before 1582.
    Proleptic,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

impl Calendar {
    fn is_leap(self, year: i64) -> bool {
        self.days_before(year + 1) - self.days_before(year) == 366
    }

    /// The days from the start of 1970 to the start of `year`. Julian and Gregorian days share one count.
    fn days_before(self, year: i64) -> i64 {
        let every = |period| (year - 1).div_euclid(period) - 1969 / period;
        let years = year - 1970;
        match self {
            Self::Proleptic => 365 * years + every(4) - every(100) + every(400),
            Self::Julian => 365 * years + every(4) + 13,
            Self::NoLeap => 365 * years,
            Self::AllLeap => 366 * years,
            Self::Days360 => 360 * years,
        }
    }

    fn days_in(self, year: i64, month: i64) -> i64 {
        match month {
            _ if self == Self::Days360 => 30,
            2 => 28 + i64::from(self.is_leap(year)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    /// The seconds from the start of 1970 to the start of a month, which may be past 12 or below 1.
    pub fn month_start(self, year: i64, month: i64) -> f64 {
        let (year, month) = (year + (month - 1).div_euclid(12), (month - 1).rem_euclid(12) + 1);
        (self.days_before(year) + (1..month).map(|m| self.days_in(year, m)).sum::<i64>()) as f64 * DAY
    }

    /// The seconds since the start of 1970 in this calendar, if it has that date.
    pub fn seconds(self, Stamp { year, month, day, seconds }: Stamp) -> Option<f64> {
        let exists = (1..=12).contains(&month) && (1..=self.days_in(year, month)).contains(&day);
        exists.then(|| self.month_start(year, month) + (day - 1) as f64 * DAY + seconds)
    }

    /// The Gregorian instant with the same date and time. Days that our month lacks, such as 30 February,
    /// share its last day, so that order is kept.
    pub fn to_gregorian(self, seconds: f64) -> f64 {
        if self == Self::Proleptic {
            return seconds;
        }
        let mean_year = (self.days_before(2370) - self.days_before(1970)) as f64 * DAY / 400.0;
        let mut year = 1971 + (seconds / mean_year).floor() as i64;
        while self.month_start(year, 1) > seconds {
            year -= 1;
        }
        let month = (1..=12).rfind(|&month| self.month_start(year, month) <= seconds).unwrap_or(1);
        let within = seconds - self.month_start(year, month);
        let days = Self::Proleptic.days_in(year, month);
        let last_day = (days - 1) as f64 * DAY;
        let crowding = (self.days_in(year, month) - days + 1).max(1) as f64;
        Self::Proleptic.month_start(year, month)
            + within.min(last_day)
            + (within - last_day).max(0.0) / crowding
    }
}
