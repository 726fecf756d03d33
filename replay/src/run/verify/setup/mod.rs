//! What a captured test set its browser up with, besides its steps: init scripts, a fake `clock`, `stubs` and storage.
//!
//! An offline replay gets all of it from the log. A live replay, a Flow and a Playwright test each take what they can,
//! and list the rest in sentences for the user.

mod clock;
mod stubs;

use jiff::Timestamp;
use retap_engine::platform::web::Preset;
use retap_store::secrets::{self, Secrets};
use retap_store::{
    Action, ClientEvent, EventKind, Result, Run, Signal, StorageState, Stub, SurfaceId, step_name,
};
use url::Url;

pub(crate) use self::clock::{ClockCall, is_clock_script, is_clock_step};
use self::stubs::Stubs;
use super::{Relocation, captured};

/// Playwright's own scripts for `exposeFunction` and the like have this in their names.
const PLAYWRIGHT_MARK: &str = "__playwright";

/// The set-up of one surface. It is empty unless the run was captured.
#[derive(Default)]
pub(crate) struct TestSetup {
    /// Those from before the first step, with the clock's.
    init_scripts: Vec<String>,
    /// A page was loaded with a script that was added after the first step.
    has_late_scripts: bool,
    has_clock_steps: bool,
    stubs: Stubs,
    /// With placeholders for its secrets.
    storage: Option<StorageState>,
}

impl TestSetup {
    pub fn of(run: &Run, surface: SurfaceId) -> Result<Self> {
        let mut setup = Self::default();
        if !captured::is_captured(run) {
            return Ok(setup);
        }
        let mut has_begun = false;
        let mut has_added_script = false;
        let events = run.events().iter();
        for event in events.filter(|event| event.surface == Some(surface)) {
            match &event.kind {
                EventKind::Surface(logged) => setup.storage.clone_from(&logged.storage),
                EventKind::Step { step, .. } => {
                    has_begun = true;
                    setup.has_clock_steps |= is_clock_step(&step.action);
                }
                EventKind::Client(ClientEvent::InitScript { source })
                    if !source.contains(PLAYWRIGHT_MARK) || is_clock_script(source) =>
                {
                    if has_begun {
                        has_added_script = true;
                    } else {
                        setup.init_scripts.push(source.clone());
                    }
                }
                EventKind::Signal(Signal::Request(request)) if request.top_level => {
                    setup.has_late_scripts |= has_added_script;
                }
                _ => {}
            }
        }
        setup.stubs = Stubs::of(run, surface)?;
        Ok(setup)
    }

    /// Whether it can run code of the run's author in the page.
    pub fn has_code(&self) -> bool {
        !self.init_scripts.is_empty() || !self.stubs.list.is_empty()
    }

    pub fn stubs(&self) -> &[Stub] {
        &self.stubs.list
    }

    /// The init scripts that the test wrote itself.
    pub fn own_scripts(&self) -> impl Iterator<Item = &String> {
        let scripts = self.init_scripts.iter();
        scripts.filter(|source| !is_clock_script(source))
    }

    /// What the test did to its clock before its first step.
    pub fn clock_calls(&self) -> Vec<ClockCall> {
        let scripts = self.init_scripts.iter();
        scripts
            .filter_map(|source| ClockCall::in_script(source))
            .collect()
    }

    /// What the fake clock was last set to before the first step.
    pub fn start_time(&self) -> Option<Timestamp> {
        self.clock_calls().iter().rev().find_map(ClockCall::time)
    }

