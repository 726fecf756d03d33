//! `ci install`: writes a GitHub workflow that runs the gate.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use minijinja::{Environment, context};
use regex::Regex;
use retap_engine::support::Context;
use retap_engine::target::apps::Toolchain;
use retap_store::text::static_regex;
use retap_store::{Error, FailureCode, Platform, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use crate::script::project_config;

static ACTION_REF: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"^(\./[A-Za-z0-9_./-]*|[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_./-]+@[A-Za-z0-9_./-]+)$",
    )
});

#[derive(Clone, Default)]
pub struct InstallRequest {
    pub out: Option<PathBuf>,
    /// Where retap's Action is, as in `OWNER/REPO@REF`. Without it, the workflow reads a repository
    /// variable.
    pub action_ref: Option<String>,
    pub default_branch: Option<String>,
    pub url: Option<String>,
    pub platform: Option<Platform>,
    pub shards: usize,
    pub dry_run: bool,
    pub replace: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    /// The path of the file.
    pub workflow: PathBuf,
    pub written: bool,
    pub content: String,
    /// What is left to do on GitHub.
    pub next_steps: Vec<String>,
}

/// Writes the workflow, or only renders it for a dry run.
pub fn install(context: &Context, request: InstallRequest) -> Result<Installed> {
    if let Some(given) = &request.action_ref
        && !ACTION_REF.is_match(given)
    {
        let message = format!("{given:?} does not name an Action");
        return Err(
            Error::input(FailureCode::ConfigInvalid, message).hint("write it like OWNER/REPO@REF")
        );
    }
    let project = &context.project().dir;
    let root = project
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(project);
    let project_dir = project
        .strip_prefix(root)
        .unwrap_or(project)
        .to_string_lossy();
    let branch = request.default_branch.as_deref().unwrap_or("main");
    if let Some(url) = &request.url {
        refuse_expression(url)?;
    }
    refuse_expression(branch)?;
    refuse_expression(&project_dir)?;
    let variables = actor_variables(context)?;
    // An app at a URL is not the workflow's to build.
    let app = match &request.url {
        Some(_) => None,
        None => Toolchain::of(context.project(), request.platform)?,
    };
    if let Some(app) = &app {
        refuse_expression(&app.folder)?;
        refuse_expression(app.target.as_deref().unwrap_or_default())?;
    }
    let content = render(&request, app.as_ref(), branch, &project_dir, &variables)?;

    let workflow = match &request.out {
        Some(path) => path.clone(),
        None => root.join(".github/workflows/retap.yml"),
    };
    if !request.dry_run {
        let would_overwrite = fs::read(&workflow).is_ok_and(|old| old != content.as_bytes());
        if would_overwrite && !request.replace {
            let message = format!("there is already a workflow: {}", workflow.display());
            return Err(Error::input(FailureCode::WorkflowExists, message)
                .hint("pass --replace to overwrite it, or --dry-run to see the new one"));
        }
        files::write_atomically(&workflow, content.as_bytes())?;
    }
    Ok(Installed {
        workflow,
        written: !request.dry_run,
        content,
        next_steps: next_steps(&request, app.as_ref(), &variables),
    })
}

fn refuse_expression(given: &str) -> Result<()> {
    if given.contains("${{") {
        let message = format!("GitHub would evaluate {given:?} as an expression");
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("put it into the workflow by hand"));
    }
    Ok(())
}

/// Returns the sorted names of the environment variables that hold the actors' credentials.
fn actor_variables(context: &Context) -> Result<Vec<String>> {
    let mut variables = BTreeSet::new();
    for actor in project_config::list_actors(context)?.actors {
        for credential in actor.config.credentials.into_values() {
            variables.insert(credential.env);
        }
    }
    Ok(variables.into_iter().collect())
}

fn render(
    request: &InstallRequest,
    app: Option<&Toolchain>,
    branch: &str,
    project_dir: &str,
    variables: &[String],
) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.add_function("github", |expression: &str| {
        format!("${{{{ {expression} }}}}")
    });
    let platform = request.platform.or(app.map(|app| app.platform));
    let app_dir = app.map(|app| Path::new(project_dir).join(&app.folder));
    let runner = if platform == Some(Platform::Ios) {
        "macos-latest"
    } else {
        "ubuntu-latest"
    };
    let values = context! {
        action_ref => request.action_ref,
        url => request.url,
        action => request.action_ref.as_deref().unwrap_or("./.retap-action"),
        platform,
        app,
        app_dir,
        shards => request.shards,
        branch,
        project_dir,
        variables,
        runner,
    };
    environment
        .render_str(include_str!("workflow.yml.jinja"), values)
        .map_err(|error| Error::internal(format!("cannot write the workflow: {error}")))
}

fn next_steps(
    request: &InstallRequest,
    app: Option<&Toolchain>,
    variables: &[String],
) -> Vec<String> {
    let mut steps = Vec::new();
    if let Some(app) = app
        && app.has_other_platforms
        && request.platform.is_none()
    {
        let platform = app.platform;
        steps.push(format!(
            "this gates the {platform} app; for another platform, run it again with --platform and --out"
        ));
    }
    if request.action_ref.is_none() {
        let step = "set the repository variable RETAP_REPOSITORY to the OWNER/NAME that holds retap, and RETAP_REF to a commit of it";
        steps.push(step.into());
    }
    steps.push("if the app has a sign-in, add the secrets RETAP_EMAIL and RETAP_PASSWORD".into());
    if !variables.is_empty() {
        steps.push(format!("add the actors' secrets: {}", variables.join(", ")));
    }
    steps.push("make the check `gate` required".into());
    steps
}
