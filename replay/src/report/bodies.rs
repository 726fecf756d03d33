//! Copies the start of each distinct body into the report, for the page to load when a request is opened.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_engine::support::process::quoted;
use retap_store::{Hash, LoggedEvent, Result, Run};
use serde::Serialize;

use crate::inspect::body::as_text;
use crate::support::html::Site;

/// A longer text is cut here, and a larger image is left out.
const MAX_SHOWN_BYTES: usize = 100_000;

#[derive(Clone, Serialize)]
pub(super) struct Body {
    #[serde(flatten)]
    copy: BodyCopy,
    /// Prints all of it.
    command: String,
}

#[derive(Clone, Serialize)]
struct BodyCopy {
    extent: Extent,
    /// Absent if the body is withheld.
    size: Option<String>,
    /// The name of the data file that holds its [`Content`].
    data: Option<String>,
}

/// How much of a body the report holds.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Extent {
    Whole,
    Start,
    Binary,
    Withheld,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Content<'a> {
    Text(&'a str),
    /// A `data:` URL.
    Image(String),
}

pub(super) struct Bodies<'a> {
    run: &'a Run,
    /// The run's name, quoted for a shell.
    run_name: String,
    withheld: HashSet<Hash>,
    copies: HashMap<Hash, BodyCopy>,
}

impl<'a> Bodies<'a> {
    pub fn new(run: &'a Run, run_name: &str, site: &Site) -> Result<Self> {
        let withheld = &run.manifest().withheld;
        // The folder may hold an earlier report of the whole run.
        for hash in withheld {
            site.remove_data(&data_name(*hash))?;
        }
        Ok(Self {
            run,
            run_name: quoted(run_name),
            withheld: withheld.iter().copied().collect(),
            copies: HashMap::new(),
        })
    }

    /// Returns the event's body, if it has one.
    pub fn of(&mut self, event: &LoggedEvent, site: &Site) -> Result<Option<Body>> {
        let Some(hash) = event.kind.network_body() else {
            return Ok(None);
        };
        let copy = match self.copies.get(&hash) {
            Some(copy) => copy.clone(),
            None => self.copy(hash, site)?,
        };
        self.copies.insert(hash, copy.clone());
        let command = format!("retap log {} --body {}", self.run_name, event.seq);
        Ok(Some(Body { copy, command }))
    }

    fn copy(&self, hash: Hash, site: &Site) -> Result<BodyCopy> {
        if self.withheld.contains(&hash) {
            return Ok(BodyCopy {
                extent: Extent::Withheld,
                size: None,
                data: None,
            });
        }
        let bytes = self.run.blob(hash)?;
        let mut copy = BodyCopy {
            extent: Extent::Binary,
            size: Some(size(bytes.len())),
            data: None,
        };
        if let Some(content) = content(&bytes) {
            let name = data_name(hash);
            site.data(&name, &content)?;
            copy.data = Some(name);
            copy.extent = if bytes.len() > MAX_SHOWN_BYTES {
                Extent::Start
            } else {
                Extent::Whole
            };
        }
        Ok(copy)
    }
}

fn data_name(hash: Hash) -> String {
    format!("body-{}", hash.short())
}

fn content(bytes: &[u8]) -> Option<Content<'_>> {
    if let Some(text) = as_text(bytes) {
        let end = (0..=MAX_SHOWN_BYTES.min(text.len())).rfind(|&end| text.is_char_boundary(end))?;
        return Some(Content::Text(&text[..end]));
    }
    if bytes.len() > MAX_SHOWN_BYTES {
        return None;
    }
    let media_type = image::guess_format(bytes).ok()?.to_mime_type();
    let encoded = STANDARD.encode(bytes);
    Some(Content::Image(format!(
        "data:{media_type};base64,{encoded}"
    )))
}

fn size(bytes: usize) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_characters() {
        let text = "€".repeat(MAX_SHOWN_BYTES);
        let start = "€".repeat(MAX_SHOWN_BYTES / 3);
        assert_eq!(content(text.as_bytes()), Some(Content::Text(&start)));
    }

    #[test]
    fn of_binary_bodies_only_an_image_is_shown() {
        assert_eq!(content(b"wOF2\0\x01"), None);
        let url = "data:image/png;base64,iVBORw0KGgo=".to_owned();
        assert_eq!(content(b"\x89PNG\r\n\x1a\n"), Some(Content::Image(url)));
    }
}
