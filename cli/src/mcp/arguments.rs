//! Reads a call's arguments, under retap's names or Tapp's.

use std::path::PathBuf;

use retap_store::{Error, FailureCode, Result};
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::parameters::Surface;
use super::schema;

/// Tapp's names with retap's, for every tool that has the parameter.
const COMMON_ALIASES: &[(&str, &str)] = &[
    ("testEmail", "email"),
    ("testPassword", "password"),
    ("androidSerial", "device"),
    ("appLaunchArgs", "launchArgs"),
    ("appLaunchEnv", "launchEnv"),
];

/// What every tool takes. The server's instructions describe these once, for all tools.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Common {
    pub project_dir: Option<PathBuf>,
    pub full: bool,
    #[serde(skip)]
    pub ignored: Vec<String>,
}

/// A tool's name, and the names that it accepts beside those of its parameters.
pub struct Names {
    pub tool: &'static str,
    pub aliases: &'static [(&'static str, &'static str)],
    pub ignored: &'static [&'static str],
}

/// Takes out the argument that asks for structured content. It is for programs, so no schema lists it.
pub fn take_structured(arguments: &mut JsonObject) -> Result<Option<bool>> {
    match arguments.shift_remove("structured") {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Bool(is_wanted)) => Ok(Some(is_wanted)),
        Some(_) => Err(Error::input(
            FailureCode::ConfigInvalid,
            "`structured` must be true or false",
        )),
    }
}

pub fn read<T: DeserializeOwned + JsonSchema>(
    names: &Names,
    given: JsonObject,
) -> Result<(T, Common)> {
    let known = parameter_names::<T>();
    let invalid = |message: String| {
        let hint = format!("retap_{} takes {}", names.tool, known.join(", "));
        Error::input(FailureCode::ConfigInvalid, message).hint(hint)
    };

    let mut arguments = JsonObject::new();
    let mut ignored = Vec::new();
    for (name, value) in given {
        // Tapp's token protects nothing on stdio, where the client itself started the server.
        if value.is_null() || name == "authToken" {
            continue;
        }
        let alias_target = resolve_alias(names, &name);
        let own_name = alias_target.unwrap_or(&name);
        if is_accepted(own_name, &known) {
            arguments.insert(own_name.to_owned(), value);
        } else if alias_target.is_some() || names.ignored.contains(&name.as_str()) {
            ignored.push(name);
        } else {
            return Err(invalid(format!("there is no parameter named {name:?}")));
        }
    }

    let parameters = deserialize(&arguments).map_err(invalid)?;
    let mut common: Common = deserialize(&arguments).map_err(invalid)?;
    common.ignored = ignored;
    Ok((parameters, common))
}

fn parameter_names<T: JsonSchema>() -> Vec<String> {
    let (_, schema) = schema::of_parameters::<T>();
    match &schema["properties"] {
        Value::Object(properties) => properties.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

fn resolve_alias(names: &Names, name: &str) -> Option<&'static str> {
    let mut aliases = names.aliases.iter().chain(COMMON_ALIASES);
    let (_, own_name) = aliases.find(|(alias, _)| *alias == name)?;
    Some(own_name)
}

fn is_accepted(name: &str, known: &[String]) -> bool {
    let is_known = |wanted: &str| known.iter().any(|parameter| parameter == wanted);
    // Only `Surface` has this parameter, and it accepts some that its schema does not list.
    let has_surface = is_known("viewport");
    is_known(name) || (has_surface && Surface::UNLISTED.contains(&name))
}

/// Deserializes the arguments, or returns a message that names the invalid one.
fn deserialize<T: DeserializeOwned>(arguments: &JsonObject) -> Result<T, String> {
    let message = match try_deserialize(arguments.clone()) {
        Ok(value) => return Ok(value),
        Err(message) => message,
    };
    if message.starts_with("missing field") {
        return Err(message);
    }
    match find_invalid::<T>(arguments, &message) {
        // serde's message would quote the password.
        Some("password") => Err("`password` must be a string".into()),
        Some(name) => Err(format!("`{name}` is not valid: {message}")),
        None => Err(message),
    }
}

/// serde does not say which argument caused an error, so this finds the one whose removal changes
/// the message.
fn find_invalid<'a, T: DeserializeOwned>(
    arguments: &'a JsonObject,
    message: &str,
) -> Option<&'a str> {
    for name in arguments.keys() {
        let mut others = arguments.clone();
        others.retain(|other, _| other != name);
        let new_message = try_deserialize::<T>(others).err();
        if new_message.as_deref() != Some(message) {
            return Some(name);
        }
    }
    None
}

fn try_deserialize<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, String> {
    serde_json::from_value(Value::Object(arguments)).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, Deserialize)]
    struct Parameters {
        title: String,
        pages: Option<usize>,
        password: Option<String>,
    }

    fn parse(arguments: Value) -> Result<Parameters, String> {
        deserialize(arguments.as_object().unwrap())
    }

    #[test]
    fn valid_arguments_are_read() {
        let parameters = parse(json!({ "title": "a", "pages": 2 })).unwrap();
        assert_eq!(parameters.title, "a");
        assert_eq!(parameters.pages, Some(2));
        assert_eq!(parameters.password, None);
    }

    #[test]
    fn an_error_names_the_invalid_argument() {
        let message = parse(json!({ "title": "a", "pages": "two" })).unwrap_err();
        assert!(message.starts_with("`pages` is not valid: "), "{message}");
    }

    #[test]
    fn an_invalid_password_is_not_quoted() {
        let message = parse(json!({ "title": "a", "password": 123456 })).unwrap_err();
        assert_eq!(message, "`password` must be a string");
    }

    #[test]
    fn a_missing_argument_is_not_blamed_on_another() {
        let message = parse(json!({ "pages": 2 })).unwrap_err();
        assert_eq!(message, "missing field `title`");
    }
}
