//! A client of the adb server.
//!
//! A request is its length as four hex digits and then its text. The reply starts with `OKAY`, or with
//! `FAIL` and a message of that same form. One connection carries one service.

mod device;
mod listing;
mod server;

pub use device::{Device, ShellOutput, quote};
pub use listing::{Listed, parse_devices};
pub use server::Server;
pub(crate) use server::Socket;
