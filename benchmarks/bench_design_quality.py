"""What choosing questions saves, and how well `plan` predicts. It takes about a quarter of an hour."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import load_digits

import dcomp
from benchmarks.harness import Result, shared_data
from dcomp.models.design.information import SHAPES, for_kernels, information
from dcomp.models.design.informative import candidates_for
from dcomp.models.space.estimator import posterior_of
from dcomp.oracles import Points

N_ITEMS, CHOSEN, BATCH = 200, 16_000, 1_000


def run(quick: bool) -> Iterator[Result]:
    warnings.simplefilter("ignore", dcomp.DcompWarning)
    seeds = range(1 if quick else 5)
    yield from gains("3 Gaussian dimensions", 0.07, 56_000, seeds)
    yield from gains("3 Gaussian dimensions", 0.2, 32_000, seeds)
    yield from gains("digits", 0.15, CHOSEN, seeds)
    yield from medoids(range(2 if quick else 20))
    if shared_data() is not None:
        yield from gains("THINGS", 0.23, CHOSEN, seeds)
        yield from replay(seeds)
        yield from pilots(range(8, 8 + len(seeds)))


class Crowd:
    """Simulated raters, who err most on close calls, and give a set share of wrong answers to random triplets."""

    def __init__(self, truth: str, wrong: float, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        if truth == "THINGS":
            points = self.random.permutation(np.load(shared_data() / "things" / "spose49.npy"))[:N_ITEMS]
            self.far = -points.astype(float) @ points.T
        else:
            digits = truth == "digits"
            points = load_digits().data if digits else self.random.normal(size=(N_ITEMS, 3))
            points = self.random.permutation(points)[:N_ITEMS]
            self.far = np.linalg.norm(points[:, None] - points, axis=2)
        self.fresh = self.questions(100_000)
        gaps = np.abs(self.gaps(*self.fresh))
        sharpness = np.geomspace(0.1, 100, 200) / gaps.std()
        self.sharpness = np.interp(-wrong, [-expit(-each * gaps).mean() for each in sharpness], sharpness)

    def questions(self, count: int) -> np.ndarray:
        rows = self.random.integers(N_ITEMS, size=(3, 2 * count))
        return rows[:, (rows != np.roll(rows, 1, axis=0)).all(axis=0)][:, :count]

    def gaps(self, anchor, left, right) -> np.ndarray:
        return self.far[anchor, right] - self.far[anchor, left]

    def answer(self, trials: pd.DataFrame) -> pd.DataFrame:
        left = expit(self.sharpness * self.gaps(trials.anchor, trials.left, trials.right))
        return trials.assign(choice=np.where(self.random.random(len(left)) < left, "left", "right"))

    def accuracy(self, space: dcomp.Space) -> float:
        """The expected share of fresh answers that the space predicts."""
        anchor, left, right = self.fresh
        signs = space.compare(anchor, left, anchor, right)
        return float(expit(self.sharpness * self.gaps(*self.fresh) * signs).mean())


def table_of(lists: list[pd.DataFrame]) -> dcomp.Comparisons:
    return dcomp.Comparisons.from_frame(pd.concat(lists, ignore_index=True), "triplet")


def accuracy_of_chosen(crowd: Crowd, seed: int) -> float:
    lists, space = [], dcomp.Space(warm_start=True)
    for _ in range(CHOSEN // BATCH):
        answers = table_of(lists) if lists else None
        fitted = space.fit(answers) if lists else None
        trials = dcomp.ask(
            answers, items=N_ITEMS, n_questions=BATCH, random_share=0, space=fitted, random_state=seed
        )
        lists.append(crowd.answer(trials))
    return crowd.accuracy(dcomp.Space().fit(table_of(lists)))


def accuracy_of_random(crowd: Crowd, count: int) -> float:
    trials = pd.DataFrame(crowd.questions(count).T, columns=["anchor", "left", "right"])
    return crowd.accuracy(dcomp.Space().fit(table_of([crowd.answer(trials)])))


def gains(truth: str, wrong: float, target: int, seeds: range) -> Iterator[Result]:
    sizes = sorted({CHOSEN, target, 80_000 if target > 50_000 else 48_000})
    found = []
    for seed in seeds:
        crowd = Crowd(truth, wrong, seed)
        found.append([accuracy_of_chosen(crowd, seed), *(accuracy_of_random(crowd, size) for size in sizes)])
    chosen, *by_size = np.mean(found, axis=0)
    yield worth(f"{truth}, {wrong:.0%} wrong", CHOSEN, chosen, sizes, by_size, target)


def worth(
    name: str, count: int, chosen: float, sizes: list[int], by_size: list[float], target=None
) -> Result:
    """Accuracy is about linear in one over the number of answers, which places `chosen` among the sizes."""
    inverse = np.interp(chosen, by_size, 1 / np.array(sizes), left=np.inf)
    randoms = ", ".join(f"{each:.2%} from {size:,}" for size, each in zip(sizes, by_size, strict=True))
    title = f"Random questions that match {count:,} chosen ones: {name}"
    return Result(title, 1 / inverse, "", at_least=target, detail=f"chosen {chosen:.2%}; random {randoms}")


def medoids(seeds: range) -> Iterator[Result]:
    """The exact medoid is the item with the highest rank score over all triples."""
    right = settled = wrongly = 0
    for seed in seeds:
        random = np.random.default_rng(seed)
        points = random.normal(size=(1000, 10))
        truth, lists, standings = dcomp.medoid(dcomp.centrality(Points(points), "rank")), [], []
        for batch in [20_000] * 10 + [0]:
            answers = table_of(lists) if lists else None
            trials = dcomp.ask(answers, items=1000, n_questions=batch, goal="medoid", random_state=seed)
            standings.append(trials.attrs.pop("standing"))
            left, right_ = (
                np.linalg.norm(points[trials.anchor] - points[trials[side]], axis=1)
                for side in ("left", "right")
            )
            flipped = random.random(batch) < 0.1
            lists.append(
                trials.assign(choice=np.where((left < right_) != flipped, trials.left, trials.right))
            )
        right += dcomp.medoid(dcomp.centrality(answers)) == truth
        settled += standings[-1]["settled"]
        wrongly += any(each["settled"] and each["leaders"] != [truth] for each in standings)
    detail = f"{right} of {len(seeds)} runs; {settled} settled, {wrongly} ever on a wrong item"
    yield Result(
        "Exact medoids of 1,000 points from 200,000 questions", right / len(seeds), "", 0.9, detail=detail
    )


def replay(seeds: range, count: int = 4000, batch: int = 500) -> Iterator[Result]:
    """Choose among the material study's own questions. Each reveals one of its real votes."""
    train, test = (dcomp.read(shared_data() / "material" / name) for name in ("train.csv", "test.csv"))
    votes, sizes, found = train.to_array(positions=True), [count // 2, count, 2 * count, 4 * count], []

    def fitted(rows: np.ndarray, space: dcomp.Space) -> dcomp.Space:
        return space.fit(dcomp.Comparisons.from_array(rows, "triplet", items=train.items))

    for seed in seeds:
        random = np.random.default_rng(seed)
        pool = random.permutation(votes)
        questions = np.column_stack([pool[:, 0], np.sort(pool[:, 1:], axis=1)]).astype(np.int32)
        first = np.sort(np.unique(questions, axis=0, return_index=True)[1])
        pool, questions = pool[first], questions[first]
        asked, space = np.arange(len(pool)) < 2 * batch, dcomp.Space(warm_start=True)
        while asked.sum() < count:
            posterior = posterior_of(fitted(pool[asked], space))
            given, tries = for_kernels(posterior.for_items(train.items)), candidates_for(posterior)
            values = information(given, SHAPES["triplet"], questions)
            for anchor in random.permutation(np.resize(np.arange(len(train.items)), batch)):
                left = random.permutation(np.flatnonzero(~asked & (questions[:, 0] == anchor)))[:tries]
                asked[left[values[left].argmax()]] = True
        designs = [pool[asked], *(pool[:size] for size in sizes)]
        found.append([dcomp.evaluate(fitted(rows, dcomp.Space()), test).accuracy.iloc[0] for rows in designs])
    chosen, *by_size = np.mean(found, axis=0)
    yield worth("material, replayed", count, chosen, sizes, by_size)


def pilots(seeds: range) -> Iterator[Result]:
    """The forecast's rule was made with the quarters of seeds 0 to 7 in view, so they are no test of it."""
    for name, file, kind in ("material", "train.csv", "triplet"), ("things", "train.csv.gz", "odd-one-out"):
        table = dcomp.read(shared_data() / name / file, kind=kind).persist()
        actual, misses, details = dcomp.Space().fit(table).held_out_["accuracy"], [], []
        for seed in seeds:
            plan = dcomp.plan(table.sample(0.25, random_state=seed))
            accuracy, low, high = plan.at(4 * plan.answers).iloc[0][["accuracy", "low", "high"]]
            misses.append(100 * abs(accuracy - actual))
            details.append(f"{accuracy:.1%} ({low:.1%} to {high:.1%})")
        detail = f"predicted {', '.join(details)}; actual {actual:.1%}; largest miss {max(misses):.1f}"
        yield Result(
            f"Mean miss of plan from a quarter of {name}", np.mean(misses), "points", None, 1.5, detail
        )
