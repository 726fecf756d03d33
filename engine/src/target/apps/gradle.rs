//! Recognises Android apps in Gradle projects, builds them and finds their APKs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::{Regex, regex};
use retap_store::text::static_regex;
use retap_store::{Error, FailureCode, Result, files};
use serde::Deserialize;
use serde::de::IgnoredAny;
use walkdir::{DirEntry, WalkDir};

use super::{App, Framework, Recipe, relative};

const MAX_SCRIPT_BYTES: u64 = 4 << 20;

/// Matches the Android application plugin, by its id or by the aliases that version catalogues and
/// convention plugins give it.
static APPLIES_PLUGIN: LazyLock<Regex> = LazyLock::new(|| {
    let by_id = r#"(\bid|apply\W+plugin)\W+com\.android\.application["']"#;
    let by_alias = r"alias\(\s*libs\.plugins\.[\w.]*android\.?[aA]pplication\s*\)";
    static_regex(&format!("{by_id}|{by_alias}"))
});
static NOT_APPLIED: LazyLock<Regex> = LazyLock::new(|| static_regex(r"apply\W+false"));
static APPLICATION_ID: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"\bapplicationId[\s=(]+["']([\w.]+)["']"#));

/// The build script of a module, in Kotlin or Groovy.
pub(crate) fn script_of(module: &Path) -> Option<String> {
    let read = |name| files::read_text(&module.join(name), MAX_SCRIPT_BYTES).ok();
    read("build.gradle.kts").or_else(|| read("build.gradle"))
}

/// The app in a folder, if the folder is a module that applies the Android application plugin.
pub(super) fn app_in(project: &Path, module: &Path) -> Option<App> {
    let script = script_of(module)?;
    let is_comment = |line: &str| line.trim_start().starts_with(['/', '*']);
    let code: Vec<&str> = script.lines().filter(|line| !is_comment(line)).collect();
    let is_app = code
        .iter()
        .any(|line| APPLIES_PLUGIN.is_match(line) && !NOT_APPLIED.is_match(line));
    if !is_app {
        return None;
    }
    let application_id = code
        .iter()
        .find_map(|line| APPLICATION_ID.captures(line))
        .map(|found| found[1].to_owned());
    let root = module
        .ancestors()
        .take_while(|folder| folder.starts_with(project))
        .find(|folder| is_gradle_root(folder))
        .unwrap_or(module);
    let module_path = module.strip_prefix(root).ok()?;
    let gradle_path: String = module_path
        .iter()
        .map(|part| format!(":{}", part.display()))
        .collect();
    let recipe = Recipe::Gradle {
        root: relative(project, root),
        task: format!("{gradle_path}:assembleDebug"),
        application_id,
    };
    let name = module.file_name()?.display().to_string();
    let mut app = App::new(name, relative(project, module), recipe);
    app.framework = Framework::around(project, root);
    Some(app)
}

/// The names of the product flavours that a module's script declares.
pub(super) fn flavours_of(module: &Path) -> Vec<String> {
    script_of(module).map_or_else(Vec::new, |script| flavours_in(&script))
}

fn flavours_in(script: &str) -> Vec<String> {
    let code = regex!(r"(?ms)/\*.*?\*/|(?:^|\s)//[^\n]*").replace_all(script, "");
    let Some(opening) = regex!(r"\bproductFlavors\s*\{").find(&code) else {
        return Vec::new();
    };
    // A flavour is a block directly inside, which opens as `free {` or as `create("free") {`.
    let name_before_block = regex!(r#"(\w+)["']?\)?\s*\{$"#);
    let mut flavours = Vec::new();
    let mut depth = 0;
    for piece in code[opening.end()..].split_inclusive(['{', '}']) {
        if piece.ends_with('{') {
            if depth == 0
                && let Some(found) = name_before_block.captures(piece)
                && !["all", "configureEach"].contains(&&found[1])
            {
                flavours.push(found[1].to_owned());
            }
            depth += 1;
        } else if depth == 0 {
            break;
        } else {
            depth -= 1;
        }
    }
    flavours
}

/// The value of a key in a file such as `gradle.properties`.
pub(super) fn property(file: &Path, key: &str) -> Option<String> {
    let text = files::read_text(file, MAX_SCRIPT_BYTES).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once('='));
    let (_, value) = pairs.rfind(|(name, _)| name.trim() == key)?;
    Some(value.trim().to_owned())
}

