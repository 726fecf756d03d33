//! Writes retap's text patterns, which have Rust's syntax, as JavaScript's regular expressions.

use std::sync::LazyLock;

use regex::Regex;
use retap_engine::screen::volatile;
use retap_store::text::static_regex;

use super::javascript::{Helper, JavaScript, has_variables, push_visibly};
use super::{Code, NoEquivalent};

const SYNTAX_CHARACTERS: &str = r"\^$.|?*+()[]{}";
static DIGITS: LazyLock<Regex> = LazyLock::new(|| static_regex("[0-9]+"));
static LEADING_FLAGS: LazyLock<Regex> = LazyLock::new(|| static_regex(r"^\(\?([ims]+)\)"));
/// Matches what Rust's syntax has and JavaScript's reads in another way: sets of classes, and inner flags.
static RUST_ONLY: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"\[:\^?[a-z]+:\]|\[[^\]]*(?:&&|--|~~)|(?:^|[^\\])\(\?-?[imsxuUR]|\\b\{")
});

/// A regular expression in JavaScript's syntax. Its source may have markers of variables.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pattern {
    source: String,
    flags: String,
}

impl Pattern {
    /// Converts a regular expression of a step.
    pub fn of_regex(regex: &str) -> Code<Self> {
        let flags = LEADING_FLAGS.captures(regex);
        let body = &regex[flags.as_ref().map_or(0, |found| found[0].len())..];
        let mut pattern = Self {
            source: converted(body),
            flags: flags.map_or(String::new(), |found| found[1].to_owned()),
        };
        if [r"\p{", r"\P{", r"\u{"]
            .iter()
            .any(|escape| pattern.source.contains(escape))
        {
            pattern.flags.push('u');
        }
        let is_valid = regress::Regex::with_flags(&pattern.source, pattern.flags.as_str()).is_ok();
        if !is_valid || RUST_ONLY.is_match(body) {
            return Err(NoEquivalent(format!(
                "JavaScript reads /{regex}/ in another way"
            )));
        }
        Ok(pattern)
    }

    /// Matches these words in any case, but not as a part of other words or numbers.
    pub fn of_words(text: &str) -> Self {
        let text = text.trim();
        let boundary = |edge: Option<char>| match edge {
            Some(edge) if edge.is_ascii_alphanumeric() => r"\b",
            _ => "",
        };
        // `12` is not in "12.50".
        let is_number = text.ends_with(|last: char| last.is_ascii_digit());
        let no_decimals = if is_number { r"(?![.,]\d)" } else { "" };
        let before = boundary(text.chars().next());
        let after = boundary(text.chars().last());
        Self::in_any_case(format!("{before}{}{after}{no_decimals}", spaced(text)))
    }

    /// Matches this whole text in any case, and with symbols around it.
    pub fn of_whole(text: &str) -> Self {
        Self::in_any_case(format!(r"^\W*{}\W*$", spaced(text)))
    }

    /// Matches this very text in any case.
    pub fn of_name(text: &str) -> Self {
        Self::in_any_case(format!("^{}$", spaced(text)))
    }

    pub fn with_single_spaces(mut self) -> Self {
        self.source = self.source.replace(r"\s*", " ");
        self
    }

    /// Matches this whole text in the same case, however it is spaced.
    pub fn of_spaced(text: &str) -> Self {
        Self::exactly(format!(r"^\s*{}\s*$", spaced(text)))
    }

    /// Matches this text, with anything in place of the parts that change from run to run.
    pub fn of_stable_parts(text: &str) -> Self {
        let masked = volatile::mask(text);
        let parts: Vec<String> = masked.split('…').map(escape).collect();
        Self::exactly(DIGITS.replace_all(&parts.join(".*"), r"\d+").into_owned())
    }

    /// Matches a path in which `*` stands for a part of a segment, and `**` for any number of segments.
    pub fn of_glob(glob: &str) -> Self {
        let source = escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^/]*");
        Self::exactly(source).anchored()
    }

    fn exactly(source: String) -> Self {
        Self {
            source,
            flags: String::new(),
        }
    }

    fn in_any_case(source: String) -> Self {
        Self {
            source,
            flags: "i".into(),
        }
    }

    /// Makes it match only a whole text.
    pub fn anchored(mut self) -> Self {
        let source = &self.source;
        self.source = if source.contains('|') {
            format!("^(?:{source})$")
        } else {
            let has_end = source.ends_with('$') && !source.ends_with(r"\$");
            let start = if source.starts_with('^') { "" } else { "^" };
            let end = if has_end { "" } else { "$" };
            format!("{start}{source}{end}")
        };
        self
    }

    pub fn code(&self, js: &JavaScript) -> String {
        if has_variables(&self.source) || self.source.is_empty() {
            let source = js.interpolated(&self.source, Some(Helper::EscapeRegExp));
            return format!("new RegExp({source}, '{}')", self.flags);
        }
        let mut literal = String::new();
        let mut is_escaped = false;
        for character in self.source.chars() {
            if character == '/' && !is_escaped {
                literal.push('\\');
            }
            push_visibly(&mut literal, character);
            is_escaped = character == '\\' && !is_escaped;
        }
        format!("/{literal}/{}", self.flags)
    }
}

