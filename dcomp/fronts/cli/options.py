"""The options that commands share, added by decorators."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from dcomp.data.io.options import ReadOptions
from dcomp.fronts.workflows.answers import AnswerSource

Command = Callable[..., None]
SpaceFile = Annotated[
    str, typer.Argument(metavar="FILE.space", help="A space from dcomp fit.", show_default=False)
]
Features = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE",
        help="Numbers that describe all or some items: a table with a column item, or a .npy whose row i is item i. "
        "May be repeated.",
    ),
]


def _option(panel: str, name: str, kind: Any, flag: str | None = None, **settings: Any) -> inspect.Parameter:
    option = typer.Option(
        flag or f"--{name.replace('_', '-')}", rich_help_panel=panel, show_default=False, **settings
    )
    default = False if kind is bool else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _reading_option(field: dataclasses.Field[Any]) -> inspect.Parameter:
    """The flag for a field of `ReadOptions`. A list is one text, which `ReadOptions` splits at its commas."""
    facts, flag = field.metadata, field.metadata.get("flag")
    kind: Any = int | None if facts["type"] is int else str | None
    if facts["repeated"]:
        kind = list[str] | None
    elif facts["type"] is bool and field.default is None:
        kind, flag = bool | None, f"--{field.name}/--no-{field.name}"
    elif facts["type"] is bool:
        kind = bool
    return _option("Reading", field.name, kind, flag, help=facts["help"], metavar=facts["metavar"])


_READING = [_reading_option(field) for field in dataclasses.fields(ReadOptions) if "help" in field.metadata]
_cluster_option = functools.partial(_option, "Cluster")
_CLUSTER = [
    _cluster_option(
        "scheduler",
        str | None,
        metavar="ADDRESS",
        help="Use this Dask cluster (also DASK_SCHEDULER_ADDRESS).",
    ),
    _cluster_option(
        "workers", int | None, metavar="N", min=1, help="Start this many local worker processes."
    ),
    _cluster_option(
        "scratch", str | None, metavar="URL", help="A folder for temporary files that all workers see."
    ),
    _cluster_option(
        "wait_for_workers",
        int | None,
        metavar="N",
        min=0,
        help="Start once the scheduler has this many. By default 1.",
    ),
    _cluster_option(
        "timeout",
        float | None,
        metavar="SECONDS",
        min=0,
        help="How long to wait for the scheduler and its workers. By default 30.",
    ),
]


def _wrapping(
    command: Command, run: Command, parameters: list[inspect.Parameter], replaces: str = ""
) -> Command:
    """Give `run` the signature of `command`, with `parameters` in place of `replaces`. Typer reads options from it."""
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


def _take(options: dict[str, Any], parameters: list[inspect.Parameter]) -> dict[str, Any]:
    """Remove these parameters' values from `options`, and return those that were given."""
    values = {parameter.name: options.pop(parameter.name) for parameter in parameters}
    return {name: value for name, value in values.items() if value is not None}


def with_cluster_options(command: Command) -> Command:
    """Adds the cluster options. The command gets those that were given as `cluster: dict`."""

    def run(**options: Any) -> None:
        cluster = _take(options, _CLUSTER)
        command(cluster=cluster, **options)

    return _wrapping(command, run, _CLUSTER, replaces="cluster")


def with_cluster(command: Command) -> Command:
    """Adds the cluster options, and runs the command on that cluster."""

    def run(**options: Any) -> None:
        from dcomp.fronts.workflows.dask_cluster import configured_scheduler, on_cluster

        cluster = _take(options, _CLUSTER)
        if "workers" not in cluster:
            cluster.setdefault("scheduler", configured_scheduler())
        with on_cluster(**cluster):
            command(**options)

    return _wrapping(command, run, _CLUSTER)


def with_reading(*only: str) -> Callable[[Command], Command]:
    """Adds all reading options, or only these. The command gets them as `reading: ReadOptions`."""
    parameters = [parameter for parameter in _READING if not only or parameter.name in only]

    def decorate(command: Command) -> Command:
        def run(**options: Any) -> None:
            reading = ReadOptions(**_take(options, parameters))
            if any(str(rater).startswith("@") for rater in reading.exclude_raters):
                from dcomp.data.io.readers.rater_lists import with_listed_raters

                reading = with_listed_raters(reading)
            command(reading=reading, **options)

        return _wrapping(command, run, parameters, replaces="reading")

    return decorate


def with_source(command: Command, *, required: bool = True) -> Command:
    """Adds SOURCE and the reading and cluster options. The command gets `source: AnswerSource`."""

    def run(*, source: list[str] | None, reading: ReadOptions, **options: Any) -> None:
        command(source=AnswerSource(tuple(source or ()), reading), **options)

    text = "Files, globs or folders, or one store, at paths or URLs."
    argument = typer.Argument(metavar="SOURCE" if required else "[SOURCE]", help=text, show_default=False)
    source = inspect.Parameter(
        "source",
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if required else None,
        annotation=Annotated[list[str], argument],
    )
    return with_cluster(with_reading()(_wrapping(command, run, [source], replaces="source")))


def with_optional_source(command: Command) -> Command:
    return with_source(command, required=False)
