"""What the fork server does once, so that no process forked from it loads modules or kernels again."""

import tempfile

import dask

import dcomp
from dcomp.fronts.jobs import run  # noqa: F401
from tests.store import crashing  # noqa: F401
from tests.store.places import Place, triplets

with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
    disk = Place(folder)
    disk.ingest(disk.put("answers.csv", triplets(0)))
    dcomp.centrality(disk.read(), via="answers")
