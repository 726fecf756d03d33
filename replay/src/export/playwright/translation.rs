//! Translates one of retap's selectors into a Playwright locator, part by part.
//!
//! A phrase may be an id, a label or some text, and Playwright needs to be told which. So each part
//! is translated with the element that it matched in the run, if it matched any.

use retap_engine::screen::locate::{self, IntendedUse, contains_whole, fold};
use retap_engine::screen::patterns;
use retap_store::{Element, Locator, Query, States, TextPattern, Tree};

use super::javascript::has_variables;
use super::matching::{self, Matcher, is_editor, is_frame, playwright_role, role_of};
use super::patterns::{Pattern, is_distinct, may_be_restyled};
use super::selector::{Call, Name, Selector, is_plain_id};
use super::values::Values;
use super::{Code, NoEquivalent};

/// The kinds of field that Playwright's own guides find by their label.
const LABELLED_KINDS: [&str; 8] = [
    "password",
    "file",
    "date",
    "time",
    "datetime-local",
    "month",
    "week",
    "color",
];
/// The roles that have no name but what they hold.
const CONTAINER_ROLES: [&str; 6] = ["row", "listitem", "paragraph", "alert", "status", "article"];

/// How closely names are compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    /// Several words may be a part of the text. A single word or a number may not be a part of another.
    Natural,
    Strict,
    /// Any part of the text will do.
    Loose,
}

pub(super) struct Translator<'a> {
    pub tree: &'a Tree,
    pub values: &'a Values,
    pub strictness: Strictness,
    /// Whether a phrase that the screen shows as text matches that text in any element.
    pub is_any_element: bool,
}

