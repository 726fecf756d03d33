//! Writing results to a terminal, and asking the person at it.

mod audit;
pub mod logging;
pub mod output;
pub mod question;
pub mod selector;
mod text;
pub mod verdict;
