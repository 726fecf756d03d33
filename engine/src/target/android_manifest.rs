//! The app id and launcher activity that a Gradle project's sources declare.

use std::path::PathBuf;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use regex::regex;
use retap_store::{Project, files};

use crate::platform::android::strict::{MAX_FILE_BYTES, QualifiedName};
use crate::target::apps::{self, Recipe, gradle};

/// The app id and the launcher activity of the first application module, if its files state both.
pub fn declared_launch(project: &Project) -> Option<(QualifiedName, QualifiedName)> {
    let (module, application_id) = first_module(project)?;
    let manifest_path = module.join("src/main/AndroidManifest.xml");
    let manifest = files::read_text(&manifest_path, MAX_FILE_BYTES).ok()?;
    let (package, mut activity) = launcher_in(&manifest)?;
    let script = gradle::script_of(&module)?;
    let namespace = namespace_in(&script)
        .or(package)
        .or(application_id.clone())?;
    let namespace: QualifiedName = namespace.parse().ok()?;
    let id: QualifiedName = match application_id {
        Some(id) => id.parse().ok()?,
        // The script computes the id, so it is unknown and may differ from the namespace.
        None if script.contains("applicationId") => return None,
        None => namespace.clone(),
    };
    if !activity.contains('.') {
        activity.insert(0, '.');
    }
    let activity = namespace.class(&activity).ok()?;
    Some((id, activity))
}

/// The folder of the first application module, and the id that its build script states.
fn first_module(project: &Project) -> Option<(PathBuf, Option<String>)> {
    for app in apps::detect(project).ok()? {
        if let Recipe::Gradle { application_id, .. } = app.recipe {
            return Some((project.dir.join(app.source_path), application_id));
        }
    }
    None
}

fn namespace_in(script: &str) -> Option<String> {
    let found = regex!(r#"(?m)^[^/*\n]*\bnamespace[ =(]+["']([\w.]+)["']"#).captures(script)?;
    Some(found[1].to_owned())
}

/// A manifest's `package`, and the name of its first enabled launcher activity.
fn launcher_in(manifest: &str) -> Option<(Option<String>, String)> {
    let mut reader = Reader::from_str(manifest);
    let mut package = None;
    let mut current_activity = None;
    loop {
        let tag = match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => tag,
            Event::Eof => return None,
            _ => continue,
        };
        let name = attribute(&tag, "android:name");
        match tag.name().as_ref() {
            b"manifest" => package = attribute(&tag, "package"),
            b"activity" | b"activity-alias" => {
                let is_disabled = attribute(&tag, "android:enabled").as_deref() == Some("false");
                current_activity = if is_disabled { None } else { name };
            }
            b"category" if name.as_deref() == Some("android.intent.category.LAUNCHER") => {
                if let Some(activity) = current_activity {
                    return Some((package, activity));
                }
            }
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart<'_>, key: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(key).ok().flatten()?;
    Some(String::from_utf8_lossy(&attribute.value).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disabled_activity_is_not_the_launcher() {
        let manifest = r#"<manifest package="com.shop">
            <activity-alias android:name=".Old" android:enabled="false">
                <category android:name="android.intent.category.LAUNCHER"/>
            </activity-alias>
            <activity android:name=".Main">
                <category android:name="android.intent.category.LAUNCHER"/>
            </activity>
        </manifest>"#;
        let (package, activity) = launcher_in(manifest).unwrap();
        assert_eq!(package.as_deref(), Some("com.shop"));
        assert_eq!(activity, ".Main");
    }
}
