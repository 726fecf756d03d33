"""Prints the licences of the crates that are linked into retap. Arguments choose its features, as for cargo."""

import json
import subprocess
import sys
from pathlib import Path

NOTICE_NAMES = ("license", "licence", "copying", "copyright", "notice", "unlicense")


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def notices_in(crate: Path) -> list[str]:
    paths = sorted(path for path in crate.iterdir() if path.is_file() and path.name.lower().startswith(NOTICE_NAMES))
    return [path.read_text(errors="replace").strip() for path in paths]


def main() -> None:
    tree = output_of("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", *sys.argv[1:])
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = output_of("rustc", "--print=host-tuple").strip()
    metadata = json.loads(output_of("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host))
    crates_by_notice: dict[str, list[str]] = {}
    print("retap holds these crates. Their notices follow the list.\n")
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            print(f"{crate['name']} {crate['version']}: {crate['license']} {crate['repository'] or ''}".strip())
            for notice in notices_in(Path(crate["manifest_path"]).parent):
                crates_by_notice.setdefault(notice, []).append(crate["name"])
    for notice, crates in crates_by_notice.items():
        print(f"\n{'=' * 80}\n{', '.join(crates)}\n\n{notice}")


if __name__ == "__main__":
    main()
