"""The Dask cluster that a command or a job runs on."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from dcomp.base.options import option


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """With neither `scheduler` nor `workers`, the work runs on the caller's client or on threads."""

    scheduler: str | None = option(str, "ADDRESS", "Use this Dask cluster (also DASK_SCHEDULER_ADDRESS).")
    workers: int | None = option(int, "N", "Start this many local worker processes.", ge=1)
    scratch: str | None = option(
        str, "URL", "A folder for temporary files that all workers see.", writes="other"
    )
    wait_for_workers: int | None = option(
        int, "N", "Start once the scheduler has this many. By default 1.", ge=0
    )
    timeout: float | None = option(
        float, "SECONDS", "How long to wait for the scheduler and its workers. By default 30.", ge=0
    )


def configured_scheduler() -> str | None:
    """The address in Dask's own settings, into which it reads DASK_SCHEDULER_ADDRESS."""
    import dask

    address: str | None = dask.config.get("scheduler-address", None)
    return address


@contextlib.contextmanager
def on_cluster(options: ClusterOptions) -> Iterator[None]:
    import dask

    from dcomp.base.runtime.cluster import connect
    from dcomp.base.storage.scratch import check_scratch_in_use

    with (
        dask.config.set({"dcomp.scratch": options.scratch} if options.scratch else {}),
        connect(
            options.scheduler,
            options.workers,
            wait_for=options.wait_for_workers,
            timeout=options.timeout,
            check=check_scratch_in_use,
        ),
    ):
        yield
