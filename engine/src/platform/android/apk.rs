//! Reads an APK's application id from its compiled manifest.
//!
//! The manifest is a series of chunks, each starting with its type, its header's size and its own size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use retap_store::{Error, FailureCode, Result};

use super::strict::QualifiedName;

const MAX_MANIFEST: u64 = 16 << 20;
const STRING_POOL: usize = 0x0001;
const START_ELEMENT: usize = 0x0102;
const POOL_IS_UTF8: usize = 0x100;

pub(super) fn application_id(apk: &Path) -> Result<QualifiedName> {
    let manifest = || -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        zip::ZipArchive::new(File::open(apk)?)?
            .by_name("AndroidManifest.xml")?
            .take(MAX_MANIFEST)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let id = manifest()
        .map_err(|error| error.to_string())
        .and_then(|manifest| {
            package(&manifest)
                .ok_or("its manifest names no package")?
                .parse::<QualifiedName>()
        });
    id.map_err(|cause| {
        Error::input(
            FailureCode::TargetInvalid,
            format!("cannot read the APK {}: {cause}", apk.display()),
        )
        .hint("pass a built .apk; an .aab must first be turned into one with bundletool")
    })
}

fn package(manifest: &[u8]) -> Option<String> {
    let (mut rest, mut pool) = (manifest.get(8..)?, None);
    let element = loop {
        let chunk = rest.split_off(..number::<4>(rest, 4)?.max(8))?;
        match number::<2>(chunk, 0)? {
            STRING_POOL => pool = Some(chunk),
            START_ELEMENT => break chunk.get(number::<2>(chunk, 2)?..)?,
            _ => {}
        }
    };
    let (first, size, count) = (
        number::<2>(element, 8)?,
        number::<2>(element, 10)?,
        number::<2>(element, 12)?,
    );
    (0..count)
        .map(|position| first + position * size)
        .find_map(|attribute| {
            let text = |offset| string(pool?, number::<4>(element, attribute + offset)?);
            // The raw value may have been stripped; the typed one then names the same string.
            text(4)
                .filter(|name| name == "package")
                .and_then(|_| text(8).or_else(|| text(16)))
        })
}

fn string(pool: &[u8], index: usize) -> Option<String> {
    let offset = number::<4>(pool, number::<2>(pool, 2)? + index * 4)
        .filter(|_| Some(index) < number::<4>(pool, 8))?;
    let entry = pool.get(number::<4>(pool, 20)? + offset..)?;
    if number::<4>(pool, 16)? & POOL_IS_UTF8 == 0 {
        let units: Option<Vec<_>> = (1..=number::<2>(entry, 0)?)
            .map(|unit| Some(number::<2>(entry, unit * 2)? as u16))
            .collect();
        return String::from_utf16(&units?).ok();
    }
    // Two lengths come first, each of one byte or, if that has its top bit set, of two.
    let skip_length = |at: usize| Some(at + 1 + usize::from(entry.get(at)? >> 7));
    let text = entry
        .get(skip_length(skip_length(0)?)?..)?
        .split(|&byte| byte == 0)
        .next()?;
    String::from_utf8(text.to_vec()).ok()
}

fn number<const WIDTH: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    Some(
        bytes
            .get(at..at + WIDTH)?
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 8 | usize::from(byte)),
    )
}

#[cfg(test)]
mod tests {
    use super::package;

    fn chunk(kind: u16, header: u16, words: &[u32], tail: &[u8]) -> Vec<u8> {
        let size = (8 + words.len() * 4 + tail.len()) as u32;
        let words = [u32::from(header) << 16 | u32::from(kind), size]
            .into_iter()
            .chain(words.iter().copied());
        words
            .flat_map(u32::to_le_bytes)
            .chain(tail.iter().copied())
            .collect()
    }

    #[test]
    fn a_manifest_with_utf8_strings_is_read_and_no_damage_to_it_panics() {
        let pool = chunk(
            1,
            28,
            &[2, 0, 0x100, 36, 0, 0, 10],
            b"\x07\x07package\0\x03\x03a.b\0",
        );
        let none = u32::MAX;
        let element = chunk(
            0x102,
            16,
            &[
                1,
                none,
                none,
                0,
                20 << 16 | 20,
                1,
                0,
                none,
                0,
                none,
                3 << 24 | 8,
                1,
            ],
            &[],
        );
        let manifest = chunk(3, 8, &[], &[pool, element].concat());
        assert_eq!(package(&manifest).as_deref(), Some("a.b"));
        for position in 0..manifest.len() {
            assert_eq!(package(&manifest[..position]), None);
            package(&[&manifest[..position], &[0xff], &manifest[position + 1..]].concat());
        }
    }
}
