"""From a source and labels to a model: the choice of the way, the run, its calibration and its warnings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dcomp.data.oracles.active import Active, where_asked
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.repeats import warn_of_repeats
from dcomp.errors import InputError, arguments, counted, warn
from dcomp.models.boosting import choice
from dcomp.models.boosting.calibration import fit_line
from dcomp.models.boosting.checkpoint import Checkpoint
from dcomp.models.boosting.indexing import IndexedAnswers, check_enough, indexed_by_pair, indexed_in_space
from dcomp.models.boosting.model import Model
from dcomp.models.boosting.prediction import MergedClassifiers, ReasonsWanted, score_items
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.scores import top_labels
from dcomp.models.boosting.shards import most_rows
from dcomp.models.boosting.sort_keys import MAX_LABELLED_ITEMS
from dcomp.models.boosting.space_source import boosted, inference_from
from dcomp.models.boosting.space_trial import SpaceTrial
from dcomp.models.boosting.trial import AnswersTrial, HeldOut
from dcomp.models.evidence.cautions import warn_of_doubts
from dcomp.models.evidence.via import Way
from dcomp.models.space.estimator import Space, posterior_of

_MANY_UNKNOWN = 0.1
_FEW_VOTES = 10
# Scores that say nothing of the labels seldom gain so much log likelihood on held-out items.
_LEAST_GAIN, _FEWEST_TO_DOUBT = 2.0, 40


class Trained(NamedTuple):
    model: Model
    way: Way


class _SpaceRun(NamedTuple):
    run: Run
    space: Space
    trial: SpaceTrial


@dataclass(frozen=True)
class Training:
    """`run` holds the user's source and all labelled items. `previous` is a checkpoint's model, or a warm start's."""

    run: Run
    features: Any
    space_seed: int
    previous: Model | None
    checkpoint: Checkpoint | None

    def fit(self, via: str | None) -> Trained:
        way = self._fixed_way(via)
        self.run.check_can_follow(self.previous, self.checkpoint)
        if way is None:
            trained = self._by_validation()
        elif way.name == "space":
            trained = self._through_space(way, self._space_run())
        else:
            trained = self._by_answers(way)
        if self.checkpoint:
            self.checkpoint.finish(trained.model)
        return trained

    def _fixed_way(self, via: str | None) -> Way | None:
        """The way that the arguments leave, or None if validation is to choose."""
        source, asked = self.run.source, via in ("answers", "space")
        if self.features is not None and not isinstance(source, Comparisons):
            raise InputError("`features=` help to fit a space, which needs a table of answers as the source.")
        if self.previous:
            name = "space" if self.previous.inference else "answers"
            if asked and via != name:
                if self.checkpoint and self.checkpoint.found:
                    raise self.checkpoint.refusal(f"it has {arguments(via=name)}")
                raise InputError(
                    f"The model to go on from has {arguments(via=name)}, and keeps that way. Leave out `via=`, "
                    "or train a new model."
                )
            way = Way(name, "the model to go on from went that way")
        elif asked:
            way = Way(str(via), "that way was asked for")
        elif isinstance(source, Space):
            way = Way("space", "the source is one")
        elif not isinstance(source, Comparisons):
            way = Way("answers", "the source answers whatever is asked")
        elif via is None and self.run.settings.votes == "shared":
            way = Way("answers", "the published rule was asked for")
        elif self.features is not None:
            way = Way("space", "only a space can use features")
        else:
            return None

        if way.name == "space" and not isinstance(source, Comparisons | Space):
            raise InputError(
                f"A space is fitted to a table of answers, not to {type(source).__name__}. Make a table with "
                "its method sample or with dcomp simulate."
            )
        if way.name == "answers" and (isinstance(source, Space) or self.features is not None):
            lacking = (
                "A space holds no collected answers"
                if self.features is None
                else "Only a space uses features"
            )
            raise InputError(
                f'{lacking}, but this run goes by the answers: {way.reason}. Train a new model with `via="space"`.'
            )
        return way

    def _by_validation(self) -> Trained:
        run, trial, density = self.run, None, choice.Density(0, 0)
        assert isinstance(run.source, Comparisons)
        n_items = len(run.training.codes)
        fits = n_items + len(run.validation.codes) <= MAX_LABELLED_ITEMS
        if fits and most_rows(run.source.to_kind("triplet")) >= n_items**1.5:
            # The index is let go before a space is fitted. The answers seldom win after that.
            with indexed_by_pair(run.source, run.training, run.validation) as answers:
                if answers.n_answers:
                    trial, density = (
                        AnswersTrial.of(run, answers),
                        choice.Density.of(answers.n_answers, run.training),
                    )
                    if way := choice.staying(trial, density):
                        warn_of_doubts(run.source)
                        return self._on_index(way, answers, trial)
        through = self._space_run()
        if not through.space.found_signal_:
            way = Way("answers", "a space found nothing in them")
        elif trial:
            way = choice.better(trial, density, through.trial.held_out)
        else:
            way = Way(
                "space", f"the answers among the {n_items:,} training items are too few to learn from alone"
            )
        if way.name == "space":
            return self._through_space(way, through)
        return self._by_answers(way, trial, warned=True)

    def _by_answers(self, way: Way, trial: AnswersTrial | None = None, *, warned: bool = False) -> Trained:
        run = self.run
        if isinstance(run.source, Comparisons) and not warned:
            warn_of_doubts(run.source)
        with where_asked(run.source), indexed_by_pair(run.source, run.training, run.validation) as answers:
            return self._on_index(way, answers, trial)

    def _on_index(self, way: Way, answers: IndexedAnswers, trial: AnswersTrial | None) -> Trained:
        run = self.run
        if answers.n_answers is not None:
            check_enough(answers.n_answers, run.training)
        way.announce()
        model = run.fit(answers, self.previous, self.checkpoint)
        if isinstance(run.source, Active):  # A trial would spend its budget.
            return Trained(model, way)
        trial = trial or AnswersTrial.of(run, answers)
        share = 1.0 if answers.n_answers is None else choice.Density.of(answers.n_answers, run.training).share
        # The trial is short, so it leaves more items unknown than the model does, unless that is short too.
        if trial.unknown > _MANY_UNKNOWN / 2 or share * model.best_round < _FEW_VOTES:
            self._warn_of_unknown(model)
        _warn_if_useless(trial.held_out)
        return Trained(replace(model, calibration=trial.calibration(model.best_round)), way)

    def _space_run(self) -> _SpaceRun:
        run = self.run
        assert isinstance(run.source, Comparisons | Space)
        if isinstance(run.source, Comparisons):
            warn_of_repeats(run.source)
        inference = inference_from(
            run.source, self.features, run.training.items, self.space_seed, self.previous, self.checkpoint
        )
        space = inference.space
        training = boosted(run.training, space, self.previous, run.settings.seed)
        validation = run.validation.coded_by(space.items)
        run = replace(run, source=space, training=training, validation=validation, inference=inference)
        return _SpaceRun(run, space, SpaceTrial.of(run, space))

    def _through_space(self, way: Way, through: _SpaceRun) -> Trained:
        run, space, trial = through
        way.announce()
        answers = indexed_in_space(space, run.training, run.validation, run.settings.seed)
        model = trial.calibrated(run.fit(answers, self.previous, self.checkpoint))
        others = codes_of(model.labelled, space.items) < 0
        if not space.found_signal_:
            warn("The space found nothing in the answers, so the model will leave every item unknown.")
        else:
            _warn_if_many(~posterior_of(space).placed[others], "They have neither answers nor features.")
            _warn_if_useless(trial.held_out)
        return Trained(model, way)

    def _warn_of_unknown(self, model: Model) -> None:
        source = self.run.source
        others = np.flatnonzero(codes_of(model.items, source.items) < 0).astype(np.int32)
        classifiers = MergedClassifiers.of(model.rounds, model.best_round, model.items, source.items)
        scores = score_items(source, classifiers, others, ReasonsWanted()).scores
        advice = "They have no answer on any of its pairs. It needs more rounds, or more answers about them."
        if isinstance(source, Comparisons):
            advice += ' With `via="space"`, any answer about an item counts.'
        _warn_if_many(top_labels(scores, 1)[:, 0] < 0, advice)


def _warn_if_many(unknown: np.ndarray, advice: str) -> None:
    if unknown.sum() > max(_MANY_UNKNOWN * len(unknown), 1):
        warn(
            f"This model will leave {unknown.sum():,} of the {len(unknown):,} items that it was not trained on "
            f"({unknown.mean():.0%}) unknown. {advice}"
        )


def _warn_if_useless(held: HeldOut) -> None:
    n_items, commonest = len(held.codes), held.truth.mean(axis=0).max()
    if n_items < _FEWEST_TO_DOUBT or held.accuracy > commonest + 2 * np.sqrt(
        commonest * (1 - commonest) / n_items
    ):
        return
    # Where one label is very common, scores can be useful without changing the top label.
    if fit_line(held.scores, held.truth, held.multilabel).gain < _LEAST_GAIN:
        warn(
            f"This model learnt little or nothing about the labels. A trial labelled {held.accuracy:.0%} of "
            f"{counted(n_items, 'held-out item')} correctly, and always naming the commonest label gets "
            f"{commonest:.0%}. Do not trust the predictions."
        )
