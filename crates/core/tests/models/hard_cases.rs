//! Poles, repeats, extreme errors and scarce data: inputs that break kriging tools.

use geomatern_core::*;
use geomatern_data::*;
use serde_json::{Value, json};

use crate::support::*;
use crate::truth::{Gaussian, matern};

/// Settings that leave nothing to fit, with a prior mean of zero.
fn given(lengthscale: &str, sd: f64, noise_sd: f64) -> Value {
    json!({ "lengthscale": lengthscale, "sd": sd, "noise_sd": noise_sd, "nu": 1.5, "mean": 0 })
}

fn places(places: &[(f64, f64)]) -> Points {
    let (lon, lat) = places.iter().copied().unzip();
    Points::geographic(lon, lat)
}

#[track_caller]
fn refusal(observations: &Observations, engine: Engine, settings: Value) -> String {
    Model::fit(observations, &describe(engine, settings), &Silent)
        .map(|model| model.report())
        .unwrap_err()
        .to_string()
}

#[test]
fn there_is_no_seam_at_the_dateline_or_the_pole() {
    let observations = Observations::new("v", places(&[(179.9, 80.0), (0.0, 89.9)]), vec![1.0, -1.0]);
    let targets = places(&[(179.7, 80.0), (-179.9, 80.0), (0.0, 90.0), (123.0, 90.0), (180.0, 89.9)]);
    for engine in ENGINES {
        let mean = predict(&fit(&observations, engine, given("200km", 1.0, 0.01)), &targets).mean;
        assert_close(&mean, &[1.0, 1.0, -1.0, -1.0, -1.0], 0.02, engine);
        assert_close(&[mean[0], mean[2]], &[mean[1], mean[3]], 1e-6, engine);
    }
}

#[test]
fn two_names_for_one_place_are_repeats() {
    for pair in [[(0.0, 90.0), (90.0, 90.0)], [(-180.0, 0.0), (180.0, 0.0)], [(20.1, 5.0), (380.1, 5.0)]] {
        let observations = Observations::new("v", places(&pair), vec![1.0, 2.0]);
        for engine in ENGINES {
            let model = fit(&observations, engine, given("100km", 1.0, 1.0));
            let at = predict(&model, &places(&pair[..1]));
            assert_close(&[at.mean[0], at.sd[0].powi(2)], &[1.0, 1.0 / 3.0], 1e-9, (engine, pair));
            assert_eq!(model.report().sites, 1);

            let message = refusal(&observations, engine, given("100km", 1.0, 0.0));
            assert!(message.contains("row 0") && message.contains("row 1"), "{message}");
        }
    }
}

#[test]
fn repeats_do_not_crowd_out_other_neighbours() {
    let x = [vec![0.0_f64; 50], vec![0.3, 0.5, -0.4, 0.9]].concat();
    let values = Dice::new(1).normals(x.len());
    let noisy = Gaussian::new(x.len(), |i, j| matern(1.5, (x[i] - x[j]).abs()) + f64::from(i == j) * 0.04);
    let expected = noisy.condition(&values, 1.0, |row| matern(1.5, (x[row] - 0.1).abs()));
    let observations = Observations::new("v", Points::planar(x.clone(), vec![0.0; x.len()]), values);
    for engine in ENGINES {
        let description = Description { neighbours: Some(5), ..describe(engine, given("1", 1.0, 0.2)) };
        let model = Model::fit(&observations, &description, &Silent).unwrap();
        let at = predict(&model, &Points::planar(vec![0.1], vec![0.0]));
        assert_close(&[at.mean[0], at.sd[0].powi(2)], &expected, 1e-9, engine);
    }
}

#[test]
fn repeats_combine_by_precision() {
    let points = places(&[(10.0, 50.0); 2]).with_errors(vec![0.1, 1.0]);
    for engine in ENGINES {
        let observations = Observations::new("v", points.clone(), vec![0.0, 1.0]);
        let model = fit(&observations, engine, json!({ "lengthscale": "100km", "sd": 1000 }));
        assert_close(&predict(&model, &points).mean, &[1.0 / 101.0; 2], 1e-6, engine);
    }
}

#[test]
fn a_hundred_repeats_narrow_the_field_but_not_the_next_observation() {
    let observations = Observations::new("v", places(&[(10.0, 50.0); 100]), Dice::new(2).normals(100));
    for engine in ENGINES {
        for (noise_sd, tolerance) in [(Some(1.0), 0.01), (None, 0.2)] {
            let model =
                fit(&observations, engine, json!({ "lengthscale": "100km", "sd": 10, "noise_sd": noise_sd }));
            let at = predict(&model, &places(&[(10.0, 50.0)]));
            assert_close(&[10.0 * at.sd[0], at.sd_obs[0]], &[1.0; 2], tolerance, (engine, noise_sd));
        }
    }
}

