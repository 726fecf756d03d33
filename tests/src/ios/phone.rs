//! The simulator's state, and what a touch does to it.

use std::path::{Path, PathBuf};

use retap_store::{Point, Rect};
use serde_json::json;
use tokio::sync::broadcast;
use tokio::task::AbortHandle;

use super::screen::{ALLOW, BACK, BANNER, DENY, KEYBOARD, SCREEN};
use crate::small_app::{APP_ID, CRASH_MESSAGE, Effect, Kind, Page, SmallApp, Widget};

const SPRINGBOARD: &str = "com.apple.springboard";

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
    /// A notification covers the top of the screen for this many reads of SpringBoard.
    pub banner_reads: usize,
    pub was_banner_touched: bool,
    pub is_locked: bool,
    /// Pressing Home does not get past the lock screen.
    pub has_passcode: bool,
    /// The ids of the widgets that the agent reports as invisible, and whether a touch would reach each.
    pub invisible: Vec<(&'static str, bool)>,
    /// How long the finger rested before it moved, in the latest drag.
    pub rest_before_drag_ms: u64,
    pub(super) folder: PathBuf,
    pub(super) session: Option<Session>,
    /// Counts sessions and processes, to name them.
    pub(super) last_id: u32,
    pub(super) log: broadcast::Sender<String>,
    /// The listeners of an agent that `xcodebuild` started.
    pub(super) agent_tasks: Vec<AbortHandle>,
    pub(super) prompt_is_open: bool,
    pub(super) keyboard_is_up: bool,
}

pub(super) struct Session {
    pub id: String,
    /// It was opened on the app, so the agent reports the app's death.
    pub has_app: bool,
    pub respects_system_alerts: bool,
    /// `defaultActiveApplication` names the app.
    pub prefers_app: bool,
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
            banner_reads: 0,
            was_banner_touched: false,
            is_locked: false,
            has_passcode: false,
            invisible: Vec::new(),
            rest_before_drag_ms: 0,
            folder: folder.to_owned(),
            session: None,
            last_id: 100,
            log: broadcast::channel(64).0,
            agent_tasks: Vec::new(),
            prompt_is_open: false,
            keyboard_is_up: false,
        }
    }

    pub fn called(&self, words: &str) -> bool {
        self.calls.iter().any(|call| call.contains(words))
    }

    pub fn agent_is_running(&self) -> bool {
        !self.agent_tasks.is_empty()
    }

    pub(super) fn stop_agent(&mut self) {
        for task in self.agent_tasks.drain(..) {
            task.abort();
        }
    }

    /// Returns the id that the process had, even if it has crashed since.
    pub(super) fn start_app(&mut self) -> u32 {
        self.last_id += 1;
        self.app.restart();
        self.pid = if self.crashes_on_launch {
            None
        } else {
            Some(self.last_id)
        };
        self.prompt_is_open = false;
        self.keyboard_is_up = false;
        self.last_id
    }

    pub(super) fn front(&self) -> &'static str {
        let sees_prompts = self.session.as_ref().is_none_or(|session| {
            !session.prefers_app && (!session.has_app || session.respects_system_alerts)
        });
        let is_covered = self.prompt_is_open || self.banner_reads > 0;
        if self.pid.is_none() || self.is_locked || (is_covered && sees_prompts) {
            SPRINGBOARD
        } else {
            APP_ID
        }
    }

    pub(super) fn focused(&self) -> Option<Widget> {
        if !self.keyboard_is_up || self.pid.is_none() {
            return None;
        }
        let has_focus = |widget: &Widget| matches!(widget.kind, Kind::Field { focused: true, .. });
        self.app.widgets().into_iter().find(has_focus)
    }

    /// The Storage page hides its back button, so only a swipe leaves it.
    pub(super) fn has_back_button(&self) -> bool {
        ![Page::Home, Page::Storage].contains(&self.app.page())
    }

    pub(super) fn answer_prompt(&mut self, allow: bool) {
        self.prompt_is_open = false;
        self.camera_allowed = Some(allow);
        if allow {
            self.app.receive_photo();
        }
    }

    pub(super) fn touch(&mut self, from: Point, to: Point, held_ms: u64) {
        let starts_in = |area: Rect| area.contains(from);
        if self.banner_reads > 0 && starts_in(BANNER) {
            self.was_banner_touched = true;
            return;
        }
        if self.prompt_is_open {
            if starts_in(ALLOW) || starts_in(DENY) {
                self.answer_prompt(starts_in(ALLOW));
            }
            return;
        }
        if self.pid.is_none() || (self.focused().is_some() && starts_in(KEYBOARD)) {
            return;
        }
        let is_edge_swipe = from.x < 20 && to.x > SCREEN.width / 2;
        let taps_back = from == to && starts_in(BACK) && self.has_back_button();
        if is_edge_swipe || taps_back {
            self.app.back();
        } else if from != to {
            self.app.drag_list(to.y - from.y);
        } else if let Some(widget) = self.app.widget_at(from).filter(|widget| widget.enabled) {
            self.keyboard_is_up = widget.is_field();
            // Only a switch's knob takes a tap.
            if !matches!(widget.kind, Kind::Switch { .. }) || from.x > SCREEN.width - 70 {
                let effect = if held_ms >= 500 {
                    self.app.long_press(&widget)
                } else {
                    self.app.tap(&widget)
                };
                self.apply(effect);
            }
        }
    }

    fn apply(&mut self, effect: Effect) {
        let entry = |kind: &str, text: &str| {
            json!({"messageType": kind, "eventMessage": text, "processID": self.pid}).to_string()
        };
        match effect {
            Effect::Log { text, .. } => {
                self.log.send(entry("Default", &text)).ok();
            }
            Effect::Crash => {
                self.log
                    .send(entry("Error", &format!("Fatal error: {CRASH_MESSAGE}")))
                    .ok();
                self.pid = None;
            }
            Effect::OpenCamera => match self.camera_allowed {
                Some(allow) => self.answer_prompt(allow),
                None => self.prompt_is_open = true,
            },
            Effect::None | Effect::Leave => {}
        }
    }
}
