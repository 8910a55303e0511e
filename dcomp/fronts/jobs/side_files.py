"""The content of the files, other than the store, that a job's results depend on."""

import glob
from collections.abc import Iterable

from dcomp.base.storage.failures import explained, kind_of
from dcomp.base.storage.files import StorageOptions, locate
from dcomp.data.io.input_file import InputFile
from dcomp.data.store.fingerprints import content_id, fingerprint
from dcomp.errors import InputError


class SideFiles:
    """Keeps in `hashes` a hash of the content at each address, which is a file, a glob or a folder."""

    def __init__(self, storage_options: StorageOptions) -> None:
        self.storage_options = storage_options
        self.hashes: dict[str, str] = {}
        self._seen: dict[tuple[str | None, str | None], str] = {}

    def refresh(self, addresses: Iterable[str | None]) -> None:
        for address in filter(None, addresses):
            found = fingerprint(self._list(address), self._seen)
            self._seen |= {(file.url, file.stamp): file.id for file in found}
            # A picture is found by its name, so names count as content.
            self.hashes[address] = content_id(f"{file.file.name} {file.id}\n".encode() for file in found)

    def _list(self, address: str) -> list[InputFile]:
        with explained("read", address, self.storage_options):
            fs, path = locate(address, self.storage_options)
            fs.invalidate_cache()
            if kind_of(fs, path, address) == "file":
                paths = [path]
            else:
                paths = [
                    file
                    for each in (fs.glob(path) if glob.has_magic(path) else [path])
                    for file in fs.find(each)
                ]
        if not paths:
            raise InputError(f"{address}: no such file or folder.")
        streamed = address.startswith(("http://", "https://"))
        return [
            InputFile(each, each, each.rpartition("/")[2], fs, each, 0, streamed=streamed)
            for each in sorted(paths)
        ]
