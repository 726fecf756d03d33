//! Tasks, Scenarios, contracts and actors.

use std::fs;

use retap_store::Run;
use retap_tests::Sandbox;
use retap_tests::social_app::{self, ACCOUNTS};
use serde_json::json;

const SIGN_IN: &str = "kind: task
version: 1
name: signIn
inputs: {email: {secret: true}, password: {secret: true}}
preconditions: [Sign in]
steps:
  - login: {email: '{{email}}', password: '{{password}}'}
postconditions: [screen: Feed]
";

const PUBLISH: &str = r#"{"kind": "task", "version": 1, "name": "publish", "inputs": {"text": "Hello"},
"outputs": {"likeButton": "Like {{text}}"},
"implementations": {"shared": [{"type": {"field": "Post text", "value": "{{text}}"}}, {"tap": "Publish"}]}}"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".tapp/tasks/sign-in.yml", SIGN_IN);
    sandbox.write(".tapp/tasks/publish.json", PUBLISH);
    sandbox
}

#[test]
fn a_scenarios_actors_are_isolated_and_share_one_log_that_verifies() {
    let mut sandbox = project();
    let (server, store) = social_app::start();
    social_app::give_credentials(&mut sandbox);
    sandbox.write(
        ".tapp/scenarios/like.yml",
        "kind: scenario
actors:
  alice: {vars: {EMAIL: $ALICE_EMAIL, PASSWORD: $ALICE_PASSWORD}}
  bob: {vars: {EMAIL: $BOB_EMAIL, PASSWORD: $BOB_PASSWORD}}
setup: [request: {path: /__tapp/reset}]
steps:
  - {actor: alice, do: {task: signIn, with: {email: $EMAIL, password: $PASSWORD}}}
  - {actor: bob, login: true}
  - {actor: alice, do: {task: publish, save: {likeButton: LIKE}}}
  - {actor: bob, tap: $LIKE}
  - {actor: alice, assert_exists: 1 like}
  - {actor: alice, assert_exists: Signed in as Alice}
  - {actor: bob, assert_exists: Signed in as Bob}
",
    );
    let outcome = sandbox
        .run(&[
            "run",
            ".tapp/scenarios",
            "--url",
            &server.url("/"),
            "--json",
        ])
        .exits(0);
    assert_eq!(store.lock().unwrap().posts, [("Hello".to_owned(), 1)]);
    let run = Run::open(
        outcome.json()["results"][0]["bundle"]
            .as_str()
            .unwrap()
            .as_ref(),
    )
    .unwrap();
    assert_eq!(
        run.surfaces()
            .map(|surface| surface.name.as_str())
            .collect::<Vec<_>>(),
        ["alice", "bob"]
    );
    assert!((0..2).all(|surface| run.video(surface).unwrap().is_some()));
    let log = sandbox.run(&["log", "latest", "--json"]).exits(0).stdout;
    let written = [outcome.stdout, outcome.stderr, log].concat();
    assert!(written.contains("__RETAP_BOB_PASSWORD__"));
    assert!(
        ["word of", ACCOUNTS[0][1], ACCOUNTS[1][2]]
            .iter()
            .all(|secret| !written.contains(secret))
    );
    let secrets = ["ALICE_EMAIL", "ALICE_PASSWORD", "BOB_PASSWORD"].map(|name| ["--secret", name]);
    sandbox.json(0, &[&["verify", "latest"], secrets.as_flattened()].concat());
}

#[test]
fn a_typescript_contract_runs_between_the_projects_setup_and_teardown() {
    let mut sandbox = project();
    let (server, store) = social_app::start();
    social_app::give_credentials(&mut sandbox);
    let reset = json!([{"request": {"path": "/__tapp/reset"}}]);
    let config = json!({"kind": "tapp-project-config", "schemaVersion": 1, "lifecycle": {"setup": reset, "teardown": reset}});
    sandbox.write(".tapp/project.json", config.to_string());
    sandbox.write(
        ".tapp/contracts/post.contract.ts",
        r#"import { defineContract } from "@aarwitz/tapp/contracts";
const text = "First post";
export default defineContract({
  name: "memberCanPost", title: "A member can post", businessValue: "Nobody stays on a silent feed",
  criticality: "high", platforms: ["web"],
  actors: { alice: { credentials: { email: "$ALICE_EMAIL", password: "$ALICE_PASSWORD" } } },
  steps: [
    { actor: "alice", task: "signIn", with: { email: "$EMAIL", password: "$PASSWORD" } },
    { actor: "alice", task: "publish", with: { text } },
    { actor: "alice", expect: { exists: `Like ${text}`, eventually: { timeoutMs: 10_000 } } },
  ],
});"#,
    );
    let result = &sandbox.json(0, &["run", ".tapp", "--url", &server.url("/")])["results"][0];
    assert_eq!(
        [&result["kind"], &result["name"]],
        ["release-contract", "A member can post"]
    );
    assert_eq!(
        (
            result["steps"].as_array().unwrap().len(),
            store.lock().unwrap().resets
        ),
        (8, 2)
    );
}

