//! Lists the files below a folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use retap_store::{IoContext, Result};

/// Regular files in byte order, without following links. A folder that does not exist holds none.
pub(super) fn files_below(folder: &Path, skipped_folders: &[&str]) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries.while_trying("list", &folder)?,
        };
        for entry in entries {
            let entry = entry.while_trying("list", &folder)?;
            let kind = entry.file_type().while_trying("list", &folder)?;
            if kind.is_file() {
                files.push(entry.path());
            } else if kind.is_dir()
                && !skipped_folders
                    .iter()
                    .any(|name| entry.file_name() == *name)
            {
                pending.push(entry.path());
            }
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

/// A path as results spell it: from `root` if it lies inside, else whole.
pub(super) fn spelt_from(root: &Path, path: &Path) -> String {
    path.strip_prefix(root)
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}
