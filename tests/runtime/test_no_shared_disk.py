"""Workers that see other files than the caller, join late, or are not there yet."""

import contextlib
import os
from collections import Counter

import dask
import pytest
from distributed import Client, LocalCluster

import dcomp
from dcomp.base.runtime.resources import thread_count
from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.scratch import Scratch, workers_see_scratch
from dcomp.fronts.commands.shared.dask_cluster import ClusterOptions, on_cluster
from tests.jobs.nightly import Nightly
from tests.store.places import disk, moto, new_bucket, rows_of, triplets

__all__ = ["disk", "moto"]
ROWS = triplets(1)


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    """A path that leads each process to its own working folder."""
    if not os.path.isdir("/proc/self/cwd"):
        pytest.skip("needs /proc")
    monkeypatch.chdir(tmp_path)
    return "/proc/self/cwd"


@contextlib.contextmanager
def in_this_process(n_workers):
    settings = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        dask.config.set(scheduler=None),
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **settings) as cluster,
    ):
        yield cluster


def test_small_local_files_are_sent_along_and_large_ones_are_named(client, own_folder, disk, monkeypatch):
    others = [(f"a{at}", f"b{at}", f"c{at}") for at in range(10)]
    for name in ("a", "b"):
        disk.put(f"in/{name}.csv", ROWS if name == "a" else others)
    assert not any(client.run(os.path.exists, f"{own_folder}/in").values())
    assert rows_of(dcomp.read(f"{own_folder}/in")) == Counter(ROWS + others)
    assert dcomp.ingest(f"{own_folder}/in", disk / "store").rows == len(ROWS) + len(others)

    monkeypatch.setattr("dcomp.data.io.sending.MOST_BYTES_SENT", 100)
    with pytest.raises(dcomp.InputError, match=r"The workers tcp.* cannot see .*a\.csv.*Use a bucket"):
        dcomp.read(f"{own_folder}/in")


def test_a_store_or_a_file_that_workers_cannot_see_is_not_called_damaged(client, own_folder, disk):
    disk.ingest(disk.put("a.csv", ROWS))
    with pytest.raises(dcomp.InputError, match=r"The worker tcp.* cannot see the store"):
        rows_of(dcomp.read(f"{own_folder}/store"))
    with dask.config.set(scheduler="threads"):
        read_before_the_cluster = dcomp.read(f"{own_folder}/a.csv")
        is_lazy = all(partition.held is None for partition in read_before_the_cluster.partitions)
    with pytest.raises(dcomp.InputError, match="cannot see it") if is_lazy else contextlib.nullcontext():
        rows_of(read_before_the_cluster)


def test_scratch_space_that_workers_cannot_see_is_named(client, own_folder):
    with (
        dask.config.set({"dcomp.scratch": f"{own_folder}/scratch"}),
        pytest.raises(dcomp.InputError, match="cannot read the scratch space"),
    ):
        workers_see_scratch()


def test_scratch_space_takes_a_jobs_storage_options(moto, tmp_path, monkeypatch):
    bucket, made = new_bucket(moto), []
    bucket.put("in/a.csv", ROWS)

    def use_scratch(*_):
        with Scratch() as scratch:
            # Without the options, a request would go to the real S3.
            assert scratch.fs.endpoint_url == moto
            with scratch.files.create("a") as file:
                file.write(b"rows")
            made.extend(bucket.files("scratch[1]"))
        return {}

    monkeypatch.setattr("dcomp.fronts.jobs.steps.ScoreStep.perform", use_scratch)
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto)
    Nightly(bucket, tmp_path / "job.toml").write().run(scratch=bucket / "scratch[1]")
    assert (len(made), bucket.files("scratch[1]")) == (1, set())


def test_a_late_worker_with_another_build_stops_the_work(monkeypatch):
    with in_this_process(1) as cluster, contextlib.ExitStack() as stack:
        stack.enter_context(on_cluster(ClusterOptions(scheduler=cluster.scheduler_address)))
        assert compute(task("add", sum, [1, 2])) == 3
        cluster.scale(2)
        cluster.wait_for_workers(2)
        # The workers share this process, so only their answer can differ.
        monkeypatch.setattr("distributed.Client.run", lambda *_, workers, **__: dict.fromkeys(workers, "9.9"))
        with pytest.raises(dcomp.DcompError, match=r"This is dcomp .*, but dcomp 9\.9 is on worker"):
            compute(task("add", sum, [1, 2]))


def test_a_late_worker_that_cannot_see_the_temporary_folder_stops_the_work(monkeypatch):
    with in_this_process(1) as cluster, on_cluster(ClusterOptions(scheduler=cluster.scheduler_address)):
        assert workers_see_scratch()
        with Scratch():
            cluster.scale(2)
            cluster.wait_for_workers(2)
            monkeypatch.setattr("dcomp.base.storage.scratch._sees", lambda *_: False)
            with pytest.raises(dcomp.DcompError, match="joined late cannot see"):
                compute(task("add", sum, [1, 2]))


@pytest.mark.parametrize("wait_for_workers", [None, 0])
def test_a_job_runs_on_a_cluster_that_starts_workers_only_for_tasks(disk, tmp_path, wait_for_workers):
    disk.put("in/a.csv", ROWS)
    job = Nightly(disk, tmp_path / "job.toml").write()
    with in_this_process(0) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=10_000)
        outcome = job.run(scheduler=cluster.scheduler_address, wait_for_workers=wait_for_workers, timeout=120)
    assert outcome.status == "published"


def test_work_is_sized_for_the_workers_that_come():
    with in_this_process(0) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=10_000)
        assert workers_see_scratch()
        assert thread_count() == 1
