//! `capture -- COMMAND`: runs a command as it is, and records each of its browser tests as a run.
//!
//! `command` runs the command. Each of its processes that starts a browser or a test connects to retap, and a `worker`
//! follows those that share a test. It makes a `recording` of each attempt, which the `collector` seals. Once the command
//! has ended, `flake` explains the tests whose attempts disagree, and `result` puts it all together.
//!
//! Once the command has started, nothing that goes wrong here is an error: it is listed among the result's problems.

mod collector;
mod command;
mod flake;
mod recording;
mod result;
mod signals;
mod worker;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use retap_engine::explore::baseline::Baseline;
use retap_engine::platform::web::capture::{HookServer, Link, Message, Notice};
use retap_engine::support::Context;
use retap_store::{Error, Result, lock};
use tokio::sync::mpsc::{self, UnboundedSender, WeakUnboundedSender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::collector::Collector;
pub use self::flake::{Cause, Divergence, Flake};
pub use self::result::{Capture, CapturedRun, RunStatus, SuiteFinding, UnrecordedTest};
use self::signals::Signals;
use self::worker::Worker;

/// How long a process that outlives the command is still listened to.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Request {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub keep: Keep,
    /// The folder that gets the report and a copy of each run that is kept.
    pub evidence_dir: Option<PathBuf>,
    /// An earlier result, whose findings are known.
    pub baseline: Option<PathBuf>,
    /// Sends the command's standard output to standard error, since retap prints JSON there.
    pub reserves_stdout: bool,
}

/// Which runs stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    Failed,
    #[default]
    All,
}

/// What the tasks of one capture share.
#[derive(Clone)]
struct Dispatcher {
    context: Context,
    collector: Arc<Collector>,
    /// The channel to each worker, by the id of the process that runs its tests. A worker ends with its last link.
    workers: Arc<Mutex<HashMap<u32, WeakUnboundedSender<Message>>>>,
    tasks: TaskTracker,
    /// Is cancelled when no process is listened to any longer.
    hang_up: CancellationToken,
}

/// Runs the command, and returns what was recorded of it. No signal ends retap while the command runs.
pub async fn capture(context: &Context, request: Request) -> Result<Capture> {
    let mut signals = Signals::listen(&context.cancel)?;
    let baseline = request
        .baseline
        .as_deref()
        .map(Baseline::read)
        .transpose()?;
    let baseline = baseline.map(|baseline| baseline.findings);
    let prepared = HookServer::start(context.catalogue.home())
        .and_then(|server| Ok((server, Collector::new(context, &request, baseline)?)));
    let (server, collector) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => {
            let exit_code = command::run(&request, Vec::new(), &mut signals).await?;
            return Ok(Capture::unrecorded(exit_code, &error));
        }
    };
    let dispatcher = Dispatcher {
        context: context.clone(),
        collector: Arc::new(collector),
        workers: Arc::default(),
        tasks: TaskTracker::new(),
        hang_up: CancellationToken::new(),
    };
    let exit_code = tokio::select! {
        exit_code = command::run(&request, server.environment(), &mut signals) => exit_code?,
        never = dispatcher.accept(&server) => never,
    };
    drop(server);
    dispatcher.tasks.close();
    let concluding = async {
        timeout(LINGER_TIMEOUT, dispatcher.tasks.wait()).await.ok();
        dispatcher.hang_up.cancel();
        dispatcher.tasks.wait().await;
        result::conclude(context, &request, &dispatcher.collector, exit_code).await
    };
    tokio::select! {
        capture = concluding => Ok(capture),
        () = signals.repeated() => Err(Error::interrupted()),
    }
}

impl Dispatcher {
    /// Follows each process that connects. It never returns.
    async fn accept(&self, server: &HookServer) -> u8 {
        loop {
            match server.accept().await {
                Ok(link) => self.tasks.spawn(self.clone().follow(link)),
                Err(error) => {
                    let problem = format!("no further process could be recorded: {error}");
                    self.collector.add_problem(problem);
                    return std::future::pending().await;
                }
            };
        }
    }

    async fn follow(self, mut link: Link) {
        let listening = async {
            let Notice::Hello { worker, name } = link.next().await?.notice else {
                return None;
            };
            let messages = self.channel_to(worker, name);
            loop {
                messages.send(link.next().await?).ok()?;
            }
        };
        let _: Option<Option<()>> = self.hang_up.run_until_cancelled(listening).await;
    }

    fn channel_to(&self, worker: u32, name: Option<String>) -> UnboundedSender<Message> {
        let mut workers = lock(&self.workers);
        if let Some(sender) = workers.get(&worker).and_then(WeakUnboundedSender::upgrade) {
            return sender;
        }
        let (sender, receiver) = mpsc::unbounded_channel();
        workers.insert(worker, sender.downgrade());
        let name = name.unwrap_or_else(|| self.collector.command_name.clone());
        let worker = Worker::new(&self.context, &self.collector, name);
        self.tasks.spawn(worker.run(receiver));
        sender
    }
}
