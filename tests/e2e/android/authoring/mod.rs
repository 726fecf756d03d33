//! Authoring Journeys: the context, Flows, generations and bridges.

mod bridges;
mod context;
mod flows;
mod interruptions;
mod steps;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use retap_store::{Point, Rect, Size};
use retap_tests::android::{App, Reaction, View};

use super::*;

const SOURCE: &str = "app/src/main/java/Main.kt";
const INDEX: &str = ".taphound/context/project-context.json";
const SHARD: &str = ".taphound/context/modules/app.json";
const JOURNEY: &str = ".taphound/journeys/made.json";

/// A camera that shows a shutter and then, if it reviews photos, a button that keeps the photo.
struct Camera {
    package: &'static str,
    reviews: bool,
    has_shot: bool,
}

impl Camera {
    const AOSP: Self = Self {
        package: "com.android.camera2",
        reviews: false,
        has_shot: false,
    };
    const VENDORS: Self = Self {
        package: "org.vendor.snap",
        reviews: true,
        has_shot: false,
    };
}

impl App for Camera {
    fn package(&self) -> &str {
        self.package
    }

    fn launch_activity(&self) -> String {
        format!("{}.CameraActivity", self.package)
    }

    fn handles(&self, action: &str) -> bool {
        action == "android.media.action.IMAGE_CAPTURE"
    }

    fn start(&mut self, _size: Size) {
        self.has_shot = false;
    }

    fn activity(&self) -> String {
        if self.has_shot {
            format!("{}.ReviewActivity", self.package)
        } else {
            self.launch_activity()
        }
    }

    fn views(&self) -> Vec<View> {
        let (id, description) = if self.has_shot {
            ("keep", "Done")
        } else {
            ("shutter_button", "Shutter")
        };
        vec![View {
            class: "android.widget.ImageButton".into(),
            id: format!("{}:id/{id}", self.package),
            description: description.into(),
            bounds: Rect {
                x: 130,
                y: 600,
                width: 100,
                height: 100,
            },
            flags: vec!["clickable"],
            ..View::default()
        }]
    }

    fn touch(&mut self, point: Point, _is_long: bool) -> Reaction {
        let is_hit = self.views()[0].bounds.contains(point);
        let is_done = is_hit && (std::mem::replace(&mut self.has_shot, true) || !self.reviews);
        if is_done {
            Reaction::Finish { has_result: true }
        } else {
            Reaction::None
        }
    }

    fn back(&mut self) -> Reaction {
        Reaction::Finish { has_result: false }
    }
}

fn read_json(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_slice(&fs::read(sandbox.path(path)).unwrap()).unwrap()
}

fn edit_json(sandbox: &Sandbox, path: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = read_json(sandbox, path);
    edit(&mut value);
    sandbox.write(path, value.to_string());
}

/// Writes a context as the skill does: with blank hashes, which `refresh` fills in. Swipes are forbidden.
fn write_context(sandbox: &Sandbox) {
    let blank = "0".repeat(64);
    let manifest = |path: &str| json!({"version": 1, "files": [{"path": path, "sha256": blank, "confidence": "sourceConfirmed"}]});
    sandbox.write("settings.gradle", "include ':app'\n");
    sandbox.write(SOURCE, "class Main { val title = \"Notes\" }\n");
    let summary = json!({"features": ["notes"], "activities": [], "elements": [], "transitions": [], "logcat": []});
    let inventory =
        json!({"version": 2, "pathSetSha256": blank, "categories": ["sources", "layouts"]});
    let shard = json!({
        "version": 2, "moduleId": ":app", "projectDir": "app", "status": "complete",
        "inventory": inventory, "manifest": manifest(SOURCE), "summary": summary,
    });
    let module = json!({
        "id": ":app", "projectDir": "app", "kind": "application", "contextPath": SHARD, "sha256": blank,
        "features": ["notes"], "activities": [], "dependsOn": [], "status": "complete",
    });
    let allowed = ["click", "inputText", "scrollTo", "back", "wait"];
    let index = json!({
        "version": 2, "packageName": APP_ID, "launchActivity": activity("Main"), "manifest": manifest("settings.gradle"),
        "interactionPolicy": {"allowedActions": allowed, "confirmationRequiredActions": [], "forbiddenActions": ["swipe"]},
        "modules": [module],
    });
    sandbox.write(SHARD, shard.to_string());
    sandbox.write(INDEX, index.to_string());
    sandbox.json(0, &["context", "refresh", "--accept-source-changes"]);
}

fn write_flow(sandbox: &Sandbox, name: &str, includes: &[&str], steps: &[Value]) {
    let flow =
        json!({"version": 1, "kind": "flow", "name": name, "includes": includes, "steps": steps});
    sandbox.write(&format!(".taphound/flows/{name}.json"), flow.to_string());
}

