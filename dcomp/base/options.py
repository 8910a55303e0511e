"""Declaring an option once. Flags, help, the keys of job files and the checks of files follow from its facts."""

import dataclasses
from typing import Any

REQUIRED: Any = dataclasses.MISSING


def option(type: type, metavar: str | None, help: str, *, default: Any = None, **facts: Any) -> Any:
    """A field of a dataclass of options.

    Args:
        type: str, int, float, bool or list. On the command line a list is separated by commas.
        metavar, help: what the command line's help shows.
        default: `REQUIRED` if there is none.
        facts: any of these.

            - `repeated`: it may be given several times, and is held as a tuple.
            - `column`: a number may stand for a name.
            - `ge`, `le`, `gt`, `lt`: a number's bounds. `choices`: the texts that it takes, or for a number, those
              that it takes besides. A job file is checked against all of them before any work. The command line
              checks `ge` and `le`, and leaves the others to the method.
            - `fallback`: what None stands for, unless an earlier model has a setting of its own.
            - `reads`: it names an input, which no result may replace.
            - `writes`: it names a result: a "table" in the format of its extension, a "file" in a format of its
              own, or an "other" place, which the command checks itself.
            - `argument`: it is given by position. `flag`: its flag, if that is not its name. `panel`: its
              heading in the help.
            - `job=False`: a job step has no such key. Neither has it one for what the command writes.
    """
    metadata = {"type": type, "metavar": metavar, "help": help} | facts
    return dataclasses.field(default=default, metadata=metadata)


def declared(options: Any) -> list[dataclasses.Field[Any]]:
    """The fields of a dataclass that were declared with `option`."""
    return [each for each in dataclasses.fields(options) if "help" in each.metadata]
