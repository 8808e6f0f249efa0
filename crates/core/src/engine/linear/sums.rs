//! All that a linear model needs of its data, gathered in one pass and in constant memory.

use geomatern_data::{Progress, Result};
use geomatern_num::dense::{Cholesky, MatMut, Matrix, PANEL, add_product, for_each_panel};
use rayon::prelude::*;

use super::Basis;
use crate::process::{Measurements, Process};
use crate::sites::Sites;

/// The rows that enter the sums at a time.
const TILE: usize = 8 * PANEL;

/// Sums over rows, each weighted by its precision.
#[derive(Clone)]
pub(super) struct Sums {
    /// The lower triangle of Σ ψψᵀ, where ψ ends with what the trend leaves of the row's value.
    gram: Matrix,
    pub rows: usize,
    /// Σ 1.
    pub precision: f64,
    /// Σ of the variance that the basis leaves out.
    pub missing: f64,
}

/// The posterior of the weights.
pub(super) struct Solution {
    pub mean: Vec<f64>,
    /// The factor of their precision.
    pub factor: Cholesky,
}

impl Sums {
    /// `noise` gives the variance of a row's errors.
    pub fn gather(
        process: &Process,
        basis: &Basis,
        data: &Measurements<'_>,
        rows: &[u32],
        noise: &(dyn Fn(usize) -> f64 + Sync),
        progress: &dyn Progress,
    ) -> Result<Self> {
        let last = basis.len() + process.trend.len();
        let mut sums =
            Self { gram: Matrix::zeros(last + 1, last + 1), rows: rows.len(), precision: 0.0, missing: 0.0 };
        let mut tile = Matrix::zeros(last + 1, TILE.min(rows.len()));
        for rows in rows.chunks(TILE) {
            let sites =
                Sites::from_fn(rows.len(), data.columns, |at, site| (data.site)(rows[at] as usize, site));
            let panels = tile
                .get_mut(.., ..rows.len())
                .par_col_chunks_mut(PANEL)
                .zip(rows.par_chunks(PANEL))
                .enumerate();
            let weigh = |(panel, (mut out, rows)): (usize, (MatMut<'_, f64>, &[u32]))| {
                let (mut columns, mut totals) =
                    (basis.at(process, &sites, panel * PANEL, rows.len(), 1), [0.0; 2]);
                for (at, &row) in rows.iter().enumerate() {
                    let precision = noise(row as usize).recip();
                    totals = [
                        totals[0] + precision,
                        totals[1]
                            + precision
                                * basis.missing(process, sites.row(panel * PANEL + at), columns.as_ref(), at),
                    ];
                    columns[(last, at)] =
                        data.values[row as usize] - process.trend.at(sites.row(panel * PANEL + at));
                    columns.col_as_slice_mut(at).iter_mut().for_each(|entry| *entry *= precision.sqrt());
                }
                out.copy_from(&columns);
                totals
            };
            for [precision, missing] in panels.map(weigh).collect::<Vec<_>>() {
                (sums.precision, sums.missing) = (sums.precision + precision, sums.missing + missing);
            }
            let tile = tile.get(.., ..rows.len());
            for_each_panel(sums.gram.as_mut(), |first, panel| {
                let across = tile.subrows(first, panel.ncols()).transpose();
                add_product(panel.get_mut(first.., ..), 1.0, tile.get(first.., ..), across);
            });
            progress.advance(rows.len() as u64)?;
        }
        Ok(sums)
    }

    pub fn add(&mut self, other: &Self) {
        self.gram += &other.gram;
        (self.rows, self.precision, self.missing) =
            (self.rows + other.rows, self.precision + other.precision, self.missing + other.missing);
    }

    /// The posterior if every row's noise is `inflation` times its own, from each weight's prior mean and precision.
    pub fn solve(&self, prior: &[(f64, f64)], inflation: f64) -> Option<Solution> {
        let size = self.gram.nrows() - 1;
        let factor = Cholesky::new(Matrix::from_fn(size, size, |i, j| {
            self.gram[(i, j)] / inflation + f64::from(i == j) * prior[i].1
        }))?;
        let pull: Vec<f64> =
            (0..size).map(|j| self.gram[(size, j)] / inflation + prior[j].0 * prior[j].1).collect();
        Some(Solution { mean: factor.solve(&pull), factor })
    }

    /// Σ of the squared error of some weights.
    pub fn squared_error(&self, mean: &[f64]) -> f64 {
        let weight = |i: usize| mean.get(i).copied().unwrap_or(-1.0);
        self.contract(|i, j| weight(i) * weight(j), mean.len() + 1)
    }

    /// Σ of the variance that a posterior gives the field.
    pub fn variance(&self, solution: &Solution) -> f64 {
        let covariance = solution.factor.inverse();
        self.contract(|i, j| covariance[(i, j)], solution.mean.len()) + self.missing
    }

    /// The sum of the entries of the leading block of the Gram matrix, times those of a symmetric one.
    fn contract(&self, other: impl Fn(usize, usize) -> f64, size: usize) -> f64 {
        let column = |j: usize| {
            (j..size).map(|i| self.gram[(i, j)] * other(i, j) * if i == j { 1.0 } else { 2.0 }).sum::<f64>()
        };
        (0..size).map(column).sum()
    }
}
