use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use retap_tests::Sandbox;
use retap_tests::kiosk::{self, STEPS, hue};
use serde_json::json;

#[test]
fn an_exported_run_is_pinned_used_in_place_and_imported_elsewhere() {
    let origin = Sandbox::new();
    let elsewhere = Sandbox::new();
    let id = kiosk::record(&origin, &[], STEPS);
    let whole = elsewhere.path("shelf/whole.retap");
    let quiet = elsewhere.path("shelf/quiet.retap");
    let whole = whole.to_str().unwrap();
    let quiet = quiet.to_str().unwrap();
    let head = origin.json(0, &["bundle", "export", "latest", "--out", whole])["head"].clone();
    origin.json(
        0,
        &["bundle", "export", "latest", "--out", quiet, "--no-network"],
    );

    let pinned = elsewhere.json(
        0,
        &["bundle", "verify", quiet, "--head", head.as_str().unwrap()],
    );
    assert_eq!(pinned["withheld"].as_array().unwrap().len(), 3);
    assert_eq!(
        elsewhere.json(1, &["bundle", "verify", whole, "--head", &"0".repeat(64)])["failure"]["code"],
        "HEAD_MISMATCH"
    );
    elsewhere.json(2, &["bundle", "verify", whole, "--head", "abc"]);
    for command in [
        &["log", quiet][..],
        &["report", quiet],
        &["diff", whole, quiet],
        &["verify", quiet, "--audit"],
    ] {
        elsewhere.json(0, command);
    }
    assert_eq!(
        hue(
            &elsewhere,
            &elsewhere.json(0, &["look", quiet, "--at", "1"])["screenshot"]
        ),
        "red"
    );
    assert_eq!(
        elsewhere.path("shelf").read_dir().unwrap().count(),
        2,
        "nothing is written beside a bundle"
    );

    // The fuller copy wins, in whichever order they come.
    for (file, withheld) in [(quiet, 3), (whole, 0), (quiet, 0)] {
        assert_eq!(
            elsewhere.json(0, &["bundle", "import", file])["withheld"]
                .as_array()
                .unwrap()
                .len(),
            withheld
        );
    }
    let listing = elsewhere.json(0, &["runs", "list"]);
    assert_eq!(
        (
            &listing["total"],
            &listing["runs"][0]["runId"],
            &listing["runs"][0]["head"]
        ),
        (&json!(1), &json!(id), &head)
    );
}

#[test]
fn a_damaged_bundle_fails_every_command_that_would_pass_it_on() {
    let sandbox = Sandbox::new();
    kiosk::record(&sandbox, &[], STEPS);
    sandbox.json(0, &["bundle", "export", "latest", "--out", "good.retap"]);
    let mut bytes = fs::read(sandbox.path("good.retap")).unwrap();
    sandbox.write("cut.retap", &bytes[..bytes.len() / 2]);
    let in_video = bytes
        .windows(4)
        .rposition(|bytes| bytes == b"mdat")
        .unwrap()
        + 10;
    bytes[in_video] ^= 1;
    sandbox.write("flipped.retap", bytes);
    for (file, cause) in [
        ("cut.retap", "cut short"),
        ("flipped.retap", "the video of surface 0 is damaged"),
    ] {
        let export = ["bundle", "export", file, "--out", "copy.retap"];
        for command in [
            &["bundle", "verify", file][..],
            &["bundle", "import", file],
            &export,
            &["report", file],
            &["verify", file, "--audit"],
        ] {
            let message = sandbox.json(1, command)["failure"]["message"].to_string();
            assert!(message.contains(cause), "{command:?}: {message}");
        }
    }
    assert!(!sandbox.path("copy.retap").exists());
    for missing in ["absent.retap", "./"] {
        assert_eq!(
            sandbox.json(2, &["bundle", "verify", missing])["failure"]["code"],
            "RUN_NOT_FOUND"
        );
    }
}

#[test]
fn pruning_takes_old_runs_with_their_output_and_spares_latest_unless_told() {
    let sandbox = Sandbox::new();
    let [old, latest] = [(); 2].map(|()| kiosk::record(&sandbox, &[], &["assert_exists: Home"]));
    let report = sandbox.json(0, &["report", &old])["report"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(sandbox.json(0, &["runs", "prune"])["removed"], json!([]));
    for run in sandbox.json(0, &["runs", "list"])["runs"]
        .as_array()
        .unwrap()
    {
        let month_ago = SystemTime::now() - Duration::from_secs(30 * 86_400);
        File::open(run["path"].as_str().unwrap())
            .unwrap()
            .set_modified(month_ago)
            .unwrap();
    }
    assert_eq!(
        sandbox.json(0, &["runs", "prune", "--older-than", "31d"])["removed"],
        json!([])
    );
    assert_eq!(
        sandbox.json(0, &["runs", "prune", "--older-than", "29", "--dry-run"])["removed"],
        json!([latest, old])
    );
    assert!(Path::new(&report).exists());
    assert_eq!(sandbox.json(0, &["runs", "prune"])["removed"], json!([old]));
    assert!(!Path::new(&report).exists());

    fs::create_dir(sandbox.path("other")).unwrap();
    assert_eq!(
        sandbox.json(0, &["runs", "list", "--project", "other"])["total"],
        0
    );
    assert_eq!(
        sandbox.json(0, &["report", "--all-projects", "--project", "other"])["runId"],
        json!(latest)
    );
    let path = sandbox.json(0, &["runs", "list", "--all-projects", "--project", "other"])["runs"]
        [0]["path"]
        .clone();
    fs::write(path.as_str().unwrap(), "no longer a bundle").unwrap();
    assert!(
        sandbox
            .run(&["runs", "list"])
            .exits(0)
            .stdout
            .contains("unreadable")
    );
    assert_eq!(sandbox.json(0, &["runs", "prune", "latest"])["kept"], 0);
}
