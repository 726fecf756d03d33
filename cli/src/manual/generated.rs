//! Checks that the generated pages are current, or rewrites them if `RETAP_UPDATE_DOCS=1` is set.

use std::{env, fs};

use super::{codes_page, commands_page, repository};

const UPDATE_COMMAND: &str = "RETAP_UPDATE_DOCS=1 cargo test --workspace --bins manual::generated";

/// Compares a page with the paragraphs that it should hold.
fn check_or_update(page: &str, paragraphs: &[String]) {
    let notice = format!("<!-- Generated; do not edit. To update it, run: {UPDATE_COMMAND} -->");
    let expected = format!("{notice}\n\n{}\n", paragraphs.join("\n\n"));
    let path = repository::path(page);
    if env::var("RETAP_UPDATE_DOCS").is_ok_and(|value| value == "1") {
        fs::write(path, expected).unwrap();
        return;
    }
    // `assert_eq!` would print both versions of a long page.
    let is_current = fs::read_to_string(path).is_ok_and(|actual| actual == expected);
    assert!(is_current, "{page} is stale; run `{UPDATE_COMMAND}`");
}

#[test]
fn the_command_reference_is_current() {
    check_or_update(commands_page::PATH, &commands_page::paragraphs());
}

#[test]
fn the_list_of_codes_is_current() {
    check_or_update(codes_page::PATH, &codes_page::paragraphs());
}
