//! What each kind of fault does to a request, and the words for it.

use retap_engine::platform::web::Injection;
use retap_store::{FaultKind, Header, Response, header};
use serde_json::{Value, json};

/// How deep in a response its main list is looked for.
const MAX_LIST_DEPTH: usize = 3;
/// The names, in lower case and without separators, of members that count the items of a list beside them.
const COUNT_NAMES: [&str; 6] = [
    "count",
    "total",
    "totalcount",
    "totalitems",
    "totalelements",
    "totalresults",
];

/// Every kind, in the order of a table's columns.
pub(super) const FAULT_KINDS: [FaultKind; 12] = [
    FaultKind::ServerError,
    FaultKind::Unauthorized,
    FaultKind::TooManyRequests,
    FaultKind::CutOff,
    FaultKind::NoAnswer,
    FaultKind::EmptyList,
    FaultKind::MalformedJson,
    FaultKind::Swap,
    FaultKind::Late,
    FaultKind::DoubleSubmit,
    FaultKind::MissingScript,
    FaultKind::SocketDrop,
];

/// The heading of the kind's column.
pub fn fault_label(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::ServerError => "500",
        FaultKind::Unauthorized => "401",
        FaultKind::TooManyRequests => "429",
        FaultKind::CutOff => "cut",
        FaultKind::NoAnswer => "hang",
        FaultKind::EmptyList => "empty",
        FaultKind::MalformedJson => "json",
        FaultKind::Swap => "swap",
        FaultKind::Late => "late",
        FaultKind::DoubleSubmit => "twice",
        FaultKind::MissingScript => "404",
        FaultKind::SocketDrop => "drop",
    }
}

/// As in `GET /api/notes answers 500`.
pub fn describe_fault(request: &str, kind: FaultKind) -> String {
    format!("{request} {}", predicate(kind))
}

/// Completes a sentence that begins with a request's name.
pub(super) fn predicate(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::ServerError => "answers 500",
        FaultKind::Unauthorized => "answers 401",
        FaultKind::TooManyRequests => "answers 429",
        FaultKind::CutOff => "is cut off",
        FaultKind::NoAnswer => "never answers",
        FaultKind::EmptyList => "gives an empty list",
        FaultKind::MalformedJson => "gives malformed JSON",
        FaultKind::Swap => "is overtaken by another response",
        FaultKind::Late => "answers after the next action",
        FaultKind::DoubleSubmit => "is submitted twice",
        FaultKind::MissingScript => "is missing",
        FaultKind::SocketDrop => "drops",
    }
}

/// Kinds of fault that an app guards against in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Failure,
    Empty,
    Timing,
    Repeat,
}

impl Family {
    pub fn of(kind: FaultKind) -> Self {
        match kind {
            FaultKind::EmptyList => Self::Empty,
            FaultKind::Swap | FaultKind::Late => Self::Timing,
            FaultKind::DoubleSubmit => Self::Repeat,
            _ => Self::Failure,
        }
    }

    /// It is part of the ids of findings, which baselines store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failure => "failure",
            Self::Empty => "empty",
            Self::Timing => "timing",
            Self::Repeat => "repeat",
        }
    }
}

/// Whether a write with this fault has no effect on the server.
pub(super) fn loses_write(kind: FaultKind) -> bool {
    Family::of(kind) == Family::Failure && kind != FaultKind::MalformedJson
}

