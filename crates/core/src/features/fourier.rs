//! Random Fourier features (Rahimi and Recht 2007).

use std::f64::consts::TAU;

use geomatern_num::simd::*;
use geomatern_num::vectorised;
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};
use serde::{Deserialize, Serialize};

use super::Random;
use crate::kernel::{GAUSSIAN_NU, Matern};

/// Cosines in pairs a quarter turn apart, so that their squares add up to the variance at every site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fourier {
    amplitude: f64,
    /// For each feature: its phase, and its frequency along each leading column of a site, in turns.
    waves: Vec<(f64, Vec<f64>)>,
}

/// The factor that makes a Gaussian frequency one of a Matérn kernel. It is drawn once for all the axes: one
/// each would make a product of kernels, which is not isotropic.
pub(crate) fn student_scale(nu: f64, random: &mut Random) -> f64 {
    let freedom = 2.0 * nu.min(GAUSSIAN_NU);
    (freedom / random.sample(ChiSquared::new(freedom).expect("ν is positive")).max(1e-24)).sqrt()
}

impl Fourier {
    pub fn new(kernel: &Matern, count: usize, random: &mut Random) -> Self {
        let axes = kernel.axes();
        let columns = axes.iter().flatten().map(|term| term.0 + 1).max().unwrap_or(0);
        let pair = |_| {
            let scale = student_scale(kernel.nu.value, random) / TAU;
            let mut frequencies = vec![0.0; columns];
            for axis in &axes {
                let along = scale * random.sample::<f64, _>(StandardNormal);
                axis.iter().for_each(|&(column, weight)| frequencies[column] += along * weight);
            }
            let phase: f64 = random.random();
            [(phase, frequencies.clone()), (phase + 0.25, frequencies)]
        };
        let waves = (0..count.div_ceil(2)).flat_map(pair).take(count).collect();
        Self { amplitude: (2.0 * kernel.variance.value / count as f64).sqrt(), waves }
    }

    pub fn len(&self) -> usize {
        self.waves.len()
    }

    pub fn reads(&self, columns: usize) -> bool {
        self.waves.iter().all(|wave| wave.1.len() <= columns)
    }

    pub fn fill(&self, columns: &[Lanes], out: &mut [Lanes]) {
        vectorised!(simd => for (out, (phase, frequencies)) in out.iter_mut().zip(&self.waves) {
            let mut turns = f64x8::splat(simd, *phase);
            for (column, &frequency) in columns.iter().zip(frequencies) {
                turns = column.load(simd).mul_add(frequency, turns);
            }
            out.store(precise_cos_turns(turns) * self.amplitude);
        });
    }
}
