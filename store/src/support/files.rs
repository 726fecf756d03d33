//! Reading and writing the user's files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::support::{Error, FailureCode, IoContext, Result};

const MAX_SLUG_CHARACTERS: usize = 48;

/// Writes beside `path`, then renames, so that nobody sees half a file. Missing folders are created.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically_with(path, |file| {
        file.write_all(bytes).while_trying("write", path)
    })
}

/// As [`write_atomically`], for content that is streamed.
pub(crate) fn write_atomically_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    replace(path, fill, File::sync_all)
}

/// As [`write_atomically`], for a file that can be generated again from a run. It skips `fsync`.
pub fn write_derived(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(
        path,
        |file| file.write_all(bytes).while_trying("write", path),
        |_| Ok(()),
    )
}

fn replace(
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<()>,
    sync: fn(&File) -> io::Result<()>,
) -> Result<()> {
    // A rename would replace a link or a device such as /dev/stdout rather than write to it.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fill(&mut File::create(path).while_trying("write", path)?);
    }
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    fs::create_dir_all(folder).while_trying("create the folder", folder)?;
    let permissions = match fs::metadata(path) {
        Ok(existing) => existing.permissions(),
        Err(_) => fs::Permissions::from_mode(0o666),
    };
    let mut temporary = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .while_trying("write in", folder)?;
    fill(temporary.as_file_mut())?;
    sync(temporary.as_file()).while_trying("write", path)?;
    temporary.persist(path).while_trying("write", path)?;
    Ok(())
}

/// Reads a file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error.to_string()).hint("check the path"))?;
    if bytes.len() as u64 > limit {
        let cause = format!("it is larger than the limit of {limit} bytes");
        return Err(unreadable(path, &cause).hint("split it into smaller files"));
    }
    Ok(bytes)
}

/// Reads a UTF-8 file of at most `limit` bytes, without its byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let text = String::from_utf8(read(path, limit)?)
        .map_err(|_| unreadable(path, "it is not UTF-8 text").hint("save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn unreadable(path: &Path, cause: &str) -> Error {
    Error::input(
        FailureCode::FileUnreadable,
        format!("cannot read {}: {cause}", path.display()),
    )
}

/// Creates a folder, and any missing parents, that only this user can enter.
pub fn create_private_folder(path: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .while_trying("create the folder", path)
}

/// Opens a file or a folder and waits for an exclusive lock, which lasts until the file is dropped.
pub(crate) fn open_locked(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock()?;
    Ok(file)
}

/// As [`open_locked`], with a shared lock.
pub(crate) fn open_locked_shared(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock_shared()?;
    Ok(file)
}

/// As [`open_locked`], without waiting. Returns `None` if the path cannot be opened or locked now.
pub(crate) fn try_open_locked(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    file.try_lock().ok()?;
    Some(file)
}

/// The paths directly inside a folder. Entries that cannot be read are skipped.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.path()).collect()
}

/// Reduces text from an app or a user to something safe as one short file name.
pub fn slug(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return "unnamed".into();
    }
    let joined = words.join("-").to_lowercase();
    joined.chars().take(MAX_SLUG_CHARACTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_is_a_short_name_without_separators() {
        assert_eq!(slug("../My App: Home"), "my-app-home");
        assert_eq!(slug("../"), "unnamed");
        assert_eq!(slug(&"a".repeat(100)).len(), MAX_SLUG_CHARACTERS);
    }
}
