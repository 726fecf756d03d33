//! A tree as lines of text, for people to read and for two runs to be compared by.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Element, Tree};
use similar::{Algorithm, DiffOp};

/// What differs between two runs of an unchanged app: ids, dates, times, durations and origins.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    const MONTH: &str = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?";
    const DAY: &str = r"\d{1,2}(?:st|nd|rd|th)?";
    let alternatives = [
        r"\b(?:https?|wss?)://[\w.\-]+(?::\d+)?".into(),
        r"\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d+".into(),
        r"__RETAP_\w+?__".into(),
        r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b".into(),
        r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+\-]\d\d:?\d\d)?)?".into(),
        r"\b\d{1,2}[/.]\d{1,2}[/.]\d{4}\b|\b\d{4}/\d{1,2}/\d{1,2}\b".into(),
        format!(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{DAY} {MONTH}|{MONTH} {DAY}\b)(?:,? \d{{4}})?"),
        r"\b\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?".into(),
        r"\b(?:\d+|an?|a few|less than an?) ?(?:s|m|h|d|sec|second|min|minute|hour|day)s? ago\b|\bjust now\b".into(),
        r"\b\d+(?:\.\d+)? ?(?:ms|milliseconds)\b|\b\d+\.\d+ ?(?:s|seconds)\b".into(),
        r"\b0\.\d{5,}|\b\d{6,}\b|\d{9,}|#\d{3,}\b".into(),
    ];
    compiled(&format!("(?i-u){}", alternatives.join("|")))
});

/// A short number is an id only by the word before it.
static NAMED_ID: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)\b((?:id|order|invoice|ticket|ref|reference|session|request)[ :#=]{1,3}[a-z\-]{0,5})\d{3,}\b";
    compiled(pattern)
});

static WORD: LazyLock<Regex> = LazyLock::new(|| compiled("[A-Za-z0-9]{6,}"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| compiled("[0-9]+"));

/// A word that says what follows, if there is one, and what may be a colour.
static HEX: LazyLock<Regex> = LazyLock::new(|| {
    compiled(r"(?i-u)(?:\b([a-z]+)[ :=\x22]{0,4})?#([0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b(-)?")
});

const MASK: &str = "…";

/// As [`mask`], but a colour on screen is content.
fn mask_but_colours(text: &str) -> Cow<'_, str> {
    let (mut masked, mut done) = (String::new(), 0);
    for colour in text
        .contains('#')
        .then(|| HEX.captures_iter(text))
        .into_iter()
        .flatten()
        .filter_map(colour_in)
    {
        masked.push_str(&mask(&text[done..colour.start]));
        masked.push_str(&text[colour.clone()]);
        done = colour.end;
    }
    if done == 0 {
        mask(text)
    } else {
        Cow::Owned(masked + &mask(&text[done..]))
    }
}

/// `#3366cc` and `color: #123456` are colours; `#123456` and `order #3366cc` are ids.
fn colour_in(found: regex::Captures<'_>) -> Option<std::ops::Range<usize>> {
    let word = found
        .get(1)
        .map_or(String::new(), |word| word.as_str().to_lowercase());
    let digits = found.get(2).filter(|_| found.get(3).is_none())?;
    let bytes = digits.as_str().as_bytes();
    let is_colour = match word.as_str() {
        "color" | "colour" | "background" | "foreground" | "fill" | "stroke" | "solid" | "hex" => {
            true
        }
        "id" | "order" | "invoice" | "ticket" | "ref" | "reference" | "session" | "request"
        | "commit" | "build" | "run" | "job" | "trace" => false,
        _ if bytes.len() != 6 => false,
        _ => {
            bytes.iter().any(u8::is_ascii_alphabetic)
                || bytes.chunks(2).all(|pair| pair[0] == pair[1])
        }
    };
    is_colour.then(|| digits.start() - 1..digits.end())
}

