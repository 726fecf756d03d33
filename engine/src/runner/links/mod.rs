//! Asks an app's own origin what its links answer, without opening them.

mod robots;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;
use std::time::Duration;

use retap_store::{Error, Header, Result};
use url::{Origin, Url};

pub use self::robots::Robots;
use crate::support::http;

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
    pub async fn allow(&mut self, url: &Url) -> Result<bool> {
        if let Entry::Vacant(slot) = self.origins.entry(url.origin()) {
            let start = url.clone();
            slot.insert(blocking(move || fetch_robots(&start).unwrap_or_default()).await?);
        }
        Ok(self.allowed(url))
    }

    /// Answers from what [`Self::allow`] has fetched.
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
        url = redirect(&url, &response).filter(|next| next.origin() == start.origin())?;
    }
    None
}

/// The status that a link ends on, or why it has none. A redirect is followed only within the origin, and only
/// if `may_follow` agrees.
pub async fn status(
    start: &Url,
    headers: &[Header],
    may_follow: &(dyn Fn(&Url) -> bool + Sync),
) -> Result<Result<u16, String>> {
    let mut url = start.clone();
    for _ in 0..MAX_REDIRECTS {
        let (asked, headers) = (url.clone(), headers.to_vec());
        match blocking(move || ask(&asked, &headers)).await? {
            Ok((_, Some(next))) if next.origin() == start.origin() && may_follow(&next) => {
                url = next
            }
            answer => return Ok(answer.map(|(status, _)| status)),
        }
    }
    Ok(Err(format!("it redirects more than {MAX_REDIRECTS} times")))
}

/// Many servers refuse or mishandle HEAD, so only GET can condemn a link.
fn ask(url: &Url, headers: &[Header]) -> Result<(u16, Option<Url>), String> {
    let agent = http::agent(url.as_str(), TIMEOUT);
    let send = |request: ureq::RequestBuilder<_>| {
        let request = request.header("Accept", "text/html,application/xhtml+xml,*/*;q=0.8");
        headers
            .iter()
            .fold(request, |request, Header(name, value)| {
                request.header(name, value)
            })
            .call()
    };
    let response = match send(agent.head(url.as_str())) {
        Ok(response) if response.status().as_u16() < 400 => response,
        Err(error @ ureq::Error::Timeout(_)) => return Err(error.to_string()),
        _ => send(agent.get(url.as_str())).map_err(|error| error.to_string())?,
    };
    Ok((response.status().as_u16(), redirect(url, &response)))
}

fn redirect<B>(from: &Url, response: &ureq::http::Response<B>) -> Option<Url> {
    let location = response
        .headers()
        .get("location")
        .filter(|_| response.status().is_redirection())?;
    from.join(location.to_str().ok()?).ok()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::internal(format!("a link check failed: {error}")))
}
