//! The requests of `init` and `build`.

use retap_engine::explore::init::{self, InitRequest, Initialised};
use retap_engine::platform::LaunchOptions;
use retap_engine::support::Context;
use retap_engine::target::apps::{self, BuildRequest, Built, Simulators};
use retap_store::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Budget, Login, refuse_options};

#[derive(Clone, Default)]
pub struct Init {
    pub url: Option<String>,
    pub dry_run: bool,
    pub explore: bool,
    pub budget: Budget,
    pub login: Login,
    pub launch: LaunchOptions,
}

impl Init {
    pub async fn run(self, context: &Context) -> Result<Initialised> {
        let mut explore = None;
        if self.explore {
            refuse_options("with exploring", &[(self.dry_run, "a dry run")])?;
            let mut allowance = self.budget.allowance(Budget::BRIEF_ACTIONS)?;
            allowance.credentials = self.login.credentials(context)?;
            explore = Some(allowance);
        }
        let request = InitRequest {
            options: self.launch,
            url: self.url,
            dry_run: self.dry_run,
            explore,
        };
        init::init(context, request).await
    }
}

#[derive(Clone, Default)]
pub struct Build {
    pub app: BuildRequest,
    /// List the simulators, and build nothing.
    pub list_simulators: bool,
    /// Boot this simulator, and build nothing.
    pub boot: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum BuildResult {
    App(Built),
    Simulators(Simulators),
}

impl Build {
    pub async fn run(self, context: &Context) -> Result<BuildResult> {
        let source = (self.app.source.is_some(), "something to build");
        if self.list_simulators {
            let boot = (self.boot.is_some(), "a simulator to boot");
            refuse_options("when listing simulators", &[source, boot])?;
            return apps::simulators().await.map(BuildResult::Simulators);
        }
        if let Some(simulator) = &self.boot {
            refuse_options("when booting a simulator", &[source])?;
            return apps::boot(context, simulator)
                .await
                .map(BuildResult::Simulators);
        }
        if self.app.skip_install {
            refuse_options(
                "when nothing is installed",
                &[(self.app.clean_install, "a clean install")],
            )?;
        }
        apps::build(context, self.app).await.map(BuildResult::App)
    }
}
