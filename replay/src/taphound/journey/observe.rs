//! `observe`: reads the screen in front as TapHound's layout. It starts nothing and writes nothing.

use std::path::PathBuf;

use retap_engine::platform::android::{self, Backend};
use retap_engine::support::Context;
use retap_store::{Result, UiBackend};
use schemars::JsonSchema;
use serde::Serialize;

use super::layout::{LayoutElement, layout_of};
use super::workspace::{self, Workspace};

/// The arguments of `observe`.
#[derive(Clone, Debug, Default)]
pub struct ObserveRequest {
    pub config: Option<PathBuf>,
    pub device: Option<String>,
    pub ui_backend: Option<Backend>,
    pub logcat_lines: Option<u32>,
}

/// The result of `observe`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    pub status: &'static str,
    pub exit_code: u8,
    pub report: ObservedScreen,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObservedScreen {
    pub device_serial: String,
    pub package_name: String,
    /// The app's activity. It is absent while another app is in front.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    pub foreground: Foreground,
    pub ui_backend: UiBackend,
    pub ui_capture_duration_ms: u64,
    pub layout: Vec<LayoutElement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logcat: Option<Vec<String>>,
}

/// The app and the activity that are in front.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Foreground {
    pub package_name: String,
    pub activity: String,
}

/// Reads the device's screen once.
pub async fn observe(context: &Context, request: ObserveRequest) -> Result<Observed> {
    let workspace = Workspace::open(context.project())?;
    let config = workspace.config(request.config.as_deref())?;
    let app = config.app().map_err(workspace::invalid)?;
    let mut ui = config.ui.unwrap_or_default();
    if let Some(backend) = request.ui_backend {
        ui.backend = backend;
    }
    let device = request.device.as_deref();
    let reading =
        android::read_device(context, device, &app, ui, config.idle, request.logcat_lines);
    let screen = context.unless_cancelled(reading).await?;

    let (package, activity) = screen.tree.activity().unwrap_or_default();
    let app_activity = if package == &*app.id {
        Some(activity.to_owned())
    } else {
        None
    };
    let report = ObservedScreen {
        device_serial: screen.serial,
        package_name: app.id.to_string(),
        activity: app_activity,
        foreground: Foreground {
            package_name: package.to_owned(),
            activity: activity.to_owned(),
        },
        ui_backend: screen.ui_backend,
        ui_capture_duration_ms: screen.duration.as_millis() as u64,
        layout: layout_of(&screen.tree),
        logcat: screen.logcat,
    };
    Ok(Observed {
        status: "observed",
        exit_code: 0,
        report,
    })
}
