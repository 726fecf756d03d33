//! What every command is given by its front end.

use std::sync::Arc;
use std::time::Duration;

use retap_store::{Catalogue, Error, Project, Result};
use tokio_util::sync::CancellationToken;

/// For this long after the signal that cancels a command, another is taken for a copy of it. Under a launcher such as
/// `npx`, one Ctrl-C comes from the terminal, and again from each process that passes it on.
pub const SIGNAL_COPY_WINDOW: Duration = Duration::from_millis(500);

/// The project's runs, the cancellation token and the progress callback of one command.
#[derive(Clone)]
pub struct Context {
    pub catalogue: Catalogue,
    /// Cancelled by Ctrl-C or by an MCP client. The step under way then fails with `INTERRUPTED`.
    pub cancel: CancellationToken,
    pub on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// One line about work under way.
#[derive(Clone, Debug)]
pub struct Progress {
    pub message: String,
    /// How many units of work are done, and how many there are.
    pub count: Option<(usize, usize)>,
    /// The run that the work explores in, so that its findings can be read before it ends.
    pub run_id: Option<String>,
}

impl Context {
    pub fn project(&self) -> &Project {
        self.catalogue.project()
    }

    /// Awaits the work. If the command is cancelled first, the future is dropped, which stops
    /// whatever it started, and the result is an `INTERRUPTED` error.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel
            .run_until_cancelled(work)
            .await
            .ok_or_else(Error::interrupted)?
    }

    pub fn progress(&self, message: impl Into<String>) {
        (self.on_progress)(Progress {
            message: message.into(),
            count: None,
            run_id: None,
        });
    }

    pub fn progress_at(&self, done: usize, total: usize, message: impl Into<String>) {
        (self.on_progress)(Progress {
            message: message.into(),
            count: Some((done, total)),
            run_id: None,
        });
    }

    /// As [`Self::progress_at`], for an exploration.
    pub fn progress_in(&self, run_id: &str, done: usize, total: usize, message: impl Into<String>) {
        (self.on_progress)(Progress {
            message: message.into(),
            count: Some((done, total)),
            run_id: Some(run_id.to_owned()),
        });
    }
}
