"""Turning the Python arguments that a message names into flags: `skip_bad=True` becomes --skip-bad."""

from typing import Any

import typer

from dcomp.base.storage.redaction import without_credentials
from dcomp.fronts.commands.shared.display import quoted
from dcomp.fronts.commands.shared.wording import Mention, reword

# Typer does not export the class of a command's parameters.
Parameter = Any


def with_flags(message: str, context: typer.Context) -> str:
    """The message for someone who is running the command of `context`."""

    def spell(mention: Mention) -> str | None:
        known = _options_by_name(context)
        if not mention.options.keys() <= known.keys():
            return None
        if mention.is_call:
            return _whole_command(context, mention.options)
        words = [word for name, value in mention.options.items() for word in _words(known[name], value)]
        return " ".join(words) or " ".join(f"no {known[name].opts[0]}" for name in mention.options)

    if context.command.name == "run":
        from dcomp.fronts.jobs.job_file import with_keys

        message = with_keys(message)
    return reword(message, spell)


def _name(option: Parameter) -> str:
    return str(option.opts[0]).removeprefix("--").replace("-", "_")


def _options_by_name(context: typer.Context) -> dict[str, Parameter]:
    """The options of all commands, since advice may be about another one. The running command's come first."""
    commands = [*context.find_root().command.commands.values(), context.command]  # type: ignore[attr-defined]
    return {
        _name(each): each
        for command in commands
        for each in command.params
        if each.param_type_name == "option"
    }


def _whole_command(context: typer.Context, changes: dict[str, Any]) -> str:
    """The running command as the user gave it, but for these options."""
    words = context.command_path.split()[1:]
    for parameter in sorted(context.command.params, key=lambda each: each.param_type_name == "option"):
        source = context.get_parameter_source(str(parameter.name))
        if source is None or source.name != "COMMANDLINE" or _name(parameter) in changes:
            continue
        value = context.params[str(parameter.name)]
        if parameter.param_type_name == "option":
            words += _words(parameter, value)
        else:
            words += map(_value, value if isinstance(value, list | tuple) else [value])
    known = _options_by_name(context)
    return " ".join(
        ["dcomp", *words, *(word for name in changes for word in _words(known[name], changes[name]))]
    )


def _words(option: Parameter, value: Any) -> list[str]:
    """What to type so that the option has this value."""
    flag = option.opts[0]
    if value is ... or value is True:
        return [flag]
    if value is None or value is False:
        return list(option.secondary_opts[:1]) if value is False else []
    values = value if isinstance(value, list | tuple) else [value]
    if option.multiple:
        return [word for each in values for word in (flag, _value(each))]
    return [flag, _value(",".join(map(str, values)))] if values else []


def _value(value: object) -> str:
    # A tab would not survive being copied, and the separator has a name for it.
    return "tab" if value == "\t" else quoted(without_credentials(str(value)))
