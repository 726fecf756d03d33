//! Moves the URLs of a recorded run to the origin given by `--url`.

use retap_engine::target::Target;
use retap_store::{Action, Error, FailureCode, Result, Run};
use url::{Position, Url};

pub(crate) enum Relocation {
    /// The run stays where it was recorded.
    Unchanged,
    /// `from` is the recorded start page, and `to` is the value of `--url`.
    Moved { from: Box<Url>, to: Box<Url> },
}

impl Relocation {
    pub fn of(recording: &Run, to: Option<&str>) -> Result<Self> {
        let Some(to) = to else {
            return Ok(Self::Unchanged);
        };
        let target = Target::parse(to)?;
        if let Ok(from) = Url::parse(&recording.provenance().target)
            && let Some(to) = target.url()
        {
            return Ok(Self::Moved {
                from: Box::new(from),
                to: Box::new(to.clone()),
            });
        }
        let message = "--url moves a web run to another URL, and this is none";
        Err(Error::input(FailureCode::TargetInvalid, message).hint("leave it out"))
    }

    /// Moves the URLs in an action, and makes a sign-in use `email` if that is given.
    pub fn rewrite(&self, action: &mut Action, email: Option<&str>) {
        for url in action.urls_mut() {
            *url = self.apply(url);
        }
        if let Action::Login {
            email: recorded, ..
        } = action
            && let Some(email) = email
        {
            *recorded = email.to_owned();
        }
    }

    /// Moves one URL. Its path is kept, except that a `--url` with a path replaces the start page.
    pub fn apply(&self, address: &str) -> String {
        let Self::Moved { from, to } = self else {
            return address.to_owned();
        };
        let Ok(url) = Url::parse(address) else {
            return address.to_owned();
        };
        let has_path = &to[Position::BeforePath..] != "/";
        if has_path && url == **from {
            to.to_string()
        } else if url.origin() == from.origin() {
            format!(
                "{}{}",
                &to[..Position::BeforePath],
                &url[Position::BeforePath..]
            )
        } else {
            address.to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved_to(url: &str) -> Relocation {
        Relocation::Moved {
            from: Box::new(Url::parse("http://old.test/home").unwrap()),
            to: Box::new(Url::parse(url).unwrap()),
        }
    }

    #[test]
    fn only_urls_on_the_recorded_origin_move() {
        let relocation = moved_to("http://new.test");
        assert_eq!(
            relocation.apply("http://old.test/home"),
            "http://new.test/home"
        );
        assert_eq!(
            relocation.apply("http://other.test/a"),
            "http://other.test/a"
        );
        assert_eq!(relocation.apply("/a"), "/a");
    }

    #[test]
    fn a_url_with_a_path_replaces_only_the_start_page() {
        let relocation = moved_to("http://new.test/start");
        assert_eq!(
            relocation.apply("http://old.test/home"),
            "http://new.test/start"
        );
        assert_eq!(
            relocation.apply("http://old.test/a?b"),
            "http://new.test/a?b"
        );
    }
}
