"""Removing rows from a store."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base.options import option
from dcomp.fronts.commands.shared.command import (
    Command,
    store_argument,
    switch,
)
from dcomp.fronts.commands.shared.display import say

if TYPE_CHECKING:
    from dcomp.fronts.jobs.deleting import Deleted


@dataclass(frozen=True, kw_only=True)
class DeleteCommand(Command["Deleted"]):
    """Remove rows from a store, and keep them out of later ingests."""

    store: str = store_argument()
    where: Sequence[str] = option(
        str, "CONDITION", "Such as rater=u7. If repeated, a row must meet all.", default=(), repeated=True
    )
    batch: Sequence[str] = option(
        str, "NAME", "A batch, by its file's name, key or id. May be repeated.", default=(), repeated=True
    )
    erase: bool = switch("Also remove all earlier versions and jobs' earlier results, for good.")
    outputs: Sequence[str] = option(
        str,
        "URL",
        "A job's output that the store does not know of. May be repeated.",
        default=(),
        repeated=True,
    )
    lift: bool = switch("Let later ingests take such rows in again.")
    dry_run: bool = switch("Count the rows, and change nothing.")

    def run(self) -> Deleted:
        from dcomp.fronts.jobs.deleting import delete

        return delete(
            self.store,
            list(self.where),
            batch=self.batch,
            erase=self.erase,
            outputs=self.outputs,
            lift=self.lift,
            dry_run=self.dry_run,
        )

    def show(self, done: Deleted) -> None:
        if self.lift:
            say("Later ingests take such rows in. To bring the deleted ones back, ingest with --replace.")
        else:
            say(f"Rows {'to delete' if self.dry_run else 'deleted'}: {done.rows_deleted:,}.")
        if self.erase and not self.dry_run:
            say(f"Earlier versions are gone. Runs of jobs removed: {done.runs_removed:,}.")
        if self.erase:
            say(f"Outputs of jobs: {', '.join(done.outputs) or 'none known'}.")
        say(f"The store is at version {done.version}. Rows: {done.rows:,}.")
