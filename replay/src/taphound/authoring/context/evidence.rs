//! Reads the files that a context names. They must be inside the project and must not look like secrets.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use retap_store::{Error, FailureCode, Result};

use super::{Source, semantic};
use crate::taphound::authoring::{Digest, RelativePath};

const MAX_BYTES: u64 = 1 << 20;

const SECRET_FOLDERS: [&str; 4] = [".secrets", ".credentials", ".ssh", ".gnupg"];
const SECRET_NAMES: [&str; 12] = [
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "keystore.properties",
    "local.properties",
    "secret.json",
    "secrets.json",
];
const SECRET_STEMS: [&str; 2] = ["credentials", "service-account"];
const SECRET_SUFFIXES: [&str; 9] = [
    ".der",
    ".jks",
    ".key",
    ".keystore",
    ".p12",
    ".pk8",
    ".pem",
    ".pfx",
    ".ppk",
];

impl Source {
    /// Returns this entry with the hashes that its file has now.
    pub(super) fn rehashed(&self, root: &Path) -> Result<Self> {
        let bytes = read(root, &self.path, MAX_BYTES)?;
        Ok(Self {
            sha256: Digest::of_bytes(&bytes),
            semantic_sha256: Some(semantic::hash(&bytes)),
            ..self.clone()
        })
    }

    /// Returns whether the file differs from this entry in at most its comments and white space.
    pub(super) fn has_same_meaning(&self, current: &Self) -> bool {
        match &self.semantic_sha256 {
            Some(_) => self.semantic_sha256 == current.semantic_sha256,
            None => self.sha256 == current.sha256,
        }
    }
}

/// Reads a regular file of at most `limit` bytes. `root` must have no links in it.
pub(super) fn read(root: &Path, path: &RelativePath, limit: u64) -> Result<Vec<u8>> {
    let real_path = resolve(root, path)?;
    let file = open_regular_file(&real_path, path)?;
    let mut bytes = Vec::new();
    file.take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > limit {
        let cause = format!("is larger than the limit of {limit} bytes");
        return Err(rejected(path, FailureCode::EvidenceTooLarge, &cause));
    }
    Ok(bytes)
}

/// Follows the links in `path`. The result must be in the project, and neither may look like a secret.
fn resolve(root: &Path, path: &RelativePath) -> Result<PathBuf> {
    let secret_error = || {
        rejected(
            path,
            FailureCode::EvidenceSecretPath,
            "looks like a file of secrets",
        )
    };
    if is_secret_like(path) {
        return Err(secret_error());
    }
    let real_path = fs::canonicalize(root.join(path)).map_err(|error| unreadable(path, &error))?;
    let Ok(inside) = real_path.strip_prefix(root) else {
        return Err(rejected(
            path,
            FailureCode::EvidencePathEscape,
            "leads out of the project",
        ));
    };
    if is_secret_like(&inside.to_string_lossy()) {
        return Err(secret_error());
    }
    Ok(real_path)
}

/// Opens a regular file, and checks that it was not replaced between the check and the opening.
fn open_regular_file(real_path: &Path, path: &RelativePath) -> Result<File> {
    let io_error = |error: io::Error| unreadable(path, &error);
    let checked = fs::metadata(real_path).map_err(io_error)?;
    if !checked.is_file() {
        return Err(rejected(
            path,
            FailureCode::EvidenceNotFile,
            "is not a regular file",
        ));
    }
    let file = File::open(real_path).map_err(io_error)?;
    let opened = file.metadata().map_err(io_error)?;
    if opened.dev() != checked.dev() || opened.ino() != checked.ino() {
        let cause = "was replaced while it was being read";
        return Err(rejected(path, FailureCode::EvidenceChangedIdentity, cause).hint("try again"));
    }
    Ok(file)
}

fn rejected(path: &RelativePath, code: FailureCode, cause: &str) -> Error {
    Error::input(code, format!("{path} {cause}")).hint("take it out of the context")
}

fn unreadable(path: &RelativePath, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            rejected(path, FailureCode::EvidenceNotFound, "does not exist")
                .hint("if it was deleted, run `retap context refresh --prune-deleted`")
        }
        _ => {
            let cause = format!("cannot be read: {error}");
            rejected(path, FailureCode::EvidenceUnreadable, &cause)
        }
    }
}

fn is_secret_like(path: &str) -> bool {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default();
    let is_secret_segment =
        |segment: &str| segment.starts_with(".env") || SECRET_FOLDERS.contains(&segment);
    path.split('/').any(is_secret_segment)
        || SECRET_NAMES.contains(&name)
        || SECRET_STEMS.contains(&stem)
        || SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use super::is_secret_like;

    #[test]
    fn secrets_are_known_by_folder_name_or_suffix_in_any_case() {
        for path in [
            ".env.local",
            "a/.SSH/config",
            "Local.Properties",
            "app/credentials.json",
            "app/release.JKS",
        ] {
            assert!(is_secret_like(path), "{path}");
        }
        for path in [
            "app/CredentialsScreen.kt",
            "app/env/Keys.kt",
            "gradle.properties",
        ] {
            assert!(!is_secret_like(path), "{path}");
        }
    }
}
