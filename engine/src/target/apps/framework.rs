//! Recognises the native apps that are one half of a Flutter, React Native or Expo project.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::relative;
use super::serve::Package;

/// The cross-platform project that a native app belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Framework {
    pub name: FrameworkName,
    /// The folder of `pubspec.yaml` or `package.json`, relative to the project.
    pub root: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FrameworkName {
    Flutter,
    ReactNative,
    Expo,
}

impl Framework {
    /// The framework of a native project's folder, such as `mobile/android` or `mobile/ios`.
    pub(super) fn around(project: &Path, native_folder: &Path) -> Option<Self> {
        let root = native_folder.parent()?;
        let has_usual_name = ["android", "ios", "macos"]
            .iter()
            .any(|name| native_folder.ends_with(name));
        if !has_usual_name || !root.starts_with(project) {
            return None;
        }
        Some(Self {
            name: FrameworkName::of(root)?,
            root: relative(project, root),
        })
    }

    /// The framework's folder, without a trailing `.`.
    pub(super) fn root_in(&self, project: &Path) -> PathBuf {
        project.join(&self.root).components().collect()
    }

    /// Whether a debug build loads its JavaScript from Metro.
    pub(super) fn uses_metro(&self) -> bool {
        self.name != FrameworkName::Flutter
    }
}

impl FrameworkName {
    pub(super) fn of(folder: &Path) -> Option<Self> {
        if folder.join("pubspec.yaml").is_file() {
            return Some(Self::Flutter);
        }
        let package = Package::read(folder).ok()?;
        if !package.depends_on("react-native") {
            return None;
        }
        if package.depends_on("expo") {
            return Some(Self::Expo);
        }
        Some(Self::ReactNative)
    }
}

/// What to do about a framework's project in which no native app was found.
pub(super) fn missing_folders_hint(project: &Path) -> Option<&'static str> {
    match FrameworkName::of(project)? {
        FrameworkName::Expo => {
            Some("run `npx expo prebuild`, which writes the android and ios folders")
        }
        FrameworkName::Flutter => {
            Some("run `flutter create --platforms android,ios .`, which writes their folders")
        }
        FrameworkName::ReactNative => None,
    }
}
