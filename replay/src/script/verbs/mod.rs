//! The actions that a script can name, and their parameters.

mod assertions;
pub(super) mod data;
mod http;

use std::{error, fmt};

use retap_store::{Action, Direction, Modifier, Point, TabChoice, TextPattern};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, Error as _};

use crate::script::document::{Problem, TextOr};
use crate::script::selector::{Selector, locator, non_empty, optional_locator};

use crate::script::pattern::{Pattern, non_empty_pattern};

pub const DEFAULT_HOLD_MS: u64 = 800;
const MAX_PRESSES: u32 = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(
    rename = "action",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Verb {
    /// Taps an element, once it exists, is still and can be hit.
    Tap {
        target: Selector,
        /// Keys to hold down.
        #[serde(default)]
        modifiers: Vec<Modifier>,
    },
    /// Taps an element twice.
    DoubleTap { target: Selector },
    /// Opens an element's context menu. On a device, that is a long press.
    RightTap { target: Selector },
    /// Checks a checkbox, a switch or a radio button, unless it is checked.
    Check { target: Selector },
    /// Unchecks a checkbox or a switch, unless it is unchecked.
    Uncheck { target: Selector },
    /// Puts a text on the clipboard.
    Clipboard {
        #[serde(alias = "value")]
        text: String,
    },
    /// Opens a URL or a path in a new tab.
    NewTab { url: String },
    /// Goes to an open tab, by its position from 0, its title or its URL.
    SwitchTab {
        index: Option<i32>,
        title: Option<Pattern>,
        url: Option<Pattern>,
    },
    /// Closes the current tab.
    CloseTab {},
    /// Answers, delays or fails matching requests from now on.
    Stub(http::StubbedRequest),
    /// Removes the stubs of this `url`, or all of them.
    Unstub { url: Option<Pattern> },
    /// Stores a value of the screen in a variable.
    Read(data::Read),
    /// Runs JavaScript in the page.
    Evaluate(data::Evaluate),
    /// Runs a command in the project's folder, such as one that seeds a database.
    Shell(data::Shell),
    /// Replaces a field's content, or with `focused` adds to that of the focused field.
    Type {
        target: Option<Selector>,
        value: String,
        #[serde(default)]
        focused: bool,
    },
    /// Fills and submits the sign-in form on screen.
    Login { email: String, password: String },
    /// Chooses an option by its label.
    Select {
        target: Selector,
        #[serde(alias = "option")]
        value: String,
    },
    /// Moves the pointer over an element.
    Hover { target: Selector },
    /// Gives files to a file field. Paths start at the script's folder, or else at the project.
    Upload {
        target: Selector,
        #[serde(alias = "file", alias = "value", alias = "path")]
        files: TextOr<Vec<String>>,
    },
    /// Goes to a URL, a path on the app's origin, or a deep link.
    Open {
        #[serde(alias = "value", alias = "path")]
        url: String,
    },
    /// Loads the page again.
    Reload {},
    /// Goes back.
    Back {},
    /// Starts the app again. `reset` wipes its data first.
    Launch {
        #[serde(default)]
        reset: bool,
    },
    /// Scrolls as a finger would, so `up` shows what lies below.
    Swipe {
        #[serde(default, alias = "value")]
        direction: Direction,
        #[serde(alias = "in")]
        within: Option<Selector>,
    },
    /// Presses a key, such as `Enter` or `Control+a`.
    Press {
        #[serde(alias = "value")]
        key: String,
        target: Option<Selector>,
        times: Option<u32>,
    },
    /// Drags an element onto another, or by `[dx, dy]`.
    Drag {
        from: Selector,
        to: Option<Selector>,
        by: Option<(i32, i32)>,
    },
    /// Scrolls an element into view.
    Reveal { target: Selector },
    /// Presses an element and holds it.
    LongPress {
        target: Selector,
        duration_ms: Option<u64>,
    },
    /// Taps a point of the viewport.
    TapAt { x: i32, y: i32 },
    /// Pauses for a fixed time. Steps wait by themselves, so this is rarely needed.
    Wait {
        #[serde(alias = "value")]
        ms: u64,
    },
    /// Waits until the app is idle.
    Settle {},
    /// Saves the screen as `flow-<name>.png`.
    Screenshot {
        #[serde(default, alias = "value")]
        name: String,
    },
    /// Waits for an element, or for a screen of that name.
    WaitFor { target: Selector },
    /// Waits for the screen to bear this name.
    AssertScreen {
        #[serde(alias = "name")]
        value: String,
    },
    /// Waits for an element to exist.
    AssertExists { target: Selector },
    /// Waits for no element to match.
    AssertAbsent { target: Selector },
    /// Waits for an element's text, or a field's value, to pass a check.
    AssertText(assertions::OfText),
    /// Waits for the matches to have these texts, in this order.
    AssertList(assertions::OfList),
    /// Waits for this many elements to match.
    AssertCount(assertions::OfCount),
    /// Waits for a field's value to pass a check.
    AssertValue(assertions::OfValue),
    /// Waits for an element to be in these states.
    AssertState(assertions::OfState),
    /// Waits for an element's attribute to pass a check.
    AssertAttribute(assertions::OfProperty),
    /// Waits for an element's computed CSS property to pass a check.
    AssertStyle(assertions::OfProperty),
    /// Waits for the page's title to pass a check.
    AssertTitle(assertions::OnlyCheck),
    /// Waits for the clipboard's text to pass a check.
    AssertClipboard(assertions::OnlyCheck),
    /// Waits for a script's result to pass a check, or else to be `true`.
    AssertScript(assertions::OfScript),
    /// Checks a text that comes from variables.
    AssertThat(assertions::OfVariables),
    /// Waits for the app to have sent such a request.
    AssertRequest(http::AwaitedRequest),
    /// Waits for a download with this name and content.
    AssertDownload(assertions::OfDownload),
    /// Waits for the screen or an element to look like its accepted picture.
    AssertScreenshot(assertions::OfScreenshot),
    /// Waits for the page to be at this path or URL.
    AssertUrl {
        #[serde(alias = "value", alias = "path")]
        url: Option<Pattern>,
        /// The same as `url: {regex: ...}`.
        regex: Option<String>,
    },
    /// Fails if the run so far shows the finding with this id or type or, with none given, any deterministic finding.
    AssertNoFinding {
        #[serde(default, alias = "value")]
        finding: Option<String>,
    },
    /// Asks a model whether a claim about the screen is true.
    AssertAi {
        #[serde(alias = "value")]
        claim: String,
    },
    /// Sends an HTTP request to the app's origin.
    Request(http::SentRequest),
}

/// Returns the parameter that the short form `verb: text` sets.
pub fn short_form_key(verb: &str) -> Option<&'static str> {
    Some(match verb {
        "tap" | "double_tap" | "right_tap" | "check" | "uncheck" | "hover" | "reveal"
        | "long_press" | "wait_for" | "assert_exists" | "assert_absent" => "target",
        "open" | "assert_url" | "new_tab" | "unstub" | "assert_request" => "url",
        "clipboard" => "text",
        "switch_tab" => "index",
        "evaluate" | "assert_script" => "script",
        "shell" => "command",
        "assert_title" | "assert_clipboard" => "equals",
        "assert_no_finding" => "finding",
        "assert_screen" => "value",
        "assert_ai" => "claim",
        "swipe" => "direction",
        "press" => "key",
        "wait" => "ms",
        "screenshot" | "assert_screenshot" | "assert_download" => "name",
        "request" => "path",
        _ => return None,
    })
}

