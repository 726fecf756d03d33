//! Writing results to a terminal, and asking the person at it.

mod audit;
pub mod exported;
pub mod logging;
pub mod output;
pub mod question;
mod regression;
pub mod selector;
pub mod source;
mod text;
pub mod verdict;
