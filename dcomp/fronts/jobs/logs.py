"""What a job says as it runs, as text or as one JSON object on each line."""

import atexit
import contextlib
import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from dcomp.base.storage.json_text import json_text
from dcomp.base.storage.redaction import redact
from dcomp.fronts.jobs.job_file import with_keys

log = logging.getLogger("dcomp")

_LOGGERS = {
    "dcomp": logging.INFO,
    # Dask gives the two with a dot handlers of their own.
    **dict.fromkeys(
        ("distributed", "distributed.client", "asyncio", "tornado", "tornado.application", "bokeh"),
        logging.WARNING,
    ),
}


def tell(event: str, message: str, **fields: Any) -> None:
    log.info("%s", message, extra={"event": event, "fields": fields})


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", "note"),
            "message": redact(with_keys(self.format(record))),
            **getattr(record, "fields", {}),
        }
        sys.stderr.write(json_text(line) + "\n")


@contextlib.contextmanager
def json_logs() -> Iterator[None]:
    """Write the messages of dcomp and Dask, and warnings, to standard error as JSON."""
    import dask
    import distributed  # noqa: F401  (It installs its handler when it is first imported.)

    before = {name: logging.getLogger(name).handlers for name in _LOGGERS}
    hooks = logging.lastResort, threading.excepthook, sys.unraisablehook
    # Workers that the job starts share its standard error.
    preload = {"distributed.worker.preload": [__name__, *dask.config.get("distributed.worker.preload")]}
    try:
        with warnings.catch_warnings(), dask.config.set(preload):
            dask_setup(None)
            yield
    finally:
        if sys.stderr is sys.__stderr__:
            # After a lost scheduler, Dask goes on complaining from its own thread until the process ends.
            atexit.register(dask_setup, None)
        else:
            logging.lastResort, threading.excepthook, sys.unraisablehook = hooks
            for name, handlers in before.items():
                logging.getLogger(name).handlers = handlers


def dask_setup(worker: object) -> None:
    """Turn this process's logs into JSON. Dask calls a function of this name in a module that it preloads."""
    for name, level in _LOGGERS.items():
        logging.getLogger(name).handlers = [_JsonLines(level)]
    warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
    logging.lastResort = _JsonLines(logging.WARNING)
    threading.excepthook = sys.unraisablehook = _log_stray


def _log_stray(stray: Any) -> None:
    """Log an error that no caller can catch, from another thread or a finaliser."""
    log.warning(
        "An error in the background:", exc_info=(stray.exc_type, stray.exc_value, stray.exc_traceback)
    )
