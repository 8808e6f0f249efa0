//! The features of a tile of rows, a chunk at a time, and their derivatives.

use std::f32::consts::TAU;
use std::ops::Range;

use geomatern_num::blocks::{Block, Line, Multiplier, SIDE, lines, lines_mut, load, transpose};
use geomatern_num::simd::*;
use geomatern_num::vectorised;

use super::layout::CHUNK;
use crate::{Expansion, Network};

/// An expansion, with its frozen numbers laid out. Waves take two columns of blocks for each 16 frequencies:
/// their cosines, and then their sines.
pub(super) struct Expander {
    pub kind: Expansion,
    inputs: usize,
    /// For each 16 waves or zones, a line for each of their numbers but the frequencies along h.
    numbers: Vec<Vec<Line>>,
    /// Those frequencies: h by waves.
    along_hidden: Vec<Block>,
    /// For each chunk, their transpose in radians.
    backwards: Vec<Block>,
    /// The width of h, in blocks.
    hidden: usize,
}

/// What an expansion reads. Each is a matrix with a row for each of the tile's.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// In blocks.
    pub height: usize,
    pub inputs: &'a [Block],
    /// The values of all the layers before.
    pub values: &'a [Vec<Block>],
}

impl Source<'_> {
    /// Some columns of the values of the layer that lies `back` before.
    fn hidden(&self, back: usize, columns: &Range<usize>) -> &[Line] {
        lines(&self.values[self.values.len() - back][self.blocks(columns)])
    }

    pub fn blocks(&self, columns: &Range<usize>) -> Range<usize> {
        columns.start * self.height..columns.end * self.height
    }
}

/// Working memory for a chunk.
pub(super) struct Room {
    pub multiplier: Multiplier,
    pub phases: Vec<Block>,
}

impl Expander {
    pub fn new(network: &Network, layer: usize, frozen: &[f32]) -> Self {
        let ([count, columns], hidden) = (network.frozen_shape(layer), network.hidden(layer));
        let line = |group: usize, column: usize| -> Line {
            let number =
                |at: usize| if at < count && column < columns { frozen[at * columns + column] } else { 0.0 };
            std::array::from_fn(|lane| number(group * SIDE + lane))
        };
        let (groups, own, hidden) =
            (0..count.div_ceil(SIDE), columns.saturating_sub(hidden), hidden.div_ceil(SIDE));
        let block =
            |group, level: usize| Block(std::array::from_fn(|row| line(group, own + level * SIDE + row)));
        let along_hidden: Vec<_> =
            groups.clone().flat_map(|group| (0..hidden).map(move |level| block(group, level))).collect();
        let (mut backwards, chunk) = (along_hidden.clone(), CHUNK / 2 * hidden.max(1));
        for (forwards, backwards) in along_hidden.chunks(chunk).zip(backwards.chunks_mut(chunk)) {
            transpose(forwards, hidden, backwards);
        }
        lines_mut(&mut backwards).as_flattened_mut().iter_mut().for_each(|turns| *turns *= TAU);
        let numbers = groups.map(|group| (0..own).map(|column| line(group, column)).collect()).collect();
        let kind = network.layers[layer].expansion;
        Self { kind, inputs: network.inputs, numbers, along_hidden, backwards, hidden }
    }

    /// The column of a feature.
    pub fn column(&self, feature: usize) -> usize {
        match self.kind {
            Expansion::Waves { .. } => {
                feature / (2 * SIDE) * 2 * SIDE + feature % 2 * SIDE + feature / 2 % SIDE
            }
            _ => feature,
        }
    }

    /// Writes a chunk of features.
    pub fn expand(&self, source: Source<'_>, chunk: &Range<usize>, features: &mut [Block], room: &mut Room) {
        let hidden = |back| source.hidden(back, chunk);
        match self.kind {
            Expansion::Inputs => features.copy_from_slice(&source.inputs[source.blocks(chunk)]),
            Expansion::Relu => {
                vectorised!(simd => for (out, h) in lines_mut(features).iter_mut().zip(hidden(1)) {
                    load(simd, h).max(0.0).store_array(out);
                })
            }
            Expansion::Sine { turns } => {
                vectorised!(simd => for (out, h) in lines_mut(features).iter_mut().zip(hidden(1)) {
                    cos_sin_turns(load(simd, h) * turns)[1].store_array(out);
                });
            }
            Expansion::Product => {
                features.fill(Block::ZERO);
                add_products(lines_mut(features), hidden(1), hidden(2));
            }
            Expansion::Waves { .. } => self.waves(source, chunk.start / 2..chunk.end / 2, features, room),
            Expansion::Zones { dim } => {
                for (numbers, out) in
                    self.numbers[chunk.clone()].iter().zip(features.chunks_mut(source.height))
                {
                    project(source, &numbers[1..=self.inputs], out);
                    zones(dim, [&numbers[0], &numbers[self.inputs + 1], &numbers[self.inputs + 2]], out);
                }
            }
        }
    }

