//! Changes to bytes. Most keep a text's syntax, by swapping whole words, numbers and lines, and so get past its lexer.

use std::ops::Range;

use rand::Rng;
use rand::seq::IndexedRandom;

pub type Random = rand_chacha::ChaCha8Rng;

pub const NUMBERS: &[i128] = &[
    0,
    1,
    2,
    -1,
    255,
    65_536,
    i32::MAX as i128,
    i32::MIN as i128,
    u32::MAX as i128,
    i64::MAX as i128,
    i64::MIN as i128,
    u64::MAX as i128,
];

/// Includes letters whose length changes with their case, and tokens that are special in some syntax.
#[rustfmt::skip]
pub const TEXTS: &[&str] = &[
    "", " ", "\0", "\r", "\t", "\n", "é", "İ", "ß", "\u{212a}", "😀", "\u{feff}", "\u{a0}", "\u{2028}", "\u{202e}", "\x1b[2J",
    "$", "$A", "${", "{{", "}}", "{{a}}", "__RETAP_", "__RETAP_A__", "../", "/", "//", "%", "%ff", "#", "?", "*", "\\", "\\u",
    "\\ud800", "\\u{110000}", "&#0;", "&#xffffffff;", "&a ", "*a", "<<: ", "- ", "[", "{", "(", "<a>", "\"", "'", "`", "...",
    "null", "~", "[]", "{}", "true", "1e999", "NaN", "-0.5", "http://", "http://[", "about:blank",
];

pub struct Mutator {
    seeds: Vec<Vec<u8>>,
}

impl Mutator {
    pub fn new(seeds: Vec<Vec<u8>>) -> Self {
        Self { seeds }
    }

    pub fn mutant(&self, random: &mut Random) -> Vec<u8> {
        let mut bytes = self.seeds.choose(random).unwrap().clone();
        let changes = *[1, 1, 1, 2, 2, 3, 8].choose(random).unwrap();
        for _ in 0..changes {
            mutate(&mut bytes, self.seeds.choose(random).unwrap(), random);
        }
        bytes
    }
}

/// Makes one change, perhaps with a part of the donor.
pub fn mutate(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Random) {
    let is_word: fn(&u8) -> bool =
        |byte| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let is_value: fn(&u8) -> bool = |byte| !b"\n\"'<>[]{},:".contains(byte);
    let is_line: fn(&u8) -> bool = |byte| *byte != b'\n';
    let is_member = *[is_word, is_word, is_value, is_line]
        .choose(random)
        .unwrap();
    let offset = random.random_range(0..=bytes.len());
    let number = *NUMBERS.choose(random).unwrap();
    let span = span_near(bytes, offset, is_member);
    let text = TEXTS.choose(random).unwrap().as_bytes();
    let borrowed = &donor[span_near(donor, random.random_range(0..=donor.len()), is_member)];
    let (range, replacement): (Range<usize>, Vec<u8>) = match random.random_range(0..16) {
        0..=3 => (span, borrowed.into()),
        4..=6 => (
            span_near(bytes, offset, u8::is_ascii_digit),
            number.to_string().into(),
        ),
        7 | 8 => (span, text.into()),
        9 => (offset..offset, text.into()),
        10 => (span, Vec::new()),
        11 => (span.start..span.start, [borrowed, b"\n"].concat()),
        12 => (
            offset..offset,
            [text, &borrowed[..borrowed.len().min(40)]]
                .choose(random)
                .unwrap()
                .repeat(2000),
        ),
        13 => (
            offset..bytes.len().min(offset + 4),
            (number as u32).to_le_bytes().into(),
        ),
        14 => (offset..bytes.len().min(offset + 1), vec![random.random()]),
        _ => (offset..bytes.len(), Vec::new()),
    };
    bytes.splice(range, replacement);
}

/// The run of member bytes that contains `offset`, or else the next run after it.
fn span_near(bytes: &[u8], offset: usize, is_member: impl Fn(&u8) -> bool) -> Range<usize> {
    let offset = offset + bytes[offset..].iter().position(&is_member).unwrap_or(0);
    let before = bytes[..offset]
        .iter()
        .rev()
        .take_while(|byte| is_member(byte))
        .count();
    let after = bytes[offset..]
        .iter()
        .take_while(|byte| is_member(byte))
        .count();
    offset - before..offset + after
}
