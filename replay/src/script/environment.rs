//! Gives a script the variables and secrets that come from the command line and the environment.

use std::env;

use retap_store::secrets::Secrets;
use retap_store::{Error, FailureCode, Result, UNIQUE, variable_marker};

use super::compiler::Compiler;
use super::document::{Entry, Place};
use super::variables::{DOLLAR, TEST_EMAIL, TEST_PASSWORD, Variables};

pub(super) const BUILT_IN_EMAIL: &str = "test@example.com";
const BUILT_IN_PASSWORD: &str = "TestPass123!";
/// The environment variables that are read if the caller gives no credentials.
const EMAIL_FALLBACK: &str = "OCQA_TEST_EMAIL";
pub(super) const PASSWORD_FALLBACK: &str = "OCQA_TEST_PASSWORD";

impl Compiler<'_> {
    /// Returns the variables that every script starts with. `declared_secrets` are the names that
    /// the script lists under `secrets`.
    pub fn initial_variables(&self, declared_secrets: &[String]) -> Variables {
        let bindings = self.bindings;
        let mut variables = Variables::default();
        variables.define_literal(DOLLAR, "$");
        variables.define_literal(UNIQUE, &variable_marker(UNIQUE));
        match credential(bindings.email.as_deref(), EMAIL_FALLBACK) {
            Some(email) => variables.define_literal(TEST_EMAIL, &email),
            None => variables.define_built_in(TEST_EMAIL, BUILT_IN_EMAIL),
        }
        match credential(bindings.password.as_deref(), PASSWORD_FALLBACK) {
            Some(password) => variables.define_literal(TEST_PASSWORD, &password),
            None => variables.define_built_in(TEST_PASSWORD, BUILT_IN_PASSWORD),
        }
        for name in bindings.secrets.iter().chain(declared_secrets) {
            variables.make_secret(name);
        }
        for (name, value) in &bindings.variables {
            variables.define_from_command_line(name, value);
        }
        variables
    }

    /// Resolves the secrets that the command line names and those that the script declares.
    pub fn resolve_secrets(
        &mut self,
        variables: &mut Variables,
        declared: &[String],
        place: &Place,
    ) -> Result<()> {
        let bindings = self.bindings;
        for name in bindings.secrets.iter().chain(declared) {
            self.resolve_secret(variables, name, place)?;
        }
        Ok(())
    }

    /// Marks a variable as secret, and reads it from the environment if it has no value yet.
    pub fn resolve_secret(
        &mut self,
        variables: &mut Variables,
        name: &str,
        place: &Place,
    ) -> Result<()> {
        if !variables.is_defined(name) {
            self.import(variables, name, place);
        }
        variables.make_secret(name);
        // Expanding a secret registers its value for redaction. That cannot wait for a step to use
        // it, because the app may show a secret that no step types.
        variables.expand(&format!("${name}"), place, &mut self.expansion)?;
        Ok(())
    }

    /// Defines variables in whose values `$UPPER` is an earlier variable, or else an environment
    /// variable.
    pub fn define_with_environment(
        &mut self,
        variables: &mut Variables,
        definitions: &[Entry],
    ) -> Result<()> {
        for Entry { key, node, place } in definitions {
            let text: String = node.read()?;
            if variables.is_from_command_line(key) {
                continue;
            }
            self.import_references(variables, &text, place);
            if variables.refers_to(&text, key) {
                // The definition replaces the earlier value that it uses, so it is expanded now.
                let value = variables.expand(&text, place, &mut self.expansion)?;
                variables.define_literal(key, &value);
            } else {
                variables.define(key, &text);
            }
        }
        Ok(())
    }

    /// Imports each `$UPPER` in `text` that the script does not define.
    fn import_references(&mut self, variables: &mut Variables, text: &str, place: &Place) {
        for after_dollar in text.split('$').skip(1) {
            let Some(name) = leading_upper_case_name(after_dollar) else {
                continue;
            };
            let is_only_in_environment = !variables.is_defined(name) && env::var_os(name).is_some();
            if is_only_in_environment || variables.reference(after_dollar).is_none() {
                self.import(variables, name, place);
                if Secrets::is_secret_name(name) {
                    variables.make_secret(name);
                }
            }
        }
    }

    /// Defines a variable from the environment, or records that the script cannot run without it.
    fn import(&mut self, variables: &mut Variables, name: &str, place: &Place) {
        if let Ok(value) = env::var(name)
            && !value.is_empty()
        {
            variables.define_literal(name, &value);
            return;
        }
        let message = format!("{place}: the environment variable {name} is not set");
        let hint = format!("export {name}, or pass --var {name}=VALUE");
        self.unmet
            .push(Error::input(FailureCode::VariableUnset, message).hint(hint));
        variables.define_literal(name, &format!("${name}"));
    }
}

/// Returns the given credential, or else the value of the environment variable `fallback`.
fn credential(given: Option<&str>, fallback: &str) -> Option<String> {
    let value = given.map(str::to_owned).or_else(|| env::var(fallback).ok());
    // A CI secret that is missing arrives as an empty variable.
    value.filter(|value| !value.is_empty())
}

/// Returns the name in a leading `NAME` or `{NAME}`, if it starts with an upper-case letter.
fn leading_upper_case_name(text: &str) -> Option<&str> {
    let text = text.trim_start_matches('{');
    if !text.starts_with(|first: char| first.is_ascii_uppercase()) {
        return None;
    }
    let ends_name = |character: char| !matches!(character, 'A'..='Z' | '0'..='9' | '_');
    text.split(ends_name).next()
}

#[cfg(test)]
mod tests {
    use super::leading_upper_case_name;

    #[test]
    fn only_an_upper_case_name_may_come_from_the_environment() {
        assert_eq!(leading_upper_case_name("HOST_2/a"), Some("HOST_2"));
        assert_eq!(leading_upper_case_name("{HOST}name"), Some("HOST"));
        assert_eq!(leading_upper_case_name("host"), None);
        assert_eq!(leading_upper_case_name("5"), None);
    }
}
