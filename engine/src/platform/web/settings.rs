//! The settings that decide how a page looks and behaves, and that a replay must therefore repeat.
//!
//! A new setting needs a value in both constructors, a field in [`BrowserSettings::to_surface`], and a command in one of
//! the two `apply` methods.

use retap_store::{Hash, Platform, Size, Surface, WritePolicy};
use serde::Deserialize;

use super::PageOptions;
use super::commands::{EmulateFocus, SetDeviceMetrics, SetLocale, SetTimeZone, Window};
use super::connection::Connection;

const DEFAULT_VIEWPORT: Size = Size {
    width: 1280,
    height: 900,
};
/// Device pixels per CSS pixel. Every run uses this scale, so the surface event does not store it.
const SCALE: u32 = 1;
/// The height of a window's tab strip and address bar.
const TOOLBAR_HEIGHT: u32 = 88;

/// The settings of every tab, frame and worker of one browser context.
#[derive(Clone)]
pub(super) struct BrowserSettings {
    viewport: Size,
    /// The time zone and locale that pages are given. With `None` they keep the machine's own.
    region: Option<Region>,
    /// What a page says that it really got. It is empty until the first tab has been asked.
    pub machine: MachineSettings,
    /// Seeds `Math.random`.
    pub seed: String,
    /// Seeds what a page draws from `crypto`.
    pub crypto_seed: String,
    /// Present if writes are guarded.
    pub writes: Option<WritePolicy>,
}

#[derive(Clone)]
struct Region {
    time_zone: String,
    locale: String,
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
    /// The settings of a live run: the options, fresh seeds, and this machine's time zone and locale.
    pub fn live(options: &PageOptions) -> Self {
        Self {
            viewport: options.viewport.unwrap_or(DEFAULT_VIEWPORT),
            region: None,
            machine: MachineSettings::default(),
            seed: format!("{:032x}", rand::random::<u128>()),
            crypto_seed: Hash::of(&rand::random::<[u8; 32]>()).to_string(),
            writes: options.writes.clone(),
        }
    }

    /// The settings of an offline replay, which are those of the recorded surface.
    pub fn recorded(surface: &Surface) -> Self {
        let region = Region {
            time_zone: surface.time_zone.clone(),
            locale: surface.locale.clone(),
        };
        Self {
            viewport: surface.viewport,
            region: Some(region),
            machine: MachineSettings::default(),
            seed: surface.seed.clone(),
            crypto_seed: surface.crypto_seed.clone(),
            writes: surface.writes.clone(),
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
            viewport: self.viewport,
            time_zone: self.machine.time_zone.clone(),
            locale: self.machine.locale.clone(),
            fonts: Hash::of(self.machine.fonts.as_bytes()).short(),
            seed: self.seed.clone(),
            crypto_seed: self.crypto_seed.clone(),
            writes: self.writes.clone(),
        }
    }

    /// Applies the settings that every new tab, frame and worker needs.
    pub fn apply_to_target(&self, connection: &Connection, session: &str) {
        let Some(region) = &self.region else {
            return;
        };
        let timezone_id = region.time_zone.clone();
        connection.post(Some(session), SetTimeZone { timezone_id });
        let locale = region.locale.clone();
        connection.post(Some(session), SetLocale { locale });
    }

    /// Applies the settings that only a tab has. Its frames inherit them.
    pub fn apply_to_tab(&self, connection: &Connection, session: &str) {
        let Size { width, height } = self.viewport;
        let metrics = SetDeviceMetrics {
            width,
            height,
            screen_width: width,
            screen_height: height,
            device_scale_factor: SCALE,
            mobile: false,
        };
        connection.post(Some(session), metrics);
        connection.post(Some(session), EmulateFocus { enabled: true });
    }

    /// The locale that pages are given in place of the machine's.
    pub fn locale_override(&self) -> Option<&str> {
        self.region.as_ref().map(|region| region.locale.as_str())
    }

    /// A window in which the whole viewport is visible.
    pub fn window(&self) -> Window {
        Window {
            new_window: true,
            width: self.viewport.width,
            height: self.viewport.height + TOOLBAR_HEIGHT,
        }
    }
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
        let settings = BrowserSettings::live(&PageOptions::default());
        assert_eq!(settings.locale_override(), None);
        assert_eq!(surface_of(&settings).viewport, DEFAULT_VIEWPORT);
    }

    #[test]
    fn a_replay_on_the_same_machine_logs_the_recorded_surface() {
        let mut live = BrowserSettings::live(&PageOptions::default());
        live.machine = german_machine();
        let recorded = surface_of(&live);

        let mut replay = BrowserSettings::recorded(&recorded);
        assert_eq!(replay.locale_override(), Some("de-DE"));
        replay.machine = german_machine();
        assert_eq!(surface_of(&replay), recorded);
    }
}
