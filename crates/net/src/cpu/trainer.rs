//! Steps of Adam. A batch is cut into parts that depend on its size alone, so threads never change a result.

use std::sync::Mutex;

use geomatern_num::blocks::{Block, load};
use geomatern_num::simd::*;
use geomatern_num::vectorised;
use rayon::prelude::*;

use super::layout::Layout;
use super::pass::{Pass, TILE};
use crate::course::Adam;
use crate::{Course, Examples, Learner};

/// Each part has a gradient of its own, so more and smaller ones would cost more than threads gain.
const MOST_PARTS: usize = 16;
const LEAST_PART: usize = 2 * TILE;

/// Trains each learner up to the step `until`, or the end of its course. `go_on` is asked after every step,
/// and stops that learner if it says no. With `bf16`, the large products round their operands to bfloat16.
pub fn train(
    learners: &mut [Learner],
    examples: &Examples,
    until: u64,
    bf16: bool,
    go_on: &(dyn Fn() -> bool + Sync),
) {
    let idle = Passes { bf16, idle: Mutex::default() };
    learners.par_iter_mut().with_max_len(1).for_each(|learner| {
        let mut trainer = Trainer::new(learner, examples, &idle);
        let mut step = learner.step;
        while step < until.min(learner.course.steps()) {
            trainer.differentiate(step);
            trainer.descend(learner.course.adam(step));
            step += 1;
            if !go_on() {
                break;
            }
        }
        let Trainer { layout, state, .. } = trainer;
        let [weights, mean, square] = state.map(|blocks| layout.unpack(&blocks));
        (learner.network.weights, learner.moments, learner.step) = (weights, [mean, square], step);
    });
}

/// Working memory that the threads borrow, so that there is no more of it than they can use at once.
pub(super) struct Passes {
    pub bf16: bool,
    pub idle: Mutex<Vec<Pass>>,
}

impl Passes {
    fn lend(&self, work: impl FnOnce(&mut Pass)) {
        let idle = || self.idle.lock().expect("no thread panics with the lock");
        let mut pass = idle().pop().unwrap_or_else(|| Pass::new(self.bf16));
        work(&mut pass);
        idle().push(pass);
    }
}

pub(super) struct Trainer<'a> {
    course: &'a Course,
    examples: &'a Examples,
    passes: &'a Passes,
    pub layout: Layout,
    /// The weights, and Adam's two running means.
    state: [Vec<Block>; 3],
    transposed: Vec<Block>,
    /// The gradient of each part of a batch.
    pub gradients: Vec<Vec<Block>>,
}

impl<'a> Trainer<'a> {
    pub fn new(learner: &'a Learner, examples: &'a Examples, passes: &'a Passes) -> Self {
        let (Learner { network, course, moments, .. }, layout) = (learner, Layout::new(&learner.network));
        Self {
            course,
            examples,
            passes,
            state: [&network.weights, &moments[0], &moments[1]].map(|numbers| layout.pack(numbers)),
            transposed: layout.zeros(),
            gradients: vec![layout.zeros(); course.batch.div_ceil(LEAST_PART).min(MOST_PARTS)],
            layout,
        }
    }

    /// Adds the gradient of the loss on a step's batch.
    pub fn differentiate(&mut self, step: u64) {
        let Self { course, examples, passes, layout, state: [weights, ..], transposed, gradients } = self;
        layout.transpose(weights, transposed);
        let (row, parts) = (course.rows(step), gradients.len());
        gradients.par_iter_mut().with_max_len(1).enumerate().for_each(|(part, gradient)| {
            passes.lend(|pass| {
                for first in (part * TILE..course.batch).step_by(parts * TILE) {
                    let (mut rows, count) = ([[&[][..]; 3]; TILE], TILE.min(course.batch - first));
                    (0..count).for_each(|at| rows[at] = examples.row(row(first + at)));
                    pass.load(layout, rows[..count].iter().map(|row| row[0]));
                    let (outputs, padding) = pass.forward(layout, weights, true).split_at_mut(count);
                    padding.as_flattened_mut().fill(0.0);
                    for (outputs, [_, values, shares]) in outputs.iter_mut().zip(rows) {
                        for (output, (value, share)) in outputs.iter_mut().zip(values.iter().zip(shares)) {
                            *output = (*output - value).clamp(-course.huber, course.huber) * share
                                / course.batch as f32;
                        }
                    }
                    pass.backward(layout, [weights, transposed], gradient);
                }
            });
        });
    }

    /// Moves the weights, and clears the gradients.
    fn descend(&mut self, Adam { memory, rate, decay }: Adam) {
        /// Keeps the means of an idle weight from sinking into subnormal numbers, which are slow.
        const FLOOR: f32 = 1e-30;
        let [weights, means, squares] = &mut self.state;
        vectorised!(simd => for (at, (weights, (means, squares))) in weights.iter_mut().zip(means.iter_mut().zip(squares)).enumerate() {
            let mut total = Block::ZERO;
            for part in &mut self.gradients {
                for (total, line) in total.0.iter_mut().zip(&mut part[at].0) {
                    (load(simd, total) + load(simd, line)).store_array(total);
                    line.fill(0.0);
                }
            }
            let lines = weights.0.iter_mut().zip(means.0.iter_mut().zip(&mut squares.0)).zip(&total.0);
            for ((weight, (mean, square)), total) in lines {
                let slope = load(simd, weight).mul_add(decay, load(simd, total));
                let new_mean = (load(simd, mean) - slope).mul_add(memory[0], slope);
                let new_square = (load(simd, square) - slope * slope).mul_add(memory[1], slope * slope).max(FLOOR);
                let new_mean = new_mean.abs().simd_gt(FLOOR).select(new_mean, f32x16::splat(simd, 0.0));
                (new_mean / (new_square.sqrt() + 1e-8)).mul_add(-rate, load(simd, weight)).store_array(weight);
                new_mean.store_array(mean);
                new_square.store_array(square);
            }
        });
    }
}