fn tap(id: &str) -> Value {
    json!({"action": "click", "locator": {"resourceId": id}})
}

/// The steps from the first page to the first note.
fn open_note() -> Vec<Value> {
    vec![
        click("Main", "open_list", "List"),
        step(
            "List",
            json!({"action": "click", "locator": {"text": "Note 1"}}),
            "Note",
        ),
    ]
}

/// A generation, driven as an agent would: each step is bound to the snapshot that the last reply named.
struct Generation {
    rig: Rig,
    id: String,
    binding: Value,
    reference: Value,
}

impl Generation {
    /// After a base Flow of those steps, if there are any.
    fn start(phone: Phone, base: &[Value], flags: &[&str]) -> Self {
        let rig = Rig::of(phone);
        write_context(&rig.sandbox);
        write_flow(&rig.sandbox, "base", &[], base);
        let base: &[&str] = if base.is_empty() {
            &[]
        } else {
            &["--base-flow", "base"]
        };
        let started = rig.sandbox.json(
            0,
            &[&["generation", "start", "--context", INDEX], base, flags].concat(),
        );
        let id = started["generationId"].as_str().unwrap().to_owned();
        let mut generation = Self {
            rig,
            id,
            binding: Value::Null,
            reference: Value::Null,
        };
        generation.observe();
        generation
    }

    fn arguments<'a>(&'a self, words: &[&'a str]) -> Vec<&'a str> {
        [&["generation"], words, &["--session", &self.id, "--json"]].concat()
    }

    #[track_caller]
    fn call(&mut self, exit_code: i32, words: &[&str]) -> Value {
        let reply = self
            .rig
            .sandbox
            .run(&self.arguments(words))
            .exits(exit_code)
            .json();
        if reply["nextBinding"].is_object() {
            self.binding = reply["nextBinding"].clone();
            self.reference = reply["nextSnapshotRef"].clone();
        }
        reply
    }

    #[track_caller]
    fn refuses(&mut self, exit_code: i32, code: &str, words: &[&str]) -> Value {
        let reply = self.call(exit_code, words);
        assert_eq!(reply["failure"]["code"], code, "{reply:#}");
        reply
    }

    fn observe(&mut self) -> Value {
        let seen = self.call(0, &["observe"]);
        self.binding = json!({"generationId": self.id, "baseRevision": seen["baseRevision"], "snapshotHash": seen["snapshotHash"]});
        self.reference = seen["snapshotRef"].clone();
        seen
    }

    /// Writes the input for [`STEP`].
    fn propose(&mut self, page: &str, mut proposal: Value) -> &mut Self {
        proposal["activity"] = json!({"before": activity(page)});
        proposal["binding"] = self.binding.clone();
        self.rig.sandbox.write(
            "step.json",
            json!({"version": 1, "proposal": proposal, "snapshotRef": self.reference}).to_string(),
        );
        self
    }

    #[track_caller]
    fn step(&mut self, page: &str, proposal: Value) -> Value {
        let reply = self.propose(page, proposal).call(0, STEP);
        assert_eq!(reply["status"], "succeeded", "{reply:#}");
        reply
    }

    /// Proposes a risky step, and returns the id of its challenge.
    #[track_caller]
    fn challenge(&mut self, page: &str, proposal: Value) -> String {
        self.propose(page, proposal).call(0, STEP)["challenge"]["challengeId"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn taps(&self) -> usize {
        self.rig.device.calls("input tap").len()
    }

    /// Runs the verb on a pseudo-terminal, where a person types the answer.
    fn call_in_terminal(&self, words: &[&str], answer: &str) -> Value {
        let retap = self.rig.sandbox.command(&[]);
        let mut script = Command::new("script");
        script.args([
            "-qec",
            &format!("\"$RETAP\" {} >reply.json", self.arguments(words).join(" ")),
            "/dev/null",
        ]);
        script
            .envs(
                retap
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .env("RETAP", retap.get_program());
        script
            .env("SHELL", "/bin/sh")
            .current_dir(self.rig.sandbox.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        let mut script = script.spawn().unwrap();
        let mut keyboard = script.stdin.take().unwrap();
        writeln!(keyboard, "{answer}").unwrap();
        script.wait().unwrap();
        read_json(&self.rig.sandbox, "reply.json")
    }
}

const STEP: &[&str] = &["step", "--input", "step.json"];
const FINALIZE: &[&str] = &["finalize", "--context", INDEX, "--output", JOURNEY];
const RECOVER: &[&str] = &["recover", "--decision", "retry"];
