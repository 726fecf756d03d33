//! The app that a device opens when another asks for a photo.

use std::time::Duration;

use retap_store::{Error, FailureCode, Result};
use tokio::time::{Instant, sleep};

use super::adb::{Device, Server, quote};
use super::start_failure;
use super::status::Status;
use super::strict::QualifiedName;

const PATIENCE: Duration = Duration::from_secs(8);
const POLL: Duration = Duration::from_millis(200);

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
        let foreground = async || {
            Ok::<_, Error>(Status::parse(
                &device
                    .shell(&Status::command("android", false))
                    .await?
                    .text(),
                "android",
            ))
        };
        let before = foreground().await?;
        let said = device
            .shell("am start -W -a android.media.action.IMAGE_CAPTURE")
            .await?
            .text();
        if let Some(cause) = start_failure(&said) {
            return Err(Error::input(
                FailureCode::AlignCameraIntentFailed,
                format!("no app takes photos: {cause}"),
            )
            .hint("install or enable a camera"));
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let now = foreground().await?;
            if ["ResolverActivity", "ChooserActivity"]
                .iter()
                .any(|chooser| now.location.contains(chooser))
            {
                return Err(Error::input(
                    FailureCode::AlignCameraNotLaunched,
                    "the device asks which camera to use",
                )
                .hint("choose one for always"));
            }
            let has_answered = now.package() != before.package()
                || said.contains(&format!("Activity: {}/", now.package()));
            match now.package().parse() {
                Ok(package) if has_answered => {
                    return Ok(Self {
                        device: device.clone(),
                        package,
                    });
                }
                _ if Instant::now() < deadline => sleep(POLL).await,
                _ => {
                    return Err(Error::input(
                        FailureCode::AlignCameraNotLaunched,
                        "no camera came to the front",
                    )
                    .hint("unlock the device"));
                }
            }
        }
    }

    pub fn serial(&self) -> &str {
        &self.device.serial
    }

    /// A device that has gone needs no tidying.
    pub async fn stop(&self) {
        self.device
            .shell(&format!("am force-stop {}", quote(&self.package)))
            .await
            .ok();
    }
}
