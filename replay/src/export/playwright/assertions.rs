//! Writes assertions about the page, as Playwright's own that wait until they hold.

use retap_engine::screen::locate::IntendedUse;
use retap_store::{Action, Bounds, Locator, States, TextCheck, TextPattern, files};

use super::file::Need;
use super::javascript::{self, has_variables, string};
use super::matching::{is_editor, is_field_of_kind};
use super::patterns::{Pattern, is_distinct, may_be_restyled};
use super::writer::Writer;
use super::{Code, NoEquivalent};

const INNER_TEXT: &str = "useInnerText: true";

/// A [`TextCheck`] taken apart. `Exists` has no pattern, and gives `None`.
struct Comparison<'a> {
    pattern: &'a TextPattern,
    is_whole: bool,
    /// What goes before the matcher: `.not`, or nothing.
    not: &'static str,
}

impl<'a> Comparison<'a> {
    fn of(check: &'a TextCheck) -> Option<Self> {
        let (pattern, is_whole, not) = match check {
            TextCheck::Equals(pattern) => (pattern, true, ""),
            TextCheck::Contains(pattern) => (pattern, false, ""),
            TextCheck::NotEquals(pattern) => (pattern, true, ".not"),
            TextCheck::NotContains(pattern) => (pattern, false, ".not"),
            TextCheck::Exists(_) => return None,
        };
        Some(Self {
            pattern,
            is_whole,
            not,
        })
    }

    fn plain_text(&self) -> Option<&'a str> {
        if self.is_whole {
            self.pattern.as_text()
        } else {
            None
        }
    }
}

/// Whether an assertion holds while nothing has happened yet.
pub(super) fn is_negative(action: &Action) -> bool {
    match action {
        Action::AssertAbsent { .. } | Action::AssertNoFinding { .. } => true,
        Action::AssertCount { count, .. } => count.min == 0,
        Action::AssertText { check, .. }
        | Action::AssertValue { check, .. }
        | Action::AssertTitle { check } => {
            matches!(check, TextCheck::NotEquals(_) | TextCheck::NotContains(_))
        }
        _ => false,
    }
}

