//! A step acts on the control that was meant or on none, and a check can fail.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use retap_tests::{Sandbox, Server};
use serde_json::Value;

use crate::flow::{assert_has, run, run_with, serve};

const LOGIN: [&str; 4] = ["--email", "kim@example.test", "--password", "tide-pool-77"];

/// Each step's failure code, or `passed`.
fn outcomes(result: &Value) -> Vec<&str> {
    let steps = result["steps"].as_array().unwrap();
    steps
        .iter()
        .map(|step| step["failure"]["code"].as_str().unwrap_or("passed"))
        .collect()
}

#[test]
fn a_guess_is_refused_and_a_harmless_partial_match_is_told() {
    let app = serve(
        "<h1>Shelves</h1><p id=done>Did:</p>
        <ul><li>Oat milk <button>Discard</button><li>Milk <button>Discard</button></ul>
        <button><b>Erase</b> every shelf</button> <button>Print the list</button>
        <script>onclick = ({target}) => done.append(` [${target.parentElement.firstChild.textContent.trim()}]`)</script>",
    );
    let sandbox = Sandbox::new();
    let steps = "- {tap: Discard, optional: true, timeoutMs: 0}
        - {tap: Erase, optional: true, timeoutMs: 0}
        - {tap: {label: Discard, within: {role: listitem, text: Oat}}, optional: true, timeoutMs: 0}
        - tap: {label: Discard, within: {role: listitem, text: Milk}}
        - assert_exists: {id: done, text: 'Did: [Milk]', exact: true}
        - tap: Print";
    let result = run(&sandbox, 0, &app.url("/"), steps);
    assert_eq!(
        outcomes(&result)[..3],
        ["ambiguous", "partial_match", "partial_match"]
    );
    assert_has(&result["steps"][5]["partialMatches"][0], "Print the list");
    sandbox.json(0, &["verify", "latest", "--audit"]);

    let message = result["steps"][0]["failure"]["message"].as_str().unwrap();
    let offered = message.lines().nth(1).unwrap();
    let steps = format!("- tap: {offered}\n- assert_exists: 'Did: [Oat milk]'\n- tap: Print");
    run(&sandbox, 0, &app.url("/"), &steps);
    let shown = sandbox.run(&["run", "flow.yml"]).exits(0).stdout;
    assert!(
        shown.contains("\"Print\" matched only a part of"),
        "{shown}"
    );
}

#[test]
fn a_saved_flow_acts_on_its_own_record_or_on_none_when_the_data_has_changed() {
    let names = Arc::new(Mutex::new(vec!["Menu", "Prices"]));
    let shown = names.clone();
    let page = move || async move {
        let names = shown.lock().unwrap().clone();
        let each =
            |part: fn(&str) -> String| names.iter().map(|name| part(name)).collect::<String>();
        let rows = each(|name| format!("<tr><td>{name}<td><button name='{name}'>Hide</button>"));
        let cards =
            each(|name| format!("<div><h3>{name}</h3><button name='{name}'>Pin</button></div>"));
        Html(format!(
            "<h1>Site</h1><table>{rows}</table>{cards}<p id=done>Did:</p>
            <script>onclick = ({{target}}) => done.append(` [${{target.name}}]`)</script>"
        ))
    };
    let app = Server::start(Router::new().route("/", get(page)));
    let sandbox = Sandbox::new();
    let steps = "- tap: {label: Hide, index: 0}\n- tap: {label: Pin, index: 0}\n- assert_exists: 'Did: [Menu] [Menu]'";
    let recorded = run(&sandbox, 0, &app.url("/"), steps);
    let run_id = recorded["runId"].as_str().unwrap();
    let saved = sandbox.json(0, &["session", "save-flow", "hide", "--run", run_id]);
    let flow = saved["flow"].as_str().unwrap();

    *names.lock().unwrap() = vec!["Menu for kids", "Prices", "Menu"];
    sandbox.json(0, &["run", flow]);
    *names.lock().unwrap() = vec!["Menu for kids", "Prices"];
    let result = sandbox.json(1, &["run", flow]);
    assert_eq!(outcomes(&result["results"][0]), ["not_found"]);
}

