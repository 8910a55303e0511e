"""The name of this build: the version, and a digest of the source, as in "0.3.0+5f1c09e2ab47".

The version alone is the same for all commits between two releases. A wheel and a checkout of one commit have the
same build. Importing this module reads the source, so only what needs the name imports it.
"""

import hashlib
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

import dcomp

_SOURCE = (".py", ".js", ".css", ".jinja", ".txt")


def source_digest(package: Traversable) -> str:
    digest = hashlib.sha256()
    for path, content in sorted(_sources(package, "")):
        digest.update(f"{path}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()[:12]


def _sources(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    """Editors leave hidden files beside the source, and on Windows git changes the ends of lines."""
    for entry in folder.iterdir():
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if entry.name.endswith(_SOURCE):
            yield prefix + entry.name, entry.read_bytes().replace(b"\r\n", b"\n")
        elif entry.is_dir():
            yield from _sources(entry, f"{prefix}{entry.name}/")


BUILD = f"{dcomp.__version__}+{source_digest(files(dcomp))}"
