//! The key names that `press` takes on each platform.

use retap_store::Platform;

use crate::platform::{android, web};

const IOS_KEYS: &[&str] = &["Enter", "Tab", "Backspace", "Space", "Home"];
#[rustfmt::skip]
const KEYBOARD_KEYS: &[&str] = &[
    "Enter", "Tab", "Backspace", "Delete", "Escape", "Space", "Home", "End", "PageUp", "PageDown", "ArrowUp",
    "ArrowDown", "ArrowLeft", "ArrowRight", "Control", "Shift", "Alt", "Meta",
];

/// Says whether the platform has this key or combination. Without a platform, any one will do.
pub fn is_key(name: &str, platform: Option<Platform>) -> bool {
    match platform {
        Some(Platform::Web) => web::check_key(name).is_ok(),
        Some(Platform::Android) => android::is_key(name),
        Some(Platform::Ios) => IOS_KEYS.contains(&name) || name.chars().count() == 1,
        None => Platform::ALL
            .into_iter()
            .any(|platform| is_key(name, Some(platform))),
    }
}

/// Returns the names to suggest for a misspelt one.
pub fn common(platform: Option<Platform>) -> &'static [&'static str] {
    if platform == Some(Platform::Ios) {
        IOS_KEYS
    } else {
        KEYBOARD_KEYS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_of_one_platform_is_accepted_while_the_platform_is_unknown() {
        assert!(is_key("KEYCODE_VOLUME_UP", None));
        assert!(is_key("KEYCODE_VOLUME_UP", Some(Platform::Android)));
        assert!(!is_key("KEYCODE_VOLUME_UP", Some(Platform::Ios)));
    }

    #[test]
    fn every_name_suggested_for_a_device_is_one_of_its_keys() {
        for platform in [Some(Platform::Android), Some(Platform::Ios)] {
            for name in common(platform) {
                assert!(is_key(name, platform), "{name} on {platform:?}");
            }
        }
    }
}
