//! The parameters that drew some data are found again.

use geomatern_core::*;
use geomatern_data::*;
use serde_json::json;

use crate::support::*;
use crate::truth::{Gaussian, matern, stretched};

/// The exact engine gets fewer, for speed.
const ROWS: [(Engine, usize); 2] = [(Engine::Exact, 700), (Engine::Vecchia, 1500)];

/// A draw at some points, with noise of `noise_sd` beyond their stated errors.
fn draw(points: &Points, noise_sd: f64, covariance: impl Fn(usize, usize) -> f64) -> Observations {
    let noise = |row: usize| noise_sd.powi(2) + points.error.as_ref().map_or(0.0, |sd| sd[row].powi(2));
    let gaussian = Gaussian::new(points.len(), |i, j| covariance(i, j) + f64::from(i == j) * noise(i));
    Observations::new("v", points.clone(), gaussian.draw(&Dice::new(5).normals(points.len())))
}

fn step(points: &Points, i: usize, j: usize) -> [f64; 2] {
    [points.x[i] - points.x[j], points.y[i] - points.y[j]]
}

fn gap(points: &Points, i: usize, j: usize) -> f64 {
    stretched(step(points, i, j), 1.0, 1.0, 0.0)
}

/// A field of sd 2 and lengthscale 0.1.
fn field(points: &Points, nu: f64) -> impl Fn(usize, usize) -> f64 {
    move |i, j| 4.0 * matern(nu, gap(points, i, j) / 0.1)
}

fn main_component(report: &Report) -> &Component {
    report.components.iter().max_by(|a, b| a.sd.total_cmp(&b.sd)).unwrap()
}

/// Each estimate must be within its factor of its true value.
#[track_caller]
fn assert_found<const N: usize>(report: &Report, estimates: [(f64, f64, f64); N]) {
    for (estimate, truth, factor) in estimates {
        assert!((estimate / truth).ln().abs() < factor.ln(), "{estimate} should be {truth} in {report}");
    }
}

#[test]
fn sd_lengthscale_smoothness_and_noise() {
    for (engine, rows) in ROWS {
        let points = Dice::new(1).on_plane(rows);
        let report = fit(&draw(&points, 0.5, field(&points, 1.5)), engine, json!({})).report();
        let [found] = &report.components[..] else { panic!("one scale drew the data of {report}") };
        assert_found(&report, [(found.sd, 2.0, 1.3), (found.lengthscale, 0.1, 1.5)]);
        assert_found(&report, [(found.nu.unwrap(), 1.5, 1.5), (report.noise_sd, 0.5, 1.3)]);
        assert!(found.anisotropy.is_none() && report.trend.is_none() && report.notes.is_empty(), "{report}");
    }
}

/// With one kernel, because the default model's two smooth scales can explain a rough one just as well.
#[test]
fn a_smoothness_far_from_its_start() {
    for ((engine, rows), nu) in ROWS.into_iter().flat_map(|size| [(size, 0.5), (size, 2.5)]) {
        let points = Dice::new(1).on_plane(rows);
        let sites =
            Sites::new(2, (0..rows).flat_map(|row| [points.x[row], points.y[row]]).collect()).unwrap();
        let process = GaussianProcess::new(Matern::new(Euclidean::new(2)).nu(Parameter::free(1.2)));
        let fitted =
            process.engine(engine).fit(&sites, &draw(&points, 0.05, field(&points, nu)).values).unwrap();
        let (_, found) =
            fitted.kernel().parameters().into_iter().find(|(role, _)| *role == Role::Smoothness).unwrap();
        assert_close(&[found.value / nu], &[1.0], 0.25, (engine, nu));
    }
}

#[test]
fn lengthscale_and_time_scale_on_the_globe() {
    for (engine, rows) in ROWS {
        let mut dice = Dice::new(2);
        let days = dice.uniform(rows, 0.0, 10.0);
        let points = Points::geographic(dice.uniform(rows, 175.0, 185.0), dice.uniform(rows, -5.0, 5.0))
            .at_times(days.iter().map(|day| day * DAY).collect());
        // So near the equator, degrees are a plane to within 0.4%.
        let km = |i, j| EARTH_RADIUS_KM * gap(&points, i, j).to_radians();
        let covariance =
            |i: usize, j: usize| matern(1.5, (km(i, j) / 200.0).hypot((days[i] - days[j]) / 4.0));
        let report = fit(&draw(&points, 0.1, covariance), engine, json!({ "nu": 1.5 })).report();
        let found = main_component(&report);
        assert_found(&report, [(found.lengthscale, 200.0, 1.25), (found.time_scale.unwrap(), 4.0, 1.25)]);
        assert_eq!((report.length_unit, report.time_unit), (Some("km"), Some("days")));
        assert!(report.track_error.is_none(), "{report}");
    }
}

