"""The items that the page names without being asked: in the cards of the groups and of the dimensions."""

from typing import NamedTuple

import numpy as np

from dcomp.fronts.reporting.findings import Findings
from dcomp.fronts.reporting.structure import ShownGroups
from dcomp.models.space.estimator import Space, posterior_of

_MOST_GROUPS, _MOST_NONNEGATIVE, _MOST_TWO_ENDED = 24, 60, 4
_ITEMS_A_CARD, _MOST_MOVED = 6, 12


class GroupCard(NamedTuple):
    """`confidence` is the members' mean, or NaN. `typical` has codes, the medoid's first."""

    label: int
    size: int
    confidence: float
    typical: list[int]


class DimensionCard(NamedTuple):
    """A non-negative dimension has a stability, and no `lowest` items."""

    name: str
    share: float
    stability: float | None
    highest: list[int]
    lowest: list[int]


class Highlights(NamedTuple):
    """`moved` has the items that differ between the values of a column.

    `featured` has the codes of all items in any card, also in those of the scores.
    """

    groups: list[GroupCard]
    dimensions: list[DimensionCard]
    moved: list[int]
    featured: list[int]


def highlights_of(findings: Findings) -> Highlights:
    scores, space, groups = findings.scores, findings.space, several_groups(findings)
    group_cards = _group_cards(groups, space) if groups else []
    dimensions = _dimension_cards(space) if space else []
    moved = []
    if (found := findings.differences) and found.differ:
        moved = findings.items.get_indexer(found.items.index[found.items["moved"]][:_MOST_MOVED]).tolist()
    featured = [
        *((*scores.central.tolist(), *scores.odd.tolist(), *scores.ties[:5].tolist()) if scores else ()),
        *(item for card in group_cards for item in card.typical),
        *(item for card in dimensions for item in (*card.highest, *card.lowest)),
        *moved,
        *((*contrast.highest, *contrast.lowest) if (contrast := findings.contrast) else ()),
    ]
    return Highlights(group_cards, dimensions, moved, list(dict.fromkeys(featured)))


def several_groups(findings: Findings) -> ShownGroups | None:
    groups = findings.structure and findings.structure.groups
    return groups if groups and len(groups.sizes) > 1 else None


def _group_cards(groups: ShownGroups, space: Space | None) -> list[GroupCard]:
    cards, sure = [], space and space.well_answered_.to_numpy()
    for label, size in groups.sizes.head(_MOST_GROUPS).sort_index().items():
        members = np.flatnonzero(groups.labels == label)
        if space and sure is not None and label in groups.medoids:
            medoid, means = groups.medoids[label], posterior_of(space).means
            distances = np.square(means[members] - means[medoid]).sum(axis=1)
            members = members[np.lexsort([distances, ~sure[members], members != medoid])]
        cards.append(
            GroupCard(label, size, groups.confidence[members].mean(), members[:_ITEMS_A_CARD].tolist())
        )
    return cards


def _dimension_cards(space: Space) -> list[DimensionCard]:
    sure, two_ended = np.flatnonzero(space.well_answered_), not space.nonnegative
    facts = space.dimensions_.head(_MOST_TWO_ENDED if two_ended else _MOST_NONNEGATIVE)
    top = min(_ITEMS_A_CARD // (2 if two_ended else 1), max(len(sure) // 2, 1))
    cards = []
    for axis, (name, row) in enumerate(facts.iterrows()):
        order = sure[np.argsort(-posterior_of(space).means[sure, axis], kind="stable")]
        lowest = order[-top:].tolist() if two_ended else []
        cards.append(DimensionCard(name, row["share"], row.get("stability"), order[:top].tolist(), lowest))
    return cards
