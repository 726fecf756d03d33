//! Finds the apps in a repository by reading its files. Nothing is run, and the order is fixed.

use std::fs;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, Project, Result};

use super::gradle;
use super::serve::{Package, WebSettings};
use super::{App, Recipe, model, relative, stem};
use crate::platform::ios::xcode;

const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 200_000;
const SKIPPED: [&str; 7] = [
    "node_modules",
    "build",
    "dist",
    "vendor",
    "Pods",
    "Carthage",
    "DerivedData",
];
/// Folders that Xcode treats as files. A project holds a workspace of its own, which is no app.
const BUNDLES: [&str; 4] = ["xcodeproj", "xcworkspace", "xcassets", "app"];

/// Web apps first, then Android, then iOS; each kind in the order of its paths.
pub fn detect(project: &Project) -> Result<Vec<App>> {
    let folders = folders(&project.dir)?;
    let mut apps = web_apps(project, &folders)?;
    apps.extend(
        folders
            .iter()
            .filter_map(|folder| gradle::app_in(&project.dir, folder)),
    );
    apps.extend(ios_apps(&project.dir, &folders));
    Ok(apps)
}

fn folders(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![(root.to_owned(), 0)]);
    while let Some((folder, depth)) = pending.pop() {
        let is_bundle = depth > 0
            && BUNDLES
                .iter()
                .any(|extension| has_extension(&folder, extension));
        if depth < MAX_DEPTH && !is_bundle {
            let inside = fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| {
                    let name = entry.file_name().to_string_lossy().into_owned();
                    entry.file_type().is_ok_and(|kind| kind.is_dir())
                        && !name.starts_with('.')
                        && !SKIPPED.contains(&&*name)
                });
            pending.extend(inside.map(|entry| (entry.path(), depth + 1)));
        }
        found.push(folder);
        if found.len() > MAX_FOLDERS {
            let message = format!(
                "there are more than {MAX_FOLDERS} folders to search in {}",
                root.display()
            );
            return Err(Error::input(FailureCode::ProjectTooLarge, message)
                .hint("name the app's own folder with --project"));
        }
    }
    found.sort();
    Ok(found)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn web_apps(project: &Project, folders: &[PathBuf]) -> Result<Vec<App>> {
    let root = &project.dir;
    let whole = |recipe| vec![App::new(project.name.clone(), ".".into(), recipe)];
    // A package.json in such a project bundles the server's assets; it is not the app.
    if WebSettings::of(project)?.start.is_some() {
        return Ok(whole(Recipe::Command));
    }
    let mut apps = Vec::new();
    for folder in folders
        .iter()
        .filter(|folder| folder.join("package.json").is_file())
    {
        let package = match Package::read(folder) {
            Ok(package) => package,
            Err(error) if folder == root => return Err(error),
            // Templates and test data hold files of this name that are not JSON.
            Err(_) => continue,
        };
        if package.is_web_app() {
            let name = package
                .name
                .unwrap_or_else(|| folder.file_name().unwrap_or_default().display().to_string());
            apps.push(App::new(name, relative(root, folder), Recipe::Node));
        }
    }
    if apps.is_empty() && root.join("index.html").is_file() {
        apps = whole(Recipe::Static);
    }
    for (source_path, url) in model::read(project)?.hosted() {
        match apps.iter_mut().find(|app| app.source_path == source_path) {
            Some(app) => app.recipe = Recipe::Hosted { url },
            None => apps.push(App::new(
                project.name.clone(),
                source_path,
                Recipe::Hosted { url },
            )),
        }
    }
    Ok(apps)
}

