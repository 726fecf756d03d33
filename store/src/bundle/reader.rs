//! Reads a bundle in place, trusting nothing in it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::{Mutex, MutexGuard};

use serde::Deserialize;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::{EVENTS, FORMAT_VERSION, MANIFEST, Manifest, blob_name, video_name};
use crate::{Error, Hash, Logged, Result, SurfaceId, chain, lock};

const MAX_MANIFEST_BYTES: u64 = 64 << 20;
const MAX_EVENT_BYTES: u32 = 16 << 20;
const MAX_BLOB_BYTES: u64 = 128 << 20;
/// A bundle may unpack to this much, or to `MAX_EXPANSION` times its own size if that is more.
const ALWAYS_ALLOWED_BYTES: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 100;

pub(crate) struct Archive {
    zip: Mutex<ZipArchive<BufReader<File>>>,
    file: File,
    allowance: u64,
}

impl Archive {
    pub fn open(file: File) -> Result<Self> {
        let unreadable = |error: ZipError| Error::damaged(format!("the file is cut short or not a bundle: {error}"));
        let size = file.metadata().map_err(|error| unreadable(error.into()))?.len();
        let reader = file.try_clone().map_err(|error| unreadable(error.into()))?;
        let zip = ZipArchive::new(BufReader::new(reader)).map_err(unreadable)?;
        let allowance = ALWAYS_ALLOWED_BYTES.max(size.saturating_mul(MAX_EXPANSION));
        if zip.decompressed_size().is_some_and(|unpacked| unpacked > u128::from(allowance)) {
            return Err(Error::damaged(format!(
                "the bundle looks like a compression bomb: it would unpack to over {MAX_EXPANSION} times its size"
            )));
        }
        Ok(Self { zip: Mutex::new(zip), file, allowance })
    }

    pub fn manifest(&self) -> Result<Manifest> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let bytes = self.read(MANIFEST, "the manifest", MAX_MANIFEST_BYTES)?;
        let invalid = |error| Error::damaged(format!("the manifest is damaged: {error}"));
        let Versioned { format } = serde_json::from_slice(&bytes).map_err(invalid)?;
        if format > FORMAT_VERSION {
            let message = format!("the bundle has format version {format}, newer than this retap's {FORMAT_VERSION}");
            return Err(Error::input("BUNDLE_TOO_NEW", message).hint("upgrade retap"));
        }
        // Only now, since a newer format may hold more.
        if let Some(name) = self.zip().file_names().find(|name| !is_bundle_entry(name)) {
            return Err(Error::damaged(format!("the bundle has an entry that no bundle holds: {name:?}")));
        }
        serde_json::from_slice(&bytes).map_err(invalid)
    }

    /// Hands the stored bytes of each event to `consume`.
    pub fn records<T>(
        &self,
        consume: impl FnOnce(&mut dyn Iterator<Item = Result<Vec<u8>>>) -> Result<T>,
    ) -> Result<T> {
        let mut zip = self.zip();
        let entry = zip.by_name(EVENTS).map_err(|error| entry_error("the event log", error))?;
        let mut left = entry.size().min(self.allowance);
        let mut stream = BufReader::with_capacity(1 << 16, entry);
        let mut seq = 0;
        consume(&mut std::iter::from_fn(|| {
            let cut = |cause: String| Error::damaged(format!("event {seq} is damaged: {cause}"));
            let record = (left > 0).then(|| {
                let mut length = [0; 4];
                stream.read_exact(&mut length).map_err(|error| cut(error.to_string()))?;
                let length = u32::from_be_bytes(length);
                if length > MAX_EVENT_BYTES || u64::from(length) + 4 > left {
                    return Err(cut(format!("it claims an impossible {length} bytes")));
                }
                left -= u64::from(length) + 4;
                let mut record = vec![0; length as usize];
                stream.read_exact(&mut record).map_err(|error| cut(error.to_string()))?;
                Ok(record)
            });
            seq += 1;
            record
        }))
    }

    pub fn events(&self, depth: chain::Depth) -> Result<Vec<Logged>> {
        self.records(|records| chain::follow(records, depth))
    }

    pub fn blob(&self, hash: Hash) -> Result<Vec<u8>> {
        self.read(&blob_name(hash), &format!("blob {hash}"), MAX_BLOB_BYTES)
    }

    /// The names of all entries but the manifest and the events, sorted.
    pub fn attachments(&self) -> Vec<String> {
        let zip = self.zip();
        let mut names: Vec<_> =
            zip.file_names().filter(|name| ![MANIFEST, EVENTS].contains(name)).map(str::to_owned).collect();
        names.sort();
        names
    }

    /// The file that holds a surface's video, and its offset and length there.
    pub fn video(&self, surface: SurfaceId) -> Result<Option<(File, u64, u64)>> {
        let what = format!("the video of surface {surface}");
        let mut zip = self.zip();
        match zip.by_name(&video_name(surface)) {
            Ok(entry) if entry.compression() == CompressionMethod::Stored => {
                let file = self.file.try_clone().map_err(|error| entry_error(&what, error.into()))?;
                Ok(Some((file, entry.data_start(), entry.compressed_size())))
            }
            Ok(_) => Err(Error::damaged(format!("{what} is compressed, so it cannot be played in place"))),
            Err(ZipError::FileNotFound) => Ok(None),
            Err(error) => Err(entry_error(&what, error)),
        }
    }

    fn read(&self, name: &str, what: &str, limit: u64) -> Result<Vec<u8>> {
        let mut zip = self.zip();
        let entry = zip.by_name(name).map_err(|error| entry_error(what, error))?;
        let claimed = entry.size();
        if claimed > limit {
            return Err(Error::damaged(format!("{what} is larger than the limit of {limit} bytes")));
        }
        let mut bytes = Vec::with_capacity(claimed as usize);
        entry.take(claimed + 1).read_to_end(&mut bytes).map_err(|error| entry_error(what, error.into()))?;
        if bytes.len() as u64 != claimed {
            return Err(Error::damaged(format!("{what} is damaged: it is not the size that it claims")));
        }
        Ok(bytes)
    }

    fn zip(&self) -> MutexGuard<'_, ZipArchive<BufReader<File>>> {
        lock(&self.zip)
    }
}

fn is_bundle_entry(name: &str) -> bool {
    let is_blob = name.strip_prefix("blobs/").is_some_and(|hex| hex.parse::<Hash>().is_ok());
    let surface = name.strip_prefix("video/").and_then(|name| name.strip_suffix(".mp4"));
    is_blob
        || surface.is_some_and(|number| number.parse::<SurfaceId>().is_ok())
        || [MANIFEST, EVENTS, "blobs/", "video/"].contains(&name)
}

fn entry_error(what: &str, error: ZipError) -> Error {
    match error {
        ZipError::FileNotFound => Error::damaged(format!("{what} is missing")),
        error => Error::damaged(format!("{what} is damaged: {error}")),
    }
}
