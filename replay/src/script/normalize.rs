//! Converts the three ways of writing a step (`tap: Save`, `tap: {...}`, `{action: tap, ...}`) to
//! one.

use schemars::JsonSchema;
use serde::Deserialize;

use super::dialog::Dialog;
use super::document::{Entry, Node, Place, Problem, Value, closest};
use super::selector::{SELECTOR_KEYS, STATE_KEYS};
use super::variables::{Expansion, Variables};
use super::verbs::{self, Verb};

/// One day. This is longer than any real wait, and too short to overflow when added to a clock.
const MAX_TIMEOUT_MS: u64 = 24 * 60 * 60 * 1000;

const OPTION_KEYS: &[&str] = &["timeoutMs", "timeout", "optional", "dialog"];
/// Code has its own uses for `$`, and gets its variables in another way. `into` names a variable.
const UNEXPANDED_KEYS: &[&str] = &["script", "command", "run", "into"];
/// Keys of a step that do not affect what its action does.
const ANNOTATION_KEYS: &[&str] = &[
    "actor",
    "reason",
    "description",
    "note",
    "comment",
    "pollMs",
    "__tappTask",
    "__tappContract",
];

/// What any step takes, beside its action or among its parameters.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepOptions {
    /// How long to wait for the target or the condition.
    #[serde(alias = "timeout")]
    pub timeout_ms: Option<u64>,
    /// A failure becomes a skip.
    pub optional: Option<bool>,
    /// The answer to a question that the step has the browser ask; `accept` if absent.
    pub dialog: Option<Dialog>,
}

impl StepOptions {
    /// Removes the options and annotations from a step's entries, and returns the options.
    pub fn take(entries: &mut Vec<Entry>, place: &Place) -> Result<Self, Problem> {
        entries.retain(|entry| !ANNOTATION_KEYS.contains(&&*entry.key));
        let option_entries = entries
            .extract_if(.., |entry| OPTION_KEYS.contains(&&*entry.key))
            .collect();
        let options: Self = Node::map(place, option_entries).read()?;
        check_duration(options.timeout_ms, place)?;
        Ok(options)
    }

    /// Takes each option that is not set from `outer`.
    #[must_use]
    pub fn or(self, outer: &Self) -> Self {
        Self {
            timeout_ms: self.timeout_ms.or(outer.timeout_ms),
            optional: self.optional.or(outer.optional),
            dialog: self.dialog.or_else(|| outer.dialog.clone()),
        }
    }
}

/// Refuses a timeout or a wait that is longer than a day.
pub fn check_duration(ms: Option<u64>, place: &Place) -> Result<(), Problem> {
    match ms {
        Some(ms) if ms > MAX_TIMEOUT_MS => Err(place
            .problem(format!("{ms} ms is longer than a day"))
            .hint("times are in milliseconds")),
        _ => Ok(()),
    }
}

/// A step in the form of an action's name and a map of parameters.
pub struct NormalizedStep {
    pub verb: String,
    pub place: Place,
    pub options: StepOptions,
    parameters: Vec<Entry>,
    has_selector_keys: bool,
}

impl NormalizedStep {
    pub fn of(node: &Node) -> Result<Self, Problem> {
        let mut entries = node.entries().ok_or_else(|| not_a_map(node))?.to_vec();
        let outer_options = StepOptions::take(&mut entries, &node.place)?;
        if entries.is_empty() {
            let problem = node.place.problem("the step has no action");
            return Err(problem.hint("write it like `- tap: Save`"));
        }

        // The head is the entry that names the action. If none does, the first is reported as unknown.
        let action_position = entries.iter().position(|entry| entry.has_key("action"));
        let verb_position = entries.iter().position(|entry| is_verb(&entry.key));
        let head = entries.remove(action_position.or(verb_position).unwrap_or(0));
        let is_long_form = action_position.is_some();
        let written_verb = if is_long_form {
            head.node.read()?
        } else {
            head.key.to_string()
        };
        let verb = written_verb.to_lowercase();
        if !is_verb(&verb) {
            return Err(unknown_action(&written_verb).or_at(&head.place));
        }
        if let Some(second) = entries.iter().find(|entry| is_verb(&entry.key)) {
            let message = format!(
                "`{}` is a second action in the step that starts with `{verb}`",
                second.key
            );
            return Err(second
                .place
                .problem(message)
                .hint("start each step with `- `"));
        }

        let mut parameters = if is_long_form {
            Vec::new()
        } else {
            parameters_of(&verb, &head)?
        };
        let options = StepOptions::take(&mut parameters, &head.place)?.or(&outer_options);
        parameters.extend(entries);
        let mut step = Self {
            verb,
            place: head.place,
            options,
            parameters,
            has_selector_keys: false,
        };
        let target = step.take_target()?;
        if verbs::takes_element(&step.verb) {
            step.set_element_target(target)?;
        } else if let Some(target) = target {
            step.set_plain_target(target);
        }
        Ok(step)
    }

