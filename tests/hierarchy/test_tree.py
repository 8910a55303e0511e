import json
import pickle

import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from dcomp import Hierarchy, Tree
from dcomp.errors import InputError
from tests.hierarchy.cases import random_case

SMALL = [[0, 2, 1, 2], [1, 3, 2.5, 3]]
FORMAT_1 = (
    '{"format":"dcomp-tree","version":1,"items":["7","007","NA"],"linkage":[[0,2,1.0,2],[1,3,2.5,3]]}\n'
)


@pytest.mark.usefixtures("untested_for_noise")
def test_cuts_agree_with_scipy():
    tree = Hierarchy(via="answers").fit(random_case(0, 25, 400).table()).tree_
    for k in range(1, 26):
        assert tree.cut(k).nunique() == k
        assert np.array_equal(tree.cut(k), cut_tree(tree.linkage, k).ravel())
        assert adjusted_rand_score(tree.cut(k), fcluster(tree.linkage, k, "maxclust")) == 1


@pytest.mark.parametrize("k", [0, 4, 1.5, "2"])
def test_impossible_cuts_are_refused(k):
    with pytest.raises(InputError, match="from 1 to 3"):
        Tree(SMALL).cut(k)


def test_leaves_are_put_in_id_order():
    tree = Tree(linkage([[0.0], [10.0], [1.0]]), ["z", "m", "a"])
    assert list(tree.items) == ["a", "m", "z"]
    assert tree.cut(2).to_dict() == {"a": 0, "m": 1, "z": 0}


def test_newick_quotes_whatever_could_be_misread():
    assert Tree(SMALL).to_newick() == "(1:2.5,(0:1,2:1):1.5);"
    tree = Tree(SMALL, ["a_b", "it's (x), y: [z];", "é f"])
    assert tree.to_newick() == "('it''s (x), y: [z];':2.5,('a_b':1,'é f':1):1.5);"


def test_a_chain_needs_no_recursion(tmp_path):
    n = 5000
    steps = np.arange(1, n)
    tree = Tree(np.column_stack([steps, np.r_[0, n + steps[:-1] - 1], steps, steps + 1]))
    assert tree.to_newick().count("(") == n - 1
    assert tree.cut(3).value_counts().tolist() == [n - 2, 1, 1]
    tree.save(tmp_path / "chain.json")
    assert Tree.load(tmp_path / "chain.json") == pickle.loads(pickle.dumps(tree)) == tree


@pytest.mark.parametrize("items", [[2**63 - 1, -5, 2**53 + 1], [2**64 - 1, 2**70, 1], ["é\n", "=1", '"']])
def test_ids_survive_saving(items):
    Tree(SMALL, items).save("memory://trees/tree.json")
    loaded = Tree.load("memory://trees/tree.json")
    assert loaded == Tree(SMALL, items)
    assert {item.strip() if isinstance(item, str) else item for item in items} == set(loaded.items)


def test_format_one_stays_as_it_is(tmp_path):
    (tmp_path / "tree.json").write_text(FORMAT_1)
    tree = Tree.load(tmp_path)
    assert tree.cut(2).to_dict() == {"7": 0, "007": 1, "NA": 0}
    tree.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == FORMAT_1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORMAT_1[:60], "not a whole tree file"),
        ("[1]", "not a tree file"),
        (FORMAT_1.replace('"version":1', '"version":3'), "Upgrade dcomp"),
        (FORMAT_1.replace(',"NA"', ""), "damaged.*2 ids"),
        (json.dumps({"format": "dcomp-tree", "version": 1}), "damaged"),
        (None, "no tree at"),
    ],
)
def test_bad_files_are_explained(tmp_path, text, message):
    if text:
        (tmp_path / "tree.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Tree.load(tmp_path / "tree.json")


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1, 1]], "four numbers"),
        ([[0, 1, 1, 2], [2]], "four numbers"),
        ([[0, 3, 1, 2], [1, 2, 2, 3]], "Row 1 .* does not exist"),
        ([[0, 1, 1, 2], [1, 3, 2, 3]], "Row 2 .* second time"),
        ([[0, 1, 1, 2], [2, 3, 2, 4]], "Row 2 .* size"),
        ([[0, 1, np.nan, 2]], "missing"),
    ],
)
def test_bad_linkages_are_explained(matrix, message):
    with pytest.raises(InputError, match=message):
        Tree(matrix)


def test_ids_stay_text_in_html():
    page = Tree(SMALL, ["<script>", "b", "c"])._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
