"""A store's sources as batches: naming one, and telling its rows from the others'."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from dcomp.data.store.format.manifest import Source
from dcomp.data.store.intake.staging import batch_id
from dcomp.data.table.block import Block
from dcomp.errors import InputError, name_some

BATCH = "_batch"
"""A hidden column, with the id of each row's source."""

_SHORT_ID = 12


def with_batches(block: Block, runs: Sequence[tuple[str, int]]) -> Block:
    """The block with the column `BATCH`. `runs` gives (source id, rows) for each stretch of its rows."""
    sources = pa.array([source for source, _ in runs], pa.string()).dictionary_encode()
    column = sources.take(np.repeat(np.arange(len(runs)), [rows for _, rows in runs]))
    return Block(block.codes, block.counts, block.carried | {BATCH: column})


def batch_name(source: Source) -> str:
    """A file's folder and name, or the start of a table's id."""
    return "/".join(source.url.split("/")[-2:]) if source.url else source.id[:_SHORT_ID]


def find_batches(sources: Sequence[Source], names: Iterable[str], what: str) -> list[Source]:
    """The sources with these names: an id or its start, a table's key, the end of a file's path, or a pattern."""
    found: dict[str, Source] = {}
    for name in names:
        exact = [each for each in sources if _is_called(each, name)]
        if len(exact) > 1:
            raise InputError(
                f'"{name}" may mean any of {name_some([each.url or each.id for each in exact])}. '
                f'Give more of its path, or "*/{name}" for all of them.'
            )
        matching = exact or [each for each in sources if is_named(each, name)]
        if not matching:
            known = name_some([batch_name(each) for each in reversed(sources)], 10) or "none"
            raise InputError(f'"{name}" names none of {what}, which are: {known}. Nothing was changed.')
        found |= {each.id: each for each in matching}
    return list(found.values())


def is_named(source: Source, name: str) -> bool:
    return _is_called(source, name) or any(
        fnmatchcase(source.url or "", each) for each in (name, f"*/{name}")
    )


def _is_called(source: Source, name: str) -> bool:
    if source.id == batch_id(name) or (len(name) >= _SHORT_ID and source.id.startswith(name)):
        return True
    return source.url is not None and f"/{source.url}".endswith(f"/{name}")
