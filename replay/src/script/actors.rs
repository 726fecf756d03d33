//! Keeps a separate set of variables for each actor of a Scenario or a contract.

use retap_store::{Result, Step};

use super::browser::ScriptBrowser;
use super::compiler::{Compiler, StepContext};
use super::document::{Entry, Node, Problem};
use super::variables::Variables;

const MAX_ACTORS: usize = 32;

/// One of a script's several users. Each gets an isolated browser context.
#[derive(Clone)]
pub struct Actor {
    pub name: String,
    /// Where this actor starts, if not on the script's start page.
    pub url: Option<String>,
    pub browser: ScriptBrowser,
}

/// The actors of a script, in the order of their declaration.
pub(super) struct ActorScopes {
    scopes: Vec<ActorScope>,
    /// The script's own `browser`, to which an actor's adds.
    shared_browser: Option<Node>,
}

struct ActorScope {
    actor: Actor,
    variables: Variables,
}

impl ActorScopes {
    pub fn new(shared_browser: Option<&Node>) -> Self {
        Self {
            scopes: Vec::new(),
            shared_browser: shared_browser.cloned(),
        }
    }

    /// Adds an actor. `definitions` are the actor's own variables, which override the shared ones.
    pub fn add(
        &mut self,
        compiler: &mut Compiler<'_>,
        entry: &Entry,
        definitions: &[Entry],
        shared: &Variables,
    ) -> Result<()> {
        if self.scopes.len() == MAX_ACTORS {
            let problem = entry
                .place
                .problem(format!("there are more than {MAX_ACTORS} actors"));
            return Err(problem.hint("use fewer").into());
        }
        let mut variables = shared.clone();
        compiler.define_with_environment(&mut variables, definitions)?;
        let url = match entry.node.get("url") {
            Some(url) => Some(variables.expand_in(url, &mut compiler.expansion)?.read()?),
            None => None,
        };
        let own_browser = entry.node.get("browser").into_iter();
        let browsers: Vec<&Node> = own_browser.chain(&self.shared_browser).collect();
        let actor = Actor {
            name: entry.key.to_string(),
            url,
            browser: compiler.compile_browser(&browsers, &variables, true)?,
        };
        self.scopes.push(ActorScope { actor, variables });
        Ok(())
    }

    /// Compiles `step` for the actor that `written` names. Variables that the step saves become
    /// visible to every actor.
    pub fn compile_step(
        &mut self,
        compiler: &mut Compiler<'_>,
        written: &Node,
        step: &Node,
        context: &StepContext,
        steps: &mut Vec<Step>,
    ) -> Result<()> {
        let position = self.position_of_actor(written)?;
        let has_several = self.scopes.len() > 1;
        let scope = &mut self.scopes[position];
        let actor = if has_several {
            Some(scope.actor.name.clone())
        } else {
            None
        };
        let context = StepContext {
            actor,
            ..context.clone()
        };
        compiler.compile_step(step, &context, &mut scope.variables, steps)?;
        for (name, value) in compiler.saved.drain(..) {
            for scope in &mut self.scopes {
                scope.variables.define_literal(&name, &value);
            }
        }
        Ok(())
    }

    /// Finds the actor that a step names. A step may leave it out if there is only one.
    fn position_of_actor(&self, step: &Node) -> Result<usize, Problem> {
        let names: Vec<&str> = self
            .scopes
            .iter()
            .map(|scope| scope.actor.name.as_str())
            .collect();
        let Some(actor) = step.get("actor") else {
            if names.len() == 1 {
                return Ok(0);
            }
            let problem = step.place.problem("the step does not say whose it is");
            return Err(problem.hint(format!("add `actor:` with one of {}", names.join(", "))));
        };
        let name: String = actor.read()?;
        let position = names.iter().position(|known| *known == name);
        position.ok_or_else(|| Problem::unknown("actor", &name, &names).or_at(&actor.place))
    }

    /// Returns the browser of the only actor. If there are several, each keeps their own.
    pub fn sole_browser(&self) -> ScriptBrowser {
        match &self.scopes[..] {
            [only] => only.actor.browser.clone(),
            _ => ScriptBrowser::default(),
        }
    }

    /// Returns the actors, or none if there is only one, since a single user needs no name.
    pub fn into_actors(self) -> Vec<Actor> {
        if self.scopes.len() <= 1 {
            return Vec::new();
        }
        self.scopes.into_iter().map(|scope| scope.actor).collect()
    }
}
