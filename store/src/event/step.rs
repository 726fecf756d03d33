//! The one step type that every script format and caller compiles to, and a step's result.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ExpectedFinding, JourneyPlace, Locator, LogPattern, Point, Stroke, is_default};
use crate::support::FailureCode;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    pub action: Action,
    /// How long to wait for the target or the condition; absent, the run's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_ms: Option<u64>,
    /// A failure becomes a skip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The name of the surface to act on; absent, the one last used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    /// The answer to any question that the step has the browser ask.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dialog: DialogAnswer,
    /// What is entered in a `prompt`; absent, what the page proposes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt_text: Option<String>,
    /// Where the step was written, as in `smoke.yml:12`, or why the explorer chose it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// The step fails if the screen does not come to rest after it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_settle: bool,
    /// It cleans up after a script, so it runs even after a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub teardown: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub journey: Option<JourneyPlace>,
    /// What the script provokes on purpose, at any point of its run. Its first step carries these.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub expected_findings: Vec<ExpectedFinding>,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            timeout_ms: None,
            optional: false,
            actor: None,
            dialog: DialogAnswer::Accept,
            prompt_text: None,
            source: None,
            must_settle: false,
            teardown: false,
            journey: None,
            expected_findings: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DialogAnswer {
    #[default]
    Accept,
    Dismiss,
}

/// The way a finger moves, so `up` shows what lies below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Up,
    Down,
    Left,
    Right,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    tag = "action",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Action {
    /// Starts the surface's app, or returns to its start page. `reset` wipes its data first.
    Launch {
        reset: bool,
    },
    /// A URL, a path on the target's origin, or a deep link.
    Open {
        url: String,
    },
    Reload,
    Back,
    Tap {
        target: Locator,
    },
    TapAt {
        point: Point,
    },
    LongPress {
        target: Locator,
        duration_ms: u64,
    },
    Hover {
        target: Locator,
    },
    /// Replaces the content of the target, or adds to that of the focused field.
    Type {
        target: Option<Locator>,
        text: String,
    },
    Select {
        target: Locator,
        option: String,
    },
    Upload {
        target: Locator,
        files: Vec<String>,
    },
    /// `key` is a name such as `Enter` or `Control+a`.
    Press {
        key: String,
        target: Option<Locator>,
        times: u32,
    },
    Swipe {
        direction: Direction,
        within: Option<Locator>,
    },
    /// A swipe of a given length and speed.
    Stroke {
        target: Locator,
        stroke: Stroke,
    },
    /// Swipes the container until the target is there.
    ScrollTo {
        target: Locator,
        container: Locator,
        stroke: Stroke,
        max_swipes: u32,
    },
    /// Scrolls the target into view.
    Reveal {
        target: Locator,
    },
    /// Ends on `to`, or else `by` away from where it began.
    Drag {
        from: Locator,
        to: Option<Locator>,
        by: Point,
    },
    /// Fills and submits the sign-in form on screen, and checks that it went away.
    Login {
        email: String,
        password: String,
    },
    /// Sent by retap itself, so it needs no launch and carries none of the browser's cookies.
    Request(HttpRequest),
    /// A fixed pause, because a script asked for one.
    Wait {
        ms: u64,
    },
    /// Waits until idle and observes, without acting.
    Settle,
    Screenshot {
        name: String,
    },
    /// Waits for an element to match, or for the screen to bear that name.
    WaitFor {
        target: Locator,
    },
    AssertScreen {
        name: String,
    },
    AssertExists {
        target: Locator,
    },
    AssertAbsent {
        target: Locator,
    },
    AssertText {
        target: Locator,
        contains: String,
    },
    /// A path or a whole URL.
    AssertUrl {
        url: String,
    },
    /// The run so far shows no finding with this id or type or, if none is given, no deterministic one.
    AssertNoFinding {
        finding: Option<String>,
    },
    /// The Android activity in front, by its whole class name.
    AssertActivity {
        activity: String,
        package: Option<String>,
    },
    /// An activity of this Android app is in front, or else one of another app is.
    AssertPackage {
        package: String,
        in_front: bool,
    },
    /// The app logs such a line, or has since the latest step that was no assertion began.
    AssertLog {
        line: LogPattern,
    },
    /// Asks the configured model whether the claim holds on screen. Its answer is an opinion and passes no gate.
    AssertAi {
        claim: String,
    },
}

