//! Simulated altimetry, mapped with default settings and scored against the field that was flown over.

use geomatern_core::*;
use geomatern_data::*;
use serde_json::json;

use crate::support::*;

fn simulation(rows: usize) -> Simulation {
    Simulation { rows, region: "-60/-30/20/45".parse().ok(), days: Some(20.0), ..Simulation::default() }
}

#[test]
fn the_map_is_accurate_and_its_errors_are_honest() {
    let simulation = simulation(20_000);
    let model = fit(&simulation.observations(&Silent).unwrap(), Engine::Auto, json!({}));
    let request = GridRequest { resolution: "0.5".parse().ok(), ..GridRequest::default() };
    let truth = simulation.truth(&request).unwrap();
    let values = &truth.layers[0].values;
    let at_sea: Vec<_> = (0..values.len() as u32).filter(|&cell| values[cell as usize].is_finite()).collect();
    let values: Vec<_> = at_sea.iter().map(|&cell| values[cell as usize]).collect();
    let map = predict(&model, &truth.grid.points(0..truth.grid.cells()).select(&at_sea));

    let (scores, report) = (Scores::new(&values, &map.mean, &map.sd), model.report());
    let spread = mean_and_variance(&values).1.sqrt();
    assert!(scores.rmse < 0.4 * spread, "{scores:?} for a spread of {spread}");
    assert!((0.90..0.99).contains(&scores.coverage95), "{scores:?}");
    assert_close(&[report.noise_sd], &[simulation.noise_sd], 0.002, &report);
}

#[test]
fn validation_never_scores_the_neighbours_on_a_track() {
    let grouped = Simulation { days: Some(5.0), ..simulation(4000) }.observations(&Silent).unwrap();
    let rmse = |observations: &Observations, split| {
        let validation = Validation::new(observations, &Description::default(), &[], split, &Silent).unwrap();
        validation.engines[0].1.scores.rmse
    };
    let [even, odd] = [0, 1].map(|first| grouped.select(&(first..4000).step_by(2).collect::<Vec<_>>()));
    let flattering = rmse(&even, Split::Test(&odd));
    for observations in [Observations { groups: Vec::new(), ..grouped.clone() }, grouped.clone()] {
        let honest = rmse(&observations, Split::Folds(3));
        assert!(honest > 1.2 * flattering, "{honest} against {flattering} for alternate rows");
    }
}
