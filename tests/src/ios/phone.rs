//! The simulator's state, and the small app as iOS would show it.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use retap_store::{Hash, Point, Rect};
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio::task::AbortHandle;

use crate::small_app::{
    APP_ID, CRASH_MESSAGE, Effect, Kind, PORTRAIT, Page, ROW_HEIGHT, SmallApp, Widget,
};

/// Pixels to a point.
pub const SCALE: u32 = 2;
pub(super) const SPRINGBOARD: &str = "com.apple.springboard";
const SCREEN: Rect = Rect {
    x: 0,
    y: 0,
    width: PORTRAIT.width as i32,
    height: PORTRAIT.height as i32,
};
const KEYBOARD: Rect = Rect {
    y: 460,
    height: 260,
    ..SCREEN
};
const BACK: Rect = Rect {
    x: 0,
    y: 0,
    width: 60,
    height: ROW_HEIGHT,
};
const DENY: Rect = Rect {
    x: 40,
    y: 380,
    width: 140,
    height: 44,
};
const ALLOW: Rect = Rect { x: 180, ..DENY };
const LAST_NOTE: usize = 30;

pub struct Phone {
    pub app: SmallApp,
    /// For each of the simulators.
    pub booted: [bool; 2],
    pub installed: bool,
    /// The app's process, while it runs.
    pub pid: Option<u32>,
    /// Each use of `xcrun` and `xcodebuild`: its variables, then its words.
    pub calls: Vec<String>,
    /// Without one, only a tap beside the field puts the keyboard away.
    pub keyboard_has_done_key: bool,
    pub crashes_on_launch: bool,
    pub build_fails: bool,
    /// The agent dies at the touch after this many.
    pub agent_touches_left: usize,
    /// The answer to the camera prompt, once there is one.
    pub camera_allowed: Option<bool>,
    pub(super) folder: PathBuf,
    pub(super) session: Option<Session>,
    /// Counts sessions and processes, to name them.
    pub(super) serial: u32,
    pub(super) log: broadcast::Sender<String>,
    /// The listeners of an agent that `xcodebuild` started.
    pub(super) runner: Vec<AbortHandle>,
    pub(super) prompts: bool,
    pub(super) keyboard_is_up: bool,
}

pub(super) struct Session {
    pub id: String,
    /// It was opened on the app, so the agent reports the app's death.
    pub has_app: bool,
    pub respects_system_alerts: bool,
}

