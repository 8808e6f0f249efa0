//! Summaries of numbers, and numbers for people to read.

/// The least and the greatest of some numbers, ignoring NaN.
pub fn range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    values.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), v| (low.min(v), high.max(v)))
}

/// Both are 0 for an empty list, and the variance is exactly 0 for a constant one.
pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let (first, count) = (values.first().copied().unwrap_or(0.0), values.len().max(1) as f64);
    let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count)
}

/// A number to at most this many significant digits.
pub fn rounded(number: f64, digits: usize) -> String {
    let number: f64 = format!("{number:.0$e}", digits.saturating_sub(1)).parse().unwrap_or(number);
    if number == 0.0 || (1e-4..1e7).contains(&number.abs()) {
        format!("{number}")
    } else {
        format!("{number:e}")
    }
}
