"""Where a job runs: its cluster, its scratch space, and Dask's report on it."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import dask
from pydantic import ValidationError

from dcomp.errors import InputError, require
from dcomp.jobs.job_file import Dask
from dcomp.runtime.cluster import connect
from dcomp.runtime.tasks import current_client
from dcomp.store.folder import Folder


def with_overrides(settings: Dask, overrides: Mapping[str, Any]) -> Dask:
    """The caller's choice of cluster comes first, then its client, the job file, and Dask's settings."""
    given = {name: value for name, value in overrides.items() if value is not None}
    merged = settings.model_dump()
    if given.keys() & {"scheduler", "workers"} or current_client():
        merged |= {"scheduler": None, "workers": None}
    elif settings.scheduler is None and settings.workers is None:
        # Dask reads DASK_SCHEDULER_ADDRESS into this setting.
        merged["scheduler"] = dask.config.get("scheduler-address", None)
    try:
        chosen = Dask.model_validate(merged | given, context={"folder": Path.cwd()})
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{name}: " for name in problem["loc"])
        raise InputError(f"Cluster options: {where}{problem['msg'].removeprefix('Value error, ')}") from None
    if chosen.performance_report:
        require("bokeh", "plot")
        if not (chosen.scheduler or chosen.workers or current_client()):
            raise InputError("Dask's performance report needs a cluster. Pass --workers or --scheduler.")
    return chosen


@contextlib.contextmanager
def on_cluster(settings: Dask) -> Iterator[None]:
    with (
        dask.config.set({"dcomp.scratch": settings.scratch} if settings.scratch else {}),
        connect(
            settings.scheduler, settings.workers, wait_for=settings.wait_for_workers, timeout=settings.timeout
        ),
    ):
        yield


@contextlib.contextmanager
def performance_reported(output: Folder, name: str | None) -> Iterator[None]:
    """Write Dask's report on the block, if it has a name."""
    if name is None:
        yield
        return
    from distributed import performance_report

    with tempfile.TemporaryDirectory(prefix="dcomp-") as folder:
        draft = Path(folder, "report.html")
        # Inline, so that the page opens without a network.
        with performance_report(str(draft), mode="inline"):
            yield
        output.write(name, draft.read_bytes())
