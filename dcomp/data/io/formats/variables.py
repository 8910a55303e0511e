"""Files that hold several arrays by name: MATLAB's .mat and NumPy's .npz. Nothing here can unpickle."""

import io
import math
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dcomp.data.io import limits
from dcomp.data.io.formats.contents import Contents
from dcomp.data.io.formats.npy import to_arrow
from dcomp.data.io.input_file import DAMAGE, InputFile, read_range
from dcomp.data.io.options import ORACLE_KINDS, ReadOptions
from dcomp.data.table.columns.header import SAMPLE_ROWS, NoAnswersError, Row, numbered, sample_of
from dcomp.data.table.columns.nested import DEEPEST
from dcomp.data.table.ids import index_for
from dcomp.errors import InputError, arguments, name_some

_TOO_LARGE = "Save the array as .npy, Parquet or CSV."
_MAT_HEADER_BYTES = 128
# The types of a .mat file's elements, and the classes of its matrices, by their numbers in the format.
_MAT_MATRIX, _MAT_COMPRESSED = 14, 15
_MAT_VALUES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_MAT_SPARSE, _MAT_WITH_VALUES, _MAT_OPAQUE = 5, range(4, 16), 17


@dataclass(frozen=True)
class VariablesChunk:
    """All rows of some arrays, side by side."""

    file: InputFile
    size: int
    variables: tuple[str, ...]
    first_row: int = 1

    def read(self, positions: Sequence[int]) -> pa.Table:
        columns = list(_columns(_load(self.file, self.size, self.variables), self.variables).values())
        return pa.table([to_arrow(columns[at]) for at in positions], names=[str(at) for at in positions])

    def sample(self) -> Sequence[Row]:
        columns = _columns(_load(self.file, self.size, self.variables), self.variables)
        return sample_of(pa.table({name: to_arrow(cells[:SAMPLE_ROWS]) for name, cells in columns.items()}))


def inspect(file: InputFile, size: int, options: ReadOptions) -> Contents:
    """Pick the arrays. One needs no name if it is the only table, and no other has as many rows."""
    arrays = _load(file, size, options.variable or ())
    lengths = {name: len(array) for name, array in arrays.items()}
    variables, texts = options.variable, [name for name, array in arrays.items() if array.dtype.kind in "US"]
    lists, is_oracle = [name for name in texts if arrays[name].ndim == 1], options.kind in ORACLE_KINDS
    if variables is None:
        tables = [name for name, array in arrays.items() if array.ndim == 2 or array.dtype.names] or list(
            arrays
        )
        if len(numeric := [name for name in tables if name not in texts]) == 1 and (
            is_oracle or arrays[numeric[0]].shape[-1] > 2
        ):
            tables = numeric  # The rest are the items' names, and notes on them.
        beside = [
            name for name in lengths if tables and lengths[name] == lengths[tables[0]] and name != tables[0]
        ]
        are_names = options.id in beside or (is_oracle and len(beside) == 1 and beside[0] in lists)
        if len(tables) != 1 or (beside and not are_names):
            shapes = {name: " x ".join(map(str, array.shape)) for name, array in arrays.items()}
            raise which_variable(file.label, shapes, lengths, tables)
        variables = tables + (beside if is_oracle and options.id is None else [])
    item_names = None
    if is_oracle and options.id in arrays:
        variables = list(dict.fromkeys([*variables, options.id]))
    elif options.id is not None and not is_oracle:
        item_names = int(file.format == "mat"), _names(arrays, str(options.id), lists, file.label)
    check_variables(file.label, variables, lengths)
    names = tuple(_columns(arrays, variables))
    limits.check_width(file.label, len(names))
    if not names or not lengths[variables[0]]:
        return Contents.empty(file)
    named = len(variables) > 1 or bool(arrays[variables[0]].dtype.names)
    chunks = [VariablesChunk(file, size, tuple(variables))]
    return Contents(
        label=file.label,
        file=file,
        names=names if named else numbered(len(names)),
        named=named,
        chunks=chunks,
        item_names=item_names,
    )


