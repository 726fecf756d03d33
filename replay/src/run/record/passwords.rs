//! Turns the passwords of a recording into variables, wherever its steps have them.

use retap_store::secrets::{PASSWORD, Secrets};
use retap_store::{Action, Error, Result, Step};

use super::steps::Entry;

/// Returns the passwords that the entries hold, each under the name of its variable.
///
/// A password whose step was undone may still be in another step.
pub(super) fn secrets_of(entries: &[Entry], undone: &[Entry]) -> Secrets {
    let typed: Vec<&Entry> = entries.iter().filter(|entry| entry.is_secret).collect();
    // If the same field is filled again, the earlier password was probably refused.
    let first_field = typed.first().map(|entry| entry.step.action.locators());
    let attempts = typed
        .iter()
        .take_while(|entry| Some(entry.step.action.locators()) == first_field);

    let mut passwords: Vec<&str> = Vec::new();
    for entry in attempts.last().into_iter().chain(&typed) {
        let password = whole_password(entry, entries);
        if !password.is_empty() && !passwords.contains(&password) {
            passwords.push(password);
        }
    }
    for entry in undone.iter().filter(|entry| entry.is_secret) {
        let password = entered_text(&entry.step);
        if !password.is_empty() && !passwords.contains(&password) {
            passwords.push(password);
        }
    }
    let mut secrets = Secrets::default();
    for (position, password) in passwords.into_iter().enumerate() {
        match position {
            0 => secrets.add(PASSWORD, password),
            _ => secrets.add(&format!("{PASSWORD}_{}", position + 1), password),
        };
    }
    secrets
}

/// A person may stop in the middle of a password to click on "Show", and that part needs no variable of its own.
fn whole_password<'a>(entry: &'a Entry, entries: &'a [Entry]) -> &'a str {
    let part = entered_text(&entry.step);
    if part.is_empty() || entry.element.is_none() {
        return part;
    }
    let same_field = entries
        .iter()
        .filter(|other| other.element == entry.element);
    let latest = same_field
        .map(|other| entered_text(&other.step))
        .rfind(|text| !text.is_empty());
    latest.filter(|text| text.starts_with(part)).unwrap_or(part)
}

fn entered_text(step: &Step) -> &str {
    match (&step.prompt_text, &step.action) {
        (Some(text), _) | (None, Action::Type { text, .. }) => text,
        _ => "",
    }
}

/// Returns the steps and the start URL with a placeholder for each password, and for each token in an address.
pub(super) fn without_secrets(
    entries: &[Entry],
    undone: &[Entry],
    url: &str,
) -> Result<(Vec<Step>, String)> {
    let mut secrets = secrets_of(entries, undone);
    let url = secrets.scrub_url(url);
    let mut steps = Vec::new();
    for entry in entries {
        let mut step = entry.step.clone();
        if entry.is_secret {
            let placeholder = secrets.protect(PASSWORD, whole_password(entry, entries));
            if let (Some(text), _) | (None, Action::Type { text, .. }) =
                (&mut step.prompt_text, &mut step.action)
            {
                *text = placeholder;
            }
        }
        for address in step.action.urls_mut() {
            *address = secrets.scrub_url(address);
        }
        steps.push(step);
    }
    // A page may show a password, and a person may type it into the wrong field.
    let steps: serde_json::Result<Vec<Step>> =
        steps.iter().map(|step| redacted(step, &secrets)).collect();
    let steps = steps.map_err(|_| Error::internal("a recorded step could not be redacted"))?;
    Ok((steps, secrets.redact_text(&url).into_owned()))
}

fn redacted(step: &Step, secrets: &Secrets) -> serde_json::Result<Step> {
    let json = serde_json::to_string(step)?;
    serde_json::from_str(&secrets.redact_text(&json))
}
