//! `init`: finds a repository's apps and writes `.retap/`.

use std::fs;
use std::path::PathBuf;

use retap_store::{IoContext, Platform, Project, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use crate::explore::{self, Exploration, Limits};
use crate::support::Context;
use crate::support::process::quoted;
use crate::target::apps::{App, Recipe, detect, model};
use crate::target::{LaunchOptions, Target};

const EMPTY_CONFIG: &str = "{\n  \"kind\": \"tapp-project-config\",\n  \"schemaVersion\": 1\n}\n";

#[derive(Clone, Default)]
pub struct InitRequest {
    /// Which app to choose, and how to launch it for the exploration.
    pub options: LaunchOptions,
    /// The URL at which the web app already runs, so that retap does not start it.
    pub url: Option<String>,
    /// Whether to report what would be written without writing it.
    pub dry_run: bool,
    /// The limits for exploring the app afterwards. If they are given, the saved default app is ignored.
    pub explore: Option<Limits>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Initialised {
    pub project: Project,
    pub targets: Vec<App>,
    pub default_target: App,
    /// The files that changed, or that would have in a dry run.
    pub written: Vec<PathBuf>,
    pub dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exploration: Option<Exploration>,
}

/// Detects the project's apps, chooses the default one, writes the project's files, and explores the app if asked to.
pub async fn init(context: &Context, request: InitRequest) -> Result<Initialised> {
    let InitRequest {
        mut options,
        url,
        dry_run,
        explore,
    } = request;
    let selection = &mut options.selection;
    let project = context.project();
    let mut targets = detect(project)?;
    // If there are several apps to choose from, each is offered as this command with a `--target`.
    let mut command = String::from("retap init");
    if explore.is_some() {
        command += " --explore";
        selection.ignore_default = true;
    }
    let hosted_url = match &url {
        Some(url) => Some(Target::web(url)?.to_string()),
        None => None,
    };
    if let Some(url) = &hosted_url {
        command += &format!(" --url {}", quoted(url));
        selection.platform = Some(Platform::Web);
        if !targets.iter().any(|app| app.platform == Platform::Web) {
            let web_app = App::new(project.name.clone(), ".".into(), Recipe::Static);
            targets.insert(0, web_app);
        }
    }
    let mut default_target = selection
        .choose(context, project, &targets, &command)
        .await?;
    if let Some(url) = hosted_url
        && let Some(app) = targets.iter_mut().find(|app| **app == default_target)
    {
        app.recipe = Recipe::Hosted { url };
        default_target = app.clone();
    }

    let changes = changed_files(project, &targets, &default_target)?;
    let mut exploration = None;
    if !dry_run {
        write_files(project, &changes)?;
        if let Some(allowance) = explore {
            selection.target = Some(default_target.id.clone());
            let request = explore::Request {
                launch: options,
                allowance,
                ..explore::Request::new(None)
            };
            exploration = Some(explore::explore(context, &request).await?);
        }
    }
    Ok(Initialised {
        project: project.clone(),
        targets,
        default_target,
        written: changes.into_iter().map(|(path, _)| path).collect(),
        dry_run,
        exploration,
    })
}

/// Returns the path and the new text of each file that has to be written.
fn changed_files(
    project: &Project,
    targets: &[App],
    default_target: &App,
) -> Result<Vec<(PathBuf, String)>> {
    let mut changes = Vec::new();
    let model_path = model::path(project);
    let model_text = model::read(project)?.updated(project, targets, default_target);
    let is_up_to_date = fs::read(&model_path).is_ok_and(|old| old == model_text.as_bytes());
    if !is_up_to_date {
        changes.push((model_path, model_text));
    }
    let config_path = project.inputs().join("project.json");
    if !config_path.exists() {
        changes.push((config_path, EMPTY_CONFIG.to_owned()));
    }
    Ok(changes)
}

fn write_files(project: &Project, changes: &[(PathBuf, String)]) -> Result<()> {
    let flows = project.inputs().join("flows");
    fs::create_dir_all(&flows).while_trying("create the folder", &flows)?;
    for (path, text) in changes {
        files::write_atomically(path, text.as_bytes())?;
    }
    Ok(())
}
