//! The checks that judge what a screen shows and what came of an action. Each fault stands beside a look-alike.
//!
//! Most tests lead the way with a Flow, so that they do not depend on what an exploration chooses.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::{any, get};
use axum::{Form, Router};
use retap_tests::{Sandbox, Server, fixture_files, repository};
use serde_json::Value;
use tower_http::services::ServeDir;

use crate::flow::{events, page, run, serve};

/// A step that examines the screen and passes, whatever it finds there.
const EXAMINE: &str = "- assert_no_finding: {finding: crash, timeoutMs: 3500}";

fn app() -> Router {
    fixture_files("noticing")
        .nest_service("/modules", ServeDir::new(repository("node_modules")))
        .route("/api/hang/{what}", any(std::future::pending::<()>))
        .route("/api/ok", any(|| async { "[]" }))
        .route("/api/refused", any(|| async { StatusCode::BAD_REQUEST }))
        .route(
            "/fallback.js",
            get(|| async { Html("<!-- the app's shell -->") }),
        )
}

/// Runs the steps from a page, examining the screen after each, and returns the run's findings.
fn findings_after(app: Router, page: &str, steps: &[&str]) -> Vec<Value> {
    let server = Server::start(app);
    let sandbox = Sandbox::new();
    let mut flow = format!("{EXAMINE}\n");
    for step in steps {
        flow += &format!("- {step}\n{EXAMINE}\n");
    }
    run(&sandbox, 0, &server.url(page), &flow);
    sandbox.json(0, &["verify", "latest", "--audit"]);
    list(&events(&sandbox, "findings")[0])
}

fn list(result: &Value) -> Vec<Value> {
    result["findings"].as_array().unwrap().clone()
}

/// Asserts that there is one finding for each type and part of a title, and no other.
#[track_caller]
fn assert_found(findings: &[Value], expected: &[(&str, &str)]) {
    let found: Vec<(&str, &str)> = findings
        .iter()
        .map(|finding| {
            (
                finding["type"].as_str().unwrap(),
                finding["title"].as_str().unwrap(),
            )
        })
        .collect();
    for (kind, part) in expected {
        let is_found = found
            .iter()
            .any(|one| one.0 == *kind && one.1.contains(part));
        assert!(is_found, "no {kind} with {part:?} in {found:#?}");
    }
    assert_eq!(found.len(), expected.len(), "{found:#?}");
}

#[test]
fn a_tap_is_judged_by_its_own_effect() {
    let taps = [
        "Dead button",
        "Dead link",
        "Dead item",
        "Dead tab",
        "Dead box",
        "Dead submit",
        "Copy",
        "Draw",
        "Delegated",
        "Press",
        "Say one",
        "Say two",
        "Current",
        "Undo",
    ]
    .map(|name| format!("tap: {name}"));
    let mut steps = Vec::from(taps.each_ref().map(String::as_str));
    // The field loses the focus to the dead submit.
    steps.insert(5, "type: {field: Name, value: Grace}");
    assert_found(
        &findings_after(app(), "/taps.html", &steps),
        &[
            ("unresponsive_element", "Dead button"),
            ("unresponsive_element", "Dead link"),
            ("unresponsive_element", "Dead item"),
            ("unresponsive_element", "Dead tab"),
            ("unresponsive_element", "Dead box"),
            ("unresponsive_element", "Dead submit"),
        ],
    );
}

#[test]
fn flaws_in_what_a_page_shows_are_found_once_each() {
    assert_found(
        &findings_after(app(), "/shown.html", &[]),
        &[
            ("garbled_text", "NaN"),
            ("garbled_text", "Light undefined"),
            ("garbled_text", "{{ owner }}"),
            ("unreachable_control", "div.left-over"),
            ("unreachable_control", "\"Clipped\" is cut off"),
            ("unreachable_control", "\"Redeem\" is cut off"),
            ("unnamed_control", "2 kinds of button"),
            ("anchor_missing", "#returns"),
            ("dangling_aria_controls", "radix-"),
            ("network_error", "/api/refused answered 400"),
            ("missing_asset", "/fallback.js answered with a page"),
        ],
    );
}

#[test]
fn a_pane_that_stays_empty_is_found_and_one_that_fills_late_is_not() {
    let steps = [
        "tap: Late",
        "tap: Drafts",
        "tap: Lost",
        "tap: Orders",
        "tap: Filters",
        "tap: Invoices",
        "tap: Sorting",
    ];
    assert_found(
        &findings_after(app(), "/panes.html", &steps),
        &[
            ("empty_pane", "tab panel \"Lost\""),
            ("empty_pane", "\"Invoices\""),
            ("empty_pane", "\"Filters\""),
        ],
    );
}

