"""The types of a job file's keys, and advice on a key that is unknown."""

import dataclasses
import difflib
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from dcomp.base.options import REQUIRED
from dcomp.base.storage.redaction import SECRET_NAME, without_credentials
from dcomp.data.table.selection.conditions import parse_conditions

FROM_THE_ENVIRONMENT = "Credentials and endpoints come from the environment, not from a job file."


class Section(BaseModel):
    """A table of a job file. Values are not converted: "10" is no number."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


def advice_on_key(key: str, known: list[str]) -> str:
    if key == "storage_options" or SECRET_NAME.search(key):
        return FROM_THE_ENVIRONMENT
    close = difflib.get_close_matches(key, known, 1)
    return f'Did you mean "{close[0]}"?' if close else f"The keys here are: {', '.join(known)}."


def _resolved(address: str, info: ValidationInfo) -> str:
    """A relative path starts at the job file, wherever the scheduler starts the job."""
    if "://" not in address:
        return str(Path((info.context or {})["folder"], Path(address).expanduser()))
    if without_credentials(address) != address:
        raise ValueError(f"the URL has a password or a query. {FROM_THE_ENVIRONMENT}")
    return address


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _checked_conditions(where: list[str]) -> list[str]:
    parse_conditions(where)
    return where


Conditions = Annotated[list[str], BeforeValidator(_as_list), AfterValidator(_checked_conditions)]
Address = Annotated[str, Field(min_length=1), AfterValidator(_resolved)]
Addresses = Annotated[list[Address], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]
Column = str | int


def key_for(option: dataclasses.Field[Any], *, recorded: bool = False) -> tuple[Any, Any]:
    """The type and the default of the key for an option, as `pydantic.create_model` takes them.

    A key that the file leaves out is None, and so stays out of the run's record, unless it is `recorded`.
    """
    kind, default = _type_of(option), option.default
    if default is REQUIRED:
        return kind, ...
    if not recorded:
        return kind | None, None
    return kind, option.metadata["fallback"] if default is None else [] if default == () else default


def _type_of(option: dataclasses.Field[Any]) -> Any:
    facts = option.metadata
    kind: Any = Column if facts.get("column") else facts["type"]
    words: Any = Literal[facts["choices"]] if "choices" in facts else None
    if option.name == "where":
        return Conditions
    if facts.get("reads") or facts.get("writes"):
        return Addresses if facts.get("repeated") else Address
    if facts["type"] is list:
        return Column | list[Column]
    if kind in (int, float):
        bounds = {name: facts[name] for name in ("ge", "le", "gt", "lt") if name in facts}
        kind = Annotated[kind, Field(**bounds, allow_inf_nan=False if kind is float else None)]
        kind = kind | words if words else kind
    elif words:
        kind = words
    return GenericAlias(list, kind) | kind if facts.get("repeated") else kind
