"""Model and tree files with any one value replaced either work or are refused with a clear error."""

import contextlib
import copy
import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

import dcomp

FIXTURES = Path(__file__).parent / "boosting/fixtures"
VALUES = [None, [], [[]], {"a": 1}, "abc", "low", "\ud800", -1, 1.5, 10**400]


def changed(record, value):
    """The record with the value in each of its places in turn. Of a list, the first element is enough."""
    yield value
    for key in record if isinstance(record, dict) else [0] if isinstance(record, list) else ():
        for inner in changed(record[key], value):
            whole = copy.copy(record)
            whole[key] = inner
            yield whole


@pytest.mark.parametrize("value", VALUES, ids=lambda value: ascii(value)[:10])
def test_a_tree_file(tmp_path, value):
    dcomp.Tree([[0, 1, 1, 2], [2, 3, 2, 3]], ["a", "b c", 7]).save(path := tmp_path / "tree.json")
    for record in changed(json.loads(path.read_text()), value):
        path.write_text(json.dumps(record))
        with contextlib.suppress(dcomp.InputError):
            assert dcomp.Tree.load(path).to_newick().encode().count(b",") == 2


@pytest.mark.parametrize("value", VALUES, ids=lambda value: ascii(value)[:10])
def test_a_model_file_whose_checksum_fits(tmp_path, value):
    answers = dcomp.Comparisons.from_frame(pd.read_csv(FIXTURES / "format1.csv"))
    first, header, arrays = (FIXTURES / "format1.model").read_bytes()[:-32].split(b"\n", 2)
    for record in changed(json.loads(header), value):
        body = b"\n".join([first, json.dumps(record).encode(), arrays])
        (tmp_path / "a.model").write_bytes(body + hashlib.sha256(body).digest())
        with contextlib.suppress(dcomp.InputError):
            assert (
                dcomp.TripletBoost.load(tmp_path / "a.model").decision_function(answers).columns.nunique()
                == 3
            )
