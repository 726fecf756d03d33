//! A client of the adb server.
//!
//! A request is its length as four hex digits and then its text. The reply starts with `OKAY`, or
//! with `FAIL` and a message of that same form. One connection carries one service.
//!
//! `server` finds the server and sends requests, `listing` chooses a device from its list, and
//! `device` runs commands on that device. `program` finds adb itself.

mod device;
mod listing;
mod program;
mod server;

pub use device::{Device, ShellOutput, quote};
pub use listing::{ListedDevice, parse_devices};
pub use server::Server;
pub(crate) use server::Socket;
