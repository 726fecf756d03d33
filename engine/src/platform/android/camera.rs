//! Opens the app that a device uses when another app asks for a photo.

use std::time::Duration;

use retap_store::{Error, FailureCode, Result};
use tokio::time::{Instant, sleep};

use super::adb::{Device, Server, quote};
use super::start_failure;
use super::status::Status;
use super::strict::QualifiedName;

const TIMEOUT: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Camera {
    device: Device,
    pub package: QualifiedName,
}

impl Camera {
    /// Asks for a photo, and waits for the app that answers to be in front.
    pub async fn open(serial: Option<&str>) -> Result<Self> {
        let device = Server::reach().await?.device(serial).await;
        let device = device.map_err(|error| Error {
            hint: error.hint,
            ..Error::input(FailureCode::AlignDeviceUnavailable, error.message)
        })?;
        let before = read_status(&device).await?;
        let command = "am start -W -a android.media.action.IMAGE_CAPTURE";
        let output = device.shell(command).await?.text();
        if let Some(cause) = start_failure(&output) {
            let message = format!("no app takes photos: {cause}");
            let error = Error::input(FailureCode::AlignCameraIntentFailed, message);
            return Err(error.hint("install or enable a camera"));
        }
        let deadline = Instant::now() + TIMEOUT;
        loop {
            let status = read_status(&device).await?;
            if is_chooser(&status.location) {
                return Err(not_launched("the device asks which camera to use")
                    .hint("choose one for always"));
            }
            let front = status.package();
            let has_answered =
                front != before.package() || output.contains(&format!("Activity: {front}/"));
            if has_answered && let Ok(package) = front.parse() {
                return Ok(Self { device, package });
            }
            if Instant::now() >= deadline {
                return Err(not_launched("no camera came to the front").hint("unlock the device"));
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    pub fn serial(&self) -> &str {
        &self.device.serial
    }

    /// Stops the camera app. Errors are ignored, because a device that is gone needs no cleanup.
    pub async fn stop(&self) {
        let command = format!("am force-stop {}", quote(&self.package));
        self.device.shell(&command).await.ok();
    }
}

/// Reads the status for the app in front. Any package will do for that.
async fn read_status(device: &Device) -> Result<Status> {
    let output = device.shell(&Status::command("android", false)).await?;
    Ok(Status::parse(&output.text(), "android"))
}

fn is_chooser(location: &str) -> bool {
    location.contains("ResolverActivity") || location.contains("ChooserActivity")
}

fn not_launched(message: &str) -> Error {
    Error::input(FailureCode::AlignCameraNotLaunched, message)
}
