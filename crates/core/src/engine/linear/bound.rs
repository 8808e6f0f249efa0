//! Suiting one kernel to too few inducing points, by the variational bound (Titsias 2009).
//!
//! The likelihood of dense rows asks for a lengthscale that the points cannot span. The bound prefers a longer
//! one, and counts the detail that is then lost as noise.

use geomatern_data::{Progress, Result};

use super::{Basis, INDUCING_POINTS, Sums, basis, noise_of, prior_of};
use crate::engine::Engine;
use crate::kernel::{Parameter, Role};
use crate::process::{Measurements, Process, Rows};

/// The factor between one scale, or one amount of noise, and the next that is tried.
const STEP: f64 = 1.4;
const MOST_STEPS: i32 = 12;
/// The bound is taken on this many rows for each inducing point.
const ROWS_EACH: usize = 4;
/// About how many independent values the lost detail takes around one inducing point.
const DETAILS_EACH: f64 = 16.0;

/// The process with its fitted scales stretched, and its noise raised, as far as the bound gains by it.
///
/// Also the variance by which to weigh a row. Neighbouring rows share the lost detail, so it does not average
/// away as their own noise does. Taken as independent, it would be overfitted, and spoil the map in gaps.
pub(crate) fn suited_to_inducing_points(
    process: Process,
    rows: &Rows,
    size: Option<usize>,
    data: &Measurements<'_>,
    progress: &dyn Progress,
) -> Result<(Process, f64)> {
    let mut best = (f64::INFINITY, process.clone());
    for step in (0..MOST_STEPS).filter(|_| process.noise.fitted) {
        let mut trial = stretched(&process, STEP.powi(step));
        let basis = basis(Engine::Svgp, &trial, rows, size, 0)?;
        match cost(&trial, &basis, data, progress)?
            .filter(|(cost, _)| *cost < best.0 && basis.len() < rows.len())
        {
            Some((cost, inflation)) => {
                trial.noise.value *= inflation;
                best = (cost, trial);
            }
            None => break,
        }
    }
    let sharing = data.values.len() as f64 / (DETAILS_EACH * size.unwrap_or(INDUCING_POINTS) as f64);
    let (own, detail) = (process.noise.value, best.1.noise.value - process.noise.value);
    Ok((best.1, own + detail * sharing.max(1.0)))
}

fn stretched(process: &Process, factor: f64) -> Process {
    let mut stretched = process.clone();
    for (parameter, (role, Parameter { fitted, .. })) in
        stretched.field.parameters_mut().into_iter().zip(process.field.parameters())
    {
        if fitted && matches!(role, Role::Lengthscale | Role::TimeScale) {
            parameter.value *= factor;
        }
    }
    stretched
}

/// Twice the negative bound, less a constant, and the inflation of the noise at which it is least.
fn cost(
    process: &Process,
    basis: &Basis,
    data: &Measurements<'_>,
    progress: &dyn Progress,
) -> Result<Option<(f64, f64)>> {
    let all = data.values.len();
    let sample: Vec<u32> = (0..all as u32).step_by(all.div_ceil(ROWS_EACH * basis.len()).max(1)).collect();
    progress.begin("tuning", sample.len() as u64);
    let (sums, prior) = (
        Sums::gather(process, basis, data, &sample, &noise_of(process, data), progress)?,
        prior_of(process, basis),
    );
    let (rows, mut best) = (sample.len() as f64, None);
    // What the basis misses is the least that the noise must take.
    for inflation in std::iter::successors(Some((sums.missing / rows).max(1.0)), |last| Some(last * STEP)) {
        let Some(solution) = sums.solve(&prior, inflation) else { break };
        let of_weights: f64 = solution
            .mean
            .iter()
            .zip(&prior)
            .map(|(weight, (mean, precision))| precision * (weight - mean).powi(2))
            .sum();
        let misfit = (sums.squared_error(&solution.mean) + sums.missing) / inflation;
        let cost = rows * inflation.ln() + solution.factor.log_determinant() + of_weights + misfit;
        if !cost.is_finite() || best.is_some_and(|(least, _)| cost >= least) {
            break;
        }
        best = Some((cost, inflation));
    }
    Ok(best)
}
