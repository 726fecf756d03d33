//! Limits the credentials and files that a replay may use.
//!
//! The author of a run that this project did not record chose its URLs and its file paths, so
//! neither can be trusted.

use std::path::{Path, PathBuf};

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::web::uploads;
use retap_engine::runner::variables;
use retap_engine::support::Context;
use retap_engine::target::apps::WebSettings;
use retap_engine::target::{Target, command_browser};
use retap_store::secrets::{self, PASSWORD, Secrets};
use retap_store::{
    Action, Error, EventKind, FailureCode, Platform, Result, Run, StepSpan, Surface, SurfaceId,
    ValueSource,
};
use tracing::debug;
use url::{Origin, Url};

use super::browser::{BrowserSources, needs_trust};
use super::setup::TestSetup;
use crate::script::{ScriptBrowser, TEST_EMAIL};

/// The values that the user supplies for a run's placeholders.
#[derive(Clone, Default)]
pub struct SuppliedSecrets {
    pub email: Option<String>,
    pub password: Option<String>,
    /// Whether the email and password came from the environment, and not from this command.
    pub is_from_environment: bool,
    /// Values for the other placeholders, by name.
    pub secrets: Vec<(String, String)>,
}

/// The credentials and options that a live replay is allowed to start with.
pub(crate) struct Released {
    pub email: Option<String>,
    pub secrets: Secrets,
    pub launch: LaunchOptions,
    /// One for each of the run's surfaces.
    pub browsers: Vec<ScriptBrowser>,
}

/// Decides which of the given values the replay gets. `url` is the origin that the run is moved to.
pub(crate) fn release(
    context: &Context,
    run: &Run,
    surface: SurfaceId,
    given: SuppliedSecrets,
    url: Option<&str>,
    launch: LaunchOptions,
) -> Result<Released> {
    let placeholders = placeholders_in(run);
    let mut secrets = Secrets::default();
    if let Some(password) = &given.password {
        secrets.add(PASSWORD, password);
    }
    for (name, value) in &given.secrets {
        secrets.add(name, value);
    }
    // A Task may have made a secret of the email address too.
    if let Some(email) = &given.email
        && placeholders.iter().any(|name| name == TEST_EMAIL)
    {
        secrets.add(TEST_EMAIL, email);
    }
    let moved_to = url.map(Target::parse).transpose()?;
    let moved_to = moved_to.as_ref().and_then(Target::url);
    let command = command_browser(&launch)?;
    let mut email = given.email.clone();
    let mut is_confined = false;
    if !context.catalogue.has_recorded(run) {
        let has_trusting_browser =
            needs_trust(&command) || run.surfaces().any(|surface| needs_trust(&surface.browser));
        if has_trusting_browser || placeholders.iter().any(|name| secrets.knows(name)) {
            require_named_destinations(context, run, moved_to, given.is_from_environment)?;
            debug!("the run was recorded elsewhere, so its replay is confined to its origin");
            is_confined = true;
        } else {
            debug!(
                "the run was recorded elsewhere and uses none of the given secrets, so it gets none"
            );
            secrets = Secrets::default();
            email = None;
        }
    }
    let sources = BrowserSources {
        context,
        run,
        command: &command,
        given: &given,
        secrets: &secrets,
        moved_to,
    };
    let browsers = run.surfaces().map(|surface| sources.browser_for(surface));
    let browsers = browsers.collect::<Result<_>>()?;
    let mut launch = launch.with_defaults_from(run, surface, &secrets)?;
    launch.confine |= is_confined;
    // If the run could write to its recorded origin, it may write to the one that replaces it.
    if let Some(policy) = &mut launch.writes
        && let Some(new_host) = moved_to.and_then(Url::host_str)
        && let Ok(recorded) = Url::parse(&run.provenance().target)
        && policy.may_write_to(&recorded)
    {
        policy.hosts.push(new_host.to_owned());
    }
    Ok(Released {
        email,
        secrets,
        launch,
        browsers,
    })
}

/// Fails if the run has a `shell` step, unless this project recorded it. `name` is how the user named the run.
///
/// A file may have come from anyone, so its commands are refused even if it equals one of the project's runs.
pub(crate) fn require_no_foreign_commands(context: &Context, run: &Run, name: &str) -> Result<()> {
    let timeline = run.timeline();
    let is_command = |action: &Action| matches!(action, Action::Shell { .. });
    let mut steps = timeline.steps.iter().map(|span| span.step);
    let has_command =
        steps.any(|step| is_command(&step.action) || is_command(step.written_action()));
    if !has_command || (context.catalogue.has_recorded(run) && !Path::new(name).is_file()) {
        return Ok(());
    }
    let message = format!(
        "run {} has a `shell` step, and retap never runs a command from a bundle",
        run.id()
    );
    Err(Error::input(FailureCode::RunUntrusted, message)
        .hint("run the project's own Flow, or replay the bundle with --offline"))
}

