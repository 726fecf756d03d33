//! Identifies an exception by where it lies in the app's source, so that a rebuild does not make it a new one.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{EventKind, Finding, MappedStack, Run, Signal, SourceLocation};

use super::sighting::{Sighting, finding_id};
use crate::screen::volatile::without_numbers;

/// A name up to this length is taken for a minifier's.
const MAX_MINIFIED_LENGTH: usize = 3;

/// Matches the parts of the browser's own messages that quote the running code, and so hold minified names.
static QUOTED_CODE: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?x) (?<before>Error:\ ) .+? (?<after>\ is\ not\ (?:a\ function|a\ constructor|(?:async\ )?iterable))
        | (?<opening>(?:Cannot\ access|\ of)\ ') [^']+ (?<closing>'\ (?:before\ init|as\ it\ is))
        | https?://\S+\.(?:m?js|css)\b",
    )
});
static TOP_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?m)^\s*at (?:async |new )?(?:[^\s(]*\.)?([^\s(.]+) \(|^\s*at ")
});

/// What the run's source maps said of each stack.
pub(super) fn mapped_stacks(run: &Run) -> Vec<&MappedStack> {
    let stacks = run.events().iter().filter_map(|event| match &event.kind {
        EventKind::Signal(Signal::MappedStack(mapped)) => Some(mapped.as_ref()),
        _ => None,
    });
    stacks.collect()
}

/// Gives the sighting of an exception its place in the source, and a cause that is made from that.
pub(super) fn locate<'a>(
    mut sighting: Sighting<'a>,
    message: &str,
    mapped: &MappedStack,
) -> Sighting<'a> {
    let source = &mapped.source;
    // The text of the line, unlike its number, stays the same when other lines are edited.
    let code = match source.code() {
        Some(code) => code.split_whitespace().collect(),
        None => top_function(&mapped.mapped).unwrap_or_default().to_owned(),
    };
    let steady = steady_message(sighting.target.as_deref().unwrap_or_default());
    let cause = format!("js_exception|{steady}|{}|{code}", source.file);
    sighting.former_id = Some(finding_id(&sighting.cause));
    sighting.source = Some(Box::new(source.clone()));
    sighting
        .with_cause(cause)
        .with_detail(detail(message, mapped))
}

fn detail(message: &str, mapped: &MappedStack) -> String {
    let mut lines = vec![message.to_owned(), mapped.mapped.clone()];
    if !mapped.source.lines.is_empty() {
        lines.push(format!("{}:", mapped.source.file));
        lines.extend(mapped.source.excerpt());
    }
    lines.join("\n")
}

/// Whether two exceptions with different ids are one, since only one was mapped or its line has been edited.
pub(super) fn are_same(old: &Finding, current: &Finding) -> bool {
    if current.has_id(&old.id) || old.has_id(&current.id) {
        return true;
    }
    let [old_message, message] =
        [old, current].map(|finding| finding.target.as_deref().map(steady_message));
    if current.kind != old.kind || old_message != message {
        return false;
    }
    let function = top_function(&old.detail);
    let file = |source: &SourceLocation| source.file.clone();
    match (
        old.source.as_deref().map(file),
        current.source.as_deref().map(file),
    ) {
        (Some(old_file), Some(file)) => {
            old_file == file && function.is_some() && function == top_function(&current.detail)
        }
        // The old finding is from a minified build, and nothing but its message tells which it is.
        (None, Some(_)) => function.is_none(),
        (_, None) => false,
    }
}

/// A message without what changes from build to build.
fn steady_message(message: &str) -> String {
    let without_code = QUOTED_CODE.replace_all(message, "${before}${opening}…${after}${closing}");
    without_numbers(&without_code)
}

/// The name of the function at the top of a stack, unless it has none or a minifier's.
fn top_function(stack: &str) -> Option<&str> {
    let name = TOP_FUNCTION.captures(stack)?.get(1)?.as_str();
    (name.len() > MAX_MINIFIED_LENGTH && name != "<anonymous>").then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_steady_whatever_the_minifier_called_things() {
        for template in [
            "TypeError: NAME.save is not a function",
            "TypeError: NAME is not iterable",
            "ReferenceError: Cannot access 'NAME' before initialization",
            "TypeError: Cannot destructure property 'id' of 'NAME' as it is undefined.",
            "TypeError: Failed to fetch dynamically imported module: http://app.test/cart-NAME.js",
        ] {
            let [one, other] =
                ["t", "Qe"].map(|name| steady_message(&template.replace("NAME", name)));
            assert_eq!(one, other);
        }
        assert_ne!(
            steady_message("TypeError: Cannot read properties of null (reading 'id')"),
            steady_message("TypeError: Cannot read properties of null (reading 'to')")
        );
    }

    #[test]
    fn the_top_function_is_the_last_part_of_a_name_that_is_not_minified() {
        assert_eq!(
            top_function("Error\n    at Cart.total (a.js:1:2)"),
            Some("total")
        );
        assert_eq!(
            top_function("    at Object.t (a.js:1:2)\n    at save (a.js:1:9)"),
            None
        );
        assert_eq!(
            top_function("    at a.js:1:2\n    at save (a.js:1:9)"),
            None
        );
    }
}
