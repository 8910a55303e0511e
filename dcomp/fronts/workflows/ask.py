"""The next batch of questions, as a file for a survey tool."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dcomp.base.storage.files import locate
from dcomp.data.io.readers.item_files import read_items
from dcomp.data.io.writers import write_frame
from dcomp.errors import InputError
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.design.front import ask as choose


def ask(
    source: AnswerSource,
    *,
    out: str | None,
    items: str | None = None,
    space: str | None = None,
    raters: int | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Choose the questions, and write them. The other options are those of `dcomp.ask`."""
    storage_options = source.storage_options
    check_outputs(reads=[items, space], tables=[out], storage_options=storage_options)
    if out not in (None, "-") and _exists(out, storage_options):
        raise InputError(f"{out} exists, and may hold answers. Give each batch a name of its own.")
    answers = source.open_table() if source.urls else None
    if items is not None:
        known = None if answers is None else answers.items
        options["items"] = read_items(
            items,
            known=known,
            once=True,
            header=None if source.urls else source.options.header,
            encoding=source.options.encoding,
            storage_options=storage_options,
        )
    if space is not None:
        from dcomp.models.space.estimator import Space

        options["space"] = Space.load(space, storage_options=storage_options)
    trials = choose(answers, kind=source.options.kind, raters=raters, **options)
    if out is not None and len(trials):
        written = trials.astype({"choice": "string"})
        write_frame(written, out, storage_options=storage_options, id_columns=list(trials.columns))
    return trials


def _exists(url: Any, storage_options: Any) -> bool:
    filesystem, path = locate(url, storage_options)
    return bool(filesystem.isfile(path))
