//! The frequencies of a network's features: those of a fitted kernel, less what is too fine to hold.
//!
//! A layer's features can cover only a few thousand cells of one lengthscale. A fitted scale that has more is
//! stretched until they can, and the finer detail comes from composing the layers.

use std::f64::consts::TAU;

use geomatern_data::Result;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand_distr::StandardNormal;

use super::scaling::Scaling;
use crate::features::{Gegenbauer, expand, student_scale};
use crate::kernel::{Kernel, Matern};
use crate::space::Sphere;

/// The cells that one feature is asked to cover.
const CELLS: f64 = 4.0;
/// The fewest lengthscales across the data.
const LEAST_SPAN: f64 = 2.0;

/// The inputs that a layer's features depend on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sees {
    Both,
    Space,
    Time,
}

#[derive(Clone)]
pub(super) struct Spectrum {
    scales: Vec<Scale>,
    scaling: Scaling,
}

/// A term of the kernel.
#[derive(Clone)]
struct Scale {
    /// Its share of the features.
    share: f64,
    /// The smoothness and the axes of each of its factors.
    factors: Vec<(f64, Vec<Axis>)>,
}

#[derive(Clone)]
struct Axis {
    /// Lengthscales per unit of each input.
    rates: Vec<f64>,
    is_time: bool,
    /// False if the user gave its scale.
    is_free: bool,
}

impl Scale {
    fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.factors.iter().flat_map(|factor| &factor.1)
    }

    fn stretch(&mut self, space: f64, time: f64) {
        for axis in self.factors.iter_mut().flat_map(|factor| &mut factor.1).filter(|axis| axis.is_free) {
            axis.rates.iter_mut().for_each(|rate| *rate /= if axis.is_time { time } else { space });
        }
    }

    /// How many lengthscales the data span along each axis in time, or else in space.
    fn spans(&self, scaling: &Scaling, is_time: bool) -> Vec<f64> {
        let squares =
            |axis: &Axis| axis.rates.iter().zip(&scaling.reach).map(|(a, b)| (a * b).powi(2)).sum::<f64>();
        self.axes().filter(|axis| axis.is_time == is_time).map(|axis| 2.0 * squares(axis).sqrt()).collect()
    }

    /// How many boxes of one lengthscale the data touch.
    fn cells(&self, scaling: &Scaling) -> f64 {
        let (space, time) = (self.spans(scaling, false), self.spans(scaling, true));
        // A sphere fills only the walls of its box.
        let filled =
            if scaling.is_sphere { space.iter().map(|span| (1.0 + span).recip()).sum() } else { 1.0 };
        filled * space.iter().chain(&time).map(|span| 1.0 + span).product::<f64>()
    }

    /// Brings the fitted lengthscales within what `features` can hold.
    fn fit_to(&mut self, scaling: &Scaling, features: usize) {
        // A kernel mimics a smooth field by a vast lengthscale and variance, but a network's variance is the data's.
        let widest =
            [false, true].into_iter().flat_map(|is_time| self.spans(scaling, is_time)).fold(0.0, f64::max);
        if (1e-9..LEAST_SPAN).contains(&widest) {
            self.stretch(widest / LEAST_SPAN, widest / LEAST_SPAN);
        }
        for _ in 0..400 {
            if self.cells(scaling) > CELLS * features as f64 {
                // Detail in space is worth more than its change in time.
                self.stretch(1.05, 1.08);
            }
        }
    }
}

