//! `$NAME` in a script's text.

use std::collections::{BTreeSet, HashMap};

use retap_store::secrets::{self, Secrets};

use super::document::{Node, Place, Problem, closest};

pub const TEST_EMAIL: &str = "TEST_EMAIL";
pub const TEST_PASSWORD: &str = "TEST_PASSWORD";
/// Always stands for `$`, so that `${DOLLAR}HOME` is the text `$HOME`.
pub const DOLLAR: &str = "DOLLAR";

/// How far variables may refer to variables.
const MAX_DEPTH: usize = 5;
/// The most text that variables and Task inputs may add to one script.
const MAX_EXPANSION: usize = 32 << 20;
/// What a replacement counts for beside its text, so that empty ones run out too.
const REPLACEMENT_WEIGHT: usize = 32;

#[derive(Clone, Default)]
pub struct Variables {
    values: HashMap<String, Variable>,
    /// The lengths of the names, for finding the longest one that a text starts with.
    lengths: BTreeSet<usize>,
    secret: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Script,
    /// No file overrides it.
    CommandLine,
    /// It stands in for a credential that nobody gave.
    BuiltIn,
}

#[derive(Clone)]
struct Variable {
    text: String,
    /// A `$` in it is only a dollar sign, as in a password.
    is_final: bool,
    origin: Origin,
}

/// What expanding has produced so far in one script.
#[derive(Default)]
pub struct Expansion {
    pub secrets: Secrets,
    /// Whether `$TEST_EMAIL` or `$TEST_PASSWORD` was used.
    pub used_login: bool,
    /// Where a built-in credential was first used.
    pub used_built_in: Option<Place>,
    /// Set while unknown names may belong to a caller, to collect them in the place of refusing them.
    pub unknown: Option<Vec<Problem>>,
    spent: usize,
}

impl Expansion {
    pub fn spend(&mut self, text: &str, place: &Place) -> Result<(), Problem> {
        self.spent += REPLACEMENT_WEIGHT + text.len();
        if self.spent > MAX_EXPANSION {
            return Err(place
                .problem(format!(
                    "variables expand to more than {} MB",
                    MAX_EXPANSION >> 20
                ))
                .hint("nest fewer variables inside one another"));
        }
        Ok(())
    }
}

impl Variables {
    pub fn define(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_final: false,
                origin: Origin::Script,
            },
        );
    }

    pub fn define_final(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_final: true,
                origin: Origin::Script,
            },
        );
    }

    pub fn define_built_in(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_final: true,
                origin: Origin::BuiltIn,
            },
        );
    }

    pub fn pin(&mut self, name: &str, text: &str) {
        self.values.remove(name);
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_final: self.is_secret(name),
                origin: Origin::CommandLine,
            },
        );
    }

    fn insert(&mut self, name: &str, variable: Variable) {
        if !name.is_empty() && !self.is_pinned(name) {
            self.lengths.insert(name.len());
            self.values.insert(name.to_owned(), variable);
        }
    }

    pub fn is_pinned(&self, name: &str) -> bool {
        self.values
            .get(name)
            .is_some_and(|known| known.origin == Origin::CommandLine)
    }

    /// A variable that only stands for another passes it on, so that the secret bears the name it was given by.
    pub fn make_secret(&mut self, name: &str) {
        let mut next = Some(name.to_owned());
        while let Some(name) = next.filter(|name| self.secret.insert(name.clone())) {
            let alias = self
                .values
                .get(&name)
                .filter(|it| !it.is_final)
                .and_then(|it| it.text.strip_prefix('$'));
            next = alias.filter(|alias| self.knows(alias)).map(str::to_owned);
        }
    }

    fn is_secret(&self, name: &str) -> bool {
        self.secret.contains(name) || name.to_ascii_uppercase().ends_with("PASSWORD")
    }

    pub fn knows(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// The variable that the text after a `$` names, and the text after that name.
    pub fn reference<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        if let Some((name, rest)) = braced(text) {
            return self.knows(name).then_some((name, rest));
        }
        self.lengths
            .iter()
            .rev()
            .filter_map(|&length| text.split_at_checked(length))
            .find(|(name, rest)| {
                // Saved Flows have spelt `$HOME` as `$DOLLARHOME`.
                let is_escape = *name == DOLLAR && !rest.starts_with('_');
                self.knows(name) && (is_escape || !rest.starts_with(is_in_name))
            })
    }

    /// The problem with a `$` that names no variable, unless it is plain text such as `$5`, `$B2` or `?$filter=`.
    fn unknown(&self, before: &str, after: &str) -> Option<Problem> {
        let (name, rest) = braced(after).unwrap_or_else(|| after.split_at(name_length(after)));
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(is_in_name);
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
        // A script that names its own variables in lower case may misspell one so too.
        let is_in_own_style = !before.ends_with(is_in_name)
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

    /// Secrets come out as their placeholders.
    pub fn expand(
        &self,
        text: &str,
        place: &Place,
        expansion: &mut Expansion,
    ) -> Result<String, Problem> {
        self.expand_below(0, Origin::Script, text, place, expansion)
    }

    pub fn expand_in(&self, node: &Node, expansion: &mut Expansion) -> Result<Node, Problem> {
        node.rewritten(&mut |text, place| {
            text.contains('$')
                .then(|| self.expand(text, place, expansion))
                .transpose()
        })
    }

    fn expand_below(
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
            let Some((name, rest)) = self.reference(after) else {
                // A shell has already had its say about a value from the command line.
                if origin == Origin::Script
                    && let Some(problem) = self.unknown(&expanded, after)
                {
                    let problem = problem.or_at(place);
                    match &mut expansion.unknown {
                        Some(collected) => collected.push(problem),
                        None => return Err(problem),
                    }
                }
                expansion.spend("", place)?;
                expanded.push('$');
                text = after;
                continue;
            };
            if depth == MAX_DEPTH {
                let problem = place.problem(format!(
                    "the variable `{name}` refers to itself, or variables are nested more than {MAX_DEPTH} deep"
                ));
                return Err(problem.hint("give one of them a plain value"));
            }
            expansion.used_login |= [TEST_EMAIL, TEST_PASSWORD].contains(&name);
            let variable = &self.values[name];
            if variable.origin == Origin::BuiltIn {
                expansion.used_built_in.get_or_insert_with(|| place.clone());
            }
            expansion.spend(&variable.text, place)?;
            let value = if variable.is_final {
                variable.text.clone()
            } else {
                self.expand_below(depth + 1, variable.origin, &variable.text, place, expansion)?
            };
            let secret_name = if name == TEST_PASSWORD {
                secrets::PASSWORD
            } else {
                name
            };
            expanded.push_str(&if self.is_secret(name) {
                expansion.secrets.protect(secret_name, &value)
            } else {
                value
            });
            text = rest;
        }
        Ok(expanded + text)
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn name_length(text: &str) -> usize {
    text.find(|character| !is_in_name(character))
        .unwrap_or(text.len())
}

/// The name in a leading `{NAME}`, and the text after it.
fn braced(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{')?;
    let end = inner.find(['}', '$'])?;
    Some((&inner[..end], inner[end..].strip_prefix('}')?))
}
