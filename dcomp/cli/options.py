"""The options that commands share, added by decorators."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dcomp.errors import InputError
from dcomp.io.options import ORACLE_KINDS, ReadOptions
from dcomp.table.kinds import COLUMNS, POSITION, RATER

if TYPE_CHECKING:
    from dcomp.oracles.base import Oracle
    from dcomp.table.comparisons import Comparisons

Command = Callable[..., None]


@dataclasses.dataclass(frozen=True)
class Source:
    """What the user named, and how to read it."""

    urls: tuple[str, ...]
    options: ReadOptions

    def open(self) -> "Comparisons | Oracle":
        from dcomp.reading import read_with

        return read_with(self.urls[0] if len(self.urls) == 1 else self.urls, self.options)

    def keeping(self, column: str) -> "Source":
        """The same source, read so that it carries this column."""
        if (
            column in (RATER, POSITION, self.options.rater, *self.options.keep)
            or self.options.kind in ORACLE_KINDS
        ):
            return self
        return Source(self.urls, dataclasses.replace(self.options, keep=(*self.options.keep, column)))

    def table(self) -> "Comparisons":
        from dcomp.table.comparisons import Comparisons

        opened = None if self.options.kind in ORACLE_KINDS else self.open()
        if not isinstance(opened, Comparisons):
            raise InputError(
                f"This command needs a table of answers, not {self.options.kind}. Make one with dcomp simulate."
            )
        return opened


def _option(panel: str, name: str, kind: Any, text: str, *flags: str, **settings: Any) -> inspect.Parameter:
    option = typer.Option(
        *(flags or [f"--{name.replace('_', '-')}"]),
        help=text,
        rich_help_panel=panel,
        show_default=False,
        **settings,
    )
    default = False if kind is bool else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _reading(name: str, metavar: str, text: str) -> inspect.Parameter:
    return _option("Reading", name, str | None, text, metavar=metavar)


_READING = [
    _reading(
        "kind", "KIND", f"One of {', '.join([*COLUMNS, *ORACLE_KINDS])}. Needed unless the header tells."
    ),
    _reading("columns", "A,B,C", "The item columns in the kind's order, by name or 1-based number."),
    _reading("choice", "COLUMN", "The columns are the items as shown, and this one holds the id picked."),
    _reading("choice_values", "V1,V2", "The choice column holds these codes for the options, in order."),
    _reading("count", "COLUMN", "Whole-number votes for each row."),
    _reading("keep", "COLUMNS", "Columns to carry along."),
    _reading("rater", "COLUMN", "Who answered."),
    _reading("exclude_raters", "IDS", "Raters to leave out."),
    _option(
        "Reading", "header", bool | None, "Whether the first row names the columns.", "--header/--no-header"
    ),
    _reading("sep", "CHAR", "The separator between cells."),
    _reading("encoding", "NAME", "The encoding of text that is not UTF-8."),
    _reading("decimal", "CHAR", "The decimal mark in points, distances and ratings."),
    _reading("sheet", "SHEET", "The sheet of a workbook, by name or 1-based number."),
    _option("Reading", "strict", bool, "Stop at rows that hold no comparison."),
    _option("Reading", "skip_bad", bool, "Skip and count malformed rows."),
    _reading("metric", "NAME", "For points: a metric of SciPy's. By default, euclidean."),
    _reading("id", "COLUMN", "For points: the column that names them."),
    _option("Reading", "min_ratings", int | None, "For ratings: leave out items with fewer.", metavar="N"),
    _option(
        "Reading", "version", int | None, "For a store: an earlier version.", "--store-version", metavar="N"
    ),
]
_CLUSTER = [
    _option(
        "Cluster",
        "scheduler",
        str | None,
        "Use this Dask cluster (also DASK_SCHEDULER_ADDRESS).",
        metavar="ADDRESS",
    ),
    _option("Cluster", "workers", int | None, "Start this many local worker processes.", metavar="N", min=1),
    _option(
        "Cluster", "scratch", str | None, "A folder for temporary files that all workers see.", metavar="URL"
    ),
    _option(
        "Cluster",
        "wait_for_workers",
        int | None,
        "Start once the scheduler has this many. By default 1.",
        metavar="N",
        min=1,
    ),
    _option(
        "Cluster",
        "timeout",
        float | None,
        "How long to wait for the scheduler and its workers. By default 30.",
        metavar="SECONDS",
        min=0,
    ),
]


def _adding(
    command: Command, run: Command, parameters: list[inspect.Parameter], replaces: str = ""
) -> Command:
    """Typer reads a command's options from its signature."""
    own = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != replaces
    ]
    merged = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own] + parameters
    functools.update_wrapper(run, command)
    run.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
    return run


def with_cluster(command: Command) -> Command:
    """Adds the cluster options, and runs the command there."""

    def run(
        *,
        scheduler: str | None,
        workers: int | None,
        scratch: str | None,
        wait_for_workers: int | None,
        timeout: float | None,
        **options: Any,
    ) -> None:
        import dask

        from dcomp.runtime.cluster import connect

        # Dask reads DASK_SCHEDULER_ADDRESS into this setting.
        configured = dask.config.get("scheduler-address", None) if workers is None else None
        with (
            dask.config.set({"dcomp.scratch": scratch} if scratch else {}),
            connect(scheduler or configured, workers, wait_for=wait_for_workers, timeout=timeout),
        ):
            command(**options)

    return _adding(command, run, _CLUSTER)


def with_reading(command: Command) -> Command:
    """Adds the reading options, which the command gets as `reading: ReadOptions`."""

    def run(**options: Any) -> None:
        reading = ReadOptions(**{parameter.name: options.pop(parameter.name) for parameter in _READING})
        command(reading=reading, **options)

    return _adding(command, run, _READING, replaces="reading")


def with_source(command: Command) -> Command:
    """Adds SOURCE and the reading and cluster options. The command gets `source: Source`."""

    def run(*, source: list[str], reading: ReadOptions, **options: Any) -> None:
        command(source=Source(tuple(source), reading), **options)

    text = "Files, globs or folders, or one store, at paths or URLs."
    argument = typer.Argument(metavar="SOURCE", help=text, show_default=False)
    source = inspect.Parameter(
        "source", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[list[str], argument]
    )
    return with_cluster(with_reading(_adding(command, run, [source], replaces="source")))
