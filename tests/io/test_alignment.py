"""Features and labels meet the right items, or are refused."""

import numpy as np
import pandas as pd
import pytest

import dcomp
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.features import read_features
from dcomp.data.io.readers.item_files import read_labels
from dcomp.data.table.alignment import check_alignment, column_order
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.models.boosting.class_labels import among, one_per_row
from dcomp.models.space.features import check_match, feature_tables
from tests.io.files import CASES, saved

FROM_0, FROM_1 = pd.Index(range(12)), pd.Index(range(1, 13))
MATRIX = np.load(CASES / "features.npy")


@pytest.mark.parametrize(
    ("name", "items", "message"),
    [
        ("features.npy", FROM_1, "numbered from 1 to 12"),
        ("features.npy", FROM_1[:-1], "12 rows without ids.*11 items, from 1 to 11"),
        ("features-extra-row.npy", FROM_0, "13 rows without ids.*12 items"),
        ("features-row-lost.npy", FROM_0, "11 rows without ids.*12 items"),
        ("features-index0.csv", FROM_1, "items 0 to 11.*numbered from 1 to 12"),
        ("features-filenames.csv", FROM_0, '"11.jpg" comes before "2.jpg"'),
    ],
)
@pytest.mark.filterwarnings("ignore:.*hold no numbers")
def test_shifted_features_are_refused_unless_vouched_for(name, items, message):
    with pytest.raises(dcomp.InputError, match=f"{message}.*`aligned=True`"):
        read_features(str(CASES / name), items, ReadOptions())
    features = read_features(str(CASES / name), items, ReadOptions(aligned=True))
    assert features.index.tolist() == list(range(len(features)))
    check_match(feature_tables(features), items)


@pytest.mark.parametrize(
    "wrap", [np.asarray, pd.DataFrame, lambda x: pd.DataFrame(x).reset_index(names="item")]
)
def test_python_refuses_what_files_do(wrap):
    check_match(feature_tables(wrap(MATRIX)), FROM_0)
    with pytest.raises(dcomp.InputError, match=r"shift by one.*dcomp\.aligned"):
        check_match(feature_tables(wrap(MATRIX)), FROM_1)
    (table,) = feature_tables(dcomp.aligned(wrap(MATRIX)))
    check_match([table], FROM_1)
    np.testing.assert_allclose(table.sample, MATRIX, rtol=1e-6)


def test_evaluate_refuses_an_extra_row():
    extra = pd.DataFrame(np.load(CASES / "features-extra-row.npy"))
    with pytest.raises(dcomp.InputError, match="13 rows"):
        dcomp.evaluate({"extra": extra}, dcomp.read(CASES / "answers0.csv"))


def test_few_answers_may_name_any_part_of_a_bare_matrix():
    random, rows = np.random.default_rng(0), pd.RangeIndex(300)
    for size in random.integers(3, 270, 200):
        named = np.sort(random.choice(300, size, replace=False))
        check_alignment(rows, "position", pd.Index(named), "The features")
        with pytest.raises(dcomp.InputError):
            check_alignment(rows, "position", pd.Index([*named, 300]), "The features")


def test_new_items_are_no_shift():
    check_alignment(pd.RangeIndex(13), "position", FROM_0, "The features", adding=True)
    check_alignment(pd.Index([12]), "id", FROM_0, "The features", adding=True)
    with pytest.raises(dcomp.InputError, match="no row for 2, 3"):
        check_alignment(pd.RangeIndex(2), "position", FROM_0, "The features", adding=True)


def test_an_index_does_not_outvote_shifted_ids(tmp_path):
    pd.DataFrame(MATRIX).assign(number=FROM_1).to_csv(tmp_path / "a.csv")
    with pytest.raises(dcomp.InputError, match=r"items 1 to 12.*from 0 to 11"):
        read_features(str(tmp_path / "a.csv"), FROM_0, ReadOptions())


def test_shifted_labels():
    with pytest.raises(dcomp.InputError, match="shift by one"):
        read_labels(CASES / "labels0.csv", known=FROM_1)
    labels = read_labels(CASES / "labels0.csv")
    for given in (labels, labels.to_dict(), labels.to_numpy(), labels.iloc[:5]):
        assert among(given, FROM_0).to_dict() == labels.iloc[: len(given)].to_dict()
        with pytest.raises(dcomp.InputError, match="shift by one"):
            among(given, FROM_1)
    with pytest.warns(dcomp.DcompWarning, match="Left out 1"):
        assert among(dcomp.aligned(labels), FROM_1).to_dict() == labels.iloc[1:].to_dict()


def test_a_bar_joins_labels_in_python_as_in_a_file(tmp_path):
    in_file = read_labels(saved(tmp_path, "item,label\np,a | b\nq,c\n"))
    for labels in ({"p": "a | b", "q": "c"}, {"p": ["a", "b"], "q": ["c|"]}):
        assert list(one_per_row(labels).items()) == list(in_file.items())


def test_columns_go_by_name():
    same, other = (
        read_features(str(CASES / f"new-{name}-order.csv"), FROM_0, ReadOptions(), adding=True)
        for name in ("same", "other")
    )
    assert other.iloc[:, column_order(other.columns, same.columns)].equals(same)
    assert column_order(["Speed", "price", "Size"], ["size", "speed"]) == [2, 0]
    assert column_order(["speed", "size"], ["x1", "x2"]) == column_order(["0", "1"], ["b", "a"]) == [0, 1]
    with pytest.raises(dcomp.InputError, match="features speed, but"):
        column_order(["size", "price"], ["size", "speed"])


def test_the_sheet_is_that_of_the_features_where_the_answers_have_none():
    source, url = (
        AnswerSource(("answers.csv",), ReadOptions(sheet="Data")),
        str(CASES / "features-sheet2.xlsx"),
    )
    (table,) = feature_tables(source.read_features([url], FROM_0))
    np.testing.assert_allclose(table.sample, MATRIX, atol=0.01)
