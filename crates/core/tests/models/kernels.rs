//! What must hold of every form of kernel.

use geomatern_core::*;
use geomatern_data::EARTH_RADIUS_KM;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;
use crate::truth::{Gaussian, matern, stretched};

/// Every form on `space`, for [sites](Dice::sites) that end in a time and a group.
pub fn forms(space: &Space, nu: f64, lengthscale: f64) -> Vec<(&'static str, Kernel)> {
    let (free, time) = (Parameter::free, space.coordinates());
    let base = || Matern::new(space.clone()).variance(free(1.7)).lengthscale(free(lengthscale));
    let in_time = || Matern::new(Euclidean::new(1)).from_column(time).lengthscale(free(2.0));
    let offset = || Kernel::Offset { column: time + 1, variance: free(0.3) };
    let mut forms = vec![
        ("nu 1/2", base().nu(0.5).into()),
        ("nu 3/2", base().nu(1.5).into()),
        ("nu 5/2", base().nu(2.5).into()),
        ("infinite nu", base().nu(f64::INFINITY).into()),
        ("tabulated nu", base().nu(nu).into()),
        ("fitted nu", base().nu(free(nu)).into()),
        ("given variance", base().variance(2.0).into()),
        ("sum", base().nu(0.5) + base().lengthscale(free(4.0 * lengthscale))),
        ("product", base().nu(free(nu)) * in_time()),
        ("offsets", base() + offset()),
        ("nested", (base() + offset()) * in_time() + base().nu(0.5)),
    ];
    if let Space::Euclidean(_) = space {
        let turned = |matern: Matern| {
            let mut kernel = Kernel::from(matern.anisotropic());
            let roles = kernel.parameters();
            for (at, (parameter, (role, _))) in kernel.parameters_mut().into_iter().zip(roles).enumerate() {
                parameter.value += if role == Role::Stretch { 0.6 * (at as f64).sin() } else { 0.0 };
            }
            kernel
        };
        forms.extend([
            ("time scale", base().nu(0.5).time_scale(free(2.0)).into()),
            ("not yet stretched", base().anisotropic().into()),
            ("anisotropic", turned(base())),
            ("anisotropic in time", turned(base().nu(free(nu)).time_scale(free(2.0)))),
        ]);
    }
    forms
}

fn check_every_form(space: Space, nu: f64, lengthscale: f64, seed: u64) {
    // Neither is a whole number of SIMD lanes.
    let (len, others, mut dice) = (27, 5, Dice::new(seed));
    let spread = lengthscale / (space.coordinates() as f64).sqrt();
    let [a, b] = [len, others].map(|len| dice.sites(&space, len, spread));
    let normals = dice.normals(len * len);
    for (name, kernel) in forms(&space, nu, lengthscale) {
        let (matrix, variance) = (kernel.matrix(&a, &a).unwrap(), kernel.variance());
        for (i, j) in (0..len).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let mirrored = if i == j { variance } else { matrix[(j, i)] };
            assert_close(&[matrix[(i, j)]], &[mirrored], 1e-12 * variance, (name, i, j));
        }
        Gaussian::new(len, |i, j| matrix[(i, j)] + f64::from(i == j) * 1e-9 * variance);

        // With `a` on both sides, some pairs are at no distance.
        for b in [&a, &b] {
            let weights = Matrix::from_fn(len, b.len(), |i, j| normals[i * len + j]);
            let weighted_sum = |kernel: Kernel| {
                let matrix = kernel.matrix(&a, b).unwrap();
                (0..len * b.len()).map(|at| (at % len, at / len)).map(|at| weights[at] * matrix[at]).sum()
            };
            assert_gradient(&kernel.gradient(&a, b, &weights).unwrap(), &kernel, weighted_sum, name);
        }
    }
}

fn between(kernel: impl Into<Kernel>, a: &[f64], b: &[f64]) -> f64 {
    let [a, b] = [a, b].map(|site| Sites::new(site.len(), site.to_vec()).unwrap());
    kernel.into().matrix(&a, &b).unwrap()[(0, 0)]
}

fn globe(dim: usize) -> Space {
    Sphere::new(dim).radius(EARTH_RADIUS_KM).into()
}

