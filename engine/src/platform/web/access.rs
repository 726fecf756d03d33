//! Gives the app's own origins what no third party may get: extra headers, HTTP credentials, permissions, and trust
//! in an invalid certificate.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use retap_store::{BrowserOptions, Header, HttpCredentials, header};
use tracing::debug;
use url::{Origin, Url};

use super::browser_context::{BrowserContext, State};
use super::commands::{
    AuthResponse, ContinueWithAuth, EnableSecurity, HandleCertificateError,
    OverrideCertificateErrors, Permission, SetPermission,
};
use super::connection::{CallError, Connection};
use super::protocol::{AuthRequired, CertificateError};
use crate::support::http::RequestSettings;

/// What a context gives to the app's origins. It holds real secrets.
#[derive(Clone, Default)]
pub(super) struct Access {
    pub origins: Vec<Origin>,
    headers: Vec<Header>,
    credentials: Option<HttpCredentials>,
    accepts_any_certificate: bool,
    pub permissions: Vec<String>,
}

impl Access {
    pub fn of(options: &BrowserOptions, start_url: &Url) -> Self {
        let further_urls = options.origins.iter().flat_map(|origin| Url::parse(origin));
        let mut origins = vec![start_url.origin()];
        origins.extend(further_urls.map(|url| url.origin()));
        let permissions = match &options.permissions {
            Some(listed) => listed.clone(),
            None if options.geolocation.is_some() => vec!["geolocation".into()],
            None => Vec::new(),
        };
        let headers = options.headers.clone().into_iter();
        Self {
            origins,
            headers: headers.map(|(name, value)| Header(name, value)).collect(),
            credentials: options.http_credentials.clone(),
            accepts_any_certificate: options.ignore_https_errors == Some(true),
            permissions,
        }
    }

    /// Whether the URL is the app's. A socket counts as being on the origin of its host and port.
    fn covers(&self, url: &str) -> bool {
        let as_http = match url.strip_prefix("ws") {
            Some(rest) => format!("http{rest}"),
            None => url.to_owned(),
        };
        Url::parse(&as_http).is_ok_and(|url| self.origins.contains(&url.origin()))
    }

    /// Whether the browser must pause every request.
    pub fn needs_all_requests(&self) -> bool {
        !self.headers.is_empty() || self.answers_challenges()
    }

    /// Whether a context would remember something of this after its storage had been cleared.
    pub fn leaves_traces(&self) -> bool {
        self.answers_challenges() || self.accepts_any_certificate || !self.permissions.is_empty()
    }

    pub fn answers_challenges(&self) -> bool {
        self.credentials.is_some()
    }

    /// All headers that a page's request is to be sent with, or `None` if it stays as it is.
    ///
    /// The browser undoes the change at a redirect and pauses the request again, so each hop is judged by itself.
    pub fn headers_for(&self, url: &str, own_headers: &[Header]) -> Option<Vec<Header>> {
        if self.headers.is_empty() || !self.covers(url) {
            return None;
        }
        let mut headers = own_headers.to_vec();
        // The browser adds the referrer again. One that is passed back would follow a redirect to any origin.
        headers.retain(|Header(name, _)| {
            !name.eq_ignore_ascii_case("referer") && header(&self.headers, name).is_none()
        });
        headers.extend_from_slice(&self.headers);
        Some(headers)
    }

    /// What a request that retap itself sends to this URL needs. It does not wait to be asked for credentials.
    pub fn request_settings(&self, url: &Url) -> RequestSettings {
        if !self.covers(url.as_str()) {
            return RequestSettings::default();
        }
        let mut headers = self.headers.clone();
        if let Some(HttpCredentials { username, password }) = &self.credentials
            && header(&headers, "authorization").is_none()
        {
            let encoded = STANDARD.encode(format!("{username}:{password}"));
            headers.push(Header("Authorization".into(), format!("Basic {encoded}")));
        }
        RequestSettings {
            headers,
            accepts_any_certificate: self.accepts_any_certificate,
        }
    }

    /// Has the browser ask about each invalid certificate that a tab meets.
    ///
    /// The protocol calls this deprecated, but the command that replaces it accepts the certificates of every host.
    pub fn apply_to_tab(&self, connection: &Connection, session: &str) {
        if self.accepts_any_certificate {
            connection.post(Some(session), EnableSecurity {});
            connection.post(Some(session), OverrideCertificateErrors { enabled: true });
        }
    }

    pub async fn grant_permissions(
        &self,
        connection: &Connection,
        context_id: &str,
    ) -> Result<(), CallError> {
        for origin in &self.origins {
            for name in &self.permissions {
                let grant = SetPermission {
                    permission: Permission { name: name.clone() },
                    setting: "granted",
                    origin: origin.ascii_serialization(),
                    browser_context_id: context_id.to_owned(),
                };
                connection.send(None, grant).await?;
            }
        }
        Ok(())
    }
}

impl BrowserContext {
    /// Answers a request for HTTP credentials. Without them, the page gets the server's 401.
    pub fn answer_challenge(&self, state: &mut State, session: &str, challenge: AuthRequired) {
        let access = &self.setup.access;
        let is_from_app =
            challenge.auth_challenge.source != "Proxy" && access.covers(&challenge.request.url);
        // A second challenge to one request means that the credentials are wrong.
        let is_first = state.challenged.insert(challenge.request_id.clone());
        debug!(is_from_app, is_first, "a server asked for credentials");
        let auth_challenge_response = match access.credentials.clone() {
            Some(HttpCredentials { username, password }) if is_from_app && is_first => {
                AuthResponse::ProvideCredentials { username, password }
            }
            _ => AuthResponse::CancelAuth,
        };
        let answer = ContinueWithAuth {
            request_id: challenge.request_id,
            auth_challenge_response,
        };
        self.connection.post(Some(session), answer);
    }

    pub fn judge_certificate(&self, state: &mut State, session: &str, error: CertificateError) {
        let is_from_app = self.setup.access.covers(&error.request_url);
        debug!(is_from_app, "a server has an invalid certificate");
        if !is_from_app {
            state
                .network
                .note_refused_certificate(&error.request_url, &error.error_type);
        }
        let answer = HandleCertificateError {
            event_id: error.event_id,
            action: if is_from_app { "continue" } else { "cancel" },
        };
        self.connection.post(Some(session), answer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_origin_and_the_listed_ones_are_the_apps() {
        let options = BrowserOptions {
            origins: vec!["https://api.app.test".into()],
            ..BrowserOptions::default()
        };
        let access = Access::of(&options, &Url::parse("https://app.test/shop").unwrap());
        for url in [
            "https://app.test:443/a",
            "wss://app.test/live",
            "https://api.app.test/",
        ] {
            assert!(access.covers(url), "{url}");
        }
        for url in [
            "http://app.test/",
            "https://app.test:8443/",
            "https://cdn.app.test/",
            "https://app.test@other.test/",
        ] {
            assert!(!access.covers(url), "{url}");
        }
    }
}
