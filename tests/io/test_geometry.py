import re

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.whole_tables import read_plain
from tests.io.files import CASES, saved

NAMES = ["cow", "ant", "bee"]
POINTS = pd.DataFrame({"x": [0.0, 3.0, -1.5], "y": [0.0, 4.0, 2.0]}, index=NAMES)
MATRIX = pd.DataFrame(np.linalg.norm(POINTS.values[:, None] - POINTS.values, axis=2), NAMES, NAMES)
NUMBERED = MATRIX.set_axis([30, 10, 20]).set_axis([30, 10, 20], axis=1)


def assert_holds(oracle, ids):
    codes = oracle.items.get_indexer(ids).astype(np.int32)
    assert sorted(oracle.items) == sorted(ids)
    np.testing.assert_allclose(oracle.distances(codes, codes), MATRIX)


@pytest.mark.parametrize(
    ("text", "options", "ids"),
    [
        (POINTS.to_csv(), {}, NAMES),
        (POINTS.to_csv(header=False), {}, NAMES),
        (POINTS.to_csv(index=False), {}, [0, 1, 2]),
        (POINTS.to_csv(index=False, header=False, sep=" "), {}, [0, 1, 2]),
        (POINTS.reset_index(names="animal").to_csv(), {}, NAMES),
        (POINTS.assign(animal=NAMES).to_csv(index=False), {}, NAMES),
        (POINTS.assign(ID=[5, 6, 7]).to_csv(index=False), {}, [5, 6, 7]),
        (POINTS.assign(n=[5, 6, 7], z=1).to_csv(), {"id": "n", "columns": "x,y"}, [5, 6, 7]),
        (pd.DataFrame(POINTS.values).to_csv(), {}, [0, 1, 2]),
        (POINTS.to_csv(sep=";", decimal=","), {"decimal": ","}, NAMES),
        ("Points\n\n" + POINTS.to_csv().replace("-", "\u2212").replace("\n", "\r\n\r\n"), {}, NAMES),
    ],
)
def test_points(tmp_path, text, options, ids):
    assert_holds(dcomp.read(saved(tmp_path, text), kind="points", **options), ids)


@pytest.mark.parametrize(
    ("text", "options", "ids"),
    [
        (MATRIX.to_csv(), {}, NAMES),
        (MATRIX.to_csv(index_label="animal"), {}, NAMES),
        (MATRIX[sorted(NAMES)].to_csv(), {}, NAMES),
        (MATRIX.to_csv(index=False), {}, NAMES),
        (MATRIX[NAMES[::-1]].assign(animal=NAMES).to_csv(index=False), {}, NAMES),
        (MATRIX.to_csv(header=False), {}, NAMES),
        (MATRIX.reset_index(drop=True).to_csv(), {}, NAMES),
        (MATRIX.to_csv(index=False, header=False), {}, [0, 1, 2]),
        (NUMBERED.to_csv(), {}, [30, 10, 20]),
        (NUMBERED.to_csv(index_label="id"), {}, [30, 10, 20]),
        (NUMBERED.to_csv(index=False), {"header": True}, [30, 10, 20]),
    ],
)
def test_distances(tmp_path, text, options, ids):
    assert_holds(dcomp.read(saved(tmp_path, text), kind="distances", **options), ids)


@pytest.mark.parametrize(("kind", "frame"), [("points", POINTS), ("distances", MATRIX)])
def test_binary_formats(tmp_path, kind, frame):
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    np.save(tmp_path / "a.npy", frame.to_numpy())
    frame.reset_index(names="animal").to_parquet(tmp_path / "b.parquet")
    for name, ids in [("a.parquet", NAMES), ("b.parquet", NAMES), ("a.xlsx", NAMES), ("a.npy", [0, 1, 2])]:
        assert_holds(dcomp.read(tmp_path / name, kind=kind), ids)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,2\n3,NaN\n", {}, 'column "y", data row 2: "NaN" is missing, NaN or infinite'),
        ("x,y\n1,2\n3,\n", {}, "data row 2: the value is missing"),
        ("x;y\n1,5;2\n3;4\n", {}, '"1,5" has a comma.*`decimal='),
        ("1,5;2,5\n3,5;4,5\n", {}, '"1,5" has a comma.*`decimal='),
        ("x;y\n1.234,5;2\n3;4\n", {"decimal": ","}, "thousands separators"),
        ("x,kind\n1,cat\n3,cat\n", {}, '"cat" is not a number.*`columns=`'),
        ("id,x\n1,2\n1,3\n", {}, "repeated: 1"),
        ("id,x\na,2\nb,3\nTotal,5\n", {}, "sums up the others"),
        ("0,1,2\n1,0,3\n", {"kind": "distances"}, "must be square, but this has 2 rows and 3 columns"),
        (NUMBERED.to_csv(index=False), {"kind": "distances"}, "is a header.*`header=True`"),
        (
            MATRIX.rename({"cow": "elk"}).to_csv(),
            {"kind": "distances"},
            r"rows and of the columns differ \(elk\)",
        ),
    ],
)
def test_bad_numbers(tmp_path, text, options, message):
    with pytest.raises(dcomp.InputError, match=message):
        dcomp.read(saved(tmp_path, text), **{"kind": "points", **options})


