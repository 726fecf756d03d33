//! `doctor`: what this machine can do, each capability on its own, and how to mend what it cannot.

use std::collections::BTreeSet;

use retap_store::{FailureCode, Platform, Result, Run, video};
use schemars::JsonSchema;
use serde::Serialize;

use crate::platform::check::PRECEDENCE;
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
    let named = BTreeSet::from_iter(request.platforms.iter().copied());
    let (checked, required) = match named.is_empty() {
        true => (
            [Platform::Web, Platform::Android, Platform::Ios].into(),
            projects_platforms(context),
        ),
        false => (named.clone(), named),
    };
    let (mut checks, mut device_serial) = (vec![storage(context), video()], None);
    for platform in checked {
        let found = match platform {
            Platform::Web => web::doctor::checks(context).await,
            Platform::Android => {
                let found;
                (found, device_serial) = android::doctor::checks(context, request).await;
                found
            }
            Platform::Ios => ios::doctor::checks(context, request).await,
        };
        let is_required = required.contains(&platform);
        checks.extend(found.into_iter().map(|it| Check {
            platform: Some(platform),
            required: it.required && is_required,
            ..it
        }));
    }
    let has_failed = |code: &FailureCode| {
        checks
            .iter()
            .any(|check| check.required && check.code.as_ref() == Some(code))
    };
    let failure_code = PRECEDENCE.into_iter().find(has_failed);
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

fn projects_platforms(context: &Context) -> BTreeSet<Platform> {
    let mut platforms: BTreeSet<_> = apps::detect(context.project())
        .iter()
        .flatten()
        .map(|app| app.platform)
        .collect();
    platforms.extend(
        context
            .project()
            .dir
            .join(".taphound")
            .is_dir()
            .then_some(Platform::Android),
    );
    platforms.extend(platforms.is_empty().then_some(Platform::Web));
    platforms
}

fn storage(context: &Context) -> Check {
    let writable = context.catalogue.scratch().map(|_| String::new());
    let check = Check::of(
        "storage",
        writable.map_err(|error| error.hint("set RETAP_HOME to a folder that you can write to")),
    );
    Check {
        path: Some(context.catalogue.home().to_owned()),
        ..check
    }
}

/// What to tell of a run that ended with screens but no video.
pub fn video_notice(run: &Run) -> Option<String> {
    let is_unfilmed =
        run.screens().next().is_some() && run.ended().is_some_and(|ended| ended.videos.is_empty());
    is_unfilmed.then(|| {
        "video is off: the run was recorded without it; `retap doctor` says how to turn it on"
            .into()
    })
}

fn video() -> Check {
    let libraries = if cfg!(target_os = "macos") {
        "brew install ffmpeg"
    } else {
        "sudo apt-get install ffmpeg"
    };
    let hint = match video::helper() {
        Some(_) => {
            format!("run `{libraries}`; if its version differs from the one retap was built with, build retap again")
        }
        None => {
            "put retap-video beside retap; `scripts/setup && cargo install --locked --path cli` in retap's source does"
                .into()
        }
    };
    Check {
        path: video::helper(),
        ..Check::of("video", video::version().map_err(|error| error.hint(hint)))
    }
    .optional()
}
