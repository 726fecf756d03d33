//! The result of an exploration: a projection of its log.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use retap_store::text::counted;
use retap_store::{
    Action, Authority, Avoided, Exploring, Failure, FailureCode, Finding, Hazard, Platform,
    Provenance,
};
use retap_store::{Result, Run, StepStatus, StopReason, Tree};
use schemars::JsonSchema;
use serde::Serialize;

use super::scope::Scope;
use crate::checks::{self, Counts};
use crate::explore::baseline::Regression;
use crate::screen::state::{self, Atlas};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exploration {
    pub run_id: String,
    pub provenance: Provenance,
    pub platform: Platform,
    pub target: String,
    pub read_only: bool,
    pub headline: String,
    /// Too little was seen for an absence of findings to mean anything.
    pub inconclusive: bool,
    /// Why it is inconclusive, and what to do about it.
    pub cause: Option<String>,
    pub remedy: Option<String>,
    pub stop_reason: StopReason,
    /// How many states were seen: pages of one template count once.
    pub screens_explored: usize,
    pub actions_performed: usize,
    pub duration_ms: u64,
    /// The names of the screens, each once.
    pub screens: Vec<String>,
    /// The most elements seen on a screen of each name.
    pub screen_element_counts: BTreeMap<String, usize>,
    /// The URLs that a read-only pass opened.
    pub pages: Vec<String>,
    pub links_checked: usize,
    pub finding_counts: Counts,
    pub deterministic_finding_counts: Counts,
    pub findings: Vec<Finding>,
    /// By finding id, a screenshot on which the element is marked.
    pub screenshots: BTreeMap<String, PathBuf>,
    /// Present if a baseline was given.
    pub regression: Option<Regression>,
    /// What was left alone on purpose.
    pub skipped: Vec<Avoided>,
    /// The requests that were kept from the server. `notChecked` says how to allow them.
    pub held_back: Vec<retap_store::HeldBack>,
    pub input_fields_encountered: Vec<ScreenFields>,
    pub login_encountered: bool,
    pub credentials_provided: bool,
    pub credentials_used: bool,
    pub checked_for: Vec<String>,
    pub not_checked: Vec<String>,
    /// The map of this run merged with those of the project's earlier ones.
    pub ui_map: Option<PathBuf>,
    /// Present if the run has no video.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub video_notice: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ScreenFields {
    pub screen: String,
    pub fields: Vec<InputField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct InputField {
    pub label: String,
    pub secure: bool,
}

/// Whether a step counts against the budget. Waiting, looking and bringing into view are free.
pub(super) fn is_action(action: &Action) -> bool {
    !action.is_assertion()
        && !matches!(
            action,
            Action::Settle | Action::Screenshot { .. } | Action::Reveal { .. }
        )
}

impl Exploration {
    /// `screenshots`, `regression` and `ui_map` need more than the log, and are left empty.
    pub fn of(run: &Run) -> Result<Self> {
        let scope = Scope::of(run);
        let (mut atlas, mut seen) = (Atlas::default(), Seen::default());
        state::survey(run, &mut atlas, |_, arrival| {
            seen.note(&arrival.screen.name, arrival.tree)
        })?;
        let timeline = run.timeline();
        let acting = timeline
            .steps
            .iter()
            .filter(|span| span.index > 0 && is_action(&span.step.action));
        let actions_performed = if scope.terms.read_only {
            0
        } else {
            acting.count()
        };
        let logins = || {
            timeline
                .steps
                .iter()
                .filter(|span| matches!(span.step.action, Action::Login { .. }))
        };
        let opened = timeline
            .steps
            .iter()
            .filter(|span| scope.terms.read_only && is_action(&span.step.action));
        let findings = checks::findings(run)?;
        let mut exploration = Self {
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
            platform: run.provenance().platform,
            target: run.provenance().target.clone(),
            read_only: scope.terms.read_only,
            headline: String::new(),
            inconclusive: false,
            cause: None,
            remedy: None,
            stop_reason: scope.stop_reason,
            screens_explored: atlas.states.len(),
            actions_performed,
            duration_ms: run.manifest().duration_ms,
            screens: seen.names,
            screen_element_counts: seen.element_counts,
            pages: opened
                .filter_map(|span| Some(timeline.screen_after(span)?.location.clone()))
                .collect(),
            links_checked: scope.links_checked,
            finding_counts: Counts::of(&findings),
            deterministic_finding_counts: Counts::deterministic(&findings),
            findings,
            screenshots: BTreeMap::new(),
            regression: None,
            skipped: scope.avoided.clone(),
            held_back: super::writes::held_back(run),
            login_encountered: seen.has_password_field,
            input_fields_encountered: seen.fields,
            credentials_provided: scope.terms.has_credentials,
            credentials_used: logins().any(|span| {
                span.result
                    .is_some_and(|it| it.status == StepStatus::Passed)
            }),
            checked_for: scope.checked_for(),
            not_checked: Vec::new(),
            ui_map: None,
            video_notice: crate::target::doctor::video_notice(run),
        };
        exploration.not_checked = scope.not_checked(&exploration);
        let first = timeline
            .steps
            .first()
            .and_then(|span| span.result?.failure.as_ref());
        (exploration.cause, exploration.remedy) = exploration
            .doubt(&scope.terms, first, seen.has_content)
            .unzip();
        exploration.inconclusive = exploration.cause.is_some();
        exploration.headline = exploration.summarise();
        Ok(exploration)
    }

    /// The cause and the remedy, if the run says too little.
    fn doubt(
        &self,
        terms: &Exploring,
        launch: Option<&Failure>,
        has_content: bool,
    ) -> Option<(String, String)> {
        let is_refused = self
            .skipped
            .iter()
            .any(|avoided| avoided.hazard == Hazard::Robots);
        let is_start_broken = self.findings.iter().any(|finding| {
            let is_about_page = finding.detail.contains("(document)") && finding.step == Some(0);
            is_about_page && self.screens_explored < 2
        });
        let (least_screens, least_actions) = if self.platform == Platform::Web {
            (1, 1)
        } else {
            (2, 3)
        };
        let is_too_little = self.actions_performed < terms.budget.min(least_actions)
            || self.screens_explored < (terms.budget + 1).min(least_screens);
        let (cause, remedy) = match self.stop_reason {
            StopReason::LoginWallNoCredentials => (
                "the app is behind a login wall",
                "pass --email and --password, or --actor, to sign in",
            ),
            StopReason::AuthFailed => (
                "signing in failed",
                "check the credentials given by --email and --password",
            ),
            StopReason::AppCrashed => (
                "the app crashed on launch",
                "fix the crash, then explore again",
            ),
            StopReason::Interrupted => ("the exploration did not run to its end", "explore again"),
            _ if self.read_only && self.pages.is_empty() && is_refused => (
                "robots.txt forbids every page asked for",
                "allow the user agent `retap` in robots.txt",
            ),
            _ if launch.is_some_and(|failure| failure.code == FailureCode::OutOfTime) => (
                "the time ran out while the app was starting",
                "raise --timeout, or look for what keeps the app busy",
            ),
            _ if is_start_broken || launch.is_some() => (
                "the start page did not load",
                "check the URL and the server's log, then explore again",
            ),
            _ if !has_content => (
                "the app showed nothing",
                "check that it renders in a browser or on the device",
            ),
            StopReason::TimeBudgetExhausted if is_too_little => {
                ("the time ran out before enough was seen", "raise --timeout")
            }
            _ if is_too_little && !self.read_only => (
                "too little was seen: there was hardly a control that could be tried",
                "start from a screen with more on it, or pass --allow-destructive if its controls were skipped",
            ),
            _ => return None,
        };
        Some((cause.into(), remedy.into()))
    }

    fn summarise(&self) -> String {
        let advisory = self
            .findings
            .iter()
            .filter(|finding| finding.authority != Authority::Deterministic)
            .count();
        let found = match (self.findings.len(), advisory) {
            (0, _) => "No findings".to_owned(),
            (all, 0) => counted(all, "finding"),
            (all, advisory) => format!("{} ({advisory} advisory)", counted(all, "finding")),
        };
        let extent = match self.read_only {
            true => format!(
                "on {} and {}",
                counted(self.pages.len(), "page"),
                counted(self.links_checked, "link")
            ),
            false => {
                format!(
                    "in {} after {}",
                    counted(self.screens_explored, "state"),
                    counted(self.actions_performed, "action")
                )
            }
        };
        match &self.cause {
            Some(cause) => format!("Inconclusive: {cause}. {found} {extent}."),
            None => format!("{found} {extent}."),
        }
    }
}

#[derive(Default)]
struct Seen {
    names: Vec<String>,
    element_counts: BTreeMap<String, usize>,
    fields: Vec<ScreenFields>,
    forms: HashSet<BTreeSet<String>>,
    has_password_field: bool,
    has_content: bool,
}

impl Seen {
    fn note(&mut self, name: &str, tree: &Tree) {
        if !self.element_counts.contains_key(name) {
            self.names.push(name.to_owned());
        }
        let count = self.element_counts.entry(name.to_owned()).or_default();
        *count = tree.elements.len().max(*count);
        self.has_content |= !checks::screens::is_blank(tree);
        let mut fields: Vec<InputField> = Vec::new();
        for element in tree.elements.iter().filter(|element| element.editable) {
            let declared = element.field.as_ref().map_or("", |field| &field.name);
            let label = [&element.label, element.placeholder(), declared, &element.id]
                .into_iter()
                .find(|it| !it.is_empty());
            fields.push(InputField {
                label: label.unwrap_or("").to_owned(),
                secure: element.secure,
            });
            self.has_password_field |= element.secure;
        }
        fields.dedup();
        // A search box on every page is listed once; each form that asks for a password is listed.
        let owner = fields
            .iter()
            .any(|field| field.secure)
            .then(|| name.to_owned());
        if !fields.is_empty()
            && self.forms.insert(
                fields
                    .iter()
                    .map(|it| it.label.clone())
                    .chain(owner)
                    .collect(),
            )
        {
            self.fields.push(ScreenFields {
                screen: name.to_owned(),
                fields,
            });
        }
    }
}
