//! Reads the schemes and bundle ids of Xcode projects, and builds them for the simulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Error, FailureCode, Result, files};
use serde::Deserialize;

use super::listings::InstalledApp;
use super::simctl;

const MAX_PROJECT_BYTES: u64 = 64 << 20;
/// Words in the name of a scheme that builds something other than an iOS app.
const NON_APP_WORDS: [&str; 8] = [
    "test",
    "extension",
    "widget",
    "macos",
    "tvos",
    "watchos",
    "visionos",
    "pods-",
];

static BUNDLE_ID: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"PRODUCT_BUNDLE_IDENTIFIER = "?([\w.-]+)"?;"#));

/// Returns the scheme that is most likely to be the iOS app of a project called `name`.
///
/// `NAME iOS` comes first, then `NAME`, then any scheme that does not sound like something else.
pub fn likely_scheme(name: &str, schemes: &[String]) -> Option<String> {
    let rank = |scheme: &&String| {
        let suffix = scheme
            .strip_prefix(name)
            .map(|rest| rest.trim_matches([' ', '-', '_', '(', ')']));
        let lowercase = scheme.to_lowercase();
        let is_no_app = NON_APP_WORDS.iter().any(|word| lowercase.contains(word));
        (suffix != Some("iOS"), suffix != Some(""), is_no_app)
    };
    schemes.iter().min_by_key(rank).cloned()
}

/// Reads `xcodebuild -list -json`: the project's or workspace's name, and its schemes.
pub fn schemes(listing: &str) -> Result<(String, Vec<String>)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Listing {
        #[serde(alias = "workspace")]
        Project { name: String, schemes: Vec<String> },
    }
    let Listing::Project { name, schemes } = serde_json::from_str(listing).map_err(unreadable)?;
    Ok((name, schemes))
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::environment(
        FailureCode::XcodeToolFailed,
        format!("cannot read xcodebuild's answer: {error}"),
    )
    .hint("run `retap doctor ios`")
}

/// Returns the likely scheme among those that a project or workspace shares, without running Xcode.
pub(crate) fn shared_scheme(container: &Path) -> Option<String> {
    // A workspace's schemes are usually in the project of the same name.
    let project = container.with_extension("xcodeproj");
    let mut schemes = Vec::new();
    for folder in [container, project.as_path()] {
        let Ok(entries) = fs::read_dir(folder.join("xcshareddata/xcschemes")) else {
            continue;
        };
        for entry in entries.flatten() {
            let file_name = entry.file_name();
            if let Some(name) = file_name.to_string_lossy().strip_suffix(".xcscheme") {
                schemes.push(name.to_owned());
            }
        }
    }
    schemes.sort();
    likely_scheme(&container.file_stem()?.to_string_lossy(), &schemes)
}

/// Returns the app's bundle id from the project file.
///
/// The ids of tests and extensions start with that of their app, so the app has the shortest.
pub(crate) fn declared_bundle_id(container: &Path) -> Option<String> {
    let path = container
        .with_extension("xcodeproj")
        .join("project.pbxproj");
    let project = files::read_text(&path, MAX_PROJECT_BYTES).ok()?;
    BUNDLE_ID
        .captures_iter(&project)
        .map(|found| found[1].to_owned())
        .filter(|id| !id.ends_with("Tests"))
        .min_by_key(String::len)
}

/// Returns the bundle id of a built `.app`.
pub(crate) fn bundle_id_of(app: &Path) -> Result<String> {
    let info: InstalledApp = plist::from_file(app.join("Info.plist")).map_err(|error| {
        let message = format!(
            "cannot read the Info.plist of the app: {error}: {}",
            app.display()
        );
        Error::input(FailureCode::TargetInvalid, message)
            .hint("name an .app that was built for the iOS simulator")
    })?;
    Ok(info.bundle_id)
}

/// One scheme of a project or workspace, for the simulator.
pub(crate) struct Scheme {
    container: PathBuf,
    name: String,
    configuration: String,
}

/// What a scheme builds.
pub(crate) struct Product {
    pub path: PathBuf,
    pub bundle_id: String,
}

fn xcodebuild(container: &Path) -> Command {
    let is_workspace = container
        .extension()
        .is_some_and(|extension| extension == "xcworkspace");
    let option = if is_workspace {
        "-workspace"
    } else {
        "-project"
    };
    let mut command = Command::new("xcodebuild");
    command.arg(option).arg(container);
    command
}

/// Asks Xcode for the schemes, since it generates some for a project that shares none.
async fn default_scheme(container: &Path) -> Result<String> {
    let mut list = xcodebuild(container);
    list.args(["-list", "-json"]);
    let listing = simctl::output(list, "xcodebuild -list").await?;
    let (project, schemes) = schemes(&listing)?;
    likely_scheme(&project, &schemes).ok_or_else(|| {
        Error::input(FailureCode::BuildFailed, format!("{project} has no scheme"))
            .hint("create one in Xcode")
    })
}

impl Scheme {
    /// Takes the scheme of that name or, without a name, the one that is most likely the app.
    pub async fn of(
        container: PathBuf,
        name: Option<String>,
        configuration: Option<String>,
    ) -> Result<Self> {
        let name = match name {
            Some(name) => name,
            None => default_scheme(&container).await?,
        };
        Ok(Self {
            container,
            name,
            configuration: configuration.unwrap_or_else(|| "Debug".into()),
        })
    }

    /// Returns the `xcodebuild` command for that simulator or, without a UDID, for any simulator.
    pub fn command(&self, udid: Option<&str>, action: &[&str]) -> Command {
        let mut command = xcodebuild(&self.container);
        command.args(["-scheme", &self.name, "-configuration", &self.configuration]);
        let destination = match udid {
            Some(udid) => format!("id={udid}"),
            None => "generic/platform=iOS Simulator".into(),
        };
        command.args(["-destination", &destination]).args(action);
        command
    }

    /// Asks Xcode where the app would be built and what its id is, without building it.
    pub async fn product(&self, udid: Option<&str>) -> Result<Product> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Target {
            build_settings: Settings,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE", default)]
        struct Settings {
            target_build_dir: PathBuf,
            full_product_name: String,
            product_bundle_identifier: String,
        }
        let command = self.command(udid, &["-showBuildSettings", "-json"]);
        let printed = simctl::output(command, "xcodebuild -showBuildSettings").await?;
        let targets: Vec<Target> = serde_json::from_str(&printed).map_err(unreadable)?;
        let app = targets
            .into_iter()
            .map(|target| target.build_settings)
            .find(|settings| settings.full_product_name.ends_with(".app"));
        let app = app.ok_or_else(|| {
            Error::input(
                FailureCode::BuildFailed,
                format!("the scheme {:?} builds no app", self.name),
            )
            .hint("name the app's scheme with `retap build --scheme NAME`")
        })?;
        Ok(Product {
            path: app.target_build_dir.join(app.full_product_name),
            bundle_id: app.product_bundle_identifier,
        })
    }
}
