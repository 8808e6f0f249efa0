//! Geometric Gaussian processes for Earth observation: maps with error bars from scattered data.
