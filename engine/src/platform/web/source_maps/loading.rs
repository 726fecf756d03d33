//! Finds the source map of a script that is in the log, and fetches it if the app's own origins have it.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Hash, Header, LoggedEvent, Response, Timeline, header};
use tokio::task::spawn_blocking;
use tokio::time::Duration;
use tracing::debug;
use url::Url;

use super::script_map::ScriptMap;
use crate::platform::web::browser_context::BrowserContext;
use crate::platform::web::cookies;
use crate::support::http::RequestSettings;

const MAX_MAP_BYTES: u64 = 64 << 20;
/// Once the maps in memory were read from more than this, they are dropped and loaded again when needed.
const MAX_CACHED_BYTES: usize = 128 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(4);

/// Matches the comment that names a script's map. Only the end of a line may follow it, unlike such a text in a string.
static MAP_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r#"(?mR-u)/[/*][#@][ \t]*sourceMappingURL=([!#-&(-_a-~]+?)[ \t]*(?:\*/)?[ \t]*$"#)
});

/// The maps that have been loaded, by the URL and the content of their script. A script without a map has `None`.
#[derive(Default)]
pub(super) struct Loader {
    maps: HashMap<(String, Hash), Option<Arc<ScriptMap>>>,
    cached_bytes: usize,
}

/// The latest response that a log has for a script.
struct LoggedScript {
    body: Hash,
    /// The value of its `SourceMap` header.
    map_header: Option<String>,
    /// The body is in the run that is being replayed.
    is_in_recording: bool,
}

impl Loader {
    /// Returns the map of each of these scripts that has one.
    pub async fn maps_of(
        &mut self,
        context: &BrowserContext,
        urls: &[&str],
    ) -> HashMap<String, Arc<ScriptMap>> {
        if self.cached_bytes > MAX_CACHED_BYTES {
            *self = Self::default();
        }
        let mut found = HashMap::new();
        for (url, script) in logged_scripts(context, urls) {
            let key = (url.clone(), script.body);
            if !self.maps.contains_key(&key) {
                let map = self.load(context, &url, script).await;
                self.maps.insert(key.clone(), map.map(Arc::new));
            }
            if let Some(map) = &self.maps[&key] {
                found.insert(url, Arc::clone(map));
            }
        }
        found
    }

    async fn load(
        &mut self,
        context: &BrowserContext,
        url: &str,
        script: LoggedScript,
    ) -> Option<ScriptMap> {
        let url = Url::parse(url).ok()?;
        let body = match &context.setup.playback {
            Some(playback) if script.is_in_recording => playback.recording().blob(script.body),
            _ => context.feed.recorder.blob(script.body),
        };
        let text = String::from_utf8_lossy(&body.ok()?).into_owned();
        let reference = script.map_header.as_deref().or(map_comment(&text))?;
        let json = match reference.strip_prefix("data:") {
            Some(data) => decode_data_url(data)?,
            None => fetch(context, url.join(reference).ok()?).await?,
        };
        self.cached_bytes += json.len();
        let parsed = spawn_blocking(move || ScriptMap::parse(url, text, &json)).await;
        if !matches!(parsed, Ok(Ok(_))) {
            debug!("a script's source map cannot be read");
        }
        parsed.ok()?.ok()
    }
}

/// Finds the scripts in the run's own log, or else in the recording that it replays.
fn logged_scripts(context: &BrowserContext, urls: &[&str]) -> Vec<(String, LoggedScript)> {
    let own_events = context.feed.recorder.events_since(0).unwrap_or_default();
    let recorded_events: &[LoggedEvent] = match &context.setup.playback {
        Some(playback) => playback.recording().events(),
        None => &[],
    };
    let own = Timeline::of(&own_events);
    let recorded = Timeline::of(recorded_events);
    let mut scripts = Vec::new();
    for &url in urls {
        let in_own_log = latest_script(&own, url);
        let Some((response, body)) = in_own_log.or_else(|| latest_script(&recorded, url)) else {
            continue;
        };
        let headers = &response.headers;
        let map_header = header(headers, "sourcemap").or(header(headers, "x-sourcemap"));
        let script = LoggedScript {
            body,
            map_header: map_header.map(|value| value.trim().to_owned()),
            is_in_recording: in_own_log.is_none(),
        };
        scripts.push((url.to_owned(), script));
    }
    scripts
}

