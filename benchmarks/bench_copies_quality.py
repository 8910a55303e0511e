"""How often an ingest takes copies for votes or votes for copies, in simulated lakes and studies."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import dcomp
from benchmarks.harness import Result
from tests.store.lake import Lake, Undecided, studies, write

N_STEPS = 30


def run(quick):
    n_runs = 2 if quick else 10
    for n_items, raters in [(300, 0), (40, 0), (15, 9), (15, 0)]:
        wrong = refusals = 0
        for seed in range(100, 100 + n_runs):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    refusals += Lake(Path(folder), seed, n_items, raters).live(N_STEPS)
                except Undecided:
                    refusals += 1
                except AssertionError as error:
                    wrong += 1
                    print(f"Seed {seed}: {error}")
        name = f"Histories of a lake with {n_items} items and {raters} raters that end wrong"
        yield Result(name, wrong, "", at_most=0, detail=f"of {n_runs}, with {refusals} refusals")
    outcomes = Counter()
    for seed in range(100, 100 + 2 * n_runs):
        for design, files in studies(np.random.default_rng(seed)):
            outcomes[design, _outcome(files)] += 1
    for outcome in ("lose rows", "are refused"):
        found = {design: n for (design, each), n in outcomes.items() if each == outcome}
        detail = f"of {outcomes.total()}: {found or 'none'}"
        yield Result(
            f"Studies without copies that {outcome}", sum(found.values()), "", at_most=0, detail=detail
        )


def _outcome(files):
    with tempfile.TemporaryDirectory() as folder:
        try:
            for number, rows in enumerate(files):
                write(Path(folder, "in", f"{number}.csv"), rows)
                if number % 3 == 2:
                    done = dcomp.ingest(Path(folder, "in"), Path(folder, "store"), append=True)
        except dcomp.InputError:
            return "are refused"
        return "right" if done.rows == sum(map(len, files)) else "lose rows"
