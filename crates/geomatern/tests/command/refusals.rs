//! Bad options and input get a message that names the cause, and change no file.

use crate::support::*;

/// A folder in which `out.nc` is an earlier output.
fn folder() -> Folder {
    let folder = Folder::with_tracks();
    folder.write("out.nc", "earlier");
    folder
}

#[test]
fn mistakes_in_usage_exit_with_2() {
    let folder = folder();
    for (line, phrase) in [
        ("", "Usage"),
        ("mop stations.csv", "map"),
        ("map stations.csv", "--output"),
        ("map -o out.nc", "INPUT"),
        ("map stations.csv -o out.nc --resolutoin 1", "--resolution"),
        ("map stations.csv -o out.nc --resolution -1", "positive"),
        ("map stations.csv -o out.nc --region 1/2/3", "WEST/EAST/SOUTH/NORTH"),
        ("map stations.csv -o out.nc --engine fast", "vecchia"),
        ("map stations.csv -o out.nc --mask ice", "land"),
        ("map stations.csv -o out.nc --mean cubic", "linear"),
        ("map stations.csv -o out.nc --threads 0", "--threads"),
        ("map stations.csv -o out.nc --like a.nc --resolution 1", "--like"),
        ("map stations.csv -o map.png", "--png"),
        ("plot stations.csv -o picture.pdf", ".png"),
        ("simulate --rows 10 --resolution 1 -o out.nc", "--truth"),
        ("predict a.gm --lon x -o out.nc", "--at"),
        ("predict a.gm --at stations.csv --resolution 1 -o out.nc", "--at"),
    ] {
        folder.assert_fails(folder.command(PROGRAM, line), 2, &[phrase]);
    }
}

#[test]
fn options_that_do_not_suit_the_data_are_refused() {
    let folder = folder();
    folder.write("typo.toml", "lenghtscale = '100km'");
    folder.write("broken.toml", "nu = ");
    for (options, phrases) in [
        ("--value ssh", &["stations.csv", "ssh"][..]),
        ("--group pass", &["pass"]),
        ("--keep v>100", &["v>100"]),
        ("--keep v", &["--keep"]),
        ("--nu 0", &["--nu"]),
        ("--nu nan", &["--nu"]),
        ("--sd -1", &["--sd"]),
        ("--noise-sd inf", &["--noise-sd"]),
        ("--neighbours 0", &["neighbours"]),
        ("--lengthscale 100", &["--lengthscale", "100km"]),
        ("--lengthscale 3d", &["--lengthscale", "km"]),
        ("--time-scale 3d", &["--time-scale", "no time"]),
        ("--times 2022-01-01", &["--times", "no time"]),
        ("--region 0/10/20/10", &["--region"]),
        ("--region 0/10/0/100", &["--region", "90"]),
        ("--engine exact,vecchia", &["--engine", "validate"]),
        ("--like stations.csv", &["stations.csv"]),
        ("--config missing.toml", &["missing.toml"]),
        ("--config typo.toml", &["typo.toml", "lenghtscale"]),
        ("--config broken.toml", &["broken.toml", "line 1"]),
        ("--png missing/map.png", &["missing/map.png", "folder"]),
    ] {
        folder.assert_refuses(&format!("map stations.csv -o out.nc {options}"), phrases);
    }
}

#[test]
fn each_job_refuses_what_it_cannot_do() {
    let folder = folder();
    folder.run("fit tracks.csv -o sea.gm");
    for (line, phrases) in [
        ("map missing.csv -o out.nc", &["missing.csv"][..]),
        ("map tracks.csv --times 2022-01-05/2022-01-01/1d -o out.nc", &["--times", "before"]),
        ("fit tracks.csv stations.csv -o out.nc", &["stations.csv"]),
        ("fit sea.gm -o out.nc", &["sea.gm"]),
        ("map stations.csv -o same --png same", &["same", "twice"]),
        ("map stations.csv -o ./stations.csv", &["stations.csv", "twice"]),
        ("fit stations.csv --config out.nc -o out.nc", &["out.nc", "twice"]),
        ("fit stations.csv -o .", &["folder"]),
        ("predict stations.csv -o out.nc", &["stations.csv", "model"]),
        ("predict sea.gm --at stations.csv -o out.nc", &["stations.csv", "time"]),
        ("validate stations.csv --folds 1", &["folds"]),
        ("validate stations.csv --test tracks.csv", &["tracks.csv"]),
        ("inspect stations.csv --value ssh", &["ssh"]),
        ("simulate --rows 0 -o out.nc", &["--rows"]),
        ("simulate --rows 10 --region 80/90/40/50 -o out.nc", &["--region"]),
        ("plot stations.csv --at noon -o out.png", &["--at"]),
    ] {
        folder.assert_refuses(line, phrases);
    }
}

#[test]
fn data_that_cannot_be_mapped_are_refused() {
    let folder = folder();
    folder.run("simulate --rows 100 -o whole.nc");
    let netcdf = folder.bytes("whole.nc");
    let constant: String = (0..20).map(|row| format!("{row},{},7\n", row % 3)).collect();
    for (content, phrase) in [
        (&b""[..], "bad"),
        (b"lon,lat,v\n", "bad"),
        (b"lon,lat,v\n1,2,3\n", "too little data"),
        (b"lon,lat,v\n1,2,3\n4,5,6\n", "too little data"),
        (format!("lon,lat,v\n{constant}").as_bytes(), "no spatial structure"),
        (b"lon,lat,v\n10,120,3\n", "swapped"),
        (b"lon,lat,v,w\n1,2,3.5,4.5\n", "--value"),
        (b"lon,lat,v\n1,2,NaN\n", "bad"),
        (b"a,b,c\n1,2,3\n", "--lon"),
        (&(0..=255).collect::<Vec<u8>>(), "bad"),
        (&netcdf[..netcdf.len() / 2], "truncated"),
    ] {
        folder.write("bad", content);
        folder.assert_refuses("map bad -o out.nc", &[phrase]);
    }
}

#[test]
fn two_values_at_one_place_without_noise_are_both_named() {
    let folder = folder();
    folder.write("clash.csv", folder.text("stations.csv") + "180,0,1\n-180,0,2\n");
    for engine in ["exact", "vecchia"] {
        let line = format!("map clash.csv --noise-sd 0 --engine {engine} -o out.nc");
        folder.assert_refuses(&line, &["clash.csv line 102", "clash.csv line 103"]);
    }
}

#[test]
fn pure_noise_is_mapped_with_a_warning() {
    let (folder, mut state) = (Folder::new(), 1_u64);
    let noise = |_, _| {
        state = state * 48_271 % 2_147_483_647;
        state as f64 / 2e8
    };
    folder.write("noise.csv", stations(300, noise));
    let (_, notes) = folder.run("map noise.csv --resolution 5 -o map.nc");
    assert!(notes.contains("no spatial structure"), "{notes}");
}