#[test]
fn an_error_boundary_is_one_finding_that_names_the_error() {
    let findings = findings_after(
        app(),
        "/boundary.html",
        &["tap: Warn", "tap: Total", "tap: Chart"],
    );
    assert_found(
        &findings,
        &[
            ("error_surface", "Could not load the chart"),
            ("console_error", "toFixed"),
        ],
    );
    let shown = findings
        .iter()
        .find(|finding| finding["type"] == "error_surface");
    assert!(
        shown.unwrap()["detail"]
            .as_str()
            .unwrap()
            .contains("reading 'map'")
    );
}

#[test]
fn a_trap_and_a_control_behind_a_banner_are_found() {
    let escape = "press: {key: Escape}";
    let outside = "tap_at: {x: 5, y: 500}";
    let steps = [
        "tap: {label: Order, optional: true, timeoutMs: 200}",
        escape,
        outside,
        "tap: Terms",
        escape,
        outside,
        "tap: Cancel",
        "tap: Help",
        "tap: Close",
        escape,
        outside,
    ];
    assert_found(
        &findings_after(app(), "/blocked.html", &steps),
        &[
            ("stuck_dialog", "\"Keys\""),
            ("unreachable_control", "\"Order\""),
        ],
    );
}

/// Serves forms by name. `profile` drops the nickname, `address` keeps all, `new` makes records, and `strict` and
/// `kind` refuse what they get, the first without giving it back.
fn forms() -> Router {
    type Fields = HashMap<String, String>;
    fn form(name: &str, fields: &Fields, message: &str) -> Html<String> {
        let value = |field: &str| fields.get(field).cloned().unwrap_or_default();
        Html(format!(
            "<!doctype html><h1>The {name} form</h1><p>{message}</p><form method=post>\
             <label>Nickname <input name=nickname value='{}'></label>\
             <label>City <input name=city value='{}'></label><button>Save</button></form>",
            value("nickname"),
            value("city")
        ))
    }
    let stored: Arc<Mutex<HashMap<String, Fields>>> = Arc::default();
    let read = Arc::clone(&stored);
    let show = move |Path(name): Path<String>| async move {
        let fields = read.lock().unwrap().get(&name).cloned().unwrap_or_default();
        form(&name, &fields, "")
    };
    let save = move |Path(name): Path<String>, Form(mut fields): Form<Fields>| async move {
        match name.as_str() {
            "strict" => {
                return Err(form(
                    &name,
                    &Fields::new(),
                    "That nickname is already taken.",
                ));
            }
            "kind" => return Err(form(&name, &fields, "That nickname is already taken.")),
            "profile" => fields.retain(|field, _| field != "nickname"),
            "new" => fields.clear(),
            _ => {}
        }
        stored.lock().unwrap().insert(name, fields);
        Ok(Redirect::to("/saved"))
    };
    app().route("/forms/{name}", get(show).post(save)).route(
        "/saved",
        get(|| async { Html("<h1>Account</h1><p>Your changes were saved.</p>") }),
    )
}

#[test]
fn a_save_that_is_lost_and_a_refusal_that_empties_the_form_are_found() {
    let mut steps = Vec::new();
    for name in ["address", "new", "kind", "strict", "profile"] {
        steps.extend([
            format!("open: /forms/{name}"),
            "type: {field: Nickname, value: Ada 1}".into(),
            "type: {field: City, value: Leeds 2}".into(),
            "tap: Save".into(),
            format!("open: /forms/{name}"),
        ]);
    }
    let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
    let findings = findings_after(forms(), "/saved", &steps);
    assert_found(
        &findings,
        &[
            ("lost_save", "in \"Nickname\" is gone"),
            ("lost_input", "\"Nickname\", \"City\""),
        ],
    );
    assert!(findings[0]["url"].as_str().unwrap().ends_with("/profile"));
    assert!(findings[1]["url"].as_str().unwrap().ends_with("/strict"));
}

#[test]
fn a_page_that_forgets_an_entry_or_a_record_is_found() {
    let steps = [
        "type: {field: Street, value: Mill Lane 1}",
        "type: {field: Town, value: Leeds 2}",
        "tap: Clear",
        "type: {field: Note, value: Fragile 3}",
        "tap: Gift wrap",
        "type: {field: {css: '#front input'}, value: a}",
        "tap: Estimate",
        "type: {field: Question, value: Why so late?}",
        "tap: Ask",
        "tap: Label",
        "type: {field: Kept task, value: Water 4}",
        "tap: Add kept",
        "reload: true",
        "type: {field: Lost task, value: Repot 5}",
        "tap: Add lost",
        "reload: true",
    ];
    assert_found(
        &findings_after(app(), "/entries.html", &steps),
        &[
            ("lost_input", "\"Street\""),
            ("lost_input", "\"Note\""),
            ("lost_input", "\"Remark\""),
            ("broken_link", "download of /files/label.pdf failed"),
            ("lost_save", "Repot 5"),
        ],
    );
}

