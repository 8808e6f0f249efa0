//! Files as their producers write them, from the folder that `GEOMATERN_DATA` names, if it is set.

use std::path::PathBuf;

use geomatern_data::time::parse_instant;
use geomatern_data::{Observations, Silent, range};
use geomatern_io::read_observations;
use serde_json::Value;

use crate::options;

fn folder(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("GEOMATERN_DATA")?).join(name))
}

#[track_caller]
fn assert_range(file: &str, values: &[f64], low: &Value, high: &Value) -> f64 {
    let (found, (low, high)) =
        (range(values.iter().copied()), (low.as_f64().unwrap(), high.as_f64().unwrap()));
    let tolerance = 1e-6 * low.abs().max(high.abs());
    assert!((found.0 - low).abs() <= tolerance && (found.1 - high).abs() <= tolerance, "{file}: {found:?}");
    tolerance
}

fn assert_figures(file: &str, read: &Observations, expected: &Value) {
    assert_eq!(expected["count"], read.len(), "{file}: {:?}", read.dropped);
    let tolerance = assert_range(file, &read.values, &expected["min"], &expected["max"]);
    let mean = read.values.iter().sum::<f64>() / read.len() as f64;
    assert!((mean - expected["mean"].as_f64().unwrap()).abs() <= tolerance, "{file}: {mean}");
}

#[test]
fn every_format_gives_the_figures_of_xarray() {
    let Some(folder) = folder("formats") else { return };
    let all: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (file, expected) in all.as_object().unwrap() {
        let value = format!("--value {}", expected["variable"].as_str().unwrap());
        let load = |chosen: &str| read_observations(&[folder.join(file)], &options(chosen), &Silent).unwrap();
        let read = load(&value);
        assert_figures(file, &read, expected);
        assert_eq!(read.variable.units.as_deref(), expected["units"].as_str(), "{file}");
        let found = [&read.selection.lon, &read.selection.lat, &read.selection.time].map(Option::as_deref);
        assert_eq!(found, ["lon", "lat", "time"].map(|role| expected[role].as_str()), "{file}");
        assert_range(file, &read.points.x, &expected["lon_range"][0], &expected["lon_range"][1]);
        assert_range(file, &read.points.y, &expected["lat_range"][0], &expected["lat_range"][1]);
        if let Some((_, times)) = &read.points.time {
            let (first, last) = range(times.iter().copied());
            let end = |end: usize| parse_instant(expected["time_range"][end].as_str().unwrap()).unwrap();
            let late = (first - end(0), last - end(1));
            if file.contains("AMSR2") {
                // xarray leaves out the delay of each pixel, which is less than an orbit.
                assert!(0.0 <= late.0 && late.0 + 60.0 < late.1 && late.1 < 6000.0, "{late:?}");
            } else {
                assert!(late.0.abs() < 2e-3 && late.1.abs() < 2e-3, "{file}: {late:?}");
            }
        }
        let quality = &expected["quality"];
        if let Some(flag) = quality["flag"].as_str() {
            assert_figures(file, &load(&format!("{value} --keep {flag}=={}", quality["keep"][0])), quality);
        }
    }
}

#[test]
fn a_cycle_of_jason_3_has_its_good_rows_and_passes() {
    let Some(folder) = folder("altimetry_jason3_2022") else { return };
    let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let chosen = options("--value ssh --keep nasa_flag==0 --group pass");
    let read = read_observations(&paths, &chosen, &Silent).unwrap();
    assert_eq!((read.len(), read.dropped["keep nasa_flag==0"]), (564_775, 4_129));
    assert_eq!(read.groups[0].labels.len(), 254);
}
