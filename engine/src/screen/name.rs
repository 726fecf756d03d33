//! What a screen is called.

use percent_encoding::percent_decode_str;
use retap_store::{Element, Tree};
use url::Url;

const MAX_LENGTH: usize = 80;

/// The name shown in lists and findings.
pub fn of(tree: &Tree) -> String {
    let name = all(tree)
        .into_iter()
        .next()
        .unwrap_or_else(|| tree.location.clone());
    name.chars().take(MAX_LENGTH).collect()
}

/// Every name that `assert_screen` accepts, best first.
pub fn all(tree: &Tree) -> Vec<String> {
    let is_headline = |element: &&Element| element.class == "h1" && !element.name().is_empty();
    let mut names = Vec::from_iter(
        tree.elements
            .iter()
            .find(is_headline)
            .map(|headline| headline.name().to_owned()),
    );
    names.push(tree.title.clone());
    if let Some(url) = Url::parse(&tree.location).ok().filter(Url::has_host) {
        let path = percent_decode_str(url.path())
            .decode_utf8_lossy()
            .into_owned();
        let last = path
            .rsplit('/')
            .find(|segment| !segment.is_empty())
            .unwrap_or("Home")
            .to_owned();
        names.extend([path.clone(), path.trim_end_matches('/').to_owned(), last]);
    }
    if let Some((_, activity)) = tree.activity() {
        let class = activity.rsplit(['.', '$']).next().unwrap_or(activity);
        names.extend([class.trim_end_matches("Activity"), class].map(str::to_owned));
    }
    names.retain(|name| !name.is_empty());
    names
}
