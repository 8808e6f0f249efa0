//! Roles, `--keep`, dropped rows and several files.

use geomatern_data::{Clock, Frame};
use geomatern_io::describe;

use crate::{Folder, assert_refused, options, read, read_all};

#[test]
fn the_only_measurement_needs_no_name() {
    let table = "id,lon,lat,time,pass,qc_flag,ship,ssh,ssh_sd\n7,1,2,2020-01-01,3,0,Ada,0.5,0.1\n";
    let found = read(table, "").unwrap();
    assert_eq!(found.selection, options("--value ssh --lon lon --lat lat --time time"));
    assert_eq!(read(table, "--time none").unwrap().points.time, None);
    assert_eq!(read("x,y,count\n1,2,3\n", "--keep count>0").unwrap().values, [3.0]);
    assert_refused(read("x,y,u,v\n1,2,3,4\n", ""), &["--value", "u, v"]);
    assert_refused(read(table, "--value sla"), &["--value", "'sla'", "ssh, ssh_sd"]);
    assert_refused(read("a,b,v\n1,2,3\n", ""), &["--lon", "a, b, v"]);
    assert_eq!(read("a,b,v\n1,2,3\n", "--lon b --lat a").unwrap().points.x, [2.0]);

    let contents = describe(&Folder::new().file("a.csv", table)).unwrap();
    assert_eq!((contents.rows, contents.variables[3].coordinate), (Some(1), Some("time")));
    assert!(contents.to_string().ends_with("The variable to map is ssh."));
}

#[test]
fn units_decide_the_frame_and_the_clock() {
    let points = |header: &str| read(format!("{header},v\n2,500,3,4\n"), "").map(|found| found.points);
    let plane = points("x (km),y (m),time (h)").unwrap();
    assert_eq!((plane.frame, plane.y), (Frame::Planar { units: Some("km".into()) }, vec![0.5]));
    assert_eq!(plane.time, Some((Clock::Elapsed, vec![10_800.0])));
    assert_eq!(points("x,y,t").unwrap().time, Some((Clock::Number, vec![3.0])));
    let globe = points("y (degrees_north),x (degrees_west),time").unwrap();
    assert_eq!((globe.frame, globe.x), (Frame::Geographic, vec![-500.0]));
    assert_refused(points("lon,lat,time"), &["line 2", "500", "swapped"]);
    assert_refused(points("x (km),y (s),time"), &["one unit"]);
    assert_eq!(read("x,y,t\n1,2,3\n", "").unwrap().values, [3.0]);
}

#[test]
fn each_dropped_row_has_one_reason() {
    let table = "lon,lat,time,v,e,pass,flag\n1,1,0,-999,1,1,0\n1,1,0,NA,1,1,1\n1,1,0,inf,1,1,0\n,1,0,1,1,1,0\n\
                 1,1,NaN,1,1,1,0\n1,1,0,1,n/a,1,0\n1,1,0,1,-1,1,0\n1,1,0,1,1,NA,0\n1,99,0,1,1,2,4\n";
    let found = read(table, "--error e --group pass --keep flag==0").unwrap();
    let reasons: Vec<_> = found.dropped.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    assert_eq!(
        reasons.join(", "),
        "1 keep flag==0, 1 missing coordinate, 1 missing error, 1 missing group, 1 missing time, \
         2 missing value, 1 negative error"
    );
    assert_eq!((found.values, &found.groups[0].labels), (vec![-999.0], &vec!["1".to_owned()]));
    assert_refused(read(table, "--value v --keep flag>9"), &["no usable row", "keep flag>9: 5"]);
}

#[test]
fn keep_takes_text_and_dates() {
    let table = "x,y,time,sea,v\n0,0,2020-01-01,NA,1\n0,0,2020-02-01,Med,2\n0,0,2020-03-01,,3\n";
    assert_eq!(read(table, "--keep sea==NA").unwrap().values, [1.0]);
    assert_eq!(read(table, "--keep sea != 'NA'").unwrap().values, [2.0]);
    assert_eq!(read(table, "--keep time>=2020-02-01 --keep time<2020-03-01").unwrap().values, [2.0]);
    assert_refused(read(table, "--keep time>2020"), &["--keep", "not a date"]);
    assert_refused(read(table, "--keep v==good"), &["--keep", "numbers"]);
}

#[test]
fn files_share_their_groups_in_any_order() {
    let (a, b) = ("lon,lat,pass,v\n0,0,10,1\n0,0,9,2\n", "V;LAT;LON;pass\n3;0;0;9.0\n4;0;0;2.0\n");
    let forward = read_all(&[a, "lon,lat,pass,v\n", "lon,lat,pass,v\n0,0,1,\n", b], "--group pass").unwrap();
    let backward = read_all(&[b, a], "--group pass").unwrap();
    assert_eq!(forward.groups[0].labels, ["2", "9", "10"]);
    assert_eq!((&forward.groups[0].ids, &backward.groups[0].ids), (&vec![2, 1, 1, 0], &vec![1, 0, 2, 1]));
    assert_eq!((forward.dropped["missing value"], &forward.values), (1, &vec![1.0, 2.0, 3.0, 4.0]));
    assert!(forward.origins.describe(3).ends_with("file3 line 3"));
}

#[test]
fn files_that_disagree_are_refused() {
    let with = |header: &str| read_all(&["lon,lat,v (m)\n1,2,3\n".into(), format!("{header}\n1,2,3\n")], "");
    assert!(with("lon,lat,v (meters)").is_ok());
    assert_refused(with("lon,lat,v (cm)"), &["units", "file0", "file1", "cm"]);
    assert_refused(with("x,y,v (m)"), &["coordinates"]);
    assert_refused(with("lon,lat,w (m)"), &["variable"]);
}
