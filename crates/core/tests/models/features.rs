//! Each feature map converges to its kernel.

use geomatern_core::*;

use crate::kernels::forms;
use crate::support::*;

/// The largest error of ψψᵀ, as a share of the variance.
fn miss(features: &Features, kernel: &Kernel, sites: &Sites) -> f64 {
    let psi = features.matrix(sites).unwrap();
    (&psi * psi.transpose() - kernel.matrix(sites, sites).unwrap()).norm_max() / kernel.variance()
}

#[test]
fn every_form_converges_on_every_space() {
    let spaces = [Euclidean::new(1).into(), Euclidean::new(3).into(), Sphere::new(2).into()];
    for (space, lengthscale) in spaces.iter().flat_map(|space: &Space| [(space, 0.03), (space, 0.6)]) {
        let sites = Dice::new(1).sites(space, 11, lengthscale);
        for (name, kernel) in forms(space, 1.2, lengthscale) {
            let Ok(few) = Features::new(&kernel, 40, 1) else {
                assert!(["offsets", "nested"].contains(&name), "{name} has no features");
                continue;
            };
            let [few, many] =
                [few, Features::new(&kernel, 40_000, 1).unwrap()].map(|map| miss(&map, &kernel, &sites));
            // Gegenbauer features of a rough kernel have heavy tails.
            let most = if name.contains("1/2") || name == "sum" { 0.1 } else { 0.04 };
            assert!(many < most && many < few, "{name} on {space:?} at {lengthscale}: {few}, then {many}");
        }
    }
}

#[test]
fn fourier_features_are_isotropic_and_exact_on_the_diagonal() {
    // Independent Student-t coordinates would give 0.256 along this diagonal.
    let kernel = Kernel::from(Matern::new(Euclidean::new(128)).variance(2.0));
    let sites = Sites::from_rows(&[[0.0; 128], [128.0_f64.sqrt().recip(); 128]]).unwrap();
    let psi = Features::fourier(&kernel, 40_000, 0).unwrap().matrix(&sites).unwrap();
    let gram = &psi * psi.transpose();
    assert_close(&[gram[(0, 0)], gram[(1, 1)]], &[2.0; 2], 1e-10, "diagonal");
    assert_close(&[gram[(0, 1)] / 2.0], &[0.483], 0.015, "correlation");
}

#[test]
fn gegenbauer_features_reach_short_lengthscales_in_any_dimension() {
    for (dim, lengthscale) in [(1, 0.3), (2, 0.1), (2, 1.0), (3, 0.8)] {
        let space = Sphere::new(dim).into();
        let (sites, kernel) = (
            Dice::new(3).sites(&space, 6, lengthscale),
            Matern::new(space).nu(2.5).lengthscale(lengthscale).into(),
        );
        let features = Features::gegenbauer(&kernel, 100_000, 2).unwrap();
        assert!(features.lost_variance() <= 1e-3);
        assert!(miss(&features, &kernel, &sites) < 0.04, "S{dim} at {lengthscale}");
    }
}

#[test]
fn harmonic_features_miss_only_the_variance_that_they_report() {
    let places = [(0.0, 90.0), (10.0, -90.0), (179.9, 5.0), (-179.9, 6.0), (40.0, 50.0), (45.0, 40.0)];
    let sites = Sites::from_rows(&places.map(|(lon, lat)| Sphere::site(lon, lat))).unwrap();
    for (nu, degree) in [(0.1, 20), (0.5, 300), (1.5, 0), (1.5, 40), (f64::INFINITY, 30)] {
        let matern = Matern::new(Sphere::new(2).radius(10.0)).nu(nu).lengthscale(4.0).variance(3.0);
        let features = Features::harmonic(&matern, degree).unwrap();
        assert_eq!(features.count(), (degree + 1).pow(2));
        assert_close(
            &[miss(&features, &matern.into(), &sites)],
            &[features.lost_variance() / 3.0],
            1e-6,
            (nu, degree),
        );
    }
}

#[test]
fn impossible_maps_are_refused() {
    let flat = Matern::new(Euclidean::new(2));
    assert!(Features::new(&flat.clone().into(), 0, 0).is_err());
    assert!(Features::new(&flat.clone().nu(-1.0).into(), 10, 0).is_err());
    assert!(Features::gegenbauer(&flat.clone().into(), 10, 0).is_err());
    assert!(Features::harmonic(&Matern::new(Sphere::new(3)), 5).is_err());
    assert!(
        Features::new(&flat.into(), 10, 0).unwrap().matrix(&Sites::from_rows(&[[1.0]]).unwrap()).is_err()
    );
}
