//! Writes a run's browser settings as Playwright's options, and the statements that set up a context.

use retap_engine::platform::web::{device_name, recorded_options};
use retap_store::{BrowserOptions, ColorScheme, Surface, secrets};

use super::block;
use super::file::Need;
use super::javascript::string;
use super::tabs::Actor;
use super::writer::Writer;
use crate::export::steps::TestPlan;

/// The environment variable that names a `storageState` file, where the run has none.
const STATE_VARIABLE: &str = "STORAGE_STATE";

/// Returns at least one actor. A lone one has Playwright's own `page` and `context`.
pub(super) fn actors(plan: &TestPlan<'_>) -> Vec<Actor> {
    let has_touch =
        |options: &BrowserOptions| options.has_touch.unwrap_or(options.device.is_some());
    if !plan.has_several_actors || plan.run.surfaces().next().is_none() {
        let surface = plan.run.surfaces().next();
        let start = surface.map_or(&plan.run.provenance().target, |surface| &surface.target);
        let has_touch = surface.is_some_and(|surface| has_touch(&surface.browser));
        return vec![Actor::new(
            "page".into(),
            "context".into(),
            start.clone(),
            has_touch,
        )];
    }
    let mut stems: Vec<String> = Vec::new();
    let mut actors = Vec::new();
    for surface in plan.run.surfaces() {
        let mut stem: String = surface
            .name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        if !stem.starts_with(|first: char| first.is_ascii_lowercase()) || stems.contains(&stem) {
            stem = format!("actor{}", stems.len() + 1);
        }
        let has_touch = has_touch(&surface.browser);
        actors.push(Actor::new(
            format!("{stem}Page"),
            format!("{stem}Context"),
            surface.target.clone(),
            has_touch,
        ));
        stems.push(stem);
    }
    actors
}

impl Writer<'_> {
    /// Writes the members of `test.use` or `newContext`. What the run left at its default is left to the project.
    pub(super) fn context_options(&self, surface: &Surface) -> Vec<String> {
        let options = recorded_options(surface);
        let mut members = Vec::new();
        if let Some(device) = options.device.as_deref().and_then(device_name) {
            self.need(Need::Devices);
            members.push(format!("...devices[{}]", string(&device)));
            if !self.plan.has_several_actors {
                members.push("defaultBrowserType: 'chromium'".to_owned());
            }
        }
        let depends_on_viewport =
            self.needs.borrow().contains(&Need::Viewport) && options.device.is_none();
        if options.viewport.is_some() || depends_on_viewport {
            let size = surface.viewport;
            members.push(format!(
                "viewport: {{ width: {}, height: {} }}",
                size.width, size.height
            ));
        }
        let text = |value: &Option<String>| value.as_deref().map(|text| self.js.text(text));
        let flag = |value: Option<bool>| value.map(|value| value.to_string());
        let color_scheme = options.color_scheme.map(|scheme| match scheme {
            ColorScheme::Light => string("light"),
            ColorScheme::Dark => string("dark"),
        });
        let geolocation = options.geolocation.map(|place| {
            format!(
                "{{ latitude: {}, longitude: {}, accuracy: {} }}",
                place.latitude, place.longitude, place.accuracy
            )
        });
        let credentials = options.http_credentials.as_ref().map(|credentials| {
            format!(
                "{{ username: {}, password: {} }}",
                self.js.text(&credentials.username),
                self.js.text(&credentials.password)
            )
        });
        let values = [
            (
                "deviceScaleFactor",
                options.device_scale_factor.map(|scale| scale.to_string()),
            ),
            ("isMobile", flag(options.is_mobile)),
            ("hasTouch", flag(options.has_touch)),
            ("userAgent", text(&options.user_agent)),
            ("locale", text(&options.locale)),
            ("timezoneId", text(&options.timezone)),
            ("colorScheme", color_scheme),
            ("geolocation", geolocation),
            ("permissions", self.permissions(&options)),
            ("httpCredentials", credentials),
            ("ignoreHTTPSErrors", flag(options.ignore_https_errors)),
            ("storageState", self.storage_state(surface)),
        ];
        for (key, value) in values {
            members.extend(value.map(|value| format!("{key}: {value}")));
        }
        members
    }

    fn permissions(&self, options: &BrowserOptions) -> Option<String> {
        let implied = options.geolocation.map(|_| "geolocation".to_owned());
        let mut permissions = options
            .permissions
            .clone()
            .unwrap_or(Vec::from_iter(implied));
        if self.needs.borrow().contains(&Need::Clipboard) {
            permissions.extend(["clipboard-read".to_owned(), "clipboard-write".to_owned()]);
        }
        permissions.sort();
        permissions.dedup();
        (!permissions.is_empty()).then(|| self.js.list(&permissions))
    }

    /// A run does not keep the values of cookies and tokens, so the test then needs a file.
    fn storage_state(&self, surface: &Surface) -> Option<String> {
        if let Some(file) = surface.browser.storage_state_file() {
            return Some(string(file));
        }
        if surface.storage.is_none() && surface.browser.sign_in.is_none() {
            return None;
        }
        if let Some(storage) = &surface.storage
            && surface.browser.sign_in.is_none()
            && storage.cookies.is_empty()
            && let Ok(json) = serde_json::to_value(storage)
            && secrets::names_in(&json.to_string()).next().is_none()
        {
            return Some(self.js.json(&json));
        }
        let variable = if self.plan.has_several_actors {
            super::javascript::identifier(&format!("{STATE_VARIABLE}_{}", surface.name))
        } else {
            STATE_VARIABLE.to_owned()
        };
        let variable = self.js.environment(&variable);
        self.warnings.borrow_mut().push(format!(
            "the run began signed in, so the test needs a storageState file: name it in {variable}, or use a setup project"
        ));
        Some(format!("{variable} || undefined"))
    }

    /// Writes what has to be done to a context before its first page loads.
    pub(super) fn context_setup(&self, surface: &Surface, context: &str) -> Vec<String> {
        let options = &surface.browser;
        let mut lines = Vec::new();
        if let Some(clock) = options.clock {
            lines.push(format!(
                "await {context}.clock.setSystemTime({});",
                string(&clock.to_string())
            ));
        }
        if !options.headers.is_empty() {
            // `extraHTTPHeaders` would give them to every other site too.
            let origins = [""].into_iter().chain(
                options
                    .origins
                    .iter()
                    .map(|origin| origin.trim_end_matches('/')),
            );
            let headers = self.js.record(&options.headers);
            for origin in origins {
                let opening = format!(
                    "await {context}.route({}, (route) =>",
                    string(&format!("{origin}/**"))
                );
                let pass_on = format!(
                    "route.fallback({{ headers: {{ ...route.request().headers(), {} }}),",
                    &headers[2..]
                );
                lines.extend(block(opening, vec![pass_on], ");"));
            }
        }
        if !lines.is_empty() {
            self.need(Need::Context);
        }
        lines
    }
}
