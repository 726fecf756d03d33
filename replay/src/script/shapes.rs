//! Brings the three ways of writing a step (`tap: Save`, `tap: {...}`, `{action: tap, ...}`) to one.

use schemars::JsonSchema;
use serde::Deserialize;

use super::dialog::Dialog;
use super::document::{Entry, Node, Place, Problem, Value, closest};
use super::verbs::{self, SELECTOR_KEYS, Verb};

/// Room for any real wait, and far from where adding it to a clock would overflow.
pub const MAX_TIMEOUT_MS: u64 = 24 * 60 * 60 * 1000;

const OPTION_KEYS: &[&str] = &["timeoutMs", "timeout", "optional", "dialog"];
/// Keys beside an action that say nothing about what it does.
const ASIDE_KEYS: &[&str] = &[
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
    /// Takes the options out of a step's entries.
    pub fn take(entries: &mut Vec<Entry>, place: &Place) -> Result<Self, Problem> {
        entries.retain(|entry| !ASIDE_KEYS.contains(&&*entry.key));
        let own = entries
            .extract_if(.., |entry| OPTION_KEYS.contains(&&*entry.key))
            .collect();
        let options: Self = Node::map(place, own).read()?;
        within_a_day(options.timeout_ms, place)?;
        Ok(options)
    }

    #[must_use]
    pub fn or(self, outer: &Self) -> Self {
        Self {
            timeout_ms: self.timeout_ms.or(outer.timeout_ms),
            optional: self.optional.or(outer.optional),
            dialog: self.dialog.or_else(|| outer.dialog.clone()),
        }
    }
}

pub fn within_a_day(ms: Option<u64>, place: &Place) -> Result<(), Problem> {
    match ms {
        Some(ms) if ms > MAX_TIMEOUT_MS => Err(place
            .problem(format!("{ms} ms is longer than a day"))
            .hint("times are in milliseconds")),
        _ => Ok(()),
    }
}

/// A step as an action's name and a map of parameters.
pub struct Shape {
    pub verb: String,
    pub place: Place,
    pub options: StepOptions,
    parameters: Vec<Entry>,
    has_selector_keys: bool,
}

impl Shape {
    pub fn of(step: &Node) -> Result<Self, Problem> {
        let mut entries = step.entries().ok_or_else(|| not_a_map(step))?.to_vec();
        let beside = StepOptions::take(&mut entries, &step.place)?;
        let named = entries.iter().position(|entry| *entry.key == *"action");
        let position = named
            .or_else(|| entries.iter().position(|entry| is_verb(&entry.key)))
            .unwrap_or(0);
        if entries.is_empty() {
            return Err(step
                .place
                .problem("the step has no action")
                .hint("write it like `- tap: Save`"));
        }
        let head = entries.remove(position);
        let written = if named.is_some() {
            head.node.read()?
        } else {
            head.key.to_string()
        };
        let verb = written.to_lowercase();
        if !is_verb(&verb) {
            return Err(unknown_action(&written).or_at(&head.place));
        }
        if let Some(second) = entries.iter().find(|entry| is_verb(&entry.key)) {
            return Err(second
                .place
                .problem(format!(
                    "`{}` is a second action in the step that starts with `{verb}`",
                    second.key
                ))
                .hint("start each step with `- `"));
        }
        let mut inner = if named.is_some() {
            Vec::new()
        } else {
            parameters_of(&verb, &head)?
        };
        let options = StepOptions::take(&mut inner, &head.place)?.or(&beside);
        inner.extend(entries);
        let mut shape = Self {
            verb,
            place: head.place,
            options,
            parameters: inner,
            has_selector_keys: false,
        };
        shape.gather_target()?;
        Ok(shape)
    }

    /// Tapp calls the subject of any step `target`, `field` or `of`.
    fn gather_target(&mut self) -> Result<(), Problem> {
        let mut spellings = ["target", "field", "of"]
            .map(|key| self.take(key))
            .into_iter()
            .flatten();
        let mut target = spellings.next();
        if let Some(first) = &target
            && let Some(second) = spellings.find(|other| !says_the_same(first, other))
        {
            let message = format!("`{}` and `{}` both name the target", first.key, second.key);
            return Err(second.place.problem(message).hint("remove one of the two"));
        }
        if !verbs::takes_element(&self.verb) {
            let Some(target) = target.filter(|target| !is_empty(target)) else {
                return Ok(());
            };
            let key = verbs::short_form_key(&self.verb);
            let is_own = |entry: &&Entry| *entry.key == *"value" || Some(&*entry.key) == key;
            match (key, self.parameters.iter().find(is_own)) {
                (Some(key), None) => self.parameters.push(Entry {
                    key: key.into(),
                    ..target
                }),
                (_, Some(own)) if says_the_same(own, &target) => {}
                // Left among the parameters, it is refused as unknown.
                _ => self.parameters.push(target),
            }
            return Ok(());
        }
        if self.verb == "press" && self.has("on") {
            return Err(self
                .place
                .problem("`press` has no `on`")
                .hint("name the element with `target`"));
        }
        let mut parts: Vec<_> = self
            .parameters
            .extract_if(.., |it| SELECTOR_KEYS.contains(&&*it.key))
            .collect();
        self.has_selector_keys = !parts.is_empty();
        if let Some(part) = parts.first() {
            if target.is_some() {
                let hint = match &*part.key {
                    "text" => "what is typed or chosen is `value`",
                    _ => "write the whole selector as one map, like `{label: Save, index: 1}`",
                };
                return Err(part
                    .place
                    .problem(format!("`{}` cannot be combined with a target", part.key))
                    .hint(hint));
            }
            target = Some(Entry::new(
                "target",
                Node::map(&self.place, std::mem::take(&mut parts)),
            ));
        }
        // The long form of `press` may carry its key as the target.
        let is_key = self.verb == "press" && !self.has("key") && !self.has("value");
        self.parameters.extend(target.map(|it| Entry {
            key: if is_key { "key" } else { "target" }.into(),
            ..it
        }));
        Ok(())
    }

