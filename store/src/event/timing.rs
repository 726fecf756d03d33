//! When things reached a page, so that an offline replay can keep their order.

use serde::{Deserialize, Serialize};

use super::is_default;

/// The moment at which a part of a response reached the page. The response itself is logged later, with its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryPosition {
    /// The `seq` of the first event logged after it.
    pub before: u64,
    /// Numbers the surface's arrivals, which orders those with the same `before`.
    pub order: u64,
    pub at_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Timing {
    pub headers: DeliveryPosition,
    /// The page could read the body bit by bit, as `pieces` lists.
    #[serde(skip_serializing_if = "is_default")]
    pub streamed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pieces: Vec<Piece>,
    /// When the body ended or broke off. Absent if the page gave it up first.
    #[serde(skip_serializing_if = "is_default")]
    pub end: Option<DeliveryPosition>,
}

/// A part of a streamed body. It ends `column` bytes after line feed number `lines` of the body.
/// Unlike a byte offset, that position stays correct when a secret in an earlier line is replaced
/// by a placeholder of another length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub arrival: DeliveryPosition,
    pub lines: usize,
    pub column: usize,
}

impl Piece {
    /// The pieces of a body that arrived in parts of these lengths.
    pub fn cut(body: &[u8], parts: &[(DeliveryPosition, usize)]) -> Vec<Self> {
        let mut pieces = Vec::new();
        let mut bytes = body.iter();
        let mut lines = 0;
        let mut column = 0;
        for &(arrival, length) in parts {
            for &byte in bytes.by_ref().take(length) {
                if byte == b'\n' {
                    lines += 1;
                    column = 0;
                } else {
                    column += 1;
                }
            }
            pieces.push(Self {
                arrival,
                lines,
                column,
            });
        }
        pieces
    }

    /// The offset in the body at which each piece ends. The last takes all that is left.
    pub fn ends(pieces: &[Self], body: &[u8]) -> Vec<usize> {
        let line_feeds: Vec<usize> = (0..body.len())
            .filter(|&offset| body[offset] == b'\n')
            .collect();
        let mut ends = Vec::new();
        let mut end = 0;
        for piece in pieces {
            let line_start = match piece.lines.checked_sub(1) {
                Some(previous) => line_feeds.get(previous).map_or(body.len(), |feed| feed + 1),
                None => 0,
            };
            let line_end = line_feeds.get(piece.lines).copied().unwrap_or(body.len());
            end = end.max(line_start.saturating_add(piece.column).min(line_end));
            ends.push(end);
        }
        if let Some(last) = ends.last_mut() {
            *last = body.len();
        }
        ends
    }
}

/// A page's `setTimeout` or `setInterval` ran its callback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimerFired {
    /// A hash of the callback's source and of the frame that it ran in.
    pub site: u32,
    pub delay_ms: u64,
    /// What the page's `Date.now()` read.
    pub clock_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnimationPosition {
    /// A hash of the animation's name and of its element's place in the page.
    pub animation: u32,
    pub ms: i64,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn pieces_of(parts: &[&[u8]]) -> Vec<Piece> {
        let lengths = parts
            .iter()
            .map(|part| (DeliveryPosition::default(), part.len()));
        Piece::cut(&parts.concat(), &Vec::from_iter(lengths))
    }

    #[test]
    fn pieces_keep_their_lines_when_redaction_lengthens_an_earlier_one() {
        let pieces = pieces_of(&[b"key: abc\n", b"two\nth", b"ree\n"]);
        let redacted = b"key: __RETAP_key_1__\ntwo\nthree\n";
        assert_eq!(Piece::ends(&pieces, redacted), [21, 27, 31]);
        assert_eq!(Piece::ends(&pieces, b"k"), [1, 1, 1]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_body_is_cut_where_it_was_joined(parts in prop::collection::vec("[a\\n]{0,5}", 0..8)) {
            let parts: Vec<&[u8]> = parts.iter().map(|part| part.as_bytes()).collect();
            let boundaries: Vec<usize> = (1..=parts.len()).map(|count| parts[..count].concat().len()).collect();
            prop_assert_eq!(Piece::ends(&pieces_of(&parts), &parts.concat()), boundaries);
        }
    }
}
