//! Values for a script's variables, and for a run's secrets.

use std::collections::BTreeMap;
use std::env;

use retap_store::{Error, FailureCode, Result};
use serde_json::Value;

use crate::script::Bindings;

#[derive(Clone, Default)]
pub struct Variables {
    pub values: Vec<(String, String)>,
    /// The secrets, each written as `NAME` or `NAME=VALUE`.
    pub secrets: Vec<String>,
    /// The inputs of a Task that is run alone.
    pub inputs: BTreeMap<String, String>,
}

impl Variables {
    pub fn bindings(self) -> Bindings {
        let mut bindings = Bindings {
            variables: self.values,
            inputs: self.inputs,
            ..Bindings::default()
        };
        for secret in self.secrets {
            match parse_variable(&secret) {
                Ok((name, value)) => {
                    bindings.secrets.push(name.clone());
                    bindings.variables.push((name, value));
                }
                Err(_) => bindings.secrets.push(secret),
            }
        }
        bindings
    }

    /// Converts JSON values to text. A string is used as it is, and any other value as its JSON.
    pub fn texts_of(values: BTreeMap<String, Value>) -> BTreeMap<String, String> {
        let as_text = |(name, value)| match value {
            Value::String(text) => (name, text),
            other => (name, other.to_string()),
        };
        values.into_iter().map(as_text).collect()
    }
}

/// Reads `NAME=VALUE`.
pub fn parse_variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write it like NAME=VALUE".into()),
    }
}

/// Reads each `NAME=VALUE`, or takes the value of a bare `NAME` from the environment.
pub fn secret_values(secrets: &[String]) -> Result<Vec<(String, String)>> {
    let read = |secret: &String| {
        if let Ok(pair) = parse_variable(secret) {
            return Ok(pair);
        }
        let value = env::var(secret).map_err(|_| {
            Error::input(
                FailureCode::SecretRequired,
                format!("the environment has no {secret}"),
            )
            .hint("set it, or write --secret NAME=VALUE")
        })?;
        Ok((secret.clone(), value))
    };
    secrets.iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_needs_a_name_and_its_value_may_hold_an_equals_sign() {
        assert_eq!(parse_variable("A=b=c"), Ok(("A".into(), "b=c".into())));
        assert!(parse_variable("=b").is_err());
        assert!(parse_variable("A").is_err());
    }
}
