"""How many answers a study needs, as a table and a plot."""

import os
from typing import Any

from dcomp.base.storage.files import write_whole
from dcomp.data.io.writers import write_frame
from dcomp.errors import InputError, require
from dcomp.fronts.plot import plans as plots
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.design.planning import Plan
from dcomp.models.design.planning import plan as make_plan

_PICTURES = (".png", ".svg", ".pdf")


def plan(source: AnswerSource, *, out: str | None = None, plot: str | None = None, **options: Any) -> Plan:
    """Write the curve to `out`, and its picture to `plot`. The other options are those of `dcomp.plan`."""
    check_outputs(reads=source.urls, tables=[out], files=[plot], storage_options=source.storage_options)
    suffix = os.path.splitext(plot or "")[1].lower()
    if plot is not None and suffix not in _PICTURES:
        raise InputError(f"{plot}: cannot draw this format. End the name in {', '.join(_PICTURES)}.")
    figure = (
        None if plot is None else require("matplotlib.figure", "plot").Figure((7, 4), layout="constrained")
    )
    result = make_plan(source.open_table() if source.urls else None, kind=source.options.kind, **options)
    if out is not None:
        write_frame(result.curve, out, storage_options=source.storage_options)
    if plot is not None and figure is not None:
        plots.plan(result, ax=figure.subplots())
        with write_whole(plot, source.storage_options) as file:
            figure.savefig(file, format=suffix[1:], dpi=150)
    return result
