//! Expands `$NAME` and `${NAME}` in a script's text.

use std::collections::{BTreeSet, HashMap};

use retap_engine::runner::variables::names_in;
use retap_store::secrets::{self, Secrets};
use retap_store::{MARKER_START, variable_marker};

use super::document::{Node, Place, Problem, closest};

pub const TEST_EMAIL: &str = "TEST_EMAIL";
pub const TEST_PASSWORD: &str = "TEST_PASSWORD";
/// The variable that always stands for `$`, so that `${DOLLAR}HOME` is the text `$HOME`.
pub const DOLLAR: &str = "DOLLAR";

/// The longest allowed chain of variables that refer to other variables.
const MAX_DEPTH: usize = 5;
/// The most bytes that variables and Task inputs may add to one script.
const MAX_EXPANSION: usize = 32 << 20;
/// The bytes that each replacement is charged on top of its text, so that empty replacements reach
/// the limit too.
const REPLACEMENT_WEIGHT: usize = 32;

#[derive(Clone, Default)]
pub struct Variables {
    values: HashMap<String, Variable>,
    /// The lengths of the names, for finding the longest one that a text starts with.
    lengths: BTreeSet<usize>,
    secret_names: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Script,
    /// The value was given with `--var`, and no file overrides it.
    CommandLine,
    /// The value is the default for a credential that the user did not give.
    BuiltIn,
}

#[derive(Clone)]
struct Variable {
    text: String,
    /// Whether a `$` in the text is only a dollar sign, as it is in a password.
    is_literal: bool,
    origin: Origin,
}

/// The state that all expansions in one script share.
#[derive(Default)]
pub struct Expansion {
    pub secrets: Secrets,
    /// Whether `$TEST_EMAIL` or `$TEST_PASSWORD` was used.
    pub used_login: bool,
    /// Where a built-in credential was first used.
    pub used_built_in: Option<Place>,
    /// If this is set, unknown variables are collected here and are no error. A Task that is
    /// compiled alone sets it, since its caller may define them.
    pub unknown: Option<Vec<Problem>>,
    /// The bytes charged so far against [`MAX_EXPANSION`].
    charged: usize,
}

impl Expansion {
    /// Counts one replacement against the script's limit.
    pub fn charge(&mut self, text: &str, place: &Place) -> Result<(), Problem> {
        self.charged += REPLACEMENT_WEIGHT + text.len();
        if self.charged > MAX_EXPANSION {
            let message = format!("variables expand to more than {} MB", MAX_EXPANSION >> 20);
            return Err(place
                .problem(message)
                .hint("nest fewer variables inside one another"));
        }
        Ok(())
    }

    /// Collects the problem if unknown variables are being collected, and returns it otherwise.
    fn report_unknown(&mut self, problem: Problem) -> Result<(), Problem> {
        let Some(collected) = &mut self.unknown else {
            return Err(problem);
        };
        collected.push(problem);
        Ok(())
    }
}

