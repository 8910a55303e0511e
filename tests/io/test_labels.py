import pandas as pd
import pytest

from dcomp.data.io.readers.item_files import read_items, read_labels
from dcomp.errors import DcompWarning, InputError
from tests.io.files import CASES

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


@pytest.mark.parametrize("known", [None, pd.Index(["barn owl", "red hen"])])
@pytest.mark.parametrize("name", ["items.txt", "items.csv"])
@pytest.mark.parametrize("top", ["", "item\n", "Item name\n", "Study items\n\nitem\n", "# from the pilot\n"])
@pytest.mark.filterwarnings("ignore:.*as a title")
def test_a_list_keeps_its_names_whole(tmp_path, top, name, known):
    (tmp_path / name).write_text(top + (CASES / "items-two-words.txt").read_text().replace("d h", "d\u00a0h"))
    right = ["barn owl", "red hen", "city bus", "old van", "grey fox", "blue car"]
    assert read_items(tmp_path / name, known=known).tolist() == right


def test_lists_with_titles_commas_and_further_columns(tmp_path):
    with pytest.warns(DcompWarning, match='skipped "Study items"'):
        assert len(read_items(CASES / "items-title.csv")) == 5
    for text, right in [
        ("yes, please\nno, thanks\n", ["yes, please", "no, thanks"]),
        ("ego\nid\nname\n", ["ego", "id", "name"]),
        ("item 1\nitem 2\n", ["item 1", "item 2"]),
        ("item weight\nowl 2\nhen 3\n", ["owl", "hen"]),
        ("item,weight\nowl,2\nhen,3\n", ["owl", "hen"]),
    ]:
        (tmp_path / "a.txt").write_text(text)
        assert read_items(tmp_path / "a.txt").tolist() == right
    (tmp_path / "a.txt").write_text("My birds\n\nowl\nhen\n")
    with pytest.raises(InputError, match="a title or an item"):
        read_items(tmp_path / "a.txt")
    assert read_items(tmp_path / "a.txt", header=True).tolist() == ["owl", "hen"]
