//! Values that cannot be measurements of the same thing as the rest: undeclared fill values, and blunders.

use std::borrow::Cow;

use geomatern_data::{Observations, range};

use crate::statistics::median;

/// A blunder lies this many times further outside the other values than they range. Storms and eddies
/// come nowhere near that, since their flanks are in the data too.
const BLUNDER: f64 = 50.0;
/// Blunders are at most one row in this many.
const RARITY: usize = 20;
/// Fewer distinct values have no range to judge by.
const LEAST_DISTINCT: usize = 8;

/// Whether a number is one that people write for "missing".
fn is_fill(value: f64) -> bool {
    const USUAL: [f64; 14] = [
        99.9,
        99.99,
        999.0,
        999.9,
        999.99,
        9999.0,
        9999.9,
        99999.0,
        999999.0,
        32767.0,
        32768.0,
        65535.0,
        2147483647.0,
        2147483648.0,
    ];
    // These get rounded on their way through text and single precision.
    const HUGE: [f64; 8] = [1e20, 1e30, 1e32, 1e33, 1e34, 1e35, 9.97e36, 3.4e38];
    let size = value.abs();
    value == -99.0
        || (size > 99.0
            && (HUGE.iter().any(|huge| (size / huge - 1.0).abs() < 1e-2)
                || USUAL.iter().any(|usual| (size / usual - 1.0).abs() < 1e-7)))
}

/// The observations without their gross outliers, which are counted as dropped.
pub(crate) fn without_outliers(observations: &Observations) -> Cow<'_, Observations> {
    let Some((low, high)) = believable(&observations.values) else { return Cow::Borrowed(observations) };
    let rows = 0..observations.len() as u32;
    let (kept, dropped): (Vec<_>, Vec<_>) =
        rows.partition(|&row| (low..=high).contains(&observations.values[row as usize]));
    if dropped.is_empty() {
        return Cow::Borrowed(observations);
    }
    let mut clean = observations.select(&kept);
    for row in dropped {
        let reason = if is_fill(observations.values[row as usize]) {
            "undeclared fill value"
        } else {
            "gross outlier"
        };
        *clean.dropped.entry(reason.to_owned()).or_default() += 1;
    }
    Cow::Owned(clean)
}

/// The range of the values that belong together. A usual fill value need only be further outside it than
/// it is wide, and may be common.
fn believable(values: &[f64]) -> Option<(f64, f64)> {
    let mut ordinary: Vec<f64> = values.iter().copied().filter(|&value| !is_fill(value)).collect();
    let centre = median(ordinary.iter().copied())?;
    let by_distance = |a: &f64, b: &f64| (a - centre).abs().total_cmp(&(b - centre).abs());
    let bulk = ordinary.len() - ordinary.len() / RARITY;
    ordinary.select_nth_unstable_by(bulk - 1, by_distance);
    let (bulk, tails) = ordinary.split_at_mut(bulk);
    let mut distinct = std::collections::HashSet::new();
    bulk.iter().find(|value| distinct.insert(value.to_bits()) && distinct.len() == LEAST_DISTINCT)?;
    tails.sort_unstable_by(by_distance);
    let (mut low, mut high) = range(bulk.iter().copied());
    for &value in &*tails {
        if (low - value).max(value - high) > BLUNDER * (high - low) {
            break;
        }
        (low, high) = (low.min(value), high.max(value));
    }
    Some((low - (high - low), high + (high - low)))
}

#[cfg(test)]
mod tests {
    use geomatern_data::Points;

    use super::*;

    /// What is dropped when `extra` values join 500 from `ordinary`.
    fn dropped(ordinary: impl Fn(f64) -> f64, extra: &[f64]) -> Vec<(String, u64)> {
        let values: Vec<f64> =
            (0..500).map(|row| ordinary(f64::from(row))).chain(extra.iter().copied()).collect();
        let points = Points::planar(vec![0.0; values.len()], vec![0.0; values.len()]);
        without_outliers(&Observations::new("v", points, values)).dropped.clone().into_iter().collect()
    }

    #[test]
    fn fill_values_and_blunders_are_counted() {
        let fills = |count| vec![("undeclared fill value".to_owned(), count)];
        assert_eq!(dropped(|x| 270.0 + 40.0 * x.sin(), &[-999.0, 9.97e36]), fills(2));
        assert_eq!(dropped(f64::sin, &[f64::from(-999.9_f32); 900]), fills(900));
        assert_eq!(dropped(|x| 0.3 * x.sin(), &[120.0, -340.0, 610.0]), [("gross outlier".to_owned(), 3)]);
    }

    #[test]
    fn real_extremes_stay() {
        assert_eq!(dropped(|x| 1010.0 + 20.0 * x.sin(), &[999.0, 999.9, 880.0]), []);
        assert_eq!(dropped(|x| (4.0 * x.sin()).exp(), &[400.0, 999.0, 2500.0]), []);
        assert_eq!(dropped(|x| f64::from(x < 3.0) * 0.1, &[80.0]), []);
        assert_eq!(dropped(|x| 1e20 * (2.0 + x.sin()), &[]), []);
    }
}
