//! How a sphere's Matérn kernel shares its variance among the degrees of the harmonics.

use geomatern_data::{Result, refuse};

use crate::kernel::{GAUSSIAN_NU, Matern, log_multiplicity, log_spectrum};
use crate::space::Space;

/// The degrees whose shares are listed. The rest are integrated.
pub(super) const DEGREES: usize = 10_000;

pub(super) struct Spectrum {
    pub dim: usize,
    /// In radii.
    pub lengthscale: f64,
    /// The share of each degree, multiplicity included.
    pub shares: Vec<f64>,
}

impl Spectrum {
    pub fn of(kernel: &Matern) -> Result<Self> {
        let Space::Sphere(sphere) = kernel.space else { refuse!("these features need a kernel on a sphere") };
        let (dim, nu, lengthscale) =
            (sphere.dim as f64, kernel.nu.value.min(GAUSSIAN_NU), kernel.lengthscale.value / sphere.radius);
        let log_weight = |n: f64| {
            // The difference of two huge log-gammas would lose the multiplicity's digits.
            let (near, far) = (n.min(1e6), (n / 1e6).max(1.0));
            let eigenvalue = n * (n + dim - 1.0);
            log_multiplicity(dim, near)
                + (dim - 1.0) * far.ln()
                + log_spectrum(eigenvalue, nu, dim, lengthscale)[0]
        };
        // The midpoint rule in ln n, and then the power law n^(−2ν) that the tail has become.
        const STEP: f64 = 0.01;
        let beyond = (0..6000).map(|step| (DEGREES as f64 - 0.5) * ((f64::from(step) + 0.5) * STEP).exp());
        let mut logs: Vec<f64> = (0..DEGREES)
            .map(|n| log_weight(n as f64))
            .chain(beyond.map(|n| log_weight(n) + (n * STEP).ln()))
            .collect();
        logs.push(logs[logs.len() - 1] - (2.0 * nu * STEP).exp_m1().min(f64::MAX).ln());
        let peak = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = logs.iter().map(|log| (log - peak).exp()).sum();
        let shares = logs[..DEGREES].iter().map(|log| (log - peak).exp() / total).collect();
        Ok(Self { dim: sphere.dim, lengthscale, shares })
    }

    /// The share of the variance above a listed degree.
    pub fn share_beyond(&self, degree: usize) -> f64 {
        (1.0 - self.shares[..=degree].iter().sum::<f64>()).max(0.0)
    }
}
