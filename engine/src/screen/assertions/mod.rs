//! Judges an assertion against one observation. The step loop does the waiting.

pub mod elements;

use retap_store::text::clip;
use retap_store::{Action, Failure, FailureCode, Locator, TextCheck, TextPattern, Tree};
use url::{Position, Url};

use crate::screen::locate::{self, IntendedUse, contains_whole, fold};
use crate::screen::page::decoded;
use crate::screen::{error_page, icons, name, patterns};

const MAX_SHOWN_CHARS: usize = 300;

/// Returns why an assertion about the screen does not hold. No other action ever holds.
pub fn judge(action: &Action, tree: &Tree) -> Result<(), Failure> {
    let with_icons = icons::restored_for(action, tree);
    judgement(action, with_icons.as_ref().unwrap_or(tree))
        .unwrap_or_else(|| Err(failed(format!("a screen cannot tell whether to {action}"))))
}

/// Whether one observation is enough to judge the action.
pub fn can_judge(action: &Action) -> bool {
    judgement(action, &Tree::default()).is_some()
}

fn judgement(action: &Action, tree: &Tree) -> Option<Result<(), Failure>> {
    let outcome = match action {
        Action::WaitFor {
            target: Locator::Phrase(name),
        } if judge_screen(name, tree).is_ok() => Ok(()),
        Action::WaitFor { target } | Action::AssertExists { target } => {
            find(target, tree).map(drop)
        }
        Action::AssertAbsent { target } => judge_absent(target, tree),
        Action::AssertScreen { name } => judge_screen(name, tree),
        Action::AssertText { target, check } => judge_text(target, check, tree),
        Action::AssertList { target, items } => elements::judge_list(target, items, tree),
        Action::AssertCount { target, count } => elements::judge_count(target, *count, tree),
        Action::AssertValue { target, check } => elements::judge_value(target, check, tree),
        Action::AssertState { target, states } => elements::judge_states(target, *states, tree),
        Action::AssertTitle { check } => judge_value("the title", check, Some(&tree.title)),
        Action::AssertThat { value, check } => judge_value("the value", check, Some(value)),
        Action::AssertUrlMatches { regex } => judge_url_pattern(regex, tree),
        Action::AssertUrl { url } => judge_url(url, tree),
        Action::AssertActivity { activity, package } => {
            judge_activity(activity, package.as_deref(), tree)
        }
        Action::AssertPackage { package, in_front } => judge_package(package, *in_front, tree),
        _ => return None,
    };
    Some(outcome)
}

/// Checks a value, and fails with the expected beside the actual one. `subject` begins the message.
pub fn judge_value(subject: &str, check: &TextCheck, value: Option<&str>) -> Result<(), Failure> {
    if patterns::passes(check, value) {
        return Ok(());
    }
    let (actual, description) = match value {
        Some(value) => {
            let shown = clip(value, MAX_SHOWN_CHARS);
            let description = format!("is {shown:?}");
            (shown, description)
        }
        None => ("(nothing)".into(), "does not exist".into()),
    };
    let expected = match check {
        TextCheck::Equals(TextPattern::Text(text))
        | TextCheck::Contains(TextPattern::Text(text)) => text.clone(),
        other => format!("(it {other})"),
    };
    Err(failed(format!(
        "{subject} {description}, but the step expects that it {check}"
    ))
    .comparing(expected, actual))
}

fn failed(message: String) -> Failure {
    Failure::new(FailureCode::AssertionFailed, message)
}

fn find(target: &Locator, tree: &Tree) -> Result<usize, Failure> {
    locate::resolve(target, tree, IntendedUse::Anything)
        .ok_or_else(|| failed(locate::not_found(target, tree, IntendedUse::Anything).message))
}

fn judge_absent(target: &Locator, tree: &Tree) -> Result<(), Failure> {
    if let Some(found) = locate::resolve(target, tree, IntendedUse::Anything) {
        let summary = tree.elements[found].summary();
        return Err(failed(format!("{target} is still there, as {summary}")));
    }
    if !locate::has_all_possible_matches(target, tree) {
        return Err(failed(format!(
            "the screen is too large to tell that {target} is absent: only a part of it was read, and a search \
             did not cover the rest; name it by rarer words, or look `within` a smaller part"
        )));
    }
    Ok(())
}

fn judge_text(target: &Locator, check: &TextCheck, tree: &Tree) -> Result<(), Failure> {
    let TextCheck::Contains(TextPattern::Text(expected)) = check else {
        let found = elements::only_match(target, tree, IntendedUse::Anything)?;
        elements::require_read_whole(target, tree, found)?;
        return judge_value(
            &format!("the text of {target}"),
            check,
            Some(&elements::text_of(tree, found)),
        );
    };
    let text = elements::text_of(tree, find(target, tree)?);
    if contains_whole(&fold(&text), &fold(expected)) {
        return Ok(());
    }
    let shown: String = text.chars().take(MAX_SHOWN_CHARS).collect();
    let message = format!("{target} shows {shown:?}, without {expected:?}");
    Err(failed(message).comparing(expected, shown))
}

