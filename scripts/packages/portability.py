"""Finds what a binary needs that the oldest supported system lacks."""

import re
from pathlib import Path

from platforms import OLDEST_GLIBC, OLDEST_MACOS, Platform
from support import Failure, output_of

GLIBC_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|librt|libutil|ld-linux[\w-]*)\.so\.\d+")
MACOS_FOLDERS = ("/usr/lib/", "/System/Library/")


def is_at_most(version: str, limit: str) -> bool:
    """A version that is not a number, such as glibc's `ABI_DT_RELR`, counts as too new."""
    if not re.fullmatch(r"\d+(\.\d+)*", version):
        return False
    return [int(part) for part in version.split(".")] <= [int(part) for part in limit.split(".")]


def unmet_on_linux(headers: str) -> list[str]:
    """Reads the output of `objdump -p`."""
    libraries = re.findall(r"^\s*NEEDED\s+(\S+)", headers, re.MULTILINE)
    versions = sorted(set(re.findall(r"\bGLIBC_(\S+)", headers)))
    unmet = [library for library in libraries if not GLIBC_LIBRARY.fullmatch(library)]
    return unmet + [f"glibc {version}" for version in versions if not is_at_most(version, OLDEST_GLIBC)]


def unmet_on_macos(load_commands: str) -> list[str]:
    """Reads the output of `otool -l`."""
    libraries = re.findall(r"^\s*name (.+) \(offset \d+\)", load_commands, re.MULTILINE)
    versions = re.findall(r"^\s*minos (\S+)", load_commands, re.MULTILINE)
    unmet = [library for library in libraries if not library.startswith(MACOS_FOLDERS)]
    return unmet + [f"macOS {version}" for version in versions if not is_at_most(version, OLDEST_MACOS)]


def check(binary: Path, platform: Platform) -> None:
    if platform.is_linux:
        unmet = unmet_on_linux(output_of("objdump", "-p", binary))
        oldest = f"glibc {OLDEST_GLIBC}"
    else:
        unmet = unmet_on_macos(output_of("otool", "-l", binary))
        oldest = f"macOS {OLDEST_MACOS}"
    if unmet:
        raise Failure(f"{binary.name} would not run with {oldest} alone, as it needs {', '.join(unmet)}")
