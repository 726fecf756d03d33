//! Tells the fixed parts of an address from those that name a record.

use std::collections::{BTreeSet, HashMap, HashSet};

use url::Url;

use crate::screen::page::{address, decoded, has_hash_route};
use crate::screen::volatile::names_a_record;

/// With this many different values seen in one place, the place holds a record's name.
const MANY_SIBLINGS: usize = 5;
/// An app's top-level pages are many and all different.
const MANY_AT_ROOT: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    /// As in `/products/*`.
    pub path: String,
    /// As in `page=*&sort=name`.
    pub query: String,
    /// Some part of the address names a record.
    pub is_variable: bool,
}

/// What has been learnt about an app's addresses from its links.
#[derive(Default)]
pub struct Routes {
    siblings: HashMap<String, HashSet<String>>,
    /// The paths of documents whose fragment looks like a route and only marks a place in them.
    pub(super) bookmarked: HashSet<String>,
}

impl Routes {
    pub fn learn(&mut self, url: &Url) {
        let mut seen = Vec::new();
        self.walk(url, |place, value| {
            seen.push((place.to_owned(), value.to_owned()))
        });
        for (place, value) in seen {
            let values = self.siblings.entry(place).or_default();
            if values.len() < MANY_AT_ROOT {
                values.insert(value);
            }
        }
    }

    pub fn template(&self, location: &str) -> Template {
        match address(location) {
            Some(url) => self.walk(&url, |_, _| {}),
            None => Template {
                path: location.to_owned(),
                ..Template::default()
            },
        }
    }

    fn walk(&self, url: &Url, mut visit: impl FnMut(&str, &str)) -> Template {
        let mut is_variable = false;
        let mut generalise = |place: &str, value: &str| {
            let many = if ["", "/#"].contains(&place) {
                MANY_AT_ROOT
            } else {
                MANY_SIBLINGS
            };
            let is_id = names_a_record(value);
            if !is_id {
                visit(place, value);
            }
            let varies = is_id
                || self
                    .siblings
                    .get(place)
                    .is_some_and(|values| values.len() >= many);
            is_variable |= varies;
            if varies {
                "*".to_owned()
            } else {
                value.to_owned()
            }
        };
        let hash_route = url
            .fragment()
            .filter(|_| has_hash_route(url) && !self.bookmarked.contains(url.path()))
            .unwrap_or("")
            .trim_start_matches('!');
        let (hash_path, hash_query) = hash_route.split_once('?').unwrap_or((hash_route, ""));
        let mut path = String::new();
        for (marker, part) in [("", url.path()), ("/#", hash_path)] {
            let segments = part
                .split('/')
                .filter(|segment| !["", "index.html"].contains(segment));
            for (position, segment) in segments.enumerate() {
                path.push_str(if position == 0 { marker } else { "" });
                path = format!("{path}/{}", generalise(&path, &decoded(segment)));
            }
        }
        let pairs = url
            .query_pairs()
            .chain(url::form_urlencoded::parse(hash_query.as_bytes()));
        let query: BTreeSet<String> = pairs
            .map(|(key, value)| format!("{key}={}", generalise(&format!("{path}?{key}"), &value)))
            .collect();
        let path = if path.is_empty() { "/".into() } else { path };
        Template {
            path,
            query: Vec::from_iter(query).join("&"),
            is_variable,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_generated_ids_are_variable_at_once() {
        let path = |path: &str| {
            Routes::default()
                .template(&format!("http://app.test{path}"))
                .path
        };
        assert_eq!(path("/orders/42/edit/"), "/orders/*/edit");
        assert_eq!(path("/api/v2/item-7.html"), "/api/v2/*");
        assert_eq!(path("/index.html#/users/7f3a9c12?tab=a"), "/#/users/*");
        assert_eq!(path("/%E8%AE%BE%E7%BD%AE#part"), "/设置");
    }

    #[test]
    fn slugs_become_variable_once_many_are_seen_but_top_level_pages_do_not() {
        let mut routes = Routes::default();
        for name in ["hat", "shoe", "sock", "coat", "belt"] {
            for url in [
                format!("http://app.test/products/{name}"),
                format!("http://app.test/{name}"),
            ] {
                routes.learn(&Url::parse(&url).unwrap());
            }
        }
        assert_eq!(
            routes.template("http://app.test/products/scarf").path,
            "/products/*"
        );
        assert!(!routes.template("http://app.test/hat").is_variable);
    }
}
