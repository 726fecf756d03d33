//! Writes a bundle.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter, ZipEntryWriter};

use super::{ALWAYS_ALLOWED_BYTES, MAX_EXPANSION, Manifest, Part};
use crate::event::SurfaceId;
use crate::support::Hash;

/// Level 2 comes within a tenth of the default level's size in a third of its time.
const DEFLATE_LEVEL: u32 = 2;
const BUFFER_BYTES: usize = 1 << 16;

pub(crate) struct BundleWriter<'a> {
    zip: ZipArchiveWriter<BufWriter<&'a File>>,
    /// Its state is large and aligned, so a new one for each blob would fragment the heap.
    deflater: DeflateEncoder<Vec<u8>>,
    unpacked: u64,
}

impl<'a> BundleWriter<'a> {
    pub fn new(file: &'a File) -> Self {
        Self {
            zip: ZipArchiveWriter::new(BufWriter::with_capacity(BUFFER_BYTES, file)),
            deflater: DeflateEncoder::new(Vec::new(), Compression::new(DEFLATE_LEVEL)),
            unpacked: 0,
        }
    }

    pub fn blob(&mut self, hash: Hash, bytes: &[u8]) -> io::Result<()> {
        self.add(
            Part::Blob(hash),
            self.may_deflate(bytes.len() as u64),
            |entry| entry.write_all(bytes),
        )
    }

    /// Video is stored as it is, so that a decoder can seek in place.
    pub fn video(&mut self, surface: SurfaceId, mut video: impl Read) -> io::Result<()> {
        self.add(Part::Video(surface), false, |entry| {
            io::copy(&mut video, entry).map(drop)
        })
    }

    /// Writes the manifest, and each event's stored bytes behind their length as a big-endian u32.
    /// `log_bytes` is the size of all those together.
    pub fn finish<B: AsRef<[u8]>>(
        mut self,
        manifest: &Manifest,
        records: impl Iterator<Item = io::Result<B>>,
        log_bytes: u64,
    ) -> io::Result<()> {
        self.add(Part::Events, self.may_deflate(log_bytes), |entry| {
            let mut entry = BufWriter::with_capacity(BUFFER_BYTES, entry);
            for record in records {
                let record = record?;
                entry.write_all(&(record.as_ref().len() as u32).to_be_bytes())?;
                entry.write_all(record.as_ref())?;
            }
            entry.flush()
        })?;
        let manifest = serde_json::to_vec_pretty(manifest)?;
        self.add(
            Part::Manifest,
            self.may_deflate(manifest.len() as u64),
            |entry| entry.write_all(&manifest),
        )?;
        self.zip.finish().map_err(plain)?.flush()
    }

    /// Content that shrinks very well is stored as it is where a reader might take the bundle for a bomb.
    /// With half the allowance left for such content, it cannot pass the limit before it has raised it.
    fn may_deflate(&self, size: u64) -> bool {
        self.unpacked + size
            <= (ALWAYS_ALLOWED_BYTES / 2).max(self.zip.stream_offset() * MAX_EXPANSION)
    }

    fn add(
        &mut self,
        part: Part,
        deflates: bool,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let method = if deflates {
            CompressionMethod::DEFLATE
        } else {
            CompressionMethod::STORE
        };
        let name = part.to_string();
        let (packed, _) = self
            .zip
            .new_file(name.as_str())
            .compression_method(method)
            .start()
            .map_err(plain)?;
        let mut entry = Entry {
            packed,
            deflater: deflates.then_some(&mut self.deflater),
            crc: Crc::new(),
            size: 0,
        };
        fill(&mut entry)?;
        if let Some(deflater) = entry.deflater {
            entry.packed.write_all(&deflater.reset(Vec::new())?)?;
        }
        self.unpacked += entry.size;
        entry
            .packed
            .finish(DataDescriptorOutput::new(entry.crc.sum(), entry.size))
            .map(drop)
            .map_err(plain)
    }
}

struct Entry<'a, W> {
    packed: ZipEntryWriter<'a, W>,
    deflater: Option<&'a mut DeflateEncoder<Vec<u8>>>,
    crc: Crc,
    size: u64,
}

impl<W: Write> Write for Entry<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.deflater {
            Some(deflater) => {
                deflater.write_all(bytes)?;
                self.packed
                    .write_all(deflater.get_mut().drain(..).as_slice())?;
            }
            None => self.packed.write_all(bytes)?,
        }
        self.crc.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps the kind of an I/O error, by which a full disk gets its own hint.
fn plain(error: rawzip::Error) -> io::Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => error,
        other => io::Error::other(rawzip::Error::from(other)),
    }
}
