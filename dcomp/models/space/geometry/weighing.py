"""Letting held-out answers decide how far a space moves from the features' geometry."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from dcomp.base.runtime.arrays import Doubles, Floats
from dcomp.data.table.block import Codes
from dcomp.models.space import tuning as space_tuning
from dcomp.models.space.features import Basis
from dcomp.models.space.fitting.dataset import Dataset, Fold
from dcomp.models.space.fitting.recipes import SpaceSettings
from dcomp.models.space.fitting.state import Fitted
from dcomp.models.space.fitting.validation import Judgement, Validation, shifted
from dcomp.models.space.geometry import tuning
from dcomp.models.space.geometry.bending import (
    Bending,
    best_shape,
    compacted,
    cross_validated_weights,
    log_loss,
    moments,
    some_rows,
)
from dcomp.models.space.geometry.blend import Halves, Mixture, blended
from dcomp.models.space.geometry.models import with_geometry, with_linear_map
from dcomp.models.space.geometry.shape import RADIUS, Shape
from dcomp.models.space.likelihood import Choices
from dcomp.models.space.model import Model
from dcomp.models.space.prediction import Link, linked, softmax

# The change has few numbers to learn. With more answers than this, the learnt half takes over.
_MOST_JUDGED, _MOST_BENDING = 2**15, 2**16
_MOST_BENDING_FOLDS = 5
_LAPSE_STEPS, _MOST_LAPSE = 50, 0.999


class _HeldOut(NamedTuple):
    """A fold's choices, whose codes are places in `items`, and the learnt half that never saw them."""

    items: Codes
    choices: Choices
    questions: NDArray[np.uint32]
    learnt: Fitted | None


class _Change(NamedTuple):
    """Points move by `design @ weights @ axes`. `weights` has those of each fold, and then those of all rows."""

    weights: list[Floats]
    axes: Floats


class _Candidate(NamedTuple):
    """A space with the features' geometry. `lapses` are the raters', and `loss` is summed over the held-out rows."""

    shape: Shape
    change: _Change | None
    mixture: Mixture
    lapses: Doubles
    judgement: Judgement | None = None
    loss: float = 0.0


def weighed(
    model: Model, basis: Basis, dataset: Dataset, fits: Sequence[Fitted], settings: SpaceSettings
) -> Model:
    """The best of what the answers taught, of the features' geometry, and of both.

    Args:
        model: what the answers taught, with the features as its prior.
        fits: for each of the dataset's first folds, the fit that never saw it.
    """
    source = basis.reduced
    if settings.nonnegative or not source.values.any():
        return with_linear_map(model, source)
    folds = [_bounded(fold, dataset) for fold in dataset.folds()[: len(fits)]]
    held = [
        _held_out(dataset, fold, fit if model.found_signal else None)
        for fold, fit in zip(folds, fits, strict=True)
    ]
    trial = _Trial(model, basis, dataset, held, settings)
    if held:
        found = trial.judged(*_bent(basis, dataset, folds))
        if model.found_signal and trial.learnt_loss() < found.loss + tuning.GEOMETRY_PRICE:
            return with_linear_map(model, source)
        if model.found_signal or (found.judgement and found.judgement.found_signal):
            return trial.model(found)
    return trial.model(trial.judged(Shape.own(source), None))


def _bounded(fold: Fold, dataset: Dataset) -> Fold:
    """A question's rows stay together."""
    questions = dataset.front["questions"]
    last = min(fold.stop, fold.start + _MOST_JUDGED, len(questions)) - 1
    return fold._replace(stop=int(np.searchsorted(questions, questions[last], side="right")))


def _held_out(dataset: Dataset, fold: Fold, fit: Fitted | None) -> _HeldOut:
    choices, questions = dataset.held_out(fold)
    items, choices = compacted(choices)
    return _HeldOut(items, choices, questions, None if fit is None else fit.take(items))


