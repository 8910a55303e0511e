"""Choosing the similarity, the prior's weight and the dimension by a race on held-out questions, and the final fit.

A heat trains some candidates for the same few rounds, and judges them. The first has settings that lie far apart.
Only the best go on: for longer, then against their neighbours, then against twice their dimensions.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from dcomp.base.runtime.lanes import padded
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.models.space import tuning
from dcomp.models.space.fitting.recipes import SpaceSettings, effort_for, first_width, stage_for
from dcomp.models.space.fitting.rounds import MOST_DIMENSIONS
from dcomp.models.space.fitting.state import Common, State, items_at
from dcomp.models.space.fitting.training import Fit, StageRun, Trainer
from dcomp.models.space.fitting.validation import Judgement, Validation, among_named_items, living_dimensions


class Candidate(NamedTuple):
    """`in_order` starts with the items on a line, in the order of their ids."""

    dot: bool
    prior_weight: float
    width: int
    in_order: bool = False

    @property
    def stays_wide(self) -> bool:
        """Under a weak prior, a fit in many dimensions predicts better even once it is cut to a few."""
        return self.prior_weight < tuning.WEAK_PRIOR_WEIGHT


class _Result(NamedTuple):
    """A candidate after a heat. `name` and a fold's number name its state."""

    name: str
    candidate: Candidate
    judgement: Judgement

    @property
    def cost(self) -> float:
        """With little evidence, the usual settings win."""
        dot, weight, _, in_order = self.candidate
        unusual = abs(_rung(weight) - _rung(tuning.USUAL_PRIOR_WEIGHT))
        prices = tuning.DOT_PRICE * dot + tuning.WEIGHT_PRICE * unusual - tuning.ORDER_BONUS * in_order
        return self.judgement.log_loss * self.judgement.answers + prices


class SearchResult(NamedTuple):
    """`folds` has, for each fold, the chosen fit that never saw it. Without folds there is no `judgement`."""

    fit: Fit
    judgement: Judgement | None
    folds: Sequence[Fit] = ()


