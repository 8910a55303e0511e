"""Typer's parameters, derived from a command's declared options."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

import typer

from dcomp.base.options import REQUIRED, declared
from dcomp.data.io.options import ReadOptions
from dcomp.errors import InputError, check_count
from dcomp.fronts.cli.flags import with_flags
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import Command, given
from dcomp.fronts.commands.shared.dask_cluster import ClusterOptions, configured_scheduler, on_cluster

Option = dataclasses.Field[Any]


def as_function(command: type[Command[Any]]) -> Callable[..., None]:
    """A function whose signature tells Typer the command's arguments and flags, and which runs it."""

    def function(context: typer.Context, **values: Any) -> None:
        options = {each.name: _value(each, values) for each in declared(command)}
        ready = command(spell=partial(with_flags, context=context), **given(**options))
        if "cluster" in options:  # It connects by itself.
            ready.main()
            return
        cluster = ClusterOptions(**_taken(values, declared(ClusterOptions)))
        if not (cluster.workers or cluster.scheduler):
            cluster = dataclasses.replace(cluster, scheduler=configured_scheduler())
        with on_cluster(cluster):
            ready.main()

    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
    parameters = [context, *_parameters(command)]
    function.__doc__ = command.__doc__
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    return function


def _parameters(command: type[Command[Any]]) -> Iterator[inspect.Parameter]:
    for option in declared(command):
        if option.metadata["type"] not in (ReadOptions, ClusterOptions):
            yield _parameter(option, option.metadata.get("panel"))
    for option in declared(command):
        yield from (_parameter(each, "Reading") for each in _reading_options(option))
    yield from (_parameter(each, "Cluster") for each in declared(ClusterOptions))


def _reading_options(option: Option) -> list[Option]:
    """Those that this option of a command brings with it."""
    if option.metadata["type"] not in (AnswerSource, ReadOptions):
        return []
    only = option.metadata.get("only")
    return [each for each in declared(ReadOptions) if not only or each.name in only]


def _parameter(option: Option, panel: str | None) -> inspect.Parameter:
    facts, default = option.metadata, option.default
    kind: Any = facts["type"]
    flag = facts.get("flag", f"--{option.name.replace('_', '-')}")
    settings = {"help": facts["help"], "metavar": facts["metavar"], "rich_help_panel": panel}
    if kind is bool:
        settings["metavar"] = ""  # Typer's "<bool>" reads as if the flag took a value.
    if kind in (list, AnswerSource) or "choices" in facts:
        kind = str
    elif kind is bool and default is None:
        flag = f"{flag}/--no-{flag[2:]}"
    else:
        settings |= {"min": facts.get("ge"), "max": facts.get("le")}
    if facts.get("repeated") or facts["type"] is AnswerSource:
        kind = list[kind]
    if default is REQUIRED:
        default = inspect.Parameter.empty
    elif not isinstance(default, str | int | float):
        kind, default = kind | None, None
    settings["show_default"] = kind in (str, int, float) and default not in (inspect.Parameter.empty, "-")
    info = typer.Argument(**settings) if facts.get("argument") else typer.Option(flag, **settings)
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
    )


def _taken(values: dict[str, Any], options: list[Option]) -> dict[str, Any]:
    return given(**{each.name: values[each.name] for each in options})


def _value(option: Option, values: dict[str, Any]) -> Any:
    """What the command gets for an option, from what Typer has parsed. None if it was not given."""
    facts = option.metadata
    if facts["type"] is ClusterOptions:
        return ClusterOptions(**_taken(values, declared(ClusterOptions)))
    if flags := _reading_options(option):
        reading = _with_listed_raters(ReadOptions(**_taken(values, flags)))
        if facts["type"] is ReadOptions:
            return reading
        return AnswerSource(tuple(values[option.name] or ()), reading)
    value = values[option.name]
    if facts["type"] is int and "choices" in facts and value not in (None, *facts["choices"]):
        if not re.fullmatch(r"\s*\+?[0-9]{1,18}\s*", value):
            words = " or ".join(f'"{word}"' for word in facts["choices"])
            raise InputError(f'`{option.name}=` takes a whole number or {words}, not "{value}".')
        value = int(value)
        check_count(f"`{option.name}=`", value, facts["ge"])
    return tuple(value or ()) if facts.get("repeated") else value


def _with_listed_raters(reading: ReadOptions) -> ReadOptions:
    if not any(str(rater).startswith("@") for rater in reading.exclude_raters):
        return reading
    from dcomp.data.io.readers.rater_lists import with_listed_raters

    return with_listed_raters(reading)