#[test]
fn spheres_are_sound_from_a_kilometre_to_beyond_the_globe() {
    for dim in [1, 2, 3, 6] {
        [1.0, 100.0, 5000.0, 50_000.0].into_iter().for_each(|km| check_every_form(globe(dim), 1.1, km, 0));
    }
}

#[test]
fn a_short_scale_on_the_globe_is_nearly_flat() {
    for (km, tolerance) in [(1.0, 1e-6), (100.0, 1e-4)] {
        let away = Sphere::site(0.0, (3.0 * km / EARTH_RADIUS_KM).to_degrees());
        let correlation = between(Matern::new(globe(2)).lengthscale(km), &Sphere::site(0.0, 0.0), &away);
        assert_close(&[correlation], &[matern(1.5, 3.0)], tolerance, km);
    }
}

fn closed_form_nu() -> impl Strategy<Value = f64> {
    prop::sample::select(vec![0.5, 1.5, 2.5, f64::INFINITY])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        max_shrink_iters: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn flat_kernels_are_sound(dim in 1..6_usize, ln_nu in -1.5..3.0_f64, ln_scale in -9.0..9.0_f64, seed: u64) {
        check_every_form(Euclidean::new(dim).into(), ln_nu.exp(), ln_scale.exp(), seed);
    }

    #[test]
    fn spherical_kernels_are_sound(dim in 1..5_usize, ln_nu in -1.5..3.0_f64, ln_km in 0.0..11.0_f64, seed: u64) {
        check_every_form(globe(dim), ln_nu.exp(), ln_km.exp(), seed);
    }

    #[test]
    fn principal_axes_and_time_make_one_distance(
        nu in closed_form_nu(),
        [major, minor, time_scale] in [0.3..4.0, 0.3..4.0, 0.3..4.0_f64],
        [dx, dy, dt] in [-1.0..1.0, -1.0..1.0, -1.0..1.0_f64],
        degrees in -180.0..180.0_f64,
    ) {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let kernel = Matern::new(Euclidean::new(2)).nu(nu).time_scale(time_scale);
        let kernel = kernel.principal_axes(&[(major, &[cos, sin]), (minor, &[-2.0 * sin, 2.0 * cos])]).unwrap();
        let expected = matern(nu, stretched([dx, dy], major, minor, degrees).hypot(dt / time_scale));
        assert_close(&[between(kernel, &[5.0, 6.0, 7.0], &[5.0 + dx, 6.0 + dy, 7.0 + dt])], &[expected], 1e-11, nu);
    }

    #[test]
    fn kernels_add_and_multiply(nu in closed_form_nu(), dx in -3.0..3.0_f64, dt in -3.0..3.0_f64, is_together: bool) {
        let line = || Matern::new(Euclidean::new(1)).nu(nu);
        let offset = Kernel::Offset { column: 2, variance: 0.3.into() };
        let kernel = (line().variance(2.0) + offset) * line().from_column(1).lengthscale(4.0);
        let expected = (2.0 * matern(nu, dx.abs()) + 0.3 * f64::from(is_together)) * matern(nu, dt.abs() / 4.0);
        assert_close(&[between(kernel, &[0.0, 0.0, 1.0], &[dx, dt, f64::from(is_together)])], &[expected], 1e-12, nu);
    }

    /// The circle's kernel is the line's, summed over every way round.
    #[test]
    fn the_circle_wraps_the_line(nu in closed_form_nu(), lengthscale in 0.05..20.0_f64, angle in 0.0..3.1_f64) {
        let path = |turns: i32, angle: f64| (angle + f64::from(turns) * std::f64::consts::TAU).abs();
        let wrapped = |angle| (-200..=200).map(|turns| matern(nu, path(turns, angle) / lengthscale)).sum::<f64>();
        let kernel = Matern::new(Sphere::new(1)).nu(nu).lengthscale(lengthscale);
        let got = between(kernel, &[1.0, 0.0], &[angle.cos(), angle.sin()]);
        assert_close(&[got], &[wrapped(angle) / wrapped(0.0)], 1e-8, nu);
    }
}
