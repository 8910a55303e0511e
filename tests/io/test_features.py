import json

import numpy as np
import pandas as pd
import pytest

from dcomp import DcompWarning, InputError
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.features import read_features

VALUES = [[0.5, -1.25, 3.0], [1.5, 2.0, 0.0], [-0.75, 4.5, 1.0]]
WORDS, NUMBERS = ["oak", "ash", "yew"], [7, 2, 30]


def read(path, known, **options):
    return read_features(str(path), pd.Index(sorted(known)), ReadOptions(**options)).T.to_dict("list")


def frame(ids, name="item"):
    return pd.DataFrame(VALUES, index=pd.Index(ids, name=name))


def lists(ids):
    return pd.DataFrame({"embedding": list(np.array(VALUES)), "name": ids})


SAVED = {
    "named.csv": lambda ids, path: frame(ids).add_prefix("f").to_csv(path),
    "numbered.csv": lambda ids, path: frame(ids).to_csv(path),
    "other-name.csv": lambda ids, path: frame(ids, "stimulus").to_csv(path),
    "index.csv": lambda ids, path: frame(ids, None).to_csv(path),
    "counter.csv": lambda ids, path: frame(ids, "stimulus").reset_index().to_csv(path),
    "last.csv": lambda ids, path: frame(ids).assign(Item=ids).to_csv(path, index=False),
    "other-name-last.csv": lambda ids, path: (
        frame(ids).add_prefix("f").assign(stimulus=ids).to_csv(path, index=False)
    ),
    "headless.tsv": lambda ids, path: frame(ids).to_csv(path, header=False, sep="\t"),
    "index.parquet": lambda ids, path: frame(ids, None).add_prefix("f").to_parquet(path),
    "named.parquet": lambda ids, path: frame(ids).add_prefix("f").to_parquet(path),
    "named.xlsx": lambda ids, path: frame(ids).to_excel(path),
    "lists.parquet": lambda ids, path: lists(ids).rename(columns={"name": "id"}).to_parquet(path),
    "lists.csv": lambda ids, path: lists(ids)[["name", "embedding"]].to_csv(path, index=False),
    "lists.jsonl": lambda ids, path: path.write_text(
        "".join(json.dumps({"item": item, "v": row}) + "\n" for item, row in zip(ids, VALUES, strict=True))
    ),
}


@pytest.mark.filterwarnings("error::dcomp.DcompWarning")
@pytest.mark.parametrize("ids", [WORDS, NUMBERS], ids=["words", "numbers"])
@pytest.mark.parametrize("name", SAVED)
def test_features_read_the_same_however_they_were_saved(tmp_path, name, ids):
    SAVED[name](ids, tmp_path / name)
    assert read(tmp_path / name, ids) == dict(zip(ids, VALUES, strict=True))


@pytest.mark.filterwarnings("error::dcomp.DcompWarning")
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, VALUES)),
        ("a.txt", lambda path: np.savetxt(path, VALUES)),
        ("a.csv", lambda path: pd.DataFrame(VALUES).to_csv(path, index=False)),
        ("a.parquet", lambda path: pd.DataFrame(VALUES).add_prefix("f").to_parquet(path)),
    ],
)
def test_without_ids_row_i_is_item_i(tmp_path, name, save):
    save(tmp_path / name)
    assert read(tmp_path / name, range(3)) == dict(enumerate(VALUES))
    assert read(tmp_path / name, range(9), aligned=True) == dict(enumerate(VALUES))
    with pytest.raises(InputError, match="no row for 3, 4"):
        read(tmp_path / name, range(9))
    with pytest.raises(InputError, match="numbered from 1 to 3"):
        read(tmp_path / name, [1, 2, 3])
    with pytest.raises(InputError, match="but the items are ash, oak, yew"):
        read(tmp_path / name, WORDS)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_without_ids_a_blank_row_does_not_shift_the_others(tmp_path, suffix):
    rows = pd.DataFrame([VALUES[0], [None] * 3, *VALUES[1:]]).add_prefix("f")
    getattr(rows, f"to_{suffix}")(tmp_path / f"a.{suffix}", index=False)
    with pytest.raises(InputError, match="data row 2 is blank"):
        read(tmp_path / f"a.{suffix}", range(4))


def test_whole_numbers_in_an_array_are_features(tmp_path):
    np.save(tmp_path / "a.npy", [[2, 5], [0, 6], [1, 7]])
    assert read(tmp_path / "a.npy", range(3)) == {0: [2, 5], 1: [0, 6], 2: [1, 7]}


def test_blank_rows_and_columns_of_words_are_left_out(tmp_path):
    (tmp_path / "a.csv").write_text("item;kind;x;y\noak;tree;1,5;2\nash;tree;;\nyew;bush;3;4\n")
    with pytest.warns(DcompWarning, match="hold no numbers: kind"):
        assert read(tmp_path / "a.csv", WORDS, decimal=",") == {"oak": [1.5, 2], "yew": [3, 4]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,x,y\nash,,\noak,1,\nyew,1,2\n", 'column "y", data row 2: the value is missing'),
        ("item,x,y\noak,1,2\nash,nan,3\n", 'column "x", data row 2: "nan" is missing'),
        ("oak,NA,2\nash,1,3\n", 'data row 1: "NA" is missing'),
        ("item,x\noak,1\nash,tall\n", '"tall" is not a number'),
        ("item,x\noak,1\noak,2\n", "several rows for these items: oak"),
        ("item,x\noak,1\n,2\n", "data row 2: the features have no item"),
        ("item,kind\noak,tree\n", "no columns of numbers"),
        ('item,v\noak,"[1, 2]"\nash,[3]\n', "row 1 has 2 numbers, but row 2 has 1"),
        ("item,v\noak,[1 2 3]\nash,[1 ... 3]\n", 'data row 2: "..." in its list'),
        ("price,x\n120,1.5\n80,2.5\n", 'whether column "price" holds the items'),
        ("item,x\n", "empty"),
    ],
)
def test_bad_features_are_refused_by_their_place(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", WORDS)
