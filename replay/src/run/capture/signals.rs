//! Listens for the signals that would end retap while it captures a command.

use std::future::pending;
use std::process::Command;
use std::time::Instant;

use retap_engine::support::SIGNAL_COPY_WINDOW;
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
    first_received: Option<Instant>,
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
            first_received: None,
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
        self.first_received.get_or_insert_with(Instant::now);
        received
    }

    /// Returns at the next signal that is neither the first nor a copy of it.
    pub async fn repeated(&mut self) {
        loop {
            self.next().await;
            if let Some(first) = self.first_received
                && first.elapsed() >= SIGNAL_COPY_WINDOW
            {
                return;
            }
        }
    }
}

/// Safe Rust cannot ask for this, but a shell inherits it, and then survives its own hangup.
fn ignores_hangups() -> bool {
    let probe = Command::new("/bin/sh")
        .args(["-c", "kill -HUP $$"])
        .output();
    probe.is_ok_and(|output| output.status.success())
}
