"""The learning curve's advice against what more answers really give, in simulated studies of 50 items.

Each world is studied at doubling sizes. The truth at a size is the accuracy of its default space on fresh answers.
The forecast's rule was made with the seeds 0 to 27 in view, so they are no test of it.
"""

import warnings

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result
from benchmarks.simulated_raters import answers_of
from dcomp.models.evaluation.sufficiency import WANTED_GAIN
from dcomp.models.evidence.curve import FARTHEST

N_ITEMS = 50
SIZES, LARGEST = 500 * 2 ** np.arange(5), 500 * 2**8
# The spreads of the dimensions, and how people answer.
WORLDS = [
    (np.ones(2), {"lapse": 0.2, "noise": 0.1}),
    (np.ones(5), {"lapse": 0.1, "noise": 0.3}),
    (1 / np.arange(1, 21) ** 0.7, {"lapse": 0.05, "noise": 0.1}),
    (np.ones(3), {"lapse": 0.1, "noise": 1.0}),
    (1 / np.arange(1, 13) ** 0.5, {"lapse": 0.2, "noise": 0.2, "kind": "odd-one-out"}),
    (np.ones(3), {"lapse": 0.5, "noise": 0.2}),
    (np.ones(12), {"lapse": 0.0, "noise": 0.2}),
]


def studies_of(seed):
    """For each size: the description, and the true accuracy by multiple of the size."""
    rng, (spreads, people) = np.random.default_rng(seed), WORLDS[seed % len(WORLDS)]
    points = spreads * rng.normal(size=(N_ITEMS, len(spreads)))

    def table(size):
        rows = answers_of(points, size, rng, **people)
        return dcomp.Comparisons.from_array(rows, people.get("kind", "triplet"))

    fresh, described, accuracies = table(100_000), [], []
    for size in [*SIZES, LARGEST]:
        answers = table(size)
        space = dcomp.Space().fit(answers)
        accuracies.append(dcomp.evaluate(space, fresh).accuracy.iloc[0])
        if size < LARGEST:
            described.append(dcomp.describe(answers, space=space))
    # Between the last size and the largest, the accuracy nears its limit as 1 / size.
    return [
        (
            each,
            {
                m: np.interp(-1 / (m * size), -1 / np.append(SIZES, LARGEST), accuracies)
                for m in (1, 2, 4, FARTHEST)
            },
        )
        for each, size in zip(described, SIZES, strict=True)
    ]


def judged(description, truth):
    chance, curve = description.signal.chance, description.curve
    row = {
        "said": description.enough["cluster"].enough,
        "enough": truth[1] - chance >= WANTED_GAIN * (truth[FARTHEST] - chance),
    }
    for multiple in (2, 4, FARTHEST) if curve else ():
        _, low, high = curve.range_at(multiple)
        row[f"held {multiple}"] = low <= truth[multiple] <= high
    return row


def results(studies):
    found = pd.DataFrame(judged(*each) for each in studies)
    wrong = found.said & ~found.enough
    detail = f"{wrong.sum()} of the {found.said.sum()} that were told so, among {len(found)} studies"
    yield Result('"Enough" is wrong', wrong.sum() / max(found.said.sum(), 1), "", at_most=0.05, detail=detail)
    yield Result("Studies with enough answers that are told so", found.said[found.enough].mean(), "")
    for multiple in (2, 4, FARTHEST):
        held = found[f"held {multiple}"].dropna().mean()
        yield Result(
            f"The 90% range holds the accuracy of {multiple} times the answers", held, "", at_least=0.85
        )


def run(quick):
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    yield from results([each for seed in range(28, 30 if quick else 42) for each in studies_of(seed)])