impl Translator<'_> {
    /// `matched` is the element that the locator found.
    pub fn translate(&self, locator: &Locator, matched: Option<usize>) -> Code<Selector> {
        let (scope, container) = match locator {
            Locator::Query(query) => self.scope(query.within.as_ref(), matched)?,
            _ => (Selector::default(), None),
        };
        let scope = self.enter_frames(scope, container, matched);
        Ok(scope.followed_by(self.own_part(locator, matched)?))
    }

    fn own_part(&self, locator: &Locator, matched: Option<usize>) -> Code<Selector> {
        match locator {
            Locator::Phrase(phrase) => Ok(self.phrase(phrase, matched)),
            Locator::Query(query) => self.query(query, matched),
            Locator::Layout(_) => Err(NoEquivalent("it is a Journey's locator".into())),
        }
    }

    /// Returns the chain for `within`, and the container that it stands for.
    fn scope(
        &self,
        within: Option<&Locator>,
        matched: Option<usize>,
    ) -> Code<(Selector, Option<usize>)> {
        let Some(within) = within else {
            return Ok((Selector::default(), None));
        };
        let holds_match = |&container: &usize| {
            matched.is_none_or(|matched| self.tree.descendants(container).contains(&matched))
        };
        let container = self.all_matches(within).into_iter().find(holds_match);
        let translator = Translator {
            is_any_element: false,
            ..*self
        };
        Ok((translator.translate(within, container)?, container))
    }

    fn all_matches(&self, locator: &Locator) -> Vec<usize> {
        locate::matches(
            &self.values.fill_locator(locator),
            self.tree,
            IntendedUse::Anything,
        )
    }

    /// Extends the chain into each frame that lies between the container and the element.
    pub fn enter_frames(
        &self,
        mut chain: Selector,
        container: Option<usize>,
        element: Option<usize>,
    ) -> Selector {
        if container.is_some_and(|container| is_frame(&self.tree.elements[container])) {
            chain = chain.then(Call::Frame);
        }
        let ancestors = element
            .into_iter()
            .flat_map(|element| self.tree.ancestors(element));
        let frames: Vec<usize> = ancestors
            .filter(|&outer| is_frame(&self.tree.elements[outer]) && Some(outer) > container)
            .collect();
        let matcher = Matcher {
            tree: self.tree,
            values: self.values,
        };
        for &frame in frames.iter().rev() {
            chain = chain
                .then(Call::Tag(self.tree.elements[frame].class.clone()))
                .then(Call::Visible);
            let siblings = matcher.matches(&chain);
            if siblings.len() > 1
                && let Some(position) = siblings.iter().position(|&sibling| sibling == frame)
            {
                chain = chain.then(Call::Nth(position.cast_signed()));
            }
            chain = chain.then(Call::Frame);
        }
        chain
    }

    fn phrase(&self, phrase: &str, matched: Option<usize>) -> Selector {
        let Some(element) = matched.map(|index| &self.tree.elements[index]) else {
            return self.unseen_phrase(phrase);
        };
        let wanted = self.values.fill(phrase);
        if element.test_id == wanted {
            return Call::TestId(phrase.into()).into();
        }
        if element.id == wanted {
            return Call::Id(phrase.into()).into();
        }
        let is_in = |text: &str| contains_whole(&fold(text), &fold(&wanted));
        let is_named = is_in(&element.label) || is_in(element.placeholder());
        if is_named && !(self.is_any_element && is_in(&element.text)) {
            let actual = if is_in(&element.label) {
                &element.label
            } else {
                element.placeholder()
            };
            return self.named(element, self.name(phrase, Some((element, actual)), false));
        }
        visible(Call::Text(self.name(
            phrase,
            Some((element, &element.text)),
            false,
        )))
    }

    /// The run never saw what the phrase means, so it may mean anything.
    fn unseen_phrase(&self, phrase: &str) -> Selector {
        let name = self.name(phrase, None, false);
        let mut union = Selector::from(Call::Text(name.clone()))
            .then(Call::Or(Call::Label(name.clone()).into()))
            .then(Call::Or(Call::Placeholder(name).into()));
        if !phrase.contains(' ') {
            union = union.then(Call::Or(Call::AnyId(phrase.into()).into()));
        }
        union.then(Call::Visible)
    }

    /// Finds an element by its name, in the way that suits its kind.
    fn named(&self, element: &Element, name: Name) -> Selector {
        let has_only_an_icon = element
            .with_icons
            .as_ref()
            .is_some_and(|icons| !fold(&icons.label).contains(&fold(&element.label)));
        let is_labelled_kind = element
            .field
            .as_ref()
            .is_some_and(|field| LABELLED_KINDS.contains(&field.kind.as_str()));
        if has_only_an_icon {
            return visible(Call::Title(name));
        }
        match role_of(element) {
            _ if is_labelled_kind && matching::has_label(element) => Call::Label(name).into(),
            Some(role) => Call::Role(role.into(), Some(name)).into(),
            None if element.label == element.text => visible(Call::Text(name)),
            // The tree does not tell whether the name is from `aria-label` or from `title`.
            None if !element.editable => {
                let label = Selector::from(Call::Label(name.clone()));
                label
                    .then(Call::Or(Call::Title(name).into()))
                    .then(Call::Visible)
            }
            None => visible(Call::Label(name)),
        }
    }

    /// Chooses how to compare a text. `seen` is the element that matched, with its own text.
    fn name(&self, text: &str, seen: Option<(&Element, &str)>, is_exact: bool) -> Name {
        let text = text.trim().to_owned();
        let wanted = self.values.fill(&text);
        let actual = seen.map(|(_, actual)| actual);
        let has_curly_quotes =
            actual.is_some_and(|actual| !actual.to_lowercase().contains(&wanted.to_lowercase()));
        let may_be_a_part = match self.strictness {
            Strictness::Natural => is_distinct(&wanted) && !is_exact,
            Strictness::Strict => false,
            Strictness::Loose => true,
        };
        if may_be_a_part && !has_curly_quotes {
            return Name::Part(text);
        }
        let Some((element, actual)) = seen else {
            return if is_exact {
                Name::Exact(text)
            } else {
                Name::Words(text)
            };
        };
        let is_literal = !may_be_restyled(actual) && element.with_icons.is_none();
        let without_symbols =
            |text: &str| fold(text.trim_matches(|character: char| !character.is_alphanumeric()));
        if without_symbols(actual) != without_symbols(&wanted) {
            Name::Words(text)
        } else if !is_literal && element.with_icons.is_none() && fold(actual) == fold(&wanted) {
            Name::AnyCase(text)
        } else if !is_literal || (has_variables(&text) && actual != wanted) {
            Name::Whole(text)
        } else if has_variables(&text) {
            Name::Exact(text)
        } else {
            Name::Exact(actual.to_owned())
        }
    }

    fn pattern_name(
        &self,
        pattern: &TextPattern,
        seen: Option<(&Element, &str)>,
        is_exact: bool,
    ) -> Code<Name> {
        Ok(match pattern {
            TextPattern::Text(text) => self.name(text, seen, is_exact),
            TextPattern::Regex { regex } => Name::Regex(regex.clone(), Pattern::of_regex(regex)?),
        })
    }

    fn query(&self, query: &Query, matched: Option<usize>) -> Code<Selector> {
        if query.after.is_some() || query.hittable.is_some() {
            return Err(NoEquivalent(
                "a Playwright locator has nothing like `after` or `hittable`".into(),
            ));
        }
        let element = matched.map(|index| &self.tree.elements[index]);
        let (label, text) = self.label_and_text(query, element);
        let role = query.role.as_deref().map(str::to_ascii_lowercase);
        let is_container = match element {
            Some(element) => element.label.is_empty() && element.placeholder().is_empty(),
            None => role
                .as_deref()
                .is_some_and(|role| CONTAINER_ROLES.contains(&role)),
        };

        let mut kinds: Vec<Selector> = Vec::new();
        let mut contents = Vec::from_iter(text);
        match label {
            Some(label) if is_container => contents.push(label),
            Some(label) => {
                kinds.push(self.labelled(&label, role.as_deref(), element, query.exact)?)
            }
            None => {}
        }
        if kinds.is_empty() {
            kinds.extend(role.as_deref().and_then(|role| of_role(role, element)));
        }
        if let Some(id) = &query.id {
            kinds.push(match element {
                Some(element) if element.test_id == self.values.fill(id) => {
                    Call::TestId(id.clone()).into()
                }
                Some(_) => Call::Id(id.clone()).into(),
                None => Call::AnyId(id.clone()).into(),
            });
        }
        kinds.extend(query.css.as_deref().map(of_css));
        if kinds.is_empty()
            && let Some(text) = contents.pop()
        {
            let seen = element.map(|element| (element, element.text.as_str()));
            kinds.push(visible(Call::Text(self.pattern_name(
                &text,
                seen,
                query.exact,
            )?)));
        }

        let mut kinds = kinds.into_iter();
        let mut chain = kinds
            .next()
            .ok_or_else(|| NoEquivalent("the selector names no role, text, id or CSS".into()))?;
        for other in kinds {
            chain = chain.then(Call::And(other));
        }
        for content in &contents {
            chain = chain.then(self.content_filter(content, matched, query.exact)?);
        }
        self.with_conditions(chain, query, matched)
    }

    /// A query's `regex` is for the name or the text, whichever it matched.
    fn label_and_text(
        &self,
        query: &Query,
        element: Option<&Element>,
    ) -> (Option<TextPattern>, Option<TextPattern>) {
        let mut label = query.label.clone();
        let mut text = query.text.clone();
        if let Some(regex) = query.regex.clone() {
            let is_label = match element {
                Some(element) => !patterns::is_match(&self.values.fill(&regex), &element.text),
                None => query.role.is_some(),
            };
            let slot = if is_label { &mut label } else { &mut text };
            slot.get_or_insert(TextPattern::Regex { regex });
        }
        (label, text)
    }

    fn labelled(
        &self,
        label: &TextPattern,
        role: Option<&str>,
        element: Option<&Element>,
        is_exact: bool,
    ) -> Code<Selector> {
        let seen = element.map(|element| (element, element.name()));
        let name = self.pattern_name(label, seen, is_exact)?;
        Ok(match (element, role.and_then(playwright_role)) {
            (Some(element), _) => self.named(element, name),
            (None, Some(role)) => Call::Role(role.into(), Some(name)).into(),
            (None, None) => Selector::from(Call::Label(name.clone()))
                .then(Call::Or(Call::Text(name).into()))
                .then(Call::Visible),
        })
    }

    /// Keeps the elements that hold a text.
    fn content_filter(
        &self,
        content: &TextPattern,
        matched: Option<usize>,
        is_exact: bool,
    ) -> Code<Call> {
        let holder = matched
            .zip(content.as_text())
            .and_then(|(container, text)| {
                let wanted = fold(&self.values.fill(text));
                let subtree = &self.tree.elements[container..self.tree.descendants(container).end];
                subtree
                    .iter()
                    .filter(|inner| contains_whole(&fold(&inner.text), &wanted))
                    .min_by_key(|inner| inner.text.len())
            });
        let seen = holder.map(|holder| (holder, holder.text.as_str()));
        Ok(match self.pattern_name(content, seen, is_exact)? {
            // No one element has the whole text, and the texts of two cells run together.
            Name::Part(text) if matched.is_some() && holder.is_none() => {
                Call::HasText(Name::Words(text))
            }
            name @ (Name::Part(_) | Name::Regex(..)) => Call::HasText(name),
            name => Call::Has(Call::Text(name).into()),
        })
    }

    /// Adds `has`, `hasNot`, the states and the index.
    fn with_conditions(
        &self,
        mut chain: Selector,
        query: &Query,
        matched: Option<usize>,
    ) -> Code<Selector> {
        if let Some(wanted) = &query.has {
            chain = chain.then(self.holding(wanted, matched, query.exact)?);
        }
        if let Some(unwanted) = &query.has_not {
            chain = chain.then(match self.holding(unwanted, None, query.exact)? {
                Call::HasText(name) => Call::HasNotText(name),
                Call::Has(inner) => Call::HasNot(inner),
                other => other,
            });
        }
        if query.states() != States::default() {
            chain = chain.then(Call::States(query.states()));
        }
        chain.0.extend(query.index.map(Call::Nth));
        Ok(chain)
    }

    fn holding(&self, content: &Locator, matched: Option<usize>, is_exact: bool) -> Code<Call> {
        if let Locator::Phrase(text) = content {
            return self.content_filter(&text.as_str().into(), matched, is_exact);
        }
        let is_inside = |inner: &usize| {
            matched.is_none_or(|matched| self.tree.descendants(matched).contains(inner))
        };
        let inner = self.all_matches(content).into_iter().find(is_inside);
        let within = match content {
            Locator::Query(query) => query.within.as_ref(),
            _ => None,
        };
        let (scope, _) = self.scope(within, inner)?;
        Ok(Call::Has(scope.followed_by(self.own_part(content, inner)?)))
    }
}

/// Only a search by role leaves out hidden elements by itself.
fn visible(call: Call) -> Selector {
    Selector(vec![call, Call::Visible])
}

fn of_css(css: &str) -> Selector {
    match css.strip_prefix('#') {
        Some(id) if is_plain_id(id) => Call::Id(id.into()).into(),
        _ => visible(Call::Css(css.into())),
    }
}

fn of_role(role: &str, element: Option<&Element>) -> Option<Selector> {
    let role = playwright_role(role)?;
    Some(match element {
        Some(element) if is_editor(element) => visible(Call::Tag(matching::EDITOR.into())),
        Some(element) if role_of(element).is_none() => visible(Call::Tag(element.class.clone())),
        _ => Call::Role(role.into(), None).into(),
    })
}
