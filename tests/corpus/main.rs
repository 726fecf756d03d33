//! Real files of Tapp, TapHound and devices, read in place.
#![allow(clippy::unwrap_used)]
mod android;
mod explore;
mod ios;
