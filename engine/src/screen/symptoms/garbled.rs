//! Finds text that was never meant to be shown: `undefined`, `NaN`, a raw template, a translation key, a wrong encoding.
//!
//! A manual uses the same words on purpose. Code, quotations and sentences about programming are therefore left out.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Tree};

use super::{is_code, is_within};

/// A longer text is prose, whatever its words.
const MAX_WORDS: usize = 40;
/// `Your balance is NaN` is a fault, and a longer sentence of that form is an explanation.
const MAX_WORDS_IN_STATEMENT: usize = 6;
const MAX_TEXT_BYTES: usize = 400;
/// The roles whose text is the app's own wording, and seldom data.
const CAPTION_ROLES: [&str; 5] = ["button", "columnheader", "heading", "menuitem", "tab"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GarbledKind {
    /// What a program prints for a value that it lacks, such as `undefined` or `[object Object]`.
    Value,
    /// A placeholder that was not filled in, such as `{{ name }}`.
    Template,
    /// The key of a text that was not translated, such as `cart.checkout.title`.
    TranslationKey,
    /// Characters that were decoded or escaped once too often, such as `Ã©` or `&amp;`.
    Encoding,
}

/// One garbled part of a screen's text.
#[derive(Clone, Debug, PartialEq)]
pub struct Garbled {
    /// The index of the element that shows it.
    pub element: usize,
    pub kind: GarbledKind,
    /// The garbled part.
    pub token: String,
    /// The line that it is part of.
    pub text: String,
}

impl Garbled {
    /// Whether a block says `[object Object]` and nothing else. That is a program's output even in a font for code.
    pub fn is_bare_object(&self, tree: &Tree) -> bool {
        let element = &tree.elements[self.element];
        let is_in_table = is_within(tree, self.element, |outer| outer.role == "row");
        self.text == "[object Object]" && !element.inline && !is_in_table
    }
}

/// Each pattern's first group is the garbled part.
static PATTERNS: LazyLock<[(GarbledKind, Regex); 8]> = LazyLock::new(|| {
    let key = r"[a-z][\w-]*(?:[.:][a-zA-Z][\w-]*)+|[A-Z]+(?:[._][A-Z]+){2,}";
    [
        (GarbledKind::Value, r"(\[object [A-Z]\w+\]|<[\w.]+ object at 0x[0-9a-f]+>)"),
        (GarbledKind::Value, r"(?:^|[^\p{L}_.])(undefined|NaN|Invalid [dD]ate(?:Time)?$)(?:undefined|NaN|px|[kKMG]B|[hms])?(?:$|[^\p{L}_])"),
        (GarbledKind::Value, r"(?:[$€£¥]|^(?:Hello|Hi|Welcome(?: back)?),? |^[Bb]y |^null )(null|Infinity)\b"),
        (GarbledKind::Template, r"(\{\{\s*[\w$][^{}]{0,60}\}\}|\$\{[\w.]+\}|\{%[^%]{1,60}%\}|<%=?[^%]{1,60}%>|%\(\w+\)[sd]|%\{\w+\}|\{\w+, (?:plural|select),)"),
        (GarbledKind::Template, r"(?:^|\s)(\{(?:\d|[a-z][a-zA-Z_]+)\}|%(?:\d\$)?[sd])(?:$|[\s.,!?])"),
        (GarbledKind::TranslationKey, r"((?i:translation missing): [\w.]+|\[missing .{1,80} translation\]|\?\?\?[\w.]+\?\?\?|__MSG_\w+__)"),
        (GarbledKind::TranslationKey, &format!("^({key}):?$")),
        (GarbledKind::Encoding, r"(Ã[\u{a1}-\u{bf}]|â€[™œ“”˜¦¢\u{9d}]|&(?:amp|lt|gt|quot|nbsp|#39|#x27);)"),
    ]
    .map(|(kind, pattern)| (kind, static_regex(pattern)))
});
/// Words that show that a sentence is about programming.
static TECHNICAL: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:functions?|returns?|returned|variables?|javascript|typescript|python|behaviou?rs?|propert(?:y|ies)|arguments?|parameters?|strings?|boolean|syntax|templates?|placeholders?|evaluates?|operators?|literal|means|instead of|such as|for example|e\.g|fix(?:es|ed)?|bug|escap\w+|entity|encod\w+|if|when|whether|why|how|prints?|displays?|shows?|showing|appears?)\b",
    )
});
/// A word before which `undefined` or `NaN` is a word of the sentence.
static LEADS_TO_A_WORD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\b(?:an?|the|or|nor|be|being|left|remains?|gives|yields|becomes?|use|using|about|vs\.?|versus|null,?(?: and)?) $",
    )
});
static COPULA: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?i)\b(?:is|are|was|were) $"));
static FOLLOWS_A_WORD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"^(?: (?:behaviou?rs?|variables?|values?|symbols?|references?|terms?|is|are|vs|or)\b|,? (?:and )?null\b)",
    )
});
/// A part of a key that names a piece of an interface. File, host and module names have the same shape without one.
static INTERFACE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)(?:^|[._:-])(?:titles?|subtitle|labels?|buttons?|btn|nav|navigation|menu|placeholder|heading|header|footer|tooltip|hint|cta|common|actions|messages?|description|welcome|greeting|submit|cancel|save|empty|i18n)(?:$|[._:-])",
    )
});
static FILE_OR_HOST: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i)\.(?:[a-z]{1,2}|com|org|net|edu|gov|dev|app|info|test|local|example|html?|s?css|json|[jt]sx|[cm]js|vue|ya?ml|toml|xml|txt|csv|pdf|png|jpe?g|gif|svg|webp|zip|docx?|xlsx?|log|php|java|tid)$",
    )
});

