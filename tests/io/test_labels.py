import pandas as pd
import pytest

from dcomp.data.io.readers.item_files import read_items, read_labels
from dcomp.errors import InputError

KNOWN = pd.Index(["007", "NA", "b", "c"])
EXPECTED = [("007", "x"), ("007", "None"), ("NA", 2)]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("item,label\n007,x|None\nNA,2\nb,\n", None),
        ("item;label\r\n007; x \r\n007;None\r\n\r\nNA;2.0\r\n", None),
        ("007,x | None|\nNA,2\n", None),
        ("car,kind\n007,x|None\nNA,2\n", None),
        ("Label,thing\nx|None,007\n2,NA\n", None),
        (",item,label\n0,007,x|None\n1,NA,2\n", None),
        ("note,label,item\n,x|None,007\nok,2,NA\n", None),
        ("id,title,genres\n007,A,x|None\nNA,B,2\n", "id,genres"),
        ("A,x|None,007\nB,2,NA\n", "3,2"),
    ],
)
def test_files_as_people_save_them(tmp_path, text, columns):
    (tmp_path / "labels.csv").write_text(text)
    assert list(read_labels(tmp_path / "labels.csv", columns, known=KNOWN).items()) == EXPECTED


def test_lists_in_parquet(tmp_path):
    pd.DataFrame({"item": [1, 2, 3], "label": [["a", "b"], [], ["c"]]}).to_parquet(
        tmp_path / "labels.parquet"
    )
    assert list(read_labels(tmp_path / "labels.parquet", known=KNOWN).items()) == [
        (1, "a"),
        (1, "b"),
        (3, "c"),
    ]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("id,title,kind\nb,B,x\n", None, "Name the two with `label_columns=`"),
        ("item,label\nb,x\n", "item,genre", r'no column "genre" \(`label_columns=`\)'),
        ("item,label\nb,x\n", "item", "takes two columns"),
        ("item,label\nb,x\n,y\n", None, "data row 2: a label has no item"),
        ("", None, "empty"),
    ],
)
def test_bad_files(tmp_path, text, columns, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "labels.csv", columns, known=KNOWN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("item\nc\nb\nc\n", ["c", "b"]),
        ("c\nb\n", ["c", "b"]),
        ("c\n", ["c"]),
        ("name\nc\n", ["c"]),
        ("new\nc\n", ["new", "c"]),
        ("label,item\nx,c\n", ["c"]),
    ],
)
def test_lists_of_items(tmp_path, text, expected):
    (tmp_path / "items.csv").write_text(text)
    assert read_items(tmp_path / "items.csv", known=KNOWN).tolist() == expected
