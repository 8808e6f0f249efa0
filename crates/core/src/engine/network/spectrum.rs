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

    /// How many boxes of one lengthscale the data span.
    fn cells(&self, scaling: &Scaling) -> f64 {
        let across = |is_time: bool| {
            let axes = self.axes().filter(|axis| axis.is_time == is_time);
            let squares = |axis: &Axis| {
                axis.rates.iter().zip(&scaling.reach).map(|(a, b)| (a * b).powi(2)).sum::<f64>()
            };
            axes.map(|axis| 1.0 + 2.0 * squares(axis).sqrt()).collect::<Vec<_>>()
        };
        let (space, time) = (across(false), across(true));
        // A sphere fills only the walls of its box.
        let filled = if scaling.is_sphere { space.iter().map(|cells| cells.recip()).sum() } else { 1.0 };
        filled * space.iter().chain(&time).product::<f64>()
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
            for _ in 0..400 {
                if scale.cells(scaling) > CELLS * features as f64 {
                    scale.stretch(1.05, 1.05);
                }
            }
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
