"""How good the default groups are, whether their number is found, and what support says. Most answers are simulated."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks.harness import Result, shared_data
from benchmarks.simulated import CLUSTERS, FLIP, clustered_points
from dcomp.metrics import revenue
from dcomp.oracles import Points


def run(quick: bool) -> Iterator[Result]:
    seeds = range(1 if quick else 3)
    with warnings.catch_warnings(action="ignore", category=dcomp.DcompWarning):
        if (data := shared_data()) is not None:
            yield from cars(data, 10 if quick else 100)
        n_items = 1000 if quick else 5000
        cases = [clustered_points(n_items, seed) for seed in seeds]
        yield from known_groups(f"ten groups of {n_items:,} points", cases, 200 * n_items, 0.93, CLUSTERS)
        pixels, digits = load_digits(return_X_y=True)
        yield from known_groups("digits", [(Points(pixels), pd.Series(digits))] * len(seeds), 400_000, 0.6)
        yield from one_group(seeds)
        yield from both_ways()


def known_groups(name, cases, n_answers, at_least, count=None) -> Iterator[Result]:
    rows = []
    for seed, (oracle, truth) in enumerate(cases):
        answers = oracle.sample("triplet", n_answers, flip=FLIP, random_state=seed).persist()
        model = dcomp.Hierarchy(n_clusters=10).fit(answers)
        commonest = truth.groupby(model.labels_).transform(lambda group: group.mode()[0])
        rows.append(
            {
                "index": adjusted_rand_score(truth, model.labels_),
                "adds": adjusted_rand_score(
                    truth, dcomp.Hierarchy("adds", n_clusters=10).fit_predict(answers)
                ),
                "confidence": model.confidence_.mean(),
                "right": (truth == commonest).mean(),
                "count": dcomp.Hierarchy(n_clusters="auto").fit(model.space_).n_clusters_,
            }
        )
    found = pd.DataFrame(rows)
    detail = (
        "adds {adds:.3f}; mean confidence {confidence:.3f}, with {right:.3f} in their group's commonest class"
    )
    title = f"{name}, from {n_answers:,} answers"
    yield Result(
        f"Adjusted Rand index of {title}",
        found["index"].mean(),
        "",
        at_least,
        detail=detail.format(**found.mean()),
    )
    yield Result(
        f"Groups chosen for {title}", found["count"].mean(), "", count, count, str(found["count"].tolist())
    )


def one_group(seeds) -> Iterator[Result]:
    for shape in ("standard_normal", "random"):
        counts = []
        for seed in seeds:
            draw = getattr(np.random.default_rng(seed), shape)
            for n_dimensions, answers_an_item in ((2, 10), (5, 30), (3, 300)):
                oracle = Points(draw((400, n_dimensions)))
                answers = oracle.sample("triplet", 400 * answers_an_item, flip=FLIP, random_state=seed)
                counts.append(dcomp.Hierarchy(n_clusters="auto").fit(answers).n_clusters_)
        name = "uniform cubes" if shape == "random" else "Gaussian clouds"
        yield Result(
            f"Most groups chosen for {len(counts)} {name}", max(counts), "", at_most=1, detail=str(counts)
        )


def both_ways() -> Iterator[Result]:
    oracle, _ = clustered_points(300)
    fresh = oracle.sample("triplet", 300_000, random_state=1).persist()
    for votes in (0.25, 1, 4, 16):
        answers = oracle.sample("triplet", int(votes * 300 * 299 / 2), flip=FLIP).persist()
        counted, inferred = (
            revenue(dcomp.Hierarchy(via=via).fit(answers).tree_, fresh) for via in ("answers", "space")
        )
        name = f"Revenue on fresh answers, by the answers over through a space, at {votes} votes a pair"
        yield Result(name, counted / inferred)


def cars(data, n_resamples) -> Iterator[Result]:
    rows = np.loadtxt(data / "car" / "ALL.csv", int, delimiter=",")
    answers = dcomp.Comparisons.from_array(rows, "most-central")
    classes = pd.read_csv(data / "car" / "classes.csv")["label"]
    model = dcomp.Hierarchy(n_clusters=4, n_resamples=n_resamples).fit(answers)
    adds = adjusted_rand_score(classes, dcomp.Hierarchy("adds", n_clusters=4).fit_predict(answers))
    index = adjusted_rand_score(classes, model.labels_)
    yield Result("Adjusted Rand index of four groups of the cars", index, "", 0.67, detail=f"adds {adds:.3f}")
    guesses = dcomp.Comparisons.from_array(np.random.default_rng(0).permuted(rows, axis=1), "most-central")
    noise = dcomp.Hierarchy(n_resamples=n_resamples).fit(guesses)
    for name, fitted in (("the cars", model), ("guesses at the cars' questions", noise)):
        strict = (fitted.strict_support_.iloc[:-1] >= 0.5).sum()
        detail = f"of 58; {strict} recur exactly in half of {n_resamples} resamples"
        yield Result(
            f"Branches of {name} with 70% support",
            (fitted.support_.iloc[:-1] >= 0.7).sum(),
            "",
            detail=detail,
        )
