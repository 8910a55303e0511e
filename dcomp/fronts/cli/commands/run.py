import contextlib
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from dcomp.errors import DcompError, InputError
from dcomp.fronts.cli.flags import with_flags
from dcomp.fronts.cli.options import with_cluster_options

# Kubernetes and Slurm follow SIGTERM with SIGKILL after 30 seconds, by default.
_SECONDS_TO_CLEAN_UP = 20
_REFUSED, _QUARANTINED = 3, 4


@with_cluster_options
def command(
    cluster: dict[str, Any],
    context: typer.Context,
    job: Annotated[Path, typer.Argument(metavar="JOB.toml", help="The job file.", show_default=False)],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done, and write nothing.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Compute even if nothing has changed.")] = False,
    skip_gate: Annotated[
        bool, typer.Option("--skip-gate", help="Publish even if the job's gate would refuse.")
    ] = False,
    release: Annotated[
        list[str] | None,
        typer.Option(metavar="BATCH", help="Take a batch out of quarantine, by its name. May be repeated."),
    ] = None,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log one JSON object on each line.")] = False,
    performance_report: Annotated[
        bool, typer.Option("--performance-report", help="Add Dask's performance report to the results.")
    ] = False,
) -> None:
    """Run a job file: take in new answers, refresh the results, and publish them whole.

    The cluster options take the place of the job file's keys of the same names.
    """
    from dcomp.base.storage.redaction import redact
    from dcomp.fronts.jobs import logs

    with logs.json_logs() if json_logs else contextlib.nullcontext():
        try:
            with _stopping_on_signals():
                # This import takes a while, and a SIGTERM during it should also end cleanly.
                from dcomp.fronts.jobs.run import run_job

                outcome = run_job(
                    job,
                    dry_run=dry_run,
                    force=force,
                    skip_gate=skip_gate,
                    release=release or (),
                    performance_report=performance_report or None,
                    **cluster,
                )
        # A job's log is kept and shared, so even a traceback has its credentials masked.
        except (Exception, _Stopped) as error:
            expected = isinstance(error, DcompError | OSError | MemoryError | _Stopped)
            cause = (str(error) or type(error).__name__) if expected else traceback.format_exc()
            event = "stopped" if isinstance(error, _Stopped) else getattr(error, "event", "failed")
            message = with_flags(redact(cause), context) if json_logs else f"Error: {redact(cause)}"
            logs.log.error("%s", message, extra={"event": event})
            interrupted = isinstance(error, _Stopped) and "SIGINT" in cause
            status = _REFUSED if event == "refused" else 2 if isinstance(error, InputError) else 1
            raise typer.Exit(130 if interrupted else status) from None
    if outcome.quarantined:
        raise typer.Exit(_QUARANTINED)


class _Stopped(KeyboardInterrupt):
    """Unwinds a run as Ctrl-C does, past every handler of ordinary errors."""


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGINT into `_Stopped`. If running tasks hold up the clean-up too long, end the process."""

    def stop(number: int, _: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C ends it at once.
        deadline = threading.Timer(_SECONDS_TO_CLEAN_UP, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        raise _Stopped(f"Stopped by {signal.Signals(number).name}.")

    before = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
