//! Lets other processes read a run that is still recording: its owner sends copies over a private
//! socket.
//!
//! The socket lives under `/tmp`, since its path may be only about a hundred bytes long. A link in the
//! run's folder leads to it.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

const LINK: &str = "owner";
const IO_TIMEOUT: Duration = Duration::from_secs(60);

/// Answers each connection with a copy of the run, until the socket is removed.
pub(crate) fn serve(
    folder: &Path,
    snapshot: impl Fn() -> Option<File> + Send + 'static,
) -> io::Result<()> {
    remove_socket(folder);
    let socket_folder = PathBuf::from(format!("/tmp/retap-{:016x}", rand::random::<u64>()));
    let socket = socket_folder.join("run");
    // The link is created first, so that whoever seals the run can remove the socket's folder no
    // matter when this process dies.
    symlink(&socket, folder.join(LINK))?;
    if let Err(error) = fs::DirBuilder::new().mode(0o700).create(&socket_folder) {
        fs::remove_file(folder.join(LINK)).ok();
        return Err(error);
    }
    let listener = UnixListener::bind(&socket)?;
    thread::spawn(move || {
        while let Ok((reader, _)) = listener.accept() {
            // `remove_socket` renames the socket and then connects, to end this loop.
            if !socket.exists() {
                break;
            }
            if let Some(copy) = snapshot() {
                send(copy, reader).ok();
            }
        }
    });
    Ok(())
}

fn send(mut copy: File, mut reader: UnixStream) -> io::Result<()> {
    reader.set_write_timeout(Some(IO_TIMEOUT)).ok();
    copy.rewind()?;
    io::copy(&mut copy, &mut reader)?;
    Ok(())
}

/// Asks the run's owner for a copy, and returns it as a temporary bundle file.
pub(crate) fn fetch(folder: &Path) -> io::Result<File> {
    let mut owner = UnixStream::connect(fs::read_link(folder.join(LINK))?)?;
    owner.set_read_timeout(Some(IO_TIMEOUT))?;
    let mut copy = tempfile::tempfile()?;
    match io::copy(&mut owner, &mut copy)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(copy),
    }
}

/// Removes the socket, and wakes the thread that serves it so that the thread ends.
pub(crate) fn remove_socket(folder: &Path) {
    let Ok(socket) = fs::read_link(folder.join(LINK)) else {
        return;
    };
    let renamed = socket.with_file_name("closed");
    if fs::rename(&socket, &renamed).is_ok() {
        UnixStream::connect(&renamed).ok();
    }
    fs::remove_file(&renamed).ok();
    if let Some(socket_folder) = socket.parent() {
        fs::remove_dir(socket_folder).ok();
    }
    fs::remove_file(folder.join(LINK)).ok();
}
