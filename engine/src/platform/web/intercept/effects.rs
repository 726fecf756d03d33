//! Tells whether a request reads, writes or deletes. A request that does not clearly only read is taken to write.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Header, Request, header};
use serde::Deserialize;
use url::Url;

const READ_METHODS: [&str; 7] = [
    "GET", "HEAD", "OPTIONS", "QUERY", "PROPFIND", "REPORT", "SEARCH",
];
const OVERRIDE_HEADERS: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];
const DELETING_VERBS: [&str; 9] = [
    "delete", "destroy", "remove", "purge", "erase", "wipe", "del", "trash", "truncate",
];
/// The verbs that count in a read such as a link. With one of the others, a link is as likely to list deleted things.
const DELETING_LINK_VERBS: [&str; 4] = ["delete", "destroy", "remove", "purge"];
const READING_VERBS: [&str; 10] = [
    "get", "list", "search", "query", "find", "fetch", "lookup", "count", "describe", "load",
];
const READING_ENDPOINTS: [&str; 8] = [
    "search",
    "msearch",
    "query",
    "queries",
    "lookup",
    "autocomplete",
    "suggest",
    "count",
];
const WRITING_WORDS: [&str; 8] = [
    "or", "and", "create", "update", "save", "set", "add", "mark",
];

/// Matches one word of a name. A new word begins at a capital, as in `deleteUser`.
static WORD: LazyLock<Regex> = LazyLock::new(|| static_regex("(?-u)[A-Z]?[a-z]+|[A-Z]+"));
/// Matches a name with a short value, in JSON or in a part of a form.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r#"(?-u)"([\w\[\].-]{1,80})"(?:\s*:\s*"?|\r\n\r\n)([\w./-]{0,80})"#)
});
static OPERATION_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i-u)^_*(?:method|action|op|operation|operationName|cmd|command|intent|do|type|event|task|act|mode|submit|commit)[0-9]?$",
    )
});
static MUTATION: LazyLock<Regex> = LazyLock::new(|| static_regex(r"(?:^|[\s}])mutation\b"));
static GRAPHQL_READ: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"^(?:\s|#[^\n]*\n)*(?:\{|(?:query|fragment|subscription)\b)"));
/// Matches the operation's name, and each field that takes arguments or is the first of its selection.
static GRAPHQL_CALL: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"mutation\s+(\w+)|(\w+)\s*\(|mutation[^{]*\{\s*(\w+)"));
static WRITING_STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        r"(?i-u)\b(?:insert[\s+]+into|update[\s+]+\w+[\s+]+set|(?:create|alter)[\s+]+table)\b",
    )
});
static DELETING_STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| static_regex(r"(?i-u)\b(?:delete[\s+]+from|(?:drop|truncate)[\s+]+table)\b"));
static SIGN_IN_PATH: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(
        "(?i-u)log[-_]?[io]n|sign[-_]?in|auth|session|token|sso|saml|identifier|credential",
    )
});
static RENEWAL: LazyLock<Regex> = LazyLock::new(|| {
    static_regex(r"(?i-u)(?:token|auth|session|jwt)\w*[/_-]refresh|refresh[/_-]?(?:token|session)")
});

/// What a request does on the server, from the least harmful to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    Reads,
    Writes,
    Deletes,
}

/// The parts of a request from which its effect is judged.
pub(super) struct HttpRequest<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub headers: &'a [Header],
    pub body: &'a str,
    /// The browser sends it to load a page.
    pub is_form: bool,
}

/// A call of GraphQL or JSON-RPC.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Call {
    query: Option<String>,
    operation_name: Option<String>,
    method: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Calls {
    Batch(Vec<Call>),
    One(Call),
}

/// Whether a recorded request writes or deletes.
pub fn changes_data(request: &Request, url: &Url, body: &str) -> bool {
    let request = HttpRequest {
        method: &request.method,
        url,
        headers: &request.headers,
        body,
        is_form: request.top_level,
    };
    request.effect() != Effect::Reads
}

