//! Real files of Tapp, TapHound and devices, read in place.
#![allow(clippy::unwrap_used)]
mod explore;
mod ios;
