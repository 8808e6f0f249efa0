//! The networks of geomatern, and their trainer.
//!
//! A [`Network`], its [`Examples`] and a [`Course`] are plain values that say what to compute. Only [`cpu`]
//! knows how a device does it. Nothing here draws a random number or knows of Gaussian processes.

mod course;
pub mod cpu;
mod examples;
mod network;

pub use course::{Course, Learner, Lesson};
pub use examples::Examples;
pub use network::{Expansion, Layer, MOST_OUTPUTS, Network};
