//! The actions that a script can name, and their parameters.
//!
//! A new action is a variant of [`Verb`], an arm of [`Verb::into_action`] and one in the writer. If it has a
//! short form, [`short_form_key`] names the parameter that the short form fills.

use std::collections::BTreeMap;

use retap_store::{Action, Direction, HttpRequest, Locator, Point, Query};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::Error as _;

use super::document::{Problem, TextOr};

pub const DEFAULT_HOLD_MS: u64 = 800;
const MAX_PRESSES: u32 = 50;

/// A test id, id, label or text; or a map of what must all hold.
pub type Selector = TextOr<Box<SelectorMap>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SelectorMap {
    /// An ARIA role, such as `button` or `link`.
    role: Option<String>,
    /// The accessible name.
    label: Option<String>,
    /// The text that it shows.
    text: Option<String>,
    /// An id or a test id.
    id: Option<String>,
    /// A CSS selector (web only).
    css: Option<String>,
    /// An element that holds it.
    within: Option<Selector>,
    /// The whole title of the card that it belongs to, where no element holds the two together.
    after: Option<String>,
    /// Which of the matches, from 0.
    index: Option<usize>,
    /// `label` and `text` must be the very same, as a whole or as one cell of a row.
    #[serde(default)]
    exact: bool,
}

pub const SELECTOR_KEYS: &[&str] = &[
    "role", "label", "text", "id", "css", "within", "after", "index", "exact",
];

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

/// The parameter that `verb: text` fills.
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

/// Whether `target` is an element, whose selector keys may then stand among the parameters.
pub fn takes_element(verb: &str) -> bool {
    short_form_key(verb) == Some("target")
        || ["type", "select", "upload", "press", "assert_text"].contains(&verb)
}

/// What to write instead of another tool's word.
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
    pub fn into_action(self) -> Result<Action, Problem> {
        let optional = |selector: Option<Selector>| selector.map(locator).transpose();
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
                target: optional(target)?,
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
                    TextOr::Text(file) => vec![filled("file", file)?],
                    TextOr::Other(files) => files,
                };
                Action::Upload {
                    target: locator(target)?,
                    files,
                }
            }
            Self::Open { url } => Action::Open {
                url: filled("url", url)?,
            },
            Self::Reload {} => Action::Reload,
            Self::Back {} => Action::Back,
            Self::Launch { reset } => Action::Launch { reset },
            Self::Swipe { direction, within } => Action::Swipe {
                direction,
                within: optional(within)?,
            },
            Self::Press {
                times: Some(times), ..
            } if !(1..=MAX_PRESSES).contains(&times) => {
                return Err(Problem::custom(format!(
                    "`times` must be from 1 to {MAX_PRESSES}, but it is {times}"
                )));
            }
            Self::Press { key, target, times } => {
                let key = if key == " " { key } else { filled("key", key)? };
                Action::Press {
                    key,
                    target: optional(target)?,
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
                    to: optional(to)?,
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
                name: filled("value", value)?,
            },
            Self::AssertExists { target } => Action::AssertExists {
                target: locator(target)?,
            },
            Self::AssertAbsent { target } => Action::AssertAbsent {
                target: locator(target)?,
            },
            Self::AssertText { target, contains } => Action::AssertText {
                target: locator(target)?,
                contains: filled("contains", contains)?,
            },
            Self::AssertUrl { url } => Action::AssertUrl {
                url: filled("url", url)?,
            },
            Self::Reveal { target } => Action::Reveal {
                target: locator(target)?,
            },
            Self::AssertNoFinding { finding } => Action::AssertNoFinding {
                finding: finding.filter(|it| !it.is_empty()),
            },
            Self::AssertAi { claim } => Action::AssertAi {
                claim: filled("claim", claim)?,
            },
            Self::Request {
                path,
                method,
                status,
                headers,
                body,
            } => {
                let method = method.map_or("POST".into(), |method| method.to_ascii_uppercase());
                if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_uppercase()) {
                    return Err(Problem::custom(format!("{method:?} is not an HTTP method"))
                        .hint("write it like POST"));
                }
                let (path, body) = (filled("path", path)?, body.map(|body| body.to_string()));
                Action::Request(HttpRequest {
                    method,
                    path,
                    http_status: status.unwrap_or(200),
                    headers,
                    body,
                })
            }
        })
    }
}

pub fn is_coordinates(text: &str) -> bool {
    let is_number = |part: &str| {
        !part.trim().is_empty() && part.trim().bytes().all(|byte| byte.is_ascii_digit())
    };
    text.split_once(',')
        .is_some_and(|(x, y)| is_number(x) && is_number(y))
}

fn filled(key: &str, text: String) -> Result<String, Problem> {
    if text.trim().is_empty() {
        return Err(Problem::custom(format!("`{key}` is empty"))
            .hint("give it a value; quote one that starts with `#`"));
    }
    Ok(text)
}

fn locator(selector: Selector) -> Result<Locator, Problem> {
    let SelectorMap {
        role,
        label,
        text,
        id,
        css,
        within,
        after,
        index,
        exact,
    } = match selector {
        TextOr::Text(phrase) => return Ok(Locator::Phrase(filled("target", phrase)?)),
        TextOr::Other(map) => *map,
    };
    if [&role, &label, &text, &id, &css]
        .iter()
        .all(|part| part.is_none())
    {
        return Err(Problem::custom("the selector names no element")
            .hint("give it a role, label, text, id or css"));
    }
    // An empty part matches nothing, so its absence would always hold.
    let part = |key: &str, text: Option<String>| text.map(|text| filled(key, text)).transpose();
    Ok(Query {
        role,
        label: part("label", label)?,
        text: part("text", text)?,
        id: part("id", id)?,
        css: part("css", css)?,
        after: part("after", after)?,
        within: within.map(locator).transpose()?,
        index,
        exact,
    }
    .into())
}

/// The names of the variants of [`Verb`], as serde tells them to whoever is asked for one it does not know.
pub fn names() -> &'static [&'static str] {
    #[derive(Debug)]
    struct Known(&'static [&'static str]);

    impl std::fmt::Display for Known {
        fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str(&self.0.join(", "))
        }
    }

    impl std::error::Error for Known {}

    impl serde::de::Error for Known {
        fn custom<T>(_: T) -> Self {
            Self(&[])
        }

        fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
            Self(known)
        }
    }

    Verb::deserialize(serde::de::value::StrDeserializer::<Known>::new(""))
        .err()
        .map_or(&[], |known| known.0)
}
