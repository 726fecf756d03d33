//! `generation`: its arguments, and the call that each verb makes.
//!
//! `prompts` asks a person for what `confirm` and `manual` need, and `reply` shows the results.

mod prompts;
mod reply;

use std::env;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_replay::request::secret_values;
use retap_replay::taphound::authoring::FlowName;
use retap_replay::taphound::authoring::generation::{
    self, BridgeRequest, Decision, FinalizeRequest, Reply, SessionRequest, StartRequest,
};
use retap_replay::taphound::journey::BridgeScenario;
use retap_store::secrets::PASSWORD;
use retap_store::{IoContext, LayoutLocator, Result};

use self::prompts::ManualAction;
use super::context::SelectionArgs;
use crate::args::shared::DeviceArgs;
use crate::terminal::output::Output;

/// Build an Android Journey from proposed steps, and publish it once it replays exactly
#[derive(clap::Args)]
#[command(after_help = "Example:\n  retap generation start --base-flow core/home --json")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
    /// The config [default: .taphound/config.json]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The password that the steps type, which is kept out of everything retap writes
    #[arg(
        long,
        global = true,
        env = "RETAP_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    password: Option<String>,
    /// Another secret that the steps type; without a value, it is read from the environment
    #[arg(long = "secret", global = true, value_name = "NAME[=VALUE]")]
    secrets: Vec<String>,
}

#[derive(clap::Args)]
struct SessionArgs {
    /// The generation's id, or a unique prefix of it
    #[arg(long, value_name = "ID")]
    session: String,
}

#[derive(clap::Args)]
struct StepArgs {
    #[command(flatten)]
    generation: SessionArgs,
    /// Give only the snapshot's path, not the snapshot
    #[arg(long)]
    compact: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Bind the device, config, context and Flows, then launch the app or replay a base Flow
    #[command(
        after_help = "Example:\n  retap generation start --base-flow core/home --external-flow camera/photo-capture"
    )]
    Start {
        #[command(flatten)]
        selection: SelectionArgs,
        /// A Flow whose steps begin the Journey
        #[arg(long, value_name = "NAME")]
        base_flow: Option<FlowName>,
        /// An External Flow that bridges may use
        #[arg(long = "external-flow", value_name = "NAME", num_args = 1..)]
        external_flows: Vec<FlowName>,
        /// Go on although the context's evidence files were edited
        #[arg(long)]
        allow_evidence_drift: bool,
        #[command(flatten)]
        device: DeviceArgs,
    },
    /// Take the snapshot that the next proposal must be bound to
    #[command(after_help = "Example:\n  retap generation observe --session ID --json")]
    Observe(StepArgs),
    /// Check a proposed step, perform it, and add it to the Journey
    #[command(
        after_help = "Example:\n  retap generation step --session ID --input step.json --json"
    )]
    Step {
        #[command(flatten)]
        common: StepArgs,
        /// JSON with `version`, `proposal`, and `snapshotRef` or `snapshot`
        #[arg(long, value_name = "FILE")]
        input: PathBuf,
    },
    /// Approve or decline a risky step
    #[command(
        after_help = "Example:\n  retap generation confirm --session ID --challenge ID --decision approve"
    )]
    Confirm {
        #[command(flatten)]
        common: StepArgs,
        /// The challenge that `step` gave
        #[arg(long, value_name = "ID")]
        challenge: String,
        /// The person's answer; without it, the terminal is asked
        #[arg(long, value_parser = ["approve", "decline"])]
        decision: Option<String>,
    },
    /// Pick the next step yourself, from the screen's elements
    #[command(after_help = "Example:\n  retap generation manual --session ID --action click")]
    Manual {
        #[command(flatten)]
        common: StepArgs,
        /// What to do; the terminal is asked for the rest
        #[arg(long)]
        action: ManualAction,
    },
    /// Add a trip into another app, such as the camera, and back
    #[command(
        after_help = "Example:\n  retap generation bridge --session ID --scenario photoCapture \
                            --trigger-locator '{\"resourceId\":\"take_photo\"}' --flow camera/photo-capture"
    )]
    Bridge {
        #[command(flatten)]
        common: StepArgs,
        /// photoCapture, pickImage, pickFile or custom
        #[arg(long, value_parser = |name: &str| serde_json::from_value::<BridgeScenario>(name.into()))]
        scenario: BridgeScenario,
        /// The locator of the element that opens the other app
        #[arg(long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<LayoutLocator>(json))]
        trigger_locator: LayoutLocator,
        /// What the trip is for; `custom` needs it
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// How long to wait for the app to be back in front
        #[arg(long, value_name = "MS", default_value = "60000")]
        return_timeout_ms: NonZeroU64,
        /// How long to wait for the other app to open [default: 3000]
        #[arg(long, value_name = "MS")]
        escape_timeout_ms: Option<NonZeroU64>,
        /// The External Flow to perform there, bound at `start`; without one, a person must
        #[arg(long, value_name = "NAME")]
        flow: Option<String>,
    },
    /// Say where a generation stands
    #[command(after_help = "Example:\n  retap generation status --session ID --wait")]
    Status {
        #[command(flatten)]
        generation: SessionArgs,
        /// First wait for a finalization to end
        #[arg(long)]
        wait: bool,
        /// How long to wait
        #[arg(long, value_name = "MS", default_value = "900000")]
        timeout_ms: u64,
    },
    /// Forget a step or a replay that failed or was cut off, so that it can be tried again
    #[command(after_help = "Example:\n  retap generation recover --session ID --decision retry")]
    Recover {
        #[command(flatten)]
        generation: SessionArgs,
        /// Acknowledge that it may have acted on the app
        #[arg(long = "decision", value_name = "DECISION", value_parser = ["retry"])]
        _decision: String,
    },
    /// End a generation and seal its run
    #[command(after_help = "Example:\n  retap generation archive --session ID")]
    Archive(SessionArgs),
    /// List the project's generations, newest first
    #[command(after_help = "Example:\n  retap generation list --json")]
    List,
    /// Replay the steps from a cold launch and, if they pass, publish the Journey
    #[command(
        after_help = "Example:\n  retap generation finalize --session ID --output .taphound/journeys/search.json"
    )]
    Finalize {
        #[command(flatten)]
        generation: SessionArgs,
        /// The Journey's file; its .meta.json is written beside it
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
        /// The context's index [default: .taphound/context/project-context.json]
        #[arg(long, value_name = "FILE")]
        context: Option<PathBuf>,
        /// The Journey's name [default: the file's]
        #[arg(long)]
        name: Option<String>,
        /// Refuse unless this is the bound device
        #[arg(long, visible_alias = "serial", value_name = "SERIAL")]
        device: Option<String>,
        /// Go on although the context's evidence files were edited
        #[arg(long)]
        allow_evidence_drift: bool,
        /// Return once the replay has begun; follow it with `status --wait`
        #[arg(long)]
        detach: bool,
    },
}

