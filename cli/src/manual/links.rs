//! Checks that links in the manual, and references to it in the code, lead somewhere.

use std::fs;
use std::path::Path;

use super::{markdown, repository};

/// Whether the file that a relative link names exists, with the heading that it names, if any.
fn link_resolves(page: &Path, destination: &str) -> bool {
    let (file, anchor) = destination.split_once('#').unwrap_or((destination, ""));
    let linked_file = if file.is_empty() {
        page.to_owned()
    } else {
        page.parent().unwrap().join(file)
    };
    if anchor.is_empty() {
        return linked_file.exists();
    }
    let Ok(text) = fs::read_to_string(linked_file) else {
        return false;
    };
    markdown::anchors(&text).iter().any(|found| found == anchor)
}

/// Returns the paths of the manual's pages that a source file names.
fn pages_named_in(source: &str) -> Vec<&str> {
    let ends_a_path =
        |character: char| !character.is_ascii_alphanumeric() && !"/-_.".contains(character);
    source
        .split(ends_a_path)
        // A path may end a sentence.
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| word.starts_with("docs/") && word.ends_with(".md"))
        .collect()
}

#[test]
fn every_relative_link_in_the_manual_resolves() {
    let mut broken = Vec::new();
    for page in repository::manual_pages() {
        let text = fs::read_to_string(&page).unwrap();
        for destination in markdown::link_destinations(&text) {
            let is_relative = !destination.contains("://");
            if is_relative && !link_resolves(&page, &destination) {
                broken.push(format!("{} links to {destination}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_that_the_code_names_exists() {
    let mut missing = Vec::new();
    for file in repository::rust_files() {
        let source = fs::read_to_string(&file).unwrap();
        for page in pages_named_in(&source) {
            if !repository::path(page).is_file() {
                missing.push(format!("{} names {page}", file.display()));
            }
        }
    }
    assert!(missing.is_empty(), "missing pages:\n{}", missing.join("\n"));
}

#[test]
fn a_link_needs_both_its_file_and_its_heading() {
    let page = repository::path("docs/concepts.md");
    assert!(link_resolves(&page, "#runs"));
    assert!(link_resolves(&page, "../README.md#limits"));
    assert!(!link_resolves(&page, "../README.md#no-such-heading"));
    assert!(!link_resolves(&page, "no-such-page.md"));
}

#[test]
fn a_page_is_found_in_a_message_and_at_the_end_of_a_sentence() {
    let source = r#"hint("docs/secrets.md says why"); // See docs/concepts.md. Not /docs/a.pdf."#;
    assert_eq!(
        pages_named_in(source),
        ["docs/secrets.md", "docs/concepts.md"]
    );
}
