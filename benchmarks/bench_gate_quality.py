"""How often the gate stops simulated batches of answers, bad and honest."""

import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result
from dcomp.data.store.intake.batches import BATCH
from dcomp.data.table.kinds import COLUMNS, KINDS
from dcomp.fronts.jobs.verdicts import QUARANTINED, BatchJudge


@dataclass
class World:
    """Raters see the points' distances with noise, and guess a share `lapse` of their answers.

    A space is fitted to `answers` about the first `n_items` points. As many others are new to it.
    """

    kind: str = "triplet"
    n_items: int = 100
    dimensions: int = 3
    answers: int = 10_000
    lapse: float = 0.1
    noise: float = 0.3

    def __post_init__(self):
        self.random = np.random.default_rng([self.n_items, self.answers])
        self.points = self.random.normal(size=(2 * self.n_items, self.dimensions))

    def fit(self, **settings):
        with warnings.catch_warnings(action="ignore"):
            self.space = dcomp.Space(**settings).fit(self.table(self.answer(self.questions(self.answers))))
        self.judge = BatchJudge(self.space)
        return self

    def questions(self, n_questions, n_items=None):
        drawn = self.random.integers(
            n_items or self.n_items, size=(2 * n_questions + 50, len(COLUMNS[self.kind]))
        )
        return drawn[(np.diff(np.sort(drawn), axis=1) > 0).all(axis=1)][:n_questions]

    def distances(self, questions, points):
        """By question and option. The lowest is picked."""
        pairs = [
            points[questions[:, one]] - points[questions[:, other]] for one, other in KINDS[self.kind].pairs
        ]
        return np.linalg.norm(pairs, axis=2).T * (-1 if self.kind == "most-central" else 1)

    def answer(self, questions, *, lapse=None, noise=None, points=None, swapped=False):
        seen = self.distances(questions, self.points if points is None else points)
        seen += self.random.normal(0, noise or self.noise, seen.shape)
        guessed = self.random.random(len(seen)) < (self.lapse if lapse is None else lapse)
        guesses = self.random.integers(seen.shape[1], size=len(seen))
        picks = np.where(guessed, guesses, np.argmax(seen, axis=1) if swapped else np.argmin(seen, axis=1))
        orders = {"triplet": [[0, 1, 2], [0, 2, 1]], "quadruplet": [[0, 1, 2, 3], [2, 3, 0, 1]]}
        order = np.array(orders.get(self.kind, [[0, 1, 2], [2, 0, 1], [1, 0, 2]]))
        return np.take_along_axis(questions, order[picks], axis=1)

    def close_calls(self, n_questions, points):
        """Of 10 random questions each, the one whose best two options lie closest."""
        asked = self.questions(10 * n_questions)
        best = np.sort(self.distances(asked, points), axis=1)
        margins = (best[:, 1] - best[:, 0]).reshape(-1, 10)
        return asked.reshape(n_questions, 10, -1)[np.arange(n_questions), margins.argmin(axis=1)]

    def table(self, rows, **carried):
        frame = pd.DataFrame(rows, columns=COLUMNS[self.kind]).assign(**carried)
        return dcomp.Comparisons.from_frame(frame, self.kind, keep=list(carried))

    def stopped(self, files):
        """For each file of one night, whether it goes into quarantine."""
        names = [str(number) for number in range(len(files))]
        table = self.table(np.concatenate(files), **{BATCH: np.repeat(names, [len(each) for each in files])})
        return [each["verdict"] == QUARANTINED for each in self.judge.verdicts(table, names).values()]

    def bad_nights(self):
        """For each sort, the files of a night, and how many of the first are bad."""
        ask, answer = self.questions, self.answer
        return {
            "swapped": ([answer(ask(1000), swapped=True)], 1),
            "shuffled answers": ([answer(ask(1000), lapse=1)], 1),
            "shuffled ids": ([answer(ask(1000), points=self.random.permutation(self.points))], 1),
            "shuffled, among good files": ([answer(ask(1000), lapse=each) for each in (1, None, None)], 1),
            "swapped, in 100 files of 10": (np.split(answer(ask(1000), swapped=True), 100), 100),
            "shuffled, in 100 files of 10": (np.split(answer(ask(1000), lapse=1), 100), 100),
        }

    def honest_nights(self):
        ask, answer = self.questions, self.answer
        drifted = self.points + self.random.normal(0, 0.3, self.points.shape)
        fitted = self.space.embedding_.reindex(range(self.n_items), fill_value=0).to_numpy()
        repeated = np.repeat(ask(30), self.random.zipf(1.5, 30).clip(max=2000), axis=0)
        return {
            "random questions": [answer(ask(1000))],
            "close calls by the space": [answer(self.close_calls(1000, fitted))],
            "close calls by the truth": [answer(self.close_calls(1000, self.points))],
            "30 close calls": [answer(self.close_calls(30, self.points))],
            "drifted items": [answer(ask(1000), points=drifted)],
            "half of the items new": [answer(ask(1000, 2 * self.n_items))],
            "only new items": [answer(ask(1000) + self.n_items)],
            "1 to 50 answers": [answer(ask(self.random.integers(1, 51)))],
            "100 files of 10": np.split(answer(ask(1000)), 100),
            "50,000 answers": [answer(ask(50_000))],
            "raters with twice the noise": [answer(ask(1000), noise=2 * self.noise)],
            "raters who guess a third more of the answers": [
                answer(ask(1000), lapse=min(1, self.lapse + 1 / 3))
            ],
            "heavy repeats": [answer(repeated)],
        }


