//! Sparse symmetric matrices, and their Cholesky factors, over faer.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, factorize_symbolic_cholesky};
use faer::sparse::{SparseColMat, Triplet};
use faer::{Conj, Par, Side};

use crate::dense::{MatMut, MatRef, Matrix, for_each_panel};

/// A symmetric matrix, with both triangles stored.
#[derive(Clone, Debug)]
pub struct Symmetric(SparseColMat<usize, f64>);

impl Symmetric {
    /// The sum of some entries, each of which also stands for its mirror image. They must be in range.
    pub fn new(size: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        let both =
            |(i, j, value)| [Some(Triplet::new(i, j, value)), (i != j).then(|| Triplet::new(j, i, value))];
        let triplets: Vec<_> = entries.into_iter().flat_map(both).flatten().collect();
        Self(SparseColMat::try_new_from_triplets(size, size, &triplets).expect("the entries are in range"))
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.0.nrows()
    }

    /// The row and the value of each entry in a column.
    pub fn column(&self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        self.0.row_idx_of_col(column).zip(self.0.val_of_col(column).iter().copied())
    }

    /// The entries of the lower triangle.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        (0..self.size()).flat_map(|j| {
            self.column(j).filter(move |entry| entry.0 >= j).map(move |(i, value)| (i, j, value))
        })
    }

    /// The lower triangle, as a dense matrix.
    pub fn to_dense(&self) -> Matrix {
        let mut dense = Matrix::zeros(self.size(), self.size());
        self.entries().for_each(|(i, j, value)| dense[(i, j)] = value);
        dense
    }

    /// This matrix times another.
    pub fn times(&self, other: MatRef<'_, f64>) -> Matrix {
        let mut product = Matrix::zeros(self.size(), other.ncols());
        for_each_panel(product.as_mut(), |first, panel| {
            for (out, column) in panel.col_iter_mut().zip(other.get(.., first..).col_iter()) {
                out.iter_mut()
                    .enumerate()
                    .for_each(|(i, out)| *out = self.column(i).map(|(j, a)| a * column[j]).sum());
            }
        });
        product
    }

    /// The factor of this matrix plus `shift` times the identity, unless that is not positive definite.
    pub fn factorise(&self, shift: f64) -> Option<SparseCholesky> {
        let shifted = Self::new(self.size(), self.entries().chain((0..self.size()).map(|i| (i, i, shift)))).0;
        let symbolic = factorize_symbolic_cholesky(
            shifted.symbolic(),
            Side::Lower,
            Default::default(),
            Default::default(),
        )
        .ok()?;
        let mut values = vec![0.0; symbolic.len_val()];
        let mut scratch =
            MemBuffer::new(symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()));
        let (stack, plain) = (MemStack::new(&mut scratch), Default::default());
        symbolic
            .factorize_numeric_llt(
                &mut values,
                shifted.as_ref(),
                Side::Lower,
                plain,
                Par::Seq,
                stack,
                Default::default(),
            )
            .ok()?;
        Some(SparseCholesky { symbolic, values })
    }
}

/// The factor of a sparse positive definite matrix A, in an order that keeps it sparse.
pub struct SparseCholesky {
    symbolic: SymbolicCholesky<usize>,
    values: Vec<f64>,
}

impl SparseCholesky {
    /// Replaces B by A⁻¹B.
    pub fn solve_in_place(&self, b: MatMut<'_, f64>) {
        let mut scratch = MemBuffer::new(self.symbolic.solve_in_place_scratch::<f64>(b.ncols(), Par::Seq));
        LltRef::new(&self.symbolic, &self.values).solve_in_place_with_conj(
            Conj::No,
            b,
            Par::Seq,
            MemStack::new(&mut scratch),
        );
    }
}
