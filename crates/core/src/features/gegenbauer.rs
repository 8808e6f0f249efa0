//! Random features on a sphere: a Gegenbauer polynomial of the angle from a random pole.

use geomatern_data::Result;
use geomatern_num::simd::*;
use geomatern_num::vectorised;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::spectrum::{DEGREES, Spectrum};
use super::{Factor, Random};
use crate::kernel::{Matern, log_multiplicity};

/// A feature costs its degree, so degrees stop where this share of the variance is left.
const TAIL: f64 = 1e-3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gegenbauer {
    first_column: usize,
    zones: Vec<Zone>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Zone {
    pub degree: usize,
    pub amplitude: f64,
    pub pole: Vec<f64>,
}

impl Gegenbauer {
    /// The features, and the share of the variance that they lack.
    pub(super) fn factor(
        kernel: &Matern,
        spectrum: &Spectrum,
        count: usize,
        random: &mut Random,
    ) -> (Factor, f64) {
        let (zones, lost) = Self::draw(kernel, spectrum, count, random);
        (Factor::Gegenbauer(Self { first_column: kernel.first_column, zones }), lost)
    }

    /// The same features, for a layer of a network.
    pub fn zones(kernel: &Matern, count: usize, random: &mut Random) -> Result<Vec<Zone>> {
        Ok(Self::draw(kernel, &Spectrum::of(kernel)?, count, random).0)
    }

    fn draw(kernel: &Matern, spectrum: &Spectrum, count: usize, random: &mut Random) -> (Vec<Zone>, f64) {
        let running = |sum: &mut f64, share: &f64| {
            (*sum < 1.0 - TAIL).then(|| {
                *sum += share;
                *sum
            })
        };
        let cumulative: Vec<f64> = spectrum.shares.iter().scan(0.0, running).collect();
        let kept = cumulative[cumulative.len() - 1];
        let zone = |_| {
            let drawn = random.random::<f64>() * kept;
            let degree = cumulative.partition_point(|&sum| sum < drawn);
            let pole: Vec<f64> = (0..=spectrum.dim).map(|_| random.sample(StandardNormal)).collect();
            let length = pole.iter().map(|x| x * x).sum::<f64>().sqrt();
            // The multiplicity appears here too: the mean over poles of C(x·b) C(x′·b) is C(x·x′) over it.
            let multiplicity = log_multiplicity(spectrum.dim as f64, degree as f64).exp();
            let amplitude = (kernel.variance.value * kept * multiplicity / count as f64).sqrt();
            Zone { degree, amplitude, pole: pole.iter().map(|x| x / length).collect() }
        };
        ((0..count).map(zone).collect(), (1.0 - kept).max(0.0))
    }

    pub fn len(&self) -> usize {
        self.zones.len()
    }

    pub fn reads(&self, columns: usize) -> bool {
        self.zones.iter().all(|zone| {
            zone.degree < DEGREES
                && zone.pole.len() > 1
                && self.first_column.saturating_add(zone.pole.len()) <= columns
        })
    }

    pub fn fill(&self, columns: &[Lanes], out: &mut [Lanes]) {
        vectorised!(simd => for (out, zone) in out.iter_mut().zip(&self.zones) {
            let mut cosine = f64x8::splat(simd, 0.0);
            for (column, &pole) in columns[self.first_column..].iter().zip(&zone.pole) {
                cosine = column.load(simd).mul_add(pole, cosine);
            }
            let mut pair = [f64x8::splat(simd, 1.0), cosine];
            for n in 1..=zone.degree {
                pair = next_gegenbauer(pair, cosine, n as f64 / (n + zone.pole.len() - 2) as f64);
            }
            out.store(pair[0] * zone.amplitude);
        });
    }
}