class Search:
    def __init__(
        self, trainer: Trainer, settings: SpaceSettings, most_dimensions: int = MOST_DIMENSIONS
    ) -> None:
        dataset = trainer.dataset
        self._trainer, self._settings, self._notes = trainer, settings, trainer.checkpoint.notes
        self._size, self._folds = dataset.size, dataset.folds()[: 1 if trainer.in_blocks else None]
        self._most_dimensions = min(most_dimensions, self._size.n_items - 1)
        self._effort = effort_for(self._size)
        self._held_out, items = among_named_items([dataset.held_out(fold) for fold in self._folds])
        self._items = [Shared(each, "held-out-items").node() for each in items]
        self._first_folds, self._racing_folds = (
            min(int(np.searchsorted([fold.stop for fold in self._folds], n_rows)) + 1, most, len(self._folds))
            for n_rows, most in (tuning.FIRST_HEAT, tuning.LATER_HEATS)
        )

    def run(self) -> SearchResult:
        trainer, effort = self._trainer, self._effort
        if not self._folds:
            only = self._candidate(bool(self._settings.dot), self._settings.prior_weight or 1.0)
            return SearchResult(trainer.train("Fitting", [self._cold_run("only", only, None)])[0], None)
        with trainer.showing("Fitting a space", self._planned_rounds()):
            best = self._from_earlier_format() or self._race()
            best, n_components = self._in_useful_dimensions(best)
            narrowed = partial(Common.resized, n_components=n_components)
            wide = self._fits(best)
            fits = [fit.changed(narrowed) for fit in wide]
            judgement = self._final_judgement(fits)
            if not judgement.found_signal and self._settings.n_components is None:
                return SearchResult(fits[0], judgement, fits)
            start = wide[0] if best.candidate.stays_wide else fits[0]
            final = StageRun("final", lambda: start, stage_for(self._size, effort.final, tuning.FINAL_RATE))
            (fit,) = trainer.train("Fitting all answers", [final])
            if self._settings.n_components is None:
                # A faint dimension that the folds kept may vanish in this longer fit.
                n_living = living_dimensions(*compute(self._fitted([fit])))
                narrowed = partial(Common.resized, n_components=min(n_components, n_living))
            return SearchResult(fit.changed(narrowed), judgement, [each.changed(narrowed) for each in wide])

    def _race(self) -> _Result:
        effort = self._effort
        results = self._heat("first", dict.fromkeys(self._grid()), self._first_folds, effort.survivors)
        if len(results) > 1:
            results = self._heat("second", {each.candidate: each for each in results}, self._racing_folds)
        best = results[0]
        for number, stride in enumerate(effort.strides if self._settings.prior_weight is None else ()):
            rungs = np.clip(
                _rung(best.candidate.prior_weight) + np.array([0, -stride, stride]), 0, _LAST_RUNG
            )
            nearby = [self._reweighted(best.candidate, tuning.PRIOR_WEIGHTS[rung]) for rung in rungs]
            (best,) = self._heat(f"neighbours {number}", dict.fromkeys(nearby, best), self._racing_folds)
            if best.candidate == nearby[0] and stride == 1:
                break
        return best

    def _grid(self) -> list[Candidate]:
        dot, weight = self._settings.dot, self._settings.prior_weight
        pairs = [
            (each_dot if dot is None else dot, weight or each_weight)
            for each_dot, each_weight in self._effort.grid
        ]
        grid = [self._candidate(*pair) for pair in pairs]
        if self._settings.n_components == 1 and not dot:
            # A line cannot unfold, and answers about ordered levels often fit a folded one nearly as well.
            grid.append(Candidate(False, weight or tuning.USUAL_PRIOR_WEIGHT, 1, in_order=True))
        return grid

    def _candidate(self, dot: bool, weight: float) -> Candidate:
        width = first_width(
            self._size.n_items, self._settings.n_components, self._size.answers_an_item, weight
        )
        return Candidate(dot, weight, min(width, padded(self._most_dimensions)))

    def _reweighted(self, candidate: Candidate, weight: float) -> Candidate:
        """A weaker prior has use for more dimensions."""
        width = max(candidate.width, self._candidate(candidate.dot, weight).width)
        return candidate._replace(prior_weight=weight, width=width)

    def _in_useful_dimensions(self, best: _Result) -> tuple[_Result, int]:
        """Train longer, on all folds. While nearly all dimensions are useful, twice as many are tried first."""
        given, most = self._settings.n_components, self._most_dimensions
        n_components = given or self._useful(best)
        while not given and best.judgement.found_signal and best.candidate.width - 2 < n_components < most:
            if (width := min(2 * best.candidate.width, most)) <= best.candidate.width:
                break
            entries = dict.fromkeys([best.candidate, best.candidate._replace(width=width)], best)
            (best,) = self._heat(f"{width} dimensions", entries, self._racing_folds, long=True)
            n_components = self._useful(best)
            if best.candidate.width < width:
                break
        # A dimension that is slow to emerge may still do so.
        n_spare = MOST_DIMENSIONS if best.candidate.stays_wide else tuning.SPARE_DIMENSIONS
        width = given or min(n_components + n_spare, best.candidate.width, most)
        (best,) = self._heat(
            "chosen", {best.candidate._replace(width=width): best}, len(self._folds), long=True
        )
        return best, given or self._useful(best)

    def _heat(
        self,
        name: str,
        entries: Mapping[Candidate, _Result | None],
        n_folds: int,
        n_kept: int = 1,
        *,
        long: bool = False,
    ) -> list[_Result]:
        """The best candidates. Each goes on from an earlier result, if it has one. All other states are dropped."""
        trainer, names = self._trainer, {each: f"{name} {number}/" for number, each in enumerate(entries)}
        if is_new := name not in self._notes:
            starts = self._starts(entries, n_folds)
            runs = [
                self._run(f"{names[each]}{number}", each, number, starts.get((each, number)), long)
                for each in entries
                for number in range(n_folds)
            ]
            fits = trainer.train(_TITLES.get(name.split()[0], f"Trying {name}"), runs)
            validation = Shared(Validation(self._held_out[:n_folds]), "held-out-answers").node()
            calls = [
                task("judge-fit", Validation.judge, validation, self._fitted(fits[at : at + n_folds]))
                for at in range(0, len(fits), n_folds)
            ]
            self._notes[name] = compute(calls)
        results = [
            _Result(names[each], each, Judgement(*found))
            for each, found in zip(entries, self._notes[name], strict=True)
        ]
        results = sorted(results, key=lambda result: result.cost)[:n_kept]
        if is_new:
            kept = tuple(each.name for each in results)
            for dropped in [each for each in trainer.fits if not each.startswith(kept)]:
                del trainer.fits[dropped]
        trainer.held_out_loss = results[0].judgement.log_loss
        return results

    def _starts(
        self, entries: Mapping[Candidate, _Result | None], n_folds: int
    ) -> dict[tuple[Candidate, int], Fit]:
        """The earlier results' states. A fold that they were not run on gets a cold fit first."""
        runs = {}
        for candidate, earlier in entries.items():
            for number in range(n_folds):
                if earlier is not None:
                    runs[candidate, number] = self._cold_run(
                        f"{earlier.name}{number}", earlier.candidate, number
                    )
                elif self._effort.from_dot and not candidate.in_order:
                    trunk = self._candidate(True, self._settings.prior_weight or tuning.START_PRIOR_WEIGHT)
                    runs[candidate, number] = self._cold_run(f"start/{number}", trunk, number)
        fits = self._trainer.fits
        # A cold fit that a checkpoint holds may be unfinished, so it gets its name only when it is done.
        missing = {
            run.name: run._replace(name=f"cold {run.name}") for run in runs.values() if run.name not in fits
        }
        fits.update(zip(missing, self._trainer.train("Finding a start", list(missing.values())), strict=True))
        for run in missing.values():
            del fits[run.name]
        return {key: fits[run.name] for key, run in runs.items()}

    def _run(self, name: str, candidate: Candidate, number: int, start: Fit | None, long: bool) -> StageRun:
        if start is None:
            return self._cold_run(name, candidate, number)
        if long:
            stage = stage_for(self._size, self._effort.polish, tuning.POLISH_RATE)
        else:
            is_sparse = self._size.answers_an_item < tuning.ANSWERS_FOR_PLAIN_HEATS
            tempering = tuning.HEAT_TEMPERING if is_sparse else 1.0
            stage = stage_for(self._size, self._effort.heat, tuning.HEAT_RATE, tempering)
        width = self._settings.n_components or candidate.width
        change = partial(
            Common.branched, dot=candidate.dot, prior_weight=candidate.prior_weight, n_components=width
        )
        return StageRun(name, partial(start.changed, change), stage, self._folds[number])

    def _cold_run(self, name: str, candidate: Candidate, number: int | None) -> StageRun:
        dot, weight, width, in_order = candidate
        n_raters, settings = len(self._trainer.context.rater_answers), self._settings
        common = Common.first(width, n_raters, dot=dot, nonnegative=settings.nonnegative, prior_weight=weight)
        fold = None if number is None else self._folds[number]
        if in_order:
            stage = stage_for(self._size, self._effort.cold, tuning.FINAL_RATE)
            return StageRun(
                name, lambda: self._trainer.placed(_in_order(common, self._size.n_items)), stage, fold
            )
        stage = stage_for(
            self._size,
            self._effort.cold,
            tempering=tuning.COLD_TEMPERING,
            cold=True,
            n_components=settings.n_components,
        )
        return StageRun(name, partial(Fit, common, number or 0), stage, fold)

    def _from_earlier_format(self) -> _Result | None:
        """A checkpoint of format 1 gives its best state as the race's winner."""
        if "earlier" not in self._notes:
            if (fit := self._trainer.fits.get("earlier/0")) is None:
                return None
            common = fit.common
            judgement = Validation(self._held_out[:1]).judge(compute(self._fitted([fit])))
            self._notes["earlier"] = [common.dot, common.prior_weight, common.n_components], judgement
        candidate, judgement = self._notes["earlier"]
        return _Result("earlier/", Candidate(*candidate), Judgement(*judgement))

    def _fits(self, result: _Result) -> list[Fit]:
        names = [f"{result.name}{number}" for number in range(len(self._folds))]
        return [self._trainer.fits[name] for name in names if name in self._trainer.fits]

    def _fitted(self, fits: Sequence[Fit]) -> list[Delayed]:
        """Lazily, and only of the items that each fold names."""
        return [self._trainer.fitted(fit, items) for fit, items in zip(fits, self._items, strict=False)]

    def _useful(self, result: _Result) -> int:
        if (name := f"useful {result.name}") not in self._notes:
            fits = compute(self._fitted(self._fits(result)))
            self._notes[name] = Validation(self._held_out[: len(fits)]).useful_dimensions(
                fits, result.judgement
            )
        return min(int(self._notes[name]), self._most_dimensions)

    def _final_judgement(self, fits: list[Fit]) -> Judgement:
        validation, fitted = Validation(self._held_out), compute(self._fitted(fits))
        judgement = validation.judge(fitted)
        return (
            validation.on_random_share(fitted, judgement) if self._trainer.dataset.marks_chosen else judgement
        )

    def _planned_rounds(self) -> int:
        """For the time left. A race may take a heat more or fewer."""
        effort, n_first = self._effort, len(set(self._grid()))
        first = effort.cold + n_first * effort.heat if effort.from_dot else n_first * effort.cold
        survivors = min(effort.survivors, n_first)
        n_later = survivors * (survivors > 1) + 3 * (self._settings.prior_weight is None)
        new_folds = (
            survivors * (self._racing_folds - self._first_folds) + len(self._folds) - self._racing_folds
        )
        heats = (
            first * self._first_folds + n_later * effort.heat * self._racing_folds + new_folds * effort.cold
        )
        return heats + effort.polish * len(self._folds) + effort.final


_TITLES = {
    "first": "Racing settings",
    "second": "Racing the best settings",
    "neighbours": "Racing weights of the prior",
    "chosen": "Fitting the chosen settings",
}
_LAST_RUNG = len(tuning.PRIOR_WEIGHTS) - 1


def _rung(weight: float) -> int:
    """The place of the nearest weight that the race can try."""
    return int(np.abs(np.log(tuning.PRIOR_WEIGHTS) - np.log(weight)).argmin())


def _in_order(common: Common, n_items: int) -> State:
    """Evenly spaced, and sure enough of it that the first draws keep the order."""
    line = np.linspace(-1, 1, n_items, dtype=np.float32)[:, None] * np.float32(
        np.sqrt(3 * common.spreads[0, 0])
    )
    items = items_at(line)
    items.curvature[:, 0] = min(n_items, 30) ** 2
    return State(common, items)
