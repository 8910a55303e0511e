"""What the caller asked a report for, checked against the answers before any long work."""

from typing import Any, NamedTuple, Self

import pandas as pd

from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.ids import codes_of
from dcomp.data.table.kinds import PREFERENCE
from dcomp.errors import InputError, name_some
from dcomp.fronts.plot.names import names_of
from dcomp.fronts.plot.placement import check_tree, plane_of
from dcomp.models.evidence.facts import Evidence
from dcomp.models.evidence.via import check_via
from dcomp.models.hierarchy.limits import check_resamples
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import Space
from dcomp.models.space.fitting import as_asked
from dcomp.models.space.terms import units_by


class Request(NamedTuple):
    """The arguments of `dcomp.report` that decide what is computed and shown."""

    tree: Tree | None = None
    coordinates: pd.DataFrame | None = None
    space: Space | None = None
    by: str | None = None
    via: str | None = None
    n_resamples: int | None = None
    name_raters: bool = False
    names: Any = None

    def checked(self, source: Comparisons | Evidence) -> Self:
        """The same, with the answers' own ids in the tree and the map, and a name for each of their items."""
        answers = source.table if isinstance(source, Evidence) else source
        if not isinstance(answers, Comparisons):
            raise InputError(
                f"A report needs a table of answers, not {type(answers).__name__}. Make one with dcomp.read, "
                "Comparisons.from_frame, or an oracle's sample."
            )
        check_via(self.via)
        if self.n_resamples is not None:
            check_resamples(self.n_resamples)
        if self.by is not None and answers.kind != PREFERENCE:
            units_by(as_asked(answers), self.by)
        tree, coordinates = self.tree, self.coordinates
        if tree is not None:
            check_tree(tree)
            if self.n_resamples:
                raise InputError("A given tree brings its own support. Leave out `tree=` or `n_resamples=`.")
            tree = tree._renamed(_as_items(answers, tree.items, "tree"))
        if coordinates is not None:
            ids, points = plane_of(coordinates)
            coordinates = pd.DataFrame(points, index=_as_items(answers, ids, "map"))
        names = None if self.names is None else names_of(answers.items, self.names)
        return self._replace(tree=tree, coordinates=coordinates, names=names)


def _as_items(answers: Comparisons, ids: pd.Index, what: str) -> pd.Index:
    codes = codes_of(answers.items, ids)
    if (codes < 0).any():
        raise InputError(
            f"The {what} has items that the answers do not: {name_some(ids[codes < 0])}. "
            "Pass one that was made from these answers."
        )
    items = answers.items[codes]
    if items.has_duplicates:
        raise InputError(
            f"The {what} names these items more than once: {name_some(items[items.duplicated()])}."
        )
    return items
