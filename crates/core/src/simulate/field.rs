//! A known sea level: drifting eddies that are stronger in two belts of latitude, over two broader scales.

use geomatern_num::simd::*;
use geomatern_num::vectorised;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{ChiSquared, StandardNormal};

use crate::space::Sphere;

const WAVES: usize = 256;

/// Each scale's standard deviation (m), lengthscale (km), time scale (days) and eastward drift (degrees a day).
const SCALES: [[f64; 4]; 3] =
    [[0.08, 150.0, 30.0, -0.05], [0.04, 600.0, 15.0, -0.2], [0.05, 2500.0, 20.0, 0.0]];

/// For each scale, random Fourier features of a Matérn field with ν = 5/2: the turns of each wave per
/// unit of x, y, z and per day, and its phase.
pub(super) struct Field([[[f32; WAVES]; 5]; 3]);

impl Field {
    pub fn new(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let chi_squared = ChiSquared::new(5.0).expect("5 degrees of freedom are valid");
        Self(SCALES.map(|[_, km, days, _]| {
            let radii = km / geomatern_data::EARTH_RADIUS_KM;
            let turns =
                [(); WAVES].map(|()| (5.0_f64 / random.sample(chi_squared)).sqrt() / std::f64::consts::TAU);
            let rates = |scale: f64| {
                turns.map(|turns| (random.sample::<f64, _>(StandardNormal) * turns / scale) as f32)
            };
            let [x, y, z, t] = [radii, radii, radii, days].map(rates);
            [x, y, z, t, [(); WAVES].map(|()| random.random())]
        }))
    }

    /// The sea level in metres, some days after the start.
    pub fn at(&self, lon: f64, lat: f64, day: f64) -> f64 {
        let belts = 0.5 + (-((lat.abs() - 40.0) / 12.0).powi(2)).exp();
        let scale = |(index, (waves, [sd, _, _, drift])): (usize, (&[[f32; WAVES]; 5], [f64; 4]))| {
            let [x, y, z] = Sphere::site(lon - drift * day, lat);
            let sum = vectorised!(simd => {
                let mut sum = f32x16::splat(simd, 0.0);
                for first in (0..WAVES).step_by(16) {
                    let mut turns = f32x16::from_slice(simd, &waves[4][first..first + 16]);
                    for (rates, coordinate) in waves.iter().zip([x, y, z, day]) {
                        turns = f32x16::from_slice(simd, &rates[first..first + 16]).mul_add(coordinate as f32, turns);
                    }
                    sum += cos_turns(turns);
                }
                sum.reduce_sum()
            });
            f64::from(sum) * (2.0 / WAVES as f64).sqrt() * sd * if index == 0 { belts } else { 1.0 }
        };
        self.0.iter().zip(SCALES).enumerate().map(scale).sum()
    }
}
