//! Makes a move of a link, and groups it with the links that lead to the same kind of page.

use std::collections::HashMap;

use url::Url;

use super::collect::{Collector, MAX_FRUITLESS_RECORDS};
use super::{Intent, Move, MoveKind, SCRIPTED_LINKS};
use crate::screen::affordance::AffordanceKind;
use crate::screen::hazards;
use crate::screen::page::{address, changed_query_keys, has_hash_route, is_file, local_part};
use crate::screen::state::{Control, Template};

/// A navigation with more such entries lists records.
const MAX_NUMBERED_ENTRIES: usize = 15;

impl Collector<'_> {
    pub(super) fn add_link(&mut self, control: &Control, url: &Url) {
        let element = &self.tree.elements[control.index];
        let opens_by_script = element
            .css
            .iter()
            .any(|selector| selector == SCRIPTED_LINKS);
        let is_scripted = self.affordances.iter().any(|affordance| {
            affordance.element == control.index && affordance.kind == AffordanceKind::ScriptedLink
        });
        // A router handles the clicks of the navigation, and only shows their pages.
        let is_routed = control.within.navigation.is_some() && control.within.is_shared;
        let hazard = if opens_by_script || (is_scripted && !is_routed) {
            hazards::of_control(self.tree, control)
        } else {
            hazards::of_plain_link(self.tree, control, url)
        };
        let Some(factor) = self.allow_or_avoid(control.index, hazard) else {
            return;
        };
        if hazard.is_none() && !has_hash_route(url) && !hazards::may_act_when_fetched(url) {
            self.found.links.push(url.clone());
        }
        if is_file(url) {
            return;
        }
        if opens_by_script {
            self.add_move(control, MoveKind::Tap, Intent::Command, 7.0 * factor);
            return;
        }
        let mut link = self.link_move(control, url);
        link.is_scripted = is_scripted;
        link.weight *= factor;
        self.found.moves.push(link);
    }

    /// Gives each entry of the navigation a group of its own, if several differ only in an id, as `/topics/3` does.
    pub(super) fn separate_navigation_entries(&mut self) {
        let is_entry = |found: &Move| {
            found.kind.is_link()
                && found.intent == Intent::Navigate
                && found.is_shared
                && found.wide_group.ends_with('*')
                && !found.key.contains('?')
                && found.name.contains(char::is_alphabetic)
        };
        let mut sizes: HashMap<String, usize> = HashMap::new();
        for entry in self.found.moves.iter().filter(|found| is_entry(found)) {
            *sizes.entry(entry.wide_group.clone()).or_default() += 1;
        }
        for entry in self.found.moves.iter_mut().filter(|found| is_entry(found)) {
            if (2..=MAX_NUMBERED_ENTRIES).contains(&sizes[&entry.wide_group]) {
                entry.wide_group.clone_from(&entry.key);
                entry.narrow_group.clone_from(&entry.key);
            }
        }
    }

    fn link_move(&self, control: &Control, url: &Url) -> Move {
        let template = self.routes.template(url.as_str());
        let is_same_route = template.path == self.routes.template(&self.tree.location).path;
        let has_query = url.query().is_some();
        let is_in_navigation =
            control.within.navigation.is_some() && !(has_query && control.within.in_main);
        let is_record = has_query || template.is_variable;
        let changed_keys = changed_query_keys(url, address(&self.tree.location).as_ref());
        let mut link = Move {
            key: local_part(url).to_owned(),
            narrow_group: format!("{}?{changed_keys}", template.path),
            wide_group: template.path.clone(),
            shape: shape_of_link(url, &template),
            page: self.found.page.clone(),
            name: self.tree.elements[control.index].name().to_owned(),
            kind: MoveKind::Follow(url.clone()),
            intent: if is_in_navigation {
                Intent::Navigate
            } else {
                Intent::Command
            },
            element: control.index,
            is_shared: control.within.is_shared,
            is_scripted: false,
            field_names: String::new(),
            weight: 7.0,
            max_fruitless_tries: if is_record { MAX_FRUITLESS_RECORDS } else { 8 },
        };
        if has_query && is_in_navigation && !template.query.contains('*') {
            // An app with one script names its sections in the query.
            link.wide_group = format!("{}?{}", template.path, template.query);
            link.narrow_group.clone_from(&link.wide_group);
        } else if has_query && is_same_route {
            // Sorting or filtering works alike on every list.
            link.wide_group = format!("?{changed_keys}");
            link.intent = Intent::Other;
            link.weight = 5.5;
            link.max_fruitless_tries = 2;
        }
        link
    }
}

/// Groups the links whose pages are likely to be built alike, such as those of one folder.
fn shape_of_link(url: &Url, template: &Template) -> String {
    if has_hash_route(url) {
        return format!("fragment {}", template.path.matches('/').count());
    }
    if url.query().is_some() {
        return "query".into();
    }
    let (folder, _) = template.path.rsplit_once('/').unwrap_or_default();
    format!("in {folder}")
}

#[cfg(test)]
mod tests {
    use retap_store::Exploring;

    use super::*;
    use crate::fake::sketch;
    use crate::screen::moves::find;
    use crate::screen::state::Routes;

    fn moves(location: &str, lines: &str) -> Vec<Move> {
        let tree = sketch(location, lines);
        find(&tree, &[], &Routes::default(), &Exploring::default()).moves
    }

    #[test]
    fn sorting_is_one_group_whatever_filters_are_set() {
        let plain = &moves("/books", "link Title -> /books?sort=title")[0];
        let filtered = &moves("/books?tag=a", "link Year -> /books?tag=a&sort=year")[0];
        assert_eq!(plain.narrow_group, filtered.narrow_group);
    }

    #[test]
    fn sections_that_the_navigation_names_in_the_query_stay_apart() {
        let links = moves(
            "/",
            "navigation\n link Stock -> /?page=stock\n link Staff -> /?page=staff",
        );
        assert_ne!(links[0].wide_group, links[1].wide_group);
        assert_eq!(links[0].intent, Intent::Navigate);
    }
}