impl HttpRequest<'_> {
    pub fn effect(&self) -> Effect {
        let overridden = OVERRIDE_HEADERS
            .iter()
            .find_map(|name| header(self.headers, name));
        let method = overridden.unwrap_or(self.method).to_ascii_uppercase();
        let is_read = READ_METHODS.contains(&method.as_str());
        if method == "DELETE" || self.names_deletion(is_read) {
            return Effect::Deletes;
        }
        let is_post = method == "POST";
        if let Some(effect) = self.effect_of_calls() {
            // A POST may only read, but a PUT or a PATCH writes whatever it calls.
            if is_read || is_post {
                return effect;
            }
            return effect.max(Effect::Writes);
        }
        if is_read || (is_post && !self.is_form && self.is_reading_endpoint()) {
            Effect::Reads
        } else {
            Effect::Writes
        }
    }

    /// The worst effect of the GraphQL or JSON-RPC calls in the request, or `None` if it holds no such call.
    fn effect_of_calls(&self) -> Option<Effect> {
        let effects: Vec<Option<Effect>> = self.calls().iter().map(Call::effect).collect();
        if effects.iter().all(Option::is_none) {
            return None;
        }
        // A part of a batch that is not understood is taken to write.
        effects
            .iter()
            .map(|effect| effect.unwrap_or(Effect::Writes))
            .max()
    }

    pub fn names_sign_in(&self) -> bool {
        SIGN_IN_PATH.is_match(self.url.path())
    }

    pub fn renews_session(&self) -> bool {
        RENEWAL.is_match(self.url.path()) || self.body.contains("grant_type")
    }

    /// Whether the path or a field asks for a deletion.
    fn names_deletion(&self, is_read: bool) -> bool {
        if ["OPTIONS", "HEAD"].contains(&self.method) {
            return false;
        }
        let deletes = |text: &str| {
            if is_read {
                DELETING_LINK_VERBS.contains(&text.to_ascii_lowercase().as_str())
            } else {
                has_deleting_verb(text)
            }
        };
        let mut segments = self.url.path_segments().into_iter().flatten();
        // The last part of the path may be a script's file, as in `delete.php`.
        if segments.any(|segment| deletes(segment.trim_end_matches(".php"))) {
            return true;
        }
        self.fields().iter().any(|(name, value)| {
            let is_deleting_operation = OPERATION_FIELD.is_match(name) && deletes(value);
            is_deleting_operation || is_deletion_flag(name, value)
        })
    }

    /// The names and values in the query and in the body.
    fn fields(&self) -> Vec<(String, String)> {
        let mut fields: Vec<_> = self.url.query_pairs().into_owned().collect();
        if header(self.headers, "content-type").is_some_and(|kind| kind.contains("urlencoded")) {
            fields.extend(url::form_urlencoded::parse(self.body.as_bytes()).into_owned());
        }
        let named = FIELD.captures_iter(self.body);
        fields.extend(named.map(|field| (field[1].to_owned(), field[2].to_owned())));
        fields
    }

    /// Whatever may be a GraphQL or JSON-RPC call, from the body or else from the query.
    fn calls(&self) -> Vec<Call> {
        match serde_json::from_str(self.body) {
            Ok(Calls::Batch(calls)) => return calls,
            Ok(Calls::One(call)) => return vec![call],
            Err(_) => {}
        }
        let content_type = header(self.headers, "content-type").unwrap_or("");
        if content_type.starts_with("application/graphql") {
            return vec![Call::graphql(self.body)];
        }
        for (name, query) in self.url.query_pairs() {
            if name == "query" && query.starts_with("mutation") && query.contains('{') {
                return vec![Call::graphql(&query)];
            }
        }
        Vec::new()
    }

    /// Whether the path ends in a name such as `_search` or `GetOrder`, and the body has no SQL that writes.
    fn is_reading_endpoint(&self) -> bool {
        let mut segments = self.url.path_segments().into_iter().flatten();
        let last = segments
            .rfind(|segment| !segment.is_empty())
            .unwrap_or_default();
        let name = last.rsplit([':', '.']).next().unwrap_or(last);
        let is_search = READING_ENDPOINTS.contains(&name.trim_start_matches('_'));
        let is_reading_call = words(name).len() > 1 && starts_with_reading_verb(name);
        let has_writing_statement =
            WRITING_STATEMENT.is_match(self.body) || DELETING_STATEMENT.is_match(self.body);
        (is_search || is_reading_call) && !has_writing_statement
    }
}

impl Call {
    fn graphql(query: &str) -> Self {
        Self {
            query: Some(query.to_owned()),
            operation_name: None,
            method: None,
        }
    }

    /// Returns `None` if this is other JSON, and neither GraphQL nor JSON-RPC.
    fn effect(&self) -> Option<Effect> {
        if let Some(query) = &self.query {
            return effect_of_query(query);
        }
        // A persisted query has only its name to go by.
        let name = self.operation_name.as_ref().or(self.method.as_ref())?;
        let name = name.rsplit(['.', '/']).next().unwrap_or(name);
        // A form's `method: get` or `method: card` is no call.
        if self.method.is_some() && name.eq_ignore_ascii_case("get") {
            return None;
        }
        let reads = starts_with_reading_verb(name) || name.ends_with("Query");
        Some(if reads { Effect::Reads } else { Effect::Writes })
    }
}

