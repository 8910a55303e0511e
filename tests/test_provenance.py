"""Results say what made them, and name no path and no rater."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import dcomp
from dcomp.base.runtime.build import BUILD
from dcomp.data.table.provenance import fingerprint
from tests.space.studies import questions, quick, table, triplets

ROWS = triplets(np.random.default_rng(0).normal(size=(12, 2)), questions(12, 400))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(ROWS, columns=["anchor", "near", "far"])
    pd.concat([frame.assign(rater="ann"), frame[:9].assign(rater="secret")]).to_csv("secret.csv", index=False)
    return tmp_path


def test_the_fingerprint_follows_the_votes_and_the_ids_alone():
    same, distinct, counts = fingerprint(table(ROWS)), *np.unique(ROWS, axis=0, return_counts=True)
    assert (
        fingerprint(table(ROWS[::-1], npartitions=3)) == fingerprint(table(distinct, counts=counts)) == same
    )
    flipped = np.vstack([ROWS[:1, [0, 2, 1]], ROWS[1:]])
    others = [
        table(ROWS[1:]),
        table(flipped),
        table(ROWS + 1),
        dcomp.Comparisons.from_array(ROWS, "odd-one-out"),
    ]
    assert len({same, *map(fingerprint, others)}) == 5


def test_a_space_names_the_seed_that_makes_it_again(cli, folder):
    space = quick(n_components=2, random_state=None).fit(table(ROWS))
    space.save("secret.space")
    made = dcomp.Space.load("secret.space").provenance_
    assert (made["dcomp"], made["answers"]) == (BUILD, fingerprint(table(ROWS)))
    assert made["options"]["prior_weight"] == 0.7
    assert (
        quick(n_components=2, random_state=made["seed"]).fit(table(ROWS)).embedding_.equals(space.embedding_)
    )

    cli("similar", "secret.space", "--top", 2, "--out", "similar.parquet")
    found = json.loads(pq.read_schema("similar.parquet").metadata[b"dcomp.provenance"])
    assert (found["spaces"], found["options"]["top"], found["options"]["space"]) == ([made], 2, "given")


def test_folders_and_formats_with_room_hold_it(cli, folder):
    source = ["secret.csv", "--exclude-raters", "secret", "--via", "answers"]
    for name in ("scores.parquet", "scores.xlsx", "scores.csv"):
        assert cli("score", *source, "--out", name).exit_code == 0
    assert cli("cluster", *source, "--linkage", "adds", "--seed", 7, "--out", "tree").exit_code == 0
    found = [
        json.loads(pq.read_schema("scores.parquet").metadata[b"dcomp.provenance"]),
        json.loads(openpyxl.load_workbook("scores.xlsx").properties.description),
        json.loads((folder / "tree/summary.json").read_text())["provenance"],
    ]
    for made in found:
        assert (made["dcomp"], made["options"]["via"]) == (BUILD, "answers")
        assert made["answers"] == fingerprint(table(ROWS))
    assert (found[2]["command"], found[2]["seed"], found[2]["options"]["linkage"]) == ("cluster", 7, "adds")
    assert "secret" not in json.dumps(found)
    assert len(list(folder.iterdir())) == 5
