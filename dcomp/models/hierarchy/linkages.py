"""The table of linkages. A new linkage needs its own module, and a line here.

Functions are named as text, so that the command line's help and job files can list the linkages without
importing numba or Dask.
"""

import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from dcomp.errors import InputError

if TYPE_CHECKING:
    from dcomp.models.hierarchy.kernels.pairs import Ints


class Merges(NamedTuple):
    """What a linkage gives.

    Attributes:
        children: the two nodes of each merge, in a tree whose leaves are the initial clusters.
        rows: how many questions it asked, or how many quadruplets it read, if it counted them.
        revenue: that tree's revenue, if the linkage found it on the way.
    """

    children: "Ints"
    rows: int = 0
    revenue: int | None = None


class Asking(NamedTuple):
    """The options of `Hierarchy` for a linkage that chooses its own questions."""

    budget: int | None
    n_landmarks: int | None
    n_references: int | None
    random_state: int | None


class Linkage(NamedTuple):
    """Functions in this package, as "module:function", that give `Merges`.

    Attributes:
        from_table: takes a table of quadruplets and the `Start`. None if the linkage needs an oracle.
        from_oracle: takes an oracle, the `Start` and an `Asking`. With None, an oracle is asked random
            questions, and its answers go to `from_table`.
        options: more keyword arguments for both.
        keeps_groups: whether the groups are found first, and are branches of the tree.
    """

    from_table: str | None
    from_oracle: str | None = None
    options: Mapping[str, Any] = {}
    keeps_groups: bool = False

    @property
    def on_adds_matrix(self) -> bool:
        return "regraft" in self.options

    def function(self, name: str) -> Callable[..., Merges]:
        return partial(pkgutil.resolve_name(f"dcomp.models.hierarchy.{name}"), **self.options)


LINKAGES = {
    "auto": Linkage("adds:adds_merges", options={"regraft": True}, keeps_groups=True),
    "regraft": Linkage("adds:adds_merges", options={"regraft": True}),
    "adds": Linkage("adds:adds_merges", options={"regraft": False}),
    "4al": Linkage("four_al:four_al_merges"),
    "4kal": Linkage("passive:passive_merges"),
    "4kal-active": Linkage(None, "landmarks:active_merges"),
    "single": Linkage("ordinal:merges_from_table", "ordinal:merges_from_oracle", {"complete": False}),
    "complete": Linkage("ordinal:merges_from_table", "ordinal:merges_from_oracle", {"complete": True}),
}


def check_linkage(linkage: str) -> Linkage:
    if not isinstance(linkage, str) or linkage not in LINKAGES:
        raise InputError(f'Unknown linkage "{linkage}". The linkages are: {", ".join(LINKAGES)}.')
    return LINKAGES[linkage]
