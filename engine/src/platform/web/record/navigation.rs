//! Tells the navigations that a person asked the browser for from those that a page began.
//!
//! The browser and the page report on different channels, in no fixed order, so the decision waits for the commit.

/// A navigation through the browser's own controls.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Navigation {
    Open {
        url: String,
    },
    Reload,
    /// Back or Forward.
    Traverse {
        url: String,
    },
}

/// What is known of one tab's next navigation.
#[derive(Default)]
pub(super) struct Navigations {
    /// The latest navigation that began, and the browser's name for its type.
    started: Option<(String, String)>,
    /// The address that the page last asked for.
    requested_url: Option<String>,
    is_page_traversing: bool,
}

impl Navigations {
    pub fn started(&mut self, url: String, kind: String) {
        self.started = Some((url, kind));
    }

    pub fn requested_by_page(&mut self, url: String) {
        self.requested_url = Some(url);
    }

    pub fn page_traverses(&mut self) {
        self.is_page_traversing = true;
    }

    /// Returns the navigation that has now taken effect, if it was the person's.
    pub fn committed(&mut self, is_same_document: bool) -> Option<Navigation> {
        // A page may rewrite its address while the next one loads.
        let has_committed = |(_, kind): &mut (String, String)| {
            !is_same_document || kind.to_lowercase().ends_with("samedocument")
        };
        let (url, kind) = self.started.take_if(has_committed)?;
        let requested_url = self.requested_url.take();
        let is_page_traversing = std::mem::take(&mut self.is_page_traversing);
        if kind.starts_with("history") || kind.starts_with("restore") {
            if is_page_traversing {
                return None;
            }
            return Some(Navigation::Traverse { url });
        }
        if requested_url.is_some_and(|requested| requested == url) {
            return None;
        }
        if kind.starts_with("reload") {
            // `history.go(0)` reloads.
            if is_page_traversing {
                return None;
            }
            return Some(Navigation::Reload);
        }
        Some(Navigation::Open { url })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_not_the_persons_navigation_whichever_report_comes_first() {
        let mut tab = Navigations::default();
        tab.started("/a".into(), "differentDocument".into());
        tab.requested_by_page("/a".into());
        assert_eq!(tab.committed(false), None);
        tab.requested_by_page("/b".into());
        tab.started("/b".into(), "differentDocument".into());
        assert_eq!(tab.committed(false), None);
    }

    #[test]
    fn a_typed_address_counts_after_a_download_and_despite_a_rewritten_address() {
        let mut tab = Navigations::default();
        tab.requested_by_page("/report.csv".into());
        tab.started("/typed".into(), "differentDocument".into());
        assert_eq!(tab.committed(true), None);
        let url = "/typed".to_owned();
        assert_eq!(tab.committed(false), Some(Navigation::Open { url }));
    }

    #[test]
    fn going_back_counts_unless_the_page_did_it() {
        let mut tab = Navigations::default();
        tab.page_traverses();
        tab.started("/a".into(), "historySameDocument".into());
        assert_eq!(tab.committed(true), None);
        tab.started("/b".into(), "historySameDocument".into());
        let url = "/b".to_owned();
        assert_eq!(tab.committed(true), Some(Navigation::Traverse { url }));
    }
}
