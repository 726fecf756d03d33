//! Writes the steps that set variables: readings, scripts and commands.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use retap_engine::screen::locate::IntendedUse;
use retap_store::text::static_regex;
use retap_store::{PageScript, TextCheck, ValueSource};

use super::assertions::css_property;
use super::file::Need;
use super::javascript::{self, Helper, identifier};
use super::matching::is_editor;
use super::patterns::Pattern;
use super::writer::Writer;
use super::{Code, block};
use crate::script::document::typescript::{ScriptForm, form_of};

static SCRIPT_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?-u)\$\{(\w+)\}|\$(\w+)"));

impl Writer<'_> {
    /// Declares the variable here, unless the test needs it outside this block or sets it again.
    pub(super) fn assign(&mut self, name: &str, value: &str) -> String {
        let steps = || self.plan.steps.iter().map(|planned| &planned.step);
        let setters = steps().filter(|step| {
            step.action
                .outputs()
                .iter()
                .any(|output| identifier(output) == identifier(name))
        });
        let is_in_block = self.planned().step.optional || steps().any(|step| step.teardown);
        if setters.count() == 1 && !is_in_block {
            self.declared.insert(identifier(name));
            return format!("const {} = {value};", identifier(name));
        }
        self.js.used.borrow_mut().variables.insert(name.to_owned());
        format!("{} = {value};", identifier(name))
    }

    pub(super) fn read(
        &mut self,
        source: &ValueSource,
        extract: Option<&str>,
        into: &str,
    ) -> Code<Vec<String>> {
        let reading = self.reading(source)?;
        let Some(extract) = extract else {
            return Ok(vec![self.assign(into, &reading)]);
        };
        let pattern = Pattern::of_regex(extract)?.code(&self.js);
        let has_group = Regex::new(extract).is_ok_and(|regex| regex.captures_len() > 1);
        let extracted = format!(
            "({reading}).match({pattern})?.[{}] ?? ''",
            usize::from(has_group)
        );
        Ok(vec![
            self.polling(&reading, &format!(".toMatch({pattern})")),
            self.assign(into, &extracted),
        ])
    }

    /// Writes an expression that gives a string.
    fn reading(&self, source: &ValueSource) -> Code<String> {
        let page = self.page();
        let locator = |target| self.locator(target, IntendedUse::Anything);
        Ok(match source {
            ValueSource::Text { target } => {
                let example = self.example(target, IntendedUse::Anything);
                let element = example.map(|(scene, index)| &scene.tree.elements[index]);
                let is_field =
                    element.is_some_and(|element| element.holds_value() && !is_editor(element));
                let method = if is_field { "inputValue" } else { "innerText" };
                format!("await {}.{method}()", locator(target)?)
            }
            ValueSource::Count { target } => format!("String(await {}.count())", self.all(target)?),
            ValueSource::Attribute { target, name } => {
                format!(
                    "(await {}.getAttribute({})) ?? ''",
                    locator(target)?,
                    self.js.text(name)
                )
            }
            ValueSource::Style { target, name } => format!(
                "await {}.evaluate((element, name) => getComputedStyle(element).getPropertyValue(name), {})",
                locator(target)?,
                self.js.text(&css_property(name))
            ),
            ValueSource::Url => format!("{page}.url()"),
            ValueSource::Title => format!("await {page}.title()"),
            ValueSource::Clipboard => self.clipboard_text(),
            ValueSource::Script { script } => {
                self.js.call(Helper::AsText, &self.evaluation(script))
            }
        })
    }

    pub(super) fn clipboard_text(&self) -> String {
        self.need(Need::Clipboard);
        format!(
            "await {}.evaluate(() => navigator.clipboard.readText())",
            self.page()
        )
    }

    pub(super) fn evaluate(&mut self, script: &PageScript, into: Option<&str>) -> Vec<String> {
        let evaluation = self.evaluation(script);
        match into {
            Some(name) => {
                let text = self.js.call(Helper::AsText, &evaluation);
                vec![self.assign(name, &text)]
            }
            None => vec![format!("{evaluation};")],
        }
    }

    pub(super) fn assert_script(&self, script: &PageScript, check: &TextCheck) -> Code<String> {
        let text = self.js.call(Helper::AsText, &self.evaluation(script));
        Ok(self.polling(&text, &self.value_matcher(check)?))
    }

    /// The script stays a string, so that the code in a run can act only in the page, and never in Node.
    fn evaluation(&self, script: &PageScript) -> String {
        let source = script.source.trim().trim_end_matches(';');
        let expression = match form_of(source) {
            ScriptForm::Expression if !source.contains("await") => source.to_owned(),
            ScriptForm::Expression => format!("(async () => ({source}\n))()"),
            ScriptForm::Function => format!("({source}\n)()"),
            ScriptForm::Statements => format!("(async () => {{ {source}\n}})()"),
        };
        let filled = SCRIPT_VARIABLE.replace_all(&expression, |found: &Captures<'_>| {
            let name = found
                .get(1)
                .or(found.get(2))
                .map_or("", |name| name.as_str());
            match script.variables.iter().find(|(known, _)| known == name) {
                Some((_, value)) => javascript::escaped_for_any_quote(value),
                None => found[0].to_owned(),
            }
        });
        format!(
            "await {}.evaluate({})",
            self.page(),
            self.js.interpolated(&filled, Some(Helper::EscapeString))
        )
    }

    pub(super) fn shell(
        &mut self,
        command: &str,
        env: &[(String, String)],
        into: Option<&str>,
    ) -> Vec<String> {
        self.need(Need::Exec);
        let mut variables = vec!["...process.env".to_owned()];
        if command.contains("RETAP_APP") {
            self.need(Need::BaseUrl);
            let start = self.url(&self.actor().start);
            variables.push(format!("RETAP_APP: new URL({start}, baseURL).href"));
        }
        variables.extend(
            env.iter()
                .map(|(name, value)| javascript::member(name, &self.js.typed_text(value))),
        );
        let call = format!("execSync({}, {{", self.js.text(command));
        let options = vec![
            format!("env: {},", javascript::object(variables)),
            "encoding: 'utf8',".to_owned(),
        ];
        match into {
            Some(name) => {
                let assignment = self.assign(name, &call);
                block(assignment.trim_end_matches(';'), options, "}).trim();")
            }
            None => block(call, options, "});"),
        }
    }
}
