//! What a network is trained on.

use serde::{Deserialize, Serialize};

/// Rows of numbers: the inputs, the value of each output, and the weight of each output in the loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Examples {
    /// The number of inputs.
    pub inputs: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// One row after another.
    pub numbers: Vec<f32>,
}

impl Examples {
    /// How many numbers make a row.
    pub fn columns(&self) -> usize {
        self.inputs + 2 * self.outputs
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.numbers.len() / self.columns()
    }

    /// The inputs, the values and the weights of a row.
    #[inline]
    pub fn row(&self, index: usize) -> [&[f32]; 3] {
        let (inputs, rest) = self.numbers[index * self.columns()..][..self.columns()].split_at(self.inputs);
        let (values, weights) = rest.split_at(self.outputs);
        [inputs, values, weights]
    }
}
