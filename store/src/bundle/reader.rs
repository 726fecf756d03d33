//! Reads a bundle in place, trusting nothing in it.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, FileReader, RangeReader, ZipArchive, ZipArchiveEntryWayfinder};
use serde::Deserialize;

use super::{
    ALWAYS_ALLOWED_BYTES, FORMAT_VERSION, LENGTH_PREFIX_BYTES, MAX_BLOB_BYTES, MAX_EVENT_BYTES,
    MAX_EXPANSION, Manifest, Part,
};
use crate::event::SurfaceId;
use crate::log::chain::{self, LoggedEvent};
use crate::support::{Error, FailureCode, Hash, Result, lock};
use crate::video::Clip;

const MAX_MANIFEST_BYTES: usize = 64 << 20;
const BUFFER_BYTES: usize = 1 << 16;

/// An open bundle file.
pub(crate) struct Archive {
    zip: ZipArchive<FileReader>,
    file: Arc<File>,
    entries: HashMap<Part, ZipEntry>,
    /// The first entry whose name is not valid in this format, or that occurs twice.
    unexpected_entry: Option<String>,
    /// The decoder is reused because its state is large and aligned: a new one for each blob would
    /// fragment the heap.
    inflater: Mutex<DeflateDecoder<Box<dyn BufRead + Send>>>,
}

struct ZipEntry {
    wayfinder: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    crc: u32,
}

impl Archive {
    pub fn open(file: File) -> Result<Self> {
        fn unreadable(cause: impl Display) -> Error {
            Error::damaged(format!("the file is cut short or not a bundle: {cause}"))
        }

        let size = file.metadata().map_err(unreadable)?.len();
        let mut buffer = vec![0; BUFFER_BYTES];
        let zip = ZipArchive::from_file(file.try_clone().map_err(unreadable)?, &mut buffer)
            .map_err(unreadable)?;
        let mut entries = HashMap::new();
        let mut unexpected_entry = None;
        let mut unpacked = 0u64;
        let mut directory = zip.entries(&mut buffer);
        while let Some(header) = directory.next_entry().map_err(unreadable)? {
            let path = header.file_path();
            let name = String::from_utf8_lossy(path.as_ref());
            let entry = ZipEntry {
                wayfinder: header.wayfinder(),
                method: header.compression_method(),
                crc: header.crc32(),
            };
            let is_expected = match Part::parse(&name) {
                Some(part) => entries.insert(part, entry).is_none(),
                // Other zip programs add an entry for each folder.
                None => name == "blobs/" || name == "video/",
            };
            if !is_expected && unexpected_entry.is_none() {
                unexpected_entry = Some(name.into_owned());
            }
            unpacked = unpacked.saturating_add(header.uncompressed_size_hint());
        }
        if unpacked > ALWAYS_ALLOWED_BYTES.max(size.saturating_mul(MAX_EXPANSION)) {
            return Err(Error::damaged(format!(
                "the bundle looks like a compression bomb: it would unpack to over {MAX_EXPANSION} times its size"
            )));
        }
        let inflater = Mutex::new(DeflateDecoder::new(Box::new(io::empty()) as _));
        Ok(Self {
            zip,
            file: Arc::new(file),
            entries,
            unexpected_entry,
            inflater,
        })
    }

