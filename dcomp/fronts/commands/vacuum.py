"""Removing a store's unused files."""

from dataclasses import dataclass

from dcomp.base import defaults
from dcomp.base.options import option
from dcomp.fronts.commands.shared.command import (
    Command,
    store_argument,
    switch,
)
from dcomp.fronts.commands.shared.display import say


@dataclass(frozen=True, kw_only=True)
class VacuumCommand(Command[None]):
    """Remove the files that no kept version and no running writer needs."""

    store: str = store_argument()
    keep: int = option(int, "N", "Keep this many of the newest versions.", default=defaults.KEPT_VERSIONS)
    grace: float = option(
        float, "HOURS", "Also keep versions that were the latest this recently.", default=defaults.GRACE_HOURS
    )
    abandon_after: float = option(
        float,
        "HOURS",
        "Bar writers that started this long ago, and remove their files.",
        default=defaults.ABANDON_HOURS,
    )
    compact: bool = switch("First merge small data files.")
    dry_run: bool = switch("Count the files, and change nothing.")

    def main(self) -> None:
        from dcomp.data.store import compact, vacuum

        if self.compact and not self.dry_run:
            merged = compact(self.store)
            say(
                f"Data files in version {merged.version}: {merged.files_after:,}, from {merged.files_before:,}."
            )
        done = vacuum(
            self.store,
            keep=self.keep,
            grace=self.grace,
            abandon_after=self.abandon_after,
            dry_run=self.dry_run,
        )
        say(
            f"Files {'to remove' if self.dry_run else 'removed'}: {done.files:,} ({done.bytes / 2**20:,.1f} MiB)."
        )
        say(f"Oldest version kept: {done.oldest_version}.")
