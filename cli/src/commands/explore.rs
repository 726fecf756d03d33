use std::path::PathBuf;

use retap_engine::explore::goal::{GoalResult, Way};
use retap_engine::explore::{self, Exploration};
use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_replay::request::{BaselineSource, Budget, Explore, Explored};
use retap_store::{Authority, Finding, Hazard, Result, Severity};

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};

const MAX_SOURCE_SHOWN: usize = 3;
const MAX_SKIPPED_SHOWN: usize = 8;

/// Drive an app, record everything, and report what is wrong with it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap explore http://127.0.0.1:8000 --email qa@example.test --password secret\n  \
    retap explore --read-only https://staging.example.test --pages 20"
)]
pub struct Args {
    /// The app [default: the project's]; with --read-only, one or more URLs
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// The app, as Tapp's users give it
    #[arg(long, hide = true)]
    url: Option<String>,
    /// How many actions to take at most
    #[arg(long, value_name = "N", default_value_t = explore::DEFAULT_ACTIONS)]
    actions: usize,
    /// How long to go on at most
    #[arg(long, value_name = "SECONDS", default_value_t = explore::DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    /// Orders moves of equal promise; the same seed on the same app gives the same run
    #[arg(long, value_name = "N", default_value_t = explore::DEFAULT_SEED)]
    seed: u64,
    /// An earlier result, against which findings are new, persisting or resolved
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Also delete, pay, message people, change passwords and sign out
    #[arg(long)]
    allow_destructive: bool,
    /// Also submit forms and save on hosts other than this machine
    #[arg(long)]
    allow_writes: bool,
    /// Also write the JSON result to this file
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    /// Go to the screen with this name, by a known route or by exploring, and take a screenshot
    #[arg(long, value_name = "TEXT", help_heading = "Going to one screen")]
    goal: Option<String>,
    /// The ui-map.json to take routes from [default: the project's]
    #[arg(long, value_name = "FILE", help_heading = "Going to one screen")]
    map: Option<PathBuf>,
    /// Where to write the screenshot
    #[arg(long, value_name = "FILE", help_heading = "Going to one screen")]
    out: Option<PathBuf>,
    /// Only open pages: never click, type, hover or submit. Exits 1 on any finding
    #[arg(long, help_heading = "Read-only pass")]
    read_only: bool,
    /// A file with one URL on each line
    #[arg(long, value_name = "FILE", help_heading = "Read-only pass")]
    urls: Option<PathBuf>,
    /// How many pages to open from each URL [default: 1]
    #[arg(long, value_name = "N", help_heading = "Read-only pass")]
    pages: Option<usize>,
    /// The pause between pages [default: 1000, or 0 on this machine]
    #[arg(long, value_name = "MS", help_heading = "Read-only pass")]
    delay: Option<u64>,
    /// How many links to check on each page [default: 100]
    #[arg(long, value_name = "N", help_heading = "Read-only pass")]
    links: Option<usize>,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let request = Explore {
            targets: self.targets.into_iter().chain(self.url).collect(),
            budget: Budget {
                actions: Some(self.actions),
                timeout_seconds: Some(self.timeout),
            },
            seed: Some(self.seed),
            baseline: self.baseline.map(BaselineSource::File),
            allow_destructive: self.allow_destructive,
            json_out: self.json_out,
            goal: self.goal,
            map: self.map,
            screenshot: self.out,
            read_only: self.read_only,
            url_list: self.urls,
            pages: self.pages,
            delay_ms: self.delay,
            links: self.links,
            login: self.login.login(),
            launch: LaunchOptions {
                allow_writes: self.allow_writes,
                ..self.surface.launch_options()
            },
        };
        output.show(&request.run(context).await?)
    }
}

impl Present for Explored {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Freely(exploration) => exploration.present(out),
            Self::Towards(sought) => sought.present(out),
        }
    }

    fn exit_code(&self) -> u8 {
        match self {
            Self::Freely(exploration) => exploration.exit_code(),
            Self::Towards(sought) => sought.exit_code(),
        }
    }
}

impl Present for GoalResult {
    fn present(&self, out: &mut Terminal) {
        out.styled(
            if self.pursuit.reached {
                Tone::Good
            } else {
                Tone::Warning
            },
            &self.headline,
        )
        .end();
        if self.pursuit.way == Way::ObservedRoute {
            self.pursuit
                .route
                .iter()
                .for_each(|step| _ = out.line(format_args!("  {step}")));
        }
        for found in self.pursuit.source_matches.iter().take(MAX_SOURCE_SHOWN) {
            out.styled(
                Tone::Strong,
                format_args!("{}:{}", found.path.display(), found.line),
            );
            out.line(format_args!("  {}", found.snippet));
        }
        if let Some(screenshot) = &self.screenshot {
            out.line(format_args!("Screenshot: {}", screenshot.display()));
        }
        out.styled(Tone::Faint, format_args!("Run {}", self.run_id))
            .end();
    }

