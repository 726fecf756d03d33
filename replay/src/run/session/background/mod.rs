//! The process that holds a project's session between shell commands.
//!
//! `client::start` spawns it with one end of a socket pair as its stdin, so credentials are never
//! in an argument. `server` is the process itself, and `registry` is how later commands find it.
//!
//! Each later request makes one connection to its socket, sends one line of JSON, and receives
//! lines of progress and one final answer. Closing the connection early cancels the request.

mod client;
mod registry;
mod server;

use std::io;

use retap_store::{Error, ErrorKind, FailureCode};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

pub use self::client::{run_id, send, start};
pub use self::server::serve;
use super::Reply;

/// One line from the server.
#[derive(Serialize, Deserialize)]
enum Answer {
    Progress {
        message: String,
        count: Option<(usize, usize)>,
    },
    Done(Box<Reply>),
    Failed {
        exit_code: u8,
        code: FailureCode,
        message: String,
        hint: Option<String>,
        run_id: Option<String>,
        details: Box<serde_json::Map<String, serde_json::Value>>,
    },
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        Self::Failed {
            exit_code: error.exit_code(),
            code: error.code,
            message: error.message,
            hint: error.hint,
            run_id: error.run_id,
            details: error.details,
        }
    }
}

fn kind_of(exit_code: u8) -> ErrorKind {
    let kinds = [
        ErrorKind::CheckFailed,
        ErrorKind::Input,
        ErrorKind::Environment,
        ErrorKind::Interrupted,
    ];
    kinds
        .into_iter()
        .find(|&kind| kind as u8 == exit_code)
        .unwrap_or(ErrorKind::Internal)
}

/// Builds the error for a line that the other side cannot parse.
fn other_version(error: serde_json::Error) -> Error {
    let message = format!(
        "the session was started by another version of retap ({:?} error)",
        error.classify()
    );
    Error::environment(FailureCode::SessionIncompatible, message)
        .hint("`retap session end` ends it; then start a new one")
}

async fn write_line(
    stream: &mut (impl AsyncWriteExt + Unpin),
    value: &impl Serialize,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    stream.write_all(&line).await
}
