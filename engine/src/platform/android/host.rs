//! A device that one command has to itself, and what the runs of that command share.

use std::sync::OnceLock;

use retap_store::Result;

use super::adb::{Device, Server};
use crate::platform::device_lock::DeviceLock;
use crate::support::Context;

pub(crate) struct Host {
    pub device: Device,
    pub(super) context: Context,
    pub(super) lock: DeviceLock,
    /// Why the default reader could not be started, so that a suite does not try again for each script.
    pub(super) reader_failure: OnceLock<String>,
}

impl Host {
    /// Chooses the device and locks it.
    pub async fn open(context: &Context, serial: Option<&str>) -> Result<Self> {
        let server = Server::reach_for(&context.project().dir).await?;
        let device = server.device(serial).await?;
        // Two servers may each have an `emulator-5554`.
        let key = format!("{} {}", server.identity(), device.serial);
        Ok(Self {
            lock: DeviceLock::take(context, &key, &device.serial, "--device")?,
            device,
            context: context.clone(),
            reader_failure: OnceLock::new(),
        })
    }
}