def simulate(world, n_nights):
    """By sort of night, the share of its bad files, or of its honest ones, that was stopped each time."""
    bad, honest = defaultdict(list), defaultdict(list)
    for _ in range(n_nights):
        for sort, (files, n_bad) in world.bad_nights().items():
            stopped = world.stopped(files)
            bad[sort].append(np.mean(stopped[:n_bad]))
            honest["good files beside a bad one"] += stopped[n_bad:]
        for sort, files in world.honest_nights().items():
            honest[sort].append(np.mean(world.stopped(files)))
    return bad, honest


def slow_drift(n_nights):
    """Each night the items move a little further, and the space goes on from all answers so far."""
    world, stopped = World(n_items=60, answers=0), []
    start, rows = world.points, [world.answer(world.questions(5000))]
    world.space, course = dcomp.Space(warm_start=True), world.random.normal(size=start.shape)
    for night in range(1, n_nights + 1):
        world.judge = BatchJudge(world.space.fit(world.table(np.concatenate(rows))))
        rows.append(world.answer(world.questions(1000), points=start + 0.03 * night * course))
        stopped += world.stopped(rows[-1:])
    detail = f"of {n_nights} nights, in which items move by {0.03 * n_nights:.0%} of their spread"
    return Result("Honest batches stopped: slow drift", np.mean(stopped), "", at_most=0.01, detail=detail)


def run(quick):
    yield slow_drift(3 if quick else 30)
    worlds = {
        "triplets": World(),
        "noisy triplets in 8 dimensions": World(n_items=200, dimensions=8, answers=15_000, lapse=0.3),
        "odd-one-out": World("odd-one-out", 60, answers=5000),
        "most-central": World("most-central", 60, answers=5000),
        "quadruplets": World("quadruplet", 60, answers=5000),
        "few answers": World(answers=1000),
        "noise": World(answers=2000, lapse=1),
    }
    found = {name: simulate(world.fit(), 2 if quick else 25) for name, world in worlds.items()}
    for side, (title, bound) in enumerate([("Bad", {"at_least": 0.95}), ("Honest", {"at_most": 0.01})]):
        # A space that found nothing can stop no batch.
        judged = {name: each[side] for name, each in found.items() if side or name != "noise"}
        for sort in judged["triplets"]:
            shares = {name: np.mean(each[sort]) for name, each in judged.items()}
            worst = (max if side else min)(shares, key=shares.get)
            nights = sum(len(each[sort]) for each in judged.values())
            detail = f"of {nights:,}; at worst {shares[worst]:.1%} ({worst})"
            yield Result(
                f"{title} batches stopped: {sort}", np.mean([*shares.values()]), "", **bound, detail=detail
            )
