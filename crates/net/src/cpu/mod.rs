//! Networks on the processor.
//!
//! Rows go through a network a tile at a time, and through each layer a chunk of features at a time, so that
//! a chunk is made, mixed and differentiated while it is in the cache.

mod expansion;
mod layout;
mod pass;
#[cfg(test)]
mod tests;
mod trainer;

use geomatern_num::blocks::Block;
use layout::Layout;
use pass::{Pass, TILE};
pub use trainer::train;

use crate::Network;

/// A network, laid out for prediction.
pub struct Predictor {
    layout: Layout,
    weights: Vec<Block>,
    bf16: bool,
}

impl Predictor {
    /// With `bf16`, the large products round their operands to bfloat16.
    pub fn new(network: &Network, bf16: bool) -> Self {
        let layout = Layout::new(network);
        Self { weights: layout.pack(&network.weights), layout, bf16 }
    }

    /// The outputs for some rows of inputs, one row after another. A row's do not depend on the others.
    pub fn predict(&self, inputs: &[f32]) -> Vec<f32> {
        let Layout { inputs: columns, outputs, .. } = self.layout;
        let (mut pass, mut all) =
            (Pass::new(self.bf16), Vec::with_capacity(inputs.len() / columns * outputs));
        for tile in inputs.chunks(TILE * columns) {
            pass.load(&self.layout, tile.chunks_exact(columns));
            let rows = pass.forward(&self.layout, &self.weights, false);
            all.extend(rows[..tile.len() / columns].iter().flat_map(|row| &row[..outputs]));
        }
        all
    }
}
