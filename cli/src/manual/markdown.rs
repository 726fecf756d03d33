//! Reads and writes the small part of Markdown that the manual uses.

/// A line of a page, other than a fence that opens or closes a code block.
pub enum Line<'a> {
    Prose(&'a str),
    Code(&'a str),
}

/// Returns the trimmed lines of a page.
pub fn lines(markdown: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut in_code_block = false;
    for line in markdown.lines().map(str::trim) {
        if line.starts_with("```") {
            in_code_block = !in_code_block;
        } else if in_code_block {
            lines.push(Line::Code(line));
        } else {
            lines.push(Line::Prose(line));
        }
    }
    lines
}

/// Returns the parts of a line that are between backticks.
pub fn code_spans(line: &str) -> Vec<&str> {
    line.split('`').skip(1).step_by(2).collect()
}

/// Returns the destination of each link and image.
pub fn link_destinations(markdown: &str) -> Vec<String> {
    let mut destinations = Vec::new();
    for line in lines(markdown) {
        let Line::Prose(text) = line else {
            continue;
        };
        let outside_code_spans: String = text.split('`').step_by(2).collect();
        for after_label in outside_code_spans.split("](").skip(1) {
            if let Some((destination, _)) = after_label.split_once(')') {
                destinations.push(destination.to_owned());
            }
        }
    }
    destinations
}

/// Returns the anchor of each heading.
pub fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in lines(markdown) {
        if let Line::Prose(text) = line
            && text.starts_with('#')
        {
            anchors.push(anchor(text.trim_start_matches('#').trim()));
        }
    }
    anchors
}

/// Returns the anchor that GitHub gives a heading.
pub fn anchor(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
    anchor
}

/// Writes a table with two columns.
pub fn table(titles: [&str; 2], rows: &[[String; 2]]) -> String {
    let mut lines = vec![titles.join(" | "), "--- | ---".to_owned()];
    for [left, right] in rows {
        lines.push(format!("{} | {}", table_cell(left), table_cell(right)));
    }
    format!("| {} |", lines.join(" |\n| "))
}

/// A cell must be one line, and a bare `|` would end it.
fn table_cell(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").replace('|', "\\|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_in_code_are_not_links() {
        let page = "[`a`](a.md#top) and ![b](b.png), not `[c](c.md)`\n```\n[d](d.md)\n```";
        assert_eq!(link_destinations(page), ["a.md#top", "b.png"]);
    }

    #[test]
    fn an_anchor_drops_punctuation_and_a_shell_comment_has_none() {
        let page = "## The browser's `--watch`\n```sh\n# a comment\n```";
        assert_eq!(anchors(page), ["the-browsers---watch"]);
    }

    #[test]
    fn a_table_cell_is_one_line_with_its_bars_escaped() {
        let rows = [["A|B".to_owned(), "one\ntwo".to_owned()]];
        assert_eq!(
            table(["Name", "Meaning"], &rows),
            "| Name | Meaning |\n| --- | --- |\n| A\\|B | one two |"
        );
    }
}
