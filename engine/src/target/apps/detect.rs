//! Finds the apps in a repository by reading its files. Nothing is run, and the order is fixed.

use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, Project, Result};
use tracing::debug;
use walkdir::{DirEntry, WalkDir};

use super::serve::{Package, WebSettings};
use super::{App, Framework, Recipe, gradle, has_extension, model, relative, stem};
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

/// Lists the project's web apps, then its Android apps, then its iOS apps, each sorted by path.
pub fn detect(project: &Project) -> Result<Vec<App>> {
    let folders = folders_to_search(&project.dir)?;
    let mut apps = web_apps(project, &folders)?;
    for folder in &folders {
        if let Some(app) = gradle::app_in(&project.dir, folder) {
            apps.push(app);
        }
    }
    apps.extend(ios_apps(&project.dir, &folders));
    debug!(
        folders = folders.len(),
        apps = apps.len(),
        "searched the project for apps"
    );
    Ok(apps)
}

/// The root and the folders under it, sorted. Links are not followed.
fn folders_to_search(root: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    let mut walk = WalkDir::new(root)
        .max_depth(MAX_DEPTH)
        .into_iter()
        .filter_entry(is_searched);
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let is_bundle = BUNDLES
            .iter()
            .any(|extension| has_extension(entry.path(), extension));
        if is_bundle && entry.depth() > 0 {
            walk.skip_current_dir();
        }
        folders.push(entry.into_path());
        if folders.len() > MAX_FOLDERS {
            let message = format!(
                "there are more than {MAX_FOLDERS} folders to search in {}",
                root.display()
            );
            return Err(Error::input(FailureCode::ProjectTooLarge, message)
                .hint("name the app's own folder with --project"));
        }
    }
    folders.sort();
    Ok(folders)
}

fn is_searched(entry: &DirEntry) -> bool {
    if entry.depth() == 0 {
        return true;
    }
    let name = entry.file_name().to_string_lossy();
    entry.file_type().is_dir() && !name.starts_with('.') && !SKIPPED.contains(&&*name)
}

fn web_apps(project: &Project, folders: &[PathBuf]) -> Result<Vec<App>> {
    let root_app = |recipe| App::new(project.name.clone(), ".".into(), recipe);
    // If the project has a start command, a package.json only bundles the server's assets.
    if WebSettings::of(project)?.start.is_some() {
        return Ok(vec![root_app(Recipe::Command)]);
    }
    let mut apps = node_apps(&project.dir, folders)?;
    if apps.is_empty() && project.dir.join("index.html").is_file() {
        apps.push(root_app(Recipe::Static));
    }
    for (source_path, url) in model::read(project)?.hosted() {
        let recipe = Recipe::Hosted { url };
        match apps.iter_mut().find(|app| app.source_path == source_path) {
            Some(app) => app.recipe = recipe,
            None => apps.push(App::new(project.name.clone(), source_path, recipe)),
        }
    }
    Ok(apps)
}

fn node_apps(root: &Path, folders: &[PathBuf]) -> Result<Vec<App>> {
    let mut apps = Vec::new();
    for folder in folders {
        if !folder.join("package.json").is_file() {
            continue;
        }
        let package = match Package::read(folder) {
            Ok(package) => package,
            Err(error) if folder == root => return Err(error),
            // Templates and test data hold files of this name that are not JSON.
            Err(error) => {
                debug!(code = %error.code, "skipping a package.json that cannot be read");
                continue;
            }
        };
        if !package.is_web_app() {
            debug!("skipping a package with no index.html and no web framework to serve");
            continue;
        }
        let folder_name = folder.file_name().unwrap_or_default().display().to_string();
        let name = package.name.unwrap_or(folder_name);
        apps.push(App::new(name, relative(root, folder), Recipe::Node));
    }
    Ok(apps)
}

/// The iOS apps of Flutter and React Native projects, and the other Xcode workspaces or, if there is none, projects.
fn ios_apps(root: &Path, folders: &[PathBuf]) -> Vec<App> {
    let mut apps = Vec::new();
    let mut workspaces = Vec::new();
    let mut projects = Vec::new();
    for container in folders {
        let is_workspace = has_extension(container, "xcworkspace");
        if !is_workspace && !has_extension(container, "xcodeproj") {
            continue;
        }
        let folder = container.parent().unwrap_or(root);
        match Framework::around(root, folder) {
            Some(_) if !folder.ends_with("ios") => debug!("skipping a framework's macOS app"),
            Some(framework) => {
                let mut app = xcode_app(root, &built_container(container, folder));
                app.framework = Some(framework);
                apps.push(app);
            }
            None if is_workspace => workspaces.push(xcode_app(root, container)),
            None => projects.push(xcode_app(root, container)),
        }
    }
    apps.extend(if workspaces.is_empty() {
        projects
    } else {
        workspaces
    });
    apps.sort_by(|first, second| Path::new(&first.source_path).cmp(Path::new(&second.source_path)));
    apps.dedup();
    apps
}

/// The workspace that stands for a project. With a Podfile it need not exist yet, because CocoaPods writes it.
fn built_container(container: &Path, folder: &Path) -> PathBuf {
    let workspace = container.with_extension("xcworkspace");
    if workspace.is_dir() || folder.join("Podfile").is_file() {
        workspace
    } else {
        container.to_owned()
    }
}

fn xcode_app(root: &Path, container: &Path) -> App {
    let recipe = Recipe::Xcode {
        scheme: xcode::shared_scheme(container),
        bundle_id: xcode::declared_bundle_id(container),
    };
    App::new(stem(container), relative(root, container), recipe)
}

#[cfg(test)]
mod tests {
    use retap_store::files::write_atomically;

    use super::*;

    fn detected(files: &[(&str, &str)]) -> Vec<App> {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in files {
            write_atomically(&folder.path().join(path), content.as_bytes()).unwrap();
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
    fn a_flutter_project_has_one_ios_app_and_its_macos_app_is_left_out() {
        let files = [
            ("pubspec.yaml", ""),
            ("ios/Runner.xcodeproj/project.pbxproj", ""),
            ("ios/Runner.xcworkspace/contents.xcworkspacedata", ""),
            ("macos/Runner.xcworkspace/contents.xcworkspacedata", ""),
        ];
        assert_eq!(ids(&files), ["ios:ios/Runner.xcworkspace"]);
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