    fn exit_code(&self) -> u8 {
        u8::from(!self.pursuit.reached)
    }
}

impl Present for Exploration {
    fn present(&self, out: &mut Terminal) {
        out.styled(
            if self.inconclusive {
                Tone::Warning
            } else {
                Tone::Strong
            },
            &self.headline,
        )
        .end();
        if let Some(remedy) = &self.remedy {
            out.line(format_args!("To see more, {remedy}."));
        }
        for finding in &self.findings {
            let is_new = self
                .regression
                .as_ref()
                .is_some_and(|it| it.new.iter().any(|new| new.id == finding.id));
            present_finding(out.end(), finding, is_new);
        }
        if let Some(regression) = &self.regression {
            let counts = regression.counts;
            let summary = format!(
                "{} new, {} persisting, {} resolved, {} not rechecked",
                counts.new, counts.persisting, counts.resolved, counts.not_rechecked
            );
            out.end()
                .styled(Tone::Strong, "Against the baseline: ")
                .line(summary);
            for finding in &regression.resolved {
                out.styled(Tone::Good, "  resolved  ").line(&finding.title);
            }
            for finding in &regression.not_rechecked {
                out.styled(Tone::Warning, "  not rechecked  ")
                    .line(&finding.title);
            }
        }
        let skipped: Vec<_> = self
            .skipped
            .iter()
            .filter(|avoided| avoided.hazard != Hazard::LeavesApp)
            .collect();
        if !skipped.is_empty() {
            let names: Vec<_> = skipped
                .iter()
                .take(MAX_SKIPPED_SHOWN)
                .map(|it| it.control.as_str())
                .collect();
            out.end()
                .styled(Tone::Strong, "Skipped: ")
                .plain(names.join(", "));
            if skipped.len() > names.len() {
                out.plain(format_args!(
                    " and {} more, which --json lists",
                    skipped.len() - names.len()
                ));
            }
            out.end();
        }
        if !self.held_back.is_empty() {
            out.end().styled(Tone::Strong, "Held back:").end();
            for held in self.held_back.iter().take(MAX_SKIPPED_SHOWN) {
                out.line(format_args!("  {} {}", held.method, held.url));
            }
            if self.held_back.len() > MAX_SKIPPED_SHOWN {
                let more = self.held_back.len() - MAX_SKIPPED_SHOWN;
                out.line(format_args!("  and {more} more, which --json lists"));
            }
        }
        out.end().styled(Tone::Strong, "Not checked:").end();
        self.not_checked
            .iter()
            .for_each(|gap| _ = out.line(format_args!("  {gap}")));
        if let Some(notice) = &self.video_notice {
            out.end().styled(Tone::Warning, "warning: ").line(notice);
        }
        out.end()
            .styled(Tone::Faint, format_args!("Run {}", self.run_id))
            .end();
        out.styled(Tone::Faint, "  retap report latest    shows the evidence")
            .end();
        if let Some(first) = self.findings.first() {
            let command = format!(
                "  retap shrink latest --finding {} --out bug.yml    makes a Flow of one",
                first.id
            );
            out.styled(Tone::Faint, command).end();
        }
    }

    fn exit_code(&self) -> u8 {
        u8::from(self.read_only && !self.findings.is_empty())
    }
}

fn present_finding(out: &mut Terminal, finding: &Finding, is_new: bool) {
    let tone = if finding.severity >= Severity::High {
        Tone::Bad
    } else {
        Tone::Warning
    };
    out.styled(tone, format_args!("{:<9}", finding.severity))
        .plain(&finding.title);
    if finding.authority != Authority::Deterministic {
        out.styled(Tone::Faint, " (advisory)");
    }
    if is_new {
        out.styled(Tone::Bad, " (new)");
    }
    let place = finding
        .url
        .as_ref()
        .or(finding.screen.as_ref())
        .map(|place| format!(" · {place}"))
        .unwrap_or_default();
    out.end()
        .styled(
            Tone::Faint,
            format_args!("{:9}{} · {}{place}", "", finding.id, finding.kind),
        )
        .end();
}
