//! The app id and launcher activity that a Gradle project's sources declare.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use regex::regex;
use retap_store::{Project, files};

use crate::platform::android::strict::{MAX_FILE_BYTES, QualifiedName};
use crate::target::apps::{self, Recipe};

/// Of the first application module, if its files spell both out.
pub fn declared_launch(project: &Project) -> Option<(QualifiedName, QualifiedName)> {
    let (module, application_id) =
        apps::detect(project)
            .ok()?
            .into_iter()
            .find_map(|app| match app.recipe {
                Recipe::Gradle { application_id, .. } => {
                    Some((project.dir.join(app.source_path), application_id))
                }
                _ => None,
            })?;
    let manifest =
        files::read_text(&module.join("src/main/AndroidManifest.xml"), MAX_FILE_BYTES).ok()?;
    let (package, activity) = launcher_in(&manifest)?;
    let script = super::apps::gradle::script_of(&module)?;
    let namespace = regex!(r#"(?m)^[^/*\n]*\bnamespace[ =(]+["']([\w.]+)["']"#)
        .captures(&script)
        .map(|found| found[1].to_owned());
    let namespace: QualifiedName = namespace
        .or(package)
        .or(application_id.clone())?
        .parse()
        .ok()?;
    // An id that the script computes is not known here, and the namespace is no stand-in for it.
    let id = application_id.map_or(
        (!script.contains("applicationId")).then(|| namespace.clone()),
        |id| id.parse().ok(),
    )?;
    Some((
        id,
        namespace
            .class(&if activity.contains('.') {
                activity
            } else {
                format!(".{activity}")
            })
            .ok()?,
    ))
}

/// A manifest's `package`, and the name of its first enabled launcher activity.
fn launcher_in(manifest: &str) -> Option<(Option<String>, String)> {
    let value = |tag: &BytesStart<'_>, key: &str| {
        Some(String::from_utf8_lossy(&tag.try_get_attribute(key).ok()??.value).into_owned())
    };
    let (mut reader, mut package, mut activity) = (Reader::from_str(manifest), None, None);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => match tag.name().as_ref() {
                b"manifest" => package = value(&tag, "package"),
                b"activity" | b"activity-alias" => {
                    activity = value(&tag, "android:name")
                        .filter(|_| value(&tag, "android:enabled").as_deref() != Some("false"));
                }
                b"category"
                    if value(&tag, "android:name").as_deref()
                        == Some("android.intent.category.LAUNCHER") =>
                {
                    if let Some(activity) = activity {
                        return Some((package, activity));
                    }
                }
                _ => {}
            },
            Event::Eof => return None,
            _ => {}
        }
    }
}
