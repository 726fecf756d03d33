//! Which of a project's apps is meant.

use retap_store::{Error, FailureCode, Platform, Project, Result};

use super::{App, model};
use crate::support::Context;
use crate::support::process::quoted;
use crate::support::selection::{Choice, Selection};

impl Selection {
    pub(super) fn allows_any(&self, platform: Platform) -> bool {
        self.target.is_none() && self.platform.is_none_or(|wanted| wanted == platform)
    }

    /// `command` is what `--target` is added to in each choice, as in `retap init`.
    pub(crate) async fn choose(
        &self,
        context: &Context,
        project: &Project,
        apps: &[App],
        command: &str,
    ) -> Result<App> {
        let model = model::read(project)?;
        let mut candidates: Vec<&App> = apps
            .iter()
            .filter(|app| {
                self.platform
                    .is_none_or(|platform| platform == app.platform)
            })
            .collect();
        if let Some(wanted) = &self.target {
            let path = wanted.trim_start_matches("./").trim_end_matches('/');
            candidates.retain(|app| {
                [&app.id, &app.name].contains(&wanted)
                    || app.source_path == path
                    || model.calls(app, wanted)
            });
        }
        let default = candidates
            .iter()
            .find(|app| !self.ignore_default && model.is_default(app));
        match (candidates.as_slice(), default) {
            ([], _) => return Err(self.nothing_found(project, apps)),
            ([app], _) | (_, Some(app)) => return Ok((*app).clone()),
            _ => {}
        }
        let choices: Vec<Choice> = candidates
            .iter()
            .map(|app| Choice::of(app, project, command))
            .collect();
        Ok(candidates[self
            .ask(context, "the project has several apps", choices)
            .await?]
            .clone())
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
        let start = if project.dir.join("bin/rails").is_file() {
            "bin/rails server -b $HOST -p $PORT"
        } else if project.dir.join("manage.py").is_file() {
            "python3 manage.py runserver $HOST:$PORT"
        } else {
            "COMMAND that listens on $HOST:$PORT"
        };
        let hint = match apps {
            [] => format!(
                "name a URL or an app, or put this in .retap/project.json:\n\
                 {{\"kind\": \"tapp-project-config\", \"schemaVersion\": 1, \"web\": {{\"start\": \"{start}\"}}}}"
            ),
            _ => format!(
                "the project has {}",
                apps.iter()
                    .map(|app| &*app.id)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        };
        Error::input(
            FailureCode::TargetNotFound,
            format!("found no {platform}app{named} in {}", project.dir.display()),
        )
        .hint(hint)
    }
}

impl Choice {
    fn of(app: &App, project: &Project, command: &str) -> Self {
        let place = match Project::find(None).is_ok_and(|here| here == *project) {
            true => String::new(),
            false => format!(" --project {}", quoted(&project.dir.to_string_lossy())),
        };
        Self {
            platform: app.platform,
            name: app.name.clone(),
            source_path: app.source_path.clone(),
            selector: app.id.clone(),
            command: format!("{command}{place} --target {}", quoted(&app.id)),
        }
    }
}
