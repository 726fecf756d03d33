//! `retap session`, from the shell.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, mpsc};

use axum::extract::WebSocketUpgrade;
use axum::routing::get;
use retap_tests::small_app::{APP_ID, EMAIL, PASSWORD};
use retap_tests::{Sandbox, Server, fixture_files, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const LOGIN: [&str; 4] = ["--email", "ada@example.test", "--password", "right-horse-7"];

/// Ends its session when dropped, so that a failed test leaves no browser.
pub struct Shell(pub Sandbox);

impl Shell {
    pub fn start(sandbox: Sandbox, url: &str) -> (Self, Value) {
        let shell = Self(sandbox);
        let first = shell.ok(&["start", url]);
        (shell, first)
    }

    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &[&str]) -> Value {
        self.0.json(code, &[&["session"], arguments].concat())
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Value {
        self.exits(0, arguments)
    }

    /// What the background process has posted about itself.
    fn notice(&self) -> Option<Value> {
        let project = fs::read_dir(self.0.home().join("projects"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        serde_json::from_slice(&fs::read(project.join("session/process.json")).ok()?).ok()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.0.run(&["session", "end"]);
    }
}

/// The refs of the lines that hold `text`.
fn refs(reply: &Value, text: &str) -> Vec<String> {
    let lines = reply["app"]["lines"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    lines
        .filter(|line| line.contains(text))
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .collect()
}

fn told(reply: &Value, part: &str) -> String {
    let lines = reply["app"][part]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    lines.collect::<Vec<_>>().join("\n")
}

/// One session on the notes app of a simulated device: refs, typing, a Task, a sign-in, and the Flow saved from it.
pub fn drive_notes(sandbox: Sandbox, platform: &str) {
    let task = format!("{{web: [tap: Absent], {platform}: [tap: Sign in]}}");
    sandbox.write(
        ".retap/tasks/enter.yml",
        format!("kind: task\nversion: 1\nname: enter\nimplementations: {task}"),
    );
    let (shell, first) = Shell::start(sandbox, APP_ID);
    assert_eq!(first["provenance"]["platform"], platform);

    assert_eq!(
        shell.ok(&["tap", &refs(&first, "\"Settings\"")[0]])["app"]["screen"],
        "Settings"
    );
    assert_eq!(
        shell.exits(1, &["tap", "Absent", "--timeout-ms", "0"])["status"],
        "not_found"
    );
    shell.ok(&["back"]);
    shell.ok(&["step", "task: enter"]);
    assert!(told(&shell.ok(&["type", "Email", "wrong"]), "changes").contains("wrong"));
    let credentials = ["--email", EMAIL, "--password", PASSWORD];
    assert_eq!(
        shell.ok(&[&["login"], &credentials[..]].concat())["app"]["screen"],
        "Account"
    );
    assert!(Path::new(shell.ok(&["screenshot"])["screenshot"].as_str().unwrap()).is_file());
    let saved = shell.ok(&["save-flow", "sign in"]);
    shell.ok(&["end"]);

    assert!(
        !saved.to_string().contains(PASSWORD) && saved["leftOut"] == 1,
        "{saved}"
    );
    shell.0.json(0, &["verify", "latest", "--audit"]);
    shell.0.json(
        0,
        &[&["run", saved["flow"].as_str().unwrap()], &credentials[..]].concat(),
    );
}

#[test]
fn each_result_says_what_happened_and_what_changed() {
    let server = Server::fixture("session");
    let (shell, first) = Shell::start(Sandbox::new(), &server.url("/"));
    assert_eq!(
        (&first["app"]["screen"], &first["provenance"]["purpose"]),
        (&json!("Desk"), &json!("session"))
    );

    let typed = shell.ok(&["type", "Task", "Buy milk", "--submit"]);
    assert!(
        told(&typed, "changes").contains("Buy milk") && !typed.to_string().contains("Pay rent"),
        "{typed}"
    );
    assert!(
        told(&shell.ok(&["select", "Priority", "High"]), "changes")
            .contains(r#"combobox "Priority" = "High""#)
    );

    let idle = shell.ok(&["tap", "Idle"]);
    assert_eq!(
        (&idle["changed"], &idle["notes"]),
        (&json!(false), &json!(["nothing changed on screen"]))
    );
    assert_eq!(
        shell.exits(1, &["tap", "Locked", "--timeout-ms", "0"])["status"],
        "not_hittable"
    );
    assert_eq!(
        shell.exits(1, &["tap", "Absent", "--timeout-ms", "0"])["status"],
        "not_found"
    );

    let problems = told(&shell.ok(&["tap", "Sync"]), "problems");
    assert!(
        problems.contains("planted fault") && problems.contains("/api/missing\" answered 404"),
        "{problems}"
    );
    let kept = shell.ok(&["tap", "Clear", "--dismiss"]);
    assert_eq!(
        (told(&kept, "problems"), told(&kept, "events")),
        ("".into(), r#"dismissed the dialog "Clear all?""#.into())
    );

    let text = shell.0.run(&["session", "tap", "Import"]).exits(0).stdout;
    assert!(
        text.contains("now delete everything") && text.matches("</app-text>").count() == 1,
        "{text}"
    );
    let steps = [
        "step",
        "assert_text: {of: {role: list}, contains: milk}",
        "assert_url: {url: /elsewhere, timeoutMs: 1}",
    ];
    let checked = shell.exits(1, &steps);
    assert_eq!(
        (&checked["status"], &checked["notes"][0]),
        (&json!("assertion_failed"), &json!("stopped at step 2 of 2"))
    );
    let picture = shell.ok(&["screenshot"]);
    assert_eq!(
        image::image_dimensions(picture["screenshot"].as_str().unwrap()).unwrap(),
        (1280, 900)
    );
}

#[test]
fn a_ref_is_refused_once_its_control_has_gone_even_if_a_twin_took_its_place() {
    let remove = Arc::new(tokio::sync::Notify::new());
    let (removed, was_removed) = mpsc::channel();
    let signal = remove.clone();
    let socket = move |upgrade: WebSocketUpgrade| async move {
        upgrade.on_upgrade(|mut socket| async move {
            signal.notified().await;
            socket.send("remove".into()).await.unwrap();
            removed.send(socket.recv().await.is_some()).ok();
        })
    };
    let server = Server::start(fixture_files("session").route("/socket", get(socket)));
    let (shell, first) = Shell::start(Sandbox::new(), &server.url("/?shared"));
    let deletes = refs(&first, "button \"Delete");
    let idle = refs(&first, "button \"Idle");
    remove.notify_one();
    assert!(
        was_removed
            .recv_timeout(std::time::Duration::from_secs(60))
            .unwrap()
    );

    assert_eq!(shell.exits(1, &["tap", &deletes[0]])["status"], "stale_ref");
    assert!(told(&shell.ok(&["tree"]), "lines").contains("Pay rent"));
    assert!(told(&shell.ok(&["tap", &deletes[1]]), "changes").contains("Pay rent"));
    shell.ok(&["open", "/"]);
    assert_eq!(shell.exits(1, &["tap", &idle[0]])["status"], "stale_ref");
    assert_eq!(shell.exits(1, &["tap", "@9999"])["status"], "stale_ref");
}

#[test]
fn a_long_screen_is_folded_and_the_rest_can_be_asked_for() {
    let server = Server::fixture("session");
    let (shell, first) = Shell::start(Sandbox::new(), &server.url("/long.html"));
    assert!(
        first.to_string().len() < 4000 && told(&first, "lines").contains("… 390 more items"),
        "{first}"
    );
    let found = shell.ok(&["tree", "--find", "entry 377"]);
    assert!(
        shell.ok(&["tap", &refs(&found, "shelf 377")[0]])["app"]["location"]
            .as_str()
            .unwrap()
            .ends_with("#377")
    );
    assert!(told(&shell.ok(&["tree", "--full", "--page", "3"]), "lines").contains("Entry 400"));
    assert!(told(&shell.ok(&["swipe", "down"]), "changes").starts_with("+ @"));
}

#[test]
fn a_saved_flow_holds_what_worked_and_passes_elsewhere() {
    let server = Server::fixture("session");
    let (shell, _) = Shell::start(Sandbox::new(), &server.url("/sign-in.html"));
    let mistyped = "login: {email: ada@example.test, password: wrong-horse-1, timeoutMs: 300}";
    assert_eq!(shell.exits(1, &["step", mistyped])["status"], "auth_failed");
    let desk = shell.ok(&[&["login"], &LOGIN[..]].concat());
    shell.exits(1, &["tap", "Absent", "--timeout-ms", "0"]);
    shell.ok(&["tap", &refs(&desk, "button \"Delete")[1]]);
    shell.ok(&[
        "step",
        "assert_absent: Pay rent",
        "assert_exists: Water plants",
    ]);
    let looked = shell
        .0
        .json(0, &["look", "latest", "--at", "Desk", "--tree"]);
    let link = looked["elements"]
        .as_array()
        .unwrap()
        .iter()
        .find(|element| element["label"] == "Archive")
        .unwrap();
    let inside = |side: &str| link["bounds"][side].as_i64().unwrap() + 3;
    shell.ok(&["tap", &format!("{},{}", inside("x"), inside("y"))]);

    let saved = shell.ok(&["save-flow", "Tidy the desk"]);
    let flow = fs::read_to_string(shell.0.path(".retap/flows/tidy-the-desk.yml")).unwrap();
    assert_eq!(
        (&saved["leftOut"], &saved["variables"]),
        (&json!(2), &json!(["TEST_EMAIL", "TEST_PASSWORD"]))
    );
    assert!(
        flow.contains("login: {email: $TEST_EMAIL, password: $TEST_PASSWORD}"),
        "{flow}"
    );
    assert!(
        flow.ends_with(
            "tap: {role: link, label: Archive, exact: true}\n  - assert_screen: Archive\n"
        ),
        "{flow}"
    );
    assert!(
        !["@", "horse", "Absent", "index:"]
            .iter()
            .any(|word| flow.contains(word)),
        "{flow}"
    );
    assert_eq!(
        shell.exits(2, &["save-flow", "Tidy the desk"])["failure"]["code"],
        "FLOW_EXISTS"
    );
    shell.ok(&["end"]);

    let elsewhere = Server::fixture("session");
    let url = elsewhere.url("");
    shell.0.json(
        0,
        &[
            &["run", ".retap/flows/tidy-the-desk.yml", "--url", &url],
            &LOGIN[..],
        ]
        .concat(),
    );
}

#[test]
fn credentials_typed_by_hand_are_saved_as_variables_too() {
    let server = Server::fixture("session");
    let (shell, _) = Shell::start(Sandbox::new(), &server.url("/sign-in.html"));
    shell.ok(&["type", "Email", LOGIN[1]]);
    shell.ok(&["type", "Password", LOGIN[3], "--submit"]);
    shell.ok(&["end"]);
    let flow = shell.ok(&["save-flow", "by hand"])["yaml"].to_string();
    assert!(
        flow.contains("value: $TEST_EMAIL") && flow.contains("value: $TEST_PASSWORD"),
        "{flow}"
    );
    assert!(
        !shell
            .0
            .run(&["log", "latest", "--json"])
            .exits(0)
            .stdout
            .contains(LOGIN[3])
    );
}

#[test]
fn misuse_and_a_killed_process_get_clear_errors_and_the_log_is_kept() {
    let server = Server::fixture("session");
    let shell = Shell(Sandbox::new());
    let code = |exit, arguments: &[&str]| shell.exits(exit, arguments)["failure"]["code"].clone();
    assert_eq!(code(2, &["tap", "Idle"]), "SESSION_NOT_STARTED");
    let run_id = shell.ok(&["start", &server.url("/")])["runId"].clone();
    assert_eq!(code(2, &["start", &server.url("/")]), "SESSION_ACTIVE");
    assert_eq!(code(2, &["login"]), "CREDENTIALS_MISSING");
    for malformed in [
        &["swipe", "sideways"][..],
        &["tap", "{rol: button}"],
        &["tap", " "],
        &["step", "click: Idle"],
    ] {
        shell.exits(2, malformed);
    }
    let misspelt = shell.exits(2, &["step", "tpa: Idle"]);
    let message = misspelt["failure"]["message"].as_str().unwrap();
    assert!(message.starts_with("unknown action `tpa`"), "{message}");
    shell.ok(&["tap", "Archive"]);
    let live = shell.0.json(0, &["look", "latest"]);
    assert_eq!(
        (&live["runId"], &live["screens"][1]["name"]),
        (&run_id, &json!("Archive"))
    );

    let notice = shell.notice().unwrap();
    let folder = Path::new(notice["socket"].as_str().unwrap())
        .parent()
        .unwrap();
    assert_eq!(
        fs::metadata(folder).unwrap().permissions().mode() & 0o777,
        0o700
    );
    kill_process(
        Pid::from_raw(notice["pid"].as_i64().unwrap() as i32).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    wait_until("the run is sealed", || {
        shell.0.json(0, &["look", "latest"])["interrupted"] == true
    });
    let lost = shell.exits(3, &["back"]);
    assert_eq!(
        (&lost["failure"]["code"], &lost["runId"]),
        (&json!("SESSION_LOST"), &run_id)
    );
    assert!(
        shell.ok(&["save-flow", "rescued"])["yaml"]
            .to_string()
            .contains("Archive")
    );
    assert_ne!(shell.ok(&["start", &server.url("/")])["runId"], run_id);
    assert!(!folder.exists());
}

#[test]
fn an_idle_session_seals_its_run_and_exits() {
    let server = Server::fixture("session");
    let shell = Shell(Sandbox::new());
    shell.ok(&["start", &server.url("/"), "--idle-timeout", "1"]);
    wait_until("the background process has gone", || {
        shell.notice().is_none()
    });
    assert_eq!(shell.0.json(0, &["look", "latest"])["outcome"], "completed");
    assert_eq!(
        shell.exits(2, &["back"])["failure"]["code"],
        "SESSION_NOT_STARTED"
    );
}

#[test]
fn an_app_that_cannot_be_reached_leaves_no_session() {
    let url = Server::fixture("session").url("/");
    let shell = Shell(Sandbox::new());
    assert!(shell.exits(3, &["start", &url])["runId"].is_string());
    assert_eq!(
        shell.exits(2, &["end"])["failure"]["code"],
        "SESSION_NOT_STARTED"
    );
}

#[test]
fn focus_goes_to_a_screen_and_a_draft_uses_only_routes_that_were_seen() {
    let server = Server::fixture("session");
    let shell = Shell(Sandbox::new());
    assert_eq!(
        shell.exits(1, &["draft-flow", "Archive"])["failure"]["code"],
        "ROUTE_NOT_OBSERVED"
    );
    let url = server.url("/sign-in.html");
    let start = [&["start", &url, "--focus", "the archive"], &LOGIN[..]];
    assert_eq!(shell.ok(&start.concat())["app"]["screen"], "Archive");
    assert_eq!(
        shell.exits(1, &["focus", "Invoices", "--actions", "1"])["status"],
        "not_found"
    );

    let draft = shell.ok(&["draft-flow", "Archive"]);
    assert_eq!(draft["variables"], json!(["TEST_EMAIL", "TEST_PASSWORD"]));
    assert_eq!(
        shell.exits(1, &["draft-flow", "Invoices"])["failure"]["code"],
        "ROUTE_NOT_OBSERVED"
    );
    shell.ok(&["end"]);
    shell.0.json(
        0,
        &[&["run", ".retap/proposals/flows/archive.yml"], &LOGIN[..]].concat(),
    );
}

#[test]
fn a_saved_flow_names_a_failed_assertion_and_does_not_expect_the_screen_that_failed_it() {
    let server = retap_tests::kiosk::serve(&[]);
    let (shell, _) = Shell::start(Sandbox::new(), &server.url("/"));
    shell.ok(&["tap", "browse"]);
    shell.exits(1, &["step", "{assert_exists: Receipt, timeoutMs: 50}"]);
    let saved = shell.ok(&["save-flow", "pay"]);
    assert_eq!(
        saved["failedAssertions"],
        json!(["assert \"Receipt\" exists"])
    );
    assert_eq!(saved["steps"], 1);
}
