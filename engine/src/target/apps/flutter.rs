//! Builds a Flutter project for Android or the iOS simulator, and finds what was built.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::regex;
use retap_store::{Error, FailureCode, Result, files};

use super::{gradle, has_extension};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MODES: [&str; 3] = ["debug", "profile", "release"];
/// The scheme of a project that has no flavours.
const PLAIN_SCHEME: &str = "Runner";

/// One way to build a project: a mode and, if the project has flavours, one of those.
pub(super) struct Build {
    root: PathBuf,
    mode: &'static str,
    flavour: Option<String>,
}

impl Build {
    /// `configuration` is a Gradle variant such as `freeDebug`. Flutter refuses to choose among a module's flavours, so
    /// without one this takes the project's default, or else the first by name.
    pub fn for_android(root: PathBuf, module: &Path, configuration: &str) -> Result<Self> {
        let (mode, named) = split_configuration(configuration)?;
        let flavour = named
            .or_else(|| default_flavour(&root))
            .or_else(|| gradle::flavours_of(module).into_iter().min());
        Ok(Self {
            root,
            mode,
            flavour,
        })
    }

    /// `configuration` is Xcode's, such as `Debug-free`. On iOS a flavour is a scheme.
    pub fn for_ios(
        root: PathBuf,
        named_scheme: Option<String>,
        likely_scheme: Option<String>,
        configuration: &str,
    ) -> Result<Self> {
        let (mode, named) = split_configuration(configuration)?;
        if mode != "debug" {
            let message = format!("Flutter makes no {mode} build for the iOS simulator");
            return Err(
                Error::input(FailureCode::ConfigInvalid, message).hint("leave out --configuration")
            );
        }
        let flavour = named_scheme
            .or(named)
            .or_else(|| default_flavour(&root))
            .or(likely_scheme)
            .filter(|scheme| scheme != PLAIN_SCHEME);
        Ok(Self {
            root,
            mode,
            flavour,
        })
    }

    /// The command `flutter build`, with a subcommand such as `apk`. It also fetches the packages and the pods.
    pub fn command(&self, subcommand: &[&str]) -> Result<Command> {
        let Some(program) = find_flutter(&self.root) else {
            let message = "this is a Flutter project, and flutter was not found";
            return Err(
                Error::environment(FailureCode::EnvironmentMissingTool, message)
                    .hint("install the Flutter SDK, then put flutter on PATH or set FLUTTER_ROOT"),
            );
        };
        let mut command = Command::new(program);
        command.arg("build").args(subcommand);
        command.arg(format!("--{}", self.mode));
        if let Some(flavour) = &self.flavour {
            command.args(["--flavor", flavour]);
            let entry_point = format!("lib/main_{flavour}.dart");
            if self.root.join(&entry_point).is_file() {
                command.args(["--target", &entry_point]);
            }
        }
        command.current_dir(&self.root);
        Ok(command)
    }

    /// Flutter moves Gradle's output to `build/` at the root, and copies each APK to a name of its own choosing.
    pub fn apk(&self) -> Result<PathBuf> {
        let flavour = self.flavour.as_deref().unwrap_or_default().to_lowercase();
        let name = if flavour.is_empty() {
            format!("app-{}.apk", self.mode)
        } else {
            format!("app-{flavour}-{}.apk", self.mode)
        };
        let output = self.root.join("build/app");
        let copy = output.join("outputs/flutter-apk").join(name);
        if copy.is_file() {
            return Ok(copy);
        }
        gradle::built_apk(&output, &format!("{flavour}{}", self.mode))
    }
}

/// The app that was built last for the simulator. Each flavour may give its app another name.
pub(super) fn simulator_app(root: &Path) -> Result<PathBuf> {
    let output = root.join("build/ios/iphonesimulator");
    let mut apps = files::children(&output);
    apps.retain(|path| has_extension(path, "app"));
    let built_at = |app: &PathBuf| app.metadata().and_then(|folder| folder.modified()).ok();
    apps.into_iter().max_by_key(built_at).ok_or_else(|| {
        let message = format!("Flutter left no app in {}", output.display());
        Error::environment(FailureCode::BuildFailed, message)
            .hint("name the .app itself as the target")
    })
}

/// Reads `Debug`, `freeDebug` or `Debug-free` as a mode and a flavour.
fn split_configuration(configuration: &str) -> Result<(&'static str, Option<String>)> {
    let lowercase = configuration.to_ascii_lowercase();
    for mode in MODES {
        let flavour = if lowercase.ends_with(mode) {
            &configuration[..configuration.len() - mode.len()]
        } else if lowercase.starts_with(&format!("{mode}-")) {
            &configuration[mode.len() + 1..]
        } else {
            continue;
        };
        return Ok((
            mode,
            Some(flavour.to_owned()).filter(|name| !name.is_empty()),
        ));
    }
    let message = format!(
        "{configuration:?} names none of Flutter's modes: {}",
        MODES.join(", ")
    );
    Err(Error::input(FailureCode::ConfigInvalid, message).hint("write it like Debug or freeDebug"))
}

fn default_flavour(root: &Path) -> Option<String> {
    let pubspec = files::read_text(&root.join("pubspec.yaml"), MAX_FILE_BYTES).ok()?;
    let found = regex!(r#"(?m)^\s+default-flavor:\s*["']?([\w-]+)"#).captures(&pubspec)?;
    Some(found[1].to_owned())
}

/// Finds the SDK that FVM pins for the project, or the one on `PATH` or in `FLUTTER_ROOT`, or the one that built the
/// project last.
pub(super) fn find_flutter(root: &Path) -> Option<PathBuf> {
    let in_sdk = |sdk: PathBuf| which::which(sdk.join("bin/flutter")).ok();
    in_sdk(root.join(".fvm/flutter_sdk"))
        .or_else(|| which::which("flutter").ok())
        .or_else(|| in_sdk(env::var_os("FLUTTER_ROOT")?.into()))
        .or_else(|| {
            in_sdk(gradle::property(&root.join("android/local.properties"), "flutter.sdk")?.into())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configuration_is_read_in_gradles_form_and_in_xcodes() {
        let split = |text| split_configuration(text).ok();
        assert_eq!(split("Debug"), Some(("debug", None)));
        assert_eq!(split("freeRelease"), Some(("release", Some("free".into()))));
        assert_eq!(
            split("Debug-preProd"),
            Some(("debug", Some("preProd".into())))
        );
        assert_eq!(split("Staging"), None);
    }
}
