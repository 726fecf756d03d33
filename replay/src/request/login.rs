//! The options that say who to sign in as.

use std::env;

use retap_engine::screen::sign_in::Credentials;
use retap_engine::support::Context;
use retap_store::Result;

use crate::script::{Bindings, project_config};

/// The sign-in options as the caller gave them, without values from the environment.
#[derive(Clone, Default)]
pub struct Login {
    pub email: Option<String>,
    pub password: Option<String>,
    pub actor: Option<String>,
}

impl Login {
    pub fn is_given(&self) -> bool {
        self.email.is_some() || self.password.is_some() || self.actor.is_some()
    }

    /// Returns the credentials, or `None` if there is no password.
    pub fn credentials(&self, context: &Context) -> Result<Option<Credentials>> {
        let bindings = self.bind(context, Bindings::default())?;
        Ok(bindings.password.map(|password| Credentials {
            email: bindings.email.unwrap_or_default(),
            password,
        }))
    }

    /// Adds the email and password to `bindings`.
    ///
    /// A given value takes priority over the actor's, and that over `RETAP_EMAIL` and
    /// `RETAP_PASSWORD`.
    pub fn bind(&self, context: &Context, bindings: Bindings) -> Result<Bindings> {
        let mut email = self.email.clone();
        let mut password = self.password.clone();
        if let Some(actor) = &self.actor
            && let Some(credentials) = project_config::credentials(context, actor)?
        {
            email.get_or_insert(credentials.email);
            password.get_or_insert(credentials.password);
        }
        // A CI secret that is missing arrives as an empty variable.
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Ok(Bindings {
            email: email.or_else(|| variable("RETAP_EMAIL")),
            password: password.or_else(|| variable("RETAP_PASSWORD")),
            ..bindings
        })
    }
}
