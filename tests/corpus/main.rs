//! Real files of Tapp, TapHound and devices, read in place.
#![allow(clippy::unwrap_used)]
mod android;
mod authoring;
mod explore;
mod ios;
mod tapp_scripts;
