//! The engines `drf`, `siren` and `mlp`, on fields that are known.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use geomatern_core::*;
use geomatern_data::*;
use serde_json::{Value, json};

use crate::support::*;

const NETWORKS: [Engine; 3] = [Engine::Drf, Engine::Siren, Engine::Mlp];

/// Settings that train in a moment, and then `more`.
fn small(more: Value) -> Value {
    let mut settings = json!({ "features": 160, "width": 32, "members": 3, "trials": 0, "epochs": 15 });
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    settings
}

fn values(points: &Points, field: impl Fn(f64, f64, f64) -> f64) -> Vec<f64> {
    let day = |row: usize| points.time.as_ref().map_or(0.0, |(_, times)| times[row] / DAY);
    (0..points.len()).map(|row| field(points.x[row], points.y[row], day(row))).collect()
}

/// Observations with noise of 0.1, and other points with the truth at them.
fn known(
    rows: usize,
    place: impl Fn(&mut Dice, usize) -> Points,
    field: impl Fn(f64, f64, f64) -> f64,
) -> (Observations, Points, Vec<f64>) {
    let mut dice = Dice::new(1);
    let [points, targets] = [rows, 1500].map(|len| place(&mut dice, len));
    let noisy = values(&points, &field).iter().map(|value| value + 0.1 * dice.normal()).collect();
    let truth = values(&targets, field);
    (Observations::new("v", points, noisy), targets, truth)
}

fn hills(rows: usize) -> (Observations, Points, Vec<f64>) {
    known(rows, Dice::on_plane, |x, y, _| (9.0 * x).sin() * (7.0 * y).cos())
}

fn miss(
    (observations, targets, truth): &(Observations, Points, Vec<f64>),
    engine: Engine,
    settings: Value,
) -> f64 {
    rms_difference(&predict(&fit(observations, engine, settings), targets).mean, truth)
}

#[test]
fn a_travelling_wave_is_learnt_unless_the_towers_are_added() {
    let place = |dice: &mut Dice, len| dice.on_globe(len).at_times(dice.uniform(len, 0.0, 10.0 * DAY));
    let wave = known(6000, place, |lon, lat, day| {
        lat.to_radians().cos() * (3.0 * lon.to_radians() - 1.3 * day).sin()
    });
    for (engine, design, expected) in [
        (Engine::Drf, json!({}), 0.0..0.06),
        (Engine::Drf, json!({ "first_layer": "gegenbauer" }), 0.0..0.15),
        (Engine::Drf, json!({ "first_layer": "gegenbauer", "towers": "product" }), 0.0..0.06),
        // The wave's own root mean square is 0.58.
        (Engine::Drf, json!({ "first_layer": "gegenbauer", "towers": "sum" }), 0.55..0.75),
        (Engine::Siren, json!({ "epochs": 40 }), 0.0..0.15),
        (Engine::Mlp, json!({ "epochs": 60 }), 0.0..0.25),
    ] {
        let miss = miss(&wave, engine, small(design.clone()));
        assert!(expected.contains(&miss), "{engine} {design}: {miss}");
    }
}

#[test]
fn drf_beats_svgp_and_relu_on_a_field_that_is_not_stationary() {
    // A meandering front, with ripples that quicken towards one corner.
    let field = |x: f64, y: f64, _| {
        (60.0 * (y - 0.6 - 0.1 * (12.0 * x).sin())).tanh() + (12.0 / (0.3 + x.hypot(y))).sin() * 0.6
    };
    let front = known(20_000, Dice::on_plane, field);
    let [drf, svgp, mlp] = [Engine::Drf, Engine::Svgp, Engine::Mlp]
        .map(|engine| miss(&front, engine, json!({ "trials": 0, "members": 2 })));
    assert!(drf < 0.9 * svgp.min(mlp), "drf {drf}, svgp {svgp}, mlp {mlp}");
}

