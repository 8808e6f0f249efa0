//! Sums of heat kernels on the unit sphere Sᵈ: by their series of harmonics where they are wide, and as
//! Gaussians corrected for curvature where they are narrow.

use geomatern_num::simd::*;
use geomatern_num::vectorised;

/// The powers of t, and of θ², in the correction for curvature.
const TIME_TERMS: usize = 7;
const ANGLE_TERMS: usize = 16;

/// A heat kernel in a mixture.
pub(super) struct Node {
    /// The diffusion time t.
    pub time: f64,
    pub log_weight: f64,
    /// 1, and the derivatives of `log_weight` in ln ℓ and ln ν, each up to a constant.
    pub factors: [f64; 3],
    /// The derivative of ln t in ln ℓ.
    pub drift: f64,
}

#[derive(Debug)]
pub(super) struct SphereHeat {
    dim: f64,
    /// The time under which a kernel counts as narrow.
    narrow: f64,
    /// Row j holds the coefficients of tʲθ²ⁱ.
    expansion: Vec<Vec<f64>>,
    /// For each degree: the logarithm of its multiplicity, and its weight in three sums of wide kernels.
    degrees: Vec<(f64, [f64; 3])>,
}

impl SphereHeat {
    pub fn new(dim: usize) -> Self {
        let dim = dim as f64;
        // The correction is a series in t d², so high dimensions keep to the harmonics for longer.
        let finer = (dim / 4.0).max(1.0);
        let degrees = (0..(110.0 * finer) as usize).map(|n| (log_multiplicity(dim, n as f64), [0.0; 3]));
        let narrow = 0.005 / finer.powi(2);
        Self { dim, narrow, expansion: expansion(dim), degrees: degrees.collect() }
    }

    /// θ² from the squared chord.
    pub fn squared_angle(q: f64) -> f64 {
        (2.0 * q.sqrt().atan2((4.0 - q).max(0.0).sqrt())).powi(2)
    }

    /// The logarithm of the height that the kernel would have on flat space.
    pub fn log_height(&self, time: f64) -> f64 {
        libm::lgamma(self.dim / 2.0) - libm::lgamma(self.dim) - self.dim / 2.0 * time.ln()
    }

    /// For a narrow kernel, the three polynomials in θ² that multiply its Gaussian.
    pub fn narrow(&self, node: &Node) -> Option<[Vec<f64>; 3]> {
        let &Node { time, log_weight, factors, drift } = node;
        (time <= self.narrow).then(|| {
            let height = (log_weight + self.log_height(time)).exp();
            let mut polynomials = [(); 3].map(|()| vec![0.0; ANGLE_TERMS + 1]);
            for (j, row) in self.expansion.iter().enumerate() {
                let scale = height * time.powi(j as i32);
                for (i, term) in row[..ANGLE_TERMS].iter().map(|coefficient| coefficient * scale).enumerate()
                {
                    (0..3).for_each(|k| polynomials[k][i] += factors[k] * term);
                    polynomials[1][i] += drift * term * (j as f64 - self.dim / 2.0);
                    polynomials[1][i + 1] += drift * term * 0.25 / time;
                }
            }
            polynomials
        })
    }

    pub fn add_wide(&mut self, node: &Node) {
        for (n, (log_multiplicity, sums)) in self.degrees.iter_mut().enumerate() {
            let decay = node.time * n as f64 * (n as f64 + self.dim - 1.0);
            let weight = (node.log_weight + *log_multiplicity - decay).exp();
            sums.iter_mut().zip(node.factors).for_each(|(sum, factor)| *sum += factor * weight);
            sums[1] -= node.drift * decay * weight;
        }
    }

    /// The three sums of wide kernels at a squared chord.
    pub fn wide(&self, q: Lanes) -> [Lanes; 3] {
        let mut sums = [Lanes::ZERO; 3];
        let used = self.degrees.iter().rposition(|(_, weights)| weights.iter().any(|w| w.abs() > 1e-22));
        vectorised!(simd => {
            // The Gegenbauer recurrence, on differences between degrees so that a small q keeps its digits.
            let (half, mut harmonic) = (q.load(simd) * -0.5, f64x8::splat(simd, 1.0));
            let mut difference = half;
            for (n, (_, weights)) in self.degrees[..used.map_or(0, |last| last + 1)].iter().enumerate() {
                for (sum, &weight) in sums.iter_mut().zip(weights) {
                    sum.add_product(harmonic, weight);
                }
                harmonic += difference;
                let ratio = (n as f64 + 1.0) / (n as f64 + self.dim);
                difference = (half * (1.0 + ratio)).mul_add(harmonic, difference * ratio);
            }
        });
        sums
    }
}

/// The logarithm of the number of harmonics of degree `n` on Sᵈ.
pub(crate) fn log_multiplicity(dim: f64, n: f64) -> f64 {
    if n == 0.0 {
        return 0.0;
    }
    (2.0 * n + dim - 1.0).ln() + libm::lgamma(n + dim - 1.0) - libm::lgamma(n + 1.0) - libm::lgamma(dim)
}

/// Solves the heat equation order by order for the factor that multiplies the Gaussian.
fn expansion(dim: f64) -> Vec<Vec<f64>> {
    let terms = ANGLE_TERMS + TIME_TERMS;
    let mut cot = vec![1.0]; // θ cot θ, in powers of θ²
    for k in 1..terms {
        let square: f64 = (1..k).map(|i| cot[i] * cot[k - i]).sum();
        cot.push(-(f64::from(k == 1) + square) / (2 * k + 1) as f64);
    }
    let mut rows: Vec<Vec<f64>> = Vec::new();
    for j in 0..TIME_TERMS {
        let mut row = Vec::new();
        for i in 0..terms - j {
            let laplacian = rows.last().map_or(0.0, |above| {
                let drift: f64 = (0..=i).map(|m| (2 * (i + 1 - m)) as f64 * cot[m] * above[i + 1 - m]).sum();
                ((2 * i + 2) * (2 * i + 1)) as f64 * above[i + 1] + (dim - 1.0) * drift
            });
            let spreading: f64 = (1..=i).map(|m| cot[m] * row[i - m]).sum();
            row.push(if i + j == 0 {
                1.0
            } else {
                (laplacian - 0.5 * (dim - 1.0) * spreading) / (j + 2 * i) as f64
            });
        }
        rows.push(row);
    }
    rows
}
