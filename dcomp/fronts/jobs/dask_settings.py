"""A job's [dask] keys: which cluster they and the caller choose, and Dask's performance report."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcomp.base.runtime.tasks import current_client
from dcomp.data.store.folder import Folder
from dcomp.errors import InputError, require
from dcomp.fronts.commands.shared.dask_cluster import configured_scheduler
from dcomp.fronts.jobs.job_file import DaskSettings


def with_overrides(settings: DaskSettings, overrides: Mapping[str, Any]) -> DaskSettings:
    """The job file's settings with the caller's in their place.

    The cluster is the first of these: the one in `overrides`, the caller's client, the job file's, and Dask's own.
    """
    given = {name: value for name, value in overrides.items() if value is not None}
    merged = settings.model_dump()
    if given.keys() & {"scheduler", "workers"} or current_client():
        merged |= {"scheduler": None, "workers": None}
    elif settings.cluster.scheduler is None and settings.cluster.workers is None:
        merged["scheduler"] = configured_scheduler()
    try:
        chosen = DaskSettings.model_validate(merged | given, context={"folder": Path.cwd()})
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{name}: " for name in problem["loc"])
        raise InputError(f"Cluster options: {where}{problem['msg'].removeprefix('Value error, ')}") from None
    if chosen.performance_report:
        require("bokeh", "plot")
        if not (chosen.cluster.scheduler or chosen.cluster.workers or current_client()):
            raise InputError("Dask's performance report needs a cluster. Pass `workers=` or `scheduler=`.")
    return chosen


@contextlib.contextmanager
def performance_reported(output: Folder, name: str | None) -> Iterator[None]:
    """Write Dask's performance report on the `with` block to the file `name`, unless that is None."""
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
