//! The rules of a project's `.taphound/` folder.

use std::fs;
use std::path::{Component, Path, PathBuf};

use retap_engine::platform::android::{Config, Launch};
use retap_store::{Error, FailureCode, Project, Result, files};

pub struct Workspace {
    /// The project's folder, against which every file argument is resolved.
    pub root: PathBuf,
}

impl Workspace {
    /// Refuses a folder in TapHound's older layout.
    pub fn open(project: &Project) -> Result<Self> {
        let entries = fs::read_dir(project.dir.join(".taphound"))
            .into_iter()
            .flatten()
            .flatten();
        let mut moves: Vec<_> = entries
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| {
                let name = entry.file_name().into_string().ok()?;
                let home = match name.as_str() {
                    "generations" | "jobs" | "runs" => "build",
                    name if is_run_id(name) => "build/runs",
                    _ => return None,
                };
                Some(format!("mv .taphound/{name} .taphound/{home}/{name}"))
            })
            .collect();
        moves.sort();
        if moves.is_empty() {
            return Ok(Self {
                root: project.dir.clone(),
            });
        }
        Err(invalid(format!(
            "disposable folders belong under .taphound/build:\n{}",
            moves.join("\n")
        ))
        .hint("run `mkdir -p .taphound/build`, then those commands, in the project"))
    }

    /// An absolute path with no `.` or `..` in it.
    pub fn path(&self, given: impl AsRef<Path>) -> PathBuf {
        let mut path = PathBuf::new();
        for component in self.root.join(given).components() {
            match component {
                Component::ParentDir => drop(path.pop()),
                other => path.push(other),
            }
        }
        path
    }

    /// The config that `--config` names, else the standard one.
    pub fn config(&self, given: Option<&Path>) -> Result<Config> {
        let (path, legacy) = (
            self.path(given.unwrap_or(Config::PATH.as_ref())),
            self.path("taphound.config.json"),
        );
        match (path.exists() || given.is_some(), legacy.exists()) {
            (true, _) => Config::read(&path),
            (false, true) => Config::read(&legacy).and(Err(invalid(format!(
                "{} is in TapHound's older place",
                legacy.display()
            ))
            .hint(format!("move it to {}", Config::PATH)))),
            (false, false) => Err(invalid(format!("there is no {}", path.display()))
                .hint("write one as docs/journeys.md shows, or pass --package and --activity")),
        }
    }

    /// The config with `--package` and `--activity` applied. Given both, a project needs no config.
    pub fn config_for(
        &self,
        given: Option<&Path>,
        package: Option<&str>,
        activity: Option<&str>,
    ) -> Result<Config> {
        let package = package
            .map(str::parse)
            .transpose()
            .map_err(|cause| invalid(format!("--package: {cause}")))?;
        let mut config = match (&package, activity) {
            (Some(package), Some(activity))
                if given.is_none() && !self.path(Config::PATH).exists() =>
            {
                Config::assumed(Launch {
                    package_name: Clone::clone(package),
                    activity: activity.to_owned(),
                })
            }
            _ => self.config(given)?,
        };
        config.run.package_name = package.unwrap_or(config.run.package_name);
        config.run.activity = activity.map_or(config.run.activity, str::to_owned);
        config
            .launch_activity()
            .map_err(|cause| invalid(format!("--activity: {cause}")))?;
        Ok(config)
    }

    /// Where reports go, which inside `.taphound/` must be below `build`.
    pub fn artifacts(&self, given: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = self.path(given);
        if folder.starts_with(self.path(".taphound"))
            && !folder.starts_with(self.path(".taphound/build"))
        {
            return Err(invalid(format!(
                "reports would land among committed files, in {}",
                folder.display()
            ))
            .hint("use .taphound/build/runs, or a folder outside .taphound"));
        }
        Ok(folder)
    }

    /// Keeps `build/` out of version control, unless the project has rules of its own.
    pub fn ignore_build(&self) -> Result<()> {
        let path = self.path(".taphound/.gitignore");
        if path.symlink_metadata().is_ok() {
            Ok(())
        } else {
            files::write_atomically(&path, b"build/\n")
        }
    }
}

pub(super) fn invalid(message: String) -> Error {
    Error::input(FailureCode::ConfigInvalid, message).hint("docs/journeys.md describes the format")
}

fn is_run_id(name: &str) -> bool {
    name.split_once('T').is_some_and(|(date, time)| {
        date.len() == 10
            && date.parse::<jiff::civil::Date>().is_ok()
            && time.starts_with(|it: char| it.is_ascii_digit())
    })
}
