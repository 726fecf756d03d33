//! Checks the browser settings that a user chose, before a browser gets them.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::tz;
use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{BrowserOptions, Error, FailureCode, Geolocation, Surface};
use ureq::http::{HeaderName, HeaderValue};

use super::devices::Device;
use crate::support::http;

pub const VIEWPORT_SIDES: RangeInclusive<u32> = 16..=8192;
const SCALES: RangeInclusive<f64> = 0.5..=4.0;

const PERMISSIONS: &[&str] = &[
    "accelerometer",
    "background-sync",
    "camera",
    "clipboard-read",
    "clipboard-write",
    "geolocation",
    "gyroscope",
    "idle-detection",
    "local-fonts",
    "magnetometer",
    "microphone",
    "midi",
    "notifications",
    "payment-handler",
    "persistent-storage",
    "screen-wake-lock",
];

/// The browser writes these itself. It would drop them, fail the request, or carry them across a redirect.
const RESERVED_HEADERS: &[&str] = &[
    "connection",
    "content-length",
    "cookie",
    "host",
    "keep-alive",
    "referer",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

static LOCALE: LazyLock<Regex> =
    LazyLock::new(|| static_regex("^[A-Za-z]{2,3}(?:-[A-Za-z0-9]{1,8}){0,8}$"));

/// What is wrong with one setting. It never quotes a secret.
#[derive(Debug)]
pub struct InvalidOption {
    pub key: &'static str,
    pub message: String,
    pub hint: String,
}

impl From<InvalidOption> for Error {
    fn from(invalid: InvalidOption) -> Self {
        let message = format!("in the browser's settings, {}", invalid.message);
        Self::input(FailureCode::ConfigInvalid, message).hint(invalid.hint)
    }
}

fn refuse(key: &'static str, reason: &str, hint: &str) -> Result<(), InvalidOption> {
    Err(InvalidOption {
        key,
        message: format!("`{key}` {reason}"),
        hint: hint.to_owned(),
    })
}

/// Returns the first setting that a browser cannot be given.
pub fn check_options(options: &BrowserOptions) -> Result<(), InvalidOption> {
    check_screen(options)?;
    check_region(options)?;
    check_access(options)?;
    check_sign_in(options)
}

/// The options of a recorded surface. An older run has its viewport only beside them.
pub fn recorded_options(surface: &Surface) -> BrowserOptions {
    let mut options = surface.browser.clone();
    if Device::of(&options, "").viewport != surface.viewport {
        options.viewport = Some(surface.viewport);
    }
    options
}

pub(super) fn check_screen(options: &BrowserOptions) -> Result<(), InvalidOption> {
    if let Some(name) = &options.device
        && Device::preset(name, "").is_none()
    {
        let hint = format!(
            "use one of {}, with ` landscape` after it if you like; or set `viewport`, `isMobile` and `hasTouch`",
            Device::preset_names().join(", ")
        );
        return refuse("device", &format!("is unknown: {name:?}"), &hint);
    }
    if let Some(size) = options.viewport
        && !(VIEWPORT_SIDES.contains(&size.width) && VIEWPORT_SIDES.contains(&size.height))
    {
        let (least, most) = VIEWPORT_SIDES.into_inner();
        let hint = format!("give it sides from {least} to {most}");
        return refuse("viewport", "is too small or too large", &hint);
    }
    if let Some(scale) = options.device_scale_factor
        && !SCALES.contains(&scale)
    {
        let (least, most) = SCALES.into_inner();
        let hint = format!("give it {least} to {most}");
        return refuse("deviceScaleFactor", "is out of range", &hint);
    }
    if let Some(agent) = &options.user_agent
        && (agent.is_empty() || HeaderValue::from_str(agent).is_err())
    {
        return refuse("userAgent", "cannot be sent", "write one line of text");
    }
    Ok(())
}

fn check_region(options: &BrowserOptions) -> Result<(), InvalidOption> {
    if let Some(locale) = &options.locale
        && !LOCALE.is_match(locale)
    {
        let reason = format!("is not a language tag: {locale:?}");
        return refuse("locale", &reason, "write it like de-DE");
    }
    if let Some(name) = &options.timezone
        && !is_time_zone(name)
    {
        let reason = format!("is unknown: {name:?}");
        return refuse("timezone", &reason, "write it like Europe/Berlin or UTC");
    }
    if options.geolocation.is_some_and(|place| !is_on_earth(place)) {
        let hint = "give a latitude from -90 to 90, a longitude from -180 to 180, and an accuracy of 0 or more";
        return refuse("geolocation", "is out of range", hint);
    }
    for permission in options.permissions.iter().flatten() {
        if !PERMISSIONS.contains(&permission.as_str()) {
            let reason = format!("has the unknown {permission:?}");
            let hint = format!("use any of: {}", PERMISSIONS.join(", "));
            return refuse("permissions", &reason, &hint);
        }
    }
    Ok(())
}

/// The browser minds the case of a name. On a machine with no time zone database, it alone can judge.
fn is_time_zone(name: &str) -> bool {
    match tz::db().get(name) {
        Ok(zone) => zone.iana_name() == Some(name),
        Err(_) => tz::db().available().next().is_none(),
    }
}

fn is_on_earth(place: Geolocation) -> bool {
    place.latitude.abs() <= 90.0 && place.longitude.abs() <= 180.0 && place.accuracy >= 0.0
}

fn check_access(options: &BrowserOptions) -> Result<(), InvalidOption> {
    for (name, value) in &options.headers {
        // A whole header may have been written as the name, so that is not quoted.
        let Ok(parsed) = HeaderName::try_from(name) else {
            let hint = "write them like {X-Stage: test}";
            return refuse("headers", "has a name that no header can have", hint);
        };
        if RESERVED_HEADERS.contains(&parsed.as_str()) || parsed.as_str().starts_with("proxy-") {
            let reason = format!("cannot set {name}, which the browser writes itself");
            return refuse(
                "headers",
                &reason,
                "remove it; cookies go in `storageState`",
            );
        }
        if HeaderValue::from_str(value).is_err() {
            let reason = format!("has a control character in the value of {name}");
            return refuse("headers", &reason, "remove it; it may be a line break");
        }
    }
    for origin in &options.origins {
        let url = http::parse_url(origin);
        if !url.is_ok_and(|url| url.path() == "/" && url.query().is_none()) {
            let reason = format!("has {origin:?}, which is no origin");
            return refuse("origins", &reason, "write it like https://api.example.test");
        }
    }
    Ok(())
}

fn check_sign_in(options: &BrowserOptions) -> Result<(), InvalidOption> {
    let Some(sign_in) = &options.sign_in else {
        return Ok(());
    };
    if options.storage_state_file().is_some() {
        let reason = "cannot be combined with `storageState`";
        return refuse("signIn", reason, "remove one of the two");
    }
    let is_path = sign_in.starts_with('/') && !sign_in[1..].starts_with(['/', '\\']);
    if !is_path && options.sign_in_file().is_none() {
        let hint =
            "give the path of the sign-in page, as in /login, or a Flow's file, as in sign-in.yml";
        return refuse("signIn", "is neither a path nor a Flow", hint);
    }
    Ok(())
}

/// Refuses `signIn` among settings that are not a script's.
pub fn check_no_sign_in(options: &BrowserOptions) -> Result<(), InvalidOption> {
    if options.sign_in.is_none() {
        return Ok(());
    }
    let hint =
        "move it to the Flow; other commands sign in with --actor, or start from a `storageState`";
    refuse("signIn", "works only in a script", hint)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_bad_setting_is_named() {
        for (key, value) in [
            ("device", json!("Pixel 70")),
            ("viewport", json!({"width": 0, "height": 600})),
            ("deviceScaleFactor", json!(40)),
            ("userAgent", json!("a\nb")),
            ("locale", json!("de_DE")),
            ("geolocation", json!({"latitude": 91, "longitude": 0})),
            ("permissions", json!(["location"])),
            ("headers", json!({"Cookie": "a=1"})),
            ("headers", json!({"X-Key": "a\r\nHost: b"})),
            ("origins", json!(["https://app.test/api"])),
            ("signIn", json!("//other.test/login")),
        ] {
            let options = serde_json::from_value(json!({ key: value })).unwrap();
            assert_eq!(check_options(&options).unwrap_err().key, key);
        }
    }
}
