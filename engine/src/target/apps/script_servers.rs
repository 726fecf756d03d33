//! Decides which native apps need Metro, and keeps it running for them for as long as a launcher lives.

use std::collections::HashMap;
use std::path::Path;

use retap_store::{Platform, Result};
use tracing::debug;

use super::react_native::{ReactNative, has_bundle};
use super::reverse::ReversedPort;
use super::serve::Metro;
use super::{App, Built, detect};
use crate::platform::android::adb::{self, Device};
use crate::target::{Launcher, Target};

/// What a launcher knows about the JavaScript of its native apps, and what it has started for them.
#[derive(Default)]
pub(crate) struct ScriptServers {
    /// By platform and app id. An app that is not listed has not been looked at.
    needs: HashMap<(Platform, String), Need>,
    reversed_ports: Vec<ReversedPort>,
    servers: Vec<Metro>,
}

enum Need {
    /// The app holds its own code, or its Metro runs.
    Nothing,
    /// The app was built from this project, which may be outside the command's own.
    Sources(ReactNative),
}

impl Launcher {
    /// Notes the project that an app comes from, unless its build is known to need nothing.
    pub(super) async fn note_sources(&self, target: &Target, sources: ReactNative) {
        let Some(key) = key_of(target) else { return };
        let needs = &mut self.script_servers.lock().await.needs;
        needs.entry(key).or_insert(Need::Sources(sources));
    }

    /// Notes a build that holds its own JavaScript. Metro would replace that with the working tree's.
    pub(super) async fn note_build(&self, built: &Built) {
        if has_bundle(&built.artifact) {
            let key = (built.platform, built.app_id.clone());
            self.script_servers
                .lock()
                .await
                .needs
                .insert(key, Need::Nothing);
        }
    }

    /// If the target is a debug build of the project's React Native app, has Metro serve it.
    pub(in crate::target) async fn serve_script(&self, target: &Target) -> Result<()> {
        let Some(key) = key_of(target) else {
            return Ok(());
        };
        let mut state = self.script_servers.lock().await;
        let candidates = match state.needs.get(&key) {
            Some(Need::Nothing) => return Ok(()),
            Some(Need::Sources(sources)) => Candidates::Known(sources.clone()),
            None => Candidates::Detected(self.react_native_apps(key.0)),
        };
        if key.0 == Platform::Android {
            self.serve_android(&mut state, &key.1, candidates).await?;
        } else {
            self.serve_ios(&mut state, &key.1, candidates).await?;
        }
        state.needs.insert(key, Need::Nothing);
        Ok(())
    }

    fn react_native_apps(&self, platform: Platform) -> Vec<(App, ReactNative)> {
        let project = self.context().project();
        let mut found = Vec::new();
        for app in detect(project).unwrap_or_default() {
            if app.platform == platform
                && let Some(sources) = ReactNative::of(&project.dir, &app)
            {
                found.push((app, sources));
            }
        }
        found
    }

    async fn serve_android(
        &self,
        state: &mut ScriptServers,
        id: &str,
        candidates: Candidates,
    ) -> Result<()> {
        let Some(sources) = candidates.find(|app| has_id(app, id)) else {
            return Ok(());
        };
        let server = adb::Server::reach_for(&self.context().project().dir).await?;
        let device = server.device(self.options().device.as_deref()).await?;
        if !device.has_package(id).await? || is_release_build(&device, id).await? {
            debug!("no debug build is installed, so Metro is not needed");
            return Ok(());
        }
        let metro = Metro::ensure(self.context(), &sources).await?;
        match ReversedPort::open(device, metro.port).await {
            Ok(reversed) => state.reversed_ports.extend(reversed),
            // An emulator reaches this machine without it.
            Err(error) => self
                .context()
                .progress(format!("`adb reverse` failed: {error}")),
        }
        state.servers.push(metro);
        Ok(())
    }

    async fn serve_ios(
        &self,
        state: &mut ScriptServers,
        id: &str,
        candidates: Candidates,
    ) -> Result<()> {
        if matches!(&candidates, Candidates::Detected(apps) if apps.is_empty()) {
            return Ok(());
        }
        let installed = self.simulator().await?.app(id).await?;
        // React Native's template computes the bundle id, but the executable has the project's name.
        let sources = candidates.find(|app| has_id(app, id) || app.name == installed.executable);
        if let Some(sources) = sources
            && !has_bundle(Path::new(&installed.path))
        {
            state
                .servers
                .push(Metro::ensure(self.context(), &sources).await?);
        }
        Ok(())
    }
}

/// The projects that an installed app may come from.
enum Candidates {
    Known(ReactNative),
    Detected(Vec<(App, ReactNative)>),
}

impl Candidates {
    fn find(self, is_installed_app: impl Fn(&App) -> bool) -> Option<ReactNative> {
        match self {
            Self::Known(sources) => Some(sources),
            Self::Detected(apps) => {
                let (_, sources) = apps.into_iter().find(|(app, _)| is_installed_app(app))?;
                Some(sources)
            }
        }
    }
}

fn key_of(target: &Target) -> Option<(Platform, String)> {
    match target {
        Target::Web(_) => None,
        Target::Ios(bundle_id) => Some((Platform::Ios, bundle_id.clone())),
        Target::Android(app) => Some((Platform::Android, app.id.to_string())),
    }
}

/// A variant may add a suffix such as `.debug` to the id that the sources declare.
fn has_id(app: &App, id: &str) -> bool {
    let suffix = app
        .installed_id()
        .and_then(|declared| id.strip_prefix(declared));
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
}

/// Whether the package's flags are listed, as in `pkgFlags=[ HAS_CODE ALLOW_BACKUP ]`, and lack `DEBUGGABLE`.
async fn is_release_build(device: &Device, id: &str) -> Result<bool> {
    let dump = device
        .shell(&format!("dumpsys package {}", adb::quote(id)))
        .await?
        .text();
    let flags = dump.lines().find(|line| line.contains("pkgFlags=["));
    Ok(flags.is_some_and(|flags| !flags.contains("DEBUGGABLE")))
}
