"""The checks of raters against simulated truths: 100 items, and 300 unshared triplets for each rater."""

import numpy as np
import pandas as pd

import dcomp
from benchmarks.harness import Result
from benchmarks.simulated_raters import answers_of, frame_of, personal, table_of
from tests.raters.studies import study


def table(frame):
    return dcomp.Comparisons.from_frame(frame, "triplet")


def checked(n_runs, **design):
    found = pd.concat(
        dcomp.rater_quality(table(study(seed, **design))).assign(run=seed) for seed in range(n_runs)
    )
    return found.assign(sort=found.index.str.rstrip("0123456789"), flagged=found.concerns.ne(""))


def guessers(n_runs):
    flagged = checked(n_runs, honest=32, guesser=8).groupby(["run", "sort"]).flagged.sum().unstack()
    met = ((flagged.guesser == 8) & (flagged.honest <= 1)).mean()
    detail = f"of {n_runs} runs; {flagged.guesser.sum()} guessers and {flagged.honest.sum()} others flagged"
    yield Result("All 8 guessers of 40 flagged, and at most one other", met, "", at_least=0.95, detail=detail)
    yield Result("No guessers: raters flagged", checked(n_runs, honest=40).flagged.mean(), "", at_most=0.005)
    noise = checked(n_runs, guesser=40)
    yield Result("Pure noise: raters flagged", noise.flagged.mean(), "", at_most=0.005)
    covered = ((noise.accuracy_low <= 0.5) & (noise.accuracy_high >= 0.5)).mean()
    yield Result("Pure noise: intervals hold chance", covered, "", at_least=0.92, at_most=0.98)


def mostly_guessers(n_runs):
    for n_items in (36, 100):
        found = checked(n_runs, honest=4, guesser=6, n_items=n_items).groupby("sort").doubtful.mean()
        name = f"6 guessers of 10, {n_items} items"
        yield Result(f"{name}: guessers flagged", found.guesser, "", at_least=0.98, detail=f"{n_runs} runs")
        yield Result(f"{name}: honest raters flagged", found.honest, "", at_most=0.01)


def lapse_rates(n_runs):
    """20 raters, whose lapse rates are 0, 0.1, 0.3 and 0.6 in turn."""
    designs = {
        "sharp answers": {},
        "vague answers": {"noise": 1.0},
        "ten dimensions": {"shape": (100, 10)},
        "odd one out": {"kind": "odd-one-out", "noise": 0.5},
        "a view for each rater": {"view": lambda points, rng, _: personal(points, rng)},
        "two camps": {"shape": (50, 4), "view": lambda points, _, rater: points[:, rater // 10 :: 2]},
    }
    for name, design in designs.items():
        found = pd.concat(_with_lapses(seed, **design) for seed in range(n_runs))
        held = found.truth.between(found.lapse_low, found.lapse_high).mean()
        detail = f"{n_runs} runs; the intervals hold {held:.0%}; missing for {found.lapse.isna().mean():.0%}"
        error = (found.lapse - found.truth).abs().mean()
        yield Result(f"Lapse rates, {name}: mean error", error, "", at_most=0.1, detail=detail)


def _with_lapses(seed, shape=(100, 3), kind="triplet", noise=0.15, view=lambda points, *_: points):
    rng, lapses = np.random.default_rng(seed), [0, 0.1, 0.3, 0.6] * 5
    points = rng.normal(size=shape)
    sheets = [
        (rater, 0, answers_of(view(points, rng, rater), 300, rng, kind, lapse, noise))
        for rater, lapse in enumerate(lapses)
    ]
    return dcomp.rater_quality(table_of(frame_of(sheets, kind), kind)).sort_index().assign(truth=lapses)


def minorities(n_runs):
    for size, design in [(6, {}), (3, {}), (1, {}), (1, {"n_items": 36, "n_trials": 500})]:
        found = checked(n_runs, honest=34 - size, guesser=6, minority=size, **design)
        called = found.pattern.eq("minority").groupby(found.sort).mean()
        name = (
            f"A minority of {size} beside 6 guessers is recognised{', 500 trials on 36 items' * bool(design)}"
        )
        yield Result(name, called.minority, "", detail=f"guessers taken for one: {called.guesser:.1%}")


def accuracy_despite_guessers(n_runs):
    losses = []
    for seed in range(n_runs):
        frame = study(seed, honest=128, guesser=12)
        honest = frame.rater.str.startswith("honest")
        tested = frame.rater.isin([f"honest{number}" for number in range(28, 128)])
        everyone = table(frame[~tested])
        found = dcomp.rater_quality(everyone)
        spaces = {
            "honest": dcomp.Space().fit(table(frame[honest & ~tested])),
            "everyone": dcomp.Space().fit(everyone),
            "checked": dcomp.Space().fit(everyone.exclude("rater", list(found.index[found.doubtful]))),
        }
        losses.append(-100 * dcomp.evaluate(spaces, table(frame[tested])).difference)
    losses = pd.DataFrame(losses)
    for name, how in {"everyone": "left in", "checked": "left out by the checks"}.items():
        title = f"30% guessers, {how}: accuracy lost against the honest raters alone"
        detail = f"mean of {n_runs} runs; the worst lost {losses[name].max():.2f}"
        yield Result(title, losses[name].mean(), "points", at_most=0.5, detail=detail)


def run(quick):
    yield from guessers(3 if quick else 20)
    yield from mostly_guessers(3 if quick else 20)
    yield from lapse_rates(1 if quick else 5)
    yield from minorities(1 if quick else 8)
    yield from accuracy_despite_guessers(1 if quick else 5)