/// The expression is tried on the whole URL, and on the URL without its origin.
fn judge_url_pattern(regex: &str, tree: &Tree) -> Result<(), Failure> {
    let location = &tree.location;
    let matches_path = Url::parse(location)
        .is_ok_and(|url| patterns::is_match(regex, &url[Position::BeforePath..]));
    if matches_path || patterns::is_match(regex, location) {
        return Ok(());
    }
    let message = format!("the URL is {location}, which does not match /{regex}/");
    Err(failed(message).comparing(format!("/{regex}/"), location))
}

fn judge_url(expected: &str, tree: &Tree) -> Result<(), Failure> {
    if is_at(expected, &tree.location) {
        return Ok(());
    }
    let message = format!("the URL is {}, not {expected}", tree.location);
    Err(failed(message).comparing(expected, &tree.location))
}

fn judge_activity(activity: &str, package: Option<&str>, tree: &Tree) -> Result<(), Failure> {
    let (actual_package, actual_activity) = tree.activity().unwrap_or_default();
    if actual_activity == activity && package.is_none_or(|package| package == actual_package) {
        return Ok(());
    }
    let actual = if tree.location.is_empty() {
        "no activity"
    } else {
        &tree.location
    };
    let message = match package {
        Some(package) => format!("{actual} is in front, not {package}/{activity}"),
        None => format!("{actual} is in front, not {activity}"),
    };
    Err(failed(message).comparing(activity, actual_activity))
}

fn judge_package(package: &str, should_be_in_front: bool, tree: &Tree) -> Result<(), Failure> {
    let Some((actual, _)) = tree.activity() else {
        return Err(failed("no activity is in front".into()));
    };
    let is_in_front = actual == package;
    if is_in_front == should_be_in_front {
        Ok(())
    } else if is_in_front {
        Err(failed(format!("{package} is still in front")))
    } else {
        Err(failed(format!("{actual} is in front, not {package}")).comparing(package, actual))
    }
}

fn judge_screen(expected: &str, tree: &Tree) -> Result<(), Failure> {
    let actual = name::of(tree);
    // An error page keeps the URL, and often the title, of the page that failed, so its name proves nothing.
    if let Some(cause) = error_page::cause(tree)
        && !error_page::is_error_name(expected)
    {
        let message = format!("the screen is an error page, not {expected:?}: {cause}");
        return Err(failed(message).comparing(expected, actual));
    }
    if name::all(tree)
        .iter()
        .any(|name| fold(name) == fold(expected))
    {
        return Ok(());
    }
    let message = format!("the screen is {actual:?}, not {expected:?}");
    Err(failed(message).comparing(expected, actual))
}

/// Whether the location is the expected URL or path.
///
/// The query and the fragment count only if `expected` has them. A trailing slash never counts.
fn is_at(expected: &str, location: &str) -> bool {
    let Ok(actual) = Url::parse(location) else {
        return expected == location;
    };
    let lacks_leading_slash =
        Url::parse(expected).is_err() && !expected.starts_with(['/', '?', '#']);
    let reference = if lacks_leading_slash {
        format!("/{expected}")
    } else {
        expected.to_owned()
    };
    let Ok(expected) = actual.join(&reference) else {
        return false;
    };
    let path_of = |url: &Url| decoded(url.path().trim_end_matches('/'));
    let has_query = expected.query().is_none() || expected.query_pairs().eq(actual.query_pairs());
    let has_fragment = expected.fragment().is_none()
        || expected.fragment().map(decoded) == actual.fragment().map(decoded);
    expected.origin() == actual.origin()
        && path_of(&expected) == path_of(&actual)
        && has_query
        && has_fragment
}

#[cfg(test)]
mod tests {
    use super::is_at;

    #[test]
    fn a_url_assertion_takes_a_path_or_a_whole_url() {
        let location = "http://localhost:8000/caf%C3%A9/?q=a+b#top";
        for expected in [
            "/café",
            "café/",
            "/café?q=a%20b",
            "/café#top",
            "http://localhost:8000/café",
        ] {
            assert!(is_at(expected, location), "{expected}");
        }
        for expected in [
            "/",
            "/caf",
            "/café?q=a",
            "/café#end",
            "http://localhost:8001/café",
        ] {
            assert!(!is_at(expected, location), "{expected}");
        }
    }
}
