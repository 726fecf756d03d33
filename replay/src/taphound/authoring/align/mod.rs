//! `align camera`: writes the External Flow for a device's own camera, by taking one photo with it.
//!
//! This file drives the camera and writes the Flow, and `button` recognizes the camera's buttons.

mod button;

use std::path::PathBuf;

use retap_engine::platform::LaunchOptions;
use retap_engine::platform::android::strict::QualifiedName;
use retap_engine::platform::android::{AndroidApp, Camera, Config};
use retap_engine::runner::{Expectation, Plan, Runner};
use retap_engine::support::Context;
use retap_engine::target::{Launcher, Target};
use retap_store::{
    Action, Error, Failure, FailureCode, LayoutLocator, Purpose, Result, Run, Step, Tree, files,
};
use serde::Serialize;

use self::button::{Button, CONFIRM, SHUTTER};
use super::flows::ExternalFlow;
use crate::taphound::journey::workspace::Workspace;
use crate::taphound::journey::{ExternalStep, JourneyAction, canonical};

const BUTTON_TIMEOUT_MS: u64 = 8000;

/// The arguments of `align camera`.
#[derive(Clone, Debug, Default)]
pub struct AlignRequest {
    pub config: Option<PathBuf>,
    pub overwrites: bool,
    pub launch: LaunchOptions,
}

/// The result of `align camera`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Aligned {
    pub status: &'static str,
    pub exit_code: u8,
    pub flow: WrittenFlow,
    pub probe: Probe,
    pub device_serial: String,
    pub run_id: String,
}

#[derive(Debug, Serialize)]
pub struct WrittenFlow {
    pub path: PathBuf,
    pub overwritten: bool,
    pub name: String,
    pub steps: usize,
}

/// What was found out about the camera.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub package_name: QualifiedName,
    pub activity_name: QualifiedName,
    pub shutter_resource_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm_resource_id: Option<String>,
}

/// Returns the path that the Flow will be written to. It fails if a file is there and may not be replaced.
pub fn destination(context: &Context, request: &AlignRequest) -> Result<PathBuf> {
    let workspace = Workspace::open(context.project())?;
    let path = workspace.path(ExternalFlow::path(ExternalFlow::PHOTO_CAPTURE));
    if path.symlink_metadata().is_ok() && !request.overwrites {
        let message = format!("{} exists", path.display());
        return Err(
            Error::input(FailureCode::AlignFlowExists, message).hint("pass --force to replace it")
        );
    }
    Ok(path)
}

/// Takes a photo with the device's camera, and writes the steps for that as an External Flow.
pub async fn camera(context: &Context, request: AlignRequest) -> Result<Aligned> {
    let path = destination(context, &request)?;
    let android_config = match request.config {
        Some(given) => Some(Config::read(&context.project().dir.join(given))?),
        None => None,
    };
    let device = request.launch.device.as_deref();
    let camera = context.unless_cancelled(Camera::open(device)).await?;
    let launch = LaunchOptions {
        device: Some(camera.serial().to_owned()),
        android_config,
        ..request.launch
    };
    let probed = probe_camera(context, launch, &camera.package).await;
    camera.stop().await;
    let (buttons, run) = probed?;

    let probe = buttons.probe(&camera.package);
    let flow = buttons.into_flow(&camera.package);
    let overwritten = path.exists();
    files::write_atomically(&path, canonical::pretty(&flow).as_bytes())?;
    Ok(Aligned {
        status: "written",
        exit_code: 0,
        flow: WrittenFlow {
            path,
            overwritten,
            name: flow.name,
            steps: flow.steps.len(),
        },
        probe,
        device_serial: camera.serial().to_owned(),
        run_id: run.id().to_owned(),
    })
}

/// The buttons that take a photo and keep it.
struct CameraButtons {
    shutter: FoundButton,
    /// It is absent if the camera closes as soon as the photo is taken.
    confirm: Option<FoundButton>,
}

struct FoundButton {
    locator: LayoutLocator,
    activity: QualifiedName,
}

