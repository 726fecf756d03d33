//! Running `xcrun simctl`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use retap_store::{Error, FailureCode, Platform, Result};

use super::SPRINGBOARD;
use super::listings::{self, InstalledApp, Simulator};
use crate::platform::LaunchOptions;
use crate::support::Context;
use crate::support::process::quoted;
use crate::support::selection::{Choice, Selection};

/// A first boot migrates data for minutes.
const TIMEOUT: Duration = Duration::from_secs(300);

/// Fails, saying why, on a machine that cannot run simulators.
pub fn require_xcode() -> Result<()> {
    let unavailable = |cause| {
        Error::environment(
            FailureCode::PlatformUnavailable,
            format!("iOS is unavailable: {cause}"),
        )
    };
    match which::which("xcrun") {
        Ok(_) => Ok(()),
        Err(_) if cfg!(target_os = "macos") => Err(unavailable("xcrun is not on PATH")
            .hint("install Xcode from the App Store and open it once")),
        Err(_) => Err(unavailable("its simulators need macOS and Xcode")
            .hint("run retap on a Mac for iOS apps")),
    }
}

/// The standard output of one of Xcode's programs, which must succeed.
pub(super) async fn output(command: Command, what: &str) -> Result<String> {
    require_xcode()?;
    let failed = |cause: String| {
        Error::environment(
            FailureCode::XcodeToolFailed,
            format!("`{what}` failed: {cause}"),
        )
        .hint("run `retap doctor ios`")
    };
    let mut command = tokio::process::Command::from(command);
    let output = tokio::time::timeout(
        TIMEOUT,
        command.stdin(Stdio::null()).kill_on_drop(true).output(),
    )
    .await;
    let output = output.map_err(|_| failed(format!("no answer within {} s", TIMEOUT.as_secs())))?;
    match output.map_err(|error| failed(error.to_string()))? {
        output if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        output => Err(failed(format!(
            "{} ({})",
            String::from_utf8_lossy(&output.stderr).trim(),
            output.status
        ))),
    }
}

pub(super) fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new("xcrun");
    command.arg("simctl").args(arguments);
    command
}

pub(super) async fn run(arguments: &[&str]) -> Result<String> {
    output(command(arguments), &format!("simctl {}", arguments[0])).await
}

pub async fn simulators() -> Result<Vec<Simulator>> {
    listings::simulators(&run(&["list", "-j", "devices"]).await?)
}

/// The simulator of that name or UDID. Names repeat, so a booted one is preferred, then the newest.
pub async fn named(wanted: &str) -> Result<Simulator> {
    let mut found = simulators().await?;
    found.retain(|it| it.udid.eq_ignore_ascii_case(wanted) || it.name.eq_ignore_ascii_case(wanted));
    found
        .into_iter()
        .min_by_key(|simulator| !simulator.booted)
        .ok_or_else(|| {
            Error::input(
                FailureCode::DeviceUnavailable,
                format!("there is no iOS simulator called {wanted:?}"),
            )
            .hint("`retap build --simulators` lists them")
        })
}

/// The simulator that was named, booted if `may_boot`; else the one that is booted.
pub async fn choose(
    context: &Context,
    wanted: Option<&str>,
    selection: &Selection,
    may_boot: bool,
) -> Result<Simulator> {
    if let Some(wanted) = wanted {
        return match named(wanted).await? {
            simulator if simulator.booted || may_boot => simulator.boot(context).await,
            simulator => Err(Error {
                message: format!("{} is not booted", simulator.name),
                ..none_booted(&[simulator])
            }),
        };
    }
    let (mut booted, others): (Vec<_>, Vec<_>) =
        simulators().await?.into_iter().partition(|it| it.booted);
    match booted.len() {
        0 => Err(none_booted(&others)),
        1 => Ok(booted.remove(0)),
        _ => {
            let choice = |it: &Simulator| Choice {
                platform: Platform::Ios,
                name: format!("{}, {}", it.name, it.runtime),
                source_path: String::new(),
                selector: it.udid.clone(),
                command: format!("export RETAP_SIMULATOR={}", quoted(&it.udid)),
            };
            let chosen = selection.ask(
                context,
                "several simulators are booted",
                booted.iter().map(choice).collect(),
            );
            let index = chosen.await?;
            Ok(booted.remove(index))
        }
    }
}

pub(super) fn none_booted(simulators: &[Simulator]) -> Error {
    let example = quoted(
        simulators
            .first()
            .map_or("NAME", |simulator| &simulator.name),
    );
    Error::environment(FailureCode::DeviceUnavailable, "no iOS simulator is booted").hint(format!(
        "run `retap build --boot {example}`; `retap build --simulators` lists them all"
    ))
}

impl Simulator {
    pub(crate) async fn boot(self, context: &Context) -> Result<Self> {
        if !self.booted {
            context.progress(format!("booting {}", self.name));
            // This fails if somebody else has just booted it; any other failure shows again below.
            run(&["boot", &self.udid]).await.ok();
            run(&["bootstatus", &self.udid, "-b"]).await?;
        }
        Ok(Self {
            booted: true,
            ..self
        })
    }

    pub(crate) async fn app(&self, bundle_id: &str) -> Result<InstalledApp> {
        if bundle_id == SPRINGBOARD {
            let (executable, kind) = ("SpringBoard".into(), "System".into());
            return Ok(InstalledApp {
                bundle_id: bundle_id.into(),
                executable,
                kind,
                path: String::new(),
            });
        }
        let apps = listings::apps(&run(&["listapps", &self.udid]).await?)?;
        apps.iter().find(|app| app.bundle_id == bundle_id).cloned().ok_or_else(|| {
            let own: Vec<&str> = apps.iter().filter(|app| app.kind == "User").map(|app| &*app.bundle_id).collect();
            let own = if own.is_empty() { "no app of yours".into() } else { own.join(", ") };
            Error::environment(
                FailureCode::AppNotInstalled,
                format!("{bundle_id} is not installed on {}, which has {own}", self.name),
            )
            .hint("`retap build` builds and installs the project's app, and `retap build App.app` installs that one")
        })
    }

    pub(crate) async fn install(&self, app: &Path) -> Result<()> {
        run(&["install", &self.udid, &app.to_string_lossy()])
            .await
            .map(drop)
            .map_err(|error| {
                Error {
                    code: FailureCode::AppInstallFailed,
                    ..error
                }
                .hint("check that the app was built for the iOS simulator")
            })
    }

    pub(crate) async fn uninstall(&self, bundle_id: &str) -> Result<()> {
        run(&["uninstall", &self.udid, bundle_id]).await.map(drop)
    }

    /// Returns the app's process id. Unless `cold`, a running app is brought to the front as it is.
    pub(super) async fn launch(
        &self,
        bundle_id: &str,
        options: &LaunchOptions,
        cold: bool,
    ) -> Result<Option<u32>> {
        let mut launch = command(&["launch"]);
        launch
            .args(cold.then_some("--terminate-running-process"))
            .args([&self.udid, bundle_id]);
        launch.args(&options.launch_args);
        launch.envs(
            options
                .launch_env
                .iter()
                .map(|(name, value)| (format!("SIMCTL_CHILD_{name}"), value)),
        );
        let printed = output(launch, "simctl launch")
            .await
            .map_err(|error| Error {
                code: FailureCode::AppLaunchFailed,
                ..error
            })?;
        Ok(printed
            .split_whitespace()
            .next_back()
            .and_then(|pid| pid.parse().ok()))
    }
}