impl Spectrum {
    pub fn new(field: &Kernel, scaling: &Scaling, features: usize) -> Result<Self> {
        let factor = |matern: &Matern| {
            let axis = |(index, terms): (usize, Vec<(usize, f64)>)| {
                let mut rates = vec![0.0; scaling.len()];
                terms.iter().for_each(|&(column, weight)| rates[column] = weight / scaling.rates[column]);
                let scale = matern.time_scale.filter(|_| index == matern.space.coordinates());
                Axis {
                    rates,
                    is_time: terms[0].0 >= scaling.space,
                    is_free: scale.unwrap_or(matern.lengthscale).fitted,
                }
            };
            // A fitted smoothness describes the finest detail, which the stretched scale no longer has.
            let nu = if matern.nu.fitted { 1.5 } else { matern.nu.value };
            (nu, matern.axes().into_iter().enumerate().map(axis).collect())
        };
        let scale = |product: Vec<&Matern>| {
            let variance: f64 = product.iter().map(|matern| matern.variance.value).product();
            // A weak scale needs more than its share of the variance, since its detail is finer.
            let share = (variance / field.variance()).powf(0.75);
            let mut scale = Scale { share, factors: product.into_iter().map(factor).collect() };
            scale.fit_to(scaling, features);
            scale
        };
        Ok(Self { scales: expand(field)?.into_iter().map(scale).collect(), scaling: scaling.clone() })
    }

    pub fn inputs(&self) -> usize {
        self.scaling.len()
    }

    pub fn is_time(&self, input: usize) -> bool {
        input >= self.scaling.space
    }

    pub fn has_time(&self) -> bool {
        self.is_time(self.inputs() - 1)
    }

    /// The dimension of the sphere that the data lie on.
    pub fn sphere(&self) -> Option<usize> {
        self.scaling.is_sphere.then(|| self.scaling.space - 1)
    }

    /// Whether any scale in time, or else in space, was fitted and not given.
    pub fn is_free(&self, is_time: bool) -> bool {
        self.scales.iter().flat_map(Scale::axes).any(|axis| axis.is_free && axis.is_time == is_time)
    }

    pub fn stretched(&self, space: f64, time: f64) -> Self {
        let mut stretched = self.clone();
        stretched.scales.iter_mut().for_each(|scale| scale.stretch(space, time));
        stretched
    }

    /// Deals `count` features among the scales.
    fn deal(&self, count: usize) -> impl Iterator<Item = (&Scale, usize)> {
        let total: f64 = self.scales.iter().map(|scale| scale.share).sum();
        self.scales.iter().scan((0.0, 0), move |(sum, dealt), scale| {
            *sum += scale.share;
            let before = std::mem::replace(dealt, (*sum / total * count as f64).round() as usize);
            Some((scale, *dealt - before))
        })
    }

    /// The numbers of `count` [waves](geomatern_net::Expansion::Waves), which also read some `hidden` values
    /// with some inverse lengthscale.
    pub fn waves(
        &self,
        count: usize,
        amplitude: f64,
        sees: Sees,
        hidden: (usize, f64),
        random: &mut Random,
    ) -> Vec<f64> {
        let mut numbers = Vec::new();
        for scale in self.deal(count).flat_map(|(scale, count)| std::iter::repeat_n(scale, count)) {
            let (mut turns, mut spread) = (vec![0.0; self.inputs()], 0.0);
            for (nu, axes) in scale.factors.iter().rev() {
                spread = student_scale(*nu, random) / TAU;
                for axis in
                    axes.iter().filter(|axis| sees == Sees::Both || axis.is_time == (sees == Sees::Time))
                {
                    let along = spread * random.sample::<f64, _>(StandardNormal);
                    turns.iter_mut().zip(&axis.rates).for_each(|(turns, rate)| *turns += along * rate);
                }
            }
            numbers.push(amplitude / (count as f64).sqrt());
            numbers.extend(turns);
            numbers
                .extend((0..hidden.0).map(|_| spread * hidden.1 * random.sample::<f64, _>(StandardNormal)));
        }
        numbers
    }