/// Replaces whatever merely ticks or is generated afresh in each run. Findings' ids, which baselines keep, rest on it.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut masked = VOLATILE.replace_all(text, MASK);
    if NAMED_ID.is_match(&masked) {
        masked = Cow::Owned(
            NAMED_ID
                .replace_all(&masked, format!("${{1}}{MASK}"))
                .into_owned(),
        );
    }
    if !WORD
        .find_iter(&masked)
        .any(|word| looks_generated(word.as_str()))
    {
        return masked;
    }
    let replace = |word: &regex::Captures<'_>| {
        if looks_generated(&word[0]) {
            MASK.to_owned()
        } else {
            word[0].to_owned()
        }
    };
    Cow::Owned(WORD.replace_all(&masked, replace).into_owned())
}

/// `user042` and `Reviewers` are names; `7f3a9c` and `x8Kq2mZp` are not.
fn looks_generated(word: &str) -> bool {
    let bytes = word.as_bytes();
    let switches = bytes
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    let is_hex = bytes.iter().all(u8::is_ascii_hexdigit) && switches > 0;
    is_hex
        || switches >= 3
        || (switches >= 2 && bytes.len() >= 8)
        || (bytes.len() >= 20 && switches > 0)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The element's index in the tree.
    pub element: usize,
    /// How many listed ancestors it has.
    pub depth: usize,
    pub text: String,
    /// `text` as it is compared.
    pub key: String,
    pub ticking: bool,
}

/// One line for each element that shows or does something. Geometry and focus are left out.
pub fn lines(tree: &Tree) -> Vec<Line> {
    let mut listed_depths: Vec<u32> = Vec::new();
    let mut lines = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        listed_depths.truncate(listed_depths.partition_point(|&depth| depth < element.depth));
        if let Some(text) = line(element) {
            let key = mask_but_colours(&text).into_owned();
            lines.push(Line {
                element: index,
                depth: listed_depths.len(),
                text,
                key,
                ticking: element.ticking,
            });
            listed_depths.push(element.depth);
        }
    }
    lines
}

/// As in `checkbox "Remember me" checked`; `None` for a mere container or a part of another's line.
pub fn line(element: &Element) -> Option<String> {
    let is_plain = ["generic", "text"].contains(&element.role.as_str());
    if is_plain
        && !element.is_control()
        && element.label.is_empty()
        && (element.inline || element.text.is_empty())
    {
        return None;
    }
    let mut line = element.role.clone();
    if !element.name().is_empty() {
        write!(line, " {:?}", element.name()).ok();
    }
    if !element.text.is_empty()
        && !element
            .name()
            .to_lowercase()
            .contains(&element.text.to_lowercase())
    {
        write!(line, " showing {:?}", element.text).ok();
    }
    if let Some(value) = element.value.as_ref().filter(|value| !value.is_empty()) {
        write!(line, " = {:?}", if element.secure { "•••" } else { value }).ok();
    }
    let states = [
        (element.checked == Some(true), " checked"),
        (element.expanded == Some(true), " expanded"),
        (element.selected, " selected"),
        (!element.enabled, " disabled"),
    ];
    line.extend(
        states
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, state)| state),
    );
    Some(line)
}

/// Lines that one outline has in place of lines of the other. Either side may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Change<'a> {
    pub before: Vec<&'a Line>,
    pub after: Vec<&'a Line>,
}

/// What turns one list into the other. For two huge ones that share little, the edits are true but not the fewest.
#[doc(hidden)]
pub fn edits<T: Ord + std::hash::Hash>(
    algorithm: Algorithm,
    before: &[T],
    after: &[T],
) -> Vec<DiffOp> {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(2);
    similar::capture_diff_slices_deadline(algorithm, before, after, Some(deadline))
}

/// What differs between two outlines, apart from what merely ticks.
pub fn changes<'a>(before: &'a [Line], after: &'a [Line]) -> Vec<Change<'a>> {
    let keys = |lines: &'a [Line]| {
        lines
            .iter()
            .map(|line| line.key.as_str())
            .collect::<Vec<_>>()
    };
    let operations = edits(Algorithm::Patience, &keys(before), &keys(after));
    let differing = operations
        .iter()
        .filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
    let changes = differing.map(|operation| {
        without_ticks(
            &before[operation.old_range()],
            &after[operation.new_range()],
        )
    });
    changes
        .filter(|change| !change.before.is_empty() || !change.after.is_empty())
        .collect()
}

