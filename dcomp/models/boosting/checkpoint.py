"""The file from which an interrupted training run resumes."""

import time
from typing import Any

from dcomp.base.storage.failures import kind_of
from dcomp.base.storage.files import StorageOptions, Url, locate
from dcomp.errors import InputError
from dcomp.models.boosting.model import BoostedModel, read_model, write_model

_MOST_TIME_SAVING = 0.1


class Checkpoint:
    """A model file that a run rewrites as often as a tenth of its time allows."""

    def __init__(self, url: Url, storage_options: StorageOptions) -> None:
        self.url, self._storage_options = url, storage_options
        self._next = 0.0
        filesystem, path = locate(url, storage_options)
        filesystem.invalidate_cache(path)
        self.found = read_model(url, storage_options) if kind_of(filesystem, path, url) else None

    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, model: BoostedModel) -> None:
        started = time.monotonic()
        write_model(model, self.url, self._storage_options)
        self._next = started + (time.monotonic() - started) / _MOST_TIME_SAVING

    @property
    def for_space(self) -> dict[str, Any]:
        """The arguments by which the fit of a space, which comes before any round, keeps its progress beside."""
        return {"checkpoint": f"{self.url}.space-fit", "storage_options": self._storage_options}

    def finish(self, model: BoostedModel) -> None:
        self.save(model)
        filesystem, path = locate(self.for_space["checkpoint"], self._storage_options)
        if filesystem.exists(path):
            filesystem.rm_file(path)

    def refusal(self, difference: str) -> InputError:
        return InputError(
            f"The checkpoint {self.url} belongs to another run: {difference}. "
            "Repeat that run, or give this one a checkpoint of its own."
        )
