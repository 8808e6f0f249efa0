//! What is learnt of an archive one part at a time: where its rows lie in time, and a sample to fit.

use geomatern_data::{Dropped, Observations, Points};
use geomatern_num::mix;
use serde::{Deserialize, Serialize};

use crate::model::Limits;

/// The instants that stand for one part's times.
const MARKS: usize = 64;
/// Parameters gain nothing from more rows.
const MOST_SAMPLED: f64 = 2e6;
/// An archive this small is its own sample, so that its parameters are those of a single fit.
const MOST_WHOLE: usize = 500_000;
/// The lowest values, and the highest, that a survey keeps.
const EXTREMES: usize = 64;
/// The periods that a sample holds in full are at most this many, of at least this many rows.
const SLABS: (f64, f64) = (4.0, 1e5);
/// With this many of its groups in the sample, a column is either there whole or known to have many.
const GROUPS: usize = 33;

/// The number and the times of the rows of an archive, or of a part of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// The usable rows.
    pub rows: usize,
    /// The others, by reason.
    pub dropped: Dropped,
    /// Ascending instants, each with the number of rows that it stands for.
    marks: Vec<(f64, f64)>,
    pub(super) extremes: Vec<f64>,
    /// Changes with the place, the time or the value of any row.
    pub fingerprint: u64,
}

impl Survey {
    /// The survey of one part.
    pub fn of(part: &Observations) -> Self {
        let mut times = part.points.time.as_ref().map_or(Vec::new(), |time| time.1.clone());
        times.sort_unstable_by(f64::total_cmp);
        let runs = times.chunks(times.len().div_ceil(MARKS).max(1));
        let marks =
            runs.flat_map(|run| [run[0], run[run.len() - 1]].map(|time| (time, run.len() as f64 / 2.0)));
        Self {
            rows: part.len(),
            dropped: part.dropped.clone(),
            marks: marks.collect(),
            extremes: extremes(part.values.clone()),
            fingerprint: Self::fingerprint_of(part),
        }
    }

    /// The [`fingerprint`](Self::fingerprint) alone.
    pub fn fingerprint_of(part: &Observations) -> u64 {
        let of_row = |row: usize| lot(&part.points, row, part.values[row].to_bits()).to_bits();
        (0..part.len()).map(of_row).fold(0, u64::wrapping_add)
    }

    /// The survey of all the parts together.
    pub fn of_all<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.rows += part.rows;
            all.marks.extend(&part.marks);
            all.extremes = extremes([&all.extremes[..], &part.extremes].concat());
            all.fingerprint = all.fingerprint.wrapping_add(part.fingerprint);
            for (reason, count) in &part.dropped {
                *all.dropped.entry(reason.clone()).or_default() += count;
            }
        }
        all.marks.sort_by(|a, b| a.0.total_cmp(&b.0));
        all
    }

    /// The first and the last time, if there are any.
    pub fn period(&self) -> Option<(f64, f64)> {
        Some((self.marks.first()?.0, self.marks.last()?.0))
    }

    /// For each of some ascending shares of the rows, the time by which they were measured.
    pub(super) fn quantiles(&self, shares: impl Iterator<Item = f64>) -> Vec<f64> {
        let (mut marks, mut time, mut passed) = (self.marks.iter(), f64::NEG_INFINITY, 0.0);
        let quantile = |share: f64| {
            while passed < share * self.rows as f64
                && let Some(mark) = marks.next()
            {
                (time, passed) = (mark.0, passed + mark.1);
            }
            time
        };
        shares.map(quantile).collect()
    }

    /// What is believable. The sample's whole periods would overstate a burst of faults, so they are passed over,
    /// and the extremes bridge the gap to a storm that it missed.
    pub(super) fn limits(&self, sample: &Observations, seed: u64) -> Limits {
        let share = self.sampling(seed).share;
        let spread = (0..sample.len())
            .filter(|&row| lot(&sample.points, row, seed) < share)
            .map(|row| sample.values[row]);
        let values: Vec<_> = spread.chain(self.extremes.iter().copied().filter(|_| share < 1.0)).collect();
        Limits::new(&values, &sample.points)
    }

    /// The rule for choosing the rows that the parameters are fitted to: at most half of a large archive.
    pub fn sampling(&self, seed: u64) -> Sampling {
        if self.rows <= MOST_WHOLE {
            return Sampling { share: 2.0, slabs: Vec::new(), seed };
        }
        let share = (MOST_SAMPLED / self.rows as f64).min(0.5) / 2.0;
        let slabs = (share * self.rows as f64 / SLABS.1).floor().clamp(1.0, SLABS.0);
        let ends = (0..slabs as usize)
            .flat_map(|slab| [-0.5, 0.5].map(|end| (slab as f64 + 0.5 + end * share) / slabs));
        Sampling { share, slabs: self.quantiles(ends), seed }
    }
}

fn extremes(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    if values.len() > 2 * EXTREMES {
        values.drain(EXTREMES..values.len() - EXTREMES);
    }
    values
}

/// Half of a sample is spread over the whole archive, to show the long scales. The other half is a few
/// periods at full density, to show the short ones and the noise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampling {
    share: f64,
    /// The start and the end of each period.
    slabs: Vec<f64>,
    seed: u64,
}

impl Sampling {
    /// One part's share of the sample. It includes the part's extremes, so that the model knows its extent.
    pub fn take(&self, part: &Observations) -> Observations {
        let (points, times) = (&part.points, part.points.time.as_ref().map(|time| &time.1));
        let columns = || [&points.x, &points.y].into_iter().chain(times);
        let is_sampled = |row: usize| {
            lot(points, row, self.seed) < self.share
                || times.is_some_and(|times| self.slabs.partition_point(|&end| end <= times[row]) % 2 == 1)
        };
        let mut rows: Vec<usize> = (0..part.len()).filter(|&row| is_sampled(row)).collect();
        for column in columns() {
            let order = |a: &usize, b: &usize| column[*a].total_cmp(&column[*b]);
            rows.extend((0..part.len()).min_by(order).into_iter().chain((0..part.len()).max_by(order)));
        }
        for group in &part.groups {
            let mut seen = std::collections::HashSet::new();
            rows.extend((0..part.len()).filter(|&row| seen.insert(group.ids[row])).take(GROUPS));
        }
        rows.sort_unstable();
        rows.dedup();
        part.select(&rows.into_iter().map(|row| row as u32).collect::<Vec<_>>())
    }
}

/// A number from 0 to 1 that a point draws, whichever part it is in.
pub(super) fn lot(points: &Points, row: usize, seed: u64) -> f64 {
    let columns = [&points.x, &points.y].into_iter().chain(points.time.as_ref().map(|time| &time.1));
    columns.fold(seed, |hash, column| mix(hash ^ column[row].to_bits())) as f64 / u64::MAX as f64
}
