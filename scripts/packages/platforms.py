"""The systems that retap is packaged for, and what each tool calls them."""

import platform
from dataclasses import dataclass

from support import Failure

OLDEST_GLIBC = "2.28"
OLDEST_MACOS = "11.0"


@dataclass(frozen=True)
class Platform:
    system: str
    """`linux` or `darwin`, as in Node's `process.platform`."""
    machine: str
    """As `uname -m` prints it."""
    node_cpu: str
    rust_target: str

    @property
    def is_linux(self) -> bool:
        return self.system == "linux"

    @property
    def npm_package(self) -> str:
        return f"@retap/{self.system}-{self.node_cpu}"


PLATFORMS = (
    Platform("linux", "x86_64", "x64", "x86_64-unknown-linux-gnu"),
    Platform("linux", "aarch64", "arm64", "aarch64-unknown-linux-gnu"),
    Platform("darwin", "x86_64", "x64", "x86_64-apple-darwin"),
    Platform("darwin", "arm64", "arm64", "aarch64-apple-darwin"),
)


def this_platform() -> Platform:
    system = platform.system().lower()
    machine = platform.machine()
    for known in PLATFORMS:
        if known.system == system and known.machine == machine:
            return known
    raise Failure(f"there are no packages for {system} on {machine}; use `cargo install --locked --path cli`")
