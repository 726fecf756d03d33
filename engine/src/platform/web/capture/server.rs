//! Installs the hooks, and accepts the processes that have loaded them.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use retap_store::{Hash, IoContext, Result, files};
use tempfile::TempDir;
use tokio::net::UnixListener;

use super::Link;

const HOOKS: [(&str, &str); 16] = [
    ("conversation.cjs", include_str!("hooks/conversation.cjs")),
    ("elements.cjs", include_str!("hooks/elements.cjs")),
    ("frames.cjs", include_str!("hooks/frames.cjs")),
    ("launch.cjs", include_str!("hooks/launch.cjs")),
    ("link.cjs", include_str!("hooks/link.cjs")),
    ("modules.cjs", include_str!("hooks/modules.cjs")),
    ("playwright.cjs", include_str!("hooks/playwright.cjs")),
    (
        "playwright_scripts.cjs",
        include_str!("hooks/playwright_scripts.cjs"),
    ),
    ("popups.cjs", include_str!("hooks/popups.cjs")),
    ("preload.cjs", include_str!("hooks/preload.cjs")),
    ("puppeteer.cjs", include_str!("hooks/puppeteer.cjs")),
    ("relay.cjs", include_str!("hooks/relay.cjs")),
    ("retap_capture.py", include_str!("hooks/retap_capture.py")),
    // pytest loads the plugins of each package on its path. One that is named to it and is missing would stop it.
    (
        "retap_capture-1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: retap-capture\nVersion: 1\n",
    ),
    (
        "retap_capture-1.dist-info/entry_points.txt",
        "[pytest11]\nretap_capture = retap_capture\n",
    ),
    ("tests.cjs", include_str!("hooks/tests.cjs")),
];

/// The socket that the hooks connect to. Only its owner can reach it.
pub struct HookServer {
    listener: UnixListener,
    socket_folder: TempDir,
    hooks_folder: PathBuf,
}

impl HookServer {
    pub fn start(home: &Path) -> Result<Self> {
        let hooks_folder = install_hooks(home)?;
        // A socket's path must be short, and that of retap's home may not be.
        let temporary = env::temp_dir();
        let socket_folder = tempfile::Builder::new()
            .prefix("retap-")
            .tempdir()
            .while_trying("write in", &temporary)?;
        files::create_private_folder(&socket_folder.path().join("private"))?;
        let socket = socket_in(&socket_folder);
        let listener = UnixListener::bind(&socket).while_trying("listen at", &socket)?;
        Ok(Self {
            listener,
            socket_folder,
            hooks_folder,
        })
    }

    /// The variables that have Node and pytest load the hooks. Each keeps the value that it has now.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let preload = self.hooks_folder.join("preload.cjs");
        let escaped = preload
            .to_string_lossy()
            .replace('\\', r"\\")
            .replace('"', "\\\"");
        let node_option = format!("--require \"{escaped}\"");
        let socket = socket_in(&self.socket_folder);
        vec![
            ("RETAP_CAPTURE_SOCKET", socket.into()),
            extended("NODE_OPTIONS", " ", node_option.into()),
            extended("PYTHONPATH", ":", self.hooks_folder.clone().into()),
        ]
    }

    pub async fn accept(&self) -> io::Result<Link> {
        let (stream, _) = self.listener.accept().await?;
        Ok(Link::new(stream))
    }
}

fn socket_in(folder: &TempDir) -> PathBuf {
    folder.path().join("private/socket")
}

fn extended(name: &'static str, separator: &str, addition: OsString) -> (&'static str, OsString) {
    let mut value = env::var_os(name).unwrap_or_default();
    if !value.is_empty() {
        value.push(separator);
    }
    value.push(addition);
    (name, value)
}

/// The hooks are not removed afterwards, since Node would then fail to start under a server that outlives the command.
fn install_hooks(home: &Path) -> Result<PathBuf> {
    let all_sources: String = HOOKS.iter().map(|(_, source)| *source).collect();
    let version = Hash::of(all_sources.as_bytes()).short();
    let folder = home.join("hooks").join(version);
    files::create_private_folder(&folder)?;
    for (name, source) in HOOKS {
        let path = folder.join(name);
        let installed = files::read(&path, source.len() as u64);
        if !installed.is_ok_and(|bytes| bytes == source.as_bytes()) {
            files::write_derived(&path, source.as_bytes())?;
        }
    }
    Ok(folder)
}
