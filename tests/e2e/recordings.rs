//! The bundles and the baseline in `recordings/`, which every later release must open whole.

use axum::Router;
use retap_tests::{Sandbox, Server, repository};
use tower_http::services::ServeDir;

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

#[test]
fn the_findings_of_format_1_are_known_to_the_gate_and_can_be_shrunk() {
    let demo = ServeDir::new(repository("tests/demo"));
    let server = Server::start(Router::new().fallback_service(demo));
    let url = server.url("/");
    let sandbox = Sandbox::new();
    let exploration = repository("recordings/demo-v1-exploration.retap");
    let exploration = exploration.to_str().unwrap();
    let baseline = repository("recordings/demo-v1-baseline.json");

    sandbox.run(&["ci", "--url", &url]).exits(1);
    for known in [baseline.to_str().unwrap(), exploration] {
        let gate = sandbox.run(&["ci", "--url", &url, "--baseline", known]);
        let printed = gate.exits(0).stdout;
        assert!(printed.contains("0 new, 3 known, 0 resolved"), "{printed}");
    }

    let shrink = ["shrink", exploration, "--url", &url, "--out", "bug.yml"];
    sandbox.json(0, &shrink);
    let flow = std::fs::read_to_string(sandbox.path("bug.yml")).unwrap();
    assert!(flow.contains("Apply coupon"), "{flow}");
    assert!(!flow.contains("Care guide"), "{flow}");
}
