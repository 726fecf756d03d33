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
    /// The encoder is reused because its state is large and aligned: a new one for each blob would
    /// fragment the heap.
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
        let method = self.method_for(bytes.len() as u64);
        self.add(Part::Blob(hash), method, |entry| entry.write_all(bytes))
    }

    /// Adds a video without compressing it, so that a decoder can seek in place.
    pub fn video(&mut self, surface: SurfaceId, mut video: impl Read) -> io::Result<()> {
        self.add(Part::Video(surface), CompressionMethod::STORE, |entry| {
            io::copy(&mut video, entry)?;
            Ok(())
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
        self.add(Part::Events, self.method_for(log_bytes), |entry| {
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
            self.method_for(manifest.len() as u64),
            |entry| entry.write_all(&manifest),
        )?;
        self.zip.finish().map_err(into_io_error)?.flush()
    }

    /// Chooses whether to compress an entry of this size.
    ///
    /// Content that compresses very well could make a reader refuse the bundle as a compression
    /// bomb. So once the bundle nears that limit, entries are stored uncompressed, which raises the
    /// limit. Half of the fixed allowance is held back so that the limit is never passed first.
    fn method_for(&self, size: u64) -> CompressionMethod {
        let allowed = (ALWAYS_ALLOWED_BYTES / 2).max(self.zip.stream_offset() * MAX_EXPANSION);
        if self.unpacked + size <= allowed {
            CompressionMethod::DEFLATE
        } else {
            CompressionMethod::STORE
        }
    }

    fn add(
        &mut self,
        part: Part,
        method: CompressionMethod,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let deflater = if method == CompressionMethod::DEFLATE {
            Some(&mut self.deflater)
        } else {
            None
        };
        let name = part.to_string();
        let (output, _) = self
            .zip
            .new_file(name.as_str())
            .compression_method(method)
            .start()
            .map_err(into_io_error)?;
        let mut entry = EntryWriter {
            output,
            deflater,
            crc: Crc::new(),
            size: 0,
        };
        fill(&mut entry)?;
        if let Some(deflater) = entry.deflater {
            entry.output.write_all(&deflater.reset(Vec::new())?)?;
        }
        self.unpacked += entry.size;
        let descriptor = DataDescriptorOutput::new(entry.crc.sum(), entry.size);
        entry.output.finish(descriptor).map_err(into_io_error)?;
        Ok(())
    }
}

/// Writes one entry, and tracks its checksum and its uncompressed size.
struct EntryWriter<'a, W> {
    output: ZipEntryWriter<'a, W>,
    deflater: Option<&'a mut DeflateEncoder<Vec<u8>>>,
    crc: Crc,
    size: u64,
}

impl<W: Write> Write for EntryWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.deflater {
            Some(deflater) => {
                deflater.write_all(bytes)?;
                self.output
                    .write_all(deflater.get_mut().drain(..).as_slice())?;
            }
            None => self.output.write_all(bytes)?,
        }
        self.crc.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Converts the error and keeps its I/O kind, so that a full disk gets its own hint.
fn into_io_error(error: rawzip::Error) -> io::Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => error,
        other => io::Error::other(rawzip::Error::from(other)),
    }
}
