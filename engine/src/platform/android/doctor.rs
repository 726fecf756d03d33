//! The Android checks of `doctor`, under TapHound's names. They can install the UiAutomator2 server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use retap_store::{Error, FailureCode, IoContext, Platform, Result};
use sha2::{Digest, Sha512};

use super::adb::{Device, Server};
use super::screen::{Reader, U2_HINT, uiautomator2};
use super::system::SystemState;
use super::{Backend, Config, Host, Idle, Ui};
use crate::driver::Cover;
use crate::platform::check::{Check, DoctorRequest};
use crate::support::{Context, process};

/// The npm package in which Appium publishes both APKs of the server.
const PACKAGE: &str = "appium-uiautomator2-server";
const VERSION: &str = "10.6.6";
const SHA512: &str =
    "Ae7mB19OcLkEBi/U/r9eKnCmCJHV5iNf2/HYYHstuP7iWGCTXj1WXfIC++7fBfGWdSZVDoWc6nJO8miZInE1Wg==";
/// The checks that cannot run without a device.
const CHECKS_ON_DEVICE: [&str; 5] = ["unlocked", "reader", "appium", "app", "permissions"];
const DOWNLOAD_HINT: &str = "set npm_config_registry to a mirror, or RETAP_UIAUTOMATOR2_APKS to a folder that holds both APKs";

/// Returns the checks, and the serial of the device that they ran on.
pub(crate) async fn checks(
    context: &Context,
    request: &DoctorRequest,
) -> (Vec<Check>, Option<String>) {
    let config = match &request.config {
        Some(path) => Config::read(&context.project().dir.join(path)).map(Some),
        None => Config::of(context.project()),
    };
    let backend = match &config {
        Ok(Some(Config { ui: Some(ui), .. })) => ui.backend,
        _ => Backend::default(),
    };
    let server = Server::reach_for(&context.project().dir).await;
    let adb_version = server.clone().map(|server| server.version);
    let mut cli_check = Check::of("android", find_android_cli());
    cli_check.required = backend == Backend::AndroidCli;
    let mut checks = vec![Check::of("adb", adb_version), cli_check];

    let Ok(server) = server else {
        checks.extend(CHECKS_ON_DEVICE.map(Check::not_run));
        checks.push(Check::not_run("device"));
        return (checks, None);
    };
    let device = match server.device(request.device.as_deref()).await {
        Ok(device) => device,
        Err(error) => {
            checks.extend(CHECKS_ON_DEVICE.map(Check::not_run));
            checks.push(Check::of("device", Err(error)));
            return (checks, None);
        }
    };

    checks.push(Check::of("unlocked", require_unlocked(&device).await).optional());
    // This puts a file on the device, so a phone that merely happens to be attached is left alone.
    let is_asked_for = request.install || request.platforms.contains(&Platform::Android);
    let mut reader_check = if is_asked_for || backend == Backend::U2 {
        Check::of("reader", try_default_reader(context, &device).await)
    } else {
        Check::not_run("reader")
    };
    reader_check.required = backend == Backend::U2;
    checks.push(reader_check);
    let uiautomator2 = find_uiautomator2(context, &device, request.install).await;
    let mut appium_check = Check::of("appium", uiautomator2);
    appium_check.required = request.install || backend == Backend::AppiumUiautomator2;
    checks.push(appium_check);
    checks.push(check_app(config, &device).await);
    checks.push(Check::of("permissions", try_screenshot(&device).await));
    checks.push(Check::of("device", Ok(device.serial.clone())));
    (checks, Some(device.serial))
}

async fn require_unlocked(device: &Device) -> Result<String> {
    if SystemState::read(device).await?.is_locked {
        return Err(Cover::LockScreen.stays());
    }
    Ok(String::new())
}

/// Starts and stops u2.jar, which downloads it if need be.
async fn try_default_reader(context: &Context, device: &Device) -> Result<String> {
    let host = Host::open(context, Some(&device.serial)).await?;
    let ui = Ui {
        backend: Backend::U2,
        ..Ui::default()
    };
    let opened = Reader::open(&host, "android", ui, Idle::default()).await;
    let hint = format!("runs use a slower reader; {U2_HINT}");
    opened.map_err(|error| error.hint(hint))?.close().await;
    Ok("u2.jar".into())
}

fn find_android_cli() -> Result<String> {
    if which::which("android").is_ok() {
        return Ok(String::new());
    }
    Err(Error::environment(
        FailureCode::EnvironmentMissingTool,
        "Google's `android` CLI is not on PATH",
    )
    .hint("only the android-cli backend and fallback labels need it"))
}

/// Checks that the app which the config names is installed.
async fn check_app(config: Result<Option<Config>>, device: &Device) -> Check {
    let app = match config {
        Ok(config) => config.and_then(|config| config.app().ok()),
        Err(error) => return Check::of("app", Err(error)),
    };
    let Some(app) = app else {
        return Check::not_run("app");
    };
    let installed = app.require_on(device).await;
    Check::of("app", installed.map(|()| String::new()))
}

async fn try_screenshot(device: &Device) -> Result<String> {
    if device.screenshot().await?.is_some() {
        return Ok(String::new());
    }
    Err(Error::environment(
        FailureCode::DeviceUnavailable,
        "the device gives no screenshot",
    )
    .hint("unlock it, and leave any screen that forbids screenshots"))
}

async fn find_uiautomator2(context: &Context, device: &Device, install: bool) -> Result<String> {
    if install {
        install_uiautomator2(context, device).await?;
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
    .hint("only the appium-uiautomator2 backend needs it; `retap doctor android --install` installs it"))
}

async fn install_uiautomator2(context: &Context, device: &Device) -> Result<()> {
    let scratch = context.catalogue.scratch()?;
    let folder = match env::var_os("RETAP_UIAUTOMATOR2_APKS") {
        Some(folder) => PathBuf::from(folder),
        None => download(context, scratch.path()).await?,
    };
    let entries = fs::read_dir(&folder).while_trying("read the folder", &folder)?;
    for entry in entries.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "apk") {
            context.progress(format!("installing {}", path.display()));
            device.install(&path).await?;
        }
    }
    Ok(())
}

/// Downloads and unpacks the server's npm package, and returns the folder that holds the APKs.
async fn download(context: &Context, folder: &Path) -> Result<PathBuf> {
    let registry = env::var("npm_config_registry").unwrap_or("https://registry.npmjs.org".into());
    let registry = registry.trim_end_matches('/');
    let url = format!("{registry}/{PACKAGE}/-/{PACKAGE}-{VERSION}.tgz");
    context.progress(format!("downloading {PACKAGE} {VERSION}"));
    let archive = folder.join("server.tgz");
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location"]);
    curl.arg("--output").arg(&archive).arg(&url);
    process::complete(context, FailureCode::DownloadFailed, curl)
        .await
        .map_err(|error| error.hint(DOWNLOAD_HINT))?;

    let bytes = fs::read(&archive).while_trying("read", &archive)?;
    if BASE64_STANDARD.encode(Sha512::digest(bytes)) != SHA512 {
        let message = format!("{url} is not the file that retap pins");
        return Err(Error::environment(FailureCode::DownloadFailed, message).hint(DOWNLOAD_HINT));
    }

    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(&archive);
    tar.arg("-C").arg(folder).arg("package/apks");
    process::complete(context, FailureCode::DownloadFailed, tar).await?;
    Ok(folder.join("package/apks"))
}
