//! `verify RUN` against the live app.

use std::sync::Arc;

use retap_engine::platform::LaunchOptions;
use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::secrets::{self, PASSWORD, Secrets};
use retap_store::{Action, Error, FailureCode, Purpose, Result, Step};
use tracing::debug;

use super::relocation::Relocation;
use super::replay::{self, Mode};
use super::script;
use super::setup::{TestSetup, undescribed_inputs};
use super::trust::{self, Released, SuppliedSecrets};
use super::{Verification, captured, no_surface};

#[derive(Clone, Default)]
pub struct LiveRequest {
    pub run: String,
    /// Another origin to replay the run on.
    pub url: Option<String>,
    pub given: SuppliedSecrets,
    pub launch: LaunchOptions,
}

/// Performs a recorded run again on the live app.
pub async fn live(context: &Context, request: LiveRequest) -> Result<Verification> {
    let recording = Arc::new(context.catalogue.open(&request.run)?);
    let mut steps = script::steps(&recording)?;
    for recorded in &mut steps {
        recorded.use_fresh_values();
    }
    captured::adapt_for_live(&recording, &mut steps);
    trust::require_no_foreign_commands(context, &recording, &request.run)?;
    let url = request.url.as_deref();
    let Released {
        email,
        secrets,
        launch,
        browsers,
    } = trust::release(context, &recording, 0, request.given, url, request.launch)?;
    require_secrets(steps.iter().map(|recorded| &recorded.step), &secrets)?;
    // The explorer opens only links that the app has shown, and the replay learns their tokens in
    // the same way.
    if recording.provenance().purpose != Purpose::Explore {
        for recorded in &steps {
            if let Action::Open { url } = &recorded.step.action {
                require_secrets_in(url, &secrets)?;
            }
        }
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
    let relocation = Relocation::of(&recording, url.as_deref())?;
    for recorded in &mut steps {
        relocation.rewrite(&mut recorded.step.action, email.as_deref());
    }
    let mut surfaces = Vec::new();
    let mut not_carried_over = undescribed_inputs(&recording);
    for ((id, surface), mut browser) in (0..).zip(recording.surfaces()).zip(browsers) {
        let setup = TestSetup::of(&recording, id)?;
        let options = &browser.choice.options;
        let has_other_storage = options.storage_state_file().is_some() || options.sign_in.is_some();
        not_carried_over.extend(setup.preset_gaps(&secrets, has_other_storage));
        browser.choice.preset = setup.preset(&recording, &relocation, &secrets);
        let address = relocation.apply(&surface.target);
        let target = Target::recorded(surface.platform, &secrets.reveal(&address))?;
        let choice = browser.signed_in_anew(context, &launcher, &target).await?;
        surfaces.push((surface.name.clone(), target, choice));
    }
    let (actor, target, browser) = surfaces.first().cloned().ok_or_else(no_surface)?;
    debug!(
        steps = steps.len(),
        surfaces = surfaces.len(),
        "replaying against the live app"
    );
    let plan = Plan {
        purpose: Purpose::Verify,
        target,
        name: Some(recording.id().to_owned()),
        secrets,
        actor,
        browser,
    };
    let mut runner = Runner::start(&launcher, plan).await?;
    let work = async {
        for (actor, target, choice) in &surfaces[1..] {
            let driver = launcher.driver(target, choice).await?;
            runner.attach(actor, driver).await?;
        }
        replay::perform(&mut runner, &recording, &steps, Mode::Live).await
    };
    let outcome = work.await;
    let (_, replayed) = runner.finish(outcome).await?;
    not_carried_over.dedup();
    Ok(Verification {
        not_carried_over,
        ..Verification::of(&recording, &replayed)?
    })
}

/// Fails unless every secret that the steps type or send was given again, by name or in the
/// environment.
pub(crate) fn require_secrets<'a>(
    steps: impl Iterator<Item = &'a Step>,
    secrets: &Secrets,
) -> Result<()> {
    for step in steps {
        match &step.action {
            Action::Type { text, .. } | Action::Login { password: text, .. } => {
                require_secrets_in(text, secrets)?
            }
            action @ (Action::Request(_)
            | Action::Shell { .. }
            | Action::Evaluate { .. }
            | Action::Clipboard { .. }) => {
                let json = serde_json::to_string(action).unwrap_or_default();
                require_secrets_in(&json, secrets)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn require_secrets_in(text: &str, secrets: &Secrets) -> Result<()> {
    let Some(name) = secrets::names_in(text).find(|name| !secrets.knows(name)) else {
        return Ok(());
    };
    let message = format!("the run used the secret {name}, which it does not hold");
    let hint = if name == PASSWORD {
        "give it with --password or --actor".into()
    } else {
        format!("give it with --secret {name}=VALUE")
    };
    Err(Error::input(FailureCode::SecretRequired, message).hint(hint))
}
