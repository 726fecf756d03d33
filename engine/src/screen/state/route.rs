//! Reduces a URL to its route, by telling the fixed parts from those that name a record.

use std::collections::{BTreeSet, HashMap, HashSet};

use url::{Url, form_urlencoded};

use crate::screen::page::{address, decoded, has_hash_route};
use crate::screen::volatile::names_a_record;

/// Once this many different values have been seen after one prefix, the values are the names of records.
const MANY_SIBLINGS: usize = 5;
/// The limit is higher at the root, because an app may have many top-level pages that are all different.
const MANY_AT_ROOT: usize = 30;
/// Marks the start of a hash route in a template's path.
const HASH_ROUTE_MARKER: &str = "/#";

/// A URL with `*` in place of each part that names a record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    /// The path, as in `/products/*`.
    pub path: String,
    /// The query, as in `page=*&sort=name`.
    pub query: String,
    /// Whether some part of the URL names a record.
    pub is_variable: bool,
}

/// What has been learnt about an app's URLs from its links.
#[derive(Clone, Default)]
pub struct Routes {
    /// The path segments or query values that have been seen after each prefix.
    siblings: HashMap<String, HashSet<String>>,
    /// The prefixes and values that the navigation names. They are sections, however many stand side by side.
    sections: HashSet<(String, String)>,
    /// The prefixes after which two values led to pages that are built differently.
    prefixes_of_sections: HashSet<String>,
    /// The paths of documents whose fragment looks like a route but only marks a section.
    pub(super) paths_with_section_fragments: HashSet<String>,
}

impl Routes {
    pub fn learn(&mut self, url: &Url) {
        for (prefix, value) in self.parts(url) {
            let values = self.siblings.entry(prefix).or_default();
            if values.len() < MANY_AT_ROOT {
                values.insert(value);
            }
        }
    }

    /// Learns that a link of the navigation on the page at `from` leads to a section.
    ///
    /// The parts that the link shares with that page are left out, since a record's page links to its own tabs.
    pub fn learn_section(&mut self, link: &Url, from: &Url) {
        // Each part that is learnt changes the prefixes of those after it.
        loop {
            let shared = self.parts(from);
            let mut parts = self.parts(link).into_iter();
            let is_new = |part: &_| !shared.contains(part) && !self.sections.contains(part);
            let Some(part) = parts.find(is_new) else {
                return;
            };
            self.sections.insert(part);
        }
    }

    /// Returns the prefix and the value of the last part of a URL, if only its many siblings make it a record's name.
    pub(super) fn presumed_record(&self, url: &Url) -> Option<(String, String)> {
        let (prefix, value) = self.parts(url).pop()?;
        let is_last_segment = self.template(url.as_str()).path == format!("{prefix}/*");
        if is_last_segment {
            Some((prefix, value))
        } else {
            None
        }
    }

    /// Learns that what follows a prefix names sections, unless there are so many that they can only be records.
    pub(super) fn learn_sections_after(&mut self, prefix: String) {
        let count = self.siblings.get(&prefix).map_or(0, HashSet::len);
        if count < MANY_AT_ROOT {
            self.prefixes_of_sections.insert(prefix);
        }
    }

    /// Returns the prefix and the value of each part of a URL that is not an id.
    fn parts(&self, url: &Url) -> Vec<(String, String)> {
        let mut parts = Vec::new();
        self.build_template(url, |prefix, value| {
            parts.push((prefix.to_owned(), value.to_owned()))
        });
        parts
    }

    /// Returns the template of a location. A native location is its own template.
    pub fn template(&self, location: &str) -> Template {
        match address(location) {
            Some(url) => self.build_template(&url, |_, _| {}),
            None => Template {
                path: location.to_owned(),
                ..Template::default()
            },
        }
    }

    /// Builds the template of a URL, and calls `visit` with the prefix and the value of each part that is not an id.
    fn build_template(&self, url: &Url, mut visit: impl FnMut(&str, &str)) -> Template {
        let mut is_variable = false;
        let mut generalise = |prefix: &str, value: &str| {
            let is_id = names_a_record(value);
            if !is_id {
                visit(prefix, value);
            }
            if is_id || (self.has_many_values(prefix) && !self.is_section(prefix, value)) {
                is_variable = true;
                "*".to_owned()
            } else {
                value.to_owned()
            }
        };
        let hash_route = self.hash_route(url);
        let (hash_path, hash_query) = hash_route.split_once('?').unwrap_or((hash_route, ""));

        let mut path = String::new();
        for (marker, part) in [("", url.path()), (HASH_ROUTE_MARKER, hash_path)] {
            let segments = part
                .split('/')
                .filter(|segment| !["", "index.html"].contains(segment));
            for (position, segment) in segments.enumerate() {
                if position == 0 {
                    path.push_str(marker);
                }
                let segment = generalise(&path, &decoded(segment));
                path = format!("{path}/{segment}");
            }
        }

        let mut query = BTreeSet::new();
        let hash_pairs = form_urlencoded::parse(hash_query.as_bytes());
        for (key, value) in url.query_pairs().chain(hash_pairs) {
            let value = generalise(&format!("{path}?{key}"), &value);
            query.insert(format!("{key}={value}"));
        }
        Template {
            path: if path.is_empty() { "/".into() } else { path },
            query: Vec::from_iter(query).join("&"),
            is_variable,
        }
    }

    fn is_section(&self, prefix: &str, value: &str) -> bool {
        self.prefixes_of_sections.contains(prefix)
            || self
                .sections
                .contains(&(prefix.to_owned(), value.to_owned()))
    }

    fn has_many_values(&self, prefix: &str) -> bool {
        let is_root = prefix.is_empty() || prefix == HASH_ROUTE_MARKER;
        let limit = if is_root { MANY_AT_ROOT } else { MANY_SIBLINGS };
        self.siblings
            .get(prefix)
            .is_some_and(|values| values.len() >= limit)
    }

    /// Returns the route in the URL's fragment, or an empty string if there is none.
    fn hash_route<'a>(&self, url: &'a Url) -> &'a str {
        if !has_hash_route(url) || self.paths_with_section_fragments.contains(url.path()) {
            return "";
        }
        url.fragment().unwrap_or("").trim_start_matches('!')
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