/// Returns the garbled parts of the screen's text, in the order of their elements.
pub fn garbled_texts(tree: &Tree) -> Vec<Garbled> {
    let mut found: Vec<Garbled> = Vec::new();
    for (index, element) in tree.elements.iter().enumerate() {
        for text in shown_texts(element) {
            let Some((kind, range)) = garbled_part(tree, element, text) else {
                continue;
            };
            let token = &text[range];
            let garbled = Garbled {
                element: index,
                kind,
                token: token.to_owned(),
                text: text.to_owned(),
            };
            let is_quoted = is_quoted_as_code(tree, index, token) && !garbled.is_bare_object(tree);
            if !is_quoted && !is_judged_with_line(tree, &garbled) {
                found.push(garbled);
                break;
            }
        }
    }
    found
}

/// An editor of several lines may hold code, so only the value of a one-line field is read.
fn shown_texts(element: &Element) -> impl Iterator<Item = &str> {
    let is_one_line_field = element.editable && element.class == "input" && !element.secure;
    let value = match &element.value {
        Some(value) if is_one_line_field => value.as_str(),
        _ => "",
    };
    let text = if element.editable { "" } else { &element.text };
    [text, value, element.placeholder()]
        .into_iter()
        .map(str::trim)
        .filter(|text| !text.is_empty() && text.len() <= MAX_TEXT_BYTES)
}

fn garbled_part(tree: &Tree, element: &Element, text: &str) -> Option<(GarbledKind, Range<usize>)> {
    PATTERNS.iter().find_map(|(kind, pattern)| {
        if !pattern.is_match(text) {
            return None;
        }
        let range = pattern.captures(text)?.get(1)?.range();
        let is_meant = match kind {
            GarbledKind::TranslationKey => is_ordinary_name(tree, element, &text[range.clone()]),
            // A field may well hold a template, or suggest one.
            GarbledKind::Template | GarbledKind::Encoding if element.editable => true,
            _ => is_talked_about(text, range.clone()),
        };
        if is_meant { None } else { Some((*kind, range)) }
    })
}

/// Whether a dotted word is a file, a host or an identifier, and no key of a translation.
fn is_ordinary_name(tree: &Tree, element: &Element, word: &str) -> bool {
    let says_it_is_missing = word.contains([' ', '?']) || word.starts_with("__");
    if says_it_is_missing {
        return false;
    }
    let is_data = ["cell", "gridcell", "rowheader", "option", "treeitem"]
        .contains(&element.role.as_str())
        || element.value.as_deref() == Some(word);
    if is_data || FILE_OR_HOST.is_match(word) || element.href.contains(word) {
        return true;
    }
    if INTERFACE_WORD.is_match(word) {
        return false;
    }
    let is_caption = CAPTION_ROLES.contains(&element.role.as_str())
        || ["label", "legend"].contains(&element.class.as_str());
    let has_long_path = word.matches('.').count() >= 2;
    // A manual for programmers has the names of modules as its headings.
    !is_caption || !has_long_path || tree.title.contains(word) || tree.elements.iter().any(is_code)
}

