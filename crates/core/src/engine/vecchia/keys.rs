//! The distance by which neighbours are chosen.

use std::ops::Range;

use geomatern_num::Key;
use geomatern_num::dense::{Matrix, symmetric_eigen};

use crate::kernel::{Axis, Kernel};
use crate::sites::Sites;
use crate::statistics::median;

pub(super) fn squared_distance(a: Key, b: Key) -> f32 {
    (0..4).map(|axis| (a[axis] - b[axis]).powi(2)).sum()
}

/// A linear map from sites to the keys of a tree.
pub(super) struct KeyMetric {
    origin: Vec<f64>,
    /// For each column of a site, what a unit of it adds to the key.
    weights: Vec<[f64; 4]>,
}

impl KeyMetric {
    /// The metric in which the covariance falls equally fast in all directions, at the distance of a
    /// typical neighbour among `rows`: that of the short scale in dense rungs, and of the long in sparse ones.
    pub fn balanced(sites: &Sites, rows: Range<u32>, field: &Kernel) -> Self {
        let scales = field.scales();
        let steepness = |(variance, axes): &(f64, Vec<Axis>)| {
            let reach = Self::of(sites, axes).typical_reach(sites, rows.clone()).clamp(1e-9, 200.0);
            variance / field.variance() * (-reach).exp() / reach
        };
        match &scales[..] {
            [(_, axes)] => Self::of(sites, axes),
            _ => Self::blend(
                sites,
                &scales.iter().map(|scale| (steepness(scale), &scale.1[..])).collect::<Vec<_>>(),
            ),
        }
    }

    /// Distance along some axes.
    pub fn of(sites: &Sites, axes: &[Axis]) -> Self {
        Self::blend(sites, &[(1.0, axes)])
    }

    /// The metric whose squared distance is a weighted mean of others. A key keeps its four strongest axes.
    fn blend(sites: &Sites, parts: &[(f64, &[Axis])]) -> Self {
        let columns =
            parts.iter().flat_map(|part| part.1.iter().flatten()).map(|term| term.0 + 1).max().unwrap_or(1);
        let total = parts.iter().map(|part| part.0).sum::<f64>().max(f64::MIN_POSITIVE);
        let mut form = Matrix::zeros(columns, columns);
        for (weight, axis) in
            parts.iter().flat_map(|(weight, axes)| axes.iter().map(move |axis| (weight / total, axis)))
        {
            for (&(i, a), &(j, b)) in axis.iter().flat_map(|a| axis.iter().map(move |b| (a, b))) {
                form[(i, j)] += weight * a * b;
            }
        }
        // Columns come in very different units, so the form is factorised as a correlation.
        let scale: Vec<f64> = (0..columns).map(|i| form[(i, i)].sqrt().max(1e-150)).collect();
        let (values, vectors) =
            symmetric_eigen(&Matrix::from_fn(columns, columns, |i, j| form[(i, j)] / scale[i] / scale[j]));
        let weight = |column: usize, axis: usize| {
            let strongest = columns.checked_sub(axis + 1);
            strongest.map_or(0.0, |at| vectors[(column, at)] * values[at].max(0.0).sqrt() * scale[column])
        };
        Self {
            origin: if sites.is_empty() { vec![0.0; columns] } else { sites.row(0).to_vec() },
            weights: (0..columns).map(|column| std::array::from_fn(|axis| weight(column, axis))).collect(),
        }
    }

    #[inline]
    pub fn key(&self, site: &[f64]) -> Key {
        let mut key = [0.0; 4];
        for (weights, (number, origin)) in self.weights.iter().zip(site.iter().zip(&self.origin)) {
            (0..4).for_each(|axis| key[axis] += weights[axis] * (number - origin));
        }
        // The limit keeps squared distances finite, also once a rung has scaled them.
        key.map(|coordinate| (coordinate as f32).clamp(-1e12, 1e12))
    }

    /// Roughly, the distance from one of `rows` to its eighth nearest.
    fn typical_reach(&self, sites: &Sites, rows: Range<u32>) -> f64 {
        let keys: Vec<_> = rows.clone().take(2048).map(|row| self.key(sites.row(row as usize))).collect();
        let eighth = |&probe: &Key| {
            let mut squares: Vec<u32> =
                keys.iter().map(|&key| squared_distance(key, probe).to_bits()).collect();
            f64::from(f32::from_bits(*squares.select_nth_unstable(8.min(keys.len() - 1)).1))
        };
        let thinning = keys.len() as f64 / rows.len() as f64;
        median(keys.iter().take(15).map(eighth)).map_or(1.0, |square| (square * thinning).sqrt())
    }
}
