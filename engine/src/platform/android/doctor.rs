//! The Android checks of `doctor`, under TapHound's names, and the installation of the UiAutomator2 server.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use retap_store::{Error, FailureCode, IoContext, Result};
use sha2::{Digest, Sha512};

use super::adb::{Device, Server};
use super::screen::uiautomator2;
use super::{Backend, Config};
use crate::platform::check::{Check, DoctorRequest};
use crate::support::{Context, process};

/// Appium publishes both APKs in this npm package.
const PACKAGE: &str = "appium-uiautomator2-server";
const VERSION: &str = "10.6.6";
const SHA512: &str =
    "Ae7mB19OcLkEBi/U/r9eKnCmCJHV5iNf2/HYYHstuP7iWGCTXj1WXfIC++7fBfGWdSZVDoWc6nJO8miZInE1Wg==";

/// The checks, and the serial of the device that they ran on.
pub(crate) async fn checks(
    context: &Context,
    request: &DoctorRequest,
) -> (Vec<Check>, Option<String>) {
    let config = match &request.config {
        Some(path) => Config::read(&context.project().dir.join(path)).map(Some),
        None => Config::of(context.project()),
    };
    let backend = config
        .iter()
        .flatten()
        .find_map(|config| config.ui)
        .unwrap_or_default()
        .backend;
    let server = Server::reach().await;
    let cli = which::which("android").map(|_| String::new()).map_err(|_| {
        Error::environment(
            FailureCode::EnvironmentMissingTool,
            "Google's `android` CLI is not on PATH",
        )
        .hint("only the android-cli backend and fallback labels need it")
    });
    let needed_if =
        |is_needed: bool, check: Check| if is_needed { check } else { check.optional() };
    let mut checks = vec![
        Check::of("adb", server.clone().map(|server| server.version)),
        needed_if(backend == Backend::AndroidCli, Check::of("android", cli)),
    ];
    let device = match server {
        Ok(server) => Some(server.device(request.device.as_deref()).await),
        Err(_) => None,
    };
    let Some(Ok(device)) = device else {
        checks.extend(["appium", "app", "permissions"].map(Check::not_run));
        checks.push(device.map_or(Check::not_run("device"), |it| {
            Check::of("device", it.map(|it| it.serial))
        }));
        return (checks, None);
    };
    let fast_path = Check::of("appium", fast_path(context, &device, request.install).await);
    checks.push(needed_if(
        request.install || backend == Backend::AppiumUiautomator2,
        fast_path,
    ));
    checks.push(
        match config.map(|config| config.and_then(|config| config.app().ok())) {
            Ok(Some(app)) => {
                Check::of("app", app.require_on(&device).await.map(|()| String::new()))
            }
            Ok(None) => Check::not_run("app"),
            Err(error) => Check::of("app", Err(error)),
        },
    );
    checks.push(Check::of("permissions", trial_screenshot(&device).await));
    checks.push(Check::of("device", Ok(device.serial.clone())));
    (checks, Some(device.serial))
}

async fn trial_screenshot(device: &Device) -> Result<String> {
    device
        .screenshot()
        .await?
        .map(|_| String::new())
        .ok_or_else(|| {
            Error::environment(
                FailureCode::DeviceUnavailable,
                "the device gives no screenshot",
            )
            .hint("unlock it, and leave any screen that forbids screenshots")
        })
}

async fn fast_path(context: &Context, device: &Device, install: bool) -> Result<String> {
    if install {
        let scratch = context.catalogue.scratch()?;
        let folder = match std::env::var_os("RETAP_UIAUTOMATOR2_APKS") {
            Some(folder) => PathBuf::from(folder),
            None => download(context, scratch.path()).await?,
        };
        let files = fs::read_dir(&folder)
            .while_trying("read the folder", &folder)?
            .flatten()
            .map(|entry| entry.path());
        for apk in files.filter(|path| path.extension().is_some_and(|extension| extension == "apk"))
        {
            context.progress(format!("installing {}", apk.display()));
            device.install(&apk).await?;
        }
    }
    if uiautomator2::is_installed(device).await?
        || (!install && uiautomator2::appium_answers().await)
    {
        return Ok(String::new());
    }
    Err(Error::environment(
        FailureCode::EnvironmentMissingTool,
        "the UiAutomator2 server is not on the device",
    )
    .hint("for faster reads and Unicode input, run `retap doctor android --install`"))
}

/// Returns the folder that holds the APKs.
async fn download(context: &Context, folder: &Path) -> Result<PathBuf> {
    let registry =
        std::env::var("npm_config_registry").unwrap_or("https://registry.npmjs.org".into());
    let url = format!(
        "{}/{PACKAGE}/-/{PACKAGE}-{VERSION}.tgz",
        registry.trim_end_matches('/')
    );
    context.progress(format!("downloading {PACKAGE} {VERSION}"));
    let archive = folder.join("server.tgz");
    let mut curl = std::process::Command::new("curl");
    curl.args([
        "--fail",
        "--silent",
        "--show-error",
        "--location",
        "--output",
    ])
    .arg(&archive)
    .arg(&url);
    let elsewhere = "set npm_config_registry to a mirror, or RETAP_UIAUTOMATOR2_APKS to a folder that holds both APKs";
    process::complete(context, FailureCode::DownloadFailed, curl)
        .await
        .map_err(|error| error.hint(elsewhere))?;
    if BASE64_STANDARD.encode(Sha512::digest(
        fs::read(&archive).while_trying("read", &archive)?,
    )) != SHA512
    {
        return Err(Error::environment(
            FailureCode::DownloadFailed,
            format!("{url} is not the file that retap pins"),
        )
        .hint(elsewhere));
    }
    let mut tar = std::process::Command::new("tar");
    tar.arg("-xzf")
        .arg(&archive)
        .arg("-C")
        .arg(folder)
        .arg("package/apks");
    process::complete(context, FailureCode::DownloadFailed, tar).await?;
    Ok(folder.join("package/apks"))
}
