//! Reading and writing the user's files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use crate::support::{Error, FailureCode, IoContext, Result};

/// Writes beside `path`, then renames, so that nobody sees half a file. Missing folders are created.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically_with(path, |file| {
        file.write_all(bytes).while_trying("write", path)
    })
}

/// As [`write_atomically`], for content that is streamed.
pub fn write_atomically_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    replace(path, fill, File::sync_all)
}

/// As [`write_atomically`], for what can be made again from a run. It does not wait for the disk.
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
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder).while_trying("create the folder", folder)?;
    let permissions =
        fs::metadata(path).map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
    let mut draft = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .while_trying("write in", folder)?;
    fill(draft.as_file_mut())?;
    sync(draft.as_file()).while_trying("write", path)?;
    draft.persist(path).while_trying("write", path)?;
    Ok(())
}

/// Reads a UTF-8 file of at most `limit` bytes, without its byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let refuse = |cause: String, hint: &str| {
        Error::input(
            FailureCode::FileUnreadable,
            format!("cannot read {}: {cause}", path.display()),
        )
        .hint(hint)
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(error.to_string(), "check the path"))?;
    if bytes.len() as u64 > limit {
        return Err(refuse(
            format!("it is larger than the limit of {limit} bytes"),
            "split it into smaller files",
        ));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| refuse("it is not UTF-8 text".into(), "save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Creates a folder, and any missing parents, that only this user can enter.
pub fn create_private_folder(path: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .while_trying("create the folder", path)
}

/// Reduces text from an app or a user to something safe as one short file name.
pub fn slug(text: &str) -> String {
    let words = text
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let slug: String = words
        .collect::<Vec<_>>()
        .join("-")
        .to_lowercase()
        .chars()
        .take(48)
        .collect();
    if slug.is_empty() {
        "unnamed".into()
    } else {
        slug
    }
}