impl Phone {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            app: SmallApp::default(),
            booted: [true, false],
            installed: true,
            pid: None,
            calls: Vec::new(),
            keyboard_has_done_key: false,
            crashes_on_launch: false,
            build_fails: false,
            agent_touches_left: usize::MAX,
            camera_allowed: None,
            folder: folder.to_owned(),
            session: None,
            serial: 100,
            log: broadcast::channel(64).0,
            runner: Vec::new(),
            prompts: false,
            keyboard_is_up: false,
        }
    }

    pub fn called(&self, words: &str) -> bool {
        self.calls.iter().any(|call| call.contains(words))
    }

    pub fn agent_is_running(&self) -> bool {
        !self.runner.is_empty()
    }

    pub(super) fn stop_agent(&mut self) {
        self.runner.drain(..).for_each(|listener| listener.abort());
    }

    /// Returns the id that the process had, even if it has crashed since.
    pub(super) fn start_app(&mut self) -> u32 {
        self.serial += 1;
        self.app.restart();
        (self.pid, self.prompts, self.keyboard_is_up) = (
            (!self.crashes_on_launch).then_some(self.serial),
            false,
            false,
        );
        self.serial
    }

    pub(super) fn front(&self) -> &'static str {
        let sees_prompts = self
            .session
            .as_ref()
            .is_none_or(|it| !it.has_app || it.respects_system_alerts);
        if self.pid.is_none() || (self.prompts && sees_prompts) {
            SPRINGBOARD
        } else {
            APP_ID
        }
    }

    pub(super) fn focused(&self) -> Option<Widget> {
        let has_focus = |widget: &Widget| matches!(widget.kind, Kind::Field { focused: true, .. });
        self.app
            .widgets()
            .into_iter()
            .find(has_focus)
            .filter(|_| self.keyboard_is_up && self.pid.is_some())
    }

    /// The Storage page hides its back button, so only a swipe leaves it.
    fn has_back_button(&self) -> bool {
        ![Page::Home, Page::Storage].contains(&self.app.page())
    }

    pub(super) fn answer_prompt(&mut self, allow: bool) {
        (self.prompts, self.camera_allowed) = (false, Some(allow));
        if allow {
            self.app.receive_photo();
        }
    }

    pub(super) fn touch(&mut self, from: Point, to: Point, held_ms: u64) {
        let on = |area: Rect| {
            (area.x..area.x + area.width).contains(&from.x)
                && (area.y..area.y + area.height).contains(&from.y)
        };
        if self.prompts {
            if on(ALLOW) || on(DENY) {
                self.answer_prompt(on(ALLOW));
            }
            return;
        }
        if self.pid.is_none() || (self.focused().is_some() && on(KEYBOARD)) {
            return;
        }
        if (from.x < 20 && to.x > SCREEN.width / 2)
            || (from == to && on(BACK) && self.has_back_button())
        {
            self.app.back();
        } else if from != to {
            self.app.drag_list(to.y - from.y);
        } else if let Some(widget) = self.app.widget_at(from).filter(|widget| widget.enabled) {
            self.keyboard_is_up = matches!(widget.kind, Kind::Field { .. });
            // Only a switch's knob takes a tap.
            if !matches!(widget.kind, Kind::Switch { .. }) || from.x > SCREEN.width - 70 {
                let effect = if held_ms >= 500 {
                    self.app.long_press(&widget)
                } else {
                    self.app.tap(&widget)
                };
                self.take(effect);
            }
        }
    }

    fn take(&mut self, effect: Effect) {
        let entry = |kind: &str, text: &str| {
            json!({"messageType": kind, "eventMessage": text, "processID": self.pid}).to_string()
        };
        match effect {
            Effect::Log { text, .. } => drop(self.log.send(entry("Default", &text))),
            Effect::Crash => {
                self.log
                    .send(entry("Error", &format!("Fatal error: {CRASH_MESSAGE}")))
                    .ok();
                self.pid = None;
            }
            Effect::OpenCamera => match self.camera_allowed {
                Some(allow) => self.answer_prompt(allow),
                None => self.prompts = true,
            },
            Effect::None | Effect::Leave => {}
        }
    }

    /// As `/source?format=json` gives it.
    pub(super) fn source(&self) -> Value {
        let mut views = Vec::new();
        if self.front() == APP_ID {
            views.extend(self.app.widgets().iter().map(|widget| self.view(widget)));
        } else if self.prompts {
            let buttons = [
                node("Button", "", "Don’t Allow", DENY),
                node("Button", "", "Allow", ALLOW),
            ];
            let area = Rect {
                y: 280,
                width: 280,
                height: 144,
                ..DENY
            };
            views.push(holding(
                node("Alert", "", "“Notes” Would Like to Access the Camera", area),
                buttons,
            ));
        } else {
            views.push(node(
                "Icon",
                "Notes",
                "Notes",
                Rect {
                    x: 20,
                    y: 60,
                    width: 64,
                    height: 64,
                },
            ));
        }
        let mut windows = vec![holding(
            node("Window", "", "", SCREEN),
            [holding(node("Other", "", "", SCREEN), views)],
        )];
        if self.focused().is_some() {
            let keys = [
                "q",
                if self.keyboard_has_done_key {
                    "Done"
                } else {
                    "return"
                },
            ];
            let keys = keys.map(|key| {
                node(
                    "Key",
                    "",
                    key,
                    Rect {
                        width: 30,
                        height: 40,
                        ..KEYBOARD
                    },
                )
            });
            windows.push(holding(
                node("Window", "", "", SCREEN),
                [holding(node("Keyboard", "", "", KEYBOARD), keys)],
            ));
        }
        holding(
            node(
                "Application",
                "",
                if self.front() == APP_ID { "Notes" } else { " " },
                SCREEN,
            ),
            windows,
        )
    }

    fn view(&self, widget: &Widget) -> Value {
        let Widget {
            id, label, bounds, ..
        } = widget;
        let text = |id, bounds| {
            with(
                node("StaticText", id, label, bounds),
                "value",
                label.as_str(),
            )
        };
        let view = match &widget.kind {
            Kind::Title => {
                let back = self
                    .has_back_button()
                    .then(|| node("Button", "BackButton", "Back", BACK));
                let title = with(
                    text(
                        "",
                        Rect {
                            x: 100,
                            width: 160,
                            ..*bounds
                        },
                    ),
                    "traits",
                    "Header",
                );
                holding(
                    node("NavigationBar", label, "", *bounds),
                    back.into_iter().chain([title]),
                )
            }
            Kind::Text => text(id, *bounds),
            Kind::Button => holding(node("Button", id, label, *bounds), [text("", *bounds)]),
            Kind::Row => holding(node("Cell", id, "", *bounds), [text("", *bounds)]),
            Kind::Switch { on } => with(
                node("Switch", id, label, *bounds),
                "value",
                if *on { "1" } else { "0" },
            ),
            Kind::Field { value, secure, .. } => {
                let shown = if *secure {
                    "•".repeat(value.chars().count())
                } else {
                    value.clone()
                };
                let field = node(
                    if *secure {
                        "SecureTextField"
                    } else {
                        "TextField"
                    },
                    id,
                    "",
                    *bounds,
                );
                with(
                    with(
                        field,
                        "value",
                        if value.is_empty() { label } else { &shown },
                    ),
                    "placeholderValue",
                    label,
                )
            }
            Kind::List(rows) => holding(
                node("Table", id, "", *bounds),
                with_rows_below(rows).iter().map(|row| self.view(row)),
            ),
        };
        let is_in_view = bounds.y < SCREEN.height;
        with(
            with(view, "isEnabled", if widget.enabled { "1" } else { "0" }),
            "isVisible",
            if is_in_view { "1" } else { "0" },
        )
    }

    /// Each widget is a band whose colour follows from its state.
    pub(super) fn picture(&self, format: image::ImageFormat) -> Vec<u8> {
        let (width, height) = (PORTRAIT.width * SCALE, PORTRAIT.height * SCALE);
        let row_bytes = width as usize * 3;
        let mut pixels = vec![255; row_bytes * height as usize];
        for widget in self.app.widgets().iter().filter(|_| self.front() == APP_ID) {
            let colour = Hash::of(format!("{widget:?}").as_bytes())
                .short()
                .as_bytes()[..3]
                .repeat(width as usize);
            let rows = pixels
                .chunks_mut(row_bytes)
                .skip(widget.bounds.y as usize * SCALE as usize);
            rows.take(widget.bounds.height as usize * SCALE as usize - 4)
                .for_each(|row| row.copy_from_slice(&colour));
        }
        let mut encoded = Cursor::new(Vec::new());
        image::RgbImage::from_raw(width, height, pixels)
            .unwrap()
            .write_to(&mut encoded, format)
            .unwrap();
        encoded.into_inner()
    }
}

