//! Puts a test's file together: its imports, its settings, and what its statements rely on.

use retap_store::UNIQUE;

use super::block;
use super::javascript::{self, EMAIL_VARIABLE, identifier, string};
use super::writer::Writer;
use crate::export::Written;

/// Playwright's limit for a whole test.
const DEFAULT_TEST_TIMEOUT_MS: u64 = 30_000;
/// How long an optional step looks for its target.
const DEFAULT_ACTION_TIMEOUT_MS: u64 = 6000;
const UNIQUE_VALUE: &str = "Array.from({ length: 10 }, () => 'bcdfghjkmnpqrstvwxz'[Math.floor(Math.random() * 19)]).join('')";

/// Something outside a step's own statements that they rely on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Context,
    RequestFixture,
    BaseUrl,
    Devices,
    ReadFile,
    Exec,
    /// The run's viewport, even if that was the default.
    Viewport,
    Clipboard,
    /// Without one, an optional action would wait for its target until the test ends.
    ActionTimeout,
    Errors,
    FailedPaths,
    Requests,
    Responses,
    Downloads,
}

/// A list that the test fills from its start, for a later assertion.
struct Collector {
    need: Need,
    list: &'static str,
    item_type: &'static str,
    /// Each follows the context's variable, or else the page's.
    listeners: &'static [&'static str],
}

#[rustfmt::skip]
const COLLECTORS: [Collector; 5] = [
    Collector { need: Need::Errors, list: "pageErrors", item_type: "string", listeners: &[".on('weberror', (event) => pageErrors.push(event.error().message));"] },
    Collector { need: Need::FailedPaths, list: "failedPaths", item_type: "string", listeners: &[
        ".on('response', (response) => {\n  if (response.status() >= 500 || [404, 410].includes(response.status())) failedPaths.push(new URL(response.url()).pathname);\n});",
        ".on('requestfailed', (request) => {\n  if (request.failure()?.errorText !== 'net::ERR_ABORTED') failedPaths.push(new URL(request.url()).pathname);\n});",
    ] },
    Collector { need: Need::Requests, list: "requests", item_type: "Request", listeners: &[".on('request', (request) => requests.push(request));"] },
    Collector { need: Need::Responses, list: "responses", item_type: "Response", listeners: &[".on('response', (response) => responses.push(response));"] },
    Collector { need: Need::Downloads, list: "downloads", item_type: "Download", listeners: &[".on('download', (download) => downloads.push(download));"] },
];

