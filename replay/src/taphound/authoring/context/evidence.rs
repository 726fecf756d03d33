//! Reading the files that a context names, which must lie in the project and hold no secrets.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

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
    /// This entry with the hashes that its file has now.
    pub(super) fn rehashed(&self, root: &Path) -> Result<Self> {
        let bytes = read(root, &self.path, MAX_BYTES)?;
        Ok(Self {
            sha256: Digest::of_bytes(&bytes),
            semantic_sha256: Some(semantic::hash(&bytes)),
            ..self.clone()
        })
    }

    pub(super) fn means_the_same(&self, now: &Self) -> bool {
        self.sha256 == now.sha256 && self.semantic_sha256.is_none()
            || self.semantic_sha256 == now.semantic_sha256
    }
}

/// `root` has no links in it.
pub(super) fn read(root: &Path, path: &RelativePath, limit: u64) -> Result<Vec<u8>> {
    let refuse = |code, cause: &str| {
        Error::input(code, format!("{path} {cause}")).hint("take it out of the context")
    };
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            refuse(FailureCode::EvidenceNotFound, "does not exist")
                .hint("if it was deleted, run `retap context refresh --prune-deleted`")
        }
        _ => refuse(
            FailureCode::EvidenceUnreadable,
            &format!("cannot be read: {error}"),
        ),
    };
    let secret = || {
        refuse(
            FailureCode::EvidenceSecretPath,
            "looks like a file of secrets",
        )
    };
    if is_secret_like(path) {
        return Err(secret());
    }
    let real = fs::canonicalize(root.join(path)).map_err(unreadable)?;
    let inside = real
        .strip_prefix(root)
        .map_err(|_| refuse(FailureCode::EvidencePathEscape, "leads out of the project"))?;
    if is_secret_like(&inside.to_string_lossy()) {
        return Err(secret());
    }
    let checked = fs::metadata(&real).map_err(unreadable)?;
    if !checked.is_file() {
        return Err(refuse(
            FailureCode::EvidenceNotFile,
            "is not a regular file",
        ));
    }
    let file = File::open(&real).map_err(unreadable)?;
    let opened = file.metadata().map_err(unreadable)?;
    if (opened.dev(), opened.ino()) != (checked.dev(), checked.ino()) {
        return Err(refuse(
            FailureCode::EvidenceChangedIdentity,
            "was replaced while it was being read",
        )
        .hint("try again"));
    }
    let mut bytes = Vec::new();
    file.take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(refuse(
            FailureCode::EvidenceTooLarge,
            &format!("is larger than the limit of {limit} bytes"),
        ));
    }
    Ok(bytes)
}

fn is_secret_like(path: &str) -> bool {
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    path.split('/')
        .any(|segment| segment.starts_with(".env") || SECRET_FOLDERS.contains(&segment))
        || SECRET_NAMES.contains(&name)
        || SECRET_STEMS.contains(&name.split('.').next().unwrap_or_default())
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
