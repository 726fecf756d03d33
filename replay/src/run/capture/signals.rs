//! Listens for the signals that would end retap while it captures a command.

use std::future::pending;
use std::process::Command;

use retap_store::{Error, Result};
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};
use tokio_util::sync::CancellationToken;

pub(super) struct Signals {
    interrupts: unix::Signal,
    terminations: unix::Signal,
    /// Absent under `nohup`. The command inherits that only if retap leaves the signal alone.
    hangups: Option<unix::Signal>,
    cancel: CancellationToken,
}

impl Signals {
    /// Each signal cancels the token.
    pub fn listen(cancel: &CancellationToken) -> Result<Self> {
        let listen = |kind| {
            unix::signal(kind)
                .map_err(|error| Error::internal(format!("cannot listen for signals: {error}")))
        };
        let hangups = if ignores_hangups() {
            None
        } else {
            Some(listen(SignalKind::hangup())?)
        };
        Ok(Self {
            interrupts: listen(SignalKind::interrupt())?,
            terminations: listen(SignalKind::terminate())?,
            hangups,
            cancel: cancel.clone(),
        })
    }

    pub async fn next(&mut self) -> Signal {
        let hangup = async {
            match &mut self.hangups {
                Some(hangups) => hangups.recv().await,
                None => pending().await,
            }
        };
        let received = tokio::select! {
            _ = self.interrupts.recv() => Signal::INT,
            _ = self.terminations.recv() => Signal::TERM,
            _ = hangup => Signal::HUP,
        };
        self.cancel.cancel();
        received
    }

    /// Returns at the next signal that is not the first.
    pub async fn repeated(&mut self) {
        if !self.cancel.is_cancelled() {
            self.next().await;
        }
        self.next().await;
    }
}

/// Safe Rust cannot ask for this, but a shell inherits it, and then survives its own hangup.
fn ignores_hangups() -> bool {
    let probe = Command::new("/bin/sh")
        .args(["-c", "kill -HUP $$"])
        .output();
    probe.is_ok_and(|output| output.status.success())
}
