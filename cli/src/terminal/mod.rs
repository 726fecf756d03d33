//! Writing results to a terminal, and asking the person at it.

pub mod audit;
pub mod logging;
pub mod output;
pub mod question;
pub mod selector;
pub mod verdict;
