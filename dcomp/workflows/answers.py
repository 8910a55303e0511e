"""Where a workflow gets its answers. Light to import, because the command line loads it at start-up."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dcomp.errors import InputError
from dcomp.io.options import ORACLE_KINDS, ReadOptions
from dcomp.table.kinds import POSITION, RATER

if TYPE_CHECKING:
    from dcomp.oracles.base import Oracle
    from dcomp.storage.files import StorageOptions
    from dcomp.table.comparisons import Comparisons


@dataclasses.dataclass(frozen=True)
class AnswerSource:
    """The files or the store that the user named, and how to read them. Nothing is read until it is opened."""

    urls: tuple[str, ...]
    options: ReadOptions

    @property
    def storage_options(self) -> "StorageOptions":
        return self.options.storage_options

    @property
    def side_options(self) -> ReadOptions:
        """The options that also hold for the files that come with the answers, such as labels or features."""
        return ReadOptions(
            encoding=self.options.encoding, decimal=self.options.decimal, storage_options=self.storage_options
        )

    def open(self) -> "Comparisons | Oracle":
        from dcomp.reading import read_with

        return read_with(self.urls[0] if len(self.urls) == 1 else self.urls, self.options)

    def open_table(self) -> "Comparisons":
        from dcomp.table.comparisons import Comparisons

        opened = None if self.options.kind in ORACLE_KINDS else self.open()
        if not isinstance(opened, Comparisons):
            raise InputError(
                f"This command needs a table of answers, not {self.options.kind}. Make one with dcomp simulate."
            )
        return opened

    def carrying(self, columns: Iterable[str]) -> "AnswerSource":
        """The same source, read so that the table carries these columns."""
        if self.options.kind in ORACLE_KINDS:
            return self
        carried = (RATER, POSITION, self.options.rater, *self.options.keep)
        keep = (*self.options.keep, *(column for column in columns if column not in carried))
        return AnswerSource(self.urls, dataclasses.replace(self.options, keep=keep))
