//! From the spread of an ensemble, which is no posterior, to errors that held-out rows bear out.

use serde::{Deserialize, Serialize};

use crate::engine::Moments;

/// The variance of the field is `floor + gain × spread`, where the spread is the members' sample variance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Calibration {
    pub floor: f64,
    pub gain: f64,
}

impl Calibration {
    /// The likeliest for some held-out `[value, noise variance]`s, given the ensemble's mean and spread at each.
    pub fn new(cases: &[[f64; 2]], predictions: &[Moments]) -> Self {
        if cases.is_empty() {
            return Self { floor: 1.0, gain: 1.0 };
        }
        let cases = || {
            cases
                .iter()
                .zip(predictions)
                .map(|(case, at)| ((case[0] - at.mean).powi(2), case[1], at.variance))
        };
        let cost = |&[floor, gain]: &[f64; 2]| {
            let of_case = |(square, noise, spread)| {
                let variance: f64 = noise + floor.exp() + gain.exp() * spread;
                variance.ln() + square / variance
            };
            cases().map(of_case).sum::<f64>()
        };
        let count = predictions.len() as f64;
        let error = (cases().map(|case| case.0).sum::<f64>() / count).max(1e-14).ln();
        // Held-out rows lie near others, and say little of the far field. So the spread never counts for less
        // than itself, and the members never agree so well that all doubt is gone.
        let limits = [(error - 5.0, error + 1.0), (0.0, 3.0)];
        let (mut best, mut step) = ([error - 1.0, 0.5], 1.0);
        while step > 0.02 {
            let moves = (0..9)
                .map(|at: i32| [(at + 1) % 3 - 1, (at / 3 + 1) % 3 - 1].map(|sign| f64::from(sign) * step));
            let tries =
                moves.map(|by| [0, 1].map(|at| (best[at] + by[at]).clamp(limits[at].0, limits[at].1)));
            let next = tries
                .map(|at| (cost(&at), at))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(best, |next| next.1);
            (best, step) = (next, if next == best { step / 2.0 } else { step });
        }
        // Few rows, or noisy ones, cannot show that an error is small, so the floor takes its own standard error.
        let [floor, gain] = best.map(f64::exp);
        let information: f64 =
            cases().map(|(_, noise, spread)| 0.5 * (noise + floor + gain * spread).powi(-2)).sum();
        Self { floor: floor + information.sqrt().recip().min(1.0), gain }
    }

    pub fn variance(&self, spread: f64) -> f64 {
        self.floor + self.gain * spread
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_known_floor_and_gain_are_found() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let case = |_| {
            let (spread, normal): (f64, f64) =
                (random.random::<f64>().powi(3), random.sample(rand_distr::StandardNormal));
            ([normal * (0.1 + 0.2 + 3.0 * spread).sqrt(), 0.1], Moments { mean: 0.0, variance: spread })
        };
        let (cases, predictions): (Vec<_>, Vec<_>) = (0..20_000).map(case).unzip();
        let Calibration { floor, gain } = Calibration::new(&cases, &predictions);
        assert!((floor - 0.2).abs() < 0.02 && (gain - 3.0).abs() < 0.2, "{floor} {gain}");
    }
}
