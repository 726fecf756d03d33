//! `run` and `validate` with Flows.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Html;
use axum::routing::{get, post};
use retap_tests::{Sandbox, Server, fixture_files, repository, wait_until};
use serde_json::{Value, json};

fn statuses(result: &Value) -> Vec<&str> {
    result["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["status"].as_str().unwrap())
        .collect()
}

/// Serves one page, by the number of the request for it.
fn changing_page(page: fn(usize) -> &'static str) -> Server {
    let count = Arc::new(AtomicUsize::new(0));
    Server::start(Router::new().route(
        "/",
        get(move || async move { Html(page(count.fetch_add(1, Ordering::SeqCst))) }),
    ))
}

#[test]
fn every_action_does_what_it_says() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    sandbox.write("flows/cat.txt", "purr");
    sandbox.write(
        "flows/all.yml",
        "url: http://127.0.0.1:1/index.html
vars: {WHO: nobody}
steps:
  - type: {field: Name, value: $WHO 007}
  - press: Enter
  - assert_text: {of: said, contains: entered Zoë 007}
  - select: {field: Size, value: Large}
  - {action: assert_text, of: said, contains: chose Large}
  - upload: {field: Photo, file: cat.txt}
  - assert_exists: got cat.txt
  - hover: Tip
  - wait_for: hovered
  - tap: Ask
    dialog: dismiss
  - assert_exists: dismissed
  - tap: No
  - assert_exists: the answer is no
  - drag: {from: Card, to: Bin}
  - assert_exists: dropped
  - tap: {role: link, label: Edit, within: {css: footer}, index: 0}
  - assert_url: http://127.0.0.1:1/other.html?from=footer
  - reload: true
  - assert_exists: load number 2.
  - screenshot: Second load
  - back: true
  - assert_screen: workbench
  - assert_absent: load number
  - swipe: up
  - assert_exists: scrolled down
  - open: /other.html
  - wait: 1
  - assert_screen: Other
",
    );
    let run = sandbox.json(
        0,
        &[
            "run",
            "flows/all.yml",
            "--url",
            &server.url("/"),
            "--var",
            "WHO=Zoë",
        ],
    );
    let result = &run["results"][0];
    assert_eq!(statuses(result), ["passed"; 28]);
    assert_eq!(
        (&result["steps"][0]["index"], &result["steps"][0]["source"]),
        (&json!(0), &json!("flows/all.yml:4"))
    );
    let screenshot = result["screenshots"][0].as_str().unwrap();
    assert!(screenshot.ends_with("flow-second-load.png") && image::open(screenshot).is_ok());
}

#[test]
fn a_failed_assertion_ends_the_flow_and_is_a_finding() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    let steps = "timeoutMs: 100
steps:
  - tap: {target: Cookies, optional: true}
  - assert_text: {of: said, contains: saved}
  - assert_screen: Workbench
";
    sandbox.write("a.yml", steps);
    sandbox.write(
        "b.yml",
        format!("name: \"<b> & \\e\"\ncontinueOnFailure: yes\n{steps}"),
    );
    let run = sandbox.json(
        1,
        &[
            "run",
            "*.yml",
            "--url",
            &server.url("/"),
            "--junit",
            "out/junit.xml",
        ],
    );
    let result = &run["results"][0];
    assert_eq!(run["status"], "failed");
    assert_eq!(statuses(result), ["skipped", "failed"]);
    assert_eq!(
        statuses(&run["results"][1]),
        ["skipped", "failed", "passed"]
    );
    let failure = &result["primaryFailure"];
    assert_eq!(
        [&failure["code"], &failure["actual"]],
        ["assertion_failed", "nothing yet"]
    );
    assert_eq!(
        (&failure["stepIndex"], &result["findings"][0]["type"]),
        (&json!(1), &json!("flow_assertion_failed"))
    );

    let read = "import sys, xml.etree.ElementTree as T; r = T.parse(sys.argv[1]).getroot(); \
                print(r.get('tests'), r.get('failures'), ascii(r[0][1].get('name')), r[0][1][0].get('type'))";
    let junit = Command::new("python3")
        .args(["-c", read])
        .arg(sandbox.path("out/junit.xml"))
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&junit.stdout),
        "2 2 '<b> & \\ufffd' assertion_failed\n"
    );
}

