//! `doctor`: what this machine can do, each capability on its own, and how to mend what it cannot.

use std::collections::BTreeSet;
use std::path::PathBuf;

use retap_store::{Error, Platform, Result, Run, video};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Context, android, apps, ios, web};

/// Of several failures, the report names the one that comes first here.
const PRECEDENCE: [&str; 3] = [MISSING_TOOL, "DEVICE_UNAVAILABLE", "APP_NOT_INSTALLED"];
const MISSING_TOOL: &str = "ENVIRONMENT_MISSING_TOOL";

#[derive(Clone, Debug, Default)]
pub struct DoctorRequest {
    /// Only these are checked, and all must pass. If empty, all are checked and the project's own must pass.
    pub platforms: Vec<Platform>,
    /// First install the helpers that those platforms need.
    pub install: bool,
    pub wda_url: Option<String>,
    /// The Android device to check, if there are several.
    pub device: Option<String>,
    /// In place of `.taphound/config.json`.
    pub config: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Passed,
    Failed,
    NotRun,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    pub status: Status,
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_serial: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_code: Option<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    /// Whether its failure fails the whole.
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// What mends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    code: &'static str,
}

impl Check {
    pub(crate) fn not_run(name: &'static str) -> Self {
        let status = Status::NotRun;
        Self {
            name,
            status,
            platform: None,
            required: true,
            version: None,
            path: None,
            message: None,
            hint: None,
            code: "",
        }
    }

    /// `outcome` holds the version of what was found, if it has one.
    pub(crate) fn of(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(version) => Self {
                status: Status::Passed,
                version: Some(version).filter(|it| !it.is_empty()),
                ..Self::not_run(name)
            },
            Err(Error {
                code,
                message,
                hint,
                ..
            }) => {
                let code = PRECEDENCE
                    .into_iter()
                    .find(|known| *known == code)
                    .unwrap_or(MISSING_TOOL);
                Self {
                    status: Status::Failed,
                    message: Some(message),
                    hint,
                    code,
                    ..Self::not_run(name)
                }
            }
        }
    }

    /// retap works without it, only less well.
    pub(crate) fn optional(self) -> Self {
        Self {
            required: false,
            ..self
        }
    }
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
    let has_failed = |code: &&str| {
        checks
            .iter()
            .any(|check| check.required && check.code == *code)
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
