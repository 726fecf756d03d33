//! Reads the screen of a device once, without starting an app or recording a run.

use std::time::{Duration, Instant};

use retap_store::{Result, Tree, UiBackend};

use super::adb::Device;
use super::screen::Reader;
use super::{AndroidApp, Host, Idle, Ui};
use crate::support::Context;

/// One reading of a device.
pub struct DeviceSnapshot {
    pub serial: String,
    pub ui_backend: UiBackend,
    pub tree: Tree,
    pub duration: Duration,
    /// The last lines of the whole device's log, as it printed them.
    pub logcat: Option<Vec<String>>,
}

pub async fn read_device(
    context: &Context,
    serial: Option<&str>,
    app: &AndroidApp,
    ui: Ui,
    idle: Idle,
    logcat_lines: Option<u32>,
) -> Result<DeviceSnapshot> {
    let host = Host::open(context, serial).await?;
    let device = host.device.clone();
    app.require_on(&device).await?;
    let mut reader = Reader::open(&host, &app.id, ui, idle).await?;
    let started_at = Instant::now();
    let reading = reader.read().await;
    let duration = started_at.elapsed();
    reader.close().await;
    let logcat = match logcat_lines {
        Some(count) => Some(last_log_lines(&device, count).await?),
        None => None,
    };
    Ok(DeviceSnapshot {
        serial: device.serial,
        ui_backend: reader.descriptor(),
        tree: reading?.tree,
        duration,
        logcat,
    })
}

async fn last_log_lines(device: &Device, count: u32) -> Result<Vec<String>> {
    let command = format!("logcat -d -v threadtime -t {count}");
    let output = device.shell(&command).await?.text();
    Ok(output.lines().map(str::to_owned).collect())
}
