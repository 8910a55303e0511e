"""How many held-out items the default classifier labels correctly, and whether its probabilities are right.

Simulated answers have a tenth flipped. 70% of the items are labelled. Figures are means over three seeds.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import LogisticRegression

import dcomp
from benchmarks.harness import Result, cpu_seconds, shared_data, slowdown, unseen
from benchmarks.simulated import FLIP, clustered_points
from dcomp.errors import DcompWarning, InputError
from dcomp.models.boosting.class_labels import split_labels, truth_table
from dcomp.models.evidence.via import NothingFoundError
from dcomp.oracles import Points


def digits(_seed):
    points, classes = load_digits(return_X_y=True)
    return Points(points), pd.Series(classes)


def moons(seed):
    points, classes = make_moons(1000, noise=0.1, random_state=seed)
    return Points(points), pd.Series(classes)


def overlapping(seed):
    classes = np.arange(400) % 3
    return Points(1.5 * np.eye(3)[classes] + np.random.default_rng(seed).normal(size=(400, 3))), pd.Series(
        classes
    )


def simulated(items, n_questions=None, flip=FLIP, **share):
    def make(seed):
        oracle, labels = items(seed)
        return oracle.sample("triplet", n_questions, flip=flip, random_state=seed, **share).persist(), labels

    return make


def run(quick: bool) -> Iterator[Result]:
    warnings.simplefilter("ignore", DcompWarning)
    seeds = range(1 if quick else 3)
    yield _accuracy("Digits, 400,000 answers", simulated(digits, 400_000), seeds, at_least=0.95)
    yield _accuracy("Digits, 100,000 answers", simulated(digits, 100_000), seeds, at_least=0.85)
    yield _accuracy("Moons, 20,000 answers", simulated(moons, 20_000), seeds, at_least=0.95)
    yield _accuracy("Moons, 100,000 answers", simulated(moons, 100_000), seeds, at_least=0.98)
    groups = simulated(lambda _: clustered_points(2000), 200_000)
    yield _accuracy("Ten groups, 200,000 answers", groups, seeds)
    yield _accuracy("The same, with 1% of the items labelled", groups, seeds, held_out=0.99)
    yield _accuracy("Three overlapping classes, 30,000 answers", simulated(overlapping, 30_000), seeds)
    yield _accuracy("The same, a tenth of all questions", simulated(overlapping, share=0.1), seeds)
    yield _refusals("Moons, 100,000 coin flips", simulated(moons, 100_000, flip=0.5), seeds)
    if data := shared_data():
        cars = dcomp.read(data / "car" / "ALL.csv", kind="most-central")
        classes = pd.read_csv(data / "car" / "classes.csv", index_col="item")["label"]
        yield _accuracy("Cars", lambda _: (cars, classes), seeds)
        things = dcomp.read(data / "things" / "train.csv.gz").persist()
        concepts = pd.read_csv(data / "things" / "concepts.csv", index_col="item")
        categories = concepts["categories"].dropna().str.split("|")
        yield _accuracy("THINGS, 27 categories, several an item", lambda _: (things, categories), seeds)
        yield _from_features(data / "banking77", seeds)
    yield from _new_items()
    yield _cost_of_auto(*simulated(moons, share=0.01 if quick else 0.1)(0))
    if not quick:
        name = "Moons, a tenth of all questions, through a space"
        yield _accuracy(name, simulated(moons, share=0.1), seeds, at_least=0.99, via="space", held_out=1 / 3)


def _judged(model, answers, test):
    """For each item: the probability of its top label, and whether that is true. An unknown item has 0 and 0."""
    chances = model.predict_proba(answers, test.index.unique().sort_values())
    truth, known = truth_table(test, chances.index, list(chances.columns)), chances.notna().all(axis=1)
    chances = chances.fillna(0).to_numpy()
    return np.column_stack(
        [chances.max(axis=1), truth[np.arange(len(truth)), chances.argmax(axis=1)] & known]
    )


def _calibration(judged) -> str:
    quarters = np.array_split(judged[np.argsort(judged[:, 0])], 4)
    error = sum(abs(np.diff(quarter.sum(axis=0))[0]) for quarter in quarters) / len(judged)
    return f"mean probability {judged[:, 0].mean():.3f}, off by {error:.3f} within its quartiles"


def _accuracy(name, make, seeds, *, at_least=None, via=None, held_out=0.3) -> Result:
    judged, plain, ways = [], [], set()
    for seed in seeds:
        answers, labels = make(seed)
        training, test = split_labels(labels, held_out, random_state=seed)
        model = dcomp.TripletBoost(via=via, random_state=seed).fit(answers, training)
        judged.append(_judged(model, answers, test))
        ways.add(model.via_)
        try:
            plain.append(
                dcomp.TripletBoost(via="answers", random_state=seed)
                .fit(answers, training)
                .score(answers, test)
            )
        except InputError:
            plain.append(0)
    together = np.vstack(judged)
    detail = (
        f"via {' and '.join(sorted(ways))}; {np.mean(plain):.3f} by the answers; {_calibration(together)}"
    )
    return Result(f"{name}: accuracy", together[:, 1].mean(), "", at_least=at_least, detail=detail)


def _refusals(name, make, seeds) -> Result:
    refused = 0
    for seed in seeds:
        try:
            dcomp.TripletBoost(random_state=seed).fit(*make(seed))
        except NothingFoundError:
            refused += 1
    return Result(f"{name}: share of the runs that are refused", refused / len(seeds), "", at_least=1)


def _from_features(folder, seeds) -> Result:
    """No answers, and five labels for each of 77 intents. The rival's penalty is the best of three on the test."""
    features = pd.DataFrame(np.load(folder / "minilm.npy").astype(np.float32))
    intents = pd.read_csv(folder / "texts.csv")["category"]
    space, judged, rivals = dcomp.Space().fit(None, features), [], []
    for seed in seeds:
        training = intents.groupby(intents).sample(5, random_state=seed)
        test = intents.drop(training.index)
        judged.append(_judged(dcomp.TripletBoost(random_state=seed).fit(space, training), None, test))
        fits = (LogisticRegression(C=c).fit(features.loc[training.index], training) for c in (1, 10, 100))
        rivals.append([fit.score(features.loc[test.index], test) for fit in fits])
    together, rival = np.vstack(judged), np.mean(rivals, axis=0)
    detail = f"logistic regression {rival[0]:.3f}, and {rival.max():.3f} at best; {_calibration(together)}"
    name = "banking77 from features, five labels an intent: accuracy"
    return Result(name, together[:, 1].mean(), "", at_least=rival.max() - 0.02, detail=detail)


