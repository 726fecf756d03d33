//! `init`: finds a repository's apps and writes `.retap/`.

use std::fs;
use std::path::PathBuf;

use retap_store::{IoContext, Platform, Project, Result, files};
use schemars::JsonSchema;
use serde::Serialize;

use crate::explore::{self, Allowance, Exploration};
use crate::support::Context;
use crate::target::LaunchOptions;
use crate::target::Target;
use crate::target::apps::{App, Recipe, detect, model};

const EMPTY_CONFIG: &str = "{\n  \"kind\": \"tapp-project-config\",\n  \"schemaVersion\": 1\n}\n";

#[derive(Clone, Default)]
pub struct InitRequest {
    /// Which app, and how to launch it for the exploration.
    pub options: LaunchOptions,
    /// Where the web app already runs, so that retap does not start it.
    pub url: Option<String>,
    /// Say what would be written, and write nothing.
    pub dry_run: bool,
    /// Explore the app afterwards. The saved default is then not taken for granted.
    pub explore: Option<Allowance>,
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
    let mut command = String::from(if explore.is_some() {
        "retap init --explore"
    } else {
        "retap init"
    });
    selection.ignore_default |= explore.is_some();
    let hosted = url
        .as_deref()
        .map(Target::web)
        .transpose()?
        .map(|url| url.to_string());
    if let Some(url) = &hosted {
        command += &format!(" --url {}", crate::support::process::quoted(url));
        selection.platform = Some(Platform::Web);
        if !targets.iter().any(|app| app.platform == Platform::Web) {
            targets.insert(
                0,
                App::new(project.name.clone(), ".".into(), Recipe::Static),
            );
        }
    }
    let mut default_target = selection
        .choose(context, project, &targets, &command)
        .await?;
    if let (Some(url), Some(app)) = (
        hosted,
        targets.iter_mut().find(|app| **app == default_target),
    ) {
        app.recipe = Recipe::Hosted { url };
        default_target = app.clone();
    }

    let (config, flows) = (
        project.inputs().join("project.json"),
        project.inputs().join("flows"),
    );
    let mut changes = vec![(
        model::path(project),
        model::read(project)?.updated(project, &targets, &default_target),
    )];
    changes.retain(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()));
    changes.extend((!config.exists()).then(|| (config, EMPTY_CONFIG.to_owned())));
    if !dry_run {
        fs::create_dir_all(&flows).while_trying("create the folder", &flows)?;
        changes
            .iter()
            .try_for_each(|(path, text)| files::write_atomically(path, text.as_bytes()))?;
    }
    let written = changes.into_iter().map(|(path, _)| path).collect();
    selection.target = Some(default_target.id.clone());
    let mut exploration = None;
    if let Some(allowance) = explore.filter(|_| !dry_run) {
        let request = explore::Request {
            launch: options,
            allowance,
            ..explore::Request::new(None)
        };
        exploration = Some(explore::explore(context, &request).await?);
    }
    Ok(Initialised {
        project: project.clone(),
        targets,
        default_target,
        written,
        dry_run,
        exploration,
    })
}