#[test]
fn anisotropy_and_its_angle() {
    for (engine, rows) in ROWS {
        let points = Dice::new(3).on_plane(rows);
        let covariance = |i, j| matern(1.5, stretched(step(&points, i, j), 0.2, 0.05, 30.0));
        let report = fit(&draw(&points, 0.1, covariance), engine, json!({ "nu": 1.5 })).report();
        let Anisotropy { major, minor, angle, .. } = main_component(&report).anisotropy.unwrap();
        assert_found(&report, [(major, 0.2, 1.3), (minor, 0.05, 1.3), (angle.unwrap(), 30.0, 1.15)]);
    }
}

#[test]
fn group_offsets() {
    for (engine, rows) in ROWS {
        let points = Dice::new(4).on_plane(rows);
        let covariance = |i, j| field(&points, 1.5)(i, j) + f64::from(i % 60 == j % 60) * 0.49;
        let groups = vec![group("pass", (0..rows as u32).map(|row| row % 60).collect())];
        let report =
            fit(&Observations { groups, ..draw(&points, 0.2, covariance) }, engine, json!({})).report();
        assert_found(&report, [(report.group_sd["pass"], 0.7, 1.3), (report.noise_sd, 0.2, 1.3)]);
    }
}

#[test]
fn error_along_tracks() {
    for (engine, rows) in ROWS {
        // Each track crosses the square in 50 steps of a second, and the next starts an hour later.
        let ends = Dice::new(5).uniform(2 * rows, 0.0, 1.0);
        let place = |row: usize| {
            let (track, along) = (row / 50, (row % 50) as f64 / 50.0);
            let across = ends[2 * track] * along + ends[2 * track + 1] * (1.0 - along);
            if track % 2 == 0 { (along, across) } else { (across, along) }
        };
        let (x, y) = (0..rows).map(place).unzip();
        let seconds: Vec<_> = (0..rows).map(|row| (row / 50 * 3600 + row % 50) as f64).collect();
        let points = Points::planar(x, y).at_times(seconds.clone());
        let covariance = |i: usize, j: usize| {
            matern(1.5, gap(&points, i, j) / 0.3) + 0.25 * matern(1.5, (seconds[i] - seconds[j]).abs() / 10.0)
        };
        let settings = json!({ "time_scale": "1000d", "nu": 1.5 });
        let report = fit(&draw(&points, 0.1, covariance), engine, settings).report();
        let TrackError { sd, time_scale } = report.track_error.unwrap();
        assert_found(&report, [(sd, 0.5, 1.3), (time_scale * DAY, 10.0, 1.4), (report.noise_sd, 0.1, 1.15)]);
    }
}

#[test]
fn a_noise_floor_under_stated_errors() {
    for (engine, rows) in ROWS {
        let mut dice = Dice::new(6);
        let points = dice.on_plane(rows).with_errors(dice.uniform(rows, 0.05, 0.8));
        let model = fit(&draw(&points, 0.5, field(&points, 1.5)), engine, json!({ "nu": 1.5 }));
        let (report, at) = (model.report(), predict(&model, &dice.on_plane(1).with_errors(vec![3.0])));
        assert_found(&report, [(report.noise_sd, 0.5, 1.25)]);
        assert_close(&at.sd_obs, &[at.sd[0].hypot(report.noise_sd).hypot(3.0)], 1e-12, engine);
    }
}

#[test]
fn a_linear_trend() {
    for (engine, rows) in ROWS {
        let points = Dice::new(7).on_plane(rows);
        let mut observations = draw(&points, 0.2, |i, j| matern(1.5, gap(&points, i, j) / 0.05));
        for (row, value) in observations.values.iter_mut().enumerate() {
            *value += 100.0 + 12.0 * (points.x[row] - 0.5) - 8.0 * (points.y[row] - 0.5);
        }
        let report = fit(&observations, engine, json!({ "mean": "linear" })).report();
        let slopes = report.trend.clone().unwrap();
        assert_found(&report, [(slopes[0], 12.0, 1.15), (slopes[1], -8.0, 1.2), (report.mean, 100.0, 1.01)]);
    }
}

#[test]
fn two_scales_share_a_given_sd() {
    for (engine, rows) in ROWS {
        let points = Dice::new(8).on_plane(rows);
        let covariance =
            |i, j| matern(1.5, gap(&points, i, j) / 0.03) + 8.0 * matern(1.5, gap(&points, i, j) / 0.4);
        let report = fit(&draw(&points, 0.1, covariance), engine, json!({ "sd": 3, "nu": 1.5 })).report();
        let total: f64 = report.components.iter().map(|component| component.sd.powi(2)).sum();
        let [short, .., long] = &report.components[..] else {
            panic!("two scales drew the data of {report}")
        };
        assert_found(&report, [(short.lengthscale, 0.03, 1.4), (long.lengthscale, 0.4, 2.0)]);
        assert_close(&[total], &[9.0], 1e-9, engine);
    }
}
