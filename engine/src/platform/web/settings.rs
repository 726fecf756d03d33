//! The settings that decide how a page looks and behaves, and that a replay must therefore repeat.
//!
//! A new setting needs a field in [`BrowserOptions`], a check in `options`, and a command in one of the `apply` methods.

use std::sync::Arc;

use jiff::Timestamp;
use retap_store::secrets::Secrets;
use retap_store::{
    BrowserOptions, Geolocation, Hash, Platform, Size, StorageState, Surface, WritePolicy,
};
use serde::Deserialize;

use super::commands::{
    ClientHints, EmulateFocus, EmulateTouch, MediaFeature, ScreenOrientation, SetDeviceMetrics,
    SetGeolocation, SetLocale, SetMedia, SetPageScale, SetTimeZone, SetUserAgent, Window,
};
use super::connection::Connection;
use super::devices::Device;
use super::{PageOptions, recorded_options};

/// The browser raises this to the smallest scale that the page allows.
const SMALLEST_PAGE_SCALE: f64 = 0.01;
const FINGERS: u8 = 5;
/// The height of a window's tab strip and address bar.
const TOOLBAR_HEIGHT: u32 = 88;

/// The settings of every tab, frame and worker of one browser context.
#[derive(Clone)]
pub(super) struct BrowserSettings {
    /// What the user chose. In a live run, it holds real secrets.
    pub options: BrowserOptions,
    /// The cookies and storage to start with. In a live run, it holds real secrets.
    pub storage: Arc<StorageState>,
    /// The same two as the log has them. They are empty until their secrets have been replaced.
    logged_options: BrowserOptions,
    logged_storage: Option<Arc<StorageState>>,
    pub device: Device,
    /// The time zone and the locale that pages are given. With `None` they keep the machine's own.
    time_zone: Option<String>,
    locale: Option<String>,
    /// How far the pages' clock is ahead of the run's.
    pub clock_shift_ms: i64,
    /// What a page says that it really got. It is empty until the first tab has been asked.
    pub machine: MachineSettings,
    /// Seeds `Math.random`.
    pub seed: String,
    /// Seeds what a page draws from `crypto`.
    pub crypto_seed: String,
    /// Present if writes are guarded.
    pub writes: Option<WritePolicy>,
    /// Another program drives the browser, so retap must leave the pages as that would have them.
    pub is_captured: bool,
}

/// What a page takes from the machine that it runs on, as `page/machine.js` reports it.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MachineSettings {
    time_zone: String,
    locale: String,
    /// The widths of a sample text in several font families.
    fonts: String,
}

impl BrowserSettings {
    /// The settings of a live run, with fresh seeds. `build` is the browser's.
    pub fn live(options: &PageOptions, build: &str) -> Self {
        let chosen = &options.browser;
        Self {
            options: chosen.clone(),
            storage: Arc::new(options.storage.clone()),
            logged_options: BrowserOptions::default(),
            logged_storage: None,
            device: Device::of(chosen, build),
            time_zone: chosen.timezone.clone(),
            locale: chosen.locale.clone(),
            clock_shift_ms: 0,
            machine: MachineSettings::default(),
            seed: format!("{:032x}", rand::random::<u128>()),
            crypto_seed: Hash::of(&rand::random::<[u8; 32]>()).to_string(),
            writes: options.writes.clone(),
            is_captured: false,
        }
    }

    /// Sets the clock by the start of a live run, and makes its secrets known to that run.
    pub fn begin_run(&mut self, started_at: Timestamp, secrets: &mut Secrets) {
        self.clock_shift_ms = clock_shift_ms(&self.options, started_at);
        self.logged_options = self.options.clone();
        secrets.scrub_browser_options(&mut self.logged_options);
        if *self.storage == StorageState::default() {
            return;
        }
        let mut storage = StorageState::clone(&self.storage);
        secrets.scrub_storage_state(&mut storage);
        // An offline replay may come after the cookies have expired.
        for cookie in &mut storage.cookies {
            cookie.expires = None;
        }
        self.logged_storage = Some(Arc::new(storage));
    }

    /// The settings of an offline replay, which are those of the surface of a run that began at `started_at`.
    pub fn recorded(surface: &Surface, started_at: Timestamp) -> Self {
        let mut options = recorded_options(surface);
        // No request reaches a server.
        options.remove_access();
        let storage = surface.storage.clone().map(Arc::new);
        Self {
            storage: storage.clone().unwrap_or_default(),
            logged_options: surface.browser.clone(),
            logged_storage: storage,
            device: Device::of(&options, &surface.build),
            time_zone: Some(surface.time_zone.clone()),
            locale: Some(surface.locale.clone()),
            clock_shift_ms: clock_shift_ms(&options, started_at),
            options,
            machine: MachineSettings::default(),
            seed: surface.seed.clone(),
            crypto_seed: surface.crypto_seed.clone(),
            writes: surface.writes.clone(),
            is_captured: false,
        }
    }

    /// The surface as it is logged, without its name. It holds what the page got, which in a replay may differ from
    /// the recording: fonts cannot be overridden.
    pub fn to_surface(&self, target: String, build: String) -> Surface {
        Surface {
            name: String::new(),
            platform: Platform::Web,
            target,
            build,
            viewport: self.device.viewport,
            time_zone: self.machine.time_zone.clone(),
            locale: self.machine.locale.clone(),
            fonts: Hash::of(self.machine.fonts.as_bytes()).short(),
            seed: self.seed.clone(),
            crypto_seed: self.crypto_seed.clone(),
            writes: self.writes.clone(),
            browser: self.logged_options.clone(),
            storage: self.logged_storage.as_deref().cloned(),
        }
    }

