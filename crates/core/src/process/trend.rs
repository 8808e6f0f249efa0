//! The prior mean: a known level, plus fitted multiples of a constant and of linear functions of position.

use geomatern_data::{Result, refuse};
use geomatern_num::dense::{Matrix, symmetric_eigen};
use serde::{Deserialize, Serialize};

use crate::sites::Sites;

/// The prior mean of a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trend {
    /// The part that is not fitted. Keeping it near the data keeps the coefficients small.
    pub level: f64,
    /// Where the slopes are zero.
    pub centre: Vec<f64>,
    /// For each linear function, its weights on the leading columns of a site.
    pub slopes: Vec<Vec<f64>>,
    /// Those of the constant and of each linear function. Empty if the mean is known.
    pub coefficients: Vec<f64>,
    /// The covariance of the coefficients' errors, row by row. Empty before a fit.
    pub covariance: Vec<f64>,
}

impl Trend {
    pub fn known(level: f64) -> Self {
        Self {
            level,
            centre: Vec::new(),
            slopes: Vec::new(),
            coefficients: Vec::new(),
            covariance: Vec::new(),
        }
    }

    pub fn constant(start: f64) -> Self {
        Self { coefficients: vec![0.0], ..Self::known(start) }
    }

    /// Linear along each principal direction of the first `columns` columns in which the sites spread at
    /// least `least_spread` times as far as in the widest.
    pub fn linear(start: f64, sites: &Sites, columns: usize, least_spread: f64) -> Self {
        let centre = sites.centre(columns);
        let mut scatter = Matrix::zeros(columns, columns);
        let sample = sites.len().min(10_000);
        for site in (0..sample).map(|row| sites.row(row)) {
            for (i, j) in (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                scatter[(i, j)] += (site[i] - centre[i]) * (site[j] - centre[j]) / sample as f64;
            }
        }
        let (variances, directions) = symmetric_eigen(&scatter);
        let slopes: Vec<Vec<f64>> = (0..columns)
            .filter(|&axis| variances[axis] > least_spread.powi(2) * variances[columns - 1])
            .map(|axis| directions.col(axis).iter().map(|weight| weight / variances[axis].sqrt()).collect())
            .collect();
        Self { centre, coefficients: vec![0.0; slopes.len() + 1], slopes, ..Self::known(start) }
    }

    pub fn check(&self, sites: &Sites) -> Result<()> {
        let has_its_slopes =
            self.len().saturating_sub(1) == self.slopes.len() && self.centre.len() <= sites.columns();
        if !(self.level.is_finite()
            && has_its_slopes
            && [0, self.len().pow(2)].contains(&self.covariance.len()))
        {
            refuse!("the mean is not a finite constant or a linear function of the sites");
        }
        Ok(())
    }

    /// The number of fitted coefficients.
    pub fn len(&self) -> usize {
        self.coefficients.len()
    }

    /// The value of one of the functions.
    #[inline]
    pub fn basis(&self, index: usize, site: &[f64]) -> f64 {
        let Some(slope) = index.checked_sub(1).map(|index| &self.slopes[index]) else { return 1.0 };
        slope
            .iter()
            .zip(site.iter().zip(&self.centre))
            .map(|(weight, (x, centre))| weight * (x - centre))
            .sum()
    }

    pub fn at(&self, site: &[f64]) -> f64 {
        let fitted = self.coefficients.iter().enumerate().map(|(index, c)| c * self.basis(index, site));
        self.level + fitted.sum::<f64>()
    }

    /// The covariance of the errors of two combinations of the coefficients.
    pub fn error_covariance(&self, a: impl Fn(usize) -> f64, b: impl Fn(usize) -> f64) -> f64 {
        let terms = self.covariance.iter().enumerate();
        terms.map(|(at, covariance)| a(at / self.len()) * covariance * b(at % self.len())).sum()
    }
}
