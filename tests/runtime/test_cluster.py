import asyncio
import contextlib
import gc
import importlib
import ipaddress
import re
import socket
import sys
import threading

import dask
import distributed.utils
import psutil
import pytest
from distributed import Client, LocalCluster, Security, get_client

import dcomp
from dcomp.base.runtime.build import BUILD
from dcomp.base.runtime.cluster import _reach, connect
from dcomp.base.runtime.tasks import current_client


@pytest.fixture(autouse=True)
def _nothing_is_left(cluster):
    """However a connection ends, it leaves no loop's thread, and Dask goes back to threads."""
    before = loop_threads()
    with dask.config.set(scheduler=None):
        yield
        assert dask.config.get("scheduler") is None
        assert current_client() is None
    assert loop_threads() <= before


def loop_threads():
    return {thread for thread in threading.enumerate() if thread.name == "IO loop"}


def in_this_process(**options):
    options = {"threads_per_worker": 1} | options
    return LocalCluster(processes=False, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)


def test_an_unreachable_scheduler():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(dcomp.DcompError, match=f"Cannot reach the scheduler at {address} within 0.2 s"),
            connect(address, None, timeout=0.2),
        ):
            pass


@pytest.mark.parametrize("address", ["http://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_an_address_that_is_none(address):
    with (
        pytest.raises(dcomp.InputError, match="not a scheduler's address"),
        connect(address, None, timeout=0.2),
    ):
        pass


def test_a_failed_connection_does_not_stop_the_next_loop_from_starting(monkeypatch):
    """Dask starts a loop's thread under a lock. A client that the garbage collector closes there would need it."""

    def run_after_collecting(*args, **options):
        gc.collect(0)
        return run(*args, **options)

    run = distributed.utils.asyncio_run
    gc.disable()
    try:
        with contextlib.suppress(dcomp.InputError), connect("tcp://127.0.0.1:port", None):
            pass
        monkeypatch.setattr(distributed.utils, "asyncio_run", run_after_collecting)
        assert distributed.utils.LoopRunner().run_sync(asyncio.sleep, 0, "started") == "started"
    finally:
        gc.enable()


def test_too_few_workers(cluster, monkeypatch):
    # Only the wait for workers is to run out, however slowly this machine connects.
    monkeypatch.setattr("dcomp.base.runtime.cluster._reach", lambda address, _: _reach(address, 60))
    with (
        pytest.raises(dcomp.DcompError, match="has 2 of the 3 workers wanted"),
        connect(cluster.scheduler_address, None, wait_for=3, timeout=0.1),
    ):
        pass


def test_workers_that_come_late_are_waited_for():
    with in_this_process(n_workers=0, protocol="tcp://") as cluster:
        cluster.loop.add_callback(cluster.loop.call_later, 0.5, cluster.scale, 1)
        with connect(cluster.scheduler_address, None):
            assert len(get_client().nthreads()) == 1


@pytest.mark.parametrize(("wanted", "threads"), [(1, 1), (3, 1), (2, 4)])
def test_an_adaptive_cluster_starts_just_the_workers_that_are_waited_for(wanted, threads):
    with in_this_process(n_workers=0, threads_per_worker=threads, protocol="tcp://") as cluster:
        cluster.adapt(minimum=0, maximum=6, interval="20ms", wait_count=10_000)
        with connect(cluster.scheduler_address, None, wait_for=wanted):
            assert len(get_client().nthreads()) == len(cluster.plan) == wanted
            assert not get_client().futures


def test_a_worker_with_another_build_or_none(cluster):
    def pretend(build):
        name = "dcomp.base.runtime.build"
        module = sys.modules.pop("hidden", None) or importlib.import_module(name)
        module.BUILD = build
        sys.modules |= {name: module} if build else {name: None, "hidden": module}

    other = f"{dcomp.__version__}+000000000000"
    with Client(cluster, set_as_default=False) as client:
        worker = min(client.nthreads())
        try:
            for build, finding in [(other, re.escape(f"dcomp {other} is")), (None, "dcomp is missing .*")]:
                client.run(pretend, build, workers=[worker])
                with (
                    pytest.raises(dcomp.DcompError, match=rf"but {finding} on worker {worker}\. Install"),
                    connect(cluster.scheduler_address, None),
                ):
                    pass
        finally:
            client.run(pretend, BUILD, workers=[worker])


def test_dasks_tls_settings_are_used(tmp_path):
    security = Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_client_cert)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    files = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    settings = {f"distributed.comm.tls.{name}": str(tmp_path / file) for name, file in files.items()}
    with in_this_process(n_workers=1, protocol="tls://", security=security) as cluster:
        with (
            pytest.raises(dcomp.DcompError, match="tls settings"),
            connect(cluster.scheduler_address, None, timeout=1),
        ):
            pass
        with dask.config.set(settings), connect(cluster.scheduler_address, None):
            assert get_client().submit(abs, -1).result() == 1


def test_a_scheduler_that_goes_away():
    def compute_until_it_does(cluster):
        with connect(cluster.scheduler_address, None):
            stuck = get_client().submit(abs, -1, resources={"absent": 1})
            cluster.sync(cluster.scheduler.close)
            stuck.result()

    with contextlib.ExitStack() as settings, in_this_process(n_workers=1, protocol="tcp://") as cluster:
        with pytest.raises(dcomp.DcompError, match="The cluster dropped the work"):
            compute_until_it_does(cluster)
        # As it closes, the cluster tries to reach its scheduler for this long.
        settings.enter_context(dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}))


def listening():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        connection.laddr
        for process in processes
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


def test_a_cluster_that_dcomp_starts_listens_on_loopback_only():
    before = listening()
    with connect(None, 1):
        opened = listening() - before
    assert len(opened) >= 4
    assert all(ipaddress.ip_address(address.ip).is_loopback for address in opened)
