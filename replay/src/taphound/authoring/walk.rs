//! Lists the files below a folder.

use std::io;
use std::path::{Path, PathBuf};

use retap_store::{IoContext, Result};
use walkdir::{DirEntry, WalkDir};

/// Lists the regular files below `folder`, in the byte order of their paths.
///
/// `folder` itself may be a link, but links inside it are neither listed nor followed. A folder that
/// does not exist has no files.
pub(super) fn files_below(folder: &Path, skipped_folders: &[&str]) -> Result<Vec<PathBuf>> {
    let is_skipped = |entry: &DirEntry| {
        entry.file_type().is_dir()
            && skipped_folders
                .iter()
                .any(|name| entry.file_name() == *name)
    };
    // The trailing slash makes it an error if `folder` is a file.
    let walk = WalkDir::new(folder.join("")).min_depth(1);
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_skipped(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => ignore_if_missing(error, folder)?,
        }
    }
    // `Path` compares by component, which would put `a/b` before `a.json`.
    files.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    Ok(files)
}

fn ignore_if_missing(error: walkdir::Error, root: &Path) -> Result<()> {
    let path = match error.path() {
        Some(path) if path != root => path.to_owned(),
        _ => root.to_owned(),
    };
    let cause = error
        .into_io_error()
        .expect("a walk that follows no links meets no loop");
    if cause.kind() == io::ErrorKind::NotFound {
        return Ok(());
    }
    Err(cause).while_trying("list", &path)
}

/// Formats a path as results show it: relative to `root` if it is inside, and otherwise whole.
pub(super) fn display_relative(root: &Path, path: &Path) -> String {
    let shown = path.strip_prefix(root).unwrap_or(path);
    shown.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    fn folder_with(files: &[&str]) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        root
    }

    fn names_below(folder: &Path) -> Vec<String> {
        let files = files_below(folder, &["build"]).unwrap();
        files
            .iter()
            .map(|file| display_relative(folder, file))
            .collect()
    }

    #[test]
    fn files_come_in_byte_order() {
        let root = folder_with(&["a/b", "a.json", "Z"]);
        assert_eq!(names_below(root.path()), ["Z", "a.json", "a/b"]);
    }

    #[test]
    fn only_folders_below_the_root_are_skipped() {
        let root = folder_with(&["build/a", "src/build"]);
        assert_eq!(names_below(root.path()), ["src/build"]);
        assert_eq!(names_below(&root.path().join("build")), ["a"]);
    }

    #[test]
    fn only_a_link_at_the_root_is_followed() {
        let root = folder_with(&["real/a"]);
        symlink("real", root.path().join("folder-link")).unwrap();
        symlink("real/a", root.path().join("file-link")).unwrap();
        assert_eq!(names_below(root.path()), ["real/a"]);
        assert_eq!(names_below(&root.path().join("folder-link")), ["a"]);
    }

    #[test]
    fn a_missing_folder_is_empty_and_a_file_is_an_error() {
        let root = folder_with(&["file"]);
        assert!(names_below(&root.path().join("missing")).is_empty());
        assert!(files_below(&root.path().join("file"), &[]).is_err());
    }
}
