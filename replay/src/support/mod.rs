//! Helpers for writing pages, pictures and output files.

pub mod for_model;
pub(crate) mod html;
pub mod outputs;
pub(crate) mod pictures;
pub mod text;
