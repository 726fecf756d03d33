//! Writes JUnit XML in the dialect of Maven Surefire, which CI systems read.

use std::io;
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;
use retap_store::text::seconds;
use retap_store::{IoContext, Result, files};

use crate::support::text::is_unsafe_to_display;

pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub file: Option<String>,
    pub duration_ms: u64,
    pub remarks: Vec<CaseProblem>,
    pub output: String,
}

/// A problem with a test case, which becomes a child element of it.
pub struct CaseProblem {
    pub kind: RemarkKind,
    pub code: String,
    pub message: String,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RemarkKind {
    Failure,
    /// The case could not be judged.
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
                for case in &suite.cases {
                    write_case(writer, &suite.name, case)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    })?;
    let mut xml = writer.into_inner();
    xml.push(b'\n');
    Ok(xml)
}

fn totals(name: &str, cases: &[&Case]) -> Vec<(&'static str, String)> {
    let count_with = |kind| {
        cases
            .iter()
            .filter(|case| case.remarks.iter().any(|remark| remark.kind == kind))
            .count()
    };
    vec![
        ("name", name.to_owned()),
        ("tests", cases.len().to_string()),
        ("failures", count_with(RemarkKind::Failure).to_string()),
        ("errors", count_with(RemarkKind::Error).to_string()),
        (
            "time",
            seconds(cases.iter().map(|case| case.duration_ms).sum(), 3),
        ),
    ]
}

fn write_case(writer: &mut Writer<Vec<u8>>, suite: &str, case: &Case) -> io::Result<()> {
    let mut attributes = vec![
        ("name", case.name.clone()),
        ("classname", suite.to_owned()),
        ("time", seconds(case.duration_ms, 3)),
    ];
    if let Some(file) = &case.file {
        attributes.push(("file", file.clone()));
    }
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
            .write_text_content(BytesText::new(&sanitise(&remark.detail)))?;
        }
        if !case.output.is_empty() {
            writer
                .create_element("system-out")
                .write_text_content(BytesText::new(&sanitise(&case.output)))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn element<'a>(
    writer: &'a mut Writer<Vec<u8>>,
    tag: &'static str,
    attributes: &[(&str, String)],
) -> ElementWriter<'a, Vec<u8>> {
    let mut element = writer.create_element(tag);
    for (name, value) in attributes {
        element = element.with_attribute((*name, sanitise(value).as_str()));
    }
    element
}

/// Replaces the control characters that XML 1.0 cannot represent, even escaped.
fn sanitise(text: &str) -> String {
    let is_illegal = |character: char| {
        (is_unsafe_to_display(character) && !matches!(character, '\n' | '\t'))
            || matches!(character, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_illegal, "\u{fffd}")
}
