//! Looks up positions of one script in its source map.

use retap_store::text::clip;
use retap_store::{NumberedLine, SourceLocation};
use sourcemap::{DecodedMap, SourceMap, SourceView};
use url::Url;

/// How many lines are kept on each side of a position.
const CONTEXT_LINES: u32 = 2;
const MAX_NAME_CHARACTERS: usize = 200;
/// A name up to this length is taken for a minifier's.
const MAX_MINIFIED_LENGTH: usize = 3;

/// A script with its map.
pub(super) struct ScriptMap {
    url: Url,
    script: SourceView,
    map: SourceMap,
}

pub(super) struct OriginalPosition {
    pub location: SourceLocation,
    pub function: Option<String>,
    /// The file is a dependency, or is on the map's ignore list.
    pub is_library: bool,
}

impl ScriptMap {
    /// Reads a plain map or an index map.
    pub fn parse(url: Url, script: String, json: &[u8]) -> Result<Self, sourcemap::Error> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let map = match sourcemap::decode_slice(json)? {
            DecodedMap::Regular(map) => map,
            DecodedMap::Index(index) => index.flatten()?,
            DecodedMap::Hermes(_) => return Err(sourcemap::Error::IncompatibleSourceMap),
        };
        Ok(Self {
            url,
            script: SourceView::from_string(script),
            map,
        })
    }

    /// `line` and `column` count from 0. `function` is what the browser calls the function there.
    pub fn look_up(&self, line: u32, column: u32, function: &str) -> Option<OriginalPosition> {
        let token = self.map.lookup_token(line, column)?;
        // The lookup falls back to an earlier line, which says nothing about this one.
        if token.get_dst_line() != line {
            return None;
        }
        let source = token.get_source()?;
        let number = token.get_src_line().checked_add(1)?;
        let text = self.map.get_source_contents(token.get_src_id());
        let mut ignored = self.map.ignore_list();
        let is_ignored = ignored.any(|&id| id == token.get_src_id());
        Some(OriginalPosition {
            location: SourceLocation {
                file: clip(file_name(source, &self.url), MAX_NAME_CHARACTERS),
                line: number,
                column: token.get_src_col().saturating_add(1),
                lines: lines_around(text.unwrap_or_default(), number),
            },
            function: self.function_name(line, column, function),
            is_library: is_ignored || source.contains("node_modules/"),
        })
    }

    /// Returns the function's name in the source. A minified name that the map does not explain is dropped.
    fn function_name(&self, line: u32, column: u32, function: &str) -> Option<String> {
        // The browser writes `new Cart`, `Cart.add` and `Cart.add [as push]`.
        let qualified = function.split(" [as ").next()?;
        let name = qualified.rsplit(['.', ' ']).next()?;
        let original = self
            .map
            .get_original_function_name(line, column, name, &self.script);
        match original {
            Some(original) => Some(clip(original, MAX_NAME_CHARACTERS)),
            None if name.len() > MAX_MINIFIED_LENGTH && name != "<anonymous>" => {
                Some(name.to_owned())
            }
            None => None,
        }
    }
}

/// Returns a source's path as its project would write it, without what bundlers put in front.
fn file_name<'a>(source: &'a str, script_url: &'a Url) -> &'a str {
    // A development server serves each file at its own path, and its map has only the file's name.
    let script_path = script_url.path().trim_start_matches('/');
    if script_path.rsplit('/').next() == Some(source) {
        return script_path;
    }
    let mut path = source;
    if let Some((_, after_scheme)) = source.split_once("://") {
        // What stands in place of a host, as in `webpack://shop/./src/cart.js`, is the name of the package.
        path = after_scheme.split_once('/').map_or("", |(_, path)| path);
    }
    while let Some(rest) = path.strip_prefix("../").or(path.strip_prefix("./")) {
        path = rest;
    }
    if path.is_empty() { source } else { path }
}

fn lines_around(text: &str, number: u32) -> Vec<NumberedLine> {
    let first = number.saturating_sub(CONTEXT_LINES);
    let last = number.saturating_add(CONTEXT_LINES);
    let mut lines = Vec::new();
    for (number, text) in (1..=last).zip(text.trim_start_matches('\u{feff}').lines()) {
        if number >= first {
            let text = text.trim_end().replace('\t', "  ");
            lines.push(NumberedLine { number, text });
        }
    }
    lines
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::{Value, json};

    use super::*;

    pub const SCRIPT_URL: &str = "http://app.test/assets/index-4f2a.js";
    const SCRIPT: &str = "function a(){return b.price}; throw 1";

    /// Covers `function`, its name `a`, `return` and, in a library, `throw`.
    fn plain_map() -> Value {
        json!({
            "version": 3,
            "sources": ["../../src/cart.ts", "../../node_modules/money/index.js"],
            "sourcesContent": ["function total() {\r\n\treturn item.price\r\n}\r\n// one\r\n// two", null],
            "names": ["total"],
            "mappings": "AAAA,SAASA,IACP,iBCDF",
        })
    }

    fn parse(script: &str, json: &str) -> Result<ScriptMap, sourcemap::Error> {
        ScriptMap::parse(
            Url::parse(SCRIPT_URL).unwrap(),
            script.into(),
            json.as_bytes(),
        )
    }

    pub fn two_files() -> ScriptMap {
        parse(SCRIPT, &plain_map().to_string()).unwrap()
    }

    #[test]
    fn a_position_has_its_file_its_function_and_the_lines_around_it() {
        let position = two_files().look_up(0, 20, "Object.a").unwrap();
        assert_eq!(position.function.as_deref(), Some("total"));
        assert_eq!(position.location.to_string(), "src/cart.ts:2:3");
        assert_eq!(
            position.location.excerpt(),
            [
                "  1 | function total() {",
                "> 2 |   return item.price",
                "  3 | }",
                "  4 | // one"
            ]
        );
    }

    #[test]
    fn an_index_map_with_a_byte_order_mark_is_read_at_the_offsets_of_its_sections() {
        let section = json!({"offset": {"line": 2, "column": 5}, "map": plain_map()});
        let index = json!({"version": 3, "sections": [section]});
        let map = parse(&format!("\n\n/**/;{SCRIPT}"), &format!("\u{feff}{index}")).unwrap();
        assert_eq!(map.look_up(2, 18, "").unwrap().location.line, 2);
        assert_eq!(map.look_up(2, 17, "").unwrap().location.line, 1);
        assert!(map.look_up(0, 18, "").is_none());
    }

    #[test]
    fn a_page_or_broken_mappings_are_no_map() {
        assert!(parse(SCRIPT, "<!doctype html>").is_err());
        assert!(parse(SCRIPT, r#"{"sources": [], "mappings": "AAAA"}"#).is_err());
    }

    #[test]
    fn a_file_is_named_as_its_project_names_it() {
        let script = Url::parse("http://app.test/src/Cart.vue?t=5").unwrap();
        for (source, name) in [
            ("webpack://shop/./src/cart.js", "src/cart.js"),
            ("webpack:///src/cart.js", "src/cart.js"),
            ("../../src/cart.js", "src/cart.js"),
            ("Cart.vue", "src/Cart.vue"),
            ("cart.js", "cart.js"),
        ] {
            assert_eq!(file_name(source, &script), name);
        }
    }
}
