//! A proposed step: how it is read, and what it must satisfy on its screen.

use std::path::Path;

use retap_engine::platform::android::WindowState;
use retap_engine::platform::android::strict::{self, QualifiedName, Version};
use retap_engine::screen::locate::layout;
use retap_store::{
    Capability, Error, Evidence, FailureCode, LayoutLocator, LayoutTarget, Result, Tree, files,
};
use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;
use crate::taphound::authoring::{Digest, malformed};
use crate::taphound::journey::{Bridge, Expect, JourneyAction};

const MAX_INPUT_BYTES: u64 = 32 << 20;

/// A step that an agent or a person wants to add.
///
/// Every key that is not named here goes to the action, which rejects the keys that it does not know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Proposal {
    #[serde(flatten)]
    pub action: JourneyAction,
    pub activity: Beginning,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    pub binding: Binding,
}

/// The activity on which a proposed step begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Beginning {
    pub before: QualifiedName,
}

/// Identifies the snapshot that a proposal was made for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Binding {
    pub generation_id: String,
    pub base_revision: u64,
    pub snapshot_hash: Digest,
}

/// The input file of `generation step`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Envelope {
    #[serde(rename = "version")]
    _version: Version<1>,
    proposal: Proposal,
    snapshot: Option<Snapshot>,
    snapshot_ref: Option<String>,
}

/// Creates the error for a proposal whose snapshot is no longer the current one.
pub(super) fn stale(message: impl Into<String>) -> Error {
    Error::check_failed(FailureCode::SnapshotStale, message)
        .hint("run `retap generation observe`, and propose the step from what it shows")
}

impl Proposal {
    /// Reads the input of `step`, whose snapshot must be the one that the proposal is bound to.
    pub fn read(path: &Path) -> Result<Self> {
        let invalid = |cause: String| malformed(FailureCode::ContextInvalid, path.display(), cause);
        let text = files::read_text(path, MAX_INPUT_BYTES).map_err(|error| Error {
            code: FailureCode::ContextInvalid,
            ..error
        })?;
        let envelope: Envelope = strict::parse(&text).map_err(invalid)?;
        let proposal = envelope.proposal;
        proposal
            .check()
            .map_err(|cause| invalid(format!("proposal: {cause}")))?;
        let is_bound = match (envelope.snapshot, envelope.snapshot_ref) {
            (Some(snapshot), None) => snapshot.binding() == proposal.binding,
            (None, Some(reference)) => reference == proposal.binding.reference(),
            _ => {
                let cause = "it needs either `snapshot` or `snapshotRef`";
                return Err(invalid(cause.into()));
            }
        };
        if !is_bound {
            return Err(stale(
                "the snapshot is not the one that the proposal is bound to",
            ));
        }
        Ok(proposal)
    }

    /// Checks the rules that do not depend on the screen.
    pub fn check(&self) -> Result<(), String> {
        if self.action.fallback_label().is_some() {
            return Err("it cannot have a fallback".into());
        }
        match &self.action {
            JourneyAction::Bridge(bridge) => check_proposed_bridge(bridge)?,
            action => action.check()?,
        }
        if let Some(expect) = &self.expect {
            expect.check()?;
        }
        Ok(())
    }

