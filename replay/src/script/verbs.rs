//! The actions that a script can name, and their parameters.

use std::collections::BTreeMap;
use std::{error, fmt};

use retap_store::{Action, Direction, HttpRequest, Point};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, Error as _};

use super::document::{Problem, TextOr};
use super::selector::{Selector, locator, non_empty, optional_locator};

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
    Tap { target: Selector },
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
    /// Waits for an element's text (or a field's value) to contain these whole words, in any case.
    AssertText {
        target: Selector,
        #[serde(alias = "value")]
        contains: String,
    },
    /// Waits for the page to be at this path or URL.
    AssertUrl {
        #[serde(alias = "value", alias = "path")]
        url: String,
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
    /// Sends an HTTP request to the app's origin, without the browser's cookies.
    Request {
        path: String,
        /// `POST` if absent.
        method: Option<String>,
        /// The status that must come back; 200 if absent.
        status: Option<u16>,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        /// Sent as JSON.
        body: Option<serde_json::Value>,
    },
}

/// Returns the parameter that the short form `verb: text` sets.
pub fn short_form_key(verb: &str) -> Option<&'static str> {
    Some(match verb {
        "tap" | "hover" | "reveal" | "long_press" | "wait_for" | "assert_exists"
        | "assert_absent" => "target",
        "open" | "assert_url" => "url",
        "assert_no_finding" => "finding",
        "assert_screen" => "value",
        "assert_ai" => "claim",
        "swipe" => "direction",
        "press" => "key",
        "wait" => "ms",
        "screenshot" => "name",
        "request" => "path",
        _ => return None,
    })
}

/// Whether the action's `target` is an element. If so, selector keys may be mixed with its
/// parameters.
pub fn takes_element(verb: &str) -> bool {
    short_form_key(verb) == Some("target")
        || ["type", "select", "upload", "press", "assert_text"].contains(&verb)
}

/// Returns retap's name for an action that other tools call `verb`.
pub fn translation(verb: &str) -> Option<&'static str> {
    Some(match verb {
        "click" | "tapon" | "check" => "tap",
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
            } if is_coordinates(&text) => {
                return Err(Problem::custom(format!("`tap` takes a selector, not the coordinates {text}")).hint(
                    "name the element; write `tap: {text: \"1,000\"}` for such text, or `tap_at: {x: 12, y: 34}`",
                ));
            }
            Self::Tap { target } => Action::Tap {
                target: locator(target)?,
            },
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
            Self::AssertText { target, contains } => Action::AssertText {
                target: locator(target)?,
                contains: non_empty("contains", contains)?,
            },
            Self::AssertUrl { url } => Action::AssertUrl {
                url: non_empty("url", url)?,
            },
            Self::Reveal { target } => Action::Reveal {
                target: locator(target)?,
            },
            Self::AssertNoFinding { finding } => Action::AssertNoFinding {
                finding: finding.filter(|finding| !finding.is_empty()),
            },
            Self::AssertAi { claim } => Action::AssertAi {
                claim: non_empty("claim", claim)?,
            },
            Self::Request {
                path,
                method,
                status,
                headers,
                body,
            } => Action::Request(HttpRequest {
                method: http_method(method)?,
                path: non_empty("path", path)?,
                http_status: status.unwrap_or(200),
                headers,
                body: body.map(|body| body.to_string()),
            }),
        })
    }
}

/// Returns the method in upper case, or `POST` if none is written.
fn http_method(written: Option<String>) -> Result<String, Problem> {
    let method = written.as_deref().unwrap_or("POST").to_ascii_uppercase();
    if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_uppercase()) {
        let problem = Problem::custom(format!("{method:?} is not an HTTP method"));
        return Err(problem.hint("write it like POST"));
    }
    Ok(method)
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
