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
    /// The given folder, else the enclosing repository, else the current directory.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let dir = match given {
            Some(given) => fs::canonicalize(given)
                .ok()
                .filter(|dir| dir.is_dir())
                .ok_or_else(|| {
                    Error::input(
                        FailureCode::ProjectNotFound,
                        format!("the project is not a folder: {}", given.display()),
                    )
                    .hint("pass an existing folder to --project")
                })?,
            None => {
                let current = fs::canonicalize(".")
                    .while_trying("find the current directory", Path::new("."))?;
                current
                    .ancestors()
                    .find(|dir| dir.join(".git").exists())
                    .unwrap_or(&current)
                    .to_owned()
            }
        };
        let name = dir
            .file_name()
            .map_or("root".into(), |name| name.to_string_lossy().into_owned());
        Ok(Self { name, dir })
    }

    /// `.retap/`, or an existing `.tapp/` if there is no `.retap/`.
    pub fn inputs(&self) -> PathBuf {
        let (own, tapp) = (self.dir.join(".retap"), self.dir.join(".tapp"));
        if !own.is_dir() && tapp.is_dir() {
            tapp
        } else {
            own
        }
    }

    pub(crate) fn folder_name(&self) -> String {
        format!(
            "{}-{}",
            files::slug(&self.name),
            Hash::of(self.dir.as_os_str().as_encoded_bytes()).short()
        )
    }
}
