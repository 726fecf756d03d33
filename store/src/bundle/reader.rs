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
    ALWAYS_ALLOWED_BYTES, FORMAT_VERSION, MAX_BLOB_BYTES, MAX_EVENT_BYTES, MAX_EXPANSION, Manifest,
    Part,
};
use crate::event::SurfaceId;
use crate::log::chain::{self, Logged};
use crate::support::{Error, FailureCode, Hash, Result, lock};
use crate::video::Clip;

const MAX_MANIFEST_BYTES: usize = 64 << 20;
const BUFFER_BYTES: usize = 1 << 16;

pub(crate) struct Archive {
    zip: ZipArchive<FileReader>,
    file: Arc<File>,
    places: HashMap<Part, Place>,
    /// The first entry that no bundle of this format holds, or that is there twice.
    stranger: Option<String>,
    /// Its state is large and aligned, so a new one for each blob would fragment the heap.
    inflater: Mutex<DeflateDecoder<Box<dyn BufRead + Send>>>,
}

struct Place {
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
        let (mut places, mut stranger, mut unpacked) = (HashMap::new(), None, 0u64);
        let mut entries = zip.entries(&mut buffer);
        while let Some(entry) = entries.next_entry().map_err(unreadable)? {
            let path = entry.file_path();
            let name = String::from_utf8_lossy(path.as_ref());
            let place = Place {
                wayfinder: entry.wayfinder(),
                method: entry.compression_method(),
                crc: entry.crc32(),
            };
            let is_placed =
                Part::named(&name).is_some_and(|part| places.insert(part, place).is_none());
            if !is_placed && !["blobs/", "video/"].contains(&&*name) {
                stranger.get_or_insert_with(|| name.into_owned());
            }
            unpacked = unpacked.saturating_add(entry.uncompressed_size_hint());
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
            places,
            stranger,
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
        // Only now, since a newer format may hold more.
        if let Some(name) = &self.stranger {
            return Err(Error::damaged(format!(
                "the bundle has an entry that no bundle holds: {name:?}"
            )));
        }
        serde_json::from_slice(&bytes).map_err(invalid)
    }

    /// The size of the event log, unpacked.
    pub fn log_bytes(&self) -> Result<u64> {
        Ok(self.place(Part::Events)?.wayfinder.uncompressed_size_hint())
    }

    /// The stored bytes of each event.
    pub fn records(&self) -> Result<impl Iterator<Item = Result<Vec<u8>>> + use<>> {
        let (mut left, packed) = (self.log_bytes()?, self.packed(Part::Events)?);
        let mut stream: Box<dyn Read> = match self.is_deflated(Part::Events)? {
            true => Box::new(BufReader::with_capacity(
                BUFFER_BYTES,
                DeflateDecoder::new(packed),
            )),
            false => Box::new(packed),
        };
        Ok((0u64..).map_while(move |seq| {
            let cut = |cause: String| Error::damaged(format!("event {seq} is damaged: {cause}"));
            (left > 0).then(|| {
                let mut length = [0; 4];
                stream
                    .read_exact(&mut length)
                    .map_err(|error| cut(error.to_string()))?;
                let length = u32::from_be_bytes(length);
                if length as usize > MAX_EVENT_BYTES || u64::from(length) + 4 > left {
                    return Err(cut(format!("it claims an impossible {length} bytes")));
                }
                left -= u64::from(length) + 4;
                let mut record = vec![0; length as usize];
                stream
                    .read_exact(&mut record)
                    .map_err(|error| cut(error.to_string()))?;
                Ok(record)
            })
        }))
    }

    pub fn events(&self, depth: chain::Depth) -> Result<Vec<Logged>> {
        chain::follow(self.records()?, depth)
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        self.read(Part::Blob(hash), MAX_BLOB_BYTES)
    }

    /// The blobs and videos, in no order.
    pub fn attachments(&self) -> impl Iterator<Item = Part> {
        self.places
            .keys()
            .copied()
            .filter(|part| matches!(part, Part::Blob(_) | Part::Video(_)))
    }

    pub fn video(&self, surface: SurfaceId) -> Result<Option<Clip>> {
        let part = Part::Video(surface);
        if !self.places.contains_key(&part) {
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
        let place = self.place(part)?;
        let claimed = place.wayfinder.uncompressed_size_hint();
        if claimed > limit as u64 {
            return Err(Error::damaged(format!(
                "{} is larger than the limit of {limit} bytes",
                part.description()
            )));
        }
        let (packed, mut bytes) = (self.packed(part)?, Vec::with_capacity(claimed as usize));
        let read = if self.is_deflated(part)? {
            let mut inflater = lock(&self.inflater);
            inflater.reset(Box::new(packed));
            inflater.by_ref().take(claimed + 1).read_to_end(&mut bytes)
        } else {
            packed.take(claimed + 1).read_to_end(&mut bytes)
        };
        if read.map_err(|error| damaged(part, error))? as u64 != claimed {
            return Err(damaged(part, "it is not the size that it claims"));
        }
        let mut crc = Crc::new();
        crc.update(&bytes);
        if crc.sum() == place.crc {
            Ok(bytes)
        } else {
            Err(damaged(part, "its checksum is wrong"))
        }
    }

    fn place(&self, part: Part) -> Result<&Place> {
        self.places
            .get(&part)
            .ok_or_else(|| Error::damaged(format!("{} is missing", part.description())))
    }

    fn is_deflated(&self, part: Part) -> Result<bool> {
        match self.place(part)?.method {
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
            .get_entry(self.place(part)?.wayfinder)
            .map_err(|error| damaged(part, error))?;
        let range = Some(entry.compressed_data_range())
            .filter(|&(_, end)| end <= self.zip.directory_offset());
        range.ok_or_else(|| damaged(part, "it reaches past the last entry"))
    }

    fn packed(&self, part: Part) -> Result<impl BufRead + Send + use<>> {
        let (start, end) = self.range(part)?;
        let file = FileReader::from(
            self.file
                .try_clone()
                .map_err(|error| damaged(part, error))?,
        );
        Ok(BufReader::with_capacity(
            BUFFER_BYTES,
            RangeReader::new(file, start..end),
        ))
    }
}

fn damaged(part: Part, cause: impl Display) -> Error {
    Error::damaged(format!("{} is damaged: {cause}", part.description()))
}
