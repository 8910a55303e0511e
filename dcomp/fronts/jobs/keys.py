"""The types of a job file's keys, and advice on a key that is unknown."""

import difflib
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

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
