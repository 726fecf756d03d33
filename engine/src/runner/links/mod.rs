//! Asks an app's own origin what its links answer, without opening them.
//!
//! This file sends the requests, and `robots` says which links robots.txt allows.

mod robots;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::time::Duration;

use retap_store::{Error, Header, Result};
use tokio::task::spawn_blocking;
use tracing::debug;
use ureq::http::Response;
use ureq::http::header::LOCATION;
use url::{Origin, Url};

pub use self::robots::Robots;
use crate::support::http::{self, RequestSettings};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// RFC 9309 asks crawlers to read at least this much.
const MAX_ROBOTS_BYTES: u64 = 500 * 1024;

/// The robots.txt of each origin, fetched once.
#[derive(Default)]
pub struct Permissions {
    origins: HashMap<Origin, Robots>,
}

impl Permissions {
    /// Says whether the URL may be requested. It fetches the origin's robots.txt the first time.
    pub async fn allow(&mut self, url: &Url) -> Result<bool> {
        if let Entry::Vacant(slot) = self.origins.entry(url.origin()) {
            let start = url.clone();
            let robots = blocking(move || fetch_robots(&start)).await?;
            slot.insert(robots.unwrap_or_default());
        }
        Ok(self.allowed(url))
    }

    /// Says whether the URL may be requested, by the files that [`Self::allow`] has fetched.
    pub fn allowed(&self, url: &Url) -> bool {
        self.origins
            .get(&url.origin())
            .is_none_or(|robots| robots.allows(url))
    }
}

fn fetch_robots(start: &Url) -> Option<Robots> {
    let mut url = start.join("/robots.txt").ok()?;
    for _ in 0..MAX_REDIRECTS {
        let response = http::agent(url.as_str(), TIMEOUT)
            .get(url.as_str())
            .call()
            .ok()?;
        if response.status().is_success() {
            let mut bytes = Vec::new();
            response
                .into_body()
                .into_reader()
                .take(MAX_ROBOTS_BYTES)
                .read_to_end(&mut bytes)
                .ok()?;
            return Some(Robots::parse(&String::from_utf8_lossy(&bytes)));
        }
        url = redirect_target(&url, &response)?;
        if url.origin() != start.origin() {
            return None;
        }
    }
    None
}

/// Returns the status that a link ends on, or the reason why it has none.
///
/// A redirect is followed only within the origin, and only if `may_follow` agrees.
pub(super) async fn status(
    start: &Url,
    settings: &RequestSettings,
    may_follow: &(dyn Fn(&Url) -> bool + Sync),
) -> Result<Result<u16, String>> {
    let mut url = start.clone();
    for _ in 0..MAX_REDIRECTS {
        let settings = settings.clone();
        let answer = match blocking(move || request_link(&url, &settings)).await? {
            Ok(answer) => answer,
            Err(reason) => return Ok(Err(reason)),
        };
        match answer.redirect {
            Some(next) if next.origin() == start.origin() && may_follow(&next) => url = next,
            _ => return Ok(Ok(answer.status)),
        }
    }
    Ok(Err(format!("it redirects more than {MAX_REDIRECTS} times")))
}

struct LinkAnswer {
    status: u16,
    redirect: Option<Url>,
}

/// Tries HEAD, and then GET if that fails, because many servers refuse or mishandle HEAD.
fn request_link(url: &Url, settings: &RequestSettings) -> Result<LinkAnswer, String> {
    let agent = settings.client(url.as_str(), TIMEOUT).build().new_agent();
    let send = |request: ureq::RequestBuilder<_>| {
        let mut request = request.header("Accept", "text/html,application/xhtml+xml,*/*;q=0.8");
        for Header(name, value) in &settings.headers {
            request = request.header(name, value);
        }
        request.call()
    };
    let response = match send(agent.head(url.as_str())) {
        Ok(response) if response.status().as_u16() < 400 => response,
        Err(error @ ureq::Error::Timeout(_)) => return Err(error.to_string()),
        _ => {
            debug!("HEAD failed for a link, so it is tried with GET");
            send(agent.get(url.as_str())).map_err(|error| error.to_string())?
        }
    };
    Ok(LinkAnswer {
        status: response.status().as_u16(),
        redirect: redirect_target(url, &response),
    })
}

fn redirect_target<B>(from: &Url, response: &Response<B>) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    from.join(location).ok()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    spawn_blocking(work)
        .await
        .map_err(|error| Error::internal(format!("a link check failed: {error}")))
}
