"""From a source and labels to a model: the choice of the way, the run, its calibration and its warnings."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dcomp.data.oracles.active import Active, where_asked
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.errors import InputError, arguments, counted, warn
from dcomp.models.boosting import tuning
from dcomp.models.boosting.calibration import fit_line
from dcomp.models.boosting.checkpoint import Checkpoint
from dcomp.models.boosting.class_labels import LabelledItems
from dcomp.models.boosting.indexing import IndexedAnswers, indexed_by_pair, indexed_in_space, shortage
from dcomp.models.boosting.model import BoostedModel
from dcomp.models.boosting.prediction import MergedClassifiers, ReasonsWanted, score_items
from dcomp.models.boosting.run import Run
from dcomp.models.boosting.scores import top_labels
from dcomp.models.boosting.shards import most_rows
from dcomp.models.boosting.sort_keys import MAX_LABELLED_ITEMS
from dcomp.models.boosting.space_source import boosted, has_features, inference_from
from dcomp.models.boosting.space_trial import SpaceTrial
from dcomp.models.boosting.trial import AnswersTrial, HeldOut
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import LabelDensity, NothingFoundError, Way, choose, requested
from dcomp.models.space.estimator import Space, posterior_of
from dcomp.models.space.posterior import Posterior


class _SpaceRun(NamedTuple):
    run: Run
    posterior: Posterior
    trial: SpaceTrial


@dataclass
class Training:
    """One fit. `run` holds the source and all labelled items, and `evidence` that source if it is a table.

    `previous` is a checkpoint's model, or a warm start's.
    """

    run: Run
    evidence: Evidence | None
    features: Any
    space_seed: int
    previous: BoostedModel | None
    checkpoint: Checkpoint | None

    def __post_init__(self) -> None:
        self._held = ExitStack()
        self._by_name = False
        self._index: IndexedAnswers | None = None
        self._trial: AnswersTrial | None = None
        self._density: LabelDensity | None = None

    def fit(self, via: str | None) -> tuple[BoostedModel, Way]:
        asked = self._asked(via)
        self._by_name = via in ("answers", "space") or self.run.settings.votes == "shared"
        self.run.check_can_follow(self.previous, self.checkpoint)
        with self._held:
            way = choose(
                asked,
                obstacle="only a space can use features" if self._has_features else None,
                by_density=self._by_density,
                space_finds_signal=lambda: self._space_run.posterior.found_signal,
                by_contest=self._by_contest,
            )
            if self.evidence:
                if asked.name == "auto" and way.name == "answers" and (noise := self.evidence.noise):
                    self._object(f"These answers cannot be told from guesses: {noise.figures}.")
                # The answers count by their majority, and a space scales repeats down.
                self.evidence.warn(way, is_capped=True)
            model = self._through_space() if way.name == "space" else self._by_answers()
        if self.checkpoint:
            self.checkpoint.finish(model)
        return model, way

    def _object(self, problem: str | None) -> None:
        """Refuse a model whose labels would be guesses, unless its way was asked for by name."""
        if problem and not self._by_name:
            ways = '`via="answers"` or `via="space"`'
            if self.previous:
                ways = arguments(via=self._asked(None).name)
            raise NothingFoundError(f"{problem} With {ways}, it is trained all the same.")
        if problem:
            warn(f"{problem} Do not trust the predictions.")

    @property
    def _has_features(self) -> bool:
        return self.features is not None or has_features(self.evidence.given_space if self.evidence else None)

    def _asked(self, via: str | None) -> Way:
        """The way that the arguments leave, which may be "auto"."""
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
        elif asked or isinstance(source, Comparisons):
            way = requested(via, published="the shared rule" if self.run.settings.votes == "shared" else None)
        elif isinstance(source, Space):
            way = Way("space", "the source is one")
        else:
            way = Way("answers", "the source answers whatever is asked")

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

    def _by_density(self) -> Way:
        """It takes a trial on the answers, whose index is kept if they will do."""
        run, n_items = self.run, len(self.run.training.codes)
        assert isinstance(run.source, Comparisons)
        way = Way(
            "space", f"the answers among the {n_items:,} training items are too few to learn from alone"
        )
        fits = n_items + len(run.validation.codes) <= MAX_LABELLED_ITEMS
        if not fits or most_rows(run.source.to_kind("triplet")) < n_items**1.5:
            return way
        answers = self._indexed()
        if answers.n_answers:
            self._trial = trial = AnswersTrial.first(run, answers)
            held, share = trial.held_out, _share_answered(answers.n_answers, run.training)
            self._density = LabelDensity(
                share, answers.n_answers / n_items, held.accuracy, trial.unknown, len(held.codes)
            )
            way = self._density.way
        if way.name == "space":
            # The index is let go before a space is fitted. The answers seldom win after that.
            self._index = None
            self._held.close()
        return way

    def _by_contest(self) -> Way | None:
        if self._trial is None or self._density is None:
            return None
        own, other = self._trial.held_out, self._space_run.trial.held_out
        _, ours, theirs = np.intersect1d(own.codes, other.codes, return_indices=True)
        leads = own.hits[ours].astype(int) - other.hits[theirs]
        wins, losses = int((leads > 0).sum()), int((leads < 0).sum())
        return self._density.against_space(other.accuracy, len(other.codes), len(leads), wins, losses)

    def _indexed(self) -> IndexedAnswers:
        if self._index is None:
            run = self.run
            self._held.enter_context(where_asked(run.source))
            self._index = self._held.enter_context(indexed_by_pair(run.source, run.training, run.validation))
        return self._index

    def _by_answers(self) -> BoostedModel:
        run, answers = self.run, self._indexed()
        if answers.n_answers is not None:
            self._object(shortage(answers.n_answers, run.training))
        model = run.fit(answers, self.previous, self.checkpoint)
        if isinstance(run.source, Active):  # A trial would spend its budget.
            return model
        trial = AnswersTrial.for_model(run, answers, model.best_round, self._trial)
        share = 1.0 if answers.n_answers is None else _share_answered(answers.n_answers, run.training)
        # The trial leaves more items unknown than the model does, unless that has very few rounds.
        if trial.unknown > tuning.MANY_UNKNOWN / 2 or share * model.best_round < tuning.FEW_VOTES:
            self._warn_of_unknown(model)
        self._object(_uselessness(trial.held_out))
        return replace(model, calibration=trial.calibration(model.best_round))

    @cached_property
    def _space_run(self) -> _SpaceRun:
        run, source = self.run, self.evidence or self.run.source
        assert isinstance(source, Evidence | Space)
        inference = inference_from(
            source, self.features, run.training.items, self.space_seed, self.previous, self.checkpoint
        )
        space, posterior = inference.space, posterior_of(inference.space)
        training = boosted(run.training, posterior, self.previous, run.settings.seed)
        validation = run.validation.coded_by(space.items)
        run = replace(run, source=space, training=training, validation=validation, inference=inference)
        return _SpaceRun(run, posterior, SpaceTrial.of(run, posterior))

    def _through_space(self) -> BoostedModel:
        run, posterior, trial = self._space_run
        if posterior.found_signal:
            self._object(_uselessness(trial.held_out))
        answers = indexed_in_space(posterior, run.training, run.validation, run.settings.seed)
        model = trial.calibrated(run.fit(answers, self.previous, self.checkpoint))
        others = codes_of(model.labelled, posterior.items) < 0
        if not posterior.found_signal:
            warn("The space found nothing in the answers, so the model will leave every item unknown.")
        else:
            _warn_if_many(~posterior.placed[others], "They have neither answers nor features.")
        return model

    def _warn_of_unknown(self, model: BoostedModel) -> None:
        source = self.run.source
        others = np.flatnonzero(codes_of(model.items, source.items) < 0).astype(np.int32)
        classifiers = MergedClassifiers.of(model.rounds, model.best_round, model.items, source.items)
        scores = score_items(source, classifiers, others, ReasonsWanted()).scores
        advice = "They have no answer on any of its pairs. It needs more rounds, or more answers about them."
        if isinstance(source, Comparisons):
            advice += ' With `via="space"`, any answer about an item counts.'
        _warn_if_many(top_labels(scores, 1)[:, 0] < 0, advice)


def _share_answered(n_answers: int, training: LabelledItems) -> float:
    """Of the questions that put a training item against two with different labels."""
    return n_answers / max(training.differing_pairs() * (len(training.codes) - 2), 1)


def _warn_if_many(unknown: np.ndarray, advice: str) -> None:
    if unknown.sum() > max(tuning.MANY_UNKNOWN * len(unknown), 1):
        warn(
            f"This model will leave {unknown.sum():,} of the {len(unknown):,} items that it was not trained on "
            f"({unknown.mean():.0%}) unknown. {advice}"
        )


def _uselessness(held: HeldOut) -> str | None:
    n_items, commonest = len(held.codes), held.truth.mean(axis=0).max()
    if n_items < tuning.FEWEST_FOR_A_WARNING or held.accuracy > commonest + 2 * np.sqrt(
        commonest * (1 - commonest) / n_items
    ):
        return None
    # Where one label is very common, scores can be useful without changing the top label.
    if fit_line(held.scores, held.truth, held.multilabel).gain < tuning.LEAST_GAIN:
        return (
            f"This model learnt little or nothing about the labels. A trial labelled {held.accuracy:.0%} of "
            f"{counted(n_items, 'held-out item')} correctly, and always naming the commonest label gets "
            f"{commonest:.0%}."
        )
    return None
