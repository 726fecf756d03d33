"""Tests of the checks that keep a wrong package from being built. The end-to-end topic `packages::` runs them."""

import hashlib
import os
import tempfile
import unittest
from pathlib import Path
from unittest.mock import patch

from notices import SOURCE_ARCHIVE, helper_notice
from portability import unmet_on_linux, unmet_on_macos
from support import VERSION, Failure
from upstream import Source

ELF_HEADERS = """
Dynamic Section:
  NEEDED               libc.so.6
  NEEDED               ld-linux-aarch64.so.1
Version References:
  required from libc.so.6:
    0x0d696919 0x00 02 GLIBC_2.9
    0x06969188 0x00 03 GLIBC_2.28
"""
LOAD_COMMANDS = """
      cmd LC_BUILD_VERSION
    minos 11.0
      sdk 15.2
      cmd LC_LOAD_DYLIB
     name /usr/lib/libSystem.B.dylib (offset 24)
"""


class Portability(unittest.TestCase):
    def test_the_oldest_systems_pass(self) -> None:
        self.assertEqual(unmet_on_linux(ELF_HEADERS), [])
        self.assertEqual(unmet_on_macos(LOAD_COMMANDS), [])

    def test_a_newer_glibc_and_other_libraries_are_named(self) -> None:
        more = "NEEDED libcrypto.so.3\n0x1 0x00 04 GLIBC_2.29\n0x2 0x00 05 GLIBC_ABI_DT_RELR\n"
        self.assertEqual(unmet_on_linux(ELF_HEADERS + more), ["libcrypto.so.3", "glibc 2.29", "glibc ABI_DT_RELR"])

    def test_a_newer_macos_and_homebrews_libraries_are_named(self) -> None:
        more = "minos 14.0\nname /opt/homebrew/lib/libx264.dylib (offset 24)\n"
        self.assertEqual(unmet_on_macos(LOAD_COMMANDS + more), ["/opt/homebrew/lib/libx264.dylib", "macOS 14.0"])


class Sources(unittest.TestCase):
    def setUp(self) -> None:
        self.mirror = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cache = self.mirror / "cache"
        self.source = Source("codec-1", "file:///absent/codec+1.tar", hashlib.sha256(b"pinned").hexdigest())
        self.enterContext(patch.dict(os.environ, RETAP_SOURCES=str(self.mirror)))

    def test_a_file_with_another_checksum_is_refused_and_not_kept(self) -> None:
        (self.mirror / "codec+1.tar").write_bytes(b"changed")
        with self.assertRaisesRegex(Failure, "wrong checksum"):
            self.source.fetch(self.cache)
        self.assertFalse(self.cache.exists())

    def test_a_damaged_copy_is_fetched_again_and_a_good_one_is_not(self) -> None:
        (self.mirror / "codec+1.tar").write_bytes(b"pinned")
        self.source.fetch(self.cache).write_bytes(b"pin")
        self.source.fetch(self.cache)
        (self.mirror / "codec+1.tar").unlink()
        self.assertEqual(self.source.fetch(self.cache).read_bytes(), b"pinned")

    def test_a_missing_file_says_how_to_supply_it(self) -> None:
        with self.assertRaisesRegex(Failure, f"set RETAP_SOURCES .* {self.source.sha256}"):
            self.source.fetch(self.cache)


class Notice(unittest.TestCase):
    def test_a_release_gives_the_address_of_its_source_on_one_line(self) -> None:
        with patch.dict(os.environ, GITHUB_SERVER_URL="https://github.test", GITHUB_REPOSITORY="a/retap"):
            self.assertIn(f"https://github.test/a/retap/releases/download/v{VERSION}/{SOURCE_ARCHIVE}", helper_notice())
