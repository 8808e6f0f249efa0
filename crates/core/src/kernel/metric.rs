//! Distances in lengthscales: stretched, rotated, and with time as one more axis.

use geomatern_num::dense::{Matrix, symmetric_eigen};
use geomatern_num::simd::*;
use geomatern_num::vectorised;

use crate::sites::Pairs;

/// One axis of a metric: the weights of the site columns that it combines.
pub(crate) type Axis = Vec<(usize, f64)>;

/// A linear map from sites to coordinates in which the kernel is isotropic, with a lengthscale of 1.
#[derive(Debug)]
pub(crate) struct Metric {
    pub axes: Vec<Axis>,
    /// For each coordinate of the stretch, the matrix G for which q changes at the rate −2 zᵀGz, where z
    /// is the difference between two mapped sites.
    pub stretch_rates: Vec<Matrix>,
}

impl Metric {
    /// The metric of the `dim` columns from `first`. `stretch` is empty, or holds the coordinates of the
    /// logarithm of the anisotropy in [`stretch_basis`].
    pub fn new(first: usize, dim: usize, lengthscale: f64, stretch: &[f64]) -> Self {
        if stretch.is_empty() {
            let axes = (first..first + dim).map(|column| vec![(column, lengthscale.recip())]).collect();
            return Self { axes, stretch_rates: Vec::new() };
        }
        let basis = stretch_basis(dim);
        let logarithm =
            Matrix::from_fn(dim, dim, |i, j| basis.iter().zip(stretch).map(|(b, s)| b[(i, j)] * s).sum());
        let (logs, directions) = symmetric_eigen(&logarithm);
        let axis = |a: usize| {
            (0..dim).map(|i| (first + i, directions[(i, a)] / (lengthscale * logs[a].exp()))).collect()
        };
        // The derivative of a matrix exponential is a divided difference in its eigenbasis.
        let rate = |element: &Matrix| {
            Matrix::from_fn(dim, dim, |a, b| {
                let entries = (0..dim).flat_map(|i| (0..dim).map(move |j| (i, j)));
                let turned: f64 =
                    entries.map(|(i, j)| directions[(i, a)] * element[(i, j)] * directions[(j, b)]).sum();
                let gap = logs[a] - logs[b];
                turned * if gap == 0.0 { 1.0 } else { gap.sinh() / gap }
            })
        };
        Self { axes: (0..dim).map(axis).collect(), stretch_rates: basis.iter().map(rate).collect() }
    }

    /// The room that [`map`](Self::map) needs.
    pub fn room(&self, pairs: &Pairs<'_>) -> usize {
        self.axes.len() * (pairs.width + pairs.rows.len())
    }

    /// Maps the sites of `pairs` into `room`.
    pub(super) fn map<'a>(&self, pairs: &Pairs<'_>, room: &'a mut [Lanes]) -> Mapped<'a> {
        let (width, slots) = (pairs.width, pairs.width + pairs.rows.len());
        vectorised!(simd => for (axis, mapped) in self.axes.iter().zip(room.chunks_exact_mut(slots)) {
            let (columns, rows) = mapped.split_at_mut(width);
            for (term, &(column, weight)) in axis.iter().enumerate() {
                let numbers = pairs.tile.column(column);
                for (mapped, numbers) in [(&mut *columns, numbers), (&mut *rows, &numbers[pairs.rows.start..])] {
                    for (mapped, number) in mapped.iter_mut().zip(numbers) {
                        let product = number.load(simd) * weight;
                        mapped.store(if term == 0 { product } else { product + mapped.load(simd) });
                    }
                }
            }
        });
        Mapped { coordinates: room, width, slots }
    }
}

/// The sites of some pairs in a metric's coordinates.
pub(super) struct Mapped<'a> {
    coordinates: &'a [Lanes],
    width: usize,
    slots: usize,
}

impl Mapped<'_> {
    /// One axis of the column sites, and of one row's site.
    #[inline(always)]
    fn axis<S: Simd>(&self, simd: S, axis: usize, row: usize) -> (&[Lanes], f64x8<S>) {
        let numbers = &self.coordinates[axis * self.slots..];
        (&numbers[..self.width], numbers[self.width + row].load(simd))
    }

    /// Writes the squared distance of each pair.
    pub fn squared_distances(&self, q: &mut [Lanes]) {
        let axes = self.coordinates.len() / self.slots;
        vectorised!(simd => for first in (0..axes).step_by(4) {
            match axes - first {
                1 => self.add_squares::<_, 1>(simd, first, q),
                2 => self.add_squares::<_, 2>(simd, first, q),
                3 => self.add_squares::<_, 3>(simd, first, q),
                _ => self.add_squares::<_, 4>(simd, first, q),
            }
        });
    }

    #[inline(always)]
    fn add_squares<S: Simd, const AXES: usize>(&self, simd: S, first: usize, q: &mut [Lanes]) {
        for (row, q) in q.chunks_exact_mut(self.width).enumerate() {
            let mut axes = [self.axis(simd, first, row); AXES];
            for (offset, axis) in axes.iter_mut().enumerate() {
                *axis = self.axis(simd, first + offset, row);
            }
            for (at, q) in q[..self.width].iter_mut().enumerate() {
                let mut sum = if first == 0 { f64x8::splat(simd, 0.0) } else { q.load(simd) };
                for (columns, own) in axes {
                    let difference = columns[at].load(simd) - own;
                    sum = difference.mul_add(difference, sum);
                }
                q.store(sum);
            }
        }
    }

    /// Σ weight × zₐ × z_b over the pairs, for two sets of weights.
    pub fn moment(&self, a: usize, b: usize, weights: [&[Lanes]; 2]) -> [Lanes; 2] {
        let mut moment = [Lanes::ZERO; 2];
        vectorised!(simd => {
            let mut sums = [f64x8::splat(simd, 0.0); 2];
            let rows = weights[0].chunks_exact(self.width).zip(weights[1].chunks_exact(self.width));
            for (row, (first, second)) in rows.enumerate() {
                let ((along_a, own_a), (along_b, own_b)) = (self.axis(simd, a, row), self.axis(simd, b, row));
                for ((a, b), (first, second)) in along_a.iter().zip(along_b).zip(first.iter().zip(second)) {
                    let product = (a.load(simd) - own_a) * (b.load(simd) - own_b);
                    sums = [product.mul_add(first.load(simd), sums[0]), product.mul_add(second.load(simd), sums[1])];
                }
            }
            moment[0].store(sums[0]);
            moment[1].store(sums[1]);
        });
        moment
    }
}

/// An orthonormal basis of the symmetric matrices of zero trace. Being orthonormal, it lets one prior
/// serve every orientation of the axes.
pub(super) fn stretch_basis(dim: usize) -> Vec<Matrix> {
    let diagonal = |k: usize| {
        let norm = ((k * (k + 1)) as f64).sqrt();
        Matrix::from_fn(dim, dim, |i, j| {
            f64::from(i == j) * (f64::from(i < k) - f64::from(i == k) * k as f64) / norm
        })
    };
    let shear = |(a, b): (usize, usize)| {
        Matrix::from_fn(dim, dim, |i, j| {
            f64::from((i.min(j), i.max(j)) == (a, b)) * std::f64::consts::FRAC_1_SQRT_2
        })
    };
    (1..dim).map(diagonal).chain((1..dim).flat_map(|b| (0..b).map(move |a| (a, b))).map(shear)).collect()
}
