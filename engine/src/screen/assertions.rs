//! Judges an assertion against one observation. Waiting is the step loop's business.

use percent_encoding::percent_decode_str;
use retap_store::{Action, Failure, FailureCode, Locator, Tree};
use url::Url;

use crate::screen::locate::{self, Need, contains_whole, fold};
use crate::screen::{error_page, name};

const MAX_SHOWN: usize = 300;

/// An action that is no assertion holds trivially.
pub fn judge(action: &Action, tree: &Tree) -> Result<(), Failure> {
    let failed = |message: String| Failure::new(FailureCode::AssertionFailed, message);
    let missing = |target| failed(locate::not_found(target, tree, Need::Anything).message);
    match action {
        Action::WaitFor {
            target: Locator::Phrase(name),
        } if judge_screen(name, tree).is_ok() => Ok(()),
        Action::WaitFor { target } | Action::AssertExists { target } => {
            locate::resolve(target, tree, Need::Anything)
                .map(drop)
                .ok_or_else(|| missing(target))
        }
        Action::AssertAbsent { target } => match locate::resolve(target, tree, Need::Anything) {
            Some(found) => Err(failed(format!(
                "{target} is still there, as {}",
                tree.elements[found].summary()
            ))),
            None if locate::is_covered(target, tree) => Ok(()),
            None => Err(failed(format!(
                "the screen is too large to tell that {target} is absent: only a part of it was read, and a search \
                 did not cover the rest; name it by rarer words, or look `within` a smaller part"
            ))),
        },
        Action::AssertScreen { name } => judge_screen(name, tree),
        Action::AssertText { target, contains } => {
            let found =
                locate::resolve(target, tree, Need::Anything).ok_or_else(|| missing(target))?;
            let element = &tree.elements[found];
            let mut text = tree.content_of(found);
            // An icon says nothing but its label.
            if text.is_empty() && !element.holds_value() {
                text.clone_from(&element.label);
            }
            if contains_whole(&fold(&text), &fold(contains)) {
                return Ok(());
            }
            let shown: String = text.chars().take(MAX_SHOWN).collect();
            Err(
                failed(format!("{target} shows {shown:?}, without {contains:?}"))
                    .comparing(contains, shown),
            )
        }
        Action::AssertUrl { url } if !is_at(url, &tree.location) => {
            Err(failed(format!("the URL is {}, not {url}", tree.location))
                .comparing(url, &tree.location))
        }
        Action::AssertActivity { activity, package } => {
            let (in_front, actual) = tree.activity().unwrap_or_default();
            if actual == activity && package.as_ref().is_none_or(|package| package == in_front) {
                return Ok(());
            }
            let shown = if tree.location.is_empty() {
                "no activity"
            } else {
                &tree.location
            };
            let owner = package
                .as_ref()
                .map(|package| format!("{package}/"))
                .unwrap_or_default();
            Err(
                failed(format!("{shown} is in front, not {owner}{activity}"))
                    .comparing(activity, actual),
            )
        }
        Action::AssertPackage { package, in_front } => {
            match tree.activity() {
                Some((actual, _)) if (actual == package) == *in_front => Ok(()),
                Some(_) if !in_front => Err(failed(format!("{package} is still in front"))),
                Some((actual, _)) => Err(failed(format!("{actual} is in front, not {package}"))
                    .comparing(package, actual)),
                None => Err(failed("no activity is in front".into())),
            }
        }
        _ => Ok(()),
    }
}

/// An error page keeps the address, and often the title, of the page that failed.
fn judge_screen(name: &str, tree: &Tree) -> Result<(), Failure> {
    let actual = name::of(tree);
    let message = match error_page::cause(tree) {
        Some(cause) if !error_page::is_error_name(name) => {
            format!("the screen is an error page, not {name:?}: {cause}")
        }
        _ if is_screen(name, tree) => return Ok(()),
        _ => format!("the screen is {actual:?}, not {name:?}"),
    };
    Err(Failure::new(FailureCode::AssertionFailed, message).comparing(name, actual))
}

fn is_screen(name: &str, tree: &Tree) -> bool {
    name::all(tree)
        .iter()
        .any(|candidate| fold(candidate) == fold(name))
}

/// The query and the fragment count only if `expected` has them; a trailing slash never does.
fn is_at(expected: &str, location: &str) -> bool {
    let Ok(actual) = Url::parse(location) else {
        return expected == location;
    };
    let is_relative = Url::parse(expected).is_err() && !expected.starts_with(['/', '?', '#']);
    let Ok(expected) = actual.join(&if is_relative {
        format!("/{expected}")
    } else {
        expected.to_owned()
    }) else {
        return false;
    };
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    expected.origin() == actual.origin()
        && decoded(expected.path().trim_end_matches('/'))
            == decoded(actual.path().trim_end_matches('/'))
        && (expected.query().is_none() || expected.query_pairs().eq(actual.query_pairs()))
        && (expected.fragment().is_none()
            || expected.fragment().map(decoded) == actual.fragment().map(decoded))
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
