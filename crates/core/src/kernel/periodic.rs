//! The Matérn kernel of a flat torus. It is a mixture of heat kernels, each a product of one for every circle.
//!
//! Those too narrow to wrap round add up to one function of the shortest distance. Only the wide ones, of which a
//! short lengthscale has none, are evaluated one by one.

use std::f64::consts::{PI, TAU};

use geomatern_num::simd::*;
use geomatern_num::vectorised;

use super::heat::Node;
use super::mixture::{Mixture, nodes};
use super::profile::Profile;
use crate::sites::Pairs;

/// Up to this time, in squared periods, a heat kernel is under 1e-13 of its peak half way round.
const NARROW: f64 = 1.0 / 480.0;
/// From that time on, higher harmonics are as small.
const HARMONICS: usize = 20;

#[derive(Debug)]
pub(crate) struct Periodic {
    first_column: usize,
    /// In lengthscales, as all lengths here are.
    periods: Vec<f64>,
    lengthscale: f64,
    /// The narrow kernels, and their sums at no distance.
    narrow: Option<(Profile, [f64; 3])>,
    wide: Vec<Heat>,
    /// The sums of all at no distance.
    total: [f64; 3],
    /// The time of each kernel, and its share of the variance.
    shares: Vec<(f64, f64)>,
}

/// A heat kernel, scaled to 1 at no distance.
#[derive(Debug)]
struct Heat {
    time: f64,
    weights: [f64; 3],
    /// For each circle, the weights of its harmonics, or none where the kernel is a plain Gaussian.
    harmonics: Vec<Vec<f64>>,
}

/// A heat kernel's weight on each harmonic of a circle, if it wraps round.
fn harmonics(time: f64, period: f64) -> Vec<f64> {
    let weight =
        |n: usize| (-time * (TAU * n as f64 / period).powi(2)).exp() * if n == 0 { 1.0 } else { 2.0 };
    (0..HARMONICS)
        .map(weight)
        .take_while(|&weight| time > NARROW * period * period && weight > 1e-16)
        .collect()
}

impl Periodic {
    pub(super) fn new(first_column: usize, periods: &[f64], nu: f64, lengthscale: f64) -> Self {
        let periods: Vec<f64> = periods.iter().map(|period| period / lengthscale).collect();
        let mut nodes = nodes(nu, periods.len() as f64, 1.0);
        if let [Node { time, .. }] = nodes[..] {
            // A lone kernel changes with ℓ by its time and not by its weight, which a central difference gives.
            const STEP: f64 = 1e-5;
            let moved = |sign: f64| Node {
                time: time * (2.0 * sign * STEP).exp(),
                log_weight: 0.0,
                factors: [1.0 - sign.abs(), 0.5 * sign / STEP, 0.0],
                drift: 0.0,
            };
            nodes = [1.0, 0.0, -1.0].map(moved).into();
        }
        let log_height = |node: &Node| {
            let on_circle = |&period: &f64| match harmonics(node.time, period).iter().sum::<f64>() {
                0.0 => period.ln() - 0.5 * (4.0 * PI * node.time).ln(),
                sum => sum.ln(),
            };
            node.log_weight + periods.iter().map(on_circle).sum::<f64>()
        };
        let peak = nodes.iter().map(log_height).fold(f64::NEG_INFINITY, f64::max);
        let heat = |node: &Node| {
            let scaled = |weights: Vec<f64>| {
                weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
            };
            Heat {
                time: node.time,
                weights: node.factors.map(|factor| factor * (log_height(node) - peak).exp()),
                harmonics: periods.iter().map(|&period| scaled(harmonics(node.time, period))).collect(),
            }
        };
        let all: Vec<_> = nodes.iter().map(heat).collect();
        let sums = |heats: &[Heat]| [0, 1, 2].map(|k| heats.iter().map(|heat| heat.weights[k]).sum::<f64>());
        let (total, is_narrow) = (sums(&all), |heat: &Heat| heat.harmonics.iter().all(Vec::is_empty));
        let shares =
            all.iter().map(|heat| (heat.time * lengthscale.powi(2), heat.weights[0] / total[0])).collect();
        let has_table = all.len() > 3;
        let (narrow, wide): (Vec<_>, Vec<_>) = all.into_iter().partition(|heat| has_table && is_narrow(heat));
        let narrow = Some(&narrow).filter(|narrow| sums(narrow)[0] > 1e-100).map(|narrow| {
            let mixture = Mixture::of_gaussians(narrow.iter().map(|heat| (heat.time, heat.weights)));
            (Profile::mixed(mixture, 200.0 * narrow[0].time), sums(narrow))
        });
        Self { first_column, periods, lengthscale, narrow, wide, total, shares }
    }

