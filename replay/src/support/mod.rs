//! Small helpers that the rest of the crate shares.
//!
//! `outputs` guards and writes the files that flags name, and `html` writes report pages.
//! `pictures` decodes and encodes screenshots, and `for_model` scales them for a vision model.
//! `text` tells which characters are unsafe to display. `app_queue` orders the runs of a suite.

pub(crate) mod app_queue;
pub mod for_model;
pub(crate) mod html;
pub mod outputs;
pub(crate) mod pictures;
pub mod text;
