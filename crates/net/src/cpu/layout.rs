//! Where a network's weights lie in blocks. Padding is zero, and no gradient ever reaches it.

use std::ops::Range;

use geomatern_num::blocks::{Block, SIDE, lines, lines_mut, transpose};

use super::expansion::Expander;
use crate::Network;

/// The columns of blocks in a chunk of features.
pub(super) const CHUNK: usize = 8;

pub(super) struct Layout {
    pub inputs: usize,
    pub outputs: usize,
    pub stages: Vec<Stage>,
}

/// A layer. Its weights are a matrix for each chunk, features by width, and then a row of biases. A head's
/// matrices are transposed, with a row for each output.
pub(super) struct Stage {
    pub expander: Expander,
    /// The rows and the columns of the layer's weights in the network.
    shape: [usize; 2],
    pub is_head: bool,
    /// In blocks, as the rest are.
    pub features: usize,
    pub width: usize,
    start: usize,
}

impl Stage {
    /// The columns of each chunk of features.
    pub fn chunks(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.features).step_by(CHUNK).map(|first| first..self.features.min(first + CHUNK))
    }

    pub fn mixing(&self, chunk: &Range<usize>) -> Range<usize> {
        self.start + chunk.start * self.width..self.start + chunk.end * self.width
    }

    pub fn biases(&self) -> Range<usize> {
        self.mixing(&(self.features..self.features + 1))
    }

    /// The place of one of the layer's weights, among the numbers of all the blocks.
    fn place(&self, row: usize, column: usize) -> usize {
        let within = |block: usize, row: usize, column: usize| (block * SIDE + row) * SIDE + column % SIDE;
        if row + 1 == self.shape[0] {
            return within(self.biases().start + column / SIDE, 0, column);
        }
        let row = self.expander.column(row);
        if self.is_head {
            return within(self.start + row / SIDE, column, row);
        }
        let first = row / SIDE / CHUNK * CHUNK;
        let panel = first * self.width + column / SIDE * CHUNK.min(self.features - first);
        within(self.start + panel, row - first * SIDE, column)
    }
}

impl Layout {
    pub fn new(network: &Network) -> Self {
        let (mut start, mut frozen) = (0, &network.frozen[..]);
        let stage = |index: usize| {
            let own = frozen.split_off(..network.frozen_shape(index).iter().product());
            let expander = Expander::new(network, index, own.expect("the network is sound"));
            let shape = network.weight_shape(index);
            let stage = Stage {
                features: expander.column(shape[0] - 2) / SIDE + 1,
                width: shape[1].div_ceil(SIDE),
                is_head: network.layers[index].width.is_none(),
                expander,
                shape,
                start,
            };
            start = stage.biases().end;
            stage
        };
        let stages = (0..network.layers.len()).map(stage).collect();
        Self { inputs: network.inputs, outputs: network.outputs, stages }
    }

    pub fn zeros(&self) -> Vec<Block> {
        vec![Block::ZERO; self.stages.last().map_or(0, |stage| stage.biases().end)]
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().flat_map(|stage| {
            let [rows, columns] = stage.shape;
            (0..rows).flat_map(move |row| (0..columns).map(move |column| stage.place(row, column)))
        })
    }

    /// Lays out a number for each of the network's weights.
    pub fn pack(&self, weights: &[f32]) -> Vec<Block> {
        let mut blocks = self.zeros();
        let numbers = lines_mut(&mut blocks).as_flattened_mut();
        self.places().enumerate().for_each(|(index, place)| numbers[place] = weights[index]);
        blocks
    }

    pub fn unpack(&self, blocks: &[Block]) -> Vec<f32> {
        self.places().map(|place| lines(blocks).as_flattened()[place]).collect()
    }

    /// Transposes each matrix that a gradient flows back through.
    pub fn transpose(&self, weights: &[Block], out: &mut [Block]) {
        for stage in self.stages.iter().filter(|stage| !stage.is_head && stage.expander.kind.reads() > 0) {
            for chunk in stage.chunks() {
                transpose(&weights[stage.mixing(&chunk)], chunk.len(), &mut out[stage.mixing(&chunk)]);
            }
        }
    }
}
