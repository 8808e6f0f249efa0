//! From sites, to the numbers near 1 that a network reads.

use geomatern_data::range;
use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;
use crate::sites::Sites;

/// A network's inputs are `(column − centre) × rate`, for the leading columns of a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scaling {
    pub centre: Vec<f64>,
    pub rates: Vec<f64>,
    /// How far the data reach from the centre, as inputs.
    pub reach: Vec<f64>,
    /// The typical lengthscale of the field, as an input.
    pub lengthscale: f64,
    /// How many of the inputs are coordinates in space. Any other is time.
    pub space: usize,
    pub is_sphere: bool,
}

impl Scaling {
    /// Inputs within ±1, along all of which the field changes about equally fast.
    pub fn new(field: &Kernel, sites: &Sites, space: usize, has_time: bool) -> Self {
        let (columns, rows) = (space + usize::from(has_time), || (0..sites.len()).map(|row| sites.row(row)));
        let bounds = (0..columns).map(|column| range(rows().map(|site| site[column])));
        let (centre, halves): (Vec<_>, Vec<_>) =
            bounds.map(|(low, high)| ((low + high) / 2.0, (high - low) / 2.0)).unzip();
        let mut rates = vec![0.0; columns];
        for (variance, axes) in field.scales() {
            let mut squares = vec![0.0; columns];
            axes.iter().flatten().for_each(|&(column, weight)| squares[column] += weight * weight);
            let share = variance / field.variance();
            rates.iter_mut().zip(squares).for_each(|(rate, square)| *rate += share * square.sqrt());
        }
        let widest = rates.iter().zip(&halves).map(|(rate, half)| rate * half).fold(0.0, f64::max);
        // Data at one point have no extent to go by.
        let widest = if widest > 1e-9 { widest } else { 1.0 };
        rates.iter_mut().for_each(|rate| *rate /= widest);
        let reach = rates.iter().zip(halves).map(|(rate, half)| rate * half).collect();
        let is_unit = |site: &[f64]| (site[..space].iter().map(|x| x * x).sum::<f64>() - 1.0).abs() < 1e-5;
        Self {
            centre,
            rates,
            reach,
            lengthscale: widest.recip().min(1.0),
            space,
            is_sphere: space > 2 && rows().all(is_unit),
        }
    }

    pub fn len(&self) -> usize {
        self.rates.len()
    }

    pub fn inputs(&self, site: &[f64]) -> impl Iterator<Item = f32> {
        let scaled =
            site.iter().zip(&self.centre).zip(&self.rates).map(|((x, centre), rate)| (x - centre) * rate);
        // However far a site is, nothing overflows.
        scaled.map(|input| input.clamp(-1e9, 1e9) as f32)
    }
}