/// The options that every verb takes.
struct GlobalOptions {
    config: Option<PathBuf>,
    secrets: Vec<(String, String)>,
}

impl GlobalOptions {
    fn session_request(self, args: SessionArgs) -> SessionRequest {
        SessionRequest {
            id: args.session,
            config: self.config,
            secrets: self.secrets,
            compact: false,
        }
    }

    fn step_request(self, args: StepArgs) -> SessionRequest {
        SessionRequest {
            compact: args.compact,
            ..self.session_request(args.generation)
        }
    }
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let mut secrets = secret_values(&self.secrets)?;
        if let Some(password) = self.password {
            secrets.push((PASSWORD.to_owned(), password));
        }
        let options = GlobalOptions {
            config: self.config,
            secrets,
        };
        let reply = self.verb.run(context, options).await?;
        output.show(&reply)
    }
}

impl Verb {
    async fn run(self, context: &Context, options: GlobalOptions) -> Result<Reply> {
        match self {
            Self::Start {
                selection,
                base_flow,
                external_flows,
                allow_evidence_drift,
                device,
            } => {
                let request = StartRequest {
                    context: selection.request(options.config),
                    base_flow,
                    external_flows,
                    allows_evidence_drift: allow_evidence_drift,
                    secrets: options.secrets,
                    launch: LaunchOptions {
                        device: device.device,
                        ui_backend: device.ui_backend,
                        ..LaunchOptions::default()
                    },
                };
                generation::start(context, request).await
            }
            Self::Observe(common) => {
                generation::observe(context, &options.step_request(common)).await
            }
            Self::Step { common, input } => {
                generation::step(context, &options.step_request(common), &input).await
            }
            Self::Confirm {
                common,
                challenge,
                decision,
            } => {
                let request = options.step_request(common);
                let decision = match decision.as_deref() {
                    Some("approve") => Decision::ApproveDelegated,
                    Some(_) => Decision::Decline,
                    None => prompts::decide(context, &request, &challenge).await?,
                };
                generation::confirm(context, &request, &challenge, decision).await
            }
            Self::Manual { common, action } => {
                prompts::manual(context, &options.step_request(common), action).await
            }
            Self::Bridge {
                common,
                scenario,
                trigger_locator,
                description,
                return_timeout_ms,
                escape_timeout_ms,
                flow,
            } => {
                let bridge = BridgeRequest {
                    scenario,
                    trigger_locator,
                    description,
                    return_timeout_ms,
                    escape_timeout_ms,
                    flow,
                };
                generation::bridge(context, &options.step_request(common), bridge).await
            }
            Self::Status {
                generation,
                wait,
                timeout_ms,
            } => {
                let timeout = if wait {
                    Some(Duration::from_millis(timeout_ms))
                } else {
                    None
                };
                generation::status(context, &options.session_request(generation), timeout).await
            }
            Self::Recover { generation, .. } => {
                generation::recover(context, &options.session_request(generation)).await
            }
            Self::Archive(generation) => {
                generation::archive(context, &options.session_request(generation)).await
            }
            Self::List => Ok(generation::list(context)),
            Self::Finalize {
                generation,
                output,
                context: index,
                name,
                device,
                allow_evidence_drift,
                detach,
            } => {
                let request = FinalizeRequest {
                    session: options.session_request(generation),
                    context: index,
                    output,
                    name,
                    device,
                    allows_evidence_drift: allow_evidence_drift,
                };
                if detach {
                    generation::finalize_detached(context, &request, job_command()?).await
                } else {
                    generation::finalize(context, &request).await
                }
            }
        }
    }
}

/// Builds the command for a detached job: this same command, with `--json` and without `--detach`.
fn job_command() -> Result<Command> {
    let program = env::current_exe().while_trying("find", "retap".as_ref())?;
    let arguments = env::args_os()
        .skip(1)
        .filter(|argument| argument != "--detach" && argument != "--json");
    let mut command = Command::new(program);
    command.arg("--json").args(arguments);
    Ok(command)
}
