//! Grids on the globe and the plane, whichever way the coordinates are written.

use geomatern::land;

use crate::support::*;

/// `stations.csv` under another header, with its coordinates converted.
fn rewritten(folder: &Folder, header: &str, convert: impl Fn(f64, f64) -> (f64, f64)) -> String {
    let [lon, lat, values] = ["lon", "lat", "v"].map(|name| folder.column("stations.csv", name));
    let line = |row: usize| {
        let (x, y) = convert(lon[row], lat[row]);
        format!("{x:.4},{y:.4},{}\n", values[row])
    };
    format!("{header}\n{}", (0..values.len()).map(line).collect::<String>())
}

#[test]
fn every_turn_of_the_longitudes_gives_the_same_map() {
    let folder = Folder::new();
    for options in ["--engine exact", "--engine vecchia", "--space plane"] {
        let maps = [0.0, -180.0, 180.0, -900.0].map(|west: f64| {
            let turn = |lon: f64, lat| ((lon - west).rem_euclid(360.0) + west, lat);
            folder.write("turned.csv", rewritten(&folder, "lon,lat,v", turn));
            folder.run(&format!("map turned.csv {options} --resolution 3 -o map.csv"));
            folder.text("map.csv")
        });
        assert!(maps.iter().all(|map| *map == maps[0]), "{options}");
    }
}

#[test]
fn a_region_may_cross_the_dateline() {
    let folder = Folder::new();
    folder.run("fit stations.csv -o model.gm");
    let means = ["170/-170", "170/190", "-190/-170"].map(|span| {
        folder.run(&format!("predict model.gm --region {span}/5/5 --resolution 5 --mask none -o map.csv"));
        let lon: Vec<_> = folder.column("map.csv", "lon").iter().map(|lon| lon.rem_euclid(360.0)).collect();
        assert_eq!(lon, [170.0, 175.0, 180.0, 185.0, 190.0]);
        folder.column("map.csv", "v_mean")
    });
    assert!(means.iter().all(|mean| *mean == means[0]));
    let truth = [34.0, 35.0, 36.0, 37.0, 38.0].map(|phase: f64| phase.sin() * 1.25_f64.cos());
    assert_close(&means[0], &truth, 0.15);
}

#[test]
fn the_pole_row_holds_one_value() {
    let folder = Folder::new();
    folder.write("polar.csv", "lon,lat,v\n179.9,80,1\n0,89.9,-1\n");
    for engine in ["exact", "vecchia"] {
        let grid = "--region -180/180/80/90 --resolution 5";
        folder.run(&format!("map polar.csv {GIVEN} --engine {engine} {grid} -o map.nc"));
        let map = folder.map("map.nc");
        assert_eq!((map.grid.x.len(), &map.grid.y[..]), (72, &[80.0, 85.0, 90.0][..]));
        for pole in map.layers.iter().map(|layer| &layer.values[2 * 72..]) {
            assert_close(pole, &[pole[0]; 72], 0.0);
        }
        assert_close(&map.layer("v_mean").unwrap().values[2 * 72..], &[-1.0; 72], 0.03);
    }
}

#[test]
fn metres_and_kilometres_give_the_same_map() {
    let folder = Folder::new();
    folder.write("km.csv", rewritten(&folder, "x (km),y (km),v", |x, y| (x, y)));
    folder.write("m.csv", rewritten(&folder, "x (m),y (m),v", |x, y| (1000.0 * x, 1000.0 * y)));
    let [km, m] = ["km", "m"].map(|unit| {
        let report = folder.json(&format!("map {unit}.csv --resolution 3km -o map.csv"));
        let lengthscale = report["components"][0]["lengthscale"].as_f64().unwrap();
        [folder.column("map.csv", "v_mean"), folder.column("map.csv", "v_sd"), vec![lengthscale]].concat()
    });
    assert_close(&km, &m, 1e-6);
}

#[test]
fn a_map_that_is_all_masked_says_so() {
    let (_, notes) = Folder::new().run("map stations.csv --region 130/140/-28/-22 -o map.nc");
    assert!(notes.contains("--mask none"), "{notes}");
}

#[test]
fn land_is_masked_when_the_data_lie_at_sea() {
    let folder = Folder::new();
    for (mask, keeps_land, keeps_sea) in
        [("", false, true), ("--mask sea", true, false), ("--mask none", true, true)]
    {
        folder.run(&format!("map stations.csv --region 130/170/-30/0 --resolution 2 {mask} -o map.nc"));
        let map = folder.map("map.nc");
        let cells = map.grid.points(0..map.grid.cells());
        for (cell, value) in map.layers[0].values.iter().enumerate() {
            let is_kept = if land::contains(cells.x[cell], cells.y[cell]) { keeps_land } else { keeps_sea };
            assert_eq!(value.is_finite(), is_kept, "{mask}: cell {cell}");
        }
    }
}
