//! The events of an exploration: its settings, what it inspected, and what it skipped.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Rect, is_default};

/// The settings of an exploration. Its steps follow, up to [`Explored`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Exploring {
    /// How many actions it may take or, if it is read-only, how many pages it may open.
    pub budget: usize,
    pub seed: u64,
    pub read_only: bool,
    pub allow_destructive: bool,
    pub has_credentials: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub goal: Option<String>,
}

/// The end of an exploration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explored {
    #[serde(rename = "code")]
    pub reason: StopReason,
    /// How many controls or pages it knew of and had not tried.
    pub untried: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub coverage: Coverage,
}

/// The kinds of control that an exploration saw, and those of them that it tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Coverage {
    pub seen: Digests,
    pub tried: Digests,
    /// The seed that ordered its moves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

/// A set of short hashes. It is stored as one text, so that thousands take one line of a baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Digests(BTreeSet<String>);

impl Digests {
    pub fn insert(&mut self, digest: String) {
        self.0.insert(digest);
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn contains(&self, digest: &str) -> bool {
        self.0.contains(digest)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<String> for Digests {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(str::to_owned).collect())
    }
}

impl From<Digests> for String {
    fn from(digests: Digests) -> Self {
        Vec::from_iter(digests.0).join(" ")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StopReason {
    /// The budget of actions or pages was spent.
    Completed,
    NoUnexploredInScopeControls,
    TimeBudgetExhausted,
    LoginWallNoCredentials,
    AuthFailed,
    AppCrashed,
    GoalReached,
    Interrupted,
}

/// A control or a page that was left alone on purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Avoided {
    /// As in `button "Delete"`, or a URL.
    pub control: String,
    /// The name of the screen that showed it.
    pub screen: String,
    #[serde(rename = "code")]
    pub hazard: Hazard,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    Deletes,
    Pays,
    Messages,
    ChangesPassword,
    SignsOut,
    GrantsConsent,
    /// Signs up, recovers an account, or signs in through a third party.
    Account,
    LeavesApp,
    Robots,
}

/// What a platform can tell about a screen that its tree does not show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inspection {
    /// The index of the screen that was inspected.
    pub screen: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub flaws: Vec<Flaw>,
    /// How many buttons have no handler of their own, but may be served by one further up.
    #[serde(skip_serializing_if = "is_default")]
    pub delegated: usize,
    /// What the latest tap triggered, such as `clipboard`; absent if this document saw no tap.
    #[serde(skip_serializing_if = "is_default")]
    pub tap_effects: Option<Vec<String>>,
    /// What happened beside the latest tap for other reasons, such as a poll's `request`.
    #[serde(skip_serializing_if = "is_default")]
    pub side_effects: Vec<String>,
    /// The URLs to which only links that a script handles lead.
    #[serde(skip_serializing_if = "is_default")]
    pub scripted_links: Vec<String>,
    /// Where the page shows code that could be taken for garbled text.
    #[serde(skip_serializing_if = "is_default")]
    pub code_blocks: Vec<Rect>,
    /// The URLs that the latest input or the load requested, and whose answers have not begun.
    #[serde(skip_serializing_if = "is_default")]
    pub unanswered: Vec<String>,
}

/// A defect that an inspection found on a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flaw {
    #[serde(rename = "type")]
    pub kind: FlawKind,
    /// What is missing or at fault: an id, a URL, or the element's own name.
    pub subject: String,
    /// The name of the element that shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bounds: Option<Rect>,
    /// Why it may be no fault after all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlawKind {
    AnchorMissing,
    DanglingAriaControls,
    PlaceholderLink,
    UnwiredControl,
    BrokenImage,
    MixedContent,
    HorizontalOverflow,
    CoveredControl,
    /// A control out of view that may be covered. It is no finding, but a reason to scroll there and inspect again.
    SuspectedCover,
    CutOffControl,
    UnnamedControl,
}

/// The result of retap's own request for a link's URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LinkCheck {
    pub url: String,
    /// The index of the screen that showed the link.
    pub screen: usize,
    /// After redirects within the origin; absent if there was no answer.
    #[serde(rename = "httpStatus", default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}
