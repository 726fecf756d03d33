//! The Flow language: selectors, assertions, variables, branches and loops.

use std::fs;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use retap_tests::{Sandbox, Server};
use serde_json::{Value, json};

use crate::flow::{assert_has, page};
use crate::session::Shell;

const TOKEN: &str = "kq7Zp2vX9mW4tR8nB3cL";

const SHOP: &str = r#"<title>Orders (3)</title>
<table>
  <tr><td>Ada<td><a href=#1>Order 1</a><td><button onclick="say('edit Ada')">Edit</button>
  <tr><td>Ada Lovelace<td><a href=#2>Order 2</a><td><button onclick="say('edit Lovelace')">Edit</button>
  <tr><td>Bob<td><a href=#3 onclick="say('order 3')">Order 3</a><td><button disabled>Edit</button>
</table>
<label>Title <input id=heading value=Milk></label>
<label><input type=checkbox> Remember me</label>
<label><input type=checkbox onclick="return false"> Locked</label>
<p id=total>12.00</p><p id=said>Nothing</p><p id=odd>a+b "c"</p>
<button onclick="save()">Save</button>
<ul id=notes><li>One<li>Two<li>Three</ul><button onclick="notes.lastElementChild.remove()">Pop</button>
<script>
  const say = (text) => { said.textContent = text; };
  async function save() {
    const body = JSON.stringify({title: heading.value, count: 2});
    const order = await (await fetch('/api/orders', {method: 'POST', body})).json();
    say(`Saved ${order.title} as number ${order.id}`);
  }
</script>"#;

type Orders = Arc<Mutex<Vec<String>>>;

fn shop() -> (Server, Orders) {
    let orders = Orders::default();
    let add = |State(orders): State<Orders>, body: String| async move {
        let order: Value = serde_json::from_str(&body).unwrap();
        let title = order["title"].as_str().unwrap().to_owned();
        orders.lock().unwrap().push(title.clone());
        Json(json!({"id": 41, "title": title}))
    };
    let sign_in = || async { Json(json!({"user": {"id": 7}, "pass": TOKEN})) };
    let me = |headers: HeaderMap| async move {
        if headers[header::AUTHORIZATION] != format!("Bearer {TOKEN}") {
            return Err(StatusCode::UNAUTHORIZED);
        }
        Ok(Json(json!({"name": "Ada", "admin": true})))
    };
    let api = Router::new()
        .route("/api/orders", post(add))
        .route("/api/session", post(sign_in))
        .route("/api/users/7", get(me))
        .with_state(orders.clone());
    (Server::start(page(SHOP).merge(api)), orders)
}

#[track_caller]
fn run(sandbox: &Sandbox, server: &Server, exit_code: i32, flow: &str) -> Value {
    sandbox.write("flow.yml", flow);
    let result = sandbox.json(exit_code, &["run", "flow.yml", "--url", &server.url("/")]);
    result["results"][0].clone()
}

#[test]
fn check_on_a_box_that_disappears_passes_only_if_the_box_changed() {
    let server = Server::start(page(
        r#"<label><input type=checkbox onchange="this.parentNode.remove()"> Done</label>
        <label><input type=checkbox onclick="this.parentNode.remove(); return false"> Broken</label>"#,
    ));
    let flow = "steps: [check: Done, {check: Broken, timeoutMs: 1000}]";
    let result = run(&Sandbox::new(), &server, 1, flow);
    assert_eq!(result["steps"][0]["status"], "passed");
    assert_has(&result["steps"][1]["failure"]["message"], "went away");
}

fn descriptions(result: &Value) -> Vec<&str> {
    let steps = result["steps"].as_array().unwrap().iter();
    steps
        .map(|step| step["description"].as_str().unwrap())
        .collect()
}

