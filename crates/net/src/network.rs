//! What a network computes, whatever the device.

use serde::{Deserialize, Serialize};

/// The most outputs of a network.
pub const MOST_OUTPUTS: usize = 16;

/// A list of layers. Each expands what it reads into features, and mixes them with trained weights.
///
/// The serialised form is part of the model file's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The number of inputs, which every layer may read.
    pub inputs: usize,
    /// The number of outputs. They are the sum of the heads.
    pub outputs: usize,
    /// The layers, first to last.
    pub layers: Vec<Layer>,
    /// What is never trained: the numbers of each layer's [`Expansion`] in turn.
    pub frozen: Vec<f32>,
    /// What is trained. For each layer: a row of weights for each feature, and then a row of biases.
    pub weights: Vec<f32>,
}

/// An expansion, and the mixing that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// Its kind of features.
    pub expansion: Expansion,
    /// The number of features.
    pub features: usize,
    /// The number of values that it mixes them into, for the layers after it. A head has none: it adds to the
    /// outputs instead, which collapses a last layer and a linear head into one.
    pub width: Option<usize>,
}

/// How a layer makes its features from the inputs x, and from the values h of the layer before it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expansion {
    /// x itself.
    Inputs,
    /// max(h, 0).
    Relu,
    /// sin(2π × turns × h).
    Sine {
        /// The frequency.
        turns: f32,
    },
    /// h times the values of the layer before that.
    Product,
    /// Pairs of a cosine and a sine. A pair's numbers are its amplitude, then its frequency in turns along
    /// each input and, if it is `deep`, along each of h.
    Waves {
        /// Whether it reads h.
        deep: bool,
    },
    /// Gegenbauer polynomials of the sphere S^`dim`. A feature's numbers are its amplitude, its weight on each
    /// input and a constant, which together give the argument, and its degree.
    Zones {
        /// The dimension of the sphere.
        dim: usize,
    },
}

impl Expansion {
    /// How many of the layers before it it reads.
    pub fn reads(self) -> usize {
        match self {
            Self::Inputs | Self::Zones { .. } | Self::Waves { deep: false } => 0,
            Self::Relu | Self::Sine { .. } | Self::Waves { deep: true } => 1,
            Self::Product => 2,
        }
    }
}

impl Network {
    /// The width of the values that a layer reads, or 0.
    pub fn hidden(&self, layer: usize) -> usize {
        let before = layer.checked_sub(1).filter(|_| self.layers[layer].expansion.reads() > 0);
        before.and_then(|before| self.layers[before].width).unwrap_or(0)
    }

    /// The rows and the columns of a layer's part of [`frozen`](Self::frozen).
    pub fn frozen_shape(&self, layer: usize) -> [usize; 2] {
        let Layer { expansion, features, .. } = self.layers[layer];
        match expansion {
            Expansion::Waves { .. } => [features / 2, 1 + self.inputs + self.hidden(layer)],
            Expansion::Zones { .. } => [features, 3 + self.inputs],
            _ => [0, 1],
        }
    }

    /// The rows and the columns of a layer's part of [`weights`](Self::weights).
    pub fn weight_shape(&self, layer: usize) -> [usize; 2] {
        [self.layers[layer].features + 1, self.layers[layer].width.unwrap_or(self.outputs)]
    }

    /// The lengths that [`frozen`](Self::frozen) and [`weights`](Self::weights) must have.
    pub fn lengths(&self) -> [usize; 2] {
        [Self::frozen_shape, Self::weight_shape].map(|shape| {
            (0..self.layers.len()).map(|layer| shape(self, layer).iter().product::<usize>()).sum()
        })
    }

    /// Whether the layers fit together. Then no size overflows.
    pub fn has_sound_layers(&self) -> bool {
        let is_size = |size: usize| (1..=1 << 20).contains(&size);
        let fits = |(index, layer): (usize, &Layer)| {
            let hidden = self.hidden(index);
            let read = index.checked_sub(layer.expansion.reads()).map(|first| &self.layers[first..index]);
            let is_whole = match layer.expansion {
                Expansion::Inputs => layer.features == self.inputs,
                Expansion::Relu | Expansion::Sine { .. } | Expansion::Product => layer.features == hidden,
                Expansion::Waves { .. } => layer.features.is_multiple_of(2),
                Expansion::Zones { dim } => is_size(dim),
            };
            is_whole
                && is_size(layer.features)
                && layer.width.is_none_or(is_size)
                && read.is_some_and(|read| read.iter().all(|layer| layer.width == Some(hidden)))
        };
        is_size(self.inputs)
            && is_size(self.layers.len())
            && (1..=MOST_OUTPUTS).contains(&self.outputs)
            && self.layers.last().is_some_and(|layer| layer.width.is_none())
            && self.layers.iter().enumerate().all(fits)
    }

    /// Whether it can be evaluated, as everything that takes a network assumes.
    pub fn is_sound(&self) -> bool {
        self.has_sound_layers()
            && self.lengths() == [self.frozen.len(), self.weights.len()]
            && self.frozen.iter().chain(&self.weights).all(|number| number.is_finite())
    }
}