    /// Applies the settings that every new tab, frame and worker needs.
    pub fn apply_to_target(&self, connection: &Connection, session: &str) {
        if let Some(timezone_id) = self.time_zone.clone() {
            connection.post(Some(session), SetTimeZone { timezone_id });
        }
        if let Some(locale) = self.locale.clone() {
            connection.post(Some(session), SetLocale { locale });
        }
        let user_agent = &self.device.user_agent;
        if user_agent.is_some() || self.options.locale.is_some() {
            let identity = SetUserAgent {
                user_agent: user_agent.clone().unwrap_or_default(),
                accept_language: self.options.locale.clone(),
                user_agent_metadata: user_agent.as_deref().and_then(client_hints),
            };
            connection.post(Some(session), identity);
        }
    }

    /// Applies the settings that a tab needs, and a frame in another process too.
    pub fn apply_to_documents(&self, connection: &Connection, session: &str) {
        if let Some(value) = self.options.color_scheme {
            let name = "prefers-color-scheme";
            let features = vec![MediaFeature { name, value }];
            connection.post(Some(session), SetMedia { features });
        }
        if self.device.has_touch {
            let touch = EmulateTouch {
                enabled: true,
                max_touch_points: FINGERS,
            };
            connection.post(Some(session), touch);
        }
    }

    /// Applies the settings that only a tab has. Its frames inherit them.
    pub fn apply_to_tab(&self, connection: &Connection, session: &str) {
        let Size { width, height } = self.device.viewport;
        let metrics = SetDeviceMetrics {
            width,
            height,
            screen_width: width,
            screen_height: height,
            device_scale_factor: self.device.scale,
            mobile: self.device.is_mobile,
            screen_orientation: self.orientation(),
        };
        connection.post(Some(session), metrics);
        connection.post(Some(session), EmulateFocus { enabled: true });
        if let Some(Geolocation {
            latitude,
            longitude,
            accuracy,
        }) = self.options.geolocation
        {
            connection.post(
                Some(session),
                SetGeolocation {
                    latitude,
                    longitude,
                    accuracy,
                },
            );
        }
    }

    fn orientation(&self) -> Option<ScreenOrientation> {
        if !self.device.is_mobile {
            return None;
        }
        let Size { width, height } = self.device.viewport;
        let orientation = if width > height {
            ScreenOrientation {
                kind: "landscapePrimary",
                angle: 90,
            }
        } else {
            ScreenOrientation {
                kind: "portraitPrimary",
                angle: 0,
            }
        };
        Some(orientation)
    }

    /// A phone shows only a part of a page that is wider than its screen, and the page's coordinates then match
    /// neither a screenshot nor a touch. Zoomed out, they do.
    pub fn zoom_out(&self, connection: &Connection, session: &str) {
        if self.device.is_mobile {
            let page_scale_factor = SMALLEST_PAGE_SCALE;
            connection.post(Some(session), SetPageScale { page_scale_factor });
        }
    }

    pub fn overrides_region(&self) -> bool {
        self.time_zone.is_some() || self.locale.is_some()
    }

    /// The locale that pages are given in place of the machine's.
    pub fn locale_override(&self) -> Option<&str> {
        self.locale.as_deref()
    }

    /// A window in which the whole viewport is visible.
    pub fn window(&self) -> Window {
        Window {
            new_window: true,
            width: self.device.viewport.width,
            height: self.device.viewport.height + TOOLBAR_HEIGHT,
        }
    }
}

fn clock_shift_ms(options: &BrowserOptions, started_at: Timestamp) -> i64 {
    let clock = options.clock.unwrap_or(started_at);
    clock.as_millisecond() - started_at.as_millisecond()
}

/// Chrome on Android sends client hints. Safari has none, and those of any other user agent are not known.
fn client_hints(user_agent: &str) -> Option<ClientHints> {
    user_agent.contains("Android").then(|| ClientHints {
        platform: "Android",
        mobile: user_agent.contains("Mobile"),
        ..ClientHints::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn german_machine() -> MachineSettings {
        MachineSettings {
            time_zone: "Europe/Berlin".into(),
            locale: "de-DE".into(),
            fonts: "201 198".into(),
        }
    }

    fn surface_of(settings: &BrowserSettings) -> Surface {
        settings.to_surface("http://app.test/".into(), "Chrome/1".into())
    }

    #[test]
    fn a_live_run_overrides_no_locale_and_has_the_default_viewport() {
        let settings = BrowserSettings::live(&PageOptions::default(), "Chrome/1");
        assert_eq!(settings.locale_override(), None);
        assert_eq!(surface_of(&settings).viewport.width, 1280);
    }

    #[test]
    fn a_replay_on_the_same_machine_logs_the_recorded_surface() {
        let mut live = BrowserSettings::live(&PageOptions::default(), "Chrome/1");
        live.machine = german_machine();
        let recorded = surface_of(&live);

        let mut replay = BrowserSettings::recorded(&recorded, Timestamp::UNIX_EPOCH);
        assert_eq!(replay.locale_override(), Some("de-DE"));
        replay.machine = german_machine();
        assert_eq!(surface_of(&replay), recorded);
    }
}
