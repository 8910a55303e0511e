"""A scale with its intervals against evalica's Bradley-Terry scores alone, from the same Parquet file."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result, best_times, speedup, work_folder
from benchmarks.simulated_preferences import votes


def run(quick: bool) -> Iterator[Result]:
    with work_folder() as folder:
        sizes = [(200, 100_000), (1000, 20_000)] if quick else [(200, 10**7), (10_000, 2 * 10**6)]
        for n_raters, (n_items, n_rows) in itertools.product((0, 5000), sizes):
            path = folder / f"preferences-{n_items}-{n_rows}-{n_raters}.parquet"
            if not path.exists():
                as_shown(n_items, n_rows, n_raters).to_parquet(path, index=False)
            size = f"{n_rows:,} rows of {n_items:,} items by {n_raters or 'unnamed'} raters"
            # evalica ignores raters, so with them it does a smaller job.
            yield from _race(path, size, 3 if n_items < 5000 else 1, None if n_raters else 5)


def as_shown(n_items: int, n_rows: int, n_raters: int) -> pd.DataFrame:
    """The layout of evalica's own examples: left, right and winner, as text, with ties."""
    frame = votes(0, n_items, n_rows, tie_odds=0.3, bias=0.1, n_raters=n_raters, guessers=0.2)[0]
    names, first = pd.Index([f"model-{item}" for item in range(n_items)]), frame["position"] == 1
    sides = {
        "left": frame["winner"].where(first, frame["loser"]),
        "right": frame["loser"].where(first, frame["winner"]),
    }
    winner = pd.Index(["tie", "left", "right"])[frame["position"].mask(frame["tie"], 0)]
    shown = pd.DataFrame({side: names[codes] for side, codes in sides.items()} | {"winner": winner})
    return shown.assign(worker=frame["rater"]) if n_raters else shown


def ours(path) -> pd.Series:
    return dcomp.Scale().fit(dcomp.read(path)).scores_["score"]


def theirs(path) -> pd.Series:
    import evalica

    frame = pd.read_parquet(path)
    winners = frame["winner"].map(
        {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    )
    return np.log(evalica.bradley_terry(frame["left"], frame["right"], winners).scores)


def _race(path, size: str, rounds: int, target: float | None) -> Iterator[Result]:
    found = {"dcomp": ours(path)}  # It also loads the kernels.
    times = best_times(
        {"dcomp": lambda: ours(path), "evalica": lambda: found.update(evalica=theirs(path))}, rounds
    )
    yield speedup(
        f"A scale with intervals from {size}: faster than evalica", times["dcomp"], times["evalica"], target
    )
    yield Result("The correlation of their scores", found["dcomp"].corr(found["evalica"]), "")