def _names(arrays: Mapping[str, NDArray[Any]], name: str, lists: Sequence[str], label: str) -> pa.Array:
    if name not in arrays or arrays[name].ndim != 1:
        raise InputError(
            f'{label} has no list of names "{name}" (`id=`). Its lists of text are: {name_some(lists) or "none"}. '
            "Only MATLAB can read its own class string: save such a list as cellstr(names)."
        )
    names = to_arrow(arrays[name])
    try:
        index_for(names, len(names))
    except InputError as error:
        raise InputError(f'{label}, "{name}": {error}') from None
    return names


def which_variable(
    label: str, shapes: Mapping[str, str], lengths: Mapping[str, int], tables: Sequence[str]
) -> NoAnswersError:
    """The error for a file in which several arrays or lists could be the table."""
    if not tables:
        return NoAnswersError(
            f"{label} holds no table of numbers or text. Save one as a plain matrix, or as CSV."
        )
    beside = [name for name in lengths if lengths[name] == lengths[tables[0]] and name != tables[0]]
    both = f", or several side by side, such as {arguments(variable=[tables[0], *beside[:3]])}" * bool(beside)
    listed = name_some([f"{name} ({shape})" for name, shape in shapes.items()], 20)
    return NoAnswersError(f"{label} holds {listed}. Pick one, such as {arguments(variable=tables[0])}{both}.")


def check_variables(label: str, variables: Sequence[str], lengths: Mapping[str, int]) -> None:
    """Refuse names that the file lacks, and arrays that cannot stand side by side."""
    if missing := [name for name in variables if name not in lengths]:
        found = f" It has {name_some(lengths, 20)}." if lengths else ""
        raise NoAnswersError(f'{label} has no table or list "{missing[0]}" (`variable=`).{found}')
    if len({lengths[name] for name in variables}) > 1:
        sizes = ", ".join(f"{name} has {lengths[name]:,}" for name in variables)
        raise InputError(f"{label}: variables side by side need the same number of rows, but {sizes}.")


def _columns(arrays: Mapping[str, NDArray[Any]], variables: Sequence[str]) -> dict[str, NDArray[Any]]:
    columns: dict[str, NDArray[Any]] = {}
    for name in variables:
        array = arrays[name]
        if array.dtype.names:
            columns |= {field: array[field] for field in array.dtype.names}
        elif array.ndim == 1:
            columns[name] = array
        else:
            limits.check_width(name, array.shape[1])
            columns |= {f"{name}.{at + 1}": array[:, at] for at in range(array.shape[1])}
    return columns


def _load(file: InputFile, size: int, wanted: Sequence[str]) -> dict[str, NDArray[Any]]:
    """The arrays that can be tables or columns. A pickled one is left out, unless it is wanted."""
    limits.check_whole(file.label, size, _TOO_LARGE)
    content = read_range(file, 0, size)
    try:
        found = dict(_npz(content, file.label, wanted) if file.format == "npz" else _mat(content, file.label))
    except InputError:
        raise
    except Exception as error:  # SciPy and NumPy report a damaged file in a dozen ways.
        cause = "it is damaged" if isinstance(error, DAMAGE) else error
        raise InputError(
            f"{file.label} cannot be read as a .{file.format} file ({cause}). Save it again."
        ) from None
    return {name: array for name, array in found.items() if _is_table(array)}


def _is_table(array: NDArray[Any]) -> bool:
    fields = [array.dtype[name] for name in array.dtype.names] if array.dtype.names else [array.dtype]
    plain = all(each.kind in "biufUS" and each.itemsize for each in fields)
    return plain and 1 <= array.ndim <= (1 if array.dtype.names else 2)


def _npz(content: bytes, label: str, wanted: Sequence[str]) -> Iterator[tuple[str, NDArray[Any]]]:
    entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
    limits.check_whole(label, sum(entry.file_size for entry in entries), _TOO_LARGE)
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        for name in archive.files:
            try:
                array = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                if name in wanted or len(archive.files) == 1:
                    raise InputError(
                        f'{label}: "{name}" holds pickled Python objects, which could run code and are never '
                        "loaded. Save it again as numbers or text, for example with array.astype(str)."
                    ) from None
            else:
                yield name, np.asarray(array)