    /// Checks the step against its screen, and returns the elements that it would touch.
    ///
    /// The first element is the one that the step names, and the last is the one that takes the action.
    pub fn check_on_screen(
        &self,
        app: &str,
        tree: &Tree,
        survey: &WindowState,
    ) -> Result<Vec<usize>> {
        let activity = activity_of(app, tree)?;
        if activity != self.activity.before {
            return Err(stale(format!(
                "the step begins on {}, but {activity} is in front",
                self.activity.before
            )));
        }
        let (locator, capability) = match &self.action {
            JourneyAction::Back {} | JourneyAction::Wait {} => return Ok(Vec::new()),
            JourneyAction::InputText { .. } => return Ok(vec![focused_field(tree)?]),
            JourneyAction::Click { locator, .. } => (locator, Some(Capability::Clickable)),
            JourneyAction::Bridge(bridge) => (&bridge.trigger_locator, Some(Capability::Clickable)),
            JourneyAction::LongClick { locator, .. } => (locator, Some(Capability::LongClickable)),
            JourneyAction::Swipe { locator, .. } => (locator, None),
            JourneyAction::ScrollTo { container, .. } => (container, Some(Capability::Scrollable)),
        };
        if let Some(popup) = survey.unread_popups.iter().flatten().next() {
            let message = format!("{popup} may cover the target, and the layout lacks it");
            return Err(
                Error::check_failed(FailureCode::WindowHierarchyIncomplete, message)
                    .hint("dismiss it with a `back` step, or wait for it to go"),
            );
        }

        let named = resolve(locator, None, tree)?;
        let receiver = resolve(locator, capability, tree)?;
        let element = &tree.elements[receiver];
        if !element.enabled {
            return Err(unsupported(&format!("{} is disabled", element.summary())));
        }
        if element.bounds.visible_in(tree.viewport).is_none() {
            let message = format!("{} is outside the screen", element.summary());
            return Err(unsupported(&message));
        }
        Ok(vec![named, receiver])
    }

    /// Returns the action, with evidence added to its target if that is chosen by index.
    ///
    /// The list of a `scrollTo` gets none, because scrolling changes it.
    pub fn action_with_evidence(&self, tree: &Tree) -> Result<JourneyAction> {
        let mut action = self.action.clone();
        let locator = match &mut action {
            JourneyAction::Click { locator, .. }
            | JourneyAction::LongClick { locator, .. }
            | JourneyAction::Swipe { locator, .. } => locator,
            JourneyAction::Bridge(bridge) => &mut bridge.trigger_locator,
            _ => return Ok(action),
        };
        if locator.index.is_some() {
            let element = resolve(locator, None, tree)?;
            locator.evidence = Some(Evidence {
                version: 1,
                semantic_sha256: layout::evidence_of(tree, element),
            });
        }
        Ok(action)
    }
}

fn check_proposed_bridge(bridge: &Bridge) -> Result<(), String> {
    if bridge.escaped_package_name.is_some() || bridge.external_steps.is_some() {
        return Err(
            "`escapedPackageName` and `externalSteps` are filled in by retap; name a `flow`".into(),
        );
    }
    // In a Journey, `flow` needs `escapedPackageName`, which a proposal cannot have yet.
    let without_flow = Bridge {
        flow: None,
        ..bridge.clone()
    };
    JourneyAction::Bridge(without_flow).check()
}

/// Returns the activity in front. It fails unless that belongs to `app`.
pub(super) fn activity_of(app: &str, tree: &Tree) -> Result<QualifiedName> {
    if let Some((package, activity)) = tree.activity()
        && package == app
        && let Ok(activity) = activity.parse()
    {
        return Ok(activity);
    }
    let in_front = if tree.location.is_empty() {
        "no activity"
    } else {
        &tree.location
    };
    let message = format!("{in_front} is in front, not {app}");
    Err(Error::check_failed(FailureCode::PackageEscape, message)
        .hint("bring the app back and observe again; a step that leaves the app must be a bridge"))
}

/// Returns the enabled element that has the focus. It fails unless there is exactly one.
pub(super) fn focused_field(tree: &Tree) -> Result<usize> {
    let focused: Vec<_> = (0..tree.elements.len())
        .filter(|&index| tree.elements[index].focused && tree.elements[index].enabled)
        .collect();
    match focused[..] {
        [only] => Ok(only),
        _ => Err(
            unsupported("text needs exactly one enabled element with the focus")
                .hint("click the field first"),
        ),
    }
}

fn resolve(locator: &LayoutLocator, capability: Option<Capability>, tree: &Tree) -> Result<usize> {
    let target = LayoutTarget {
        layout: locator.clone(),
        capability,
        fallback: None,
    };
    match layout::resolve(&target, tree) {
        Ok(matched) => Ok(matched.element),
        Err(failure) => Err(unsupported(&failure.message)),
    }
}

fn unsupported(message: &str) -> Error {
    Error::check_failed(FailureCode::ActionUnsupported, message)
        .hint("choose a target from the snapshot's layout; its binding still holds")
}
