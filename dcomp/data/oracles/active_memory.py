"""The answers that an active oracle has been given, in a hash table."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.hash_table import empty_table, slot_of
from dcomp.base.runtime.jit import kernel
from dcomp.data.oracles.base import CodeArray

Keys = NDArray[np.uint64]
Signs = NDArray[np.int8]

#: A question is four codes of 16 bits.
MOST_ITEMS = 2**16
UNKNOWN = np.int8(-128)


def question_keys(a: CodeArray, b: CodeArray, c: CodeArray, d: CodeArray) -> tuple[Keys, Signs]:
    """One key for all eight ways to put a question, and the sign that turns its answer into this way's.

    The sign is 0 where a pair is compared with itself.
    """
    near, far = (
        np.minimum(i, j).astype(np.uint64) << 16 | np.maximum(i, j).astype(np.uint64)
        for i, j in ((a, b), (c, d))
    )
    return np.minimum(near, far) << 32 | np.maximum(near, far), (near < far).view(np.int8) - (
        near > far
    ).view(np.int8)


@kernel
def _find(table: Keys, keys: Keys, insert: bool) -> NDArray[np.int64]:
    """The slot of each key, or the empty one that it would take. No question has the key 0."""
    slots = np.empty(len(keys), np.int64)
    for at in range(len(keys)):
        slot = slot_of(table, keys[at])
        if insert:
            table[slot] = keys[at]
        slots[at] = slot
    return slots


class Memory:
    """The answer to each question, by its key."""

    def __init__(self) -> None:
        self._keys: Keys = empty_table(0)
        self._signs: Signs = np.full(len(self._keys), UNKNOWN)
        self.count = 0

    def recall(self, keys: Keys) -> Signs:
        return self._signs[_find(self._keys, keys, False)]

    def store(self, keys: Keys, signs: Signs) -> None:
        """Keep the answers to distinct questions that are not yet known."""
        if 3 * (self.count + len(keys)) > 2 * len(self._keys):
            old_keys, old_signs = self.contents()
            larger = empty_table(2 * (self.count + len(keys)) + 1)
            answers = np.full(len(larger), UNKNOWN)
            answers[_find(larger, old_keys, True)] = old_signs
            self._keys, self._signs = larger, answers
        self._signs[_find(self._keys, keys, True)] = signs
        self.count += len(keys)

    def contents(self) -> tuple[Keys, Signs]:
        known = self._signs != UNKNOWN
        return self._keys[known], self._signs[known]
