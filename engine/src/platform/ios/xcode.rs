//! Xcode projects: their schemes and bundle ids, and building them for the simulator.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, Result, files};
use serde::Deserialize;

use super::simctl;

const MAX_PROJECT_BYTES: u64 = 64 << 20;

static BUNDLE_ID: LazyLock<Regex> =
    LazyLock::new(|| compiled(r#"PRODUCT_BUNDLE_IDENTIFIER = "?([\w.-]+)"?;"#));

/// The scheme most likely to be the iOS app of a project called `name`.
pub fn likely_scheme(name: &str, schemes: &[String]) -> Option<String> {
    let rank = |scheme: &&String| {
        let says = |words: &[&str]| {
            words
                .iter()
                .any(|word| scheme.to_lowercase().contains(word))
        };
        let suffix = scheme
            .strip_prefix(name)
            .map(|rest| rest.trim_matches([' ', '-', '_', '(', ')']));
        let is_no_app = says(&[
            "test",
            "extension",
            "widget",
            "macos",
            "tvos",
            "watchos",
            "visionos",
            "pods-",
        ]);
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

/// A workspace's schemes and settings usually lie in the project of the same name.
fn with_its_project(container: &Path) -> [PathBuf; 2] {
    [container.to_owned(), container.with_extension("xcodeproj")]
}

pub(crate) fn shared_scheme(container: &Path) -> Option<String> {
    let folders = with_its_project(container)
        .map(|folder| fs::read_dir(folder.join("xcshareddata/xcschemes")));
    let names = folders
        .into_iter()
        .flatten()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().display().to_string());
    let mut schemes: Vec<String> = names
        .filter_map(|name| Some(name.strip_suffix(".xcscheme")?.to_owned()))
        .collect();
    schemes.sort();
    likely_scheme(&container.file_stem()?.to_string_lossy(), &schemes)
}

/// Tests and extensions extend their app's id, so the app has the shortest.
pub(crate) fn declared_bundle_id(container: &Path) -> Option<String> {
    let project = files::read_text(
        &container
            .with_extension("xcodeproj")
            .join("project.pbxproj"),
        MAX_PROJECT_BYTES,
    )
    .ok()?;
    let ids = BUNDLE_ID
        .captures_iter(&project)
        .map(|found| found[1].to_owned());
    ids.filter(|id| !id.ends_with("Tests"))
        .min_by_key(String::len)
}

/// The bundle id of a built `.app`.
pub(crate) fn bundle_id_of(app: &Path) -> Result<String> {
    let info = plist::from_file::<_, super::listings::InstalledApp>(app.join("Info.plist"));
    info.map(|info| info.bundle_id).map_err(|error| {
        Error::input(
            FailureCode::TargetInvalid,
            format!(
                "cannot read the Info.plist of the app: {error}: {}",
                app.display()
            ),
        )
        .hint("name an .app that was built for the iOS simulator")
    })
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
    let mut command = Command::new("xcodebuild");
    command
        .arg(if is_workspace {
            "-workspace"
        } else {
            "-project"
        })
        .arg(container);
    command
}

impl Scheme {
    /// Without a name, Xcode is asked, since it makes up schemes for a project that shares none.
    pub async fn of(
        container: PathBuf,
        name: Option<String>,
        configuration: Option<String>,
    ) -> Result<Self> {
        let name = match name {
            Some(name) => name,
            None => {
                let mut list = xcodebuild(&container);
                list.args(["-list", "-json"]);
                let (project, schemes) = schemes(&simctl::output(list, "xcodebuild -list").await?)?;
                likely_scheme(&project, &schemes).ok_or_else(|| {
                    Error::input(FailureCode::BuildFailed, format!("{project} has no scheme"))
                        .hint("create one in Xcode")
                })?
            }
        };
        Ok(Self {
            container,
            name,
            configuration: configuration.unwrap_or_else(|| "Debug".into()),
        })
    }

    /// Without a UDID, for any simulator.
    pub fn command(&self, udid: Option<&str>, action: &[&str]) -> Command {
        let mut command = xcodebuild(&self.container);
        command.args(["-scheme", &self.name, "-configuration", &self.configuration]);
        let destination = udid.map_or("generic/platform=iOS Simulator".into(), |udid| {
            format!("id={udid}")
        });
        command.args(["-destination", &destination]).args(action);
        command
    }

    /// Builds nothing.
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
        let printed = simctl::output(
            self.command(udid, &["-showBuildSettings", "-json"]),
            "xcodebuild -showBuildSettings",
        );
        let targets: Vec<Target> = serde_json::from_str(&printed.await?).map_err(unreadable)?;
        let app = targets
            .into_iter()
            .map(|it| it.build_settings)
            .find(|it| it.full_product_name.ends_with(".app"));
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
