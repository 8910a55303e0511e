"""What made a result: the build, the options, the seed and a fingerprint of the answers. No path, and nobody's id."""

import hashlib
from typing import Any

import numpy as np

from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.data.table.base import Table, fact
from dcomp.data.table.block import Block
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.groups import value_hashes
from dcomp.data.table.kinds import PREFERENCE, TIE
from dcomp.data.table.question_sample import id_hashes
from dcomp.data.table.questions import combined

Provenance = dict[str, Any]


def provenance(table: Table | None = None, **facts: Any) -> Provenance:
    """Plain values for JSON. They hold no time, so that the same run gives the same file."""
    from dcomp.base.runtime.build import BUILD

    return {"dcomp": BUILD, **facts} | ({} if table is None else {"answers": fingerprint(table)})


def fingerprint(table: Table) -> str:
    """Stands for the kind, the items and the votes, whatever the rows' order and carried columns other than ties."""
    digest = hashlib.sha256(f"{table.kind} {checksum(table)} ".encode())
    digest.update(id_hashes(table.items).astype("<u8").tobytes())
    return digest.hexdigest()[:16]


def checksum(table: Table) -> int:
    """The sum of a hash of each vote's codes, which takes one pass. Stored classifiers rely on its value."""

    def find() -> int:
        ties = [TIE] if table.kind == PREFERENCE and TIE in table.carried else []
        parts = map_blocks(table, "hash-answers", _checksum, carried=ties)
        return int(compute(tree_reduce("sum-answers", sum, parts))) % 2**64

    return fact(table, "checksum", find)


def _checksum(block: Block) -> int:
    start = value_hashes(block, [TIE]) if TIE in block.carried else np.zeros(len(block), np.uint64)
    hashes = combined(start, *block.codes)
    return int((hashes if block.counts is None else hashes * block.counts.astype(np.uint64)).sum())