/// What the page gets in place of the recorded response, or `None` if the fault does not fit that response.
pub(super) fn injection(kind: FaultKind, recorded: &Response, body: &str) -> Option<Injection> {
    let json = || serde_json::from_str::<Value>(body).ok();
    let injection = match kind {
        FaultKind::ServerError => error_answer(500, "Internal Server Error", recorded),
        FaultKind::Unauthorized => error_answer(401, "Unauthorized", recorded),
        FaultKind::TooManyRequests => error_answer(429, "Too Many Requests", recorded),
        FaultKind::MissingScript => answer(404, "text/plain", "Not Found".into()),
        FaultKind::EmptyList => {
            let emptied = without_items(json()?)?;
            answer(recorded.status, "application/json", emptied.to_string())
        }
        FaultKind::MalformedJson => {
            if !matches!(json()?, Value::Object(_) | Value::Array(_)) {
                return None;
            }
            let half = body.trim().chars().count() / 2;
            let start = body.trim().chars().take(half).collect();
            answer(recorded.status, "application/json", start)
        }
        FaultKind::CutOff => Injection::CutOff,
        FaultKind::NoAnswer | FaultKind::DoubleSubmit => Injection::Stall,
        FaultKind::Swap | FaultKind::Late => Injection::Delay,
        FaultKind::SocketDrop => Injection::DropChannel,
    };
    Some(injection)
}

/// An error in the format of the recorded response. In JSON, it has each of the usual names for its message.
fn error_answer(status: u16, phrase: &str, recorded: &Response) -> Injection {
    let content_type = header(&recorded.headers, "content-type");
    if content_type.is_some_and(|content_type| !content_type.contains("json")) {
        return answer(status, "text/plain", phrase.into());
    }
    let body = json!({ "error": phrase, "message": phrase, "detail": phrase, "reason": phrase });
    answer(status, "application/json", body.to_string())
}

fn answer(status: u16, content_type: &str, body: String) -> Injection {
    Injection::Answer {
        status,
        headers: vec![Header("content-type".into(), content_type.into())],
        body: body.into_bytes(),
    }
}

/// Empties the longest list of records. Other lists stay, since they may be ones that no server leaves empty.
fn without_items(mut response: Value) -> Option<Value> {
    let (_, pointer) = longest_list(&response, "", 0)?;
    *response.pointer_mut(&pointer)? = json!([]);
    if let Some((parent, _)) = pointer.rsplit_once('/')
        && let Value::Object(members) = response.pointer_mut(parent)?
    {
        for (name, value) in members {
            let name = name.to_lowercase().replace(['_', '-'], "");
            if value.is_number() && COUNT_NAMES.contains(&name.as_str()) {
                *value = json!(0);
            }
        }
    }
    Some(response)
}

/// The length and the JSON Pointer of the longest list of records in a value.
fn longest_list(value: &Value, pointer: &str, depth: usize) -> Option<(usize, String)> {
    match value {
        Value::Array(items) if depth == 0 || items.iter().all(Value::is_object) => {
            items.first()?;
            Some((items.len(), pointer.to_owned()))
        }
        Value::Object(members) if depth < MAX_LIST_DEPTH => {
            let lists = members.iter().filter_map(|(name, member)| {
                let name = name.replace('~', "~0").replace('/', "~1");
                longest_list(member, &format!("{pointer}/{name}"), depth + 1)
            });
            lists.max()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_main_list_is_emptied_with_its_count() {
        let page = json!({"data": {"total_count": 2, "page": 1, "tags": ["a"], "a/b": [{}, {}]}, "links": [{}]});
        assert_eq!(
            without_items(page),
            Some(
                json!({"data": {"total_count": 0, "page": 1, "tags": ["a"], "a/b": []}, "links": [{}]})
            )
        );
        assert_eq!(without_items(json!(["a"])), Some(json!([])));
    }

    #[test]
    fn a_response_with_no_list_of_records_cannot_be_emptied() {
        assert_eq!(without_items(json!([])), None);
        assert_eq!(without_items(json!({"size": [3, 4]})), None);
    }

    #[test]
    fn malformed_json_is_never_valid() {
        for body in ["{}", "[]", " [1]\n", r#"{"é":"é"}"#] {
            let injected = injection(FaultKind::MalformedJson, &Response::default(), body);
            let Some(Injection::Answer { body, .. }) = injected else {
                panic!("{body} was not cut");
            };
            assert!(serde_json::from_slice::<Value>(&body).is_err());
        }
        assert!(injection(FaultKind::MalformedJson, &Response::default(), "1234").is_none());
    }
}
