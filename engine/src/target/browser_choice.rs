//! Combines the browser settings of the command, the script and the project, in that order of priority.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{BrowserOptions, Error, FailureCode, Result, StorageState};
use url::Url;

use super::apps::WebSettings;
use crate::platform::LaunchOptions;
use crate::platform::web::{
    Preset, check_no_sign_in, check_options, has_state_for, read_storage_state,
};
use crate::support::{Context, http};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"\$\{([A-Z][A-Z0-9_]*)\}|\$([A-Z][A-Z0-9_]*)"));

/// What a script or a recording asks of one browser context. It holds real secrets, and not their placeholders.
#[derive(Clone, Debug, Default)]
pub struct BrowserChoice {
    pub options: BrowserOptions,
    /// What the sign-in that `options` names has left behind.
    pub signed_in: Option<StorageState>,
    /// The options are all that there are, as in a replay, so those of the command and the project are not added.
    pub is_complete: bool,
    pub preset: Preset,
    /// Stops waiting for timers that have been seen to do nothing.
    pub skips_inert_timers: bool,
}

impl BrowserChoice {
    /// Returns the settings and the storage that a context for the app at `url` gets.
    pub(super) fn resolve(
        &self,
        context: &Context,
        launch: &LaunchOptions,
        url: &Url,
    ) -> Result<(BrowserOptions, StorageState)> {
        let mut options = self.options.clone();
        if !self.is_complete {
            let project = project_browser(context, url)?;
            options = command_browser(launch)?.or(options).or(project);
        }
        check_options(&options)?;
        let storage = match (options.storage_state_file(), &self.signed_in) {
            (Some(file), _) => read_file_for(context, Path::new(file), url)?,
            (None, Some(signed_in)) if options.sign_in.is_some() => signed_in.clone(),
            (None, _) => {
                check_no_sign_in(&options)?;
                self.preset.storage.clone()
            }
        };
        Ok((options, storage))
    }
}

fn read_file_for(context: &Context, file: &Path, url: &Url) -> Result<StorageState> {
    let storage = read_storage_state(&context.project().dir.join(file))?;
    if !has_state_for(&storage, url) {
        context.progress(format!(
            "{} has no local storage and no unexpired cookie for {}",
            file.display(),
            url.origin().ascii_serialization()
        ));
    }
    Ok(storage)
}

/// The settings that were given with `--browser` and `--viewport`.
pub fn command_browser(launch: &LaunchOptions) -> Result<BrowserOptions> {
    let mut options = launch.browser.clone();
    options.viewport = launch.viewport.or(options.viewport);
    with_environment(options)
}

/// The project's default settings for the app at `url`.
///
/// A command may be pointed at any site, so only one that is known to be the project's gets its credentials.
pub fn project_browser(context: &Context, url: &Url) -> Result<BrowserOptions> {
    let settings = WebSettings::of(context.project())?;
    let is_own = is_projects_app(&settings, url);
    let mut options = settings.browser;
    if options.grants_access() && !is_own {
        context.progress(format!(
            "{} is not under `web.browser.origins` in project.json, so the project's `headers`, `httpCredentials` \
             and `ignoreHTTPSErrors` do not apply to it",
            url.origin().ascii_serialization()
        ));
        options.remove_access();
    }
    with_environment(options)
}

fn is_projects_app(settings: &WebSettings, url: &Url) -> bool {
    let mut named = settings
        .trusted_origins
        .iter()
        .chain(&settings.allow_writes);
    http::is_loopback(url)
        || named.any(|named| named.origin() == url.origin())
        || lists_origin(&settings.browser, url)
}

pub(super) fn lists_origin(options: &BrowserOptions, url: &Url) -> bool {
    let mut listed = options.origins.iter().flat_map(|origin| Url::parse(origin));
    listed.any(|listed| listed.origin() == url.origin())
}

fn with_environment(mut options: BrowserOptions) -> Result<BrowserOptions> {
    for value in options.secret_values_mut() {
        *value = expand(value, |name| env::var(name).ok())?;
    }
    Ok(options)
}

/// Replaces each `$NAME` and `${NAME}`. As in a Flow, `${DOLLAR}` is a dollar sign.
fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut expanded = String::new();
    let mut copied = 0;
    for found in VARIABLE.find_iter(text) {
        let name = found.as_str().trim_matches(['$', '{', '}']);
        let value = match name {
            "DOLLAR" => Some("$".to_owned()),
            _ => variable(name),
        };
        // A CI secret that is missing arrives as an empty variable.
        let Some(value) = value.filter(|value| !value.is_empty()) else {
            let message = format!("the browser's settings need {name} in the environment");
            let hint = format!("export {name}; for a plain dollar sign, write ${{DOLLAR}}");
            return Err(Error::input(FailureCode::VariableUnset, message).hint(hint));
        };
        expanded.push_str(&text[copied..found.start()]);
        expanded.push_str(&value);
        copied = found.end();
    }
    Ok(expanded + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_and_the_named_origins_are_the_projects() {
        let json =
            r#"{"trustedOrigins": ["https://a.test"], "browser": {"origins": ["https://b.test"]}}"#;
        let settings = serde_json::from_str(json).unwrap();
        let is_own = |url| is_projects_app(&settings, &Url::parse(url).unwrap());
        for url in [
            "http://localhost:8000/",
            "https://a.test/shop",
            "https://b.test/",
        ] {
            assert!(is_own(url), "{url}");
        }
        assert!(!is_own("https://c.test/"));
        assert!(!is_own("http://b.test/"));
    }

    #[test]
    fn a_variable_is_expanded_once_and_must_be_set() {
        let variable = |name: &str| (name == "KEY").then(|| "a$KEY".to_owned());
        let expanded = expand("$KEY ${KEY}2 $5 ${DOLLAR}KEY", variable).unwrap();
        assert_eq!(expanded, "a$KEY a$KEY2 $5 $KEY");
        let error = expand("Bearer $OTHER", variable).unwrap_err();
        assert_eq!(error.code, FailureCode::VariableUnset);
    }
}
