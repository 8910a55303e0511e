"""Declares three kinds in the source of `kinds.py`, changes nothing else, and puts each through the product."""

import importlib.util
import itertools
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcomp

DECLARATIONS = """
    Kind("farthest", "which of two items is less like an anchor", "on {}, {} and {}", ("base", "unlike", "like"),
         ("base", "far_left", "far_right"), ("left", "right"), anchors=1, pair=(0, 1), farthest=True),
    Kind("nearest-of-three", "which of three items is most like an anchor", "on {}, {}, {} and {}",
         ("target", "best", "rest1", "rest2"), ("target", "a", "b", "c"), ("left", "middle", "right"),
         anchors=1, pair=(0, 1)),
    Kind("louder", "which of two items is louder", "on {} and {}", ("loud", "quiet"),
         ("loud_left", "loud_right"), ("left", "right")),
"""
POINTS = np.random.default_rng(0).normal(size=(14, 2))
DISTANCES = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)
# How a person would answer: the option with the highest number is picked.
APPEAL = {
    "farthest": lambda anchor, *options: DISTANCES[anchor, options],
    "nearest-of-three": lambda anchor, *options: -DISTANCES[anchor, options],
    "louder": lambda *options: POINTS[options, 0],
}


def declare():
    spec = importlib.util.find_spec("dcomp.data.table.kinds")
    assert spec.name not in sys.modules
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    source = Path(spec.origin).read_text().replace("_DECLARED = (", f"_DECLARED = ({DECLARATIONS}")
    exec(source, vars(module))
    return module.KINDS


def rows_of(table):
    return Counter(map(tuple, table.to_array().tolist()))


def question_of(kind, row):
    return *row[: kind.anchors], frozenset(row[kind.anchors :])


def read_a_trial_list(kind, folder):
    """The table, and every question's true answer with the other options in order."""
    lists, truth = [], set()
    for row in itertools.permutations(range(len(POINTS)), len(kind.columns)):
        anchor, options = row[: kind.anchors], row[kind.anchors :]
        picked = options[APPEAL[kind.name](*row).argmax()]
        others = [each for each in options if each != picked]
        truth.add((*anchor, picked, *sorted(others)))
        lists.append([*row, picked, (*anchor, picked, *others)])
    frame = pd.DataFrame(lists, columns=[*kind.shown, "choice", "row"]).sample(
        3000, replace=True, random_state=0
    )
    expected = Counter(frame.pop("row"))
    frame.loc[-1] = [0] * (len(kind.columns) - 1) + [int(len(kind.columns) > 2), 0]
    frame.assign(rater=np.arange(len(frame)) % 3).to_csv(folder / "list.csv", index=False)
    table = dcomp.read(folder / "list.csv")
    assert (table.kind, rows_of(table), table.skipped) == (kind.name, expected, {"catch trial": 1})
    assert table.catch_trials == {"0": (1, int(kind.farthest))}
    return table, truth


def store_split_and_export(kind, table, folder):
    dcomp.ingest(folder / "list.csv", folder / "store")
    (folder / "copy.csv").write_text((folder / "list.csv").read_text().replace(",", ";"))
    dcomp.ingest(folder / "copy.csv", folder / "store", append=True)
    dcomp.export(folder / "store", folder / "out.parquet")
    table.to_frame()[list(kind.columns)].compute().to_parquet(folder / "plain.parquet", index=False)
    for name in ("store", "out.parquet", "plain.parquet"):
        again = dcomp.read(folder / name)
        assert (again.kind, rows_of(again)) == (kind.name, rows_of(table))

    train, test = map(rows_of, table.split())
    assert train + test == rows_of(table)
    assert 0.1 < test.total() / table.n_rows < 0.3
    assert not {question_of(kind, row) for row in train} & {question_of(kind, row) for row in test}
    assert table.cap_repeats(1).to_array().shape[0] == len({question_of(kind, row) for row in train + test})


def sample_and_fit(kind, table, truth):
    simulated = rows_of(dcomp.oracles.Points(POINTS).sample(kind.name, share=1))
    assert Counter((*row[:2], *sorted(row[2:])) for row in simulated.elements()) == Counter(truth)
    space = dcomp.Space(2).fit(table)
    asked = dcomp.oracles.Points(POINTS).sample("triplet", share=1)
    assert dcomp.evaluate(space, asked)["accuracy"].iloc[0] > 0.9
    assert dcomp.evaluate(space, table)["accuracy"].iloc[0] > 0.9


def main(root):
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    kinds, tables = declare(), {}
    for name in APPEAL:
        (folder := root / name).mkdir()
        tables[name], truth = read_a_trial_list(kinds[name], folder)
        store_split_and_export(kinds[name], tables[name], folder)
        if kinds[name].pair:
            sample_and_fit(kinds[name], tables[name], truth)
        with pytest.raises(dcomp.InputError):
            dcomp.centrality(tables[name], via="answers")
        print(name)

    triplets = tables["farthest"].to_kind("triplet")
    anchor, near, far = triplets.to_array().T
    assert (DISTANCES[anchor, near] < DISTANCES[anchor, far]).all()
    assert rows_of(triplets.to_kind("farthest")) == rows_of(tables["farthest"])
    with pytest.raises(dcomp.InputError, match="Fit a space"):
        tables["nearest-of-three"].to_kind("triplet")
    for method in (dcomp.Space().fit, dcomp.Hierarchy().fit, dcomp.Embedding().fit, dcomp.centrality):
        with pytest.raises(dcomp.InputError, match="louder"):
            method(tables["louder"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