def _new_items() -> Iterator[Result]:
    """500 digits that training never saw, each the anchor of a few questions about the others."""
    images, classes = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(images))
    images, labels, n_old = images[order], pd.Series(classes[order]), len(images) - 500
    answers = Points(images[:n_old]).sample("triplet", 300_000, flip=FLIP).persist()
    model, rng = dcomp.TripletBoost(random_state=0).fit(answers, labels[:n_old]), np.random.default_rng(1)
    for n_answers in (3, 10, 30, 100):
        anchors = np.repeat(np.arange(n_old, len(images)), n_answers)
        near = rng.integers(n_old, size=len(anchors))
        far = (near + rng.integers(1, n_old, size=len(anchors))) % n_old
        swapped = (Points(images).compare(anchors, near, anchors, far) < 0) ^ (
            rng.random(len(anchors)) < FLIP
        )
        rows = np.column_stack([anchors, np.where(swapped, far, near), np.where(swapped, near, far)])
        judged = _judged(model, dcomp.Comparisons.from_array(rows, kind="triplet"), labels[n_old:])
        name = f"New digits from {n_answers} answers each, one seed: accuracy"
        yield Result(name, judged[:, 1].mean(), "", detail=_calibration(judged))
    pixels = pd.DataFrame(images)
    model = dcomp.TripletBoost(random_state=0).fit(answers, labels[:n_old], features=pixels)
    judged = _judged(model, None, labels[n_old:])
    yield Result(
        "New digits from their pixels, one seed: accuracy",
        judged[:, 1].mean(),
        "",
        detail=_calibration(judged),
    )


def _cost_of_auto(answers, labels) -> Result:
    training, times = split_labels(labels, 1 / 3)[0], {"answers": [], "auto": []}
    for via in [*times] * 3:
        times[via].append(
            cpu_seconds(dcomp.TripletBoost(via=via, random_state=0).fit, unseen(answers), training)
        )
    return slowdown(
        "Dense moons: CPU time of auto against answers", min(times["auto"]), min(times["answers"]), 1.5
    )