fn is_gradle_root(folder: &Path) -> bool {
    ["gradlew", "settings.gradle", "settings.gradle.kts"]
        .iter()
        .any(|name| folder.join(name).is_file())
}

/// Turns a task such as `:app:assembleDebug` into the task of another variant.
pub(super) fn task_for_variant(debug_task: &str, variant: &str) -> String {
    let mut capitalised = variant.to_owned();
    if let Some(first_letter) = capitalised.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    format!("{}{capitalised}", debug_task.trim_end_matches("Debug"))
}

/// The command that runs a task. It uses the project's wrapper if there is one, and runs that
/// through `sh`, because checkouts often lose its executable bit.
pub(super) fn command(root: &Path, task: &str) -> Command {
    let mut command = if root.join("gradlew").is_file() {
        let mut shell = Command::new("sh");
        shell.arg("./gradlew");
        shell
    } else {
        Command::new("gradle")
    };
    command.args([task, "--console=plain"]).current_dir(root);
    command
}

/// The `output-metadata.json` that Gradle writes beside the APKs of a variant.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OutputMetadata {
    variant_name: String,
    elements: Vec<Output>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    output_file: String,
    /// The ABIs or densities that a split APK is limited to.
    #[serde(default)]
    filters: Vec<IgnoredAny>,
}

/// Finds the APK of a variant by Gradle's metadata, or else by its file name. If there are several
/// flavours, the first in alphabetical order is taken.
pub(super) fn built_apk(module: &Path, variant: &str) -> Result<PathBuf> {
    let variant = variant.to_lowercase();
    let outputs = module.join("build/outputs/apk");
    let walk = WalkDir::new(&outputs)
        .min_depth(1)
        .max_depth(2)
        .follow_links(true);
    let mut paths: Vec<PathBuf> = walk
        .into_iter()
        .flatten()
        .map(DirEntry::into_path)
        .collect();
    paths.sort();
    if let Some(apk) = paths
        .iter()
        .find_map(|path| apk_in_metadata(path, &variant))
    {
        return Ok(apk);
    }
    let suffix = format!("{variant}.apk");
    let by_name = paths
        .into_iter()
        .find(|path| path.to_string_lossy().to_lowercase().ends_with(&suffix));
    by_name.ok_or_else(|| {
        let message = format!("Gradle left no {variant} APK in {}", outputs.display());
        Error::environment(FailureCode::BuildFailed, message)
            .hint("name the APK itself as the target")
    })
}

/// The most universal APK that a folder's metadata lists, if the folder is of that variant.
fn apk_in_metadata(folder: &Path, variant: &str) -> Option<PathBuf> {
    let text = files::read_text(&folder.join("output-metadata.json"), MAX_SCRIPT_BYTES).ok()?;
    let metadata: OutputMetadata = serde_json::from_str(&text).ok()?;
    let name = metadata.variant_name.to_lowercase();
    if !name.ends_with(variant) || name.contains("androidtest") {
        return None;
    }
    let universal = metadata
        .elements
        .iter()
        .min_by_key(|output| output.filters.len())?;
    Some(folder.join(&universal.output_file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_replaces_debug_in_the_task() {
        assert_eq!(
            task_for_variant(":app:assembleDebug", "freeRelease"),
            ":app:assembleFreeRelease"
        );
    }

    #[test]
    fn flavours_are_read_from_groovy_and_kotlin() {
        let script = r#"android { productFlavors {
            // old { }
            paid { buildConfigField "String", "URL", "https://${host}/" }
            create("free") { ndk { abiFilters += "x86" } }
        } buildTypes { debug { } } }"#;
        assert_eq!(flavours_in(script), ["paid", "free"]);
        assert!(flavours_in("android { buildTypes { debug { } } }").is_empty());
    }

    #[test]
    fn the_universal_apk_of_a_flavour_is_found_by_its_metadata() {
        let module = tempfile::tempdir().unwrap();
        let folder = module.path().join("build/outputs/apk/free/debug");
        let metadata = r#"{"variantName": "freeDebug", "elements": [
            {"outputFile": "arm.apk", "filters": [{}]},
            {"outputFile": "all.apk"}
        ]}"#;
        files::write_atomically(&folder.join("output-metadata.json"), metadata.as_bytes()).unwrap();
        assert_eq!(
            built_apk(module.path(), "Debug").unwrap(),
            folder.join("all.apk")
        );
        assert!(built_apk(module.path(), "Release").is_err());
    }
}
