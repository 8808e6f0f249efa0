//! Real spherical harmonics on S², each scaled by its share of a kernel.

use geomatern_data::{Result, refuse};
use geomatern_num::simd::*;
use geomatern_num::vectorised;
use serde::{Deserialize, Serialize};

use super::Factor;
use super::spectrum::Spectrum;
use crate::kernel::Matern;

/// Well beyond this, the Legendre functions overflow once the powers of sin θ are taken out of them.
pub(super) const MOST_DEGREE: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Harmonic {
    first_column: usize,
    /// For each degree, the standard deviation that it has.
    amplitudes: Vec<f64>,
}

impl Harmonic {
    /// The features, and the share of the variance that they lack.
    pub fn up_to(kernel: &Matern, spectrum: &Spectrum, degree: usize) -> Result<(Factor, f64)> {
        if spectrum.dim != 2 || degree > MOST_DEGREE {
            refuse!("harmonic features need the sphere S², and a degree of at most {MOST_DEGREE}");
        }
        let amplitudes =
            spectrum.shares[..=degree].iter().map(|share| (kernel.variance.value * share).sqrt()).collect();
        Ok((
            Factor::Harmonic(Self { first_column: kernel.first_column, amplitudes }),
            spectrum.share_beyond(degree),
        ))
    }

    pub fn len(&self) -> usize {
        self.amplitudes.len().pow(2)
    }

    pub fn reads(&self, columns: usize) -> bool {
        self.first_column.saturating_add(3) <= columns
    }

    /// In Schmidt's normalisation, the squares of a degree's harmonics add up to 1. Feature n² + n ± m has
    /// the degree n and the order m.
    pub fn fill(&self, columns: &[Lanes], out: &mut [Lanes]) {
        vectorised!(simd => {
            let site = &columns[self.first_column..];
            let (x, y, z) = (site[0].load(simd), site[1].load(simd), site[2].load(simd));
            // (x + iy)ᵐ holds sinᵐ θ and the longitude's wave, with no special case at the poles.
            let (mut real, mut imaginary, mut first) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0), 1.0);
            for m in 0..self.amplitudes.len() {
                let (mut before, mut legendre, mut root) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, first), 0.0);
                for (n, &amplitude) in self.amplitudes.iter().enumerate().skip(m) {
                    out[n * n + n - m].store(legendre * imaginary * amplitude);
                    out[n * n + n + m].store(legendre * real * amplitude);
                    let next_root = (((n + 1).pow(2) - m * m) as f64).sqrt();
                    let next = (z * ((2 * n + 1) as f64 / next_root)).mul_sub(legendre, before * (root / next_root));
                    (before, legendre, root) = (legendre, next, next_root);
                }
                (real, imaginary) = (real * x - imaginary * y, real * y + imaginary * x);
                first *= if m == 0 { 1.0 } else { ((2 * m + 1) as f64 / (2 * m + 2) as f64).sqrt() };
            }
        });
    }
}
