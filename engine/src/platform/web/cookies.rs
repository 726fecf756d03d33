//! Shares the browser's cookies with the requests that retap itself sends.

use cookie::Cookie;
use jiff::Timestamp;
use retap_store::{Header, Result, Signal};
use url::{Host, Url};

use super::browser_context::BrowserContext;
use super::commands::{GetCookies, SetCookie};
use super::realm::unless_gone;

/// The `Cookie` header that the browser would send to this URL, if any.
pub(super) async fn session_headers(context: &BrowserContext, url: &Url) -> Result<Vec<Header>> {
    let session = context.tab()?.session;
    let command = GetCookies {
        urls: vec![url.to_string()],
    };
    let reply = context.connection.send(Some(&session), command).await?;
    if reply.cookies.is_empty() {
        return Ok(Vec::new());
    }
    let pairs: Vec<String> = reply
        .cookies
        .into_iter()
        .map(|cookie| Cookie::new(cookie.name, cookie.value).to_string())
        .collect();
    Ok(vec![Header("Cookie".into(), pairs.join("; "))])
}

/// Stores the cookies of a response from `url`, and logs them for an offline replay.
pub(super) async fn store(
    context: &BrowserContext,
    url: &Url,
    set_cookie_headers: &[String],
) -> Result<()> {
    if set_cookie_headers.is_empty() {
        return Ok(());
    }
    let mut headers: Vec<Header> = set_cookie_headers
        .iter()
        .map(|value| Header("set-cookie".into(), value.clone()))
        .collect();
    context.feed.recorder.secrets().scrub_headers(&mut headers);
    let logged_url = context.feed.recorder.secrets().scrub_url(url.as_str());
    context.feed.signal(Signal::CookiesStored {
        url: logged_url,
        headers,
    });

    let session = context.tab()?.session;
    for command in set_cookie_headers
        .iter()
        .filter_map(|header| command_for(url, header))
    {
        // The browser refuses a cookie that it would also ignore in a response.
        unless_gone(context.connection.send(Some(&session), command).await)?;
    }
    Ok(())
}

/// The command that has the effect of a `Set-Cookie` header from `url`. It is `None` if a browser would ignore that.
pub(super) fn command_for(url: &Url, header: &str) -> Option<SetCookie> {
    let cookie = Cookie::parse(header).ok()?;
    let host = url.host_str()?;
    let mut domain = None;
    if let Some(wanted) = cookie.domain().filter(|wanted| !wanted.is_empty()) {
        let suffix = format!(".{}", wanted.to_ascii_lowercase());
        if !format!(".{host}").ends_with(&suffix) {
            return None;
        }
        let has_subdomains = matches!(url.host(), Some(Host::Domain(name)) if name.contains('.'));
        domain = has_subdomains.then_some(suffix);
    }
    let path = cookie.path().filter(|path| path.starts_with('/'));
    let expires = match cookie.max_age() {
        Some(age) if age.is_positive() => Some(
            Timestamp::now()
                .as_second()
                .saturating_add(age.whole_seconds()),
        ),
        Some(_) => Some(0),
        None => cookie.expires_datetime().map(|time| time.unix_timestamp()),
    };
    Some(SetCookie {
        name: cookie.name().to_owned(),
        value: cookie.value().to_owned(),
        url: url.to_string(),
        domain,
        path: path.unwrap_or(folder_of(url)).to_owned(),
        secure: cookie.secure() == Some(true),
        http_only: cookie.http_only() == Some(true),
        same_site: cookie.same_site().map(|policy| policy.to_string()),
        // The browser takes an earlier time to mean the end of the session.
        expires: expires.map(|seconds| seconds.max(1)),
    })
}

/// The path of a cookie that names none.
fn folder_of(url: &Url) -> &str {
    match url.path().rsplit_once('/') {
        Some((folder, _)) if !folder.is_empty() => folder,
        _ => "/",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(header: &str) -> Option<SetCookie> {
        command_for(
            &Url::parse("http://shop.app.test/api/login").unwrap(),
            header,
        )
    }

    #[test]
    fn a_cookie_gets_the_scope_that_a_browser_would_give_it() {
        let plain = command("id=1").unwrap();
        assert_eq!(plain.path, "/api");
        assert_eq!(plain.domain, None);
        assert_eq!(
            command("id=1; Domain=App.test").unwrap().domain.unwrap(),
            ".app.test"
        );
        assert!(command("id=1; Domain=pp.test").is_none());
    }

    #[test]
    fn a_cookie_that_is_removed_expires_in_the_past() {
        for header in [
            "id=; Max-Age=0",
            "id=; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
        ] {
            assert_eq!(command(header).unwrap().expires, Some(1));
        }
    }
}