#[test]
fn an_actor_is_stored_by_the_names_of_variables_and_signs_in() {
    let mut sandbox = project();
    let (server, _) = social_app::start();
    let set = |exit_code, password: &str, more: &[&str]| {
        let arguments = [
            "plan",
            "actor",
            "set",
            "bob",
            "--email-env",
            "BOB_EMAIL",
            "--password-env",
            password,
        ];
        sandbox.json(exit_code, &[&arguments, more].concat())
    };
    set(0, "OLD_PASSWORD", &[]);
    assert_eq!(
        set(2, "BOB_PASSWORD", &[])["failure"]["code"],
        "ACTOR_EXISTS"
    );
    assert!(
        !set(2, "hunter2!", &["--replace"])
            .to_string()
            .contains("hunter2")
    );
    set(0, "BOB_PASSWORD", &["--replace"]);
    assert_eq!(
        sandbox.json(0, &["plan", "actor", "list"])["actors"][0]["unset"],
        json!(["BOB_EMAIL", "BOB_PASSWORD"])
    );

    let steps = "[{task: signIn, with: {email: $TEST_EMAIL, password: $TEST_PASSWORD}}, assert_exists: Signed in as Bob]";
    sandbox.write(
        "flow.yml",
        format!("url: {}\nsteps: {steps}", server.url("/")),
    );
    assert_eq!(
        sandbox.json(2, &["run", "flow.yml", "--actor", "bob"])["failure"]["code"],
        "VARIABLE_UNSET"
    );
    assert_eq!(
        sandbox.json(2, &["run", "flow.yml", "--actor", "bbo"])["failure"]["code"],
        "ACTOR_UNKNOWN"
    );
    social_app::give_credentials(&mut sandbox);
    sandbox.json(0, &["run", "flow.yml", "--actor", "bob"]);
    sandbox.json(0, &["verify", "latest", "--actor", "bob"]);
    assert!(
        !fs::read_to_string(sandbox.path(".tapp/project.json"))
            .unwrap()
            .contains(ACCOUNTS[1][2])
    );
}

#[test]
fn a_cycle_an_unset_variable_and_an_alias_bomb_are_refused_before_a_browser_is_sought() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("RETAP_BROWSER", "/no/browser");
    sandbox.write(
        ".retap/tasks/a.yml",
        "{kind: task, version: 1, name: a, steps: [task: b]}",
    );
    sandbox.write(
        ".retap/tasks/b.yml",
        "{kind: task, version: 1, name: b, steps: [task: a]}",
    );
    let levels = (1..12).map(|level| {
        format!(
            "x-{level}: &l{level} [{}]\n",
            format!("*l{}, ", level - 1).repeat(9)
        )
    });
    let bomb = format!(
        "x-0: &l0 lol\n{}steps: [tap: *l11]",
        levels.collect::<String>()
    );
    let unset = "actors: {a: {vars: {EMAIL: $NOBODYS_EMAIL}}, b: {}}\nsteps: [{actor: a, tap: Go}]";
    for (script, said) in [
        (
            "steps: [task: a]",
            ".retap/tasks/b.yml:1: Tasks call one another in a cycle: a -> b -> a",
        ),
        (
            unset,
            "script.yml:1: the environment variable NOBODYS_EMAIL is not set",
        ),
        (
            &bomb,
            "script.yml:7: the file's aliases or constants expand to more than 32 MB",
        ),
    ] {
        sandbox.write("script.yml", script);
        assert_eq!(
            sandbox.json(2, &["run", "script.yml", "--url", "http://127.0.0.1:1"])["failure"]["message"],
            said
        );
    }
}
