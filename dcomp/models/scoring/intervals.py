"""The columns that report a score with its interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.statistics.intervals import wilson

Floats = NDArray[np.float64]


def score_columns(
    score: str, hits: NDArray[Any], evidence: NDArray[np.int64], trials: Floats | None
) -> dict[str, NDArray[Any]]:
    """One score's four columns. `trials` sizes the interval, and None marks an exact score."""
    with np.errstate(invalid="ignore"):
        share = hits / evidence
    low, high = (share.copy(), share.copy()) if trials is None else wilson(share, trials)
    return {f"{score}_score": share, f"{score}_low": low, f"{score}_high": high, f"{score}_n": evidence}
