//! Gives one cause to a fault that shows on the pages of many records, such as `/countries/AD` and `/countries/AE`.
//!
//! A route already leaves out ids. That a word names a record is told from a list that links to many like it. One screen
//! decides that, so the cause does not depend on how many of the records a run has opened.

use std::collections::{HashMap, HashSet};

use retap_store::{Result, Tree};

use super::Sighting;
use super::log::{Log, route_of};
use crate::screen::page::address;
use crate::screen::symptoms;

/// The types of finding whose causes have a route as their second or third part.
const KINDS: [&str; 6] = [
    "empty_pane",
    "endless_loading",
    "garbled_text",
    "lost_input",
    "lost_save",
    "stuck_dialog",
];
const MIN_RECORDS_IN_LIST: usize = 5;

/// What a run's screens say about the segments of its routes.
#[derive(Default)]
struct Folders {
    /// The starts of routes after which the name of a record follows.
    of_records: HashSet<String>,
    /// The starts of the routes that the navigation links to. They are sections, even if a list has them too.
    sections: HashSet<String>,
    /// The route of each address, since most screens repeat the links of the one before.
    routes: HashMap<String, String>,
}

/// Puts `*` in place of the names of records in the sightings' causes.
pub(super) fn merge(log: &Log<'_>, sightings: &mut [Sighting<'_>]) -> Result<()> {
    let has_route = |sighting: &Sighting<'_>| {
        let is_named_after_type = sighting.cause.split('|').next() == Some(sighting.kind);
        KINDS.contains(&sighting.kind)
            && is_named_after_type
            && sighting.cause.split('|').any(is_nested_route)
    };
    if !sightings.iter().any(has_route) {
        return Ok(());
    }
    let mut folders = Folders::default();
    let mut read = HashSet::new();
    for (_, screen) in log.run.screens() {
        if read.insert(screen.tree) {
            folders.learn(&*log.tree(screen.tree)?);
        }
    }
    for sighting in sightings.iter_mut().filter(|sighting| has_route(sighting)) {
        let parts = sighting.cause.split('|');
        let parts: Vec<String> = parts.map(|part| folders.generalise(part)).collect();
        sighting.cause = parts.join("|");
    }
    Ok(())
}

fn is_nested_route(text: &str) -> bool {
    text.strip_prefix('/')
        .is_some_and(|rest| rest.contains('/'))
}

impl Folders {
    fn learn(&mut self, tree: &Tree) {
        let Some(page) = address(&tree.location) else {
            return;
        };
        let own_route = format!("{}/", route_of(&tree.location));
        // For each route with one segment left out: the values of that segment, and the records that link to them.
        let mut lists: HashMap<(String, String), (HashSet<String>, HashSet<usize>)> =
            HashMap::new();
        for (index, link) in tree.elements.iter().enumerate() {
            if address(&link.href).is_none_or(|url| url.origin() != page.origin()) {
                continue;
            }
            let route = self
                .routes
                .entry(link.href.clone())
                .or_insert_with(|| route_of(&link.href))
                .clone();
            let outer: Vec<usize> = tree.ancestors(index).collect();
            let around = |test: fn(&_) -> bool| outer.iter().find(|&&at| test(&tree.elements[at]));
            if around(symptoms::is_page_frame).is_some() {
                // The breadcrumbs and tabs of a record's page link to the record itself.
                let starts = cuts(&route).map(|(folder, name, _)| format!("{folder}/{name}"));
                let others = starts.filter(|start| !own_route.starts_with(&format!("{start}/")));
                self.sections.extend(others);
            } else if let Some(&record) = around(symptoms::is_record) {
                for (folder, name, rest) in cuts(&route) {
                    let (names, records) = lists.entry((folder.into(), rest.into())).or_default();
                    names.insert(name.into());
                    records.insert(record);
                }
            }
        }
        for ((folder, _), (names, records)) in lists {
            // An app may have many top-level pages that are all different.
            let is_root = ["", "/#"].contains(&folder.as_str());
            if !is_root && names.len().min(records.len()) >= MIN_RECORDS_IN_LIST {
                self.of_records.insert(folder);
            }
        }
    }

    /// Returns any text that is not a route as it is.
    fn generalise(&self, route: &str) -> String {
        if !route.starts_with('/') {
            return route.to_owned();
        }
        let mut general = String::new();
        for (folder, name, _) in cuts(route) {
            let is_record = self.of_records.contains(folder)
                && !self.sections.contains(&format!("{folder}/{name}"));
            general += "/";
            general += if is_record { "*" } else { name };
        }
        general
    }
}

/// Returns each segment of a route, between what comes before its slash and what comes after it.
fn cuts(route: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    route.match_indices('/').map(|(slash, _)| {
        let after = &route[slash + 1..];
        let (name, rest) = after.split_once('/').unwrap_or((after, ""));
        (&route[..slash], name, rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    fn list(folder: &str, names: &str) -> String {
        let rows = names.split(' ');
        let rows = rows.map(|name| format!("row\n link {name} -> {folder}/{name}\n"));
        rows.collect()
    }

    #[test]
    fn a_word_names_a_record_if_a_list_links_to_many_like_it() {
        let mut folders = Folders::default();
        folders.learn(&sketch("/shop", &list("/shop", "hat cap tie fez bag")));
        folders.learn(&sketch("/help", &list("/help", "size care")));
        folders.learn(&sketch("/", &list("", "shop help jobs news team")));
        assert_eq!(folders.generalise("/shop/coat/reviews"), "/shop/*/reviews");
        for route in ["/", "/shop", "/help/size", "main area"] {
            assert_eq!(folders.generalise(route), route);
        }
    }

    #[test]
    fn the_navigation_names_sections_and_breadcrumbs_do_not() {
        let mut folders = Folders::default();
        folders.learn(&sketch("/shop", &list("/shop", "hat cap tie fez bag")));
        let frame = "navigation\n link Hat -> /shop/hat\n link Basket -> /shop/basket";
        folders.learn(&sketch("/shop/hat/reviews", frame));
        assert_eq!(folders.generalise("/shop/hat"), "/shop/*");
        assert_eq!(folders.generalise("/shop/basket"), "/shop/basket");
    }
}
