import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dcomp.data.store.format.samples import row_hashes
from dcomp.data.table.block import Block
from dcomp.data.table.kinds import KINDS
from dcomp.data.table.questions import fails_catch_trial, question_hashes, repeats_an_item

# For each kind: its pairs on offer, its triplets, and the catch trials that fail, with 0 as the item shown twice.
BY_HAND = {
    "triplet": (((0, 1), (0, 2)), ((0, 1, 2),), {(0, 1, 0)}),
    "quadruplet": (((0, 1), (2, 3)), (), {(0, 1, 0, 0), (1, 0, 0, 0), (0, 1, 1, 1), (1, 0, 1, 1)}),
    "most-central": (((1, 2), (0, 1), (0, 2)), ((1, 0, 2), (2, 0, 1)), {(1, 0, 0)}),
    "odd-one-out": (((1, 2), (0, 1), (0, 2)), ((1, 2, 0), (2, 1, 0)), {(0, 0, 1), (0, 1, 0)}),
}
# For the row (5, 9, 2) or (5, 9, 2, 7): its question's hash, and the store's hash of the row.
HASHES = {
    "triplet": (0x4D3670D3F7BA1B24, 0x10796D2E67C4EE71),
    "quadruplet": (0xF2C7FA810321C876, 0x4F26FC1F1E8DF431),
    "most-central": (0x495337042B2BCC9F, 0x10796D2E67C4EE71),
    "odd-one-out": (0x495337042B2BCC9F, 0x10796D2E67C4EE71),
}


@pytest.mark.parametrize("kind", BY_HAND)
def test_what_follows_from_a_declaration(kind):
    pairs, triplets, failing = BY_HAND[kind]
    assert (KINDS[kind].pairs, KINDS[kind].triplets) == (pairs, triplets)
    rows = np.array(list(itertools.product([0, 1], repeat=len(KINDS[kind].columns))))
    rows = rows if kind == "quadruplet" else rows[rows.sum(axis=1) <= 1]
    assert repeats_an_item(list(rows.T), kind).all()
    assert set(map(tuple, rows[fails_catch_trial(list(rows.T), kind)].tolist())) == failing


@pytest.mark.parametrize("kind", HASHES)
def test_the_hashes_that_files_keep_never_change(kind):
    block = Block([[5], [9], [2], [7]][: len(KINDS[kind].columns)])
    assert (question_hashes(block, kind)[0], row_hashes(block, kind)[0]) == HASHES[kind]


def test_a_new_kind_needs_only_its_declaration(tmp_path):
    """In a process of its own, because modules derive their tables of kinds as they are imported."""
    command = [sys.executable, "-m", "tests.table.made_up_kinds", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["farthest", "nearest-of-three", "louder"]), (
        done.stderr
    )
