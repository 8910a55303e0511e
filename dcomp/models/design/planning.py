"""`dcomp.plan`: how many answers a study needs."""

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.notebook import html_table
from dcomp.base.runtime.tasks import compute, tree_reduce
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.graph import map_blocks
from dcomp.data.table.kinds import CHOICES, check_kind, n_options
from dcomp.data.table.purposes import NO_RANDOM_SHARE, lacks_random_share, without_shared
from dcomp.errors import DcompWarning, InputError, check_count, warn
from dcomp.models.design.simulation import ANSWERS_AN_ITEM, simulated_curves
from dcomp.models.evidence.curve import FARTHEST, MULTIPLES, RANGE, Curve, accuracy_and_curve
from dcomp.models.evidence.facts import Evidence, evidence_of
from dcomp.models.evidence.signal import sample_for_signal

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

Doubles = NDArray[np.float64]

# A pilot's curve is measured on a sample that a fit holds as one shard.
_MOST_PILOT_ROWS = 2**22
_USUAL_GAIN, _MOST_TARGETS, _MOST_DIMENSIONS, _FEWEST_PILOT_ROWS = 0.9, 6, 50, 100
_DIMENSIONS, _WRONG = (2, 5, 15), (0.1, 0.25)


@dataclass(frozen=True)
class Plan:
    """How accuracy is expected to grow with the number of answers.

    Attributes:
        needed: for each `accuracy`, the `answers` that reach it, or infinity if none within the curve do. From a
            pilot, `low` to `high` is their 90% range. From a simulation, there is a row for each of `dimensions`
            and `wrong`, the share of wrong answers.
        curve: the `accuracy` for each number of `answers`: from a pilot with its range, or else for each study.
        measured: the pilot's own points on that curve. Empty for a simulation.
        answers: the size of the pilot, or None.
    """

    kind: str
    n_items: int
    chance: float
    needed: pd.DataFrame
    curve: pd.DataFrame
    measured: pd.DataFrame
    answers: int | None

    def at(self, answers: float) -> pd.DataFrame:
        """The rows of `curve` for this many answers, interpolated. Missing beyond its ends."""
        studies = (
            [self.curve]
            if self.answers
            else [each for _, each in self.curve.groupby(["dimensions", "wrong"])]
        )
        return pd.DataFrame(
            {
                name: np.interp(math.log(answers), np.log(study["answers"]), column, np.nan, np.nan)
                for name, column in study.items()
            }
            | {"answers": answers}
            for study in studies
        )

    def _table(self) -> tuple[str, list[str], list[list[str]]]:
        """A title, a header and rows, for people."""
        farthest = self.curve["answers"].max()

        def amount(answers: float) -> str:
            return f"{answers:,.0f}" if answers < math.inf else f"over {_rounded(farthest):,.0f}"

        about = f"Answers needed for {self.n_items:,} items ({self.kind}; chance is {self.chance:.0%})"
        if self.answers:
            now = self.at(farthest / FARTHEST)["accuracy"].iloc[0]
            rows = [
                [f"{100 * row.accuracy:.4g}%", amount(row.answers), amount(row.low), amount(row.high)]
                for row in self.needed.itertuples()
            ]
            title = f"{about}, from a pilot of {self.answers:,} that gives {now:.1%}"
            return title, ["accuracy", "answers", "at best", "at worst"], rows
        rows = [
            [
                f"{row.dimensions}",
                f"{row.wrong:.0%}",
                f"{100 * row.accuracy:.3g}%",
                amount(row.answers) if row.accuracy < 1 - row.wrong else "out of reach",
                f"{row.answers / self.n_items:,.0f}" if row.answers < math.inf else "",
            ]
            for row in self.needed.itertuples()
        ]
        return f"{about}, simulated", ["dimensions", "wrong answers", "accuracy", "answers", "an item"], rows

    def __repr__(self) -> str:
        title, header, rows = self._table()
        return f"{title}\n{pd.DataFrame(rows, columns=header).to_string(index=False)}"

    def _repr_html_(self) -> str:
        title, header, rows = self._table()
        return html_table(title, [header, *rows])


@plain_numbers
def plan(
    answers: Comparisons | Evidence | None = None,
    *,
    items: int | None = None,
    accuracy: float | None = None,
    kind: str | None = None,
    dimensions: Sequence[int] | None = None,
    wrong: Sequence[float] | None = None,
    space: "Space | None" = None,
    random_state: int | None = 0,
) -> Plan:
    """How many answers a space needs to predict fresh ones with some accuracy.

    Args:
        answers: a pilot, whose learning curve is extended. Without one, studies with random questions are simulated.
        items: the number of items. By default the pilot's. For another number, its answers are scaled in proportion.
        accuracy: the share of fresh answers to predict, such as 0.75. By default, several within a pilot's reach,
            or in a simulation 90% of the way from chance to the best that its noise allows.
        kind, dimensions, wrong: what to simulate. By default triplets, in 2, 5 and 15 dimensions, with 10% and 25%
            of the answers wrong, or 15% and 37.5% where there are three options.
        space: a space that was fitted to the pilot, to save fitting one.
        random_state: the seed.
    """
    seed = seed_from(random_state)
    check_count("The number of items", items, least=3, optional=True)
    if accuracy is not None and not (isinstance(accuracy, Real) and 0 < accuracy < 1):
        raise InputError(f"`accuracy=` is a share between 0 and 1, such as 0.75, not {accuracy!r}.")
    if answers is None:
        if space is not None:
            raise InputError("`space=` goes with the answers of a pilot. Give those too, or leave it out.")
        if items is None:
            raise InputError("Give the answers of a pilot, or the number of items with `items=`.")
        return _simulated(check_kind(kind or "triplet"), items, accuracy, dimensions, wrong, seed)

    evidence = evidence_of(answers, space, "a pilot's table of answers, or None and `items=`")
    answers = evidence.table
    asked = "triplet" if answers.asked == CHOICES else answers.asked
    if dimensions is not None or wrong is not None or kind not in (None, asked):
        raise InputError(
            "A pilot shows its own kind, dimensions and noise. Leave out `dimensions=`, `wrong=` and `kind=`."
        )
    table, n_items = without_shared(answers.to_kind(asked)), items or len(answers.items)
    if lacks_random_share(table):
        raise InputError(f"{NO_RANDOM_SHARE} Or plan without a pilot, with `items=`.")
    if table.n_rows < _FEWEST_PILOT_ROWS or (pilot := _curve(evidence, seed)) is None:
        warn(
            "The pilot is too small to show a learning curve, so this plan is simulated, as if there were no pilot."
        )
        return _simulated(asked, n_items, accuracy, None, None, seed)
    return _from_pilot(table, pilot, n_items, accuracy, seed)


