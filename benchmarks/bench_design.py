"""Choosing questions, against the warm refit that comes before it."""

from collections.abc import Iterator

import numpy as np

import dcomp
from benchmarks.harness import Result, best_times, slowdown, unseen
from dcomp.oracles import Points


def run(quick: bool) -> Iterator[Result]:
    n_items, batch = (200, 1000) if quick else (2000, 10_000)
    choosing, refitting = contenders(n_items, batch)
    times = best_times({"choosing": choosing, "refitting": refitting})
    name = f"Choosing {batch:,} questions among {n_items:,} items, against the warm refit"
    yield slowdown(name, times["choosing"], times["refitting"], at_most=1)


def contenders(n_items: int, batch: int):
    points = Points(np.random.default_rng(0).normal(size=(n_items, 10)))
    earlier, answers = (points.sample("triplet", n * batch, flip=0.1).persist() for n in (19, 20))
    space = dcomp.Space(similarity="distance", prior_weight=0.67, warm_start=True).fit(earlier)
    return (
        lambda: dcomp.ask(unseen(answers), n_questions=batch, space=space),
        lambda: space.fit(unseen(answers)),
    )