    /// What nothing but an offline replay repeats.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        if self.has_late_scripts {
            gaps.push(
                "the init scripts that the test or its clock added after the first step".into(),
            );
        }
        for request in &self.stubs.left_out {
            gaps.push(format!(
                "the route for {request}, which the test added after the server had answered"
            ));
        }
        gaps
    }

    /// What a Flow lacks, apart from the storage.
    pub fn flow_gaps(&self) -> Vec<String> {
        let mut gaps = self.gaps();
        if self.own_scripts().next().is_some() {
            gaps.push("the test's init scripts, since a Flow has none".into());
        }
        let mut calls = self.clock_calls().into_iter();
        let is_controlled =
            calls.any(|call| !["install", "setSystemTime"].contains(&call.method.as_str()));
        if is_controlled || self.has_clock_steps {
            gaps.push("the stops and jumps of the test's clock, since a Flow only sets where the clock starts".into());
        }
        gaps
    }

    /// What a browser lacks that starts with no storage.
    pub fn storage_gap(&self) -> Option<String> {
        self.storage.as_ref()?;
        Some(
            "the test's cookies and local storage; give them with --browser '{storageState: FILE}'"
                .into(),
        )
    }

    /// Returns the set-up for a live replay of the run. It leaves out each stored value whose secret is not known.
    pub fn preset(&self, run: &Run, relocation: &Relocation, known: &Secrets) -> Preset {
        let recorded_ms = run.provenance().created_at.as_millisecond();
        let age_ms = Timestamp::now().as_millisecond() - recorded_ms;
        let scripts = self.init_scripts.iter();
        let mut storage = self.storage.clone().unwrap_or_default();
        let reveal = |value: &mut String| {
            let is_known = secrets::names_in(value).all(|name| known.knows(name));
            *value = known.reveal(value).into_owned();
            is_known
        };
        storage
            .cookies
            .retain_mut(|cookie| reveal(&mut cookie.value));
        for origin in &mut storage.origins {
            origin
                .local_storage
                .retain_mut(|item| reveal(&mut item.value));
        }
        move_storage(&mut storage, &run.provenance().target, relocation);
        Preset {
            init_scripts: scripts
                .map(|source| clock::postponed(source, age_ms))
                .collect(),
            inserted_texts: inserted_texts(run),
            stubs: self.stubs.list.clone(),
            storage,
        }
    }

    /// What that preset lacks. `has_other_storage` says that the user has named a storage state or a sign-in.
    pub fn preset_gaps(&self, known: &Secrets, has_other_storage: bool) -> Vec<String> {
        let mut gaps = self.gaps();
        let missing_in = |text: &str| {
            let unknown = secrets::names_in(text).filter(|name| !known.knows(name));
            let mut names: Vec<&str> = unknown.collect();
            names.sort_unstable();
            names.dedup();
            names.join(", ")
        };
        let stored = missing_in(&serde_json::to_string(&self.storage).unwrap_or_default());
        if !stored.is_empty() && !has_other_storage {
            gaps.push(format!(
                "the secrets in the test's cookies and local storage ({stored}); give them with --browser '{{storageState: FILE}}' or --secret NAME=VALUE"
            ));
        }
        let in_scripts = missing_in(&self.init_scripts.concat());
        if !in_scripts.is_empty() {
            gaps.push(format!(
                "the secrets in the test's init scripts ({in_scripts}); give them with --secret NAME=VALUE"
            ));
        }
        gaps
    }
}

/// Names the inputs of a captured run that no action describes, such as a new size of the window.
pub(crate) fn undescribed_inputs(run: &Run) -> Vec<String> {
    let mut gaps = Vec::new();
    for span in &run.timeline().steps {
        let mut events = span.events.iter();
        let has_input = events.any(|event| matches!(event.kind, EventKind::Intent { .. }));
        if span.step.action == Action::Settle && has_input {
            let source = span.step.source.as_ref();
            let place = source.map(|source| format!(" at {source}"));
            gaps.push(format!(
                "the input of {}{}, which no action describes",
                step_name(span.number),
                place.unwrap_or_default()
            ));
        }
    }
    gaps
}

/// The texts of Playwright's `fill`. retap would type them key by key, and a page can tell the difference.
fn inserted_texts(run: &Run) -> Vec<String> {
    if !captured::is_captured(run) {
        return Vec::new();
    }
    let mut texts = Vec::new();
    for span in &run.timeline().steps {
        let mut signals = span.signals();
        if let Action::Type { text, .. } = &span.step.action
            && !signals.any(|(_, signal)| matches!(signal, Signal::Keystroke))
        {
            texts.push(text.clone());
        }
    }
    texts
}

/// Gives what the recorded app had stored to the app at its new address.
fn move_storage(storage: &mut StorageState, recorded: &str, relocation: &Relocation) {
    let (Ok(from), Ok(to)) = (
        Url::parse(recorded),
        Url::parse(&relocation.apply(recorded)),
    ) else {
        return;
    };
    for origin in &mut storage.origins {
        if origin.origin == from.origin().ascii_serialization() {
            origin.origin = to.origin().ascii_serialization();
        }
    }
    for cookie in &mut storage.cookies {
        if from.host_str() == Some(&cookie.domain) {
            cookie.domain = to.host_str().unwrap_or_default().to_owned();
        }
    }
}
