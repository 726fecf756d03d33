//! `retap mcp`, through the official TypeScript client.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use retap_tests::{McpClient, RealApp, Sandbox, Server, wait_until};
use serde_json::{Value, json};

pub fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

/// The width of each inline picture.
pub fn pictures_in(result: &Value) -> Vec<u32> {
    let pictures = result["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|part| part["type"] == "image");
    let width = |part: &Value| {
        let bytes = base64::Engine::decode(
            &base64::prelude::BASE64_STANDARD,
            part["data"].as_str().unwrap(),
        )
        .unwrap();
        image::load_from_memory_with_format(&bytes, image::ImageFormat::Jpeg)
            .unwrap()
            .width()
    };
    pictures.map(width).collect()
}

/// The browser's profile is under the sandbox's home, so its arguments name that.
pub fn has_browser(sandbox: &Sandbox) -> bool {
    let processes = std::process::Command::new("ps")
        .args(["-axww", "-o", "args"])
        .output()
        .unwrap()
        .stdout;
    String::from_utf8_lossy(&processes).contains(sandbox.home().join("scratch").to_str().unwrap())
}

#[test]
fn a_client_adds_a_group_in_django_and_the_saved_flow_passes_on_a_fresh_app() {
    let sandbox = Sandbox::new();
    let app = RealApp::serve("django");
    let mut client = McpClient::connect(&sandbox);
    let mut session = |arguments: Value| {
        let reply = client.structured("retap_session", arguments);
        assert!(
            reply["status"] == "ok" || reply["flow"].is_string(),
            "{reply}"
        );
        reply
    };
    session(json!({ "action": "start", "url": app.url("/admin/") }));
    session(
        json!({ "action": "login", "email": "qa@example.test", "password": "correct-horse-42" }),
    );
    let groups = session(json!({ "action": "tap", "target": "Groups" }));
    let mut lines = groups["app"]["lines"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    let (add, _) = lines
        .find(|line| line.ends_with(r#"link "ADD GROUP""#))
        .unwrap()
        .split_once(' ')
        .unwrap();
    session(json!({ "action": "tap", "target": add }));
    session(json!({ "action": "type", "target": "Name", "text": "Reviewers" }));
    let added =
        session(json!({ "action": "tap", "target": { "role": "button", "label": "Save" } }));
    assert!(
        added["app"]["lines"]
            .to_string()
            .contains("was added successfully"),
        "{added}"
    );
    session(json!({ "action": "wait", "text": "was added successfully" }));
    let saved = session(json!({ "action": "save_flow", "name": "add group" }));
    session(json!({ "action": "end" }));
    drop((client, app));

    let fresh = RealApp::serve("django");
    let flow = saved["flow"].as_str().unwrap();
    sandbox.json(
        0,
        &[
            "run",
            flow,
            "--url",
            &fresh.url(""),
            "--email",
            "qa@example.test",
            "--password",
            "correct-horse-42",
        ],
    );
}

#[test]
fn calls_under_tapps_names_and_parameters_work() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let mut client = McpClient::connect(&sandbox);
    let email = "ada@example.test";
    let password = "right-horse-7";
    let calls = [
        json!({ "action": "start", "url": server.url("/sign-in.html"), "testEmail": email, "testPassword": password, "clearData": true, "authToken": "x" }),
        json!({ "action": "login" }),
        json!({ "action": "type", "id": "Task", "text": "Buy milk" }),
        json!({ "action": "tap", "x": 1, "y": 1 }),
        json!({ "action": "tap", "id": "Archive" }),
        json!({ "action": "swipe", "direction": "up" }),
        json!({ "action": "back" }),
        json!({ "action": "wait", "text": "Pay rent", "timeoutMs": 5000 }),
        json!({ "action": "tree", "full": true }),
    ];
    for call in calls {
        assert_eq!(
            client.structured("tapp_session", call.clone())["status"],
            "ok",
            "{call}"
        );
    }
    assert_eq!(
        pictures_in(&client.call(
            "tapp_session",
            json!({ "action": "screenshot", "label": "desk" })
        )),
        [700]
    );
    client.structured(
        "tapp_session",
        json!({ "action": "save_flow", "name": "desk", "addFinalAssertion": false }),
    );
    client.structured("tapp_session", json!({ "action": "end" }));

    let frame = client.call(
        "tapp_look",
        json!({ "capture": "latest", "at": 2, "maxWidth": 320 }),
    );
    assert_eq!(pictures_in(&frame), [320]);
    let checked = client.structured(
        "tapp_validate",
        json!({ "flowPath": ".retap/flows/desk.yml", "updateMap": true }),
    );
    assert_eq!(
        (&checked["status"], &checked["ignored"]),
        (&json!("passed"), &json!(["updateMap"]))
    );
    let run = json!({ "flowPath": ".retap/flows/desk.yml", "testEmail": email, "testPassword": password });
    assert_eq!(client.structured("tapp_run", run)["status"], "passed");
}

#[test]
fn results_are_small_typed_and_marked_as_the_apps() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let mut client = McpClient::connect(&sandbox);
    let url = server.url("/long.html");
    let looked = client.call("retap_look", json!({ "target": url, "tree": true }));
    assert!(text_of(&looked).len() < 8000 && looked["structuredContent"].to_string().len() < 8000);
    assert!(
        text_of(&looked).starts_with("<app-text>\n")
            && looked["structuredContent"]["shortened"] == true
    );
    assert_eq!(pictures_in(&looked), [700]);
    let run = &looked["structuredContent"]["runId"];
    assert!(
        text_of(&client.call(
            "retap_look",
            json!({ "run": run, "at": 1, "tree": true, "full": true })
        ))
        .len()
            > 8000
    );
    assert_eq!(
        pictures_in(&client.call("retap_look", json!({ "run": run, "frames": true }))).len(),
        1
    );
    let flow = json!({ "url": url, "steps": [{ "assert_exists": { "target": "Entry 401", "timeoutMs": 1 } }] });
    assert_eq!(
        client.structured("retap_run", json!({ "flow": flow }))["results"][0]["primaryFailure"]["stepIndex"],
        0
    );
    let prompt = client.send(
        json!({ "kind": "prompt", "name": "test-app", "arguments": { "goal": "file an entry" } }),
    );
    assert!(
        prompt["result"]["messages"][0]["content"]["text"]
            .as_str()
            .unwrap()
            .contains("file an entry")
    );
}

#[test]
fn each_other_tool_gives_the_result_of_its_command() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let mut client = McpClient::connect(&sandbox);
    let explore = json!({ "url": server.url("/"), "maxActions": 12, "baselineFindings": [], "interactive": false });
    let outcome =
        client.send(json!({ "kind": "call", "name": "tapp_explore", "arguments": explore }));
    let explored = &outcome["result"]["structuredContent"];
    assert!(
        explored["regression"]["new"]
            .to_string()
            .contains("planted fault"),
        "{outcome}"
    );
    assert!(
        outcome["progress"][1]["progress"].as_f64() > outcome["progress"][0]["progress"].as_f64()
    );
    assert_eq!(
        client.structured("retap_verify", json!({ "mode": "audit" }))["status"],
        "passed"
    );
    assert!(
        client.structured("retap_diff", json!({ "before": explored["runId"] }))["firstDivergence"]
            .is_null()
    );
    let shrink = json!({ "finding": "js_exception", "out": "bug.yml" });
    assert_eq!(client.structured("retap_shrink", shrink)["stepsAfter"], 1);
    let goal = client.call(
        "retap_explore",
        json!({ "target": server.url("/"), "goal": "Archive" }),
    );
    assert_eq!(
        (&goal["structuredContent"]["reached"], pictures_in(&goal)),
        (&json!(true), vec![700])
    );
    assert_eq!(
        client.structured("retap_verify", json!({}))["status"],
        "passed"
    );

    let reported = client.structured("retap_report", json!({}));
    let own = reported["total"].as_u64().unwrap();
    assert!(std::path::Path::new(reported["report"].as_str().unwrap()).is_file() && own >= 3);
    sandbox.write("other/index.html", "<h1>Other</h1>");
    assert_eq!(
        client.structured("retap_report", json!({ "projectDir": "other" }))["total"],
        0
    );
    assert_eq!(
        client.structured(
            "retap_report",
            json!({ "projectDir": "other", "allProjects": true })
        )["total"],
        own
    );
    client.structured(
        "retap_init",
        json!({ "projectDir": "other", "operation": "write" }),
    );
    assert!(sandbox.path("other/.retap/project.json").is_file());
    let started = client.structured(
        "retap_session",
        json!({ "action": "start", "projectDir": "other" }),
    );
    assert_eq!(started["app"]["screen"], "Other");
    let actor = json!({ "action": "actor_set", "name": "ada", "credentialBindings": { "email": { "env": "ADA" } } });
    assert_eq!(
        client.structured("retap_plan", actor)["actors"][0]["name"],
        "ada"
    );
    assert_eq!(
        client.structured("retap_doctor", json!({ "platform": "web" }))["status"],
        "passed"
    );
    assert!(
        text_of(&client.call("retap_build", json!({ "action": "boot" })))
            .contains("needs `simulator`")
    );
    assert_eq!(
        client.structured(
            "retap_feedback",
            json!({ "title": "An idea", "type": "idea" })
        )["submitted"],
        false
    );
}

#[test]
fn a_call_that_cannot_work_says_why_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let mut client = McpClient::connect(&sandbox);
    let start = json!({ "action": "start", "url": server.url("/") });
    assert!(
        text_of(&client.call("retap_session", json!({ "action": "back" })))
            .contains("SESSION_NOT_STARTED")
    );
    client.structured("retap_session", start.clone());
    let refusals = [
        (start, "SESSION_ACTIVE"),
        (json!({}), "missing field `action`"),
        (json!({ "action": "fly" }), "`action` is not valid"),
        (json!({ "action": "tap" }), "needs `target`"),
        (
            json!({ "action": "tap", "selector": "Idle" }),
            "no parameter named \"selector\"",
        ),
        (
            json!({ "action": "tap", "x": "left", "y": 1 }),
            "`x` is not valid",
        ),
        (json!({ "action": "tap", "target": 7 }), "`target`"),
        (
            json!({ "action": "steps", "steps": [{ "click": "Idle" }] }),
            "click",
        ),
    ];
    for (arguments, cause) in refusals {
        let result = client.call("retap_session", arguments);
        assert!(
            result["isError"] == true && text_of(&result).contains(cause),
            "{result}"
        );
    }
    assert!(
        client.send(json!({ "kind": "call", "name": "retap_fly" }))["error"]
            .to_string()
            .contains("retap_look")
    );

    let renamed = client.send(json!({ "kind": "call", "name": "tapp_ui_tree" }));
    assert!(
        renamed["error"]
            .to_string()
            .contains("call retap_look instead")
    );

    let endless = json!({ "action": "steps", "steps": [{ "wait_for": { "target": "Never", "timeoutMs": 250_000 } }, { "back": true }] });
    let cancelled = client
        .send(json!({ "kind": "call", "name": "retap_session", "arguments": endless, "cancelOnProgress": true }));
    assert!(
        cancelled["error"].is_string() && cancelled["progress"][0]["message"].is_string(),
        "{cancelled}"
    );
    let next = client
        .send(json!({ "kind": "call", "name": "retap_session", "arguments": { "action": "tap", "target": "Idle" } }));
    assert_eq!(next["result"]["structuredContent"]["status"], "ok");
    let log = sandbox.json(0, &["log", "latest"]);
    let results = log["events"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["kind"] == "result");
    assert!(
        results
            .map(|result| &result["status"])
            .all(|status| status == "passed"),
        "the wait ran to its end"
    );
}

