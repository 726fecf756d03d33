//! Gives each replayed cookie the lifetime that it had when it was recorded, however old the run is, and sets
//! the cookies that came from `request` steps.

use cookie::Cookie;
use jiff::fmt::rfc2822;
use retap_store::{EventKind, Header, Run, Signal, SurfaceId, header};
use url::Url;

use super::{Playback, Progress};
use crate::platform::web::browser_context::{BrowserContext, State};
use crate::platform::web::cookies::command_for;

/// The cookies of one response to a `request` step, which a replay does not send.
pub(super) struct StoredCookies {
    seq: u64,
    url: Url,
    headers: Vec<Header>,
}

impl StoredCookies {
    pub fn of(run: &Run, surface: SurfaceId) -> Vec<Self> {
        let mut all = Vec::new();
        for event in run.events() {
            if event.surface == Some(surface)
                && let EventKind::Signal(Signal::CookiesStored { url, headers }) = &event.kind
                && let Ok(url) = Url::parse(url)
            {
                all.push(Self {
                    seq: event.seq,
                    url,
                    headers: headers.clone(),
                });
            }
        }
        all
    }
}

impl Playback {
    /// Gives the browser the cookies that it had got by the end of this segment.
    pub(super) fn set_stored_cookies(
        &self,
        context: &BrowserContext,
        state: &State,
        progress: &mut Progress,
    ) {
        let Some(tab) = state.live_tab() else {
            return;
        };
        let limit = progress.segment.release_limit_seq;
        for mut stored in progress
            .stored_cookies
            .extract_if(.., |stored| stored.seq <= limit)
        {
            let expiries = keep_lifetimes(&mut stored.headers, self.wall_ms_at(stored.seq));
            progress.cookie_expiries_ms.extend(expiries);
            for Header(_, value) in &stored.headers {
                if let Some(command) = command_for(&stored.url, value) {
                    context.connection.post(Some(&tab.session), command);
                }
            }
        }
    }
}

/// Adds a `Max-Age` to each cookie that has only an `Expires`, and returns when the cookies run out, by the clock of
/// `now_ms`. The rest of each header is left for the browser to read.
pub(super) fn keep_lifetimes(headers: &mut [Header], now_ms: i64) -> Vec<i64> {
    // A browser counts from the server's own clock, so that a wrong one does no harm.
    let server_now = header(headers, "date").and_then(parse_date);
    let now = server_now.unwrap_or(now_ms / 1000);
    let mut expiries = Vec::new();
    for Header(name, value) in headers {
        if !name.eq_ignore_ascii_case("set-cookie") {
            continue;
        }
        // The library refuses a cookie with no name, which a browser takes.
        let attributes = value
            .split_once(';')
            .map_or("", |(_, attributes)| attributes);
        let Ok(cookie) = Cookie::parse(format!("name=value;{attributes}")) else {
            continue;
        };
        let seconds = match (cookie.max_age(), cookie.expires_datetime()) {
            (Some(max_age), _) => max_age.whole_seconds(),
            (None, Some(expires)) => {
                let seconds = expires.unix_timestamp().saturating_sub(now).max(0);
                value.push_str(&format!("; Max-Age={seconds}"));
                seconds
            }
            (None, None) => continue,
        };
        if seconds > 0 {
            expiries.push(now_ms.saturating_add(seconds.saturating_mul(1000)));
        }
    }
    expiries
}

/// Parses an HTTP date into seconds since 1970.
fn parse_date(text: &str) -> Option<i64> {
    let date = rfc2822::parse(text).ok()?;
    Some(date.timestamp().as_second())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2021-01-01 00:00:00.
    const NOW_MS: i64 = 1_609_459_200_000;

    fn added_to(cookie: &str, date: Option<&str>) -> String {
        let mut headers = vec![Header("Set-Cookie".into(), cookie.into())];
        if let Some(date) = date {
            headers.push(Header("Date".into(), date.into()));
        }
        keep_lifetimes(&mut headers, NOW_MS);
        headers[0].1.strip_prefix(cookie).unwrap().to_owned()
    }

    #[test]
    fn a_cookie_lives_as_long_as_it_did_then() {
        for (cookie, added) in [
            (
                "a=1; Expires=Fri, 01 Jan 2021 01:00:00 GMT",
                "; Max-Age=3600",
            ),
            (
                "a=1; expires=Fri, 01-Jan-2021 00:01:00 GMT; Path=/",
                "; Max-Age=60",
            ),
            (
                "a=1970; Expires=Friday, 01-Jan-21 00:00:05 GMT",
                "; Max-Age=5",
            ),
            ("a=; Expires=Thu, 31 Dec 2020 23:59:59 GMT", "; Max-Age=0"),
            (
                "nameless; Expires=Sat, 01 Jan 2000 00:00:00 GMT",
                "; Max-Age=0",
            ),
            ("a=1; Max-Age=60; Expires=Sat, 01 Jan 2000 00:00:00 GMT", ""),
            ("a=; Max-Age=-1", ""),
            ("a=1; Expires=soon", ""),
            ("a=1", ""),
        ] {
            assert_eq!(added_to(cookie, None), added, "{cookie}");
        }
    }

    #[test]
    fn a_lifetime_counts_from_the_servers_clock() {
        let cookie = "a=1; Expires=Sat, 01 Jan 2000 00:10:00 GMT";
        let date = "Sat, 01 Jan 2000 00:00:00 GMT";
        assert_eq!(added_to(cookie, Some(date)), "; Max-Age=600");
    }
}
