"""How well spaces, features, coordinates and trees from files predict a table's answers."""

import contextlib
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

import pandas as pd

from dcomp.data.io.readers.features import read_features
from dcomp.data.io.writers import write_frame
from dcomp.data.oracles.points import Points
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import InputError
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.evaluation import front
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import Space

Named = Mapping[str, str]
"""URLs, by the names that their rows of the result will have."""

_NONE: Named = MappingProxyType({})


def evaluate(
    source: AnswerSource,
    *,
    space: Named = _NONE,
    features: Named = _NONE,
    coordinates: Named = _NONE,
    tree: Named = _NONE,
    baseline: str | None = None,
    reweight: bool = False,
    out: str | None = None,
) -> pd.DataFrame:
    """A row for each candidate, in the order of the arguments. Coordinates are judged by their distances."""
    storage_options = source.storage_options
    urls = [*space.values(), *features.values(), *coordinates.values(), *tree.values()]
    if not urls:
        raise InputError("Name something to evaluate, with `space=`, `features=`, `coordinates=` or `tree=`.")
    check_outputs(reads=[*source.urls, *urls], tables=[out], storage_options=storage_options)
    spaces = {name: Space.load(url, storage_options=storage_options) for name, url in space.items()}
    trees = {name: Tree.load(url, storage_options=storage_options) for name, url in tree.items()}
    answers = _with_columns_of_terms(source, spaces.values())

    def read(url: str) -> pd.DataFrame:
        return read_features(url, answers.items, source.side_options)

    candidates: dict[str, Any] = spaces | {name: read(url) for name, url in features.items()}
    for name, url in coordinates.items():
        # One file may be judged both ways.
        candidates[f"{name} (distance)" if name in features else name] = Points(read(url))
    result = front.evaluate(candidates | trees, answers, baseline=baseline, reweight=reweight)
    if out is not None:
        write_frame(result, out, storage_options=storage_options)
    return result


def _with_columns_of_terms(source: AnswerSource, spaces: Iterable[Space]) -> Comparisons:
    """Answers that lack such a column can still be predicted, by the common space."""
    if columns := [space.by for space in spaces if space.by is not None]:
        with contextlib.suppress(InputError):
            return source.carrying(columns).open_table()
    return source.open_table()
