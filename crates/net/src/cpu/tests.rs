//! The processor's passes, against the definitions in double precision.

use std::f64::consts::TAU;

use geomatern_num::mix;

use super::trainer::{Passes, Trainer};
use super::*;
use crate::Expansion::*;
use crate::{Course, Examples, Expansion, Layer, Learner, Lesson};

fn noise(seed: u64, len: usize, scale: f32) -> Vec<f32> {
    (0..len as u64).map(|at| scale * ((mix(mix(seed) ^ at) >> 40) as f32 / (1 << 23) as f32 - 1.0)).collect()
}

/// A width of 0 makes a head.
fn network(inputs: usize, outputs: usize, layers: &[(Expansion, usize, usize)]) -> Network {
    let layer =
        |&(expansion, features, width)| Layer { expansion, features, width: (width > 0).then_some(width) };
    let layers = layers.iter().map(layer).collect();
    let mut network = Network { inputs, outputs, layers, frozen: Vec::new(), weights: Vec::new() };
    let [frozen, weights] = network.lengths();
    (network.frozen, network.weights) = (noise(1, frozen, 0.2), noise(2, weights, 0.3));
    if let Zones { .. } = network.layers[0].expansion {
        let [zones, columns] = network.frozen_shape(0);
        (0..zones).for_each(|zone| network.frozen[(zone + 1) * columns - 1] = (zone * 7 % 45) as f32);
    }
    assert!(network.is_sound());
    network
}

/// Every kind of layer, in sizes that leave blocks and chunks part full.
fn networks() -> [Network; 6] {
    let (first, deep, sine) = (Waves { deep: false }, Waves { deep: true }, Sine { turns: 0.3 });
    [
        network(4, 1, &[(first, 150, 20), (deep, 300, 33), (deep, 170, 0)]),
        network(3, 3, &[(Zones { dim: 2 }, 140, 17), (deep, 34, 0), (first, 20, 0)]),
        network(3, 2, &[(first, 40, 9), (deep, 36, 140), (first, 20, 140), (Product, 140, 0)]),
        network(19, 1, &[(Inputs, 19, 150), (Relu, 150, 18), (Relu, 18, 0)]),
        network(2, 16, &[(Inputs, 2, 135), (sine, 135, 40), (sine, 40, 0)]),
        network(2, 1, &[(first, 2, 0)]),
    ]
}

fn reference(network: &Network, mut weights: &[f64], x: &[f32]) -> Vec<f64> {
    let x: Vec<f64> = x.iter().map(|&x| x.into()).collect();
    let dot = |a: &[f32], b: &[f64]| a.iter().zip(b).map(|(&a, b)| f64::from(a) * b).sum::<f64>();
    let (mut frozen, mut outputs) = (&network.frozen[..], vec![0.0; network.outputs]);
    let (mut h, mut before) = (Vec::<f64>::new(), Vec::new());
    for (index, layer) in network.layers.iter().enumerate() {
        let ([rows, columns], [_, width]) = (network.frozen_shape(index), network.weight_shape(index));
        let numbers = frozen.split_off(..rows * columns).unwrap().chunks(columns);
        let mut features: Vec<f64> = match layer.expansion {
            Inputs => x.clone(),
            Relu => h.iter().map(|h| h.max(0.0)).collect(),
            Sine { turns } => h.iter().map(|h| (TAU * f64::from(turns) * h).sin()).collect(),
            Product => h.iter().zip(&before).map(|(a, b)| a * b).collect(),
            Waves { .. } => numbers
                .flat_map(|wave| {
                    let phase = TAU * (dot(&wave[1..], &x) + dot(&wave[1 + x.len()..], &h));
                    [phase.cos(), phase.sin()].map(|wave_at| wave_at * f64::from(wave[0]))
                })
                .collect(),
            Zones { .. } => numbers
                .map(|zone| {
                    // Laplace's integral for a Legendre polynomial, which 64 nodes give exactly.
                    let (z, n) =
                        (dot(&zone[1..], &x) + f64::from(zone[columns - 2]), f64::from(zone[columns - 1]));
                    let power = |node: i32| {
                        let across = (1.0 - z * z).sqrt() * (TAU * f64::from(node) / 64.0).cos();
                        z.hypot(across).powf(n) * (n * across.atan2(z)).cos()
                    };
                    f64::from(zone[0]) * (0..64).map(power).sum::<f64>() / 64.0
                })
                .collect(),
        };
        features.push(1.0);
        let mixing = weights.split_off(..features.len() * width).unwrap();
        let mixed =
            (0..width).map(|at| features.iter().zip(mixing.chunks(width)).map(|(f, row)| f * row[at]).sum());
        match layer.width {
            Some(_) => before = std::mem::replace(&mut h, mixed.collect()),
            None => outputs.iter_mut().zip(mixed).for_each(|(output, mixed): (_, f64)| *output += mixed),
        }
    }
    outputs
}

