//! The regulariser of Chen et al. (2025): the mean squared gradient of a network, over the data's extent.

use geomatern_net::Network;
use geomatern_net::cpu::Predictor;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::scaling::Scaling;

const POINTS: usize = 4096;
/// The step of the differences, in lengthscales.
const STEP: f64 = 0.003;

/// In units of the field's spread per lengthscale. Along a Gaussian direction, the mean squared slope is the
/// squared norm of the gradient.
pub(super) fn roughness(network: &Network, scaling: &Scaling) -> f64 {
    let (mut random, mut inputs) = (Random::seed_from_u64(0), Vec::new());
    let site = |inputs: &[f64]| -> Vec<f64> {
        let column = |at: usize| {
            scaling.centre[at] + if scaling.rates[at] > 0.0 { inputs[at] / scaling.rates[at] } else { 0.0 }
        };
        (0..inputs.len()).map(column).collect()
    };
    let norm = |site: &[f64]| site[..scaling.space].iter().map(|x| x * x).sum::<f64>().sqrt();
    let corner = site(&scaling.reach);
    let shell = 0.05 * crate::statistics::distance(&corner[..scaling.space], &scaling.centre);
    for _ in 0..1000 * POINTS {
        let here: Vec<f64> =
            scaling.reach.iter().map(|reach| reach * random.random_range(-1.0..1.0)).collect();
        // The points of a box that lie in a thin shell are uniform on the sphere.
        if scaling.is_sphere && (norm(&site(&here)) - 1.0).abs() > shell + 1e-5 {
            continue;
        }
        let mut step = || STEP * scaling.lengthscale * random.sample::<f64, _>(StandardNormal);
        let there: Vec<f64> = here.iter().map(|x| x + step()).collect();
        for mut site in [site(&here), site(&there)] {
            let radius = if scaling.is_sphere { norm(&site) } else { 1.0 };
            site[..scaling.space].iter_mut().for_each(|x| *x /= radius);
            inputs.extend(scaling.inputs(&site));
        }
        if inputs.len() == 2 * POINTS * scaling.len() {
            break;
        }
    }
    let outputs = Predictor::new(network, false).predict(&inputs);
    let pairs =
        outputs.chunks(2 * network.outputs).flat_map(|both| both.iter().zip(&both[network.outputs..]));
    pairs.map(|(a, b)| (f64::from(a - b) / STEP).powi(2)).sum::<f64>() / (outputs.len() / 2).max(1) as f64
}

#[cfg(test)]
mod tests {
    use geomatern_net::{Expansion, Layer};

    use super::*;

    #[test]
    fn only_the_tangential_gradient_counts_on_the_sphere() {
        let layers = vec![Layer { expansion: Expansion::Inputs, features: 3, width: None }];
        let height =
            Network { inputs: 3, outputs: 1, layers, frozen: Vec::new(), weights: vec![0.0, 0.0, 1.0, 0.0] };
        for (is_sphere, expected) in [(false, 1.0), (true, 2.0 / 3.0)] {
            let scaling = Scaling {
                centre: vec![0.0; 3],
                rates: vec![1.0; 3],
                reach: vec![1.0; 3],
                lengthscale: 1.0,
                space: 3,
                is_sphere,
            };
            assert!((roughness(&height, &scaling) / expected - 1.0).abs() < 0.07);
        }
    }
}
