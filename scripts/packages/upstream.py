"""The pinned sources of FFmpeg and x264, and how they are fetched."""

import hashlib
import http.client
import os
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from support import Failure, output_of, say

TIMEOUT_SECONDS = 60
MAX_BYTES = 64 << 20


@dataclass(frozen=True)
class Source:
    top_folder: str
    url: str
    sha256: str

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def fetch(self, cache: Path) -> Path:
        """Returns the checked tarball. `RETAP_SOURCES` is a folder or a URL to take it from instead."""
        path = cache / self.file_name
        if path.is_file() and self.matches(path.read_bytes()):
            return path
        url = self.url
        if mirror := os.environ.get("RETAP_SOURCES"):
            base = mirror.rstrip("/") if "://" in mirror else Path(mirror).resolve().as_uri()
            url = f"{base}/{self.file_name}"
        say(f"fetching {self.file_name}")
        advice = f"set RETAP_SOURCES to a folder or URL that has {self.file_name} with the SHA-256 {self.sha256}"
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                content = response.read(MAX_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Failure(f"cannot fetch {self.file_name}: {error}; {advice}") from error
        if not self.matches(content):
            raise Failure(f"{self.file_name} has the wrong checksum; {advice}")
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def unpack(self, cache: Path, folder: Path) -> Path:
        output_of("tar", "-xf", self.fetch(cache), "-C", folder)
        return folder / self.top_folder

    def read(self, cache: Path, *names: str) -> list[str]:
        """Returns the texts of files at the top of the tarball."""
        with tempfile.TemporaryDirectory() as folder:
            members = [f"{self.top_folder}/{name}" for name in names]
            output_of("tar", "-xf", self.fetch(cache), "-C", folder, *members)
            return [Path(folder, member).read_text() for member in members]


FFMPEG = Source(
    "ffmpeg-7.1.5",
    "https://ffmpeg.org/releases/ffmpeg-7.1.5.tar.xz",
    "de668509caf9e35e3cd162473441fdb29538c6d96ed080292b3cf9e6fc5d558f",
)
# x264 makes no releases. This is the snapshot that Debian 13 builds, without Debian's patches.
X264 = Source(
    "x264-0.164.3108+git31e19f9",
    "https://deb.debian.org/debian/pool/main/x/x264/x264_0.164.3108+git31e19f9.orig.tar.gz",
    "41606cb8e788a7f8c4514290646d4ba5c7bc68d9e1ccd1a73f446a90546913eb",
)
SOURCES = (FFMPEG, X264)
