//! The engines `features` and `svgp`.

use geomatern_core::*;
use geomatern_data::*;
use serde_json::json;

use crate::support::*;
use crate::truth::Gaussian;

const LINEAR: [Engine; 2] = [Engine::Features, Engine::Svgp];

fn moments(process: GaussianProcess, sites: &Sites, values: &[f64], targets: &Sites) -> Vec<f64> {
    let predicted = process.fit(sites, values).unwrap().predict(targets).unwrap();
    predicted.iter().flat_map(|at| [at.mean, at.variance]).collect()
}

#[test]
fn features_are_exact_regression_with_their_own_kernel() {
    let (space, mut dice) = (Euclidean::new(2).into(), Dice::new(4));
    let ([sites, targets], values) = ([1100, 9].map(|len| dice.sites(&space, len, 1.0)), dice.normals(1100));
    let kernel = Kernel::from(Matern::new(space).lengthscale(0.8).variance(1.5));
    let features = Features::new(&kernel, 150, 7).unwrap();
    let [psi, at] = [&sites, &targets].map(|sites| features.matrix(sites).unwrap());
    let (among, across) = (&psi * psi.transpose(), &psi * at.transpose());
    let dense = Gaussian::new(sites.len(), |i, j| among[(i, j)] + f64::from(i == j) * 0.09);
    let expected: Vec<_> =
        (0..9).flat_map(|target| dense.condition(&values, 1.5, |row| across[(row, target)])).collect();
    let process =
        GaussianProcess::new(kernel).noise_sd(0.3).mean(0.0).engine(Engine::Features).features(150).seed(7);
    assert_close(&moments(process, &sites, &values, &targets), &expected, 1e-8, "features");
}

#[test]
fn both_converge_to_exact_on_every_space() {
    for space in [Space::from(Euclidean::new(2)), Sphere::new(2).into()] {
        let mut dice = Dice::new(5);
        let [sites, targets] = [200, 15].map(|len| dice.sites(&space, len, 1.0));
        let values: Vec<_> =
            (0..200).map(|row| 3.0 + (2.0 * sites.row(row)[0]).sin() + 0.2 * dice.normal()).collect();
        let process =
            GaussianProcess::new(Matern::new(space.clone()).lengthscale(0.9).variance(1.0)).noise_sd(0.2);
        let exact = moments(process.clone().engine(Engine::Exact), &sites, &values, &targets);
        for (engine, many, most) in [(Engine::Features, 2000, 0.1), (Engine::Svgp, 200, 1e-6)] {
            let miss = |size| {
                rms_difference(
                    &moments(process.clone().engine(engine).features(size), &sites, &values, &targets),
                    &exact,
                )
            };
            let (few, many) = (miss(10), miss(many));
            assert!(many < most && many < few / 4.0, "{engine} on {space:?}: {few}, then {many}");
        }
    }
}

#[test]
fn a_basis_too_small_for_the_field_says_so_in_its_errors() {
    let region = Some("-60/-30/25/45".parse().unwrap());
    let simulation = Simulation { rows: 12_000, region, days: Some(10.0), ..Simulation::default() };
    let (observations, truth) =
        (simulation.observations(&Silent).unwrap(), simulation.truth(&GridRequest::default()).unwrap());
    for engine in LINEAR {
        let map = predict(
            &fit(&observations, engine, json!({ "features": 200 })),
            &truth.grid.points(0..truth.grid.cells()),
        );
        let cells = (0..map.mean.len()).filter(|&cell| truth.layers[0].values[cell].is_finite());
        let at_sea = |column: &[f64]| cells.clone().map(|cell| column[cell]).collect::<Vec<_>>();
        let values = at_sea(&truth.layers[0].values);
        let scores = Scores::new(&values, &at_sea(&map.mean), &at_sea(&map.sd));
        assert!(
            scores.rmse < 0.9 * mean_and_variance(&values).1.sqrt()
                && (0.9..0.99).contains(&scores.coverage95),
            "{engine}: {scores:?}"
        );
    }
}

#[test]
fn a_model_keeps_weights_and_not_rows_and_ignores_the_thread_count() {
    let mut dice = Dice::new(6);
    let (points, targets) = (dice.on_globe(3000), dice.on_globe(300));
    let observations = dice.measure(points);
    for engine in LINEAR {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| fit(&observations, engine, json!({ "features": 60 })))
        };
        let model = on(1);
        let (header, arrays) = model.to_parts();
        assert!(arrays.iter().map(|(_, numbers)| numbers.len()).sum::<usize>() < 2500);
        let header = serde_json::from_str(&serde_json::to_string(&header).unwrap()).unwrap();
        let loaded = Model::from_parts(
            header,
            arrays.into_iter().map(|(name, numbers)| (name.to_owned(), numbers.into())).collect(),
        );
        for other in [loaded.unwrap(), on(3)] {
            assert_same(&predict(&other, &targets), &predict(&model, &targets), 0.0, engine);
        }
    }
}
