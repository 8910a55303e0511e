"""The cluster that a command runs on."""

import contextlib
import logging
import math
import pkgutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import dask
from dask.utils import parse_timedelta

from dcomp.base.runtime.tasks import checking_workers, current_client
from dcomp.errors import DcompError, InputError, how_to_install, name_some

if TYPE_CHECKING:
    from distributed import Client, Future

DEFAULT_TIMEOUT = 30.0

log = logging.getLogger("dcomp")


@contextlib.contextmanager
def connect(
    scheduler: str | None,
    workers: int | None,
    *,
    wait_for: int | None = None,
    timeout: float | None = None,
    check: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """Use the cluster at `scheduler`, or start `workers` local processes. With neither, use threads.

    A scheduler has `timeout` seconds to answer, and as long again to have `wait_for` workers.
    TLS is set up by Dask's own settings. When workers join later, their version is checked, and then `check` runs.
    """
    if scheduler is None and workers is None:
        with contextlib.ExitStack() as stack:
            if own := current_client():
                stack.enter_context(checking_workers(own, partial(_check_newcomers, own, check)))
            yield
        return
    if scheduler is not None and workers is not None:
        raise InputError("Pass `scheduler=` to use a cluster, or `workers=` to start one, not both.")

    from distributed import Client, KilledWorker, LocalCluster
    from distributed.comm.core import CommClosedError

    with contextlib.ExitStack() as stack:
        if scheduler is None:
            # Dask announces every shuffle as a warning.
            logging.getLogger("distributed.shuffle._scheduler_plugin").setLevel(logging.ERROR)
            # Whoever reaches a scheduler or a worker can run code on it.
            cluster = LocalCluster(n_workers=workers, host="127.0.0.1", dashboard_address="127.0.0.1:0")
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            missing = "" if find_spec("bokeh") else f" (it needs the plot extra. {how_to_install('plot')})"
            log.info("Dashboard: %s%s", client.dashboard_link, missing)
        else:
            seconds = timeout or float(dask.config.get("dcomp.timeout", DEFAULT_TIMEOUT))
            client = stack.enter_context(_reach(scheduler, seconds))
            wanted = int(dask.config.get("dcomp.wait-for-workers", 1)) if wait_for is None else wait_for
            _wait(client, wanted, seconds)
            # Watching starts first, so that no worker can slip in between.
            stack.enter_context(checking_workers(client, partial(_check_newcomers, client, check)))
            _check_builds(client)
        try:
            yield
        except KilledWorker as error:
            raise DcompError(
                f"Workers kept dying on the task {error.task}, most likely for lack of memory. "
                "See their logs, and give each thread more memory."
            ) from error
        except Exception as error:
            # Once the scheduler is lost, each of the client's calls fails in a way of its own.
            lost = client.status != "running" and not isinstance(error, DcompError)
            if not (lost or isinstance(error, CancelledError | CommClosedError)):
                raise
            raise DcompError(
                f"The cluster dropped the work: {str(error) or 'no reason given.'} See the scheduler's log."
            ) from error


def _reach(address: str, seconds: float) -> "Client":
    from dcomp.base.runtime.client import ClosingClient

    try:
        return ClosingClient(address, timeout=seconds)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(
            f'"{address}" is not a scheduler\'s address, such as tcp://host:8786: {error}.'
        ) from error
    # Dask refuses missing TLS settings with a TypeError, and an unencrypted address with a RuntimeError.
    except (OSError, TypeError, RuntimeError) as error:
        tls = address.startswith("tls://") or dask.config.get("distributed.comm.require-encryption", False)
        advice = "Dask's distributed.comm.tls settings" if tls else "whether it needs tls://"
        raise DcompError(
            f"Cannot reach the scheduler at {address} within {seconds:g} s ({error.__cause__ or error}). "
            f"Check the address, that the scheduler is running, and {advice}."
        ) from error


def _wait(client: "Client", wanted: int, seconds: float) -> None:
    if len(client.nthreads()) >= wanted:
        return
    log.info("Waiting up to %g s for workers (%d wanted).", seconds, wanted)
    deadline, per_thread = time.monotonic() + seconds, _tasks_per_thread(client)
    bait: list[Future[int]] = []
    try:
        # An adaptive cluster starts workers only for tasks that wait, and these can run on none. How many it takes
        # depends on the workers' threads, which are known once there is one.
        for n_workers in (1, wanted):
            threads = wanted * statistics.fmean(client.nthreads().values() or [1])
            more = range(len(bait), math.ceil((threads - 0.5) * per_thread))
            bait += client.map(int, more, key="wait-for-workers", pure=False, resources={"dcomp-absent": 1})
            # Dask takes a timeout of 0 for none.
            client.wait_for_workers(n_workers, timeout=max(deadline - time.monotonic(), 0.001))
    except TimeoutError:
        raise DcompError(
            f"After {seconds:g} s the cluster has {len(client.nthreads())} of the {wanted} workers wanted. "
            "Start more, raise an adaptive cluster's minimum or maximum, or allow longer with `timeout=`."
        ) from None
    finally:
        for future in bait:
            future.release()


def _tasks_per_thread(client: "Client") -> float:
    """For how many waiting tasks an adaptive cluster adds a thread."""
    target, each = (
        parse_timedelta(client.run_on_scheduler(dask.config.get, f"distributed.{name}"))
        for name in ("adaptive.target-duration", "scheduler.unknown-task-duration")
    )
    return max(1.0, float(target / each))


def _check_newcomers(client: "Client", check: Callable[[], None], workers: list[str]) -> None:
    _check_builds(client, workers)
    check()


def _check_builds(client: "Client", workers: list[str] | None = None) -> None:
    """The scheduler needs dcomp too, because it unpickles the graph."""
    from dcomp.base.runtime.build import BUILD

    # A function of the standard library, which runs where dcomp is missing.
    probe = (pkgutil.resolve_name, "dcomp.base.runtime.build:BUILD")
    answers = client.run(*probe, workers=workers, on_error="return")
    # A worker that cannot be reached has left, and Dask repeats its tasks.
    builds = {
        f"worker {address}": found for address, found in answers.items() if not isinstance(found, OSError)
    }
    try:
        builds["the scheduler"] = client.run_on_scheduler(*probe)
    except ImportError as error:
        builds["the scheduler"] = error
    wrong: dict[str, list[str]] = defaultdict(list)
    for process, build in builds.items():
        if not isinstance(build, str):
            wrong[f"dcomp is missing or older than 0.3.0 ({build})"].append(process)
        elif build != BUILD:
            wrong[f"dcomp {build} is"].append(process)
    if wrong:
        findings = "; ".join(f"{found} on {name_some(processes, 3)}" for found, processes in wrong.items())
        raise DcompError(
            f"This is dcomp {BUILD}, but {findings}. Install the same build everywhere, and restart those "
            'processes. The part after the "+" is a digest of the source, which must match too.'
        )