#[test]
fn selectors_and_assertions_pass_when_they_should_and_survive_being_saved() {
    let (server, _) = shop();
    let sandbox = Sandbox::new();
    let flow = r#"steps:
      - tap: {role: button, label: Edit, within: {role: row, has: Ada}}
      - assert_text: {of: said, equals: edit Ada}
      - tap: {role: link, label: {regex: '^Order \d+$'}, index: -1}
      - assert_text: {of: said, equals: {regex: 'order \d'}}
      - assert_url: {regex: '#\d$'}
      - assert_count: {of: {role: row}, equals: 3}
      - assert_count: {of: {role: row, has: Ada}, equals: 2}
      - assert_count: {of: {role: row, has: {role: button, enabled: false}}, max: 1, min: 1}
      - assert_count: {of: {role: row, hasNot: {regex: ^Ada}}, equals: 1}
      - assert_list: {of: {role: listitem}, equals: [One, Two, {regex: T.*}]}
      - assert_exists: {regex: '^\d+\.\d\d$'}
      - assert_value: {of: Title, equals: Milk}
      - assert_text: {of: {id: total}, equals: 12.00}
      - assert_text: {of: {id: total}, notContains: 12.50}
      - assert_title: Orders (3)
      - assert_state: {of: Remember me, checked: false}
      - check: Remember me
      - check: Remember me
      - assert_state: {of: Remember me, checked: true, enabled: true, focused: true}
      - assert_exists: {role: checkbox, checked: true}
      - uncheck: Remember me
      - assert_absent: {role: checkbox, checked: true}
      - assert_request: {method: POST, url: /api/orders, count: 0}
      - tap: Save
      - assert_request: {method: POST, url: /api/orders, json: {count: 2}, status: 200}
      - assert_request: {url: '/api/*', contains: Milk, count: 1}"#;
    run(&sandbox, &server, 0, flow);
    let audit = sandbox.json(0, &["verify", "latest", "--audit"]);
    assert_eq!(audit["checked"]["assertions"], 20);
    sandbox.json(0, &["verify", "latest", "--offline"]);
    let saved = sandbox.json(0, &["session", "save-flow", "again", "--run", "latest"]);
    sandbox.json(0, &["run", saved["flow"].as_str().unwrap()]);
}

