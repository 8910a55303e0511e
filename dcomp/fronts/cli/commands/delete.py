from typing import Annotated

import typer

from dcomp.fronts.cli.display import say
from dcomp.fronts.cli.options import with_cluster


@with_cluster
def command(
    store: Annotated[str, typer.Argument(help="The store's folder or URL.", show_default=False)],
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CONDITION",
            help="Such as rater=u7. If repeated, a row must meet all.",
            show_default=False,
        ),
    ] = None,
    batch: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A batch, by its file's name, key or id. May be repeated."),
    ] = None,
    erase: Annotated[
        bool,
        typer.Option("--erase", help="Also remove all earlier versions and jobs' earlier results, for good."),
    ] = False,
    outputs: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A job's output that the store does not know of. May be repeated."),
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Let later ingests take such rows in again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the rows, and change nothing.")] = False,
) -> None:
    """Remove rows from a store, and keep them out of later ingests."""
    from dcomp.fronts.jobs.deleting import delete

    done = delete(
        store, where or (), batch=batch or (), erase=erase, outputs=outputs or (), lift=lift, dry_run=dry_run
    )
    if lift:
        say("Later ingests take such rows in. To bring the deleted ones back, ingest with --replace.")
    else:
        say(f"Rows {'to delete' if dry_run else 'deleted'}: {done.rows_deleted:,}.")
    if erase and not dry_run:
        say(f"Earlier versions are gone. Runs of jobs removed: {done.runs_removed:,}.")
    if erase:
        say(f"Outputs of jobs: {', '.join(done.outputs) or 'none known'}.")
    say(f"The store is at version {done.version}. Rows: {done.rows:,}.")
