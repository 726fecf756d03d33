//! `ui-cache`: measures and clears the cache of screens that TapHound keeps in a project.
//!
//! The cache can be rebuilt, and retap reads no screen from it.

use std::path::PathBuf;
use std::{fs, io};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, IoContext, Result};
use serde::Serialize;

use super::walk::files_below;

const FOLDER: &str = ".taphound/build/cache/ui/v1";

/// The result of a `ui-cache` command.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum CacheReport {
    Ok { cache: Cache },
    Cleared,
}

#[derive(Debug, Serialize)]
pub struct Cache {
    pub directory: PathBuf,
    pub entries: usize,
    pub bytes: u64,
}

/// Counts the cache's entries and their bytes.
pub fn status(context: &Context) -> Result<CacheReport> {
    let directory = context.project().dir.join(FOLDER);
    let mut files = files_below(&directory, &[])?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "json")
    });
    let bytes = files
        .iter()
        .filter_map(|file| fs::metadata(file).ok())
        .map(|metadata| metadata.len())
        .sum();
    Ok(CacheReport::Ok {
        cache: Cache {
            directory,
            entries: files.len(),
            bytes,
        },
    })
}

/// Removes the cache's folder, if there is one.
pub fn clear(context: &Context) -> Result<CacheReport> {
    let directory = context.project().dir.join(FOLDER);
    // If the folder is a link, only the link is removed. But if `cache` or `ui` above it is a link,
    // the removal would happen outside the cache.
    let mut parents = directory.ancestors().skip(1).take(2);
    if let Some(link) = parents.find(|folder| folder.is_symlink()) {
        let message = format!("the cache lies behind a link: {}", link.display());
        return Err(Error::input(FailureCode::ConfigInvalid, message)
            .hint("remove the link, or clear what it leads to yourself"));
    }
    match fs::remove_dir_all(&directory) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).while_trying("remove", &directory)
        }
        _ => Ok(CacheReport::Cleared),
    }
}