impl Writer<'_> {
    pub(super) fn assertion(&self, action: &Action) -> Code<Vec<String>> {
        let mut lines = Vec::new();
        if self.planned().has_failed() && is_negative(action) {
            lines.extend(self.pause_for_fault());
        }
        let page = self.page();
        let statement = match action {
            Action::WaitFor {
                target: Locator::Phrase(name),
            } if self
                .scene()
                .resolve(&name.as_str().into(), IntendedUse::Anything)
                .is_none()
                && self.has_passed() =>
            {
                self.assert_screen(name)
            }
            Action::WaitFor { target } | Action::AssertExists { target } => {
                self.assert_exists(target)?
            }
            Action::AssertAbsent { target } => {
                self.expecting(&self.all(target)?, ".toHaveCount(0)")
            }
            Action::AssertCount { target, count } => return self.assert_count(target, *count),
            Action::AssertList { target, items } => self.assert_list(target, items)?,
            Action::AssertText { target, check } => {
                self.assert_text(target, check, IntendedUse::Anything)?
            }
            Action::AssertValue { target, check } => {
                self.assert_text(target, check, IntendedUse::ReadValue)?
            }
            Action::AssertState { target, states } => return self.assert_states(target, *states),
            Action::AssertAttribute {
                target,
                name,
                check,
            } => self.assert_property("toHaveAttribute", target, name, check)?,
            Action::AssertStyle {
                target,
                name,
                check,
            } => self.assert_property("toHaveCSS", target, &css_property(name), check)?,
            Action::AssertScreen { name } => self.assert_screen(name),
            Action::AssertTitle { check } => {
                self.expecting(&page, &self.matcher("toHaveTitle", check)?)
            }
            Action::AssertUrl { url } => self.assert_url(url),
            Action::AssertUrlMatches { regex } => self.assert_url_matches(regex)?,
            Action::AssertThat { value, check } => format!(
                "expect({}){};",
                self.js.text(value),
                self.value_matcher(check)?
            ),
            Action::AssertClipboard { check } => {
                self.polling(&self.clipboard_text(), &self.value_matcher(check)?)
            }
            Action::AssertScript { script, check } => self.assert_script(script, check)?,
            Action::AssertDownload { name, content } => {
                return self.assert_download(name.as_ref(), content.as_ref());
            }
            Action::AssertScreenshot {
                name,
                target,
                masks,
                tolerance,
                ..
            } => self.assert_screenshot(name, target.as_ref(), masks, *tolerance)?,
            Action::AssertAi { .. } => return Err(NoEquivalent("it asks a model".into())),
            _ => return Err(NoEquivalent("it has no such assertion".into())),
        };
        lines.push(statement);
        Ok(lines)
    }

    pub(super) fn expecting(&self, subject: &str, matcher: &str) -> String {
        format!("await {}({subject}){matcher};", self.expect())
    }

    /// Writes an assertion that evaluates an expression until it passes.
    pub(super) fn polling(&self, expression: &str, matcher: &str) -> String {
        let function = match expression.strip_prefix("await ") {
            Some(promise) if !promise.contains("await ") => format!("() => {promise}"),
            _ if expression.contains("await ") => format!("async () => {expression}"),
            _ => format!("() => {expression}"),
        };
        format!("await {}.poll({function}){matcher};", self.expect())
    }

    /// Writes what a comparison expects: a string for a whole text, and else a regular expression.
    fn expected(&self, comparison: &Comparison<'_>) -> Code<String> {
        let pattern = match (comparison.pattern, comparison.is_whole) {
            (TextPattern::Text(text), true) => return Ok(self.js.typed_text(text)),
            (TextPattern::Text(text), false) => Pattern::of_words(text),
            (TextPattern::Regex { regex }, true) => Pattern::of_regex(regex)?.anchored(),
            (TextPattern::Regex { regex }, false) => Pattern::of_regex(regex)?,
        };
        Ok(pattern.code(&self.js))
    }

    /// Writes a matcher that takes a string or a regular expression, such as `.toHaveTitle('Cart')`.
    fn matcher(&self, method: &str, check: &TextCheck) -> Code<String> {
        let comparison = Comparison::of(check).ok_or_else(cannot_check_existence)?;
        Ok(format!(
            "{}.{method}({})",
            comparison.not,
            self.expected(&comparison)?
        ))
    }

    /// Writes the matcher for a string.
    pub(super) fn value_matcher(&self, check: &TextCheck) -> Code<String> {
        match Comparison::of(check) {
            Some(comparison) if comparison.plain_text().is_some() => self.matcher("toBe", check),
            Some(_) => self.matcher("toMatch", check),
            None if *check == TextCheck::Exists(true) => Ok(".not.toBe('')".into()),
            None => Ok(".toBe('')".into()),
        }
    }

    /// Writes a check as a condition. `text` is an expression in parentheses.
    pub(super) fn condition_on(&self, text: &str, check: &TextCheck) -> Code<String> {
        let comparison = Comparison::of(check).ok_or_else(cannot_check_existence)?;
        let expected = self.expected(&comparison)?;
        let is_negated = !comparison.not.is_empty();
        Ok(match (comparison.plain_text(), is_negated) {
            (Some(_), false) => format!("{text} === {expected}"),
            (Some(_), true) => format!("{text} !== {expected}"),
            (None, false) => format!("{expected}.test{text}"),
            (None, true) => format!("!{expected}.test{text}"),
        })
    }

    fn assert_exists(&self, target: &Locator) -> Code<String> {
        let chosen = match self.example(target, IntendedUse::Anything) {
            Some((scene, element)) => scene.any(target, element),
            None => self.unseen(target)?,
        };
        Ok(self.expecting(&self.code(&chosen), ".toBeVisible()"))
    }

    /// Writes a locator for every match of a selector.
    pub(super) fn all(&self, target: &Locator) -> Code<String> {
        let example = self.example(target, IntendedUse::Count);
        Ok(self.code(&self.scene().all(target, example)?))
    }

    fn assert_count(&self, target: &Locator, count: Bounds) -> Code<Vec<String>> {
        let locator = self.all(target)?;
        if count.max == Some(count.min) {
            return Ok(vec![
                self.expecting(&locator, &format!(".toHaveCount({})", count.min)),
            ]);
        }
        Ok(self.assert_bounds(&format!("{locator}.count()"), count))
    }

    pub(super) fn assert_bounds(&self, count: &str, bounds: Bounds) -> Vec<String> {
        if bounds.max == Some(bounds.min) {
            return vec![self.polling(count, &format!(".toBe({})", bounds.min))];
        }
        let mut lines = Vec::new();
        if bounds.min > 0 {
            lines.push(self.polling(count, &format!(".toBeGreaterThanOrEqual({})", bounds.min)));
        }
        if let Some(max) = bounds.max {
            lines.push(self.polling(count, &format!(".toBeLessThanOrEqual({max})")));
        }
        lines
    }

    fn assert_list(&self, target: &Locator, items: &[TextPattern]) -> Code<String> {
        let example = self.example(target, IntendedUse::Count);
        let has_parts =
            example.is_some_and(|(scene, element)| !scene.tree.descendants(element).is_empty());
        let mut expected = Vec::new();
        for pattern in items {
            expected.push(match pattern.as_text() {
                Some(text) if has_parts => Pattern::of_spaced(text).code(&self.js),
                _ => self.expected(&Comparison {
                    pattern,
                    is_whole: true,
                    not: "",
                })?,
            });
        }
        let matcher = format!(".toHaveText([{}], {{ {INNER_TEXT} }})", expected.join(", "));
        Ok(self.expecting(&self.all(target)?, &matcher))
    }

    fn assert_text(&self, target: &Locator, check: &TextCheck, need: IntendedUse) -> Code<String> {
        let mut locator = self.locator(target, need)?;
        let example = self.example(target, need);
        let element = example.map(|(scene, index)| &scene.tree.elements[index]);
        let is_field = element.map_or(need == IntendedUse::ReadValue, |element| {
            element.holds_value() && !is_editor(element)
        });
        if element.is_some_and(|element| is_field_of_kind(element, "select")) {
            // The value of a list is the label of its option.
            locator.push_str(".locator('option:checked')");
            return Ok(self.expecting(&locator, &self.matcher("toHaveText", check)?));
        }
        if is_field {
            return Ok(self.expecting(&locator, &self.matcher("toHaveValue", check)?));
        }

        let shown = example.map_or(String::new(), |(scene, index)| scene.tree.text_of(index));
        if shown.is_empty() && element.is_some_and(|element| !element.label.is_empty()) {
            return Ok(self.expecting(&locator, &self.matcher("toHaveAccessibleName", check)?));
        }
        let parts = example.map_or(&[][..], |(scene, index)| {
            &scene.tree.elements[scene.tree.descendants(index)]
        });
        // retap puts a space before a button in a line, and the browser's own text does not.
        let may_run_together = parts.iter().any(|part| part.inline && part.is_control());
        let comparison = Comparison::of(check).ok_or_else(cannot_check_existence)?;
        let method = if comparison.is_whole {
            "toHaveText"
        } else {
            "toContainText"
        };
        let mut options = Vec::new();
        let expected = match comparison.pattern.as_text() {
            Some(text) if comparison.is_whole && !parts.is_empty() => {
                Pattern::of_spaced(text).code(&self.js)
            }
            Some(text)
                if !comparison.is_whole
                    && is_distinct(text) != may_run_together
                    && !has_variables(text) =>
            {
                if !shown.contains(text) {
                    options.push("ignoreCase: true".to_owned());
                }
                self.js.text(text)
            }
            _ => self.expected(&comparison)?,
        };
        if !parts.is_empty() || may_be_restyled(&shown) || comparison.pattern.as_text().is_none() {
            options.push(INNER_TEXT.to_owned());
        }
        let matcher = format!(
            "{}.{method}({expected}{})",
            comparison.not,
            javascript::options(options)
        );
        Ok(self.expecting(&locator, &matcher))
    }

    fn assert_states(&self, target: &Locator, states: States) -> Code<Vec<String>> {
        let need = IntendedUse::of(&self.planned().step.action);
        let locator = self.locator(target, need)?;
        let example = self.example(target, need);
        let tag = example.map_or("", |(scene, index)| {
            scene.tree.elements[index].class.as_str()
        });
        let mut lines = Vec::new();
        for (state, wanted) in states.named() {
            let Some(wanted) = wanted else { continue };
            let not = if wanted { "" } else { ".not" };
            let mut subject = locator.clone();
            let matcher = match (state, tag) {
                ("checked", _) => format!("{not}.toBeChecked()"),
                ("enabled", _) if !wanted => ".toBeDisabled()".to_owned(),
                ("enabled", _) => ".toBeEnabled()".to_owned(),
                ("focused", _) => format!("{not}.toBeFocused()"),
                ("editable", _) => format!("{not}.toBeEditable()"),
                ("selected", "option") => format!(".toHaveJSProperty('selected', {wanted})"),
                ("selected", _) => format!("{not}.toHaveAttribute('aria-selected', 'true')"),
                ("expanded", "summary") => {
                    subject.push_str(".locator('..')");
                    format!(".toHaveJSProperty('open', {wanted})")
                }
                ("expanded", _) => format!(".toHaveAttribute('aria-expanded', '{wanted}')"),
                _ => {
                    self.warn("the test checks whether it is in the viewport, but not whether it is covered");
                    format!("{not}.toBeInViewport()")
                }
            };
            lines.push(self.expecting(&subject, &matcher));
        }
        Ok(lines)
    }

    fn assert_property(
        &self,
        method: &str,
        target: &Locator,
        name: &str,
        check: &TextCheck,
    ) -> Code<String> {
        let name = self.js.text(name);
        let matcher = match Comparison::of(check) {
            Some(comparison) => format!(
                "{}.{method}({name}, {})",
                comparison.not,
                self.expected(&comparison)?
            ),
            None => {
                let not = if *check == TextCheck::Exists(true) {
                    ""
                } else {
                    ".not"
                };
                let any_value = if method == "toHaveCSS" { ", /./" } else { "" };
                format!("{not}.{method}({name}{any_value})")
            }
        };
        Ok(self.expecting(&self.locator(target, IntendedUse::Anything)?, &matcher))
    }

    fn assert_download(
        &self,
        name: Option<&TextPattern>,
        content: Option<&TextCheck>,
    ) -> Code<Vec<String>> {
        self.need(Need::Downloads);
        let name_matcher = match name {
            Some(name) => self.value_matcher(&TextCheck::Equals(name.clone()))?,
            None => ".not.toBe('')".to_owned(),
        };
        let mut lines =
            vec![self.polling("downloads.at(-1)?.suggestedFilename() ?? ''", &name_matcher)];
        if let Some(check) = content {
            self.need(Need::ReadFile);
            let text = "await readFile(await downloads[downloads.length - 1].path(), 'utf8')";
            lines.push(self.polling(text, &self.value_matcher(check)?));
        }
        Ok(lines)
    }

    fn assert_screenshot(
        &self,
        name: &str,
        target: Option<&Locator>,
        masks: &[Locator],
        tolerance: u32,
    ) -> Code<String> {
        self.warn(
            "Playwright keeps pictures of its own, so run the test once with --update-snapshots",
        );
        let subject = match target {
            Some(target) => self.locator(target, IntendedUse::Anything)?,
            None => self.page(),
        };
        let mut options = Vec::new();
        if !masks.is_empty() {
            let masks: Vec<String> = masks
                .iter()
                .map(|mask| self.all(mask))
                .collect::<Code<_>>()?;
            options.push(format!("mask: [{}]", masks.join(", ")));
        }
        if tolerance > 0 {
            options.push(format!("maxDiffPixels: {tolerance}"));
        }
        let file = string(&format!("{}.png", files::slug(name)));
        Ok(self.expecting(
            &subject,
            &format!(".toHaveScreenshot({file}{})", javascript::options(options)),
        ))
    }
}

fn cannot_check_existence() -> NoEquivalent {
    NoEquivalent("it cannot check whether this value exists".into())
}

/// Gives `background-color` for `backgroundColor`.
pub(super) fn css_property(name: &str) -> String {
    if name.starts_with("--") || has_variables(name) {
        return name.to_owned();
    }
    let mut property = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            property.push('-');
        }
        property.push(character.to_ascii_lowercase());
    }
    property
}
