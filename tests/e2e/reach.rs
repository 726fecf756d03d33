//! How far `explore` gets: menus, gestures, forms that must be mended, earlier runs and parallel jobs.

use std::sync::{Arc, Mutex};

use axum::extract::Path;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;
use axum::{Form, Router};
use retap_tests::{Sandbox, Server};
use serde_json::Value;

use crate::explore::Site;

fn explore(sandbox: &Sandbox, url: &str, arguments: &[&str]) -> Value {
    sandbox.json(0, &[&["explore", url], arguments].concat())
}

/// The messages of the exceptions that an exploration found.
fn thrown(result: &Value) -> Vec<&str> {
    let findings = result["findings"].as_array().unwrap().iter();
    let mut messages: Vec<&str> = findings
        .filter(|finding| finding["type"] == "js_exception")
        .map(|finding| finding["title"].as_str().unwrap())
        .map(|title| title.trim_start_matches("Error: "))
        .collect();
    messages.sort_unstable();
    messages
}

const GESTURES: &[(&str, &str)] = &[(
    "/",
    r#"<style>.menu { width: 9em } .menu ul { display: none; position: absolute; margin: 0 } @media screen { .menu:hover ul { display: block } }</style>
    <h1>Desk</h1>
    <div class=menu>Share <ul><li><button onclick="fail('styled menu')">As a link</button></ul></div>
    <div id=tools style="width: 9em">Tools <p id=toolList hidden style="position: absolute; margin: 0; background: white"><button onclick="fail('scripted menu')">Ruler</button></div>
    <p id=memo>Memo</p>
    <p id=folder>Folder</p> <p id=actions hidden><button onclick="fail('context menu')">Details</button></p>
    <p id=card draggable=true>Card</p> <p id=lane>Finished</p>
    <p><label>Table <input id=table type=file accept=".csv"></label></p>
    <p><button id=photo>Choose a photo</button></p>
    <p><input id=jump aria-label="Jump to"></p>
    <div id=editor contenteditable aria-label=Story style="min-height: 2em"></div>
    <script>
    const fail = (what) => { throw new Error(what) };
    tools.addEventListener("mouseenter", () => { toolList.hidden = false });
    tools.addEventListener("mouseleave", () => { toolList.hidden = true });
    memo.addEventListener("dblclick", () => fail("double tap"));
    folder.addEventListener("contextmenu", (event) => { event.preventDefault(); actions.hidden = false });
    lane.addEventListener("dragover", (event) => event.preventDefault());
    lane.addEventListener("drop", () => fail("drop"));
    table.onchange = async () => { const text = await table.files[0].text(); if (text.includes(",")) fail("csv") };
    photo.onclick = () => {
      const input = Object.assign(document.createElement("input"), { type: "file", accept: "image/*" });
      input.onchange = () => createImageBitmap(input.files[0]).then(() => fail("picture"));
      input.click();
    };
    editor.oninput = () => fail("rich text");
    addEventListener("keydown", (event) => event.key === "Enter" && jump.value && fail("keyboard"));
    </script>"#,
)];