/// Lists an action's locators. It is a macro so that it works on both `&Action` and `&mut Action`.
macro_rules! locators_of {
    ($action:expr) => {
        match $action {
            Self::Tap { target }
            | Self::LongPress { target, .. }
            | Self::Hover { target }
            | Self::Reveal { target }
            | Self::Stroke { target, .. }
            | Self::Select { target, .. }
            | Self::Upload { target, .. }
            | Self::WaitFor { target }
            | Self::AssertExists { target }
            | Self::AssertAbsent { target }
            | Self::AssertText { target, .. } => vec![target],
            Self::Type { target, .. }
            | Self::Press { target, .. }
            | Self::Swipe { within: target, .. } => target.into_iter().collect(),
            Self::ScrollTo {
                target, container, ..
            } => vec![target, container],
            Self::Drag { from, to, .. } => [from].into_iter().chain(to).collect(),
            _ => Vec::new(),
        }
    };
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpRequest {
    pub method: String,
    /// Resolved against the start URL, whose origin it must keep.
    pub path: String,
    /// The status that must come back.
    pub http_status: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Option<String>,
}

impl Action {
    /// Whether it only checks the screen.
    pub fn is_assertion(&self) -> bool {
        matches!(
            self,
            Self::WaitFor { .. }
                | Self::AssertScreen { .. }
                | Self::AssertExists { .. }
                | Self::AssertAbsent { .. }
                | Self::AssertText { .. }
                | Self::AssertUrl { .. }
                | Self::AssertNoFinding { .. }
                | Self::AssertActivity { .. }
                | Self::AssertPackage { .. }
                | Self::AssertLog { .. }
                | Self::AssertAi { .. }
        )
    }

    /// Whether it only checks, waits or takes a picture.
    pub fn is_passive(&self) -> bool {
        self.is_assertion()
            || matches!(
                self,
                Self::Settle | Self::Wait { .. } | Self::Screenshot { .. }
            )
    }

    /// The elements it names; the first is its target.
    pub fn locators(&self) -> Vec<&Locator> {
        locators_of!(self)
    }

    /// As [`Self::locators`], to rewrite them.
    pub fn locators_mut(&mut self) -> Vec<&mut Locator> {
        locators_of!(self)
    }
}

/// Formats a target as in ` into "Email"`, or gives an empty string if there is none.
fn optional_clause(preposition: &str, target: &Option<Locator>) -> String {
    match target {
        Some(target) => format!(" {preposition} {target}"),
        None => String::new(),
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch { reset: false } => write!(out, "launch"),
            Self::Launch { reset: true } => write!(out, "launch with fresh data"),
            Self::Open { url } => write!(out, "open {url}"),
            Self::Reload => write!(out, "reload"),
            Self::Back => write!(out, "back"),
            Self::Tap { target } => write!(out, "tap {target}"),
            Self::TapAt { point } => write!(out, "tap at {},{}", point.x, point.y),
            Self::LongPress { target, .. } => write!(out, "long-press {target}"),
            Self::Hover { target } => write!(out, "hover over {target}"),
            Self::Type { target, text } => {
                write!(out, "type {text:?}{}", optional_clause("into", target))
            }
            Self::Select { target, option } => write!(out, "select {option:?} in {target}"),
            Self::Upload { target, files } => {
                write!(out, "upload {} to {target}", files.join(", "))
            }
            Self::Press {
                key,
                target,
                times: 1,
            } => write!(out, "press {key}{}", optional_clause("in", target)),
            Self::Press { key, target, times } => {
                write!(
                    out,
                    "press {key} {times} times{}",
                    optional_clause("in", target)
                )
            }
            Self::Swipe { direction, within } => {
                write!(
                    out,
                    "swipe {}{}",
                    direction.name(),
                    optional_clause("in", within)
                )
            }
            Self::Stroke { target, stroke } => {
                write!(out, "swipe {} on {target}", stroke.direction.name())
            }
            Self::ScrollTo {
                target, container, ..
            } => write!(out, "scroll {container} to {target}"),
            Self::Drag {
                from, to: Some(to), ..
            } => write!(out, "drag {from} to {to}"),
            Self::Drag { from, to: None, by } => write!(out, "drag {from} by {},{}", by.x, by.y),
            Self::Login { email, .. } => write!(out, "log in as {email}"),
            Self::Request(request) => write!(out, "request {} {}", request.method, request.path),
            Self::Wait { ms } => write!(out, "wait {ms} ms"),
            Self::Settle => write!(out, "wait until idle"),
            Self::Screenshot { name } => write!(out, "screenshot {name:?}"),
            Self::WaitFor { target } => write!(out, "wait for {target}"),
            Self::AssertScreen { name } => write!(out, "assert the screen is {name:?}"),
            Self::AssertExists { target } => write!(out, "assert {target} exists"),
            Self::AssertAbsent { target } => write!(out, "assert {target} is absent"),
            Self::AssertText { target, contains } => {
                write!(out, "assert {target} contains {contains:?}")
            }
            Self::Reveal { target } => write!(out, "bring {target} into view"),
            Self::AssertNoFinding {
                finding: Some(finding),
            } => write!(out, "assert there is no finding {finding}"),
            Self::AssertNoFinding { finding: None } => write!(out, "assert there is no finding"),
            Self::AssertUrl { url } => write!(out, "assert the URL is {url}"),
            Self::AssertActivity { activity, .. } => {
                write!(out, "assert the activity is {activity}")
            }
            Self::AssertPackage {
                package,
                in_front: true,
            } => write!(out, "assert {package} is in front"),
            Self::AssertPackage {
                package,
                in_front: false,
            } => write!(out, "assert another app covers {package}"),
            Self::AssertAi { claim } => write!(out, "ask a model whether {claim:?}"),
            Self::AssertLog { line } => write!(out, "assert {} logs {:?}", line.tag, line.pattern),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Passed,
    Failed,
    Skipped,
}

/// Why a step did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub code: FailureCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub actual: Option<String>,
}

impl Failure {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            expected: None,
            actual: None,
        }
    }

    #[must_use]
    pub fn comparing(self, expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self {
            expected: Some(expected.into()),
            actual: Some(actual.into()),
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepResult {
    /// The step's position in the run, from 0.
    pub index: usize,
    pub status: StepStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// The `seq` of the observation that the step ended on; an assertion was judged on it.
    pub observation: Option<u64>,
    /// The index of the screen that the step ended on.
    pub screen: Option<usize>,
    /// What was still changing when the wait for idle ran out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub still_changing: Vec<String>,
}
