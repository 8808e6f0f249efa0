//! A scratch folder to run the command in.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use geomatern::Map;
use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_geomatern");

/// Options that leave nothing to fit on the globe.
pub const GIVEN: &str = "--lengthscale 500km --nu 1.5 --sd 1 --noise-sd 0.1 --mean 0";

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds `stations.csv`: 100 rows of `lon,lat,v`, from 165°E across the dateline.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("stations.csv", stations(100, |lon, lat| (lon / 5.0).sin() * (lat / 4.0).cos()));
        folder
    }

    /// Also holds the example `tracks.csv`.
    pub fn with_tracks() -> Self {
        let folder = Self::new();
        folder.write("tracks.csv", include_str!("../../../../examples/tracks.csv"));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn map(&self, name: &str) -> Map {
        geomatern_io::read_map(&self.path(name), None, None).unwrap().unwrap()
    }

    /// A column of a table with no quotes or gaps.
    pub fn column(&self, name: &str, heading: &str) -> Vec<f64> {
        let text = self.text(name);
        let at = text.lines().next().unwrap().split(',').position(|cell| cell == heading).unwrap();
        text.lines().skip(1).map(|line| line.split(',').nth(at).unwrap().parse().unwrap()).collect()
    }

    /// Every file, with its content.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    /// `program`, to be run here with the words of `line`.
    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).current_dir(&self.0);
        command
    }

    pub fn attempt(&self, line: &str) -> Output {
        self.command(PROGRAM, line).output().unwrap()
    }

    /// Runs a line that must succeed, and returns its standard output and error.
    #[track_caller]
    pub fn run(&self, line: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.attempt(line);
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(status.success(), "`{line}` ended with {status}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).0).unwrap()
    }

    /// The command must exit with `status`, say all of `phrases`, and leave every file as it was.
    #[track_caller]
    pub fn assert_fails(&self, mut command: Command, status: i32, phrases: &[&str]) {
        let before = self.snapshot();
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        let is_clear = phrases.iter().all(|phrase| message.contains(phrase)) && output.stdout.is_empty();
        assert!(
            output.status.code() == Some(status) && is_clear,
            "{command:?}: {}: {message}",
            output.status
        );
        assert!(self.snapshot() == before, "{command:?} changed the folder");
    }

    #[track_caller]
    pub fn assert_refuses(&self, line: &str, phrases: &[&str]) {
        self.assert_fails(self.command(PROGRAM, line), 1, phrases);
    }
}

/// Evenly spread numbers in 0..1, in a different order for each `stream`.
pub fn scatter(row: usize, stream: u32) -> f64 {
    (row as f64 * f64::from(stream).sqrt()).fract()
}

/// A table of `lon,lat,v` over 165..195°E and 15°S..15°N, with a little noise.
pub fn stations(rows: usize, mut field: impl FnMut(f64, f64) -> f64) -> String {
    let line = |row: usize| {
        let (lon, lat) = (165.0 + 30.0 * scatter(row, 2), 30.0 * scatter(row, 3) - 15.0);
        format!("{lon:.4},{lat:.4},{:.4}\n", field(lon, lat) + 0.1 * (scatter(row * row, 5) - 0.5))
    };
    std::iter::once("lon,lat,v\n".to_owned()).chain((0..rows).map(line)).collect()
}

#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    let agree = |(got, expected): (&f64, &f64)| (got - expected).abs() <= tolerance;
    assert!(
        got.len() == expected.len() && got.iter().zip(expected).all(agree),
        "{got:?} is not {expected:?}"
    );
}
