"""The memory of a batch for 100,000 items: the first design, the fit to its answers, and each goal's next batch."""

import sys
from collections.abc import Iterator

import numpy as np

import dcomp
from benchmarks.harness import Result, run_python


def run(quick: bool) -> Iterator[Result]:
    n_items = 2000 if quick else 100_000
    seconds, peak = run_python("-m", "benchmarks.bench_design_scale", n_items)
    detail = f"{20 * n_items:,} answers, then {n_items:,} questions for each goal; {seconds:.0f} s"
    yield Result(f"Memory of ask for {n_items:,} items", peak.total, "GiB", at_most=4, detail=detail)


def study(n_items: int) -> None:
    points = np.random.default_rng(0).normal(size=(n_items, 3))
    trials = dcomp.ask(items=n_items, n_questions=20 * n_items)
    left, right = (
        np.linalg.norm(points[trials.anchor] - points[trials[side]], axis=1) for side in ("left", "right")
    )
    answers = dcomp.Comparisons.from_frame(
        trials.assign(choice=trials.left.where(left < right, trials.right)), "triplet"
    )
    space = dcomp.Space(3, similarity="distance", prior_weight=0.56).fit(answers)
    assert "chosen" in set(dcomp.ask(answers, n_questions=n_items, space=space)["purpose"])
    dcomp.ask(answers, n_questions=n_items, goal="outliers")


if __name__ == "__main__":
    study(int(sys.argv[1]))
