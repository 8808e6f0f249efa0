//! Numerical building blocks of geomatern: SIMD, linear algebra, neighbours and an optimiser.
