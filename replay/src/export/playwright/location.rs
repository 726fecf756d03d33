//! Writes the assertions about where the app is: the screen's name and the URL.

use retap_engine::screen::locate::fold;
use retap_engine::screen::{name, patterns};
use url::{Position, Url};

use super::Code;
use super::javascript::{has_variables, string};
use super::patterns::{Pattern, may_be_restyled};
use super::writer::Writer;

impl Writer<'_> {
    /// A screen's name is its heading, its title or its path. The run tells which of them it was.
    pub(super) fn assert_screen(&self, expected: &str) -> String {
        let page = self.page();
        let wanted = fold(&self.values.fill(expected));
        let is_named = |tree| name::all(tree).iter().any(|name| fold(name) == wanted);
        let Some(tree) = self
            .scenes()
            .map(|scene| scene.tree)
            .find(|tree| is_named(tree))
        else {
            if expected.starts_with('/') {
                return self.assert_url(expected);
            }
            let names =
                format!("[await {page}.title(), ...(await {page}.locator('h1').allInnerTexts())]");
            let pattern = Pattern::of_whole(expected).code(&self.js);
            return self.polling(
                &names,
                &format!(".toContainEqual(expect.stringMatching({pattern}))"),
            );
        };
        let headline = tree
            .elements
            .iter()
            .find(|element| element.class == "h1" && fold(element.name()) == wanted);
        if let Some(headline) = headline {
            let name = if may_be_restyled(headline.name())
                || headline.with_icons.is_some()
                || has_variables(expected)
            {
                Pattern::of_whole(expected).code(&self.js)
            } else {
                format!("{}, exact: true", string(headline.name()))
            };
            let heading = format!("{page}.getByRole('heading', {{ level: 1, name: {name} }})");
            return self.expecting(&heading, ".toBeVisible()");
        }
        if fold(&tree.title) == wanted {
            let title = if has_variables(expected) {
                expected
            } else {
                &tree.title
            };
            return self.expecting(&page, &format!(".toHaveTitle({})", self.js.text(title)));
        }
        let path = Url::parse(&tree.location).map(|url| url.path().to_owned());
        self.assert_url(&path.unwrap_or_default())
    }

    /// retap compares the query and the fragment only if they are given, and ignores a last slash.
    pub(super) fn assert_url(&self, expected: &str) -> String {
        let page = self.page();
        let actual = self.location_after().unwrap_or(&self.tree.location);
        let actual = Url::parse(actual).ok();
        let wanted = actual
            .as_ref()
            .and_then(|actual| actual.join(&self.values.fill(expected)).ok());
        let (Some(actual), Some(wanted)) = (actual, wanted) else {
            return self.expecting(&page, &format!(".toHaveURL({})", self.url(expected)));
        };
        let is_at_path = actual.path().trim_end_matches('/') == wanted.path().trim_end_matches('/');
        let is_same_after_path = actual[Position::AfterPath..] == wanted[Position::AfterPath..];
        if !has_variables(expected)
            && is_at_path
            && is_same_after_path
            && actual.origin() == wanted.origin()
        {
            return self.expecting(&page, &format!(".toHaveURL({})", self.url(actual.as_str())));
        }
        if !is_at_path || (is_same_after_path && actual.path() == wanted.path()) {
            return self.expecting(&page, &format!(".toHaveURL({})", self.url(expected)));
        }
        let (address, fragment) = expected
            .split_once('#')
            .map_or((expected, None), |(address, fragment)| {
                (address, Some(fragment))
            });
        let mut conditions = Vec::new();
        if !address.is_empty() {
            conditions.push(self.address_condition(address, Some(&actual)));
        }
        conditions.extend(
            fragment
                .map(|fragment| format!("url.hash === {}", self.js.text(&format!("#{fragment}")))),
        );
        self.expecting(
            &page,
            &format!(".toHaveURL((url) => {})", conditions.join(" && ")),
        )
    }

    /// retap tries the expression on the whole URL, and on the URL without its origin.
    pub(super) fn assert_url_matches(&self, regex: &str) -> Code<String> {
        let pattern = Pattern::of_regex(regex)?.code(&self.js);
        let matches_whole_url = patterns::is_match(&self.values.fill(regex), &self.tree.location);
        let expected = if regex.contains("^/") && !matches_whole_url {
            format!("(url) => {pattern}.test(url.pathname + url.search + url.hash)")
        } else {
            pattern
        };
        Ok(self.expecting(&self.page(), &format!(".toHaveURL({expected})")))
    }
}