/// Whether the text uses the token as a word, or quotes it, and does not show it in place of a value.
fn is_talked_about(text: &str, token: Range<usize>) -> bool {
    let before = &text[..token.start];
    let after = &text[token.end..];
    let words = text.split_whitespace().count();
    let is_quoted = before.ends_with(['`', '"', '\'', '“', '‘']) && words > MAX_WORDS_IN_STATEMENT;
    let is_sentence = words > 3;
    let is_technical = is_sentence && (TECHNICAL.is_match(before) || TECHNICAL.is_match(after));
    if words > MAX_WORDS || is_quoted || is_technical || before.ends_with('`') {
        return true;
    }
    match &text[token] {
        word @ ("undefined" | "NaN") => {
            let is_statement = word == "NaN" && words <= MAX_WORDS_IN_STATEMENT;
            LEADS_TO_A_WORD.is_match(before)
                || FOLLOWS_A_WORD.is_match(after)
                || (COPULA.is_match(before) && !is_statement)
        }
        // A form says this about what was typed.
        "Invalid date" => before.is_empty(),
        _ => false,
    }
}

/// Whether the element is code, or the token is in a piece of code within its line.
fn is_quoted_as_code(tree: &Tree, index: usize, token: &str) -> bool {
    let inside = &tree.elements[tree.descendants(index)];
    // A heading holds no listing, so there `pre` only styles a badge.
    let is_badge = |part: &Element| tree.elements[index].role == "heading" && part.class == "pre";
    is_within(tree, index, is_code)
        || inside
            .iter()
            .any(|part| is_code(part) && !is_badge(part) && part.text.contains(token))
}

/// A part of a line is judged with the whole line. A key is the exception, since it is recognised only alone.
fn is_judged_with_line(tree: &Tree, garbled: &Garbled) -> bool {
    let index = garbled.element;
    let element = &tree.elements[index];
    if !element.inline || element.editable {
        return false;
    }
    if garbled.kind == GarbledKind::TranslationKey {
        return !element.is_control();
    }
    let line = tree
        .ancestors(index)
        .map(|ancestor| &tree.elements[ancestor])
        .find(|ancestor| !ancestor.inline);
    let line_text = line.map_or("", |line| &line.text);
    // A line that is too long to be judged, such as a row of links, leaves that to its controls.
    let is_left_to_control = element.is_control() && line_text.len() > MAX_TEXT_BYTES;
    line_text.contains(&garbled.token) && !is_left_to_control
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn tokens(lines: &str) -> Vec<String> {
        let found = garbled_texts(&sketch("/", lines));
        found.into_iter().map(|garbled| garbled.token).collect()
    }

    #[test]
    fn a_token_in_place_of_a_value_is_garbled() {
        for (line, token) in [
            ("text Price: €NaN", "NaN"),
            ("text NaN%", "NaN"),
            ("text Your balance is NaN", "NaN"),
            ("h1 Welcome back, undefined undefined", "undefined"),
            (
                "text You have undefined new messages in your inbox",
                "undefined",
            ),
            ("text Hello, null", "null"),
            ("cell [object Object],[object Object]", "[object Object]"),
            ("pre [object Object]", "[object Object]"),
            ("text NaN January NaN at 12:23am", "NaN"),
            ("text Due Invalid Date", "Invalid Date"),
            ("text Dear {{ user.name }},", "{{ user.name }}"),
            ("text Found %(count)s rows", "%(count)s"),
            ("text Page {0} of 7", "{0}"),
            ("button cart.checkout.submit", "cart.checkout.submit"),
            ("h1 shop.basket.totals", "shop.basket.totals"),
            ("h1 PROFILE_PAGE_TITLE", "PROFILE_PAGE_TITLE"),
            (
                "text translation missing: en.cart",
                "translation missing: en.cart",
            ),
            ("text CafÃ© menu", "Ã©"),
            ("text Salt &amp; pepper", "&amp;"),
        ] {
            assert_eq!(tokens(line), [token], "{line}");
        }
    }

    #[test]
    fn prose_code_and_names_are_not() {
        for lines in [
            "text The order of the rows is undefined.",
            "text The function returns NaN for an empty list.",
            "h1 Avoiding undefined behaviour",
            "text Write {{ name }} in the template to greet the reader.",
            "text NaNoWriMo starts in Nanjing",
            "pre\n text total = NaN",
            "pre String({}) // [object Object]",
            "text Result: NaN\n code NaN",
            "button GET /books/{id}",
            "text 20%s",
            "link header.png",
            "link menu.example.com",
            "text django.contrib.auth",
            "h1 shop.basket.totals\ncode import shop",
            "cell page.title",
            "alert Invalid date",
            "text SÃO PAULO",
        ] {
            assert_eq!(tokens(lines), [""; 0], "{lines}");
        }
    }
}
