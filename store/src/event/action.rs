//! What a step does.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Bounds, ExpectedRequest, HttpRequest, Locator, LogPattern, Modifier, PageScript, Point, States,
    Stroke, Stub, TabChoice, TextCheck, TextPattern, ValueSource, is_default,
};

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
    pub(super) fn name(self) -> &'static str {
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
    DoubleTap {
        target: Locator,
    },
    /// Opens the context menu. On a device, that is a long press.
    RightTap {
        target: Locator,
    },
    /// A tap while keys are held down.
    ModifiedTap {
        target: Locator,
        modifiers: Vec<Modifier>,
    },
    /// Taps a checkbox, a switch or a radio button unless it is checked, and confirms that it then is.
    Check {
        target: Locator,
    },
    Uncheck {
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
    /// Puts a text on the clipboard.
    Clipboard {
        text: String,
    },
    NewTab {
        url: String,
    },
    SwitchTab {
        tab: TabChoice,
    },
    CloseTab,
    /// Sent by retap itself, so it needs no launch.
    Request(HttpRequest),
    /// Answers matching requests from now on.
    Stub(Box<Stub>),
    /// Removes the stubs of that URL, or else all of them.
    Unstub {
        url: Option<TextPattern>,
    },
    /// Runs a command in the project's folder. `into` gets what it prints.
    Shell {
        command: String,
        /// The script's variables that the command uses, as pairs of name and value.
        env: Vec<(String, String)>,
        into: Option<String>,
    },
    /// Runs a script in the page, once. `into` gets its result.
    Evaluate {
        script: PageScript,
        into: Option<String>,
    },
    /// Stores a value of the screen in the variable `into`.
    Read {
        from: ValueSource,
        /// A regular expression. Only its first group is kept, or else its match.
        #[serde(default, skip_serializing_if = "is_default")]
        extract: Option<String>,
        into: String,
    },
    /// Judges a condition, on which later steps depend through their [`super::Guard`].
    If {
        branch: u32,
        condition: Box<Action>,
        /// The step fails unless the condition turns out this way.
        #[serde(default, skip_serializing_if = "is_default")]
        required: Option<bool>,
    },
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
        #[serde(flatten)]
        check: TextCheck,
    },
    /// The texts of all matches, in order.
    AssertList {
        target: Locator,
        items: Vec<TextPattern>,
    },
    AssertCount {
        target: Locator,
        count: Bounds,
    },
    AssertValue {
        target: Locator,
        check: TextCheck,
    },
    AssertState {
        target: Locator,
        states: States,
    },
    AssertAttribute {
        target: Locator,
        name: String,
        check: TextCheck,
    },
    /// A computed CSS property.
    AssertStyle {
        target: Locator,
        name: String,
        check: TextCheck,
    },
    AssertTitle {
        check: TextCheck,
    },
    AssertClipboard {
        check: TextCheck,
    },
    /// Runs a script again and again until its result passes.
    AssertScript {
        script: PageScript,
        check: TextCheck,
    },
    /// Checks a text that comes from variables.
    AssertThat {
        value: String,
        check: TextCheck,
    },
    AssertRequest(Box<ExpectedRequest>),
    /// The latest download.
    AssertDownload {
        name: Option<TextPattern>,
        content: Option<TextCheck>,
    },
    /// The screen, or one element, looks like an accepted picture.
    AssertScreenshot {
        name: String,
        /// The picture's path, relative to the project.
        baseline: String,
        target: Option<Locator>,
        /// Elements that are painted over before the comparison.
        masks: Vec<Locator>,
        /// How many pixels may differ.
        tolerance: u32,
    },
    /// A regular expression for the whole URL or a part of it.
    AssertUrlMatches {
        regex: String,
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
    ($action:expr, $method:ident) => {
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
            | Self::DoubleTap { target }
            | Self::RightTap { target }
            | Self::ModifiedTap { target, .. }
            | Self::Check { target }
            | Self::Uncheck { target }
            | Self::AssertList { target, .. }
            | Self::AssertCount { target, .. }
            | Self::AssertValue { target, .. }
            | Self::AssertState { target, .. }
            | Self::AssertAttribute { target, .. }
            | Self::AssertStyle { target, .. }
            | Self::AssertText { target, .. } => vec![target],
            Self::Read { from, .. } => match from {
                ValueSource::Text { target }
                | ValueSource::Count { target }
                | ValueSource::Attribute { target, .. }
                | ValueSource::Style { target, .. } => vec![target],
                ValueSource::Url
                | ValueSource::Title
                | ValueSource::Clipboard
                | ValueSource::Script { .. } => Vec::new(),
            },
            Self::AssertScreenshot { target, masks, .. } => {
                target.into_iter().chain(masks).collect()
            }
            Self::If { condition, .. } => condition.$method(),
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

impl Action {
    /// Its name in the log, such as `tap`.
    pub fn name(&self) -> String {
        let tagged = serde_json::to_value(self).unwrap_or_default();
        tagged["action"].as_str().unwrap_or_default().to_owned()
    }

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
                | Self::AssertList { .. }
                | Self::AssertCount { .. }
                | Self::AssertValue { .. }
                | Self::AssertState { .. }
                | Self::AssertAttribute { .. }
                | Self::AssertStyle { .. }
                | Self::AssertTitle { .. }
                | Self::AssertClipboard { .. }
                | Self::AssertScript { .. }
                | Self::AssertThat { .. }
                | Self::AssertRequest(_)
                | Self::AssertDownload { .. }
                | Self::AssertScreenshot { .. }
                | Self::AssertUrlMatches { .. }
        )
    }

    /// Whether it only checks, waits or takes a picture.
    pub fn is_passive(&self) -> bool {
        self.is_assertion()
            || matches!(
                self,
                Self::Settle
                    | Self::Wait { .. }
                    | Self::Screenshot { .. }
                    | Self::Read { .. }
                    | Self::If { .. }
            )
    }

    /// Whether it can be done before the app starts.
    pub fn is_preparation(&self) -> bool {
        matches!(self, Self::Request(_) | Self::Shell { .. } | Self::Stub(_))
    }

    /// For an assertion about a value that the tree does not hold: where to read it, and its check.
    pub fn checked_reading(&self) -> Option<(ValueSource, &TextCheck)> {
        let reading = match self {
            Self::AssertAttribute {
                target,
                name,
                check,
            } => (
                ValueSource::Attribute {
                    target: target.clone(),
                    name: name.clone(),
                },
                check,
            ),
            Self::AssertStyle {
                target,
                name,
                check,
            } => (
                ValueSource::Style {
                    target: target.clone(),
                    name: name.clone(),
                },
                check,
            ),
            Self::AssertClipboard { check } => (ValueSource::Clipboard, check),
            Self::AssertScript { script, check } => (
                ValueSource::Script {
                    script: script.clone(),
                },
                check,
            ),
            _ => return None,
        };
        Some(reading)
    }

    /// The names of the variables that it sets.
    pub fn outputs(&self) -> Vec<&str> {
        match self {
            Self::Read { into, .. } => vec![into],
            Self::Evaluate { into, .. } | Self::Shell { into, .. } => {
                Vec::from_iter(into.as_deref())
            }
            Self::Request(request) => request.save.iter().map(|(name, _)| name.as_str()).collect(),
            _ => Vec::new(),
        }
    }

    /// The URLs and paths that it names, to move them to another origin.
    pub fn urls_mut(&mut self) -> Vec<&mut String> {
        let pattern = match self {
            Self::Open { url } | Self::AssertUrl { url } | Self::NewTab { url } => {
                return vec![url];
            }
            Self::Request(request) => return vec![&mut request.path],
            Self::If { condition, .. } => return condition.urls_mut(),
            Self::Stub(stub) => &mut stub.url,
            Self::Unstub { url: Some(url) } => url,
            Self::AssertRequest(expected) => &mut expected.url,
            _ => return Vec::new(),
        };
        match pattern {
            TextPattern::Text(url) => vec![url],
            TextPattern::Regex { .. } => Vec::new(),
        }
    }

    /// The elements it names; the first is its target.
    pub fn locators(&self) -> Vec<&Locator> {
        locators_of!(self, locators)
    }

    /// As [`Self::locators`], to rewrite them.
    pub fn locators_mut(&mut self) -> Vec<&mut Locator> {
        locators_of!(self, locators_mut)
    }
}
