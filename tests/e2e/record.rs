//! `retap record URL`, with a real pointer and keyboard on a virtual display.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::Child;
use std::sync::{Arc, Mutex};

use axum::routing::post;
use retap_tests::{Display, Outcome, Sandbox, Server, fixture_files, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::session::Shell;

const PASSWORD: &str = "right-horse-7";
const PAGE_COLOUR: [u8; 3] = [0xff, 0xee, 0xcc];
const ROW_HEIGHT: i32 = 40;
const ADDRESS_BAR_Y: i32 = 63;
const TOOLBAR_BUTTONS: [&str; 7] = ["Visible", "Text", "Value", "Hover", "Undo", "Move", "Save"];

/// What `pointer.js` last said.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pointer {
    on: String,
    left: i32,
    top: i32,
    width: i32,
    height: i32,
    window_top: i32,
    is_frame: bool,
}

/// Someone at a recording. They look before they act, so a slow machine only makes them slower.
struct Person {
    retap: Child,
    sandbox: Sandbox,
    server: Server,
    display: Display,
    pointer: Arc<Mutex<Pointer>>,
    /// The latest report of a tab's own document.
    page: Pointer,
    /// How much of retap's progress they have read.
    read: usize,
}

impl Person {
    fn start(path: &str) -> Self {
        let pointer = Arc::new(Mutex::new(Pointer::default()));
        let shared = Arc::clone(&pointer);
        let take_report = async move |body: String| {
            *shared.lock().unwrap() = serde_json::from_str(&body).unwrap();
        };
        let server = Server::start(fixture_files("record").route("/pointer", post(take_report)));
        let display = Display::start();
        let sandbox = Sandbox::new();
        let retap = sandbox
            .command(&["record", &server.url(path), "--out", "flow.yml"])
            .env("DISPLAY", &display.name)
            .env_remove("WAYLAND_DISPLAY")
            .stdout(File::create(sandbox.path("stdout")).unwrap())
            .stderr(File::create(sandbox.path("stderr")).unwrap())
            .spawn()
            .unwrap();
        let mut person = Self {
            retap,
            sandbox,
            server,
            display,
            pointer,
            page: Pointer::default(),
            read: 0,
        };
        person.sees("recording;");
        person.points("html", |_| (700, 600));
        person
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.path(name)).unwrap()
    }

    /// Waits for retap to print this.
    fn sees(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("retap says {text:?}"), || {
            let has_ended = self.retap.try_wait().unwrap().is_some();
            let is_there = self.file("stderr")[self.read..].contains(text);
            assert!(is_there || !has_ended, "retap has ended");
            is_there
        });
        self.read += self.file("stderr")[self.read..].find(text).unwrap() + text.len();
        self
    }

    /// Moves the pointer about a place on the screen until the page says that it is on `spot`.
    fn points(&mut self, spot: &str, place: impl Fn(&Pointer) -> (i32, i32)) -> &mut Self {
        self.pointer.lock().unwrap().on.clear();
        let mut wiggle = 0;
        wait_until(&format!("the pointer is on {spot:?}"), || {
            let pointer = self.pointer.lock().unwrap().clone();
            if !pointer.is_frame && !pointer.on.is_empty() {
                self.page = pointer.clone();
            }
            if pointer.on == spot {
                return true;
            }
            wiggle = 1 - wiggle;
            let (x, y) = place(&self.page);
            self.display
                .xdotool(&["mousemove", &(x + wiggle).to_string(), &y.to_string()]);
            false
        });
        self
    }

    fn points_at(&mut self, spot: &str, row: i32) -> &mut Self {
        self.points(spot, |page| {
            (
                page.left + 200,
                page.top + row * ROW_HEIGHT + ROW_HEIGHT / 2,
            )
        })
    }

    fn clicks(&mut self, spot: &str, row: i32) -> &mut Self {
        self.points_at(spot, row).does("click 1")
    }

    /// On a busy machine the two clicks may come too far apart, so they are undone and tried again.
    fn double_clicks(&mut self, spot: &str, row: i32) {
        wait_until("two clicks make a double click", || {
            let start = self.read;
            self.points_at(spot, row)
                .does("click --repeat 2 --delay 1 1");
            // Once this key has its step, the clicks have theirs.
            self.does("key Escape").sees("press");
            let is_double = self.file("stderr")[start..].contains("double_tap");
            for _ in 0..if is_double { 1 } else { 3 } {
                self.chooses("Undo").sees("removed");
            }
            is_double
        });
    }

    fn chooses(&mut self, button: &str) -> &mut Self {
        let from_right = TOOLBAR_BUTTONS
            .iter()
            .rev()
            .position(|name| *name == button);
        let offset = 48 + 58 * from_right.unwrap() as i32;
        self.points("retap-recorder", |page| {
            (page.left + page.width - offset, page.top + page.height - 35)
        });
        self.does("click 1")
    }

    /// Runs a command of xdotool.
    fn does(&mut self, command: &str) -> &mut Self {
        self.display.xdotool(&Vec::from_iter(command.split(' ')));
        self
    }

    /// Waits until the browser draws something of its own over the page at this point, or no longer does.
    fn sees_cover(&mut self, x: i32, y: i32, is_covered: bool) -> &mut Self {
        let x = (self.page.left + x) as u64;
        let y = (self.page.top + y) as u64;
        wait_until("the browser has drawn its dialog, or removed it", || {
            (self.display.colour_at(x, y) != PAGE_COLOUR) == is_covered
        });
        self
    }

    fn sees_dialog(&mut self, is_open: bool) -> &mut Self {
        self.sees_cover(self.page.width / 2, 30, is_open)
    }

    /// Waits for retap to end, and returns what it printed.
    fn ends(&mut self) -> Outcome {
        wait_until("retap ends", || self.retap.try_wait().unwrap().is_some());
        let outcome = Outcome {
            code: self.retap.wait().unwrap().code(),
            stdout: self.file("stdout"),
            stderr: self.file("stderr"),
        };
        outcome.exits(0)
    }

    fn steps(&self, flow: &str) -> Vec<String> {
        let yaml = self.file(flow);
        let lines = yaml.lines().skip_while(|line| *line != "steps:").skip(1);
        lines
            .map(|line| line.trim_start_matches([' ', '-']).to_owned())
            .collect()
    }
}

