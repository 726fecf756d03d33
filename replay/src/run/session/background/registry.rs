//! The lock and the file through which clients find a project's background process.
//!
//! The process holds the lock for as long as it lives, and removes its file when it ends normally.
//! A file without a lock therefore belongs to a process that was killed.

use std::fs::{self, File};
use std::path::PathBuf;

use retap_store::{Catalogue, IoContext, Result, files};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ServerInfo {
    pub pid: u32,
    pub run_id: String,
    /// The socket is alone in a private folder under /tmp, because its path is limited to about 100
    /// bytes.
    pub socket: PathBuf,
}

pub(super) struct Registry {
    folder: PathBuf,
}

impl Registry {
    pub fn of(catalogue: &Catalogue) -> Self {
        Self {
            folder: catalogue.folder().join("session"),
        }
    }

    /// Takes the lock, or returns `None` if a live process holds it.
    pub fn try_lock(&self) -> Result<Option<File>> {
        files::create_private_folder(&self.folder)?;
        let folder = File::open(&self.folder).while_trying("lock", &self.folder)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(_) => Ok(None),
        }
    }

    pub fn read(&self) -> Option<ServerInfo> {
        let json = fs::read(self.info_path()).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub fn write(&self, info: &ServerInfo) -> Result<()> {
        let path = self.info_path();
        let json = serde_json::to_vec(info).while_trying("write", &path)?;
        files::write_atomically(&path, &json)
    }

    /// Removes the file, the socket that it names, and the socket's folder.
    pub fn clear(&self) {
        if let Some(info) = self.read() {
            fs::remove_file(self.info_path()).ok();
            fs::remove_file(&info.socket).ok();
            if let Some(folder) = info.socket.parent() {
                fs::remove_dir(folder).ok();
            }
        }
    }

    fn info_path(&self) -> PathBuf {
        self.folder.join("process.json")
    }
}