@pytest.mark.parametrize(
    "text",
    [
        "item,label\nant,small\ncow,large\nbee,small\n",
        "\ufeffMy labels\n\nItem ; Label\r\n ant; small\r\n;\r\ncow;large\r\nbee;small",
        ",item,label\n0,ant,small\n1,cow,large\n2,bee,small\n",
        ",label\nant,small\ncow,large\nbee,small\n",
        "ant\tsmall\ncow\tlarge\nbee\tsmall\n",
    ],
)
def test_side_files(tmp_path, text):
    table = read_plain(saved(tmp_path, text))
    assert [column.to_pylist() for column in table.columns] == [
        ["ant", "cow", "bee"],
        ["small", "large", "small"],
    ]


def test_a_column_of_names_is_not_split_at_spaces(tmp_path):
    table = read_plain(saved(tmp_path, "red car\nblue car\n"), ReadOptions(header=False))
    assert table.to_pydict() == {"1": ["red car", "blue car"]}


FIVE = pd.read_csv(CASES / "dist-full.csv", index_col=0)


def all_distances(oracle):
    codes = np.arange(len(oracle.items), dtype=np.int32)
    return pd.DataFrame(oracle.distances(codes, codes), oracle.items, oracle.items)


@pytest.mark.parametrize("blank", ["", "NA", "-", "0"])
@pytest.mark.parametrize("ids", ["both", "above", "beside", "none"])
@pytest.mark.parametrize("part", ["lower", "upper", "below", "above", "off"])
def test_a_matrix_may_lack_a_triangle_or_its_diagonal(tmp_path, part, ids, blank):
    lower = np.tri(5, dtype=bool)
    kept = {"lower": lower, "upper": lower.T, "below": ~lower.T, "above": ~lower, "off": lower != lower.T}[
        part
    ]
    text = FIVE.where(kept).to_csv(
        na_rep=blank, header=ids in ("both", "above"), index=ids in ("both", "beside")
    )
    order = range(5) if ids == "none" else FIVE.index
    for each in {text, re.sub(",+\n", "\n", text)}:
        found = all_distances(dcomp.read(saved(tmp_path, each), kind="distances"))
        np.testing.assert_allclose(found.loc[order, order], FIVE)


def test_a_triangle_as_r_prints_it_and_in_python(tmp_path):
    below = FIVE.where(np.tri(5, k=-1, dtype=bool))
    path = saved(tmp_path, below.iloc[1:, :-1].to_csv())
    for oracle in (dcomp.read(path, kind="distances"), dcomp.oracles.Distances(below)):
        np.testing.assert_allclose(all_distances(oracle).loc[FIVE.index, FIVE.index], FIVE)
    below.iloc[3, 1] = np.nan
    with pytest.raises(dcomp.InputError, match="hold NaN"):
        dcomp.read(saved(tmp_path, below.to_csv()), kind="distances")


def test_similarities(tmp_path):
    right = dcomp.centrality(dcomp.read(CASES / "dist-full.csv", kind="distances"))
    for name in ("dist-upper", "dist-lower-blank", "dist-blank-diagonal"):
        assert dcomp.centrality(dcomp.read(CASES / f"{name}.csv", kind="distances")).equals(right)
    counts = (200 - 100 * FIVE).where(np.tri(5, k=-1, dtype=bool), 0)
    for path in (CASES / "similarities.csv", saved(tmp_path, counts.to_csv())):
        assert dcomp.centrality(dcomp.read(path, kind="similarities")).equals(right)
    with pytest.raises(dcomp.InputError, match='kind="similarities"'):
        dcomp.read(CASES / "similarities.csv", kind="distances")
