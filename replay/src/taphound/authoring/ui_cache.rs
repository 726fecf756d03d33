//! `ui-cache`: the rebuildable cache of screens that TapHound keeps in a project. retap reads no screen from it.

use std::path::PathBuf;
use std::{fs, io};

use retap_engine::support::Context;
use retap_store::{Error, FailureCode, IoContext, Result};
use serde::Serialize;

use super::walk::files_below;

const FOLDER: &str = ".taphound/build/cache/ui/v1";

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
        .map(|file| file.len())
        .sum();
    Ok(CacheReport::Ok {
        cache: Cache {
            directory,
            entries: files.len(),
            bytes,
        },
    })
}

pub fn clear(context: &Context) -> Result<CacheReport> {
    let directory = context.project().dir.join(FOLDER);
    // A link in the last place is itself removed; one before it would lead the removal out of the cache.
    if let Some(link) = directory
        .ancestors()
        .skip(1)
        .take(2)
        .find(|folder| folder.is_symlink())
    {
        return Err(Error::input(
            FailureCode::ConfigInvalid,
            format!("the cache lies behind a link: {}", link.display()),
        )
        .hint("remove the link, or clear what it leads to yourself"));
    }
    match fs::remove_dir_all(&directory) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).while_trying("remove", &directory)
        }
        _ => Ok(CacheReport::Cleared),
    }
}