    /// The time of the heat kernel that lies this far through the variance, from 0 to 1.
    pub fn time_at(&self, mut place: f64) -> f64 {
        let is_reached = |share: &&(f64, f64)| {
            place -= share.1;
            place < 0.0
        };
        self.shares.iter().find(is_reached).unwrap_or(&self.shares[0]).0
    }

    /// Writes the correlation of each pair, and the first `M − 1` of its derivatives.
    pub(super) fn evaluate<const M: usize>(
        &self,
        pairs: &Pairs<'_>,
        q: &mut [Lanes],
        mut out: [&mut [Lanes]; M],
    ) {
        q.fill(Lanes::ZERO);
        vectorised!(simd => for (axis, &period) in self.periods.iter().enumerate() {
            for (at, q) in q.iter_mut().enumerate() {
                let gap = self.turns(simd, pairs, at, axis) * period;
                q.add_product(gap, gap);
            }
        });
        match &self.narrow {
            Some((profile, _)) => profile.evaluate(q, out.each_mut().map(|out| &mut **out)),
            None => out.iter_mut().for_each(|out| out.fill(Lanes::ZERO)),
        }
        let narrow = self.narrow.as_ref().map_or([0.0; 3], |narrow| narrow.1);
        let mut products = vec![Lanes::ZERO; self.wide.len()];
        vectorised!(simd => for at in 0..pairs.len() {
            products.fill(Lanes::splat(1.0));
            for (axis, &period) in self.periods.iter().enumerate().filter(|_| !self.wide.is_empty()) {
                let turns = self.turns(simd, pairs, at, axis);
                let mut cosines = [f64x8::splat(simd, 1.0); HARMONICS];
                cosines[1] = precise_cos_turns(turns);
                for n in 2..HARMONICS {
                    cosines[n] = (cosines[1] * 2.0).mul_sub(cosines[n - 1], cosines[n - 2]);
                }
                for (product, heat) in products.iter_mut().zip(&self.wide) {
                    let mut sum = f64x8::splat(simd, 0.0);
                    if heat.harmonics[axis].is_empty() {
                        sum = exp((turns * turns * (-0.25 * period * period / heat.time)).max(-200.0));
                    }
                    for (cosine, &weight) in cosines.iter().zip(&heat.harmonics[axis]) {
                        sum = cosine.mul_add(weight, sum);
                    }
                    product.store(product.load(simd) * sum);
                }
            }
            // The table's functions are normalised by themselves. Undo that, add the wide kernels, and normalise all.
            let (tabled, mut value) = (out[0][at].load(simd), f64x8::splat(simd, 0.0));
            for (k, out) in out.iter_mut().enumerate() {
                let mut sum = out[at].load(simd) * narrow[0];
                if k > 0 {
                    sum += tabled * narrow[k] - value * self.total[k];
                }
                for (product, heat) in products.iter().zip(&self.wide) {
                    sum = product.load(simd).mul_add(heat.weights[k], sum);
                }
                out[at].store(sum / self.total[0]);
                if k == 0 {
                    value = out[at].load(simd);
                }
            }
        });
    }

    /// The shorter way round a circle between the sites of a pair, from −½ to ½.
    #[inline(always)]
    fn turns<S: Simd>(&self, simd: S, pairs: &Pairs<'_>, at: usize, axis: usize) -> f64x8<S> {
        let column = pairs.tile.column(self.first_column + axis);
        let gap =
            column[pairs.rows.start + at / pairs.width].load(simd) - column[at % pairs.width].load(simd);
        let turns = gap / (self.periods[axis] * self.lengthscale);
        turns - turns.round_ties_even()
    }
}
