//! Products in bfloat16, which is the upper half of a single-precision number.
//!
//! One instruction multiplies two pairs and adds both products to a sum. Pairing each block with the next
//! along the sum gives a matrix of half the depth, which goes through the same loops as any other.

use super::kernel::{Arithmetic, Single, add_product};
use super::{Block, Line, load};
use crate::simd::*;
use crate::vectorised;

const UPPER: u32 = 0xffff_0000;

/// Rounds a matrix to pairs. Its `depth` blocks along the sum lie `stride` apart.
pub(super) fn pair_up(matrix: &[Block], stride: usize, depth: usize, out: &mut Vec<Block>) {
    let (half, count) = (depth.div_ceil(2), matrix.len() / depth);
    out.resize(half * count, Block::ZERO);
    vectorised!(simd => for (matrix, out) in matrix.chunks(depth * stride).zip(out.chunks_mut(half * stride)) {
        for (both, out) in matrix.chunks(2 * stride).zip(out.chunks_mut(stride)) {
            for (at, out) in out.iter_mut().enumerate() {
                let (lower, upper) = (&both[at].0, &both.get(at + stride).unwrap_or(&Block::ZERO).0);
                for (out, (lower, upper)) in out.0.iter_mut().zip(lower.iter().zip(upper)) {
                    let (lower, upper) = (load(simd, lower).to_bits() + 0x8000, load(simd, upper).to_bits() + 0x8000);
                    f32x16::from_bits((lower >> 16) | (upper & UPPER)).store_array(out);
                }
            }
        }
    });
}

pub(super) fn is_native() -> bool {
    #[cfg(target_arch = "x86_64")]
    return native::Token::new().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

pub(super) fn add_product_of_pairs<const TRANSPOSED: bool>(
    c: &mut [Block],
    height: usize,
    a: &[Block],
    b: &[Block],
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = native::Token::new() {
        return token.multiply::<TRANSPOSED>(c, height, a, b);
    }
    vectorised!(simd => add_product::<_, TRANSPOSED>(Emulated(Single(simd)), c, height, a, b));
}

/// What the instruction does, on any processor. It takes the wide strips, as the instruction does.
#[derive(Clone, Copy)]
struct Emulated<S>(Single<S>);

impl<S: Simd> Arithmetic for Emulated<S> {
    type Register = f32x16<S>;

    const IS_ROOMY: bool = true;

    #[inline(always)]
    fn load(self, line: &Line) -> f32x16<S> {
        self.0.load(line)
    }

    #[inline(always)]
    fn store(self, register: f32x16<S>, line: &mut Line) {
        self.0.store(register, line);
    }

    #[inline(always)]
    fn add_product(self, sum: f32x16<S>, a: f32, b: f32x16<S>) -> f32x16<S> {
        let (a, b) = (a.to_bits(), b.to_bits());
        let sum = self.0.add_product(sum, f32::from_bits(a & UPPER), f32x16::from_bits(b & UPPER));
        self.0.add_product(sum, f32::from_bits(a << 16), f32x16::from_bits(b << 16))
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod native {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Arithmetic, Block, Line, add_product};

    /// Proof that the processor has AVX-512 BF16.
    #[derive(Clone, Copy)]
    pub struct Token(());

    impl Token {
        pub fn new() -> Option<Self> {
            (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bf16"))
                .then_some(Self(()))
        }

        pub fn multiply<const TRANSPOSED: bool>(
            self,
            c: &mut [Block],
            height: usize,
            a: &[Block],
            b: &[Block],
        ) {
            #[target_feature(enable = "avx512f,avx512bf16")]
            fn run<const TRANSPOSED: bool>(
                token: Token,
                c: &mut [Block],
                height: usize,
                a: &[Block],
                b: &[Block],
            ) {
                add_product::<_, TRANSPOSED>(token, c, height, a, b);
            }
            // SAFETY: the token proves that the instructions exist.
            unsafe { run::<TRANSPOSED>(self, c, height, a, b) }
        }
    }

    impl Arithmetic for Token {
        type Register = __m512;

        const IS_ROOMY: bool = true;

        #[inline(always)]
        fn load(self, line: &Line) -> __m512 {
            bytemuck::cast(*line)
        }

        #[inline(always)]
        fn store(self, register: __m512, line: &mut Line) {
            *line = bytemuck::cast(register);
        }

        #[inline(always)]
        fn add_product(self, sum: __m512, a: f32, b: __m512) -> __m512 {
            // SAFETY: the token proves that the instructions exist, and any bits are valid in either type.
            unsafe {
                let [a, b] = transmute::<[__m512; 2], [__m512bh; 2]>([_mm512_set1_ps(a), b]);
                _mm512_dpbf16_ps(sum, a, b)
            }
        }
    }
}
