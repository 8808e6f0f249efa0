//! Kernels, engines and the default model, against truths that the tests work out for themselves.

mod calibration;
mod engines;
mod hard_cases;
mod invariance;
mod kernels;
mod recovery;
mod support;
mod truth;