fn widened(network: &Network) -> Vec<f64> {
    network.weights.iter().map(|&weight| weight.into()).collect()
}

fn class(network: &Network, rows: usize, steps: u64, huber: f32) -> (Learner, Examples) {
    let mut examples = Examples { inputs: network.inputs, outputs: network.outputs, numbers: Vec::new() };
    examples.numbers = noise(3, rows * examples.columns(), 1.0).iter().map(|number| number.abs()).collect();
    let lessons = vec![Lesson { pool: vec![0..rows; 1], steps, rates: [0.01, 0.0] }];
    (Learner::new(network.clone(), Course { lessons, batch: rows, huber, decay: 1e-4, seed: 4 }), examples)
}

#[test]
fn predictions_match_the_definition() {
    for (network, (bf16, tolerance)) in
        networks().iter().flat_map(|n| [(n, (false, 2e-4)), (n, (true, 0.05))])
    {
        let (inputs, predictor) = (noise(5, 150 * network.inputs, 1.0), Predictor::new(network, bf16));
        let outputs = predictor.predict(&inputs);
        for (x, ours) in inputs.chunks(network.inputs).zip(outputs.chunks(network.outputs)) {
            assert_eq!(predictor.predict(x), ours);
            for (truth, &ours) in reference(network, &widened(network), x).iter().zip(ours) {
                assert!(
                    (truth - f64::from(ours)).abs() < tolerance,
                    "{:?}: {ours} for {truth}",
                    network.layers
                );
            }
        }
    }
}

#[test]
fn backpropagation_matches_finite_differences() {
    for (network, huber) in networks().iter().flat_map(|network| [(network, f32::INFINITY), (network, 0.3)]) {
        let (learner, examples) = class(network, 37, 1, huber);
        let loss = |weights: &[f64]| {
            let of_row = |[x, values, shares]: [&[f32]; 3]| -> f64 {
                let of_output = |(output, (&value, &share)): (&f64, (&f32, &f32))| {
                    let error = (output - f64::from(value)).abs();
                    let squared = error.min(huber.into());
                    f64::from(share) * squared * (error - squared / 2.0)
                };
                reference(network, weights, x).iter().zip(values.iter().zip(shares)).map(of_output).sum()
            };
            (0..37).map(|row| of_row(examples.row(row))).sum::<f64>() / 37.0
        };
        let [single, brain] = [false, true].map(|bf16| {
            let passes = Passes { bf16, idle: Default::default() };
            let mut trainer = Trainer::new(&learner, &examples, &passes);
            trainer.differentiate(0);
            let gradient = trainer.layout.unpack(&trainer.gradients[0]);
            assert_eq!(trainer.layout.pack(&gradient), trainer.gradients[0], "padding must stay zero");
            gradient
        });
        let mut first = 0;
        for [rows, columns] in (0..network.layers.len()).map(|layer| network.weight_shape(layer)) {
            let layer = first..first + rows * columns;
            let largest =
                single[layer.clone()].iter().fold(0.0_f32, |largest, slope| largest.max(slope.abs()));
            assert!(
                largest > 1e-4 && layer.clone().all(|at| (brain[at] - single[at]).abs() < 0.15 * largest)
            );
            for at in layer.clone().rev().step_by(layer.len() / 13 + 1) {
                let moved = |step: f64| {
                    let mut weights = widened(network);
                    weights[at] += step;
                    loss(&weights)
                };
                let slope = (moved(1e-6) - moved(-1e-6)) as f32 / 2e-6;
                assert!((slope - single[at]).abs() < 1e-3 * largest, "{:?}: weight {at}", network.layers);
            }
            first = layer.end;
        }
    }
}

#[test]
fn training_is_the_same_on_any_threads_and_after_any_stop() {
    let (learner, examples) = class(&networks()[0], 700, 12, f32::INFINITY);
    let run = |threads: usize, stops: &[u64]| {
        let mut learners = [learner.clone()];
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        stops
            .iter()
            .for_each(|&until| pool.install(|| train(&mut learners, &examples, until, false, &|| true)));
        learners
    };
    let whole = run(1, &[u64::MAX]);
    assert!(whole[0].step == 12 && whole[0].network.weights != learner.network.weights);
    assert!(whole == run(3, &[5, 6, 12]));
}
