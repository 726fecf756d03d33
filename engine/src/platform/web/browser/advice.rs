//! Says which command installs a browser on this system.

use std::fs;
use std::path::Path;

use rustix::process::geteuid;

const PLAYWRIGHT: &str = "npx playwright install --with-deps chromium";

/// The hint for a machine that has no browser.
pub(super) fn install_hint(needs_window: bool) -> String {
    let command = if cfg!(target_os = "macos") {
        "brew install --cask google-chrome".to_owned()
    } else {
        let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let has_snaps = Path::new("/run/snapd.socket").exists();
        match package_command(&release, needs_window, has_snaps) {
            Some(command) if geteuid().is_root() => command.to_owned(),
            Some(command) => format!("sudo {command}"),
            None => PLAYWRIGHT.to_owned(),
        }
    };
    format!("run `{command}`, or set RETAP_BROWSER")
}

/// The command of the system that an `os-release` file describes, if that system packages Chromium.
fn package_command(release: &str, needs_window: bool, has_snaps: bool) -> Option<&'static str> {
    // The system's own id comes first, and then those of the systems that it derives from.
    let mut ids = Vec::new();
    for key in ["ID=", "ID_LIKE="] {
        let values = release.lines().filter_map(|line| line.strip_prefix(key));
        ids.extend(values.flat_map(|value| value.trim_matches(['"', '\'']).split(' ')));
    }
    for id in ids {
        let command = match id {
            "ubuntu" if has_snaps => "snap install chromium",
            // Ubuntu's package only installs the snap, and Red Hat's systems have no package.
            "ubuntu" | "rhel" | "amzn" => return None,
            "debian" if !needs_window => "apt-get install chromium-headless-shell",
            "debian" | "linuxmint" => "apt-get install chromium",
            "fedora" => "dnf install chromium",
            "arch" => "pacman -S chromium",
            "alpine" => "apk add chromium",
            "opensuse" => "zypper install chromium",
            _ => continue,
        };
        return Some(command);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ubuntu_is_not_given_a_package_that_only_debian_has() {
        let ubuntu = "ID_LIKE=debian\nID=ubuntu\n";
        let snap = Some("snap install chromium");
        assert_eq!(package_command(ubuntu, false, true), snap);
        assert_eq!(package_command(ubuntu, false, false), None);
        let derived = "ID=pop\nID_LIKE=\"ubuntu debian\"\n";
        assert_eq!(package_command(derived, false, false), None);
        let debian = package_command("ID=debian", true, false);
        assert_eq!(debian, Some("apt-get install chromium"));
    }
}
