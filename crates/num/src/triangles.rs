//! Eight small Cholesky factorisations at once, one in each SIMD lane.

use crate::simd::*;
use crate::vectorised;

const BAND: usize = Triangles::BAND;

/// The lower triangles of eight symmetric matrices of one size, and then their Cholesky factors.
///
/// Rows are stored in bands of [`BAND`](Self::BAND), each a rectangle that reaches the end of its
/// diagonal block, so that callers fill, and the factorisation updates, whole rectangles.
#[derive(Clone, Debug, Default)]
pub struct Triangles {
    entries: Vec<Lanes>,
    inverse_diagonal: Vec<Lanes>,
}

/// Where a row starts.
#[inline(always)]
fn start(row: usize) -> usize {
    let band = row / BAND;
    BAND * (band + 1) * (BAND * band / 2 + row % BAND)
}

impl Triangles {
    /// The rows in a band.
    pub const BAND: usize = 4;

    /// Makes room for matrices of `size` rows, a multiple of [`BAND`](Self::BAND). Entries are stale.
    pub fn resize(&mut self, size: usize) {
        assert!(size.is_multiple_of(BAND));
        self.entries.resize(start(size), Lanes::ZERO);
        self.inverse_diagonal.resize(size, Lanes::ZERO);
    }

    /// The rows `first..first + BAND`, each of `first + BAND` entries.
    pub fn band_mut(&mut self, first: usize) -> &mut [Lanes] {
        &mut self.entries[start(first)..start(first + BAND)]
    }

    /// A row, up to and with the diagonal. What lies beyond has no effect on the factor.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [Lanes] {
        &mut self.entries[start(row)..][..=row]
    }

    /// A row of the factor left of the diagonal, and its squared diagonal entry: the variance that the
    /// rows above leave unexplained. Rounding can make that negative.
    pub fn row(&self, row: usize) -> (&[Lanes], Lanes) {
        (&self.entries[start(row)..][..row], self.entries[start(row) + row])
    }

    /// Factorises in place. A row that rounding leaves with no variance of its own is ignored from then
    /// on, since the rows above it hold all that it knows.
    pub fn factorise(&mut self) {
        vectorised!(simd => self.factorise_with(simd));
    }

    #[inline(always)]
    fn factorise_with<S: Simd>(&mut self, simd: S) {
        for first in (0..self.inverse_diagonal.len()).step_by(BAND) {
            let width = first + BAND;
            let (above, band) = self.entries[..start(width)].split_at_mut(start(first));
            for column in (0..width).step_by(2) {
                let source = |row: usize| match row.checked_sub(first) {
                    Some(row) => &band[row * width..][..column + 2],
                    None => &above[start(row)..][..column + 2],
                };
                let (left, right) = (source(column), source(column + 1));
                let mut block = remainders(simd, band, width, [left, right], column);
                let mut link = right[column].load(simd);
                let on_diagonal = column.checked_sub(first);
                for step in 0..2 {
                    if let Some(row) = on_diagonal {
                        let pivot = block[row + step][step].load(simd);
                        let inverse = pivot.simd_gt(0.0).select(pivot.sqrt().recip(), pivot * 0.0);
                        self.inverse_diagonal[column + step].store(inverse);
                        link = block[row + 1][0].load(simd) * inverse;
                    }
                    let inverse = self.inverse_diagonal[column + step].load(simd);
                    for (row, pair) in block.iter_mut().enumerate() {
                        let entry = pair[step].load(simd) * inverse;
                        band[row * width + column + step].store(entry);
                        if step == 0 {
                            pair[1].add_product(-entry, link);
                        }
                    }
                    if let Some(row) = on_diagonal {
                        band[(row + step) * width + column + step] = block[row + step][step];
                    }
                }
            }
        }
    }

    /// Solves L x = b in place, for the leading rows that `b` covers.
    pub fn solve(&self, b: &mut [Lanes]) {
        vectorised!(simd => for row in 0..b.len() {
            let rest = b[row].load(simd) - dot(simd, self.row(row).0, b);
            b[row].store(rest * self.inverse_diagonal[row].load(simd));
        });
    }

    /// Solves Lᵀ x = b in place, for the leading rows that `b` covers.
    pub fn solve_transposed(&self, b: &mut [Lanes]) {
        vectorised!(simd => for row in (0..b.len()).rev() {
            let x = b[row].load(simd) * self.inverse_diagonal[row].load(simd);
            b[row].store(x);
            for (b, entry) in b.iter_mut().zip(self.row(row).0) {
                b.add_product(entry.load(simd), -x);
            }
        });
    }
}

/// Two columns of a band, less what the columns before them explain. The sums stay in registers, so
/// the lanes are taken a native vector at a time.
#[inline(always)]
fn remainders<S: Simd>(
    simd: S,
    band: &[Lanes],
    width: usize,
    sources: [&[Lanes]; 2],
    column: usize,
) -> [[Lanes; 2]; BAND] {
    let rows: [&[Lanes]; BAND] = std::array::from_fn(|row| &band[row * width..][..column + 2]);
    let (done, sources) = (rows.map(|row| &row[..column]), sources.map(|source| &source[..column]));
    let mut block = [[Lanes::ZERO; 2]; BAND];
    for part in 0..LANES / S::f64s::LEN {
        let part = part * S::f64s::LEN..(part + 1) * S::f64s::LEN;
        let mut sums = [[S::f64s::splat(simd, 0.0); 2]; BAND];
        for k in 0..column {
            let left = S::f64s::from_slice(simd, &sources[0][k][part.clone()]);
            let right = S::f64s::from_slice(simd, &sources[1][k][part.clone()]);
            for (sums, row) in sums.iter_mut().zip(done) {
                let entry = S::f64s::from_slice(simd, &row[k][part.clone()]);
                *sums = [entry.mul_add(left, sums[0]), entry.mul_add(right, sums[1])];
            }
        }
        for row in 0..BAND {
            for step in 0..2 {
                let entry = S::f64s::from_slice(simd, &rows[row][column + step][part.clone()]);
                (entry - sums[row][step]).store_slice(&mut block[row][step][part.clone()]);
            }
        }
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(lane: usize, i: usize, j: usize) -> f64 {
        (-(i.abs_diff(j) as f64).powf(1.5) / (3.0 + lane as f64)).exp() + f64::from(i == j) * 0.01
    }

    #[test]
    fn every_lane_solves_its_own_system() {
        for size in [4, 8, 28] {
            let mut triangles = Triangles::default();
            triangles.resize(size);
            for first in (0..size).step_by(BAND) {
                let width = first + BAND;
                for (at, slot) in triangles.band_mut(first).iter_mut().enumerate() {
                    *slot = Lanes::from_fn(|lane| entry(lane, first + at / width, at % width));
                }
            }
            triangles.factorise();
            let mut x: Vec<_> = (0..size).map(|i| Lanes::splat((i as f64).sin())).collect();
            triangles.solve(&mut x);
            triangles.solve_transposed(&mut x);
            for (lane, i) in (0..LANES).flat_map(|lane| (0..size).map(move |i| (lane, i))) {
                let product: f64 = (0..size).map(|j| entry(lane, i, j) * x[j][lane]).sum();
                assert!((product - (i as f64).sin()).abs() < 1e-12);
                let (left, pivot) = triangles.row(i);
                let diagonal = pivot[lane] + left.iter().map(|l| l[lane].powi(2)).sum::<f64>();
                assert!((diagonal - entry(lane, i, i)).abs() < 1e-13);
            }
        }
    }
}
