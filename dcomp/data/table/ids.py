"""Users' ids: what counts as the same one, and their order."""

import unicodedata
import uuid
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dcomp.data.table.block import Codes
from dcomp.data.table.numbering import Cells, in_use, number, recode
from dcomp.errors import InputError, name_some

# Up to 38 digits, which is what Arrow can sort as decimals.
_WHOLE = r"^(0|-?[1-9][0-9]{0,37})$"
_WHOLE_WITH_ZEROS = r"^(0|-?[1-9][0-9]*)\.0+$"
# As numpy.savetxt, MATLAB and R write numbers. Without the sign it may be a hexadecimal id.
_SCIENTIFIC = r"^-?[0-9](\.[0-9]{1,30})?[eE]\+0{0,2}1?[0-9]$"
_LARGEST_EXACT_FLOAT = 2.0**53
_COMBINING = r"[\p{M}\x{1100}-\x{11FF}]"  # Marks, and the parts of Korean syllables.
_NO_BREAK_SPACE = "[\u00a0\u2007\u202f]"


def to_arrow(values: Any) -> pa.Array:
    """Any column of ids as one Arrow array. Python objects of mixed types become text."""
    if isinstance(values, pa.ChunkedArray):
        return plain(values.combine_chunks())
    if isinstance(values, pa.Array):
        return plain(values)
    column = (
        values
        if isinstance(values, np.ndarray | pd.Series | pd.Index)
        else pd.Series(list(values), dtype=object)
    )
    try:
        return to_arrow(pa.array(column, from_pandas=True))
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array(
            [None if blank else str(value) for value, blank in zip(column, pd.isna(column), strict=True)],
            pa.string(),
        )


def canonical(values: Any) -> pa.Array:
    """Each id normalised on its own: int64 if all are whole numbers that fit, else text. Blank is null."""
    ids = to_arrow(values)
    if pa.types.is_dictionary(ids.type):
        return canonical(ids.dictionary).take(ids.indices)
    if pa.types.is_timestamp(ids.type):  # As a text file has them, whatever their unit.
        text = pc.replace_substring_regex(ids.cast(pa.string()), r"\.0+(Z|[-+]\d+)?$", r"\1")
        return pc.replace_substring_regex(text, " 00:00:00$", "")
    if pa.types.is_floating(ids.type):
        ids = pa.array(ids.to_numpy(zero_copy_only=False), from_pandas=True)
        if (pc.max(pc.abs(ids)).as_py() or 0) > _LARGEST_EXACT_FLOAT:
            raise InputError(
                "Some ids are floating-point numbers above 2**53, which have lost digits. "
                "Give the ids as integers or as text."
            )
    try:
        if not pa.types.is_integer(ids.type) and not pa.types.is_floating(ids.type):
            ids = _canonical_text(ids.cast(pa.string()))
            # The first few settle it for most text.
            if any(
                pc.all(pc.match_substring_regex(some, _WHOLE)).as_py() is False for some in (ids[:8], ids)
            ):
                return ids
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Ids must be text or numbers, not {ids.type}.") from error
    try:
        return ids.cast(pa.int64())
    except pa.ArrowInvalid:
        if pa.types.is_floating(ids.type):
            # NumPy gives a float32 its own shortest digits, where Python's float would add more.
            return canonical(
                [None if value != value else str(value) for value in ids.to_numpy(zero_copy_only=False)]
            )
        return ids.cast(pa.string())


def _canonical_text(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.ends_with(text, "0")).as_py() and pc.any(pc.match_substring(text, ".")).as_py():
        text = pc.replace_substring_regex(text, _WHOLE_WITH_ZEROS, r"\1")
    if pc.any(pc.match_substring(text, "+")).as_py():
        scientific = pc.match_substring_regex(text, _SCIENTIFIC).fill_null(False)
        numbers = [(each, Decimal(each)) for each in text.filter(scientific).to_pylist()]
        written = [str(int(value)) if value == int(value) else each for each, value in numbers]
        text = pc.replace_with_mask(text, scientific, pa.array(written, pa.string()))
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def plain_spelling(ids: pa.Array) -> pa.Array:
    """Ordinary spaces for no-break ones, and accents composed. Only for what is read: stored items stay as they are."""
    if ids.type != pa.string() or pc.all(pc.string_is_ascii(ids)).as_py() is not False:
        return ids
    ids = pc.replace_substring_regex(ids, _NO_BREAK_SPACE, " ")
    apart = pc.match_substring_regex(ids, _COMBINING).fill_null(False)
    composed = [unicodedata.normalize("NFC", each) for each in ids.filter(apart).to_pylist()]
    return pc.replace_with_mask(ids, apart, pa.array(composed, pa.string()))


def as_text(values: Iterable[object]) -> tuple[str, ...]:
    """A few ids or codes from an option, normalised."""
    return tuple(
        text or "" for text in canonical([str(value) for value in values]).cast(pa.string()).to_pylist()
    )


def code_columns(columns: Sequence[Cells]) -> tuple[pa.Array, list[Codes]]:
    """Canonical ids, and each cell's position among them (-1 if blank). Some ids may be unused.

    Only the distinct spellings are normalised.
    """
    if len({column.type for column in columns}) == 1 and not pa.types.is_dictionary(columns[0].type):
        spellings, codes = _spellings(columns)
        values = canonical(spellings)
        if values.equals(spellings):
            return values, codes
        ids, (lookup,) = number([values])
        return ids, [recode(lookup, column) for column in codes]
    each = [_spellings([column]) for column in columns]
    ids, lookups = number(common_type(canonical(spellings) for spellings, _ in each))
    return ids, [recode(lookup, codes) for lookup, (_, (codes,)) in zip(lookups, each, strict=True)]


