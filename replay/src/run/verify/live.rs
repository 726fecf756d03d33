//! `verify RUN` against the live app.

use std::sync::Arc;

use retap_engine::platform::LaunchOptions;
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::{self, PASSWORD, Secrets};
use retap_store::{Action, Error, FailureCode, Purpose, Result, Run, Surface};
use url::{Position, Url};

use super::Verification;
use super::replay::{self, Mode};
use super::script::{self, Recorded};
use super::trust::{self, Given, Released};

#[derive(Clone, Default)]
pub struct LiveRequest {
    pub run: String,
    /// Moves the run to another origin.
    pub url: Option<String>,
    pub given: Given,
    pub launch: LaunchOptions,
}

pub async fn live(context: &Context, request: LiveRequest) -> Result<Verification> {
    let recording = Arc::new(context.catalogue.open(&request.run)?);
    let mut steps = script::steps(&recording)?;
    let url = request.url.as_deref();
    let Released {
        email,
        secrets,
        launch,
    } = trust::release(context, &recording, 0, request.given, url, request.launch)?;
    require_secrets(steps.iter().map(|recorded| &recorded.step), &secrets)?;
    // The explorer opens only links that the app has shown, and the replay learns their tokens in the same way.
    if recording.provenance().purpose != Purpose::Explore {
        let opened = steps
            .iter()
            .filter_map(|recorded| match &recorded.step.action {
                Action::Open { url } => Some(url.clone()),
                _ => None,
            });
        require_secrets_in(opened, &secrets)?;
    }
    let uploads = context.catalogue.scratch()?;
    for (recorded, span) in steps.iter_mut().zip(&recording.timeline().steps) {
        let action = &mut recorded.step.action;
        trust::use_recorded_uploads(context, &recording, span, action, &secrets, uploads.path())?;
    }
    let launcher = Launcher::new(context, launch);
    let url = match request.url {
        None => launcher.start_managed(recording.provenance()).await?,
        given => given,
    };
    let moved = Move::of(&recording, url.as_deref())?;
    for Recorded { step, .. } in &mut steps {
        moved.rewrite(&mut step.action, email.as_deref());
    }
    let target_of = |surface: &Surface| {
        Target::recorded(
            surface.platform,
            &secrets.reveal(&moved.apply(&surface.target)),
        )
    };
    let surfaces = recording
        .surfaces()
        .map(|surface| Ok((surface.name.clone(), target_of(surface)?)))
        .collect::<Result<Vec<_>>>()?;
    let (actor, target) = surfaces
        .first()
        .cloned()
        .ok_or_else(|| Error::input(FailureCode::RunEmpty, "the run has no surface"))?;
    let plan = Plan {
        purpose: Purpose::Verify,
        target,
        name: Some(recording.id().to_owned()),
        secrets,
        actor,
    };
    let mut runner = Runner::start(&launcher, plan).await?;
    let outcome = async {
        for (actor, target) in &surfaces[1..] {
            runner.attach(actor, launcher.driver(target).await?).await?;
        }
        replay::perform(&mut runner, &recording, &steps, Mode::Live).await
    };
    let outcome = outcome.await;
    Verification::of(&recording, &runner.finish(outcome).await?.1)
}

/// Every secret that the run typed or sent must be given again, by name or in the environment.
pub(crate) fn require_secrets<'a>(
    steps: impl Iterator<Item = &'a retap_store::Step>,
    secrets: &Secrets,
) -> Result<()> {
    let sent = steps.filter_map(|step| match &step.action {
        Action::Type { text, .. } | Action::Login { password: text, .. } => Some(text.clone()),
        Action::Request(request) => serde_json::to_string(request).ok(),
        _ => None,
    });
    require_secrets_in(sent, secrets)
}

fn require_secrets_in(texts: impl Iterator<Item = String>, secrets: &Secrets) -> Result<()> {
    for text in texts {
        for name in secrets::names_in(&text) {
            if !secrets.knows(name) {
                let hint = if name == PASSWORD {
                    "give it with --password or --actor".into()
                } else {
                    format!("give it with --secret {name}=VALUE")
                };
                return Err(Error::input(
                    FailureCode::SecretRequired,
                    format!("the run used the secret {name}, which it does not hold"),
                )
                .hint(hint));
            }
        }
    }
    Ok(())
}

/// From the recorded origin to the one given by `--url`.
pub(crate) struct Move(Option<(Url, Url)>);

impl Move {
    pub fn of(recording: &Run, to: Option<&str>) -> Result<Self> {
        let Some(to) = to else { return Ok(Self(None)) };
        match (
            Url::parse(&recording.provenance().target),
            Target::parse(to)?.url(),
        ) {
            (Ok(from), Some(to)) => Ok(Self(Some((from, to.clone())))),
            _ => Err(Error::input(
                FailureCode::TargetInvalid,
                "--url moves a web run to another URL, and this is none",
            )
            .hint("leave it out")),
        }
    }

    /// Moves the addresses in an action, and has it sign in as `email` if that is given.
    pub fn rewrite(&self, action: &mut Action, email: Option<&str>) {
        match action {
            Action::Open { url } | Action::AssertUrl { url } => *url = self.apply(url),
            Action::Request(request) => request.path = self.apply(&request.path),
            Action::Login {
                email: recorded, ..
            } => *recorded = email.unwrap_or(recorded).to_owned(),
            _ => {}
        }
    }

    /// Paths stay as recorded, except that a `--url` with a path of its own is the new start page.
    pub fn apply(&self, url: &str) -> String {
        match (&self.0, Url::parse(url)) {
            (Some((from, to)), Ok(url)) if url == *from && &to[Position::BeforePath..] != "/" => {
                to.to_string()
            }
            (Some((from, to)), Ok(url)) if url.origin() == from.origin() => {
                format!(
                    "{}{}",
                    &to[..Position::BeforePath],
                    &url[Position::BeforePath..]
                )
            }
            _ => url.to_owned(),
        }
    }
}
