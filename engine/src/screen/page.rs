//! Identifies the page at a location: its URL without the origin, and without a fragment that is only an anchor.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// A link with one of these extensions leads to a file, and not to a screen.
const FILE_EXTENSIONS: [&str; 22] = [
    "pdf", "zip", "gz", "tar", "csv", "tsv", "json", "xml", "txt", "md", "rss", "atom", "png",
    "jpg", "jpeg", "gif", "svg", "mp4", "mp3", "db", "xlsx", "docx",
];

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

/// Sorts the query of a URL or a path by name. Values of one name keep their order, since they may be a list.
pub fn with_sorted_query(location: &str) -> String {
    let Some((path, rest)) = location.split_once('?') else {
        return location.to_owned();
    };
    let (query, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
    let mut pairs: Vec<&str> = query.split('&').collect();
    pairs.sort_by_key(|pair| pair.split('=').next());
    format!("{path}?{}{fragment}", pairs.join("&"))
}

/// Lists the keys that a link adds to the query or changes, since it keeps the filters that its page has set already.
pub fn changed_query_keys(link: &Url, page: Option<&Url>) -> String {
    let mut kept = Vec::new();
    if let Some(page) = page {
        kept.extend(page.query_pairs());
    }
    let changed = link.query_pairs().filter(|pair| !kept.contains(pair));
    let mut keys: Vec<_> = changed.map(|(key, _)| key).collect();
    keys.sort();
    keys.dedup();
    keys.join("&")
}

pub fn is_file(url: &Url) -> bool {
    let Some((_, extension)) = url.path().rsplit_once('.') else {
        return false;
    };
    FILE_EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str())
}

/// Percent-decodes text.
pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::{Page, with_sorted_query};

    #[test]
    fn a_sorted_query_keeps_the_order_of_a_list_and_the_fragment() {
        assert_eq!(with_sorted_query("/a?z=2&b&z=1#x&a"), "/a?b&z=2&z=1#x&a");
    }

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
