//! Keeps the paths of this machine out of a log. A file is named from the project, or else by its name alone.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::event::{Action, EventKind, Input};
use crate::support::text::compiled;

/// The folders of an absolute path, in a step's source such as `/flows/a.yml:3 via /tasks/b.yml:7`.
static FOLDERS: LazyLock<Regex> = LazyLock::new(|| compiled(r"(^|[ (])/[^:]*/([^:/]+:[0-9])"));

pub(crate) fn shorten_paths(body: &mut EventKind, project: &Path) {
    let shorten = |files: &mut Vec<String>| {
        for file in files {
            *file = name_of(file, project);
        }
    };
    match body {
        EventKind::Started(started) => {
            started.provenance.project.dir = ".".into();
            if let Some(managed) = &mut started.provenance.managed
                && Path::new(&managed.dir).is_absolute()
            {
                managed.dir = format!("../{}", name_of(&managed.dir, project));
            }
        }
        EventKind::Step { step, .. } => {
            if let Some(source) = &mut step.source {
                *source = FOLDERS
                    .replace_all(&without_project(source, project), "$1$2")
                    .into_owned();
            }
            if let Action::Upload { files, .. } = &mut step.action {
                shorten(files);
            }
        }
        EventKind::Intent {
            input: Input::Upload { files, .. },
            ..
        } => shorten(files),
        EventKind::Gate(record) => {
            if let Some(baseline) = &mut record.terms.baseline {
                baseline.source = name_of(&baseline.source, project);
            }
        }
        _ => {}
    }
}

pub(crate) fn message(text: &str, project: &Path) -> String {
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
    text.replace(&format!("{}/", project.display()), "")
}

fn name_of(file: &str, project: &Path) -> String {
    let path = Path::new(file);
    if path.is_relative() {
        return file.to_owned();
    }
    let name = path.file_name().map_or(Path::new(""), Path::new);
    path.strip_prefix(project)
        .unwrap_or(name)
        .display()
        .to_string()
}
