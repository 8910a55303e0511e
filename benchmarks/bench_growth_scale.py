"""What ten times the rows costs each command, on two workers of 2 GiB."""

import shutil

import psutil

from benchmarks.harness import Result, peak_memory, run_python, small_cluster, work_folder
from benchmarks.simulated import FLIP, clustered_points
from dcomp.data.io.writers import write_frame

N_ITEMS = 2000


def run(quick):
    small = 500_000 if quick else 10_000_000
    with work_folder() as parent:
        folders = {rows: parent / f"growth-{rows}" for rows in (small, 10 * small)}
        commands = {rows: _commands(folder, rows) for rows, folder in folders.items()}
        for name in commands[small]:
            (time, memory, sent), (more_time, more_memory, more_sent) = (
                _measure(name, *commands[rows][name]) for rows in folders
            )
            title = f"`dcomp {name}`, {10 * small:,} rows over {small:,}"
            detail = (
                f"{more_time:.1f} s against {time:.1f} s; {more_sent:,.0f} MB moved against {sent:,.0f} MB"
            )
            yield Result(f"{title}: time", more_time / time, at_most=12, detail=detail)
            detail = f"{more_memory:.2f} GiB against {memory:.2f} GiB"
            yield Result(f"{title}: memory", more_memory / memory, at_most=1.5, detail=detail)
        for folder in folders.values():
            shutil.rmtree(folder)


def _commands(folder, rows):
    shutil.rmtree(folder, ignore_errors=True)
    points, labels, files, store, model = (
        folder / name for name in ("points.csv", "labels.csv", "files", "store", "model")
    )
    oracle, centres = clustered_points(N_ITEMS)
    write_frame(
        centres.to_frame()[[]].assign(**{f"x{at}": x for at, x in enumerate(oracle._points.T)}), points
    )
    write_frame(centres[: N_ITEMS * 4 // 5].to_frame(), labels)
    return {
        "simulate": [points, "--kind", "points", "--questions", rows, "--flip", FLIP, "--out", files],
        "ingest": [files, "--to", store],
        "info": [store],
        "score": [store, "--via", "answers", "--out", folder / "scores.csv"],
        "cluster": [store, "--out", folder / "tree"],
        "train": [store, "--labels", labels, "--model", model],
        "predict": [store, "--model", model, "--out", folder / "predictions.csv"],
        "embed": [store, "--out", folder / "map.csv"],
        "report": [store, "--out", folder / "report.html"],
        "export": [store, "--out", folder / "exported"],
    }


def _measure(*command):
    """Seconds, GiB of all processes together, and MB that passed between them."""

    def loopback():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent

    with small_cluster() as client, peak_memory() as peak:
        before = loopback()
        elapsed, _ = run_python("-m", "dcomp", *command, "--scheduler", client.scheduler.address)
        return elapsed, peak.total, (loopback() - before) / 1e6
