//! Lists, boots and controls simulators with `xcrun simctl`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use retap_store::{Error, FailureCode, Platform, Result};
use tokio::time::{Instant, timeout};
use tracing::debug;

use super::SPRINGBOARD;
use super::listings::{self, InstalledApp, Simulator};
use crate::platform::LaunchOptions;
use crate::support::Context;
use crate::support::process::quoted;
use crate::support::selection::{Choice, Selection};

/// The limit for any command. It is long because a first boot migrates data for minutes.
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

/// Runs one of Xcode's programs, which must succeed, and returns its standard output.
///
/// `what` names the program and its subcommand. It is logged, so it must hold no other argument.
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
    command.stdin(Stdio::null()).kill_on_drop(true);
    let started_at = Instant::now();
    let output = timeout(TIMEOUT, command.output())
        .await
        .map_err(|_| failed(format!("no answer within {} s", TIMEOUT.as_secs())))?
        .map_err(|error| failed(error.to_string()))?;
    debug!(
        program = what,
        exit_code = output.status.code(),
        duration_ms = started_at.elapsed().as_millis(),
        "a program of Xcode ended"
    );
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(failed(format!("{} ({})", stderr.trim(), output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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

/// Returns the simulator of that name or UDID.
///
/// Names repeat, so a booted simulator is preferred, and then the one with the newest runtime.
pub async fn named(wanted: &str) -> Result<Simulator> {
    let mut matching = simulators().await?;
    matching.retain(|simulator| {
        simulator.udid.eq_ignore_ascii_case(wanted) || simulator.name.eq_ignore_ascii_case(wanted)
    });
    let best = matching
        .into_iter()
        .min_by_key(|simulator| !simulator.booted);
    best.ok_or_else(|| {
        let message = format!("there is no iOS simulator called {wanted:?}");
        Error::input(FailureCode::DeviceUnavailable, message)
            .hint("`retap build --simulators` lists them")
    })
}

/// Returns the simulator that was named, and boots it if `may_boot`.
///
/// Without a name, it returns the booted one, and asks the user if there are several.
pub async fn choose(
    context: &Context,
    wanted: Option<&str>,
    selection: &Selection,
    may_boot: bool,
) -> Result<Simulator> {
    if let Some(wanted) = wanted {
        let simulator = named(wanted).await?;
        if simulator.booted || may_boot {
            return simulator.boot(context).await;
        }
        return Err(Error {
            message: format!("{} is not booted", simulator.name),
            ..none_booted(&[simulator])
        });
    }
    let all = simulators().await?;
    let mut booted = all.clone();
    booted.retain(|simulator| simulator.booted);
    let index = match booted.len() {
        0 => return Err(none_booted(&all)),
        1 => 0,
        _ => {
            let choices = booted.iter().map(choice_of).collect();
            selection
                .ask(context, "several simulators are booted", choices)
                .await?
        }
    };
    Ok(booted.remove(index))
}

fn choice_of(simulator: &Simulator) -> Choice {
    Choice {
        platform: Platform::Ios,
        name: format!("{}, {}", simulator.name, simulator.runtime),
        source_path: String::new(),
        selector: simulator.udid.clone(),
        command: format!("export RETAP_SIMULATOR={}", quoted(&simulator.udid)),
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
            // This fails if somebody else has just booted it. `bootstatus` reports any real failure.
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
            return Ok(InstalledApp {
                bundle_id: bundle_id.into(),
                executable: "SpringBoard".into(),
                kind: "System".into(),
                path: String::new(),
            });
        }
        let listing = run(&["listapps", &self.udid]).await?;
        let apps = listings::apps(&listing)?;
        match apps.iter().find(|app| app.bundle_id == bundle_id) {
            Some(app) => Ok(app.clone()),
            None => Err(self.not_installed(bundle_id, &apps)),
        }
    }

    fn not_installed(&self, bundle_id: &str, installed: &[InstalledApp]) -> Error {
        let user_apps: Vec<&str> = installed
            .iter()
            .filter(|app| app.kind == "User")
            .map(|app| app.bundle_id.as_str())
            .collect();
        let listed = if user_apps.is_empty() {
            "no app of yours".into()
        } else {
            user_apps.join(", ")
        };
        let message = format!(
            "{bundle_id} is not installed on {}, which has {listed}",
            self.name
        );
        let hint = "`retap build` builds and installs the project's app, and `retap build App.app` installs that one";
        Error::environment(FailureCode::AppNotInstalled, message).hint(hint)
    }

    pub(crate) async fn install(&self, app: &Path) -> Result<()> {
        if let Err(mut error) = run(&["install", &self.udid, &app.to_string_lossy()]).await {
            error.code = FailureCode::AppInstallFailed;
            return Err(error.hint("check that the app was built for the iOS simulator"));
        }
        Ok(())
    }

    pub(crate) async fn uninstall(&self, bundle_id: &str) -> Result<()> {
        run(&["uninstall", &self.udid, bundle_id]).await?;
        Ok(())
    }

    /// Starts the app and returns its process id.
    ///
    /// A running app is restarted, unless the options say to bring it to the front as it is.
    pub(super) async fn launch(
        &self,
        bundle_id: &str,
        options: &LaunchOptions,
    ) -> Result<Option<u32>> {
        let mut launch = command(&["launch"]);
        if !options.as_is {
            launch.arg("--terminate-running-process");
        }
        launch.args([&self.udid, bundle_id]);
        launch.args(&options.launch_args);
        for (name, value) in &options.launch_env {
            launch.env(format!("SIMCTL_CHILD_{name}"), value);
        }
        let printed = output(launch, "simctl launch")
            .await
            .map_err(|error| Error {
                code: FailureCode::AppLaunchFailed,
                ..error
            })?;
        let last_word = printed.split_whitespace().next_back();
        Ok(last_word.and_then(|pid| pid.parse().ok()))
    }
}