/// Serves lists of plants with a filter, of which `/forgetful` comes back empty, and a garbled page for each plant.
fn catalogue() -> Router {
    let list = |Path(name): Path<String>, Query(query): Query<HashMap<String, String>>| async move {
        let kept = query.get("kind").filter(|_| name != "forgetful");
        let rows = ["fern", "ivy", "moss", "palm", "rose"]
            .map(|plant| format!("<li><a href=/plant/{plant}>{plant}</a>"));
        Html(format!(
            "<!doctype html><h1>Plants</h1><form><label>Kind <input name=kind value='{}'></label>\
             <button>Apply</button></form><ul>{}</ul>",
            kept.map_or("", String::as_str),
            rows.concat()
        ))
    };
    let plant = || async { Html("<!doctype html><h1>Plant</h1><pre>[object Object]</pre>") };
    Router::new()
        .route("/list/{name}", get(list))
        .route("/plant/{name}", get(plant))
}

#[test]
fn a_filter_that_comes_back_empty_is_found_and_a_fault_of_many_records_is_one_finding() {
    let filter = ["type: {field: Kind, value: a}", "tap: Apply"];
    let steps = [
        &filter[..],
        &["open: /list/forgetful"],
        &filter,
        &["tap: fern", "open: /plant/moss"],
    ];
    let findings = findings_after(catalogue(), "/list/sound", &steps.concat());
    assert_found(
        &findings,
        &[
            ("lost_input", "\"Kind\""),
            ("garbled_text", "[object Object]"),
        ],
    );
    assert!(findings[0]["url"].as_str().unwrap().contains("/forgetful"));
    let other_record = findings_after(catalogue(), "/list/sound", &["tap: rose"]);
    assert_eq!(other_record[0]["id"], findings[1]["id"]);
}

#[test]
fn a_scripted_link_is_broken_only_if_its_tap_says_so() {
    let authority_of = |findings: &[Value], path: &str| {
        let finding = findings.iter().find(|finding| finding["target"] == path);
        finding.map(|finding| finding["authority"].as_str().unwrap().to_owned())
    };
    let server = Server::start(app());
    let sandbox = Sandbox::new();
    let check_links = "- assert_no_finding: {finding: broken_link, optional: true}";
    run(
        &sandbox,
        0,
        &server.url("/links.html"),
        &format!("{check_links}\n- tap: Move\n- back: true\n- tap: Counted"),
    );
    let findings = list(&events(&sandbox, "findings")[0]);
    assert_eq!(authority_of(&findings, "/move"), None);
    assert_eq!(authority_of(&findings, "/untapped").unwrap(), "advisory");
    assert_eq!(
        authority_of(&findings, "/counted").unwrap(),
        "deterministic"
    );
    assert_eq!(authority_of(&findings, "/plain").unwrap(), "deterministic");
}

#[test]
fn a_request_that_is_never_answered_is_found_and_a_long_poll_is_not() {
    let server = Server::start(app());
    let result = Sandbox::new().json(0, &["explore", &server.url("/hang.html"), "--actions", "1"]);
    assert_found(
        &list(&result),
        &[("unanswered_request", "/api/hang/report")],
    );
}

#[test]
fn data_that_one_page_never_gets_is_found_if_another_page_got_its_own_at_once() {
    let chart = |Path(study): Path<u32>| async move {
        if study == 2 {
            std::future::pending::<()>().await;
        }
    };
    let study = || async {
        Html(
            "<!doctype html><link rel=icon href=data:,><h1>Study</h1><p>Twelve trials</p><a href=/studies/2>Next</a>\
             <script>fetch('/api' + location.pathname + '/chart')</script>",
        )
    };
    let app = Router::new()
        .route("/studies/{study}", get(study))
        .route("/api/studies/{study}/chart", get(chart));
    let server = Server::start(app);
    let result = Sandbox::new().json(0, &["explore", &server.url("/studies/1"), "--actions", "1"]);
    assert_found(
        &list(&result),
        &[("unanswered_request", "/api/studies/2/chart")],
    );
}

