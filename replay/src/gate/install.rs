//! `ci install`: a GitHub workflow that runs the gate.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use minijinja::{Environment, context};
use regex::Regex;
use retap_engine::support::Context;
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, Platform, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use crate::script::project_config;

static ACTION_REF: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"^(\./[A-Za-z0-9_./-]*|[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_./-]+@[A-Za-z0-9_./-]+)$",
    )
});

#[derive(Clone, Default)]
pub struct InstallRequest {
    pub out: Option<PathBuf>,
    /// Where retap's Action is, as in `OWNER/REPO@REF`. Absent, the workflow asks a repository variable.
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

pub fn install(context: &Context, request: InstallRequest) -> Result<Installed> {
    let invalid = |message: String, hint: &str| {
        Err(Error::input(FailureCode::ConfigInvalid, message).hint(hint))
    };
    if let Some(given) = request
        .action_ref
        .as_ref()
        .filter(|given| !ACTION_REF.is_match(given))
    {
        return invalid(
            format!("{given:?} does not name an Action"),
            "write it like OWNER/REPO@REF",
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
        .to_string_lossy()
        .into_owned();
    let branch = request.default_branch.unwrap_or_else(|| "main".into());
    if let Some(given) = request
        .url
        .iter()
        .chain([&branch, &project_dir])
        .find(|given| given.contains("${{"))
    {
        return invalid(
            format!("GitHub would evaluate {given:?} as an expression"),
            "put it into the workflow by hand",
        );
    }
    let actors = project_config::list_actors(context)?.actors.into_iter();
    let variables: BTreeSet<_> = actors
        .flat_map(|it| it.config.credentials.into_values())
        .map(|it| it.env)
        .collect();

    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.add_function("github", |expression: &str| {
        format!("${{{{ {expression} }}}}")
    });
    let runner = if request.platform == Some(Platform::Ios) {
        "macos-latest"
    } else {
        "ubuntu-latest"
    };
    let InstallRequest {
        action_ref,
        url,
        platform,
        shards,
        ..
    } = request;
    let values =
        context! { action_ref, url, platform, shards, branch, project_dir, variables, runner };
    let content = environment.render_str(include_str!("workflow.yml.jinja"), values);
    let content =
        content.map_err(|error| Error::internal(format!("cannot write the workflow: {error}")))?;

    let workflow = request
        .out
        .unwrap_or_else(|| root.join(".github/workflows/retap.yml"));
    let is_another = std::fs::read(&workflow).is_ok_and(|old| old != content.as_bytes());
    if !request.dry_run {
        if is_another && !request.replace {
            return Err(Error::input(
                FailureCode::WorkflowExists,
                format!("there is already a workflow: {}", workflow.display()),
            )
            .hint("pass --replace to overwrite it, or --dry-run to see the new one"));
        }
        files::write_atomically(&workflow, content.as_bytes())?;
    }
    let next_steps = [
        action_ref.is_none().then(|| {
            "set the repository variable RETAP_REPOSITORY to the OWNER/NAME that holds retap, and RETAP_REF to a commit of it".into()
        }),
        Some("if the app has a sign-in, add the secrets RETAP_EMAIL and RETAP_PASSWORD".into()),
        (!variables.is_empty()).then(|| format!("add the actors' secrets: {}", Vec::from_iter(variables).join(", "))),
        (platform == Some(Platform::Android)).then(|| "start an emulator before the gate's step".into()),
        Some("make the check `gate` required".into()),
    ];
    Ok(Installed {
        workflow,
        written: !request.dry_run,
        content,
        next_steps: next_steps.into_iter().flatten().collect(),
    })
}
