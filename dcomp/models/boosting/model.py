"""A trained model, and its file.

docs/model-format.md describes the file.
"""

from __future__ import annotations

import dataclasses
import operator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.storage.array_files import ArrayFile, Layout, Pieces, write_pieces
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.data.table.ids import codes_of, sorted_index
from dcomp.data.table.provenance import provenance
from dcomp.errors import InputError
from dcomp.models.boosting.calibration import Calibration
from dcomp.models.boosting.class_labels import Label
from dcomp.models.boosting.state import BoostingState, Rounds, Settings, tiled, untiled
from dcomp.models.space.estimator import Space, file_of, from_file

# A model without a space is written in format 1, which every release reads.
_FILE = ArrayFile("model", 2, "dcomp train or TripletBoost.save", "train anew")


@dataclasses.dataclass(frozen=True)
class Inference:
    """The space that a model went through.

    `labelled` holds all training items, of which the rounds may have used a sample. `digest` stands for what the
    space was made from.
    """

    space: Space
    labelled: pd.Index
    digest: str


@dataclasses.dataclass(frozen=True)
class BoostedModel:
    """A pair holds places in `items`, the training items. Prediction uses the first `best_round` rounds.

    `fingerprint` stands for the labels and answers that `state` belongs to.
    """

    items: pd.Index
    classes: list[Label]
    multilabel: bool
    settings: Settings
    patience: int | None
    rounds: Rounds
    best_round: int
    state: BoostingState
    fingerprint: str
    calibration: Calibration | None = None
    inference: Inference | None = None

    @property
    def labelled(self) -> pd.Index:
        return self.items if self.inference is None else self.inference.labelled


def _layout(header: dict[str, Any]) -> Layout:
    n_rounds, n_items, n_labels = header["rounds"], len(header["items"]), len(header["classes"])
    yield "votes", "<f8", (n_rounds, 2, n_labels)
    yield "history", "<f8", (n_rounds, 3)
    yield "weights", "<f8", (n_items, n_labels)
    yield "accumulators", "<f8", (4,)
    yield "draw_weights", "<f8", (n_items,)
    yield "validation_scores", "<f8", (header["validation"]["items"], n_labels)
    yield "pairs", "<i4", (n_rounds, 2)
    if "space" in header:
        yield "space", "<u1", (header["space"]["bytes"],)


def write_model(model: BoostedModel, url: Url, storage_options: StorageOptions = None) -> None:
    write_pieces(model_pieces(model), url, storage_options)


def model_pieces(model: BoostedModel) -> Pieces:
    state = model.state
    header: dict[str, Any] = {
        "method": "tripletboost",
        "provenance": provenance(),
        "items": [str(item) for item in model.items],
        "classes": model.classes,
        "multilabel": model.multilabel,
        "settings": dataclasses.asdict(model.settings),
        "rounds": state.done,
        "best_round": model.best_round,
        "validation": {
            "items": len(state.validation_scores),
            "patience": model.patience,
            "best_round": state.best_round,
            "best_error": state.best_error,
        },
        "fingerprint": model.fingerprint,
    }
    arrays = model.rounds._asdict() | vars(state) | {"weights": untiled(state.weights, len(model.classes))}
    if model.calibration:
        header["calibration"] = dataclasses.asdict(model.calibration)
    if inference := model.inference:
        # A model from an earlier release may hold raters.
        arrays["space"] = np.frombuffer(b"".join(file_of(inference.space.without_raters())), np.uint8)
        header["space"] = {
            "bytes": len(arrays["space"]),
            "digest": inference.digest,
            "labelled": [str(item) for item in inference.labelled],
        }
    stored = (np.ascontiguousarray(arrays[name], dtype) for name, dtype, _ in _layout(header))
    return _FILE.pieces(_FILE.newest if inference else 1, header, stored)


def read_model(url: Url, storage_options: StorageOptions = None) -> BoostedModel:
    return parse_model(_FILE.read(url, storage_options), url)


def parse_model(content: bytes, url: Url) -> BoostedModel:
    return _FILE.parse(_layout, _model, content, url)


def _model(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> BoostedModel:
    items, pairs, validation = sorted_index(header["items"]), arrays["pairs"], header["validation"]
    if [str(item) for item in items] != header["items"] or not _are_classes(header["classes"]):
        raise ValueError("its items or classes are not those of a model")
    if not (
        0 < operator.index(header["best_round"]) <= len(pairs)
        and 0 <= pairs.min() <= pairs.max() < len(items)
    ):
        raise ValueError("its rounds do not fit its header")
    if np.isnan(arrays["votes"]).any():
        raise ValueError("its votes are not numbers")
    state = BoostingState(
        done=len(pairs),
        weights=tiled(arrays["weights"]),
        accumulators=arrays["accumulators"],
        draw_weights=arrays["draw_weights"],
        validation_scores=arrays["validation_scores"],
        best_round=validation["best_round"],
        best_error=validation["best_error"],
    )
    return BoostedModel(
        items=items,
        classes=header["classes"],
        multilabel=header["multilabel"],
        settings=Settings(**header["settings"]),
        patience=validation["patience"],
        rounds=Rounds(pairs, arrays["votes"], arrays["history"]),
        best_round=header["best_round"],
        state=state,
        fingerprint=header["fingerprint"],
        calibration=Calibration(**header["calibration"]) if "calibration" in header else None,
        inference=_inference(header["space"], arrays["space"], items) if "space" in header else None,
    )


def _are_classes(classes: Any) -> bool:
    if not isinstance(classes, list) or not all(isinstance(each, str | int | float) for each in classes):
        return False
    return len(classes) >= 2 and bool(pd.Index(classes).is_unique)


def _inference(header: dict[str, Any], content: NDArray[np.uint8], items: pd.Index) -> Inference:
    try:
        space = from_file(Space, content.tobytes(), "")
    except InputError as error:
        raise ValueError("the space in it cannot be read, and may be from a newer dcomp") from error
    labelled = sorted_index(header["labelled"])
    if (codes_of(labelled, items) < 0).any() or (codes_of(space.items, labelled) < 0).any():
        raise ValueError("its items are not those of its space")
    return Inference(space, labelled, str(header["digest"]))
