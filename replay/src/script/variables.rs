//! `$NAME` in a script's text.

use std::collections::{BTreeSet, HashMap};

use retap_store::secrets::{self, Secrets};

use super::document::{Node, Place, Problem};

pub const TEST_EMAIL: &str = "TEST_EMAIL";
pub const TEST_PASSWORD: &str = "TEST_PASSWORD";

/// How far variables may refer to variables; a name deeper than that stays as written.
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

#[derive(Clone)]
struct Variable {
    text: String,
    /// A `$` in it is only a dollar sign, as in a password.
    is_final: bool,
    /// It was given on the command line, so no file overrides it.
    is_pinned: bool,
}

/// What expanding has produced so far in one script.
#[derive(Default)]
pub struct Expansion {
    pub secrets: Secrets,
    /// Whether `$TEST_EMAIL` or `$TEST_PASSWORD` was used.
    pub used_login: bool,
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
                is_pinned: false,
            },
        );
    }

    pub fn define_final(&mut self, name: &str, text: &str) {
        self.insert(
            name,
            Variable {
                text: text.to_owned(),
                is_final: true,
                is_pinned: false,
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
                is_pinned: true,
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
        self.values.get(name).is_some_and(|known| known.is_pinned)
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

    /// The longest name that the text starts with.
    pub fn name_at<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.lengths
            .iter()
            .rev()
            .filter_map(|&length| text.get(..length))
            .find(|name| self.knows(name))
    }

    /// Secrets come out as their placeholders, and unknown names as they were written.
    pub fn expand(
        &self,
        text: &str,
        place: &Place,
        expansion: &mut Expansion,
    ) -> Result<String, Problem> {
        self.expand_below(0, text, place, expansion)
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
        mut text: &str,
        place: &Place,
        expansion: &mut Expansion,
    ) -> Result<String, Problem> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded.push_str(before);
            let Some(name) = self.name_at(after).filter(|_| depth < MAX_DEPTH) else {
                expanded.push('$');
                text = after;
                continue;
            };
            expansion.used_login |= [TEST_EMAIL, TEST_PASSWORD].contains(&name);
            let variable = &self.values[name];
            expansion.spend(&variable.text, place)?;
            let value = match variable.is_final {
                true => variable.text.clone(),
                false => self.expand_below(depth + 1, &variable.text, place, expansion)?,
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
            text = &after[name.len()..];
        }
        Ok(expanded + text)
    }
}
