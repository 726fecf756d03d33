//! The key under which a target's baseline is filed.

use std::iter;
use std::path::PathBuf;

use retap_engine::target::{Target, apps};
use retap_store::{Platform, Project};
use sha2::{Digest, Sha256};
use url::{Host, Url};

use super::AppUnderTest;

/// The key of a web app on this machine, whose port does not identify the app.
pub(super) const DEFAULT_KEY: &str = "default";

pub(super) struct TargetKey {
    pub name: String,
    /// Other keys that an existing baseline of this target may have, such as Tapp's.
    pub aliases: Vec<String>,
}

impl TargetKey {
    pub fn of(project: &Project, subject: &AppUnderTest, target: &Target) -> Self {
        let platform = target.platform();
        let mut apps = apps::detect(project).unwrap_or_default();
        apps.retain(|app| app.platform == platform);
        let chosen = subject.launch.selection.target.as_deref().and_then(|name| {
            let name = name.trim_start_matches("./").trim_end_matches('/');
            apps.iter()
                .find(|app| app.id == name || app.name == name || app.source_path == name)
        });
        let implied = match chosen {
            Some(app) if apps.len() > 1 && platform == Platform::Web => {
                tapp_key(platform, &app.source_path)
            }
            _ => implied_key(&target.to_string()),
        };

        let mut aliases = Vec::new();
        let is_custom = subject
            .target_key
            .as_ref()
            .is_some_and(|key| key != DEFAULT_KEY);
        if !is_custom {
            if let Some(app) = chosen {
                aliases.push(tapp_key(platform, &app.source_path));
            } else {
                aliases.extend(apps.iter().map(|app| tapp_key(platform, &app.source_path)));
                aliases.push(tapp_key(platform, "."));
            }
            aliases.push(implied.clone());
        }
        Self {
            name: subject.target_key.clone().unwrap_or(implied),
            aliases,
        }
    }

    /// Returns the name, followed by the aliases.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        iter::once(&self.name).chain(&self.aliases)
    }
}

/// Returns the key that Tapp gives to the app in a folder.
fn tapp_key(platform: Platform, source_path: &str) -> String {
    let digest = Sha256::digest(format!("{platform}|{source_path}"));
    let hex = format!("{digest:x}");
    format!("target_{}", &hex[..16])
}

/// Returns a remote app's host, a native app's id, or the default key for a local web app.
pub(super) fn implied_key(target: &str) -> String {
    let url = Url::parse(target).ok();
    let Some(host) = url.as_ref().and_then(Url::host) else {
        return target.to_owned();
    };
    let is_local = match host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    if is_local {
        DEFAULT_KEY.into()
    } else {
        host.to_string()
    }
}

pub(super) fn baseline_path(project: &Project, platform: &str, key: &str) -> PathBuf {
    let folder = project
        .inputs()
        .join("baselines")
        .join(safe_file_name(platform));
    folder.join(format!("{}.json", safe_file_name(key)))
}

fn safe_file_name(text: &str) -> String {
    let is_unsafe = |character: char| !character.is_alphanumeric() && !"_-.".contains(character);
    text.replace(is_unsafe, "-").replace("..", "-")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_local_app_has_one_key_whatever_its_port_and_a_remote_one_its_host() {
        for local in [
            "http://127.0.0.1:8000/",
            "http://localhost:3000/a",
            "http://[::1]/",
            "http://shop.localhost/",
        ] {
            assert_eq!(implied_key(local), DEFAULT_KEY);
        }
        assert_eq!(
            implied_key("https://staging.example.com:8443/a"),
            "staging.example.com"
        );
        assert_eq!(implied_key("com.example.shop"), "com.example.shop");
    }

    #[test]
    fn a_key_cannot_lead_out_of_the_baselines_folder() {
        let project = Project {
            name: "shop".into(),
            dir: "/shop".into(),
        };
        assert_eq!(
            baseline_path(&project, "..", "../../x"),
            Path::new("/shop/.retap/baselines/-/----x.json")
        );
    }
}