/// Whether the action's `target` is an element. If so, selector keys may be mixed with its
/// parameters.
pub fn takes_element(verb: &str) -> bool {
    short_form_key(verb) == Some("target")
        || [
            "type",
            "select",
            "upload",
            "press",
            "read",
            "assert_text",
            "assert_list",
            "assert_count",
            "assert_value",
            "assert_state",
            "assert_attribute",
            "assert_style",
            "assert_screenshot",
        ]
        .contains(&verb)
}

/// Returns retap's name for an action that other tools call `verb`.
pub fn translation(verb: &str) -> Option<&'static str> {
    Some(match verb {
        "click" | "tapon" => "tap",
        "dblclick" | "double_click" | "doubletapon" => "double_tap",
        "right_click" => "right_tap",
        "route" | "mock" | "intercept" => "stub",
        "eval" | "runscript" => "evaluate",
        "fill" | "input" | "inputtext" => "type",
        "sleep" => "wait",
        "wait_for_text" => "wait_for",
        "assert_visible" | "assertvisible" | "expect" => "assert_exists",
        "assert_not_visible" | "assertnotvisible" => "assert_absent",
        "goto" | "visit" | "navigate" => "open",
        "scroll" => "swipe",
        _ => return None,
    })
}

impl Verb {
    /// Validates the parameters and builds the action.
    pub fn into_action(self) -> Result<Action, Problem> {
        Ok(match self {
            Self::Tap {
                target: TextOr::Text(text),
                ..
            } if is_coordinates(&text) => {
                return Err(Problem::custom(format!("`tap` takes a selector, not the coordinates {text}")).hint(
                    "name the element; write `tap: {text: \"1,000\"}` for such text, or `tap_at: {x: 12, y: 34}`",
                ));
            }
            Self::Tap { target, modifiers } if modifiers.is_empty() => Action::Tap {
                target: locator(target)?,
            },
            Self::Tap { target, modifiers } => Action::ModifiedTap {
                target: locator(target)?,
                modifiers,
            },
            Self::DoubleTap { target } => Action::DoubleTap {
                target: locator(target)?,
            },
            Self::RightTap { target } => Action::RightTap {
                target: locator(target)?,
            },
            Self::Check { target } => Action::Check {
                target: locator(target)?,
            },
            Self::Uncheck { target } => Action::Uncheck {
                target: locator(target)?,
            },
            Self::Clipboard { text } => Action::Clipboard { text },
            Self::NewTab { url } => Action::NewTab {
                url: non_empty("url", url)?,
            },
            Self::SwitchTab { index, title, url } => Action::SwitchTab {
                tab: tab_choice(index, title, url)?,
            },
            Self::CloseTab {} => Action::CloseTab,
            Self::Stub(stub) => stub.into_action()?,
            Self::Unstub { url } => Action::Unstub {
                url: url.map(http::url_pattern).transpose()?,
            },
            Self::Read(read) => read.into_action()?,
            Self::Evaluate(evaluate) => evaluate.into_action()?,
            Self::Shell(shell) => shell.into_action()?,
            Self::Type {
                target: None,
                focused: false,
                ..
            } => return Err(Problem::missing_field("field")),
            Self::Type { target, value, .. } => Action::Type {
                target: optional_locator(target)?,
                text: value,
            },
            Self::Login { email, password } => Action::Login { email, password },
            Self::Select { target, value } => Action::Select {
                target: locator(target)?,
                option: value,
            },
            Self::Hover { target } => Action::Hover {
                target: locator(target)?,
            },
            Self::Upload { target, files } => {
                let files = match files {
                    TextOr::Text(file) => vec![non_empty("file", file)?],
                    TextOr::Other(files) => files,
                };
                Action::Upload {
                    target: locator(target)?,
                    files,
                }
            }
            Self::Open { url } => Action::Open {
                url: non_empty("url", url)?,
            },
            Self::Reload {} => Action::Reload,
            Self::Back {} => Action::Back,
            Self::Launch { reset } => Action::Launch { reset },
            Self::Swipe { direction, within } => Action::Swipe {
                direction,
                within: optional_locator(within)?,
            },
            Self::Press {
                times: Some(times), ..
            } if !(1..=MAX_PRESSES).contains(&times) => {
                return Err(Problem::custom(format!(
                    "`times` must be from 1 to {MAX_PRESSES}, but it is {times}"
                )));
            }
            Self::Press { key, target, times } => {
                let key = if key == " " {
                    key
                } else {
                    non_empty("key", key)?
                };
                Action::Press {
                    key,
                    target: optional_locator(target)?,
                    times: times.unwrap_or(1),
                }
            }
            Self::Drag { to, by, .. } if to.is_some() == by.is_some() => {
                return Err(Problem::custom("`drag` needs either `to` or `by`")
                    .hint("write it like `drag: {from: Card, to: Done}` or `drag: {from: Handle, by: [40, 0]}`"));
            }
            Self::Drag { from, to, by } => {
                let (x, y) = by.unwrap_or_default();
                Action::Drag {
                    from: locator(from)?,
                    to: optional_locator(to)?,
                    by: Point { x, y },
                }
            }
            Self::LongPress {
                target,
                duration_ms,
            } => Action::LongPress {
                target: locator(target)?,
                duration_ms: duration_ms.unwrap_or(DEFAULT_HOLD_MS),
            },
            Self::TapAt { x, y } => Action::TapAt {
                point: Point { x, y },
            },
            Self::Wait { ms } => Action::Wait { ms },
            Self::Settle {} => Action::Settle,
            Self::Screenshot { name } => Action::Screenshot { name },
            Self::WaitFor { target } => Action::WaitFor {
                target: locator(target)?,
            },
            Self::AssertScreen { value } => Action::AssertScreen {
                name: non_empty("value", value)?,
            },
            Self::AssertExists { target } => Action::AssertExists {
                target: locator(target)?,
            },
            Self::AssertAbsent { target } => Action::AssertAbsent {
                target: locator(target)?,
            },
            Self::AssertText(text) => text.into_action()?,
            Self::AssertList(list) => list.into_action()?,
            Self::AssertCount(count) => count.into_action()?,
            Self::AssertValue(value) => value.into_action()?,
            Self::AssertState(state) => state.into_action()?,
            Self::AssertAttribute(attribute) => attribute.into_attribute_action()?,
            Self::AssertStyle(style) => style.into_style_action()?,
            Self::AssertTitle(title) => Action::AssertTitle {
                check: title.into_check()?,
            },
            Self::AssertClipboard(clipboard) => Action::AssertClipboard {
                check: clipboard.into_check()?,
            },
            Self::AssertScript(script) => script.into_action()?,
            Self::AssertThat(variables) => variables.into_action()?,
            Self::AssertRequest(request) => request.into_action()?,
            Self::AssertDownload(download) => download.into_action()?,
            Self::AssertScreenshot(screenshot) => screenshot.into_action()?,
            Self::AssertUrl { url, regex } => url_assertion(url, regex)?,
            Self::Reveal { target } => Action::Reveal {
                target: locator(target)?,
            },
            Self::AssertNoFinding { finding } => Action::AssertNoFinding {
                finding: finding.filter(|finding| !finding.is_empty()),
            },
            Self::AssertAi { claim } => Action::AssertAi {
                claim: non_empty("claim", claim)?,
            },
            Self::Request(request) => request.into_action()?,
        })
    }
}

