"""Progress bars on standard error, and lines in a job's log, for work that lasts."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from datetime import timedelta
from typing import Protocol

from dcomp.base.arguments import plain_numbers

QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOGS = 10.0
_log = logging.getLogger("dcomp")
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


class Advance(Protocol):
    def __call__(self, steps: int, state: str = "") -> None:
        """`state` says what is going on, in place of the title. It is also logged, now and then."""


@contextlib.contextmanager
def progress(title: str, total: int) -> Iterator[Advance]:
    """The bar appears after a second, and hides those of inner steps. More steps than `total` make it longer."""
    started = logged = time.monotonic()
    done = 0

    with _bar(title) as show:

        def advance(steps: int, state: str = "") -> None:
            nonlocal done, total, logged
            done, now = done + steps, time.monotonic()
            total = max(total, done + steps * (done > total))
            # By the mean speed so far: steps may be minutes apart, and rich looks back only half of one.
            left = (now - started) * (total - done) / max(done, 1)
            if now - started > QUIET_SECONDS:
                show(state or title, done, total, left)
            if state and now - logged > _SECONDS_BETWEEN_LOGS:
                logged, fields = now, {"done": done, "total": total, "seconds_left": round(left)}
                _log.info("%s; about %.0f s left", state, left, extra={"event": "progress", "fields": fields})

        yield advance


@contextlib.contextmanager
def _bar(title: str) -> Iterator[Callable[[str, int, int, float], None]]:
    if not progress_wanted():
        yield lambda *_: None
        return

    from rich import console
    from rich import progress as bars

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    left = bars.TextColumn("{task.fields[left]} left", style="progress.remaining")
    bar = bars.Progress(*columns, left, console=console.Console(stderr=True), transient=True)
    job = bar.add_task(title, left="")

    def show(text: str, done: int, total: int, seconds: float) -> None:
        bar.update(job, description=text, completed=done, total=total, left=timedelta(seconds=round(seconds)))
        bar.start()

    try:
        with show_progress(False):
            yield show
    finally:
        if bar.live.is_started:
            bar.stop()