impl CameraButtons {
    fn probe(&self, package: &QualifiedName) -> Probe {
        let confirm = self.confirm.as_ref();
        Probe {
            package_name: package.clone(),
            activity_name: self.shutter.activity.clone(),
            shutter_resource_id: self.shutter.locator.resource_id.clone(),
            confirm_resource_id: confirm.and_then(|button| button.locator.resource_id.clone()),
        }
    }

    fn into_flow(self, package: &QualifiedName) -> ExternalFlow {
        let entry_activity = self.shutter.activity.clone();
        let wait = ExternalStep {
            action: JourneyAction::Wait {},
            expected_activity: entry_activity.clone(),
            expect: None,
        };
        let mut steps = vec![wait, self.shutter.into_click()];
        if let Some(confirm) = self.confirm {
            steps.push(confirm.into_click());
        }
        let description = format!("Take a photo with {package}");
        ExternalFlow::new(
            ExternalFlow::PHOTO_CAPTURE,
            description,
            package.clone(),
            entry_activity,
            steps,
        )
    }
}

impl FoundButton {
    fn into_click(self) -> ExternalStep {
        ExternalStep {
            action: JourneyAction::Click {
                locator: self.locator,
                fallback: None,
            },
            expected_activity: self.activity,
            expect: None,
        }
    }
}

/// Finds the buttons of the camera, which is already open, in a run of its own.
async fn probe_camera(
    context: &Context,
    launch: LaunchOptions,
    package: &QualifiedName,
) -> Result<(CameraButtons, Run)> {
    let app = AndroidApp {
        id: package.clone(),
        activity: None,
        apk: None,
    };
    let plan = Plan::new(Purpose::Look, Target::Android(app));
    let mut runner = Runner::start(&Launcher::new(context, launch), plan).await?;
    let buttons = take_photo(&mut runner, package).await;
    runner.finish(buttons).await
}

/// Presses the shutter. The button that would keep the photo is found but not pressed.
async fn take_photo(runner: &mut Runner, package: &str) -> Result<CameraButtons> {
    let Some(shutter) = wait_for_button(runner, Action::Settle, &SHUTTER, package).await? else {
        let message = format!("{package} did not stay in front");
        return Err(Error::input(FailureCode::AlignCameraNotLaunched, message)
            .hint("open it once by hand, and answer its prompts"));
    };
    let press = Action::Tap {
        target: shutter.locator.clone().into(),
    };
    let confirm = wait_for_button(runner, press, &CONFIRM, package).await?;
    Ok(CameraButtons { shutter, confirm })
}

/// Performs `action`, then waits for the button. Returns `None` if the camera is no longer in front.
async fn wait_for_button(
    runner: &mut Runner,
    action: Action,
    button: &Button,
    package: &str,
) -> Result<Option<FoundButton>> {
    let device_error = |message: String| {
        Error::check_failed(FailureCode::JourneyActionFailed, message)
            .hint("check that the device is unlocked")
    };
    let step = Step {
        timeout_ms: Some(BUTTON_TIMEOUT_MS),
        ..action.into()
    };
    let expected = ExpectedButton { button, package };
    let result = runner.perform_expecting(&step, Some(&expected)).await?;
    // A failure to locate the button is raised again by `find` below, with its own hint.
    if let Some(failure) = result.failure
        && !button.is_locate_failure(&failure.code)
    {
        return Err(device_error(failure.message));
    }
    match runner.observation() {
        Some(observation) => expected.find(&observation.tree),
        None => Err(device_error(String::new())),
    }
}

/// The expectation that the camera either shows a button or is no longer in front.
struct ExpectedButton<'a> {
    button: &'a Button,
    package: &'a str,
}

impl ExpectedButton<'_> {
    fn find(&self, tree: &Tree) -> Result<Option<FoundButton>> {
        if let Some((package, activity)) = tree.activity()
            && package == self.package
            && let Ok(activity) = activity.parse()
        {
            let locator = self.button.locate(tree)?;
            return Ok(Some(FoundButton { locator, activity }));
        }
        Ok(None)
    }
}

impl Expectation for ExpectedButton<'_> {
    fn judge(&self, tree: &Tree) -> Result<(), Failure> {
        match self.find(tree) {
            Ok(_) => Ok(()),
            Err(error) => Err(Failure::new(error.code, error.message)),
        }
    }
}
