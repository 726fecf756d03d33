//! Gives a live replay the browser settings of its recording, and finds their secrets again.

use retap_engine::platform::web::{check_options, recorded_options};
use retap_engine::support::Context;
use retap_engine::target::{BrowserChoice, project_browser};
use retap_store::secrets::{self, Secrets};
use retap_store::{BrowserOptions, Error, FailureCode, Platform, Result, Run, Surface};
use url::Url;

use super::trust::SuppliedSecrets;
use crate::script::{Bindings, ScriptBrowser, SignIn};

/// Whether the settings give the app more than a visitor's browser would.
pub(super) fn needs_trust(options: &BrowserOptions) -> bool {
    options.grants_access()
        || options.permissions.is_some()
        || options.storage_state_file().is_some()
        || options.sign_in.is_some()
}

/// Where a replay gets the settings that its recording does not hold.
pub(super) struct BrowserSources<'a> {
    pub context: &'a Context,
    pub run: &'a Run,
    /// The settings of the command, which override the recorded ones.
    pub command: &'a BrowserOptions,
    pub given: &'a SuppliedSecrets,
    pub secrets: &'a Secrets,
    pub moved_to: Option<&'a Url>,
}

impl BrowserSources<'_> {
    pub fn browser_for(&self, surface: &Surface) -> Result<ScriptBrowser> {
        if surface.platform != Platform::Web {
            return Ok(ScriptBrowser::default());
        }
        let mut command = self.command.clone();
        // A crawl of several sites has a surface for each, and only the first is sure to be the user's app.
        let is_first = self.run.surfaces().next() == Some(surface);
        if !is_first && !surface.browser.grants_access() {
            command.remove_access();
        }
        let mut options = command.or(recorded_options(surface));
        check_options(&options)?;
        self.require_no_foreign_file(&options)?;
        self.restore_secrets(&mut options, surface)?;
        let sign_in = self.sign_in(&options, surface)?;
        Ok(ScriptBrowser {
            choice: BrowserChoice {
                options,
                is_complete: true,
                ..BrowserChoice::default()
            },
            sign_in: sign_in.map(Into::into),
        })
    }

    fn require_no_foreign_file(&self, options: &BrowserOptions) -> Result<()> {
        let file = options.storage_state_file().or(options.sign_in_file());
        let is_own_choice =
            self.command.storage_state.is_some() || self.context.catalogue.has_recorded(self.run);
        let Some(file) = file else {
            return Ok(());
        };
        if is_own_choice {
            return Ok(());
        }
        let message = format!(
            "run {} was recorded elsewhere, and would sign in with your file {file}",
            self.run.id()
        );
        let hint =
            "name a file yourself with --browser '{storageState: FILE}'; --offline needs none";
        Err(Error::input(FailureCode::RunUntrusted, message).hint(hint))
    }

    /// Fills in each header and credential from the given secrets, or else from the project's settings.
    fn restore_secrets(&self, options: &mut BrowserOptions, surface: &Surface) -> Result<()> {
        for value in options.secret_values_mut() {
            *value = self.secrets.reveal(value).into_owned();
        }
        if first_placeholder(options).is_none() {
            return Ok(());
        }
        let recorded_url = Url::parse(&surface.target).ok();
        if let Some(url) = self.moved_to.or(recorded_url.as_ref()) {
            let project = project_browser(self.context, url)?;
            for (name, value) in &mut options.headers {
                if has_placeholder(value)
                    && let Some(default) = project.header(name)
                {
                    *value = default.to_owned();
                }
            }
            if let Some(credentials) = &mut options.http_credentials
                && has_placeholder(&credentials.password)
                && let Some(default) = project.http_credentials
            {
                *credentials = default;
            }
        }
        let Some(name) = first_placeholder(options) else {
            return Ok(());
        };
        let message =
            format!("the run's browser had the secret {name}, which the run does not hold");
        let hint =
            format!("give it with --secret {name}=VALUE, or give the setting again with --browser");
        Err(Error::input(FailureCode::SecretRequired, message).hint(hint))
    }

    fn sign_in(&self, options: &BrowserOptions, surface: &Surface) -> Result<Option<SignIn>> {
        let recorded_email = surface
            .storage
            .as_ref()
            .and_then(|storage| storage.signed_in_as.as_deref());
        let recorded_email = recorded_email.map(|email| self.secrets.reveal(email).into_owned());
        // Each of several actors has an account of their own, so one given address cannot stand for all.
        let email = if self.run.surfaces().count() > 1 {
            recorded_email
        } else {
            self.given.email.clone().or(recorded_email)
        };
        let own_password = format!("{}_PASSWORD", surface.name.to_ascii_uppercase());
        let mut given_secrets = self.given.secrets.iter();
        let password = match given_secrets.find(|(name, _)| *name == own_password) {
            Some((_, password)) => Some(password.clone()),
            None => self.given.password.clone(),
        };
        let bindings = Bindings {
            project: self.context.project().dir.clone(),
            email,
            password,
            variables: self.given.secrets.clone(),
            secrets: self
                .given
                .secrets
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            // Only a run of this project gets as far as reading a file.
            allows_shell: true,
            ..Bindings::default()
        };
        let Some(sign_in) = SignIn::compile(options, &bindings)? else {
            return Ok(None);
        };
        if let Some(unmet) = sign_in.script.unmet.first() {
            return Err(unmet.clone());
        }
        // A recording without an address was made with the built-in account too.
        if sign_in.script.missing_credentials.is_some() && sign_in.email.is_some() {
            let message = "the run started signed in, and does not hold the password";
            let hint = format!(
                "give it with --password or --actor; for one of several actors, with --secret {own_password}=VALUE"
            );
            return Err(Error::input(FailureCode::SecretRequired, message).hint(hint));
        }
        Ok(Some(sign_in))
    }
}

fn has_placeholder(text: &str) -> bool {
    secrets::names_in(text).next().is_some()
}

fn first_placeholder(options: &mut BrowserOptions) -> Option<String> {
    let mut values = options.secret_values_mut().into_iter();
    values.find_map(|value| secrets::names_in(value).next().map(str::to_owned))
}