    /// Removes and returns the step's subject, which Tapp calls `target`, `field` or `of` in any step.
    fn take_target(&mut self) -> Result<Option<Entry>, Problem> {
        let taken = ["target", "field", "of"].map(|key| self.take_parameter(key));
        let mut spellings = taken.into_iter().flatten();
        let Some(first) = spellings.next() else {
            return Ok(None);
        };
        if let Some(second) = spellings.find(|other| !has_same_text(&first, other)) {
            let message = format!("`{}` and `{}` both name the target", first.key, second.key);
            return Err(second.place.problem(message).hint("remove one of the two"));
        }
        Ok(Some(first))
    }

    /// For an action that takes no element, turns the target into the action's main parameter, as
    /// in `{action: swipe, target: up}`.
    fn set_plain_target(&mut self, target: Entry) {
        if is_empty(&target) {
            return;
        }
        let main_key = verbs::short_form_key(&self.verb);
        let is_main = |entry: &&Entry| entry.has_key("value") || Some(&*entry.key) == main_key;
        match (main_key, self.parameters.iter().find(is_main)) {
            (Some(key), None) => self.parameters.push(target.with_key(key)),
            (_, Some(main)) if has_same_text(main, &target) => {}
            // The target stays among the parameters, where `read` refuses it as an unknown key.
            _ => self.parameters.push(target),
        }
    }

    /// For an action that takes an element, stores its selector under `target`. The selector is
    /// either the given target or the selector keys among the parameters.
    fn set_element_target(&mut self, mut target: Option<Entry>) -> Result<(), Problem> {
        let is_press = self.verb == "press";
        if is_press && self.has("on") {
            let problem = self.place.problem("`press` has no `on`");
            return Err(problem.hint("name the element with `target`"));
        }
        let has_own_states = self.verb == "assert_state" || self.verb == "type";
        let is_selector_key = |key: &str| {
            SELECTOR_KEYS.contains(&key) || (!has_own_states && STATE_KEYS.contains(&key))
        };
        let selector_entries: Vec<_> = self
            .parameters
            .extract_if(.., |entry| is_selector_key(&entry.key))
            .collect();
        if let Some(first) = selector_entries.first() {
            if target.is_some() {
                return Err(selector_beside_target(first));
            }
            self.has_selector_keys = true;
            let selector = Node::map(&self.place, selector_entries);
            target = Some(Entry::new("target", selector));
        }
        if let Some(target) = target {
            // In the long form of `press`, the target may be the key to press.
            let is_key = is_press && !self.has("key") && !self.has("value");
            let parameter = if is_key { "key" } else { "target" };
            self.parameters.push(target.with_key(parameter));
        }
        Ok(())
    }

    fn take_parameter(&mut self, key: &str) -> Option<Entry> {
        let position = self
            .parameters
            .iter()
            .position(|entry| entry.has_key(key))?;
        Some(self.parameters.remove(position))
    }

    fn parameter(&self, key: &str) -> Option<&Entry> {
        self.parameters.iter().find(|entry| entry.has_key(key))
    }

    fn has(&self, key: &str) -> bool {
        self.parameter(key).is_some()
    }

    /// Sets a parameter to `text`, unless the step has it under one of its spellings.
    pub fn default_to(&mut self, spellings: &[&str], text: &str) {
        if !spellings.iter().any(|key| self.has(key)) {
            self.parameters
                .push(Entry::new(spellings[0], Node::text(&self.place, text)));
        }
    }

    /// Returns the step with its variables expanded, as `{verb: parameters}`, the form that [`Verb`] is deserialized from.
    pub fn expand(
        &self,
        variables: &Variables,
        expansion: &mut Expansion,
    ) -> Result<Node, Problem> {
        let mut parameters = self.parameters.clone();
        for parameter in &mut parameters {
            if !UNEXPANDED_KEYS.contains(&&*parameter.key) {
                parameter.node = variables.expand_in(&parameter.node, expansion)?;
            }
        }
        let parameters = Node::map(&self.place, parameters);
        Ok(Node::map(
            &self.place,
            vec![Entry::new(&self.verb, parameters)],
        ))
    }

    /// Reads the result of [`Self::expand`]. A parameter
    /// that the action does not have is an error.
    pub fn read(&self, expanded: &Node) -> Result<Verb, Problem> {
        let (verb, unknown_keys) = match expanded.read_leniently() {
            Ok(read) => read,
            Err(problem) => return Err(self.misspelt_common_key().unwrap_or(problem)),
        };
        let Some(key) = unknown_keys
            .into_iter()
            .find(|key| !self.is_redundant_value(&key.name))
        else {
            return Ok(verb);
        };
        if let Some(problem) = self.misspelt_common_key() {
            return Err(problem);
        }
        if self.has_selector_keys {
            let hint = format!("a selector has: {}", SELECTOR_KEYS.join(", "));
            return Err(key.problem.hint(hint));
        }
        Err(key.problem)
    }

