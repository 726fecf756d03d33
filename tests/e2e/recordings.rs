//! The bundles in `recordings/`, which every later release must open whole.

use retap_tests::{Sandbox, repository};

#[test]
fn every_recording_has_its_pinned_head_passes_an_audit_and_shows_its_screens() {
    let pins = std::fs::read_to_string(repository("recordings/heads.txt")).unwrap();
    let pins: Vec<_> = pins
        .lines()
        .map(|line| line.split_once("  ").unwrap())
        .collect();
    let files = std::fs::read_dir(repository("recordings"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert_eq!(
        files
            .filter(|path| path
                .extension()
                .is_some_and(|extension| extension == "retap"))
            .count(),
        pins.len()
    );
    let sandbox = Sandbox::new();
    for (head, name) in pins {
        let path = repository("recordings").join(name);
        let bundle = path.to_str().unwrap();
        sandbox.json(0, &["bundle", "verify", bundle, "--head", head]);
        sandbox.json(0, &["verify", bundle, "--audit"]);
        let looked = sandbox.json(0, &["look", bundle, "--at", "2"]);
        assert_eq!(looked["head"], head);
        assert!(
            image::open(looked["screenshot"].as_str().unwrap())
                .unwrap()
                .width()
                > 0
        );
    }
}

#[test]
fn the_recording_of_every_format_replays_offline() {
    for format in 1..=retap_store::FORMAT_VERSION {
        let bundle = repository(&format!("recordings/demo-v{format}.retap"));
        let replayed = Sandbox::new().json(0, &["verify", bundle.to_str().unwrap(), "--offline"]);
        assert_eq!(replayed["steps"].as_array().unwrap().len(), 6);
    }
}
