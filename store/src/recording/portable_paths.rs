//! Keeps this machine's absolute paths out of a log. A file is recorded by its path inside the
//! project, or else by its name alone.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::event::{Action, EventKind, Input};
use crate::support::text::static_regex;

/// The folders of an absolute path, in a step's source such as `/flows/a.yml:3 via /tasks/b.yml:7`.
static FOLDERS: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(^|[ (])/[^:]*/([^:/]+:[0-9])"));

/// Rewrites every file path in the event.
pub(crate) fn shorten_paths(kind: &mut EventKind, project: &Path) {
    let shorten = |files: &mut Vec<String>| {
        for file in files {
            *file = portable_name(file, project);
        }
    };
    match kind {
        EventKind::Started(started) => {
            started.provenance.project.dir = ".".into();
            if let Some(managed) = &mut started.provenance.managed
                && Path::new(&managed.dir).is_absolute()
            {
                managed.dir = format!("../{}", portable_name(&managed.dir, project));
            }
        }
        EventKind::Step { step, .. } => {
            if let Some(source) = &mut step.source {
                let relative = without_project(source, project);
                *source = FOLDERS.replace_all(&relative, "$1$2").into_owned();
            }
            if let Action::Upload { files, .. } = &mut step.action {
                shorten(files);
            }
        }
        EventKind::Intent {
            input: Input::Upload { files, .. },
            ..
        } => shorten(files),
        EventKind::Surface(surface) => {
            let browser = &mut surface.browser;
            if let Some(file) = browser.storage_state_file() {
                browser.storage_state = Some(portable_name(file, project));
            }
            if let Some(file) = browser.sign_in_file() {
                browser.sign_in = Some(portable_name(file, project));
            }
        }
        EventKind::Gate(record) => {
            if let Some(baseline) = &mut record.terms.baseline {
                baseline.source = portable_name(&baseline.source, project);
            }
        }
        _ => {}
    }
}

/// Removes the project's folder from the paths in a message, and writes the home folder as `~`.
pub(crate) fn shorten_paths_in_message(text: &str, project: &Path) -> String {
    let text = without_project(text, project);
    match dirs::home_dir() {
        Some(home) if home.parent().is_some() => {
            text.replace(&format!("{}/", home.display()), "~/")
        }
        _ => text,
    }
}

fn without_project(text: &str, project: &Path) -> String {
    if project.parent().is_none() {
        return text.to_owned();
    }
    let folder = format!("{}/", project.display());
    let mut shortened = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(&folder) {
        // The project `/app` is no part of `/srv/app/flow.yml`.
        let is_inside_a_path = text[..start].ends_with(char::is_alphanumeric);
        if !is_inside_a_path {
            shortened.push_str(&text[copied..start]);
            copied = start + folder.len();
        }
    }
    shortened.push_str(&text[copied..]);
    shortened
}

fn portable_name(file: &str, project: &Path) -> String {
    let path = Path::new(file);
    if path.is_relative() {
        return file.to_owned();
    }
    if let Ok(inside_project) = path.strip_prefix(project) {
        return inside_project.display().to_string();
    }
    path.file_name().unwrap_or_default().display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_outside_the_project_keeps_only_its_name() {
        let project = Path::new("/code/shop");
        assert_eq!(
            portable_name("/code/shop/data/a.png", project),
            "data/a.png"
        );
        assert_eq!(portable_name("/home/ada/a.png", project), "a.png");
        assert_eq!(portable_name("data/a.png", project), "data/a.png");
    }

    #[test]
    fn the_project_is_removed_only_from_the_start_of_a_path() {
        let text = "/app/a.yml:3 via /srv/app/b.yml:7";
        assert_eq!(
            without_project(text, Path::new("/app")),
            "a.yml:3 via /srv/app/b.yml:7"
        );
    }
}
