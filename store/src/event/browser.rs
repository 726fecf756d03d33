//! How a browser context is set up: the settings that a user chose, and the cookies and storage that it starts with.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Size, is_default};

/// The browser's settings. Whatever is absent keeps its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BrowserOptions {
    /// A phone or a tablet, as in `Pixel 7` or `iPad Mini landscape`. It gives defaults to the next five settings.
    #[serde(skip_serializing_if = "is_default")]
    pub device: Option<String>,
    /// In CSS pixels; 1280 by 900 if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub viewport: Option<Size>,
    /// Device pixels per CSS pixel.
    #[serde(skip_serializing_if = "is_default")]
    pub device_scale_factor: Option<f64>,
    /// Lay pages out by their viewport tag, as a phone does.
    #[serde(skip_serializing_if = "is_default")]
    pub is_mobile: Option<bool>,
    /// Tap and drag with a finger.
    #[serde(skip_serializing_if = "is_default")]
    pub has_touch: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub user_agent: Option<String>,
    /// As in `de-DE`.
    #[serde(skip_serializing_if = "is_default")]
    pub locale: Option<String>,
    /// As in `Europe/Berlin`.
    #[serde(skip_serializing_if = "is_default")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub color_scheme: Option<ColorScheme>,
    #[serde(skip_serializing_if = "is_default")]
    pub geolocation: Option<Geolocation>,
    /// What the app is allowed without asking, as in `notifications`. If absent: `geolocation`, if that is set.
    #[serde(skip_serializing_if = "is_default")]
    pub permissions: Option<Vec<String>>,
    /// What the pages' clock reads when the run starts, as in `2030-01-02T10:00:00Z`. It runs on from there.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub clock: Option<Timestamp>,
    /// Added to each request to the app. A run holds none of the values.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The answer to the app's HTTP authentication.
    #[serde(skip_serializing_if = "is_default")]
    pub http_credentials: Option<HttpCredentials>,
    /// Accept the app's certificate even if it is self-signed or otherwise invalid.
    #[serde(rename = "ignoreHTTPSErrors", skip_serializing_if = "is_default")]
    pub ignore_https_errors: Option<bool>,
    /// The app's origins besides that of its start page, as in `https://api.example.test`.
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Vec<String>,
    /// A file of cookies and local storage to start with, in Playwright's format. An empty text means none.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_state: Option<String>,
    /// Start signed in, by a sign-in that the suite does once: the path of the sign-in page, or a Flow's file.
    #[serde(skip_serializing_if = "is_default")]
    pub sign_in: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ColorScheme {
    Light,
    Dark,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Geolocation {
    pub latitude: f64,
    pub longitude: f64,
    /// In metres.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accuracy: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HttpCredentials {
    pub username: String,
    pub password: String,
}

impl BrowserOptions {
    /// Takes from `defaults` whatever these settings leave open.
    #[must_use]
    pub fn or(mut self, mut defaults: Self) -> Self {
        // A size or a user agent that was meant for another device would spoil this one.
        if self.device.is_some() {
            defaults.viewport = None;
            defaults.device_scale_factor = None;
            defaults.is_mobile = None;
            defaults.has_touch = None;
            defaults.user_agent = None;
        }
        // Each of the two says who is signed in.
        if self.storage_state.is_some() || self.sign_in.is_some() {
            defaults.storage_state = None;
            defaults.sign_in = None;
        }
        for (name, value) in defaults.headers {
            if self.header(&name).is_none() {
                self.headers.insert(name, value);
            }
        }
        for origin in defaults.origins {
            if !self.origins.contains(&origin) {
                self.origins.push(origin);
            }
        }
        Self {
            device: self.device.or(defaults.device),
            viewport: self.viewport.or(defaults.viewport),
            device_scale_factor: self.device_scale_factor.or(defaults.device_scale_factor),
            is_mobile: self.is_mobile.or(defaults.is_mobile),
            has_touch: self.has_touch.or(defaults.has_touch),
            user_agent: self.user_agent.or(defaults.user_agent),
            locale: self.locale.or(defaults.locale),
            timezone: self.timezone.or(defaults.timezone),
            color_scheme: self.color_scheme.or(defaults.color_scheme),
            geolocation: self.geolocation.or(defaults.geolocation),
            permissions: self.permissions.or(defaults.permissions),
            clock: self.clock.or(defaults.clock),
            headers: self.headers,
            http_credentials: self.http_credentials.or(defaults.http_credentials),
            ignore_https_errors: self.ignore_https_errors.or(defaults.ignore_https_errors),
            origins: self.origins,
            storage_state: self.storage_state.or(defaults.storage_state),
            sign_in: self.sign_in.or(defaults.sign_in),
        }
    }

    /// The value of one of the `headers`, whatever the case of its name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let (_, value) = headers.find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The texts that are secrets: the values of the headers, and the HTTP credentials.
    pub fn secret_values_mut(&mut self) -> Vec<&mut String> {
        let mut values: Vec<&mut String> = self.headers.values_mut().collect();
        if let Some(credentials) = &mut self.http_credentials {
            values.push(&mut credentials.username);
            values.push(&mut credentials.password);
        }
        values
    }

    /// Whether any setting is for the app's own origins alone: headers, credentials, or trust in a certificate.
    pub fn grants_access(&self) -> bool {
        !self.headers.is_empty()
            || self.http_credentials.is_some()
            || self.ignore_https_errors == Some(true)
    }

    /// Removes the settings that [`Self::grants_access`] looks for.
    pub fn remove_access(&mut self) {
        self.headers.clear();
        self.http_credentials = None;
        self.ignore_https_errors = None;
    }

    pub fn storage_state_file(&self) -> Option<&str> {
        self.storage_state
            .as_deref()
            .filter(|file| !file.is_empty())
    }

    /// The value of `sign_in`, if it names a Flow and not a page.
    pub fn sign_in_file(&self) -> Option<&str> {
        let file = self.sign_in.as_deref()?;
        let extension = Path::new(file).extension()?.to_str()?;
        ["yml", "yaml", "json"].contains(&extension).then_some(file)
    }
}

/// The cookies and local storage of a browser context. Its JSON is that of Playwright's `storageState`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StorageState {
    pub cookies: Vec<StoredCookie>,
    #[serde(default)]
    pub origins: Vec<OriginStorage>,
    /// The email address of the sign-in that left this state, if retap did it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signed_in_as: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoredCookie {
    pub name: String,
    pub value: String,
    /// With a leading dot, the cookie goes to subdomains too.
    pub domain: String,
    pub path: String,
    /// In seconds since 1970. It is absent or -1 for a cookie that lasts as long as the browser.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<f64>,
    #[serde(default)]
    pub http_only: bool,
    #[serde(default)]
    pub secure: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub same_site: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OriginStorage {
    pub origin: String,
    #[serde(default)]
    pub local_storage: Vec<StoredItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoredItem {
    pub name: String,
    pub value: String,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn merged(own: Value, defaults: Value) -> Value {
        let read = |json| serde_json::from_value::<BrowserOptions>(json).unwrap();
        json!(read(own).or(read(defaults)))
    }

    #[test]
    fn a_device_displaces_the_default_screen_and_nothing_else() {
        let defaults = json!({"viewport": {"width": 800, "height": 600}, "locale": "de-DE"});
        assert_eq!(
            merged(json!({"device": "Pixel 7"}), defaults),
            json!({"device": "Pixel 7", "locale": "de-DE"})
        );
    }

    #[test]
    fn headers_are_merged_by_name_in_any_case() {
        let own = json!({"headers": {"x-stage": "a"}});
        let defaults = json!({"headers": {"X-Stage": "b", "X-Team": "c"}});
        assert_eq!(
            merged(own, defaults),
            json!({"headers": {"X-Team": "c", "x-stage": "a"}})
        );
    }

    #[test]
    fn a_sign_in_displaces_the_default_storage_state() {
        let own = json!({"signIn": "/login"});
        assert_eq!(merged(own.clone(), json!({"storageState": "a.json"})), own);
    }
}
