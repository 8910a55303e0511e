"""dcomp run"""

import contextlib
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer

from dcomp.errors import DcompError, InputError


def _cluster(metavar: str, text: str) -> Any:
    return typer.Option(
        metavar=metavar, help=text, rich_help_panel="Cluster, in place of the file's [dask] keys"
    )


def command(
    job: Annotated[Path, typer.Argument(metavar="JOB.toml", help="The job file.", show_default=False)],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be done, and write nothing.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Compute even if nothing has changed.")] = False,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log one JSON object on each line.")] = False,
    performance_report: Annotated[
        bool, typer.Option("--performance-report", help="Add Dask's performance report to the results.")
    ] = False,
    scheduler: Annotated[str | None, _cluster("ADDRESS", "Use this Dask cluster.")] = None,
    workers: Annotated[int | None, _cluster("N", "Start this many local worker processes.")] = None,
    wait_for_workers: Annotated[int | None, _cluster("N", "Start once the scheduler has this many.")] = None,
    timeout: Annotated[float | None, _cluster("SECONDS", "How long to wait for it, and for them.")] = None,
    scratch: Annotated[
        str | None, _cluster("URL", "A folder for temporary files that all workers see.")
    ] = None,
) -> None:
    """Run a job file: take in new answers, refresh the results, and publish them whole."""
    from dcomp.jobs import logs
    from dcomp.jobs.stopping import Stopped, stopping_on_sigterm
    from dcomp.storage.redaction import redact

    with logs.json_logs() if json_logs else contextlib.nullcontext():
        try:
            with stopping_on_sigterm():
                from dcomp.jobs.run import run_job

                run_job(
                    job,
                    dry_run=dry_run,
                    force=force,
                    scheduler=scheduler,
                    workers=workers,
                    wait_for_workers=wait_for_workers,
                    timeout=timeout,
                    scratch=scratch,
                    performance_report=performance_report or None,
                )
        # A job's log is kept and shared, so even a traceback has its credentials masked.
        except (Exception, Stopped) as error:
            expected = isinstance(error, DcompError | OSError | MemoryError | Stopped)
            cause = (str(error) or type(error).__name__) if expected else traceback.format_exc()
            event = "stopped" if isinstance(error, Stopped) else "failed"
            logs.log.error("%s%s", "" if json_logs else "Error: ", redact(cause), extra={"event": event})
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
