//! How a run that is still recording is read: its owner hands out copies over a private socket.
//!
//! The socket lives under `/tmp`, since its path may be only about a hundred bytes long. A link in the
//! run's folder leads to it.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

const LINK: &str = "owner";
const PATIENCE: Duration = Duration::from_secs(60);

/// Answers each connection with a copy of the run, until the socket is removed.
pub(crate) fn serve(
    folder: &Path,
    snapshot: impl Fn() -> Option<File> + Send + 'static,
) -> io::Result<()> {
    remove_socket(folder);
    let home = PathBuf::from(format!("/tmp/retap-{:016x}", rand::random::<u64>()));
    let socket = home.join("run");
    // The link comes first, so that whoever seals the run finds the folder, whenever this process dies.
    symlink(&socket, folder.join(LINK))?;
    fs::DirBuilder::new()
        .mode(0o700)
        .create(&home)
        .inspect_err(|_| drop(fs::remove_file(folder.join(LINK))))?;
    let listener = UnixListener::bind(&socket)?;
    std::thread::spawn(move || {
        // `remove_socket` moves the socket aside before it knocks.
        for mut reader in listener
            .incoming()
            .map_while(Result::ok)
            .take_while(|_| socket.exists())
        {
            let Some(mut copy) = snapshot() else { continue };
            reader.set_write_timeout(Some(PATIENCE)).ok();
            copy.rewind()
                .and_then(|()| io::copy(&mut copy, &mut reader))
                .ok();
        }
    });
    Ok(())
}

pub(crate) fn fetch(folder: &Path) -> io::Result<File> {
    let mut owner = UnixStream::connect(fs::read_link(folder.join(LINK))?)?;
    owner.set_read_timeout(Some(PATIENCE))?;
    let mut copy = tempfile::tempfile()?;
    match io::copy(&mut owner, &mut copy)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(copy),
    }
}

/// Also wakes the thread that serves the socket, so that it ends.
pub(crate) fn remove_socket(folder: &Path) {
    let Ok(socket) = fs::read_link(folder.join(LINK)) else {
        return;
    };
    let parting = socket.with_file_name("closed");
    if fs::rename(&socket, &parting).is_ok() {
        UnixStream::connect(&parting).ok();
    }
    fs::remove_file(&parting).ok();
    socket.parent().map(fs::remove_dir);
    fs::remove_file(folder.join(LINK)).ok();
}
