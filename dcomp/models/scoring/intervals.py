"""Wilson's 95% interval for a share, and the columns that report it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.jit import kernel

Floats = NDArray[np.float64]

Z_SQUARED = 1.959963984540054**2


@kernel
def wilson(share: Floats, trials: Floats) -> tuple[Floats, Floats]:
    low, high = np.empty(len(share)), np.empty(len(share))
    for item in range(len(share)):
        p, spread = share[item], Z_SQUARED / trials[item]
        middle, half = p + spread / 2, np.sqrt(spread * (p * (1 - p) + spread / 4))
        # At the ends, rounding would leave the share just outside its interval. NaN trials give NaN.
        low[item] = 0 * spread if p == 0 else (middle - half) / (1 + spread)
        high[item] = 1 + 0 * spread if p == 1 else (middle + half) / (1 + spread)
    return low, high


def trials_behind(share: Floats, low: Floats, high: Floats) -> Floats:
    """The number of independent trials that gives this interval: infinite for an exact score."""
    bound = np.where(share > 0.5, low, high)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(low == high, np.inf, Z_SQUARED * bound * (1 - bound) / (share - bound) ** 2)


def score_columns(
    score: str, hits: NDArray[Any], evidence: NDArray[np.int64], trials: Floats | None
) -> dict[str, NDArray[Any]]:
    """One score's four columns. `trials` sizes the interval, and None marks an exact score."""
    with np.errstate(invalid="ignore"):
        share = hits / evidence
    low, high = (share.copy(), share.copy()) if trials is None else wilson(share, trials)
    return {f"{score}_score": share, f"{score}_low": low, f"{score}_high": high, f"{score}_n": evidence}
