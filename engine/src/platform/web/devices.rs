//! The phones and tablets that the browser can pose as.

use retap_store::{BrowserOptions, Size};

const DEFAULT_VIEWPORT: Size = Size {
    width: 1280,
    height: 900,
};
const LANDSCAPE: &str = " landscape";

struct Preset {
    name: &'static str,
    /// The width and height that are left for a page beside the browser's own bars.
    upright: (u32, u32),
    landscape: (u32, u32),
    scale: f64,
    system: System,
}

#[derive(Clone, Copy)]
enum System {
    AndroidPhone(&'static str),
    AndroidTablet(&'static str),
    Iphone,
    Ipad,
}

/// The names and sizes are those that Playwright has. A run stores only the name, so a row must never change.
#[rustfmt::skip]
const PRESETS: &[Preset] = &[
    Preset { name: "Pixel 5", upright: (393, 727), landscape: (802, 293), scale: 2.75, system: System::AndroidPhone("Pixel 5") },
    Preset { name: "Pixel 7", upright: (412, 839), landscape: (863, 360), scale: 2.625, system: System::AndroidPhone("Pixel 7") },
    Preset { name: "Galaxy S24", upright: (360, 780), landscape: (780, 360), scale: 3.0, system: System::AndroidPhone("SM-S921U") },
    Preset { name: "Galaxy Tab S9", upright: (640, 1024), landscape: (1024, 640), scale: 2.5, system: System::AndroidTablet("SM-X710") },
    Preset { name: "iPhone SE", upright: (320, 568), landscape: (568, 320), scale: 2.0, system: System::Iphone },
    Preset { name: "iPhone 13", upright: (390, 664), landscape: (750, 342), scale: 3.0, system: System::Iphone },
    Preset { name: "iPhone 14", upright: (390, 664), landscape: (750, 340), scale: 3.0, system: System::Iphone },
    Preset { name: "iPhone 15", upright: (393, 659), landscape: (734, 343), scale: 3.0, system: System::Iphone },
    Preset { name: "iPhone 15 Pro Max", upright: (430, 739), landscape: (814, 380), scale: 3.0, system: System::Iphone },
    Preset { name: "iPad Mini", upright: (768, 1024), landscape: (1024, 768), scale: 2.0, system: System::Ipad },
    Preset { name: "iPad Pro 11", upright: (834, 1194), landscape: (1194, 834), scale: 2.0, system: System::Ipad },
];

/// The screen and the identity that a page finds.
#[derive(Clone)]
pub(super) struct Device {
    pub viewport: Size,
    /// Device pixels per CSS pixel.
    pub scale: f64,
    pub is_mobile: bool,
    pub has_touch: bool,
    /// With `None`, the browser keeps its own.
    pub user_agent: Option<String>,
}

impl Device {
    /// The device that the options name, with the values that they override. `build` is the browser's.
    pub fn of(options: &BrowserOptions, build: &str) -> Self {
        let named = options.device.as_deref();
        let base = named.and_then(|name| Self::preset(name, build));
        let base = base.unwrap_or(Self {
            viewport: DEFAULT_VIEWPORT,
            scale: 1.0,
            is_mobile: false,
            has_touch: false,
            user_agent: None,
        });
        Self {
            viewport: options.viewport.unwrap_or(base.viewport),
            scale: options.device_scale_factor.unwrap_or(base.scale),
            is_mobile: options.is_mobile.unwrap_or(base.is_mobile),
            has_touch: options.has_touch.unwrap_or(base.has_touch),
            user_agent: options.user_agent.clone().or(base.user_agent),
        }
    }

    pub fn preset(name: &str, build: &str) -> Option<Self> {
        let upright_name = name.strip_suffix(LANDSCAPE).unwrap_or(name);
        let mut presets = PRESETS.iter();
        let preset = presets.find(|preset| preset.name.eq_ignore_ascii_case(upright_name))?;
        let (width, height) = if name.ends_with(LANDSCAPE) {
            preset.landscape
        } else {
            preset.upright
        };
        Some(Self {
            viewport: Size { width, height },
            scale: preset.scale,
            is_mobile: true,
            has_touch: true,
            user_agent: Some(preset.system.user_agent(build)),
        })
    }

    pub fn preset_names() -> Vec<&'static str> {
        PRESETS.iter().map(|preset| preset.name).collect()
    }
}

/// Spells a device's name as Playwright does, whatever its case.
pub fn device_name(name: &str) -> Option<String> {
    let upright_name = name.strip_suffix(LANDSCAPE).unwrap_or(name);
    let mut presets = PRESETS.iter();
    let preset = presets.find(|preset| preset.name.eq_ignore_ascii_case(upright_name))?;
    Some(format!("{}{}", preset.name, &name[upright_name.len()..]))
}

impl System {
    fn user_agent(self, build: &str) -> String {
        let version = build.rsplit('/').next().unwrap_or_default();
        let chrome = format!("AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}");
        let safari =
            "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1";
        match self {
            Self::AndroidPhone(model) => {
                format!("Mozilla/5.0 (Linux; Android 14; {model}) {chrome} Mobile Safari/537.36")
            }
            Self::AndroidTablet(model) => {
                format!("Mozilla/5.0 (Linux; Android 14; {model}) {chrome} Safari/537.36")
            }
            Self::Iphone => {
                format!("Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) {safari}")
            }
            Self::Ipad => format!("Mozilla/5.0 (iPad; CPU OS 17_5 like Mac OS X) {safari}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_overrides_one_value_of_a_preset() {
        let options = BrowserOptions {
            device: Some("pixel 7 landscape".into()),
            has_touch: Some(false),
            ..BrowserOptions::default()
        };
        let device = Device::of(&options, "HeadlessChrome/156.0");
        assert_eq!((device.viewport.width, device.viewport.height), (863, 360));
        assert!(device.is_mobile && !device.has_touch);
        assert!(device.user_agent.unwrap().contains(" Chrome/156.0 Mobile"));
    }
}
