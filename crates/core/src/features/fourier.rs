//! Random Fourier features (Rahimi and Recht 2007).

use std::f64::consts::TAU;

use geomatern_data::{Result, refuse};
use geomatern_num::simd::*;
use geomatern_num::vectorised;
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};
use serde::{Deserialize, Serialize};

use super::Random;
use crate::kernel::{GAUSSIAN_NU, Matern, Prepared};
use crate::space::Space;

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

/// A whole number n with a probability proportional to exp(−n²/2 `sd`²).
fn whole_gaussian(sd: f64, random: &mut Random) -> f64 {
    if sd > 1e6 {
        return (sd * random.sample::<f64, _>(StandardNormal)).round();
    }
    let reach = (8.0 * sd) as i64;
    loop {
        let n = random.random_range(-reach..=reach) as f64;
        if n == 0.0 || random.random::<f64>() < (-0.5 * (n / sd).powi(2)).exp() {
            return n;
        }
    }
}

impl Fourier {
    pub fn new(kernel: &Matern, count: usize, random: &mut Random) -> Result<Self> {
        let axes = kernel.axes();
        let frequencies = |random: &mut Random| -> Result<_> {
            let mut frequencies = vec![0.0; kernel.columns()];
            match (kernel.prepare_unless_radial()?, &kernel.space) {
                (None, _) => {
                    let scale = student_scale(kernel.nu.value, random) / TAU;
                    for axis in &axes {
                        let along = scale * random.sample::<f64, _>(StandardNormal);
                        axis.iter().for_each(|&(column, weight)| frequencies[column] += along * weight);
                    }
                }
                (Some(Prepared::Periodic(periodic)), Space::Torus(torus)) => {
                    let time = periodic.time_at(random.random());
                    for (frequency, period) in
                        frequencies[kernel.first_column..].iter_mut().zip(&torus.periods)
                    {
                        *frequency = whole_gaussian(period / TAU / (2.0 * time).sqrt(), random) / period;
                    }
                }
                _ => refuse!("a mesh, a graph or a point cloud has no Fourier features"),
            }
            Ok(frequencies)
        };
        let mut waves = Vec::new();
        while waves.len() < count {
            let (frequencies, phase) = (frequencies(random)?, random.random::<f64>());
            waves.extend([(phase, frequencies.clone()), (phase + 0.25, frequencies)]);
        }
        waves.truncate(count);
        Ok(Self { amplitude: (2.0 * kernel.variance.value / count as f64).sqrt(), waves })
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
