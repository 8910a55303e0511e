"""Cutting a long loop into stretches that each take about the same time."""

import contextlib
import time
from collections.abc import Iterator


class Pace:
    """How many steps of a loop to put into its next graph.

    A graph of one step would spend its time on the round trip to the scheduler, and a graph of all steps
    would allow no progress bar and no checkpoint. The length follows the clock, so no result may depend on it.

    Attributes:
        length: the number of steps for the next stretch.
    """

    def __init__(self, first_length: int, *, seconds: float, fastest_growth: int) -> None:
        self.length, self._seconds, self._fastest_growth = first_length, seconds, fastest_growth

    @contextlib.contextmanager
    def timed(self, *, least: int = 1, most: float = float("inf")) -> Iterator[None]:
        """Time a stretch of `length` steps, and set the next length, within these limits."""
        started = time.monotonic()
        yield
        growth = min(self._fastest_growth, self._seconds / max(time.monotonic() - started, 1e-3))
        self.length = max(least, int(min(self.length * growth, most)))