#[test]
fn errors_cover_new_rows_and_grow_away_from_the_data() {
    let (observations, targets, truth) = hills(4000);
    let (mut dice, away) =
        (Dice::new(2), Points::planar(targets.x.iter().map(|x| x + 1.5).collect(), targets.y.clone()));
    let fresh: Vec<_> = truth.iter().map(|value| value + 0.1 * dice.normal()).collect();
    for engine in NETWORKS {
        let model = fit(&observations, engine, small(json!({ "members": 5, "epochs": 30 })));
        let (near, far) = (predict(&model, &targets), predict(&model, &away));
        let coverage = Scores::new(&fresh, &near.mean, &near.sd_obs).coverage95;
        let [near, far] = [near, far].map(|at| rms_difference(&at.sd, &vec![0.0; at.sd.len()]));
        assert!(
            (0.92..0.99).contains(&coverage) && far > 3.0 * near,
            "{engine}: {coverage}, {near} then {far}"
        );
        assert!(model.outputs()[1].long_name.as_ref().unwrap().contains("ensemble"));
    }
}

#[test]
fn errors_hold_off_a_swath_and_long_after_the_data() {
    let field = |x: f64, y: f64, day: f64| (9.0 * x + day).sin() * (7.0 * y).cos();
    let (_, targets, truth) = hills(5);
    let swath =
        |dice: &mut Dice, len| Points::planar(dice.uniform(len, 0.0, 1.0), dice.uniform(len, 0.0, 0.1));
    let days = |dice: &mut Dice, len| dice.on_plane(len).at_times(dice.uniform(len, 0.0, 5.0 * DAY));
    let later = targets.clone().at_times(vec![60.0 * DAY; 1500]);
    let cases = [
        (known(500, swath, field).0, targets, truth),
        (known(1500, days, field).0, later.clone(), values(&later, field)),
    ];
    for (engine, (observations, targets, truth)) in
        NETWORKS.into_iter().flat_map(|engine| cases.iter().map(move |case| (engine, case)))
    {
        let at = predict(&fit(observations, engine, small(json!({ "epochs": 60 }))), targets);
        let coverage = Scores::new(truth, &at.mean, &at.sd).coverage95;
        assert!(coverage > 0.85, "{engine}: {coverage}");
    }
}

#[test]
fn large_offsets_of_few_or_many_groups_stay_out_of_the_map_and_in_its_errors() {
    for count in [8, 30, 50] {
        let (mut observations, targets, truth) = hills(2000);
        let offsets = Dice::new(6).normals(count);
        observations.values.iter_mut().enumerate().for_each(|(row, value)| *value += offsets[row % count]);
        observations.groups.push(group("g", (0..2000).map(|row| row % count as u32).collect()));
        let at = predict(&fit(&observations, Engine::Drf, small(json!({ "epochs": 40 }))), &targets);
        let misses: Vec<_> = at.mean.iter().zip(&truth).map(|(mean, truth)| mean - truth).collect();
        let (scatter, coverage) =
            (mean_and_variance(&misses).1.sqrt(), Scores::new(&truth, &at.mean, &at.sd).coverage95);
        assert!(scatter < 0.15 && coverage > 0.85, "{count} groups: {scatter}, {coverage}");
    }
}

#[test]
fn pure_noise_gives_a_flat_map() {
    let (observations, targets, truth) = known(1000, Dice::on_plane, |_, _, _| 0.0);
    for engine in NETWORKS {
        let at = predict(&fit(&observations, engine, small(json!({ "epochs": 80 }))), &targets);
        assert!(rms_difference(&at.mean, &truth) < 0.015, "{engine}");
    }
}

#[test]
fn bf16_scores_as_f32_does() {
    let hills = hills(4000);
    for engine in NETWORKS {
        let [single, brain] =
            ["f32", "bf16"].map(|precision| miss(&hills, engine, small(json!({ "precision": precision }))));
        assert!(single != brain && (brain / single - 1.0).abs() < 0.15, "{engine}: {single} and {brain}");
    }
}

