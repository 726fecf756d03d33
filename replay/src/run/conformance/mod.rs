//! `doctor --conformance`: drives a real app on each attached device or simulator, and says what works there.
//!
//! This file opens the devices and collects the results, and `checks` has the checks.

mod checks;

use retap_engine::runner::{Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::doctor::Status;
use retap_engine::target::{LaunchOptions, Launcher, Target};
use retap_store::{Error, ErrorKind, FailureCode, Platform, Purpose, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::checks::{Outcome, Suite};

const ANDROID_SETTINGS: &str = "com.android.settings";
const IOS_SETTINGS: &str = "com.apple.Preferences";

pub struct ConformanceRequest {
    /// Each of these must have a device. If it is empty, any that has one is checked.
    pub platforms: Vec<Platform>,
    /// The id of an installed app to use in place of the system's Settings.
    pub app: Option<String>,
    pub launch: LaunchOptions,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conformance {
    pub status: Status,
    pub devices: Vec<DeviceReport>,
    /// Why a platform that was not named was left out.
    pub not_checked: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeviceReport {
    pub platform: Platform,
    /// The model and the system's version.
    pub build: String,
    pub app: String,
    /// The run that holds everything that the checks did and saw.
    pub run_id: String,
    pub checks: Vec<ConformanceCheck>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ConformanceCheck {
    pub name: &'static str,
    pub status: Status,
    /// What was seen, why it failed, or why it could not be tried.
    pub detail: String,
}

impl ConformanceCheck {
    fn new(name: &'static str, outcome: Outcome) -> Self {
        let (status, detail) = match outcome {
            Outcome::Passed(detail) => (Status::Passed, detail),
            Outcome::Failed(detail) => (Status::Failed, detail),
            Outcome::NotRun(detail) => (Status::NotRun, detail),
        };
        Self {
            name,
            status,
            detail,
        }
    }
}

pub async fn check(context: &Context, request: ConformanceRequest) -> Result<Conformance> {
    if request.platforms.contains(&Platform::Web) {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            "--conformance checks devices, and not the web",
        )
        .hint("name android or ios, or no platform"));
    }
    let is_named = !request.platforms.is_empty();
    let mut devices = Vec::new();
    let mut not_checked = Vec::new();
    for platform in [Platform::Android, Platform::Ios] {
        if is_named && !request.platforms.contains(&platform) {
            continue;
        }
        match check_device(context, platform, &request).await {
            Ok(report) => devices.push(report),
            Err(error) if !is_named && error.kind == ErrorKind::Environment => {
                not_checked.push(format!("{platform}: {}", error.message));
            }
            Err(error) => return Err(error),
        }
    }
    if devices.is_empty() {
        let message = format!("no device can be checked; {}", not_checked.join("; "));
        return Err(Error::environment(FailureCode::DeviceUnavailable, message)
            .hint("attach a device or boot a simulator; `retap doctor android ios` says what is missing"));
    }
    let mut checks = devices.iter().flat_map(|device| &device.checks);
    let status = if checks.any(|check| check.status == Status::Failed) {
        Status::Failed
    } else {
        Status::Passed
    };
    Ok(Conformance {
        status,
        devices,
        not_checked,
    })
}

async fn check_device(
    context: &Context,
    platform: Platform,
    request: &ConformanceRequest,
) -> Result<DeviceReport> {
    let settings = if platform == Platform::Ios {
        IOS_SETTINGS
    } else {
        ANDROID_SETTINGS
    };
    let app = request.app.as_deref().unwrap_or(settings);
    let target = Target::recorded(platform, app)?;
    let launcher = Launcher::new(context, request.launch.clone());
    // Like a replay, it installs nothing and does not become the project's latest run.
    let mut plan = Plan::new(Purpose::Verify, target.clone());
    plan.name = Some("conformance".into());
    let mut runner = Runner::start(&launcher, plan).await?;
    let mut suite = Suite::new(&mut runner, &target, &request.launch);
    let outcome = suite.run().await;
    let (mut checks, run) = runner.finish(outcome).await?;
    checks.push(ConformanceCheck::new(
        "screenshots",
        checks::screenshots(&run)?,
    ));
    checks.push(ConformanceCheck::new("video", checks::video(&run)?));
    checks.push(ConformanceCheck::new(
        "audit",
        checks::audit(context, &run)?,
    ));
    Ok(DeviceReport {
        platform,
        build: run.provenance().build.clone(),
        app: app.to_owned(),
        run_id: run.id().to_owned(),
        checks,
    })
}
