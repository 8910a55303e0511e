"""The size of each job's graph for 10,000 partitions.

A job's main graph is built for full partitions, and never run. The later graphs of an iterative job
depend on results, so those jobs run on tiny partitions.
"""

import contextlib
import time
import warnings
from functools import partial
from unittest import mock

import cloudpickle
import dask
import dask.core
import dask.local

import dcomp
from benchmarks.harness import Result
from benchmarks.simulated import clustered_points
from dcomp.data.table import cache
from dcomp.data.table.base import with_row_count
from dcomp.data.table.block import PARTITION_ROWS
from dcomp.models.embedding import graph as embedding
from dcomp.models.evidence.facts import Evidence
from dcomp.models.hierarchy.four_al import four_al_tree
from dcomp.models.hierarchy.passive import gram
from dcomp.models.hierarchy.start import Start

N_ITEMS, THREADS = 100, 200


class BuiltError(Exception):
    """Carries the graph out of the call that would have run it."""


def run(quick):
    many = 500 if quick else 10_000
    oracle, centres = clustered_points(N_ITEMS)
    model = dcomp.TripletBoost(100).fit(oracle, centres[:80])
    # Each names a task of the graph that is meant.
    jobs = {
        "score": ("count-votes", partial(dcomp.centrality, via="answers")),
        "score by triangle": ("count-triangles", partial(dcomp.centrality, scores="central", via="answers")),
        "info": ("count-answers", dcomp.describe),
        "regraft": ("sum-pair-votes", dcomp.Hierarchy("regraft", via="answers").fit),
        "passive kernel": ("shuffle", _passive_kernel),
        "train, arranging by pair": (
            "arrange-by-pair",
            lambda table: dcomp.TripletBoost(via="answers").fit(table, centres),
        ),
        "predict": ("sum-votes", model.predict),
        "embed, first pass": ("sample-answers", dcomp.Embedding().fit),
    }
    for name, job in jobs.items():
        few, lots = (_graph_size(*job, oracle, partitions) for partitions in (many // 10, many))
        detail = f"{_in_words(lots)}, built in {lots['seconds']:.0f} s"
        growth = max(lots[size] / few[size] for size in ("tasks", "edges", "bytes"))
        yield Result(
            f"Graph of {name}, {many:,} partitions over {many // 10:,}", growth, at_most=11, detail=detail
        )
    for name, job in {"4-AL": _four_al, "embed": _embed}.items():
        few, lots = (_last_step(job, partitions) for partitions in (many // 10, many))
        growth = max(lots[size] / few[size] for size in lots)
        title = f"Graph of a step of {name}, {many:,} partitions over {many // 10:,}"
        yield Result(title, growth, at_most=11, detail=_in_words(lots))


def _in_words(size):
    return f"{size['tasks']:,} tasks, {size['edges']:,} dependencies, {size['bytes'] / 1e6:.1f} MB"


def _tasks(graph):
    return dict(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph)


def _size(tasks):
    edges = sum(len(dask.core.get_dependencies(tasks, key)) for key in tasks)
    return {"tasks": len(tasks), "edges": edges, "bytes": len(cloudpickle.dumps(tasks))}


def _passive_kernel(table):
    gram(table.to_kind("quadruplet"), Start.of(table.items), table.n_rows).compute()


def _four_al(table):
    """A task takes so few rows that three merges are made on all partitions."""
    four_al_tree(table, Start.of(table.items), task_rows=700)


def _embed(table):
    """The sample is so small that the steps are made on all partitions."""
    with mock.patch.object(embedding, "SAMPLE_ROWS", 300), warnings.catch_warnings():
        warnings.simplefilter("ignore", dcomp.DcompWarning)
        dcomp.Embedding(n_init=1, max_iter=1).fit(table)


def _last_step(job, partitions):
    """The size of the graph of the last merge or gradient, with the table in scratch space."""
    size = {}

    def run_and_weigh(graph, keys, **_):
        if str(next(dask.core.flatten(keys))).startswith(("add-changes", "sum-gradients")):
            size.update(_size(_tasks(graph)))
        return dask.local.get_sync(graph, keys)

    with (
        dask.config.set(scheduler=run_and_weigh, num_workers=THREADS),
        mock.patch.object(cache, "worker_memory", return_value=0),
    ):
        job(clustered_points(12)[0].sample("quadruplet", 40 * partitions, npartitions=partitions))
    return size


def _graph_size(task_name, job, oracle, partitions):
    table = oracle.sample("triplet", partitions * PARTITION_ROWS)
    with_row_count(table, partitions * PARTITION_ROWS)  # As a store knows its rows.
    size, started = {}, time.perf_counter()

    def measure(graph, keys, **_):
        size["seconds"] = time.perf_counter() - started
        size.update(_size(tasks := _tasks(graph)))
        if not any(task_name in str(key) for key in tasks):
            raise AssertionError(f"The first graph has no task {task_name}.")
        raise BuiltError

    settings = {"scheduler": measure, "num_workers": THREADS, "dataframe.shuffle.method": "p2p"}
    # The checks for noise and repeats may come first. Their graph is as large as that of the scores.
    without_checks = mock.patch.multiple(Evidence, noise=None, repeats=None)
    with dask.config.set(settings), without_checks, contextlib.suppress(BuiltError):
        job(table)
    return size