#[test]
fn the_huber_loss_shrugs_off_spikes() {
    let mut spiked = hills(4000);
    spiked.0.values.iter_mut().step_by(25).for_each(|value| *value += 4.0);
    let [squared, huber] =
        [json!({}), json!({ "huber": 0.1 })].map(|loss| miss(&spiked, Engine::Drf, small(loss)));
    assert!(huber < 0.5 * squared, "{huber} against {squared}");
}

#[test]
fn rows_count_by_their_stated_errors() {
    let mut mixed = hills(4000);
    let (errors, mut dice): (Vec<_>, _) =
        ((0..4000).map(|row| if row % 2 == 0 { 0.0 } else { 2.0 }).collect(), Dice::new(3));
    mixed.0.values.iter_mut().zip(&errors).for_each(|(value, error)| *value += error * dice.normal());
    let blind = miss(&mixed, Engine::Drf, small(json!({})));
    mixed.0.points.error = Some(errors);
    assert!(miss(&mixed, Engine::Drf, small(json!({}))) < 0.5 * blind);
}

#[test]
fn one_ensemble_learns_several_outputs_in_their_own_units() {
    let mut dice = Dice::new(4);
    let [sites, targets] = [3000, 300].map(|len| Sites::new(2, dice.uniform(2 * len, 0.0, 1.0)).unwrap());
    /// A unit, and a function.
    type Field = (f64, fn(&[f64]) -> f64);
    let fields: [Field; 2] = [(1.0, |at| (6.0 * at[0]).sin() * at[1]), (1e3, |at| 5.0 + (5.0 * at[1]).cos())];
    let at = |sites: &Sites, (unit, field): Field| -> Vec<_> {
        sites.numbers().chunks(2).map(|site| unit * field(site)).collect()
    };
    let network =
        NetworkOptions { width: Some(32), members: Some(2), trials: Some(0), ..NetworkOptions::default() };
    let process = GaussianProcess::new(Matern::new(Euclidean::new(2)))
        .engine(Engine::Drf)
        .features(100)
        .network(network);
    let fitted =
        process.fit_several(&sites, &[&at(&sites, fields[0]), &at(&sites, fields[1])], &Silent).unwrap();
    for (fitted, field) in fitted.iter().zip(fields) {
        let means: Vec<_> = fitted.predict(&targets).unwrap().iter().map(|at| at.mean).collect();
        assert!(rms_difference(&means, &at(&targets, field)) < 0.02 * field.0);
    }
}

#[test]
fn the_search_moves_only_what_is_not_given_and_the_regulariser_smooths() {
    let (observations, targets, _) = hills(1500);
    let search = |more: Value| {
        let mut settings = small(more);
        settings["trials"] = json!(9);
        fit(&observations, Engine::Drf, settings)
    };
    let held =
        search(json!({ "lengthscale": 0.01, "noise_sd": 0.1 })).report().ensemble.unwrap().summary.tuning;
    assert!([held.lengthscale, held.time_scale, held.noise] == [1.0; 3] && held.amplitude != 1.0, "{held:?}");
    let nearby = Points::planar(targets.x.iter().map(|x| x + 0.01).collect(), targets.y.clone());
    let [plain, smooth] = [json!({}), json!({ "regulariser": 0.99 })]
        .map(search)
        .map(|model| rms_difference(&predict(&model, &targets).mean, &predict(&model, &nearby).mean));
    assert!(smooth < plain, "{smooth} against {plain}");
}

/// Stops after some steps of training, keeps a checkpoint, and may stand in for other machines.
#[derive(Default)]
struct Host {
    steps_left: AtomicI64,
    saved: Mutex<Option<Vec<u8>>>,
    is_remote: bool,
}

impl Progress for Host {
    fn begin(&self, _: &str, _: u64) {}

    fn advance(&self, steps: u64) -> Result<()> {
        let is_over = steps == 1 && self.steps_left.fetch_sub(1, SeqCst) < 0;
        if is_over { Err(Error::new(ErrorKind::Interrupted, "stop")) } else { Ok(()) }
    }

