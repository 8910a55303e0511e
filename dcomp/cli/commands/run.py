import contextlib
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from dcomp.cli.options import with_cluster_options
from dcomp.errors import DcompError, InputError

# Kubernetes and Slurm follow SIGTERM with SIGKILL after 30 seconds, by default.
_SECONDS_TO_CLEAN_UP = 20


@with_cluster_options
def command(
    cluster: dict[str, Any],
    job: Annotated[Path, typer.Argument(metavar="JOB.toml", help="The job file.", show_default=False)],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done, and write nothing.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Compute even if nothing has changed.")] = False,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log one JSON object on each line.")] = False,
    performance_report: Annotated[
        bool, typer.Option("--performance-report", help="Add Dask's performance report to the results.")
    ] = False,
) -> None:
    """Run a job file: take in new answers, refresh the results, and publish them whole.

    The cluster options take the place of the job file's keys of the same names.
    """
    from dcomp.jobs import logs
    from dcomp.storage.redaction import redact

    with logs.json_logs() if json_logs else contextlib.nullcontext():
        try:
            with _stopping_on_sigterm():
                # This import takes a while, and a SIGTERM during it should also end cleanly.
                from dcomp.jobs.run import run_job

                run_job(
                    job,
                    dry_run=dry_run,
                    force=force,
                    performance_report=performance_report or None,
                    **cluster,
                )
        # A job's log is kept and shared, so even a traceback has its credentials masked.
        except (Exception, _Stopped) as error:
            expected = isinstance(error, DcompError | OSError | MemoryError | _Stopped)
            cause = (str(error) or type(error).__name__) if expected else traceback.format_exc()
            event = "stopped" if isinstance(error, _Stopped) else "failed"
            logs.log.error("%s%s", "" if json_logs else "Error: ", redact(cause), extra={"event": event})
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


class _Stopped(KeyboardInterrupt):
    """Unwinds a run as Ctrl-C does, past every handler of ordinary errors."""


@contextlib.contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into `_Stopped`. If tasks under way hold up the clean-up for too long, end the process."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        deadline = threading.Timer(_SECONDS_TO_CLEAN_UP, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        raise _Stopped("Stopped by SIGTERM.")

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
