"""Running a job file, with an exit status for each way that it can end."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base.options import REQUIRED, option
from dcomp.base.storage.redaction import redact
from dcomp.errors import DcompError, InputError
from dcomp.fronts.commands.shared.command import (
    Command,
    switch,
)
from dcomp.fronts.commands.shared.dask_cluster import ClusterOptions

if TYPE_CHECKING:
    from dcomp.fronts.jobs.run import Outcome


# Kubernetes and Slurm follow SIGTERM with SIGKILL after 30 seconds, by default.
_SECONDS_TO_CLEAN_UP = 20
_REFUSED, _QUARANTINED = 3, 4


@dataclass(frozen=True, kw_only=True)
class RunCommand(Command["Outcome"]):
    """Run a job file: take in new answers, refresh the results, and publish them whole.

    The cluster options take the place of the job file's keys of the same names.
    """

    job: str = option(str, "JOB.toml", "The job file.", default=REQUIRED, argument=True)
    dry_run: bool = switch("Say what would be done, and write nothing.")
    force: bool = switch("Compute even if nothing has changed.")
    skip_gate: bool = switch("Publish even if the job's gate would refuse.")
    release: Sequence[str] = option(
        str,
        "BATCH",
        "Take a batch out of quarantine, by its name. May be repeated.",
        default=(),
        repeated=True,
    )
    json_logs: bool = switch("Log one JSON object on each line.")
    performance_report: bool = switch("Add Dask's performance report to the results.")
    cluster: ClusterOptions = option(ClusterOptions, None, "", default=ClusterOptions())

    def run(self) -> Outcome:
        from dcomp.fronts.jobs.run import run_job

        return run_job(
            self.job,
            dry_run=self.dry_run,
            force=self.force,
            skip_gate=self.skip_gate,
            release=self.release,
            performance_report=self.performance_report or None,
            **vars(self.cluster),
        )

    def main(self) -> None:
        from dcomp.fronts.jobs import logs

        with logs.json_logs() if self.json_logs else contextlib.nullcontext():
            try:
                # The imports take a while, and a SIGTERM during them should also end cleanly.
                with _stopping_on_signals():
                    outcome = self()
            # A job's log is kept and shared, so even a traceback has its credentials masked.
            except (Exception, _Stopped) as error:
                expected = isinstance(error, DcompError | OSError | MemoryError | _Stopped)
                cause = (str(error) or type(error).__name__) if expected else traceback.format_exc()
                event = "stopped" if isinstance(error, _Stopped) else getattr(error, "event", "failed")
                message = self.spell(redact(cause)) if self.json_logs else f"Error: {redact(cause)}"
                logs.log.error("%s", message, extra={"event": event})
                interrupted = isinstance(error, _Stopped) and "SIGINT" in cause
                status = _REFUSED if event == "refused" else 2 if isinstance(error, InputError) else 1
                raise SystemExit(130 if interrupted else status) from None
        if outcome.quarantined:
            raise SystemExit(_QUARANTINED)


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