    fn checkpoint(&self) -> Option<&dyn Checkpoint> {
        Some(self)
    }

    fn workers(&self) -> Option<&dyn Workers> {
        self.is_remote.then_some(self)
    }
}

impl Checkpoint for Host {
    fn load(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.saved.lock().unwrap().clone())
    }

    fn save(&self, state: &[u8]) -> Result<()> {
        *self.saved.lock().unwrap() = Some(state.to_vec());
        Ok(())
    }
}

impl Workers for Host {
    fn run(&self, shared: &[u8], jobs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        jobs.iter().map(|job| run_job(shared, job)).collect()
    }
}

#[test]
fn a_seed_gives_one_model_however_it_is_stopped_shared_out_or_stored() {
    let (observations, targets, _) = hills(600);
    let description = describe(Engine::Drf, small(json!({ "trials": 7, "epochs": 8 })));
    let run = |description: &Description, host: &Host, steps| {
        host.steps_left.store(steps, SeqCst);
        Model::fit(&observations, description, host).map(|model| predict(&model, &targets))
    };
    let model = Model::fit(&observations, &description, &Silent).unwrap();
    let expected = predict(&model, &targets);

    let (header, arrays) = model.to_parts();
    let arrays = arrays.into_iter().map(|(name, numbers)| (name.to_owned(), numbers.into_owned())).collect();
    assert!(
        predict(
            &Model::from_parts(serde_json::from_value(json!(header)).unwrap(), arrays).unwrap(),
            &targets
        ) == expected
    );
    assert!(run(&description, &Host { is_remote: true, ..Host::default() }, i64::MAX).unwrap() == expected);

    let (host, mut stops) = (Host::default(), 0..20);
    let resumed = stops.find_map(|_| run(&description, &host, 23).ok());
    assert!(stops.start > 4 && resumed.unwrap() == expected);

    // The last checkpoint is still there, and is no use to another job or once it is damaged.
    let other = Description { seed: 1, ..description.clone() };
    let fresh = run(&other, &Host::default(), i64::MAX).unwrap();
    assert!(fresh != expected && run(&other, &host, i64::MAX).unwrap() == fresh);
    host.saved.lock().unwrap().as_mut().unwrap()[5000] ^= 0x40;
    assert!(run(&description, &host, i64::MAX).unwrap() == expected);
}

#[test]
fn a_handful_of_rows_gives_finite_errors_and_a_note() {
    let given = json!({ "lengthscale": 0.3, "sd": 1.0, "noise_sd": 0.1, "mean": 0 });
    for (engine, (rows, settings)) in NETWORKS
        .into_iter()
        .flat_map(|engine| [(engine, (1, given.clone())), (engine, (10, json!({ "trials": 3 })))])
    {
        let (observations, targets, _) = hills(rows);
        let model = fit(&observations, engine, small(settings));
        let at = predict(&model, &targets);
        assert!(
            at.mean.iter().zip(&at.sd).all(|(mean, sd)| mean.abs() < 10.0 && (0.03..100.0).contains(sd)),
            "{engine} on {rows}"
        );
        assert!(model.report().notes.iter().any(|note| note.contains("few rows")));
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let (observations, ..) = hills(50);
    for (settings, phrase) in [
        (json!({ "members": 0 }), "--members"),
        (json!({ "batch": 0 }), "--batch"),
        (json!({ "huber": -1.0 }), "huber"),
        (json!({ "regulariser": 1.0 }), "regulariser"),
        (json!({ "first_layer": "gegenbauer" }), "sphere"),
        (json!({ "features": 10_000, "width": 4096 }), "limit"),
    ] {
        let refusal = Model::fit(&observations, &describe(Engine::Drf, settings), &Silent).err().unwrap();
        assert!(refusal.to_string().contains(phrase), "{refusal}");
    }
}
