//! Reads the frames of a V8 stack, and rewrites them to name source files.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use retap_store::MappedStack;
use retap_store::text::static_regex;

use super::script_map::{OriginalPosition, ScriptMap};

/// An app may raise `Error.stackTraceLimit`. Frames beyond this many stay as they are.
const MAX_FRAMES: usize = 30;

/// Matches `at save (URL:1:2)` and `at URL:1:2`.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"^\s*at (?:async )?(?:(.*?) \()?(https?://\S+):([0-9]+):([0-9]+)\)?$")
});

struct Frame<'a> {
    function: &'a str,
    url: &'a str,
    /// From 0, as in a source map. So is the column.
    line: u32,
    column: u32,
}

impl<'a> Frame<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let parts = FRAME.captures(text)?;
        let from_zero = |number: &str| number.parse::<u32>().ok()?.checked_sub(1);
        Some(Self {
            function: parts.get(1).map_or("", |name| name.as_str()),
            url: parts.get(2)?.as_str(),
            line: from_zero(&parts[3])?,
            column: from_zero(&parts[4])?,
        })
    }
}

/// The scripts that a stack names, innermost first.
pub(super) fn script_urls(stack: &str) -> Vec<&str> {
    let mut urls = Vec::new();
    for frame in stack.lines().take(MAX_FRAMES).filter_map(Frame::parse) {
        if !urls.contains(&frame.url) {
            urls.push(frame.url);
        }
    }
    urls
}

/// Maps each frame whose script has a map. Returns `None` if there is no such frame.
pub(super) fn map(stack: &str, maps: &HashMap<String, Arc<ScriptMap>>) -> Option<MappedStack> {
    let mut lines = Vec::new();
    let mut positions = Vec::new();
    for (depth, text) in stack.lines().enumerate() {
        if depth < MAX_FRAMES
            && let Some(frame) = Frame::parse(text)
            && let Some(map) = maps.get(frame.url)
            && let Some(position) = map.look_up(frame.line, frame.column, frame.function)
        {
            lines.push(format_frame(&position));
            positions.push(position);
        } else {
            lines.push(text.to_owned());
        }
    }
    let in_app = positions.iter().find(|position| !position.is_library);
    Some(MappedStack {
        stack: stack.to_owned(),
        mapped: lines.join("\n"),
        source: in_app.or(positions.first())?.location.clone(),
    })
}

fn format_frame(position: &OriginalPosition) -> String {
    match &position.function {
        Some(function) => format!("    at {function} ({})", position.location),
        None => format!("    at {}", position.location),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::platform::web::source_maps::script_map::tests::{SCRIPT_URL, two_files};

    fn maps() -> HashMap<String, Arc<ScriptMap>> {
        HashMap::from([(SCRIPT_URL.to_owned(), Arc::new(two_files()))])
    }

    #[test]
    fn the_source_is_the_innermost_frame_outside_libraries_and_unmapped_frames_stay() {
        let stack = format!(
            "    at {SCRIPT_URL}:1:31\n    at async a ({SCRIPT_URL}:1:14)\n    at Array.map (<anonymous>)"
        );
        let mapped = map(&stack, &maps()).unwrap();
        assert_eq!(
            mapped.mapped,
            "    at node_modules/money/index.js:1:1\n    at total (src/cart.ts:2:3)\n    at Array.map (<anonymous>)"
        );
        assert_eq!(mapped.source.to_string(), "src/cart.ts:2:3");
        assert_eq!(script_urls(&stack), [SCRIPT_URL]);
    }

    #[test]
    fn a_stack_that_no_map_covers_is_not_mapped() {
        let stack = format!("    at a (http://app.test/other.js:1:1)\n    at {SCRIPT_URL}:9:1");
        assert_eq!(map(&stack, &maps()), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_frame_is_mapped_or_kept(function in "\\PC{0,12}", line in "[0-9]{1,2}", column in "[0-9]{1,11}") {
            let stack = format!("    at {function} ({SCRIPT_URL}:{line}:{column})\n    at {SCRIPT_URL}:1:14");
            let mapped = map(&stack, &maps()).unwrap();
            prop_assert_eq!(mapped.mapped.lines().count(), 2);
        }
    }
}
