//! Writes a bundle.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{EVENTS, MANIFEST, Manifest, blob_name, video_name};
use crate::{Hash, SurfaceId};

/// Level 2 comes within a tenth of the default level's size in a third of its time.
const DEFLATE_LEVEL: i64 = 2;

pub(crate) struct BundleWriter<'a>(ZipWriter<BufWriter<&'a File>>);

impl<'a> BundleWriter<'a> {
    /// Writes the manifest, then each event's stored bytes behind their length as a big-endian u32.
    pub fn new<B: AsRef<[u8]>>(
        file: &'a File,
        manifest: &Manifest,
        records: impl Iterator<Item = io::Result<B>>,
    ) -> io::Result<Self> {
        let mut zip = ZipWriter::new(BufWriter::new(file));
        zip.start_file(MANIFEST, deflated())?;
        zip.write_all(&serde_json::to_vec_pretty(manifest)?)?;
        zip.start_file(EVENTS, deflated())?;
        let mut events = BufWriter::with_capacity(1 << 16, &mut zip);
        for record in records {
            let record = record?;
            events.write_all(&(record.as_ref().len() as u32).to_be_bytes())?;
            events.write_all(record.as_ref())?;
        }
        events.into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok(Self(zip))
    }

    pub fn blob(&mut self, hash: Hash, bytes: &[u8]) -> io::Result<()> {
        self.0.start_file(blob_name(hash), deflated())?;
        self.0.write_all(bytes)
    }

    /// Video is stored as it is, so that a decoder can seek in place.
    pub fn video(&mut self, surface: SurfaceId, mut video: impl Read) -> io::Result<()> {
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file(video_name(surface), stored)?;
        io::copy(&mut video, &mut self.0).map(drop)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.finish()?.flush()
    }
}

fn deflated() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(CompressionMethod::Deflated).compression_level(Some(DEFLATE_LEVEL))
}
