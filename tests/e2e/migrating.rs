//! What the users of Tapp and TapHound type, read and keep in their folders.

use retap_tests::{Sandbox, Server};
use serde_json::json;

#[test]
fn open_and_tree_look_at_the_app() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let url = server.url("/");
    let opened = sandbox.json(0, &["open", &url, "--tap", "Sign in", "--out", "page.png"]);
    assert_eq!(opened["url"], server.url("/sign-in.html"));
    assert_eq!(opened["screenTitle"], opened["screen"]);
    assert_eq!(opened["settled"], true);
    assert!(sandbox.path("page.png").is_file());
    let tree = sandbox.run(&["tree", &url]).exits(0).stdout;
    assert!(tree.contains(r#"heading "Desk""#), "{tree}");
}

#[test]
fn an_exploration_has_tapps_kind() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let url = server.url("/");
    let explored = sandbox.json(0, &["explore", &url, "--actions", "1"]);
    assert_eq!(explored["kind"], "tapp-exploration-run");
    let audited = sandbox
        .run(&["explore", "--read-only", &url, "--json"])
        .json();
    assert_eq!(audited["kind"], "tapp-structural-audit");
}

#[test]
fn a_flow_under_autotap_finds_its_tasks() {
    let sandbox = Sandbox::new();
    sandbox.write(".retap/flows/other.yml", "steps: [back: true]");
    let task = "kind: task\nversion: 1\nname: leave\nsteps: [tap: Menu, tap: Leave]";
    sandbox.write("app/.autotap/tasks/leave.yml", task);
    sandbox.write(
        "app/.autotap/flows/a.yml",
        "platform: web\nsteps: [task: leave]",
    );
    let results = sandbox.json(0, &["validate", "app/.autotap"])["results"].take();
    assert_eq!(results.as_array().unwrap().len(), 1);
    let steps = sandbox
        .run(&["validate", "--compile", "app/.autotap/flows/a.yml"])
        .exits(0);
    assert!(steps.stdout.contains(r#"tap "Leave""#), "{steps:?}");
}

#[test]
fn a_taphound_file_that_is_no_script_is_named_by_run_and_validate() {
    let sandbox = Sandbox::new();
    let activity = json!({ "before": "a.b.Main", "after": "a.b.Main" });
    let flow = json!({ "version": 1, "kind": "flow", "name": "back", "includes": [], "steps": [{ "action": "back", "activity": activity }] });
    sandbox.write(".taphound/flows/back.json", flow.to_string());
    for command in ["run", "validate"] {
        let failure = sandbox.json(2, &[command, ".taphound/flows/back.json"])["failure"].take();
        let message = failure["message"].as_str().unwrap();
        assert!(
            message.contains("not a script, but a TapHound Flow"),
            "{message}"
        );
        assert!(failure["hint"].to_string().contains("journey resolve"));
    }
}
