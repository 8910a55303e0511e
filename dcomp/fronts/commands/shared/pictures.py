"""Writing a command's plot to a file."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from dcomp.errors import InputError, require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dcomp.base.storage.files import StorageOptions

_FORMATS = (".png", ".svg", ".pdf")


def check_picture(url: str | None) -> None:
    """Refuse a plot that could not be drawn, before any long work."""
    if url is None:
        return
    if os.path.splitext(url)[1].lower() not in _FORMATS:
        raise InputError(f"{url}: cannot draw this format. End the name in {', '.join(_FORMATS)}.")
    require("matplotlib.figure", "plot")


def write_picture(
    draw: "Callable[[Axes], object]", inches: tuple[float, float], url: str, storage_options: "StorageOptions"
) -> None:
    """It needs no display, since it does not go through pyplot."""
    from matplotlib.figure import Figure

    from dcomp.base.storage.files import write_whole

    figure = Figure(inches, layout="constrained")
    draw(figure.subplots())
    with write_whole(url, storage_options) as file:
        figure.savefig(file, format=os.path.splitext(url)[1][1:].lower(), dpi=150)