#[test]
fn each_assertion_fails_with_expected_beside_actual() {
    let (server, _) = shop();
    let sandbox = Sandbox::new();
    let cases = [
        ("assert_count: {of: {role: row}, equals: 2}", "2", "3"),
        ("assert_count: {of: {role: row}, min: 4}", "at least 4", "3"),
        ("assert_value: {of: Title, equals: milk}", "milk", "Milk"),
        ("assert_text: {of: total, equals: 12}", "12", "12.00"),
        (
            "assert_text: {of: total, notContains: 12.00}",
            "12.00",
            "12.00",
        ),
        (
            "assert_text: {of: total, equals: {regex: '\\d+'}}",
            "/\\d+/",
            "12.00",
        ),
        (
            "assert_list: {of: {role: listitem}, equals: [One, Two]}",
            "Two",
            "Three",
        ),
        (
            "assert_state: {of: Remember me, checked: true}",
            "checked",
            "not checked",
        ),
        ("assert_title: {contains: Basket}", "Basket", "Orders (3)"),
        ("assert_url: {regex: basket}", "basket", "127.0.0.1"),
        ("assert_that: {value: a, equals: b}", "b", "a"),
        ("check: Locked", "checked", "unchecked"),
        (
            "assert_request: {url: /api/orders, json: {count: 3}}",
            "3",
            "\"count\":2",
        ),
        ("assert_request: {url: /api/baskets}", "baskets", "(none)"),
        ("assert_request: {url: /api/orders}", "at least 2", "1"),
        (
            "read: {of: total, extract: '[a-z]+', into: WORD}",
            "[a-z]",
            "12.00",
        ),
    ];
    let mut flow = "continueOnFailure: true\ntimeoutMs: 50\nsteps:
- {tap: Save, timeoutMs: 6000}\n- assert_request: /api/orders\n"
        .to_owned();
    for (step, _, _) in cases {
        flow += &format!("- {step}\n");
    }
    flow += "- assert_state: {of: Edit, enabled: true}\n- assert_exists: $WORD";
    let result = run(&sandbox, &server, 1, &flow);
    let steps = &result["steps"].as_array().unwrap()[2..];
    for ((step, expected, actual), result) in cases.iter().zip(steps) {
        assert_eq!(result["status"], "failed", "{step}");
        assert_has(&result["failure"]["expected"], expected);
        assert_has(&result["failure"]["actual"], actual);
    }
    assert_eq!(steps[cases.len()]["failure"]["code"], "ambiguous");
    assert_eq!(
        steps[cases.len() + 1]["failure"]["code"],
        "variable_missing"
    );
    sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn values_of_the_run_reach_later_steps_as_text_and_a_live_replay_gets_its_own() {
    let (server, orders) = shop();
    let sandbox = Sandbox::new();
    let flow = r#"
    setup:
      - request: {path: /api/session, save: {USER: /user/id, KEY: /pass}}
    steps:
      - request:
          method: GET
          path: /api/users/$USER
          headers: {authorization: Bearer $KEY}
          expect: {admin: true}
          save: {NAME: /name}
      - type: {field: Title, value: $NAME-$UNIQUE}
      - tap: Save
      - assert_exists: Saved Ada-$UNIQUE
      - read: {of: said, extract: 'number (\d+)', into: ORDER}
      - assert_that: {value: $ORDER, equals: 41}
      - read: {of: {role: row}, count: true, into: ROWS}
      - assert_that: {value: $ROWS, equals: 3}
      - read: {of: odd, into: ODD}
      - assert_text: {of: odd, equals: {regex: $ODD}}
      - request: {path: /api/orders, body: {title: $ODD}}"#;
    let result = run(&sandbox, &server, 0, flow);
    sandbox.json(0, &["verify", "latest"]);
    let titles = orders.lock().unwrap().clone();
    assert!(titles[0].starts_with("Ada-") && titles[2].starts_with("Ada-"));
    assert_ne!(titles[0], titles[2]);
    assert_eq!(titles[1], r#"a+b "c""#);

    let log = sandbox.json(0, &["log", "latest"]).to_string();
    assert!(!log.contains(TOKEN) && !result.to_string().contains(TOKEN));
    let saved = sandbox.json(0, &["session", "save-flow", "again", "--run", "latest"]);
    assert_has(&saved["yaml"], "$NAME-$UNIQUE");
    drop(server);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);
}

#[test]
fn only_the_branch_that_holds_runs_and_a_loop_must_end() {
    let (server, _) = shop();
    let sandbox = Sandbox::new();
    let flow = "steps:
      - if: Cookie banner
        then: [tap: Accept]
        else:
          - if: {assert_value: {of: Title, equals: Milk}}
            then: [check: Remember me]
      - repeat: {each: [Tea, Rye], as: ITEM, steps: [type: {field: Title, value: $ITEM}]}
      - repeat: {while: {role: listitem}, max: 5, steps: [tap: Pop]}
      - assert_count: {of: {role: listitem}, equals: 0}";
    let result = run(&sandbox, &server, 0, flow);
    let performed = descriptions(&result);
    let count = |start: &str| {
        performed
            .iter()
            .filter(|step| step.starts_with(start))
            .count()
    };
    assert_eq!([count("check"), count("type"), count("tap")], [1, 2, 3]);
    assert_eq!(performed[4], r#"type "Rye" into "Title""#);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    sandbox.json(0, &["verify", "latest", "--offline"]);

    let endless = "steps: [repeat: {while: {role: listitem}, max: 2, steps: [tap: Pop]}]";
    let result = run(&sandbox, &server, 1, endless);
    assert_has(&result["primaryFailure"]["message"], "must not hold");
}

#[test]
fn examples_are_scripts_of_their_own_and_tags_choose_among_them() {
    let (server, orders) = shop();
    let sandbox = Sandbox::new();
    sandbox.write(
        "flows/save.yml",
        "name: Save $ITEM\ntags: [smoke]\nexamples: [{ITEM: Tea}, {ITEM: Rye}]
steps: [type: {field: Title, value: $ITEM}, tap: Save]",
    );
    sandbox.write(
        "flows/slow.yml",
        "tags: slow\nsteps: [assert_exists: Nowhere]",
    );
    let url = server.url("/");
    let run = |exit_code, filter: &[&str]| {
        sandbox.json(
            exit_code,
            &[&["run", "flows", "--url", &url], filter].concat(),
        )
    };
    let result = run(0, &["--skip-tag", "slow"]);
    assert_eq!(result["results"][1]["name"], "Save Rye [2]");
    run(0, &["--grep", "tea", "--tag", "smoke"]);
    assert_eq!(*orders.lock().unwrap(), ["Tea", "Rye", "Tea"]);
    assert_eq!(
        run(2, &["--grep", "none"])["failure"]["code"],
        "SCRIPT_NOT_FOUND"
    );
}

#[test]
fn a_command_runs_from_a_file_with_values_as_text_and_never_from_a_bundle() {
    let (server, _) = shop();
    let sandbox = Sandbox::new();
    let flow = r#"
    vars: {NOTE: '; touch injected'}
    steps:
      - shell: {command: 'echo noise >&2; echo seeded $NOTE | tee seed.txt', into: OUT}
      - assert_that: {value: $OUT, equals: seeded ; touch injected}
      - shell: echo no database; exit 3"#;
    let result = run(&sandbox, &server, 1, flow);
    assert_eq!(result["primaryFailure"]["code"], "command_failed");
    assert_has(&result["primaryFailure"]["message"], "no database");
    assert!(!sandbox.path("injected").exists());

    fs::remove_file(sandbox.path("seed.txt")).unwrap();
    sandbox.json(0, &["bundle", "export", "latest", "--out", "theirs.retap"]);
    let refusals = [
        &["verify", "theirs.retap"][..],
        &["shrink", "theirs.retap", "--out", "short.yml"],
        &["session", "save-flow", "theirs", "--run", "theirs.retap"],
    ];
    for arguments in refusals {
        assert_eq!(
            sandbox.json(2, arguments)["failure"]["code"],
            "RUN_UNTRUSTED"
        );
    }
    let replayed = sandbox.json(1, &["verify", "theirs.retap", "--offline"]);
    assert_eq!(replayed["reproduced"], true);
    assert!(!sandbox.path("seed.txt").exists());
}

#[test]
fn a_session_keeps_what_it_read_and_runs_no_command() {
    let (server, _) = shop();
    let (shell, _) = Shell::start(Sandbox::new(), &server.url("/"));
    shell.ok(&["step", "read: {of: total, into: TOTAL}"]);
    shell.ok(&["step", "type: {field: Title, value: $TOTAL}"]);
    shell.ok(&["step", "assert_value: {of: Title, equals: 12.00}"]);
    shell.exits(2, &["step", "shell: touch marker"]);
    assert_has(&shell.ok(&["save-flow", "copy"])["yaml"], "value: $TOTAL");
}

#[test]
fn shrinking_keeps_the_step_that_sets_a_variable() {
    let (server, _) = shop();
    let sandbox = Sandbox::new();
    let flow = "steps:
      - check: Remember me
      - read: {of: total, into: TOTAL}
      - tap: Pop
      - {assert_value: {of: Title, equals: $TOTAL}, timeoutMs: 50}";
    run(&sandbox, &server, 1, flow);
    sandbox.json(0, &["shrink", "latest", "--out", "short.yml"]);
    let short = fs::read_to_string(sandbox.path("short.yml")).unwrap();
    assert!(
        short.contains("into: TOTAL") && short.contains("$TOTAL"),
        "{short}"
    );
    assert!(!short.contains("Remember me"), "{short}");
}

#[test]
fn a_step_that_could_not_fail_or_cannot_work_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    let cases = [
        ("assert_count: {of: Row, min: 0}", "could not fail"),
        ("assert_count: {of: Row}", "`equals` is missing"),
        ("assert_state: {of: Row}", "names no state"),
        ("assert_state: {of: Row, cheked: true}", "checked"),
        (
            "assert_value: {of: A, equals: a, contains: b}",
            "more than one check",
        ),
        (
            "tap: {label: {regex: '('}}",
            "not a valid regular expression",
        ),
        ("tap: {role: row, has: {role: buton}}", "button"),
        (
            "stub: {url: api/rates, status: 500}",
            "neither a path nor a URL",
        ),
        ("stub: {url: /api/rates}", "does nothing"),
        ("read: {of: A, into: 1st}", "not a name"),
        ("{if: {tap: Save}, then: [tap: A]}", "must be an assertion"),
        (
            "repeat: {times: 2, each: [a], steps: [tap: A]}",
            "exactly one",
        ),
        (
            "repeat: {times: 4000000000, steps: [tap: A]}",
            "more than 100000 steps",
        ),
        ("assert_exists: $ORDER", "unknown variable"),
    ];
    for (step, complaint) in cases {
        sandbox.write("flow.yml", format!("url: /\nsteps:\n  - {step}"));
        let failure = &sandbox.json(2, &["validate", "flow.yml"])["failure"];
        assert_has(&failure["message"], "flow.yml:3");
        assert_has(&failure["message"], complaint);
    }
}
