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

/// Among them are letters whose length changes with their case, and what means something to one syntax or another.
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
        for _ in 0..*[1, 1, 1, 2, 2, 3, 8].choose(random).unwrap() {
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
    let unit = *[is_word, is_word, is_value, is_line]
        .choose(random)
        .unwrap();
    let (at, number) = (
        random.random_range(0..=bytes.len()),
        *NUMBERS.choose(random).unwrap(),
    );
    let (span, text) = (
        stretch(bytes, at, unit),
        TEXTS.choose(random).unwrap().as_bytes(),
    );
    let borrowed = &donor[stretch(donor, random.random_range(0..=donor.len()), unit)];
    let (place, put): (Range<usize>, Vec<u8>) = match random.random_range(0..16) {
        0..=3 => (span, borrowed.into()),
        4..=6 => (
            stretch(bytes, at, u8::is_ascii_digit),
            number.to_string().into(),
        ),
        7 | 8 => (span, text.into()),
        9 => (at..at, text.into()),
        10 => (span, Vec::new()),
        11 => (span.start..span.start, [borrowed, b"\n"].concat()),
        12 => (
            at..at,
            [text, &borrowed[..borrowed.len().min(40)]]
                .choose(random)
                .unwrap()
                .repeat(2000),
        ),
        13 => (
            at..bytes.len().min(at + 4),
            (number as u32).to_le_bytes().into(),
        ),
        14 => (at..bytes.len().min(at + 1), vec![random.random()]),
        _ => (at..bytes.len(), Vec::new()),
    };
    bytes.splice(place, put);
}

/// The run of such bytes that is around `at`, or next after it.
fn stretch(bytes: &[u8], at: usize, belongs: impl Fn(&u8) -> bool) -> Range<usize> {
    let at = at + bytes[at..].iter().position(&belongs).unwrap_or(0);
    let before = bytes[..at]
        .iter()
        .rev()
        .take_while(|byte| belongs(byte))
        .count();
    at - before..at + bytes[at..].iter().take_while(|byte| belongs(byte)).count()
}
