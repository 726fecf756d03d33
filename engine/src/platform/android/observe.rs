//! One look at a device, which starts nothing and records nothing.

use std::time::{Duration, Instant};

use retap_store::{Result, Tree, UiBackend};

use super::adb::Server;
use super::screen::Reader;
use super::{AndroidApp, Idle, Ui};

pub struct Glance {
    pub serial: String,
    pub ui_backend: UiBackend,
    pub tree: Tree,
    pub duration: Duration,
    /// The last lines of the whole device's log, as it printed them.
    pub logcat: Option<Vec<String>>,
}

pub async fn glance(
    serial: Option<&str>,
    app: &AndroidApp,
    ui: Ui,
    idle: Idle,
    logcat_lines: Option<u32>,
) -> Result<Glance> {
    let device = Server::reach().await?.device(serial).await?;
    app.require_on(&device).await?;
    let mut reader = Reader::open(&device, &app.id, ui, idle).await?;
    let began = Instant::now();
    let (reading, duration) = (reader.read().await, began.elapsed());
    reader.close().await;
    let logcat = match logcat_lines {
        Some(count) => Some(
            device
                .shell(&format!("logcat -d -v threadtime -t {count}"))
                .await?
                .text(),
        ),
        None => None,
    };
    let logcat = logcat.map(|text| text.lines().map(str::to_owned).collect());
    Ok(Glance {
        serial: device.serial,
        ui_backend: reader.descriptor(),
        tree: reading?.tree,
        duration,
        logcat,
    })
}
