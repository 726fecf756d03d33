//! Tells the scripts that an app loads when it needs them from those that it cannot start without.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Exchange, ResponseSource, Result, SurfaceId, Timeline};

use super::recording::{Recording, text_of};

/// The first group of each is the file's name, without its folder and its query.
static DYNAMIC_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"(?-u)\bimport\(\s*["'`][\w./:@-]*?([\w.-]+)["'`?]"#));
static LINKED_FILE: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r#"(?-u)\b(?:src|href)=["']?[\w./:@-]*?([\w.-]+)["'?> ]"#));

/// What is known of the document that was loaded last.
#[derive(Default)]
struct Document {
    loaded_in: Option<usize>,
    /// The files that its markup links to, and those that its code imports with `import()`.
    linked: HashSet<String>,
    imported: HashSet<String>,
    /// The position of the log at which it first got data.
    first_data_at: Option<u64>,
}

/// Returns the positions of the log at which a lazily loaded script was requested.
pub(super) fn positions(recording: &Recording, timeline: &Timeline<'_>) -> Result<HashSet<u64>> {
    let mut documents: HashMap<Option<SurfaceId>, Document> = HashMap::new();
    let mut positions = HashSet::new();
    for exchange in &timeline.exchanges {
        let Some(response) = exchange.response else {
            continue;
        };
        let interaction = exchange
            .step
            .and_then(|step| recording.interaction_of(step));
        let document = documents.entry(exchange.sent.surface).or_default();
        match exchange.request.resource.as_str() {
            "document" => {
                if exchange.request.top_level {
                    *document = Document::default();
                }
                let html = text_of(&recording.run, response.body)?;
                document.loaded_in = interaction;
                document.linked.extend(files_in(&LINKED_FILE, &html));
                document.imported.extend(files_in(&DYNAMIC_IMPORT, &html));
            }
            "fetch" | "xhr" => {
                let arrival = response.timing.as_ref().map(|timing| timing.headers.before);
                document.first_data_at = document.first_data_at.or(arrival);
            }
            // A replay may not ask again for what came from the cache.
            "script" if response.served_by != ResponseSource::Cache && response.status < 300 => {
                if document.loads_lazily(exchange, interaction) {
                    positions.insert(exchange.sent.seq);
                } else {
                    let code = text_of(&recording.run, response.body)?;
                    document.imported.extend(files_in(&DYNAMIC_IMPORT, &code));
                }
            }
            _ => {}
        }
    }
    Ok(positions)
}

impl Document {
    fn loads_lazily(&self, script: &Exchange<'_>, interaction: Option<usize>) -> bool {
        let path = script.request.url.split('?').next();
        let file = path.and_then(|path| path.rsplit('/').next());
        let file = file.unwrap_or_default();
        let follows_data = self.first_data_at.is_some_and(|seq| seq <= script.sent.seq);
        let is_asked_for =
            interaction != self.loaded_in || follows_data || self.imported.contains(file);
        is_asked_for && !self.linked.contains(file)
    }
}

fn files_in<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = String> {
    pattern.captures_iter(text).map(|found| found[1].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dynamic_import_is_told_from_a_static_one_and_from_a_link() {
        let html = r#"<script src="/js/app.js?v=2"></script><link href=vendor.js>
            <script>import a from "./a.js"; import(`../routes/Home-1a2b.js`)</script>"#;
        let found = |pattern| Vec::from_iter(files_in(pattern, html));
        assert_eq!(found(&DYNAMIC_IMPORT), ["Home-1a2b.js"]);
        assert_eq!(found(&LINKED_FILE), ["app.js", "vendor.js"]);
    }
}
