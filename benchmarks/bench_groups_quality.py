"""How good the default groups and their tree are, whether they hold still, and what confidence and support say.

Most answers are simulated: 220 an item, a tenth of them wrong.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import dcomp
from benchmarks import shapes
from benchmarks.harness import Result, shared_data
from benchmarks.simulated import FLIP, clustered_points
from dcomp.metrics import revenue, tree_agreement
from dcomp.models.hierarchy.holding import counterparts
from dcomp.oracles import Points

ANSWERS = 220
#: The adjusted Rand index that nine draws in ten must reach, and the least mean purity.
TARGETS = {"moons": (0.95, 0.98), "rings": (0.95, None), "ten_clouds": (0.95, 0.9), "bars": (0.8, None)}


def run(quick: bool) -> Iterator[Result]:
    n_items, n_draws = (600, 2) if quick else (1000, 10)
    with warnings.catch_warnings(action="ignore", category=dcomp.DcompWarning):
        for shape in shapes.SEVERAL:
            yield from several_groups(shape, n_items, n_draws)
        for shape in (*shapes.SINGLE, None):
            yield one_group(shape, 300, 2 * n_draws)
        pixels, digits = load_digits(return_X_y=True)
        yield from given_number(pixels, digits, n_draws // 2)
        cases = {name: getattr(shapes, name)(np.random.default_rng(0), n_items)[0] for name in TARGETS}
        for name, points in (cases | {"digits": pixels}).items():
            yield calibration(name, points, "auto", n_draws // 2 + 1)
            yield from holding_still(name, points, "auto")
        cloud = np.random.default_rng(0).normal(size=(n_items, 3))
        yield calibration("four slices of a cloud", cloud, 4, n_draws // 2 + 1)
        yield from holding_still("four slices of a cloud", cloud, 4)
        yield from both_ways()
        if (data := shared_data()) is not None:
            yield from cars(data, 10 if quick else 100)
            yield from real_answers(data)
            yield texts(data)


def study(points, seed, share=1.0):
    count = round(share * ANSWERS * len(points))
    return Points(points).sample("triplet", count, flip=FLIP, random_state=seed).persist()


def purity(tree, classes) -> float:
    """For two items of one class, the share of that class in their smallest common branch. -1 is no class."""
    n, total = len(classes), 0.0
    counts = np.zeros((2 * n - 1, classes.max() + 1))
    counts[np.flatnonzero(classes >= 0), classes[classes >= 0]] = 1
    for node, (left, right) in enumerate(tree.linkage[:, :2].astype(int), n):
        counts[node] = counts[left] + counts[right]
        total += counts[left] * counts[right] @ counts[node] / max(counts[node].sum(), 1)
    return total / (counts[-1] @ (counts[-1] - 1) / 2)


def several_groups(shape, n_items, n_draws) -> Iterator[Result]:
    indices, purities = [], []
    for seed in range(n_draws):
        points, truth = shape(np.random.default_rng(100 + seed), n_items)
        model = dcomp.Hierarchy(n_clusters="auto").fit(study(points, seed))
        indices.append(adjusted_rand_score(truth, model.labels_))
        purities.append(purity(model.tree_, truth))
    (index, pure), name = TARGETS.get(shape.__name__, (None, None)), shape.__name__.replace("_", " ")
    reached, detail = sorted(indices)[n_draws // 10], str(np.sort(indices).round(3).tolist())
    yield Result(f"Adjusted Rand index of {name}, in nine draws of ten", reached, "", index, detail=detail)
    yield Result(f"Purity of the tree of {name}", float(np.mean(purities)), "", pure)


def one_group(shape, n_items, n_draws) -> Result:
    """Without a shape, the answers are coin flips."""
    counts = []
    for seed in range(n_draws):
        points, _ = (shape or shapes.gaussian)(np.random.default_rng(100 + seed), n_items)
        flip = FLIP if shape else 0.5
        answers = Points(points).sample("triplet", ANSWERS * n_items, flip=flip, random_state=seed)
        counts.append(dcomp.Hierarchy(n_clusters="auto").fit(answers).n_clusters_)
    target = 0.95 if shape in (shapes.gaussian, shapes.cube, None) else None
    name = f"Share of {n_draws} draws of {shape.__name__ if shape else 'coin flips'} that are one group"
    return Result(name, counts.count(1) / n_draws, "", target)


def given_number(pixels, digits, n_draws) -> Iterator[Result]:
    indices, purities = [], []
    for seed in range(n_draws):
        model = dcomp.Hierarchy().fit(study(pixels, 100 + seed))
        purities.append(purity(model.tree_, digits))
        indices.append(adjusted_rand_score(digits, dcomp.Hierarchy(n_clusters=10).fit_predict(model.space_)))
    for name, found, target in (
        ("Adjusted Rand index of ten groups", indices, 0.72),
        ("Purity of the tree", purities, 0.75),
    ):
        yield Result(
            f"{name} of the digits", float(np.mean(found)), "", target, detail=str(np.round(found, 3))
        )


def calibration(name, points, count, n_studies) -> Result:
    """Each study's confidence, against the share of the other studies in which an item stays."""
    models = [dcomp.Hierarchy(n_clusters=count).fit(study(points, seed)) for seed in range(n_studies)]
    labels = [model.labels_.to_numpy() for model in models]
    stays = np.mean(
        [counterparts(other, own)[other] == own for own in labels for other in labels if other is not own]
    )
    said = np.mean([model.confidence_ for model in models])
    return Result(
        f"Error of the confidence on {name}",
        abs(said - stays),
        "",
        at_most=0.1,
        detail=f"{said:.3f} against {stays:.3f}",
    )


