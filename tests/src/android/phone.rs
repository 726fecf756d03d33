//! The state of a simulated device: its apps, its log, and what is wrong with it.

use std::any::Any;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use retap_store::{Point, Rect, Size};

use super::view::Screen;
use super::{Notes, System, SystemWindow, View, uiautomator2};
use crate::small_app::PORTRAIT;

pub(super) const SYSTEM_PID: u32 = 600;
const LAUNCHER_PACKAGE: &str = "com.android.launcher3";
const LAUNCHER_ACTIVITY: &str = "com.android.launcher3.Launcher";

pub trait App: Any + Send {
    fn package(&self) -> &str;

    /// The whole name of the class that the launcher starts.
    fn launch_activity(&self) -> String;

    /// Whether it answers an intent with this action, such as `android.media.action.IMAGE_CAPTURE`.
    fn handles(&self, _action: &str) -> bool {
        false
    }

    /// Starts afresh, on a display of that size.
    fn start(&mut self, size: Size);

    fn wipe(&mut self) {}

    fn activity(&self) -> String;

    fn views(&self) -> Vec<View>;

    fn touch(&mut self, point: Point, is_long: bool) -> Reaction;

    fn swipe(&mut self, _from: Point, _to: Point) {}

    fn back(&mut self) -> Reaction;

    fn focused_field(&mut self) -> Option<&mut String> {
        None
    }

