//! Bayesian optimisation of a network's settings, on a Gaussian process of the trials' scores.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use geomatern_data::{Result, mean_and_variance};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::design::Tuning;
use crate::engine::Moments;
use crate::{Euclidean, FittedProcess, GaussianProcess, Matern, Sites};

/// Where settings lie in the search: each from −1 to 1, with the quick fit's suggestion at 0.
pub(super) type Position = [f64; 4];

/// A position, and the logarithm of its held-out loss.
pub(super) type Trial = (Position, f64);

/// The factors at the edge of the search, in the order of [`Tuning`].
const REACH: Position = [2.5, 3.0, 2.5, 4.0];

pub(super) fn tuning_at(position: Position) -> Tuning {
    let [lengthscale, time_scale, amplitude, noise] = [0, 1, 2, 3].map(|at| REACH[at].powf(position[at]));
    Tuning { lengthscale, time_scale, amplitude, noise }
}

pub(super) struct Search {
    /// Which settings may move.
    pub is_free: [bool; 4],
    pub trials: usize,
    pub seed: u64,
}

impl Search {
    /// The next positions to try, which can be trained side by side. Empty when the search is over.
    pub fn next_round(&self, done: &[Trial]) -> Result<Vec<Position>> {
        /// The corners of a simplex round the start show the slope in every setting with the fewest trials.
        const FIRST: [Position; 5] = [
            [0.0; 4],
            [-0.5, -0.5, -0.5, 0.5],
            [0.5, 0.5, -0.5, -0.5],
            [0.5, -0.5, 0.5, 0.5],
            [-0.5, 0.5, 0.5, -0.5],
        ];
        let left = self.trials.saturating_sub(done.len());
        if done.is_empty() {
            let mut round = Vec::new();
            for position in FIRST.map(|position| self.held(position)) {
                round.extend((round.len() < left && !round.contains(&position)).then_some(position));
            }
            return Ok(round);
        }
        let (mut known, mut random) =
            (tamed(done), Random::seed_from_u64(self.seed.wrapping_add(done.len() as u64)));
        for _ in 0..left.min((self.trials / 8).clamp(2, 4)) {
            let (best, lowest) = lowest(&known);
            let near = |at: usize| {
                let spread = [0.15, 0.4, 1.0][at % 3];
                self.held(
                    best.map(|x| (x + spread * random.sample::<f64, _>(StandardNormal)).clamp(-1.0, 1.0)),
                )
            };
            let candidates: Vec<_> = (0..600).map(near).collect();
            let beliefs = surrogate(&known)?.predict(&Sites::from_rows(&candidates)?)?;
            let gains = candidates
                .iter()
                .zip(beliefs)
                .map(|(&at, belief)| (expected_gain(belief, lowest), at, belief.mean));
            // Believing the prediction keeps the rest of the round away from this position.
            known.extend(gains.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at, mean)| (at, mean)));
        }
        Ok(known[done.len()..].iter().map(|trial| trial.0).collect())
    }

    fn held(&self, position: Position) -> Position {
        [0, 1, 2, 3].map(|at| if self.is_free[at] { position[at] } else { 0.0 })
    }
}

/// The position that is believed best, which a trial's own luck sways less than it does the lowest score.
pub(super) fn best(done: &[Trial]) -> Result<Position> {
    if done.len() < 2 {
        return Ok([0.0; 4]);
    }
    let positions: Vec<_> = done.iter().map(|trial| trial.0).collect();
    let beliefs = surrogate(&tamed(done))?.predict(&Sites::from_rows(&positions)?)?;
    Ok(lowest(&positions.into_iter().zip(beliefs.iter().map(|belief| belief.mean)).collect::<Vec<_>>()).0)
}

fn lowest(trials: &[Trial]) -> Trial {
    *trials.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a trial")
}

/// Scores above the lowest, up to a limit: one trial that diverged would flatten all the rest.
fn tamed(trials: &[Trial]) -> Vec<Trial> {
    let lowest = trials.iter().fold(f64::MAX, |lowest, trial| lowest.min(trial.1));
    trials.iter().map(|&(position, score)| (position, (score - lowest).min(1.0))).collect()
}

/// So few trials could not fit a lengthscale, so the range of the search is taken for it.
fn surrogate(trials: &[Trial]) -> Result<FittedProcess> {
    let (positions, scores): (Vec<_>, Vec<_>) = trials.iter().copied().unzip();
    let (mean, variance) = mean_and_variance(&scores);
    let variance = 2.0 * variance.max(1e-8);
    let kernel = Matern::new(Euclidean::new(4)).nu(2.5).lengthscale(1.5).variance(variance);
    GaussianProcess::new(kernel)
        .mean(mean)
        .noise_sd(0.15 * variance.sqrt())
        .fit(&Sites::from_rows(&positions)?, &scores)
}

fn expected_gain(Moments { mean, variance }: Moments, lowest: f64) -> f64 {
    let sd = variance.sqrt().max(1e-12);
    let z = (lowest - mean) / sd;
    sd * (z * 0.5 * libm::erfc(-z * FRAC_1_SQRT_2) + (-0.5 * z * z).exp() / TAU.sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_the_bottom_of_a_bowl_and_holds_what_is_given() {
        let bottom = [-0.6, 0.0, 0.3, 0.7];
        let score = |at: Position| at.iter().zip(bottom).map(|(x, low)| 0.2 * (x - low).powi(2)).sum::<f64>();
        let (search, mut done) =
            (Search { is_free: [true, false, true, true], trials: 20, seed: 0 }, Vec::new());
        while let round @ [_, ..] = &search.next_round(&done).unwrap()[..] {
            done.extend(round.iter().map(|&at| (at, if done_badly(at) { f64::NAN } else { score(at) })));
        }
        assert!(done.len() == 20 && done.iter().all(|trial| trial.0[1] == 0.0));
        assert!(score(best(&done).unwrap()) < 0.15 * score([0.0; 4]));
    }

    fn done_badly(at: Position) -> bool {
        at[0] > 0.4 && at[3] < 0.0
    }
}
