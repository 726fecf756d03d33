//! Reads the calls of Playwright's fake clock from the scripts that carry them out.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use retap_store::Action;
use retap_store::text::static_regex;

/// The global through which Playwright's scripts reach its clock.
const GLOBAL: &str = "__pwClock";

/// Matches a call in a step's script, and one that an init script logs with the real time at which it was made.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"__pwClock\.controller\.(?:log\(')?(install|setFixedTime|setSystemTime|pauseAt|fastForward|runFor|resume)(?:', [0-9.]+(?:, )?|\()(-?[0-9]+)?",
    )
});
static LOGGED_TIME: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(__pwClock\.controller\.log\('[A-Za-z]+', )([0-9]+)"));

#[derive(Debug, PartialEq)]
pub(crate) struct ClockCall {
    /// As in Playwright's `clock.fastForward`.
    pub method: String,
    /// A time since 1970, or a duration.
    pub milliseconds: Option<i64>,
}

impl ClockCall {
    pub fn in_script(source: &str) -> Option<Self> {
        let found = CALL.captures(source)?;
        Some(Self {
            method: found[1].to_owned(),
            milliseconds: found.get(2).and_then(|number| number.as_str().parse().ok()),
        })
    }

    /// The time that it sets the clock to, if it sets one.
    pub fn time(&self) -> Option<Timestamp> {
        if ["fastForward", "runFor"].contains(&self.method.as_str()) {
            return None;
        }
        Timestamp::from_millisecond(self.milliseconds?).ok()
    }
}

/// Whether the script installs Playwright's clock or needs it.
pub(crate) fn is_clock_script(source: &str) -> bool {
    source.contains(GLOBAL)
}

pub(crate) fn is_clock_step(action: &Action) -> bool {
    matches!(action, Action::Evaluate { script, .. } if is_clock_script(&script.source))
}

/// Has a logged call look as if it was made that much later. The clock would else run on by all the time since.
pub(super) fn postponed(source: &str, by_ms: i64) -> String {
    let postpone = |found: &Captures<'_>| {
        let made_at: i64 = found[2].parse().unwrap_or_default();
        format!("{}{}", &found[1], made_at.saturating_add(by_ms))
    };
    LOGGED_TIME.replace_all(source, postpone).into_owned()
}
