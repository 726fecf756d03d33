//! `look`: its arguments, and how its result is shown.

use std::path::PathBuf;

use retap_engine::support::Context;
use retap_replay::inspect::look::{ElementView, RunLook, ScreenEntry, Source};
use retap_replay::request::{Look, LookResult};
use retap_replay::run::look::TargetLook;
use retap_store::Result;
use retap_store::text::counted;

use crate::args::shared::{LoginArgs, SurfaceArgs};
use crate::terminal::output::{Output, Present, Terminal, Tone};

/// How many controls the summary of a screen names.
const MAX_CONTROLS_SHOWN: usize = 15;

/// See what an app shows now, or what it showed during a run
#[derive(clap::Args)]
#[command(after_help = "Example:
  retap look http://127.0.0.1:8000 --tap \"Sign in\" --tree
  retap look latest --step 6
  retap look latest --frames")]
pub struct Args {
    /// A target, or a run: `latest`, a run id or a prefix of one, or a .retap file [default: the live session, else the project's app]
    #[arg(value_name = "TARGET|RUN")]
    subject: Option<String>,
    /// Show every element of the screen
    #[arg(long)]
    tree: bool,
    /// Where to write the PNG
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// First tap this id, label, text or X,Y point; may be repeated
    #[arg(long, value_name = "X", help_heading = "On a target")]
    tap: Vec<String>,
    /// Then wait until this text, label or id is on the screen
    #[arg(long, value_name = "TEXT", help_heading = "On a target")]
    wait_for: Option<String>,
    /// The screen that a step ended on, by the number that results and reports show
    #[arg(long, value_name = "N", help_heading = "On a run")]
    step: Option<usize>,
    /// The frame of a screen, by its number or name, or at a time
    #[arg(long, value_name = "N|NAME|12.5s", help_heading = "On a run")]
    at: Option<String>,
    /// Take the screen's exact screenshot in place of the video's frame
    #[arg(long, help_heading = "On a run")]
    lossless: bool,
    /// Write labelled contact sheets of the frames that changed
    #[arg(long, help_heading = "On a run")]
    frames: bool,
    #[command(flatten)]
    login: LoginArgs,
    #[command(flatten)]
    surface: SurfaceArgs,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        output.show(&self.request().run(context, None).await?)
    }

    pub fn request(self) -> Look {
        Look {
            target: self.subject,
            run: None,
            tree: self.tree,
            out: self.out,
            taps: self.tap,
            wait_for: self.wait_for,
            at: self.at,
            step: self.step,
            lossless: self.lossless,
            frames: self.frames,
            login: self.login.login(),
            launch: self.surface.launch_options(),
        }
    }
}

impl Present for LookResult {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::Now { tree, look } => present_screen(out, look, *tree),
            Self::Recorded(look) => look.present(out),
        }
    }

    fn exit_code(&self) -> u8 {
        match self {
            Self::Now { look, .. } => u8::from(look.failure.is_some()),
            Self::Recorded(look) => look.exit_code(),
        }
    }
}

fn present_screen(out: &mut Terminal, look: &TargetLook, whole_tree: bool) {
    out.styled(Tone::Strong, &look.screen)
        .plain("  ")
        .styled(Tone::Faint, &look.location)
        .end();
    if whole_tree {
        present_tree(out, &look.elements);
    } else {
        present_controls(out, &look.elements);
    }
    for finding in &look.findings {
        out.styled(Tone::Warning, format_args!("{}: ", finding.kind))
            .line(&finding.title);
    }
    if !look.still_changing.is_empty() {
        out.styled(Tone::Warning, "still changing: ")
            .line(look.still_changing.join(", "));
    }
    if let Some(failure) = &look.failure {
        out.styled(Tone::Bad, format_args!("{}: ", failure.code))
            .lines(&failure.message);
    }
    if let Some(path) = &look.screenshot {
        out.styled(Tone::Faint, "screenshot: ").line(path.display());
    }
}

/// Lists the controls, starting with those in view.
fn present_controls(out: &mut Terminal, elements: &[ElementView]) {
    let mut controls: Vec<_> = elements
        .iter()
        .filter(|element| element.clickable || element.editable)
        .collect();
    controls.sort_by_key(|control| !control.hittable);
    for control in controls.iter().take(MAX_CONTROLS_SHOWN) {
        out.plain("  ").line(&control.line);
    }
    let controls = counted(controls.len(), "control");
    let elements = counted(elements.len(), "element");
    let summary = format!("{controls} among {elements}; --tree shows them all");
    out.styled(Tone::Faint, summary).end();
}

fn present_tree(out: &mut Terminal, elements: &[ElementView]) {
    for element in elements {
        out.plain("  ".repeat(element.depth + 1))
            .plain(&element.line);
        if !element.id.is_empty() {
            out.styled(Tone::Faint, format_args!(" #{}", element.id));
        }
        let is_control = element.clickable || element.editable;
        if is_control && !element.hittable {
            out.styled(Tone::Faint, " (covered or out of view)");
        }
        out.end();
    }
}

impl Present for RunLook {
    fn present(&self, out: &mut Terminal) {
        let (tone, ending) = super::runs::ending(self.outcome);
        out.styled(Tone::Strong, format_args!("run {}", self.run_id))
            .plain("  ")
            .styled(tone, ending);
        let screens = counted(self.screens.len(), "screen");
        let seconds = self.duration_ms as f64 / 1000.0;
        let summary = format!("  {screens} in {seconds:.1}s  {}", self.provenance.target);
        out.styled(Tone::Faint, summary).end();

        let has_several_actors = self
            .screens
            .windows(2)
            .any(|pair| pair[0].actor != pair[1].actor);
        for screen in &self.screens {
            let is_listed = match self.screen {
                Some(chosen) => screen.index == chosen,
                None => self.sheets.is_none(),
            };
            if is_listed {
                present_screen_entry(out, screen, has_several_actors);
            }
        }
        present_tree(out, self.elements.as_deref().unwrap_or_default());
        if let Some(notice) = &self.video_notice {
            out.styled(Tone::Warning, notice)
                .line("; pictures come from the screenshots");
        }
        if let Some(path) = &self.screenshot {
            let kind = if self.source == Some(Source::Video) {
                "frame: "
            } else {
                "screenshot: "
            };
            out.styled(Tone::Faint, kind).line(path.display());
        }
        for path in self.sheets.iter().flatten() {
            out.styled(Tone::Faint, "sheet: ").line(path.display());
        }
    }
}

fn present_screen_entry(out: &mut Terminal, screen: &ScreenEntry, show_actor: bool) {
    let seconds = screen.at_ms as f64 / 1000.0;
    out.plain(format_args!("{:>4}", screen.index));
    out.styled(Tone::Faint, format_args!(" {seconds:>8.3}s  "));
    if show_actor {
        out.plain(format_args!("{}: ", screen.actor));
    }
    out.plain(&screen.name);
    if let Some(action) = &screen.action {
        let cause = match screen.step_number {
            Some(number) => format!("  after step {number}: {action}"),
            None => format!("  after {action}"),
        };
        out.styled(Tone::Faint, cause);
    }
    if !screen.stable {
        out.styled(Tone::Warning, "  still changing");
    }
    out.end();
}