#[test]
fn stdout_is_only_protocol_a_full_stderr_blocks_nothing_and_closing_ends_the_browser() {
    let sandbox = Sandbox::new();
    let server = Server::fixture("session");
    let (_never_read, mut stderr) = std::io::pipe().unwrap();
    rustix::fs::fcntl_setfl(&stderr, rustix::fs::OFlags::NONBLOCK).unwrap();
    while stderr.write(&[b'.'; 512]).is_ok() {}
    rustix::fs::fcntl_setfl(&stderr, rustix::fs::OFlags::empty()).unwrap();
    let mut process = sandbox
        .command(&["mcp", "--answer-within", "0"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr)
        .spawn()
        .unwrap();
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "raw", "version": "1" } });
    let start = json!({ "name": "retap_session", "arguments": { "action": "start", "url": server.url("/"), "structured": true } });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": start }),
    ];
    messages
        .iter()
        .for_each(|message| writeln!(process.stdin.as_mut().unwrap(), "{message}").unwrap());
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let answers: Vec<Value> = lines
        .by_ref()
        .take(2)
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
        .collect();
    assert_eq!(answers[1]["result"]["structuredContent"]["status"], "ok");
    assert!(has_browser(&sandbox));

    assert!(process.wait().unwrap().success() && lines.next().is_none());
    wait_until("the browser has gone", || !has_browser(&sandbox));
    assert_eq!(sandbox.json(0, &["look", "latest"])["outcome"], "completed");
}

#[test]
fn init_installs_the_skills_where_each_agent_looks() {
    let mut sandbox = Sandbox::new();
    let home = sandbox.path("home");
    sandbox.set_env("HOME", &home);
    let others = sandbox.write(".claude/skills/other/SKILL.md", "mine");
    sandbox.json(0, &["init", "--agent", "claude,codex,cursor,droid,other"]);
    for folder in [".claude", ".agents", ".cursor", ".factory"] {
        let skill =
            std::fs::read_to_string(sandbox.path(folder).join("skills/retap/SKILL.md")).unwrap();
        assert!(skill.starts_with("---\nname: retap\n"));
    }
    assert!(others.is_file() && !home.exists() && !sandbox.path(".retap").exists());
    sandbox.json(0, &["init", "--agent", "droid", "--global"]);
    assert!(
        home.join(".factory/skills/retap/SKILL.md").is_file() && !home.join(".claude").exists()
    );
    assert_eq!(
        sandbox.json(2, &["init", "--agent"])["failure"]["code"],
        "NO_AGENTS_SELECTED"
    );
    sandbox.json(2, &["init", "--agent", "emacs"]);
}
