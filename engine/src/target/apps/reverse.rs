//! Lets an Android device reach a port of this machine, as `adb reverse` does.

use std::time::Duration;
use std::{io, thread};

use tokio::io::AsyncReadExt;
use tokio::runtime::Builder;
use tokio::time::timeout;
use tracing::debug;

use crate::platform::android::adb::Device;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: u64 = 4096;

/// A port of the device that leads to the same port here. Dropping it closes the port.
pub(super) struct ReversedPort {
    device: Device,
    port: u16,
}

impl ReversedPort {
    /// Returns `None` if the port is reversed already, in which case it is left as it is.
    pub async fn open(device: Device, port: u16) -> io::Result<Option<Self>> {
        let service = format!("reverse:forward:norebind:tcp:{port};tcp:{port}");
        match request(&device, &service).await {
            Ok(()) => Ok(Some(Self { device, port })),
            Err(error) if error.to_string().contains("cannot rebind") => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Drop for ReversedPort {
    fn drop(&mut self) {
        let service = format!("reverse:killforward:tcp:{}", self.port);
        let close = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(request(&self.device, &service))
        };
        // A drop cannot await, and a runtime's own thread may not block on another runtime.
        let closed = thread::scope(|scope| scope.spawn(close).join());
        debug!(
            port = self.port,
            is_closed = matches!(closed, Ok(Ok(()))),
            "closing a reversed port"
        );
    }
}

/// The device answers `OKAY`, or `FAIL`, four digits of length and a message.
async fn request(device: &Device, service: &str) -> io::Result<()> {
    let mut answer = String::new();
    let asking = async {
        let socket = device.open(service).await?;
        socket
            .take(MAX_ANSWER_BYTES)
            .read_to_string(&mut answer)
            .await
    };
    timeout(TIMEOUT, asking).await??;
    if answer.starts_with("OKAY") {
        return Ok(());
    }
    Err(io::Error::other(
        answer
            .get("FAIL0000".len()..)
            .unwrap_or("the device gave no answer"),
    ))
}
