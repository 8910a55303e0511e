"""Compiles the demo's later steps in a second process, while the first compiles and fits the space.

numba compiles one function at a time in a process, so a thread would not help. The machine code reaches the
demo through the kernels' cache on disk. What is not there in time, the demo compiles itself.
"""

import contextlib
import itertools
import subprocess
import sys
from collections.abc import Iterator

import dcomp


@contextlib.contextmanager
def compiling_ahead() -> Iterator[None]:
    # -P keeps the user's own files in the working folder from being imported.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def use_later_kernels() -> None:
    """In the demo's order, on a table too small for any method to fit a space."""
    places = [0, 1, 3, 7, 15, 31]
    triplets = [
        (anchor, near, far)
        for anchor, near, far in itertools.permutations(places, 3)
        if abs(anchor - near) < abs(anchor - far)
    ]
    answers = dcomp.Comparisons.from_array(triplets, "triplet")
    dcomp.Hierarchy().fit(answers)
    dcomp.TripletBoost(10).fit(dcomp.oracles.Points([[place] for place in places]), [0, 0, 0, 1, 1, 1])
    dcomp.centrality(answers)


if __name__ == "__main__":
    import gc

    gc.disable()
    use_later_kernels()
