"""What a space's file holds of its features. See docs/model-format.md."""

from typing import Any

import numpy as np

from dcomp.base.storage.array_files import Arrays
from dcomp.models.space.features import Regression
from dcomp.models.space.geometry.shape import Geometry, Shape

_PREFIX = "features_"
_ALWAYS = ("centres", "scales", "landmarks", "coefficients", "intercept")
_SINCE_FORMAT_2 = ("axes", "linear", "probe_items", "probes")


def arrays_of(regression: Regression) -> Arrays:
    arrays = {name: getattr(regression, name) for name in _ALWAYS + _SINCE_FORMAT_2}
    if regression.geometry is not None:
        (stretches, spherical), turn, shift = regression.geometry
        arrays |= {
            "stretches": stretches,
            "spherical": np.array([spherical], np.int32),
            "turn": turn,
            "shift": shift,
        }
    return {_PREFIX + name: array for name, array in arrays.items() if array is not None}


def regression_of(columns: list[list[str]], arrays: Arrays) -> Regression:
    own: dict[str, Any] = {name: arrays[_PREFIX + name] for name in _ALWAYS}
    own |= {name: arrays.get(_PREFIX + name) for name in _SINCE_FORMAT_2}
    if _PREFIX + "turn" in arrays:
        stretches, spherical, turn, shift = (
            arrays[_PREFIX + name] for name in ("stretches", "spherical", "turn", "shift")
        )
        own["geometry"] = Geometry(Shape(stretches, bool(spherical.any())), turn, shift)
    return Regression(columns, **own)


def shapes_of(regression: Regression, n_components: int) -> list[tuple[Any, tuple[int, ...]]]:
    """Each array, with the shape that it must have."""
    n_features, n_landmarks = sum(map(len, regression.columns)), len(regression.landmarks)
    width = n_features if regression.axes is None else len(regression.scales)
    n_probes = 0 if regression.probe_items is None else len(regression.probe_items)
    shapes: list[tuple[Any, tuple[int, ...]]] = []
    n_predicted = n_components
    if (geometry := regression.geometry) is not None:
        n_predicted = max(len(geometry.turn), width)
        shapes += [
            (geometry.shape.stretches, (width,)),
            (geometry.turn, (n_predicted, n_components)),
            (geometry.shift, (n_components,)),
        ]
    shapes += [
        (regression.centres, (n_features,)),
        (regression.scales, (width,)),
        (regression.landmarks, (n_landmarks, width)),
        (regression.coefficients, (n_landmarks, n_predicted)),
        (regression.intercept, (n_predicted,)),
        (regression.axes, (n_features, width)),
        (regression.linear, (width + 1, n_components)),
        (regression.probe_items, (n_probes,)),
        (regression.probes, (n_probes, width)),
    ]
    return [(array, shape) for array, shape in shapes if array is not None]
