//! A simulated Android device. It speaks adbd's wire protocol behind a real, private adb server, and its
//! commands run in `mksh`, Android's own shell, so framing and quoting are checked by code that is not ours.

pub mod acceptance;
mod adb_server;
mod adbd;
mod commands;
mod h264;
mod notes;
mod phone;
mod reverse;
mod services;
mod sketch;
mod system;
mod trace;
mod u2;
mod uiautomator2;
mod view;

use std::fs;

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::watch;

pub use self::adb_server::AdbServer;
pub use self::notes::Notes;
pub use self::phone::{App, DumpFault, Faults, Phone, Reaction};
pub use self::sketch::Sketch;
pub use self::system::{System, SystemWindow};
pub use self::trace::Trace;
pub use self::view::{View, colour_of};
use crate::Sandbox;
use crate::server::{background_runtime, listen};

/// What all of a device's streams share.
struct Shared {
    phone: Mutex<Phone>,
    /// Sent after anything that may have changed the phone.
    changed: watch::Sender<()>,
    /// Holds the only programs that the device's shell can run.
    folder: TempDir,
}

impl Shared {
    fn with<T>(&self, work: impl FnOnce(&mut Phone) -> T) -> T {
        let outcome = work(&mut self.phone.lock().unwrap());
        self.changed.send_replace(());
        outcome
    }

    fn peek<T>(&self, read: impl FnOnce(&Phone) -> T) -> T {
        read(&self.phone.lock().unwrap())
    }

    async fn until(&self, condition: impl Fn(&Phone) -> bool) {
        self.changed
            .subscribe()
            .wait_for(|()| self.peek(&condition))
            .await
            .unwrap();
    }
}

pub struct SimulatedDevice {
    pub serial: String,
    pub adb: Arc<AdbServer>,
    shared: Arc<Shared>,
    runtime: Runtime,
}

impl SimulatedDevice {
    /// With an adb server of its own.
    pub fn start(phone: Phone) -> Self {
        Self::start_behind(Arc::new(AdbServer::start()), phone)
    }

    pub fn start_behind(adb: Arc<AdbServer>, phone: Phone) -> Self {
        let state = if phone.faults.unauthorized {
            "unauthorized"
        } else {
            "device"
        };
        let shared = Arc::new(Shared {
            phone: Mutex::new(phone),
            changed: watch::channel(()).0,
            folder: services::toolbox(),
        });
        let runtime = background_runtime();
        let (listener, address) = listen();
        runtime.spawn(adbd::serve(listener, Arc::clone(&shared)));
        adb.connect(address, state);
        Self {
            serial: address.to_string(),
            adb,
            shared,
            runtime,
        }
    }

    /// A sandbox whose commands see this device's adb server.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        sandbox.set_env("ADB_SERVER_SOCKET", self.adb.socket());
        sandbox
    }

    /// Looks at the phone, or changes it.
    pub fn with<T>(&self, work: impl FnOnce(&mut Phone) -> T) -> T {
        self.shared.with(work)
    }

    /// The commands so far that start with `prefix`.
    pub fn calls(&self, prefix: &str) -> Vec<String> {
        self.shared.peek(|phone| {
            phone
                .calls
                .iter()
                .filter(|call| call.starts_with(prefix))
                .cloned()
                .collect()
        })
    }

    /// Gives the sandbox a stand-in for `u2.jar`. Without it, retap falls back on `uiautomator dump`.
    pub fn provide_u2(&self, sandbox: &mut Sandbox) {
        let jar = sandbox.write("../u2.jar", u2::JAR);
        sandbox.set_env("RETAP_U2_JAR", jar);
    }

    /// Puts a stand-in for Google's `android` command first on the sandbox's PATH.
    pub fn provide_android_cli(&self, sandbox: &mut Sandbox) {
        let program = sandbox.write("../bin/android", include_str!("android.sh"));
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        sandbox.prepend_to_path(program.parent().unwrap());
        sandbox.set_env("SIMULATED_SERIAL", &self.serial);
    }

    /// Starts a stand-in for an Appium server that drives this device, and gives its URL.
    pub fn provide_appium(&self) -> String {
        let (listener, address) = listen();
        self.runtime.spawn(uiautomator2::serve_as_appium(
            listener,
            Arc::clone(&self.shared),
            self.serial.clone(),
        ));
        format!("http://{address}")
    }
}