def _mat(content: bytes, label: str) -> Iterator[tuple[str, NDArray[Any]]]:
    from scipy.io import loadmat

    if content.startswith((b"MATLAB 7.3", b"\x89HDF")):
        raise InputError(
            f"{label} is in MATLAB's format 7.3, which is HDF5. In MATLAB, run: "
            "s = load('old.mat'); save('new.mat', '-struct', 's', '-v7')"
        )
    _check_mat(content, label)
    with warnings.catch_warnings(action="ignore"):  # SciPy gives all of MATLAB's objects one name.
        loaded = loadmat(io.BytesIO(content))
    variables = {name: value for name, value in loaded.items() if not name.startswith("__")}
    arrays = dict(found for name, value in variables.items() for found in _in_mat(name, value, 0))
    lengths = [len(array) for array in arrays.values()]
    for name, array in arrays.items():
        # MATLAB has no vectors. A lone row of three or four is one answer, and any other thin matrix a column.
        is_one_answer = array.shape in ((1, 3), (1, 4)) and array.size not in lengths and "." not in name
        yield name, array.ravel() if array.ndim == 2 and 1 in array.shape and not is_one_answer else array


def _in_mat(name: str, value: Any, depth: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """A matrix, or those in a struct under dotted names. Objects, such as a string or a table, are left out."""
    if type(value) is not np.ndarray or depth > DEEPEST:
        return
    if value.dtype.names:
        for field in value.dtype.names:
            inner = value[field].item() if value.size == 1 else value[field]
            yield from _in_mat(f"{name}.{field}", inner, depth + 1)
        return
    if value.dtype == object:  # A cell array, or one field of an array of structs.
        if not all(
            isinstance(cell, np.ndarray) and cell.size <= 1 and cell.dtype.kind in "biufU"
            for cell in value.flat
        ):
            return
        value = np.array([str(cell.item()) if cell.size else "" for cell in value.flat]).reshape(value.shape)
    if value.size > 1:
        yield name, value


def _check_mat(content: bytes, label: str) -> None:
    """SciPy unpacks without a limit, and crashes the process where an element has a type that it does not expect."""
    order = {b"IM": "<", b"MI": ">"}.get(content[_MAT_HEADER_BYTES - 2 : _MAT_HEADER_BYTES])
    if order is None or 0 in content[:4]:  # Format 4 has no elements.
        return
    total, claimed = 0, 0
    for kind, data in _elements(memoryview(content)[_MAT_HEADER_BYTES:], order):
        if kind == _MAT_COMPRESSED:
            unpacked = zlib.decompressobj().decompress(data, limits.WHOLE_BYTES + 1 - total)
            total += len(unpacked)
            limits.check_whole(label, total, _TOO_LARGE)
            kind, data = next(_elements(memoryview(unpacked), order))
        if kind == _MAT_MATRIX and data:
            claimed += _check_matrix(data, order)
    limits.check_whole(label, claimed, _TOO_LARGE)


def _check_matrix(data: memoryview, order: str) -> int:
    """A matrix has its flags, shape and name, and then its values or further matrices. Gives the cells it claims."""
    elements = list(_elements(data, order))
    (flags,) = struct.unpack_from(f"{order}I", elements[0][1])
    kinds, is_complex = [kind for kind, _ in elements], bool(flags & 0x800)
    n_values = (3 if flags & 0xFF == _MAT_SPARSE else 1) + is_complex
    has_values = len(kinds) == 3 + n_values and set(kinds) <= set(_MAT_VALUES)
    if len(elements[0][1]) != 8 or (flags & 0xFF in _MAT_WITH_VALUES and not (has_values and elements[1][1])):
        raise ValueError("it is damaged")
    has_cells = flags & 0xFF not in (_MAT_SPARSE, _MAT_OPAQUE)
    claimed = math.prod(np.frombuffer(elements[1][1], f"{order}u4").tolist()) if has_cells else 0
    return int(
        claimed
        + sum(_check_matrix(inner, order) for kind, inner in elements if kind == _MAT_MATRIX and inner)
    )


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # Up to four bytes lie within the tag.
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _MAT_COMPRESSED else -size % 8)