fn latest_script<'a>(timeline: &Timeline<'a>, url: &str) -> Option<(&'a Response, Hash)> {
    timeline.exchanges.iter().rev().find_map(|exchange| {
        // The positions of an inline script are those of its page, which no map describes.
        if exchange.request.url != url || exchange.request.resource == "document" {
            return None;
        }
        let response = exchange.response?;
        Some((response, response.body?))
    })
}

/// The last such comment counts, since a bundle may keep those of the files that it was made from.
fn map_comment(script: &str) -> Option<&str> {
    let last = MAP_COMMENT.captures_iter(script).last()?;
    Some(last.get(1)?.as_str())
}

/// Decodes what follows `data:` in a URL.
fn decode_data_url(data: &str) -> Option<Vec<u8>> {
    let (media_type, content) = data.split_once(',')?;
    let content: Vec<u8> = percent_decode_str(content).collect();
    if !media_type.ends_with(";base64") {
        return Some(content);
    }
    let unpadded = content.split(|&byte| byte == b'=').next()?;
    STANDARD_NO_PAD.decode(unpadded).ok()
}

/// Fetches a map. A script chooses this URL, so retap goes nowhere but to the app, and follows no redirect.
async fn fetch(context: &BrowserContext, url: Url) -> Option<Vec<u8>> {
    if !context.setup.access.origins.contains(&url.origin()) {
        debug!("a source map is not fetched, since it is not on one of the app's origins");
        return None;
    }
    if let Some(playback) = context.setup.playback.clone() {
        let read = move || playback.frontend_file(&url);
        return spawn_blocking(read).await.ok()?;
    }
    let mut settings = context.setup.access.request_settings(&url);
    let session = cookies::session_headers(context, &url).await;
    settings.headers.extend(session.unwrap_or_default());
    let downloaded = spawn_blocking(move || download(&url, &settings)).await;
    downloaded.ok()?
}

fn download(url: &Url, settings: &RequestSettings) -> Option<Vec<u8>> {
    let agent: ureq::Agent = settings.client(url.as_str(), FETCH_TIMEOUT).build().into();
    let mut request = agent.get(url.as_str());
    for Header(name, value) in &settings.headers {
        request = request.header(name, value);
    }
    let mut response = request.call().ok()?;
    if !response.status().is_success() {
        debug!(status = %response.status(), "the app did not give a source map");
        return None;
    }
    // The limit is on what the body becomes, since a compressed one can be far smaller.
    let mut json = Vec::new();
    let mut body = response.body_mut().as_reader().take(MAX_MAP_BYTES + 1);
    body.read_to_end(&mut json).ok()?;
    if json.len() as u64 > MAX_MAP_BYTES {
        debug!("a source map is too large");
        return None;
    }
    Some(json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_comment_names_the_map_and_a_string_that_looks_like_one_does_not() {
        let bundle = "a()\n//# sourceMappingURL=old.map\r\nb();//# sourceMappingURL=new.map\r\n";
        assert_eq!(map_comment(bundle), Some("new.map"));
        assert_eq!(map_comment("/*# sourceMappingURL=a.map */"), Some("a.map"));
        assert_eq!(map_comment(r#"css += "//# sourceMappingURL=x""#), None);
    }

    #[test]
    fn an_inline_map_is_base64_or_percent_encoded() {
        for data in [
            "application/json;charset=utf-8;base64,e30=",
            "application/json;base64,e30",
            "application/json,%7B%7D",
        ] {
            assert_eq!(decode_data_url(data).unwrap(), b"{}");
        }
        assert_eq!(decode_data_url("application/json;base64,!"), None);
    }
}