impl Variables {
    /// Defines a variable whose text may refer to other variables.
    pub fn define(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_literal: false,
                origin: Origin::Script,
            },
        );
    }

    /// Defines a variable whose text is not expanded further.
    pub fn define_literal(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_literal: true,
                origin: Origin::Script,
            },
        );
    }

    pub fn define_built_in(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_literal: true,
                origin: Origin::BuiltIn,
            },
        );
    }

    pub fn define_from_command_line(&mut self, name: &str, text: &str) {
        self.values.remove(name);
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_literal: self.is_secret(name),
                origin: Origin::CommandLine,
            },
        );
    }

    fn insert(&mut self, name: &str, variable: Variable) {
        if !name.is_empty() && !self.is_from_command_line(name) {
            self.lengths.insert(name.len());
            self.values.insert(name.to_owned(), variable);
        }
    }

    pub fn is_from_command_line(&self, name: &str) -> bool {
        self.values
            .get(name)
            .is_some_and(|known| known.origin == Origin::CommandLine)
    }

    pub fn is_built_in(&self, name: &str) -> bool {
        self.values
            .get(name)
            .is_some_and(|known| known.origin == Origin::BuiltIn)
    }

    /// Marks a variable as secret. If its text is only a reference to another variable, that one is
    /// marked too, so that the placeholder has the name under which the user gave the secret.
    pub fn make_secret(&mut self, name: &str) {
        let mut name = name.to_owned();
        while self.secret_names.insert(name.clone()) {
            let Some(referenced) = self.alias_target(&name) else {
                return;
            };
            name = referenced.to_owned();
        }
    }

    /// Returns `OTHER` if the variable's whole text is `$OTHER` and `OTHER` is defined.
    fn alias_target(&self, name: &str) -> Option<&str> {
        let variable = self.values.get(name)?;
        if variable.is_literal {
            return None;
        }
        let target = variable.text.strip_prefix('$');
        target.filter(|target| self.is_defined(target))
    }

    fn is_secret(&self, name: &str) -> bool {
        self.secret_names.contains(name) || name.to_ascii_uppercase().ends_with("PASSWORD")
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// Splits the text after a `$` into the longest defined name that it starts with, and the rest.
    pub fn reference<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        if let Some((name, rest)) = braced(text) {
            if !self.is_defined(name) {
                return None;
            }
            return Some((name, rest));
        }
        let longest_first = self.lengths.iter().rev();
        let mut splits = longest_first.filter_map(|&length| text.split_at_checked(length));
        splits.find(|(name, rest)| {
            // Older saved Flows write the text `$HOME` as `$DOLLARHOME`.
            let is_escape = *name == DOLLAR && !rest.starts_with('_');
            self.is_defined(name) && (is_escape || !rest.starts_with(is_name_character))
        })
    }

    /// Whether `text` refers directly to the variable `name`.
    pub fn refers_to(&self, text: &str, name: &str) -> bool {
        let after_dollars = text.split('$').skip(1);
        let mut references = after_dollars.filter_map(|after| self.reference(after));
        references.any(|(referenced, _)| referenced == name)
    }

    /// Returns the problem with a `$` that names no variable, or `None` if it is plain text such as
    /// `$5`, `$B2` or `?$filter=`. `before` and `after` are the text on either side of the `$`.
    fn unknown_variable(&self, before: &str, after: &str) -> Option<Problem> {
        let (name, rest) = braced(after).unwrap_or_else(|| after.split_at(name_length(after)));
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(is_name_character);
        if !is_name {
            return None;
        }
        let mut known: Vec<&str> = self.values.keys().map(String::as_str).collect();
        known.sort_unstable();
        known.retain(|&known| known != DOLLAR);
        let letters = name.chars().filter(char::is_ascii_alphabetic).count();
        let is_upper_case =
            letters > 1 && !name.contains(|letter: char| letter.is_ascii_lowercase());
        let is_whole_text = before.is_empty() && rest.is_empty();
        let is_misspelt = name.len() > 2 && closest(name, &known).is_some();
        let prefix = known.iter().rfind(|&&known| name.starts_with(known));
        // If the script has lower-case variables, a lower-case word may be meant as one too.
        let is_in_own_style = !before.ends_with(is_name_character)
            && known.iter().any(|known| known.contains(char::is_lowercase));
        if !(is_upper_case || is_whole_text || is_misspelt || is_in_own_style || prefix.is_some()) {
            return None;
        }
        let mut problem = Problem::unknown("variable", name, &known);
        if let Some(prefix) = prefix
            && !is_misspelt
        {
            let suffix = &name[prefix.len()..];
            problem.message =
                format!("unknown variable `{name}`; did you mean `${{{prefix}}}{suffix}`?");
        }
        Some(problem.hint(format!(
            "define it under `vars` or pass --var {name}=VALUE; for a plain dollar sign, write ${{{DOLLAR}}}"
        )))
    }

    /// Replaces the variables in `text`. A secret is replaced by its placeholder.
    pub fn expand(
        &self,
        text: &str,
        place: &Place,
        expansion: &mut Expansion,
    ) -> Result<String, Problem> {
        self.expand_at_depth(0, Origin::Script, text, place, expansion)
    }

    /// Returns a copy of `node` in which every scalar is expanded.
    pub fn expand_in(&self, node: &Node, expansion: &mut Expansion) -> Result<Node, Problem> {
        node.rewritten(&mut |text, place| {
            if !text.contains('$') {
                return Ok(None);
            }
            self.expand(text, place, expansion).map(Some)
        })
    }

    /// Expands a text that comes from `origin` and lies `depth` variables deep.
    fn expand_at_depth(
        &self,
        depth: usize,
        origin: Origin,
        mut text: &str,
        place: &Place,
        expansion: &mut Expansion,
    ) -> Result<String, Problem> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            // A marker has been expanded already, and waits for the run's own value.
            if before.ends_with(MARKER_START) {
                expanded.push('$');
                text = after;
                continue;
            }
            if let Some((name, rest)) = self.reference(after) {
                expanded.push_str(&self.value_of(name, depth, place, expansion)?);
                text = rest;
                continue;
            }
            // The shell has already expanded a value from the command line, so a `$` that is left
            // in one is meant literally.
            if origin == Origin::Script
                && let Some(problem) = self.unknown_variable(&expanded, after)
            {
                expansion.report_unknown(problem.or_at(place))?;
            }
            expansion.charge("", place)?;
            expanded.push('$');
            text = after;
        }
        Ok(expanded + text)
    }

    /// Returns the expanded value of a defined variable, or its placeholder if it is secret.
    fn value_of(
        &self,
        name: &str,
        depth: usize,
        place: &Place,
        expansion: &mut Expansion,
    ) -> Result<String, Problem> {
        if depth == MAX_DEPTH {
            let problem = place.problem(format!(
                "the variable `{name}` refers to itself, or variables are nested more than {MAX_DEPTH} deep"
            ));
            return Err(problem.hint("give one of them a plain value"));
        }
        if name == TEST_EMAIL || name == TEST_PASSWORD {
            expansion.used_login = true;
        }
        let variable = &self.values[name];
        if variable.origin == Origin::BuiltIn && expansion.used_built_in.is_none() {
            expansion.used_built_in = Some(place.clone());
        }
        expansion.charge(&variable.text, place)?;
        let value = if variable.is_literal {
            variable.text.clone()
        } else {
            self.expand_at_depth(depth + 1, variable.origin, &variable.text, place, expansion)?
        };
        if !self.is_secret(name) || value == variable_marker(name) {
            return Ok(value);
        }
        if names_in(&value).next().is_some() {
            let problem =
                place.problem(format!("the secret `{name}` depends on a value of the run"));
            return Err(problem.hint("give it a fixed value"));
        }
        let secret_name = if name == TEST_PASSWORD {
            secrets::PASSWORD
        } else {
            name
        };
        Ok(expansion.secrets.protect(secret_name, &value))
    }
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn name_length(text: &str) -> usize {
    text.find(|character| !is_name_character(character))
        .unwrap_or(text.len())
}

/// Splits a text that starts with `{NAME}` into the name and the rest.
fn braced(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{')?;
    let end = inner.find(['}', '$'])?;
    Some((&inner[..end], inner[end..].strip_prefix('}')?))
}
