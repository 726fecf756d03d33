//! The types of all events.
//!
//! `kind` defines [`Event`] and lists every kind of event. Each other file holds the types of one
//! subject, such as steps, elements or signals from the app.
//!
//! These types are the stored format. A new field needs a default and a new event needs a new kind;
//! nothing is renamed or removed. A key whose value is an enum must be listed in `secrets::VOCABULARY_KEYS`.

mod action;
mod action_text;
mod browser;
mod capture;
mod element;
mod expected;
mod exploration;
mod finding;
mod fork;
mod gate;
mod http;
mod input;
mod journey;
mod kind;
mod locator;
mod provenance;
mod signal;
mod source;
mod step;
mod timing;
mod unprompted;
mod value;
mod writes;

pub use action::*;
pub use browser::*;
pub use capture::*;
pub use element::*;
pub use expected::*;
pub use exploration::*;
pub use finding::*;
pub use fork::*;
pub use gate::*;
pub use http::*;
pub use input::*;
pub use journey::*;
pub use kind::*;
pub use locator::*;
pub use provenance::*;
pub use signal::*;
pub use source::*;
pub use step::*;
pub use timing::*;
pub use unprompted::*;
pub use value::*;
pub use writes::*;

/// Whether the value is its type's default. It is meant for `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
