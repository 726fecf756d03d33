//! TapHound's own context, Flows, Sources and meta files.

use std::fs;

use retap_tests::{Sandbox, corpus};
use serde_json::{Value, json};

/// A project with these files of the corpus, each at its place under `.taphound/`.
fn project(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (original, place) in files {
        sandbox.write(
            &format!(".taphound/{place}"),
            fs::read(corpus("taphound").join(original)).unwrap(),
        );
    }
    sandbox
}

#[test]
fn the_demos_context_has_the_hashes_that_its_meta_records() {
    let index = "context/project-context.json";
    let shard = "context/modules/app.json";
    let sandbox = project(&[
        ("demo/config.json", "config.json"),
        (&format!("demo/{index}"), index),
        (&format!("demo/{shard}"), shard),
    ]);
    let shard: Value =
        serde_json::from_slice(&fs::read(sandbox.path(".taphound").join(shard)).unwrap()).unwrap();
    // The sources are not in the corpus, but their names are all that the inventory hashes.
    for file in shard["manifest"]["files"].as_array().unwrap() {
        sandbox.write(file["path"].as_str().unwrap(), "");
    }
    sandbox.write("settings.gradle.kts", "");
    let meta = retap_replay::taphound::authoring::generation::Meta::read(&corpus(
        "taphound/demo/journeys/generated-search.meta.json",
    ))
    .unwrap();
    let status = sandbox.json(0, &["context", "status"]);
    assert_eq!(status["contextSelection"], json!(meta.context_selection));
    assert_eq!(status["reason"]["code"], "EVIDENCE_HASH_MISMATCH");
    assert_eq!(status["scopes"][1]["inventoryChanged"], false);
    let project = retap_store::Project::find(Some(&sandbox.path(""))).unwrap();
    assert_eq!(
        retap_replay::taphound::authoring::context::hash(&project, &Default::default()).unwrap(),
        meta.bindings.context_hash
    );
}

#[test]
fn the_template_context_is_refused_for_its_placeholders() {
    let sandbox = project(&[(
        "templates/project-context.example.json",
        "context/project-context.json",
    )]);
    let failure = sandbox.json(2, &["context", "list"])["failure"].take();
    assert!(
        failure["message"]
            .as_str()
            .unwrap()
            .contains("RUNTIME_COMPUTED"),
        "{failure}"
    );
}

#[test]
fn the_example_flows_load_and_compose_once_their_missing_include_is_supplied() {
    let sandbox = project(&[
        ("flows/flow.example.json", "flows/core/launch-home.json"),
        (
            "flows/external-flow.example.json",
            "flows/external/camera/photo-capture.json",
        ),
        (
            "composition/flows/chat/open-thread.json",
            "flows/chat/open-thread.json",
        ),
        (
            "composition/sources/chat/send-message.json",
            "sources/send.json",
        ),
    ]);
    let listed = sandbox.json(0, &["journey", "list-flows", "--include-external"]);
    assert_eq!(
        [
            &listed["flows"][0]["failure"]["code"],
            &listed["flows"][1]["status"]
        ],
        ["FLOW_NOT_FOUND", "valid"]
    );
    assert_eq!(
        [
            &listed["externalFlows"][0]["source"],
            &listed["externalFlows"][0]["status"]
        ],
        ["project", "valid"]
    );
    let home = fs::read_to_string(sandbox.path(".taphound/flows/core/launch-home.json")).unwrap();
    sandbox.write(
        ".taphound/flows/core/authenticated-home.json",
        home.replace("launch-home", "authenticated-home"),
    );
    let resolve = [
        "journey",
        "resolve",
        "--source",
        ".taphound/sources/send.json",
        "--output",
        ".taphound/journeys/send.json",
    ];
    assert_eq!(sandbox.json(0, &resolve)["stepCount"], 4);
}
