"""The first run of `dcomp demo`, which compiles its kernels, and its second."""

import tempfile
from collections.abc import Iterator
from os import environ
from pathlib import Path
from unittest import mock

from benchmarks.harness import ROOT, Result, cpu_of_children, output_of, seconds


def run(quick: bool) -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="dcomp-bench-") as name:
        (first, cpu), (again, _) = _demo(Path(name)), _demo(Path(name))
    yield Result("The demo's first run", first, "s", at_most=28)
    yield Result("Its CPU time, with the process that compiles ahead", cpu, "s")
    yield Result("Its second run", again, "s")


def _demo(work: Path) -> tuple[float, float]:
    """The wall time and the CPU time of the demo, with the kernels that are in `work`."""
    # pip compiles a package's Python as it installs it.
    output_of(ROOT, "-m", "compileall", "-q", "dcomp")
    before = cpu_of_children()
    with mock.patch.dict(environ, NUMBA_CACHE_DIR=str(work / "kernels")):
        wall = seconds(lambda: output_of(ROOT, "-m", "dcomp", "demo", "--out", work / "out"))
    return wall, cpu_of_children() - before
