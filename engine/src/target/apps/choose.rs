//! Picks the app that the user means among a project's apps.

use retap_store::{Error, FailureCode, Platform, Project, Result};
use tracing::debug;

use super::model::{self, Model};
use super::{App, framework};
use crate::support::Context;
use crate::support::process::quoted;
use crate::support::selection::{Choice, Selection};

impl Selection {
    /// Whether the user named no app and did not rule this platform out.
    pub(super) fn allows_any(&self, platform: Platform) -> bool {
        self.target.is_none() && self.platform.is_none_or(|wanted| wanted == platform)
    }

    /// Returns the only app that matches, else the saved default, else the one that the user picks.
    ///
    /// `command` is the command that each offered choice adds `--target` to, as in `retap init`.
    pub(crate) async fn choose(
        &self,
        context: &Context,
        project: &Project,
        apps: &[App],
        command: &str,
    ) -> Result<App> {
        let model = model::read(project)?;
        let candidates: Vec<&App> = apps
            .iter()
            .filter(|app| self.matches(app, &model))
            .collect();
        debug!(
            apps = apps.len(),
            matching = candidates.len(),
            "choosing an app"
        );
        match candidates[..] {
            [] => return Err(self.nothing_found(project, apps)),
            [only] => return Ok(only.clone()),
            _ => {}
        }
        if !self.ignore_default
            && let Some(&default) = candidates.iter().find(|app| model.is_default(app))
        {
            debug!("using the project's default app");
            return Ok(default.clone());
        }
        let choices = candidates
            .iter()
            .map(|app| Choice::of(app, project, command))
            .collect();
        let index = self
            .ask(context, "the project has several apps", choices)
            .await?;
        Ok(candidates[index].clone())
    }

    fn matches(&self, app: &App, model: &Model) -> bool {
        if self
            .platform
            .is_some_and(|platform| platform != app.platform)
        {
            return false;
        }
        let Some(wanted) = &self.target else {
            return true;
        };
        let path = wanted.trim_start_matches("./").trim_end_matches('/');
        app.id == *wanted
            || app.name == *wanted
            || app.source_path == path
            || model.has_id_for(app, wanted)
    }

    fn nothing_found(&self, project: &Project, apps: &[App]) -> Error {
        let platform = self
            .platform
            .map(|platform| format!("{platform} "))
            .unwrap_or_default();
        let named = self
            .target
            .as_ref()
            .map(|target| format!(" called {target:?}"))
            .unwrap_or_default();
        let lacks_native_app = apps.iter().all(|app| app.platform == Platform::Web);
        let hint = if lacks_native_app
            && self.platform != Some(Platform::Web)
            && let Some(hint) = framework::missing_folders_hint(&project.dir)
        {
            hint.to_owned()
        } else if apps.is_empty() {
            let start = suggested_start_command(project);
            format!(
                "name a URL or an app, or put this in .retap/project.json:\n\
                 {{\"kind\": \"tapp-project-config\", \"schemaVersion\": 1, \"web\": {{\"start\": \"{start}\"}}}}"
            )
        } else {
            let ids: Vec<&str> = apps.iter().map(|app| app.id.as_str()).collect();
            format!("the project has {}", ids.join(", "))
        };
        Error::input(
            FailureCode::TargetNotFound,
            format!("found no {platform}app{named} in {}", project.dir.display()),
        )
        .hint(hint)
    }
}

fn suggested_start_command(project: &Project) -> &'static str {
    if project.dir.join("bin/rails").is_file() {
        "bin/rails server -b $HOST -p $PORT"
    } else if project.dir.join("manage.py").is_file() {
        "python3 manage.py runserver $HOST:$PORT"
    } else {
        "COMMAND that listens on $HOST:$PORT"
    }
}

impl Choice {
    fn of(app: &App, project: &Project, command: &str) -> Self {
        let is_current_project = Project::find(None).is_ok_and(|current| current == *project);
        let project_flag = if is_current_project {
            String::new()
        } else {
            format!(" --project {}", quoted(&project.dir.to_string_lossy()))
        };
        Self {
            platform: app.platform,
            name: app.name.clone(),
            source_path: app.source_path.clone(),
            selector: app.id.clone(),
            command: format!("{command}{project_flag} --target {}", quoted(&app.id)),
        }
    }
}
