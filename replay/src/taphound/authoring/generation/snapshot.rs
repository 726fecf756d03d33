//! TapHound's snapshot of a screen, and the hash that binds a proposal to it.

use jiff::Timestamp;
use retap_engine::platform::android::WindowState;
use retap_engine::platform::android::strict::{QualifiedName, Version};
use retap_store::{Tree, UiBackend};
use serde::{Deserialize, Serialize};

use super::state::State;
use super::{Binding, bundle};
use crate::taphound::authoring::Digest;
use crate::taphound::journey::layout::{LayoutElement, layout_of};

/// What the log keeps about a snapshot, besides its tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Capture {
    /// The `seq` of the event that names the tree.
    pub observation: u64,
    pub captured_at: Timestamp,
    pub duration_ms: u64,
    pub survey: WindowState,
}

/// A screen in the form that an agent proposes a step from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Snapshot {
    version: Version<2>,
    generation_id: String,
    base_revision: u64,
    device_serial: String,
    expected_package_name: QualifiedName,
    pub foreground_package_name: String,
    pub activity: String,
    pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    captured_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot_path: Option<String>,
    pub layout: Vec<LayoutElement>,
    window_hierarchy: WindowHierarchy,
    ui_backend: Option<UiBackend>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ui_observation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ui_capture_duration_ms: Option<u64>,
    viewport: Viewport,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WindowHierarchy {
    /// `complete`, `incomplete` or `unknown`.
    status: String,
    diagnostics: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Viewport {
    width: u32,
    height: u32,
    rotation: u16,
    coordinate_space: String,
}

impl Snapshot {
    pub(super) fn of(state: &State, base_revision: u64, capture: &Capture, tree: &Tree) -> Self {
        let (package, activity) = tree.activity().unwrap_or_default();
        let WindowState {
            pid,
            quarter_turns,
            unread_popups,
        } = &capture.survey;
        let status = match unread_popups {
            None => "unknown",
            Some(popups) if popups.is_empty() => "complete",
            Some(_) => "incomplete",
        };
        let diagnostics = unread_popups
            .iter()
            .flatten()
            .map(|title| format!("{title} is showing but is not in the layout"));
        Self {
            version: Version,
            generation_id: state.id.clone(),
            base_revision,
            device_serial: state.setup.target.device_serial.clone(),
            expected_package_name: state.setup.target.package_name.clone(),
            foreground_package_name: package.to_owned(),
            activity: activity.to_owned(),
            pid: *pid,
            captured_at: Some(capture.captured_at),
            screenshot_path: None,
            layout: layout_of(tree),
            window_hierarchy: WindowHierarchy {
                status: status.into(),
                diagnostics: diagnostics.collect(),
            },
            ui_backend: state.setup.bindings.fixed.ui_backend.clone(),
            ui_observation_id: Some(format!("event-{}", capture.observation)),
            ui_capture_duration_ms: Some(capture.duration_ms),
            viewport: Viewport {
                width: tree.viewport.width,
                height: tree.viewport.height,
                rotation: u16::from(*quarter_turns) * 90,
                coordinate_space: "physicalDisplayPixels".into(),
            },
        }
    }

    /// Hashes the snapshot without the fields that differ between two captures of the same screen.
    pub(super) fn hash(&self) -> Digest {
        let stable = Self {
            captured_at: None,
            screenshot_path: None,
            ui_observation_id: None,
            ui_capture_duration_ms: None,
            ..self.clone()
        };
        Digest::of_value(&stable)
    }

    pub(super) fn binding(&self) -> Binding {
        Binding {
            generation_id: self.generation_id.clone(),
            base_revision: self.base_revision,
            snapshot_hash: self.hash(),
        }
    }
}

impl Binding {
    /// Returns the `snapshotRef`: the path of the snapshot's file, relative to the project's folder.
    pub(super) fn reference(&self) -> String {
        format!(
            "{}/evidence/snapshots/{:06}.json",
            bundle::work_folder(&self.generation_id),
            self.base_revision
        )
    }
}
