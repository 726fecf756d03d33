//! The one error type: what failed, whose fault it is, and what to do next.

use std::path::Path;
use std::{fmt, io};

use serde::Serialize;
use serde_json::{Map, Value};

use crate::support::FailureCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is. The discriminant is the process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    CheckFailed = 1,
    Input = 2,
    Environment = 3,
    Internal = 4,
    Interrupted = 130,
}

/// An error of any retap command. The message is a lowercase fragment, so that messages can be
/// chained. The hint says what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub code: FailureCode,
    pub message: String,
    pub hint: Option<String>,
    /// The run that holds whatever was recorded before the error.
    pub run_id: Option<String>,
    /// More keys for the error's JSON.
    pub details: Box<Map<String, Value>>,
}

impl Error {
    pub fn new(kind: ErrorKind, code: FailureCode, message: impl Into<String>) -> Self {
        Self {
            kind,
            code,
            message: message.into(),
            hint: None,
            run_id: None,
            details: Box::default(),
        }
    }

    pub fn check_failed(code: FailureCode, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::CheckFailed, code, message)
    }

    pub fn input(code: FailureCode, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, code, message)
    }

    pub fn environment(code: FailureCode, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Environment, code, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, FailureCode::Internal, message)
            .hint("this is a fault in retap; please report it")
    }

    pub fn interrupted() -> Self {
        Self::new(
            ErrorKind::Interrupted,
            FailureCode::Interrupted,
            "interrupted",
        )
        .hint("what was recorded so far is kept")
    }

    /// The error for a bundle or a log that fails its checks.
    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::check_failed(FailureCode::BundleDamaged, message)
            .hint("get a fresh copy of the bundle from its source")
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Adds a key to the error's JSON.
    #[must_use]
    pub fn with(mut self, key: &str, detail: impl Serialize) -> Self {
        self.details.insert(
            key.to_owned(),
            serde_json::to_value(detail).unwrap_or_default(),
        );
        self
    }

    pub fn exit_code(&self) -> u8 {
        self.kind as u8
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns an I/O error into one that names the action and the path.
pub trait IoContext<T> {
    /// `action` completes "cannot ...", as in `"write the report"`.
    fn while_trying(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn while_trying(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let error: io::Error = error.into();
            let hint = match error.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                    "free some disk space; `retap runs prune` removes old runs"
                }
                _ => "check that the path exists and that you may use it; RETAP_HOME moves retap's own files",
            };
            Error::environment(FailureCode::IoFailed, format!("cannot {action}: {error}: {}", path.display())).hint(hint)
        })
    }
}
