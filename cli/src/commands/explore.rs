//! `explore`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::explore::goal::{GoalResult, ReachedBy};
use retap_engine::explore::{self, Exploration, Job};
use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_replay::request::{BaselineSource, Budget, Explore, Explored};
use retap_store::{Authority, Finding, Hazard, Result, Severity};

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};
use crate::terminal::source;

const MAX_SOURCE_MATCHES_SHOWN: usize = 3;
const MAX_SKIPPED_SHOWN: usize = 8;
const MAX_HELD_BACK_SHOWN: usize = 8;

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
    /// How many browser contexts explore at once; with more than one, the steps differ from run to run [default: 1]
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    /// Leave for last what the baseline and the project's last ten explorations tried
    #[arg(long)]
    prefer_untried: bool,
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
            jobs: self.jobs,
            prefers_untried: self.prefer_untried,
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
            Self::Towards(goal_result) => goal_result.present(out),
        }
    }

    fn exit_code(&self) -> u8 {
        match self {
            Self::Freely(exploration) => exploration.exit_code(),
            Self::Towards(goal_result) => goal_result.exit_code(),
        }
    }
}

impl Present for GoalResult {
    fn present(&self, out: &mut Terminal) {
        let tone = if self.pursuit.reached {
            Tone::Good
        } else {
            Tone::Warning
        };
        out.styled(tone, &self.headline).end();
        if self.pursuit.way == ReachedBy::ObservedRoute {
            for step in &self.pursuit.route {
                out.line(format_args!("  {step}"));
            }
        }
        for found in self
            .pursuit
            .source_matches
            .iter()
            .take(MAX_SOURCE_MATCHES_SHOWN)
        {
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
        let tone = if self.inconclusive {
            Tone::Warning
        } else {
            Tone::Strong
        };
        out.styled(tone, &self.headline).end();
        if let Some(remedy) = &self.remedy {
            out.line(format_args!("To see more, {remedy}."));
        }
        for finding in &self.findings {
            out.end();
            present_finding(out, finding, is_new(self, finding));
        }
        present_baseline_comparison(out, self);
        present_skipped(out, self);
        present_held_back(out, self);
        out.end().styled(Tone::Strong, "Not checked:").end();
        for gap in &self.not_checked {
            out.line(format_args!("  {gap}"));
        }
        if let Some(notice) = &self.video_notice {
            out.end().styled(Tone::Warning, "warning: ").line(notice);
        }
        if !self.jobs.is_empty() {
            present_jobs(out, &self.jobs);
            return;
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

fn present_jobs(out: &mut Terminal, jobs: &[Job]) {
    out.end();
    for job in jobs {
        let findings = match job.findings.as_slice() {
            [] => String::new(),
            ids => format!(", with {}", ids.join(" ")),
        };
        out.styled(Tone::Faint, format_args!("Run {}{findings}", job.run_id))
            .end();
    }
    out.styled(
        Tone::Faint,
        "  retap report RUN    shows the evidence of one",
    )
    .end();
}

fn is_new(exploration: &Exploration, finding: &Finding) -> bool {
    let Some(regression) = &exploration.regression else {
        return false;
    };
    regression.new.iter().any(|new| new.id == finding.id)
}

fn present_baseline_comparison(out: &mut Terminal, exploration: &Exploration) {
    let Some(regression) = &exploration.regression else {
        return;
    };
    let counts = regression.counts;
    let summary = format!(
        "{} new, {} persisting, {} resolved, {} not rechecked",
        counts.new, counts.persisting, counts.resolved, counts.not_rechecked
    );
    out.end();
    out.styled(Tone::Strong, "Against the baseline: ")
        .line(summary);
    for finding in &regression.resolved {
        out.styled(Tone::Good, "  resolved  ").line(&finding.title);
    }
    for finding in &regression.not_rechecked {
        out.styled(Tone::Warning, "  not rechecked  ")
            .line(&finding.title);
    }
}

fn present_skipped(out: &mut Terminal, exploration: &Exploration) {
    let mut names: Vec<&str> = exploration
        .skipped
        .iter()
        .filter(|skipped| skipped.hazard != Hazard::LeavesApp)
        .map(|skipped| skipped.control.as_str())
        .collect();
    if names.is_empty() {
        return;
    }
    let more = names.len().saturating_sub(MAX_SKIPPED_SHOWN);
    names.truncate(MAX_SKIPPED_SHOWN);
    out.end();
    out.styled(Tone::Strong, "Skipped: ")
        .plain(names.join(", "));
    if more > 0 {
        out.plain(format_args!(" and {more} more, which --json lists"));
    }
    out.end();
}

fn present_held_back(out: &mut Terminal, exploration: &Exploration) {
    let requests = &exploration.held_back;
    if requests.is_empty() {
        return;
    }
    out.end().styled(Tone::Strong, "Held back:").end();
    for request in requests.iter().take(MAX_HELD_BACK_SHOWN) {
        out.line(format_args!("  {} {}", request.method, request.url));
    }
    let more = requests.len().saturating_sub(MAX_HELD_BACK_SHOWN);
    if more > 0 {
        out.line(format_args!("  and {more} more, which --json lists"));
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
    out.end();
    let mut details = format!("{:9}{} · {}", "", finding.id, finding.kind);
    if let Some(place) = finding.url.as_ref().or(finding.screen.as_ref()) {
        details.push_str(&format!(" · {place}"));
    }
    out.styled(Tone::Faint, details).end();
    if let Some(location) = &finding.source {
        source::present(out, &" ".repeat(9), location);
    }
}