/// Returns the names of the placeholders that a replay would fill in.
fn placeholders_in(run: &Run) -> Vec<String> {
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

/// Fails if the run would send credentials anywhere that the user has not named.
fn require_named_destinations(
    context: &Context,
    run: &Run,
    moved_to: Option<&Url>,
    is_from_environment: bool,
) -> Result<()> {
    let trusted = trusted_origins(context, run, moved_to)?;
    let timeline = run.timeline();
    for (id, surface) in (0..).zip(run.surfaces()) {
        if TestSetup::of(run, id)?.has_code() {
            return Err(untrusted_script(run));
        }
        let mut addresses: Vec<&str> = surface.browser.origins.iter().map(String::as_str).collect();
        addresses.extend(surface.browser.sign_in.as_deref());
        for span in timeline.steps.iter().filter(|span| span.surface == id) {
            match span.step.written_action() {
                Action::Open { url } | Action::NewTab { url } => addresses.push(url.as_str()),
                // A script, or a stubbed one, could send a typed password anywhere.
                Action::Evaluate { .. }
                | Action::AssertScript { .. }
                | Action::Stub(_)
                | Action::Read {
                    from: ValueSource::Script { .. },
                    ..
                } => return Err(untrusted_script(run)),
                Action::Request(request) => addresses.push(request.path.as_str()),
                _ => {}
            }
        }
        if surface.platform == Platform::Web {
            check_web_surface(run, surface, &addresses, &trusted)?;
        } else {
            check_native_surface(run, surface, &addresses, is_from_environment)?;
        }
    }
    Ok(())
}

fn trusted_origins(context: &Context, run: &Run, moved_to: Option<&Url>) -> Result<Vec<Origin>> {
    let settings = WebSettings::of(context.project())?;
    let configured = settings
        .trusted_origins
        .iter()
        .chain(&settings.allow_writes);
    let mut origins: Vec<Origin> = configured.map(Url::origin).collect();
    if let Some(url) = moved_to {
        origins.push(url.origin());
    }
    // The recorded origin is safe if the given URL or the project's own app replaces it.
    let provenance = run.provenance();
    let is_replaced = moved_to.is_some() || provenance.managed.is_some();
    if is_replaced && let Ok(recorded) = Url::parse(&provenance.target) {
        origins.push(recorded.origin());
    }
    Ok(origins)
}

fn check_web_surface(
    run: &Run,
    surface: &Surface,
    addresses: &[&str],
    trusted: &[Origin],
) -> Result<()> {
    for address in [surface.target.as_str()].iter().chain(addresses) {
        let url = Url::parse(&surface.target).and_then(|start| start.join(address));
        // An address with a variable in it could become any other.
        let is_fixed = variables::names_in(address).next().is_none() || is_plain_path(address);
        if !is_fixed || !url.is_ok_and(|url| trusted.contains(&url.origin())) {
            let hint = "name your app with --url, or list the origin under `web.trustedOrigins` in project.json; --offline needs no credentials";
            return Err(untrusted_destination(run, address).hint(hint));
        }
    }
    Ok(())
}

/// Whether the address begins like `/orders`, so that nothing after that can change its origin.
fn is_plain_path(address: &str) -> bool {
    let rest = address.strip_prefix('/');
    rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_alphanumeric()))
}

fn check_native_surface(
    run: &Run,
    surface: &Surface,
    links: &[&str],
    is_from_environment: bool,
) -> Result<()> {
    for link in links {
        let holds_secret = secrets::names_in(link).next().is_some();
        if link.starts_with("http") || holds_secret {
            let hint = "read it with `retap log`, and write a Flow of the steps that you trust";
            return Err(untrusted_destination(run, link).hint(hint));
        }
    }
    if is_from_environment {
        let hint = "if that is your app, give them with --password or --actor";
        return Err(untrusted_destination(run, &surface.target).hint(hint));
    }
    Ok(())
}

fn untrusted_script(run: &Run) -> Error {
    let hint = "read it with `retap log`, and write a Flow of the steps that you trust; --offline needs no credentials";
    untrusted_destination(run, "a script of its own").hint(hint)
}

fn untrusted_destination(run: &Run, destination: &str) -> Error {
    let message = format!(
        "run {} was recorded elsewhere, and would send your credentials to {destination}",
        run.id()
    );
    Error::input(FailureCode::RunUntrusted, message)
}

/// Converts paths to the form in which an upload action holds them.
pub(super) fn upload_paths(files: &[PathBuf]) -> Vec<String> {
    files
        .iter()
        .map(|file| file.display().to_string())
        .collect()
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
            *files = upload_paths(&copies);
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
    debug!("the run does not hold its uploads, so the project's files are used");
    resolve_in(&context.project().dir, files);
    Ok(())
}

fn resolve_in(folder: &Path, files: &mut [String]) {
    for file in files {
        *file = folder.join(&file).display().to_string();
    }
}

/// Points a step's uploads at files that outlast the run, for a Flow that is saved.
///
/// These are the project's own files if it still has them, and copies from the run otherwise.
pub(crate) fn use_durable_uploads(
    context: &Context,
    run: &Run,
    span: &StepSpan<'_>,
    action: &mut Action,
) -> Result<()> {
    let Action::Upload { files, .. } = action else {
        return Ok(());
    };
    let project = &context.project().dir;
    if context.catalogue.has_recorded(run) && files.iter().all(|file| project.join(file).is_file())
    {
        resolve_in(project, files);
        return Ok(());
    }
    let uploads = context.catalogue.folder().join("uploads");
    let folder = uploads.join(run.manifest().head.short());
    use_recorded_uploads(context, run, span, action, &Secrets::default(), &folder)
}
