import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcomp.data.table.ids import code_columns, distinct, positions_in
from dcomp.data.table.numbering import number
from tests.reference.reading import normalised

SPELLINGS = st.none() | st.text("017. -a\0é", max_size=5) | st.text("ab", min_size=14, max_size=26)
INTEGERS = st.none() | st.integers(-3, 12) | st.sampled_from([-(2**63), 2**63 - 1, 2**31])


def decoded(values, codes):
    values = values.to_pylist()
    return [None if code < 0 else values[code] for code in codes]


@given(
    st.lists(st.lists(SPELLINGS, max_size=20), min_size=1, max_size=3),
    st.sampled_from(["", "large", "dictionary"]),
)
def test_cells_get_the_code_of_their_normalised_id(columns, form):
    def column(cells):
        chunks = [
            pa.array(["x", *half], pa.large_string() if form == "large" else pa.string())[1:]
            for half in (cells[:3], cells[3:])
        ]
        return pa.chunked_array(
            [chunk.dictionary_encode() if form == "dictionary" else chunk for chunk in chunks]
        )

    ids, codes = code_columns([column(cells) for cells in columns])
    assert len(set(ids.to_pylist())) == len(ids)
    for cells, own in zip(columns, codes, strict=True):
        assert decoded(ids.cast(pa.string()), own) == [normalised(cell) for cell in cells]


@given(st.lists(INTEGERS, unique=True), st.lists(INTEGERS), st.sampled_from([pa.int64(), pa.string()]))
def test_positions_and_unions(known, wanted, form):
    arrays = pa.array(known, pa.int64()), pa.array(wanted, pa.int64()).cast(form)
    expected = [known.index(each) if each in known and each is not None else -1 for each in wanted]
    assert positions_in(*arrays).tolist() == expected
    assert sorted(map(int, distinct(arrays).to_pylist())) == sorted({*known, *wanted} - {None})


@pytest.mark.parametrize("prefix", ["", "a/long/path/to/an/image-"])
def test_enough_texts_to_grow_the_hash_table(prefix):
    cells = pa.array([f"{prefix}{each}" for each in np.random.default_rng(0).integers(200_000, size=300_000)])
    values, (codes,) = number([cells])
    expected = cells.dictionary_encode()
    assert values.equals(expected.dictionary)
    assert np.array_equal(codes, expected.indices)


@pytest.mark.parametrize(
    ("cells", "form"), [([-128, 127, None], pa.int8()), ([2**64 - 1, 2**64 - 2], pa.uint64())]
)
def test_integers_at_the_ends_of_their_type(cells, form):
    values, (codes,) = number([pa.array(cells, form)])
    assert decoded(values, codes) == cells
