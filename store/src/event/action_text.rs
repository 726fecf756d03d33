//! An action in words, as results and reports show it.

use std::fmt;

use super::{Action, Locator, Modifier, TextPattern};
use crate::support::text::clip;

/// How many characters of a command, a script or a value a description has.
pub(super) const MAX_CODE_SHOWN: usize = 80;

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
            Self::AssertText { target, check } => write!(out, "assert {target} {check}"),
            Self::DoubleTap { target } => write!(out, "double-tap {target}"),
            Self::RightTap { target } => write!(out, "right-tap {target}"),
            Self::ModifiedTap { target, modifiers } => {
                let keys: Vec<_> = modifiers.iter().copied().map(Modifier::name).collect();
                write!(out, "tap {target} with {}", keys.join("+"))
            }
            Self::Check { target } => write!(out, "check {target}"),
            Self::Uncheck { target } => write!(out, "uncheck {target}"),
            Self::Clipboard { text } => write!(out, "put {text:?} on the clipboard"),
            Self::NewTab { url } => write!(out, "open {url} in a new tab"),
            Self::SwitchTab { tab } => write!(out, "switch to {tab}"),
            Self::CloseTab => write!(out, "close the tab"),
            Self::Stub(stub) => stub.fmt(out),
            Self::Unstub { url: Some(url) } => write!(out, "remove the stubs of {url}"),
            Self::Unstub { url: None } => write!(out, "remove all stubs"),
            Self::Shell { command, .. } => {
                write!(out, "run the command {:?}", clip(command, MAX_CODE_SHOWN))
            }
            Self::Evaluate { script, .. } => write!(out, "evaluate {script}"),
            Self::Read { from, into, .. } => write!(out, "read {from} into {into}"),
            Self::If { condition, .. } => {
                let assertion = condition.to_string();
                write!(
                    out,
                    "see whether {}",
                    assertion.trim_start_matches("assert ")
                )
            }
            Self::AssertList { target, items } => {
                let items: Vec<_> = items.iter().map(TextPattern::to_string).collect();
                write!(
                    out,
                    "assert the matches of {target} are [{}]",
                    items.join(", ")
                )
            }
            Self::AssertCount { target, count } => {
                write!(out, "assert the count of {target} is {count}")
            }
            Self::AssertValue { target, check } => {
                write!(out, "assert the value of {target} {check}")
            }
            Self::AssertState { target, states } => write!(out, "assert {target} is {states}"),
            Self::AssertAttribute {
                target,
                name,
                check,
            } => write!(out, "assert the attribute {name} of {target} {check}"),
            Self::AssertStyle {
                target,
                name,
                check,
            } => write!(out, "assert the style {name} of {target} {check}"),
            Self::AssertTitle { check } => write!(out, "assert the title {check}"),
            Self::AssertClipboard { check } => write!(out, "assert the clipboard {check}"),
            Self::AssertScript { script, check } => {
                write!(out, "assert the result of {script} {check}")
            }
            Self::AssertThat { value, check } => {
                write!(out, "assert {:?} {check}", clip(value, MAX_CODE_SHOWN))
            }
            Self::AssertRequest(expected) => write!(out, "assert the app sent {expected}"),
            Self::AssertDownload { name, content } => {
                write!(out, "assert there is a download")?;
                if let Some(name) = name {
                    write!(out, " named {name}")?;
                }
                match content {
                    Some(check) => write!(out, " that {check}"),
                    None => Ok(()),
                }
            }
            Self::AssertScreenshot {
                name,
                target: Some(target),
                ..
            } => write!(out, "assert {target} looks like {name:?}"),
            Self::AssertScreenshot { name, .. } => {
                write!(out, "assert the screen looks like {name:?}")
            }
            Self::AssertUrlMatches { regex } => write!(out, "assert the URL matches /{regex}/"),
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