fn tab_choice(
    index: Option<i32>,
    title: Option<Pattern>,
    url: Option<Pattern>,
) -> Result<TabChoice, Problem> {
    match (index, title, url) {
        (Some(index), None, None) => Ok(TabChoice::Index(index)),
        (None, Some(title), None) => Ok(TabChoice::Title(non_empty_pattern("title", title)?)),
        (None, None, Some(url)) => Ok(TabChoice::Url(http::url_pattern(url)?)),
        _ => Err(Problem::custom(
            "`switch_tab` needs one of `index`, `title` and `url`",
        )),
    }
}

fn url_assertion(url: Option<Pattern>, regex: Option<String>) -> Result<Action, Problem> {
    let expected = match (url, regex) {
        (Some(url), None) => non_empty_pattern("url", url)?,
        (None, Some(regex)) => TextPattern::Regex {
            regex: crate::script::pattern::regex(regex)?,
        },
        (None, None) => return Err(Problem::missing_field("url")),
        (Some(_), Some(_)) => {
            return Err(Problem::custom(
                "`assert_url` takes either `url` or `regex`",
            ));
        }
    };
    Ok(match expected {
        TextPattern::Text(url) => Action::AssertUrl { url },
        TextPattern::Regex { regex } => Action::AssertUrlMatches { regex },
    })
}

/// Whether the text is two whole numbers with a comma between them, such as `12,34`.
pub fn is_coordinates(text: &str) -> bool {
    let is_number = |part: &str| {
        !part.trim().is_empty() && part.trim().bytes().all(|byte| byte.is_ascii_digit())
    };
    text.split_once(',')
        .is_some_and(|(x, y)| is_number(x) && is_number(y))
}

/// Returns the names of all actions.
///
/// serde has no call that lists an enum's variants, but it passes them to the error for an unknown
/// variant. This function provokes that error, so that the list cannot differ from [`Verb`].
pub fn names() -> &'static [&'static str] {
    match Verb::deserialize(StrDeserializer::<VariantNames>::new("")) {
        Err(VariantNames(names)) => names,
        Ok(_) => &[],
    }
}

/// A serde error that keeps only the list of known variants.
#[derive(Debug)]
struct VariantNames(&'static [&'static str]);

impl fmt::Display for VariantNames {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join(", "))
    }
}

impl error::Error for VariantNames {}

impl de::Error for VariantNames {
    fn custom<T>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self(known)
    }
}