/// A random id now and then comes out looking like a word, and then only its twin is masked.
fn differ_by_ids(one: &Line, other: &Line) -> bool {
    let words = |line: &Line| {
        WORD.find_iter(&line.text)
            .map(|word| word.as_str().to_owned())
            .collect::<Vec<_>>()
    };
    let are_twins = |(a, b): (&String, &String)| {
        a == b || (a.len() == b.len() && (looks_generated(a) || looks_generated(b)))
    };
    let rest = |line: &Line| mask_but_colours(&WORD.replace_all(&line.text, MASK)).into_owned();
    one.text != other.text
        && rest(one) == rest(other)
        && words(one).iter().zip(&words(other)).all(are_twins)
}

/// An element may have been seen ticking in only one of the runs, if the other looked before its first tick.
fn without_ticks<'a>(before: &'a [Line], after: &'a [Line]) -> Change<'a> {
    let steady = |own: &'a [Line], other: &'a [Line]| {
        let shape = |line: &Line| NUMBER.replace_all(&line.key, "").into_owned();
        let ticking_there: std::collections::HashSet<_> = other
            .iter()
            .filter(|line| line.ticking)
            .map(shape)
            .collect();
        let is_paired_with_ticking = |position: usize| {
            own.len() == other.len()
                && (other[position].ticking || differ_by_ids(&own[position], &other[position]))
        };
        let lines = own.iter().enumerate().filter(|&(position, line)| {
            !(line.ticking
                || is_paired_with_ticking(position)
                || ticking_there.contains(&shape(line)))
        });
        lines.map(|(_, line)| line).collect()
    };
    Change {
        before: steady(before, after),
        after: steady(after, before),
    }
}

#[cfg(test)]
mod tests {
    use super::{mask, mask_but_colours};

    #[test]
    fn clocks_ids_and_origins_are_masked() {
        let pairs = [
            (
                "25th December 2026 at 5:43pm",
                "1st January 2027 at 11:02am",
            ),
            (
                "date: Fri, 25 Dec 2026 18:49:56 GMT",
                "date: Sat, 26 Dec 2026 08:00:01 GMT",
            ),
            ("Queries took 12.5ms", "Queries took 131.25ms"),
            (
                "order 3f2b8c1e-0d4a-4b6f-9c1d-2e5f7a8b9c0d",
                "order 00000000-aaaa-4b6f-9c1d-2e5f7a8b9c0d",
            ),
            (
                "request 7f3a9c12 at 1798224596000",
                "request k2m9x0qz at 1798224599123",
            ),
            (
                "curl http://127.0.0.1:8000/books",
                "curl https://staging.example.test/books",
            ),
            ("saved just now", "saved 2 minutes ago"),
            ("Order 1042, see #977", "Order 1043, see #1001"),
        ];
        for (one, other) in pairs {
            assert_eq!(mask(one), mask(other));
        }
    }

    #[test]
    fn a_colour_is_not_an_id() {
        for text in [
            "#3366cc",
            r##"textbox "Accent" = "#336699""##,
            "color: #123456",
            "fill:#333",
            "1px solid #0a0b0c80",
        ] {
            assert_eq!(mask_but_colours(text), text);
        }
        assert_eq!(
            mask_but_colours("#ff0000 at 10:30, order #7f3a9c, #123456, #333"),
            "#ff0000 at …, order #…, …, …"
        );
        assert_eq!(mask("bad color #000000"), "bad color …");
    }

    #[test]
    fn names_prices_and_counts_are_not_masked() {
        for text in [
            "user042",
            "Total: $12.50",
            "3 results",
            "Market 5",
            "Version 2",
            "facade",
            "5 seconds",
        ] {
            assert_eq!(mask(text), text);
        }
    }
}