#[test]
fn requests_carry_secrets_unrecorded_and_teardown_follows_a_failed_setup() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let note = heard.clone();
    let seed = post(move |headers: HeaderMap, body: String| async move {
        note.lock()
            .unwrap()
            .push(format!("{} {body}", headers["x-key"].to_str().unwrap()));
        (StatusCode::CONFLICT, format!("refused {body}"))
    });
    let mut sandbox = Sandbox::new();
    let server = Server::start(fixture_files("flows").route("/seed", seed));
    sandbox.set_env("KEY", "sk-\"quoted\"-4471");
    sandbox.write(
        "flow.yml",
        "setup:
  - request: {path: /seed, headers: {x-key: $KEY}, body: {key: $KEY, count: 2, zip: '007', on: true}}
steps: [tap: Save]
teardown:
  - request: {path: 'http://localhost:1/seed'}
  - request: {path: /seed, status: 409, headers: {x-key: last}}
",
    );
    let outcome = sandbox
        .run(&[
            "run",
            "flow.yml",
            "--url",
            &server.url("/"),
            "--secret",
            "KEY",
            "--json",
        ])
        .exits(1);
    let result = &outcome.json()["results"][0];
    assert_eq!(statuses(result), ["failed", "failed", "passed"]);
    assert!(
        result["primaryFailure"]["message"]
            .as_str()
            .unwrap()
            .starts_with("POST /seed answered 409, not 200")
    );
    assert!(
        result["steps"][1]["failure"]["message"]
            .as_str()
            .unwrap()
            .contains("not on the app's origin")
    );
    let first = r#"sk-"quoted"-4471 {"key":"sk-\"quoted\"-4471","count":2,"zip":"007","on":true}"#;
    assert_eq!(*heard.lock().unwrap(), [first, "last "]);
    let log = sandbox.run(&["log", "latest", "--json"]).exits(0);
    assert!(
        ![outcome.stdout, outcome.stderr, log.stdout]
            .concat()
            .contains("4471\\")
    );
}

#[test]
fn jobs_run_in_isolated_contexts_and_shards_divide_the_suite() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    for name in ["a", "b", "deeper/c", "e"] {
        sandbox.write(
            &format!(".retap/flows/{name}.yml"),
            "url: /other.html\nsteps: [assert_exists: load number 1.]",
        );
    }
    sandbox.write(".retap/flows/.status/a.json", "{}");
    sandbox.write(".retap/ui-map.json", "{}");
    let names = |more: &[&str]| {
        let run = sandbox.json(
            0,
            &[
                &["run", ".retap", "--url", &server.url("/"), "--jobs", "2"],
                more,
            ]
            .concat(),
        );
        run["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|result| result["name"].as_str().unwrap())
            .collect::<String>()
    };
    assert_eq!(
        [
            names(&[]),
            names(&["--shard", "2/3"]),
            names(&["--shard", "5/5"])
        ],
        ["abce", "b", ""]
    );
}

#[test]
fn scripts_run_in_turn_until_the_project_calls_them_independent() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    for (name, waits) in [("a", 1), ("b", 2), ("c", 6)] {
        let steps = vec!["assert_exists: load number 1."; waits].join(", ");
        let flow = format!("url: /other.html\nsteps: [{steps}]");
        sandbox.write(&format!(".retap/flows/{name}.yml"), &flow);
    }
    let url = server.url("/");
    let starts = |home: &str| {
        let home = sandbox.path(home);
        let mut command = sandbox.command(&["run", ".retap", "--url", &url, "--json", "-v"]);
        let output = command.env("RETAP_HOME", home).output().unwrap();
        let suite: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(suite["status"], "passed", "{suite}");
        assert_eq!(suite["results"][0]["name"], "a");
        let log = String::from_utf8(output.stderr).unwrap();
        let lines = log.lines();
        let starts = lines.filter_map(|line| line.split_once("starting a script "));
        starts.map(|(_, rest)| rest.to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        starts("first")[..2],
        ["script=1 running=0", "script=2 running=0"]
    );
    sandbox.write(
        ".retap/project.json",
        r#"{"kind": "retap-project-config", "schemaVersion": 1, "web": {"independentScripts": true}}"#,
    );
    assert_eq!(
        starts("second")[..2],
        ["script=3 running=0", "script=2 running=1"]
    );
}

#[test]
fn every_run_in_a_shared_browser_records_the_answer_to_its_first_request() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    for number in 0..10 {
        sandbox.write(
            &format!("flows/{number}.yml"),
            "url: /other.html\nsteps: [assert_exists: load number 1.]",
        );
    }
    let suite = sandbox.json(
        0,
        &["run", "flows", "--url", &server.url("/"), "--jobs", "2"],
    );
    for result in suite["results"].as_array().unwrap() {
        let log = sandbox.json(0, &["log", result["runId"].as_str().unwrap()]);
        let is_answer = |event: &Value| {
            event["kind"] == "response" && event["request"] == 1 && event["httpStatus"] == 200
        };
        assert!(
            log["events"].as_array().unwrap().iter().any(is_answer),
            "{log}"
        );
    }
}

