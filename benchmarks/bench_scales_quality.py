"""Scales against simulated truths, and on the held-out answers of public data."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import dcomp
from benchmarks import public_preferences
from benchmarks.harness import Result, shared_data
from benchmarks.simulated_preferences import differences, rankings, scale_of, two_camps, votes

PLAIN = {"ties": False, "side_bias": False, "lapses": False, "prior_weight": 0}
EVERYTHING = {"tie_odds": 0.7, "bias": 0.3, "guessers": 0.2, "unequal": 1}
DESIGNS = {
    "30 items and 3,000 answers": {},
    "with ties, a side bias, unequal numbers, and 6 guessers among 30 raters": EVERYTHING | {"n_raters": 30},
    "the same with 300 raters": EVERYTHING | {"n_raters": 300},
    "the same with 30 raters, whose 6 guessers always pick the first side": EVERYTHING
    | {"n_raters": 30, "guessed_side": 1},
    "and with 300 raters, whose 60 guessers do": EVERYTHING | {"n_raters": 300, "guessed_side": 1},
    "200 items with 15 answers each": {"n_items": 200, "n_rows": 1500},
    "20 raters with tastes of their own": {"n_raters": 20, "taste": 0.7, "n_rows": 6000},
}
CAMPS = {
    "6 of 20 raters have an unrelated taste": (0.3, 0),
    "10 of 20 have the opposite taste": (0.5, -1),
    "80 of 200, with 30 answers each, have an unrelated taste": (0.4, 0, 200),
    "400 of 2,000, with 30 answers each, have an unrelated taste": (0.2, 0, 2000, 60_000),
}


def fitted(frame, **settings):
    return dcomp.Scale(**settings).fit(dcomp.Comparisons.from_frame(frame))


def over_all_raters(truth, taste):
    """Raters who disagree shorten the scale of all of them together. These scores are that scale's."""
    offsets, weights = np.polynomial.hermite_e.hermegauss(21)
    shares = expit((truth[:, None] - truth)[..., None] + taste * 2**0.5 * offsets) @ weights / weights.sum()
    return scale_of(shares)


def _held(scale, truth):
    scores = scale.scores_
    own = truth[scores.index] - truth[scores.index].mean()
    ranks = 1 + (-own).argsort().argsort()
    return (
        np.mean((scores["low"] <= own) & (own <= scores["high"])),
        np.mean((scores["rank_low"] <= ranks) & (ranks <= scores["rank_high"])),
        not scale.misfits_.empty,
    )


def coverage(n_runs):
    found = {name: [] for name in [*DESIGNS, "500 rankings of four"]}
    for seed in range(n_runs):
        for name, design in DESIGNS.items():
            frame, truth = votes(seed, **design)
            truth = over_all_raters(truth, design["taste"]) if "taste" in design else truth
            found[name].append(_held(fitted(frame), truth))
        trials, truth = rankings(seed)
        found["500 rankings of four"].append(_held(fitted(pd.DataFrame(trials).add_prefix("rank")), truth))
    for name, runs in found.items():
        scores, ranks, misfits = np.mean(runs, axis=0)
        detail = f"{n_runs} runs; ranks {ranks:.1%}; a misfit is named in {misfits:.0%}"
        yield Result(f"Intervals that hold the score: {name}", scores, "", 0.93, 0.97, detail)


def camps(n_runs):
    """The intervals allow for drawing other raters, and these are fixed. So they may hold more often than 95%."""
    for name, design in CAMPS.items():
        studies = (two_camps(seed, *design) for seed in range(n_runs))
        held = np.mean([_held(fitted(frame), truth)[0] for frame, truth in studies])
        yield Result(f"Intervals that hold the scale of all: {name}", held, "", 0.93, detail=f"{n_runs} runs")


def noise(n_runs):
    for name, design in {
        "alone": {},
        "with raters, ties and a side bias": EVERYTHING | {"n_raters": 30},
    }.items():
        verdicts = pd.Series(
            fitted(votes(seed, spread=0, **design)[0]).held_out_["verdict"] for seed in range(n_runs)
        )
        detail = f"{n_runs} runs; taken for a signal in {verdicts.eq('yes').sum()}"
        yield Result(
            f"3,000 coin flips called noise, {name}", verdicts.eq("no").mean(), "", 0.95, detail=detail
        )


def difference_scales(n_runs):
    for name, size in {"330 quadruplets": 4, "165 triads": 3}.items():
        correlations, held = [], []
        for seed in range(n_runs):
            frame, truth = differences(seed, size=size)
            scores = fitted(frame).scores_
            correlations.append(np.corrcoef(scores["score"], truth)[0, 1])
            held += ((scores["low"] <= truth) & (truth <= scores["high"])).tolist()[1:]
        detail = f"{n_runs} runs; the lowest is {min(correlations):.3f}; intervals hold {np.mean(held):.1%}"
        share = np.mean(np.greater(correlations, 0.98))
        yield Result(
            f"Difference scales from {name} that correlate above 0.98", share, "", 29 / 30, detail=detail
        )


def top_ten_found(seed, n_answers, n_batches, top):
    random = np.random.default_rng(seed)
    truth, lists = random.normal(size=200), []
    for _ in range(n_batches):
        options = {"items": 200, "kind": "preference", "top": top, "random_state": seed}
        trials = dcomp.ask(pd.concat(lists) if lists else None, n_questions=n_answers // n_batches, **options)
        left_wins = random.random(len(trials)) < expit(truth[trials["left"]] - truth[trials["right"]])
        lists.append(trials.assign(choice=np.where(left_wins, "left", "right")))
    return len(set(fitted(pd.concat(lists)).scores_.index[:10]) & set(np.argsort(-truth)[:10]))


def chosen_pairs(n_runs):
    def found(*design):
        return np.mean([top_ten_found(seed, *design) for seed in range(n_runs)])

    twice = found(4000, 1, None)
    detail = f"{n_runs} runs; 4,000 random pairs find {twice:.1f}, and 2,000 find {found(2000, 1, None):.1f}"
    yield Result(
        "Of the top ten of 200, found by 2,000 pairs chosen in 8 batches",
        found(2000, 8, 10),
        "",
        twice,
        None,
        detail,
    )
    yield Result("The same in 2 batches", found(2000, 2, 10), "", twice)


def public_data(data):
    for name, by in {"llmfao": None, "lightfields": "scene", "ruddit": None}.items():
        answers = getattr(public_preferences, name)(data)
        default, plain = (dcomp.Scale(by=by, **settings).fit(answers).held_out_ for settings in ({}, PLAIN))
        detail = f"plain {plain['log_loss']:.4f}, default {default['log_loss']:.4f}; accuracy {default['accuracy']:.1%}"
        change = default["log_loss"] - plain["log_loss"]
        yield Result(
            f"Held-out log loss on {name}, minus plain Bradley-Terry's", change, "", at_most=0, detail=detail
        )


def run(quick):
    with warnings.catch_warnings(action="ignore", category=dcomp.DcompWarning):
        if data := shared_data():
            yield from public_data(data)
        yield from coverage(3 if quick else 100)
        yield from camps(3 if quick else 100)
        yield from noise(3 if quick else 100)
        yield from difference_scales(3 if quick else 90)
        yield from chosen_pairs(1 if quick else 30)
