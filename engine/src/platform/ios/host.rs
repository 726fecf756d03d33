//! Starts and stops a simulator's WebDriverAgent, which the runs of one command share.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use retap_store::{Error, FailureCode, Result};
use tokio::time::{Instant, sleep};
use tracing::debug;

use super::agent::Agent;
use super::installation::Installation;
use super::{Simulator, simctl};
use crate::platform::device_lock::DeviceLock;
use crate::support::process::Supervised;
use crate::support::{Context, http};

const START_TIMEOUT: Duration = Duration::from_secs(180);
const START_POLL: Duration = Duration::from_millis(100);
const RUNNER_APP: &str = "com.facebook.WebDriverAgentRunner.xctrunner";

pub(crate) struct Host {
    pub(super) simulator: Simulator,
    pub(super) agent: Agent,
    /// The address at which the agent streams JPEG frames. It is known only if retap started it.
    pub(super) frames: Option<SocketAddr>,
    /// The `xcodebuild` process that runs the agent, if retap started it.
    runner: Option<Supervised>,
    pub(super) lock: Arc<DeviceLock>,
}

impl Host {
    /// Connects to the agent at `wda_url` or, without one, starts retap's own.
    pub async fn start(
        context: &Context,
        simulator: Simulator,
        lock: Arc<DeviceLock>,
        wda_url: Option<&str>,
    ) -> Result<Self> {
        if let Some(url) = wda_url {
            debug!("connecting to a running WebDriverAgent");
            let host = Self::new(simulator, http::parse_url(url)?.as_str(), lock);
            host.agent.status().await?;
            return Ok(host);
        }
        let installation = Installation::of(context);
        installation.require()?;
        context.progress("starting WebDriverAgent");
        // Simulators share the Mac's ports, so each agent gets two of its own.
        let [commands, frames] = free_addresses().map_err(|error| {
            let message = format!("there is no port for WebDriverAgent: {error}");
            Error::environment(FailureCode::PortBusy, message)
        })?;
        let destination = format!("id={}", simulator.udid);
        let mut command = installation.xcodebuild("test-without-building", &destination);
        command.env("USE_IP", commands.ip().to_string());
        command.env("USE_PORT", commands.port().to_string());
        command.env("MJPEG_SERVER_PORT", frames.port().to_string());
        debug!(address = %commands, "starting WebDriverAgent with xcodebuild");

        let mut host = Self::new(simulator, &format!("http://{commands}"), lock);
        host.frames = Some(frames);
        let runner = host.runner.insert(Supervised::start(command)?);
        wait_until_ready(&host.agent, runner).await?;
        Ok(host)
    }

    fn new(simulator: Simulator, url: &str, lock: Arc<DeviceLock>) -> Self {
        Self {
            simulator,
            agent: Agent::at(url),
            frames: None,
            runner: None,
            lock,
        }
    }
}

async fn wait_until_ready(agent: &Agent, runner: &Supervised) -> Result<()> {
    let started_at = Instant::now();
    let answers = async {
        while agent.status().await.is_err() {
            sleep(START_POLL).await;
        }
    };
    let failure = tokio::select! {
        () = answers => None,
        status = runner.exited() => Some(format!("ended before it answered ({status})")),
        () = sleep(START_TIMEOUT) => Some(format!("did not answer within {START_TIMEOUT:?}")),
    };
    let waited_ms = started_at.elapsed().as_millis();
    let Some(cause) = failure else {
        debug!(waited_ms, "WebDriverAgent is ready");
        return Ok(());
    };
    debug!(waited_ms, "WebDriverAgent {cause}");
    let message = format!("WebDriverAgent {cause}; {}", runner.last_output());
    let hint = "after a change of Xcode, delete tools/webdriveragent-* in retap's home and run `retap doctor ios --install`";
    Err(Error::environment(FailureCode::WdaStartFailed, message).hint(hint))
}

fn free_addresses() -> io::Result<[SocketAddr; 2]> {
    // Both listeners are open at once, so that they get different ports.
    let first = TcpListener::bind("127.0.0.1:0")?;
    let second = TcpListener::bind("127.0.0.1:0")?;
    Ok([first.local_addr()?, second.local_addr()?])
}

impl Drop for Host {
    fn drop(&mut self) {
        if self.runner.is_none() {
            return;
        }
        // This ends xcodebuild. The agent runs in the simulator, outside that process group, so it
        // must be terminated too.
        self.runner = None;
        let command = simctl::command(&["terminate", &self.simulator.udid, RUNNER_APP]);
        if let Ok(terminate) = Supervised::start(command) {
            terminate.wait_briefly();
        }
    }
}
