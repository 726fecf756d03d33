//! `feedback`: its arguments, and how its result is shown.

use std::path::PathBuf;

use clap::ValueEnum;
use retap_engine::support::Context;
use retap_replay::feedback::{self, Feedback, Kind, Request};
use retap_store::{Result, files};

use crate::terminal::output::{Output, Present, Terminal, Tone};

/// Draft a report about retap itself, with versions and without secrets
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  retap feedback \"A tap misses inside a canvas\" --body \"Steps: ...\" --run latest"
)]
pub struct Args {
    /// A one-line summary
    title: String,
    /// What you did, what you expected and what happened
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,
    /// The kind of report
    #[arg(long = "type", value_name = "TYPE", default_value = "bug")]
    kind: Type,
    /// Add this run's platform, build and failure codes, but nothing from the app
    #[arg(long, visible_alias = "capture", value_name = "RUN")]
    run: Option<String>,
    /// Where --submit posts [default: $RETAP_FEEDBACK_REPO]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Post it as an issue through `gh`; otherwise nothing leaves this machine
    #[arg(long)]
    submit: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Type {
    Bug,
    Idea,
    Question,
}

impl Args {
    pub async fn run(self, context: &Context, output: Output) -> Result<u8> {
        let body = match &self.body_file {
            Some(file) => files::read_text(file, feedback::MAX_BODY as u64)?,
            None => self.body.unwrap_or_default(),
        };
        let kind = match self.kind {
            Type::Bug => Kind::Bug,
            Type::Idea => Kind::Idea,
            Type::Question => Kind::Question,
        };
        let request = Request {
            title: self.title,
            body,
            kind,
            run: self.run,
            repository: self.repo,
            submit: self.submit,
        };
        output.show(&feedback::feedback(context, request).await?)
    }
}

impl Present for Feedback {
    fn present(&self, out: &mut Terminal) {
        out.styled(Tone::Strong, &self.title).end().end();
        for line in self.body.lines() {
            out.line(line);
        }
        out.end();
        if let Some(url) = &self.url {
            out.styled(Tone::Good, "posted: ").line(url);
            return;
        }
        let repository = self
            .repository
            .as_deref()
            .unwrap_or("the repository that RETAP_FEEDBACK_REPO names");
        out.line(format_args!(
            "Nothing was sent. Read it over; --submit posts it to {repository}."
        ));
        out.styled(Tone::Faint, format_args!("draft: {}", self.draft.display()))
            .end();
    }
}