    fn take(&mut self, key: &str) -> Option<Entry> {
        self.parameters
            .iter()
            .position(|entry| *entry.key == *key)
            .map(|position| self.parameters.remove(position))
    }

    fn has(&self, key: &str) -> bool {
        self.parameters.iter().any(|entry| *entry.key == *key)
    }

    /// Gives a parameter its default, unless one of its spellings is there.
    pub fn default_to(&mut self, spellings: &[&str], text: &str) {
        if !spellings.iter().any(|key| self.has(key)) {
            self.parameters
                .push(Entry::new(spellings[0], Node::text(&self.place, text)));
        }
    }

    /// The step as [`Verb`] reads it.
    pub fn node(&self) -> Node {
        Node::map(
            &self.place,
            vec![Entry::new(
                &self.verb,
                Node::map(&self.place, self.parameters.clone()),
            )],
        )
    }

    /// Reads the expanded [`Self::node`]. A parameter that the action does not have is an error.
    pub fn read(&self, node: &Node) -> Result<Verb, Problem> {
        let spellings = [OPTION_KEYS, &["field", "of"], SELECTOR_KEYS].concat();
        let misspelt = self
            .parameters
            .iter()
            .find(|it| it.key.len() > 3 && closest(&it.key, &spellings).is_some());
        let misspelt = misspelt.filter(|entry| !spellings.contains(&&*entry.key));
        let misspelt = misspelt
            .map(|entry| Problem::unknown("key", &entry.key, &spellings).or_at(&entry.place));
        let (verb, unknown) = node
            .read_leniently()
            .map_err(|problem| misspelt.clone().unwrap_or(problem))?;
        let Some(key) = unknown.into_iter().find(|key| !self.is_filler(&key.name)) else {
            return Ok(verb);
        };
        if let Some(misspelt) = misspelt {
            return Err(misspelt);
        }
        if self.has_selector_keys {
            let hint = format!("a selector has: {}", SELECTOR_KEYS.join(", "));
            return Err(key.problem.hint(hint));
        }
        Err(key.problem)
    }

    /// Tapp's compiled steps have a `value` whatever the action: empty, or the target once more.
    fn is_filler(&self, key: &str) -> bool {
        let entry = |key: &str| self.parameters.iter().find(|entry| *entry.key == *key);
        let repeats_target =
            |value| entry("target").is_some_and(|target| says_the_same(target, value));
        key == "value" && entry(key).is_some_and(|value| is_empty(value) || repeats_target(value))
    }
}

fn is_empty(entry: &Entry) -> bool {
    entry.node.is_null() || entry.node.as_text() == Some("")
}

fn says_the_same(one: &Entry, other: &Entry) -> bool {
    one.node.as_text().is_some() && one.node.as_text() == other.node.as_text()
}

fn parameters_of(verb: &str, head: &Entry) -> Result<Vec<Entry>, Problem> {
    if let Some(entries) = head.node.entries() {
        return Ok(entries.to_vec());
    }
    let is_true = matches!(&head.node.value, Value::Scalar { text, bare: true } if text.eq_ignore_ascii_case("true"));
    let says_nothing = head.node.is_null() || is_true;
    match verbs::short_form_key(verb) {
        Some("target") if head.node.is_null() => Err(head
            .place
            .problem(format!("`{verb}` needs a target"))
            .hint("name the element after the colon; quote a name that starts with `#`")),
        key if says_nothing && key != Some("target") => Ok(Vec::new()),
        Some(key) => Ok(vec![Entry::new(key, head.node.clone())]),
        None => {
            Err(head.place.problem(format!("`{verb}` takes a map of parameters, not one value")).hint(match verb {
                "type" | "select" => format!("write it like `{verb}: {{field: Country, value: Peru}}`"),
                "assert_text" => {
                    "write it like `assert_text: {of: total, contains: \"42\"}`, or use `assert_exists`".into()
                }
                "upload" => "write it like `upload: {field: Photo, file: cat.png}`".into(),
                "drag" => "write it like `drag: {from: Card, to: Done}`".into(),
                _ => format!("write `{verb}: true` if there is nothing to give it"),
            }))
        }
    }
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
    let problem = Problem::unknown("action", word, &[verbs::names(), &["task"]].concat());
    match verbs::translation(&word.to_lowercase()) {
        Some(meant) => Problem {
            message: format!("unknown action `{word}`; did you mean `{meant}`?"),
            ..problem
        },
        None => problem,
    }
}