#[test]
fn faults_behind_every_gesture_are_reached_and_the_run_replays_offline() {
    let sandbox = Sandbox::new();
    let result = explore(&sandbox, &Site::of(GESTURES).url(), &["--actions", "30"]);
    assert_eq!(
        thrown(&result),
        [
            "context menu",
            "csv",
            "double tap",
            "drop",
            "keyboard",
            "picture",
            "rich text",
            "scripted menu",
            "styled menu"
        ]
    );
    let log = sandbox.json(0, &["log", "latest"]).to_string();
    assert!(
        log.contains(r#""files":["retap-test.csv"]"#),
        "a step names a folder of this machine"
    );
    sandbox.json(0, &["verify", "latest", "--offline"]);
}

#[test]
fn every_section_and_menu_entry_is_opened_before_any_panel() {
    let sections = ["stock", "staff", "orders", "returns", "suppliers", "reply"];
    let site = Site::answering(move |path, _| {
        let links = sections
            .map(|name| format!("<a href=/admin/{name}>{name}</a> "))
            .concat();
        let panels = ["One", "Two", "Three"]
            .map(|name| format!("<details><summary>{name} {path}</summary><button>Count {name} {path}</button></details>"))
            .concat();
        Some(format!(
            "<nav>{links}<button aria-expanded=false onclick='more.hidden = false'>More</button>
             <p id=more hidden><a href=/admin/taxes>taxes</a> <a href=/admin/units>units</a></nav>
             <main><h1>{path}</h1>{links}{panels}</main>"
        ))
    });
    let result = explore(&Sandbox::new(), &site.url(), &["--actions", "9"]);
    let screens = result["screens"].as_array().unwrap();
    for name in sections.iter().chain(&["taxes", "units"]) {
        assert!(
            screens.contains(&format!("/admin/{name}").into()),
            "{name} is not in {screens:?}"
        );
    }
}

#[derive(Clone, Default, serde::Deserialize)]
struct Part {
    title: String,
    reference: String,
    shelf: String,
}

fn part_form(part: &Part, error: &str) -> Html<String> {
    let Part {
        title,
        reference,
        shelf,
    } = part;
    Html(format!(
        r#"<h1>Part</h1><form method=post novalidate>
        <p><label>Title <input name=title required value="{title}"></label></p>
        <p style="margin-top: 6em"><label>Reference <input name=reference required value="{reference}"></label><br><b>{error}</b></p>
        <p style="margin-top: 6em"><input id=shelf name=shelf role=combobox aria-label=Shelf value="{shelf}" oninput="shelves.hidden = false"></p>
        <ul id=shelves role=listbox hidden><li role=option onclick="shelf.value = 'Attic'; shelves.hidden = true">Attic</ul>
        <button>Save</button></form>"#
    ))
}

/// An app that takes a part only if its reference starts with `P-`, and that lists what it was sent.
fn parts_app(saved: &Arc<Mutex<Vec<Part>>>) -> Router {
    let [listed, shown, written] = [(); 3].map(|()| Arc::clone(saved));
    let list = move || async move {
        let latest = listed.lock().unwrap().last().cloned();
        let link = latest.map_or(String::new(), |part| {
            format!("<li><a href=/parts/1>{}</a>", part.title)
        });
        Html(format!(
            "<h1>Parts</h1><a href=/parts/new>Add</a><ul>{link}</ul>"
        ))
    };
    let show = move |Path(id): Path<String>| async move {
        let latest = shown.lock().unwrap().last().cloned();
        part_form(&latest.filter(|_| id != "new").unwrap_or_default(), "")
    };
    let save = move |Form(part): Form<Part>| async move {
        if part.reference.is_empty() {
            return part_form(&part, "This field is required.").into_response();
        }
        if !part.reference.starts_with("P-") {
            return part_form(&part, "Must start with “P-”.").into_response();
        }
        written.lock().unwrap().push(part);
        Redirect::to("/").into_response()
    };
    Router::new()
        .route("/", get(list))
        .route("/parts/{id}", get(show).post(save))
}

#[test]
fn a_refused_form_is_mended_and_the_new_record_is_opened_and_edited() {
    let saved = Arc::default();
    let server = Server::start(parts_app(&saved));
    let result = explore(&Sandbox::new(), &server.url("/"), &["--actions", "14"]);
    let saved = saved.lock().unwrap();
    let [created, edited, ..] = saved.as_slice() else {
        panic!("{} saves: {result}", saved.len());
    };
    assert_eq!(created.shelf, "Attic");
    assert_ne!(edited.title, created.title);
    assert_eq!(edited.reference, created.reference);
    assert_eq!(result["findings"], Value::Array(Vec::new()));
}

const VAULT: &[(&str, &str)] = &[(
    "/",
    r#"<h1>Vault</h1><label>Word <input id=word></label>
    <button onclick="inside.hidden = word.value !== 'sesame'">Enter</button>
    <p id=inside hidden><button onclick="throw new Error('inside')">Count the gold</button>
    <button onclick="fetch('/harm')">Delete the gold</button> <button onclick="this.after('!')">Leave</button></p>"#,
)];

#[test]
fn a_state_that_only_a_flow_knows_the_way_to_is_explored_without_the_flows_harmful_steps() {
    let sandbox = Sandbox::new();
    let site = Site::of(VAULT);
    assert!(thrown(&explore(&sandbox, &site.url(), &["--actions", "8"])).is_empty());
    sandbox.write(
        ".retap/flows/vault.yml",
        "steps:\n- type: {field: Word, value: sesame}\n- tap: Enter\n- tap: Delete the gold\n- tap: Leave\n",
    );
    sandbox.json(0, &["run", ".retap/flows/vault.yml", "--url", &site.url()]);

    let other_copy = Site::of(VAULT);
    assert_eq!(
        thrown(&explore(&sandbox, &other_copy.url(), &["--actions", "12"])),
        ["inside"]
    );
    assert!(!other_copy.was_asked("/harm"));
}

/// A site of many tools, each of which throws its own name. `extra` is one more, in the least promising place.
fn toolbox(extra: &'static str) -> Site {
    Site::answering(move |_, _| {
        let tool =
            |name: &str| format!("<button onclick=\"throw new Error('{name}')\">{name}</button>");
        let tools = ["saw", "drill", "plane", "chisel", "rasp", "file"]
            .map(tool)
            .concat();
        Some(format!(
            "<h1>Tools</h1>{tools}<label><input type=checkbox onclick=\"throw new Error('box')\" {extra}>Box</label>"
        ))
    })
}

#[test]
fn a_gate_tries_first_what_its_baseline_never_saw_and_repeats_the_baseline_otherwise() {
    let sandbox = Sandbox::new();
    let before = toolbox("hidden");
    let budget = ["--actions", "2", "--seed", "3"];
    sandbox.json(
        0,
        &[&["ci", "baseline", "--url", &before.url()], &budget[..]].concat(),
    );
    sandbox.json(0, &[&["ci", "--url", &before.url()], &budget[..]].concat());
    let gate = sandbox.json(
        1,
        &[&["ci", "--url", &toolbox("").url()], &budget[..]].concat(),
    );
    assert!(thrown(&gate).contains(&"box"), "{gate}");
}

#[test]
fn prefer_untried_goes_on_where_the_last_exploration_stopped() {
    let sandbox = Sandbox::new();
    let site = toolbox("hidden");
    let first = explore(&sandbox, &site.url(), &["--actions", "3"]);
    let second = explore(
        &sandbox,
        &site.url(),
        &["--actions", "3", "--prefer-untried"],
    );
    let mut all = [thrown(&first), thrown(&second)].concat();
    all.sort_unstable();
    assert_eq!(all, ["chisel", "drill", "file", "plane", "rasp", "saw"]);
}

#[test]
fn jobs_share_the_budget_and_the_map_and_each_run_replays() {
    let sandbox = Sandbox::new();
    let result = explore(
        &sandbox,
        &toolbox("hidden").url(),
        &["--jobs", "2", "--actions", "6"],
    );
    // Six actions find six faults only if no tool is tried twice.
    assert_eq!(thrown(&result).len(), 6);
    assert_eq!(result["actionsPerformed"], 6);
    let jobs = result["jobs"].as_array().unwrap();
    assert_eq!(jobs.len(), 2);
    for job in jobs {
        sandbox.json(0, &["verify", job["runId"].as_str().unwrap(), "--offline"]);
    }
    let refused = sandbox.json(2, &["explore", "http://127.0.0.1:1", "--jobs", "0"]);
    assert_eq!(refused["failure"]["message"], "the number of jobs is 0");
}

#[test]
fn only_the_first_tap_that_reaches_a_handler_counts_as_new_code() {
    let page = "<!doctype html><title>Keys</title><h1>Keys</h1>
        <button id=red>Red</button> <button id=green>Green</button> <button id=blue>Blue</button><p id=said></p>
        <script>
          for (const key of [red, green]) key.addEventListener('click', () => (said.textContent = key.id));
          blue.addEventListener('click', () => (said.textContent = 'Another handler'));
        </script>";
    let server = Server::start(Router::new().fallback(get(move || async move { Html(page) })));
    let outcome = Sandbox::new().run(&["explore", &server.url("/"), "--actions", "8", "-v"]);
    assert!(outcome.stderr.matches("made the move").count() >= 3);
    assert_eq!(outcome.stderr.matches("new_code=true").count(), 2);
}

#[test]
fn a_dialog_whose_button_has_its_openers_name_is_explored_before_it_is_submitted() {
    const STUDIES: &[(&str, &str)] = &[(
        "/",
        r#"<h1>Studies</h1><form onsubmit="editor.showModal(); return false"><input aria-label=Study><button>Create</button></form>
        <dialog id=editor aria-label="New study"><form method=dialog><input aria-label=Study required><p>A name is required</p>
          <button type=button onclick="throw new Error('objective')">Objectives</button>
          <button>Create</button></form></dialog>"#,
    )];
    let sandbox = Sandbox::new();
    let result = explore(&sandbox, &Site::of(STUDIES).url(), &["--actions", "15"]);
    assert_eq!(thrown(&result), ["objective"]);
    let steps = crate::flow::events(&sandbox, "step");
    let sources: Vec<String> = steps
        .iter()
        .map(|event| event["step"]["source"].to_string())
        .collect();
    assert!(!sources.concat().contains("to mend"), "{sources:?}");
}

#[test]
fn a_gate_explores_with_the_seed_of_its_baseline() {
    let site = Site::of(&[(
        "/",
        "<h1>Desk</h1><button onclick='this.remove()'>Tidy</button>",
    )]);
    let sandbox = Sandbox::new();
    explore(
        &sandbox,
        &site.url(),
        &["--seed", "7", "--json-out", "known.json"],
    );
    let report = sandbox.run(&[
        "ci",
        "--url",
        &site.url(),
        "--baseline",
        "known.json",
        "--json",
    ]);
    assert_eq!(report.json()["controlCoverage"]["seed"], 7);
}