/// Whether a text is unlikely to be a part of other words or numbers, so that a search needs no pattern.
pub(super) fn is_distinct(text: &str) -> bool {
    let is_digit = |edge: char| edge.is_ascii_digit();
    text.contains(' ') && !text.starts_with(is_digit) && !text.ends_with(is_digit)
}

/// Playwright reads a text as it is written, and retap as its style shows it.
pub(super) fn may_be_restyled(text: &str) -> bool {
    let is_in_capitals = |word: &str| {
        let capital_count = word.chars().filter(|letter| letter.is_uppercase()).count();
        capital_count > 1 && !word.contains(char::is_lowercase)
    };
    text.split_whitespace().any(is_in_capitals)
}

/// A page's text may have any white space between two words, or none between two blocks.
fn spaced(text: &str) -> String {
    let words: Vec<String> = text.split_whitespace().map(escape).collect();
    words
        .join(r"\s*")
        .replace('\'', "['‘’]")
        .replace('"', "[\"“”]")
}

/// Escapes a text, and leaves the markers of its variables as they are.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        let is_in_marker = character == '$' && escaped.ends_with(retap_store::MARKER_START);
        if SYNTAX_CHARACTERS.contains(character) && !is_in_marker {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Rewrites the escapes and the named groups that the two syntaxes spell differently.
fn converted(regex: &str) -> String {
    let mut source = String::new();
    let mut characters = regex.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '\\' {
            source.push(character);
            continue;
        }
        match characters.next() {
            Some('A') => source.push('^'),
            Some('z') => source.push('$'),
            Some('x') if characters.peek() == Some(&'{') => source.push_str(r"\u"),
            Some(class @ ('p' | 'P')) if characters.peek() != Some(&'{') => {
                let name = characters.next().unwrap_or_default();
                source.push_str(&format!(r"\{class}{{{name}}}"));
            }
            Some('-') => source.push_str(r"\x2d"),
            Some(next) if next.is_ascii_alphanumeric() || SYNTAX_CHARACTERS.contains(next) => {
                source.extend(['\\', next]);
            }
            Some(plain) => source.push(plain),
            None => source.push('\\'),
        }
    }
    source.replace("(?P<", "(?<")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn code(pattern: &Pattern) -> String {
        pattern.code(&JavaScript::default())
    }

    fn matches(pattern: &Pattern, text: &str) -> bool {
        let regex = regress::Regex::with_flags(&pattern.source, pattern.flags.as_str());
        regex.unwrap().find(text).is_some()
    }

    #[test]
    fn rusts_syntax_is_converted_or_refused() {
        let converted = |regex| Pattern::of_regex(regex).ok().map(|pattern| code(&pattern));
        assert_eq!(
            converted(r"(?i)\Aa/(?P<n>\pL)\z").unwrap(),
            r"/^a\/(?<n>\p{L})$/iu"
        );
        for regex in ["[[:alpha:]]", "a(?i)b", r"\p{Greek}", "[a", "/;b()//\\"] {
            assert_eq!(converted(regex), None, "{regex}");
        }
    }

    #[test]
    fn words_match_whole() {
        assert!(matches(&Pattern::of_words("saved"), "It is Saved."));
        assert!(!matches(&Pattern::of_words("Saved"), "Unsaved"));
        assert!(!matches(&Pattern::of_words("12"), "12.50 or 120"));
    }

    #[test]
    fn a_variable_is_escaped_when_the_test_runs() {
        assert_eq!(
            code(&Pattern::of_glob("/a/*/⟦$ID⟧")),
            r"new RegExp(`^/a/[^/]*/${escapeRegExp(ID)}\$`, '')"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_pattern_of_one_line_that_matches_it(text in r"[ -~\n\u{2028}é]{1,20}") {
            for pattern in [Pattern::of_words(&text), Pattern::of_whole(&text)] {
                let has_line_break = code(&pattern).contains(['\n', '\u{2028}']);
                prop_assert!(matches(&pattern, &text) && !has_line_break);
            }
        }
    }
}
