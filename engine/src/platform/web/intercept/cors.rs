//! The headers with which a page accepts a reply that retap gives in place of another origin.

use retap_store::{Header, header};

/// The method that a request asks leave to use, if it is a preflight.
pub fn preflight_method(request_headers: &[Header]) -> Option<&str> {
    header(request_headers, "access-control-request-method")
}

/// Headers that allow all that a preflight asks for. They hold for one request, since the next may go to the server.
pub fn allow_preflight(request_headers: &[Header]) -> Vec<Header> {
    let requested = |name| header(request_headers, name).unwrap_or("*");
    vec![
        access_control("allow-origin", requested("origin")),
        access_control("allow-methods", requested("access-control-request-method")),
        access_control("allow-headers", requested("access-control-request-headers")),
        access_control("allow-credentials", "true"),
        access_control("max-age", "0"),
    ]
}

/// Headers that let the page that sent a request read all of a response with these headers.
pub fn allow_reading(request_headers: &[Header], response_headers: &[Header]) -> Vec<Header> {
    let Some(origin) = header(request_headers, "origin") else {
        return Vec::new();
    };
    let names: Vec<&str> = response_headers
        .iter()
        .map(|Header(name, _)| name.as_str())
        .collect();
    vec![
        access_control("allow-origin", origin),
        access_control("allow-credentials", "true"),
        access_control("expose-headers", &names.join(", ")),
    ]
}

fn access_control(what: &str, value: &str) -> Header {
    Header(format!("access-control-{what}"), value.to_owned())
}
