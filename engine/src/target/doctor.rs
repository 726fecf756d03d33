//! The `doctor` command, which checks each capability of this machine and says how to fix a missing
//! one.

use std::collections::BTreeSet;

use retap_store::{FailureCode, Platform, Result, Run, video};
use schemars::JsonSchema;
use serde::Serialize;

use crate::platform::check::FAILURE_CODES_BY_PRIORITY;
pub use crate::platform::check::{Check, DoctorRequest, Status};
use crate::platform::{android, ios, web};
use crate::support::Context;
use crate::target::apps;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub status: Status,
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_serial: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_code: Option<FailureCode>,
}

pub async fn doctor(context: &Context, request: DoctorRequest) -> Result<Diagnosis> {
    context
        .unless_cancelled(async { Ok(diagnose(context, &request).await) })
        .await
}

async fn diagnose(context: &Context, request: &DoctorRequest) -> Diagnosis {
    // If the user names no platform, all are checked, but only the project's own must pass.
    let named = BTreeSet::from_iter(request.platforms.iter().copied());
    let checked = if named.is_empty() {
        BTreeSet::from(Platform::ALL)
    } else {
        named.clone()
    };
    let required = if named.is_empty() {
        project_platforms(context)
    } else {
        named
    };
    let mut checks = vec![storage_check(context), video_check()];
    let mut device_serial = None;
    for platform in checked {
        let platform_checks = match platform {
            Platform::Web => web::doctor::checks(context).await,
            Platform::Android => {
                let (android_checks, serial) = android::doctor::checks(context, request).await;
                device_serial = serial;
                android_checks
            }
            Platform::Ios => ios::doctor::checks(context, request).await,
        };
        for mut check in platform_checks {
            check.platform = Some(platform);
            check.required = check.required && required.contains(&platform);
            checks.push(check);
        }
    }
    let has_failed = |code: &FailureCode| {
        checks
            .iter()
            .any(|check| check.required && check.code.as_ref() == Some(code))
    };
    let failure_code = FAILURE_CODES_BY_PRIORITY.into_iter().find(has_failed);
    let status = if failure_code.is_some() {
        Status::Failed
    } else {
        Status::Passed
    };
    Diagnosis {
        status,
        checks,
        device_serial,
        failure_code,
    }
}

/// The platforms of the project's apps, or the web if it has none.
fn project_platforms(context: &Context) -> BTreeSet<Platform> {
    let project = context.project();
    let detected = apps::detect(project).unwrap_or_default();
    let mut platforms: BTreeSet<Platform> = detected.iter().map(|app| app.platform).collect();
    if project.dir.join(".taphound").is_dir() {
        platforms.insert(Platform::Android);
    }
    if platforms.is_empty() {
        platforms.insert(Platform::Web);
    }
    platforms
}

fn storage_check(context: &Context) -> Check {
    let outcome = match context.catalogue.scratch() {
        Ok(_) => Ok(String::new()),
        Err(error) => Err(error.hint("set RETAP_HOME to a folder that you can write to")),
    };
    let mut check = Check::of("storage", outcome);
    check.path = Some(context.catalogue.home().to_owned());
    check
}

/// The notice to show for a run that ended with screens but no video.
pub fn video_notice(run: &Run) -> Option<String> {
    let has_screens = run.screens().next().is_some();
    let ended_without_video = run.ended().is_some_and(|ended| ended.videos.is_empty());
    if !has_screens || !ended_without_video {
        return None;
    }
    let notice =
        "video is off: the run was recorded without it; `retap doctor` says how to turn it on";
    Some(notice.into())
}

fn video_check() -> Check {
    let helper = video::helper();
    let install_ffmpeg = if cfg!(target_os = "macos") {
        "brew install ffmpeg"
    } else {
        "sudo apt-get install ffmpeg"
    };
    let hint = if helper.is_some() {
        format!(
            "run `{install_ffmpeg}`; if its version differs from the one retap was built with, build retap again"
        )
    } else {
        "put retap-video beside retap; `scripts/setup && cargo install --locked --path cli` in retap's source does".into()
    };
    let outcome = video::version().map_err(|error| error.hint(hint));
    let mut check = Check::of("video", outcome);
    check.path = helper;
    check.optional()
}
