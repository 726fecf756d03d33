//! Chooses and starts the backend that reads the screen.

use retap_store::{Result, UiBackend};
use sha2::{Digest, Sha256};
use tracing::debug;

use super::android_cli::AndroidCli;
use super::u2::U2;
use super::uiautomator2::{self, Session};
use super::{MIN_ATTEMPT_TIMEOUT, Reader, u2_jar, unavailable};
use crate::platform::android::{Backend, Host};

/// The hash that TapHound records for `uiautomator dump`. Using it keeps TapHound's bindings valid.
const DUMP_CONFIG_SHA256: &str = "e5118d7704efdbb4467d808f8ec08b799e73927326fa056fa89172895ae19a13";
pub(crate) const U2_HINT: &str = "check the network or pip's index, or set RETAP_U2_JAR to a copy of u2.jar; \
     stop any other automation client, such as Appium or Maestro";

pub(super) enum Source {
    Dump,
    U2(U2),
    Server(Session),
    Cli(AndroidCli),
}

impl Source {
    /// The name by which `--ui-backend` chooses it.
    pub fn id(&self) -> &'static str {
        match self {
            Self::Dump => "system-uiautomator",
            Self::U2(_) => "u2",
            Self::Server(_) => "appium-uiautomator2",
            Self::Cli(_) => "android-cli",
        }
    }

    pub fn descriptor(&self, api_level: u32) -> UiBackend {
        let hashed = |settings: &str| format!("{:x}", Sha256::digest(settings));
        let config_sha256 = match self {
            Self::Dump => DUMP_CONFIG_SHA256.to_owned(),
            Self::U2(_) => hashed(u2_jar::VERSION),
            Self::Server(_) => hashed(uiautomator2::SETTINGS),
            Self::Cli(_) => hashed("layout"),
        };
        UiBackend {
            id: self.id().into(),
            adapter_version: format!("{}-v1", self.id()),
            engine_version: format!("android-api-{api_level}"),
            config_sha256,
        }
    }
}

impl Reader {
    pub(super) async fn choose_source(
        &mut self,
        host: &Host,
        backend: Backend,
        has_uiautomator: bool,
    ) -> Result<Source> {
        let device = &host.device;
        match backend {
            Backend::Auto => self.best_source(host, has_uiautomator).await,
            Backend::U2 => match U2::open(host).await {
                Ok(server) => Ok(Source::U2(server)),
                Err(cause) => Err(unavailable(device, &cause).hint(U2_HINT)),
            },
            Backend::AppiumUiautomator2 => Ok(Source::Server(Session::open(device).await?)),
            Backend::AndroidCli => AndroidCli::find(&device.serial)
                .map(Source::Cli)
                .ok_or_else(|| {
                    unavailable(device, "android-cli needs Google's `android` on PATH")
                        .hint("install the Android CLI, or choose another backend")
                }),
            Backend::SystemUiautomator => self.dump_source(has_uiautomator),
        }
    }

    /// Returns the first that works of u2.jar, an installed UiAutomator2 server, the dump and Google's CLI.
    async fn best_source(&mut self, host: &Host, has_uiautomator: bool) -> Result<Source> {
        if host.reader_failure.get().is_none() {
            match U2::open(host).await {
                Ok(server) => return Ok(Source::U2(server)),
                Err(cause) => {
                    debug!("u2.jar cannot be used, so another backend is tried");
                    host.reader_failure.get_or_init(|| cause);
                }
            }
        }
        self.fallback_cause = host.reader_failure.get().cloned();
        if uiautomator2::is_installed(&host.device).await?
            && let Ok(session) = Session::open(&host.device).await
        {
            return Ok(Source::Server(session));
        }
        // A trial dump takes seconds, so one is made only if there is another backend to try.
        let Some(cli) = AndroidCli::find(&host.device.serial) else {
            return self.dump_source(has_uiautomator);
        };
        if has_uiautomator && self.read().await.is_ok() {
            return Ok(Source::Dump);
        }
        debug!("`uiautomator dump` does not work, so the Android CLI is tried");
        match cli.layout(MIN_ATTEMPT_TIMEOUT).await {
            Ok(_) => Ok(Source::Cli(cli)),
            Err(_) => Ok(Source::Dump),
        }
    }

    fn dump_source(&self, has_uiautomator: bool) -> Result<Source> {
        if has_uiautomator {
            return Ok(Source::Dump);
        }
        Err(unavailable(&self.device, "it has no `uiautomator` command")
            .hint("`retap doctor android` says why the default reader does not work"))
    }
}