def code_items(columns: Sequence[Cells]) -> tuple[pa.Array, list[Codes]]:
    """Like `code_columns`, for the items of a user's table."""
    ids, codes = code_columns(columns)
    if (spaced := plain_spelling(ids)) is ids:
        return ids, codes
    ids, (lookup,) = number([spaced])
    return ids, [recode(lookup, column) for column in codes]


def _spellings(columns: Sequence[Cells]) -> tuple[pa.Array, list[Codes]]:
    if not pa.types.is_dictionary(columns[0].type):
        try:
            return number(columns)
        except pa.ArrowNotImplementedError as error:
            raise InputError(f"Ids must be text or numbers, not {columns[0].type}.") from error
    # Each chunk has its own dictionary. Spellings may repeat, so there is no need to unify them.
    (column,) = columns
    chunks = (column.chunks if isinstance(column, pa.ChunkedArray) else [column]) or [
        pa.array([], column.type)
    ]
    starts = np.cumsum([0] + [len(chunk.dictionary) for chunk in chunks], dtype=np.int32)
    shifted = [
        pc.add(chunk.indices.cast(pa.int32()), pa.scalar(start))
        for chunk, start in zip(chunks, starts, strict=False)
    ]
    codes = pa.concat_arrays(shifted).fill_null(-1).to_numpy()
    return pa.concat_arrays([chunk.dictionary for chunk in chunks]), [codes]


def common_type(columns: Iterable[pa.Array]) -> list[pa.Array]:
    """Canonical ids, all as text unless all are integers."""
    columns = list(columns)
    if all(pa.types.is_integer(column.type) for column in columns):
        return columns
    return [column.cast(pa.string()) for column in columns]


def distinct(columns: Iterable[pa.Array]) -> pa.Array:
    """The union of arrays of canonical ids."""
    values, codes = number(common_type(column.drop_null() for column in columns))
    return values.filter(in_use(len(values), codes))


def sorted_index(ids: Any) -> pd.Index:
    """The distinct ids in order: whole numbers by value, then text by code point."""
    unique = distinct([canonical(ids)])
    if pa.types.is_integer(unique.type):
        return pd.Index(np.sort(unique.to_numpy()), name="item")
    whole = pc.less(unique, ":")  # Only these can start with a digit or a minus.
    whole = pc.replace_with_mask(whole, whole, pc.match_substring_regex(unique.filter(whole), _WHOLE))
    numbers, text = unique.filter(whole), unique.filter(pc.invert(whole))
    numbers = numbers.take(pc.sort_indices(numbers.cast(pa.decimal128(38, 0))))
    if len(text) == 0:
        return pd.Index([int(number) for number in numbers.to_pylist()], name="item")
    return pd.Index(pa.concat_arrays([numbers, text.sort()]).to_pandas(), name="item")


def positions_in(known: pa.Array, wanted: pa.Array) -> NDArray[np.int32]:
    """Where each canonical id stands among the known ones, or -1."""
    values, (of_known, of_wanted) = number(common_type([known, wanted]))
    places = np.full(len(values) + 1, -1, np.int32)  # Nulls fall on the last.
    places[of_known[::-1]] = np.arange(len(known), dtype=np.int32)[::-1]
    return recode(places[:-1], of_wanted)


def codes_of(items: pd.Index, ids: Any) -> NDArray[np.int32]:
    """The code of each of a user's ids, or -1 where it is no item."""
    known, wanted = canonical(items), canonical(ids)
    codes = positions_in(known, wanted)
    if codes.min(initial=0) < 0:
        spaced = plain_spelling(known), plain_spelling(wanted)
        if spaced[0] is not known or spaced[1] is not wanted:
            return np.where(codes < 0, positions_in(*spaced), codes)
    return codes


def index_for(ids: Any, size: int) -> tuple[pd.Index, NDArray[np.int32]]:
    """The items for `size` rows with these ids (None: 0, 1, ...), and the code of each row."""
    if ids is None:
        return pd.Index(np.arange(size), name="item"), np.arange(size, dtype=np.int32)
    given = canonical(ids)
    if len(given) != size:
        raise InputError(f"There are {len(given):,} ids for {size:,} rows. Give one id for each row.")
    if given.null_count:
        raise InputError(f"Row {pc.index(given.is_null(), True).as_py() + 1:,} has no id.")
    items = sorted_index(given)
    codes = codes_of(items, given)
    if len(items) < size:
        repeated = items[np.bincount(codes) > 1]
        raise InputError(f"Each id must appear once, but these are repeated: {name_some(repeated)}.")
    return items, codes


_UUID = pa.binary(16)


def plain(column: Any) -> Any:
    """The same values, for an array or a chunked one."""
    kind = column.type
    if kind == pa.uuid():
        return plain(column.cast(_UUID))
    if kind == _UUID:
        distinct = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        distinct = distinct.dictionary_encode()
        texts = pa.array(map(_uuid_text, distinct.dictionary.to_pylist()), pa.string())
        return texts.take(distinct.indices)
    wanted = _without_views(kind)
    return column if wanted == kind else column.cast(wanted)


def _uuid_text(value: bytes) -> str:
    """Older versions of Arrow do not mark UUIDs. Their bytes are never all printable, as those of a name are."""
    return value.decode() if value.isascii() and value.decode().isprintable() else str(uuid.UUID(bytes=value))


def _without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.string()
    if pa.types.is_binary_view(kind):
        return pa.binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_views(kind.value_type), kind.ordered)
    fields = [kind.field(at).with_type(_without_views(kind.field(at).type)) for at in range(kind.num_fields)]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, kind.keys_sorted)
    if pa.types.is_list(kind):
        return pa.list_(*fields)
    return pa.large_list(*fields) if pa.types.is_large_list(kind) else kind
