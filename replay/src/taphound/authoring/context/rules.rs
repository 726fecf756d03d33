//! The rules that the index and its shards must satisfy beyond their shape.
//!
//! Each check returns the first problem that it finds.

use std::collections::BTreeSet;

use super::{
    Index, KnownElement, KnownTransition, Manifest, Module, ModuleKind, Policy, Shard, Summary,
};
use crate::taphound::authoring::first_duplicate;

impl Index {
    pub(super) fn check(&self) -> Result<(), String> {
        self.manifest.check()?;
        self.interaction_policy.check()?;
        check_modules(&self.modules)
    }
}

impl Manifest {
    fn check(&self) -> Result<(), String> {
        if self.files.is_empty() {
            return Err("manifest.files is empty".into());
        }
        if let Some(path) = first_duplicate(self.files.iter().map(|file| &file.path)) {
            return Err(format!("manifest.files has {path} twice"));
        }
        Ok(())
    }
}

impl Policy {
    fn check(&self) -> Result<(), String> {
        for action in &self.forbidden_actions {
            if self.allowed_actions.contains(action) {
                return Err(format!("{} is both allowed and forbidden", action.0));
            }
        }
        for action in &self.confirmation_required_actions {
            if !self.allowed_actions.contains(action) {
                return Err(format!(
                    "{} needs confirmation but is not allowed",
                    action.0
                ));
            }
        }
        Ok(())
    }
}

fn check_modules(modules: &[Module]) -> Result<(), String> {
    if !modules
        .iter()
        .any(|module| module.kind == ModuleKind::Application)
    {
        return Err("no module is an application".into());
    }
    if let Some(id) = first_duplicate(modules.iter().map(|module| &module.id)) {
        return Err(format!("two modules have the id {id}"));
    }
    if let Some(path) = first_duplicate(modules.iter().map(|module| &module.context_path)) {
        return Err(format!("two modules have the shard {path}"));
    }
    let ids: BTreeSet<_> = modules.iter().map(|module| &module.id).collect();
    for module in modules {
        for dependency in &module.depends_on {
            if *dependency == module.id || !ids.contains(dependency) {
                return Err(format!(
                    "{} depends on {dependency}, which is no other module",
                    module.id
                ));
            }
        }
    }
    Ok(())
}

impl Shard {
    /// Checks the shard, and that it agrees with its entry in the index.
    pub(super) fn check(&self, module: &Module) -> Result<(), String> {
        self.manifest.check()?;
        if self.inventory.version.is_none() || self.inventory.categories.is_empty() {
            return Err("the inventory needs a version and a category".into());
        }
        self.summary.check()?;
        match self.first_disagreement(module) {
            Some(key) => Err(format!("{key} disagrees with the index")),
            None => Ok(()),
        }
    }

    /// Returns the first key whose value differs from the index's. The order of a list does not count.
    fn first_disagreement(&self, module: &Module) -> Option<&'static str> {
        let features = BTreeSet::from_iter(&self.summary.features);
        let activities: BTreeSet<_> = self
            .summary
            .activities
            .iter()
            .map(|activity| &activity.name)
            .collect();
        if self.module_id != module.id {
            Some("moduleId")
        } else if self.project_dir != module.project_dir {
            Some("projectDir")
        } else if self.status != module.status {
            Some("status")
        } else if features != BTreeSet::from_iter(&module.features) {
            Some("summary.features")
        } else if activities != BTreeSet::from_iter(&module.activities) {
            Some("summary.activities")
        } else {
            None
        }
    }
}

impl Summary {
    fn check(&self) -> Result<(), String> {
        if !self.elements.iter().all(is_named) {
            return Err("an element needs `resourceId`, `text` or `contentDescription`".into());
        }
        if self
            .elements
            .iter()
            .any(|element| element.actions.is_empty())
        {
            return Err("an element needs an action".into());
        }
        if !self.transitions.iter().all(has_trigger) {
            return Err("a transition needs `actionResourceId` or `actionText`".into());
        }
        Ok(())
    }
}

fn is_named(element: &KnownElement) -> bool {
    element.resource_id.is_some() || element.text.is_some() || element.content_description.is_some()
}

fn has_trigger(transition: &KnownTransition) -> bool {
    transition.action_resource_id.is_some() || transition.action_text.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::taphound::authoring::context::ActionName;

    fn click() -> Vec<ActionName> {
        vec![ActionName("click".into())]
    }

    #[test]
    fn an_action_cannot_be_both_allowed_and_forbidden() {
        let policy = Policy {
            allowed_actions: click(),
            forbidden_actions: click(),
            ..Policy::default()
        };
        assert_eq!(
            policy.check().unwrap_err(),
            "click is both allowed and forbidden"
        );
    }

    #[test]
    fn an_action_that_needs_confirmation_must_be_allowed() {
        let mut policy = Policy {
            confirmation_required_actions: click(),
            ..Policy::default()
        };
        assert!(policy.check().is_err());
        policy.allowed_actions = click();
        assert!(policy.check().is_ok());
    }
}
