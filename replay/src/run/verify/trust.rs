//! What a run that this project did not record may be given. Its author chose its addresses and its files.

use std::path::Path;

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::web::uploads;
use retap_engine::support::Context;
use retap_engine::target::Target;
use retap_engine::target::apps::WebSettings;
use retap_store::secrets::{self, PASSWORD, Secrets};
use retap_store::{
    Action, Error, EventKind, FailureCode, Platform, Result, Run, StepSpan, SurfaceId,
};
use url::{Origin, Url};

use crate::script::TEST_EMAIL;

/// What the user has for a run's placeholders.
#[derive(Clone, Default)]
pub struct Given {
    pub email: Option<String>,
    pub password: Option<String>,
    /// The two came from the environment, and not from this command.
    pub is_ambient: bool,
    /// Values for the other placeholders, by name.
    pub secrets: Vec<(String, String)>,
}

/// What a live replay of a run starts with.
pub(crate) struct Released {
    pub email: Option<String>,
    pub secrets: Secrets,
    pub launch: LaunchOptions,
}

/// `url` is the origin that the command moves the run to.
pub(crate) fn release(
    context: &Context,
    run: &Run,
    surface: SurfaceId,
    given: Given,
    url: Option<&str>,
    launch: LaunchOptions,
) -> Result<Released> {
    let asked_for = names_asked_for(run);
    let mut secrets = Secrets::default();
    if let Some(password) = &given.password {
        secrets.add(PASSWORD, password);
    }
    for (name, value) in &given.secrets {
        secrets.add(name, value);
    }
    // A Task may have made a secret of the email address too.
    if let Some(email) = &given.email
        && asked_for.iter().any(|name| name == TEST_EMAIL)
    {
        secrets.add(TEST_EMAIL, email);
    }
    let moved_to = url.map(Target::parse).transpose()?;
    let moved_to = moved_to.as_ref().and_then(Target::url);
    let mut email = given.email;
    let mut is_confined = false;
    if !context.catalogue.has_recorded(run) {
        if asked_for.iter().any(|name| secrets.knows(name)) {
            require_named_destinations(context, run, moved_to, given.is_ambient)?;
            is_confined = true;
        } else {
            secrets = Secrets::default();
            email = None;
        }
    }
    let mut launch = launch.repeating(run, surface, &secrets)?;
    launch.confine |= is_confined;
    if let (Some(policy), Some(to)) = (&mut launch.writes, moved_to) {
        let recorded = Url::parse(&run.provenance().target);
        if recorded.is_ok_and(|recorded| policy.may_write_to(&recorded)) {
            policy.hosts.extend(to.host_str().map(str::to_owned));
        }
    }
    Ok(Released {
        email,
        secrets,
        launch,
    })
}

/// The placeholders that a replay would fill in.
fn names_asked_for(run: &Run) -> Vec<String> {
    let events = run.events().iter();
    let inputs = events.filter(|event| {
        matches!(
            event.kind,
            EventKind::Surface(_) | EventKind::Step { .. } | EventKind::LaunchArguments(_)
        )
    });
    let mut names = Vec::new();
    for event in inputs {
        let text = serde_json::to_string(&event.kind).unwrap_or_default();
        names.extend(secrets::names_in(&text).map(str::to_owned));
    }
    names
}

fn require_named_destinations(
    context: &Context,
    run: &Run,
    moved_to: Option<&Url>,
    is_ambient: bool,
) -> Result<()> {
    let refusal = |destination: &str, hint: &str| {
        let message = format!(
            "run {} was recorded elsewhere, and would send your credentials to {destination}",
            run.id()
        );
        Err(Error::input(FailureCode::RunUntrusted, message).hint(hint))
    };
    let settings = WebSettings::of(context.project())?;
    let configured = settings
        .trusted_origins
        .iter()
        .chain(&settings.allow_writes);
    let mut named: Vec<Origin> = configured.chain(moved_to).map(Url::origin).collect();
    let provenance = run.provenance();
    // The recorded origin is then replaced by the one given, or by that of the project's own app.
    if moved_to.is_some() || provenance.managed.is_some() {
        named.extend(Url::parse(&provenance.target).map(|url| url.origin()));
    }
    let timeline = run.timeline();
    for (id, surface) in (0..).zip(run.surfaces()) {
        let steps = timeline.steps.iter().filter(|span| span.surface == id);
        let mut addresses = steps.filter_map(|span| match &span.step.action {
            Action::Open { url } => Some(url),
            Action::Request(request) => Some(&request.path),
            _ => None,
        });
        if surface.platform != Platform::Web {
            if let Some(link) = addresses
                .find(|link| link.starts_with("http") || secrets::names_in(link).next().is_some())
            {
                return refusal(
                    link,
                    "read it with `retap log`, and write a Flow of the steps that you trust",
                );
            }
            if is_ambient {
                return refusal(
                    &surface.target,
                    "if that is your app, give them with --password or --actor",
                );
            }
            continue;
        }
        for address in [&surface.target].into_iter().chain(addresses) {
            let url = Url::parse(&surface.target).and_then(|start| start.join(address));
            if !url.is_ok_and(|url| named.contains(&url.origin())) {
                let hint = "name your app with --url, or list the origin under `web.trustedOrigins` in project.json; --offline needs no credentials";
                return refusal(address, hint);
            }
        }
    }
    Ok(())
}

/// Points a step's uploads at the run's own copies, written below `folder`.
pub(crate) fn use_recorded_uploads(
    context: &Context,
    run: &Run,
    span: &StepSpan<'_>,
    action: &mut Action,
    secrets: &Secrets,
    folder: &Path,
) -> Result<()> {
    let Action::Upload { files, .. } = action else {
        return Ok(());
    };
    match uploads::restore(run, span, files.len(), secrets, folder) {
        Ok(Some(copies)) => {
            *files = copies
                .iter()
                .map(|copy| copy.display().to_string())
                .collect();
            return Ok(());
        }
        Ok(None) => {}
        Err(error) if error.code == FailureCode::UploadNotRecorded => {}
        Err(error) => return Err(error),
    }
    if !context.catalogue.has_recorded(run) {
        let message = format!(
            "run {} was recorded elsewhere, and does not hold its upload {}",
            run.id(),
            files.join(", ")
        );
        return Err(Error::input(FailureCode::RunUntrusted, message)
            .hint("ask for a new recording, or write a Flow that uploads a file of yours"));
    }
    for file in files {
        *file = context.project().dir.join(&file).display().to_string();
    }
    Ok(())
}

/// For a Flow that is kept: the project's own files where it still has them, and else copies that outlast the run.
pub(crate) fn use_lasting_uploads(
    context: &Context,
    run: &Run,
    span: &StepSpan<'_>,
    action: &mut Action,
) -> Result<()> {
    let project = &context.project().dir;
    if let Action::Upload { files, .. } = action {
        if context.catalogue.has_recorded(run)
            && files.iter().all(|file| project.join(file).is_file())
        {
            for file in files {
                *file = project.join(&file).display().to_string();
            }
            return Ok(());
        }
        let folder = context
            .catalogue
            .folder()
            .join("uploads")
            .join(run.manifest().head.short());
        use_recorded_uploads(context, run, span, action, &Secrets::default(), &folder)?;
    }
    Ok(())
}
