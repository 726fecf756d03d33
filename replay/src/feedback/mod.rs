//! Drafts a report about retap itself, and posts it only when asked to.
//!
//! The user's text passes through `redact` before it is saved or sent.

mod redact;

use std::env::{self, consts};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use retap_engine::support::Context;
use retap_store::text::counted;
use retap_store::{Error, FailureCode, Result, Run, StepStatus, files, step_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::time::timeout;

use self::redact::redacted;

/// GitHub's own limits, with room for what retap adds.
const MAX_TITLE: usize = 256;
pub const MAX_BODY: usize = 60_000;
const MAX_FAILURES: usize = 10;
const POST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Bug,
    Idea,
    Question,
}

pub struct Request {
    pub title: String,
    pub body: String,
    pub kind: Kind,
    /// A run to summarise by its platform, build, ending and failure codes, with nothing from the
    /// app.
    pub run: Option<String>,
    /// The repository, as `OWNER/NAME`. `None` means `$RETAP_FEEDBACK_REPO`.
    pub repository: Option<String>,
    pub submit: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Feedback {
    pub submitted: bool,
    pub title: String,
    pub body: String,
    pub draft: PathBuf,
    pub repository: Option<String>,
    /// The issue, once it is posted.
    pub url: Option<String>,
}

/// Saves a redacted draft, and posts it as a GitHub issue if `submit` is set.
pub async fn feedback(context: &Context, request: Request) -> Result<Feedback> {
    let Request {
        title,
        body,
        kind,
        run,
        repository,
        submit,
    } = request;
    let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
    if title.is_empty() || title.chars().count() > MAX_TITLE || body.len() > MAX_BODY {
        let limits = format!(
            "feedback needs a title of 1 to {MAX_TITLE} characters and a body of at most {MAX_BODY} bytes"
        );
        return Err(Error::input(FailureCode::FeedbackInvalid, limits)
            .hint("say in one line what happened"));
    }
    let repository = repository
        .or_else(|| env::var("RETAP_FEEDBACK_REPO").ok())
        .filter(|name| !name.is_empty());
    let kind = format!("{kind:?}").to_lowercase();
    let version = env!("CARGO_PKG_VERSION");
    let mut facts = vec![
        format!("type: {kind}"),
        format!("retap {version} on {} {}", consts::OS, consts::ARCH),
    ];
    if let Some(run) = run {
        facts.extend(outline(&context.catalogue.open(&run)?));
    }
    let facts: String = facts.iter().map(|fact| format!("- {fact}\n")).collect();
    let title = redacted(&title, context.project());
    let text = redacted(body.trim(), context.project());
    let body = format!("{text}\n\n{facts}").trim_start().to_owned();
    let folder = context.catalogue.folder().join("feedback");
    let draft = folder.join(format!("{}.md", files::slug(&title)));
    files::write_atomically(&draft, body.as_bytes())?;
    let mut feedback = Feedback {
        submitted: submit,
        title,
        body,
        draft,
        repository,
        url: None,
    };
    if submit {
        feedback.url = Some(context.unless_cancelled(post(&feedback)).await?);
    }
    Ok(feedback)
}

/// Summarises a run without quoting anything from the app.
fn outline(run: &Run) -> Vec<String> {
    let provenance = run.provenance();
    let timeline = run.timeline();
    let ending = match run.ended() {
        Some(ended) => format!("{:?}", ended.outcome).to_lowercase(),
        None => "still recording".into(),
    };
    let purpose = provenance.purpose;
    let steps = counted(timeline.steps.len(), "step");
    let recorded = format!(
        "retap {}, {} {}",
        provenance.tool.version, provenance.platform, provenance.build
    );
    let mut lines = vec![format!("run: {purpose} of {steps}, {ending} ({recorded})")];

    let failures = timeline.steps.iter().filter_map(|span| {
        let result = span.result?;
        if result.status != StepStatus::Failed {
            return None;
        }
        let step = step_name(span.number);
        Some(format!("{step} failed: {}", result.failure.as_ref()?.code))
    });
    lines.extend(failures.take(MAX_FAILURES));
    lines
}

/// Creates the issue with the GitHub CLI, and returns its URL.
async fn post(feedback: &Feedback) -> Result<String> {
    let kept = format!("the draft is kept at {}", feedback.draft.display());
    let repository = feedback.repository.as_deref().ok_or_else(|| {
        Error::input(
            FailureCode::FeedbackRepositoryMissing,
            "no repository is configured for feedback",
        )
        .hint(format!("set RETAP_FEEDBACK_REPO to OWNER/NAME; {kept}"))
    })?;
    let failed = |cause: String| {
        Error::environment(
            FailureCode::FeedbackNotPosted,
            format!("cannot post through gh: {cause}"),
        )
        .hint(format!(
            "install the GitHub CLI and run `gh auth login`; {kept}"
        ))
    };
    let mut gh = Command::new("gh");
    gh.args([
        "issue",
        "create",
        &format!("--repo={repository}"),
        &format!("--title={}", feedback.title),
    ]);
    gh.arg("--body-file")
        .arg(&feedback.draft)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = timeout(POST_TIMEOUT, gh.output())
        .await
        .map_err(|_| failed("it did not answer".into()))?;
    let output = output.map_err(|error| failed(error.to_string()))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(failed(text(&output.stderr)))
    }
}