def _curve(evidence: Evidence, seed: int) -> Curve | None:
    with warnings.catch_warnings(action="ignore", category=DcompWarning):  # The plan has warnings of its own.
        return accuracy_and_curve(evidence, sample_for_signal(evidence.answers, _MOST_PILOT_ROWS), seed)[1]


def _from_pilot(table: Comparisons, pilot: Curve, n_items: int, accuracy: float | None, seed: int) -> Plan:
    chance = pilot.chance
    _check_above_chance(accuracy, chance)
    votes = int(compute(tree_reduce("count-votes", sum, map_blocks(table, "count-votes", _votes))))
    unit = votes * n_items / len(table.items)
    ends = np.quantile(pilot.forecasts(MULTIPLES, seed), RANGE, axis=0)
    expected, low, high = ends
    first, last = math.floor(100 * expected[MULTIPLES == 1][0]) + 1, math.floor(100 * expected[-1])
    targets = np.unique(np.linspace(min(first, 100), min(max(first, last), 100), _MOST_TARGETS).round()) / 100
    needed = [
        [target, *(_reaching(target, unit * MULTIPLES, each) for each in (expected, high, low))]
        for target in (targets if accuracy is None else [accuracy])
    ]
    points = [(unit * share, *each.interval) for share, each in pilot.points]
    columns = ["answers", "accuracy", "low", "high"]
    return Plan(
        table.asked,
        n_items,
        chance,
        pd.DataFrame(needed, columns=["accuracy", "answers", "low", "high"]),
        pd.DataFrame(np.column_stack([unit * MULTIPLES, *ends]), columns=columns),
        pd.DataFrame(points, columns=columns),
        votes,
    )


def _simulated(
    kind: str,
    n_items: int,
    accuracy: float | None,
    dimensions: Sequence[int] | None,
    wrong: Sequence[float] | None,
    seed: int,
) -> Plan:
    chance = 1 / n_options(kind)
    _check_above_chance(accuracy, chance)
    counts = np.atleast_1d(_DIMENSIONS if dimensions is None else dimensions).tolist()
    shares = np.atleast_1d(
        np.multiply(_WRONG, n_options(kind) / 2).round(3) if wrong is None else wrong
    ).tolist()
    if not counts or not all(isinstance(each, int) and 1 <= each <= _MOST_DIMENSIONS for each in counts):
        raise InputError(
            f"`dimensions=` takes whole numbers from 1 to {_MOST_DIMENSIONS}, not {dimensions!r}."
        )
    if not shares or not all(isinstance(each, float) and 0.01 <= each < 1 - chance for each in shares):
        raise InputError(
            f"`wrong=` takes shares from 0.01 to below {1 - chance:.2g}, which is guessing, not {wrong!r}."
        )
    studies = list(itertools.product(sorted(set(counts)), sorted(set(shares))))
    sizes, needed, rows = (n_items * ANSWERS_AN_ITEM).astype(float), [], []
    for study, found in zip(studies, simulated_curves(kind, n_items, studies, seed), strict=True):
        target = accuracy or chance + _USUAL_GAIN * (1 - study[1] - chance)
        needed.append((*study, target, _reaching(target, sizes, found)))
        rows += [(*study, *point) for point in zip(found, sizes, strict=True)]
    columns = ["dimensions", "wrong", "accuracy", "answers"]
    frames = (pd.DataFrame(each, columns=columns) for each in (needed, rows))
    return Plan(kind, n_items, chance, next(frames), next(frames), pd.DataFrame(), None)


def _check_above_chance(accuracy: float | None, chance: float) -> None:
    if accuracy is not None and accuracy <= chance:
        raise InputError(f"Guessing gives {chance:.1%}, so `accuracy=` must be above that, not {accuracy}.")


def _reaching(target: float, answers: Doubles, accuracies: Doubles) -> float:
    return _rounded(math.exp(np.interp(target, accuracies, np.log(answers), right=math.inf)))


def _rounded(answers: float) -> float:
    """More than two digits would claim too much."""
    return float(f"{answers:.2g}")


def _votes(block: Block) -> int:
    return int(block.votes.sum())
