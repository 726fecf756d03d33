//! The `retap_doctor`, `retap_init` and `retap_build` tools.

use std::path::PathBuf;

use retap_engine::explore::init::Initialised;
use retap_engine::target::apps::BuildRequest;
use retap_engine::target::doctor::{self, Diagnosis, DoctorRequest};
use retap_replay::request::{self, BuildResult};
use retap_store::{Platform, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Budget, Login, Surface, launch_options_from, missing};
use crate::mcp::tool::{Call, Tool};

/// Check what this machine can drive, and how to mend what it cannot.
#[derive(Deserialize, JsonSchema)]
pub struct Doctor {
    platform: Option<Platform>,
}

impl Tool for Doctor {
    const NAME: &str = "doctor";
    const IS_READ_ONLY: bool = true;
    type Output = Diagnosis;

    async fn call(self, call: &Call) -> Result<Answer<Diagnosis>> {
        let from_environment = launch_options_from([])?;
        let request = DoctorRequest {
            platforms: Vec::from_iter(self.platform),
            wda_url: from_environment.ios.wda_url,
            ..DoctorRequest::default()
        };
        let diagnosis = doctor::doctor(&call.context, request).await?;
        Ok(Answer::plain(diagnosis))
    }
}

/// Find the apps in a repository, choose the default, and write .retap/.
#[derive(Deserialize, JsonSchema)]
pub struct Init {
    /// inspect (the default) writes nothing. explore writes, then explores.
    operation: Option<Operation>,
    /// Which app: its id, name or path.
    target: Option<String>,
    /// Where the web app already runs, so that retap does not start it.
    url: Option<String>,
    #[serde(flatten)]
    budget: Budget,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    surface: Surface,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Inspect,
    #[serde(alias = "refresh")]
    Write,
    Explore,
}

impl Tool for Init {
    const NAME: &str = "init";
    const IGNORED: &[&str] = &["maxContracts", "outDir"];
    type Output = Initialised;

    async fn call(self, call: &Call) -> Result<Answer<Initialised>> {
        let operation = self.operation.unwrap_or(Operation::Inspect);
        let mut launch = self.surface.launch_options(call)?;
        launch.selection.target = self.target;
        let request = request::Init {
            url: self.url,
            dry_run: operation == Operation::Inspect,
            explore: operation == Operation::Explore,
            budget: self.budget.budget(),
            login: self.login.login(),
            launch,
        };
        request.run(&call.context).await.map(Answer::quoting_app)
    }
}

/// Build an Android or iOS app and install it; list or boot simulators.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Build {
    action: Option<Verb>,
    /// A project folder, .xcodeproj or .xcworkspace; or an APK or .app to install. Default: the project.
    source: Option<PathBuf>,
    platform: Option<Platform>,
    scheme: Option<String>,
    /// Xcode's configuration or Gradle's variant. Default: Debug.
    configuration: Option<String>,
    /// Default: true.
    install: Option<bool>,
    /// Uninstall first, so that the app's data goes too.
    #[serde(default)]
    clean_install: bool,
    /// Its name or UDID.
    simulator: Option<String>,
    /// Android serial.
    device: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Build,
    Install,
    #[serde(alias = "list_simulators")]
    Simulators,
    Boot,
}

impl Tool for Build {
    const NAME: &str = "build";
    const ALIASES: &[(&str, &str)] = &[
        ("project", "source"),
        ("workspace", "source"),
        ("udid", "simulator"),
        ("name", "simulator"),
    ];
    type Output = BuildResult;

    async fn call(self, call: &Call) -> Result<Answer<BuildResult>> {
        let mut boot = None;
        if self.action == Some(Verb::Boot) {
            let simulator = self.simulator.clone();
            boot = Some(simulator.ok_or_else(|| missing("boot", "`simulator`"))?);
        }
        let platform = self.platform.map(|platform| platform.to_string());
        let flags = [
            ("platform", platform),
            ("simulator", self.simulator),
            ("device", self.device),
        ];
        let request = request::Build {
            app: BuildRequest {
                source: self.source.map(|source| call.path(source)),
                options: launch_options_from(flags)?,
                scheme: self.scheme,
                configuration: self.configuration,
                skip_install: self.install == Some(false) && self.action != Some(Verb::Install),
                clean_install: self.clean_install,
            },
            list_simulators: self.action == Some(Verb::Simulators),
            boot,
        };
        request.run(&call.context).await.map(Answer::plain)
    }
}
