//! A proposed step, what it must satisfy on its screen, and the challenge for a risky one.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use retap_engine::platform::android::Survey;
use retap_engine::platform::android::strict::{self, QualifiedName, Version};
use retap_engine::screen::locate::layout;
use retap_store::{
    Capability, Error, Evidence, FailureCode, LayoutLocator, LayoutTarget, Result, Tree, files,
};
use serde::{Deserialize, Serialize};

use super::snapshot::Snapshot;
use super::state::{Origin, State};
use crate::taphound::authoring::{Digest, malformed};
use crate::taphound::journey::{Bridge, Expect, JourneyAction};

const MAX_INPUT_BYTES: u64 = 32 << 20;
const CHALLENGE_LIFE: SignedDuration = SignedDuration::from_mins(5);

/// Every key that is not named here goes to the deed, which refuses those it does not know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Proposal {
    #[serde(flatten)]
    pub deed: JourneyAction,
    pub activity: Beginning,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    pub binding: Binding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Beginning {
    pub before: QualifiedName,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Binding {
    pub generation_id: String,
    pub base_revision: u64,
    pub snapshot_hash: Digest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Envelope {
    #[serde(rename = "version")]
    _version: Version<1>,
    proposal: Proposal,
    snapshot: Option<Snapshot>,
    snapshot_ref: Option<String>,
}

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
        let Envelope {
            proposal,
            snapshot,
            snapshot_ref,
            ..
        } = strict::parse(&text).map_err(invalid)?;
        proposal
            .check()
            .map_err(|cause| invalid(format!("proposal: {cause}")))?;
        let is_bound = match (snapshot, snapshot_ref) {
            (Some(snapshot), None) => snapshot.binding() == proposal.binding,
            (None, Some(reference)) => reference == proposal.binding.reference(),
            _ => {
                return Err(invalid(
                    "it needs either `snapshot` or `snapshotRef`".into(),
                ));
            }
        };
        if is_bound {
            Ok(proposal)
        } else {
            Err(stale(
                "the snapshot is not the one that the proposal is bound to",
            ))
        }
    }

    pub fn check(&self) -> Result<(), String> {
        match &self.deed {
            deed if deed.fallback_label().is_some() => {
                return Err("it cannot have a fallback".into());
            }
            JourneyAction::Bridge(bridge)
                if bridge.escaped_package_name.is_some() || bridge.external_steps.is_some() =>
            {
                return Err("`escapedPackageName` and `externalSteps` are filled in by retap; name a `flow`".into());
            }
            JourneyAction::Bridge(bridge) => JourneyAction::Bridge(Bridge {
                flow: None,
                ..bridge.clone()
            })
            .check()?,
            deed => deed.check()?,
        }
        self.expect.iter().try_for_each(Expect::check)
    }

    /// Checks the step against its screen, and returns the elements that it would touch.
    pub fn fit(&self, app: &str, tree: &Tree, survey: &Survey) -> Result<Vec<usize>> {
        let activity = activity_of(app, tree)?;
        if activity != self.activity.before {
            return Err(stale(format!(
                "the step begins on {}, but {activity} is in front",
                self.activity.before
            )));
        }
        let (locator, capability) = match &self.deed {
            JourneyAction::Back {} | JourneyAction::Wait {} => return Ok(Vec::new()),
            JourneyAction::InputText { .. } => {
                let nowhere = || {
                    unsupported("text needs exactly one enabled element with the focus")
                        .hint("click the field first")
                };
                return sole_focus(tree)
                    .map(|field| vec![field])
                    .ok_or_else(nowhere);
            }
            JourneyAction::Click { locator, .. }
            | JourneyAction::Bridge(Bridge {
                trigger_locator: locator,
                ..
            }) => (locator, Some(Capability::Clickable)),
            JourneyAction::LongClick { locator, .. } => (locator, Some(Capability::LongClickable)),
            JourneyAction::Swipe { locator, .. } => (locator, None),
            JourneyAction::ScrollTo { container, .. } => (container, Some(Capability::Scrollable)),
        };
        if let Some(popup) = survey.unread_popups.iter().flatten().next() {
            return Err(Error::check_failed(
                FailureCode::WindowHierarchyIncomplete,
                format!("{popup} may cover the target, and the layout lacks it"),
            )
            .hint("dismiss it with a `back` step, or wait for it to go"));
        }
        let touched = vec![
            resolve(locator, None, tree)?,
            resolve(locator, capability, tree)?,
        ];
        match &tree.elements[touched[1]] {
            element if !element.enabled => {
                Err(unsupported(&format!("{} is disabled", element.summary())))
            }
            element if element.bounds.visible_in(tree.viewport).is_none() => Err(unsupported(
                &format!("{} is outside the screen", element.summary()),
            )),
            _ => Ok(touched),
        }
    }

    /// The deed with evidence for an indexed target. A list is left without, since scrolling changes it.
    pub fn pinned_deed(&self, tree: &Tree) -> Result<JourneyAction> {
        let mut deed = self.deed.clone();
        if let JourneyAction::Click { locator, .. }
        | JourneyAction::LongClick { locator, .. }
        | JourneyAction::Swipe { locator, .. }
        | JourneyAction::Bridge(Bridge {
            trigger_locator: locator,
            ..
        }) = &mut deed
            && locator.index.is_some()
        {
            let semantic_sha256 = layout::evidence_of(tree, resolve(locator, None, tree)?);
            locator.evidence = Some(Evidence {
                version: 1,
                semantic_sha256,
            });
        }
        Ok(deed)
    }
}