    pub fn manifest(&self) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let bytes = self.read(Part::Manifest, MAX_MANIFEST_BYTES)?;
        let invalid = |error| damaged(Part::Manifest, error);
        let Versioned { format } = serde_json::from_slice(&bytes).map_err(invalid)?;
        if format > FORMAT_VERSION {
            let message = format!(
                "the bundle has format version {format}, newer than this retap's {FORMAT_VERSION}"
            );
            return Err(Error::input(FailureCode::BundleTooNew, message).hint("upgrade retap"));
        }
        // This check comes after the version check, because a newer format may have more entries.
        if let Some(name) = &self.unexpected_entry {
            return Err(Error::damaged(format!(
                "the bundle has an entry that no bundle holds: {name:?}"
            )));
        }
        serde_json::from_slice(&bytes).map_err(invalid)
    }

    /// The size of the event log, unpacked.
    pub fn log_bytes(&self) -> Result<u64> {
        Ok(self.entry(Part::Events)?.wayfinder.uncompressed_size_hint())
    }

    /// Iterates over the stored bytes of each event.
    pub fn records(&self) -> Result<Records> {
        let remaining_bytes = self.log_bytes()?;
        let compressed = self.compressed(Part::Events)?;
        let stream: Box<dyn Read> = if self.is_deflated(Part::Events)? {
            let decoder = DeflateDecoder::new(compressed);
            Box::new(BufReader::with_capacity(BUFFER_BYTES, decoder))
        } else {
            Box::new(compressed)
        };
        Ok(Records {
            stream,
            remaining_bytes,
            seq: 0,
        })
    }

    pub fn events(&self, depth: chain::Depth) -> Result<Vec<LoggedEvent>> {
        chain::decode_chain(self.records()?, depth)
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        self.read(Part::Blob(hash), MAX_BLOB_BYTES)
    }

    /// The blobs and videos, in no order.
    pub fn attachments(&self) -> impl Iterator<Item = Part> {
        self.entries
            .keys()
            .copied()
            .filter(|part| matches!(part, Part::Blob(_) | Part::Video(_)))
    }

    pub fn video(&self, surface: SurfaceId) -> Result<Option<Clip>> {
        let part = Part::Video(surface);
        if !self.entries.contains_key(&part) {
            return Ok(None);
        }
        if self.is_deflated(part)? {
            let what = part.description();
            return Err(Error::damaged(format!(
                "{what} is compressed, so it cannot be played in place"
            )));
        }
        let (offset, end) = self.range(part)?;
        Ok(Some(Clip {
            file: Arc::clone(&self.file),
            offset,
            length: end - offset,
        }))
    }

    fn read(&self, part: Part, limit: usize) -> Result<Vec<u8>> {
        let entry = self.entry(part)?;
        let claimed = entry.wayfinder.uncompressed_size_hint();
        if claimed > limit as u64 {
            return Err(Error::damaged(format!(
                "{} is larger than the limit of {limit} bytes",
                part.description()
            )));
        }
        let compressed = self.compressed(part)?;
        let mut bytes = Vec::with_capacity(claimed as usize);
        let read = if self.is_deflated(part)? {
            let mut inflater = lock(&self.inflater);
            inflater.reset(Box::new(compressed));
            inflater.by_ref().take(claimed + 1).read_to_end(&mut bytes)
        } else {
            compressed.take(claimed + 1).read_to_end(&mut bytes)
        };
        let length = read.map_err(|error| damaged(part, error))?;
        if length as u64 != claimed {
            return Err(damaged(part, "it is not the size that it claims"));
        }
        let mut crc = Crc::new();
        crc.update(&bytes);
        if crc.sum() == entry.crc {
            Ok(bytes)
        } else {
            Err(damaged(part, "its checksum is wrong"))
        }
    }

    fn entry(&self, part: Part) -> Result<&ZipEntry> {
        self.entries
            .get(&part)
            .ok_or_else(|| Error::damaged(format!("{} is missing", part.description())))
    }

    fn is_deflated(&self, part: Part) -> Result<bool> {
        match self.entry(part)?.method {
            CompressionMethod::DEFLATE => Ok(true),
            CompressionMethod::STORE => Ok(false),
            other => Err(damaged(
                part,
                format!("it is compressed by {other}, not by deflate"),
            )),
        }
    }

    /// Where the part's bytes begin and end in the file.
    fn range(&self, part: Part) -> Result<(u64, u64)> {
        let entry = self
            .zip
            .get_entry(self.entry(part)?.wayfinder)
            .map_err(|error| damaged(part, error))?;
        let (start, end) = entry.compressed_data_range();
        if end > self.zip.directory_offset() {
            return Err(damaged(part, "it reaches past the last entry"));
        }
        Ok((start, end))
    }

    /// Reads the part's bytes as they are stored in the zip.
    fn compressed(&self, part: Part) -> Result<impl BufRead + Send + use<>> {
        let (start, end) = self.range(part)?;
        let file = self
            .file
            .try_clone()
            .map_err(|error| damaged(part, error))?;
        let reader = RangeReader::new(FileReader::from(file), start..end);
        Ok(BufReader::with_capacity(BUFFER_BYTES, reader))
    }
}

/// Splits the event log into the stored bytes of each event.
pub(crate) struct Records {
    stream: Box<dyn Read>,
    remaining_bytes: u64,
    seq: u64,
}

impl Records {
    fn read_record(&mut self) -> io::Result<Vec<u8>> {
        let mut prefix = [0; LENGTH_PREFIX_BYTES as usize];
        self.stream.read_exact(&mut prefix)?;
        let length = u32::from_be_bytes(prefix);
        let stored_bytes = LENGTH_PREFIX_BYTES + u64::from(length);
        if length as usize > MAX_EVENT_BYTES || stored_bytes > self.remaining_bytes {
            return Err(io::Error::other(format!(
                "it claims an impossible {length} bytes"
            )));
        }
        self.remaining_bytes -= stored_bytes;
        let mut record = vec![0; length as usize];
        self.stream.read_exact(&mut record)?;
        Ok(record)
    }
}

impl Iterator for Records {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.remaining_bytes == 0 {
            return None;
        }
        let seq = self.seq;
        self.seq += 1;
        let record = self.read_record();
        Some(record.map_err(|error| Error::damaged(format!("event {seq} is damaged: {error}"))))
    }
}

fn damaged(part: Part, cause: impl Display) -> Error {
    Error::damaged(format!("{} is damaged: {cause}", part.description()))
}