    /// Looks for a misspelling of a key that normalizing removes. [`Verb`] does not know those keys,
    /// so its errors cannot suggest them.
    fn misspelt_common_key(&self) -> Option<Problem> {
        let common_keys = [OPTION_KEYS, &["field", "of"], SELECTOR_KEYS].concat();
        let is_similar =
            |entry: &&Entry| entry.key.len() > 3 && closest(&entry.key, &common_keys).is_some();
        let entry = self.parameters.iter().find(is_similar)?;
        if common_keys.contains(&&*entry.key) {
            return None;
        }
        Some(Problem::unknown("key", &entry.key, &common_keys).or_at(&entry.place))
    }

    /// Whether `key` is the `value` that Tapp adds to every compiled step, whatever its action. That
    /// value is empty or repeats the target.
    fn is_redundant_value(&self, key: &str) -> bool {
        if key != "value" {
            return false;
        }
        let Some(value) = self.parameter("value") else {
            return false;
        };
        let repeats_target = self
            .parameter("target")
            .is_some_and(|target| has_same_text(target, value));
        is_empty(value) || repeats_target
    }
}

fn is_empty(entry: &Entry) -> bool {
    entry.node.is_null() || entry.node.as_text() == Some("")
}

fn has_same_text(one: &Entry, other: &Entry) -> bool {
    one.node.as_text().is_some() && one.node.as_text() == other.node.as_text()
}

/// Returns the parameters that follow the colon in `verb: ...`.
fn parameters_of(verb: &str, head: &Entry) -> Result<Vec<Entry>, Problem> {
    let node = &head.node;
    if let Some(entries) = node.entries() {
        return Ok(entries.to_vec());
    }
    let short_form_key = verbs::short_form_key(verb);
    if short_form_key == Some("target") {
        if node.is_null() {
            let problem = head.place.problem(format!("`{verb}` needs a target"));
            let hint = "name the element after the colon; quote a name that starts with `#`";
            return Err(problem.hint(hint));
        }
    } else if node.is_null() || (is_bare_true(node) && short_form_key != Some("script")) {
        return Ok(Vec::new());
    }
    match short_form_key {
        Some(key) => Ok(vec![Entry::new(key, node.clone())]),
        None => Err(no_short_form(verb, &head.place)),
    }
}

fn is_bare_true(node: &Node) -> bool {
    matches!(&node.value, Value::Scalar { text, bare: true } if text.eq_ignore_ascii_case("true"))
}

fn no_short_form(verb: &str, place: &Place) -> Problem {
    let problem = place.problem(format!("`{verb}` takes a map of parameters, not one value"));
    match verb {
        "type" | "select" => problem.hint(format!(
            "write it like `{verb}: {{field: Country, value: Peru}}`"
        )),
        "assert_text" => problem.hint(
            "write it like `assert_text: {of: total, contains: \"42\"}`, or use `assert_exists`",
        ),
        "upload" => problem.hint("write it like `upload: {field: Photo, file: cat.png}`"),
        "drag" => problem.hint("write it like `drag: {from: Card, to: Done}`"),
        _ if verbs::takes_element(verb) => {
            problem.hint(format!("write it like `{verb}: {{of: Title, ...}}`"))
        }
        _ => problem.hint(format!(
            "write `{verb}: true` if there is nothing to give it"
        )),
    }
}

fn selector_beside_target(selector_entry: &Entry) -> Problem {
    let hint = if selector_entry.has_key("text") {
        "what is typed or chosen is `value`"
    } else {
        "write the whole selector as one map, like `{label: Save, index: 1}`"
    };
    let message = format!("`{}` cannot be combined with a target", selector_entry.key);
    selector_entry.place.problem(message).hint(hint)
}

fn not_a_map(step: &Node) -> Problem {
    let problem = step
        .place
        .problem("a step must be a map of an action and its parameters");
    match step.as_text().filter(|text| is_verb(text)) {
        Some(verb) => problem.hint(format!("write `- {verb}: true`")),
        None => problem.hint("write it like `- tap: Save`, with a space after the colon"),
    }
}

fn is_verb(word: &str) -> bool {
    verbs::names()
        .iter()
        .any(|name| name.eq_ignore_ascii_case(word))
}

fn unknown_action(word: &str) -> Problem {
    let problem = Problem::unknown(
        "action",
        word,
        &[verbs::names(), &["task", "if", "repeat"]].concat(),
    );
    match verbs::translation(&word.to_lowercase()) {
        Some(meant) => Problem {
            message: format!("unknown action `{word}`; did you mean `{meant}`?"),
            ..problem
        },
        None => problem,
    }
}
