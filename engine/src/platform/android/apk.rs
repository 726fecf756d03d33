//! Reads an APK's application id from its compiled manifest.
//!
//! The manifest is a series of chunks. Each starts with its type (2 bytes), the size of its header
//! (2 bytes) and its own size (4 bytes). All numbers are little-endian.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use retap_store::{Error, FailureCode, Result};
use zip::ZipArchive;

use super::strict::QualifiedName;

const MAX_MANIFEST_BYTES: u64 = 16 << 20;
const CHUNK_PREFIX_BYTES: usize = 8;
const STRING_POOL: usize = 0x0001;
const START_ELEMENT: usize = 0x0102;
const POOL_IS_UTF8: usize = 0x100;

pub(super) fn application_id(apk: &Path) -> Result<QualifiedName> {
    read_application_id(apk).map_err(|cause| {
        let message = format!("cannot read the APK {}: {cause}", apk.display());
        Error::input(FailureCode::TargetInvalid, message)
            .hint("pass a built .apk; an .aab must first be turned into one with bundletool")
    })
}

fn read_application_id(apk: &Path) -> Result<QualifiedName, String> {
    let manifest = read_manifest(apk).map_err(|error| error.to_string())?;
    let package = package(&manifest).ok_or("its manifest names no package")?;
    package.parse()
}

fn read_manifest(apk: &Path) -> io::Result<Vec<u8>> {
    let mut archive = ZipArchive::new(File::open(apk)?)?;
    let entry = archive.by_name("AndroidManifest.xml")?;
    let mut bytes = Vec::new();
    entry.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the `package` attribute of the manifest's root element.
fn package(manifest: &[u8]) -> Option<String> {
    let mut rest = manifest.get(CHUNK_PREFIX_BYTES..)?;
    let mut pool = None;
    loop {
        let chunk_size = read_u32(rest, 4)?.max(CHUNK_PREFIX_BYTES);
        let chunk = rest.split_off(..chunk_size)?;
        match read_u16(chunk, 0)? {
            STRING_POOL => pool = Some(chunk),
            START_ELEMENT => {
                let header_size = read_u16(chunk, 2)?;
                return package_attribute(chunk.get(header_size..)?, pool?);
            }
            _ => {}
        }
    }
}

fn package_attribute(element: &[u8], pool: &[u8]) -> Option<String> {
    let first_attribute = read_u16(element, 8)?;
    let attribute_size = read_u16(element, 10)?;
    let attribute_count = read_u16(element, 12)?;
    let string_at = |offset: usize| pool_string(pool, read_u32(element, offset)?);
    for position in 0..attribute_count {
        let attribute = first_attribute + position * attribute_size;
        let name = string_at(attribute + 4);
        if name.as_deref() != Some("package") {
            continue;
        }
        // The raw value may have been stripped. The typed value then names the same string.
        let raw_value = string_at(attribute + 8);
        let typed_value = string_at(attribute + 16);
        if let Some(value) = raw_value.or(typed_value) {
            return Some(value);
        }
    }
    None
}

fn pool_string(pool: &[u8], index: usize) -> Option<String> {
    let header_size = read_u16(pool, 2)?;
    let string_count = read_u32(pool, 8)?;
    let flags = read_u32(pool, 16)?;
    let strings_start = read_u32(pool, 20)?;
    if index >= string_count {
        return None;
    }
    let offset = read_u32(pool, header_size + index * 4)?;
    let entry = pool.get(strings_start + offset..)?;
    if flags & POOL_IS_UTF8 == 0 {
        utf16_string(entry)
    } else {
        utf8_string(entry)
    }
}

fn utf16_string(entry: &[u8]) -> Option<String> {
    let length = read_u16(entry, 0)?;
    let mut units = Vec::new();
    for position in 1..=length {
        units.push(read_u16(entry, position * 2)? as u16);
    }
    String::from_utf16(&units).ok()
}

/// Reads a string that follows two lengths and ends with a zero byte.
fn utf8_string(entry: &[u8]) -> Option<String> {
    let after_lengths = skip_length(skip_length(entry)?)?;
    let text = after_lengths.split(|&byte| byte == 0).next()?;
    String::from_utf8(text.to_vec()).ok()
}

/// Skips a length, which has one byte or, if the top bit of that is set, two.
fn skip_length(bytes: &[u8]) -> Option<&[u8]> {
    let width = if bytes.first()? & 0x80 == 0 { 1 } else { 2 };
    bytes.get(width..)
}

fn read_u16(bytes: &[u8], offset: usize) -> Option<usize> {
    let field = bytes.get(offset..)?.first_chunk()?;
    Some(usize::from(u16::from_le_bytes(*field)))
}

fn read_u32(bytes: &[u8], offset: usize) -> Option<usize> {
    let field = bytes.get(offset..)?.first_chunk()?;
    Some(u32::from_le_bytes(*field) as usize)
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
