//! A tile of rows, forwards through a network and back.

use geomatern_num::blocks::{Block, Line, Multiplier, SIDE, lines, lines_mut, load};
use geomatern_num::simd::*;
use geomatern_num::vectorised;

use super::expansion::{Room, Source};
use super::layout::{CHUNK, Layout};
use crate::Expansion;

/// The most rows in a tile.
pub(super) const TILE: usize = 128;

/// Working memory, which grows to fit the first tile and is then used again.
pub(super) struct Pass {
    /// The rows of the tile, in blocks.
    height: usize,
    inputs: Vec<Block>,
    /// For each layer: its features, its values, and the loss's slopes in those.
    features: Vec<Vec<Block>>,
    values: Vec<Vec<Block>>,
    slopes: Vec<Vec<Block>>,
    /// A line for each row.
    outputs: Vec<Block>,
    /// The slopes in a chunk of features.
    chunk: Vec<Block>,
    room: Room,
}

fn clear(matrix: &mut Vec<Block>, blocks: usize) {
    matrix.clear();
    matrix.resize(blocks, Block::ZERO);
}

impl Pass {
    pub fn new(bf16: bool) -> Self {
        let room = Room { multiplier: Multiplier::new(bf16), phases: Vec::new() };
        let ([inputs, outputs, chunk], [features, values, slopes]) = Default::default();
        Self { height: 0, inputs, features, values, slopes, outputs, chunk, room }
    }

    /// Takes the inputs of each row of a tile.
    pub fn load<'a>(&mut self, layout: &Layout, rows: impl ExactSizeIterator<Item = &'a [f32]>) {
        self.height = rows.len().div_ceil(SIDE);
        clear(&mut self.inputs, self.height * layout.inputs.div_ceil(SIDE));
        for (row, inputs) in rows.enumerate() {
            let lines = lines_mut(&mut self.inputs)[row..].iter_mut().step_by(self.height * SIDE);
            lines
                .zip(inputs.chunks(SIDE))
                .for_each(|(line, inputs)| line[..inputs.len()].copy_from_slice(inputs));
        }
        for layers in [&mut self.features, &mut self.values, &mut self.slopes] {
            layers.resize_with(layout.stages.len(), Vec::new);
        }
    }

    /// The outputs of each row, and then of the padding. With `keep`, a [`backward`](Self::backward) may follow.
    pub fn forward(&mut self, layout: &Layout, weights: &[Block], keep: bool) -> &mut [Line] {
        let height = self.height;
        clear(&mut self.outputs, height);
        for (index, stage) in layout.stages.iter().enumerate() {
            let (earlier, rest) = self.values.split_at_mut(index);
            let source = Source { height, inputs: &self.inputs, values: earlier };
            clear(&mut rest[0], height * stage.width);
            let values = if stage.is_head { &mut self.outputs } else { &mut rest[0] };
            vectorised!(simd => for (column, biases) in values.chunks_mut(height).zip(&weights[stage.biases()]) {
                for line in lines_mut(column) {
                    (load(simd, line) + load(simd, &biases.0[0])).store_array(line);
                }
            });
            let features = &mut self.features[if keep { index } else { 0 }];
            features.resize(height * if keep { stage.features } else { CHUNK }, Block::ZERO);
            for chunk in stage.chunks() {
                let features =
                    &mut features[source.blocks(&if keep { chunk.clone() } else { 0..chunk.len() })];
                let mixing = &weights[stage.mixing(&chunk)];
                stage.expander.expand(source, &chunk, features, &mut self.room);
                match stage.expander.kind {
                    _ if stage.is_head => add_head(layout.outputs, features, mixing, lines_mut(values)),
                    Expansion::Inputs => Multiplier::new(false).add_product(values, height, features, mixing),
                    _ => self.room.multiplier.add_product(values, height, features, mixing),
                }
            }
        }
        lines_mut(&mut self.outputs)
    }

    /// Adds to the gradient, once the outputs have been replaced by the loss's slopes in them.
    pub fn backward(
        &mut self,
        layout: &Layout,
        [weights, transposed]: [&[Block]; 2],
        gradient: &mut [Block],
    ) {
        let height = self.height;
        self.slopes.iter_mut().zip(&self.values).for_each(|(slopes, values)| clear(slopes, values.len()));
        for (index, stage) in layout.stages.iter().enumerate().rev() {
            let (earlier, rest) = self.slopes.split_at_mut(index);
            let source = Source { height, inputs: &self.inputs, values: &self.values[..index] };
            let slopes = if stage.is_head { &self.outputs } else { &rest[0] };
            vectorised!(simd => for (column, biases) in slopes.chunks(height).zip(&mut gradient[stage.biases()]) {
                let mut sum = load(simd, &biases.0[0]);
                for line in lines(column) {
                    sum += load(simd, line);
                }
                sum.store_array(&mut biases.0[0]);
            });
            let is_deep = stage.expander.kind.reads() > 0;
            for chunk in stage.chunks() {
                let (features, mixing) = (&self.features[index][source.blocks(&chunk)], stage.mixing(&chunk));
                let (gradient, multiplier) = (&mut gradient[mixing.clone()], &mut self.room.multiplier);
                clear(&mut self.chunk, if is_deep || stage.is_head { features.len() } else { 0 });
                if stage.is_head {
                    pull_back_head(
                        layout.outputs,
                        features,
                        &weights[mixing],
                        lines(slopes),
                        gradient,
                        &mut self.chunk,
                    );
                } else {
                    multiplier.add_transposed_product(gradient, chunk.len(), features, slopes);
                    if is_deep {
                        multiplier.add_product(&mut self.chunk, height, slopes, &transposed[mixing]);
                    }
                }
                if is_deep {
                    stage.expander.pull_back(
                        source,
                        &chunk,
                        [features, &self.chunk],
                        earlier,
                        &mut self.room,
                    );
                }
            }
        }
    }
}

/// A head has so few outputs that a product of whole blocks would be mostly padding.
fn add_head(outputs: usize, features: &[Block], weights: &[Block], out: &mut [Line]) {
    let (features, rows) = (lines(features), out.len());
    vectorised!(simd => for (row, out) in out.iter_mut().enumerate() {
        for (output, out) in out[..outputs].iter_mut().enumerate() {
            let mut sum = f32x16::splat(simd, 0.0);
            for (column, weights) in weights.iter().enumerate() {
                sum = load(simd, &features[column * rows + row]).mul_add(load(simd, &weights.0[output]), sum);
            }
            *out += sum.reduce_sum();
        }
    });
}

fn pull_back_head(
    outputs: usize,
    features: &[Block],
    weights: &[Block],
    slopes: &[Line],
    gradient: &mut [Block],
    by_features: &mut [Block],
) {
    let columns = lines(features).chunks(slopes.len()).zip(lines_mut(by_features).chunks_mut(slopes.len()));
    vectorised!(simd => for ((features, by_features), (weights, gradient)) in columns.zip(weights.iter().zip(gradient)) {
        for output in 0..outputs {
            let (weights, mut sum) = (load(simd, &weights.0[output]), load(simd, &gradient.0[output]));
            for ((feature, by_feature), slopes) in features.iter().zip(&mut *by_features).zip(slopes) {
                sum = load(simd, feature).mul_add(slopes[output], sum);
                weights.mul_add(slopes[output], load(simd, by_feature)).store_array(by_feature);
            }
            sum.store_array(&mut gradient.0[output]);
        }
    });
}
