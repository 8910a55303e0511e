import numpy as np
import pytest

import dcomp
from dcomp.errors import InputError

CLEAN = "user,item,rating\n1,10,1.5\n1,20,2\n1,30,5\n2,10,4\n2,40,1\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        ("1\t10\t1.5\t99\n1\t20\t2\t99\n1\t30\t5\t99\n2\t10\t4\t99\n2\t40\t1\t99\n", {}),
        ("when,movieId,userId,rating\n0,10,1,1.5\n0,20,1,2\n0,30,1,5\n0,40,2,1\n", {}),
        ("x,y,z\n1.5,10,1\n2,20,1\n5,30,1\n1,40,2\n", {"columns": "z,y,x"}),
    ],
)
def test_layouts(tmp_path, text, options):
    (tmp_path / "ratings.csv").write_text(text)
    oracle = dcomp.read(tmp_path / "ratings.csv", kind="ratings", **options)
    assert oracle.items.tolist() == [10, 20, 30, 40]
    assert oracle.compare(*np.array([[0, 1, 0, 2], [2, 0, 2, 1], [0, 1, 0, 3]]).T).tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("1,20,3\n", {}, "ratings.csv: User 1 rated item 20 more than once, in data rows 2 and 6"),
        ("3,20,good\n", {}, 'ratings.csv: column "rating", data row 6: "good" is not a number'),
        ("", {"columns": "user,item"}, "three `columns=`"),
        ("", {"min_ratings": 2}, "1 of the 4 rated items"),
    ],
)
def test_bad_files(tmp_path, extra, options, message):
    (tmp_path / "ratings.csv").write_text(CLEAN + extra)
    with pytest.raises(InputError, match=message):
        dcomp.read(tmp_path / "ratings.csv", kind="ratings", **options)
