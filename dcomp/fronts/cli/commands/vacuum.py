from typing import Annotated

import typer

from dcomp.fronts.cli.display import say
from dcomp.fronts.cli.options import with_cluster


@with_cluster
def command(
    store: Annotated[str, typer.Argument(help="The store's folder or URL.", show_default=False)],
    keep: Annotated[int, typer.Option(metavar="N", help="Keep this many of the newest versions.")] = 7,
    grace: Annotated[
        float, typer.Option(metavar="HOURS", help="Also keep versions that were the latest this recently.")
    ] = 24,
    abandon_after: Annotated[
        float,
        typer.Option(metavar="HOURS", help="Bar writers that started this long ago, and remove their files."),
    ] = 24,
    compact: Annotated[bool, typer.Option("--compact", help="First merge small data files.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the files, and change nothing.")] = False,
) -> None:
    """Remove the files that no kept version and no running writer needs."""
    from dcomp.data import store as stores

    if compact and not dry_run:
        merged = stores.compact(store)
        say(f"Data files in version {merged.version}: {merged.files_after:,}, from {merged.files_before:,}.")
    done = stores.vacuum(store, keep=keep, grace=grace, abandon_after=abandon_after, dry_run=dry_run)
    say(f"Files {'to remove' if dry_run else 'removed'}: {done.files:,} ({done.bytes / 2**20:,.1f} MiB).")
    say(f"Oldest version kept: {done.oldest_version}.")
