"""Where a command gets its answers. Light to import, because the command line loads it at start-up."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, ClassVar

from dcomp.data.io.options import ORACLE_KINDS, ReadOptions
from dcomp.data.table.kinds import POSITION, RATER, fold
from dcomp.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.base.storage.files import StorageOptions
    from dcomp.data.oracles.base import Oracle
    from dcomp.data.table.comparisons import Comparisons
    from dcomp.data.table.feature_parts import FeatureParts
    from dcomp.models.evidence.facts import Evidence
    from dcomp.models.space.estimator import Space

SPACE_SUFFIX = ".space"


@dataclasses.dataclass(frozen=True)
class AnswerSource:
    """The files, store or space that the user named, and how to read them. Nothing is read until it is opened.

    Attributes:
        opened: what this source or one of its variants opened last, for the provenance of results.
    """

    urls: tuple[str, ...]
    options: ReadOptions
    opened: list[Any] = dataclasses.field(default_factory=list, compare=False, repr=False, kw_only=True)
    shares_evidence: ClassVar[bool] = False

    @property
    def storage_options(self) -> "StorageOptions":
        return self.options.storage_options

    @property
    def side_options(self) -> ReadOptions:
        """The options that also hold for the files that come with the answers, such as labels or features."""
        # Where the answers may be in workbooks, the sheet is theirs.
        in_workbooks = any(
            PurePath(url).suffix.lower() in ("", ".xlsx", ".xlsm", ".zip") for url in self.urls
        )
        return ReadOptions(
            encoding=self.options.encoding,
            decimal=self.options.decimal,
            sheet=None if in_workbooks else self.options.sheet,
            aligned=self.options.aligned,
            storage_options=self.storage_options,
        )

    @property
    def is_space(self) -> bool:
        return any(url.lower().endswith(SPACE_SUFFIX) for url in self.urls)

    def open(self) -> "Comparisons | Oracle":
        if self.is_space:
            return self.open_space()
        self.opened[:] = [found := self._read()]
        return found

    def _read(self) -> "Comparisons | Oracle":
        from dcomp.data.reading import read_with

        return read_with(self.urls[0] if len(self.urls) == 1 else self.urls, self.options)

    def open_space(self) -> "Space":
        from dcomp.models.space.estimator import Space

        if len(self.urls) > 1:
            raise InputError("A space is a source on its own. Give no other files with it.")
        if unusable := self.options.given().keys() - self.side_options.given().keys():
            raise InputError(
                f"A space holds no answers, so `{min(unusable)}=` does not apply. Pass it to dcomp fit."
            )
        self.opened[:] = [space := Space.load(self.urls[0], storage_options=self.storage_options)]
        return space

    def open_table(self) -> "Comparisons":
        from dcomp.data.table.comparisons import Comparisons

        if self.is_space:
            raise InputError("This command needs a table of answers as its SOURCE, not a space.")
        opened = None if self.options.kind in ORACLE_KINDS else self.open()
        if not isinstance(opened, Comparisons):
            raise InputError(
                f"This command needs a table of answers, not {self.options.kind}. Make one with dcomp simulate."
            )
        return opened

    def evidence(self, table: "Comparisons", space: "Space | None" = None) -> "Evidence":
        """What is known about the table that this source has opened."""
        from dcomp.models.evidence.facts import Evidence

        return Evidence(table, space)

    def with_space(self, opened: "Comparisons | Oracle", space: "Space | None") -> "Evidence | Oracle":
        """What a method takes, from what this source has opened. Only a table may come with a space."""
        from dcomp.data.table.comparisons import Comparisons
        from dcomp.models.evidence.facts import as_evidence

        return self.evidence(opened, space) if isinstance(opened, Comparisons) else as_evidence(opened, space)

    def with_times(self) -> "AnswerSource":
        """The same source, read so that the table carries the response times, if the files have them."""
        return dataclasses.replace(self, options=dataclasses.replace(self.options, keep_times=True))

    def carrying(self, columns: Iterable[str]) -> "AnswerSource":
        """The same source, read so that the table carries these columns."""
        if self.options.kind in ORACLE_KINDS or self.is_space:
            return self
        carried = (RATER, POSITION, self.options.rater, *self.options.keep)
        keep = (*self.options.keep, *(column for column in columns if column not in carried))
        return dataclasses.replace(self, options=dataclasses.replace(self.options, keep=keep))

    def grouped_by(self, by: str) -> tuple["AnswerSource", str]:
        """The same source, read so that the table carries the column `by`, and that column's name in the table."""
        if fold(by) in (RATER, fold(str(self.options.rater))):
            return self, RATER
        return self.carrying([by]), by

    def read_features(
        self, urls: Sequence[str], known: "pd.Index | None", *, adding: bool = False, checked: bool = True
    ) -> "dict[str, FeatureParts] | None":
        from dcomp.data.io.readers.features import open_features

        return {
            url: open_features(url, known, self.side_options, adding=adding, checked=checked) for url in urls
        } or None

    def read_items(self, url: str | None, **options: Any) -> "pd.Index | None":
        from dcomp.data.io.readers.item_files import read_items

        if not url:
            return None
        return read_items(url, self.side_options, **options)
