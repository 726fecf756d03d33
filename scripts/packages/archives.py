"""The archive of the binaries with the manual, and the archive of the source that the GPL asks for."""

from pathlib import Path

from notices import SOURCE_ARCHIVE
from platforms import Platform
from support import ROOT, VERSION, output_of, write_files, write_tar
from upstream import SOURCES

COMPLETIONS = {"bash": "retap.bash", "zsh": "_retap", "fish": "retap.fish"}
MANUAL = ("README.md", "action.yml", "docs", "recordings")
WORKSPACE = ("Cargo.toml", "Cargo.lock", "LICENSE", "store", "engine", "replay", "cli", "tests", "scripts")
VENDORED_CRATES = """[source.crates-io]
replace-with = "vendored"

[source.vendored]
directory = "vendor"
"""


def write_binaries(platform: Platform, contents: dict[str, Path], stage: Path) -> Path:
    flavour = "" if "bin/retap-video" in contents else "-no-video"
    name = f"retap-{VERSION}-{platform.machine}-{platform.system}{flavour}"
    completions = {file: output_of(contents["bin/retap"], "completions", shell) for shell, file in COMPLETIONS.items()}
    write_files(stage / "completions", completions)
    members = {
        **contents,
        **{path: ROOT / path for path in MANUAL},
        "completions": stage / "completions",
        "demo": ROOT / "tests/demo",
    }
    return write_tar(stage / f"{name}.tar.gz", name, members)


def write_source(sources: Path, stage: Path) -> Path:
    """In its folder, `RETAP_SOURCES=upstream scripts/package` builds the packages again."""
    output_of("cargo", "vendor", "--locked", "--respect-source-config", stage / "vendor")
    write_files(stage, {"config.toml": VENDORED_CRATES})
    members = {
        **{path: ROOT / path for path in (*WORKSPACE, *MANUAL)},
        **{f"upstream/{source.file_name}": source.fetch(sources) for source in SOURCES},
        "vendor": stage / "vendor",
        ".cargo/config.toml": stage / "config.toml",
    }
    return write_tar(stage / SOURCE_ARCHIVE, SOURCE_ARCHIVE.removesuffix(".tar.gz"), members)
