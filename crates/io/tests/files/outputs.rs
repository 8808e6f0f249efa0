//! What is written reads back, and appears whole or not at all.

use std::fs;

use geomatern_data::{Clock, Error, Frame, Grid, Group, Observations, Points, Variable};
use geomatern_io::{MapWriter, PointsFile, check_writable, read_map, write_atomically, write_observations};
use proptest::prelude::*;

use crate::{Folder, assert_refused, options, read, seeded, times};

fn variable(name: &str) -> Variable {
    Variable { name: name.into(), units: Some("m".into()), long_name: Some("height".into()) }
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_nothing_else() {
    let folder = Folder::new();
    let path = folder.file("out.csv", "earlier");
    let failure = write_atomically(&path, |out| {
        out.write_all(&[0; 1 << 20])?;
        Err(Error::invalid("the disk is full"))
    });
    assert_refused(failure, &["out.csv", "full"]);
    check_writable(&path).unwrap();
    check_writable(&folder.path("new.nc")).unwrap();
    assert_eq!((fs::read_to_string(path).unwrap().as_str(), folder.count()), ("earlier", 1));
    assert_refused(check_writable(&folder.path("absent/map.nc")), &["folder does not exist"]);
    assert_refused(check_writable(&folder.path("")), &["is a folder"]);
}

#[cfg(unix)]
#[test]
fn links_and_pipes_are_written_through() {
    use std::os::fd::AsRawFd;

    let folder = Folder::new();
    std::os::unix::fs::symlink("target", folder.path("link")).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    for path in [folder.path("link"), format!("/dev/fd/{}", writer.as_raw_fd()).into()] {
        write_atomically(&path, |out| Ok(out.write_all(b"new")?)).unwrap();
    }
    drop(writer);
    assert!(folder.path("link").is_symlink());
    assert_eq!(fs::read(folder.path("target")).unwrap(), b"new");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "new");
}

fn grid() -> Grid {
    let time = Some((Clock::Calendar, vec![0.0, 86_400.0]));
    Grid { frame: Frame::Geographic, x: vec![179.0, 181.0], y: vec![-1.0, 0.0, 1.0], time }
}

#[test]
fn a_map_written_in_runs_reads_back() {
    let folder = Folder::new();
    let variables = ["sea level_mean", "sea level_sd", "sea level_sd_obs"].map(variable);
    let cells: Vec<f64> = (0..12).map(|cell| if cell == 1 { f64::NAN } else { cell.into() }).collect();
    let history = ("history".to_owned(), "geomatern map é.nc".to_owned());
    for name in ["map.nc", "map.csv"] {
        let mut writer =
            MapWriter::new(&folder.path(name), &grid(), &variables, &vec![history.clone()]).unwrap();
        writer.write(0, &[&cells[..5]; 3]).unwrap();
        assert_refused(writer.write(6, &[&cells[6..]; 3]), &["in order"]);
        writer.write(5, &[&cells[5..]; 3]).unwrap();
        assert!(!folder.path(name).exists());
        writer.finish().unwrap();
        let found = read(fs::read(folder.path(name)).unwrap(), "").unwrap();
        assert_eq!(
            (found.len(), found.values[8], found.points.x[8], found.points.y[8]),
            (11, 9.0, 181.0, 0.0)
        );
        assert_eq!(times(&found)[8], "1970-01-02T00:00:00Z");
    }
    for value in [None, Some("sea level")] {
        let map = read_map(&folder.path("map.nc"), value, Some(80_000.0)).unwrap().unwrap();
        let found: Vec<_> = map.layers.iter().map(|layer| layer.variable.clone()).collect();
        assert_eq!(found, ["sea_level_mean", "sea_level_sd"].map(variable));
        assert_eq!(map.layers[1].values, cells[6..]);
        assert!(map.attributes.contains(&history));
    }
}

#[test]
fn a_map_that_is_too_large_or_unfinished_leaves_no_file() {
    let folder = Folder::new();
    let start = |grid: &Grid| MapWriter::new(&folder.path("map.nc"), grid, &[variable("a")], &Vec::new());
    assert_refused(start(&Grid { x: vec![0.0; 100_000], y: vec![0.0; 100_000], ..grid() }), &["160 GB"]);
    assert_refused(start(&grid()).unwrap().finish(), &["0 of the map's 12 cells"]);
    assert_eq!(folder.count(), 0);
}

#[test]
fn points_keep_every_row_and_cell() {
    let folder = Folder::new();
    let table = "A title\nnote;Lon;Lat;e (m);code\n=1+1;1,5;2;0,5;007\n\"a,\"\"b\"\"\";NA;3;-1;008\n;;;;\n 3,5 ;4;5;;009\n";
    let fitted = options("--value v --lon longitude --error e --group pass --keep flag==0");
    let file = PointsFile::read(&folder.file("in.csv", table), &fitted).unwrap();
    assert_eq!(format!("{:?}", file.points().x), "[1.5, NaN, NaN, 4.0]");
    assert_eq!(format!("{:?}", file.points().error), "Some([0.5, NaN, NaN, NaN])");
    let added = [(variable("v_mean"), &[0.1, f64::NAN, f64::NAN, 1e-300][..])];
    file.write_with(&folder.path("in.csv"), &added, &Vec::new()).unwrap();
    assert_eq!(
        fs::read_to_string(folder.path("in.csv")).unwrap(),
        "note,Lon,Lat,e (m),code,v_mean\n=1+1,1.5,2,0.5,007,0.1\n\"a,\"\"b\"\"\",NA,3,-1,008,\n,,,,,\n\
         \" 3,5 \",4,5,,009,1e-300\n"
    );

    file.write_with(&folder.path("out.nc"), &added, &Vec::new()).unwrap();
    let found = read(fs::read(folder.path("out.nc")).unwrap(), "--value v_mean --group code").unwrap();
    assert_eq!(
        (found.values, &found.groups[0].labels),
        (vec![0.1, 1e-300], &vec!["007".into(), "009".into()])
    );

    let again = PointsFile::read(&folder.path("in.csv"), &fitted).unwrap();
    assert_refused(again.write_with(&folder.path("out.csv"), &added, &Vec::new()), &["'v_mean'", "rename"]);
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 40, ..seeded() })]
    #[test]
    fn observations_read_back_exactly(
        rows in prop::collection::vec((-1e3..1e3, -90.0..90.0, 0..4_000_000_000_u32, prop::num::f64::NORMAL), 1..20),
        label in "-?[1-9][0-9]{0,11}|[a-z#=é][,;\" \n]{1,4}z",
        planar: bool,
        name in "a\\.(nc|csv)",
    ) {
        let column = |pick: fn(&(f64, f64, u32, f64)) -> f64| rows.iter().map(pick).collect::<Vec<_>>();
        let mut points = Points::geographic(column(|r| r.0), column(|r| r.1)).at_times(column(|r| f64::from(r.2) / 4.0));
        if planar {
            points.frame = Frame::Planar { units: Some("km".into()) };
            points.time = points.time.map(|(_, times)| (Clock::Elapsed, times));
        }
        let mut written = Observations::new("ssh", points, column(|r| r.3));
        written.groups.push(Group { name: "pass".into(), labels: vec![label], ids: vec![0; rows.len()] });
        let folder = Folder::new();
        write_observations(&folder.path(&name), &written, &Vec::new()).unwrap();
        let bytes = fs::read(folder.path(&name)).unwrap();
        let found = read(&bytes, "").unwrap();
        prop_assert_eq!((found.points, found.values), (written.points, written.values));
        prop_assert_eq!(read(&bytes, "--group pass").unwrap().groups, written.groups);
    }
}
