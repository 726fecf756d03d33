//! `ci` and its subcommands: their arguments, and the requests that they make.

mod present;

use std::path::PathBuf;

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use retap_engine::explore;
use retap_engine::support::Context;
use retap_replay::gate::{
    self, AppUnderTest, BaselineRequest, Changes, FailOn, GateRequest, InstallRequest,
    MergeRequest, Outputs, SuiteGlobs,
};
use retap_replay::request::{Budget, GatedApp, Variables};
use retap_replay::run::chaos;
use retap_store::{Platform, Result};

use super::run::{ScheduleArgs, VariableArgs};
use crate::args::app::platform_parser;
use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::Output;

/// Gate a release: run the suites, explore, and answer pass (0), fail (1) or inconclusive (3)
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  retap ci --url http://127.0.0.1:8000 --junit junit.xml --evidence-dir evidence"
)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    app_under_test: AppUnderTestArgs,
    #[command(flatten)]
    suites: SuiteArgs,
    #[command(flatten)]
    changes: ChangeArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
    #[command(flatten)]
    schedule: ScheduleArgs,
    #[command(flatten)]
    variables: VariableArgs,
}

#[derive(Subcommand)]
enum Verb {
    /// Run the suites, explore the app, and save their findings as known
    #[command(after_help = "Example:\n  retap ci baseline --url http://127.0.0.1:8000")]
    Baseline(Box<BaselineArgs>),
    /// Judge the bundles of a gate's shards as one
    #[command(after_help = "Example:\n  retap ci merge evidence-1 evidence-2 --junit junit.xml")]
    Merge(MergeArgs),
    /// Write a GitHub workflow that runs the gate
    #[command(
        after_help = "Example:\n  retap ci install --action-ref OWNER/retap@COMMIT --shards 4"
    )]
    Install(InstallArgs),
}

#[derive(clap::Args)]
struct BaselineArgs {
    /// Take the findings from the JSON of `ci` or `explore`, or from a RUN, and explore nothing
    #[arg(long, value_name = "FILE|RUN")]
    from: Option<String>,
    /// Where to write it [default: .retap/baselines/PLATFORM/KEY.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Overwrite the baseline that is there
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    app_under_test: AppUnderTestArgs,
    #[command(flatten)]
    suites: SuiteArgs,
    #[command(flatten)]
    variables: VariableArgs,
}

#[derive(clap::Args)]
struct MergeArgs {
    /// The shards' evidence folders, their bundles, or their JSON reports
    #[arg(required = true, value_name = "PATH")]
    sources: Vec<PathBuf>,
    #[command(flatten)]
    verdict: VerdictArgs,
}

#[derive(clap::Args)]
struct InstallArgs {
    /// Where to write it [default: .github/workflows/retap.yml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Where retap's Action is [default: the repository variables RETAP_REPOSITORY and RETAP_REF]
    #[arg(long, value_name = "OWNER/REPO@REF")]
    action_ref: Option<String>,
    /// The branch whose pushes are gated too [default: main]
    #[arg(long, value_name = "BRANCH")]
    default_branch: Option<String>,
    /// Where the app will be [default: retap starts the project's app]
    #[arg(long)]
    url: Option<String>,
    /// The app's platform
    #[arg(long, value_parser = platform_parser())]
    platform: Option<Platform>,
    /// Spread the suites over this many jobs, and merge their verdicts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    shards: u8,
    /// Print the workflow and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Overwrite the workflow that is there
    #[arg(long)]
    replace: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The app")]
struct AppUnderTestArgs {
    /// The web app's URL [default: retap starts the project's app]
    #[arg(long, conflicts_with_all = ["app", "apk", "bundle_id", "app_id"])]
    url: Option<String>,
    /// Which of the project's web apps
    #[arg(long, value_name = "APP")]
    web_target: Option<String>,
    /// An iOS app to install
    #[arg(long, value_name = "PATH.app")]
    app: Option<String>,
    /// The name that the target's baseline is filed under [default: its host or app id; `default` on localhost]
    #[arg(long, value_name = "KEY")]
    target_key: Option<String>,
    /// Let the exploration submit forms and save on hosts other than this machine
    #[arg(long)]
    allow_writes: bool,
    /// How many actions the exploration may take; 0 runs the suites alone
    #[arg(long, value_name = "N", default_value_t = Budget::BRIEF_ACTIONS)]
    actions: usize,
    /// How long the exploration may take
    #[arg(long, value_name = "SECONDS", default_value_t = explore::DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    /// Orders the exploration's moves of equal promise [default: the baseline's seed, or 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Explore last what the baseline and the project's last ten explorations tried; old faults may then show as new
    #[arg(long)]
    prefer_untried: bool,
    /// Also replay the runs of the suites with faults, as `retap chaos` does
    #[arg(long)]
    chaos: bool,
    /// How long to try those faults
    #[arg(
        long,
        value_name = "SECONDS",
        requires = "chaos",
        default_value_t = chaos::DEFAULT_TIMEOUT.as_secs(),
        value_parser = clap::value_parser!(u64).range(1..)
    )]
    chaos_timeout: u64,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Suites")]
