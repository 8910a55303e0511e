"""Distances between rankings."""

from collections.abc import Hashable, Iterable

from dcomp.errors import InputError


def footrule(first: Iterable[Hashable], second: Iterable[Hashable]) -> float:
    """Spearman's footrule between two top-k lists (Fagin, Kumar and Sivakumar, 2003).

    It is 0 for equal lists and 1 for disjoint ones. An item that a list lacks takes the mean of the
    places after its end. For a result of `most_central` or `outliers`, pass its index.
    """
    lists = [list(first), list(second)]
    one, two = ({item: place for place, item in enumerate(items, 1)} for items in lists)
    k = len(lists[0])
    if k == 0 or {len(lists[1]), len(one), len(two)} != {k}:
        raise InputError(
            "The footrule needs two lists of the same length, neither empty nor with a repeated item."
        )
    missing = (3 * k - len(one.keys() & two.keys()) + 1) / 2
    return sum(abs(one.get(item, missing) - two.get(item, missing)) for item in one | two) / (2 * k * k)
