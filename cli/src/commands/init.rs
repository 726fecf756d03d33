//! `init`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::explore;
use retap_engine::explore::init::Initialised;
use retap_engine::support::Context;
use retap_replay::request::{Budget, Init};
use retap_store::{Catalogue, Project, Result};

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::commands::skills::{self, Agent};
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Find the apps in a repository, choose the default, and write .retap/; or install skills for coding agents
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap init\n  retap init --target apps/shop --explore\n  retap init --agent claude"
)]
pub struct Args {
    /// The repository [default: the project]
    dir: Option<PathBuf>,
    /// Where the web app already runs, so that retap does not start it
    #[arg(long)]
    url: Option<String>,
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Then explore the app; with several, ask again which
    #[arg(long)]
    explore: bool,
    /// How many actions the exploration takes at most
    #[arg(long, value_name = "N", default_value_t = Budget::BRIEF_ACTIONS)]
    actions: usize,
    /// How long it goes on at most
    #[arg(long, value_name = "SECONDS", default_value_t = explore::DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    /// Only install retap's skills, for these coding agents; with none named, ask which
    #[arg(long, value_name = "AGENTS", value_delimiter = ',', num_args = 0..=1, conflicts_with_all = ["explore", "url"])]
    agent: Option<Vec<Agent>>,
    /// Install the skills in your home folder rather than in the project
    #[arg(long, conflicts_with_all = ["explore", "url", "dir"])]
    global: bool,
    /// Tapp's flag; retap always looks for apps afresh
    #[arg(long, hide = true)]
    refresh: bool,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let mut context = context.clone();
        if let Some(dir) = &self.dir {
            context.catalogue = Catalogue::of(Project::find(Some(dir))?)?;
        }
        if self.agent.is_some() || self.global {
            let agents = self.agent.unwrap_or_default();
            let installed = skills::install(context.project(), agents, self.global, self.dry_run)?;
            return output.show(&installed);
        }
        let request = Init {
            url: self.url,
            dry_run: self.dry_run,
            explore: self.explore,
            budget: Budget {
                actions: Some(self.actions),
                timeout_seconds: Some(self.timeout),
            },
            login: self.login.login(),
            launch: self.surface.launch_options(),
        };
        output.show(&request.run(&context).await?)
    }
}

impl Present for Initialised {
    fn present(&self, out: &mut Terminal) {
        for app in &self.targets {
            out.plain(format_args!("{:<9}", app.platform))
                .styled(Tone::Strong, &app.name);
            out.styled(Tone::Faint, format_args!("  {}", app.source_path));
            if *app == self.default_target {
                out.styled(Tone::Good, "  default");
            }
            out.end();
        }
        let verb = if self.dry_run {
            "would write "
        } else {
            "wrote "
        };
        for path in &self.written {
            out.styled(Tone::Faint, verb).line(path.display());
        }
        if let Some(exploration) = &self.exploration {
            out.end();
            exploration.present(out);
        }
    }
}
