//! Memory, full disks and interruptions.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::*;

/// Runs `line` after some shell commands that set limits.
fn limited(folder: &Folder, limits: &str, line: &str) -> Command {
    let mut command = folder.command("bash", "-c");
    command.args([&format!(r#"{limits}; exec "$0" {line} --threads 2"#), PROGRAM]);
    command
}

/// A number from one of the kernel's files on a process, or `None` once the process has ended.
fn watch(child: &mut Child, file: &str, name: &str) -> Option<u64> {
    std::thread::sleep(Duration::from_millis(5));
    let is_running = child.try_wait().unwrap().is_none();
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", child.id())).ok().filter(|_| is_running)?;
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

/// 2000 × 2000 cells, whose three layers take 96 MB.
const LARGE_GRID: &str = "--region 170/189.99/-10/9.99 --resolution 0.01 --mask none";

#[test]
fn a_large_map_takes_less_memory_than_its_file() {
    let folder = Folder::new();
    for engine in ["exact", "vecchia --neighbours 4"] {
        let line =
            format!("map stations.csv {GIVEN} --engine {engine} {LARGE_GRID} -o map.nc -q --threads 2");
        let mut child = folder.command(PROGRAM, &line).spawn().unwrap();
        let peak_kb = std::iter::from_fn(|| watch(&mut child, "status", "VmHWM:")).max().unwrap();
        assert!(child.wait().unwrap().success() && peak_kb < 50_000, "{engine}: {peak_kb} kB");
        let mean = folder.map("map.nc").layers.swap_remove(0).values;
        assert!(mean.len() == 2000 * 2000 && mean.iter().all(|value| value.abs() < 2.0));
    }
}

#[test]
fn huge_jobs_are_refused_before_they_start() {
    let folder = Folder::new();
    folder.run("simulate --rows 100000 -o many.nc");
    for (options, remedy) in [
        ("--resolution 0.0002", "--resolution"),
        ("--times 2022-01-01/9000-01-01/1s", "--times"),
        ("--engine exact", "vecchia"),
    ] {
        let command = limited(&folder, "ulimit -d 1000000", &format!("map many.nc {options} -o map.nc"));
        folder.assert_fails(command, 1, &["GB", remedy]);
    }
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_earlier_output() {
    let folder = Folder::new();
    folder.run("fit stations.csv -o model.gm");
    for (job, output) in [
        ("map stations.csv --resolution 1", "out.nc"),
        ("map stations.csv --resolution 1", "out.csv"),
        ("fit stations.csv", "out.gm"),
        ("predict model.gm --at stations.csv", "out.csv"),
        ("simulate --rows 1000", "out.nc"),
        ("plot stations.csv", "out.png"),
    ] {
        folder.write(output, "earlier");
        let command = limited(&folder, "trap '' XFSZ; ulimit -f 1", &format!("{job} -o {output}"));
        folder.assert_fails(command, 1, &[output, "too large"]);
    }
    folder.assert_refuses("fit stations.csv -o /dev/full", &["/dev/full", "No space"]);
}

#[test]
fn an_interrupted_write_leaves_the_earlier_output() {
    const SIGINT: i32 = 2;
    let folder = Folder::new();
    folder.write("map.nc", "earlier");
    let before = folder.snapshot();
    // A shell's background jobs, and so perhaps these tests, inherit an ignored SIGINT.
    let line =
        format!("--default-signal=INT '{PROGRAM}' map stations.csv {LARGE_GRID} -o map.nc --threads 1");
    let mut child = folder.command("env", &line).stderr(Stdio::null()).spawn().unwrap();
    while watch(&mut child, "io", "wchar:").expect("the command is still writing") < 1_000_000 {}
    assert!(folder.command("bash", &format!("-c 'kill -INT {}'", child.id())).status().unwrap().success());
    assert_eq!(child.wait().unwrap().signal(), Some(SIGINT));
    assert!(folder.snapshot() == before);
}