    fn waves(&self, source: Source<'_>, groups: Range<usize>, features: &mut [Block], room: &mut Room) {
        let (numbers, height) = (&self.numbers[groups.clone()], source.height);
        room.phases.resize(groups.len() * height, Block::ZERO);
        // Coordinates make phases of many turns, which bfloat16 could not hold.
        for (numbers, phases) in numbers.iter().zip(room.phases.chunks_mut(height)) {
            project(source, &numbers[1..], phases);
        }
        if let Some(hidden) = source.values.last().filter(|_| self.hidden > 0) {
            let frequencies = &self.along_hidden[groups.start * self.hidden..groups.end * self.hidden];
            room.multiplier.add_product(&mut room.phases, height, hidden, frequencies);
        }
        let columns = room.phases.chunks(height).zip(features.chunks_mut(2 * height));
        vectorised!(simd => for (numbers, (phases, features)) in numbers.iter().zip(columns) {
            let (amplitude, (cosines, sines)) = (load(simd, &numbers[0]), lines_mut(features).split_at_mut(height * SIDE));
            for (phase, (cosine, sine)) in lines(phases).iter().zip(cosines.iter_mut().zip(sines)) {
                let [cos, sin] = cos_sin_turns(load(simd, phase));
                (cos * amplitude).store_array(cosine);
                (sin * amplitude).store_array(sine);
            }
        });
    }

    /// From the loss's slopes in a chunk of `features`, adds to its slopes in the values of the layers before.
    pub fn pull_back(
        &self,
        source: Source<'_>,
        chunk: &Range<usize>,
        [features, slopes]: [&[Block]; 2],
        earlier: &mut [Vec<Block>],
        room: &mut Room,
    ) {
        let (last, earlier) = earlier.split_last_mut().expect("the layer reads another");
        let (height, slopes) = (source.height, lines(slopes));
        if let Expansion::Waves { .. } = self.kind {
            room.phases.resize(chunk.len() / 2 * height, Block::ZERO);
            let rows = height * SIDE;
            let columns = lines(features).chunks(2 * rows).zip(slopes.chunks(2 * rows));
            vectorised!(simd => for (out, (waves, slopes)) in lines_mut(&mut room.phases).chunks_mut(rows).zip(columns) {
                let pairs = waves.iter().zip(&waves[rows..]).zip(slopes.iter().zip(&slopes[rows..]));
                for (out, ((cosine, sine), (by_cosine, by_sine))) in out.iter_mut().zip(pairs) {
                    let falling = load(simd, sine) * load(simd, by_cosine);
                    load(simd, cosine).mul_sub(load(simd, by_sine), falling).store_array(out);
                }
            });
            let frequencies = &self.backwards[chunk.start / 2 * self.hidden..chunk.end / 2 * self.hidden];
            return room.multiplier.add_product(last, height, &room.phases, frequencies);
        }
        let (out, hidden) = (lines_mut(&mut last[source.blocks(chunk)]), source.hidden(1, chunk));
        match self.kind {
            Expansion::Relu => {
                vectorised!(simd => for (out, (h, slope)) in out.iter_mut().zip(hidden.iter().zip(slopes)) {
                    let sum = load(simd, out);
                    load(simd, h).simd_gt(0.0).select(sum + load(simd, slope), sum).store_array(out);
                })
            }
            Expansion::Sine { turns } => {
                vectorised!(simd => for (out, (h, slope)) in out.iter_mut().zip(hidden.iter().zip(slopes)) {
                    let rate = cos_sin_turns(load(simd, h) * turns)[0] * (TAU * turns);
                    rate.mul_add(load(simd, slope), load(simd, out)).store_array(out);
                });
            }
            _ => {
                let other = earlier.last_mut().expect("a product reads two layers");
                add_products(out, slopes, source.hidden(2, chunk));
                add_products(lines_mut(&mut other[source.blocks(chunk)]), slopes, hidden);
            }
        }
    }
}

/// Writes Σ input × weight for each row, from a line of weights for each input.
fn project(source: Source<'_>, weights: &[Line], out: &mut [Block]) {
    const ROWS: usize = 4;
    let inputs = lines(source.inputs).as_chunks::<ROWS>().0;
    let out = lines_mut(out).as_chunks_mut::<ROWS>().0;
    let per_column = out.len();
    vectorised!(simd => for (at, out) in out.iter_mut().enumerate() {
        let mut sums = [f32x16::splat(simd, 0.0); ROWS];
        for (input, weight) in weights.iter().enumerate() {
            for (sum, row) in sums.iter_mut().zip(&inputs[input / SIDE * per_column + at]) {
                *sum = load(simd, weight).mul_add(row[input % SIDE], *sum);
            }
        }
        for (sum, out) in sums.iter().zip(out) {
            sum.store_array(out);
        }
    });
}

/// Replaces the projections in a column of blocks by 16 zones' features.
fn zones(dim: usize, [amplitudes, constants, degrees]: [&Line; 3], column: &mut [Block]) {
    const ROWS: usize = 4;
    let highest = degrees.iter().fold(0.0_f32, |highest, &degree| highest.max(degree)) as u16;
    vectorised!(simd => for rows in lines_mut(column).as_chunks_mut::<ROWS>().0 {
        let one = f32x16::splat(simd, 1.0);
        let mut states = [(one, [one; 2], one); ROWS];
        for ((cosine, pair, _), row) in states.iter_mut().zip(&*rows) {
            *cosine = (load(simd, row) + load(simd, constants)).min(1.0).max(-1.0);
            pair[1] = *cosine;
        }
        for n in (1..=highest).map(f32::from) {
            let (is_reached, ratio) = (load(simd, degrees).simd_eq(n), n / (n + dim as f32 - 1.0));
            for (cosine, pair, value) in &mut states {
                *value = is_reached.select(pair[1], *value);
                *pair = next_gegenbauer(*pair, *cosine, ratio);
            }
        }
        for ((_, _, value), row) in states.iter().zip(rows) {
            (*value * load(simd, amplitudes)).store_array(row);
        }
    });
}

/// out += a × b, entry by entry.
fn add_products(out: &mut [Line], a: &[Line], b: &[Line]) {
    vectorised!(simd => for (out, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
        load(simd, a).mul_add(load(simd, b), load(simd, out)).store_array(out);
    });
}
