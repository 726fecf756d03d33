//! Derives the result of an exploration from its log.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use retap_store::text::counted;
use retap_store::{
    Action, Authority, Avoided, Coverage, Element, Exploring, Failure, FailureCode, Finding,
    Hazard, HeldBack, Platform, Provenance, Result, Run, StepStatus, StopReason, Timeline, Tree,
    WorkingControl,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::scope::Scope;
use super::{Job, history, is_action, unreadable, writes};
use crate::checks::{self, Counts};
use crate::explore::baseline::Regression;
use crate::screen::page::Page;
use crate::screen::state::{self, StateIndex};
use crate::screen::volatile::mask;
use crate::target::doctor;

/// The values of `kind` are Tapp's, because programs that read its results compare them.
const EXPLORATION_KIND: &str = "tapp-exploration-run";
const READ_ONLY_KIND: &str = "tapp-structural-audit";

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exploration {
    pub kind: &'static str,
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
    /// For each name, the page that had that many.
    pub fullest_pages: BTreeMap<String, String>,
    /// For each name, the elements that this page had when it was first reached, before any panel was opened on it.
    pub opening_element_counts: BTreeMap<String, usize>,
    /// For each name, all the pages that showed such a screen.
    #[serde(skip)]
    pub screen_pages: BTreeMap<String, BTreeSet<String>>,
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
    /// The controls whose taps had an effect. A later run that has this result as its baseline holds them to it.
    pub working_controls: Vec<WorkingControl>,
    /// A later run that has this result as its baseline begins with the controls that are not in here.
    #[serde(rename = "controlCoverage")]
    pub coverage: Coverage,
    /// The run of each job, if there were several. `runId` is the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<Job>,
    /// What was left alone on purpose.
    pub skipped: Vec<Avoided>,
    /// The requests that were kept from the server. `notChecked` says how to allow them.
    pub held_back: Vec<HeldBack>,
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

impl Exploration {
    /// Derives the result of a run. `screenshots`, `regression` and `ui_map` need more than the log, and are
    /// left empty.
    pub fn of(run: &Run) -> Result<Self> {
        Self::against(run, &[])
    }

    /// Like [`Self::of`], for a run whose baseline says that these controls worked.
    pub fn against(run: &Run, baseline: &[WorkingControl]) -> Result<Self> {
        let scope = Scope::of(run);
        let mut state_index = StateIndex::default();
        let mut summary = ScreenSummary::default();
        state::for_each_arrival(run, &mut state_index, |_, arrival| {
            summary.add(&arrival.screen.name, arrival.tree)
        })?;
        let timeline = run.timeline();
        let read_only = scope.settings.read_only;
        let findings = checks::findings_against(run, baseline)?;
        let mut exploration = Self {
            kind: if read_only {
                READ_ONLY_KIND
            } else {
                EXPLORATION_KIND
            },
            run_id: run.id().to_owned(),
            provenance: run.provenance().clone(),
            platform: run.provenance().platform,
            target: run.provenance().target.clone(),
            read_only,
            headline: String::new(),
            inconclusive: false,
            cause: None,
            remedy: None,
            stop_reason: scope.stop_reason,
            screens_explored: state_index.states.len(),
            actions_performed: if read_only {
                0
            } else {
                count_actions(&timeline)
            },
            duration_ms: run.manifest().duration_ms,
            screens: summary.names,
            screen_element_counts: summary.element_counts,
            fullest_pages: summary.fullest_pages,
            opening_element_counts: summary.opening_counts,
            screen_pages: summary.pages,
            pages: if read_only {
                opened_pages(&timeline)
            } else {
                Vec::new()
            },
            links_checked: scope.links_checked,
            finding_counts: Counts::of(&findings),
            deterministic_finding_counts: Counts::deterministic(&findings),
            findings,
            screenshots: BTreeMap::new(),
            regression: None,
            working_controls: checks::working_controls(run)?,
            coverage: history::coverage_of(run),
            jobs: Vec::new(),
            skipped: scope.avoided.clone(),
            held_back: writes::held_back(run),
            login_encountered: summary.has_password_field,
            input_fields_encountered: summary.fields,
            credentials_provided: scope.settings.has_credentials,
            credentials_used: has_signed_in(&timeline),
            checked_for: scope.checked_for(),
            not_checked: Vec::new(),
            ui_map: None,
            video_notice: doctor::video_notice(run),
        };
        exploration.not_checked = scope.not_checked(&exploration);
        let first_step = timeline.steps.first();
        let launch_failure = first_step.and_then(|span| span.result?.failure.as_ref());
        let unreadable_screens = unreadable::screens(&timeline);
        if let Some(screen) = unreadable_screens.first() {
            exploration.inconclusive = true;
            exploration.cause = Some(screen.clone());
            exploration.remedy = Some(unreadable::REMEDY.into());
        } else if let Some((cause, remedy)) =
            exploration.why_inconclusive(&scope.settings, launch_failure, summary.has_content)
        {
            exploration.inconclusive = true;
            exploration.cause = Some(cause.into());
            exploration.remedy = Some(remedy.into());
        }
        exploration.not_checked.extend(unreadable_screens);
        exploration.headline = exploration.make_headline();
        Ok(exploration)
    }

    /// Returns the cause and the remedy if the run saw too little to mean anything.
    fn why_inconclusive(
        &self,
        settings: &Exploring,
        launch_failure: Option<&Failure>,
        has_content: bool,
    ) -> Option<(&'static str, &'static str)> {
        if let Some(explanation) = explain_early_stop(self.stop_reason) {
            return Some(explanation);
        }
        let is_forbidden = self
            .skipped
            .iter()
            .any(|avoided| avoided.hazard == Hazard::Robots);
        let is_too_little = self.has_seen_too_little(settings.budget);
        if self.read_only && self.pages.is_empty() && is_forbidden {
            Some((
                "robots.txt forbids every page asked for",
                "allow the user agent `retap` in robots.txt",
            ))
        } else if launch_failure.is_some_and(|failure| failure.code == FailureCode::OutOfTime) {
            Some((
                "the time ran out while the app was starting",
                "raise --timeout, or look for what keeps the app busy",
            ))
        } else if launch_failure.is_some() || self.is_start_page_broken() {
            Some((
                "the start page did not load",
                "check the URL and the server's log, then explore again",
            ))
        } else if !has_content {
            Some((
                "the app showed nothing",
                "check that it renders in a browser or on the device",
            ))
        } else if is_too_little && self.stop_reason == StopReason::TimeBudgetExhausted {
            Some(("the time ran out before enough was seen", "raise --timeout"))
        } else if is_too_little && !self.read_only {
            Some((
                "too little was seen: there was hardly a control that could be tried",
                "start from a screen with more on it, or pass --allow-destructive if its controls were skipped",
            ))
        } else {
            None
        }
    }

    fn is_start_page_broken(&self) -> bool {
        let is_about_start_page =
            |finding: &Finding| finding.step == Some(0) && finding.detail.contains("(document)");
        self.screens_explored < 2 && self.findings.iter().any(is_about_start_page)
    }

    fn has_seen_too_little(&self, budget: usize) -> bool {
        let is_web = self.platform == Platform::Web;
        let min_screens = if is_web { 1 } else { 2 };
        let min_actions = if is_web { 1 } else { 3 };
        self.actions_performed < budget.min(min_actions)
            || self.screens_explored < (budget + 1).min(min_screens)
    }

    pub(super) fn make_headline(&self) -> String {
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
        let extent = if self.read_only {
            let pages = counted(self.pages.len(), "page");
            let links = counted(self.links_checked, "link");
            format!("on {pages} and {links}")
        } else {
            let states = counted(self.screens_explored, "state");
            let actions = counted(self.actions_performed, "action");
            format!("in {states} after {actions}")
        };
        match &self.cause {
            Some(cause) => format!("Inconclusive: {cause}. {found} {extent}."),
            None => format!("{found} {extent}."),
        }
    }
}

/// Returns the cause and the remedy for a stop reason that always makes a run inconclusive.
fn explain_early_stop(reason: StopReason) -> Option<(&'static str, &'static str)> {
    match reason {
        StopReason::LoginWallNoCredentials => Some((
            "the app is behind a login wall",
            "pass --email and --password, or --actor, to sign in",
        )),
        StopReason::AuthFailed => Some((
            "signing in failed",
            "check the credentials given by --email and --password",
        )),
        StopReason::AppCrashed => Some((
            "the app crashed on launch",
            "fix the crash, then explore again",
        )),
        StopReason::Interrupted => {
            Some(("the exploration did not run to its end", "explore again"))
        }
        _ => None,
    }
}

/// Counts the actions after the first step, which only starts the app.
fn count_actions(timeline: &Timeline<'_>) -> usize {
    timeline
        .steps
        .iter()
        .filter(|span| span.index > 0 && is_action(&span.step.action))
        .count()
}

fn opened_pages(timeline: &Timeline<'_>) -> Vec<String> {
    let actions = timeline
        .steps
        .iter()
        .filter(|span| is_action(&span.step.action));
    let screens = actions.filter_map(|span| timeline.screen_after(span));
    screens.map(|screen| screen.location.clone()).collect()
}

fn has_signed_in(timeline: &Timeline<'_>) -> bool {
    timeline.steps.iter().any(|span| {
        matches!(span.step.action, Action::Login { .. })
            && span
                .result
                .is_some_and(|result| result.status == StepStatus::Passed)
    })
}

/// What the screens of a run showed, taken together.
#[derive(Default)]
struct ScreenSummary {
    names: Vec<String>,
    element_counts: BTreeMap<String, usize>,
    fullest_pages: BTreeMap<String, String>,
    opening_counts: BTreeMap<String, usize>,
    /// By the screen's name and page.
    first_counts: HashMap<(String, String), usize>,
    pages: BTreeMap<String, BTreeSet<String>>,
    fields: Vec<ScreenFields>,
    /// The labels of each form in `fields`, so that no form is listed twice.
    listed_forms: HashSet<BTreeSet<String>>,
    has_password_field: bool,
    has_content: bool,
}

impl ScreenSummary {
    fn add(&mut self, name: &str, tree: &Tree) {
        if !self.element_counts.contains_key(name) {
            self.names.push(name.to_owned());
        }
        let count = self.element_counts.entry(name.to_owned()).or_default();
        let page = mask(&Page::of(&tree.location).to_string()).into_owned();
        let first_count = self.first_counts.entry((name.to_owned(), page.clone()));
        let first_count = *first_count.or_insert(tree.elements.len());
        if tree.elements.len() > *count {
            *count = tree.elements.len();
            self.fullest_pages.insert(name.to_owned(), page.clone());
            self.opening_counts.insert(name.to_owned(), first_count);
        }
        self.pages.entry(name.to_owned()).or_default().insert(page);
        self.has_content |= !checks::screens::is_blank(tree);
        self.add_fields(name, tree);
    }

    fn add_fields(&mut self, screen_name: &str, tree: &Tree) {
        let editable = tree.elements.iter().filter(|element| element.editable);
        let mut fields: Vec<InputField> = editable.map(input_field).collect();
        if fields.is_empty() {
            return;
        }
        fields.dedup();
        // A search box that every page has is listed once, but a form with a password is listed for each screen.
        let mut identity: BTreeSet<String> =
            fields.iter().map(|field| field.label.clone()).collect();
        if fields.iter().any(|field| field.secure) {
            self.has_password_field = true;
            identity.insert(screen_name.to_owned());
        }
        if self.listed_forms.insert(identity) {
            self.fields.push(ScreenFields {
                screen: screen_name.to_owned(),
                fields,
            });
        }
    }
}

fn input_field(element: &Element) -> InputField {
    let field_name = element.field.as_ref().map_or("", |field| &field.name);
    let candidates = [
        &element.label,
        element.placeholder(),
        field_name,
        &element.id,
    ];
    let label = candidates.into_iter().find(|text| !text.is_empty());
    InputField {
        label: label.unwrap_or("").to_owned(),
        secure: element.secure,
    }
}
