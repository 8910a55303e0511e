"""Where an active oracle keeps its answers. This is the one module of its package that reaches up to the store."""

from typing import NamedTuple

from dcomp.base.storage.files import StorageOptions
from dcomp.data.store.intake.ingesting import ingest
from dcomp.data.store.maintenance.compaction import compact
from dcomp.data.store.opening import open_store
from dcomp.data.store.versions import Store
from dcomp.data.table.comparisons import Comparisons

# Each append is a small file, and every later commit and read lists them all.
_APPENDS_TO_COMPACT = 200


class AnswerStore(NamedTuple):
    url: str
    storage_options: StorageOptions

    def held(self) -> Comparisons | None:
        if Store(self.url, self.storage_options).latest() is None:
            return None
        return open_store(self.url, storage_options=self.storage_options)

    def append(self, answers: Comparisons, key: str) -> None:
        """Answers that come again with the same key count once."""
        done = ingest(answers, self.url, append=True, batch=key, storage_options=self.storage_options)
        if done.version % _APPENDS_TO_COMPACT == 0:
            compact(self.url, storage_options=self.storage_options)
