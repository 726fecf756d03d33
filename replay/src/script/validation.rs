//! Refuses a role, key, finding type or CSS selector that nothing can ever match.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::checks;
use retap_engine::platform::key_names;
use retap_engine::screen::locate;
use retap_store::text::static_regex;
use retap_store::{Action, Locator, Platform, ValueSource};
use serde::de::Error as _;

use super::document::Problem;

const FINDING_ID_LENGTH: usize = 12;

/// Matches the parts of a CSS selector that may hold any text: strings, escapes and attributes.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.|\[[^\]"']*\]"#));
/// Matches XPath, and the extensions that Playwright and jQuery add to CSS. The browser validates
/// the rest of a selector when the script runs.
static NOT_CSS: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r":(?:has-text|text|text-is|text-matches|nth-match|contains|eq|gt|lt)\(|:(?:visible|hidden|first|last)(?:$|[^\w-])|>>|^(?:text|xpath|css)=|^\(?//",
    )
});

pub(super) fn check(action: &Action, platform: Option<Platform>) -> Result<(), Problem> {
    for locator in action.locators() {
        check_locator(locator, platform)?;
    }
    if platform.is_some_and(|platform| platform != Platform::Web) && needs_a_browser(action) {
        let problem = Problem::custom(format!("{} steps work only on the web", action.name()));
        return Err(problem.hint("remove the step"));
    }
    match action {
        Action::Press { key, .. } => check_key(key, platform),
        Action::AssertNoFinding {
            finding: Some(finding),
        } => check_finding(finding),
        _ => Ok(()),
    }
}

fn needs_a_browser(action: &Action) -> bool {
    match action {
        Action::Read { from, .. } => {
            !matches!(from, ValueSource::Text { .. } | ValueSource::Count { .. })
        }
        _ => {
            action.checked_reading().is_some()
                || matches!(
                    action,
                    Action::Request(_)
                        | Action::Stub(_)
                        | Action::Unstub { .. }
                        | Action::Evaluate { .. }
                        | Action::ModifiedTap { .. }
                        | Action::Clipboard { .. }
                        | Action::NewTab { .. }
                        | Action::SwitchTab { .. }
                        | Action::CloseTab
                        | Action::AssertTitle { .. }
                        | Action::AssertRequest(_)
                        | Action::AssertDownload { .. }
                )
        }
    }
}

fn check_locator(locator: &Locator, platform: Option<Platform>) -> Result<(), Problem> {
    let Locator::Query(query) = locator else {
        return Ok(());
    };
    if let Some(role) = &query.role
        && !locate::ROLES.contains(&role.to_ascii_lowercase().as_str())
    {
        return Err(Problem::unknown("role", role, locate::ROLES));
    }
    if let Some(css) = &query.css {
        if platform.is_some_and(|platform| platform != Platform::Web) {
            return Err(Problem::custom("`css` works only on the web")
                .hint("name the element by its `id`, `label`, `text` or `role`"));
        }
        if NOT_CSS.is_match(&QUOTED.replace_all(css, "_")) {
            return Err(Problem::custom(format!("{css:?} is not a CSS selector"))
                .hint("write plain CSS, with `text`, `index` or `within` beside it, like `{css: li, text: Milk}`"));
        }
    }
    for inner in query.inner_locators() {
        check_locator(inner, platform)?;
    }
    Ok(())
}

fn check_key(key: &str, platform: Option<Platform>) -> Result<(), Problem> {
    if key_names::is_key(key, platform) {
        return Ok(());
    }
    let unknown_part = key
        .split('+')
        .find(|part| !part.is_empty() && !key_names::is_key(part, platform));
    let known = key_names::common(platform);
    let problem = Problem::unknown("key name", unknown_part.unwrap_or(key), known);
    Err(problem.hint(format!(
        "use one character, or one of: {}",
        known.join(", ")
    )))
}

fn check_finding(finding: &str) -> Result<(), Problem> {
    let is_id = finding.len() == FINDING_ID_LENGTH
        && finding
            .bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    let known = checks::finding_type_names();
    if is_id || known.contains(&finding) {
        return Ok(());
    }
    let problem = Problem::unknown("finding type", finding, &known);
    Err(problem.hint(format!(
        "write `true` for any finding, a finding's id, or one of: {}",
        known.join(", ")
    )))
}
