//! A recorded video, where it lies inside a bundle.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

pub struct Clip {
    pub(crate) file: File,
    pub(crate) offset: u64,
    pub(crate) length: u64,
}

impl Clip {
    /// The bytes of the MP4.
    pub fn reader(&self) -> impl Read + '_ {
        PositionedReader { file: &self.file, position: self.offset }.take(self.length)
    }
}

/// Leaves the file's own position alone, since the bundle's reader shares it.
struct PositionedReader<'a> {
    file: &'a File,
    position: u64,
}

impl Read for PositionedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
