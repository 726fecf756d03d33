//! Names a screen.

use retap_store::{Element, Tree};
use url::Url;

use crate::screen::page::decoded;

const MAX_CHARS: usize = 80;

/// Returns the name that lists and findings show.
pub fn of(tree: &Tree) -> String {
    let names = all(tree);
    let name = names.first().unwrap_or(&tree.location);
    name.chars().take(MAX_CHARS).collect()
}

/// Returns every name that `assert_screen` accepts, best first.
pub fn all(tree: &Tree) -> Vec<String> {
    let mut names = Vec::new();
    let is_headline = |element: &&Element| element.class == "h1" && !element.name().is_empty();
    if let Some(headline) = tree.elements.iter().find(is_headline) {
        names.push(headline.name().to_owned());
    }
    names.push(tree.title.clone());
    if let Ok(url) = Url::parse(&tree.location)
        && url.has_host()
    {
        let path = decoded(url.path());
        let last_segment = path.rsplit('/').find(|segment| !segment.is_empty());
        names.push(path.clone());
        names.push(path.trim_end_matches('/').to_owned());
        names.push(last_segment.unwrap_or("Home").to_owned());
    }
    if let Some((_, activity)) = tree.activity() {
        let class = activity.rsplit(['.', '$']).next().unwrap_or(activity);
        names.push(class.trim_end_matches("Activity").to_owned());
        names.push(class.to_owned());
    }
    names.retain(|name| !name.is_empty());
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;

    #[test]
    fn the_headline_is_the_best_name_and_the_path_is_accepted_too() {
        let tree = sketch("/shop/cart/", "h1 Your cart");
        assert_eq!(of(&tree), "Your cart");
        assert_eq!(
            all(&tree),
            ["Your cart", "/shop/cart/", "/shop/cart", "cart"]
        );
    }
}
