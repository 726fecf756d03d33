//! Hashes the list of source files that a module has.

use std::path::{Path, PathBuf};

use retap_store::Result;

use super::{Category, Shard};
use crate::taphound::authoring::Digest;
use crate::taphound::authoring::walk::{display_relative, files_below};

const SKIPPED_FOLDERS: [&str; 5] = [".git", ".gradle", ".idea", ".taphound", "build"];

/// Hashes the paths of the module's files that are in one of the shard's categories.
pub(super) fn hash(root: &Path, shard: &Shard) -> Result<Digest> {
    // Collecting the components removes any `.` from the path.
    let folder: PathBuf = root.join(&shard.project_dir).components().collect();
    let mut paths = Vec::new();
    for file in files_below(&folder, &SKIPPED_FOLDERS)? {
        let path = display_relative(root, &file);
        if let Some(category) = category(&path)
            && shard.inventory.categories.contains(&category)
        {
            paths.push(path);
        }
    }
    // TapHound sorts as JavaScript does, by UTF-16 code units.
    paths.sort_by(|left, right| left.encode_utf16().cmp(right.encode_utf16()));
    Ok(Digest::of_bytes(paths.join("\n")))
}

fn category(path: &str) -> Option<Category> {
    let mut segments = path.rsplit('/');
    let (stem, extension) = segments.next()?.rsplit_once('.')?;
    let folder = segments.next().unwrap_or_default();
    let is_resource = segments.next() == Some("res");
    match extension {
        "kt" | "java" => Some(Category::Sources),
        "xml" if stem == "AndroidManifest" => Some(Category::Manifests),
        "xml" if is_resource && folder.starts_with("layout") => Some(Category::Layouts),
        "xml" if is_resource && folder.starts_with("navigation") => Some(Category::Navigation),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn xml_counts_only_as_a_manifest_or_directly_in_a_resource_folder() {
        assert_eq!(category("AndroidManifest.xml"), Some(Category::Manifests));
        assert_eq!(
            category("app/res/layout-land/a.xml"),
            Some(Category::Layouts)
        );
        assert_eq!(
            category("app/res/navigation/a.xml"),
            Some(Category::Navigation)
        );
        assert_eq!(category("app/assets/layout/a.xml"), None);
        assert_eq!(category("app/res/values/a.xml"), None);
    }
}