struct SuiteArgs {
    /// The Flows to run: files, folders or globs; '' for none [default: .retap/flows]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    flows: Vec<String>,
    /// The Scenarios to run: files, folders or globs; '' for none [default: .retap/scenarios]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    scenarios: Vec<String>,
    /// The contracts to run: files, folders or globs; '' for none [default: .retap/contracts]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    contracts: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pull requests")]
struct ChangeArgs {
    /// Leave out the contracts that nothing changed since this commit affects
    #[arg(long, value_name = "REV")]
    pr_base: Option<String>,
    /// The pull request's last commit [default: HEAD]
    #[arg(long, value_name = "REV", requires = "pr_base")]
    pr_head: Option<String>,
    /// In place of --pr-base: the changed files, a path a line
    #[arg(long, value_name = "FILE")]
    changed_files_file: Option<PathBuf>,
    /// Write which scripts were selected, as JSON
    #[arg(long, value_name = "FILE")]
    pr_plan_out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verdict")]
struct VerdictArgs {
    /// Known findings [default: the target's file in .retap/baselines, or .retap/baseline.json]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Which findings fail the gate [default: new with a baseline; else medium on the web, and gate elsewhere]
    #[arg(long, value_name = "POLICY", value_parser = fail_on_parser())]
    fail_on: Option<FailOn>,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    /// Write the report as Markdown, which is also appended to $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    md_out: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Put here the bundles of what failed, or with --shard all that `ci merge` needs
    #[arg(long, value_name = "DIR")]
    evidence_dir: Option<PathBuf>,
    /// Leave request and response bodies out of those bundles, which then cannot be replayed offline
    #[arg(long)]
    no_network: bool,
}

fn fail_on_parser() -> impl TypedValueParser<Value = FailOn> {
    PossibleValuesParser::new(FailOn::NAMES).try_map(|name| name.parse::<FailOn>())
}

impl AppUnderTestArgs {
    fn implied_platform(&self) -> Option<Platform> {
        if self.url.is_some() || self.web_target.is_some() {
            Some(Platform::Web)
        } else if self.app.is_some() {
            Some(Platform::Ios)
        } else {
            None
        }
    }

    fn resolve(self, context: &Context, variables: Variables) -> Result<AppUnderTest> {
        let mut launch = self.surface.launch_options();
        launch.allow_writes = self.allow_writes;
        launch.selection.platform = launch.selection.platform.or(self.implied_platform());
        if self.web_target.is_some() {
            launch.selection.target = self.web_target;
        }
        let app = GatedApp {
            target: self.url.or(self.app),
            target_key: self.target_key,
            seed: self.seed,
            prefers_untried: self.prefer_untried,
            budget: Budget {
                actions: Some(self.actions),
                timeout_seconds: Some(self.timeout),
            },
            chaos_seconds: self.chaos.then_some(self.chaos_timeout),
            login: self.login.login(),
            variables,
            launch,
        };
        app.subject(context)
    }
}

impl SuiteArgs {
    fn globs(self) -> SuiteGlobs {
        SuiteGlobs {
            flows: self.flows,
            scenarios: self.scenarios,
            contracts: self.contracts,
        }
    }
}

impl VerdictArgs {
    fn outputs(&self) -> Outputs {
        Outputs {
            json: self.json_out.clone(),
            markdown: self.md_out.clone(),
            junit: self.junit.clone(),
            evidence: self.evidence_dir.clone(),
            no_network: self.no_network,
        }
    }
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        match self.verb {
            None => {
                let request = self.request(context)?;
                output.show(&gate::run(context, request).await?)
            }
            Some(Verb::Baseline(args)) => {
                let request = args.request(context)?;
                output.show(&gate::write_baseline(context, request).await?)
            }
            Some(Verb::Merge(args)) => output.show(&gate::merge(context, args.request())?),
            Some(Verb::Install(args)) => output.show(&gate::install(context, args.request())?),
        }
    }

    fn request(self, context: &Context) -> Result<GateRequest> {
        let variables = self.variables.variables();
        Ok(GateRequest {
            subject: self.app_under_test.resolve(context, variables)?,
            suites: self.suites.globs(),
            changes: Changes {
                base: self.changes.pr_base,
                head: self.changes.pr_head,
                file: self.changes.changed_files_file,
                plan_out: self.changes.pr_plan_out,
            },
            schedule: self.schedule.schedule(),
            shard: self.schedule.shard,
            outputs: self.verdict.outputs(),
            baseline: self.verdict.baseline,
            fail_on: self.verdict.fail_on,
        })
    }
}

impl BaselineArgs {
    fn request(self, context: &Context) -> Result<BaselineRequest> {
        let variables = self.variables.variables();
        Ok(BaselineRequest {
            subject: self.app_under_test.resolve(context, variables)?,
            suites: self.suites.globs(),
            from: self.from,
            out: self.out,
            replace: self.replace,
        })
    }
}

impl MergeArgs {
    fn request(self) -> MergeRequest {
        MergeRequest {
            sources: self.sources,
            outputs: self.verdict.outputs(),
            baseline: self.verdict.baseline,
            fail_on: self.verdict.fail_on,
        }
    }
}

impl InstallArgs {
    fn request(self) -> InstallRequest {
        InstallRequest {
            out: self.out,
            action_ref: self.action_ref,
            default_branch: self.default_branch,
            url: self.url,
            platform: self.platform,
            shards: self.shards.into(),
            dry_run: self.dry_run,
            replace: self.replace,
        }
    }
}
