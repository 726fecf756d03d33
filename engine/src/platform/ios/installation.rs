//! Downloads and builds WebDriverAgent once, and keeps it in retap's home.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use retap_store::{Error, FailureCode, IoContext, Result, files};
use sha2::{Digest, Sha256};

use crate::support::Context;
use crate::support::process::complete;

pub(super) const VERSION: &str = "16.12.7";
const ARCHIVE_SHA256: &str = "595ad35b5da42799f0ccf8cc62240c1015cb8bb8074b90a23eefda58c627967e";

pub(super) struct Installation {
    folder: PathBuf,
}

impl Installation {
    pub fn of(context: &Context) -> Self {
        Self {
            folder: context
                .catalogue
                .home()
                .join(format!("tools/webdriveragent-{VERSION}")),
        }
    }

    /// Returns the file that marks a finished build. It is written last.
    fn stamp(&self) -> PathBuf {
        self.folder.join("built")
    }

    /// Fails unless the agent has been built.
    pub fn require(&self) -> Result<()> {
        if self.stamp().is_file() {
            return Ok(());
        }
        let message = "WebDriverAgent has not been built";
        let hint = "run `retap doctor ios --install`, or name a running one with --wda-url";
        Err(Error::environment(FailureCode::WdaNotInstalled, message).hint(hint))
    }

    pub fn xcodebuild(&self, action: &str, destination: &str) -> Command {
        let mut command = Command::new("xcodebuild");
        command
            .arg(action)
            .arg("-project")
            .arg(self.folder.join("package/WebDriverAgent.xcodeproj"));
        command.args([
            "-scheme",
            "WebDriverAgentRunner",
            "-destination",
            destination,
        ]);
        command
            .arg("-derivedDataPath")
            .arg(self.folder.join("build"));
        command.args([
            "GCC_TREAT_WARNINGS_AS_ERRORS=0",
            "COMPILER_INDEX_STORE_ENABLE=NO",
        ]);
        command
    }

    /// Builds the agent, unless it is built already.
    pub async fn build(&self, context: &Context) -> Result<()> {
        if self.require().is_ok() {
            return Ok(());
        }
        fs::remove_dir_all(&self.folder).ok();
        files::create_private_folder(&self.folder)?;
        let archive = self.archive(context).await?;
        let mut unpack = Command::new("tar");
        unpack.arg("-xzf").arg(archive).arg("-C").arg(&self.folder);
        complete(context, FailureCode::WdaInstallFailed, unpack).await?;
        let build = self.xcodebuild("build-for-testing", "generic/platform=iOS Simulator");
        complete(context, FailureCode::WdaInstallFailed, build).await?;
        files::write_atomically(&self.stamp(), b"")
    }

    /// Returns the file that `RETAP_WDA_ARCHIVE` names, unchecked, or downloads the pinned package.
    async fn archive(&self, context: &Context) -> Result<PathBuf> {
        if let Some(own) = env::var_os("RETAP_WDA_ARCHIVE") {
            return Ok(own.into());
        }
        let mut download = Command::new("npm");
        download
            .args([
                "pack",
                "--ignore-scripts",
                &format!("appium-webdriveragent@{VERSION}"),
            ])
            .current_dir(&self.folder);
        complete(context, FailureCode::WdaInstallFailed, download).await?;
        let archive = self
            .folder
            .join(format!("appium-webdriveragent-{VERSION}.tgz"));
        check_digest(&archive)?;
        Ok(archive)
    }
}

fn check_digest(archive: &Path) -> Result<()> {
    let bytes = fs::read(archive).while_trying("read", archive)?;
    let digest = format!("{:x}", Sha256::digest(bytes));
    if digest == ARCHIVE_SHA256 {
        return Ok(());
    }
    Err(Error::environment(
        FailureCode::WdaInstallFailed,
        format!("WebDriverAgent's archive has the SHA-256 {digest}, not {ARCHIVE_SHA256}"),
    )
    .hint("check which registry npm uses; RETAP_WDA_ARCHIVE names an archive that you trust"))
}
