"""Choosing the similarity, the prior's weight and the dimension by held-out questions, and the final fit."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dcomp.base.runtime.arrays import Doubles
from dcomp.models.space import tuning
from dcomp.models.space.fitting.descent import MOST_DIMENSIONS
from dcomp.models.space.fitting.recipes import (
    SpaceSettings,
    effort_for,
    rate_for,
    trial_recipe,
)
from dcomp.models.space.fitting.stages import Stage
from dcomp.models.space.fitting.state import State
from dcomp.models.space.fitting.training import StageRun, Trainer
from dcomp.models.space.fitting.validation import Judgement, Validation


class Hyperparameters(NamedTuple):
    dot: bool
    prior_weight: float

    @property
    def name(self) -> str:
        return f"{'dot' if self.dot else 'distance'} {self.prior_weight}/"


class SearchResult(NamedTuple):
    """`judgement` is None if the table has too few questions to hold any out."""

    state: State
    judgement: Judgement | None
    stability: Doubles | None = None


class Search:
    def __init__(
        self, trainer: Trainer, settings: SpaceSettings, most_dimensions: int = MOST_DIMENSIONS
    ) -> None:
        dataset = trainer.dataset
        self._trainer, self._settings, self._notes = trainer, settings, trainer.checkpoint.notes
        self._n_items, self._n_raters = len(dataset.answered), len(dataset.rater_answers)
        self._most_dimensions = min(most_dimensions, self._n_items - 1)
        self._effort, self._folds = effort_for(dataset.batch_rows), dataset.folds()
        self._size = dataset.size
        sparse = self._size.answers_an_item < tuning.FEW_ANSWERS
        weights = (tuning.FIRST_WEIGHTS if sparse else tuning.FIRST_WEIGHTS[::-1])[
            : self._effort.first_weights
        ]
        self._first_weights = weights if settings.prior_weight is None else (settings.prior_weight,)
        self._tried: dict[Hyperparameters, Judgement] = {}
        if self._folds:
            self._held_out = Validation([dataset.held_out(fold) for fold in self._folds], trainer.context)

    def run(self) -> SearchResult:
        if not self._folds:
            candidate = Hyperparameters(bool(self._settings.dot), self._settings.prior_weight or 1.0)
            return SearchResult(
                self._trainer.train("Fitting", [self._cold_run("only", candidate, 0)])[0], None
            )
        best = self._choose()
        states = self._trainer.train("", self._trial_runs(best))
        states, judgement = self._polish(states, self._tried[best])
        if self._trainer.dataset.marks_chosen:
            judgement = self._held_out.on_random_share(states, judgement)
        if not judgement.found_signal and self._settings.n_components is None:
            return SearchResult(states[0], judgement)
        rate = rate_for(self._size, states[0].n_components) / 2
        final = StageRun("final", states[0].resized, Stage(self._effort.final, rate))
        state = self._trainer.train("Fitting all answers", [final])[0]
        return SearchResult(state, judgement, self._stability(state) if state.nonnegative else None)

    def _choose(self) -> Hyperparameters:
        """Both similarities are tried, and then neighbouring weights for the better one, while that helps."""
        settings = self._settings
        dots = [False, True] if settings.dot is None else [settings.dot]
        best = self._try([Hyperparameters(dot, weight) for dot in dots for weight in self._first_weights])
        while settings.prior_weight is None:
            at, before = tuning.PRIOR_WEIGHTS.index(best.prior_weight), self._tried[best]
            nearby = [
                best._replace(prior_weight=each) for each in tuning.PRIOR_WEIGHTS[max(at - 1, 0) : at + 2]
            ]
            new = [candidate for candidate in nearby if candidate not in self._tried]
            if not new or sum(each.dot == best.dot for each in self._tried) >= self._effort.most_weights:
                break
            best = self._try(new)
            if self._tried[best].log_loss > before.log_loss * (1 - tuning.WORTH_ANOTHER_TRY):
                break
        return best

    def _try(self, candidates: Sequence[Hyperparameters]) -> Hyperparameters:
        """Judge more candidates, and give the best so far. Only its states are kept."""
        new = [candidate for candidate in candidates if candidate.name not in self._notes]
        self._trainer.train("Trying settings", [run for each in new for run in self._trial_runs(each)])
        for candidate in new:
            self._notes[candidate.name] = self._held_out.judge(
                self._trainer.train("", self._trial_runs(candidate))
            )
        self._tried |= {candidate: Judgement(*self._notes[candidate.name]) for candidate in candidates}
        best = min(self._tried, key=self._cost)
        for candidate in self._tried.keys() - {best}:
            self._trainer.forget(candidate.name)
        return best

    def _cost(self, candidate: Hyperparameters) -> float:
        judgement = self._tried[candidate]
        return judgement.log_loss * judgement.answers + tuning.DOT_PRICE * candidate.dot

    def _trial_runs(self, candidate: Hyperparameters) -> list[StageRun]:
        runs = []
        for number, fold in enumerate(self._folds):
            run = self._cold_run(f"{candidate.name}{number}", candidate, number)._replace(without=fold)
            if self._effort.branch:
                # Among many items, structure emerges from noise much sooner under the dot product.
                trunk = self._cold_run(
                    f"start/{number}", Hyperparameters(True, self._first_weights[0]), number
                )
                (state,) = self._trainer.train("Finding a start", [trunk._replace(without=fold)])
                stage = run.stage._replace(n_steps=self._effort.branch, cold=False)
                run = run._replace(start=partial(state.branched, *candidate), stage=stage)
            runs.append(run)
        return runs

    def _cold_run(self, name: str, candidate: Hyperparameters, number: int) -> StageRun:
        settings = self._settings._replace(dot=candidate.dot, prior_weight=candidate.prior_weight)
        recipe, seed = trial_recipe(settings, self._effort, self._size), [self._trainer.context.seed, number]
        return StageRun(name, partial(recipe.start, self._n_items, self._n_raters, seed), recipe.stages[0])

    def _polish(self, states: list[State], judgement: Judgement) -> tuple[list[State], Judgement]:
        """Train longer in the useful dimensions. While nearly all are useful, try twice as many."""
        n_components = self._settings.n_components
        if n_components is None:
            n_components = self._held_out.useful_dimensions(states, judgement)
            while (
                judgement.found_signal and states[0].n_components - 2 < n_components < self._most_dimensions
            ):
                width = min(2 * states[0].n_components, self._most_dimensions)
                if width <= states[0].n_components:
                    break
                wider, verdict = self._continue(f"{width} dimensions", states, width)
                if verdict.log_loss >= judgement.log_loss:
                    break
                states, judgement = wider, verdict
                n_components = self._held_out.useful_dimensions(states, judgement)
        n_components = min(n_components, self._most_dimensions)
        states, judgement = self._continue("the chosen dimensions", states, n_components)
        if self._settings.n_components is not None:
            return states, judgement
        # A dimension that only made up for too short a trial has died by now.
        n_components = self._held_out.useful_dimensions(states, judgement)
        states = [state.resized(min(n_components, state.n_components)) for state in states]
        return states, self._held_out.judge(states)

    def _continue(
        self, name: str, states: Sequence[State], n_components: int
    ) -> tuple[list[State], Judgement]:
        stage = Stage(self._effort.polish, rate_for(self._size, n_components))
        runs = [
            StageRun(
                f"{name}/{number}",
                partial(state.resized, n_components),
                stage,
                fold,
            )
            for number, (state, fold) in enumerate(zip(states, self._folds, strict=True))
        ]
        trained = self._trainer.train(f"Fitting {name}", runs)
        return trained, self._held_out.judge(trained)

    def _stability(self, state: State) -> Doubles:
        """Each dimension's correlation with its best match in a fit from another start, averaged over such fits."""
        candidate, first = Hyperparameters(True, state.prior_weight), len(self._folds)
        runs = [self._cold_run(f"seed {n}", candidate, first + n) for n in range(tuning.STABILITY_SEEDS)]
        runs = [
            run._replace(stage=run.stage._replace(n_steps=self._effort.cold + self._effort.polish))
            for run in runs
        ]
        ours = _standardised(state)
        matches = [
            (ours.T @ _standardised(other)).max(axis=1) for other in self._trainer.train("Other seeds", runs)
        ]
        return np.asarray(np.clip(np.mean(matches, axis=0, dtype=float), 0, 1))


def _standardised(state: State) -> Doubles:
    means = state.means[:, : state.n_components]
    centred = means - means.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-20))
