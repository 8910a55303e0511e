"""How good the linkages' trees are: on held-out answers from people, and on the planted model."""

from collections.abc import Iterator

import numpy as np

import dcomp
from benchmarks.harness import Result, shared_data
from dcomp.datasets import make_planted
from dcomp.metrics import aari, revenue, tree_agreement

PASSIVE = ("regraft", "adds", "4al", "4kal")


def run(quick: bool) -> Iterator[Result]:
    if (data := shared_data()) is not None:
        cars = dcomp.Comparisons.from_array(
            np.loadtxt(data / "car" / "ALL.csv", int, delimiter=","), "most-central"
        )
        for linkage in PASSIVE:
            found, target = (
                dcomp.Hierarchy(linkage, via="answers").fit(cars).revenue_,
                168_000 if linkage == "regraft" else None,
            )
            yield Result(f"Revenue of {linkage} on all car answers", found, "", at_least=target)
        yield from held_out(
            "cars", [cars.split(0.2, random_state=seed) for seed in range(2 if quick else 10)]
        )
        train, test = (dcomp.read(data / "material" / name) for name in ("train.csv", "test.csv"))
        yield from held_out("material", [(train, test)])
        yield from tie_orders(train, test, 5 if quick else 100)
    if not quick:
        for delta in (0.04, 0.1, 0.2):
            yield from planted(delta)


def held_out(name: str, splits: list) -> Iterator[Result]:
    revenues = {}
    for linkage in PASSIVE:
        trees = [(dcomp.Hierarchy(linkage, via="answers").fit(train).tree_, test) for train, test in splits]
        revenues[linkage] = np.array([revenue(*pair) for pair in trees])
        agreement = np.mean([tree_agreement(*pair) for pair in trees])
        wins = (revenues[linkage] > revenues["regraft"]).sum()
        detail = f"agreement {agreement:.3f}; beats regraft on {wins} of {len(splits)} splits"
        yield Result(f"Held-out revenue of {linkage} on {name}", revenues[linkage].mean(), "", detail=detail)


def tie_orders(train: dcomp.Comparisons, test: dcomp.Comparisons, count: int) -> Iterator[Result]:
    """Ties go to the smallest ids, so other names for the same items give other trees."""
    arrays = [table.frame.compute().to_numpy() for table in (train, test)]
    revenues = {"regraft": [], "adds": []}
    for seed in range(count):
        names = np.random.default_rng(seed).permutation(len(train.items))
        seen, unseen = (
            dcomp.Comparisons.from_array(names[rows[:, :3]], "triplet", counts=rows[:, 3]) for rows in arrays
        )
        for linkage, found in revenues.items():
            found.append(revenue(dcomp.Hierarchy(linkage, via="answers").fit(seen).tree_, unseen))
    for linkage, found in revenues.items():
        wins = np.greater(found, revenues["regraft"]).sum()
        detail = f"from {min(found):,} to {max(found):,}; beats regraft in {wins}"
        name = f"Held-out revenue of {linkage} on material, over {count} orders of the ids"
        yield Result(name, np.mean(found), "", detail=detail)


def planted(delta: float) -> Iterator[Result]:
    """Five seeds. The passive linkages get 1% of all quadruplets, and 4kal-active as large a budget."""
    scores = {}
    for seed in range(5):
        oracle, truth = make_planted(delta=delta, random_state=seed)
        rows = oracle.sample("quadruplet", share=0.01, random_state=seed).frame.compute().to_numpy()
        answers = dcomp.Comparisons.from_array(rows, "quadruplet")
        models = [dcomp.Hierarchy(linkage, via="answers").fit(answers) for linkage in PASSIVE]
        models.append(dcomp.Hierarchy("4kal-active", budget=len(rows), random_state=seed).fit(oracle))
        models += [dcomp.Hierarchy(linkage).fit(oracle) for linkage in ("single", "complete")]
        for model in models:
            scores.setdefault(model.linkage, []).append(aari(model.tree_, truth))
    for linkage, found in scores.items():
        target = 0.85 if (linkage, delta) == ("regraft", 0.04) else None
        yield Result(
            f"AARI of {linkage} on the planted model, delta {delta}", np.mean(found), "", at_least=target
        )
