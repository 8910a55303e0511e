"""The first run of `dcomp demo`, which compiles its kernels, against that of release 0.1.0."""

import tempfile
from collections.abc import Iterator
from os import environ
from pathlib import Path
from unittest import mock

from benchmarks.harness import ROOT, Result, cpu_of_children, output_of, released_source, seconds, slowdown


def run(quick: bool) -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="dcomp-bench-") as name:
        folder = Path(name)
        sources = {"now": ROOT} if quick else {"now": ROOT, "release": released_source(folder)}
        first = {version: _demo(source, folder / version) for version, source in sources.items()}
        again = _demo(ROOT, folder / "now")
    yield Result("The demo's first run", first["now"][0], "s", at_most=28)
    if not quick:
        wall, cpu = zip(first["now"], first["release"], strict=True)
        yield slowdown("Its time, over that of release 0.1.0", *wall, at_most=1)
        yield slowdown("The same in CPU time, with the process that compiles ahead", *cpu)
    yield Result("Its second run", again[0], "s")


def _demo(source: Path, work: Path) -> tuple[float, float]:
    """The wall time and the CPU time of the demo in `source`, with the kernels that are in `work`."""
    # pip compiles a package's Python as it installs it.
    output_of(source, "-m", "compileall", "-q", "dcomp")
    before = cpu_of_children()
    with mock.patch.dict(environ, NUMBA_CACHE_DIR=str(work / "kernels")):
        wall = seconds(lambda: output_of(source, "-m", "dcomp", "demo", "--out", work / "out"))
    return wall, cpu_of_children() - before
