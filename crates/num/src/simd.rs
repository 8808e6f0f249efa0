//! Eight numbers at a time, on the widest instructions that the processor has.
//!
//! Code inside [`vectorised!`](crate::vectorised) is compiled once per instruction set. Whatever it
//! calls with a SIMD type must be `#[inline(always)]`, or it falls back to the baseline set.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
pub use fearless_simd::prelude::*;
pub use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, f64x4, f64x8, u32x16, u64x8};

/// How many numbers are worked on at once.
pub const LANES: usize = 8;

/// One number from each of eight independent problems, on one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    /// Zero in every lane.
    pub const ZERO: Self = Self::splat(0.0);

    /// The same number in every lane.
    pub const fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    /// A number for each lane.
    #[inline(always)]
    pub fn from_fn(lane: impl FnMut(usize) -> f64) -> Self {
        Self(std::array::from_fn(lane))
    }

    /// Into registers.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    /// Out of registers.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f64x8<S>) {
        value.store_array(&mut self.0);
    }

    /// Adds `a × b`.
    #[inline(always)]
    pub fn add_product<S: Simd>(&mut self, a: f64x8<S>, b: impl SimdInto<f64x8<S>, S>) {
        self.store(a.mul_add(b, self.load(a.simd)));
    }
}

impl Deref for Lanes {
    type Target = [f64; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// The instruction set in use.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);
    *LEVEL
}

/// Runs `body` on the best instruction set, whose token is bound to `simd`.
#[macro_export]
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        $crate::simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}

/// Σ a × b, in each lane.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[Lanes], b: &[Lanes]) -> f64x8<S> {
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = a.load(simd).mul_add(b.load(simd), sum);
    }
    sum
}

/// Σ coefficients\[k\] × xᵏ.
#[inline(always)]
pub fn polynomial<S: Simd>(x: f64x8<S>, coefficients: &[f64]) -> f64x8<S> {
    let (&last, rest) = coefficients.split_last().expect("a polynomial has a coefficient");
    let mut sum = f64x8::splat(x.simd, last);
    for &coefficient in rest.iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// eˣ for |x| ≤ 700, to about an ulp.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    /// Adding this leaves the nearest integer, plus the exponent bias, in the low bits.
    const ROUND: f64 = (3_u64 << 51) as f64 + 1023.0;
    const LN_2_REMAINDER: f64 = 2.319_046_813_846_299_6e-17;
    const EVEN: [f64; 7] = [1.0, 0.5, 1. / 24., 1. / 720., 1. / 40320., 1. / 3628800., 1. / 479001600.];
    const ODD: [f64; 6] = [1.0, 1. / 6., 1. / 120., 1. / 5040., 1. / 362880., 1. / 39916800.];
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUND);
    let power = shifted - ROUND;
    let rest = power.mul_add(-LN_2_REMAINDER, power.mul_add(-std::f64::consts::LN_2, x));
    let square = rest * rest;
    let value = polynomial(square, &ODD).mul_add(rest, polynomial(square, &EVEN));
    value * f64x8::from_bits(shifted.to_bits() << 52)
}

/// cos(2π × turns), to 1e-15.
#[inline(always)]
pub fn precise_cos_turns<S: Simd>(turns: f64x8<S>) -> f64x8<S> {
    const SINE: [f64; 10] = {
        let (mut terms, mut k) = ([1.0; 10], 1);
        while k < terms.len() {
            terms[k] = -terms[k - 1] / (2 * k * (2 * k + 1)) as f64;
            k += 1;
        }
        terms
    };
    let x = (-(turns - turns.round_ties_even()).abs() + 0.25) * std::f64::consts::TAU;
    polynomial(x * x, &SINE) * x
}

/// cos(2π × turns), to 1e-6.
#[inline(always)]
pub fn cos_turns<S: Simd, F: SimdFloat<S, Element = f32>>(turns: F) -> F {
    // cos 2πx = sin 2π(¼ − |x|) for |x| ≤ ½; these are minimax coefficients of that sine.
    const SINE: [f32; 4] = [6.283_164, -41.337_14, 81.340_77, -70.993_43];
    let x = -(turns - turns.round_ties_even()).abs() + 0.25;
    let square = x * x;
    square.mul_add(SINE[3], SINE[2]).mul_add(square, SINE[1]).mul_add(square, SINE[0]) * x
}

/// cos(2π × turns) and sin(2π × turns), to 1e-5.
#[inline(always)]
pub fn cos_sin_turns<S: Simd, F: SimdFloat<S, Element = f32>>(turns: F) -> [F; 2] {
    // Minimax coefficients for |x| ≤ ½.
    const C: [f32; 6] = [0.999_999_2, -19.738_983, 64.928_73, -85.272_4, 58.794_04, -21.076_782];
    const S: [f32; 5] = [6.283_056, -41.331_215, 81.366_81, -74.478, 32.781_395];
    let x = turns - turns.round_ties_even();
    let q = x * x;
    [
        q.mul_add(C[5], C[4]).mul_add(q, C[3]).mul_add(q, C[2]).mul_add(q, C[1]).mul_add(q, C[0]),
        q.mul_add(S[4], S[3]).mul_add(q, S[2]).mul_add(q, S[1]).mul_add(q, S[0]) * x,
    ]
}

/// The Gegenbauer polynomials of the sphere Sᵈ at `cosine`: from those of degrees n − 1 and n, those of n and
/// n + 1. `ratio` is n / (n + d − 1). Their monomial coefficients would lose every digit by degree 40.
#[inline(always)]
pub fn next_gegenbauer<S: Simd, F: SimdFloat<S>>(
    [before, value]: [F; 2],
    cosine: F,
    ratio: F::Element,
) -> [F; 2] {
    let product = cosine * value;
    [value, (product - before).mul_add(ratio, product)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        for step in -3000..700 {
            let x = Lanes::from_fn(|lane| f64::from(step) * 0.1 + lane as f64 * 0.0123);
            let ours = vectorised!(simd => exp(x.load(simd)).to_array());
            for (x, ours) in x.iter().zip(ours) {
                assert!((ours / x.exp() - 1.0).abs() < 1e-15 * (1.0 + x.abs()), "exp({x}) = {ours}");
            }
        }
    }

    #[test]
    fn cos_matches_the_standard_library() {
        for turns in (-4000..4000).map(|step| step as f32 * 0.00137) {
            let ours = vectorised!(simd => cos_turns(f32x8::splat(simd, turns))[0]);
            let precise = vectorised!(simd => precise_cos_turns(f64x8::splat(simd, f64::from(turns)))[0]);
            let [cos, sin] =
                vectorised!(simd => cos_sin_turns(f32x8::splat(simd, turns)).map(|wave| wave[0]));
            let (true_sin, true_cos) = (f64::from(turns) * std::f64::consts::TAU).sin_cos();
            assert!((f64::from(cos) - true_cos).hypot(f64::from(sin) - true_sin) < 1e-5);
            assert!((precise - (f64::from(turns) * std::f64::consts::TAU).cos()).abs() < 1e-14);
            assert!((f64::from(ours) - (f64::from(turns) * std::f64::consts::TAU).cos()).abs() < 1e-6);
        }
    }
}