/// The app's activity, if the app is in front.
pub(super) fn activity_of(app: &str, tree: &Tree) -> Result<QualifiedName> {
    let own = tree.activity().filter(|(package, _)| *package == app);
    own.and_then(|(_, activity)| activity.parse().ok())
        .ok_or_else(|| {
            let in_front = if tree.location.is_empty() {
                "no activity"
            } else {
                &tree.location
            };
            Error::check_failed(
                FailureCode::PackageEscape,
                format!("{in_front} is in front, not {app}"),
            )
            .hint(
                "bring the app back and observe again; a step that leaves the app must be a bridge",
            )
        })
}

pub(super) fn sole_focus(tree: &Tree) -> Option<usize> {
    let mut focused = tree
        .elements
        .iter()
        .enumerate()
        .filter(|(_, element)| element.focused && element.enabled);
    focused
        .next()
        .filter(|_| focused.next().is_none())
        .map(|(index, _)| index)
}

fn resolve(locator: &LayoutLocator, capability: Option<Capability>, tree: &Tree) -> Result<usize> {
    let matched = layout::resolve(
        &LayoutTarget {
            layout: locator.clone(),
            capability,
            fallback: None,
        },
        tree,
    );
    matched
        .map(|matched| matched.element)
        .map_err(|failure| unsupported(&failure.message))
}

fn unsupported(message: &str) -> Error {
    Error::check_failed(FailureCode::ActionUnsupported, message)
        .hint("choose a target from the snapshot's layout; its binding still holds")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    pub challenge_id: String,
    pub step_index: usize,
    proposal_hash: Digest,
    snapshot_hash: Digest,
    evidence_hash: Digest,
    pub action_summary: String,
    pub expires_at: Timestamp,
    /// Always `pending`: approval and use are one event.
    status: String,
}

impl Challenge {
    pub(super) fn new(
        state: &State,
        proposal: &Proposal,
        origin: Origin,
        action_summary: String,
    ) -> Self {
        Self {
            challenge_id: state.fresh_id(),
            step_index: state.candidate_steps.len(),
            proposal_hash: Digest::of_value(proposal),
            snapshot_hash: proposal.binding.snapshot_hash.clone(),
            evidence_hash: Digest::of_value(&(proposal, origin)),
            action_summary,
            expires_at: Timestamp::now() + CHALLENGE_LIFE,
            status: "pending".into(),
        }
    }

    pub(super) fn has_expired(&self) -> bool {
        Timestamp::now() >= self.expires_at
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// By a person at the terminal.
    ApproveHere,
    /// By a caller that answers for a person.
    ApproveDelegated,
    Decline,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApprovalMode {
    LocalTty,
    Delegated,
}
