//! The Matérn kernel of a mesh, a graph or a point cloud, as a sum over eigenfunctions of its Laplacian.

use std::sync::Arc;

use geomatern_data::Result;
use geomatern_num::dense::{MatMut, Matrix, add_product};
use geomatern_num::simd::*;
use geomatern_num::vectorised;

use super::GAUSSIAN_NU;
use crate::sites::{Pairs, Sites};
use crate::space::{Laplacian, Modes, Space};

/// The spectrum of every Matérn kernel: ln Φ(λ) = −(ν + d/2) ln(1 + λℓ²/2ν), and its derivatives in ln ℓ and ln ν.
pub(crate) fn log_spectrum(eigenvalue: f64, nu: f64, dim: f64, lengthscale: f64) -> [f64; 3] {
    let nu = nu.min(GAUSSIAN_NU);
    let (power, ratio) = (nu + dim / 2.0, eigenvalue * lengthscale.powi(2) / (2.0 * nu));
    let pull = power / (1.0 + ratio.recip());
    [-power * ratio.ln_1p(), -2.0 * pull, pull - nu * ratio.ln_1p()]
}

#[derive(Debug)]
pub(crate) struct Spectral {
    space: Space,
    first_column: usize,
    modes: Arc<Modes>,
    /// Each eigenfunction's share of the variance, and its derivatives in ln ℓ and ln ν.
    shares: Vec<[f64; 3]>,
}

impl Spectral {
    pub(super) fn new(
        space: &Space,
        laplacian: &Laplacian,
        first_column: usize,
        [nu, lengthscale, tolerance]: [f64; 3],
    ) -> Result<Self> {
        let spectrum = |eigenvalue| log_spectrum(eigenvalue, nu, laplacian.dim as f64, lengthscale);
        let (modes, count) = laplacian.modes(|eigenvalue| spectrum(eigenvalue)[0].exp(), tolerance)?;
        let logs: Vec<_> = modes.values[..count].iter().map(|&eigenvalue| spectrum(eigenvalue)).collect();
        let total: f64 = logs.iter().map(|log| log[0].exp()).sum();
        // The total depends on ℓ and ν too, which takes the mean out of each derivative.
        let means = [1, 2].map(|k| logs.iter().map(|log| log[0].exp() * log[k]).sum::<f64>() / total);
        // Products of far smaller shares would be subnormal, and slow.
        let kept = logs.iter().take_while(|log| log[0] > -100.0);
        let shares = kept.map(|log| {
            [1.0, log[1] - means[0], log[2] - means[1]].map(|factor| factor * log[0].exp() / total)
        });
        Ok(Self { space: space.clone(), first_column, modes, shares: shares.collect() })
    }

    /// Each eigenfunction's share of the variance, falling.
    pub fn shares(&self) -> impl ExactSizeIterator<Item = f64> {
        self.shares.iter().map(|share| share[0])
    }

    /// The eigenfunctions at a node.
    pub fn at_node(&self, node: usize) -> &[f64] {
        &self.modes.at_nodes.col_as_slice(node)[..self.shares.len()]
    }

    /// The eigenfunctions at a checked site, which `column` gives the numbers of.
    fn at<'a>(&'a self, column: impl Fn(usize) -> f64, room: &'a mut Vec<f64>) -> &'a [f64] {
        match self.space.checked_stencil(|at| column(self.first_column + at)) {
            [(node, 1.0), ..] => self.at_node(node),
            stencil => {
                let [a, b, c] =
                    stencil.map(|(node, weight)| self.at_node(node).iter().map(move |value| value * weight));
                room.clear();
                room.extend(a.zip(b).zip(c).map(|((a, b), c)| a + b + c));
                room
            }
        }
    }

    /// The variance at a site, as a multiple of its mean over the space.
    pub(super) fn variance_at(&self, site: &[f64]) -> f64 {
        self.at(|column| site[column], &mut Vec::new())
            .iter()
            .zip(self.shares())
            .map(|(value, share)| share * value * value)
            .sum()
    }

    /// Writes the correlation of each pair, and the first `M − 1` of its derivatives. Each of the first slots must
    /// hold one site in all its lanes, as it does for every engine that works without neighbours.
    pub(super) fn evaluate<const M: usize>(&self, pairs: &Pairs<'_>, mut out: [&mut [Lanes]; M]) {
        let (mut own, mut room) = (vec![[Lanes::ZERO; M]; self.shares.len()], Vec::new());
        for (index, row) in pairs.rows.clone().enumerate() {
            for lane in 0..LANES {
                let values = self.at(|column| pairs.tile.column(column)[row][lane], &mut room);
                for (own, (value, share)) in own.iter_mut().zip(values.iter().zip(&self.shares)) {
                    (0..M).for_each(|k| own[k][lane] = value * share[k]);
                }
            }
            for slot in 0..pairs.width {
                let values = self.at(|column| pairs.tile.column(column)[slot][0], &mut room);
                vectorised!(simd => {
                    let mut sums = [f64x8::splat(simd, 0.0); M];
                    for (own, &value) in own.iter().zip(values) {
                        for (sum, own) in sums.iter_mut().zip(own) {
                            *sum = own.load(simd).mul_add(value, *sum);
                        }
                    }
                    for (out, sum) in out.iter_mut().zip(sums) {
                        out[index * pairs.width + slot].store(sum);
                    }
                });
            }
        }
    }

    /// Adds `variance` times a block of correlations, as matrix products.
    pub(super) fn add_block(&self, variance: f64, [a, b]: [(&Sites, usize); 2], mut block: MatMut<'_, f64>) {
        const RUN: usize = 128;
        let gather = |(sites, first): (&Sites, usize), from: usize, count: usize| {
            let (mut values, mut room) = (Matrix::zeros(self.shares.len(), count), Vec::new());
            for at in 0..count {
                values
                    .col_as_slice_mut(at)
                    .copy_from_slice(self.at(|column| sites.row(first + from + at)[column], &mut room));
            }
            values
        };
        for left in (0..block.ncols()).step_by(4 * RUN) {
            let mut right = gather(b, left, (4 * RUN).min(block.ncols() - left));
            right.col_iter_mut().for_each(|column| {
                column.iter_mut().zip(self.shares()).for_each(|(value, share)| *value *= share)
            });
            for top in (0..block.nrows()).step_by(RUN) {
                let part = gather(a, top, RUN.min(block.nrows() - top));
                add_product(
                    block.as_mut().submatrix_mut(top, left, part.ncols(), right.ncols()),
                    variance,
                    part.transpose(),
                    right.as_ref(),
                );
            }
        }
    }
}
