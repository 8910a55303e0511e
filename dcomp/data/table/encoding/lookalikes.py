"""The one check, for every reader, of values that were probably not meant as they were read."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dcomp.base.storage.redaction import without_credentials
from dcomp.data.table.columns.known import KNOWN_LAYOUTS
from dcomp.data.table.ids import canonical, common_type, distinct
from dcomp.data.table.numbering import number
from dcomp.errors import name_some, warn

# What R, pandas, Excel, JavaScript and databases write for a missing value. "None" may well be a class.
_MISSING = pa.array(["NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "undefined", "\\N"])
_MOST_STRAYS = 5


def warn_of_doubtful_values(values: Any, noun: str, source: str = "", *, known: Any = None) -> None:
    """Warn of values that stand for a missing one, and of different spellings of what may be one value.

    `noun` is a plural, such as "labels". `known` are values from elsewhere that these should match.
    """
    own = distinct([canonical(values)])
    own, others = common_type([own, own[:0] if known is None else canonical(known)])
    if not pa.types.is_string(own.type):
        return
    start = f"{without_credentials(source)}: these" if source else "These"
    missing = own.filter(pc.and_not(pc.is_in(own, _MISSING), pc.is_in(own, others))).to_pylist()
    if strays := _stray_text(own) if noun == "ids" and known is None else []:
        warn(
            f"All ids are whole numbers but for {name_some(strays)}. Check that these are items, not missing values."
        )
    if missing := [each for each in missing if each not in strays]:
        warn(
            f"{start} {noun} were read like any other, but may stand for a missing value: {name_some(missing)}. "
            'If they do, leave those cells empty (in R, write.csv(na = "")).'
        )
    every = distinct([own, others]) if len(others) else own
    for difference, plain in _plainer_spellings(every):
        if not plain.equals(every):
            spellings, (codes,) = number([plain])
            is_new = ~np.asarray(pc.is_in(every, others))
            doubtful = (np.bincount(codes) > 1) & (np.bincount(codes, is_new) > 0)
            if len(alike := np.flatnonzero(doubtful[codes])):
                pairs = pa.table({"plain": spellings.take(codes[alike]), "own": every.take(alike)})
                in_pairs = pairs.sort_by([("plain", "ascending"), ("own", "ascending")])["own"]
                warn(
                    f"{start} {noun} differ only in {difference}, and count as different: {name_some(in_pairs, 6)}."
                )


def warn_of_headers_among(ids: pa.Array) -> None:
    """A header that was read as a row shows as its names among the ids."""
    if not pa.types.is_string(ids.type):
        return
    names = pa.array({name for layout in KNOWN_LAYOUTS for name in layout.columns})
    lower = pc.utf8_lower(ids)
    present = set(lower.filter(pc.is_in(lower, names)).to_pylist())
    # A run of numbered names, such as s1, s2, s3, may well be items.
    layouts = [each for each in KNOWN_LAYOUTS if len({name.rstrip("1234") for name in each.columns}) > 1]
    found = next((list(each.columns) for each in layouts if present.issuperset(each.columns)), [])
    if found := found or ids.filter(pc.starts_with(ids, '{"ImportId"')).to_pylist():
        warn(
            f"These ids look like a header that was read as an answer: {name_some(found, 4)}. If they are, remove "
            "that row, and check that the rows below it have their columns in the same order."
        )


def _plainer_spellings(values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    yield "letter case", pc.utf8_lower(values)
    if pc.any(pc.starts_with(values, "0")).as_py():
        yield "leading zeros", pc.replace_substring_regex(values, r"^0+([0-9]+)$", r"\1")


def _stray_text(ids: pa.Array) -> list[str]:
    """The few ids of text among many that are whole numbers."""
    whole = r"^(0|-?[1-9][0-9]*)$"
    if sum(not re.match(whole, each) for each in ids[:100].to_pylist()) > _MOST_STRAYS:
        return []
    strays = ids.filter(pc.invert(pc.match_substring_regex(ids, whole)))
    return sorted(strays.to_pylist()) if len(strays) <= _MOST_STRAYS and len(ids) > 5 * len(strays) else []
