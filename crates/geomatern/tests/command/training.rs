//! Networks through the command.

use crate::support::*;

const SMALL: &str = "--features 64 --width 16 --members 2 --trials 0";

#[test]
fn engines_are_compared_in_one_table() {
    let folder = Folder::with_tracks();
    let line = format!(
        "validate tracks.csv --group pass --folds 2 --engine vecchia,drf,siren,mlp {SMALL} --epochs 20"
    );
    let engines = &folder.json(&line)["engines"];
    let [rmse, coverage] =
        ["rmse", "coverage95"].map(|score| move |engine: &str| engines[engine][score].as_f64().unwrap());
    assert!(
        ["vecchia", "drf", "siren", "mlp"].iter().all(|engine| (0.92..0.975).contains(&coverage(engine)))
    );
    assert!(rmse("drf") < rmse("siren").min(rmse("mlp")), "{engines}");
}

#[test]
fn the_report_says_what_the_errors_are() {
    let folder = Folder::new();
    folder.write(
        "model.toml",
        "engine = \"drf\"\nlayers = 2\nfirst_layer = \"gegenbauer\"\nhuber = 0.2\nmembers = 9\n",
    );
    let (_, report) =
        folder.run(&format!("fit stations.csv --config model.toml {SMALL} --device cpu -o m.gm"));
    assert!(
        report.contains("members 2, layers 2, features 64") && report.contains("ensemble's spread"),
        "{report}"
    );
    let (_, report) = folder.run("fit stations.csv --epochs 3 -o m.gm");
    assert!(report.contains("trains no network"), "{report}");
}

#[test]
fn a_file_in_the_checkpoints_place_is_left_alone() {
    let folder = Folder::new();
    folder.write("m.gm.checkpoint", "notes");
    folder.assert_refuses(
        &format!("fit stations.csv --engine drf {SMALL} -o m.gm"),
        &["checkpoint", "move it"],
    );
    folder.run("fit stations.csv -o m.gm");
    assert_eq!(folder.text("m.gm.checkpoint"), "notes");
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_pauses_a_training_and_the_same_command_finishes_it() {
    let folder = Folder::new();
    let line = |output: &str| format!("fit stations.csv --engine drf {SMALL} --epochs 20000 -o {output}");
    let child = folder.command(PROGRAM, &line("m.gm")).stderr(std::process::Stdio::piped()).spawn().unwrap();
    // Training has begun once the process catches SIGTERM, which is bit 14 of this mask.
    let is_training = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() >> 14 & 1 == 1
    };
    let wait = |milliseconds| std::thread::sleep(std::time::Duration::from_millis(milliseconds));
    assert!((0..6000).map(|_| wait(10)).any(|()| is_training()));
    wait(100);
    assert!(folder.command("sh", &format!("-c 'kill -INT {}'", child.id())).status().unwrap().success());
    let stopped = child.wait_with_output().unwrap();
    assert!(
        stopped.status.code() == Some(130)
            && String::from_utf8_lossy(&stopped.stderr).contains("m.gm.checkpoint")
    );
    assert!(!folder.path("m.gm").exists());

    assert!(folder.run(&line("m.gm")).1.contains("resuming") && !folder.path("m.gm.checkpoint").exists());
    folder.run(&line("whole.gm"));
    assert!(folder.bytes("m.gm") == folder.bytes("whole.gm"));
}
