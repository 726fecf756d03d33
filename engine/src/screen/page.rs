//! Identifies the page at a location: its URL without the origin, and without a fragment that is only an anchor.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// A value that is equal for two locations that show the same page, on any host. A native location is its own page.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Page {
    path: String,
    query: Option<String>,
    /// A single-page app's route, which it keeps in the fragment.
    hash_route: Option<String>,
    is_web: bool,
}

impl Page {
    pub fn of(location: &str) -> Self {
        let Some(url) = address(location) else {
            return Self {
                path: location.to_owned(),
                ..Self::default()
            };
        };
        let mut hash_route = None;
        if has_hash_route(&url) {
            hash_route = url.fragment().map(str::to_owned);
        }
        Self {
            path: url.path().to_owned(),
            query: url.query().map(str::to_owned),
            hash_route,
            is_web: true,
        }
    }

    /// Returns the argument of an `open` step that leads to this page.
    pub fn path_to_open(&self) -> Option<String> {
        // A path that begins with two slashes would name another host.
        if !self.is_web || self.path.starts_with("//") {
            return None;
        }
        Some(self.to_string())
    }

    /// Whether the two differ at most in their queries and hash routes, as a page does while it is searched.
    pub fn has_path_of(&self, other: &Self) -> bool {
        self.path == other.path
    }

    /// Whether a browser goes from one to the other without loading a document.
    pub fn shares_document_with(&self, other: &Self) -> bool {
        self.path == other.path && self.query == other.query
    }
}

impl fmt::Display for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.path)?;
        if let Some(query) = &self.query {
            write!(formatter, "?{query}")?;
        }
        if let Some(route) = &self.hash_route {
            write!(formatter, "#{route}")?;
        }
        Ok(())
    }
}

/// Parses a location if it is an HTTP or HTTPS URL.
pub fn address(location: &str) -> Option<Url> {
    Url::parse(location)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
}

/// Returns a URL without its origin, so that it means the same on another host.
pub fn local_part(url: &Url) -> &str {
    &url[Position::BeforePath..]
}

/// Whether the fragment is a single-page app's route rather than a place in the document.
pub fn has_hash_route(url: &Url) -> bool {
    url.fragment()
        .is_some_and(|fragment| fragment.starts_with(['/', '!']))
}

/// Percent-decodes text.
pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::Page;

    #[test]
    fn the_origin_and_an_anchor_make_no_other_page_but_a_query_or_a_hash_route_does() {
        let page = Page::of("http://one.test/docs?v=2");
        assert_eq!(page, Page::of("https://two.test:8443/docs?v=2#install"));
        assert_ne!(page, Page::of("http://one.test/docs?v=3"));
        let routed = Page::of("http://one.test/docs?v=2#/install");
        assert_ne!(page, routed);
        assert!(page.shares_document_with(&routed));
        assert_eq!(routed.path_to_open().unwrap(), "/docs?v=2#/install");
    }

    #[test]
    fn an_activity_and_a_path_that_would_name_a_host_cannot_be_opened() {
        assert_eq!(Page::of("com.app/com.app.Main").path_to_open(), None);
        assert_eq!(Page::of("http://one.test//two.test").path_to_open(), None);
    }
}