impl Drop for Person {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.file("stderr"));
        }
        if self.retap.try_wait().is_ok_and(|status| status.is_none()) {
            kill_process(Pid::from_child(&self.retap), Signal::TERM).ok();
            self.retap.wait().ok();
        }
    }
}

#[test]
fn clicks_typing_and_assertions_become_a_flow_that_passes_and_holds_no_password() {
    let mut person = Person::start("/index.html");
    person.clicks("email", 0).does("type adx");
    person
        .does("key BackSpace a Tab")
        .does(&format!("type {PASSWORD}"));
    person.does("key Return");
    person
        .clicks("quantity", 0)
        .does("type 12")
        .does("key Tab Down");
    person.sees("select").clicks("wrap", 2).sees("check");
    person.double_clicks("note", 3);
    person
        .points_at("note", 3)
        .does("click 3")
        .sees("right_tap");
    person.clicks("save", 4).sees("tap button");
    person.clicks("delete", 5).sees_dialog(true);
    person.does("key Escape").sees_dialog(false);
    person.clicks("label", 6).sees_dialog(true);
    person
        .does("type urgent")
        .does("key Return")
        .sees_dialog(false);
    person.clicks("like", 7).sees("Like");
    person.clicks("pay", 8).sees("Payment");
    // Pointing at a button must not press it.
    person.chooses("Visible").clicks("delete", 5);
    person
        .sees("assert_exists")
        .chooses("Value")
        .clicks("quantity", 0);
    person
        .sees("assert_value")
        .chooses("Value")
        .clicks("wrap", 2);
    person.sees("assert_state").chooses("Undo").sees("removed");
    person
        .does("key F8 F8")
        .clicks("log", 9)
        .sees("assert_text");
    kill_process(Pid::from_child(&person.retap), Signal::INT).unwrap();

    let outcome = person.ends();
    assert_eq!(
        person.steps("flow.yml"),
        [
            "type: {field: {role: textbox, label: Email, exact: true}, value: ada}",
            "type: {field: {role: textbox, label: Password, exact: true}, value: $TEST_PASSWORD}",
            "press: Enter",
            r#"type: {field: {role: textbox, after: Quantity}, value: "12"}"#,
            "select: {field: {role: combobox, label: Size, exact: true}, value: Large}",
            "check: {role: checkbox, label: Gift wrap, exact: true}",
            "double_tap: {text: Shopping list, exact: true}",
            "right_tap: {text: Shopping list, exact: true}",
            "tap: {role: button, label: Save, index: 0, exact: true}",
            "tap: {role: button, label: Delete, exact: true}",
            "dialog: dismiss",
            "tap: {role: button, label: Label, exact: true}",
            "dialog: {text: urgent}",
            "tap: {role: button, label: Like, exact: true}",
            "tap: {role: button, label: Save, within: {role: generic, label: Payment, exact: true}, exact: true}",
            "assert_exists: {role: button, label: Delete, exact: true}",
            r#"assert_value: {of: {role: textbox, after: Quantity}, equals: "12"}"#,
            "assert_text: {of: {id: log}, equals: welcome. renamed. menu. saved. kept. urgent. liked. paid.}",
        ]
    );
    assert!(!format!("{outcome:?}").contains("horse"));
    assert!(
        outcome
            .stdout
            .contains("step 9 finds its target by position")
    );
    for entry in WalkDir::new(person.sandbox.home()) {
        let path = entry.unwrap().into_path();
        assert!(!path.ends_with("profile"), "{path:?} was left behind");
        let content = fs::read(&path).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&content).contains("horse"),
            "{path:?}"
        );
    }
    person
        .sandbox
        .json(0, &["run", "flow.yml", "--password", PASSWORD]);
}

