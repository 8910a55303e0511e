"""The space that a run goes through: given, kept from an earlier model, or fitted to the table."""

from __future__ import annotations

import copy
import hashlib
from typing import Any

import numpy as np
import pandas as pd

from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.provenance import checksum
from dcomp.errors import InputError
from dcomp.models.boosting import tuning
from dcomp.models.boosting.checkpoint import Checkpoint
from dcomp.models.boosting.class_labels import LabelledItems, lots
from dcomp.models.boosting.model import BoostedModel, Inference
from dcomp.models.boosting.space_answers import digest_of
from dcomp.models.evidence.facts import Evidence
from dcomp.models.space.estimator import Space, model_of, posterior_of
from dcomp.models.space.features import feature_tables
from dcomp.models.space.posterior import Posterior


def inference_from(
    source: Evidence | Space,
    features: Any,
    labelled: pd.Index,
    seed: int,
    previous: BoostedModel | None,
    checkpoint: Checkpoint | None,
) -> Inference:
    """The same answers and features keep the space of the `previous` model. Others refit it, unless one is given.

    A classifier is handed on to label items, so its space names no raters.
    """
    earlier = previous.inference if previous else None
    given: Space | None
    if isinstance(source, Space):
        given, digest = source, digest_of(posterior_of(source))
    else:
        given, digest = source.given_space, _digest(source.answers, features)
    if earlier and earlier.digest == digest and (given is None or _are_same(given, earlier.space)):
        return Inference(earlier.space.without_raters(), labelled, digest)
    if checkpoint and checkpoint.found:
        same_answers = earlier and earlier.digest == digest
        raise checkpoint.refusal("its space differs" if same_answers else "its labels or comparisons differ")
    space = source if isinstance(source, Space) else _space_of(source, features, seed, earlier, checkpoint)
    return Inference(space.without_raters(), labelled, digest)


def has_features(space: Space | None) -> bool:
    return space is not None and model_of(space).regression is not None


def _are_same(one: Space, other: Space) -> bool:
    return digest_of(posterior_of(one)) == digest_of(posterior_of(other))


def _space_of(
    evidence: Evidence, features: Any, seed: int, earlier: Inference | None, checkpoint: Checkpoint | None
) -> Space:
    if evidence.given_space is not None:
        # With all its items, so that the model can label those too.
        return evidence.given_space
    if earlier is None and features is None:
        return evidence.space(seed, **(checkpoint.for_space if checkpoint else {}))
    if earlier and has_features(earlier.space) and features is None:
        raise InputError("The model to go on from was trained with features. Pass `features=` again.")
    space = copy.copy(earlier.space).set_params(warm_start=True) if earlier else Space(random_state=seed)
    saved = checkpoint.for_space if checkpoint and space.random_state is not None else {}
    return space.fit(evidence.answers, features, **saved)


def boosted(
    training: LabelledItems, posterior: Posterior, previous: BoostedModel | None, seed: int
) -> LabelledItems:
    """The training items that the rounds use, with the space's codes: those that it places, or a sample of them."""
    training = training.coded_by(posterior.items)
    placed = posterior.placed[training.codes]
    if not placed.any():
        placed[:] = True  # The space found nothing, and every classifier will abstain.
    order = np.flatnonzero(placed)[np.argsort(lots(training.items[placed], seed), kind="stable")]
    kept = np.zeros(len(placed), bool)
    kept[order[: tuning.MOST_BOOSTED]] = True
    for having in training.truth.T:
        kept[order[having[order]][: tuning.FEWEST_OF_A_LABEL]] = True
    if previous:
        kept |= codes_of(previous.items, training.items) >= 0
    return training.take(np.flatnonzero(kept))


def _digest(table: Comparisons, features: Any) -> str:
    """Stands for the answers and the features, whatever the order of the rows."""
    digest = hashlib.sha256(repr((table.kind, checksum(table), table.items.tolist())).encode())
    for each in feature_tables(features):
        each.feed(digest.update)
    return digest.hexdigest()
