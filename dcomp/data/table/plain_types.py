"""Columns in the types that Arrow's functions all work on: no views, and UUIDs as text."""

import uuid
from typing import Any

import pyarrow as pa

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
