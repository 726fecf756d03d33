use std::path::PathBuf;

use retap_engine::apps::{self, BuildRequest, Built, InitRequest, Initialised, Simulators};
use retap_engine::doctor::{self, Diagnosis, DoctorRequest};
use retap_engine::explore::Allowance;
use retap_store::{Platform, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::answer::Answer;
use crate::mcp::parameters::{Budget, Login, Surface, launch_options_from, missing};
use crate::mcp::tool::{Call, Tool};
use crate::output::{Present, Terminal};

const INIT_ACTIONS: usize = 40;

/// Check what this machine can drive, and how to mend what it cannot.
#[derive(Deserialize, JsonSchema)]
pub struct Doctor {
    /// Default: all.
    platform: Option<Platform>,
}

impl Tool for Doctor {
    const NAME: &str = "doctor";
    const IS_READ_ONLY: bool = true;
    type Output = Diagnosis;

    async fn call(self, call: &Call) -> Result<Answer<Diagnosis>> {
        let (platforms, wda_url) = (
            Vec::from_iter(self.platform),
            launch_options_from([])?.ios.wda_url,
        );
        doctor::doctor(
            &call.context,
            DoctorRequest {
                platforms,
                wda_url,
                ..DoctorRequest::default()
            },
        )
        .await
        .map(Answer::plain)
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
        let (operation, mut options) = (
            self.operation.unwrap_or(Operation::Inspect),
            self.surface.launch_options(call)?,
        );
        options.selection.target = self.target;
        let allowance = Allowance {
            credentials: self.login.credentials(&call.context)?,
            ..self.budget.allowance(INIT_ACTIONS)
        };
        let (dry_run, explore) = (
            operation == Operation::Inspect,
            (operation == Operation::Explore).then_some(allowance),
        );
        apps::init(
            &call.context,
            InitRequest {
                options,
                url: self.url,
                dry_run,
                explore,
            },
        )
        .await
        .map(Answer::quoting_app)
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
    /// An Android device's serial.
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

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Made {
    App(Built),
    Simulators(Simulators),
}

impl Tool for Build {
    const NAME: &str = "build";
    const ALIASES: &[(&str, &str)] = &[
        ("project", "source"),
        ("workspace", "source"),
        ("udid", "simulator"),
        ("name", "simulator"),
    ];
    type Output = Made;

    async fn call(self, call: &Call) -> Result<Answer<Made>> {
        let Self {
            action,
            source,
            platform,
            scheme,
            configuration,
            install,
            clean_install,
            simulator,
            device,
        } = self;
        Ok(Answer::plain(match action {
            Some(Verb::Simulators) => Made::Simulators(apps::simulators().await?),
            Some(Verb::Boot) => {
                let simulator = simulator.ok_or_else(|| missing("boot", "`simulator`"))?;
                Made::Simulators(apps::boot(&call.context, &simulator).await?)
            }
            None | Some(Verb::Build | Verb::Install) => {
                let flags = [
                    ("platform", platform.map(|it| it.to_string())),
                    ("simulator", simulator),
                    ("device", device),
                ];
                let (source, options) = (
                    source.map(|source| call.path(source)),
                    launch_options_from(flags)?,
                );
                let skip_install = install == Some(false) && action != Some(Verb::Install);
                let request = BuildRequest {
                    source,
                    options,
                    scheme,
                    configuration,
                    skip_install,
                    clean_install,
                };
                Made::App(apps::build(&call.context, request).await?)
            }
        }))
    }
}

impl Present for Made {
    fn present(&self, out: &mut Terminal) {
        match self {
            Self::App(built) => built.present(out),
            Self::Simulators(simulators) => simulators.present(out),
        }
    }
}
