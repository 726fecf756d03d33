//! Chooses some of a suite's scripts by their names and tags.

use retap_store::{Error, FailureCode, Result};

use crate::script::Script;

/// Every part that is given must hold.
#[derive(Clone, Default)]
pub struct Filter {
    /// A part of the script's name or file name, or one of its tags, in any case.
    pub grep: Option<String>,
    /// The script must have one of these.
    pub tags: Vec<String>,
    /// The script must have none of these.
    pub skipped_tags: Vec<String>,
}

impl Filter {
    /// Fails if no script is left, since a run of nothing would pass.
    pub(crate) fn apply(&self, mut scripts: Vec<Script>) -> Result<Vec<Script>> {
        let total = scripts.len();
        scripts.retain(|script| self.accepts(script));
        if scripts.is_empty() && total > 0 {
            let message = "no script has the name or the tags that were asked for";
            return Err(Error::input(FailureCode::ScriptNotFound, message)
                .hint("`retap validate` lists the scripts"));
        }
        Ok(scripts)
    }

    fn accepts(&self, script: &Script) -> bool {
        let plain = |tag: &str| tag.trim_start_matches('@').to_lowercase();
        let has_tag = |wanted: &String| script.tags.iter().any(|tag| plain(tag) == plain(wanted));
        let matches_text = |text: &String| {
            let file_name = script
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let names = [script.name.to_lowercase(), file_name.to_lowercase()];
            has_tag(text) || names.iter().any(|name| name.contains(&text.to_lowercase()))
        };
        self.grep.as_ref().is_none_or(matches_text)
            && (self.tags.is_empty() || self.tags.iter().any(has_tag))
            && !self.skipped_tags.iter().any(has_tag)
    }
}
