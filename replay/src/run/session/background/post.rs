//! Where a project's background process says that it is alive and how to reach it.
//!
//! It holds a lock for as long as it lives and removes its notice when it ends well, so a notice with no lock
//! behind it is that of a process which was killed.

use std::fs::{self, File};
use std::path::PathBuf;

use retap_store::{Catalogue, IoContext, Result, files};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Notice {
    pub pid: u32,
    pub run_id: String,
    /// Alone in a private folder under /tmp, since its path may be only about a hundred bytes long.
    pub socket: PathBuf,
}

pub(super) struct Post {
    folder: PathBuf,
}

impl Post {
    pub fn of(catalogue: &Catalogue) -> Self {
        Self {
            folder: catalogue.folder().join("session"),
        }
    }

    /// The lock, unless a live process has it.
    pub fn try_lock(&self) -> Result<Option<File>> {
        files::create_private_folder(&self.folder)?;
        let folder = File::open(&self.folder).while_trying("lock", &self.folder)?;
        Ok(folder.try_lock().is_ok().then_some(folder))
    }

    pub fn read(&self) -> Option<Notice> {
        serde_json::from_slice(&fs::read(self.notice_path()).ok()?).ok()
    }

    pub fn write(&self, notice: &Notice) -> Result<()> {
        let path = self.notice_path();
        files::write_atomically(
            &path,
            &serde_json::to_vec(notice).while_trying("write", &path)?,
        )
    }

    /// Removes the notice and the socket that it names.
    pub fn clear(&self) {
        if let Some(notice) = self.read() {
            fs::remove_file(self.notice_path()).ok();
            fs::remove_file(&notice.socket).ok();
            notice.socket.parent().map(fs::remove_dir);
        }
    }

    fn notice_path(&self) -> PathBuf {
        self.folder.join("process.json")
    }
}