def _bent(basis: Basis, dataset: Dataset, folds: Sequence[Fold]) -> tuple[Shape, _Change | None]:
    """From the rows in which every item has features. Neighbouring folds share a fit."""
    source = basis.reduced
    choices, _ = dataset.held_out(Fold(0, folds[-1].stop + _MOST_BENDING))
    groups = np.arange(len(folds)) * min(len(folds), _MOST_BENDING_FOLDS) // len(folds)
    of_rows = np.full(len(choices.codes), -1)
    for fold, group in zip(folds, groups, strict=True):
        of_rows[fold.start : fold.stop] = group
    usable = np.asarray(np.append(basis.has, True)[choices.codes].all(axis=1))
    if not usable.any():
        return Shape.own(source), None
    items, choices = compacted(some_rows(choices, usable))
    values = source.values[basis.rows[items]]
    shape = best_shape(source, values, choices)
    bending, axes = Bending.of(choices, basis.design(items), shape.points(values), spherical=shape.spherical)
    if (weights := cross_validated_weights(bending, of_rows[usable], int(groups[-1]) + 1)) is None:
        return shape, None
    return shape, _Change([weights[group] for group in (*groups, -1)], axes)


class _Trial:
    def __init__(
        self, model: Model, basis: Basis, dataset: Dataset, held: Sequence[_HeldOut], settings: SpaceSettings
    ) -> None:
        self._model, self._basis, self._dataset, self._held, self._settings = (
            model,
            basis,
            dataset,
            held,
            settings,
        )
        self._lapses = np.append(model.rater_counts[:, 1], model.lapse)

    def learnt_loss(self) -> float:
        fits = [each.learnt._replace(lapses=self._lapses) for each in self._held if each.learnt is not None]
        found = self._validation().judge(fits)
        return found.log_loss * found.answers

    def judged(self, shape: Shape, change: _Change | None) -> _Candidate:
        """This geometry in its best mixture with the learnt half."""
        settings = self._settings
        dots = [shape.spherical, not shape.spherical] if settings.dot is None else [settings.dot]
        if not self._held:
            mixture = Mixture.guessed(
                self._halves(np.flatnonzero(self._basis.has), None, shape, None), dot=dots[0]
            )
            return _Candidate(shape, None, mixture, np.full(len(self._lapses), mixture.lapse))
        halves = [
            self._halves(
                each.items, each.learnt, shape, change and change._replace(weights=[change.weights[at]])
            )
            for at, each in enumerate(self._held)
        ]
        options = [_Options.of(self._held, halves, dot=dot) for dot in dots]
        found = [each.best(Mixture.guessed(halves[0], dot=each.dot)) for each in options]
        best = int(found[-1][0] < found[0][0] - space_tuning.DOT_PRICE)
        mixture = found[best][1]
        if self._model.found_signal:
            lapses = shifted(self._lapses, logit(mixture.lapse) - logit(self._model.lapse))
        else:
            lapses = options[best].lapses(mixture, len(self._lapses))
        blends = (blended(each, mixture, settings.n_components) for each in halves)
        fits = [
            Fitted(each.means, each.variances, mixture.link, lapses.astype(np.float32)) for each in blends
        ]
        validation = self._validation()
        judgement = validation.judge(fits)
        loss = judgement.log_loss * judgement.answers
        if self._dataset.marks_chosen:
            judgement = validation.on_random_share(fits, judgement)
        return _Candidate(shape, change, mixture, lapses, judgement, loss)

    def model(self, chosen: _Candidate) -> Model:
        learnt, basis, (shape, change, mixture, lapses, judgement, _) = self._model, self._basis, chosen
        if not (mixture.learnt_share or (learnt.found_signal and not basis.has.all())):
            names = ("means", "variances", "centre", "spreads")
            learnt = replace(learnt, **{name: getattr(learnt, name)[..., :0] for name in names})
        changes = None if change is None else basis.on_landmarks(change.weights[-1]) @ change.axes
        model = with_geometry(learnt, basis.reduced, shape, changes, mixture, self._settings.n_components)
        lapses = np.minimum(shifted(lapses, judgement.lapse_shift if judgement else 0.0), _MOST_LAPSE)
        return replace(
            model,
            link=model.link._replace(sharpness=judgement.sharpness if judgement else 1.0),
            lapse=float(np.average(lapses, weights=self._dataset.rater_answers)),
            rater_counts=np.column_stack([self._dataset.rater_answers, lapses])[:-1],
            judgement=judgement,
        )

    def _halves(
        self, items: NDArray[np.integer], learnt: Fitted | None, shape: Shape, change: _Change | None
    ) -> Halves:
        basis, has = self._basis, self._basis.has[items]
        moves = None if change is None else basis.design(items[has]) @ change.weights[0] @ change.axes
        points = np.zeros((len(items), len(shape.stretches)), np.float32)
        points[has] = shape.points(basis.reduced.values[basis.rows[items[has]]], moves)
        means, variances = (points[:, :0],) * 2 if learnt is None else (learnt.means, learnt.variances)
        return Halves.of(means, variances, points, has)

    def _validation(self) -> Validation:
        return Validation([(each.choices, each.questions) for each in self._held])