/// The effect of a `query` field, if it is GraphQL or deleting SQL.
fn effect_of_query(query: &str) -> Option<Effect> {
    let has_selection = query.contains('{');
    if has_selection && MUTATION.is_match(query) {
        let mut calls = GRAPHQL_CALL.find_iter(query);
        if calls.any(|call| has_deleting_verb(call.as_str())) {
            return Some(Effect::Deletes);
        }
        return Some(Effect::Writes);
    }
    if DELETING_STATEMENT.is_match(query) {
        return Some(Effect::Deletes);
    }
    if has_selection && GRAPHQL_READ.is_match(query) {
        return Some(Effect::Reads);
    }
    None
}

/// Whether a field such as `note[_destroy]` is turned on. `canDelete` only states a permission.
fn is_deletion_flag(name: &str, value: &str) -> bool {
    let words = words(name);
    let Some(last_word) = words.last() else {
        return false;
    };
    let is_on = !["", "0", "false", "off", "no", "null"].contains(&value);
    is_on && DELETING_LINK_VERBS.contains(&last_word.as_str()) && words[0] != "can"
}

/// The words of a name, in lower case.
fn words(text: &str) -> Vec<String> {
    WORD.find_iter(text)
        .map(|word| word.as_str().to_ascii_lowercase())
        .collect()
}

fn has_deleting_verb(text: &str) -> bool {
    words(text)
        .iter()
        .any(|word| DELETING_VERBS.contains(&word.as_str()))
}

fn starts_with_reading_verb(name: &str) -> bool {
    let words = words(name);
    let Some(verb) = words.first() else {
        return false;
    };
    // `list-items` is a collection, and a POST adds to it.
    let is_collection = verb == "list" && name.contains(['-', '_']);
    let has_writing_word = words
        .iter()
        .any(|word| WRITING_WORDS.contains(&word.as_str()));
    READING_VERBS.contains(&verb.as_str()) && !is_collection && !has_writing_word
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a request as `METHOD /path body`.
    fn effect(request: &str) -> Effect {
        let mut parts = request.splitn(3, ' ');
        let method = parts.next().unwrap();
        let url = Url::parse("http://app.test")
            .unwrap()
            .join(parts.next().unwrap())
            .unwrap();
        let body = parts.next().unwrap_or_default();
        let kind = if body.starts_with(['{', '[']) {
            "application/json"
        } else {
            "application/x-www-form-urlencoded"
        };
        let headers = [Header("content-type".into(), kind.into())];
        let request = HttpRequest {
            method,
            url: &url,
            headers: &headers,
            body,
            is_form: false,
        };
        request.effect()
    }

    #[test]
    fn a_read_may_use_post() {
        for request in [
            "GET /trash?q=delete",
            "GET /help/how-to-delete-a-page",
            r#"POST /graphql {"query":"query Notes { notes { id deleted } }"}"#,
            r#"POST /graphql [{"query":"{ me { name } }"},{"operationName":"GetCart"}]"#,
            r#"POST /rpc {"jsonrpc":"2.0","method":"notes.listAll"}"#,
            r#"POST /api/notes/_search {"q":"fern"}"#,
            "POST /shop.v1.Shop/GetOrder",
        ] {
            assert_eq!(effect(request), Effect::Reads, "{request}");
        }
    }

    #[test]
    fn anything_else_writes() {
        for request in [
            "POST /api/seen",
            "POST /list",
            "POST /getOrCreateCart",
            "POST /notes title=delete+this&form-0-DELETE=",
            r#"PUT /notes/3 {"deleted":false,"canDelete":true}"#,
            r#"POST /graphql [{"query":"{ me { name } }"},{"query":"mutation { like(id: 1) { deleted } }"}]"#,
            r#"POST /graphql {"operationName":"AddNote"}"#,
            r#"POST /graphql [{"query":"{ me { name } }"},{"id":"17"}]"#,
            r#"POST /query {"sql":"insert into notes values (1)"}"#,
        ] {
            assert_eq!(effect(request), Effect::Writes, "{request}");
        }
    }

    #[test]
    fn a_deletion_is_known_by_its_usual_spellings() {
        for request in [
            "DELETE /notes/3",
            "POST /notes/3 _method=DELETE",
            "POST /notes/3?_method=delete",
            "POST /notes/3/delete/",
            "POST /api/removeMember",
            "GET /notes/3/delete",
            "GET /index.php?action=delete&id=3",
            "POST /admin/ action=delete_selected",
            "POST /notes/3 note%5B_destroy%5D=1",
            r#"POST /api {"op":"remove","id":3}"#,
            r#"POST /graphql {"query":"mutation($id: ID) { deleteNote(id: $id) }"}"#,
            r#"POST /graphql {"query":"mutation { destroyAll }"}"#,
            r#"POST /rpc {"method":"notes.delete"}"#,
        ] {
            assert_eq!(effect(request), Effect::Deletes, "{request}");
        }
    }
}
