//! Remembers which of the app's event handlers have run, to guide the explorer. `page/coverage.js` reports them.

use std::collections::HashSet;

/// An app that makes up functions without end stops counting as new.
const MAX_HANDLERS: usize = 100_000;

#[derive(Default)]
pub(super) struct Coverage {
    /// The hashes of the handlers' sources, which hold across page loads.
    seen: HashSet<u32>,
    has_new_code: bool,
}

impl Coverage {
    pub fn note(&mut self, handlers: &[u32]) {
        for &handler in handlers {
            if self.seen.len() < MAX_HANDLERS {
                self.has_new_code |= self.seen.insert(handler);
            }
        }
    }

    /// Whether a handler has run for the first time since the last call.
    pub fn take_new_code(&mut self) -> bool {
        std::mem::take(&mut self.has_new_code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_is_new_once() {
        let mut coverage = Coverage::default();
        coverage.note(&[1, 2]);
        assert!(coverage.take_new_code());
        coverage.note(&[2, 1]);
        assert!(!coverage.take_new_code());
        coverage.note(&[3, 1]);
        assert!(coverage.take_new_code());
    }
}
