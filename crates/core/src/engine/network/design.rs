//! Drawing a network, and choosing how to teach it, from a Gaussian process that was fitted to the same data.

use std::f64::consts::{PI, TAU};

use geomatern_data::{Result, refuse};
use geomatern_net::{Expansion, Layer, Network};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::options::{FirstLayer, Towers};
use super::plan::{Plan, Teaching};
use super::spectrum::{Sees, Spectrum};
use crate::engine::Engine;

/// The lengthscale of the features of hidden values, whose weights start at [`FIRST_WEIGHTS`].
const HIDDEN_LENGTHSCALE: f64 = 3.3;
const FIRST_WEIGHTS: f64 = 0.2;
const FIRST_HEAD: f64 = 0.1;
/// Later layers get their detail from the hidden values, and see the coordinates this much more coarsely.
const SKIP_STRETCH: f64 = 3.0;
/// SIREN's ω₀ in the first layer. In the others it is part of the weights.
const OMEGA: f64 = 30.0;

/// What the search moves: factors on the settings that the Gaussian process suggests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// On the lengthscales.
    pub lengthscale: f64,
    /// On the time scales.
    pub time_scale: f64,
    /// For `drf`, on the values that pass between layers. For `siren` and `mlp`, on Adam's step size.
    pub amplitude: f64,
    /// On the standard deviation of the noise, which sets how hard the weights are pulled to zero.
    pub noise: f64,
}

pub(super) struct Design {
    pub plan: Plan,
    pub spectrum: Spectrum,
    /// The layers, with no numbers.
    outline: Network,
    /// What each layer sees of the inputs.
    sees: Vec<Sees>,
    noise_to_signal: f64,
    /// The error at which the loss turns linear, in the networks' unit.
    pub huber: f64,
}

impl Design {
    pub fn new(
        plan: Plan,
        spectrum: Spectrum,
        outputs: usize,
        noise_to_signal: f64,
        huber: f64,
    ) -> Result<Self> {
        /// Training holds up to 23 numbers for each of a network's weights.
        const MOST_NUMBERS: usize = 100_000_000;
        let (layers, sees) =
            if plan.engine == Engine::Drf { towers(&plan, &spectrum)? } else { plain(&plan, &spectrum) }
                .into_iter()
                .unzip();
        let outline =
            Network { inputs: spectrum.inputs(), outputs, layers, frozen: Vec::new(), weights: Vec::new() };
        // A round of the search trains ten at once.
        let numbers =
            outline.lengths().iter().sum::<usize>() * plan.members.max(if plan.trials > 0 { 10 } else { 4 });
        if numbers > MOST_NUMBERS {
            refuse!(
                "the networks would hold {numbers} numbers, and the limit is {MOST_NUMBERS}: lower --layers, --features, --width or --members"
            );
        }
        Ok(Self { plan, spectrum, outline, sees, noise_to_signal, huber })
    }

    pub fn teaching(&self, tuning: Tuning) -> Teaching {
        let rate = match self.plan.engine {
            Engine::Drf => 0.03,
            Engine::Siren => 0.005 * tuning.amplitude,
            _ => 0.015 * tuning.amplitude,
        };
        // The weights have a Gaussian prior of half the field's variance, which counts once against all the rows.
        let prior = 2.0 * self.noise_to_signal / self.plan.rows as f64;
        // Rows that are seen again are learnt by heart, at the cost of the gaps, however little noise they have.
        let against_repeats = 8e-6 * (1.0 - (self.plan.epochs as f64).recip());
        Teaching { rate, decay: (prior + against_repeats) * tuning.noise.powi(2), huber: self.huber }
    }

    pub fn draw(&self, tuning: Tuning, seed: u64) -> Result<Network> {
        let (mut network, random) = (self.outline.clone(), &mut Random::seed_from_u64(seed));
        let spectrum = self.spectrum.stretched(tuning.lengthscale, tuning.time_scale);
        let coarse = spectrum.stretched(SKIP_STRETCH, SKIP_STRETCH);
        for (index, layer) in self.outline.layers.iter().enumerate() {
            let frozen = match layer.expansion {
                Expansion::Waves { deep } => {
                    let hidden = (network.hidden(index), tuning.amplitude / HIDDEN_LENGTHSCALE);
                    let amplitude = if layer.width.is_none() { 2.0 } else { 1.0 };
                    if deep { &coarse } else { &spectrum }.waves(
                        layer.features / 2,
                        amplitude,
                        self.sees[index],
                        hidden,
                        random,
                    )
                }
                Expansion::Zones { .. } => spectrum.zones(layer.features, random)?,
                _ => Vec::new(),
            };
            network.frozen.extend(frozen.into_iter().map(|number| number as f32));
            let [rows, columns] = network.weight_shape(index);
            for row in (0..rows * columns).map(|at| at / columns) {
                let feature = (row + 1 < rows).then_some(row);
                network.weights.push(self.first_weight(layer, feature, tuning, random) as f32);
            }
        }
        Ok(network)
    }

