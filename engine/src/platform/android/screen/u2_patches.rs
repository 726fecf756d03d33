//! Changes two instructions of the pinned `u2.jar`, for which it has no option.
//!
//! The places were read from that one file's bytecode. A new version needs new ones.

use std::error::Error;
use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

/// Where a DEX file keeps the Adler-32 of all that follows. Android refuses a file with a wrong one.
const CHECKSUM_START: usize = 8;
const CHECKSUM_END: usize = 12;
/// Android maps an uncompressed DEX file straight from the archive, if it starts at a multiple of this.
const DEX_ALIGNMENT: u16 = 4;

struct Patch {
    file: &'static str,
    offset: usize,
    before: [u8; 4],
    after: [u8; 4],
}

const PATCHES: [Patch; 2] = [
    // The server has no password and runs any shell command, and it would listen on every network of the device.
    // In NanoHTTPD's accessor for the address to bind, `iget-object v0, hostname` becomes `const-string v0, "127.0.0.1"`.
    Patch {
        file: "classes.dex",
        offset: 0x23_d4ec,
        before: [0x54, 0x10, 0x5e, 0x25],
        after: [0x1a, 0x00, 0x73, 0x17],
    },
    // `stripInvalidXMLChars` writes a dot for each of 0xD800 to 0xDFFF, so an emoji would read as two dots.
    // The range now starts at 0xE000, which leaves it empty.
    Patch {
        file: "classes7.dex",
        offset: 0x4c12,
        before: [0x00, 0xd8, 0x00, 0x00],
        after: [0x00, 0xe0, 0x00, 0x00],
    },
];

/// Returns the patched archive, which is the same each time.
pub(super) fn apply(jar: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut original = ZipArchive::new(Cursor::new(jar))?;
    let mut patched = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::default())
        .with_alignment(DEX_ALIGNMENT);
    for patch in &PATCHES {
        let mut dex = Vec::new();
        original.by_name(patch.file)?.read_to_end(&mut dex)?;
        patch.apply(&mut dex)?;
        patched.start_file(patch.file, options)?;
        patched.write_all(&dex)?;
    }
    for index in 0..original.len() {
        let file = original.by_index_raw(index)?;
        if PATCHES.iter().all(|patch| patch.file != file.name()) {
            patched.raw_copy_file(file)?;
        }
    }
    Ok(patched.finish()?.into_inner())
}

impl Patch {
    fn apply(&self, dex: &mut [u8]) -> Result<(), String> {
        match dex.get_mut(self.offset..self.offset + self.before.len()) {
            Some(code) if *code == self.before => code.copy_from_slice(&self.after),
            _ => return Err(format!("{} holds other code than expected", self.file)),
        }
        let checksum = adler32(&dex[CHECKSUM_END..]);
        dex[CHECKSUM_START..CHECKSUM_END].copy_from_slice(&checksum.to_le_bytes());
        Ok(())
    }
}

fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    /// The most bytes that can be added up before a sum may overflow.
    const MAX_RUN: usize = 5552;
    let (mut sum, mut sum_of_sums) = (1, 0);
    for run in bytes.chunks(MAX_RUN) {
        for &byte in run {
            sum += u32::from(byte);
            sum_of_sums += sum;
        }
        sum %= MODULUS;
        sum_of_sums %= MODULUS;
    }
    (sum_of_sums << 16) | sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An archive whose DEX files hold that code at each patch's place.
    fn jar(code: impl Fn(&Patch) -> [u8; 4]) -> Vec<u8> {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let mut jar = ZipWriter::new(Cursor::new(Vec::new()));
        jar.start_file("classes2.dex", options).unwrap();
        jar.write_all(b"untouched").unwrap();
        for patch in &PATCHES {
            jar.start_file(patch.file, options).unwrap();
            jar.write_all(&vec![0xff; patch.offset]).unwrap();
            jar.write_all(&code(patch)).unwrap();
        }
        jar.finish().unwrap().into_inner()
    }

    #[test]
    fn each_patch_is_made_with_a_new_checksum_and_the_rest_is_kept() {
        let original = jar(|patch| patch.before);
        let patched = apply(&original).unwrap();
        assert!(patched == apply(&original).unwrap());
        let mut archive = ZipArchive::new(Cursor::new(patched)).unwrap();
        let mut read = |name: &str| {
            let mut content = Vec::new();
            let mut file = archive.by_name(name).unwrap();
            file.read_to_end(&mut content).unwrap();
            content
        };
        assert_eq!(read("classes2.dex"), b"untouched");
        for patch in &PATCHES {
            let dex = read(patch.file);
            assert_eq!(dex[patch.offset..], patch.after);
            assert_eq!(dex[8..12], adler32(&dex[12..]).to_le_bytes());
        }
        assert_eq!(adler32(b"Wikipedia"), 0x11e6_0398);
    }

    #[test]
    fn other_code_is_never_patched() {
        let error = apply(&jar(|_| [0; 4])).unwrap_err();
        assert!(error.to_string().contains("other code"));
    }
}
