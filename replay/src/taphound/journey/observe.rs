//! `observe`: the screen in front as TapHound's layout. It starts nothing and writes nothing.

use std::path::PathBuf;

use retap_engine::platform::android::{self, Backend, Ui};
use retap_engine::support::Context;
use retap_store::{Result, UiBackend};
use schemars::JsonSchema;
use serde::Serialize;

use super::layout::{LayoutElement, layout_of};
use super::workspace::{self, Workspace};

#[derive(Clone, Debug, Default)]
pub struct ObserveRequest {
    pub config: Option<PathBuf>,
    pub device: Option<String>,
    pub ui_backend: Option<Backend>,
    pub logcat_lines: Option<u32>,
}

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
    /// Absent while another app is in front.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    pub foreground: Foreground,
    pub ui_backend: UiBackend,
    pub ui_capture_duration_ms: u64,
    pub layout: Vec<LayoutElement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logcat: Option<Vec<String>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Foreground {
    pub package_name: String,
    pub activity: String,
}

pub async fn observe(context: &Context, request: ObserveRequest) -> Result<Observed> {
    let config = Workspace::open(context.project())?.config(request.config.as_deref())?;
    let (app, ui) = (
        config.app().map_err(workspace::invalid)?,
        config.ui.unwrap_or_default(),
    );
    let ui = Ui {
        backend: request.ui_backend.unwrap_or(ui.backend),
        ..ui
    };
    let glance = android::glance(
        request.device.as_deref(),
        &app,
        ui,
        config.idle,
        request.logcat_lines,
    );
    let glance = context.unless_cancelled(glance).await?;
    let (package, activity) = glance.tree.activity().unwrap_or_default();
    let report = ObservedScreen {
        device_serial: glance.serial,
        package_name: app.id.to_string(),
        activity: (package == &*app.id).then(|| activity.to_owned()),
        foreground: Foreground {
            package_name: package.to_owned(),
            activity: activity.to_owned(),
        },
        ui_backend: glance.ui_backend,
        ui_capture_duration_ms: glance.duration.as_millis() as u64,
        layout: layout_of(&glance.tree),
        logcat: glance.logcat,
    };
    Ok(Observed {
        status: "observed",
        exit_code: 0,
        report,
    })
}