impl Writer<'_> {
    pub(super) fn into_file(self, name: &str, body: Vec<String>) -> Written {
        // Each part notes the names that it uses, so those that declare them are written last.
        let contexts = self.contexts();
        let options = self.shared_options();
        let opening = paragraphs([self.preconditions(), contexts, self.variables()]);
        let inside = paragraphs([opening, body, self.closing()]);
        let title = format!(
            "test({}, async ({{ {} }}) => {{",
            string(name),
            self.fixtures().join(", ")
        );
        let lines = paragraphs([
            [javascript::comment(&self.plan.heading()), self.imports()].concat(),
            self.constants(),
            options,
            block(title, inside, "});"),
        ]);
        let used = self.js.used.into_inner();
        Written {
            text: lines.join("\n") + "\n",
            steps: self.step_count,
            variables: used.environment.into_iter().collect(),
            warnings: self.warnings.into_inner(),
        }
    }

    fn has_need(&self, need: Need) -> bool {
        self.needs.borrow().contains(&need)
    }

    fn collectors(&self) -> Vec<&'static Collector> {
        COLLECTORS
            .iter()
            .filter(|collector| self.has_need(collector.need))
            .collect()
    }

    fn imports(&self) -> Vec<String> {
        let mut names = Vec::new();
        if self.has_need(Need::Devices) {
            names.push("devices".to_owned());
        }
        names.push(
            if self.timeout_ms.is_some() {
                "expect as baseExpect"
            } else {
                "expect"
            }
            .to_owned(),
        );
        names.push("test".to_owned());
        for collector in self.collectors() {
            if self.js.is_typescript && collector.item_type != "string" {
                names.push(format!("type {}", collector.item_type));
            }
        }
        let mut lines = Vec::new();
        if self.has_need(Need::Exec) {
            lines.push("import { execSync } from 'node:child_process';".to_owned());
        }
        if self.has_need(Need::ReadFile) {
            lines.push("import { readFile } from 'node:fs/promises';".to_owned());
        }
        lines.push(format!(
            "import {{ {} }} from '@playwright/test';",
            names.join(", ")
        ));
        lines
    }

    fn constants(&self) -> Vec<String> {
        let used = self.js.used.borrow();
        let mut lines = Vec::new();
        if let Some(email) = self.js.email.as_deref().filter(|_| used.has_email) {
            lines.push(format!(
                "const {EMAIL_VARIABLE} = process.env.{EMAIL_VARIABLE} ?? {};",
                string(email)
            ));
        }
        for name in &used.environment {
            let access = javascript::access(&format!("/{name}"));
            lines.push(format!(
                "const {} = process.env{access} ?? '';",
                identifier(name)
            ));
        }
        if let Some(timeout_ms) = self.timeout_ms {
            lines.push(format!(
                "const expect = baseExpect.configure({{ timeout: {timeout_ms} }});"
            ));
        }
        lines.extend(
            used.helpers
                .iter()
                .map(|&helper| self.js.definition(helper)),
        );
        lines
    }

    fn shared_options(&self) -> Vec<String> {
        let mut members = Vec::new();
        if let Some(origin) = self.origin() {
            members.push(format!(
                "baseURL: ({{ baseURL }}, use) => use(baseURL ?? {})",
                self.js.text(&origin)
            ));
        }
        if let Some(surface) = self.plan.run.surfaces().next()
            && !self.plan.has_several_actors
        {
            members.extend(self.context_options(surface));
        }
        if self.has_need(Need::ActionTimeout) {
            let optional_steps = self
                .plan
                .steps
                .iter()
                .filter(|planned| planned.step.optional);
            let longest_ms = optional_steps
                .filter_map(|planned| planned.step.timeout_ms)
                .max();
            members.push(format!(
                "actionTimeout: {}",
                longest_ms.unwrap_or(0).max(DEFAULT_ACTION_TIMEOUT_MS)
            ));
        }
        if members.is_empty() {
            return Vec::new();
        }
        block("test.use({", with_commas(members), "});")
    }

    fn fixtures(&self) -> Vec<&'static str> {
        let mut fixtures = Vec::new();
        if self.plan.has_several_actors {
            fixtures.push("browser");
        } else {
            fixtures.push("page");
            fixtures.extend(self.has_need(Need::Context).then_some("context"));
        }
        fixtures.extend(self.has_need(Need::RequestFixture).then_some("request"));
        fixtures.extend(self.has_need(Need::BaseUrl).then_some("baseURL"));
        fixtures
    }

    fn preconditions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let steps = || self.plan.steps.iter().map(|planned| &planned.step);
        let longest_wait_ms = steps()
            .filter_map(|step| step.timeout_ms)
            .max()
            .unwrap_or(0);
        let optional_ms =
            steps().filter(|step| step.optional).count() as u64 * DEFAULT_ACTION_TIMEOUT_MS;
        let needed_ms = self
            .plan
            .run
            .manifest()
            .duration_ms
            .saturating_add(longest_wait_ms)
            .saturating_add(optional_ms);
        // A session's duration is mostly the time that its user took to think.
        let is_session = self.plan.run.provenance().purpose == retap_store::Purpose::Session;
        if needed_ms > DEFAULT_TEST_TIMEOUT_MS * 2 / 3 && !is_session {
            let timeout_ms =
                (needed_ms / DEFAULT_TEST_TIMEOUT_MS + 2).saturating_mul(DEFAULT_TEST_TIMEOUT_MS);
            lines.push(format!("test.setTimeout({timeout_ms});"));
        }
        for name in &self.js.used.borrow().environment {
            let message = string(&format!("the environment variable {name}"));
            lines.push(format!(
                "expect({}, {message}).not.toBe('');",
                identifier(name)
            ));
        }
        lines
    }

    /// Creates the actors' contexts, sets them up, and starts the lists that assertions read.
    fn contexts(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for collector in self.collectors() {
            let list_type = self.js.typed(&format!("{}[]", collector.item_type));
            lines.push(format!("const {}{list_type} = [];", collector.list));
        }
        let surfaces = self.plan.run.surfaces().zip(&self.plan.setups);
        for (actor, (surface, setup)) in self.actors.iter().zip(surfaces) {
            let context = &actor.context;
            if self.plan.has_several_actors {
                let options = self.context_options(surface);
                let opening = format!("const {context} = await browser.newContext(");
                if options.is_empty() {
                    lines.push(format!("{opening});"));
                } else {
                    lines.extend(block(format!("{opening}{{"), with_commas(options), "});"));
                }
                lines.push(format!(
                    "const {} = await {context}.newPage();",
                    actor.first_tab
                ));
            }
            lines.extend(self.context_setup(surface, context));
            lines.extend(self.captured_setup(setup, context));
            for collector in self.collectors() {
                let emitter = if collector.need == Need::Downloads {
                    &actor.first_tab
                } else {
                    self.need(Need::Context);
                    context
                };
                for listener in collector.listeners {
                    lines.extend(format!("{emitter}{listener}").lines().map(str::to_owned));
                }
            }
        }
        lines
    }

    /// Declares the variables that no single statement declares.
    fn variables(&self) -> Vec<String> {
        let used = self.js.used.borrow();
        let mut names: Vec<String> = used.variables.iter().map(|name| identifier(name)).collect();
        names.sort();
        names.dedup();
        names.retain(|name| !self.declared.contains(name));
        let declare = |name: String| match name.as_str() {
            UNIQUE => format!("const {UNIQUE} = {UNIQUE_VALUE};"),
            _ => format!("let {name} = '';"),
        };
        names.into_iter().map(declare).collect()
    }

    fn closing(&self) -> Vec<String> {
        if !self.plan.has_several_actors {
            return Vec::new();
        }
        self.actors
            .iter()
            .map(|actor| format!("await {}.close();", actor.context))
            .collect()
    }
}

fn with_commas(members: Vec<String>) -> Vec<String> {
    members
        .into_iter()
        .map(|member| format!("{member},"))
        .collect()
}

/// Joins the groups of lines that are not empty, with an empty line between two.
fn paragraphs<const COUNT: usize>(groups: [Vec<String>; COUNT]) -> Vec<String> {
    let groups: Vec<Vec<String>> = groups
        .into_iter()
        .filter(|group| !group.is_empty())
        .collect();
    groups.join(&String::new())
}