#[test]
fn addresses_history_and_tabs_are_saved_on_closing_without_overwriting_a_new_file() {
    let mut person = Person::start("/shelf.html");
    person.clicks("help link", 0).clicks("return", 1);
    person.clicks("help link", 0).points_at("help", 0);
    person.does("key alt+Left").sees("back");
    person
        .clicks("tab link", 1)
        .clicks("agree", 0)
        .sees("Agree");
    person.clicks("open popup", 1).points_at("allow", 0);
    person
        .chooses("Visible")
        .clicks("allow", 0)
        .sees("assert_exists");
    person
        .does("click 1")
        .sees("tap button")
        .points_at("agree", 0);
    person.does("key ctrl+w").points_at("shelf", 2);
    let address = person.server.url("/terms.html?typed");
    // Ctrl-L goes to the page first, so the keys after it could get there too.
    let address_bar = format!(
        "mousemove 700 {} click 1",
        person.page.window_top + ADDRESS_BAR_Y
    );
    person.does(&address_bar);
    person.does(&format!("type {address}")).does("key Return");
    person.sees("open").points_at("agree", 0);
    person.does("key F5").sees("reload").points_at("agree", 0);
    person.sandbox.write("flow.yml", "mine");
    person.does("key ctrl+shift+w");

    let outcome = person.ends();
    assert!(outcome.stdout.contains("saved beside it"), "{outcome:?}");
    assert_eq!(person.file("flow.yml"), "mine");
    assert_eq!(
        person.steps("flow-2.yml"),
        [
            "tap: {role: link, label: Help, exact: true}",
            "tap: {role: button, label: Return, exact: true}",
            "tap: {role: link, label: Help, exact: true}",
            "back: true",
            "tap: {role: link, label: Terms, exact: true}",
            "tap: {role: button, label: Agree, exact: true}",
            "tap: {role: button, label: Connect, exact: true}",
            "assert_exists: {role: button, label: Allow, exact: true}",
            "tap: {role: button, label: Allow, exact: true}",
            "switch_tab: {index: -1}",
            "close_tab: true",
            r#"open: "/terms.html?typed""#,
            "reload: true",
        ]
    );
    person.sandbox.json(0, &["run", "flow-2.yml"]);
}

#[test]
fn a_flow_that_could_not_be_saved_is_refused_before_a_window_opens() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("RETAP_BROWSER", "no-such-browser");
    sandbox.write("taken.yml", "mine");
    let code = |exit_code: i32, out: &[&str]| {
        let arguments = [&["record", "http://127.0.0.1:1/", "--out"], out].concat();
        sandbox.json(exit_code, &arguments)["failure"]["code"].clone()
    };
    assert_eq!(code(2, &["taken.yml"]), "FLOW_EXISTS");
    assert_eq!(code(2, &["flow.json"]), "CONFIG_INVALID");
    assert_eq!(code(3, &["taken.yml", "--replace"]), "BROWSER_NOT_FOUND");
    assert_eq!(
        fs::read_to_string(sandbox.path("taken.yml")).unwrap(),
        "mine"
    );
}

#[test]
fn a_session_shows_and_saves_no_icon_but_a_selector_with_one_still_matches() {
    let server = Server::fixture("record");
    let (shell, first) = Shell::start(Sandbox::new(), &server.url("/icons.html"));
    let lines = first["app"]["lines"].as_array().unwrap();
    assert_eq!(lines[0], r#"@1 button "Save""#);
    assert_eq!(lines[2], r#"@2 button near="Old drafts""#);
    shell.ok(&[
        "tap",
        "{role: button, label: \"\u{f0c7} Save\", exact: true}",
    ]);
    shell.ok(&["tap", "\u{f1f8}"]);
    shell.ok(&["wait", "saved. deleted."]);
    let saved = shell.ok(&["save-flow", "icons"]);
    let yaml = saved["yaml"].as_str().unwrap();
    assert!(yaml.is_ascii(), "{yaml}");
    assert!(
        yaml.contains("tap: {role: button, after: Old drafts}"),
        "{yaml}"
    );
    shell.ok(&["end"]);
    shell.0.json(0, &["verify", "latest", "--audit"]);
    shell.0.json(0, &["run", saved["flow"].as_str().unwrap()]);
}
