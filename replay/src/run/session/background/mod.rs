//! The process that holds a project's session between shell commands.
//!
//! `start` spawns it with one end of a socket pair as its stdin, so credentials are never in an argument. Later
//! requests each make one connection to its socket: a line of JSON in, lines of progress and one answer out. Closing
//! the connection early cancels the request.

mod client;
mod post;
mod server;

use retap_store::{Error, ErrorKind, FailureCode};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

pub use self::client::{run_id, send, start};
pub use self::server::serve;
use super::Reply;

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
        let (
            exit_code,
            Error {
                code,
                message,
                hint,
                run_id,
                details,
                ..
            },
        ) = (error.exit_code(), error);
        Self::Failed {
            exit_code,
            code: code.clone(),
            message,
            hint,
            run_id,
            details,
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

async fn write_line(
    stream: &mut (impl AsyncWriteExt + Unpin),
    value: &impl Serialize,
) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    stream.write_all(&line).await
}
