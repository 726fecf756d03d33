//! A simulator's WebDriverAgent, shared by the runs of one command.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use retap_store::{Error, FailureCode, Result, files};
use tokio::sync::Mutex;

use super::agent::Agent;
use super::installation::Installation;
use super::{Simulator, simctl};
use crate::support::Context;
use crate::support::http;
use crate::support::process::Supervised;

const START_TIMEOUT: Duration = Duration::from_secs(180);
const START_POLL: Duration = Duration::from_millis(100);
const RUNNER_APP: &str = "com.facebook.WebDriverAgentRunner.xctrunner";

pub(crate) struct Host {
    pub(super) simulator: Simulator,
    pub(super) agent: Agent,
    /// Where the agent streams JPEG frames; known only if retap started it.
    pub(super) frames: Option<SocketAddr>,
    /// The agent serves one session at a time, so drivers take turns.
    pub(super) turn: Arc<Mutex<()>>,
    runner: Option<Supervised>,
    _lock: File,
}

impl Host {
    pub async fn start(
        context: &Context,
        simulator: Simulator,
        wda_url: Option<&str>,
    ) -> Result<Self> {
        let lock =
            context.catalogue.try_lock(&format!("simulator-{}", files::slug(&simulator.udid)))?.ok_or_else(|| {
                Error::environment(FailureCode::DeviceBusy, format!("another retap is driving {}", simulator.name))
                    .hint("wait for it, end its session with `retap session end`, or name another with --simulator")
            })?;
        let host = |url: &str, frames, runner| Self {
            simulator: simulator.clone(),
            agent: Agent::at(url),
            frames,
            turn: Arc::default(),
            runner,
            _lock: lock,
        };
        if let Some(url) = wda_url {
            let host = host(http::parse_url(url)?.as_str(), None, None);
            return host.agent.status().await.map(|()| host);
        }
        let installation = Installation::of(context);
        installation.require()?;
        context.progress("starting WebDriverAgent");
        // Simulators share the Mac's ports, so each agent gets two of its own.
        let [commands, frames] = free_addresses().map_err(|error| {
            Error::environment(
                FailureCode::PortBusy,
                format!("there is no port for WebDriverAgent: {error}"),
            )
        })?;
        let mut command =
            installation.xcodebuild("test-without-building", &format!("id={}", simulator.udid));
        command
            .env("USE_IP", commands.ip().to_string())
            .env("USE_PORT", commands.port().to_string());
        command.env("MJPEG_SERVER_PORT", frames.port().to_string());
        let host = host(
            &format!("http://{commands}"),
            Some(frames),
            Some(Supervised::start(command)?),
        );
        host.wait_until_ready().await.map(|()| host)
    }

    async fn wait_until_ready(&self) -> Result<()> {
        let Some(runner) = &self.runner else {
            return Ok(());
        };
        let answers = async {
            while self.agent.status().await.is_err() {
                tokio::time::sleep(START_POLL).await;
            }
        };
        let cause = tokio::select! {
            () = answers => return Ok(()),
            status = runner.exited() => format!("ended before it answered ({status})"),
            () = tokio::time::sleep(START_TIMEOUT) => format!("did not answer within {START_TIMEOUT:?}"),
        };
        Err(Error::environment(FailureCode::WdaStartFailed, format!("WebDriverAgent {cause}; {}", runner.last_output()))
            .hint("after a change of Xcode, delete tools/webdriveragent-* in retap's home and run `retap doctor ios --install`"))
    }
}

fn free_addresses() -> std::io::Result<[SocketAddr; 2]> {
    let (first, second) = (
        TcpListener::bind("127.0.0.1:0")?,
        TcpListener::bind("127.0.0.1:0")?,
    );
    Ok([first.local_addr()?, second.local_addr()?])
}

impl Drop for Host {
    fn drop(&mut self) {
        // The agent runs in the simulator, outside xcodebuild's process group.
        if self.runner.take().is_some() {
            let terminate = Supervised::start(simctl::command(&[
                "terminate",
                &self.simulator.udid,
                RUNNER_APP,
            ]));
            terminate.inspect(Supervised::linger).ok();
        }
    }
}
