//! Reads the screen, and finds out whose it is and whether the app behind it still answers.

use std::mem;
use std::time::Duration;

use retap_store::{Error, Result};
use tracing::debug;

use super::AndroidDriver;
use crate::driver::Cover;
use crate::platform::android::process::ProcessState;
use crate::platform::android::screen::{self, Reading};
use crate::platform::android::status::Status;
use crate::platform::android::system::{self, SystemState};
use crate::platform::android::video;

/// A key that does nothing by itself.
const HARMLESS_KEY: &str = "input keyevent KEYCODE_SHIFT_LEFT";
/// `input` waits for the app to answer, which a frozen one never does.
const KEY_TIMEOUT: Duration = Duration::from_secs(2);
/// Android calls an app not responding five seconds after an input that it has not answered.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(7);

impl AndroidDriver {
    pub(super) async fn read(&mut self) -> Result<&Reading> {
        self.cover = None;
        let mut reading = match self.reader.read().await {
            Ok(reading) => reading,
            Err(error) => self.recover(error).await?,
        };
        self.was_tested_for_hang = false;
        self.cover = self.cover_of(&reading).await?;
        if let Err(crash) = self.check_process(&reading.status).await {
            self.cover = None;
            return Err(crash);
        }
        self.hints.restore(&mut reading.tree);
        let previous_turns = self
            .latest
            .as_ref()
            .map_or(0, |latest| latest.quarter_turns);
        if reading.quarter_turns != previous_turns
            && let Some(feed) = &self.feed
        {
            debug!("the device has turned, so the video recording starts again");
            let viewport = reading.tree.viewport;
            self.recording = Some(video::record(self.device.clone(), viewport, feed.clone()));
        }
        Ok(self.latest.insert(reading))
    }

    /// Looks for the reason why the screen cannot be read. A crash, a lock or a hang is the more useful error.
    async fn recover(&mut self, error: Error) -> Result<Reading> {
        let status = self.reader.status().await.map_err(|_| error.clone())?;
        self.check_process(&status).await?;
        if SystemState::read(&self.device).await?.hides_apps() {
            system::unlock(&self.device).await?;
            return self.reader.read().await;
        }
        let is_running = matches!(self.process, ProcessState::Launched);
        if is_running
            && screen::may_be_frozen(&error)
            && !mem::replace(&mut self.was_tested_for_hang, true)
        {
            debug!("sending a key, so that the system tells whether the app is frozen");
            self.device.shell_within(HARMLESS_KEY, KEY_TIMEOUT).await?;
            if let Some(logcat) = &mut self.logcat {
                logcat.wait_for_crash(VERDICT_TIMEOUT).await;
            }
            self.check_process(&status).await?;
        }
        Err(error)
    }

    async fn cover_of(&self, reading: &Reading) -> Result<Option<Cover>> {
        let app: &str = &self.app.id;
        if reading.owner == app {
            return Ok(None);
        }
        if !system::is_system_window(reading) {
            // Some makers draw the lock screen in a package of their own.
            let is_foreign = !reading.owner.is_empty();
            if is_foreign && SystemState::read(&self.device).await?.hides_apps() {
                return Ok(Some(Cover::LockScreen));
            }
            return Ok(system::permission_prompt(&reading.tree));
        }
        let state = SystemState::read(&self.device).await?;
        if state.hung_process.as_deref() == Some(app)
            && matches!(self.process, ProcessState::Launched)
            && let Some(logcat) = &self.logcat
        {
            logcat.update_filter(|filter| {
                filter.report_hang("Android shows that the app isn't responding")
            });
        }
        Ok(Some(system::cover(&reading.tree, &state)))
    }

    /// Fails if the app has crashed or ended since it was launched.
    pub(super) async fn check_process(&mut self, status: &Status) -> Result<()> {
        let Some(logcat) = &mut self.logcat else {
            return Ok(());
        };
        self.process.check(&self.app.id, status, logcat).await
    }
}
