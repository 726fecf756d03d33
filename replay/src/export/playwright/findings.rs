//! Writes `assert_no_finding` as a check for the fault that the finding stands for.

use retap_engine::screen::locate;
use retap_store::{Action, Finding};
use url::Url;

use super::file::Need;
use super::javascript::string;
use super::patterns::Pattern;
use super::selector::attribute;
use super::writer::Writer;
use super::{Code, NoEquivalent, block};

const MIN_PAUSE_MS: u64 = 500;
const MAX_PAUSE_MS: u64 = 10_000;
/// A page may be this much wider than its viewport.
const OVERFLOW_TOLERANCE_PX: u32 = 2;
const DEAD_CONTROL: &str = "unresponsive_element";

impl Writer<'_> {
    pub(super) fn assert_no_finding(&mut self, wanted: Option<&str>) -> Code<Vec<String>> {
        let mut checks = Vec::new();
        // The run may have more such findings, but the first is the one that failed the step.
        let found = self.plan.findings_named(wanted).first().copied();
        match found {
            Some(finding) if !self.has_passed() => {
                if finding.kind == DEAD_CONTROL
                    && self
                        .previous()
                        .and_then(|previous| previous.span)
                        .map(|span| span.index)
                        == finding.step
                {
                    // `dead_control_check` has written it, around the tap.
                    return Ok(Vec::new());
                }
                checks.extend(self.check_for(finding)?);
            }
            _ => match wanted {
                Some(kind) => checks.extend(self.check_for_type(kind)?),
                None => {
                    self.warn("the test checks only for uncaught exceptions and server errors");
                    checks.extend(self.check_for_type("js_exception")?);
                    checks.extend(self.check_for_type("network_error")?);
                }
            },
        }
        Ok([self.pause_for_fault(), checks].concat())
    }

    /// Nothing tells a test that a fault will not come, so it waits longer than the run's last action took.
    pub(super) fn pause_for_fault(&self) -> Vec<String> {
        let last_action = self
            .earlier_steps()
            .iter()
            .rfind(|earlier| !earlier.step.action.is_passive());
        let took_ms = last_action
            .and_then(|planned| planned.span)
            .map_or(0, |span| span.ended_ms.saturating_sub(span.started_ms));
        let pause_ms = (took_ms.min(MAX_PAUSE_MS) / MIN_PAUSE_MS + 1) * MIN_PAUSE_MS;
        vec![format!(
            "await {}.waitForTimeout({pause_ms}); // Time for a fault to show.",
            self.page()
        )]
    }

    /// Checks for any finding of a type.
    fn check_for_type(&self, kind: &str) -> Code<Vec<String>> {
        let page = self.page();
        let is_empty = |need, list: &str| {
            self.need(need);
            format!("expect({list}).toEqual([]);")
        };
        Ok(vec![match kind {
            "js_exception" => is_empty(Need::Errors, "pageErrors"),
            "network_error" => {
                self.need(Need::Responses);
                "expect(responses.filter((response) => response.status() >= 500).map((response) => response.url())).toEqual([]);".to_owned()
            }
            "missing_asset" => is_empty(Need::FailedPaths, "failedPaths"),
            "broken_image" => format!("expect({}).toEqual([]);", self.broken_images()),
            "horizontal_overflow" => {
                self.need(Need::Viewport);
                let excess =
                    "document.documentElement.scrollWidth - document.documentElement.clientWidth";
                format!(
                    "expect(await {page}.evaluate(() => {excess})).toBeLessThanOrEqual({OVERFLOW_TOLERANCE_PX});"
                )
            }
            "blank_screen" => format!(
                "await expect({page}.locator('body')).toHaveText(/\\S/, {{ useInnerText: true }});"
            ),
            "crash" => format!("await expect({page}.locator('html')).toBeAttached();"),
            _ => return Err(NoEquivalent("only retap can make this check".into())),
        }])
    }

    fn check_for(&mut self, finding: &Finding) -> Code<Vec<String>> {
        let page = self.page();
        let target = finding.target.as_deref().unwrap_or_default();
        let lacks = |list: &str, pattern: Pattern| {
            vec![format!(
                "expect({list}).not.toContainEqual(expect.stringMatching({}));",
                pattern.code(&self.js)
            )]
        };
        Ok(match finding.kind.as_str() {
            "js_exception" => {
                self.need(Need::Errors);
                lacks(
                    "pageErrors",
                    Pattern::of_stable_parts(exception_message(&finding.title)),
                )
            }
            "broken_link" if !self.has_requested(target) => self.check_links_to(target),
            "network_error" | "missing_asset" | "broken_link" => {
                self.need(Need::FailedPaths);
                lacks("failedPaths", path_pattern(target))
            }
            "broken_image" if target.starts_with('/') => {
                lacks(&self.broken_images(), path_pattern(target))
            }
            "error_surface" => {
                let pattern = Pattern::of_stable_parts(target).code(&self.js);
                vec![format!(
                    "await expect({page}.getByText({pattern}).filter({{ visible: true }})).toHaveCount(0);"
                )]
            }
            "anchor_missing" => {
                let id = target.trim_start_matches('#');
                let anchor = format!("{}, a{}", attribute("id", id), attribute("name", id));
                self.check_reference(&format!("a{}", attribute("href$", target)), &anchor)
            }
            "dangling_aria_controls" => self.check_reference(
                &attribute("aria-controls~", target),
                &attribute("id", target),
            ),
            "placeholder_link" | "unwired_control" | DEAD_CONTROL => self.check_control(target)?,
            kind => self.check_for_type(kind)?,
        })
    }

    fn broken_images(&self) -> String {
        let paths = ".filter((image) => image.complete && !image.naturalWidth).map((image) => new URL(image.src, location.href).pathname)";
        format!(
            "await {}.evaluate(() => [...document.images]{paths})",
            self.page()
        )
    }

    /// Whether the browser asked for the path, and not only retap's check of links.
    fn has_requested(&self, path: &str) -> bool {
        let mut urls = self
            .plan
            .timeline
            .exchanges
            .iter()
            .filter_map(|exchange| Url::parse(&exchange.request.url).ok());
        urls.any(|url| url.path() == encoded(path))
    }

    /// Removing the link is a fix too, so the test requests it only if it is still there.
    fn check_links_to(&self, path: &str) -> Vec<String> {
        let page = self.page();
        let links =
            format!("await {page}.evaluate(() => [...document.links].map((link) => link.href))");
        let check = format!(
            "if (new URL(href).pathname === {}) await expect(await {page}.request.get(href)).toBeOK();",
            string(&encoded(path))
        );
        block(format!("for (const href of {links}) {{"), vec![check], "}")
    }

    /// Checks that an element is there, as long as another one refers to it.
    fn check_reference(&self, referrer: &str, referent: &str) -> Vec<String> {
        let page = self.page();
        let check = format!(
            "await expect({page}.locator({})).not.toHaveCount(0);",
            string(referent)
        );
        block(
            format!("if (await {page}.locator({}).count()) {{", string(referrer)),
            vec![check],
            "}",
        )
    }

    fn check_control(&mut self, name: &str) -> Code<Vec<String>> {
        let mut controls = self.tree.elements.iter();
        let Some(element) =
            controls.position(|element| element.is_control() && element.name() == name)
        else {
            return Err(NoEquivalent("its control has no name to find it by".into()));
        };
        let control = self.code(
            &self
                .scene()
                .only(&locate::describe_durable(&self.tree, element), element),
        );
        let (before, after) = self.change_check();
        Ok([before, vec![format!("await {control}.click();")], after].concat())
    }

    /// Returns the statements before and after a tap that the next step finds to have done nothing.
    pub(super) fn dead_control_check(&mut self) -> (Vec<String>, Vec<String>) {
        let index = self.planned().span.map(|span| span.index);
        if let Some(next) = self.next()
            && next.has_failed()
            && let Action::AssertNoFinding { finding } = &next.step.action
            && let Some(found) = self.plan.findings_named(finding.as_deref()).first()
            && found.kind == DEAD_CONTROL
            && found.step == index
        {
            return self.change_check();
        }
        (Vec::new(), Vec::new())
    }

    fn change_check(&mut self) -> (Vec<String>, Vec<String>) {
        self.warn(
            "the test expects the click to change the page; assert what it should do instead",
        );
        let page = self.page();
        let before = self.new_variable("pageBefore");
        // The content cannot be read while the page navigates, and that is a change too.
        let state = format!("{page}.url() + (await {page}.content().catch(() => ''))");
        (
            vec![format!("const {before} = {state};")],
            vec![self.polling(&state, &format!(".not.toBe({before})"))],
        )
    }
}

/// Gives "no cart" for "Uncaught TypeError: no cart", as Playwright's `message` has it.
fn exception_message(headline: &str) -> &str {
    let headline = headline
        .trim_start_matches("Uncaught ")
        .trim_start_matches("(in promise) ");
    match headline.split_once(": ") {
        Some((class, message)) if !class.contains(' ') => message,
        _ => headline,
    }
}

fn path_pattern(path: &str) -> Pattern {
    Pattern::of_stable_parts(&encoded(path)).anchored()
}

/// A finding has its path decoded, and the browser has it encoded.
fn encoded(path: &str) -> String {
    let Ok(mut url) = Url::parse("http://localhost") else {
        return path.to_owned();
    };
    url.set_path(path);
    url.path().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exceptions_message_is_without_its_class() {
        assert_eq!(
            exception_message("Uncaught (in promise) TypeError: a: b"),
            "a: b"
        );
        assert_eq!(
            exception_message("no such thing: cart"),
            "no such thing: cart"
        );
    }
}
