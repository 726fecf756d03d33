//! The app to drive, and the commands that start it.

use std::fmt;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, LaunchArguments, Result};

use super::adb::{Device, quote};
use super::apk;
use super::strict::QualifiedName;

const LAUNCHER_INTENT: &str = "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER";

#[derive(Clone, Debug, PartialEq)]
pub struct AndroidApp {
    pub id: QualifiedName,
    /// The activity to start. The default is the one that the launcher would start.
    pub activity: Option<QualifiedName>,
    /// The APK to install first.
    pub apk: Option<PathBuf>,
}

impl AndroidApp {
    /// Names an installed app, as in `com.example.app` or `com.example.app/.MainActivity`.
    pub fn named(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|cause| {
            Error::input(FailureCode::TargetInvalid, cause)
                .hint("`adb shell pm list packages` lists the installed apps")
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let Some((id, activity)) = text.split_once('/') else {
            return Ok(Self {
                id: text.parse()?,
                activity: None,
                apk: None,
            });
        };
        let id: QualifiedName = id.parse()?;
        let activity = id.class(activity)?;
        Ok(Self {
            id,
            activity: Some(activity),
            apk: None,
        })
    }

    pub fn in_apk(apk: &Path) -> Result<Self> {
        Ok(Self {
            id: apk::application_id(apk)?,
            activity: None,
            apk: Some(apk.to_owned()),
        })
    }

    pub(super) async fn require_on(&self, device: &Device) -> Result<()> {
        if device.has_package(&self.id).await? {
            return Ok(());
        }
        Err(Error::environment(
            FailureCode::AppNotInstalled,
            format!("{} is not installed on {}", self.id, device.serial),
        )
        .hint("install it with `adb install APK` or `retap build`; `look` and `verify` never do"))
    }

    /// Returns the arguments with which `am start` starts the app.
    ///
    /// Returns `None` if no activity was named and the app has no launcher activity.
    pub(super) async fn intent(&self, device: &Device) -> Result<Option<String>> {
        if let Some(activity) = &self.activity {
            let component = format!("{}/{activity}", self.id);
            return Ok(Some(format!("-n {}", quote(&component))));
        }
        let component = self.launcher_component(device).await?;
        Ok(component.map(|component| format!("{LAUNCHER_INTENT} -n {}", quote(&component))))
    }

    async fn launcher_component(&self, device: &Device) -> Result<Option<String>> {
        let resolved = self.own_components(device, "resolve-activity").await?;
        if let Some(component) = resolved.into_iter().next() {
            return Ok(Some(component));
        }
        // With several launcher activities, as when LeakCanary adds one, the intent resolves to the
        // system's chooser.
        let all = self.own_components(device, "query-activities").await?;
        Ok(all
            .into_iter()
            .find(|component| !component.contains("leakcanary")))
    }

    /// Asks the package manager about the launcher intent, and keeps the app's own components.
    async fn own_components(&self, device: &Device, query: &str) -> Result<Vec<String>> {
        let id = quote(&self.id);
        let command = format!("cmd package {query} --brief {LAUNCHER_INTENT} {id}");
        let output = device.shell(&command).await?.text();
        let prefix = format!("{}/", self.id);
        let components = output
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with(&prefix));
        Ok(components.map(str::to_owned).collect())
    }
}

impl fmt::Display for AndroidApp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.activity {
            Some(activity) => write!(formatter, "{}/{activity}", self.id),
            None => self.id.fmt(formatter),
        }
    }
}

/// Turns launch arguments into options of `am start`, each with a space before it.
///
/// `KEY=VALUE` and `-KEY VALUE` become string extras. Any other word becomes a boolean extra that
/// is true.
pub(super) fn extras(launch: &LaunchArguments) -> String {
    let mut extras = String::new();
    for (key, value) in &launch.env {
        extras += &string_extra(key, value);
    }
    let mut arguments = launch.args.iter().peekable();
    while let Some(argument) = arguments.next() {
        let key = argument.trim_start_matches('-');
        let has_one_dash = argument.len() == key.len() + 1;
        if let Some((key, value)) = key.split_once('=') {
            extras += &string_extra(key, value);
        } else if has_one_dash && let Some(value) = arguments.next_if(|next| !next.starts_with('-'))
        {
            extras += &string_extra(key, value);
        } else {
            extras += &format!(" --ez {} true", quote(key));
        }
    }
    extras
}

fn string_extra(key: &str, value: &str) -> String {
    format!(" --es {} {}", quote(key), quote(value))
}

/// Finds in the output of `am start` why it failed. Older versions exit with 0 even then.
pub fn start_failure(output: &str) -> Option<&str> {
    output.lines().map(str::trim).find(|line| {
        line.starts_with("Error:")
            || line.contains("Exception: ")
            || line.starts_with("Security exception")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launch_arguments_become_quoted_extras() {
        let arguments = ["user=O'Neil", "-locale", "fr", "--demo", "offline"].map(String::from);
        let expected = r" --es 'A' 'b c' --es 'user' 'O'\''Neil' --es 'locale' 'fr' --ez 'demo' true --ez 'offline' true";
        let given = LaunchArguments {
            args: arguments.into(),
            env: vec![("A".into(), "b c".into())],
        };
        assert_eq!(extras(&given), expected);
    }
}