    /// The numbers of `count` [zones](geomatern_net::Expansion::Zones), by degree, since 16 are made at a time.
    pub fn zones(&self, count: usize, random: &mut Random) -> Result<Vec<f64>> {
        let (Scaling { centre, rates, space, .. }, mut zones) = (&self.scaling, Vec::new());
        for (scale, own) in self.deal(count).filter(|dealt| dealt.1 > 0) {
            let in_space =
                scale.axes().filter(|axis| !axis.is_time).flat_map(|axis| axis.rates.iter().zip(rates));
            let mean_square = in_space.map(|(a, b)| (a * b).powi(2)).sum::<f64>() / *space as f64;
            let kernel = Matern::new(Sphere::new(space - 1))
                .nu(scale.factors[0].0)
                .lengthscale(mean_square.sqrt().recip());
            zones.extend(Gegenbauer::zones(&kernel.variance(own as f64 / count as f64), own, random)?);
        }
        zones.sort_by_key(|zone| zone.degree);
        let numbers = zones.iter().flat_map(|zone| {
            let weights =
                (0..self.inputs()).map(|input| zone.pole.get(input).map_or(0.0, |pole| pole / rates[input]));
            let constant = zone.pole.iter().zip(centre).map(|(pole, centre)| pole * centre).sum();
            [zone.amplitude].into_iter().chain(weights).chain([constant, zone.degree as f64])
        });
        Ok(numbers.collect())
    }
}

#[cfg(test)]
mod tests {
    use geomatern_net::cpu::Predictor;
    use geomatern_net::{Expansion, Layer, Network};
    use rand::SeedableRng;

    use super::*;
    use crate::{Euclidean, Sites};

    #[test]
    fn a_layer_with_gaussian_weights_is_a_draw_from_the_kernel() {
        let places = [(0.0, 50.0, 0.0), (12.0, 45.0, 0.5), (-20.0, 70.0, 0.0), (60.0, 10.0, 3.0)];
        let rows = places.map(|(lon, lat, time)| [&Sphere::site(lon, lat)[..], &[time]].concat());
        let sites = Sites::new(4, rows.concat()).unwrap();
        let in_time = Matern::new(Euclidean::new(3)).lengthscale(0.4).time_scale(2.0).variance(1.0);
        let on_sphere = Matern::new(Sphere::new(2)).lengthscale(0.4).variance(1.0);
        for (kernel, expansion) in
            [(in_time, Expansion::Waves { deep: false }), (on_sphere, Expansion::Zones { dim: 2 })]
        {
            let (kernel, random) = (Kernel::from(kernel), &mut Random::seed_from_u64(1));
            let mut scaling = Scaling::new(&kernel, &sites, 3, true);
            scaling.rates[3] = 0.3;
            let spectrum = Spectrum::new(&kernel, &scaling, 1000).unwrap();
            let inputs: Vec<_> = rows.iter().flat_map(|site| scaling.inputs(site)).collect();
            let draw = |_| {
                let frozen = match expansion {
                    Expansion::Zones { .. } => spectrum.zones(400, random).unwrap(),
                    _ => spectrum.waves(200, 1.0, Sees::Both, (0, 0.0), random),
                };
                let network = Network {
                    inputs: 4,
                    outputs: 16,
                    layers: vec![Layer { expansion, features: 400, width: None }],
                    frozen: frozen.iter().map(|&number| number as f32).collect(),
                    weights: (0..401 * 16)
                        .map(|at| if at < 400 * 16 { random.sample(StandardNormal) } else { 0.0 })
                        .collect(),
                };
                Predictor::new(&network, false).predict(&inputs)
            };
            let (draws, expected): (Vec<_>, _) =
                ((0..300).map(draw).collect(), kernel.matrix(&sites, &sites).unwrap());
            for other in 0..4 {
                let sum: f32 =
                    draws.iter().flat_map(|draw| (0..16).map(|at| draw[at] * draw[16 * other + at])).sum();
                assert!(
                    (f64::from(sum) / 4800.0 - expected[(0, other)]).abs() < 0.06,
                    "{expansion:?}: site {other}"
                );
            }
        }
    }
}
