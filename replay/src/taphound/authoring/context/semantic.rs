//! The semantic hash: a source file without its comments and layout, by one rule for every language.

use crate::taphound::authoring::Digest;

pub(super) fn hash(bytes: &[u8]) -> Digest {
    Digest::of_bytes(meaning(&String::from_utf8_lossy(bytes)))
}

fn meaning(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let through = |opener: usize, closer: &str| {
            text[opener..]
                .find(closer)
                .map_or(text.len(), |at| opener + at + closer.len())
        };
        let (taken, keeps) = match text.as_bytes() {
            [b'"', b'"', b'"', ..] => (through(3, "\"\"\""), true),
            _ if text.starts_with("<![CDATA[") => {
                let section = &text[..through(9, "]]>")];
                kept.push_str(section.strip_suffix("]]>").unwrap_or(section));
                (section.len(), false)
            }
            [b'/', b'/', ..] | [b'#', ..] => (through(1, "\n"), false),
            [b'/', b'*', body @ ..] | [b'<', b'!', b'-', b'-', body @ ..] => {
                (text.len() - after_comment(body).len(), false)
            }
            [quote @ (b'\'' | b'"' | b'`'), body @ ..] => {
                (text.len() - after_string(body, *quote).len(), true)
            }
            _ => (first.len_utf8(), !is_javascript_space(first)),
        };
        if keeps {
            kept.push_str(&text[..taken]);
        }
        text = &text[taken..];
    }
    kept
}

/// Either closer ends either kind of comment.
fn after_comment(mut body: &[u8]) -> &[u8] {
    loop {
        match body {
            [b'*', b'/', rest @ ..] | [b'-', b'-', b'>', rest @ ..] => return rest,
            [_, rest @ ..] => body = rest,
            [] => return body,
        }
    }
}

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

    use super::meaning;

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
            assert_eq!(meaning(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_leading_comment_never_changes_the_meaning(text in r#"[a é\n"'`\\/*#<!>\-]{0,24}"#) {
            prop_assert_eq!(meaning(&format!("/* it's */ // \"\n{text}")), meaning(&text));
        }
    }
}
