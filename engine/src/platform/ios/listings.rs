//! Parses what `simctl` prints about simulators, runtimes and apps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Error, FailureCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

static TEXT_ROW: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^\s+(.+) \(([0-9A-F-]{36})\) \(([\w ]+)\)\s*$"));

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Simulator {
    pub udid: String,
    pub name: String,
    /// The runtime's name, such as `iOS 18.2`.
    pub runtime: String,
    pub booted: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct InstalledApp {
    #[serde(rename = "CFBundleIdentifier")]
    pub bundle_id: String,
    /// The name of its process.
    #[serde(rename = "CFBundleExecutable", default)]
    pub executable: String,
    /// `User` or `System`.
    #[serde(rename = "ApplicationType", default)]
    pub kind: String,
    #[serde(rename = "Path", default)]
    pub path: String,
}

/// A simulator or a runtime.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Row {
    udid: String,
    name: String,
    state: String,
    is_available: Option<Flag>,
    availability: String,
}

/// A boolean, which Xcode 10.0 wrote as a word such as `"YES"`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Flag {
    Boolean(bool),
    Word(String),
}

impl Row {
    fn is_available(&self) -> bool {
        match &self.is_available {
            Some(Flag::Boolean(is_available)) => *is_available,
            Some(Flag::Word(word)) => word == "YES",
            None => self.availability == "(available)",
        }
    }
}

/// Returns the usable iOS simulators in `simctl list`, as JSON or as text, newest runtime first.
pub fn simulators(listing: &str) -> Result<Vec<Simulator>> {
    let mut simulators = if listing.starts_with("== ") {
        simulators_in_text(listing)
    } else {
        simulators_in_json(listing)?
    };
    simulators.retain(|simulator| simulator.runtime.starts_with("iOS "));
    simulators.sort_by_cached_key(|simulator| Reverse(version_of(&simulator.runtime)));
    Ok(simulators)
}

fn version_of(runtime: &str) -> Vec<u32> {
    runtime
        .split([' ', '.'])
        .filter_map(|part| part.parse().ok())
        .collect()
}

fn simulators_in_json(listing: &str) -> Result<Vec<Simulator>> {
    #[derive(Deserialize)]
    struct Listing {
        devices: BTreeMap<String, Vec<Row>>,
    }
    let listing: Listing =
        serde_json::from_str(listing).map_err(|error| unreadable("simulators", error))?;
    let mut simulators = Vec::new();
    for (runtime_key, rows) in listing.devices {
        for row in rows.into_iter().filter(Row::is_available) {
            simulators.push(Simulator {
                udid: row.udid,
                name: row.name,
                runtime: runtime_name(&runtime_key),
                booted: row.state == "Booted",
            });
        }
    }
    Ok(simulators)
}

fn simulators_in_text(listing: &str) -> Vec<Simulator> {
    let mut simulators = Vec::new();
    let mut runtime = "";
    for line in listing.lines() {
        if line.starts_with(['-', '=']) {
            runtime = line.trim_matches(['-', ' ']);
        } else if let Some(row) = TEXT_ROW.captures(line) {
            let (_, [name, udid, state]) = row.extract();
            simulators.push(Simulator {
                udid: udid.to_owned(),
                name: name.to_owned(),
                runtime: runtime.to_owned(),
                booted: state == "Booted",
            });
        }
    }
    simulators
}

/// Turns `com.apple.CoreSimulator.SimRuntime.iOS-18-2` into `iOS 18.2`, as older listings have it.
fn runtime_name(key: &str) -> String {
    match key.strip_prefix("com.apple.CoreSimulator.SimRuntime.") {
        Some(id) => id.replacen('-', " ", 1).replace('-', "."),
        None => key.to_owned(),
    }
}

/// Returns the names of the usable iOS runtimes in `simctl list -j`.
pub fn runtimes(listing: &str) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Listing {
        runtimes: Vec<Row>,
    }
    let listing: Listing =
        serde_json::from_str(listing).map_err(|error| unreadable("runtimes", error))?;
    Ok(listing
        .runtimes
        .into_iter()
        .filter(|row| row.is_available() && row.name.starts_with("iOS"))
        .map(|row| row.name)
        .collect())
}

/// Reads the old-style property list of `simctl listapps`.
pub fn apps(listing: &str) -> Result<Vec<InstalledApp>> {
    let apps: BTreeMap<String, InstalledApp> =
        plist::from_reader_ascii(listing.as_bytes()).map_err(|error| unreadable("apps", error))?;
    Ok(apps.into_values().collect())
}

fn unreadable(what: &str, error: impl Display) -> Error {
    Error::environment(
        FailureCode::SimctlFailed,
        format!("cannot read simctl's list of {what}: {error}"),
    )
    .hint("run `retap doctor ios`; a new Xcode may need a newer retap")
}
