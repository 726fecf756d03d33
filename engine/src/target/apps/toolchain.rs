//! Says which of a project's apps a CI job should gate, and which tools the job must install for it.

use retap_store::{Platform, Project, Result};
use serde::Serialize;

use super::serve::Package;
use super::{App, FrameworkName, detect, model};

/// An app, and what its build needs besides the platform's own SDK.
#[derive(Debug, Serialize)]
pub struct Toolchain {
    pub platform: Platform,
    /// The app's id, if the project has other apps for the platform.
    pub target: Option<String>,
    /// Whether the project also has apps for other platforms.
    pub has_other_platforms: bool,
    pub framework: Option<FrameworkName>,
    /// The folder of the framework's project or of the web app, relative to the project.
    pub folder: String,
    /// `npm`, `pnpm`, `yarn` or `bun`, if the app has a `package.json`.
    pub package_manager: Option<&'static str>,
}

impl Toolchain {
    /// That of the project's default app, or else of its first. It is `None` if there is no app for the platform.
    pub fn of(project: &Project, platform: Option<Platform>) -> Result<Option<Self>> {
        let apps = detect(project)?;
        let model = model::read(project)?;
        let is_wanted = |app: &&App| platform.is_none_or(|wanted| wanted == app.platform);
        let chosen = apps
            .iter()
            .filter(is_wanted)
            .min_by_key(|app| !model.is_default(app));
        let Some(app) = chosen else {
            return Ok(Self::before_prebuild(project, platform));
        };
        let on_platform = apps
            .iter()
            .filter(|other| other.platform == app.platform)
            .count();
        let folder = match &app.framework {
            Some(framework) => &framework.root,
            None => &app.source_path,
        };
        let package = Package::read(&project.dir.join(folder)).ok();
        Ok(Some(Self {
            platform: app.platform,
            target: (on_platform > 1).then(|| app.id.clone()),
            has_other_platforms: on_platform < apps.len(),
            framework: app.framework.as_ref().map(|framework| framework.name),
            folder: folder.clone(),
            package_manager: package.map(|package| package.manager(&project.dir)),
        }))
    }

    /// That of an Expo project whose native folders are not committed, so that a job has to write them.
    fn before_prebuild(project: &Project, platform: Option<Platform>) -> Option<Self> {
        let is_expo = FrameworkName::of(&project.dir) == Some(FrameworkName::Expo);
        if !is_expo || platform == Some(Platform::Web) {
            return None;
        }
        Some(Self {
            platform: platform.unwrap_or(Platform::Android),
            target: None,
            has_other_platforms: true,
            framework: Some(FrameworkName::Expo),
            folder: ".".into(),
            package_manager: Some(Package::read(&project.dir).ok()?.manager(&project.dir)),
        })
    }
}
