//! Single-precision matrices in square blocks, and their products.
//!
//! A matrix is a slice of blocks, one column of blocks after another. A product reads them where they lie,
//! so a chain of small products, as in a network, pays nothing for rearranging its operands.

mod bf16;
mod kernel;

use bytemuck::{Pod, Zeroable};
use kernel::{Single, add_product};

use crate::simd::*;
use crate::vectorised;

/// The rows, and the columns, of a block.
pub const SIDE: usize = 16;

/// One row of a block.
pub type Line = [f32; SIDE];

/// A square of numbers, each row on one cache line.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [Line; SIDE]);

impl Block {
    /// All zeros.
    pub const ZERO: Self = Self([[0.0; SIDE]; SIDE]);
}

/// The rows of some blocks, in order. Those of one column of blocks are the rows of the matrix.
#[inline(always)]
pub fn lines(blocks: &[Block]) -> &[Line] {
    bytemuck::cast_slice(blocks)
}

/// The same as [`lines`], to write to.
#[inline(always)]
pub fn lines_mut(blocks: &mut [Block]) -> &mut [Line] {
    bytemuck::cast_slice_mut(blocks)
}

/// Writes the transpose of a matrix that is `height` blocks high.
pub fn transpose(matrix: &[Block], height: usize, out: &mut [Block]) {
    let width = matrix.len() / height;
    for (at, block) in matrix.iter().enumerate() {
        let out = &mut out[at % height * width + at / height];
        out.0 = std::array::from_fn(|row| std::array::from_fn(|column| block.0[column][row]));
    }
}

/// Whether the processor has bfloat16 dot products.
pub fn has_bf16() -> bool {
    bf16::is_native()
}

/// Multiplies matrices, with sums in single precision.
#[derive(Debug, Default)]
pub struct Multiplier {
    /// Room for the operands, if they are rounded to bfloat16.
    rounded: Option<[Vec<Block>; 2]>,
}

impl Multiplier {
    /// With `bf16`, operands are rounded to it. That is faster only on a processor that [has it](has_bf16).
    pub fn new(bf16: bool) -> Self {
        Self { rounded: bf16.then(Default::default) }
    }

    /// C += A B, where C is `height` blocks high.
    pub fn add_product(&mut self, c: &mut [Block], height: usize, a: &[Block], b: &[Block]) {
        self.add::<false>(c, height, a, b);
    }

    /// C += Aᵀ B, where C is `height` blocks high.
    pub fn add_transposed_product(&mut self, c: &mut [Block], height: usize, a: &[Block], b: &[Block]) {
        self.add::<true>(c, height, a, b);
    }

    fn add<const TRANSPOSED: bool>(&mut self, c: &mut [Block], height: usize, a: &[Block], b: &[Block]) {
        let depth = a.len() / height;
        assert_eq!([a.len(), b.len() * height], [depth * height, depth * c.len()], "the shapes must agree");
        match &mut self.rounded {
            _ if depth == 0 => {}
            None => vectorised!(simd => add_product::<_, TRANSPOSED>(Single(simd), c, height, a, b)),
            Some([left, right]) => {
                bf16::pair_up(a, if TRANSPOSED { 1 } else { height }, depth, left);
                bf16::pair_up(b, 1, depth, right);
                bf16::add_product_of_pairs::<TRANSPOSED>(c, height, left, right);
            }
        }
    }
}

/// A line, in registers.
#[inline(always)]
pub fn load<S: Simd>(simd: S, line: &Line) -> f32x16<S> {
    f32x16::load_array_ref(simd, line)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn entry(matrix: &[Block], height: usize, row: usize, column: usize) -> f64 {
        f64::from(lines(matrix)[column / SIDE * height * SIDE + row][column % SIDE])
    }

    fn scrambled(blocks: usize, seed: f32) -> Vec<Block> {
        let mut matrix = vec![Block::ZERO; blocks];
        let numbers = lines_mut(&mut matrix).as_flattened_mut();
        numbers
            .iter_mut()
            .enumerate()
            .for_each(|(at, number)| *number = (seed + (at * at % 977) as f32).sin());
        matrix
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn products_match_the_definition(m in 1..4_usize, n in 1..5_usize, k in 1..5_usize, bf16: bool) {
            let (a, b, start) = (scrambled(m * k, 0.1), scrambled(k * n, 0.2), scrambled(m * n, 0.3));
            let (mut plain, mut turned, mut a_turned) = (start.clone(), start.clone(), a.clone());
            transpose(&a, m, &mut a_turned);
            let mut multiplier = Multiplier::new(bf16);
            multiplier.add_product(&mut plain, m, &a, &b);
            multiplier.add_transposed_product(&mut turned, m, &a_turned, &b);
            prop_assert_eq!(&plain, &turned);
            let round = |x: f64| if bf16 { f64::from(f32::from_bits(((x as f32).to_bits() + 0x8000) & 0xffff_0000)) } else { x };
            for (i, j) in (0..m * SIDE).flat_map(|i| (0..n * SIDE).map(move |j| (i, j))) {
                let sum: f64 = (0..k * SIDE).map(|l| round(entry(&a, m, i, l)) * round(entry(&b, k, l, j))).sum();
                prop_assert!((entry(&plain, m, i, j) - entry(&start, m, i, j) - sum).abs() < 1e-4);
            }
        }
    }
}
