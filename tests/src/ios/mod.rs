//! A simulated Mac: stand-ins for `xcrun` and `xcodebuild`, and a WebDriverAgent that plays the small app.
//!
//! The agent's routes, bodies and errors follow the source of WebDriverAgent 16.12.7.

mod agent;
mod phone;
mod screen;
mod tools;

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::routing::post;
use tempfile::TempDir;

pub use self::phone::Phone;
pub use self::screen::SCALE;
use crate::{Sandbox, Server, repository};

/// The name and UDID of each simulator.
pub const SIMULATORS: [(&str, &str); 2] = [
    ("iPhone 16", "11111111-AAAA-4AAA-8AAA-111111111111"),
    ("iPad mini", "22222222-BBBB-4BBB-8BBB-222222222222"),
];

type Shared = Arc<Mutex<Phone>>;

pub struct Mac {
    phone: Shared,
    server: Server,
    folder: TempDir,
}

impl Default for Mac {
    fn default() -> Self {
        Self::new()
    }
}

impl Mac {
    /// The first simulator is booted, and has the small app.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for tool in ["xcrun", "xcodebuild"] {
            std::os::unix::fs::symlink(
                repository("tests/fixtures/ios/stand-in"),
                folder.path().join(tool),
            )
            .unwrap();
        }
        write_app(&folder.path().join("Notes.app"));
        let phone = Arc::new(Mutex::new(Phone::new(folder.path())));
        let routes = Router::new()
            .route("/tools", post(tools::run))
            .nest("/agent", agent::routes());
        Self {
            server: Server::start(routes.with_state(Arc::clone(&phone))),
            phone,
            folder,
        }
    }

    /// A sandbox on this Mac, in which WebDriverAgent is running already.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = self.sandbox_without_agent();
        sandbox.set_env("RETAP_WDA_URL", self.server.url("/agent"));
        sandbox
    }

    pub fn sandbox_without_agent(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        self.provide_tools(&mut sandbox);
        sandbox
    }

    /// Puts the stand-ins first on the sandbox's PATH.
    pub fn provide_tools(&self, sandbox: &mut Sandbox) {
        sandbox.prepend_to_path(self.folder.path());
        // Every simulated Mac has the same UDIDs, so each needs its own place for their locks.
        sandbox.set_env("TMPDIR", self.folder.path());
        sandbox.set_env("SIMULATED_MAC", self.server.url("/tools"));
    }

    pub fn phone(&self) -> MutexGuard<'_, Phone> {
        self.phone.lock().unwrap()
    }
}

/// The least that makes a folder the small app's bundle.
pub fn write_app(app: &Path) {
    fs::create_dir_all(app).unwrap();
    let id = crate::small_app::APP_ID;
    let info = format!(
        r#"<?xml version="1.0"?><plist version="1.0"><dict><key>CFBundleIdentifier</key><string>{id}</string></dict></plist>"#
    );
    fs::write(app.join("Info.plist"), info).unwrap();
}
