"""Counter-based random numbers: a draw depends on its seed and index, never on who makes it."""

from typing import Any

import numpy as np

from dcomp.base.runtime.jit import kernel
from dcomp.errors import InputError

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def mix(value: Any) -> Any:
    """SplitMix64's finaliser: a one-to-one scramble of a uint64."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def draw(seed: Any, index: Any) -> Any:
    """The index-th uint64 of the stream that the seed names."""
    return mix(mix(np.uint64(seed) + _GOLDEN) + np.uint64(index) * _GOLDEN)


@kernel
def uniform(seed: Any, index: Any) -> float:
    """The index-th number in [0, 1) of the stream that the seed names."""
    return float(draw(seed, index) >> np.uint64(11)) * 2.0**-53


def derived_seed(seed: int, index: int) -> int:
    """The index-th seed made from another, small enough for a signed 64-bit integer."""
    return int(np.uint64(draw(seed, index))) >> 1


def seed_from(random_state: int | None) -> int:
    """Check a user's seed; None takes a fresh one."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**62))
    if not isinstance(random_state, int | np.integer) or not 0 <= random_state < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {random_state!r}.")
    return int(random_state)
