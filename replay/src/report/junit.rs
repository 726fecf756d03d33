//! JUnit XML, in the dialect of Maven Surefire, which CI systems read.

use std::io;
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use retap_store::text::seconds;
use retap_store::{IoContext, Result, files};

use crate::support::text::acts_on_display;

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub file: Option<String>,
    pub duration_ms: u64,
    pub remarks: Vec<Remark>,
    pub output: String,
}

pub struct Remark {
    pub kind: RemarkKind,
    pub code: String,
    pub message: String,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RemarkKind {
    Failure,
    /// It could not be judged.
    Error,
    /// An attempt that failed before one passed.
    Flaky,
}

pub fn write(path: &Path, suites: &[Suite]) -> Result<()> {
    files::write_atomically(path, &render(suites).while_trying("write", path)?)
}

fn render(suites: &[Suite]) -> io::Result<Vec<u8>> {
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all: Vec<_> = suites.iter().flat_map(|suite| &suite.cases).collect();
    element(&mut writer, "testsuites", &totals("retap", &all)).write_inner_content(|writer| {
        for suite in suites {
            let attributes = totals(&suite.name, &Vec::from_iter(&suite.cases));
            element(writer, "testsuite", &attributes).write_inner_content(|writer| {
                suite
                    .cases
                    .iter()
                    .try_for_each(|it| case(writer, &suite.name, it))
            })?;
        }
        Ok(())
    })?;
    Ok([writer.into_inner(), b"\n".to_vec()].concat())
}

fn totals(name: &str, cases: &[&Case]) -> Vec<(&'static str, String)> {
    let with = |kind| {
        cases
            .iter()
            .filter(|case| case.remarks.iter().any(|remark| remark.kind == kind))
            .count()
    };
    vec![
        ("name", name.to_owned()),
        ("tests", cases.len().to_string()),
        ("failures", with(RemarkKind::Failure).to_string()),
        ("errors", with(RemarkKind::Error).to_string()),
        (
            "time",
            seconds(cases.iter().map(|case| case.duration_ms).sum(), 3),
        ),
    ]
}

fn case(writer: &mut Writer<Vec<u8>>, suite: &str, case: &Case) -> io::Result<()> {
    let mut attributes = vec![
        ("name", case.name.clone()),
        ("classname", suite.to_owned()),
        ("time", seconds(case.duration_ms, 3)),
    ];
    attributes.extend(case.file.clone().map(|file| ("file", file)));
    element(writer, "testcase", &attributes).write_inner_content(|writer| {
        for remark in &case.remarks {
            let tag = match remark.kind {
                RemarkKind::Failure => "failure",
                RemarkKind::Error => "error",
                RemarkKind::Flaky => "flakyFailure",
            };
            element(
                writer,
                tag,
                &[
                    ("type", remark.code.clone()),
                    ("message", remark.message.clone()),
                ],
            )
            .write_text_content(BytesText::new(&legal(&remark.detail)))?;
        }
        if !case.output.is_empty() {
            writer
                .create_element("system-out")
                .write_text_content(BytesText::new(&legal(&case.output)))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn element<'a>(
    writer: &'a mut Writer<Vec<u8>>,
    tag: &'static str,
    attributes: &[(&str, String)],
) -> quick_xml::writer::ElementWriter<'a, Vec<u8>> {
    let start = writer.create_element(tag);
    attributes.iter().fold(start, |element, (name, value)| {
        element.with_attribute((*name, legal(value).as_str()))
    })
}

/// XML 1.0 has no way to write most control characters, escaped or not.
fn legal(text: &str) -> String {
    let is_illegal = |it: char| {
        (acts_on_display(it) && !matches!(it, '\n' | '\t')) || matches!(it, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_illegal, "\u{fffd}")
}
