//! Android apps in Gradle projects.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Error, FailureCode, Result, files};
use serde::Deserialize;

use super::{App, Recipe, relative};

const MAX_SCRIPT_BYTES: u64 = 4 << 20;

/// The plugin by its id, or by the aliases that version catalogues and convention plugins give it.
static APPLIES_PLUGIN: LazyLock<Regex> = LazyLock::new(|| {
    let by_id = r#"(\bid|apply\W+plugin)\W+com\.android\.application["']"#;
    let by_alias = r"alias\(\s*libs\.plugins\.[\w.]*android\.?[aA]pplication\s*\)";
    compiled(&format!("{by_id}|{by_alias}"))
});
static NOT_APPLIED: LazyLock<Regex> = LazyLock::new(|| compiled(r"apply\W+false"));
static APPLICATION_ID: LazyLock<Regex> =
    LazyLock::new(|| compiled(r#"\bapplicationId[\s=(]+["']([\w.]+)["']"#));

/// The build script of a module, in Kotlin or Groovy.
pub(crate) fn script_of(module: &Path) -> Option<String> {
    let read = |name| files::read_text(&module.join(name), MAX_SCRIPT_BYTES).ok();
    read("build.gradle.kts").or_else(|| read("build.gradle"))
}

pub(crate) fn app_in(project: &Path, module: &Path) -> Option<App> {
    let script = script_of(module)?;
    let code = || {
        script
            .lines()
            .filter(|line| !line.trim_start().starts_with(['/', '*']))
    };
    code().find(|line| APPLIES_PLUGIN.is_match(line) && !NOT_APPLIED.is_match(line))?;
    let application_id = code()
        .find_map(|line| APPLICATION_ID.captures(line))
        .map(|found| found[1].to_owned());

    let is_root = |folder: &&Path| {
        ["gradlew", "settings.gradle", "settings.gradle.kts"]
            .iter()
            .any(|it| folder.join(it).is_file())
    };
    let root = module
        .ancestors()
        .take_while(|folder| folder.starts_with(project))
        .find(is_root)
        .unwrap_or(module);
    let path: String = module
        .strip_prefix(root)
        .ok()?
        .iter()
        .map(|part| format!(":{}", part.display()))
        .collect();
    let recipe = Recipe::Gradle {
        root: relative(project, root),
        task: format!("{path}:assembleDebug"),
        application_id,
    };
    Some(App::new(
        module.file_name()?.display().to_string(),
        relative(project, module),
        recipe,
    ))
}

/// The project's own wrapper if it has one. It goes through `sh`, since checkouts often lose its mode.
pub(crate) fn command(root: &Path, task: &str) -> Command {
    let has_wrapper = root.join("gradlew").is_file();
    let mut command = Command::new(if has_wrapper { "sh" } else { "gradle" });
    command
        .args(has_wrapper.then_some("./gradlew"))
        .args([task, "--console=plain"])
        .current_dir(root);
    command
}

/// The APK of a variant, by the notes that Gradle leaves beside each. With flavours, the first by name.
pub(crate) fn built_apk(module: &Path, variant: &str) -> Result<PathBuf> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Notes {
        variant_name: String,
        elements: Vec<Output>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Output {
        output_file: String,
        #[serde(default)]
        filters: Vec<serde::de::IgnoredAny>,
    }
    let inside = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let outputs = module.join("build/outputs/apk");
    let mut folders: Vec<PathBuf> = inside(&outputs)
        .flat_map(|folder| inside(&folder).chain([folder.clone()]))
        .collect();
    folders.sort();
    let variant = variant.to_lowercase();
    let noted = |folder: &PathBuf| {
        let notes =
            files::read_text(&folder.join("output-metadata.json"), MAX_SCRIPT_BYTES).ok()?;
        let Notes {
            variant_name,
            elements,
        } = serde_json::from_str(&notes).ok()?;
        let name = variant_name.to_lowercase();
        let universal = elements.iter().min_by_key(|output| output.filters.len())?;
        (name.ends_with(&variant) && !name.contains("androidtest"))
            .then(|| folder.join(&universal.output_file))
    };
    let by_name = || {
        folders.iter().find(|path| {
            path.to_string_lossy()
                .to_lowercase()
                .ends_with(&format!("{variant}.apk"))
        })
    };
    folders
        .iter()
        .find_map(noted)
        .or_else(|| by_name().cloned())
        .ok_or_else(|| {
            Error::environment(
                FailureCode::BuildFailed,
                format!("Gradle left no {variant} APK in {}", outputs.display()),
            )
            .hint("name the APK itself as the target")
        })
}
