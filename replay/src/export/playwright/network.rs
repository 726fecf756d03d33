//! Writes the steps that send, answer or expect requests.

use retap_engine::screen::patterns::matches_url;
use retap_store::{
    Action, Bounds, ExpectedRequest, HttpRequest, Stub, StubContent, StubReply, TextPattern,
};
use serde_json::Value;
use url::Url;

use super::file::Need;
use super::javascript::{self, has_variables, string};
use super::patterns::Pattern;
use super::writer::Writer;
use super::{Code, block};
use crate::run::session::without_origin;

const METHODS_WITH_SHORTHAND: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"];

impl Writer<'_> {
    /// Writes a URL, as a path if it is on the app's origin, so that `baseURL` moves it.
    pub(super) fn url(&self, url: &str) -> String {
        let Some(origin) = self.origin() else {
            return self.js.text(url);
        };
        // Parsing would percent-encode a variable's marker.
        match url.strip_prefix(&origin) {
            Some(path) if path.starts_with('/') && !path.starts_with("//") => self.js.text(path),
            _ if has_variables(url) => self.js.text(url),
            _ => self.js.text(&without_origin(url, &origin)),
        }
    }

    /// The origin of the app: that of the run's start page, or else of the first page that it opened.
    pub(super) fn origin(&self) -> Option<String> {
        let locations = self.plan.run.screens().map(|(_, screen)| &screen.location);
        let urls = [&self.plan.run.provenance().target]
            .into_iter()
            .chain(locations);
        let first = urls
            .filter_map(|url| Url::parse(url).ok())
            .find(Url::has_host)?;
        Some(first.origin().ascii_serialization())
    }

    /// Writes a condition on `url` for a path or a URL, which may have `*` and a query.
    ///
    /// `example` is a URL that matched in the run. It tells whether the path ends in a slash.
    pub(super) fn address_condition(&self, address: &str, example: Option<&Url>) -> String {
        let (place, query) = address.split_once('?').unwrap_or((address, ""));
        let own_path = self
            .origin()
            .and_then(|origin| place.strip_prefix(&origin).map(str::to_owned));
        let mut place = own_path
            .filter(|path| path.starts_with('/'))
            .unwrap_or(place.to_owned());
        let mut subject = if place.contains("://") {
            "url.origin + url.pathname"
        } else {
            "url.pathname"
        }
        .to_owned();
        if !place.is_ascii() || place.contains(' ') {
            subject = format!("decodeURI({subject})");
        }
        if let Some(example) = example
            && !place.ends_with('*')
        {
            let slash = if example.path().ends_with('/') {
                "/"
            } else {
                ""
            };
            place = format!("{}{slash}", place.trim_end_matches('/'));
        }
        let mut conditions = vec![self.glob_condition(&subject, &place)];
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            let parameter = format!("url.searchParams.get({})", self.js.text(&name));
            if value.contains('*') {
                conditions.push(self.glob_condition(&format!("{parameter} ?? '/'"), &value));
            } else {
                conditions.push(self.glob_condition(&parameter, &value));
            }
        }
        conditions.join(" && ")
    }

    pub(super) fn glob_condition(&self, subject: &str, glob: &str) -> String {
        if glob.contains('*') {
            format!("{}.test({subject})", Pattern::of_glob(glob).code(&self.js))
        } else {
            format!("{subject} === {}", self.js.text(glob))
        }
    }

    fn url_condition(&self, pattern: &TextPattern) -> Code<String> {
        let address = match pattern {
            TextPattern::Text(address) => address,
            TextPattern::Regex { regex } => {
                return Ok(format!(
                    "{}.test(url.href)",
                    Pattern::of_regex(regex)?.code(&self.js)
                ));
            }
        };
        let filled = TextPattern::Text(self.values.fill(address));
        let mut urls = self
            .plan
            .timeline
            .exchanges
            .iter()
            .map(|exchange| &exchange.request.url);
        let example = urls
            .find(|url| matches_url(&filled, url))
            .and_then(|url| Url::parse(url).ok());
        Ok(self.address_condition(address, example.as_ref()))
    }

    pub(super) fn stub(&mut self, stub: &Stub) -> Code<Vec<String>> {
        let mut lines = Vec::new();
        let mut matcher = format!("(url) => {}", self.url_condition(&stub.url)?);
        // Playwright removes a route by the very function that it was given.
        if self
            .plan
            .steps
            .iter()
            .any(|planned| matches!(planned.step.action, Action::Unstub { .. }))
        {
            let variable = self.new_variable("stubbedUrl");
            lines.push(format!(
                "const {variable} = (url{}) => {};",
                self.js.typed("URL"),
                self.url_condition(&stub.url)?
            ));
            self.stubs.push((stub.url.clone(), variable.clone()));
            matcher = variable;
        }

        let mut handler = Vec::new();
        let mut options = Vec::new();
        if let Some(method) = &stub.method {
            handler.push(format!(
                "if (route.request().method() !== {}) return route.fallback();",
                string(method)
            ));
        }
        match stub.times {
            // Playwright would also count the requests with another method.
            Some(times) if stub.method.is_some() => {
                let counter = self.new_variable("stubbedCount");
                lines.push(format!("let {counter} = 0;"));
                handler.push(format!(
                    "if (++{counter} > {times}) return route.fallback();"
                ));
            }
            Some(times) => options.push(format!("times: {times}")),
            None => {}
        }
        if stub.delay_ms > 0 {
            handler.push(format!(
                "await new Promise((resolve) => setTimeout(resolve, {}));",
                stub.delay_ms
            ));
        }
        let reply = self.reply(&stub.reply);
        let start = format!("await {}.route({matcher}, ", self.context());
        let end = format!("{});", javascript::options(options));
        if handler.is_empty() {
            lines.push(format!("{start}(route) => {reply}{end}"));
        } else {
            handler.push(format!("await {reply};"));
            lines.extend(block(
                format!("{start}async (route) => {{"),
                handler,
                format!("}}{end}"),
            ));
        }
        Ok(lines)
    }

    fn reply(&self, reply: &StubReply) -> String {
        let (status, headers, content) = match reply {
            StubReply::Failure => return "route.abort()".to_owned(),
            StubReply::Network => return "route.fallback()".to_owned(),
            StubReply::Response {
                http_status,
                headers,
                content,
            } => (*http_status, headers, content),
        };
        let mut members = Vec::new();
        if status != 200 {
            members.push(format!("status: {status}"));
        }
        let is_json = matches!(content, StubContent::Json(_));
        let is_implied = |name: &str, value: &str| {
            is_json && name.eq_ignore_ascii_case("content-type") && value == "application/json"
        };
        let headers: Vec<_> = headers
            .iter()
            .filter(|(name, value)| !is_implied(name, value))
            .collect();
        if !headers.is_empty() {
            members.push(format!(
                "headers: {}",
                self.js
                    .record(headers.into_iter().map(|(name, value)| (name, value)))
            ));
        }
        match content {
            StubContent::Json(json) => {
                members.push(format!("json: {}", self.js.json(&parsed(json))))
            }
            StubContent::Text(text) if text.is_empty() => {}
            StubContent::Text(text) => members.push(format!("body: {}", self.js.text(text))),
            StubContent::Base64(data) => {
                members.push(format!("body: Buffer.from({}, 'base64')", string(data)))
            }
        }
        format!("route.fulfill({})", javascript::object(members))
    }

    pub(super) fn unstub(&mut self, url: Option<&TextPattern>) -> Vec<String> {
        let context = self.context();
        let removed = self
            .stubs
            .extract_if(.., |(pattern, _)| url.is_none_or(|url| url == pattern));
        removed
            .map(|(_, variable)| format!("await {context}.unroute({variable});"))
            .collect()
    }

    pub(super) fn request(&mut self, request: &HttpRequest) -> Vec<String> {
        let client = if request.session {
            format!("{}.request", self.page())
        } else {
            self.need(Need::RequestFixture);
            "request".to_owned()
        };
        let mut options = Vec::new();
        let mut method = request.method.to_lowercase();
        if !METHODS_WITH_SHORTHAND.contains(&request.method.as_str()) {
            method = "fetch".to_owned();
            options.push(format!("method: {}", string(&request.method)));
        }
        let surface = self
            .plan
            .run
            .surfaces()
            .nth(self.planned().surface as usize);
        let mut headers = surface
            .map(|surface| surface.browser.headers.clone())
            .unwrap_or_default();
        headers.extend(request.headers.clone());
        if !headers.is_empty() {
            options.push(format!("headers: {}", self.js.record(&headers)));
        }
        if let Some(body) = &request.body {
            options.push(format!("data: {}", self.js.json(&parsed(body))));
        }
        if !request.form.is_empty() {
            options.push(format!(
                "form: {}",
                self.js
                    .record(request.form.iter().map(|(name, value)| (name, value)))
            ));
        }
        options.push("maxRedirects: 0".to_owned());

        let response = self.new_variable("response");
        let mut lines = vec![
            format!(
                "const {response} = await {client}.{method}({}{});",
                self.url(&request.path),
                javascript::options(options)
            ),
            format!("expect({response}.status()).toBe({});", request.http_status),
        ];
        if let Some(json) = &request.json {
            let expected = parsed(json);
            let matcher = if expected.is_object() || expected.is_array() {
                "toMatchObject"
            } else {
                "toBe"
            };
            lines.push(format!(
                "expect(await {response}.json()).{matcher}({});",
                self.js.json(&expected)
            ));
        }
        for (name, pointer) in &request.save {
            let value = if pointer.is_empty() {
                format!("await {response}.text()")
            } else {
                let field = format!("(await {response}.json()){}", javascript::access(pointer));
                self.js.call(javascript::Helper::AsText, &field)
            };
            lines.push(self.assign(name, &value));
        }
        lines
    }

    pub(super) fn assert_request(&mut self, expected: &ExpectedRequest) -> Code<Vec<String>> {
        let mut conditions = vec![self.url_condition(&expected.url)?];
        if let Some(method) = &expected.method {
            conditions.push(format!("request.method() === {}", string(method)));
        }
        if let Some(json) = &expected.json {
            let json = parsed(json);
            let subset = self.js.json_subset(&json);
            conditions.push(if json.is_object() {
                format!("{subset}.asymmetricMatch(request.postDataJSON())")
            } else {
                format!(
                    "expect.arrayContaining([{subset}]).asymmetricMatch([request.postDataJSON()])"
                )
            });
        }
        if let Some(check) = &expected.content {
            conditions.push(self.condition_on("(request.postData() ?? '')", check)?);
        }
        let mut inside = Vec::new();
        let list = match expected.http_status {
            Some(status) => {
                self.need(Need::Responses);
                inside.push("const request = response.request();".to_owned());
                conditions.push(format!("response.status() === {status}"));
                "responses.filter((response) => {"
            }
            None => {
                self.need(Need::Requests);
                "requests.filter((request) => {"
            }
        };
        inside.push("const url = new URL(request.url());".to_owned());
        let last = conditions.pop().unwrap_or_default();
        if conditions.is_empty() {
            inside.push(format!("return {last};"));
        } else {
            let lines = conditions
                .iter()
                .map(|condition| format!("{condition} &&"))
                .chain([last]);
            inside.extend(block("return (", lines.collect(), ");"));
        }

        // Each repeat of the same assertion needs one more request.
        let action = &self.planned().step.action;
        let repeats = self
            .earlier_steps()
            .iter()
            .filter(|earlier| earlier.step.action == *action)
            .count();
        let bounds = expected.count.unwrap_or(Bounds {
            min: repeats + 1,
            max: None,
        });
        let function = self.new_variable("matchingRequests");
        let mut lines = block(format!("const {function} = () => {list}"), inside, "});");
        lines.extend(self.assert_bounds(&format!("{function}().length"), bounds));
        Ok(lines)
    }
}

/// Text that is not JSON is taken as a string.
fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}
