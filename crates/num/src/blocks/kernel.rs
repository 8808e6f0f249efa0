//! The loops of a product, for any arithmetic.

use super::{Block, Line, SIDE, load};
use crate::simd::*;

/// How lines are held in registers, and multiplied.
pub(super) trait Arithmetic: Copy {
    type Register: Copy;

    /// Whether there are registers for 16 lines of sums, and not just 6.
    const IS_ROOMY: bool;

    fn load(self, line: &Line) -> Self::Register;
    fn store(self, register: Self::Register, line: &mut Line);
    fn add_product(self, sum: Self::Register, a: f32, b: Self::Register) -> Self::Register;
}

#[derive(Clone, Copy)]
pub(super) struct Single<S>(pub S);

impl<S: Simd> Arithmetic for Single<S> {
    type Register = f32x16<S>;

    const IS_ROOMY: bool = S::f32s::LEN == SIDE;

    #[inline(always)]
    fn load(self, line: &Line) -> f32x16<S> {
        load(self.0, line)
    }

    #[inline(always)]
    fn store(self, register: f32x16<S>, line: &mut Line) {
        register.store_array(line);
    }

    #[inline(always)]
    fn add_product(self, sum: f32x16<S>, a: f32, b: f32x16<S>) -> f32x16<S> {
        b.mul_add(a, sum)
    }
}

/// C += A B, or Aᵀ B, where C is `height` blocks high.
#[inline(always)]
pub(super) fn add_product<A: Arithmetic, const TRANSPOSED: bool>(
    arithmetic: A,
    c: &mut [Block],
    height: usize,
    a: &[Block],
    b: &[Block],
) {
    let (depth, panels) = (a.len() / height, if A::IS_ROOMY { 2 } else { 1 });
    let stride = if TRANSPOSED { 1 } else { height };
    for row in 0..height {
        let a = &a[if TRANSPOSED { row * depth } else { row }..];
        for (c, b) in c.chunks_mut(panels * height).zip(b.chunks(panels * depth)) {
            let mut strip = Strip::<A, TRANSPOSED> { arithmetic, c: &mut c[row..], height, a, stride, b };
            if b.len() > depth {
                strip.add::<0, 8, 2>();
                strip.add::<8, 8, 2>();
            } else {
                strip.add::<0, 6, 1>();
                strip.add::<6, 5, 1>();
                strip.add::<11, 5, 1>();
            }
        }
    }
}

/// One row of blocks of A, against one or two columns of blocks of B.
struct Strip<'a, A, const TRANSPOSED: bool> {
    arithmetic: A,
    c: &'a mut [Block],
    height: usize,
    a: &'a [Block],
    stride: usize,
    b: &'a [Block],
}

impl<A: Arithmetic, const TRANSPOSED: bool> Strip<'_, A, TRANSPOSED> {
    /// Adds to the `ROWS` lines from `FIRST` on, whose sums stay in registers throughout.
    // Indices of known range unroll into registers, which iterators over these arrays do not always do.
    #[allow(clippy::needless_range_loop)]
    #[inline(always)]
    fn add<const FIRST: usize, const ROWS: usize, const PANELS: usize>(&mut self) {
        let (arithmetic, depth) = (self.arithmetic, self.b.len() / PANELS);
        let zero = arithmetic.load(&[0.0; SIDE]);
        let mut sums = [[zero; ROWS]; PANELS];
        for panel in 0..PANELS {
            for row in 0..ROWS {
                sums[panel][row] = arithmetic.load(&self.c[panel * self.height].0[FIRST + row]);
            }
        }
        for level in 0..depth {
            let a = &self.a[level * self.stride].0;
            let b: [&Block; PANELS] = std::array::from_fn(|panel| &self.b[panel * depth + level]);
            for k in 0..SIDE {
                let mut lines = [zero; PANELS];
                for panel in 0..PANELS {
                    lines[panel] = arithmetic.load(&b[panel].0[k]);
                }
                for row in 0..ROWS {
                    let a = if TRANSPOSED { a[k][FIRST + row] } else { a[FIRST + row][k] };
                    for panel in 0..PANELS {
                        sums[panel][row] = arithmetic.add_product(sums[panel][row], a, lines[panel]);
                    }
                }
            }
        }
        for panel in 0..PANELS {
            for row in 0..ROWS {
                arithmetic.store(sums[panel][row], &mut self.c[panel * self.height].0[FIRST + row]);
            }
        }
    }
}