fn ios_apps(root: &Path, folders: &[PathBuf]) -> Vec<App> {
    let with = |extension| {
        folders
            .iter()
            .filter(|folder| has_extension(folder, extension))
            .collect::<Vec<_>>()
    };
    let containers = Some(with("xcworkspace"))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| with("xcodeproj"));
    let app = |container: &PathBuf| {
        let (scheme, bundle_id) = (
            xcode::shared_scheme(container),
            xcode::declared_bundle_id(container),
        );
        App::new(
            stem(container),
            relative(root, container),
            Recipe::Xcode { scheme, bundle_id },
        )
    };
    containers.into_iter().map(app).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)]) -> Vec<App> {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in files {
            retap_store::files::write_atomically(&folder.path().join(path), content.as_bytes())
                .unwrap();
        }
        detect(&Project::find(Some(folder.path())).unwrap()).unwrap()
    }

    fn ids(files: &[(&str, &str)]) -> Vec<String> {
        detected(files).into_iter().map(|app| app.id).collect()
    }

    const VITE: &str =
        "\u{feff}{\"scripts\": {\"dev\": \"vite\"},\r\n\"devDependencies\": {\"vite\": \"8\"}}";

    #[test]
    fn dependencies_build_output_and_deep_folders_are_not_searched() {
        let paths = [
            "z",
            "a/b/c/d",
            "a/b/c/d/e",
            "node_modules/x",
            ".cache",
            "a/dist",
            "vendor/x",
        ];
        let paths = paths.map(|folder| format!("{folder}/package.json"));
        assert_eq!(
            ids(&paths.each_ref().map(|path| (path.as_str(), VITE))),
            ["web:a/b/c/d", "web:z"]
        );
    }

    #[test]
    fn libraries_native_apps_and_templates_are_not_web_apps() {
        let files = [
            (
                "ui/package.json",
                r#"{"scripts": {"build": "tsc"}, "dependencies": {"react": "19"}}"#,
            ),
            (
                "phone/package.json",
                r#"{"scripts": {"start": "x"}, "dependencies": {"react": "1", "react-native": "1"}}"#,
            ),
            ("template/package.json", "{{ name }}"),
            ("index.html", ""),
        ];
        assert_eq!(
            detected(&files)
                .iter()
                .map(|app| &app.recipe)
                .collect::<Vec<_>>(),
            [&Recipe::Static]
        );
    }

    #[test]
    fn a_start_command_stands_for_the_whole_site() {
        let config = r#"{"web": {"start": "bin/rails server"}}"#;
        let apps = detected(&[("package.json", VITE), (".tapp/project.json", config)]);
        assert_eq!(
            apps.iter().map(|app| &app.recipe).collect::<Vec<_>>(),
            [&Recipe::Command]
        );
    }

    #[test]
    fn a_workspace_hides_projects_but_a_projects_own_workspace_does_not() {
        let inner = (
            "ios/Shop.xcodeproj/project.xcworkspace/contents.xcworkspacedata",
            "",
        );
        assert_eq!(ids(&[inner]), ["ios:ios/Shop.xcodeproj"]);
        assert_eq!(
            ids(&[inner, ("ios/Shop.xcworkspace/contents.xcworkspacedata", "")]),
            ["ios:ios/Shop.xcworkspace"]
        );
    }

    #[test]
    fn an_android_module_is_built_from_the_nearest_gradle_root() {
        let apps = detected(&[
            ("mobile/settings.gradle.kts", ""),
            (
                "mobile/build.gradle.kts",
                "plugins {\n  id(\"com.android.application\") version \"8.5\" apply false\n}",
            ),
            (
                "mobile/lib/build.gradle",
                "// apply plugin: 'com.android.application'\napply plugin: 'com.android.library'",
            ),
            (
                "mobile/apps/old/build.gradle",
                "apply plugin: 'com.android.application'\r\napplicationId 'com.a.old'\r\n",
            ),
            (
                "mobile/new/build.gradle.kts",
                "plugins { alias(libs.plugins.android.application) }\napplicationId = id",
            ),
        ]);
        let gradle = |task: &str, id: Option<&str>| Recipe::Gradle {
            root: "mobile".into(),
            task: task.into(),
            application_id: id.map(Into::into),
        };
        assert_eq!(
            apps.into_iter().map(|app| app.recipe).collect::<Vec<_>>(),
            [
                gradle(":apps:old:assembleDebug", Some("com.a.old")),
                gradle(":new:assembleDebug", None)
            ]
        );
    }
}
