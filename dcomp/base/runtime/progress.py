"""Progress bars on standard error, for work that lasts."""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from dcomp.base.arguments import plain_numbers

QUIET_SECONDS = 1.0
_wanted = ContextVar("progress_wanted", default=False)


@plain_numbers
@contextlib.contextmanager
def show_progress(show: bool = True) -> Iterator[None]:
    """Show progress bars for the long steps of whatever runs inside this block."""
    token = _wanted.set(show)
    try:
        yield
    finally:
        _wanted.reset(token)


def progress_wanted() -> bool:
    return _wanted.get()


@contextlib.contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. The bar appears after a second, and hides those of inner steps."""
    if not progress_wanted():
        yield lambda steps: None
        return

    from rich import console
    from rich import progress as bars

    bar = bars.Progress(
        *bars.Progress.get_default_columns(), console=console.Console(stderr=True), transient=True
    )
    job = bar.add_task(title, total=total)
    started = time.monotonic()

    def advance(steps: int) -> None:
        bar.advance(job, steps)
        if time.monotonic() - started > QUIET_SECONDS:
            bar.start()

    try:
        with show_progress(False):
            yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