#[test]
fn a_control_that_worked_in_the_baseline_fails_the_gate_unless_its_effect_is_in_place() {
    let is_new_build = Arc::new(AtomicBool::new(false));
    let state = Arc::clone(&is_new_build);
    let page = move || async move {
        Html(format!(
            "<!doctype html><h1>Order</h1><p id=total></p><p id=notes></p>\
             <button onclick=\"if (!isNew) total.textContent = 'Two ferns'\">Show total</button>\
             <button onclick=\"if (!isNew) notes.textContent = 'Fragile'\">Show notes</button>\
             <script>const isNew = {}; if (isNew) notes.textContent = 'Fragile'</script>",
            state.load(Ordering::SeqCst)
        ))
    };
    let server = Server::start(Router::new().route("/", get(page)));
    let url = server.url("/");
    let sandbox = Sandbox::new();
    sandbox.json(0, &["ci", "baseline", "--url", &url, "--actions", "4"]);
    is_new_build.store(true, Ordering::SeqCst);
    let report = sandbox.json(1, &["ci", "--url", &url, "--actions", "4"]);
    let findings = list(&report);
    assert_found(
        &findings,
        &[
            (
                "unresponsive_element",
                "\"Show total\" no longer does anything",
            ),
            ("unresponsive_element", "\"Show notes\" does nothing"),
        ],
    );
    assert_eq!(findings[0]["authority"], "deterministic");
    assert_eq!(findings[1]["authority"], "advisory");
}

#[test]
fn a_late_timer_that_fires_during_a_tap_is_not_its_effect() {
    let app = page(
        "<h1 id=title>Notes</h1><button id=fold>Fold</button><script>
          fold.onpointerover = () => setTimeout(() => (title.dataset.toast = 'gone'), 600);
          fold.onclick = () => setTimeout(() => setTimeout(function rest() {}, 450), 450);
        </script>",
    );
    let findings = findings_after(app, "/", &["tap: Fold"]);
    assert_found(&findings, &[("unresponsive_element", "Fold")]);
}

#[test]
fn a_section_that_opens_empty_is_found_by_a_tap_on_a_link_in_its_header() {
    let app = page(
        "<h1>Operations</h1><button aria-expanded=false onclick='this.ariaExpanded = true'>
          Read <a href=#reviews>reviews</a></button>",
    );
    let findings = findings_after(app, "/", &["tap: {role: link, label: reviews}"]);
    let is_empty_pane = |finding: &Value| finding["type"] == "empty_pane";
    assert!(findings.iter().any(is_empty_pane), "{findings:#?}");
}

#[test]
fn a_control_may_do_nothing_or_leave_nothing_if_its_name_says_so() {
    let app = page(
        "<nav><button onclick='story.innerHTML = null'>Close all</button><button onclick=''>Update 0 plugins</button></nav>
        <main id=story style='height: 500px'><h1>Ferns</h1></main>",
    );
    let findings = findings_after(app, "/", &["tap: Update 0 plugins", "tap: Close all"]);
    assert_found(&findings, &[]);
}

#[test]
fn the_old_address_of_a_renamed_record_may_say_not_found_but_that_of_another_may_not() {
    let app = page(
        "<h1>Studies</h1><button onclick=\"fetch('/api/studies/3/rename', {method: 'POST'}); this.remove()\">Rename</button>
        <p id=problem role=alert></p><script>
          const id = location.search.slice(1);
          if (id) fetch(`/api/studies/${id}`).then(() => (problem.textContent = `Failed to fetch study ${id}`));
        </script>",
    )
    .route("/api/studies/{id}/rename", any(|| async { "{}" }))
    .route("/api/studies/{id}", any(|| async { StatusCode::NOT_FOUND }));
    let errors_at = |address: &str| {
        let findings = findings_after(app.clone(), "/", &["tap: Rename", address]);
        findings
            .iter()
            .filter(|finding| finding["type"] == "error_surface")
            .count()
    };
    assert_eq!(errors_at("open: /?3"), 0);
    assert_eq!(errors_at("open: /?4"), 1);
}

#[test]
fn an_exploration_scrolls_to_a_control_that_may_be_covered() {
    let server = serve(
        "<h1>Terms</h1><p style='height: 3000px'>Long</p><p>The end</p><div style='position: relative'><a href=/>Start</a>\
         <div class=shade style='position: absolute; inset: -2px; background: white'></div></div>",
    );
    let result = Sandbox::new().json(0, &["explore", &server.url("/"), "--actions", "0"]);
    assert_found(&list(&result), &[("unreachable_control", "div.shade")]);
}
