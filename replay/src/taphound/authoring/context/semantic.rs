//! The semantic hash: the hash of a source file without its comments and white space.
//!
//! One rule serves every language.

use crate::taphound::authoring::Digest;

pub(super) fn hash(bytes: &[u8]) -> Digest {
    Digest::of_bytes(significant_text(&String::from_utf8_lossy(bytes)))
}

/// Removes comments and white space, except inside strings and CDATA sections.
fn significant_text(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while !text.is_empty() {
        let (length, significant) = next_token(text);
        kept.push_str(significant);
        text = &text[length..];
    }
    kept
}

/// Returns the length of the token that `text` starts with, and the part of it that is hashed.
fn next_token(text: &str) -> (usize, &str) {
    let keep = |length: usize| (length, &text[..length]);
    let skip = |length: usize| (length, "");
    match text.as_bytes() {
        [b'"', b'"', b'"', ..] => keep(length_through(text, "\"\"\"", "\"\"\"")),
        _ if text.starts_with("<![CDATA[") => {
            let section = &text[..length_through(text, "<![CDATA[", "]]>")];
            (
                section.len(),
                section.strip_suffix("]]>").unwrap_or(section),
            )
        }
        [b'/', b'/', ..] => skip(length_through(text, "//", "\n")),
        [b'#', ..] => skip(length_through(text, "#", "\n")),
        [b'/', b'*', body @ ..] | [b'<', b'!', b'-', b'-', body @ ..] => {
            skip(text.len() - after_comment(body).len())
        }
        [quote @ (b'\'' | b'"' | b'`'), body @ ..] => {
            keep(text.len() - after_string(body, *quote).len())
        }
        _ => {
            let first = text.chars().next().expect("the text is not empty");
            if is_javascript_space(first) {
                skip(first.len_utf8())
            } else {
                keep(first.len_utf8())
            }
        }
    }
}

/// Returns the length of `text` from its `opener` through the first `closer`, or all of it if there is none.
fn length_through(text: &str, opener: &str, closer: &str) -> usize {
    match text[opener.len()..].find(closer) {
        Some(position) => opener.len() + position + closer.len(),
        None => text.len(),
    }
}

/// Returns what follows a block comment. Both `*/` and `-->` end either kind of comment.
fn after_comment(mut body: &[u8]) -> &[u8] {
    loop {
        match body {
            [b'*', b'/', rest @ ..] | [b'-', b'-', b'>', rest @ ..] => return rest,
            [_, rest @ ..] => body = rest,
            [] => return body,
        }
    }
}

/// Returns what follows a string's closing quote.
fn after_string(mut body: &[u8], quote: u8) -> &[u8] {
    loop {
        match body {
            [closer, rest @ ..] if *closer == quote => return rest,
            [b'\\', _, rest @ ..] | [_, rest @ ..] => body = rest,
            [] => return body,
        }
    }
}

fn is_javascript_space(character: char) -> bool {
    character == '\u{feff}' || (character.is_whitespace() && character != '\u{85}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::significant_text;

    #[test]
    fn comments_and_layout_go_and_strings_stay() {
        let cases = [
            (
                "\u{feff}val a = 1 // one\r\n# two\nval b /* three */ = 2",
                "vala=1valb=2",
            ),
            (
                r#"f("a // b \" c", 'x y', `p q`) é"#,
                r#"f("a // b \" c",'x y',`p q`)é"#,
            ),
            (r#""""a \""" b"#, r#""""a \"""b"#),
            (
                "<a> <!-- c --> <![CDATA[ x /* y ]]> </a>",
                "<a><![CDATA[ x /* y </a>",
            ),
            ("a /* b --> c <!-- d */ e", "ace"),
            ("a /*/ b", "a"),
            ("a 'open \\", "a'open \\"),
        ];
        for (text, expected) in cases {
            assert_eq!(significant_text(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_leading_comment_never_changes_the_meaning(text in r#"[a é\n"'`\\/*#<!>\-]{0,24}"#) {
            prop_assert_eq!(significant_text(&format!("/* it's */ // \"\n{text}")), significant_text(&text));
        }
    }
}
