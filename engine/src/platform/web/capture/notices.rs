//! What the hooks tell retap.

use retap_store::{CapturedTest, TestOutcome};
use serde::Deserialize;

use super::ClientCommand;

#[derive(Debug, Deserialize)]
#[serde(
    tag = "what",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Notice {
    /// The first notice of a process. The processes of one `worker` run one test at a time.
    Hello {
        worker: u32,
        /// The script that the process runs.
        name: Option<String>,
    },
    Exited {
        code: i32,
    },
    /// retap held the process up for too long, so it goes on without retap.
    GaveUp,
    TestBegan {
        test: CapturedTest,
    },
    TestEnded {
        outcome: TestOutcome,
        error: Option<String>,
    },
    /// The process uses a browser that retap cannot watch.
    Unrecorded {
        reason: String,
    },
    /// The client did something that a replay cannot do.
    Unrepeatable {
        reason: String,
    },
    /// A tab has opened, and the client has not set it up yet.
    TabOpened {
        context: String,
        is_popup: bool,
    },
    TabClosing {
        call: Option<Call>,
    },
    ContextClosing {
        context: String,
    },
    BrowserClosing,
    BrowserExited,
    Command {
        #[serde(flatten)]
        command: ClientCommand,
        call: Option<Call>,
    },
    InitScript {
        source: String,
    },
    CookiesSet {
        context: Option<String>,
        cookies: Vec<NewCookie>,
    },
    /// The client is about to run a script, to which `source` is equivalent.
    Script {
        source: String,
        call: Option<Call>,
    },
    ScriptEnded {
        has_failed: bool,
    },
    Field(Field),
    /// The client is about to give files to the element that it named last.
    Upload {
        files: Vec<String>,
        call: Option<Call>,
    },
    /// The client is about to take a screenshot, for which it may resize the page.
    Screenshot,
    /// An assertion or a wait has ended, or another call has failed.
    Checked {
        call: Call,
        expectation: Expectation,
        error: Option<String>,
    },
}

/// The call of Playwright's API that causes something.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Call {
    pub id: u64,
    pub method: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub timeout_ms: Option<u64>,
    pub has_selector: bool,
    /// The test made it right after its previous call, without waiting for anything.
    pub is_immediate: bool,
}

/// The client is about to use a script of its own on the element that it named last.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    #[serde(flatten)]
    pub edit: Edit,
    /// An expression for the element. It is absent in a frame of another origin.
    pub code: Option<String>,
    pub is_password: bool,
    pub call: Option<Call>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Edit {
    Fill { text: String },
    Select,
    Focus,
}

/// What a call waited for, in Playwright's terms.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Expectation {
    pub selector: Option<String>,
    /// As in `to.have.text`.
    pub expression: String,
    pub is_not: bool,
    pub expected_text: Vec<ExpectedText>,
    pub expected_number: Option<f64>,
    pub expected_flag: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ExpectedText {
    pub string: Option<String>,
    pub regex_source: Option<String>,
    pub match_substring: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NewCookie {
    pub name: String,
    pub value: String,
    pub url: Option<String>,
    pub domain: String,
    pub path: Option<String>,
    pub secure: bool,
    pub http_only: bool,
}

impl NewCookie {
    /// The URL and the `Set-Cookie` header of a response that would have the same effect.
    pub(super) fn as_response(&self) -> (String, String) {
        let path = self.path.as_deref().unwrap_or("/");
        let mut header = format!("{}={}; Path={path}", self.name, self.value);
        if self.domain.starts_with('.') {
            header.push_str(&format!("; Domain={}", self.domain));
        }
        if self.secure {
            header.push_str("; Secure");
        }
        if self.http_only {
            header.push_str("; HttpOnly");
        }
        let scheme = if self.secure { "https" } else { "http" };
        let own_url = format!("{scheme}://{}/", self.domain.trim_start_matches('.'));
        (self.url.clone().unwrap_or(own_url), header)
    }
}
