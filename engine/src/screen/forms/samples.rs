//! Small files of common types, for fields that take a file.

use crate::screen::hazards::words;

#[derive(Debug, PartialEq)]
pub(crate) struct Sample {
    pub name: &'static str,
    media_type: &'static str,
    pub content: &'static [u8],
}

macro_rules! sample {
    ($name:literal, $media_type:literal) => {
        Sample {
            name: $name,
            media_type: $media_type,
            content: include_bytes!(concat!("samples/", $name)),
        }
    };
}

/// Of several types that a field accepts, the one that stands first here is chosen.
pub(crate) const SAMPLES: [Sample; 17] = [
    sample!("retap-test.png", "image/png"),
    sample!("retap-test.jpg", "image/jpeg"),
    sample!("retap-test.txt", "text/plain"),
    sample!("retap-test.csv", "text/csv"),
    sample!("retap-test.json", "application/json"),
    sample!("retap-test.pdf", "application/pdf"),
    sample!("retap-test.gif", "image/gif"),
    sample!("retap-test.webp", "image/webp"),
    sample!("retap-test.svg", "image/svg+xml"),
    sample!("retap-test.md", "text/markdown"),
    sample!("retap-test.html", "text/html"),
    sample!("retap-test.xml", "application/xml"),
    sample!("retap-test.zip", "application/zip"),
    sample!(
        "retap-test.xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    ),
    sample!(
        "retap-test.docx",
        "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    ),
    sample!("retap-test.wav", "audio/wav"),
    sample!("retap-test.mp4", "video/mp4"),
];

const PICTURE_WORDS: [&str; 7] = [
    "image", "images", "picture", "photo", "avatar", "logo", "icon",
];

impl Sample {
    /// Returns a file for a field with this `accept` attribute, or `None` if there is none of such a type.
    ///
    /// If the field accepts anything, `hints` such as its label decide.
    pub fn accepted_by(accept: &str, hints: &str) -> Option<&'static Self> {
        let accept = if accept.trim().is_empty() {
            type_named_in(hints)
        } else {
            accept.to_ascii_lowercase().replace(".jpeg", ".jpg")
        };
        let mut samples = SAMPLES.iter();
        samples.find(|sample| accept.split(',').any(|kind| sample.is_of(kind.trim())))
    }

    /// `kind` is an extension with its dot, a media type, or a family such as `image/*`.
    fn is_of(&self, kind: &str) -> bool {
        if kind.starts_with('.') {
            return self.name.ends_with(kind);
        }
        match kind.strip_suffix('*') {
            Some(family) => family == "*/" || self.media_type.starts_with(family),
            None => self.media_type == kind,
        }
    }
}

fn type_named_in(hints: &str) -> String {
    let hints = words(hints);
    for word in hints.split(' ') {
        let extension = format!(".{word}");
        if SAMPLES.iter().any(|sample| sample.is_of(&extension)) {
            return extension;
        }
        if PICTURE_WORDS.contains(&word) {
            return "image/png".into();
        }
    }
    "text/plain".into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(accept: &str, hints: &str) -> Option<&'static str> {
        Sample::accepted_by(accept, hints).map(|sample| sample.name)
    }

    #[test]
    fn the_file_is_of_a_type_that_the_field_accepts() {
        assert_eq!(name("image/*", ""), Some("retap-test.png"));
        assert_eq!(name(".DWG, .JPEG", ""), Some("retap-test.jpg"));
        assert_eq!(name("application/pdf", "Photo"), Some("retap-test.pdf"));
        assert_eq!(name(".dwg", ""), None);
    }

    #[test]
    fn the_label_decides_if_the_field_accepts_anything() {
        assert_eq!(name("", "Profile photo"), Some("retap-test.png"));
        assert_eq!(name("", "Orders (CSV)"), Some("retap-test.csv"));
        assert_eq!(name("", "Attachment"), Some("retap-test.txt"));
    }
}
