//! Taking the offsets of many groups out of the values. A network would learn them as part of the field.

use std::collections::HashMap;

use geomatern_data::{Progress, Result};

use super::examples::Target;
use crate::engine::{Conditioned, Engine};
use crate::gp::FittedProcess;
use crate::kernel::Kernel;
use crate::process::{NO_GROUP, Process, Rows};
use crate::sites::Sites;

/// The rows of a group that its offset is estimated from.
const SAMPLE: usize = 32;

pub(super) struct Levelled {
    /// Without those offsets.
    pub process: Process,
    pub values: Vec<f64>,
    /// The variance of the error that the estimates leave in the field.
    pub doubt: f64,
}

/// Subtracts how far each group lies from the Vecchia engine's field. Offsets that are small beside the noise
/// are left as noise, since the estimates would add as much error as they remove.
pub(super) fn level(
    Target { process, data }: &Target<'_>,
    rows: Rows,
    progress: &dyn Progress,
) -> Result<Option<Levelled>> {
    let is_large =
        |part: &&Kernel| matches!(part, Kernel::Offset { .. }) && part.variance() > 0.5 * process.noise.value;
    let (large, rest): (Vec<_>, Vec<_>) = process.shared_error.parts().iter().partition(is_large);
    if large.is_empty() {
        return Ok(None);
    }
    let (engine, columns) = (Engine::Vecchia, data.columns);
    let conditioned = Conditioned::on_rows(engine, None, rows);
    let field = FittedProcess { process: (*process).clone(), engine, columns, conditioned };
    let (mut values, mut doubt, mut site) = (data.values.to_vec(), 0.0, vec![0.0; columns]);
    for part in large {
        let &Kernel::Offset { column, variance } = part else { continue };
        let mut groups = HashMap::<_, Vec<usize>>::new();
        for row in 0..values.len() {
            (data.site)(row, &mut site);
            groups.entry(site[column].to_bits()).or_default().push(row);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| group[0]);
        let sampled =
            |group: &[usize]| group.iter().copied().step_by(group.len().div_ceil(SAMPLE)).collect::<Vec<_>>();
        let sample: Vec<_> = groups.iter().flat_map(|group| sampled(group)).collect();
        let sites = Sites::from_fn(sample.len(), columns, |at, site| {
            (data.site)(sample[at], site);
            site[column] = NO_GROUP;
        });
        progress.begin("levelling", sample.len() as u64);
        let predicted = field.predict_watched(&sites, progress)?;
        doubt +=
            variance.value.min(predicted.iter().map(|at| at.variance).sum::<f64>() / sample.len() as f64);
        let misses: Vec<_> =
            sample.iter().zip(predicted).map(|(&row, field)| values[row] - field.mean).collect();
        let mut misses = misses.as_slice();
        for group in &groups {
            let own = misses.split_off(..sampled(group).len()).expect("each group has its sample");
            let offset = own.iter().sum::<f64>() / (own.len() as f64 + process.noise.value / variance.value);
            group.iter().for_each(|&row| values[row] -= offset);
        }
    }
    let shared_error = Kernel::Sum(rest.into_iter().cloned().collect());
    Ok(Some(Levelled { process: Process { shared_error, ..(*process).clone() }, values, doubt }))
}
