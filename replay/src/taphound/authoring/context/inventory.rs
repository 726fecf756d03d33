//! The hash of which source files a module has.

use std::path::Path;

use retap_store::Result;

use super::{Category, Shard};
use crate::taphound::authoring::Digest;
use crate::taphound::authoring::walk::{files_below, spelt_from};

const SKIPPED_FOLDERS: [&str; 5] = [".git", ".gradle", ".idea", ".taphound", "build"];

pub(super) fn hash(root: &Path, shard: &Shard) -> Result<Digest> {
    let folder: std::path::PathBuf = root.join(&shard.project_dir).components().collect();
    let mut paths: Vec<_> = files_below(&folder, &SKIPPED_FOLDERS)?
        .iter()
        .map(|file| spelt_from(root, file))
        .collect();
    paths.retain(|path| {
        category(path).is_some_and(|category| shard.inventory.categories.contains(&category))
    });
    // As JavaScript sorts.
    paths.sort_by(|a, b| a.encode_utf16().cmp(b.encode_utf16()));
    Ok(Digest::of_bytes(paths.join("\n")))
}

fn category(path: &str) -> Option<Category> {
    let mut segments = path.rsplit('/');
    let (name, folder, above) = (
        segments.next()?,
        segments.next().unwrap_or_default(),
        segments.next(),
    );
    match (name.rsplit_once('.')?, above) {
        (("AndroidManifest", "xml"), _) => Some(Category::Manifests),
        ((_, "kt" | "java"), _) => Some(Category::Sources),
        ((_, "xml"), Some("res")) if folder.starts_with("layout") => Some(Category::Layouts),
        ((_, "xml"), Some("res")) if folder.starts_with("navigation") => Some(Category::Navigation),
        _ => None,
    }
}
