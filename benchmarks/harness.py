"""Timing, memory and reporting for the benchmarks."""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
import venv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
GIB = 2**30
RELEASE = "0b2c9b3"


@dataclass
class Result:
    """One figure, with the bound that it should keep. `detail` gives the measurements behind it."""

    name: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def target(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        return ", ".join(f"{word} {bound:,g}" for word, bound in bounds.items() if bound is not None)

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )


def best_times(contenders: dict[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each contender's best time in seconds. They take turns, so that all meet the same conditions."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, contender in contenders.items():
            best[name] = min(best[name], seconds(contender))
    return best


def unseen(table):
    """The same rows, without the facts that a table remembers from earlier passes, which flatter a second run."""
    return table.repartition(table.n_partitions)


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def cpu_seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    return seconds(lambda: function(*arguments, **options), time.process_time)


def speedup(name: str, ours: float, theirs: float, at_least: float | None = None) -> Result:
    return Result(name, theirs / ours, at_least=at_least, detail=f"{ours:.3g} s against {theirs:.3g} s")


def slowdown(name: str, ours: float, theirs: float, at_most: float | None = None) -> Result:
    return Result(name, ours / theirs, at_most=at_most, detail=f"{ours:.3g} s against {theirs:.3g} s")


@dataclass
class Peak:
    """The most resident memory, in GiB, of all watched processes together and of the largest one."""

    total: float = 0.0
    largest: float = 0.0


@contextlib.contextmanager
def peak_memory(pid: int | None = None) -> Iterator[Peak]:
    """Watch a process, by default this one, and its children."""
    peak, done, parent = Peak(), threading.Event(), psutil.Process(pid)

    def watch() -> None:
        while not done.wait(0.02):
            with contextlib.suppress(psutil.Error):
                sizes = [
                    process.memory_info().rss / GIB for process in [parent, *parent.children(recursive=True)]
                ]
                peak.total, peak.largest = max(peak.total, sum(sizes)), max(peak.largest, *sizes)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def run_python(*arguments: object) -> tuple[float, Peak]:
    """The time and memory of a fresh Python process, such as `run_python("-m", "dcomp", "score", ...)`."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, cwd=ROOT)
    with peak_memory(process.pid) as peak:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return time.perf_counter() - started, peak


def cpu_of_children() -> float:
    """The CPU seconds of all child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def released_source(parent: Path) -> Path:
    """A folder with the package as the last release had it."""
    (folder := parent / RELEASE).mkdir(exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE, "dcomp"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def output_of(source: Path, *arguments: object) -> str:
    """What Python prints, when it takes dcomp from this folder."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT)])}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=source, env=variables, capture_output=True, text=True, check=True
    ).stdout


@contextlib.contextmanager
def small_cluster(workers: int = 2, memory: str = "2GiB"):
    """A client of single-threaded worker processes with limited memory."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextlib.contextmanager
def work_folder() -> Iterator[Path]:
    """A folder for generated data: $DCOMP_BENCH_DATA, which is kept for the next run, or a temporary one."""
    if kept := os.environ.get("DCOMP_BENCH_DATA"):
        Path(kept).mkdir(parents=True, exist_ok=True)
        yield Path(kept)
    else:
        with tempfile.TemporaryDirectory(prefix="dcomp-bench-") as folder:
            yield Path(folder)


def shared_data() -> Path | None:
    """The folder of public data sets, where it is present."""
    folder = Path(os.environ.get("DCOMP_SHARED", ROOT.parent / "shared"), "data")
    if folder.is_dir():
        return folder
    print("Leaving out what needs the public data sets: set DCOMP_SHARED.", file=sys.stderr)
    return None


def cblearn_python() -> str:
    """A Python with cblearn, which needs an older NumPy than dcomp allows."""
    if given := os.environ.get("DCOMP_CBLEARN_PYTHON"):
        return given
    folder = ROOT / ".benchmarks" / "cblearn"
    python = str(folder / "bin" / "python")
    if not folder.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "cblearn==0.4.*"], check=True)
    return python