def holding_still(name, points, count) -> Iterator[Result]:
    answers = study(points, 0)
    before = dcomp.Hierarchy(n_clusters=count).fit(answers)
    after = dcomp.Hierarchy(n_clusters=count).fit(
        dcomp.concat([answers, study(points, 1, 0.01)]), previous=before
    )
    kept = float((after.labels_ == before.labels_).mean())
    yield Result(f"Items of {name} that keep their group's number after 1% more answers", kept, "", 0.98)
    old, new = (model.space_.similar(top=10)[["item", "neighbor"]] for model in (before, after))
    yield Result(f"Ten nearest neighbours in {name} that stay", len(old.merge(new)) / len(old), "", 0.9)


def real_answers(data) -> Iterator[Result]:
    rows = np.loadtxt(data / "car" / "ALL.csv", int, delimiter=",")
    faces = pd.read_csv(data / "faces36" / "triplets.csv.gz").query("sampleAlg != 'check'")
    faces = dcomp.Comparisons.from_frame(faces, "triplet", columns=["head", "winner", "loser"])
    cases = {
        "the cars": dcomp.Comparisons.from_array(rows, "most-central").split(0.2),
        "faces36": faces.split(0.2),
    }
    for name, suffix in (("material", "csv"), ("things", "csv.gz")):
        train, test = (dcomp.read(data / name / f"{side}.{suffix}") for side in ("train", "test"))
        # Some rules were set with these studies in view, so neither split is an independent check.
        cases |= {f"a fifth of the training answers of {name}": train.split(0.2), name: (train, test)}
    for name, (train, test) in cases.items():
        own = dcomp.Hierarchy().fit(train)
        free = dcomp.Hierarchy("regraft").fit(train, space=own.space_)
        kept, best = (100 * tree_agreement(model.tree_, test) for model in (own, free))
        title = f"Agreement with held-out answers on {name}, below regraft's"
        yield Result(title, best - kept, "points", at_most=1.5, detail=f"{kept:.1f}% against {best:.1f}%")
    categories = pd.read_csv(data / "things" / "concepts.csv")["categories"]
    single = pd.factorize(categories.where(~categories.fillna("").str.contains("|", regex=False)))[0]
    yield Result(
        "Purity of the tree of THINGS, on the objects with one category", purity(own.tree_, single), "", 0.67
    )


def texts(data) -> Result:
    features, intents = (
        np.load(data / "banking77" / "minilm.npy"),
        pd.read_csv(data / "banking77" / "texts.csv")["category"],
    )
    labels = dcomp.Hierarchy(n_clusters=77).fit_predict(dcomp.Space().fit(None, features))
    rival = adjusted_rand_score(intents, KMeans(77, n_init=3, random_state=0).fit_predict(features))
    name = "Adjusted Rand index of 77 groups of texts, from features alone"
    return Result(name, adjusted_rand_score(intents, labels), "", rival - 0.01, detail=f"k-means {rival:.3f}")


def both_ways() -> Iterator[Result]:
    oracle, _ = clustered_points(300)
    fresh = oracle.sample("triplet", 300_000, random_state=1).persist()
    for votes in (0.25, 1, 4, 16):
        answers = oracle.sample("triplet", int(votes * 300 * 299 / 2), flip=FLIP).persist()
        counted, inferred = (
            revenue(dcomp.Hierarchy("regraft", via=via).fit(answers).tree_, fresh)
            for via in ("answers", "space")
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
    noise = dcomp.Hierarchy(via="answers", n_resamples=n_resamples).fit(guesses)
    for name, fitted in (("the cars", model), ("guesses at the cars' questions", noise)):
        strict = (fitted.strict_support_.iloc[:-1] >= 0.5).sum()
        detail = f"of 58; {strict} recur exactly in half of {n_resamples} resamples"
        yield Result(
            f"Branches of {name} with 70% support",
            (fitted.support_.iloc[:-1] >= 0.7).sum(),
            "",
            detail=detail,
        )
