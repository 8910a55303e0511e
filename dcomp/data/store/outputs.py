"""A store's notes of where its jobs publish, so that an erasure can find their results."""

import contextlib
import hashlib
import json
import os
from typing import NamedTuple

from dcomp.base.storage.failures import StorageError
from dcomp.data.store.folder import Folder
from dcomp.data.store.format.manifest import Manifest
from dcomp.data.store.versions import Store

_OUTPUTS = "outputs"


class Note(NamedTuple):
    """`store` tells a copy of the store from the one whose job it was."""

    store: str
    output: str


def address(folder: Folder) -> str:
    return os.path.realpath(folder.path) if folder.local else str(folder)


def note_output(store: Store, output: Folder) -> None:
    content = json.dumps(Note(address(store), address(output))._asdict()).encode() + b"\n"
    name = f"{_OUTPUTS}/{hashlib.sha256(content).hexdigest()[:16]}.json"
    # A job may have leave only to read the store. It then erases its own results, on its next run.
    with contextlib.suppress(StorageError):
        if not store.holds(name):
            store.write(name, content)


def noted_outputs(store: Store) -> list[Note]:
    names = [name for name in store.children(_OUTPUTS) if name.endswith(".json")]
    return [Note(**json.loads(store.read(f"{_OUTPUTS}/{name}"))) for name in sorted(names)]


def erasure_mark(manifest: Manifest) -> str | None:
    """A text that each erasure changes. A result with another mark may hold what was erased."""
    if not manifest.erased_before:
        return None
    erased = [each for each in manifest.deletions if each.erased]
    erasures = [
        [each.version, *((rule.column, rule.op, rule.values) for rule in each.rules)] for each in erased
    ]
    return hashlib.sha256(json.dumps(erasures).encode()).hexdigest()[:16]
