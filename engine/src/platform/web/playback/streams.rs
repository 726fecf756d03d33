//! Replays a body that the page read piece by piece.
//!
//! The browser gets the whole body at once. `page/streams.js` holds it back, and is told how much of it has arrived.

use std::collections::HashMap;

use retap_store::{Header, Piece};
use serde::Serialize;
use serde_json::json;

use super::Progress;
use super::exchanges::RecordedExchange;
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::intercept::Reply;

/// The header that tells `page/streams.js` that a body is to be read piece by piece.
const STREAM_HEADER: &str = "x-retap-stream";

/// The responses that a page is reading piece by piece.
#[derive(Default)]
pub(super) struct Streams {
    by_exchange: HashMap<usize, Stream>,
    opened_count: usize,
}

struct Stream {
    /// The value of its [`STREAM_HEADER`].
    id: usize,
    pieces: Vec<StreamPiece>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum StreamPiece {
    /// The body has arrived up to this offset.
    Data {
        end: usize,
    },
    Close,
    Error,
}

impl Streams {
    /// Marks a reply as a stream. `index` is the position of its exchange.
    pub fn open(
        &mut self,
        context: &BrowserContext,
        state: &State,
        index: usize,
        exchange: &RecordedExchange,
        reply: &mut Reply,
    ) {
        let Some(timing) = exchange.timing() else {
            return;
        };
        let ends = Piece::ends(&timing.pieces, &reply.body).into_iter();
        let mut pieces: Vec<_> = ends.map(|end| StreamPiece::Data { end }).collect();
        if timing.end.is_some() {
            let last = if exchange.has_failed {
                StreamPiece::Error
            } else {
                StreamPiece::Close
            };
            pieces.push(last);
        }
        self.opened_count += 1;
        let id = self.opened_count;
        reply.headers.extend([
            Header(STREAM_HEADER.into(), id.to_string()),
            Header("access-control-expose-headers".into(), STREAM_HEADER.into()),
        ]);
        // If the page asked for the stream late, it gets at once the pieces whose page events are done.
        for piece in pieces.iter().take(exchange.pieces_done) {
            context.notify_all(state, "feedStream", &json!([id, piece]));
        }
        self.by_exchange.insert(index, Stream { id, pieces });
    }
}

impl Progress {
    /// Delivers the exchange's next piece to the page that reads it, if one does.
    pub(super) fn feed_stream(&mut self, context: &BrowserContext, state: &State, exchange: usize) {
        let pieces_done = &mut self.exchanges.all[exchange].pieces_done;
        if let Some(stream) = self.streams.by_exchange.get(&exchange)
            && let Some(piece) = stream.pieces.get(*pieces_done)
        {
            context.notify_all(state, "feedStream", &json!([stream.id, piece]));
        }
        *pieces_done += 1;
    }
}