/// A table lists its rows whether or not they are on the screen.
fn with_rows_below(rows: &[Widget]) -> Vec<Widget> {
    let Some(last) = rows.last() else {
        return Vec::new();
    };
    let number: usize = last.label.trim_start_matches("Note ").parse().unwrap();
    let below = (number + 1..=LAST_NOTE)
        .zip(2..)
        .map(|(number, offset)| Widget {
            label: format!("Note {number}"),
            bounds: Rect {
                y: last.bounds.y + offset * ROW_HEIGHT + ROW_HEIGHT,
                ..last.bounds
            },
            ..last.clone()
        });
    rows.iter().cloned().chain(below).collect()
}

fn node(kind: &str, id: &str, label: &str, rect: Rect) -> Value {
    let or_null = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let is_accessible = ![
        "Application",
        "Window",
        "Other",
        "NavigationBar",
        "Table",
        "Alert",
    ]
    .contains(&kind);
    json!({
        "type": kind, "rawIdentifier": or_null(id), "name": or_null(id).or(or_null(label)), "label": or_null(label),
        "value": null, "rect": rect, "traits": "", "isEnabled": "1", "isVisible": "1",
        "isAccessible": if is_accessible { "1" } else { "0" },
    })
}

fn with(mut node: Value, key: &str, value: &str) -> Value {
    node[key] = value.into();
    node
}

fn holding(mut node: Value, children: impl IntoIterator<Item = Value>) -> Value {
    node["children"] = children.into_iter().collect();
    node
}
