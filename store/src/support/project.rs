//! The project that runs belong to, and where its committed inputs live.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::{Error, FailureCode, Hash, IoContext, Result, files};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    pub name: String,
    pub dir: PathBuf,
}

impl Project {
    /// Returns the given folder, else the enclosing repository, else the current directory.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let dir = match given {
            Some(given) => existing_folder(given)?,
            None => enclosing_repository_or_current_folder()?,
        };
        let name = match dir.file_name() {
            Some(name) => name.to_string_lossy().into_owned(),
            None => "root".to_owned(),
        };
        Ok(Self { name, dir })
    }

    /// The folder of committed inputs: `.retap/`, or an existing `.tapp/` if there is no `.retap/`.
    pub fn inputs(&self) -> PathBuf {
        let retap = self.dir.join(".retap");
        let tapp = self.dir.join(".tapp");
        if !retap.is_dir() && tapp.is_dir() {
            tapp
        } else {
            retap
        }
    }

    /// The name of the project's folder under retap's home.
    pub(crate) fn folder_name(&self) -> String {
        let path_hash = Hash::of(self.dir.as_os_str().as_encoded_bytes());
        format!("{}-{}", files::slug(&self.name), path_hash.short())
    }
}

fn existing_folder(given: &Path) -> Result<PathBuf> {
    match fs::canonicalize(given) {
        Ok(dir) if dir.is_dir() => Ok(dir),
        _ => {
            let message = format!("the project is not a folder: {}", given.display());
            Err(Error::input(FailureCode::ProjectNotFound, message)
                .hint("pass an existing folder to --project"))
        }
    }
}

fn enclosing_repository_or_current_folder() -> Result<PathBuf> {
    let current =
        fs::canonicalize(".").while_trying("find the current directory", Path::new("."))?;
    let repository = current.ancestors().find(|dir| dir.join(".git").exists());
    Ok(repository.unwrap_or(&current).to_owned())
}
