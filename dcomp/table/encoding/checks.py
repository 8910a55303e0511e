"""What a scan of pieces found, and the errors and warnings that follow from it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.errors import InputError, name_some, warn
from dcomp.table.encoding.piece import Piece
from dcomp.table.encoding.rows import Encoded
from dcomp.table.groups import warn_of_absent_raters
from dcomp.table.ids import sorted_index, to_arrow
from dcomp.table.kinds import kind_in_words
from dcomp.table.numbering import number

_MOST_STRAYS = 5


class Findings(NamedTuple):
    """What the scan learnt about one piece, apart from its ids."""

    rows_read: int
    rows_kept: int
    skipped: Counter[str]
    catch_trials: dict[str, tuple[int, int]]
    problem: tuple[int, str] | None
    carried: dict[str, pa.DataType]
    excluded: frozenset[str] = frozenset()

    @classmethod
    def of(cls, encoded: Encoded) -> "Findings":
        types = {name: column.type for name, column in encoded.block.carried.items()}
        return cls(
            encoded.rows_read,
            len(encoded.block),
            encoded.skipped,
            encoded.catch_trials,
            encoded.problem,
            types,
            encoded.excluded,
        )


def conclude(
    pieces: Sequence[Piece], ids: pa.Array, findings: Sequence[Findings]
) -> tuple[pd.Index, dict[str, Any]]:
    """Raise or warn about what the scan found. Gives the items, and the keywords for `Comparisons`."""
    _raise_first_problem(pieces, findings)
    kinds = {kind_in_words(piece.layout.kind, piece.layout.asked): piece.name for piece in pieces}
    if len(kinds) > 1:
        each = " and ".join(f"{source} has {kind} answers" for kind, source in kinds.items())
        raise InputError(f"A table holds one kind of answer, but {each}. Read them separately.")
    skipped = total_skipped(findings)
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in sorted(skipped.items()))
    n_rows = sum(found.rows_kept for found in findings)
    if n_rows == 0:
        sources = name_some(dict.fromkeys(piece.name for piece in pieces))
        raise InputError(
            f"{sources}: the table is empty" + (f" once rows are skipped ({reasons})." if skipped else ".")
        )
    if skipped:
        warn(f"Skipped {skipped.total():,} of {skipped.total() + n_rows:,} rows ({reasons}).")
    items = sorted_index(ids)
    _warn_about_lookalikes(items)
    absent = set(pieces[0].layout.exclude_raters).difference(*(found.excluded for found in findings))
    warn_of_absent_raters(absent)
    return items, {
        "asked": pieces[0].layout.asked,
        "carried": _carried_schema(findings),
        "weighted": any(piece.layout.count for piece in pieces),
        "n_rows": n_rows,
        "skipped": dict(skipped),
        "catch_trials": total_catch_trials(findings),
    }


def total_skipped(findings: Sequence[Findings]) -> Counter[str]:
    return sum((found.skipped for found in findings), Counter[str]())


def total_catch_trials(findings: Sequence[Findings]) -> dict[str, tuple[int, int]]:
    totals: dict[str, tuple[int, int]] = {}
    for found in findings:
        for rater, (shown, failed) in found.catch_trials.items():
            shown_before, failed_before = totals.get(rater, (0, 0))
            totals[rater] = (shown_before + shown, failed_before + failed)
    return totals


def _raise_first_problem(pieces: Sequence[Piece], findings: Sequence[Findings]) -> None:
    first_row = 1
    for piece, found in zip(pieces, findings, strict=True):
        first_row = first_row if piece.first_row is None else piece.first_row
        if found.problem is not None:
            row, cause = found.problem
            raise InputError(f"{piece.name}, row {first_row + row}: {cause}")
        first_row += found.rows_read


def _warn_about_lookalikes(items: pd.Index) -> None:
    if items.inferred_type != "string":
        return
    ids = to_arrow(items).cast(pa.string())
    _warn_about_stray_text(ids)
    differences = {"letter case": pc.utf8_lower(ids)}
    if not pc.all(pc.string_is_ascii(ids)).as_py():
        composed = [unicodedata.normalize("NFC", each) for each in ids.to_pylist()]
        differences["how their accents are encoded"] = pa.array(composed)
    for difference, plain in differences.items():
        if not plain.equals(ids):
            values, (codes,) = number([plain])
            alike = np.flatnonzero(np.bincount(codes, minlength=len(values))[codes] > 1)
            if len(alike):
                in_pairs = items[alike[np.argsort(codes[alike], kind="stable")]]
                warn(
                    f"These ids differ only in {difference}, and count as different items: {name_some(in_pairs, 6)}."
                )


def _warn_about_stray_text(ids: pa.Array) -> None:
    """Text sorts last, so a few ids of text after many numbers show in the last ids."""
    last = ids[-_MOST_STRAYS - 1 :].to_pylist()
    strays = [each for each in last if not re.fullmatch(r"0|-?[1-9][0-9]*", each)]
    if 0 < len(strays) <= _MOST_STRAYS and len(ids) > 5 * len(strays):
        warn(
            f"All ids are whole numbers but for {name_some(strays)}. Check that these are items, not missing values."
        )


def _carried_schema(findings: Sequence[Findings]) -> pa.Schema:
    """A column whose type differs between pieces is carried as text."""
    types: dict[str, set[pa.DataType]] = {}
    for found in findings:
        for name, given in found.carried.items():
            plain = given.value_type if pa.types.is_dictionary(given) else given
            types.setdefault(name, set()).update({plain} - {pa.null()})
    return pa.schema(
        {name: next(iter(seen)) if len(seen) == 1 else pa.string() for name, seen in types.items()}
    )
