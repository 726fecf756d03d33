//! Which names `press` takes on each platform.

use retap_store::Platform;

use crate::platform::{android, web};

const IOS_KEYS: &[&str] = &["Enter", "Tab", "Backspace", "Space", "Home"];
#[rustfmt::skip]
const KEYBOARD_KEYS: &[&str] = &[
    "Enter", "Tab", "Backspace", "Delete", "Escape", "Space", "Home", "End", "PageUp", "PageDown", "ArrowUp",
    "ArrowDown", "ArrowLeft", "ArrowRight", "Control", "Shift", "Alt", "Meta",
];

/// Whether the platform has this key or combination. If the platform is not known, any may have it.
pub fn is_key(name: &str, platform: Option<Platform>) -> bool {
    match platform {
        Some(Platform::Web) => web::check_key(name).is_ok(),
        Some(Platform::Android) => android::is_key(name),
        Some(Platform::Ios) => IOS_KEYS.contains(&name) || name.chars().count() == 1,
        None => [Platform::Web, Platform::Android, Platform::Ios]
            .into_iter()
            .any(|platform| is_key(name, Some(platform))),
    }
}

/// The names to suggest for a misspelt one.
pub fn common(platform: Option<Platform>) -> &'static [&'static str] {
    if platform == Some(Platform::Ios) {
        IOS_KEYS
    } else {
        KEYBOARD_KEYS
    }
}
