//! The conditions of `--keep`.

use std::cmp::Ordering;

use geomatern_data::time::parse_instant;
use geomatern_data::{Clock, Error, Result, refuse};

use super::rows::canonical;
use crate::cf::decode_time;
use crate::dataset::{Column, Kind, Labels};

/// `name OP value`, or `name&mask OP value`.
#[derive(Debug, PartialEq)]
pub(super) struct Condition<'a> {
    pub name: &'a str,
    mask: Option<i64>,
    /// Whether a cell that is less than, equal to and greater than the value passes.
    passes: [bool; 3],
    value: &'a str,
}

const OPERATORS: [(&str, [bool; 3]); 7] = [
    ("==", [false, true, false]),
    ("!=", [true, false, true]),
    ("<=", [true, true, false]),
    (">=", [false, true, true]),
    ("<", [true, false, false]),
    (">", [false, false, true]),
    ("=", [false, true, false]),
];

impl<'a> Condition<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::split(text).ok_or_else(|| {
            Error::invalid(format!(
                "--keep '{text}' is not a condition such as 'flag==0', 'depth<=10' or 'flag&4==0'; quote it \
                 for the shell, and repeat --keep for each condition"
            ))
        })
    }

    fn split(text: &'a str) -> Option<Self> {
        let (left, right) = text.split_at(text.find(['=', '!', '<', '>'])?);
        let (value, passes) =
            OPERATORS.iter().find_map(|(sign, passes)| Some((right.strip_prefix(sign)?.trim(), *passes)))?;
        let (name, mask) = match left.split_once('&') {
            Some((name, mask)) => {
                (name.trim().trim_start_matches('('), Some(integer(mask.trim().trim_end_matches(')'))?))
            }
            None => (left, None),
        };
        let quoted = ['\'', '"'].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let plain = !value.is_empty() && !value.contains(['=', '<', '>']);
        let value = quoted.or(plain.then_some(value))?;
        Some(Self { name: name.trim(), mask, passes, value }).filter(|condition| !condition.name.is_empty())
    }

    fn passes(&self, ordering: Option<Ordering>) -> bool {
        ordering.is_some_and(|ordering| self.passes[(ordering as i8 + 1) as usize])
    }

    fn number(&self) -> Option<f64> {
        integer(self.value).map(|n| n as f64).or(self.value.parse().ok()).filter(|n: &f64| !n.is_nan())
    }

    fn masked(&self, cell: f64) -> f64 {
        self.mask.filter(|_| cell.is_finite()).map_or(cell, |mask| (cell as i64 & mask) as f64)
    }

    /// Which cells pass. A missing one never does.
    pub fn test_numbers(&self, column: &Column, mut cells: Vec<f64>) -> Result<Vec<bool>> {
        let number = self.number().filter(|_| !matches!(column.kind, Kind::Date | Kind::TimeOfDay));
        let value = match number {
            Some(number) => number,
            None if column.kind == Kind::Empty => f64::NAN,
            None if decode_time(column, &mut cells)? == Clock::Calendar => parse_instant(self.value)?,
            None => match crate::dates::time_of_day(self.value).filter(|_| column.kind == Kind::TimeOfDay) {
                Some(seconds) => seconds,
                None => refuse!("'{}' holds numbers, and '{}' is not one", column.name, self.value),
            },
        };
        let tolerance =
            if column.rounded && number.is_some() { 2e-7 * value.abs().min(f64::MAX) } else { 0.0 };
        let compare = |cell: f64| match (cell - value).abs() <= tolerance {
            true => Some(Ordering::Equal),
            false => cell.partial_cmp(&value),
        };
        Ok(cells.into_iter().map(|cell| self.passes(compare(self.masked(cell)))).collect())
    }

    /// Which cells pass. Texts that are both numbers compare as numbers.
    pub fn test_labels(&self, labels: &Labels) -> Vec<bool> {
        let value = canonical(self.value);
        let compare = |text: String| match text.parse().ok().zip(self.number()) {
            Some((cell, value)) => self.masked(cell).partial_cmp(&value),
            None if self.mask.is_some() || text.is_empty() && !value.is_empty() => None,
            None => Some(text.cmp(&value)),
        };
        let verdicts: Vec<_> =
            labels.texts.iter().map(|text| self.passes(compare(canonical(text)))).collect();
        labels.ids.iter().map(|&id| verdicts[id as usize]).collect()
    }
}

/// A whole number in decimal, after `0x` or `0b`, or as a truth value.
fn integer(text: &str) -> Option<i64> {
    match text.split_at_checked(2) {
        _ if text.eq_ignore_ascii_case("false") => Some(0),
        _ if text.eq_ignore_ascii_case("true") => Some(1),
        Some(("0x", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => i64::from_str_radix(digits, 2).ok(),
        _ => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(condition: &str, cells: &[f64]) -> Vec<f64> {
        let column = crate::cf::column("a", &[0], &[]);
        let verdicts = Condition::parse(condition).unwrap().test_numbers(&column, cells.to_vec()).unwrap();
        cells.iter().zip(verdicts).filter(|(_, passes)| *passes).map(|(cell, _)| *cell).collect()
    }

    #[test]
    fn operators_and_masks_choose_rows() {
        let cells = [1.0, 2.0, 6.0, f64::NAN];
        assert_eq!(kept("a==2", &cells), [2.0]);
        assert_eq!(kept("a != 2", &cells), [1.0, 6.0]);
        assert_eq!(kept("a<2", &cells), [1.0]);
        assert_eq!(kept("a<=2", &cells), [1.0, 2.0]);
        assert_eq!(kept("a>2", &cells), [6.0]);
        assert_eq!(kept("a>=2e0", &cells), [2.0, 6.0]);
        assert_eq!(kept("a&4==0", &cells), [1.0, 2.0]);
        assert_eq!(kept("(a & 0x6) == 6", &cells), [6.0]);
    }

    #[test]
    fn malformed_conditions_are_refused() {
        for text in ["", "flag", "==0", "flag==", "a&b==0", "0<a<1", "a==0 && b==1", "a!0", "é&é=é"] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
    }
}
