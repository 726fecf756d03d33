//! The iOS checks of `doctor`.

use std::process::Command;

use retap_store::{Error, FailureCode, Result};

use super::agent::Agent;
use super::installation::{Installation, VERSION};
use super::{listings, simctl};
use crate::platform::check::{Check, DoctorRequest};
use crate::support::{Context, http};

pub async fn checks(context: &Context, request: &DoctorRequest) -> Vec<Check> {
    if let Err(error) = simctl::require_xcode() {
        return vec![
            Check::of("xcode", Err(error)),
            Check::not_run("simulator"),
            Check::not_run("webdriveragent"),
        ];
    }
    vec![
        Check::of("xcode", xcode().await),
        Check::of("simulator", simulator().await),
        Check::of(
            "webdriveragent",
            agent(context, request.wda_url.as_deref(), request.install).await,
        ),
    ]
}

async fn xcode() -> Result<String> {
    let mut version = Command::new("xcodebuild");
    version.arg("-version");
    let printed = simctl::output(version, "xcodebuild -version").await;
    let printed = printed.map_err(|error| {
        error.hint("install Xcode, then run `sudo xcode-select -s /Applications/Xcode.app`")
    })?;
    Ok(printed.lines().next().unwrap_or_default().to_owned())
}

async fn simulator() -> Result<String> {
    let listing = simctl::run(&["list", "-j", "runtimes"]).await?;
    if listings::runtimes(&listing)?.is_empty() {
        return Err(
            Error::environment(FailureCode::DeviceUnavailable, "Xcode has no iOS runtime")
                .hint("run `xcodebuild -downloadPlatform iOS`"),
        );
    }
    let simulators = simctl::simulators().await?;
    match simulators.iter().find(|simulator| simulator.booted) {
        Some(booted) => Ok(format!("{}, {}", booted.name, booted.runtime)),
        None => Err(simctl::none_booted(&simulators)),
    }
}

async fn agent(context: &Context, wda_url: Option<&str>, install: bool) -> Result<String> {
    if let Some(url) = wda_url {
        let agent = Agent::at(http::parse_url(url)?.as_str());
        agent.status().await?;
        return Ok(format!("running at {url}"));
    }
    let installation = Installation::of(context);
    if install {
        installation.build(context).await?;
    }
    installation.require()?;
    Ok(VERSION.into())
}
