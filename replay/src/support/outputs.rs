//! Keeps an output flag from overwriting the user's own files, as in `run --junit flows/*.yml`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, Result, files};
use serde::Serialize;
use serde::de::IgnoredAny;

/// How much of a file's start is read to detect its format.
const HEAD_BYTES: u64 = 4096;
const PROJECT_FOLDERS: [&str; 4] = [".retap", ".tapp", ".autotap", ".taphound"];
const SCRIPT_EXTENSIONS: [&str; 6] = ["yml", "yaml", "ts", "mts", "js", "mjs"];
/// Each result that retap or Tapp writes as JSON has one of these keys.
const RESULT_KEYS: [&str; 5] = ["runId", "gate", "exitCode", "leftOut", "findingCounts"];

/// The format of the file that is about to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Junit,
    Markdown,
    Png,
    Bundle,
    ShrunkFlow,
    Journey,
}

/// Refuses an output path that would overwrite a script or a file of the project. Call it before
/// the work starts.
///
/// An earlier output of the same format may be replaced, and so may a file outside the project that
/// is not a script.
pub fn check(context: &Context, path: Option<&Path>, format: Format) -> Result<()> {
    match path {
        Some(path) => check_in(&context.project().dir, path, format),
        None => Ok(()),
    }
}

fn check_in(project: &Path, given: &Path, format: Format) -> Result<()> {
    // Writing follows symbolic links, so the file at risk is the one that they point to.
    let Ok(path) = fs::canonicalize(given) else {
        return Ok(());
    };
    let has_content = fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() > 0);
    if !has_content || format.is_replaceable(&path) {
        return Ok(());
    }
    let what = if is_script(&path) {
        "a script"
    } else if path.starts_with(project) || is_in_input_folder(&path) {
        "a file of the project"
    } else {
        return Ok(());
    };
    let message = format!(
        "{} would overwrite {what}: {}",
        format.description(),
        given.display()
    );
    let hint = match format {
        Format::ShrunkFlow => "name another file, or pass --replace",
        _ => {
            "check that the output's own name was not left out; name another file, or remove this one"
        }
    };
    Err(Error::input(FailureCode::OutputWouldOverwrite, message).hint(hint))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let json =
        serde_json::to_string_pretty(value).map_err(|error| Error::internal(error.to_string()))?;
    files::write_atomically(path, (json + "\n").as_bytes())
}

impl Format {
    fn description(self) -> &'static str {
        match self {
            Self::Json => "the JSON result",
            Self::Junit => "the JUnit report",
            Self::Markdown => "the Markdown report",
            Self::Png => "the screenshot",
            Self::Bundle => "the bundle",
            Self::ShrunkFlow => "the shrunk Flow",
            Self::Journey => "the Journey",
        }
    }

    fn is_replaceable(self, path: &Path) -> bool {
        let head = read_first_bytes(path);
        let text = String::from_utf8_lossy(&head);
        match self {
            Self::Json => has_any_key(path, &RESULT_KEYS),
            Self::Junit => text.trim_start().starts_with('<') && text.contains("<testsuite"),
            Self::Markdown => text
                .lines()
                .any(|line| line.starts_with("## ") && line.contains(" retap gate: ")),
            Self::Png => head.starts_with(b"\x89PNG"),
            Self::Bundle => head.starts_with(b"PK") && has_extension(path, &["retap"]),
            // A shrunk Flow that was moved among the project's scripts has become a test to keep.
            Self::ShrunkFlow => text.starts_with("# Shrunk from run ") && !is_in_input_folder(path),
            Self::Journey => has_any_key(path, &["steps"]) && has_any_key(path, &["version"]),
        }
    }
}

fn read_first_bytes(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if let Ok(file) = File::open(path) {
        // A read error is ignored, and the file then matches no format.
        file.take(HEAD_BYTES).read_to_end(&mut head).ok();
    }
    head
}

/// Whether the file is a JSON object with one of these keys.
fn has_any_key(path: &Path, keys: &[&str]) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    let object: serde_json::Result<HashMap<String, IgnoredAny>> =
        serde_json::from_reader(BufReader::new(file));
    object.is_ok_and(|object| keys.iter().any(|key| object.contains_key(*key)))
}

fn is_script(path: &Path) -> bool {
    has_extension(path, &SCRIPT_EXTENSIONS)
        || (has_extension(path, &["json"]) && mentions_steps(path))
}

/// Searches the text instead of parsing it, because a script in JSON may have a byte order mark or
/// comments, which a strict parser refuses.
fn mentions_steps(path: &Path) -> bool {
    const MAX_SCRIPT_BYTES: u64 = 16 << 20;
    files::read_text(path, MAX_SCRIPT_BYTES).is_ok_and(|text| text.contains("\"steps\""))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_in_input_folder(path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1);
    folders.any(|folder| PROJECT_FOLDERS.iter().any(|name| folder.ends_with(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_replace(name: &str, content: &str, format: Format) -> bool {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let path = root.join(name);
        files::write_atomically(&path, content.as_bytes()).unwrap();
        check_in(&root.join("project"), &path, format).is_ok()
    }

    #[test]
    fn scripts_and_project_files_are_kept() {
        for (name, content, format) in [
            ("project/flows/a.yml", "steps: [back]", Format::Junit),
            ("elsewhere/a.YAML", "steps: [back]", Format::Json),
            ("elsewhere/a.json", "\u{feff}{\"steps\": []}", Format::Json),
            ("project/package.json", r#"{"name": "a"}"#, Format::Json),
            ("project/README.md", "# Shop", Format::Markdown),
            ("project/pom.xml", "<project/>", Format::Junit),
            ("other/.tapp/project.json", "{}", Format::Journey),
            ("project/bug.yml", "steps: [back]", Format::ShrunkFlow),
            (
                "project/.retap/flows/bug.yml",
                "# Shrunk from run 1",
                Format::ShrunkFlow,
            ),
        ] {
            assert!(!may_replace(name, content, format), "{name}");
        }
    }

    #[test]
    fn an_earlier_output_is_replaced() {
        for (name, content, format) in [
            ("project/a.xml", "<?xml?>\n<testsuites/>", Format::Junit),
            (
                "project/a.json",
                r#"{"runId": 1, "steps": []}"#,
                Format::Json,
            ),
            ("project/a.md", "## ✅ retap gate: pass", Format::Markdown),
            ("project/a.yml", "# Shrunk from run 1", Format::ShrunkFlow),
            ("project/empty.xml", "", Format::Junit),
            ("elsewhere/summary", "an earlier step", Format::Markdown),
        ] {
            assert!(may_replace(name, content, format), "{name}");
        }
    }

    #[test]
    fn a_link_does_not_hide_a_script() {
        let root = tempfile::tempdir().unwrap();
        let link = root.path().join("junit.xml");
        fs::write(root.path().join("a.yml"), "steps: [back]").unwrap();
        std::os::unix::fs::symlink("a.yml", &link).unwrap();
        assert!(check_in(Path::new("/project"), &link, Format::Junit).is_err());
    }
}
