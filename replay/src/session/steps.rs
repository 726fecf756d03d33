//! The steps behind those session verbs that are more than one plain action.

use std::path::PathBuf;

use retap_engine::Credentials;
use retap_store::{Action, Error, Locator, Result};

pub(super) const EMAIL_VARIABLE: &str = "$TEST_EMAIL";
pub(super) const PASSWORD_VARIABLE: &str = "$TEST_PASSWORD";

/// Without credentials, it takes those that the session was started with.
pub fn login(credentials: Option<Credentials>) -> Action {
    match credentials {
        Some(Credentials { email, password }) => Action::Login { email, password },
        None => Action::Login { email: EMAIL_VARIABLE.into(), password: PASSWORD_VARIABLE.into() },
    }
}

pub fn typing(target: Option<Locator>, text: String, submit: bool) -> Vec<Action> {
    let enter = submit.then(|| Action::Press { key: "Enter".into(), target: None, times: 1 });
    [Action::Type { target, text }].into_iter().chain(enter).collect()
}

/// The session may have another working directory than its caller, so the paths are made absolute.
pub fn upload(target: Locator, files: &[PathBuf]) -> Result<Action> {
    let absolute = |file: &PathBuf| {
        let found = std::fs::canonicalize(file).map_err(|error| {
            Error::input("FILE_UNREADABLE", format!("cannot upload: {error}: {}", file.display()))
                .hint("check the path")
        })?;
        Ok(found.to_string_lossy().into_owned())
    };
    Ok(Action::Upload { target, files: files.iter().map(absolute).collect::<Result<_>>()? })
}