#[test]
fn a_script_that_fails_and_then_passes_is_flaky_with_a_diff() {
    let server = changing_page(|count| {
        if count == 0 {
            "<h1>Shop</h1><p>Try later"
        } else {
            "<h1>Shop</h1><p>Open"
        }
    });
    let sandbox = Sandbox::new();
    sandbox.write(
        "flow.yml",
        "steps: [assert_exists: {target: Open, timeoutMs: 100}]",
    );
    let run = sandbox.json(
        0,
        &[
            "run",
            "flow.yml",
            "--url",
            &server.url("/"),
            "--retries",
            "2",
            "--junit",
            "junit.xml",
        ],
    );
    let result = &run["results"][0];
    assert_eq!(
        (
            &result["flaky"],
            result["failedAttempts"].as_array().unwrap().len()
        ),
        (&json!(true), 1)
    );
    assert!(
        result["diff"]["firstDivergence"]
            .to_string()
            .contains("Try later"),
        "{}",
        result["diff"]
    );
    assert!(
        fs::read_to_string(sandbox.path("junit.xml"))
            .unwrap()
            .contains("<flakyFailure")
    );
}

#[test]
fn one_unreachable_app_does_not_hide_the_other_results() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    let gone = Server::fixture("flows").url("/");
    sandbox.write("a.yml", format!("url: {gone}\nsteps: [tap: Save]"));
    sandbox.write(
        "b.yml",
        format!("url: {}\nsteps: [tap: Save]", server.url("/")),
    );
    let run = sandbox.json(3, &["run", "a.yml", "b.yml"]);
    assert_eq!(
        [&run["results"][0]["status"], &run["results"][1]["status"]],
        ["failed", "passed"]
    );
    assert_eq!(sandbox.json(3, &["run", "a.yml"])["status"], "error");
}

struct RemoteBrowser(Child);

impl Drop for RemoteBrowser {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
        self.0.wait().ok();
    }
}

#[test]
fn cdp_drives_a_browser_that_is_already_running_and_leaves_it_running() {
    use std::os::unix::process::CommandExt;
    let mut sandbox = Sandbox::new();
    let server = Server::fixture("flows");
    let doctor = sandbox.run(&["doctor", "web", "--json"]).json();
    let check = doctor["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == "browser")
        .unwrap();
    let mut command = Command::new(check["path"].as_str().unwrap());
    command.args([
        "--headless",
        "--no-sandbox",
        "--remote-debugging-port=0",
        "--disable-background-networking",
    ]);
    command
        .arg(format!(
            "--user-data-dir={}",
            sandbox.path("profile").display()
        ))
        .arg("about:blank");
    let mut browser = RemoteBrowser(
        command
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let announced =
        || fs::read_to_string(sandbox.path("profile/DevToolsActivePort")).unwrap_or_default();
    wait_until("the browser listens", || announced().lines().count() == 2);
    let address = format!("127.0.0.1:{}", announced().replace('\n', ""));

    sandbox.set_env("RETAP_BROWSER", "/no/browser/of/its/own");
    sandbox.write(
        "flow.yml",
        "steps: [tap: Save, assert_exists: saved, open: /other.html, wait_for: load number 1.]",
    );
    for endpoint in [
        format!("http://{}", address.split('/').next().unwrap()),
        format!("ws://{address}"),
    ] {
        sandbox.json(
            0,
            &[
                "run",
                "flow.yml",
                "--url",
                &server.url("/"),
                "--cdp",
                &endpoint,
            ],
        );
    }
    assert!(browser.0.try_wait().unwrap().is_none());
}

#[test]
fn the_example_validates_and_mistakes_are_told_together_by_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "example.yml",
        sandbox.run(&["validate", "--example"]).exits(0).stdout,
    );
    assert_eq!(
        sandbox.json(0, &["validate", "example.yml"])["results"][0]["warnings"],
        json!([])
    );
    sandbox.write(
        "bad.yml",
        "steps:\n  - tapp: Save\n  - type:\n      feild: Name\n      value: x\n",
    );
    for command in ["validate", "run"] {
        assert_eq!(
            sandbox.json(2, &[command, "bad.yml"])["failure"]["message"],
            "bad.yml:2: unknown action `tapp`; did you mean `tap`?\nbad.yml:4: unknown key `feild`; did you mean `field`?"
        );
    }
    assert_eq!(
        sandbox.json(2, &["run", "none/*.yml"])["failure"]["code"],
        "SCRIPT_NOT_FOUND"
    );
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for kind in ["flow", "task", "contract", "project"] {
        let published =
            fs::read_to_string(repository(&format!("docs/schemas/{kind}.schema.json"))).unwrap();
        let generated = Sandbox::new()
            .run(&["validate", "--schema", kind])
            .exits(0)
            .stdout;
        assert!(
            published == generated,
            "run: retap validate --schema {kind} > docs/schemas/{kind}.schema.json"
        );
    }
}