#[test]
fn what_lies_past_the_limits_of_a_reading_is_searched_for() {
    // Hidden elements use up the reading's budget without making the tree large.
    let app = serve(
        "<h1>Ledger</h1><p id=done></p><pre id=log></pre><div id=filler hidden></div><table id=ledger></table>
        <label>Memo <input></label><p role=alert>Sync stopped</p>
        <script>
        log.textContent = 'line '.repeat(5000) + 'disk full';
        const unseen = document.createElement('div');
        unseen.innerHTML = '<i hidden></i>'.repeat(300000);
        filler.replaceWith(unseen);
        for (let n = 1; n <= 2500; n++) ledger.insertRow().innerHTML = `<td>Entry ${n}<td><button>Open</button>`;
        ledger.onclick = ({target}) => done.textContent = 'Opened ' + target.closest('tr').cells[0].textContent;
        </script>",
    );
    let sandbox = Sandbox::new();
    let steps = "- {assert_absent: Sync stopped, optional: true, timeoutMs: 0}
        - {assert_absent: disk full, optional: true, timeoutMs: 0}
        - {assert_absent: Entry, optional: true, timeoutMs: 0}
        - assert_absent: Entry 2501
        - tap: {label: Open, within: {role: row, text: Entry 240}}
        - assert_exists: Opened Entry 240
        - type: {field: Memo, value: x}";
    let result = run(&sandbox, 0, &app.url("/"), steps);
    let message = |step: usize| &result["steps"][step]["failure"]["message"];
    assert_has(message(0), "is still there");
    assert_has(message(1), "is still there");
    assert_has(message(2), "too large to tell");
    sandbox.json(0, &["verify", "latest", "--audit"]);
}

#[test]
fn no_sign_in_or_screen_assertion_passes_on_an_error_page() {
    const FIELDS: &str = "<input name=user aria-label=Email><input name=pass type=password aria-label=Password><button>Log in</button>";
    let form = |Path(status): Path<u16>| async move {
        Html(format!(
            "<form method=post action=/home/{status}>{FIELDS}</form>"
        ))
    };
    // An app that asks for a sign-in with a 401, and then draws itself in the same document.
    let in_place = |Path(status): Path<u16>| async move {
        let page = format!(
            "<form>{FIELDS}</form><script>onsubmit = async (event) => {{
                event.preventDefault();
                await fetch('/home/{status}', {{method: 'POST', body: event.target.pass.value}});
                document.body.innerHTML = '<h1>Home</h1>';
            }}</script>"
        );
        (StatusCode::UNAUTHORIZED, Html(page))
    };
    let home = |Path(status): Path<u16>| async move {
        (StatusCode::from_u16(status).unwrap(), Html("<h1>Home</h1>"))
    };
    let app = Server::start(
        Router::new()
            .route("/form/{status}", get(form))
            .route("/in-place/{status}", get(in_place))
            .route("/home/{status}", post(home)),
    );
    let check = "- {login: true, optional: true, timeoutMs: 300}\n- {assert_screen: Home, optional: true, timeoutMs: 0}";
    let steps = ["/form/200", "/form/403", "/in-place/200", "/in-place/403"]
        .map(|path| format!("- open: {path}\n{check}\n"))
        .concat();
    let result = run_with(&Sandbox::new(), 0, &app.url("/form/200"), &steps, &LOGIN);
    let checks: Vec<_> = outcomes(&result)
        .chunks(3)
        .map(|each| each[1..].join(" "))
        .collect();
    assert_eq!(
        checks,
        [
            "passed passed",
            "auth_failed assertion_failed",
            "passed passed",
            "auth_failed passed"
        ]
    );
}

#[test]
fn a_selector_that_only_the_browser_can_refuse_is_told_with_its_line() {
    let app = serve("<h1>List</h1>");
    let sandbox = Sandbox::new();
    sandbox.write(
        "f.yml",
        "steps:\n- settle:\n- assert_absent: {css: 'p:nth-kid(2)'}",
    );
    let refusal = sandbox.json(2, &["run", "f.yml", "--url", &app.url("/")]);
    assert_has(&refusal["failure"]["message"], "f.yml:3: ");
}
