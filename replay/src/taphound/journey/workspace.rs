//! Finds the config and the other files of a project's `.taphound/` folder, and enforces its layout.

use std::fs;
use std::path::{Component, Path, PathBuf};

use jiff::civil::Date;
use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::platform::android::{Config, Launch};
use retap_store::{Error, FailureCode, Project, Result, files};

/// Where older versions of TapHound kept the config.
const LEGACY_CONFIG: &str = "taphound.config.json";

/// A project as TapHound's commands see it.
pub struct Workspace {
    /// The project's folder, against which every file argument is resolved.
    pub root: PathBuf,
}

impl Workspace {
    /// Opens a project's workspace. It rejects one that has TapHound's older layout.
    pub fn open(project: &Project) -> Result<Self> {
        let moves = migration_commands(&project.dir.join(".taphound"));
        if !moves.is_empty() {
            let message = format!(
                "disposable folders belong under .taphound/build:\n{}",
                moves.join("\n")
            );
            return Err(invalid(message)
                .hint("run `mkdir -p .taphound/build`, then those commands, in the project"));
        }
        Ok(Self {
            root: project.dir.clone(),
        })
    }

    /// Resolves a path against the project's folder. The result is absolute and has no `.` or `..`.
    pub fn path(&self, given: impl AsRef<Path>) -> PathBuf {
        let mut path = PathBuf::new();
        for component in self.root.join(given).components() {
            if component == Component::ParentDir {
                path.pop();
            } else {
                path.push(component);
            }
        }
        path
    }

    /// Reads the config that `--config` names, or else the standard one.
    pub fn config(&self, given: Option<&Path>) -> Result<Config> {
        let path = self.path(given.unwrap_or(Config::PATH.as_ref()));
        if given.is_some() || path.exists() {
            return Config::read(&path);
        }
        let legacy = self.path(LEGACY_CONFIG);
        if legacy.exists() {
            // A fault in the file is reported before its wrong place is.
            Config::read(&legacy)?;
            let message = format!("{} is in TapHound's older place", legacy.display());
            return Err(invalid(message).hint(format!("move it to {}", Config::PATH)));
        }
        let hint =
            "write one as docs/reference/journeys.md shows, or pass --package and --activity";
        Err(invalid(format!("there is no {}", path.display())).hint(hint))
    }

    /// Reads the config and applies `--package` and `--activity`. With both, no config file is needed.
    pub fn config_with_overrides(
        &self,
        given: Option<&Path>,
        package: Option<&str>,
        activity: Option<&str>,
    ) -> Result<Config> {
        let package = package
            .map(str::parse::<QualifiedName>)
            .transpose()
            .map_err(|cause| invalid(format!("--package: {cause}")))?;
        let has_config = given.is_some() || self.path(Config::PATH).exists();
        let mut config = match (&package, activity) {
            (Some(package), Some(activity)) if !has_config => Config::assumed(Launch {
                package_name: package.clone(),
                activity: activity.to_owned(),
            }),
            _ => self.config(given)?,
        };
        if let Some(package) = package {
            config.run.package_name = package;
        }
        if let Some(activity) = activity {
            config.run.activity = activity.to_owned();
        }
        config
            .launch_activity()
            .map_err(|cause| invalid(format!("--activity: {cause}")))?;
        Ok(config)
    }

    /// Resolves the folder for reports. If it is inside `.taphound/`, it must be below `build`.
    pub fn artifacts(&self, given: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = self.path(given);
        let is_committed = folder.starts_with(self.path(".taphound"))
            && !folder.starts_with(self.path(".taphound/build"));
        if is_committed {
            let message = format!(
                "reports would land among committed files, in {}",
                folder.display()
            );
            return Err(
                invalid(message).hint("use .taphound/build/runs, or a folder outside .taphound")
            );
        }
        Ok(folder)
    }

    /// Keeps `build/` out of version control, unless the project has ignore rules of its own.
    pub fn ignore_build(&self) -> Result<()> {
        let path = self.path(".taphound/.gitignore");
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }
        files::write_atomically(&path, b"build/\n")
    }
}

/// Creates the error for a config or an argument that is not valid.
pub(super) fn invalid(message: String) -> Error {
    Error::input(FailureCode::ConfigInvalid, message)
        .hint("docs/reference/journeys.md describes the format")
}

/// Returns the sorted `mv` commands that bring a `.taphound/` folder from the older layout to the current one.
fn migration_commands(folder: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    for entry in entries.flatten() {
        if entry.path().is_dir()
            && let Ok(name) = entry.file_name().into_string()
            && let Some(parent) = new_parent_of(&name)
        {
            commands.push(format!("mv .taphound/{name} .taphound/{parent}/{name}"));
        }
    }
    commands.sort();
    commands
}

/// Returns where a folder of the older layout belongs now, or `None` if it can stay.
fn new_parent_of(name: &str) -> Option<&'static str> {
    match name {
        "generations" | "jobs" | "runs" => Some("build"),
        _ if is_run_id(name) => Some("build/runs"),
        _ => None,
    }
}

/// Returns whether `name` starts with a timestamp, as TapHound's run ids do.
fn is_run_id(name: &str) -> bool {
    let Some((date, time)) = name.split_once('T') else {
        return false;
    };
    date.len() == 10
        && date.parse::<Date>().is_ok()
        && time.starts_with(|first: char| first.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_disposable_folders_have_to_move() {
        assert_eq!(new_parent_of("jobs"), Some("build"));
        assert_eq!(
            new_parent_of("2026-01-02T03-04-05.000Z-abc"),
            Some("build/runs")
        );
        assert_eq!(new_parent_of("2026-01-02Tests"), None);
        assert_eq!(new_parent_of("journeys"), None);
    }

    #[test]
    fn a_resolved_path_has_no_dots() {
        let workspace = Workspace {
            root: "/app".into(),
        };
        assert_eq!(workspace.path("a/./b/../c"), Path::new("/app/a/c"));
    }

    #[test]
    fn reports_inside_the_taphound_folder_must_be_below_build() {
        let workspace = Workspace {
            root: "/app".into(),
        };
        assert!(workspace.artifacts("reports").is_ok());
        assert!(workspace.artifacts(".taphound/build/runs").is_ok());
        assert!(workspace.artifacts(".taphound/build/../runs").is_err());
    }
}
