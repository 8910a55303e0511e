"""How often `compare` finds a difference where there is none, and where there is one.

Each simulated study has 100 items in three dimensions, and 40 raters with 300 triplets each. A full search for each
would take hours. So every 50 runs share their points and the settings of one default fit, from which each run's
space is fitted to that run's own answers. Only the test is run, with 199 permutations.
"""

import numpy as np

import dcomp
from benchmarks.harness import Result
from benchmarks.simulated_raters import answers_of, frame_of, moved, personal, table_of
from dcomp.models.differences.design import LEVEL, design_of
from dcomp.models.differences.front import _tested
from dcomp.models.space.fitting import refitted
from dcomp.models.space.terms.fitting import units_by

N_ITEMS, N_RATERS, N_TRIALS, N_MOVED = 100, 40, 300, 5
RUNS_OF_A_CLOUD = 50


def alike(points, generator):
    return [(rater, rater % 2, answers_of(points, N_TRIALS, generator)) for rater in range(N_RATERS)]


def each_their_own(points, generator):
    """The groups have 10 and 30 raters."""
    views = (personal(points, generator) for _ in range(N_RATERS))
    return [(rater, rater < 10, answers_of(view, N_TRIALS, generator)) for rater, view in enumerate(views)]


def two_conditions(points, generator):
    views = [personal(points, generator) for _ in range(N_RATERS)]
    return [
        (rater, condition, answers_of(view, n_trials, generator))
        for rater, view in enumerate(views)
        for condition, n_trials in enumerate([100, N_TRIALS - 100])
    ]


def unequal_care(points, generator):
    """Eight raters guess. The others' lapse rates are from 0 to 0.5, and their noise from 0 to 0.6."""
    lapses = np.where(np.arange(N_RATERS) < 8, 1, generator.uniform(0, 0.5, N_RATERS))
    return [
        (rater, 0, answers_of(points, N_TRIALS, generator, lapse=lapse, noise=generator.uniform(0, 0.6)))
        for rater, lapse in enumerate(lapses)
    ]


def five_moved(noise, own_views, chosen):
    """Each study moves other items, and sets `chosen` to them."""

    def blocks(points, generator):
        chosen[:] = generator.choice(N_ITEMS, N_MOVED, replace=False)
        views = [points, moved(points, chosen, generator)] * (N_RATERS // 2)
        views = [personal(view, generator) if own_views else view for view in views]
        return [
            (rater, rater % 2, answers_of(view, N_TRIALS, generator, noise=noise))
            for rater, view in enumerate(views)
        ]

    return blocks


def verdicts(study, by, n_runs, seed):
    generator = np.random.default_rng(seed)
    for number in range(n_runs):
        if number % RUNS_OF_A_CLOUD == 0:
            points = generator.normal(size=(N_ITEMS, 3))
            settings = dcomp.Space().fit(table_of(frame_of(study(points, generator))))._model
        table = table_of(frame_of(study(points, generator)))
        units = units_by(table, by)
        yield _tested(
            table, refitted(settings, table, number).posterior, units, design_of(units), 199, number
        )[0]


NO_DIFFERENCE = {
    "groups of raters who are alike": (alike, "group"),
    "groups of raters who each have their own view": (each_their_own, "group"),
    "conditions within raters who each have their own view": (two_conditions, "group"),
    "raters who are alike": (alike, "rater"),
    "raters who differ only in care": (unequal_care, "rater"),
}

FIVE_MOVED = {"no noise": (0, False), "noise": (0.15, False), "noise and own views": (0.15, True)}


def false_alarms(name, n_runs):
    found = [
        each.p_value <= LEVEL for each in verdicts(*NO_DIFFERENCE[name], n_runs, [*NO_DIFFERENCE].index(name))
    ]
    detail = f"{sum(found)} of {n_runs} runs"
    return Result(f"compare, {name}: false alarms", 100 * np.mean(found), "%", at_most=7, detail=detail)


def power(name, n_runs):
    chosen, outcomes = [], []
    for verdict in verdicts(five_moved(*FIVE_MOVED[name], chosen), "group", n_runs, 10):
        named = verdict.item_p_values <= LEVEL
        outcomes.append(
            [
                named[chosen].all(),
                verdict.p_value <= LEVEL,
                named[chosen].mean(),
                np.delete(named, chosen).any(),
            ]
        )
    every, differ, each, other = np.mean(outcomes, axis=0)
    detail = (
        f"of {n_runs} runs; a difference in {differ:.0%}, each item in {each:.0%}, another in {other:.0%}"
    )
    return Result(f"compare, five moved items, {name}: all named", 100 * every, "%", 80, detail=detail)


def run(quick):
    for name in NO_DIFFERENCE:
        yield false_alarms(name, 20 if quick else 200)
    for name in FIVE_MOVED:
        yield power(name, 10 if quick else 100)
