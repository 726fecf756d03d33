//! Watches a browser that another program, the *client*, starts and drives.
//!
//! `server` has each process of a command load the scripts in `hooks/`. They share the browser's debugging pipe with
//! retap, and send the `notices` that say what the client is about to do. The client waits until a notice has been
//! dealt with. `link` is the socket to one such process.
//!
//! A `context` records one of the client's browser contexts as the driver's own are recorded. `watcher` takes the events
//! that need other handling there, and `commands` reads the client's DevTools commands. Nothing here makes a step.

mod announcement;
mod commands;
mod context;
mod link;
mod notices;
mod server;
mod watcher;

pub use self::commands::{ClientCommand, ClientInput, Pointer, PointerPhase};
pub(super) use self::commands::{client_flags, repeatable};
pub use self::context::{Rest, WatchedContext};
pub use self::link::{ClientBrowser, Link, Message};
pub use self::notices::{Call, Edit, Expectation, ExpectedText, Field, NewCookie, Notice};
pub use self::server::HookServer;
pub use self::watcher::{ChosenOption, StepEffects};
