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
use super::tool::Tool;

/// They hold for any tool that has the second name.
const COMMON_ALIASES: &[(&str, &str)] = &[
    ("testEmail", "email"),
    ("testPassword", "password"),
    ("androidSerial", "device"),
    ("appLaunchArgs", "launchArgs"),
    ("appLaunchEnv", "launchEnv"),
];

/// What every tool takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Common {
    /// The project, if not the server's.
    pub project_dir: Option<PathBuf>,
    /// Do not shorten the result.
    pub full: bool,
    #[serde(skip)]
    pub ignored: Vec<String>,
}

pub fn read<T: Tool>(given: JsonObject) -> Result<(T, Common)> {
    let (_, schema) = schema::of_parameters::<T>();
    let known: Vec<&str> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| &**name)
        .collect();
    let refuse = |message: String| {
        Error::input(FailureCode::ConfigInvalid, message).hint(format!(
            "retap_{} takes {}",
            T::NAME,
            known.join(", ")
        ))
    };
    let (mut arguments, mut ignored) = (JsonObject::new(), Vec::new());
    // Tapp's token guards nothing on stdio, where the client is the one that started the server.
    for (name, value) in given
        .into_iter()
        .filter(|(name, value)| !value.is_null() && name != "authToken")
    {
        let alias = T::ALIASES
            .iter()
            .chain(COMMON_ALIASES)
            .find(|(alias, _)| *alias == name);
        match alias.map_or(name.as_str(), |(_, own)| own) {
            own if known.contains(&own)
                || (known.contains(&"viewport") && Surface::UNLISTED.contains(&own)) =>
            {
                arguments.insert(own.to_owned(), value);
            }
            _ if alias.is_some() || T::IGNORED.contains(&name.as_str()) => ignored.push(name),
            _ => return Err(refuse(format!("there is no parameter named {name:?}"))),
        }
    }
    Ok((
        typed(&arguments).map_err(refuse)?,
        Common {
            ignored,
            ..typed(&arguments).map_err(refuse)?
        },
    ))
}

/// serde does not say which member it refused: it is the one without which the complaint is another.
fn typed<T: DeserializeOwned>(arguments: &JsonObject) -> Result<T, String> {
    let attempt = |arguments| {
        serde_json::from_value::<T>(Value::Object(arguments)).map_err(|error| error.to_string())
    };
    attempt(arguments.clone()).map_err(|complaint| {
        let is_to_blame = |name: &&String| {
            let others = arguments
                .clone()
                .into_iter()
                .filter(|(other, _)| other != *name)
                .collect();
            !complaint.starts_with("missing field")
                && attempt(others).err().as_ref() != Some(&complaint)
        };
        match arguments.keys().find(is_to_blame) {
            // The complaint quotes the value.
            Some(name) if name == "password" => "`password` must be a string".into(),
            Some(name) => format!("`{name}` is not valid: {complaint}"),
            None => complaint,
        }
    })
}