    /// The start of a weight on a feature, or of a bias.
    fn first_weight(
        &self,
        layer: &Layer,
        feature: Option<usize>,
        tuning: Tuning,
        random: &mut Random,
    ) -> f64 {
        let (normal, uniform): (f64, f64) = (random.sample(StandardNormal), random.random_range(-1.0..1.0));
        let fan_in = layer.features as f64;
        let scale = |input| if self.spectrum.is_time(input) { tuning.time_scale } else { tuning.lengthscale };
        match (self.plan.engine, layer.expansion, feature) {
            (Engine::Siren, Expansion::Inputs, Some(input)) => uniform / fan_in / scale(input),
            (Engine::Siren, Expansion::Inputs, None) => uniform * PI / OMEGA,
            (_, Expansion::Inputs, Some(input)) => normal / scale(input),
            (_, Expansion::Inputs, None) => 0.5 * uniform,
            (_, _, None) => 0.0,
            (Engine::Drf, _, _) if layer.width.is_none() => FIRST_HEAD * normal,
            (Engine::Drf, _, _) => FIRST_WEIGHTS * normal,
            _ if layer.width.is_none() => FIRST_HEAD * normal / fan_in.sqrt(),
            (Engine::Siren, _, _) => uniform * (6.0 / fan_in).sqrt(),
            _ => normal * (2.0 / fan_in).sqrt(),
        }
    }
}

/// The layers of `drf`.
fn towers(plan: &Plan, spectrum: &Spectrum) -> Result<Vec<(Layer, Sees)>> {
    let towers = if spectrum.has_time() { plan.options.towers } else { Towers::Joint };
    let first = match (plan.options.first_layer, spectrum.sphere()) {
        (FirstLayer::Fourier, _) => Expansion::Waves { deep: false },
        (FirstLayer::Gegenbauer, None) => refuse!("a Gegenbauer first layer needs data on the sphere"),
        _ if plan.layers == 1 && towers == Towers::Joint && spectrum.has_time() => {
            refuse!("a Gegenbauer layer does not see time: give more --layers, or separate towers")
        }
        (FirstLayer::Gegenbauer, Some(dim)) => Expansion::Zones { dim },
    };
    let layer = |expansion, is_last: bool| {
        let is_head = is_last && towers != Towers::Product;
        Layer { expansion, features: plan.features, width: (!is_head).then_some(plan.width) }
    };
    let sees = if towers == Towers::Joint { Sees::Both } else { Sees::Space };
    let in_space = (0..plan.layers).map(|index| {
        (
            layer(if index == 0 { first } else { Expansion::Waves { deep: true } }, index + 1 == plan.layers),
            sees,
        )
    });
    let in_time =
        (towers != Towers::Joint).then(|| (layer(Expansion::Waves { deep: false }, true), Sees::Time));
    let product = Layer { expansion: Expansion::Product, features: plan.width, width: None };
    Ok(in_space.chain(in_time).chain((towers == Towers::Product).then_some((product, Sees::Both))).collect())
}

/// The layers of `siren` and `mlp`.
fn plain(plan: &Plan, spectrum: &Spectrum) -> Vec<(Layer, Sees)> {
    let layer = |index: usize| {
        let expansion = match (index, plan.engine) {
            (0, _) => Expansion::Inputs,
            (_, Engine::Siren) => {
                Expansion::Sine { turns: (if index == 1 { OMEGA } else { 1.0 } / TAU) as f32 }
            }
            _ => Expansion::Relu,
        };
        let features = if index == 0 { spectrum.inputs() } else { plan.width };
        (Layer { expansion, features, width: (index < plan.layers).then_some(plan.width) }, Sees::Both)
    };
    (0..=plan.layers).map(layer).collect()
}