    /// The app that it started has finished, with a result.
    fn receive_result(&mut self) {}
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reaction {
    None,
    Log {
        tag: String,
        text: String,
    },
    /// An uncaught exception, with its class and message.
    Crash(String),
    Toast(String),
    /// Shows a snackbar, which one read sees and the next does not.
    Snackbar(String),
    /// Starts whichever app handles that action.
    Start(String),
    Finish {
        has_result: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DumpFault {
    NotIdle,
    NullRoot,
    SecondClient,
    CutShort,
}

#[derive(Default)]
pub struct Faults {
    /// What becomes of the next dumps.
    pub dumps: VecDeque<DumpFault>,
    pub every_dump: Option<DumpFault>,
    /// For this many answers, no activity is resumed and no window has the focus.
    pub null_focus: usize,
    /// This many texts arrive with their first two characters swapped.
    pub swapped_texts: usize,
    /// A touch takes effect only after this many reads.
    pub late_reads: usize,
    /// After a touch, the screen slides into place over this many reads.
    pub sliding_reads: usize,
    /// The layout differs at every read.
    pub ticking: bool,
    /// Frames are drawn all the time, over a layout that stays the same.
    pub spinning: bool,
    /// The app's main thread is blocked until its process ends.
    pub frozen: bool,
    /// Every touch is logged from inside the app's process, as some makers' phones do.
    pub logs_touches: bool,
    pub cannot_record: bool,
    pub secure_window: bool,
    pub logcat_ended: bool,
    pub unauthorized: bool,
    pub unplugged: bool,
}

/// Runs once, before the next command that starts with `prefix`.
struct Hook {
    prefix: String,
    action: Box<dyn FnOnce(&mut Phone) + Send>,
}

/// A touch that has yet to take effect.
struct LateTouch {
    due_at_read: usize,
    point: Point,
    is_long: bool,
}

pub struct Phone {
    pub api_level: u32,
    pub display: Size,
    pub quarter_turns: u8,
    /// How long one read of the screen takes.
    pub read_time: Duration,
    pub recording_limit: Duration,
    pub faults: Faults,
    /// Packages that `pm` does not list, although the phone knows how to play them.
    pub not_installed: Vec<String>,
    pub server_is_running: bool,
    pub u2_is_running: bool,
    /// Whether `uiautomator dump` writes hints, as only recent versions do.
    pub dumps_hints: bool,
    /// Whether `android layout` prints a tree, as only recent versions do.
    pub nests_cli_layout: bool,
    pub system: System,
    /// Where something was picked up with a long press, and where it was dropped.
    pub dropped: Vec<(Point, Point)>,
    /// Whether the apps are debug builds.
    pub is_debuggable: bool,
    /// The ports that `adb reverse` has opened, as in `tcp:8081`.
    pub reversed_ports: HashSet<String>,
    /// Every command and request so far.
    pub calls: Vec<String>,
    /// How many streams have been opened.
    pub round_trips: usize,
    pub(super) files: HashMap<String, String>,
    pub(super) log: Vec<String>,
    pub(super) frames: u64,
    pub(super) keyboard_is_up: bool,
    pub(super) processes: HashMap<String, u32>,
    pub(super) apps: Vec<Box<dyn App>>,
    /// Indexes into `apps`, with the one in front last.
    stack: Vec<usize>,
    last_pid: u32,
    reads: usize,
    snackbar: Option<String>,
    late_touch: Option<LateTouch>,
    sliding_until: usize,
    hooks: Vec<Hook>,
}

impl Default for Phone {
    /// With the notes app.
    fn default() -> Self {
        Self::with(Notes::default())
    }
}

impl Phone {
    pub fn with(app: impl App) -> Self {
        let mut phone = Self {
            api_level: 34,
            display: PORTRAIT,
            quarter_turns: 0,
            read_time: Duration::ZERO,
            recording_limit: Duration::from_secs(180),
            faults: Faults::default(),
            not_installed: vec![
                uiautomator2::PACKAGE.into(),
                format!("{}.test", uiautomator2::PACKAGE),
            ],
            server_is_running: false,
            u2_is_running: false,
            dumps_hints: true,
            nests_cli_layout: false,
            system: System::default(),
            dropped: Vec::new(),
            is_debuggable: true,
            reversed_ports: HashSet::new(),
            calls: Vec::new(),
            round_trips: 0,
            files: HashMap::new(),
            log: Vec::new(),
            frames: 0,
            keyboard_is_up: false,
            processes: HashMap::new(),
            apps: vec![Box::new(app)],
            stack: Vec::new(),
            last_pid: 4000,
            reads: 0,
            snackbar: None,
            late_touch: None,
            sliding_until: 0,
            hooks: Vec::new(),
        };
        phone.write_log(
            SYSTEM_PID,
            'I',
            "SystemServer",
            "Entered the Android system server!",
        );
        phone
    }

    pub fn and(mut self, app: impl App) -> Self {
        self.apps.push(Box::new(app));
        self
    }

    /// With the UiAutomator2 server installed.
    pub fn and_server(mut self) -> Self {
        self.not_installed
            .retain(|package| !package.starts_with(uiautomator2::PACKAGE));
        self
    }

    pub fn app<T: App>(&mut self) -> &mut T {
        self.apps
            .iter_mut()
            .find_map(|app| (&mut **app as &mut dyn Any).downcast_mut())
            .unwrap()
    }

    /// Does something once, just before the next command that starts with `prefix`.
    pub fn before(&mut self, prefix: &str, action: impl FnOnce(&mut Phone) + Send + 'static) {
        self.hooks.push(Hook {
            prefix: prefix.to_owned(),
            action: Box::new(action),
        });
    }

    pub(super) fn record_call(&mut self, call: String) {
        if let Some(position) = self
            .hooks
            .iter()
            .position(|hook| call.starts_with(&hook.prefix))
        {
            let hook = self.hooks.remove(position);
            (hook.action)(self);
        }
        self.calls.push(call);
    }

    pub(super) fn has_package(&self, package: &str) -> bool {
        let is_known = package.starts_with(uiautomator2::PACKAGE)
            || self.apps.iter().any(|app| app.package() == package);
        is_known && !self.not_installed.iter().any(|missing| missing == package)
    }

    pub(super) fn has_server(&self) -> bool {
        self.has_package(uiautomator2::PACKAGE)
    }

    pub(super) fn size(&self) -> Size {
        if self.quarter_turns % 2 == 1 {
            Size {
                width: self.display.height,
                height: self.display.width,
            }
        } else {
            self.display
        }
    }

    pub(super) fn keyboard_top(&self) -> i32 {
        self.size().height as i32 * 3 / 5
    }

    pub(super) fn front(&mut self) -> Option<&mut dyn App> {
        Some(&mut *self.apps[*self.stack.last()?])
    }

    pub(super) fn screen(&self) -> Screen {
        let front = self.stack.last().map(|&index| &self.apps[index]);
        let size = self.size();
        let package = front.map_or(LAUNCHER_PACKAGE, |app| app.package());
        let activity = front.map_or(LAUNCHER_ACTIVITY.into(), |app| app.activity());
        let mut children = front.map(|app| app.views()).unwrap_or_default();
        let slide = self.sliding_until.saturating_sub(self.reads) as i32 * 40;
        for view in &mut children {
            view.bounds.y += slide;
        }
        let class = |name: &str| format!("android.widget.{name}");
        if self.faults.ticking {
            children.push(View {
                class: class("TextView"),
                text: format!("Tick {}", self.reads),
                ..View::default()
            });
        }
        children.extend(
            self.snackbar
                .iter()
                .map(|text| View::row(10, "TextView", text)),
        );
        let bounds = Rect {
            x: 0,
            y: 0,
            width: size.width as i32,
            height: size.height as i32,
        };
        let root = View {
            class: class("FrameLayout"),
            bounds,
            children,
            ..View::default()
        };
        let mut screen = Screen {
            owner: package.to_owned(),
            package: package.to_owned(),
            activity,
            size,
            quarter_turns: self.quarter_turns,
            root,
        };
        self.system.cover(&mut screen);
        screen
    }

    /// The simulation's time passes in reads, so that no test depends on the speed of the machine.
    pub(super) fn read(&mut self) -> Screen {
        if let Some(touch) = self
            .late_touch
            .take_if(|touch| touch.due_at_read <= self.reads)
        {
            self.deliver_touch(touch.point, touch.is_long);
        }
        self.reads += 1;
        self.system.banner_reads = self.system.banner_reads.saturating_sub(1);
        let screen = self.screen();
        self.snackbar = None;
        screen
    }

    pub(super) fn touch(&mut self, point: Point, is_long: bool) {
        if self.system.takes_touch(point) {
            return;
        }
        if self.faults.logs_touches {
            self.react(Reaction::Log {
                tag: "ViewRootImpl@4be21c0[MainActivity]".into(),
                text: "ViewPostIme pointer 0".into(),
            });
        }
        if self.keyboard_is_up && point.y >= self.keyboard_top() {
            // The touch lands on a key.
            self.type_text("v");
        } else if self.faults.late_reads == 0 {
            self.deliver_touch(point, is_long);
        } else {
            self.late_touch = Some(LateTouch {
                due_at_read: self.reads + self.faults.late_reads,
                point,
                is_long,
            });
        }
    }

    fn deliver_touch(&mut self, point: Point, is_long: bool) {
        let screen = self.screen();
        let is_on_field = screen
            .root
            .children
            .iter()
            .any(|view| view.class.ends_with("EditText") && view.bounds.contains(point));
        let reaction = self
            .front()
            .map_or(Reaction::None, |app| app.touch(point, is_long));
        self.react(reaction);
        self.keyboard_is_up = (self.keyboard_is_up || is_on_field)
            && self
                .front()
                .is_some_and(|app| app.focused_field().is_some());
        self.sliding_until = self.reads + self.faults.sliding_reads;
    }

    pub(super) fn type_text(&mut self, text: &str) {
        if let Some(field) = self.front().and_then(|app| app.focused_field()) {
            field.push_str(text);
        }
    }

    pub(super) fn back(&mut self) {
        if self.system.takes_back() {
            return;
        }
        if self.keyboard_is_up {
            self.keyboard_is_up = false;
        } else {
            let reaction = self.front().map_or(Reaction::None, |app| app.back());
            self.react(reaction);
        }
    }

    fn react(&mut self, reaction: Reaction) {
        let Some(package) = self.front().map(|app| app.package().to_owned()) else {
            return;
        };
        match reaction {
            Reaction::None => {}
            Reaction::Log { tag, text } => {
                self.write_log(self.processes[&package], 'I', &tag, &text)
            }
            Reaction::Toast(text) => self.system.toast = Some(text),
            Reaction::Snackbar(text) => self.snackbar = Some(text),
            Reaction::Crash(exception) => self.crash(&package, &exception),
            Reaction::Start(action) => {
                if let Some(handler) = self.apps.iter().position(|app| app.handles(&action)) {
                    self.start(handler);
                }
            }
            Reaction::Finish { has_result } => {
                self.stack.pop();
                if has_result && let Some(app) = self.front() {
                    app.receive_result();
                }
            }
        }
    }

    /// Brings an app to the front, and starts it unless it is already open.
    pub(super) fn start(&mut self, app: usize) {
        let package = self.apps[app].package().to_owned();
        let size = self.size();
        if !self.processes.contains_key(&package) {
            self.last_pid += 1;
            self.processes.insert(package.clone(), self.last_pid);
            self.write_log(
                SYSTEM_PID,
                'I',
                "ActivityManager",
                &format!("Start proc {}:{package}/u0a99 for activity", self.last_pid),
            );
        }
        match self.stack.iter().position(|&open| open == app) {
            Some(position) => {
                self.stack.remove(position);
            }
            None => self.apps[app].start(size),
        }
        self.stack.push(app);
    }

    /// Ends an app's process, and logs nothing.
    pub fn kill(&mut self, package: &str) {
        self.processes.remove(package);
        self.faults.frozen = false;
        let own_dialog = SystemWindow::NotResponding {
            process: package.into(),
        };
        self.system.windows.retain(|window| *window != own_dialog);
        self.stack
            .retain(|&app| self.apps[app].package() != package);
        self.keyboard_is_up = false;
    }

    pub fn write_log(&mut self, pid: u32, level: char, tag: &str, text: &str) {
        let line =
            |line| format!("01-02 03:04:05.678 {pid:>5} {pid:>5} {level} {tag:<8}: {line}\n");
        self.log.extend(text.lines().map(line));
    }

    pub fn crash(&mut self, package: &str, exception: &str) {
        let pid = self.processes.get(package).copied().unwrap_or(999);
        let report = format!(
            "FATAL EXCEPTION: main\nProcess: {package}, PID: {pid}\n{exception}\n\tat {package}.Main.onClick(Main.kt:42)"
        );
        self.write_log(pid, 'E', "AndroidRuntime", &report);
        self.kill(package);
    }

    pub fn crash_natively(&mut self, package: &str) {
        let pid = self.processes[package];
        self.write_log(
            pid,
            'F',
            "libc",
            &format!("Fatal signal 11 (SIGSEGV), code 1, fault addr 0x0 in tid {pid}"),
        );
        let tombstone = format!(
            "*** *** *** ***\npid: {pid}, tid: {pid}, name: main  >>> {package} <<<\nsignal 11 (SIGSEGV), code 1 (SEGV_MAPERR)"
        );
        self.write_log(9000, 'F', "DEBUG", &tombstone);
        self.kill(package);
    }

    /// Logs an ANR. The process keeps running, as it does behind the system's dialog.
    pub fn hang(&mut self, package: &str) {
        let report = format!(
            "ANR in {package} ({package}/.Main)\nPID: {}\nReason: Input dispatching timed out (5000ms)",
            self.processes[package]
        );
        self.write_log(SYSTEM_PID, 'E', "ActivityManager", &report);
    }
}
