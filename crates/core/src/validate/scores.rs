//! How good Gaussian predictions were.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use serde::Serialize;

/// The 97.5% quantile of the standard normal distribution.
const Z95: f64 = 1.959_963_984_540_054;

/// Means over the points. Lower is better, except that `coverage95` should be 0.95.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// Root mean squared error.
    pub rmse: f64,
    /// Mean absolute error.
    pub mae: f64,
    /// Continuous ranked probability score.
    pub crps: f64,
    /// Negative log predictive density.
    pub nlpd: f64,
    /// The share of the values inside their 95% intervals.
    pub coverage95: f64,
    /// The interval score of the 95% intervals.
    pub interval95: f64,
}

impl Scores {
    /// Scores predictions with these means and standard deviations against the values.
    pub fn new(values: &[f64], mean: &[f64], sd: &[f64]) -> Self {
        let cases = || values.iter().zip(mean).zip(sd).map(|((value, mean), &sd)| ((value - mean).abs(), sd));
        let average = |score: fn(f64, f64) -> f64| {
            cases().map(|(miss, sd)| score(miss, sd)).sum::<f64>() / cases().len() as f64
        };
        Self {
            rmse: average(|miss, _| miss * miss).sqrt(),
            mae: average(|miss, _| miss),
            crps: average(|miss, sd| {
                let z = if miss == 0.0 { 0.0 } else { miss / sd };
                miss * libm::erf(z * FRAC_1_SQRT_2)
                    + sd * (2.0 * (-0.5 * z * z).exp() / TAU.sqrt() - PI.sqrt().recip())
            }),
            nlpd: average(|miss, sd| 0.5 * (TAU.ln() + (miss / sd).powi(2)) + sd.ln()),
            coverage95: average(|miss, sd| f64::from(miss <= Z95 * sd)),
            interval95: average(|miss, sd| 2.0 * Z95 * sd + 40.0 * (miss - Z95 * sd).max(0.0)),
        }
    }
}
