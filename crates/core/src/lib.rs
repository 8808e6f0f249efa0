//! Spaces, kernels, engines and the default model of geomatern.