#[test]
fn error_variances_over_eight_decades_match_a_dense_solve() {
    let (rows, mut dice) = (60, Dice::new(3));
    let errors: Vec<_> = (0..rows).map(|row| 1e-4_f64.powf(row as f64 / (rows - 1) as f64)).collect();
    // The targets are the rows themselves, and as many other points.
    let (targets, values) = (dice.on_plane(2 * rows), dice.normals(rows));
    let Points { x, y, .. } = &targets;
    let covariance = |i: usize, j: usize| matern(1.5, (x[i] - x[j]).hypot(y[i] - y[j]) / 0.5);
    let noisy = Gaussian::new(rows, |i, j| covariance(i, j) + f64::from(i == j) * errors[i].powi(2));
    let dense = |target| noisy.condition(&values, 1.0, |row| covariance(row, target));
    let (mean, sd): (Vec<_>, Vec<_>) =
        (0..2 * rows).map(dense).map(|[mean, variance]| (mean, variance.sqrt())).unzip();

    let points = Points::planar(x[..rows].to_vec(), y[..rows].to_vec()).with_errors(errors);
    let observations = Observations::new("v", points, values);
    for engine in ENGINES {
        let description = Description { neighbours: Some(rows), ..describe(engine, given("0.5", 1.0, 0.0)) };
        let at = predict(&Model::fit(&observations, &description, &Silent).unwrap(), &targets);
        assert_close(&at.mean, &mean, 1e-8, engine);
        assert_close(&at.sd, &sd, 1e-8, engine);
        assert!(at.sd.iter().all(|sd| (0.0..=1.0).contains(sd)));
    }
}

#[test]
fn no_more_than_two_rows_need_given_parameters() {
    let far_apart = [(0.0, 0.0), (90.0, 0.0)];
    for (rows, engine) in (0..=2).flat_map(|rows| ENGINES.map(|engine| (rows, engine))) {
        let observations = Observations::new("v", places(&far_apart[..rows]), vec![2.0; rows]);
        let at = predict(&fit(&observations, engine, given("100km", 1.0, 1.0)), &places(&far_apart));
        let [mean, variance] =
            [[1.0, 0.0], [0.5, 1.0]].map(|options| [0, 1].map(|row| options[usize::from(row >= rows)]));
        assert_close(&at.mean, &mean, 1e-9, (rows, engine));
        assert_close(&at.sd, &variance.map(f64::sqrt), 1e-9, (rows, engine));

        let message = refusal(&observations, engine, json!({}));
        assert!(message.contains("too little data"), "{message}");
    }
}

#[test]
fn constant_values_need_given_parameters() {
    let observations = Observations::new("v", Dice::new(4).on_plane(100), vec![0.1; 100]);
    for engine in ENGINES {
        let model = fit(&observations, engine, json!({ "lengthscale": 0.2, "sd": 1, "noise_sd": 0.1 }));
        assert_close(&predict(&model, &Dice::new(5).on_plane(9)).mean, &[0.1; 9], 1e-9, engine);

        let message = refusal(&observations, engine, json!({}));
        assert!(message.contains("no spatial structure"), "{message}");
    }
}

#[test]
fn pure_noise_is_said_to_have_no_structure() {
    for (seed, engine) in (0..4).flat_map(|seed| ENGINES.map(|engine| (seed, engine))) {
        let mut dice = Dice::new(seed);
        let model = fit(&Observations::new("v", dice.on_plane(300), dice.normals(300)), engine, json!({}));
        let (report, at) = (model.report(), predict(&model, &dice.on_plane(200)));
        assert!(report.notes.iter().any(|note| note.contains("no spatial structure")), "{report}");
        assert!(rms_difference(&at.mean, &[0.0; 200]) < 0.25, "{report}");
        assert_close(&at.sd_obs, &[1.0; 200], 0.15, &report);
    }
}

#[test]
fn a_lengthscale_of_100_km_leaves_a_correlation_of_0_034_at_300_km() {
    let observations = Observations::new("v", places(&[(40.0, 60.0)]), vec![1.0]);
    let target = places(&[(40.0, 60.0 + (300.0 / EARTH_RADIUS_KM).to_degrees())]);
    for engine in ENGINES {
        let at = predict(&fit(&observations, engine, given("100km", 1.0, 0.0)), &target);
        assert_close(&at.mean, &[0.034], 5e-4, engine);
    }
}
