//! The actors of a Scenario or a contract, each with variables of their own.

use retap_store::secrets::Secrets;
use retap_store::{Result, Step};

use super::compiler::{Compiler, Frame};
use super::document::{Entry, Node, Problem};
use super::variables::Variables;

const MAX_ACTORS: usize = 32;

/// One of several users of a script, who gets an isolated browser context.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    /// Where this actor starts, if not on the script's start page.
    pub url: Option<String>,
}

#[derive(Default)]
pub(super) struct Cast {
    members: Vec<(Actor, Variables)>,
}

impl Cast {
    /// `definitions` are the actor's own variables, which override the shared ones.
    pub fn add(
        &mut self,
        compiler: &mut Compiler<'_>,
        actor: &Entry,
        definitions: &[Entry],
        shared: &Variables,
    ) -> Result<()> {
        if self.members.len() == MAX_ACTORS {
            return Err(actor
                .place
                .problem(format!("there are more than {MAX_ACTORS} actors"))
                .hint("use fewer")
                .into());
        }
        let mut variables = shared.clone();
        compiler.define_with_environment(&mut variables, definitions)?;
        let url = actor
            .node
            .get("url")
            .map(|url| variables.expand_in(url, &mut compiler.expansion)?.read());
        self.members.push((
            Actor {
                name: actor.key.to_string(),
                url: url.transpose()?,
            },
            variables,
        ));
        Ok(())
    }

    /// Compiles `step` for the actor that `written` names. What it saves is known to every actor afterwards.
    pub fn perform(
        &mut self,
        compiler: &mut Compiler<'_>,
        written: &Node,
        step: &Node,
        frame: &Frame,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let names: Vec<&str> = self
            .members
            .iter()
            .map(|(actor, _)| actor.name.as_str())
            .collect();
        let position = match (
            written.get("actor").map(Node::read::<String>).transpose()?,
            names.len(),
        ) {
            (None, 1) => 0,
            (None, _) => {
                let problem = written.place.problem("the step does not say whose it is");
                return Err(problem
                    .hint(format!("add `actor:` with one of {}", names.join(", ")))
                    .into());
            }
            (Some(name), _) => {
                (names.iter().position(|known| *known == name)).ok_or_else(|| {
                    Problem::unknown("actor", &name, &names).or_at(written.place_of("actor"))
                })?
            }
        };
        let actor = (names.len() > 1).then(|| names[position].to_owned());
        compiler.step(
            step,
            &Frame {
                actor,
                ..frame.clone()
            },
            &mut self.members[position].1,
            steps,
        )?;
        for (name, value) in compiler.saved.drain(..) {
            self.members
                .iter_mut()
                .for_each(|(_, variables)| variables.define_final(&name, &value));
        }
        Ok(())
    }

    /// None if there is only one, who needs no name.
    pub fn into_actors(self) -> Vec<Actor> {
        let has_several = self.members.len() > 1;
        self.members
            .into_iter()
            .map(|(actor, _)| actor)
            .filter(|_| has_several)
            .collect()
    }
}

impl Compiler<'_> {
    /// Defines variables in whose values `$UPPER` is an earlier variable, or else one of the environment.
    pub fn define_with_environment(
        &mut self,
        variables: &mut Variables,
        definitions: &[Entry],
    ) -> Result<()> {
        for Entry { key, node, place } in definitions {
            let text: String = node.read()?;
            if variables.is_pinned(key) {
                continue;
            }
            for rest in text.split('$').skip(1).filter(|rest| {
                rest.trim_start_matches('{')
                    .starts_with(|it: char| it.is_ascii_uppercase())
            }) {
                let is_in_name =
                    |it: char| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_';
                let name = rest
                    .trim_start_matches('{')
                    .split(|it| !is_in_name(it))
                    .next()
                    .unwrap_or_default();
                let is_unknown = |name| !variables.knows(name) && std::env::var_os(name).is_some();
                if is_unknown(name) || variables.reference(rest).is_none() {
                    self.import(variables, name, place);
                    if Secrets::is_secret_name(name) {
                        variables.make_secret(name);
                    }
                }
            }
            // One that builds on its own earlier value must take it now.
            if text.split('$').skip(1).any(|rest| {
                variables
                    .reference(rest)
                    .is_some_and(|(name, _)| name == &**key)
            }) {
                let value = variables.expand(&text, place, &mut self.expansion)?;
                variables.define_final(key, &value);
            } else {
                variables.define(key, &text);
            }
        }
        Ok(())
    }
}
