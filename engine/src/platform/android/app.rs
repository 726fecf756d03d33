//! The app to drive, and the commands that start it.

use std::fmt;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, LaunchArguments, Result};

use super::adb::{Device, quote};
use super::apk;
use super::strict::QualifiedName;

#[derive(Clone, Debug, PartialEq)]
pub struct AndroidApp {
    pub id: QualifiedName,
    /// The activity to start; absent, the one that the launcher would.
    pub activity: Option<QualifiedName>,
    /// What to install first.
    pub apk: Option<PathBuf>,
}

impl AndroidApp {
    /// An installed app, as `com.example.app` or `com.example.app/.MainActivity`.
    pub fn named(text: &str) -> Result<Self> {
        let parse = || {
            let (id, activity) = text
                .split_once('/')
                .map_or((text, None), |(id, activity)| (id, Some(activity)));
            let id: QualifiedName = id.parse()?;
            Ok(Self {
                activity: activity.map(|activity| id.class(activity)).transpose()?,
                id,
                apk: None,
            })
        };
        parse().map_err(|cause: String| {
            Error::input(FailureCode::TargetInvalid, cause)
                .hint("`adb shell pm list packages` lists the installed apps")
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

    /// The arguments by which `am start` starts it; `None` if it has no launcher activity.
    pub(super) async fn intent(&self, device: &Device) -> Result<Option<String>> {
        const AS_THE_LAUNCHER: &str =
            "-a android.intent.action.MAIN -c android.intent.category.LAUNCHER";
        if let Some(activity) = &self.activity {
            return Ok(Some(format!(
                "-n {}",
                quote(&format!("{}/{activity}", self.id))
            )));
        }
        let command = format!(
            "cmd package resolve-activity --brief {AS_THE_LAUNCHER} {}",
            quote(&self.id)
        );
        let mut answer = device.shell(&command).await?.text();
        let own = |answer: &str| {
            let component = answer
                .lines()
                .map(str::trim)
                .find(|line| line.starts_with(&format!("{}/", self.id)));
            component.map(|component| format!("{AS_THE_LAUNCHER} -n {}", quote(component)))
        };
        // With several launcher activities, as LeakCanary adds, the answer is the system's chooser.
        if own(&answer).is_none() {
            answer = device
                .shell(&command.replacen("resolve-activity", "query-activities", 1))
                .await?
                .text();
            answer = answer
                .lines()
                .filter(|line| !line.contains("leakcanary"))
                .collect::<Vec<_>>()
                .join("\n");
        }
        Ok(own(&answer))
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

/// `KEY=VALUE` and `-KEY VALUE` become string extras, and any other word a boolean one that is true.
pub(super) fn extras(LaunchArguments { args, env }: &LaunchArguments) -> String {
    let string = |key: &str, value: &str| format!(" --es {} {}", quote(key), quote(value));
    let mut extras: String = env.iter().map(|(key, value)| string(key, value)).collect();
    let mut arguments = args.iter().peekable();
    while let Some(argument) = arguments.next() {
        let key = argument.trim_start_matches('-');
        let takes_next = |next: &&String| argument.len() == key.len() + 1 && !next.starts_with('-');
        extras += &match key.split_once('=') {
            Some((key, value)) => string(key, value),
            None => arguments
                .next_if(takes_next)
                .map_or(format!(" --ez {} true", quote(key)), |value| {
                    string(key, value)
                }),
        };
    }
    extras
}

/// Why `am start` failed, from its output, since older versions exit 0 all the same.
pub fn start_failure(output: &str) -> Option<&str> {
    let is_complaint = |line: &&str| {
        line.starts_with("Error:")
            || line.contains("Exception: ")
            || line.starts_with("Security exception")
    };
    output.lines().map(str::trim).find(is_complaint)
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
