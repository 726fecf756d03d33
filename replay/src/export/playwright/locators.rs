//! Chooses the Playwright locator for a step's target, by trying translations on the recorded screen.

use retap_engine::screen::locate::{self, IntendedUse};
use retap_engine::screen::volatile::is_generated_id;
use retap_store::{Locator, Tree};

use super::Code;
use super::javascript::has_variables;
use super::matching::{FILE_INPUT, Matcher, is_field_of_kind};
use super::selector::{Call, Selector};
use super::translation::{Strictness, Translator};
use super::values::Values;

const STRICTNESSES: [Strictness; 3] = [Strictness::Natural, Strictness::Strict, Strictness::Loose];

/// One screen of a run, with the values that its variables had then.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub tree: &'a Tree,
    pub values: &'a Values,
}

/// A locator, and why it may not mean what the step's own did.
pub(super) struct Chosen {
    pub selector: Selector,
    pub doubt: Option<&'static str>,
}

impl From<Selector> for Chosen {
    fn from(selector: Selector) -> Self {
        Self {
            selector,
            doubt: None,
        }
    }
}

impl<'a> Scene<'a> {
    pub fn resolve(self, locator: &Locator, need: IntendedUse) -> Option<usize> {
        locate::resolve(&self.values.fill_locator(locator), self.tree, need)
    }

    fn matches(self, selector: &Selector) -> Vec<usize> {
        Matcher {
            tree: self.tree,
            values: self.values,
        }
        .matches(selector)
    }

    fn translator(self, strictness: Strictness, is_any_element: bool) -> Translator<'a> {
        Translator {
            tree: self.tree,
            values: self.values,
            strictness,
            is_any_element,
        }
    }

    /// Returns the translations of a locator, most readable first.
    fn translations(
        self,
        locator: &Locator,
        matched: Option<usize>,
        is_any_element: bool,
    ) -> Code<Vec<Selector>> {
        let translate = |strictness| {
            self.translator(strictness, is_any_element)
                .translate(locator, matched)
        };
        STRICTNESSES.into_iter().map(translate).collect()
    }

    /// A search for text finds the innermost element that has it, which is as good for a click.
    fn stands_for(self, found: usize, element: usize) -> bool {
        let is_its_text = self.tree.descendants(element).contains(&found)
            && !self.tree.elements[found].is_control()
            && self.tree.text_of(found) == self.tree.text_of(element);
        found == element || is_its_text
    }

    /// Returns a locator that matches only the element which this one found.
    pub fn only(self, locator: &Locator, element: usize) -> Chosen {
        let mut candidates = self
            .translations(locator, Some(element), false)
            .unwrap_or_default();
        // A selector with a variable must find whatever the next value names.
        if !has_variables(&locator.to_yaml()) || candidates.is_empty() {
            candidates.extend(self.descriptions(element));
        }
        let is_position =
            |selector: &Selector| selector.0.iter().any(|call| matches!(call, Call::Nth(_)));
        let may_use_position = locate::has_index(locator);
        candidates.sort_by_key(|candidate| is_position(candidate) && !may_use_position);

        let is_unique = |candidate: &&Selector| matches!(self.matches(candidate)[..], [found] if self.stands_for(found, element));
        let by_position = |selector: Selector| Chosen {
            selector,
            doubt: Some("the locator picks its element by position"),
        };
        if let Some(unique) = candidates.iter().find(is_unique) {
            if is_position(unique) && !may_use_position {
                return by_position(unique.clone());
            }
            return unique.clone().into();
        }
        let by_tag = self
            .in_frames(element)
            .then(Call::Tag(self.tree.elements[element].class.clone()))
            .then(Call::Visible);
        for candidate in candidates.iter().chain([&by_tag]) {
            let found = self.matches(candidate);
            if let Some(position) = found
                .iter()
                .position(|&found| self.stands_for(found, element))
            {
                return by_position(candidate.clone().then(Call::Nth(position.cast_signed())));
            }
        }
        by_position(by_tag)
    }

    /// Returns other ways to name the element than the step's own.
    fn descriptions(self, index: usize) -> Vec<Selector> {
        let mut selectors = Vec::new();
        for described in [
            locate::describe_durable(self.tree, index),
            locate::describe(self.tree, index),
        ] {
            selectors.extend(
                self.translations(&described, Some(index), false)
                    .unwrap_or_default(),
            );
        }
        let element = &self.tree.elements[index];
        let start = || self.in_frames(index);
        if !element.id.is_empty() && !is_generated_id(&element.id) {
            selectors.push(start().then(Call::Id(element.id.clone())));
        }
        if is_field_of_kind(element, "file") {
            selectors.insert(0, start().then(Call::Tag(FILE_INPUT.into())));
        }
        if let Some(field) = element
            .field
            .as_ref()
            .filter(|field| !field.name.is_empty())
        {
            selectors.push(
                start()
                    .then(Call::Field(field.name.clone()))
                    .then(Call::Visible),
            );
        }
        selectors
    }

    fn in_frames(self, element: usize) -> Selector {
        self.translator(Strictness::Natural, false).enter_frames(
            Selector::default(),
            None,
            Some(element),
        )
    }

    /// Returns a locator for a target that no screen of the run had.
    pub fn unseen(self, locator: &Locator) -> Code<Selector> {
        self.translator(Strictness::Natural, false)
            .translate(locator, None)
    }

    /// Returns a locator for one match of any number, of which `element` is an example.
    pub fn any(self, locator: &Locator, element: usize) -> Chosen {
        for candidate in self
            .translations(locator, Some(element), true)
            .unwrap_or_default()
        {
            let count = self.matches(&candidate).len();
            let is_numbered = matches!(candidate.0.last(), Some(Call::Nth(_)));
            // A text may also be in a wrapper or a line that the tree does not list.
            let may_be_several =
                count > 1 || candidate.0.iter().any(|call| matches!(call, Call::Text(_)));
            match count {
                0 => {}
                _ if may_be_several && !is_numbered => return candidate.then(Call::Nth(0)).into(),
                _ => return candidate.into(),
            }
        }
        self.only(locator, element)
    }

    /// Returns a locator with as many matches on this screen as the step's own.
    ///
    /// `example` is a screen on which that has a match, which may be another one.
    pub fn all(self, locator: &Locator, example: Option<(Scene<'_>, usize)>) -> Code<Chosen> {
        let mut candidates = match example {
            Some((scene, element)) => {
                let mut translations = scene.translations(locator, Some(element), true)?;
                // One that does not even match the example would be absent from every screen.
                translations.retain(|candidate| !scene.matches(candidate).is_empty());
                translations.push(scene.only(locator, element).selector);
                translations
            }
            None => self.translations(locator, None, true)?,
        };
        for candidate in &mut candidates {
            if matches!(
                candidate.0.last(),
                Some(Call::Id(_) | Call::TestId(_) | Call::AnyId(_) | Call::Label(_))
            ) {
                candidate.0.push(Call::Visible);
            }
        }
        let expected = locate::matches(
            &self.values.fill_locator(locator),
            self.tree,
            IntendedUse::Count,
        );
        let position = candidates
            .iter()
            .position(|candidate| self.matches(candidate).len() == expected.len());
        Ok(Chosen {
            selector: candidates.swap_remove(position.unwrap_or(0)),
            doubt: position
                .is_none()
                .then_some("the locator may match other elements than retap's selector"),
        })
    }
}
