//! Proposals for selectors that no longer match, and `run --repair`.

use std::fs;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use retap_tests::{Sandbox, Server};
use serde_json::{Value, json};

/// A project, and a page that the test replaces between runs.
struct Project {
    sandbox: Sandbox,
    server: Server,
    page: Arc<Mutex<String>>,
}

impl Project {
    fn new(page: &str) -> Self {
        let page = Arc::new(Mutex::new(page.to_owned()));
        let served = Arc::clone(&page);
        let serve = move || async move { Html(served.lock().unwrap().clone()) };
        Self {
            sandbox: Sandbox::new(),
            server: Server::start(Router::new().route("/", get(serve))),
            page,
        }
    }

    fn change(&self, old: &str, new: &str) {
        let mut page = self.page.lock().unwrap();
        *page = page.replace(old, new);
    }

    fn run(&self, exit_code: i32, arguments: &[&str]) -> Value {
        let url = self.server.url("/");
        let arguments = [&["run", "--url", &url], arguments].concat();
        self.sandbox.json(exit_code, &arguments)
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.sandbox.path(path)).unwrap()
    }
}

#[test]
fn a_repair_is_shown_then_written_and_only_the_next_run_passes() {
    let project = Project::new("<button>Discard</button> <button>Place order</button>");
    let flow =
        "\u{feff}# Café\r\ntimeoutMs: 1000\r\nsteps:\r\n  - tap: Place order  # the big one\r\n";
    project.sandbox.write("flow.yml", flow);
    let passing = project.run(0, &["flow.yml"]);
    project.change("Place order", "Buy now");

    let shown = project.run(1, &["flow.yml"]);
    let proposal = &shown["results"][0]["proposal"];
    assert_eq!(proposal["element"], "button \"Buy now\"");
    assert_eq!(proposal["passingRunId"], passing["runId"]);
    assert_eq!(
        proposal["diff"],
        "--- flow.yml\n+++ flow.yml\n@@ -4,1 +4,1 @@\n-  - tap: Place order\n+  - tap: Buy now\n"
    );
    assert_eq!(project.read("flow.yml"), flow);

    let repaired = project.run(1, &["flow.yml", "--repair"]);
    assert_eq!(repaired["results"][0]["proposal"]["written"], true);
    assert_eq!(
        project.read("flow.yml"),
        flow.replace("Place order", "Buy now")
    );
    project.run(0, &["flow.yml"]);
}

#[test]
fn a_shared_task_is_repaired_once_and_its_password_is_not_shown() {
    let project = Project::new("<label>Password <input type=password name=pw></label>");
    let task = "name: unlock\nversion: 1\nkind: task\nsteps:\n  - type: {field: Password, value: hunter2-horse, timeoutMs: 1000}\n";
    project.sandbox.write(".retap/tasks/unlock.yml", task);
    for name in ["a", "b"] {
        let flow = format!("name: {name}\nsteps: [task: unlock]");
        project
            .sandbox
            .write(&format!(".retap/flows/{name}.yml"), flow);
    }
    project.run(0, &[".retap/flows"]);
    project.change(">Password", ">Passphrase");

    let repaired = project.run(1, &[".retap/flows", "--repair"]);
    assert!(!repaired.to_string().contains("hunter2"), "{repaired}");
    assert_eq!(
        project.read(".retap/tasks/unlock.yml"),
        task.replace("Password", "Passphrase")
    );
}

#[test]
fn a_repair_stays_in_its_row() {
    let row = |name: &str| format!("<tr><td>{name}<td><button>Edit</button>");
    let project = Project::new(&format!("<table>{}{}</table>", row("Ada"), row("Bob")));
    let flow = "timeoutMs: 1000\nsteps:\n  - tap: {label: Edit, within: {role: row, has: $WHO}}\n";
    project.sandbox.write("flow.yml", flow);
    project.run(0, &["flow.yml", "--var", "WHO=Ada"]);

    project.change("Edit", "Change");
    project.change("Ada", "Cy");
    let gone = project.run(1, &["flow.yml", "--var", "WHO=Ada", "--repair"]);
    assert_eq!(gone["results"][0]["proposal"], json!(null));
    assert_eq!(project.read("flow.yml"), flow);

    project.change("Bob", "Ada");
    project.run(1, &["flow.yml", "--var", "WHO=Ada", "--repair"]);
    assert_eq!(project.read("flow.yml"), flow.replace("Edit", "Change"));
}

#[test]
fn another_record_or_another_outcome_is_no_repair() {
    let project = Project::new(
        "<p>Payment accepted</p><ul id=users><li>Bob <button>Rename Bob</button></ul>
        <ul><li><button>Delete Bob</button></ul>",
    );
    let steps = [
        "tap: Rename Bob",
        "tap: {label: Rename Bob, within: {id: users}}",
        "tap: Delete Bob",
        "assert_count: {of: Payment accepted, equals: 1}",
    ];
    for (number, step) in steps.iter().enumerate() {
        let flow = format!("timeoutMs: 1000\nsteps:\n- {step}");
        project.sandbox.write(&format!("flows/{number}.yml"), flow);
    }
    project.run(0, &["flows"]);
    project.change("Bob", "Carol");
    project.change("accepted", "declined");
    for result in project.run(1, &["flows"])["results"].as_array().unwrap() {
        assert_eq!(result["status"], "failed");
        assert_eq!(result["proposal"], json!(null));
    }
}
