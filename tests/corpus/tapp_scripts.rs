//! Tapp's own Flows, Tasks, Scenario and project files.

use std::fs;

use retap_engine::map::UiMap;
use retap_store::Platform;
use retap_tests::{Sandbox, Server, corpus, social_app};
use serde_json::Value;

fn file(path: &str) -> String {
    corpus("tapp").join(path).display().to_string()
}

fn run(sandbox: &Sandbox, script: &str, server: &Server) -> Value {
    sandbox.json(0, &["run", &file(script), "--url", &server.url("/")])["results"][0].take()
}

#[test]
fn every_script_and_project_file_loads() {
    let mut files = Vec::new();
    for project in fs::read_dir(corpus("tapp"))
        .unwrap()
        .map(|entry| entry.unwrap().path().join(".tapp"))
    {
        let scripts = ["flows", "tasks", "scenarios"]
            .iter()
            .flat_map(|folder| fs::read_dir(project.join(folder)))
            .flatten();
        files.extend(scripts.map(|entry| entry.unwrap().path()));
        let settings = project.join("project.json");
        if settings.exists() {
            files.push(settings);
        }
    }
    let arguments: Vec<_> = ["validate"]
        .into_iter()
        .chain(files.iter().map(|file| file.to_str().unwrap()))
        .collect();
    let validation = Sandbox::new().json(0, &arguments);
    let results = validation["results"].as_array().unwrap();
    let configs = validation["configs"].as_array().unwrap();
    assert!(results.len() >= 18 && results.len() + configs.len() == files.len());
    assert!(
        results
            .iter()
            .all(|result| result["warnings"].as_array().unwrap().is_empty()),
        "{validation}"
    );
}

#[test]
fn the_map_loads_whole_and_gives_a_route() {
    let path = corpus("tapp/android-login/.tapp/ui-map.json");
    let map = UiMap::read(&path).unwrap();
    let tapps = serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap();
    let count = |list: &Value| list.as_array().unwrap().len();
    assert_eq!(
        (map.nodes.len(), map.edges.len()),
        (count(&tapps["nodes"]), count(&tapps["edges"]))
    );
    for (node, tapps) in map.nodes.iter().zip(tapps["nodes"].as_array().unwrap()) {
        assert_eq!(
            (&*node.name, node.controls.len()),
            (tapps["name"].as_str().unwrap(), count(&tapps["controls"]))
        );
    }
    let profile = map
        .nodes
        .iter()
        .find(|node| node.name == "Profile")
        .unwrap();
    assert!(
        map.route_to(&profile.id, Platform::Android)
            .is_some_and(|legs| !legs.is_empty())
    );
}

#[test]
fn a_flow_compiles_to_as_many_steps_as_tapp_ran() {
    let baseline = fs::read(file(
        "android-login/.tapp/baselines/android/target_f9ef018700dffe80.json",
    ))
    .unwrap();
    let tapps = &serde_json::from_slice::<Value>(&baseline).unwrap()["flows"][0];
    let ours = Sandbox::new().json(
        0,
        &[
            "validate",
            "--compile",
            &file("android-login/.tapp/flows/sign-in.yml"),
        ],
    );
    let actions = |flow: &Value| {
        Vec::from_iter(
            flow["steps"]
                .as_array()
                .unwrap()
                .iter()
                .map(|step| step["action"].clone()),
        )
    };
    assert_eq!(actions(&ours["results"][0]), actions(tapps));
}

#[test]
fn the_web_demos_flow_and_task_run() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("tapp-web-demo");
    assert_eq!(
        run(&sandbox, "web-demo/.tapp/flows/sign-in.yml", &server)["steps"]
            .as_array()
            .unwrap()
            .len(),
        7
    );
    assert_eq!(
        run(
            &sandbox,
            "web-demo/.tapp/tasks/open-pricing.task.json",
            &server
        )["kind"],
        "task"
    );
}

#[test]
fn the_commerce_task_runs_with_its_default_input() {
    let result = run(
        &Sandbox::new(),
        "commerce/.tapp/tasks/complete-checkout.yml",
        &Server::fixture("tapp-commerce"),
    );
    assert_eq!(
        result["steps"][1]["description"],
        "tap \"Buy Tapp Pro Plan\""
    );
}

#[test]
fn the_social_scenario_runs() {
    let mut sandbox = Sandbox::new();
    let (server, store) = social_app::start();
    social_app::give_credentials(&mut sandbox);
    let result = run(
        &sandbox,
        "social/.tapp/scenarios/social-system.yml",
        &server,
    );
    assert_eq!(result["steps"].as_array().unwrap().len(), 41);
    assert_eq!(store.lock().unwrap().resets, 2);
}

#[test]
fn the_gate_reads_each_baseline_and_refuses_it_for_another_platform() {
    for (baseline, platform, findings) in [
        (
            "android-login/.tapp/baselines/android/target_f9ef018700dffe80.json",
            "android",
            0,
        ),
        (
            "ios-demo/.tapp/baselines/ios/target_bf05ddc53dcded7f.json",
            "ios",
            1,
        ),
    ] {
        let sandbox = Sandbox::new();
        let baseline = file(baseline);
        let written = sandbox.json(0, &["ci", "baseline", "--from", &baseline]);
        assert!(
            baseline.ends_with(
                written["baseline"]
                    .as_str()
                    .unwrap()
                    .split_once(".retap/")
                    .unwrap()
                    .1
            )
        );
        assert_eq!(
            (
                written["platform"].as_str().unwrap(),
                written["findings"].as_array().unwrap().len()
            ),
            (platform, findings)
        );
        let refusal = sandbox.json(
            2,
            &["ci", "--url", "http://127.0.0.1:1", "--baseline", &baseline],
        );
        assert_eq!(refusal["failure"]["code"], "BASELINE_MISMATCH");
    }
}
