//! Measures how closely a name, or the content of a container, matches the text that a locator asks for.

use retap_store::Tree;

use super::fold;
use super::words::contains_whole;

/// How closely a text matches, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Closeness {
    Exact,
    /// The same but for case and spacing.
    Folded,
    /// The same but for symbols around it, as in `🗑 Delete…`.
    Decorated,
    /// The whole text of one cell or line of a container.
    Cell,
    /// The whole text of one part of such a line, or of several consecutive lines.
    Piece,
    /// Some words of a longer text. Only this is a partial match.
    Contained,
}

pub(super) struct TextMatcher<'a> {
    pub text: &'a str,
    folded: String,
    /// Whether only identical text matches.
    is_exact: bool,
}

impl<'a> TextMatcher<'a> {
    pub fn new(text: &'a str, is_exact: bool) -> Self {
        Self {
            text: text.trim(),
            folded: fold(text),
            is_exact,
        }
    }

    pub fn closeness(&self, name: &str) -> Option<Closeness> {
        if name.is_empty() || self.folded.is_empty() {
            return None;
        }
        if name == self.text {
            return Some(Closeness::Exact);
        }
        if self.is_exact {
            return None;
        }
        let name = fold(name);
        // Forms decorate their labels, as in `Email: *`.
        if name == self.folded || name.trim_end_matches([':', '*', ' ']) == self.folded {
            return Some(Closeness::Folded);
        }
        if !contains_whole(&name, &self.folded) {
            return None;
        }
        let (before, after) = name.split_once(&self.folded)?;
        let has_more_words =
            before.contains(char::is_alphanumeric) || after.contains(char::is_alphanumeric);
        // `C++` and `C#` are names of their own.
        if has_more_words || after.starts_with(['+', '#']) {
            Some(Closeness::Contained)
        } else {
            Some(Closeness::Decorated)
        }
    }

    /// Whether the text matches the whole name, not just some of its words.
    pub fn matches_whole(&self, name: &str) -> bool {
        self.closeness(name)
            .is_some_and(|closeness| closeness < Closeness::Contained)
    }

    /// A quick test that spares building the [`prose`] of most elements. An exact text needs each of its words.
    pub fn may_match_part_of(&self, text: &str) -> bool {
        let mut words = self.text.split_whitespace();
        !text.is_empty() && (!self.is_exact || words.all(|word| text.contains(word)))
    }

    /// Returns how closely the whole content of an element, or a cell of it, matches.
    pub fn closeness_to_content(&self, tree: &Tree, index: usize) -> Option<Closeness> {
        let content = tree.content_of(index);
        let overall = self.closeness(&content);
        let may_be_a_part = match overall {
            Some(closeness) => closeness == Closeness::Contained,
            // The whole content does not match if an exact text is one cell of it, or if a cell runs into its
            // neighbour.
            None => !self.text.is_empty() && content.contains(self.text),
        };
        if !may_be_a_part {
            return overall;
        }
        self.closeness_to_part(tree, index).or(overall)
    }

    fn closeness_to_part(&self, tree: &Tree, container: usize) -> Option<Closeness> {
        let mut lines = vec![prose(tree, container)];
        let mut has_piece = false;
        for index in tree.descendants(container) {
            let element = &tree.elements[index];
            if element.inline {
                // The words of a button are one name, and a highlight marks a mere part of a line.
                let stands_alone = tree.elements[container].role != "button"
                    && !(element.class == "mark" && element.role == "text");
                has_piece |= stands_alone && self.matches_whole(&element.text);
            } else if self.matches_whole(&element.text) {
                return Some(Closeness::Cell);
            } else {
                lines.push(prose(tree, index));
            }
            if let Some(value) = &element.value {
                lines.push(value.clone());
            }
        }
        lines.retain(|line| !line.is_empty());
        if lines.iter().any(|line| self.matches_whole(line)) {
            return Some(Closeness::Cell);
        }
        let spans_lines = (0..lines.len()).any(|first| self.is_run_of(&lines[first..]));
        if has_piece || spans_lines {
            Some(Closeness::Piece)
        } else {
            None
        }
    }

    /// Whether the text is the first few of these lines, each of them whole.
    fn is_run_of(&self, lines: &[String]) -> bool {
        let mut rest = self.text;
        for line in lines {
            match rest.strip_prefix(line.as_str()) {
                Some("") => return true,
                Some(remainder) => rest = remainder.trim_start(),
                None => return false,
            }
        }
        false
    }
}

/// Returns an element's text without the controls in its line: `Milk` for `Milk [Edit] [Delete]`.
pub(super) fn prose(tree: &Tree, index: usize) -> String {
    let mut text = tree.elements[index].text.clone();
    if text.is_empty() {
        return text;
    }
    for inner in tree.elements[tree.descendants(index)].iter().rev() {
        if inner.inline
            && inner.is_control()
            && !inner.text.is_empty()
            && let Some(start) = text.rfind(&inner.text)
        {
            text.replace_range(start..start + inner.text.len(), " ");
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