class _Options(NamedTuple):
    """The held-out rows, with the mean and the variance of what each half adds to each option's similarity."""

    choices: Choices
    dot: bool
    learnt: Doubles | None
    points: Doubles

    @classmethod
    def of(cls, held: Sequence[_HeldOut], halves: Sequence[Halves], *, dot: bool) -> "_Options":
        learnt, points = [], []
        for each, own in zip(held, halves, strict=True):
            unknown = (
                ~own.has[:, None]
                * RADIUS**2
                * (own.residual.diagonal() + own.variances @ np.square(own.slopes))
            )
            points.append(moments(each.choices, own.points * RADIUS, unknown, dot=dot))
            if each.learnt is not None:
                learnt.append(moments(each.choices, own.means, own.variances, dot=dot))
        weights, raters = (
            np.concatenate([getattr(each.choices, name) for each in held]) for name in ("weights", "raters")
        )
        choices = held[0].choices._replace(weights=weights, raters=raters)
        return cls(
            choices, dot, np.concatenate(learnt, axis=2) if learnt else None, np.concatenate(points, axis=2)
        )

    def scores(self, mixture: Mixture) -> Doubles:
        share, (values, varying) = mixture.learnt_share, self.points
        if share and self.learnt is not None:
            values = share * self.learnt[0] + (1 - share) * values
            varying = share**2 * self.learnt[1] + (1 - share) ** 2 * varying
        scores, factors = linked(values, varying, mixture.link)
        return np.asarray(scores * factors)

    def best(self, guess: Mixture) -> tuple[float, Mixture]:
        """The least log loss, and its mixture. The learnt half must pay its price."""
        first = np.array([np.log(guess.link.gain), logit(guess.lapse), guess.link.power, 0.0])

        def mixture_at(at: Doubles) -> Mixture:
            return Mixture(
                float(at[3]), Link(self.dot, float(np.exp(at[0])), float(at[2])), float(expit(at[1]))
            )

        def loss(at: Doubles) -> float:
            mixture = mixture_at(at)
            prior = np.square(at[:3] - first[:3]).sum() / 4
            return float(log_loss(self.choices, self.scores(mixture), mixture.lapse)[0] + prior) / total

        total, bounds = float(self.choices.weights.sum()), [(-9, 9), (-7, 5), (1 if self.dot else 0.05, 1)]
        found = minimize(loss, first, method="L-BFGS-B", bounds=[*bounds, (0, 0)], tol=1e-7)
        if self.learnt is not None:
            start = np.append(found.x[:3], 0.5)
            both = minimize(loss, start, method="L-BFGS-B", bounds=[*bounds, (0, 0.999)], tol=1e-7)
            found = both if total * (found.fun - both.fun) > tuning.LEARNT_PRICE else found
        return total * float(found.fun), mixture_at(found.x)

    def lapses(self, mixture: Mixture, n_raters: int) -> Doubles:
        """Each rater's lapse rate, by expectation maximisation, shrunk toward the common one."""
        lapses, (_, weights, raters, _, sign) = np.full(n_raters, mixture.lapse), self.choices
        if not len(raters):
            return lapses
        attentive = softmax(sign * self.scores(mixture))
        chance, prior = 1 / (~np.isnan(attentive)).sum(axis=0), space_tuning.LAPSE_PRIOR_ANSWERS
        for _ in range(_LAPSE_STEPS):
            guess = lapses[raters] * chance
            guessed = np.bincount(
                raters, weights * guess / (guess + (1 - lapses[raters]) * attentive[0]), n_raters
            )
            lapses = (guessed + prior * mixture.lapse) / (np.bincount(raters, weights, n_raters) + prior)
        return lapses
